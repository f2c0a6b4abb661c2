"""A session: one flow, with up to two of pf's states, one for each side of the firewall."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

from p4pf.compiler.entries import Entry
from p4pf.compiler.evaluator.flow import Flow, Leg, Steer
from p4pf.compiler.policy import Flag, Policy, align
from p4pf.controller.state.keys import ends_of, key_of
from p4pf.controller.state.record import CACHE_SLOTS, Record


class Side(NamedTuple):
    """One state, seen from the packet that created it."""

    policy: Policy
    far: bool
    before: Flow
    after: Flow

    @property
    def reversed(self) -> bool:
        return Flag.REVERSED in self.policy.flags

    @property
    def inbound(self) -> bool:
        return self.far == self.reversed


class Session:
    __slots__ = ("busy", "claims", "due", "forward", "keys", "read_at", "record", "reply_steer", "slot")

    def __init__(self, forward: Leg, record: Record, reply_steer: Steer | None = None, slot: int = 0) -> None:
        self.forward = forward
        # What its packets arrive as: those of the initiator, and the replies.
        self.keys = key_of(forward.before), key_of(forward.after.reverse())
        self.reply_steer = reply_steer
        self.slot = slot
        self.record = record  # as last read: the switch has the only current copy
        self.read_at = 0
        self.due = 0  # its place on the expiry wheel
        # While it is being installed or removed: what to do afterwards, in order. Otherwise None.
        self.busy: list[Callable[[], None]] | None = None
        self.claims: tuple[Callable[[], None], ...] = ()  # each gives back something that it holds

    @property
    def managed(self) -> bool:
        return self.slot >= CACHE_SLOTS

    def leg(self, reverse: bool) -> Leg:
        if not reverse:
            return self.forward
        before, middle, after, _ = self.forward
        return Leg(after.reverse(), middle.reverse(), before.reverse(), self.reply_steer)

    def sides(self) -> Iterator[Side]:
        before, middle, after, _ = self.forward
        for word, far, first, second in (
            (self.record.near, False, before, middle),
            (self.record.far, True, middle, after),
        ):
            if word:
                policy = Policy.unpack(word)
                if Flag.REVERSED in policy.flags:
                    first, second = second.reverse(), first.reverse()
                yield Side(policy, far, first, second)

    def entries(self) -> list[Entry]:
        """Its entries in the P4 table `sessions`, the reverse one first."""
        return [self._entry(reverse=True), self._entry(reverse=False)]

    def _entry(self, reverse: bool) -> Entry:
        leg = self.leg(reverse)
        match, place = (self.keys[reverse],), (self.slot, self.record.generation, int(reverse))
        if leg.before == leg.after and leg.steer is None:
            return Entry("sessions", match, "plain", place)
        address, via = leg.route()
        return Entry(
            "sessions",
            match,
            "translate",
            (*place, ends_of(leg.after), via, align(leg.after.family, address)),
        )
