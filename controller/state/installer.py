"""Puts sessions into the switch and takes them out, in batches.

A session's entries lead to a slot that shows no state until its record is written, and again once it is
killed. So the record is what makes a session appear and vanish, in both directions at once.
"""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Callable
from functools import partial

import grpc

from p4pf.compiler.entries import Change, Entry
from p4pf.controller.errors import WriteError
from p4pf.controller.state.keys import cache_key
from p4pf.controller.state.record import Record
from p4pf.controller.state.session import Session
from p4pf.controller.state.store import Store
from p4pf.controller.switch.datapath import Datapath
from p4pf.controller.switch.link import BATCH
from p4pf.controller.wire import Answer, Op, Status

log = logging.getLogger(__name__)

# New flows wait in the punt queue, which the switch's credit bounds, while this many sessions are in hand.
MOST_IN_HAND = 256
GATHERED = 64
QUIET_TURNS = 8  # of the event loop; reading one punt takes several

Installed = Callable[[Status], None]


class Installer:
    def __init__(self, switch: Datapath, store: Store) -> None:
        self._switch = switch
        self._store = store
        self._installs: list[tuple[Session, Installed]] = []
        self._removals: list[Session] = []
        self._work = asyncio.Event()
        self._in_hand = 0
        self.room = asyncio.Event()
        self.room.set()

    def install(self, session: Session, then: Installed) -> None:
        """Start a placed session. It is in the store, and busy, until the switch has taken or refused it."""
        session.busy = []
        self._store.add(session)
        self._installs.insert(0 if session.record.urgent else len(self._installs), (session, then))
        self._work.set()
        self._in_hand += 1
        if self._in_hand >= MOST_IN_HAND:
            self.room.clear()

    def remove(self, session: Session, then: Callable[[], None] | None = None) -> None:
        """Kill a session. `then` runs once it is gone, with the last record in `session.record`."""
        if not self._store.holds(session):
            if then is not None:
                then()
        elif session.busy is not None:
            session.busy.append(partial(self.remove, session, then))
        else:
            session.busy = [then] if then else []
            self._end(session, Op.KILL)

    def replace(self, session: Session, record: Record, then: Callable[[], None] | None = None) -> None:
        """Give an idle session a new record. `then` runs if the switch took it."""

        def replaced(future: asyncio.Future[Answer]) -> None:
            if future.cancelled():
                return
            if future.result().status is Status.DONE:
                self._store.update(session, record, future.result().now)
                if then is not None:
                    then()
            self._store.resume(session)

        session.busy = []
        self._switch.commands.send(
            Op.UPDATE, session.slot, record.generation, record.pack()
        ).add_done_callback(replaced)

    def expire(self, session: Session, overdue: int) -> asyncio.Future[Answer]:
        """Remove a session that expired `overdue` microseconds ago, unless the switch has seen it since."""
        session.busy = []
        return self._end(session, Op.EXPIRE, overdue)

    def _end(self, session: Session, op: Op, overdue: int = 0) -> asyncio.Future[Answer]:
        record = session.record
        answer = self._switch.commands.send(
            op, session.slot, record.generation, record.pack(), overdue=overdue
        )
        answer.add_done_callback(partial(self._ended, session))
        return answer

    def _ended(self, session: Session, future: asyncio.Future[Answer]) -> None:
        if future.cancelled():
            return
        answer = future.result()
        # A reading from later in the same bundle may have been taken in first.
        if self._store.holds(session):
            self._store.absorb(answer)
        if answer.status is Status.ALIVE:
            self._store.resume(session)
        else:
            self._retire(session)

    def _retire(self, session: Session) -> None:
        if session.managed:
            self._removals.append(session)
            self._work.set()
        else:
            self._store.forget(session)

    async def run(self) -> None:
        while True:
            await self._work.wait()
            self._work.clear()
            while self._installs or self._removals:
                await self._gather()
                await self._add_entries()
                await self._delete_entries()

    async def _gather(self) -> None:
        """Wait for a fuller batch while sessions keep coming: a write costs as much as several of them."""
        quiet = 0
        while quiet < QUIET_TURNS and (count := len(self._installs) + len(self._removals)) < GATHERED:
            if self._installs and self._installs[0][0].record.urgent:
                return
            await asyncio.sleep(0)
            quiet = quiet + 1 if len(self._installs) + len(self._removals) == count else 0

    async def _add_entries(self) -> None:
        batch, self._installs = self._installs[: BATCH // 2], self._installs[BATCH // 2 :]
        if not batch:
            return
        await self._store.timeouts.write()
        refused: set[int] = set()
        try:
            await self._switch.link.write(
                [(Change.INSERT, entry) for session, _ in batch for entry in session.entries()]
            )
        except WriteError as error:
            log.warning("%s", error)
            refused = {place // 2 for place in error.failed}
        for place, (session, then) in enumerate(batch):
            if place in refused:
                self._finish(session, then, Status.LIMIT)
            else:
                self._write_record(session, then)

    def _write_record(self, session: Session, then: Installed) -> None:
        now = self._switch.clock.now
        record = session.record._replace(
            key=cache_key(session.forward.after),
            created=session.record.created or now,
            last_seen=max(now, session.record.last_seen),
        )
        answer = self._switch.commands.send(
            Op.WRITE, session.slot, record.generation, record.pack(), urgent=record.urgent
        )
        answer.add_done_callback(partial(self._written, session, record, then))

    def _written(
        self, session: Session, record: Record, then: Installed, future: asyncio.Future[Answer]
    ) -> None:
        if future.cancelled():
            return
        answer = future.result()
        if answer.status is Status.DONE:
            self._store.update(session, record, answer.now)
        self._finish(session, then, answer.status)

    def _finish(self, session: Session, then: Installed, status: Status) -> None:
        self._in_hand -= 1
        if self._in_hand < MOST_IN_HAND // 2:
            self.room.set()
        session.busy = [partial(then, status), *(session.busy or ())]
        if status is Status.DONE:
            self._store.resume(session)
        else:
            self._retire(session)

    async def _delete_entries(self) -> None:
        batch, self._removals = self._removals[: BATCH // 2], self._removals[BATCH // 2 :]
        try:
            await self._switch.link.write(
                [(Change.DELETE, Entry("sessions", (key,))) for session in batch for key in session.keys]
            )
        except WriteError as error:
            # An install that failed halfway has entries missing.
            if set(error.failed.values()) != {grpc.StatusCode.NOT_FOUND.value[0]}:
                raise
        # Only now may the slot and the NAT port go to another session. A packet that met the old entry just
        # before it went is stopped by the generation.
        for session in batch:
            self._store.forget(session)
