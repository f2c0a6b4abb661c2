"""The active firewall's end of the sync channel: all sessions on joining, then each change."""

from __future__ import annotations

import asyncio
import contextlib
import itertools
import math
import socket
import struct
import time

from p4pf.controller.active_rules import ActiveRules
from p4pf.controller.failover import messages
from p4pf.controller.state.session import Session
from p4pf.controller.state.store import Store
from p4pf.controller.switch.clock import Clock

HEARTBEAT = 0.05
FOLLOWED_SECONDS = 1.0  # long enough for a delayed acknowledgement, and for a heartbeat to be sent again
CHUNK = 200
# A standby that falls this far behind is cut off, and starts over with a bulk transfer.
MOST_PENDING = 2_000_000
_LAST_ACK = struct.Struct("56xI")  # tcp_info's tcpi_last_ack_recv, in milliseconds


class Leader:
    def __init__(self, clock: Clock, rules: ActiveRules, store: Store) -> None:
        self._clock = clock
        self._rules = rules
        self._store = store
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
        # A session that changes twice before it is sent is sent once, which bounds this by their number.
        pending = dict.fromkeys(self._store.sessions())

        def note(session: Session) -> None:
            pending[session] = None

        self._store.watchers.append(note)
        self._channels.add(channel := writer.get_extra_info("socket"))
        self.joined += 1
        bulk: int | None = len(pending)
        try:
            with contextlib.suppress(OSError):
                while len(pending) < MOST_PENDING:
                    batch = list(itertools.islice(pending, CHUNK))
                    lines = [messages.line(self._message(each)) for each in batch]
                    for each in batch:
                        del pending[each]
                    self.sent += len(lines)
                    if bulk is not None and (bulk := bulk - len(batch)) <= 0:
                        lines.append(messages.line({"complete": True}))
                        bulk = None
                    writer.write(b"".join(lines) or messages.line({}))
                    async with asyncio.timeout(patience):
                        await writer.drain()
                    await asyncio.sleep(0 if pending else HEARTBEAT)
        finally:
            self._store.watchers.remove(note)
            self._channels.discard(channel)

    def _message(self, session: Session) -> messages.Json:
        """What the standby should now have under this session's key, which another may have taken since."""
        key = session.keys[0]
        current = self._store.by_key.get(key)
        if current is not None and current.read_at and current.forward.before == session.forward.before:
            described = messages.describe(self._rules.config, current, self._clock.now)
            # A login ends with its controller, and the standby would not know to kill its states.
            if described is not None and not messages.involves(current, self._rules.logins):
                return {"put": described}
        return {"drop": key}


def _silence(channel: socket.socket) -> float:
    try:
        (milliseconds,) = _LAST_ACK.unpack(
            channel.getsockopt(socket.SOL_TCP, socket.TCP_INFO, _LAST_ACK.size)
        )
    except OSError:
        return math.inf
    return int(milliseconds) / 1000
