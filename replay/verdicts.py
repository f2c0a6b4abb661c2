"""Reads a packet's verdict from what the pipeline counted for it."""

from __future__ import annotations

from dataclasses import dataclass, field

from p4pf.compiler.evaluator import Registry, RuleRef
from p4pf.compiler.evaluator.copies import copy_hop
from p4pf.compiler.evaluator.effects import copies
from p4pf.compiler.network import Interface, Network
from p4pf.compiler.rules import Action
from p4pf.controller.ethernet import ETHER_TYPES, link_header
from p4pf.controller.net.packet import Packet
from p4pf.p4src.generated.layout import COUNTER_CELLS, Kind, Reason, RuleCell, TrafficCell
from p4pf.replay.link import MEMBER, Cells
from p4pf.replay.rig import Effects

_TO_SELF = ("punts", 2 * Kind.LOCAL)
_TO_REASSEMBLY = ("punts", 2 * Kind.FRAGMENT)


@dataclass(slots=True)
class Verdict:
    reason: Reason = Reason.NONE  # why it was dropped
    inbound: RuleRef | None = None  # the rule that decided, or whose state did
    outbound: RuleRef | None = None
    frame_blocker: RuleRef | None = None  # an `ether` rule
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
        return (self.frame_blocker or self.outbound or self.inbound) if self.reason is Reason.MATCH else None


def verdict_of(effects: Effects, registry: Registry) -> Verdict:
    verdict = Verdict(evaluated=len(effects.runs) > 1)
    # A flooded packet has passed if one member has let it out.
    tries = [cells for cells in effects.runs[1:] if any(name == MEMBER for name, _ in cells)]
    refused = [cells for cells in tries if any(name == "drops" for name, _ in cells)]
    for cells in effects.runs:
        # Later runs are those of the firewall's answer.
        beside = verdict.to_self or verdict.reason or (cells in refused and len(refused) < len(tries))
        _absorb(verdict, cells, registry, deciding=not beside)
    reassembling = _TO_REASSEMBLY in effects.runs[0]
    verdict.held = reassembling and len(effects.runs) == 1
    if not (verdict.reason or verdict.to_self or verdict.held):
        # What reassembly drops as it completes one datagram belongs to others.
        own = (reason for runs, reason in effects.drops if runs > reassembling)
        verdict.reason = next(own, Reason.NONE)
    return verdict


def departures(
    effects: Effects, verdict: Verdict, network: Network, packet: Packet | None
) -> list[tuple[Interface, bytes]]:
    """The IP frames that left, with the packet itself before the copies that `dup-to` made of it."""
    headers = ((port, frame, link_header(frame)) for port, frame in effects.sent)
    found = [
        (network.by_port(port, vlan or None) or network.ports[port], frame)
        for port, frame, (kind, vlan, _) in headers
        if kind in ETHER_TYPES.values()
    ]
    rules = (ref.rule for ref in (verdict.inbound, verdict.outbound) if ref and copies(ref.rule))
    if packet and (hops := [hop for rule in rules if (hop := copy_hop(network, rule, packet.family))]):
        links = {network.home(hop.iface) for hop in hops}
        found.sort(
            key=lambda each: (network.home(each[0].id) in links, Packet.parse(each[1]).flow == packet.flow)
        )
    return found


def _absorb(verdict: Verdict, cells: Cells, registry: Registry, *, deciding: bool) -> None:
    for name, index in cells:
        counter, _, part = name.partition("_")
        if counter == "rules":
            own, outbound = RuleCell.unpack(int(part or 0) * COUNTER_CELLS + index)
            if (ref := registry.rule(own)) is None:
                verdict.counted += filter(None, map(registry.rule, registry.members(own)))
                continue
            verdict.counted.append(ref)
            if ref.rule.ether:
                blocks = deciding and not verdict.reason and ref.rule.action is Action.ETHER_BLOCK
                verdict.frame_blocker = ref if blocks else verdict.frame_blocker
            elif deciding and outbound:
                verdict.outbound = verdict.outbound or ref
            elif deciding:
                verdict.inbound = verdict.inbound or ref
        elif not deciding:
            continue
        elif name == "drops":
            verdict.reason = verdict.reason or Reason(index)
        elif name == "traffic" and (cell := TrafficCell.unpack(index)).outbound:
            verdict.out_iface = cell.iface
        elif (name, index) == _TO_SELF:
            verdict.to_self = True
