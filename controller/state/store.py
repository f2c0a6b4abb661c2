"""The controller's index of sessions, and the counts that follow from it."""

from __future__ import annotations

import functools
import logging
import random
from collections import Counter, deque
from collections.abc import Callable, Iterable

from p4pf.compiler.evaluator.flow import Leg
from p4pf.compiler.policy import Policy
from p4pf.compiler.protocols import TCP
from p4pf.controller.state.keys import from_key
from p4pf.controller.state.record import CACHE_SLOTS, SLOTS, Record, SessionFlag, Timeout
from p4pf.controller.state.session import Session
from p4pf.controller.state.timeouts import Timeouts
from p4pf.controller.state.wheel import Wheel
from p4pf.controller.wire import Answer

log = logging.getLogger(__name__)

_NO_RECORD = Record()


@functools.lru_cache(maxsize=4096)
def _counter_ids(word: int) -> tuple[int, ...]:
    policy = Policy.unpack(word)
    return tuple(filter(None, (policy.rule, policy.matches)))


def run_each(steps: Iterable[Callable[[], None]]) -> None:
    """Go on with packets that had to wait. One must take down neither the firewall nor those behind it."""
    for step in steps:
        try:
            step()
        except Exception:
            log.exception("dropped a packet that could not be handled after it had waited")


class Store:
    def __init__(self, timeouts: Timeouts, entropy: random.Random) -> None:
        self.timeouts = timeouts
        self.wheel = Wheel()
        self.by_slot: dict[int, Session] = {}
        self.by_key: dict[int, Session] = {}
        self.states: Counter[int] = Counter()  # by the id of a rule or a set of match rules
        self.created: Counter[int] = Counter()
        self.half_open = 0
        self.added = 0  # sessions, since the start
        # Told when a session starts, changes phase, or ends.
        self.watchers: list[Callable[[Session], None]] = []
        self.on_free: Callable[[int], None] = lambda key: None  # told of each key that a session gives up
        self._hidden: dict[int, Session] = {}  # cached sessions whose key a managed one has too
        self._free: deque[int] = deque()
        self._unused = CACHE_SLOTS  # no slot from here on has been given out
        self._generation = entropy.getrandbits(16)

    def place(self, session: Session) -> bool:
        """Give a new session a slot in the controller's region, and a fresh generation."""
        while not self._free and self._unused in self.by_slot:
            self._unused += 1
        if self._free:
            session.slot = self._free.popleft()
        elif self._unused < SLOTS:
            session.slot = self._unused
            self._unused += 1
        else:
            return False
        self._generation = self._generation % 0xFFFF + 1
        session.record = session.record._replace(generation=self._generation)
        return True

    def unplace(self, session: Session) -> None:
        if session.managed and session.slot < self._unused:
            self._free.append(session.slot)

    def add(self, session: Session) -> None:
        self.added += 1
        self.by_slot[session.slot] = session
        for key in session.keys:
            # The pipeline tries the controller's entries before the cache.
            rival = self.by_key.setdefault(key, session)
            if rival is not session:
                self.by_key[key], self._hidden[key] = (
                    (session, rival) if session.managed else (rival, session)
                )
        self._count(session, session.record, 1)
        self._count_created(_NO_RECORD, session.record)

    def holds(self, session: Session) -> bool:
        return self.by_slot.get(session.slot) is session

    def forget(self, session: Session) -> None:
        """Drop a session that the switch no longer has, and run what waited for that."""
        if not self.holds(session):
            return
        del self.by_slot[session.slot]
        for key in session.keys:
            for each in (self._hidden.pop(key, None), self.by_key.pop(key, None)):
                if each is not None and each is not session:
                    self.by_key[key] = each
            self.on_free(key)
        self.wheel.cancel(session)
        self._count(session, session.record, -1)
        for release in session.claims:
            release()
        self.unplace(session)
        self._tell(session)
        self.resume(session)

    @staticmethod
    def resume(session: Session) -> None:
        waiting, session.busy = session.busy or (), None
        run_each(waiting)

    def absorb(self, answer: Answer) -> Session | None:
        """Take in a slot's record. Returns the session in that slot, if there is one."""
        record = Record.parse(answer.body)
        session = self.by_slot.get(answer.slot)
        if session is not None and answer.now < session.read_at:
            return session
        if answer.slot < CACHE_SLOTS:
            if session is not None and (record.empty or record.generation != session.record.generation):
                self.forget(session)
                session = None
            if session is None and not record.empty:
                session = _cached(answer.slot, record)
                self.add(session)
        if session is not None and not record.empty and record.generation == session.record.generation:
            self.update(session, record, answer.now)
        return session

    def _tell(self, session: Session) -> None:
        for watcher in self.watchers:
            watcher(session)

    def update(self, session: Session, record: Record, now: int) -> None:
        if self.watchers and (not session.read_at or _phase(record) != _phase(session.record)):
            self._tell(session)
        old, session.record = session.record, record
        if (record.near, record.far, record.timeout) != (old.near, old.far, old.timeout):
            self._count(session, old, -1)
            self._count(session, record, 1)
            self._count_created(old, record)
        session.read_at = now
        self.wheel.schedule(session, self.timeouts.deadline(record))

    def _count(self, session: Session, record: Record, step: int) -> None:
        states = self.states
        half_open = session.forward.before.proto == TCP and record.timeout <= Timeout.TCP_OPENING
        for policy in (record.near, record.far):
            if policy:
                for counter_id in _counter_ids(policy):
                    if count := states.get(counter_id, 0) + step:
                        states[counter_id] = count
                    else:
                        states.pop(counter_id)
                self.half_open += step * half_open

    def _count_created(self, old: Record, new: Record) -> None:
        for before, after in ((old.near, new.near), (old.far, new.far)):
            if after and after != before:
                for counter_id in _counter_ids(after):
                    self.created[counter_id] += 1


def _phase(record: Record) -> tuple[int, ...]:
    return record.timeout, record.flags, record.near, record.far


def _cached(slot: int, record: Record) -> Session:
    flow = from_key(record.key)
    if record.flags & SessionFlag.SWAPPED:
        flow = flow.reverse()
    return Session(Leg(flow, flow, flow), record, slot=slot)
