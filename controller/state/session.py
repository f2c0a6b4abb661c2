"""A session: one flow, with up to two of pf's states, one for each side of the firewall."""

from __future__ import annotations

import enum
from collections.abc import Callable, Iterator
from typing import NamedTuple

from p4pf.compiler.aligned import align, unalign
from p4pf.compiler.evaluator.flow import Flow, Leg, Steer
from p4pf.controller.state.keys import from_key, key_of
from p4pf.p4src.generated.layout import NO_SLOT, Flag, Onward, OnwardFlag, Policy, Record


class Phase(enum.Enum):
    """Only `Lifecycle` moves a session on. In any phase but LIVE, the switch has a command about it."""

    STARTING = enum.auto()
    LIVE = enum.auto()
    CHANGING = enum.auto()
    ENDING = enum.auto()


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
    __slots__ = ("claims", "due", "forward", "keys", "phase", "read_at", "record", "reply_steer", "slot")

    def __init__(self, forward: Leg, record: Record, reply_steer: Steer | None = None) -> None:
        self.forward = forward
        # What its packets arrive as: those of the initiator, and the replies.
        self.keys = key_of(forward.before), key_of(forward.after.reverse())
        self.reply_steer = reply_steer
        self.slot = NO_SLOT
        self.record = record  # as last read: the switch has the only current copy
        self.read_at = 0
        self.due = 0  # its place on the expiry wheel
        self.phase = Phase.LIVE
        self.claims: tuple[Callable[[], None], ...] = ()  # each gives back something that it holds

    @classmethod
    def found(cls, slot: int, record: Record) -> Session:
        """The session that the switch holds."""
        before = middle = after = from_key(record.forward_key)
        steer = reply_steer = None
        if record.forward_onward or record.reply_onward:
            after = from_key(record.reply_key).reverse()
            steer = _steer(record.forward_onward, after)
            reply_steer = _steer(record.reply_onward, before.reverse())
            if Flag.TRANSLATES in Policy.unpack(record.near).flags:
                # Only listings show the tuple between two translations. It is not stored, but usually this.
                twice = Flag.TRANSLATES in Policy.unpack(record.far).flags
                middle = before._replace(dst=after.dst, dport=after.dport) if twice else after
        session = cls(Leg(before, middle, after, steer), record, reply_steer)
        session.slot = slot
        return session

    def whole_record(self) -> Record:
        """With its ends filled in, for the switch to start it from."""
        return self.record._replace(
            forward_key=self.keys[0],
            reply_key=self.keys[1],
            forward_onward=_onward(self.forward),
            reply_onward=_onward(self.leg(reverse=True)),
        )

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


def _onward(leg: Leg) -> int:
    if leg.before == leg.after and leg.steer is None:
        return 0
    address, via = leg.route()
    return Onward(OnwardFlag.TRANSLATED, via, align(leg.after.family, address)).pack()


def _steer(word: int, leaves_as: Flow) -> Steer | None:
    onward = Onward.unpack(word)
    steer = Steer(unalign(leaves_as.family, onward.route), onward.via)
    return steer if word and steer != Steer(leaves_as.dst) else None
