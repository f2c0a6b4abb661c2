"""In, route, out: both passes of the rules over one packet, as the pipeline would run them.

The controller acts on the ruling, and `p4pf trace` puts it into words.
"""

import enum
from collections.abc import Mapping
from typing import NamedTuple, Protocol

from p4pf.compiler.addresses import LOCALHOST
from p4pf.compiler.evaluator.configuration import Configuration
from p4pf.compiler.evaluator.effects import steers, tcp_kind
from p4pf.compiler.evaluator.flow import Flow, Leg, Steer
from p4pf.compiler.evaluator.hooks import Hooks
from p4pf.compiler.evaluator.packet import ECN_BITS, Descriptor, Outcome
from p4pf.compiler.evaluator.registry import RuleRef
from p4pf.compiler.evaluator.walk import evaluate, scrub
from p4pf.compiler.network import LOCAL, NO_ROUTE, Exit, Network
from p4pf.compiler.rules import Dialect, Direction, Pool, RouteKind, StateKind
from p4pf.p4src.generated.layout import IFACE_NONE, IFACE_SELF, Flag, Policy, RulesetOption

_UNFILTERED = Policy(Flag.PASS)
_BLOCK = Policy()
_NOT_SENT = ~(Flag.LOG | Flag.STATE | Flag.BOUND)


class PathHooks(Hooks, Protocol):
    def begin(self, packet: Descriptor) -> None:
        """The rules are about to run on this packet."""

    def next_hop(self, ref: RuleRef, pool: Pool) -> tuple[int, str | None] | None:
        """For that packet, a route's address and the interface that it names. None if the pool is empty."""


class Known(NamedTuple):
    """The packet's session, as far as it exists: a side without state has no policy."""

    leg: Leg
    inbound: Policy | None
    outbound: Policy | None
    through: bool = False
    """It goes from link to link, past the host."""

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
    tcp: StateKind = StateKind.KEEP
    """What a new state does for a TCP connection."""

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


class Failure(enum.Enum):
    """What the last rule to decide asks for, and can't be done."""

    TRANSLATE = enum.auto()
    ROUTE = enum.auto()
    DIVERT = enum.auto()


class Ruling(NamedTuple):
    inbound: Pass
    outbound: Pass
    leg: Leg
    reply_steer: Steer | None = None
    failure: Failure | None = None
    exit: Exit = NO_ROUTE
    """The route that led to the outbound pass."""
    bridged: bool = False
    """It crosses the bridge that it arrived on, and is not routed."""
    member: int = IFACE_NONE
    """That by which it leaves a bridge."""
    undecided: int = IFACE_NONE
    """A bridge that it is to leave by, and whose member is not given. The ruling is then incomplete."""

    @property
    def passes(self) -> tuple[Pass, Pass]:
        return self.inbound, self.outbound


class Bridging(NamedTuple):
    """What the bridges know of a frame."""

    crosses: bool = False
    """It has arrived on a member, and is not for the bridge's own MAC address."""
    members: Mapping[int, int] = {}
    """By bridge, the member that it would leave by."""


def judge(
    config: Configuration,
    hooks: PathHooks,
    packet: Descriptor,
    known: Known | None = None,
    link: int = IFACE_NONE,
    sport: int | None = None,
    bridging: Bridging = Bridging(),  # noqa: B008
) -> Ruling:
    """`packet` is as it arrives. The checks that need no rule are the pipeline's.

    On a `link` that the host has a side of, it only crosses between the two, unless a rule steers it.
    `sport` is a source port that it gets between the passes.
    """
    before = packet.flow
    inbound, packet = _pass(config, hooks, packet, known and known.inbound)
    middle = known.leg.middle if known and known.inbound else packet.flow
    if sport is not None:
        middle = middle._replace(sport=sport)
    ruling = Ruling(inbound, _NOT_REACHED, Leg(before, middle, middle, known and known.leg.steer))
    ruling = _obey(config, hooks, ruling, inbound)
    if ruling.failure or not inbound.passes:
        return ruling

    network, (_, middle, _, steer), foreign = config.network, ruling.leg, ruling.leg.changes_family
    if bridging.crosses and steer is None and not foreign:
        ruling, way = ruling._replace(bridged=True), Exit(network.home(packet.interface))
    else:
        if rtable := inbound.outcome and inbound.outcome.rtable:
            steer = steer or Steer(middle.dst)
            steer = steer if steer.via else steer._replace(rtable=rtable)
            ruling = ruling._replace(leg=ruling.leg._replace(steer=steer))
        if link == IFACE_NONE or steer is not None or foreign or (known and known.through):
            way = network.exit(middle.family, *ruling.leg.route())
        else:
            way = Exit(link) if packet.interface == IFACE_SELF else LOCAL
    arrival = network.by_id(packet.interface) if link else None
    if way.interface == IFACE_NONE or (way != LOCAL and arrival and middle.family not in arrival.forwards):
        return ruling
    if foreign and way == LOCAL:
        return ruling  # it would reach the firewall past the rules for its new family
    ruling, iface = _leave_by(network, ruling._replace(exit=way), way.interface, bridging)
    if ruling.undecided or foreign:
        # pf gives what af-to has made no outbound pass.
        return ruling._replace(outbound=Pass(Direction.OUT, iface, _UNFILTERED if foreign else _BLOCK))

    known = known if known and known.covers(middle, iface) else None
    packet = packet.leaving(iface, middle, inbound.policy.tag or packet.tag)
    outbound, packet = _pass(config, hooks, packet, known and known.outbound)
    after = known.leg.after if known else packet.flow
    if steer and steer.rtable and steer.address == middle.dst:
        steer = steer._replace(address=after.dst)
    ruling = _obey(
        config, hooks, ruling._replace(outbound=outbound, leg=Leg(before, middle, after, steer)), outbound
    )
    if ruling.failure is Failure.ROUTE and outbound.outcome:
        # A way out that leads nowhere is not logged.
        return ruling._replace(outbound=outbound._replace(outcome=outbound.outcome._replace(logs=())))
    route = ruling.leg.route()
    if ruling.leg.steer is None if ruling.bridged else route == Steer(middle.dst):
        return ruling
    # An outbound route-to or rdr-to sends the packet elsewhere, and that is where its state is bound.
    last = network.exit(middle.family, *route).interface or iface
    ruling, iface = _leave_by(network, ruling._replace(bridged=False), last, bridging)
    return ruling._replace(outbound=outbound._replace(iface=iface)) if outbound.creates_state else ruling


def _leave_by(network: Network, ruling: Ruling, iface: int, bridging: Bridging) -> tuple[Ruling, int]:
    """With the interface that the frame is on as it leaves: a member, in place of a bridge."""
    if iface not in network.bridges:
        return ruling, iface
    member = bridging.members.get(iface, IFACE_NONE)
    return ruling._replace(member=member, undecided=IFACE_NONE if member else iface), member or iface


def with_tos(packet: Descriptor, policy: Policy) -> Descriptor:
    if Flag.SET_TOS not in policy.flags:
        return packet
    return packet._replace(tos=policy.tos & ~ECN_BITS | packet.tos & ECN_BITS)


def _pass(
    config: Configuration, hooks: PathHooks, packet: Descriptor, state: Policy | None
) -> tuple[Pass, Descriptor]:
    direction, iface = packet.direction, packet.interface
    if state is None and (iface == IFACE_SELF or not config.enabled):
        return Pass(direction, iface, _UNFILTERED), packet
    scrubbed = scrub(config, packet)[1] if RulesetOption.SCRUB in config.ruleset_options else None
    seen = with_tos(packet, scrubbed) if scrubbed else packet
    if state is not None:
        return Pass(direction, iface, state), with_tos(seen, state)
    hooks.begin(packet)
    outcome = evaluate(config, seen, hooks)
    policy = outcome.policy
    if outcome.creates_state and outcome.rule.rule.max_pkt_rate:
        policy = policy._replace(flags=policy.flags | Flag.RATED)
    if scrubbed and Flag.REASSEMBLE_TCP in scrubbed.flags:
        policy = policy._replace(flags=policy.flags | Flag.REASSEMBLE_TCP)
    kind = tcp_kind(outcome.rule.rule.state, direction, config.main.dialect)
    return Pass(direction, iface, policy, outcome, kind), with_tos(outcome.packet, policy)


def _obey(config: Configuration, hooks: PathHooks, ruling: Ruling, this: Pass) -> Ruling:
    """Apply the deciding rule's route-to, reply-to or divert-to."""
    if this.outcome is None or not this.outcome.passes:
        return ruling._replace(failure=Failure.TRANSLATE) if this.outcome and this.outcome.failed else ruling
    ref, leg = this.outcome.rule, ruling.leg
    route, divert = ref.rule.route, ref.rule.divert
    if divert and this.direction is Direction.IN:
        if not this.creates_state or divert.address is None or divert.address.family != leg.middle.family:
            return ruling._replace(failure=Failure.DIVERT)
        middle = leg.middle._replace(dst=divert.address.value, dport=divert.port or leg.middle.dport)
        return ruling._replace(leg=Leg(leg.before, middle, middle, Steer(LOCALHOST[middle.family])))
    if route is None or route.pool is None or not steers(ref.rule):
        return ruling
    replying = route.kind is RouteKind.REPLY_TO
    if replying and replies_miss(config, this, leg.before):
        return ruling
    steer = _steer(config, hooks, ref, route.pool, leg.before.src if replying else leg.after.dst)
    if steer is None:
        return ruling._replace(failure=Failure.ROUTE)
    return ruling._replace(reply_steer=steer) if replying else ruling._replace(leg=leg._replace(steer=steer))


def replies_miss(config: Configuration, this: Pass, flow: Flow) -> bool:
    """OpenBSD routes a reply first, so it misses a state bound to another link, and its reply-to."""
    return (
        Flag.BOUND in this.policy.flags
        and this.direction is Direction.IN
        and config.main.dialect is Dialect.MODERN
        and config.network.exit(flow.family, flow.src).interface != config.network.home(this.iface)
    )


def _steer(config: Configuration, hooks: PathHooks, ref: RuleRef, pool: Pool, far_end: int) -> Steer | None:
    first = pool.addresses[0]
    hop = (far_end, first.interface) if first.address is None else hooks.next_hop(ref, pool)
    if hop is None or hop[1] is None:
        return hop and Steer(hop[0])
    interface = config.network.interface(hop[1])
    return None if interface is None else Steer(hop[0], interface.id)
