"""How long states live: `set timeout`, a rule's own timeouts, and adaptive scaling."""

from __future__ import annotations

import asyncio
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from p4pf.compiler.entries import Change, Entry, Update
from p4pf.compiler.evaluator import RuleRef
from p4pf.compiler.rules import DEFAULT_TIMEOUTS
from p4pf.controller.switch.link import Link
from p4pf.p4src.generated.layout import NEVER_SEEN, Flag, Policy, Record, Timeout

PROFILES = 256
# Adaptive scaling moves in steps, since each one rewrites entries and reorders the expiry wheel.
STEPS = 32
# A session must outlive the way back of its first packet, or that packet finds it expired and is dropped.
_FIRST = frozenset({Timeout.TCP_FIRST, Timeout.UDP_FIRST, Timeout.ICMP_FIRST, Timeout.OTHER_FIRST})
_SHORTEST_FIRST = 1_000_000
_TRANSLATES = Policy(Flag.TRANSLATES).pack()


class Overrides(NamedTuple):
    """One state's own timeouts. `rule` is set if they scale with the number of that rule's states."""

    seconds: tuple[tuple[str, int], ...] = ()
    rule: int | None = None

    @classmethod
    def of(cls, ref: RuleRef | None) -> Overrides:
        if ref is None or ref.rule.state is None:
            return cls()
        seconds = ref.rule.state.timeouts
        return cls(seconds, ref.id if dict(seconds).get("adaptive.start") else None)


Profile = tuple[Overrides, Overrides]
"""The near state's timeouts and the far one's."""

DEFAULT_PROFILE = (Overrides(), Overrides())


def adaptive_steps(states: int, start: int, end: int) -> int:
    """The share of each timeout that is left, out of STEPS: all of it up to `start` states, none at `end`."""
    if not 0 < start < end or states <= start:
        return STEPS
    return max(0, -(-STEPS * (end - states) // (end - start)))


class Timeouts:
    """Keeps the P4 table `timeouts`, and knows from it when a record expires."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self._seconds: Mapping[str, int] = DEFAULT_TIMEOUTS
        self._profiles = {0: DEFAULT_PROFILE}
        self._users: Counter[int] = Counter()
        self._steps: dict[Overrides, int] = {}
        self._values: dict[tuple[int, int], tuple[int, int]] = {}  # as the switch has them
        self._lock = asyncio.Lock()
        self._stale = True
        # From when copied sessions that no packet has used count as idle. None while their firewall lives.
        self.copies_seen: int | None = 0
        self.shrunk = False  # some timeout got shorter, so deadlines that were computed before are too late

    async def start(self) -> None:
        for entry in await self._link.read_entries("timeouts"):
            profile, timeout = entry.match or ()
            if isinstance(profile, int) and isinstance(timeout, int):
                self._values[profile, timeout] = (entry.params[0], entry.params[1])

    def configure(self, seconds: Mapping[str, int]) -> None:
        if seconds != self._seconds:
            self._seconds, self._stale = seconds, True

    def adapt(self, states: int, by_rule: Mapping[int, int]) -> None:
        steps = {}
        for overrides in {side for profile in self._profiles.values() for side in profile}:
            if overrides.rule is None:
                count, limits = states, self._seconds
            else:
                count, limits = by_rule.get(overrides.rule, 0), dict(overrides.seconds)
            steps[overrides] = adaptive_steps(count, limits["adaptive.start"], limits.get("adaptive.end", 0))
        if steps != self._steps:
            self._steps, self._stale = steps, True

    def acquire(self, profile: Profile, number: int | None = None) -> int | None:
        """The profile's number, or None if all are in use. An adopted session brings its own."""
        if number is None:
            number = next((own for own, known in self._profiles.items() if known == profile), None)
        if number is None:
            number = next((own for own in range(1, PROFILES) if not self._users[own]), None)
            if number is None:
                return None
        if number and not self._users[number] and self._profiles.get(number) != profile:
            self._profiles[number], self._stale = profile, True
        self._users[number] += 1
        return number

    def release(self, number: int) -> None:
        self._users[number] -= 1

    async def write(self) -> None:
        """Bring the switch up to date."""
        async with self._lock:
            if not self._stale:
                return
            self._stale = False
            wanted = {
                (number, timeout.value): (self._microseconds(near, timeout), self._microseconds(far, timeout))
                for number, (near, far) in self._profiles.items()
                for timeout in Timeout
            }
            updates: list[Update] = [
                (
                    Change.MODIFY if key in self._values else Change.INSERT,
                    Entry("timeouts", key, "time_out", pair),
                )
                for key, pair in wanted.items()
                if self._values.get(key) != pair
            ]
            await self._link.write(updates)
            self.shrunk |= any(
                new < old
                for key, pair in wanted.items()
                for new, old in zip(pair, self._values.get(key, ()), strict=False)
            )
            self._values.update(wanted)

    def _microseconds(self, overrides: Overrides, timeout: Timeout) -> int:
        name = timeout.label.replace("-", ".")
        seconds = dict(overrides.seconds).get(name) or self._seconds[name]
        scaled = seconds * 1_000_000 * self._steps.get(overrides, STEPS) // STEPS
        # Half the clock's range, so that the pipeline's sum can't wrap.
        return min(max(scaled, _SHORTEST_FIRST if timeout in _FIRST else 0), 1 << 47)

    def deadlines(self, record: Record) -> tuple[int, int]:
        """When the near and the far state expire. Both go with one that translates."""
        near, far = self._values.get((record.profile, record.timeout), (0, 0))
        if record.near & _TRANSLATES:
            far = min(near, far)
        if record.far & _TRANSLATES:
            near = min(near, far)
        seen = record.last_seen
        if seen == NEVER_SEEN and self.copies_seen is not None:
            seen = self.copies_seen
        return seen + near, seen + far

    def deadline(self, record: Record) -> int:
        near, far = self.deadlines(record)
        return max(near if record.near else 0, far if record.far else 0)
