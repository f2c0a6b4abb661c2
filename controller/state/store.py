"""The controller's index of sessions, and the counts that follow from it."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Callable

from p4pf.compiler.protocols import TCP
from p4pf.controller.state.record import is_empty
from p4pf.controller.state.session import Session
from p4pf.controller.state.timeouts import Timeouts
from p4pf.controller.state.wheel import Wheel
from p4pf.controller.wire import Answer
from p4pf.p4src.generated.layout import NO_SLOT, Policy, Record, SessionFlag, Timeout

_NO_RECORD = Record()


@functools.lru_cache(maxsize=4096)
def _counter_ids(word: int) -> tuple[int, ...]:
    policy = Policy.unpack(word)
    return tuple(filter(None, (policy.rule, policy.matches)))


class Store:
    def __init__(self, timeouts: Timeouts) -> None:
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
        self._unplaced: dict[Session, None] = {}  # those that the switch has yet to give a slot

    def sessions(self) -> list[Session]:
        return [*self.by_slot.values(), *self._unplaced]

    def add(self, session: Session) -> None:
        self.added += 1
        self._index(session)
        self._count(session, session.record, 1)
        self._count_created(_NO_RECORD, session.record)

    def place(self, session: Session, answer: Answer) -> None:
        """Note the slot and the record that the switch has given a new session."""
        if (former := self.by_slot.get(answer.slot)) is not None:
            self.forget(former)  # the answer that said so was lost
        del self._unplaced[session]
        session.slot = answer.slot
        self._index(session)
        self.update(session, answer.record, answer.now)

    def _index(self, session: Session) -> None:
        if session.slot == NO_SLOT:
            self._unplaced[session] = None
        else:
            self.by_slot[session.slot] = session
        # Another session with one of its keys has just ended, or is about to be refused.
        for key in session.keys:
            self.by_key[key] = session

    def holds(self, session: Session) -> bool:
        return self.by_slot.get(session.slot) is session or session in self._unplaced

    def forget(self, session: Session) -> None:
        """Drop a session that the switch does not have."""
        if not self.holds(session):
            return
        self.by_slot.pop(session.slot, None)
        self._unplaced.pop(session, None)
        for key in session.keys:
            if self.by_key.get(key) is session:
                del self.by_key[key]
                self.on_free(key)
        self.wheel.cancel(session)
        self._count(session, session.record, -1)
        for release in session.claims:
            release()
        self._tell(session)

    def absorb(self, answer: Answer) -> None:
        """Take in a slot's record. Answers must come in the order in which the switch gave them."""
        record = answer.record
        session = self.by_slot.get(answer.slot)
        if session is not None and (is_empty(record) or record.generation != session.record.generation):
            self.forget(session)
            session = None
        # One of the controller's own is still starting, and the answer to that will bring its record.
        if session is None and not is_empty(record) and not record.flags & SessionFlag.BY_CONTROLLER.value:
            self.add(session := Session.found(answer.slot, record))
        if session is not None:
            self.update(session, record, answer.now)

    def _tell(self, session: Session) -> None:
        for watcher in self.watchers:
            watcher(session)

    def update(self, session: Session, record: Record, now: int) -> None:
        if self.watchers and (not session.read_at or _outline(record) != _outline(session.record)):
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


def _outline(record: Record) -> tuple[int, ...]:
    return record.timeout, record.flags, record.near, record.far
