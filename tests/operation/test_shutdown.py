"""Whatever is under way when the switch is lost or the controller is stopped, nothing is left waiting."""

import asyncio
import socket
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from p4pf.controller import daemon
from p4pf.controller.control import protocol
from p4pf.controller.control.ops_status import StatusOps
from p4pf.controller.control.server import ControlServer
from p4pf.controller.errors import LinkError

PATIENCE = 30


@pytest.mark.parametrize("turns", range(12))
def test_a_request_that_arrives_as_the_server_stops_is_hung_up_on(turns, tmp_path, monkeypatch):
    async def ask_the_lost_switch(self, call):
        await asyncio.Event().wait()

    monkeypatch.setattr(StatusOps, "info", ask_the_lost_switch)
    monkeypatch.chdir(tmp_path)

    async def scene(client):
        async with asyncio.timeout(PATIENCE):
            async with ControlServer("s", Mock()):
                client.connect("s")
                client.sendall(protocol.encode({"version": protocol.VERSION, "op": "info", "args": {}}))
                for _ in range(turns):
                    await asyncio.sleep(0)
            client.setblocking(False)
            try:
                return await asyncio.get_running_loop().sock_recv(client, 1)
            except ConnectionResetError:
                return b""

    with socket.socket(socket.AF_UNIX) as client:
        assert asyncio.run(scene(client)) == b""


def test_a_server_that_is_cancelled_as_it_stops_still_hangs_up(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    async def serve(client):
        async with ControlServer("s", Mock()):
            client.connect("s")
            for _ in range(12):
                await asyncio.sleep(0)
            asyncio.current_task().cancel()

    async def scene(client):
        await asyncio.wait([asyncio.create_task(serve(client))])
        client.setblocking(False)
        async with asyncio.timeout(PATIENCE):
            return await asyncio.get_running_loop().sock_recv(client, 1)

    with socket.socket(socket.AF_UNIX) as client:
        assert asyncio.run(scene(client)) == b""


def test_a_stop_during_the_loss_of_the_switch_is_not_forgotten(monkeypatch):
    connections = []

    async def lose_the_switch_when_stopped(self, link):
        connections.append(link)
        if len(connections) > 1:
            pytest.fail("it connected again")
        try:
            await asyncio.Event().wait()
        finally:
            # A task group does this: it raises a task's error in place of its own cancellation.
            raise LinkError("gone")

    monkeypatch.setattr(daemon._Daemon, "serve", lose_the_switch_when_stopped)

    async def scene():
        settings = SimpleNamespace(tls=None, seed=1, standby=True)
        serving = asyncio.create_task(daemon.serve(settings, "127.0.0.1:9559", None, print))
        while not connections:
            await asyncio.sleep(0)
        serving.cancel()
        await asyncio.wait([serving], timeout=PATIENCE)
        return serving.cancelled()

    assert asyncio.run(scene())
