"""A session: one flow, with up to two of pf's states, one for each side of the firewall."""

from __future__ import annotations

import enum
from collections.abc import Callable, Iterator
from typing import NamedTuple

from p4pf.compiler.aligned import align, unalign
from p4pf.compiler.evaluator.flow import Flow, Leg, Steer
from p4pf.controller.state.keys import from_key, is_hosted, key_of
from p4pf.controller.state.record import REVERSED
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


def leg_of(record: Record) -> Leg:
    """The initiator's way through."""
    before = from_key(record.forward_key)
    if not record.forward_onward:
        return Leg(before, before, before)
    after = from_key(record.reply_key).reverse()
    middle = before if record.middle_key == record.forward_key else from_key(record.middle_key)
    return Leg(before, middle, after, _steer(record.forward_onward, after))


def sides_of(leg: Leg, record: Record) -> Iterator[Side]:
    before, middle, after, _ = leg
    for word, far, first, second in ((record.near, False, before, middle), (record.far, True, middle, after)):
        if word & REVERSED:
            yield Side(Policy.unpack(word), far, second.reverse(), first.reverse())
        elif word:
            yield Side(Policy.unpack(word), far, first, second)


class Session:
    """One that the controller starts, or has a packet of. It keeps no others."""

    __slots__ = ("claims", "forward", "keys", "maxes", "phase", "record", "reply_steer", "slot")

    def __init__(
        self,
        forward: Leg,
        record: Record,
        reply_steer: Steer | None = None,
        hosted: tuple[bool, bool] = (False, False),
    ) -> None:
        """`hosted` says if the initiator, or the responder, is behind the host's side of a link."""
        self.forward = forward
        # What its packets arrive as: those of the initiator, and the replies.
        self.keys = key_of(forward.before, hosted[0]), key_of(forward.after.reverse(), hosted[1])
        self.reply_steer = reply_steer
        self.slot = NO_SLOT
        self.record = record  # as last read: the switch has the only current copy
        self.maxes = (0, 0)  # of the rules of its near and far state, for the switch to check as it starts
        self.phase = Phase.LIVE
        self.claims: tuple[Callable[[], None], ...] = ()  # each gives back something that it holds

    @classmethod
    def found(cls, slot: int, record: Record) -> Session:
        """The session that the switch holds."""
        leg = leg_of(record)
        hosted = is_hosted(record.forward_key), is_hosted(record.reply_key)
        session = cls(leg, record, _steer(record.reply_onward, leg.before.reverse()), hosted)
        session.slot = slot
        return session

    @property
    def hosted(self) -> tuple[bool, bool]:
        return is_hosted(self.keys[0]), is_hosted(self.keys[1])

    def takes(self, key: int, iface: int) -> bool:
        """Whether a packet that arrives so is this session's, and not that of a state bound elsewhere."""
        if key not in self.keys:
            return False
        policy = Policy.unpack(self.record.near if key == self.keys[0] else self.record.far)
        return Flag.BOUND not in policy.flags or policy.iface == iface

    def whole_record(self) -> Record:
        """With its ends filled in, for the switch to start it from."""
        return self.record._replace(
            forward_key=self.keys[0],
            middle_key=key_of(self.forward.middle),
            reply_key=self.keys[1],
            forward_onward=_onward(self.forward),
            reply_onward=_onward(self.leg(reverse=True)),
        )

    def leg(self, reverse: bool) -> Leg:
        if not reverse:
            return self.forward
        before, middle, after, _ = self.forward
        # af-to translates on the way in, in both directions.
        middle = before if self.forward.changes_family else middle
        return Leg(after.reverse(), middle.reverse(), before.reverse(), self.reply_steer)

    def sides(self) -> Iterator[Side]:
        return sides_of(self.forward, self.record)


def _onward(leg: Leg) -> int:
    if leg.before == leg.middle == leg.after and leg.steer is None:
        return 0
    address, via, rtable = leg.route()
    steered = leg.steer is not None and not (rtable and address == leg.after.dst)
    flags = OnwardFlag.TRANSLATED | (OnwardFlag.STEERED if steered else OnwardFlag(0))
    return Onward(flags, via, rtable, align(leg.after.family, address)).pack()


def _steer(word: int, leaves_as: Flow) -> Steer | None:
    onward = Onward.unpack(word)
    steer = Steer(unalign(leaves_as.family, onward.route), onward.via, onward.rtable)
    return steer if word and steer != Steer(leaves_as.dst) else None
