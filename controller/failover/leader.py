"""The active firewall's end of the sync channel: all sessions on joining, then each change."""

from __future__ import annotations

import asyncio
import contextlib
import itertools
import time

from p4pf.controller.failover import messages
from p4pf.controller.rulesets import RuleManager
from p4pf.controller.state.session import Session
from p4pf.controller.state.store import Store
from p4pf.controller.switch import Switch

HEARTBEAT = 0.05
CHUNK = 200
# A standby that falls this far behind is cut off, and starts over with a bulk transfer.
MOST_PENDING = 2_000_000


class Leader:
    def __init__(self, switch: Switch, rules: RuleManager, store: Store) -> None:
        self._switch = switch
        self._rules = rules
        self._store = store
        self._since = time.monotonic()
        self.standbys = 0
        self.joined = 0
        self.sent = 0

    @property
    def active_for(self) -> float:
        return time.monotonic() - self._since

    async def feed(self, writer: asyncio.StreamWriter, patience: float) -> None:
        """Serve one standby until it goes, or takes nothing for `patience` seconds."""
        writer.write(messages.line({"version": messages.VERSION, "active_for": self.active_for}))
        # A session that changes twice before it is sent is sent once, which bounds this by their number.
        pending = dict.fromkeys(self._store.by_slot.values())

        def note(session: Session) -> None:
            pending[session] = None

        self._store.watchers.append(note)
        self.standbys += 1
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
            self.standbys -= 1

    def _message(self, session: Session) -> messages.Json:
        """What the standby should now have under this session's key, which another may have taken since."""
        key = session.keys[0]
        current = self._store.by_key.get(key)
        if current is not None and current.read_at and current.forward.before == session.forward.before:
            described = messages.describe(self._rules.config, current, self._switch.now)
            # A login ends with its controller, and the standby would not know to kill its states.
            if described is not None and not messages.involves(current, self._rules.live.logins):
                return {"put": described}
        return {"drop": key}
