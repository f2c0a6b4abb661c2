"""The active firewall's end of the sync channel: all sessions on joining, then each change."""

from __future__ import annotations

import asyncio
import contextlib
import itertools
import math
import socket
import struct
import time
from collections.abc import Iterable, Iterator

from p4pf.controller.active_rules import ActiveRules
from p4pf.controller.failover import messages
from p4pf.controller.state import pages
from p4pf.controller.state.session import Session
from p4pf.controller.switch.datapath import Datapath
from p4pf.controller.wire import Answer
from p4pf.p4src.generated.layout import Op, Record, SessionFlag

HEARTBEAT = 0.05
FOLLOWED_SECONDS = 1.0  # long enough for a delayed acknowledgement, and for a heartbeat to be sent again
CHUNK = 4  # pages
_LAST_ACK = struct.Struct("56xI")  # tcp_info's tcpi_last_ack_recv, in milliseconds


class _Copy:
    """What one standby has been told."""

    def __init__(self, rules: ActiveRules) -> None:
        self._rules = rules
        self._told: dict[int, dict[int, tuple[int, int]]] = {}  # by page and slot: a key, and a digest
        self._slots: dict[int, int] = {}  # by key

    def news(self, page: Answer) -> Iterator[messages.Json]:
        # The protocol has one session for a key.
        records = {
            slot: each for slot, each in pages.records(page) if not each.flags & SessionFlag.SECOND.value
        }
        old = self._told.get(page.slot, {})
        new = self._told[page.slot] = {
            slot: (each.forward_key, _digest(each)) for slot, each in records.items()
        }
        for slot, (key, _) in old.items():
            # The key may have gone on to a session in another slot, which the standby has already.
            if new.get(slot, (None,))[0] != key and self._slots.get(key) == slot:
                del self._slots[key]
                yield {"drop": key}
        for slot, record in records.items():
            if old.get(slot) != new[slot]:
                self._slots[record.forward_key] = slot
                session = Session.found(slot, record)
                described = messages.describe(self._rules.config, session, page.now)
                # A login ends with its controller, and the standby would not know to kill its states.
                withheld = described is None or messages.involves(session, self._rules.logins)
                yield {"drop": record.forward_key} if withheld else {"put": described}


def _digest(record: Record) -> int:
    return hash((record.generation, record.timeout, record.flags, record.near, record.far))


class Leader:
    def __init__(self, switch: Datapath, rules: ActiveRules, changes: pages.Changes) -> None:
        self._switch = switch
        self._rules = rules
        self._changes = changes
        self._since = time.monotonic()
        self._channels: set[socket.socket] = set()
        self.joined = 0
        self.sent = 0

    @property
    def active_for(self) -> float:
        return time.monotonic() - self._since

    @property
    def standbys(self) -> int:
        return len(self._channels)

    @property
    def is_followed(self) -> bool:
        """Whether a standby has taken a heartbeat lately. The channel outlives its machine by minutes."""
        return any(_silence(channel) < FOLLOWED_SECONDS for channel in self._channels)

    async def feed(self, writer: asyncio.StreamWriter, patience: float) -> None:
        """Serve one standby until it goes, or takes nothing for `patience` seconds."""
        writer.write(messages.line({"version": messages.VERSION, "active_for": self.active_for}))
        # A page that changes twice before its turn is read once, so a brief flow may never be sent.
        pending: dict[int, None] = {}
        copy = _Copy(self._rules)

        def note(changed: Iterable[int]) -> None:
            pending.update(dict.fromkeys(changed))

        self._changes.watchers.append(note)
        self._channels.add(channel := writer.get_extra_info("socket"))
        self.joined += 1
        try:
            await self._switch.polls.fence()
            note(used := pages.in_use(self._switch))
            self._changes.cover(len(used) - 1)
            bulk: int | None = len(pending)
            with contextlib.suppress(OSError):
                while True:
                    batch = list(itertools.islice(pending, CHUNK))
                    for each in batch:
                        del pending[each]
                    answers = self._switch.commands.each(Op.PAGE, batch)
                    lines = [messages.line(each) async for page in answers for each in copy.news(page)]
                    self.sent += len(lines)
                    if bulk is not None and (bulk := bulk - len(batch)) <= 0:
                        lines.append(messages.line({"complete": True}))
                        bulk = None
                    writer.write(b"".join(lines) or messages.line({}))
                    async with asyncio.timeout(patience):
                        await writer.drain()
                    await asyncio.sleep(0 if pending else HEARTBEAT)
        finally:
            self._changes.watchers.remove(note)
            self._channels.discard(channel)


def _silence(channel: socket.socket) -> float:
    try:
        (milliseconds,) = _LAST_ACK.unpack(
            channel.getsockopt(socket.SOL_TCP, socket.TCP_INFO, _LAST_ACK.size)
        )
    except OSError:
        return math.inf
    return int(milliseconds) / 1000
