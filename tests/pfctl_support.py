"""The rule manager and control socket, on stand-ins for the switch and the state table."""

import asyncio
import contextlib
import json
import threading
from collections import Counter, defaultdict
from ipaddress import ip_address
from types import SimpleNamespace

from rules_support import one_by_one

from p4pf.cli.pfctl.main import run
from p4pf.compiler.entries import Change
from p4pf.compiler.evaluator.flow import Leg
from p4pf.compiler.tables.layout import ELASTIC
from p4pf.controller.control.context import Context
from p4pf.controller.control.server import ControlServer
from p4pf.controller.queues import Queues
from p4pf.controller.rulesets import upkeep
from p4pf.controller.rulesets.files import Startup
from p4pf.controller.rulesets.manager import RuleManager
from p4pf.controller.state.session import Session
from p4pf.controller.state.view import State
from p4pf.controller.switch.link import Count, Link
from p4pf.controller.switch.pipeline import Pipeline
from p4pf.controller.switch.statistics import PuntCount
from p4pf.p4src.generated.layout import (
    ENDS_BYTES,
    RECORD_BYTES,
    Kind,
    Peer,
    PeerFlag,
    PeerPhase,
    Reason,
    Record,
    RuleStates,
)

NET = """
[interfaces.lan]
port = 1
addresses = ["10.0.0.1/24"]
groups = ["inside"]

[interfaces.wan]
port = 2
addresses = ["198.51.100.1/24"]
"""


def end(address, port):
    return int(ip_address(address)), port


def state_of(slot, side, policy, before, after, steer=None):
    peers = (
        Peer(3, 180, 1000, 1500, flags=PeerFlag.SCALES, shift=7, phase=PeerPhase.SYN_SENT),
        Peer(2, 120, 2**32 - 1, 9, flags=PeerFlag.SCALES, shift=6),
    )
    record = Record(
        created=4_500_000, responder_offset=5, initiator=peers[0].pack(), responder=peers[1].pack()
    )
    leg = Leg(before, after if side == "near" else before, after, steer)
    session = Session(leg, record._replace(**{side: policy.pack()}))
    return State(slot, session.whole_record(), *session.sides(), 3725)


class MemoryLink:
    """P4 tables in a dict, as strict as a switch. `fault` is (updates to take first, the error to raise)."""

    def __init__(self, instance=7):
        self.pipeline = Pipeline.builtin()
        self.address = "memory"
        self.devices = None
        self.instance = instance
        self.entries = {}
        self.counters = defaultdict(dict)
        self.fault = None
        self.updates = 0
        self.sizes = ELASTIC

    async def write(self, updates, progress=None):
        for change, entry in one_by_one(updates):
            if self.fault is not None:
                left, error = self.fault
                self.fault = (left - 1, error) if left else None
                if not left:
                    raise error
            key = entry.table, entry.match, entry.priority
            assert entry.match is None or (key in self.entries) == (change is not Change.INSERT), (
                change,
                entry,
            )
            if change is Change.DELETE:
                del self.entries[key]
            else:
                self.entries[key] = entry
            self.updates += 1

    async def room(self):
        return self.sizes

    shape, queue_counts = Link.shape, Link.queue_counts

    async def ports(self):
        return self.devices

    async def read_entries(self, table, default=False):
        return [
            each for each in self.entries.values() if (each.table, each.match is None) == (table, default)
        ]

    async def read_counters(self, name, indexes=None):
        cells = self.counters[name]
        return dict(cells) if indexes is None else {index: cells.get(index, Count()) for index in indexes}

    async def used_cells(self, name, indexes=None):
        return [index for index, count in (await self.read_counters(name, indexes)).items() if count.packets]

    async def zero_counters(self, name, indexes):
        for index in indexes:
            self.counters[name].pop(index, None)


class MemorySwitch:
    def __init__(self, link):
        self.link = link
        self.dropped = Counter()
        self.commands = self.polls = self
        self.clock = SimpleNamespace(now=10_000_000)
        self.punts = SimpleNamespace(bank=0, changing_bank=contextlib.nullcontext)
        self.statistics = SimpleNamespace(drops=self._drops, punts=self._punts, zero=self._zero)

    async def counts(self, op, places, clear):
        """No frame has had more framing than its Ethernet header."""
        return dict.fromkeys(places, 0)

    async def fence(self):
        await asyncio.sleep(0)

    async def _drops(self):
        return {reason: self.dropped[reason] for reason in Reason if reason}

    async def _punts(self):
        return dict.fromkeys(Kind, PuntCount(0, 0, 0))

    async def _zero(self):
        self.dropped.clear()


class MemoryStates:
    def __init__(self):
        self.held = []
        self.nodes = []
        self.carried = set()

    async def list(self, show, select=None, clues=()):
        """As the real one, it looks only at sessions whose tuples have one of the clues."""
        return [
            show(state)
            for state in self.held
            if (select is None or select(*state[:3]))
            and any(
                clue in state.record.pack().to_bytes(RECORD_BYTES)[:ENDS_BYTES] for clue in clues or [b""]
            )
        ]

    async def kill(self, select=None, clues=()):
        chosen = await self.list(lambda state: state, select, clues)
        self.held = [state for state in self.held if state not in chosen]
        return len(chosen)

    def sources(self):
        return self.nodes

    def kill_sources(self, select):
        before, self.nodes = len(self.nodes), [node for node in self.nodes if not select(node)]
        return before - len(self.nodes)

    async def rule_ids(self):
        return {state.side.policy.rule for state in self.held}

    async def tags(self):
        return self.carried

    async def rule_states(self, ids, zero=False):
        counts = Counter(state.side.policy.rule for state in self.held)
        return {own: RuleStates(counts[own], counts[own]) for own in ids}

    async def info(self):
        counts = {"half_open": 0, "inserts": len(self.held), "removals": 0, "source_nodes": len(self.nodes)}
        return SimpleNamespace(states=len(self.held), limit_hits={"max-src-conn": 0}, **counts)

    def zero(self):
        pass


class Controller:
    """The real rule manager and control socket, with their event loop in a thread."""

    def __init__(self, folder):
        self.folder = folder
        self.socket = folder / "s"
        self.startup = Startup(folder / "pf.conf", folder / "net.toml", journal=folder / "journal")
        self.startup.net.write_text(NET)
        self.link, self.states = MemoryLink(), MemoryStates()
        self.rules = self._server = None
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    def wait(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(120)

    def call(self, function, *arguments):
        async def on_the_loop():
            return function(*arguments)

        return self.wait(on_the_loop())

    def start(self, text=None, **how):
        """Stops the controller that runs, as a crash would, and starts another on the same switch."""
        if text is not None:
            self.startup.file.write_text(text)
        self.wait(self._stop())
        self.wait(self._start(how))
        return self

    async def _start(self, how):
        self.switch = MemorySwitch(self.link)
        self.rules = await RuleManager.start(
            self.switch, self.startup, used_ids=self.states.rule_ids, used_tags=self.states.tags, **how
        )
        net = SimpleNamespace(stats=lambda: {"fragments": 0})
        await (queues := Queues(self.link, self.rules.active)).start()
        context = Context(self.switch, self.rules, self.rules.active, self.states, net, dict, queues)
        self._server = await ControlServer(self.socket, context).__aenter__()
        self._task = asyncio.create_task(upkeep.run(self.rules))

    async def _stop(self):
        if self._server is not None:
            self._task.cancel()
            await asyncio.gather(self._task, return_exceptions=True)
            await self._server.__aexit__()
            self._server = None

    def close(self):
        self.wait(self._stop())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def run(self, *arguments, stdin=""):
        return run(["--socket", str(self.socket), *map(str, arguments)], stdin)

    def out(self, *arguments, stdin=""):
        code, out, err = self.run(*arguments, stdin=stdin)
        assert code == 0, err
        return out

    def load(self, text, anchor=""):
        self.out(*["-a", anchor] * bool(anchor), "-f-", stdin=text)

    def json(self, *arguments):
        return json.loads(self.out(*arguments, "--json"))
