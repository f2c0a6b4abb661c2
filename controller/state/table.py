"""The state table: follows the switch's notices, expires sessions, and answers p4pfctl."""

from __future__ import annotations

import asyncio
import builtins
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial

from p4pf.compiler.network import Network
from p4pf.controller.active_rules import ActiveRules
from p4pf.controller.state import recovery
from p4pf.controller.state.allocator import Allocator
from p4pf.controller.state.claims import Claims
from p4pf.controller.state.lifecycle import MOST_STARTING, Lifecycle
from p4pf.controller.state.listing import states_of
from p4pf.controller.state.pools import Pools
from p4pf.controller.state.session import Phase, Session
from p4pf.controller.state.sources import LIMITS, Sources
from p4pf.controller.state.store import Store
from p4pf.controller.state.stranded import stranded_between
from p4pf.controller.state.timeouts import Timeouts
from p4pf.controller.state.view import SourceNode, State
from p4pf.controller.switch.commands import OUTSTANDING
from p4pf.controller.switch.datapath import Datapath
from p4pf.p4src.generated.layout import NEW_NOTICES, NOTICES, Op

# Sessions handled between two turns of the event loop.
CHUNK = 1000
_WRAP = 1 << 32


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
        self.timeouts = Timeouts(switch.link)
        self.store = Store(self.timeouts)
        self.lifecycle = Lifecycle(switch, self.store)
        self.nodes = Sources(switch.clock)
        self.pools = Pools(self.nodes, self.store.by_key, allocator)
        self.store.on_free = self.pools.release
        self.claims = Claims(rules, self.store, self.nodes, allocator)
        self._reading = asyncio.Lock()
        self._notices_lost = 0
        self._zeroed = (0, 0)
        self._network = rules.former_network or rules.network

    async def start(self, *, adopt: bool) -> None:
        await self._switch.polls.fence()
        self._switch.settings.notices_read = self._switch.polls.status.notices_written
        self._notices_lost = self._switch.polls.status.notices_lost
        self.timeouts.copies_seen = self._switch.clock.now
        await self.timeouts.start()
        if adopt:
            await recovery.adopt(self._switch, self.store, self.claims)
        await self._follow_rules()
        self.timeouts.shrunk = True
        self._rules.listeners.extend((self._follow_rules, self._follow_network))
        self._rules.movers.append(self._end_stranded)

    async def _follow_rules(self) -> None:
        options = self._rules.options
        self.nodes.capacity = options.limits["src-nodes"]
        self.nodes.linger = options.timeouts["src.track"]
        self.timeouts.configure(options.timeouts)
        self.timeouts.adapt(self._switch.polls.status.states, self.store.states)
        await self.timeouts.write()
        if self._switch.settings.state_limit != options.limits["states"]:
            self._switch.settings.state_limit = options.limits["states"]
            await self._switch.polls.fence()

    async def _end_stranded(self, network: Network) -> None:
        if network != self._network:
            await self._end(await self._sessions(stranded_between(self._network, network)))

    async def _follow_network(self) -> None:
        """For sessions that were still being decided as the network changed, or that a start has taken up."""
        network = self._rules.network
        await self._end_stranded(network)
        self._network = network

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            group.create_task(self.lifecycle.run())
            group.create_task(self._follow_switch())
            group.create_task(self._expire())
            group.create_task(self._follow_network())

    async def _follow_switch(self) -> None:
        while True:
            await self._switch.clock.tick()
            await self._read_notices()
            if self._switch.polls.status.notices_lost != self._notices_lost:
                # Some session's timeout has changed, and nothing says whose.
                self._notices_lost = self._switch.polls.status.notices_lost
                await self._refresh(self.store.by_slot.values())

    @property
    def _unread(self) -> int:
        return min(
            (self._switch.polls.status.notices_written - self._switch.settings.notices_read) % _WRAP, NOTICES
        )

    @property
    def overrun(self) -> bool:
        """Whether so many notices are unread that the switch is about to send us its new flows instead."""
        return self._unread > NEW_NOTICES * 7 // 8

    async def _read_notices(self) -> None:
        async with self._reading:
            first = self._switch.settings.notices_read
            places = ((first + step) % _WRAP for step in range(self._unread))
            async for _ in self._switch.commands.each(Op.NOTICE, places, self.store.absorb):
                self._switch.settings.notices_read = (self._switch.settings.notices_read + 1) % _WRAP

    async def catch_up(self) -> None:
        """Learn of every session that the switch has started so far."""
        await self._switch.polls.fence()
        await self._read_notices()

    async def _refresh(self, sessions: Iterable[Session]) -> None:
        slots = [session.slot for session in sessions if session.slot]
        async for _ in self._switch.commands.each(Op.READ, slots, self.store.absorb):
            pass

    async def _expire(self) -> None:
        while True:
            self.timeouts.adapt(self._switch.polls.status.states, self.store.states)
            await self.timeouts.write()
            if self.timeouts.shrunk:
                await self._reschedule()
            self.nodes.expire()
            # More than can be starting at once, so that expiry keeps up with a flood.
            due = self.store.wheel.take(self._switch.clock.now, 2 * MOST_STARTING)
            answers = []
            for session in due:
                deadline = self.timeouts.deadline(session.record)
                if deadline > self._switch.clock.now or session.phase is not Phase.LIVE:
                    self.store.wheel.schedule(session, max(deadline, self._switch.clock.now))
                else:
                    answers.append(self.lifecycle.expire(session, self._switch.clock.now - deadline))
            if answers:
                await asyncio.gather(*answers)
            else:
                await (asyncio.sleep(0) if due else self._switch.clock.tick())

    async def _reschedule(self) -> None:
        self.timeouts.shrunk = False
        async for session in _paced(self.store.sessions()):
            if session.due:
                self.store.wheel.schedule(session, self.timeouts.deadline(session.record))

    def views(self, session: Session) -> Iterator[State]:
        return states_of(session, self.timeouts, self._rules, self._switch.clock.now)

    async def _select(self, select: Callable[[State], bool] | None) -> builtins.list[Session]:
        return await self._sessions(lambda session: select is None or any(map(select, self.views(session))))

    async def _sessions(self, select: Callable[[Session], bool]) -> builtins.list[Session]:
        await self.catch_up()
        return [session async for session in _paced(self.store.sessions()) if select(session)]

    async def list(self, select: Callable[[State], bool] | None = None) -> builtins.list[State]:
        """The live states, oldest first, with fresh counters."""
        sessions = await self._select(select)
        await self._refresh(sessions)
        states: builtins.list[State] = []
        async for session in _paced(sorted(sessions, key=lambda each: each.record.created)):
            if self.store.holds(session) and session.read_at:
                views = self.views(session)
                states += [state for state in views if state.expires_in and (select is None or select(state))]
        return states

    async def kill(self, select: Callable[[State], bool] | None = None) -> int:
        """End each session that has a chosen state, and return how many states went."""
        return await self._end(await self._select(select))

    async def _end(self, sessions: builtins.list[Session]) -> int:
        for start in range(0, len(sessions), 2 * OUTSTANDING):
            await asyncio.gather(*map(self._kill, sessions[start : start + 2 * OUTSTANDING]))
        return sum(bool(session.record.near) + bool(session.record.far) for session in sessions)

    def _kill(self, session: Session) -> asyncio.Future[None]:
        done: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self.lifecycle.end(session, partial(_settle, done))
        return done

    def sources(self) -> builtins.list[SourceNode]:
        return self.nodes.views()

    def kill_sources(self, select: Callable[[SourceNode], bool]) -> int:
        return self.nodes.kill(select)

    async def rule_ids(self) -> set[int]:
        """The counter ids that states and source nodes still use. Any other may go to a new rule."""
        await self.catch_up()
        used = (set(self.store.states) | self.nodes.rule_ids()) - {0}
        for own in self.store.created.keys() - used - {ref.id for ref in self._rules.config.refs()}:
            if self._rules.rule_of(own) is not None:
                del self.store.created[own]
        return used

    async def rule_states(self) -> dict[int, tuple[int, int]]:
        """For each counter id, its states now and the number it has created."""
        await self.catch_up()
        ids = self.store.states.keys() | self.store.created.keys()
        return {each: (self.store.states[each], self.store.created[each]) for each in ids}

    async def info(self) -> StateInfo:
        # No catching up: under a flood of new flows that would keep an administrator waiting.
        await self._switch.polls.fence()
        status = self._switch.polls.status
        return StateInfo(
            states=status.states,
            half_open=self.store.half_open,
            inserts=status.inserts - self._zeroed[0],
            removals=status.inserts - status.states - self._zeroed[1],
            source_nodes=len(self.nodes),
            limit_hits={name: self.nodes.hits[name] for name in LIMITS},
        )

    def zero(self) -> None:
        status = self._switch.polls.status
        self._zeroed = (status.inserts, status.inserts - status.states)
        self.nodes.hits.clear()


async def _paced(sessions: Iterable[Session]) -> AsyncIterator[Session]:
    for count, session in enumerate(sessions, 1):
        yield session
        if count % CHUNK == 0:
            await asyncio.sleep(0)


def _settle(future: asyncio.Future[None]) -> None:
    if not future.done():
        future.set_result(None)
