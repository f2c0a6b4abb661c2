"""Both passes of the evaluator over one packet, with the routing between, as the pipeline would run them."""

from __future__ import annotations

from typing import NamedTuple

from p4pf.compiler import evaluator
from p4pf.compiler.evaluator import Kind, Outcome
from p4pf.compiler.policy import IFACE_NONE, IFACE_SELF, Flag, Policy, RulesetOption, align
from p4pf.compiler.rules import Dialect, Direction, DivertKind, RouteKind
from p4pf.controller.net.packet import Packet
from p4pf.controller.net.services import NetServices
from p4pf.controller.rulesets import RuleManager
from p4pf.controller.state.choices import Choices, flow_of
from p4pf.controller.state.flow import Flow
from p4pf.controller.state.session import Leg, Steer
from p4pf.controller.wire import Decision, Reason

_LOOPBACK = {4: 0x7F000001, 6: 1}
_UNFILTERED = Policy(Flag.PASS)
_BLOCK = Policy()
_NOT_SENT = ~(Flag.LOG | Flag.STATE | Flag.BOUND)


class Known(NamedTuple):
    """The packet's session, as far as it exists: a side without state has no policy."""

    leg: Leg
    inbound: Policy | None
    outbound: Policy | None

    def covers(self, middle: Flow, out_iface: int) -> bool:
        """Whether the outbound state applies to a packet that the inbound pass has made into `middle`."""
        if self.outbound is None or self.leg.middle != middle:
            return False
        # One that translates may have moved the packet to its interface. The pipeline checks that.
        pinned = self.outbound.flags & (Flag.BOUND | Flag.TRANSLATES) == Flag.BOUND
        return not pinned or self.outbound.iface == out_iface


class Pass(NamedTuple):
    """`outcome` is None if no rules ran, because the side has a state, is our own, or was not reached."""

    direction: Direction
    iface: int
    policy: Policy
    outcome: Outcome | None = None

    @property
    def passes(self) -> bool:
        return Flag.PASS in self.policy.flags

    @property
    def creates_state(self) -> bool:
        return self.outcome is not None and self.outcome.creates_state

    def stateless(self) -> Policy:
        """The policy for the pipeline to apply and count. The controller does the logging."""
        return self.policy._replace(flags=self.policy.flags & _NOT_SENT)

    def unless_state(self) -> Policy:
        """The same, but a side that should have a state blocks if the pipeline finds none."""
        return _BLOCK if Flag.STATE in self.policy.flags else self.stateless()


_NOT_REACHED = Pass(Direction.OUT, IFACE_NONE, _BLOCK)


class Verdict(NamedTuple):
    inbound: Pass
    outbound: Pass
    leg: Leg
    reply_steer: Steer | None = None
    failure: Reason | None = None  # the rules pass it, but what they ask for can't be done

    @property
    def passes(self) -> tuple[Pass, Pass]:
        return self.inbound, self.outbound

    def decision(self, inbound: Policy, outbound: Policy) -> Decision:
        address, via = self.leg.route()
        return Decision(inbound, outbound, via, align(self.leg.after.family, address))


def _kind(packet: Packet) -> Kind:
    if packet.fragment:
        return Kind.FRAGMENT
    if packet.is_error:
        return Kind.ERROR
    return Kind.ANSWER if packet.is_answer else Kind.PLAIN


def _view(
    packet: Packet, flow: Flow, direction: Direction, iface: int, tos: int, received_on: int, tag: int = 0
) -> evaluator.Packet:
    start = (direction, iface, packet.family, packet.proto, flow.src, flow.dst)
    if packet.fragment:
        return evaluator.Packet(*start, tos=tos, kind=Kind.FRAGMENT, received_on=received_on, tag=tag)
    rest = (packet.flags, packet.icmp_type, packet.icmp_code, tos, _kind(packet), received_on, tag)
    return evaluator.Packet(*start, flow.sport, flow.dport, *rest)


def _with_tos(view: evaluator.Packet, policy: Policy) -> evaluator.Packet:
    return view._replace(tos=policy.tos & 0xFC | view.tos & 3) if Flag.SET_TOS in policy.flags else view


class _NoNextHopError(Exception):
    """A route-to or reply-to pool is empty, or a packet without state was to be diverted."""


class Judge:
    def __init__(self, rules: RuleManager, net: NetServices, choices: Choices) -> None:
        self._rules = rules
        self._net = net
        self._choices = choices

    def __call__(self, in_iface: int, packet: Packet, known: Known | None) -> Verdict:
        before = Flow.of(packet)
        view = _view(packet, before, Direction.IN, in_iface, packet.tos, in_iface)
        inbound, view = self._pass(view, known and known.inbound)
        middle = known.leg.middle if known and known.inbound else flow_of(view)
        verdict = Verdict(inbound, _NOT_REACHED, Leg(before, middle, middle, known and known.leg.steer))
        try:
            verdict = self._steer(verdict, inbound)
            out_iface = self._egress(verdict.leg) if inbound.passes else None
            if out_iface is not None:
                kept = known if known and known.covers(verdict.leg.middle, out_iface) else None
                verdict = self._outbound(verdict, packet, out_iface, view.tos, kept)
        except _NoNextHopError:
            return verdict._replace(failure=Reason.NO_ROUTE)
        failed = any(each.outcome and each.outcome.failed for each in verdict.passes)
        return verdict._replace(failure=Reason.TRANSLATE) if failed else verdict

    def _outbound(
        self, verdict: Verdict, packet: Packet, iface: int, tos: int, known: Known | None
    ) -> Verdict:
        before, middle, _, steer = verdict.leg
        inbound = verdict.inbound
        view = _view(packet, middle, Direction.OUT, iface, tos, inbound.iface, inbound.policy.tag)
        outbound, view = self._pass(view, known and known.outbound)
        leg = Leg(before, middle, known.leg.after if known else flow_of(view), steer)
        verdict = self._steer(Verdict(verdict.inbound, outbound, leg, verdict.reply_steer), outbound)
        if outbound.creates_state and verdict.leg.route() != (middle.dst, IFACE_NONE):
            # An outbound route-to or rdr-to sends the packet elsewhere, and that is where its state is bound.
            verdict = verdict._replace(outbound=outbound._replace(iface=self._egress(verdict.leg) or iface))
        return verdict

    def _egress(self, leg: Leg) -> int | None:
        address, via = leg.route()
        return self._net.egress(leg.after.family, address, via)

    def _pass(self, view: evaluator.Packet, state: Policy | None) -> tuple[Pass, evaluator.Packet]:
        direction, iface, config = view.direction, view.interface, self._rules.config
        if iface == IFACE_SELF and state is None:
            return Pass(direction, iface, _UNFILTERED), view
        scrub = _BLOCK
        if RulesetOption.SCRUB in config.ruleset_options:
            scrub = evaluator.scrub(config, view)[1]
            view = _with_tos(view, scrub)
        if state is not None:
            return Pass(direction, iface, state), _with_tos(view, state)
        self._choices.source = view.src
        outcome = evaluator.evaluate(config, view, self._choices)
        policy = outcome.policy
        if outcome.creates_state and outcome.rule.rule.max_pkt_rate:
            policy = policy._replace(flags=policy.flags | Flag.RATED)
        if Flag.REASSEMBLE_TCP in scrub.flags:
            policy = policy._replace(flags=policy.flags | Flag.REASSEMBLE_TCP)
        return Pass(direction, iface, policy, outcome), _with_tos(outcome.packet, policy)

    def _replies_miss(self, this: Pass, flow: Flow) -> bool:
        """OpenBSD routes a reply first, so it misses a state bound to another link, and its reply-to."""
        return (
            Flag.BOUND in this.policy.flags
            and this.direction is Direction.IN
            and self._rules.config.main.dialect is Dialect.MODERN
            and self._net.egress(flow.family, flow.src) != this.iface
        )

    def _steer(self, verdict: Verdict, this: Pass) -> Verdict:
        """Apply the deciding rule's route-to, reply-to or divert-to."""
        if this.outcome is None or not this.passes:
            return verdict
        ref, leg = this.outcome.rule, verdict.leg
        route, divert = ref.rule.route, ref.rule.divert
        if divert and divert.kind is DivertKind.TO and this.direction is Direction.IN:
            if not this.creates_state or divert.address is None or divert.address.family != leg.middle.family:
                raise _NoNextHopError
            middle = leg.middle._replace(dst=divert.address.value, dport=divert.port or leg.middle.dport)
            return verdict._replace(leg=Leg(leg.before, middle, middle, Steer(_LOOPBACK[middle.family])))
        if route is None or route.pool is None:
            return verdict
        replying = route.kind is RouteKind.REPLY_TO
        if replying and self._replies_miss(this, leg.before):
            return verdict
        source = leg.before if this.direction is Direction.IN else leg.middle
        steer = self._choices.steer(ref, route.pool, source, leg.before.src if replying else leg.after.dst)
        if steer is None:
            raise _NoNextHopError
        return (
            verdict._replace(reply_steer=steer)
            if replying
            else verdict._replace(leg=leg._replace(steer=steer))
        )
