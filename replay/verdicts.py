"""Reads a packet's verdict from what the pipeline counted for it."""

from __future__ import annotations

from dataclasses import dataclass, field

from p4pf.compiler.evaluator import Registry, RuleRef
from p4pf.p4src.generated.layout import COUNTER_CELLS, Kind, Reason, RuleCell, TrafficCell
from p4pf.replay.link import Cells
from p4pf.replay.rig import Effects

_TO_SELF = ("punts", 2 * Kind.LOCAL)
_TO_REASSEMBLY = ("punts", 2 * Kind.FRAGMENT)


@dataclass(slots=True)
class Verdict:
    reason: Reason = Reason.NONE  # why it was dropped
    inbound: RuleRef | None = None  # the rule that decided, or whose state did
    outbound: RuleRef | None = None
    out_iface: int | None = None  # if the outbound rules saw it
    counted: list[RuleRef] = field(default_factory=list)  # as `p4pfctl -v -s rules` counts
    evaluated: bool = False  # it came back from the controller, perhaps with a new session
    to_self: bool = False
    held: bool = False  # a fragment whose datagram is not complete

    @property
    def passed(self) -> bool:
        """A handshake that the firewall answers in the server's name is going its way."""
        return self.reason in (Reason.NONE, Reason.SYNPROXY)

    @property
    def forwarded(self) -> bool:
        return self.reason is Reason.NONE and not (self.to_self or self.held)

    @property
    def blocked_by(self) -> RuleRef | None:
        return (self.outbound or self.inbound) if self.reason is Reason.MATCH else None


def verdict_of(effects: Effects, registry: Registry) -> Verdict:
    verdict = Verdict(evaluated=len(effects.runs) > 1)
    for cells in effects.runs:
        # Later runs are those of the firewall's answer.
        _absorb(verdict, cells, registry, deciding=not (verdict.to_self or verdict.reason))
    reassembling = _TO_REASSEMBLY in effects.runs[0]
    verdict.held = reassembling and len(effects.runs) == 1
    if not (verdict.reason or verdict.to_self or verdict.held):
        # What reassembly drops as it completes one datagram belongs to others.
        own = (reason for runs, reason in effects.drops if runs > reassembling)
        verdict.reason = next(own, Reason.NONE)
    return verdict


def _absorb(verdict: Verdict, cells: Cells, registry: Registry, *, deciding: bool) -> None:
    for name, index in cells:
        counter, _, part = name.partition("_")
        if counter == "rules":
            own, outbound = RuleCell.unpack(int(part or 0) * COUNTER_CELLS + index)
            if (ref := registry.rule(own)) is None:
                verdict.counted += filter(None, map(registry.rule, registry.members(own)))
                continue
            verdict.counted.append(ref)
            if deciding and outbound:
                verdict.outbound = verdict.outbound or ref
            elif deciding:
                verdict.inbound = verdict.inbound or ref
        elif not deciding:
            continue
        elif name == "drops":
            verdict.reason = Reason(index)
        elif name == "traffic" and (cell := TrafficCell.unpack(index)).outbound:
            verdict.out_iface = cell.iface
        elif (name, index) == _TO_SELF:
            verdict.to_self = True
