"""What a controller has done to its switch: muted when a standby takes over, and restarted when it hangs."""

import asyncio
import contextlib
import dataclasses
import socket

import pytest
from lab_support import GATEWAY_NET, GATEWAY_RULES, needs_root, wait_until

from p4pf.common import ports
from p4pf.common.channels import Endpoint
from p4pf.controller import daemon
from p4pf.controller.errors import FrozenError
from p4pf.controller.failover.settings import PairSettings
from p4pf.controller.net.settings import NetSettings
from p4pf.controller.rulesets.files import Startup
from p4pf.controller.settings import Settings
from p4pf.controller.switch import commands
from p4pf.controller.switch.grpc_link import GrpcLink
from p4pf.controller.switch.pipeline import Pipeline
from p4pf.topo import seal
from p4pf.topo.links import add_veth
from p4pf.topo.namespaces import private_network
from p4pf.topo.switch import SwitchOptions, SwitchProcess

pytestmark = needs_root

OURS, PEERS = Endpoint("127.0.0.1", 9561), Endpoint("127.0.0.1", 9562)
ASKS_FOR_THE_GATEWAY = bytes.fromhex("ffffffffffff 020000000002 0806 0001080006040001 020000000002 0a000002")
ASKS_FOR_THE_GATEWAY += bytes(6) + bytes([10, 0, 0, 1])


@pytest.fixture(scope="module")
def switch():
    with private_network():
        add_veth("eth1", "far1")
        with SwitchProcess(SwitchOptions({1: "eth1"}, "embedded")) as started:
            yield started


@pytest.fixture
def settings(tmp_path):
    return Settings(Startup(GATEWAY_RULES, GATEWAY_NET), tmp_path / "control", NetSettings())


@contextlib.asynccontextmanager
async def controller(switch, settings):
    ready = asyncio.Event()
    async with asyncio.timeout(120), asyncio.TaskGroup() as group:
        task = group.create_task(daemon.serve(settings, switch.address, Pipeline.builtin(), ready.set))
        await ready.wait()
        yield
        task.cancel()


async def health(switch):
    return (await ports.port_status(switch.address))[1].health


async def answers():
    with socket.socket(socket.AF_PACKET, socket.SOCK_RAW | socket.SOCK_NONBLOCK, 0) as wire:
        wire.bind(("far1", 0x0806))
        wire.send(ASKS_FOR_THE_GATEWAY)
        return await asyncio.get_running_loop().sock_recv(wire, 99)


def can_send():
    """As the switch does."""
    with socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0) as port, contextlib.suppress(OSError):
        port.setsockopt(socket.SOL_SOCKET, socket.SO_MARK, seal.MARK)
        return bool(port.sendto(ASKS_FOR_THE_GATEWAY, ("eth1", 0)))
    return False


def test_a_switch_is_muted_while_a_standby_would_have_taken_over(switch, settings):
    paired = dataclasses.replace(settings, pair=PairSettings(OURS, PEERS, 0.2, None))

    async def follow(standby):
        for _ in range(5):  # heartbeats, between which the lease is renewed
            await asyncio.to_thread(standby.recv, 999)

    async def scene():
        with socket.socket() as standby:
            async with controller(switch, paired):
                standby.connect(OURS)
                await follow(standby)
                wait_until(lambda: not can_send(), 20)  # which stalls the controller
                while await health(switch) != "up":
                    await asyncio.sleep(0.02)
                assert await answers()
                await follow(standby)
        wait_until(lambda: not can_send(), 20)
        assert await health(switch) == "muted"

        async with controller(switch, paired):
            assert await answers()
        # That one had no standby.
        assert await health(switch) == "up" and can_send()

    asyncio.run(scene())


def test_a_pipeline_that_answers_nothing_is_frozen(switch, settings, monkeypatch):
    monkeypatch.setattr(GrpcLink, "send", lambda self, payload: None)
    monkeypatch.setattr(commands, "GIVE_UP_AFTER", 0)
    with pytest.raises(FrozenError):
        asyncio.run(daemon.serve(settings, switch.address, Pipeline.builtin(), pytest.fail))
    assert switch.wait() == "the switch is frozen: its pipeline does not answer the controller"
