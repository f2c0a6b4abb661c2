"""Rules and addresses count in whichever part of their P4 counter they lie, on each switch."""

import asyncio
import random
import tempfile
from pathlib import Path

import pytest
from engine_support import TARGETS, process
from rules_support import NET, NETWORK
from rules_support.probes import ip_bytes, probe

from p4pf.compiler.inputs import Inputs
from p4pf.compiler.tables.tallies import Tallies
from p4pf.controller import firewall
from p4pf.controller.control import Client as ControlClient
from p4pf.controller.control.context import Context
from p4pf.controller.control.server import ControlServer
from p4pf.controller.net.logbook import Logbook
from p4pf.controller.net.packet import frame
from p4pf.controller.net.settings import NetSettings
from p4pf.controller.rulesets.files import Startup
from p4pf.controller.rulesets.sources import Source
from p4pf.controller.settings import Settings
from p4pf.controller.state.allocator import Allocator
from p4pf.controller.switch.grpc_link import GrpcLink
from p4pf.controller.switch.pipeline import Pipeline
from p4pf.p4src.generated.layout import COUNTER_CELLS, RULE_IDS

pytestmark = pytest.mark.slow
PIPELINE = Pipeline.builtin()


# On both sides of each border between the parts of `rules`, and at its end.
IDS = [2**16 - 1, 2**16, 2**17 - 1, 2**17, 3 * 2**16 - 1, 3 * 2**16, RULE_IDS - 2, RULE_IDS - 1]
LAST_LOW_SLOT = COUNTER_CELLS // 4 - 1
HOSTS = ["203.0.113.7", "203.0.113.8"]
RULES = f"table <t> counters {{ {' '.join(HOSTS)} }}\n" + "".join(
    f"block in quick proto udp to <t> port {port}\n" for port in range(1, len(IDS) + 1)
)


@pytest.fixture(params=TARGETS)
def address(request):
    with tempfile.TemporaryDirectory() as folder, process(request.param, f"unix:{folder}/p4runtime"):
        yield f"unix:{folder}/p4runtime"


@pytest.fixture
def high_slots(monkeypatch):
    assign = Tallies._assign

    def beside_others(self, sets):
        self.taken[:LAST_LOW_SLOT] = True
        return assign(self, sets)

    monkeypatch.setattr(Tallies, "_assign", beside_others)


@pytest.mark.usefixtures("high_slots")
def test_rules_and_addresses_count_in_every_part(address, tmp_path, monkeypatch):
    (tmp_path / "pf.conf").write_text("block\n")
    (tmp_path / "net.toml").write_text(NET)
    net = NetSettings(log_devices=False)
    settings = Settings(Startup(tmp_path / "pf.conf", tmp_path / "net.toml"), net=net)
    socket = Path(address.removeprefix("unix:")).with_name("control")

    def ask(op, **args):
        return asyncio.to_thread(ControlClient(socket).request, op, **args)

    async def rules():
        return [(each["packets"], each["bytes"]) for each in await ask("rules", counters=True)]

    async def addresses():
        rows = await ask("addresses", name="t", counters=True)
        return {each["address"]: each["traffic"]["In/Block"]["packets"] for each in rows}

    async def check(own, link):
        monkeypatch.setattr(own.rules.config.registry, "_take", lambda count: IDS[:count])
        await own.manager.load(Source(RULES, None), Inputs(None))
        for port in range(1, len(IDS) + 1):
            packet = probe(NETWORK, "lan", "10.0.0.2", HOSTS[port > 2], proto=17, dport=port)
            for _ in range(port):
                own.switch.punts.inject(frame(4, ip := ip_bytes(packet)), packet.interface)
        await own.switch.polls.fence()
        assert await rules() == [(count, count * len(ip)) for count in range(1, len(IDS) + 1)]
        assert await addresses() == {HOSTS[0]: 3, HOSTS[1]: 33}
        assert sorted(await link.used_cells("rules")) == [2 * each for each in IDS]
        assert sorted(await link.used_cells("addresses")) == [COUNTER_CELLS - 4, COUNTER_CELLS]
        await ask("table", command="zero", name="t", words=HOSTS[1:])
        assert await addresses() == {HOSTS[0]: 3, HOSTS[1]: 0}
        await ask("zero_rules")
        assert await rules() == [(0, 0)] * len(IDS)

    async def run():
        link = GrpcLink(address, PIPELINE)
        await link.connect(60, lambda: None)
        try:
            await link.set_pipeline()
            async with firewall.running(link, settings, Logbook(net), Allocator(random.Random(1))) as own:
                context = Context(own.switch, own.manager, own.rules, own.states, own.net, dict, own.queues)
                async with ControlServer(socket, context):
                    await check(own, link)
        finally:
            await link.close()

    asyncio.run(run())
