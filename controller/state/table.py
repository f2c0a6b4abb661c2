"""The state table: has the switch expire its sessions, follows our own, and answers p4pfctl."""

from __future__ import annotations

import asyncio
import builtins
import itertools
import math
from collections.abc import AsyncIterator, Callable, Collection, Iterable
from dataclasses import dataclass
from typing import TypeVar

from p4pf.compiler.network import Network
from p4pf.controller.active_rules import ActiveRules
from p4pf.controller.state import pages
from p4pf.controller.state.allocator import Allocator
from p4pf.controller.state.claims import Claims
from p4pf.controller.state.keys import across_host, clue_of, from_key
from p4pf.controller.state.lifecycle import Lifecycle
from p4pf.controller.state.pools import Pools
from p4pf.controller.state.ports import Ports
from p4pf.controller.state.session import Session, Side, leg_of, sides_of
from p4pf.controller.state.sources import LIMITS, Sources
from p4pf.controller.state.store import Store
from p4pf.controller.state.stranded import missed_translation, stranded_between
from p4pf.controller.state.timeouts import Timeouts
from p4pf.controller.state.view import SourceNode, State
from p4pf.controller.switch.commands import MOST_FLYING
from p4pf.controller.switch.datapath import Datapath
from p4pf.p4src.generated.layout import PAGE, SWEPT, Op, Policy, Poll, Record, RuleStates, SessionFlag

LEAST_SWEEPS = 4  # with each poll
MOST_SWEEPS = 400  # a second, so a large table takes longer than `interval`
MOST_FOLLOWED = 32  # pages that are read with each poll, for the sake of our own sessions
MOST_CLUES = 16  # each is sought in each record, so with more, all records are unpacked instead
NOTICED_WITHIN = 2_000_000  # microseconds from a change of the host's network until the rules begin to follow
_CREATED = RuleStates(created=(1 << 40) - 1).pack()

T = TypeVar("T")
Select = Callable[[int, Record, Side], bool]
"""Tells the chosen states by their slot, record and side."""


@dataclass(frozen=True, slots=True)
class StateInfo:
    states: int
    half_open: int
    inserts: int
    removals: int
    source_nodes: int
    limit_hits: dict[str, int]


class StateTable:
    def __init__(self, switch: Datapath, rules: ActiveRules, allocator: Allocator) -> None:
        self._switch = switch
        self._rules = rules
        self.allocator = allocator
        self.timeouts = Timeouts(switch)
        self.store = Store()
        self.changes = pages.Changes(switch)
        self.lifecycle = Lifecycle(switch, self.store)
        self.nodes = Sources(switch.clock)
        self.pools = Pools(self.nodes, allocator)
        self.ports = Ports(switch, self.store.by_key, allocator)
        self.claims = Claims(rules, self.nodes, allocator, self.ports.mappings)
        self._zeroed = Poll()
        # From when states may have been made by a network that was no longer the host's.
        self._stale_since = 0
        self._network = rules.former_network or rules.network

    async def start(self, *, adopt: bool) -> None:
        await self._switch.polls.fence()
        settings = self._switch.settings
        settings.copies_seen = self._switch.clock.now
        self._lend_pools()
        settings.draw_key, settings.hash_key = (
            self.allocator.entropy.getrandbits(128),
            self.allocator.hash_key,
        )
        if adopt:
            await self._adopt()
        await self._follow_rules()
        self._rules.listeners.extend((self._follow_rules, self._follow_network))
        self._rules.movers.append(self._prepare_move)
        self._rules.watchers.append(self._lend_pools)

    async def _adopt(self) -> None:
        """Take up the sessions that an earlier controller started."""
        async for slot, record in self.records():
            if record.flags & SessionFlag.PROXY.value:
                # A proxied handshake lived in the old controller's memory. Its client will start again.
                await self._switch.commands.send(Op.KILL, slot, record.generation)
            elif record.flags & SessionFlag.BY_CONTROLLER.value:
                session = self.store.hold(Session.found(slot, record))
                self.changes.cover(slot // PAGE)
                self.claims.take(session)
                if not record.flags & SessionFlag.WATCH:
                    self.claims.connect(session, adopted=True)

    async def _follow_rules(self) -> None:
        options, settings = self._rules.options, self._switch.settings
        self.nodes.capacity = options.limits["src-nodes"]
        self.nodes.linger = options.timeouts["src.track"]
        before = settings.state_limit, settings.adaptive
        await self.timeouts.follow(self._rules.config)
        settings.state_limit = options.limits["states"]
        if (settings.state_limit, settings.adaptive) != before:
            await self._switch.polls.fence()

    def _lend_pools(self) -> None:
        self._switch.settings.ask = not self.allocator.lends

    async def _prepare_move(self, network: Network) -> None:
        """Until the new network is in force, no killed flow may start again with an old address."""
        self._switch.settings.ask = True
        self._stale_since = self._switch.clock.now - NOTICED_WITHIN
        await self._end_stranded(network)

    async def _end_stranded(self, network: Network) -> None:
        if network != self._network and (stranded := stranded_between(self._network, network)):
            await self._end(lambda _, record: stranded(leg_of(record)))

    async def _follow_network(self) -> None:
        """For sessions that started as the network changed, or while there was no controller."""
        network = self._rules.network
        await self._end_stranded(network)
        if missed := missed_translation(self._network, self._rules.config, self._stale_since):
            await self._end(lambda _, record: missed(record))
        self._network = network

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            group.create_task(self._sweep())
            group.create_task(self._follow_switch())
            group.create_task(self._follow_network())

    async def _sweep(self) -> None:
        """The switch sweeps as packets come. With this it also gets round, in `interval`, when few do."""
        clock, hand = self._switch.clock, itertools.count()
        while True:
            then = clock.seconds
            await clock.tick()
            self.nodes.expire()
            used = len(pages.in_use(self._switch)) * PAGE // SWEPT
            rate = min(used / max(1, self._rules.options.timeouts["interval"]), MOST_SWEEPS)
            due = min(used, max(math.ceil(rate * (clock.seconds - then)), LEAST_SWEEPS))
            numbers = [next(hand) % used * SWEPT for _ in range(due)]
            async for _ in self._switch.commands.each(Op.SWEEP, numbers):
                pass

    async def _follow_switch(self) -> None:
        """Hear of the ends of our own sessions."""
        unread: dict[int, None] = {}
        while True:
            await self._switch.clock.tick()
            if self.store.pages or self.changes.watchers:
                self.changes.cover(max(self.store.pages, default=0))
                unread |= {page: None for page in await self.changes.collect() if page in self.store.pages}
            numbers = list(itertools.islice(unread, MOST_FOLLOWED))
            async for page in self._switch.commands.each(Op.PAGE, numbers, self.store.absorb_page):
                del unread[page.slot]

    async def records(self, clues: Collection[bytes] = ()) -> AsyncIterator[tuple[int, Record]]:
        async for page in pages.read_all(self._switch):
            for each in pages.records(page, clues):
                yield each

    async def list(
        self, show: Callable[[State], T], select: Select | None = None, clues: Collection[bytes] = ()
    ) -> builtins.list[T]:
        """The live states, oldest first. `clues` saves time: each chosen state's tuples have one of them."""
        # Each is shown at once. Kept, they would have Python's collector take half of the time.
        shown, ages, deadlines = [], [], await self.timeouts.deadlines()
        async for page in pages.read_all(self._switch):
            for slot, record in pages.records(page, clues):
                ends, age = deadlines(record), record.created << 48 | record.generation
                for side in sides_of(leg_of(record), record):
                    if ends[side.far] > page.now and (select is None or select(slot, record, side)):
                        shown.append(show(State(slot, record, side, (ends[side.far] - page.now) / 1e6)))
                        ages.append(age)
        return [shown[place] for place in sorted(range(len(ages)), key=ages.__getitem__)]

    async def kill(self, select: Select | None = None, clues: Collection[bytes] = ()) -> int:
        """End each session that has a chosen state, and return how many states went."""
        if select is not None:
            return await self._end_flows(select, clues)
        await self.lifecycle.drain()
        await self._switch.polls.fence()
        status = self._switch.polls.status
        await self._free(
            [(page, pages.WHOLE_PAGE, status.last_generation) for page in pages.in_use(self._switch)]
        )
        return status.states

    async def _end_flows(self, select: Select, clues: Collection[bytes]) -> int:
        """A flow that the host routes has a session on either side of it, and they end together."""
        onward: set[int] = set()

        def chosen(slot: int, record: Record) -> bool:
            if found := any(select(slot, record, side) for side in sides_of(leg_of(record), record)):
                onward.update(across_host(record.forward_key, record.reply_key))
            return found

        states = await self._end(chosen, clues)
        if onward:
            flows = map(from_key, onward if len(onward) <= MOST_CLUES else ())
            states += await self._end(
                lambda _, record: record.forward_key in onward or record.reply_key in onward,
                {clue_of(flow.family, flow.src) for flow in flows},
            )
        return states

    async def _end(self, chosen: Callable[[int, Record], bool], clues: Collection[bytes] = ()) -> int:
        await self.lifecycle.drain()
        doomed, states = [], 0
        async for page in pages.read_all(self._switch):
            mask = newest = 0
            for slot, record in pages.records(page, clues):
                if chosen(slot, record):
                    mask, newest = mask | 1 << slot % PAGE, max(newest, record.generation)
                    states += bool(record.near) + bool(record.far)
            doomed += [(page.slot, mask, newest)] if mask else []
        await self._free(doomed)
        return states

    async def _free(self, doomed: builtins.list[tuple[int, int, int]]) -> None:
        """Each is a page, a mask of its slots, and the newest generation that may go."""
        send, some = self._switch.commands.send, (1 << SWEPT) - 1
        for start in range(0, len(doomed), MOST_FLYING):
            batch = doomed[start : start + MOST_FLYING]
            await asyncio.gather(
                *(
                    send(Op.SWEEP, page * PAGE + first, newest, mask >> first & some)
                    for page, mask, newest in batch
                    for first in range(0, PAGE, SWEPT)
                    if mask >> first & some
                )
            )
            for page, mask, newest in batch:
                for slot, session in list(self.store.pages.get(page, {}).items()):
                    if mask >> slot % PAGE & 1 and session.record.generation <= newest:
                        self.store.forget(session)
        self.ports.forget()

    def sources(self) -> builtins.list[SourceNode]:
        return self.nodes.views()

    def kill_sources(self, select: Callable[[SourceNode], bool]) -> int:
        return self.nodes.kill(select)

    async def rule_states(self, ids: Iterable[int], *, zero: bool = False) -> dict[int, RuleStates]:
        """For each counter id, its states now and the number it has created, which `zero` then sets back."""
        counts = await self._switch.commands.counts(Op.STATES, ids, zero * _CREATED)
        return {own: RuleStates.unpack(count) for own, count in counts.items()}

    async def rule_ids(self) -> set[int]:
        """The ids of unloaded rules that states and source nodes still use."""
        config = self._rules.config
        await self.lifecycle.drain()
        unloaded = config.registry.unneeded(config.by_id)
        counts = await self.rule_states(unloaded, zero=True)
        return {own for own, each in counts.items() if each.current} | self.nodes.rule_ids()

    async def tags(self) -> set[int]:
        policies = {word async for _, record in self.records() for word in (record.near, record.far)}
        return {Policy.unpack(word).tag for word in policies}

    async def info(self) -> StateInfo:
        await self._switch.polls.fence()
        status, zeroed = self._switch.polls.status, self._zeroed
        hits = {name: self.nodes.hits[name] for name in LIMITS}
        return StateInfo(
            states=status.states,
            half_open=status.half_open,
            inserts=status.inserts - zeroed.inserts,
            removals=status.inserts - status.states - (zeroed.inserts - zeroed.states),
            source_nodes=len(self.nodes),
            limit_hits=hits | {"max states per rule": status.over_max - zeroed.over_max},
        )

    def zero(self) -> None:
        self._zeroed = self._switch.polls.status
        self.nodes.hits.clear()
