"""On loopback, only root and our own user may be the other firewall of a pair."""

import asyncio
import contextlib
import os
import socket
from unittest import mock

import pytest
from lab_support import needs_root

from p4pf.common.channels import Endpoint
from p4pf.controller.failover.pair import Pair
from p4pf.controller.failover.settings import PairSettings
from p4pf.topo.namespaces import private_network

OURS, PEERS = Endpoint("127.0.0.1", 9561), Endpoint("127.0.0.1", 9562)


@contextlib.contextmanager
def as_user(uid):
    os.seteuid(uid)
    try:
        yield
    finally:
        os.seteuid(0)


@needs_root
@pytest.mark.parametrize(("uid", "trusted"), [(0, True), (65534, False)])
def test_another_user_is_neither_a_peer_nor_a_standby(uid, trusted):
    async def scene():
        loop = asyncio.get_running_loop()
        switch = mock.Mock(**{"link.address": "127.0.0.1:9559"})
        pair = Pair(switch, mock.Mock(), mock.MagicMock(), PairSettings(OURS, PEERS, 20, None))
        with as_user(uid):
            listener, standby = socket.create_server(PEERS), socket.socket()
        with listener, standby:
            listener.setblocking(False)
            standby.setblocking(False)
            asking = asyncio.create_task(pair.peer_is_active())
            with as_user(uid):
                peer, _ = await loop.sock_accept(listener)
            with peer:
                peer.sendall(b'{"version": 1, "active_for": 1}\n')
                active = await asking
            started = asyncio.Event()
            leading = asyncio.create_task(pair.lead(started, lambda: None))
            await started.wait()
            await loop.sock_connect(standby, OURS)
            greeting = await loop.sock_recv(standby, 100)
            leading.cancel()
        return active, bool(greeting)

    async def bounded():
        async with asyncio.timeout(60):
            return await scene()

    with private_network():
        assert asyncio.run(bounded()) == (trusted, trusted)
