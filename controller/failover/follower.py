"""The standby's end of the sync channel: keeps its own switch's sessions equal to the active firewall's."""

from __future__ import annotations

import asyncio
import json
from functools import partial

from p4pf.controller.active_rules import ActiveRules
from p4pf.controller.errors import ControllerError
from p4pf.controller.failover import messages
from p4pf.controller.state.session import Phase, Session
from p4pf.controller.state.table import StateTable
from p4pf.controller.switch.commands import MOST_FLYING
from p4pf.controller.switch.datapath import Datapath
from p4pf.p4src.generated.layout import NEVER_SEEN, SessionFlag, Status

MOST_BEHIND = 16 * MOST_FLYING


class Follower:
    def __init__(self, switch: Datapath, rules: ActiveRules, states: StateTable) -> None:
        self._switch = switch
        self._rules = rules
        self._states = states
        self._store = states.store
        # By forward key: the last word on a session that is not carried out yet. None means that it goes.
        self._wanted: dict[int, Session | None] = {}
        self._unconfirmed: set[int] = set()
        self.complete = False
        self.received = 0
        self.refused = 0

    async def follow(self, reader: asyncio.StreamReader, timeout: float) -> bool:
        """Return when the channel ends: True if it fell silent, and False if it was closed."""
        self.complete = False
        async for slot, record in self._states.records():
            self._store.hold(Session.found(slot, record))  # those that our switch started while it was active
        self._unconfirmed = {
            each.keys[0]
            for each in self._store.sessions()
            if not messages.is_local(self._rules.network, each)
        }
        while data := await _next_line(reader, timeout):
            try:
                self._take(json.loads(data))
            except (ValueError, LookupError, TypeError, AttributeError) as error:
                raise ControllerError(f"the peer sent a message that makes no sense ({error!r})") from None
            await self._states.lifecycle.room.wait()
            while len(self._wanted) > MOST_BEHIND or self._switch.commands.backlog > MOST_BEHIND:
                await self._switch.polls.fence()
        return data is None

    def _take(self, message: messages.Json) -> None:
        if "put" in message:
            key = message["put"]["tuples"][0]
            try:
                self._want(key, messages.rebuild(self._rules.config, message["put"], self._switch.clock.now))
            except messages.UnknownInterfaceError:
                self.refused += 1
                self._want(key, None)
        elif "drop" in message:
            self._want(message["drop"], None)
        elif message.get("complete"):
            for key in list(self._unconfirmed):
                self._want(key, None)
            self.complete = True

    def _want(self, key: int, session: Session | None) -> None:
        self.received += 1
        self._unconfirmed.discard(key)
        waiting = key in self._wanted
        self._wanted[key] = session
        if not waiting:
            self._reconcile(key)

    def _reconcile(self, key: int) -> None:
        wanted = self._wanted[key]
        held = next(filter(None, map(self._store.by_key.get, wanted.keys if wanted else (key,))), None)
        if held is not None and wanted is None and held.keys[0] != key:
            held = None  # it is the reply key of a session that has taken the old one's place
        if held is not None and held.phase is not Phase.LIVE:
            self._states.lifecycle.after(held, partial(self._reconcile, key))
        elif held is not None and not (wanted and _same_but_for_phase(held, wanted)):
            self._states.lifecycle.end(held, partial(self._reconcile, key))
        else:
            del self._wanted[key]
            if wanted is not None and held is not None:
                self._states.lifecycle.change(held, wanted.record._replace(generation=held.record.generation))
            elif wanted is not None:
                self._install(wanted)

    def _install(self, session: Session) -> None:
        self._states.claims.take(session)
        if not session.record.flags & SessionFlag.WATCH:
            self._states.claims.connect(session, adopted=True)
        self._states.lifecycle.start(session, self._installed)

    def _installed(self, status: Status, rival: Session | None) -> None:
        self.refused += status is not Status.DONE


def _same_but_for_phase(held: Session, wanted: Session) -> bool:
    def lasting(session: Session) -> tuple[object, ...]:
        record = session.record
        return session.forward, session.reply_steer, record.near, record.far, record.flags, record.last_seen

    return held.record.last_seen == NEVER_SEEN and lasting(held) == lasting(wanted)


async def _next_line(reader: asyncio.StreamReader, timeout: float) -> bytes | None:
    """A whole line, empty at the end of the stream, or None after silence."""
    # In two halves, so that a pause of our own can't use up the whole wait.
    for _ in range(2):
        try:
            async with asyncio.timeout(timeout / 2):
                data = await reader.readline()
        except TimeoutError:
            continue
        except (OSError, ValueError):
            return b""
        return data if data.endswith(b"\n") else b""
    return None
