"""Starts, changes and ends sessions in the switch, and holds back what must wait for its answer.

    STARTING -> LIVE <-> CHANGING
                  v
                ENDING

A session that the switch refuses or has ended leaves the store, and stays in its last phase.
"""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Callable
from functools import partial

from p4pf.controller.state.record import is_urgent
from p4pf.controller.state.session import Phase, Session
from p4pf.controller.state.store import Store
from p4pf.controller.switch.datapath import Datapath
from p4pf.controller.wire import Answer
from p4pf.p4src.generated.layout import Op, Policy, Record, SessionFlag, Status

log = logging.getLogger(__name__)

# New flows wait in the punt queue, which the switch's credit bounds, while this many sessions are starting.
MOST_STARTING = 256

Step = Callable[[], None]
Started = Callable[[Status, Session | None], None]
"""With a CONFLICT comes the session that has one of the keys, if one has."""


class Lifecycle:
    def __init__(self, switch: Datapath, store: Store) -> None:
        self._switch = switch
        self._store = store
        self._waiting: dict[Session, list[Step]] = {}  # for each that is not LIVE
        self._starting = 0
        self.room = asyncio.Event()
        self.room.set()

    def after(self, session: Session, step: Step) -> None:
        """Run `step` once the switch has answered about a session that is not LIVE. Steps keep in order."""
        self._waiting[session].append(step)

    def queued(self, session: Session) -> int:
        return len(self._waiting[session])

    def start(self, session: Session, then: Started) -> None:
        """The session is in the store from now on, unless the switch refuses it."""
        self._enter(session, Phase.STARTING)
        self._store.add(session)
        self._write(session, then)
        self._starting += 1
        if self._starting >= MOST_STARTING:
            self.room.clear()

    def _write(self, session: Session, then: Started) -> None:
        now, record = self._switch.clock.now, session.whole_record()
        record = record._replace(
            flags=record.flags | SessionFlag.BY_CONTROLLER.value,
            created=record.created or now,
            last_seen=max(now, record.last_seen),
        )
        self._switch.commands.send(
            Op.WRITE,
            body=record.pack(),
            urgent=is_urgent(record),
            iface=Policy.unpack(record.near).iface,
            maxes=session.maxes,
            then=partial(self._written, session, then),
        )

    def _written(self, session: Session, then: Started, answer: Answer) -> None:
        if answer.status is not Status.DONE and answer.repeated:
            self._write(session, then)  # the repeat may have succeeded, and only this will tell
            return
        self._starting -= 1
        if self._starting < MOST_STARTING // 2:
            self.room.set()
        rival = None
        if answer.status is Status.DONE:
            self._store.place(session, answer.slot, answer.record)
        else:
            self._store.forget(session)
            rival = self._store.resolve(answer)
        self._settle(session, partial(then, answer.status, rival))

    async def drain(self) -> None:
        """Wait for the switch's answer about each session that is starting now."""
        events = []
        for session in self._store.unplaced:
            events.append(event := asyncio.Event())
            self.after(session, event.set)
        for event in events:
            await event.wait()

    def change(self, session: Session, record: Record, then: Step | None = None) -> None:
        """Give a LIVE session a new record. `then` runs if the switch took it."""

        def changed(answer: Answer) -> None:
            taken = answer.status is Status.DONE and self._store.holds(session)
            if taken:
                session.record = record
            self._settle(session, then if taken else None)

        self._enter(session, Phase.CHANGING)
        self._send(Op.UPDATE, session, record, changed)

    def end(self, session: Session, then: Step | None = None) -> None:
        """Kill a session. `then` runs once it is gone, with the last record in `session.record`."""
        if not self._store.holds(session):
            if then is not None:
                then()
        elif session.phase is not Phase.LIVE:
            self.after(session, partial(self.end, session, then))
        else:
            self._enter(session, Phase.ENDING)
            self._send(Op.KILL, session, session.record, partial(self._ended, session, then))

    def _ended(self, session: Session, then: Step | None, answer: Answer) -> None:
        if answer.status is Status.DONE:
            session.record = answer.record
        self._store.forget(session)
        self._settle(session, then)

    def _send(self, op: Op, session: Session, record: Record, answered: Callable[[Answer], None]) -> None:
        self._switch.commands.send(op, session.slot, record.generation, record.pack(), then=answered)

    def _enter(self, session: Session, phase: Phase) -> None:
        session.phase = phase
        self._waiting[session] = []

    def _settle(self, session: Session, first: Step | None) -> None:
        if self._store.holds(session):
            session.phase = Phase.LIVE
        for step in filter(None, (first, *self._waiting.pop(session))):
            try:
                step()
            except Exception:
                # One packet must take down neither the firewall nor those behind it.
                log.exception("dropped a packet that could not be handled after it had waited")
