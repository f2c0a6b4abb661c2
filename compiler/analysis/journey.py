"""One first packet, all the way through, in words: the pipeline's checks around the controller's ruling."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from p4pf.compiler import protocols, topology
from p4pf.compiler.addresses import Family, format_ip
from p4pf.compiler.analysis import checks, framing, treatment
from p4pf.compiler.analysis.choices import Choices, Chooser, lowest
from p4pf.compiler.analysis.framing import topology_of
from p4pf.compiler.analysis.probes import Probe, interface_name
from p4pf.compiler.analysis.treatment import YES, Aspect, Fate
from p4pf.compiler.diagnostics import ConfigError
from p4pf.compiler.evaluator import Configuration, Descriptor, Outcome, RuleList, RuleRef, effects, scrub
from p4pf.compiler.evaluator.copies import copy_hop
from p4pf.compiler.evaluator.ether import Frame, FrameOutcome, evaluate_frame
from p4pf.compiler.evaluator.families import in_family
from p4pf.compiler.evaluator.flow import Flow
from p4pf.compiler.evaluator.packet import ECN_BITS
from p4pf.compiler.evaluator.path import Bridging, Failure, Pass, Ruling, judge, replies_miss, with_tos
from p4pf.compiler.evaluator.reassembly import reassembly
from p4pf.compiler.frames import ETHER_TYPES
from p4pf.compiler.network import LOCAL, NO_ROUTE, Exit
from p4pf.compiler.protocols import ACK, ICMP_ECHO, ICMP_OF, RST, SYN, TCP, UDP
from p4pf.compiler.rules import Dialect, Direction, RouteKind, StateKind
from p4pf.compiler.spans import holds
from p4pf.p4src.generated.layout import IFACE_NONE, Flag, FlowKind, Policy


class Side(NamedTuple):
    """One pass of the rules."""

    packet: Descriptor
    scrub: RuleRef | None
    scrubbed: Policy
    outcome: Outcome

    @property
    def skipped(self) -> bool:
        return self.outcome.policy.rule == 0


class EtherSide(NamedTuple):
    """One pass of the `ether` rules."""

    direction: Direction
    interface: int
    frame: Frame
    outcome: FrameOutcome


@dataclass
class Journey:
    family: Family
    """That in which it is routed."""
    sides: list[Side] = field(default_factory=list)
    treatment: dict[Aspect, str] = field(default_factory=dict)
    exit: Exit | None = None
    """The route that led to the outbound pass."""
    cause: str | None = None
    """Why it ends as it does, where no rule is the reason."""
    end: Descriptor | None = None
    """The packet as it leaves, or as the firewall gets it, if the rules let it through."""
    copies: list[Descriptor] = field(default_factory=list)
    """Those of `dup-to`. On a bridge there is one for each member."""
    frames: list[EtherSide] = field(default_factory=list)
    bridged: bool = False
    """The route is its bridge."""
    rtable: int = 0
    members: tuple[int, ...] = ()
    """Those by which it is to leave bridges."""

    def ether(self, direction: Direction) -> FrameOutcome | None:
        return next((each.outcome for each in self.frames if each.direction is direction), None)


def follow(
    configuration: Configuration, probe: Probe, choose: Chooser = lowest, draws: Iterator[int] | None = None
) -> Journey:
    """`draws` are for `probability`. Without them, such a rule matches."""
    return _Follower(configuration, probe, Choices(configuration, choose, draws or iter(()))).run()


def follow_on_wire(
    configuration: Configuration, probe: Probe, link: int = IFACE_NONE, owner: int | None = None
) -> Journey:
    """As `follow`, with what no rule set can change: whether the host gets the packet, or routes it.

    `link` is the one that the host has chosen for a packet of its own, and `owner` the user of its socket.
    """
    return _Follower(configuration, probe, Choices(configuration, lowest, iter(()), owner), link).run()


def each_way(
    configuration: Configuration, probe: Probe, link: int = IFACE_NONE, owner: int | None = None
) -> Iterator[tuple[Probe, Journey]]:
    """As `follow_on_wire`, for each member that the packet may leave by where the probe names none."""
    network, frame = configuration.network, probe.frame
    journey = follow_on_wire(configuration, probe, link, owner)
    taken = next((each for each in journey.members if each not in frame.members), None)
    if taken is None:
        yield probe, journey
        return
    for member in framing.ways_out(network, network.home(taken), probe.packet.interface):
        if member == taken or not (journey.bridged and member == probe.packet.interface):
            further = probe._replace(frame=frame._replace(members=(*frame.members, member)))
            yield from each_way(configuration, further, link, owner)


def pinned(probe: Probe, journeys: Sequence[Journey]) -> Probe:
    """The probe, naming just the members that have a part in these journeys of it."""
    first = journeys[0].members
    named = (each for journey in journeys for each in journey.members if each in probe.frame.members)
    return probe._replace(frame=probe.frame._replace(members=tuple(dict.fromkeys((*first, *named)))))


class _Dropped(Exception):
    def __init__(self, cause: str | None, reply: str | None = None) -> None:
        self.cause, self.reply = cause, reply


_FAILURES = {
    Failure.TRANSLATE: "the pool at {} has no address to give",
    Failure.ROUTE: "the pool at {} has no next hop to give",
    Failure.DIVERT: "`divert-to` needs a state, and an address of the packet's family",
}


def _replies(ref: RuleRef) -> bool:
    return ref.rule.route is not None and ref.rule.route.kind is RouteKind.REPLY_TO


class _Follower:
    def __init__(
        self, configuration: Configuration, probe: Probe, hooks: Choices, link: int | None = None
    ) -> None:
        """`link` is None for `follow`."""
        self._link = link
        self._configuration, self._hooks = configuration, hooks
        self._probe, self._packet, self._network = probe, probe.packet, configuration.network
        self._crosses = framing.crosses(self._network, probe)
        self._members = self._ways_out()
        self._family = Family(probe.packet.family)
        self._journey = Journey(self._family)
        self._labels: dict[str, str | None] = {}
        self._found: dict[Aspect, object] = {}
        self._flaw = checks.cause(checks.flaws(self._family, self._network), self._packet)

    @cached_property
    def _macs(self) -> tuple[int, int]:
        return framing.arriving_macs(self._configuration, self._probe)

    def _ways_out(self) -> dict[int, int]:
        network = self._network
        return {
            bridge: next((each for each in self._probe.frame.members if each in ways), ways[0])
            for bridge in network.bridges
            if (ways := framing.ways_out(network, bridge, self._packet.interface))
        }

    def run(self) -> Journey:
        journey = self._journey
        try:
            self._take_frame()
            if cause := checks.cause(checks.on_arrival(self._family), self._packet):
                raise _Dropped(f"before the rules: {cause}")
            self._inspect(self._packet.interface)
            if self._flaw or not (self._is_discovery() or self._held()):
                self._forward(self._judge(self._link or IFACE_NONE))
        except _Dropped as drop:
            journey.cause = drop.cause
            reply = drop.reply and self._answerable() and drop.reply
            self._found = {Aspect.VERDICT: Fate.DROPPED, Aspect.REPLY: reply, Aspect.LOG: self._logged()}
        found = ((aspect, self._found.get(aspect)) for aspect in Aspect)
        journey.treatment = {aspect: YES if value is True else str(value) for aspect, value in found if value}
        return journey

    def _judge(self, link: int = IFACE_NONE) -> Ruling:
        bridging = Bridging(self._crosses, self._members)
        return judge(self._configuration, self._hooks, self._packet, None, link, None, bridging)

    def _take_frame(self) -> None:
        packet, frame = self._packet, self._probe.frame
        if (frame.src_mac, frame.dst_mac) != (None, None) and (
            cause := framing.refusal(self._network, self._probe)
        ):
            raise _Dropped(f"before the rules: {cause}")
        if self._has_ether_rules(packet.interface):
            self._packet = packet._replace(tag=self._ether(packet, *self._macs))

    def _has_ether_rules(self, interface: int) -> bool:
        return bool(self._configuration.main.lists[RuleList.ETHER]) and self._configuration.filters(interface)

    def _ether(self, packet: Descriptor, src_mac: int, dst_mac: int) -> int:
        """Returns the tag."""
        kind = ETHER_TYPES[Family(packet.family)]
        frame = Frame(src_mac, dst_mac, kind, packet.family, packet.src, packet.dst, packet.tag)
        outcome = evaluate_frame(self._configuration, packet.direction, packet.interface, frame)
        self._journey.frames.append(EtherSide(packet.direction, packet.interface, frame, outcome))
        if not outcome.passes:
            raise _Dropped(None)
        return outcome.tag

    def _is_discovery(self) -> bool:
        per_link, found = self._network.per_link, self._found
        discovery = checks.neighbor_discovery(self._family, per_link or self._crosses)
        if not any(checks.has(self._packet, each) for each in discovery):
            return False
        doer = "the host does" if per_link else "the controller does"
        self._journey.cause = (
            f"before the rules: {'a bridge passes on' if self._crosses else doer} neighbor discovery"
        )
        found[Aspect.VERDICT] = Fate.FORWARDED if self._crosses else Fate.DELIVERED
        found[Aspect.BRIDGED] = self._crosses
        return True

    def _inspect(self, interface: int) -> None:
        if self._flaw and self._configuration.filters(interface):
            raise _Dropped(f"before the rules: {self._flaw}")

    def _logged(self) -> bool:
        return any(side.outcome.logs for side in self._journey.sides)

    def _answerable(self) -> bool:
        packet, icmp = self._packet, ICMP_OF[self._family]
        ends = packet.interface, packet.family, packet.src, packet.dst
        if not topology_of(self._network).between_hosts(*ends):
            return False
        if packet.kind == FlowKind.FRAGMENT:
            return packet.proto not in (TCP, UDP, icmp)
        return packet.proto != icmp or packet.icmp_type in protocols.ICMP_ANSWERABLE[packet.family]

    def _held(self) -> bool:
        if self._packet.kind != FlowKind.FRAGMENT:
            return False
        if (
            hold := reassembly(self._configuration, self._packet, self._packet.proto, bridged=self._crosses)
        ) is None:
            return False
        no_df = hold.no_df and self._family is Family.INET
        self._found[Aspect.VERDICT] = Fate.REASSEMBLED_NO_DF if no_df else Fate.REASSEMBLED
        if hold.direction is Direction.OUT:
            inbound = self._judge().inbound
            if inbound.outcome and inbound.passes:
                self._add_side(Direction.IN, inbound.outcome)
        return True

    def _forward(self, ruling: Ruling) -> None:
        network, journey, found, leg = self._network, self._journey, self._found, ruling.leg
        self._note_pass(ruling.inbound, ruling.failure if ruling.exit == NO_ROUTE else None)
        labels, family = dict(self._labels), Family(leg.middle.family)
        journey.family, inbound = family, ruling.inbound.outcome
        steered = "steer" in labels
        journey.bridged = self._crosses and not steered and not leg.changes_family
        journey.rtable = inbound.rtable if inbound and not journey.bridged else 0
        if ruling.exit != NO_ROUTE:
            journey.exit = ruling.exit
            interface = self._leave_by(ruling.exit.interface)
            self._check_exit(ruling, interface)
            self._inspect(interface)
            self._note_pass(ruling.outbound, ruling.failure)
        way, address = network.exit(family, *leg.route()), format_ip(family, leg.route().address)
        way = ruling.exit if ruling.bridged or (self._link and not leg.steer) else way
        if way == NO_ROUTE or ruling.exit == NO_ROUTE:
            vouched = ruling.inbound.creates_state or inbound is None or network.per_link
            table = f" in table {leg.route().rtable}" * bool(leg.route().rtable)
            cause = f"`af-to` can't lead to the firewall, as {address} does"
            cause = cause if way == LOCAL else f"no route{table} leads to {address}"
            raise _Dropped(cause, treatment.no_route_text(self._family, vouched))
        proxies = any(each.creates_state and each.tcp is StateKind.SYNPROXY for each in ruling.passes)
        if ruling.bridged and proxies and self._packet.tcp_flags & (SYN | ACK) == SYN:
            raise _Dropped("`synproxy state` lets no connection across a bridge")
        end = self._as_it_ends(leg.after, self._leave_by(way.interface))
        if self._has_ether_rules(end.interface):
            hop = topology.Hop(network.home(end.interface), family, way.gateway or leg.route().address)
            self._ether(end, *self._macs_on_leaving(None if ruling.bridged else hop))
        journey.end = end
        found[Aspect.VERDICT] = Fate.DELIVERED if way == LOCAL else Fate.FORWARDED
        found[Aspect.LOG], found[Aspect.BRIDGED] = self._logged(), ruling.bridged
        found[Aspect.TOS] = end.tos != self._packet.tos and f"0x{end.tos & ~ECN_BITS:02x}"
        self._note_ends(treatment.ENDS, leg.after, self._labels)
        self._note_copies(leg.middle, end, labels)
        self._note_edits()
        self._note_queues()
        if way != LOCAL:
            found[Aspect.INTERFACE] = interface_name(network, end.interface)
        if way != LOCAL and not ruling.bridged:
            label = self._labels.get("steer" if "steer" in self._labels else "dst") or address
            found[Aspect.NEXT_HOP] = label if way.gateway is None else format_ip(family, way.gateway)

    def _leave_by(self, interface: int) -> int:
        member, journey = self._members.get(interface), self._journey
        journey.members += (member,) if member and member not in journey.members else ()
        return member or interface

    def _check_exit(self, ruling: Ruling, interface: int) -> None:
        packet, middle = self._packet, ruling.leg.middle
        if self._journey.bridged:
            if interface == packet.interface:
                raise _Dropped("a bridge sends no frame back where it came from")
            return
        if ruling.leg.changes_family:
            for end, family, address in (
                ("source", packet.family, packet.src),
                ("destination", middle.family, middle.dst),
            ):
                if holds(topology.UNFORWARDABLE[family], address):
                    raise _Dropped(f"its {end} address may not leave by a link")
        elif ruling.exit != LOCAL and not self._link:
            routed = packet._replace(dst=middle.dst)
            if cause := checks.cause(checks.on_leaving(packet.family), routed):
                raise _Dropped(cause)
        if ruling.exit != LOCAL and not self._crosses and self._macs[1] & framing.GROUP_BIT:
            raise _Dropped("a frame for a group of stations is not routed on")
        if self._link is not None:
            self._ask_host(ruling.exit, ruling.leg.route().address)

    def _macs_on_leaving(self, hop: topology.Hop | None) -> tuple[int, int]:
        network, given = self._network, self._probe.frame.next_mac
        if hop is None:
            return self._macs
        unlisted = framing.UNLISTED_HOP if given is None else given
        return framing.own_mac(network, hop.iface), framing.neighbors(network).get(hop, unlisted)

    def _ask_host(self, way: Exit, address: int) -> None:
        network, family = self._network, self._journey.family
        known, arrival = topology_of(network), network.by_id(self._packet.interface)
        if way != LOCAL:
            if arrival and family not in arrival.forwards:
                raise _Dropped(
                    f"Linux does not forward IPv{family.value} from {arrival.name}; a sysctl turns that on"
                )
        elif network.per_link:
            if arrival is None and (
                holds(known.crowds[family], address) or topology.is_link_local(family, address)
            ):
                raise ConfigError.of_file("packet", "its sender chooses the link; name that with --link")
        elif holds(known.crowds[family], address):
            raise _Dropped("the firewall gets broadcasts and multicasts only with a host that has `per_link`")

    def _add_side(self, direction: Direction, outcome: Outcome) -> Side:
        packet = self._hooks.entered[direction]
        self._journey.sides.append(side := Side(packet, *scrub(self._configuration, packet), outcome))
        return side

    def _note_pass(self, this: Pass, failure: Failure | None) -> None:
        if (outcome := this.outcome) is None:
            return
        side, rule, packet = self._add_side(this.direction, outcome), outcome.rule.rule, self._packet
        dialect = self._configuration.main.dialect
        if self._probe.ip_options and this.passes and not side.skipped and not rule.allow_opts:
            raise _Dropped("it has IP options, and the deciding rule lacks `allow-opts`")
        if failure and rule.af_to and in_family(packet, rule.af_to, 96) is None:
            raise _Dropped(f"`af-to` at {rule.position} has no counterpart for it in the other family")
        if failure:
            raise _Dropped(_FAILURES[failure].format(rule.position))
        if not this.passes:
            # Only modern pf answers a blocked ICMP query.
            classic = dialect is Dialect.CLASSIC
            silent = packet.kind == FlowKind.FRAGMENT or (classic and packet.proto == ICMP_OF[self._family])
            resettable = packet.proto == TCP and not packet.tcp_flags & RST
            reply = treatment.reply_text(rule.block_return, self._family, resettable)
            raise _Dropped(None, None if silent else reply)
        self._note_labels(this.direction, outcome)
        if outcome.creates_state:
            state = treatment.state_of(self._configuration, outcome.rule)
            text = treatment.state_text(state, this.direction, dialect, packet.proto == TCP)
            self._found[treatment.STATE[this.direction]] = text
            if packet.proto == UDP and outcome.nat and (source := outcome.nat.rule.nat):
                self._found[Aspect.MAPPING] = source.endpoint_independent or self._found.get(Aspect.MAPPING)
            pool = rule.route.pool if rule.route and _replies(outcome.rule) else None
            if pool and not replies_miss(self._configuration, this, packet.flow):
                route = treatment.reply_route(self._configuration, outcome.rule, pool, self._family)
                self._found[treatment.REPLY_TO[this.direction]] = route

    def _note_labels(self, this: Direction, outcome: Outcome) -> None:
        """A translation lasts only with a state. A route with no address leads to the destination."""
        labels, rule = self._labels, outcome.rule.rule
        labels.pop("hop", None)
        for direction, name, label, network in self._hooks.given:
            if direction is this and (outcome.creates_state or name == "hop"):
                labels[name] = treatment.grafted_label(network, labels.get(name)) if network else label
        if rule.divert and this is Direction.IN:
            labels["dst"] = labels["steer"] = None
        elif rule.route and rule.route.kind is RouteKind.ROUTE_TO:
            labels["steer"] = labels.get("hop", labels.get("dst"))

    def _as_it_ends(self, flow: Flow, interface: int) -> Descriptor:
        packet = self._packet
        for side in self._journey.sides:
            tos = with_tos(side.outcome.packet, side.outcome.policy).tos
            packet = packet._replace(tos=tos, tag=side.outcome.policy.tag or packet.tag)
        if flow.family != packet.family and flow.is_icmp:
            packet = packet._replace(icmp_type=ICMP_ECHO[flow.family])
        return packet.leaving(interface, flow, packet.tag)

    def _note_ends(self, aspects: Sequence[Aspect], after: Flow, labels: dict[str, str | None]) -> None:
        before = self._packet
        for aspect, name in zip(aspects, ("src", "sport", "dst", "dport"), strict=True):
            new, old = getattr(after, name), getattr(before, name)
            if name in ("src", "dst"):
                changed = (after.family, new) != (before.family, old) and format_ip(Family(after.family), new)
            else:
                changed = before.proto in (TCP, UDP) and new != old and str(new)
            self._found[aspect] = labels.get(name) or changed

    def _note_copies(self, middle: Flow, end: Descriptor, inbound_labels: dict[str, str | None]) -> None:
        network = self._network
        for side in self._journey.sides:
            rule, direction = side.outcome.rule.rule, side.packet.direction
            if not (effects.copies(rule) and (hop := copy_hop(network, rule, self._family))):
                continue
            where = f"to {format_ip(self._family, hop.address)} on {interface_name(network, hop.iface)}"
            self._found[treatment.COPY[direction]] = where
            if direction is Direction.IN:
                self._note_ends(treatment.COPY_ENDS, middle, inbound_labels)
            links = [each.id for each in network.bridges.get(hop.iface, ())] or [hop.iface]
            flow = middle if direction is Direction.IN else end.flow
            self._journey.copies += [end.leaving(link, flow) for link in links]

    def _note_queues(self) -> None:
        """The last to name a queue has its way. A reply meets the two states in the other order."""
        sides, queues = self._journey.sides, self._configuration.registry.queues
        named = {each.direction: [each.outcome.queues] for each in self._journey.frames}
        ids = [side.outcome.policy.queues for side in sides]
        for aspect, order in (
            (Aspect.QUEUE, [*named.get(Direction.IN, ()), *ids, *named.get(Direction.OUT, ())][::-1]),
            (
                Aspect.REPLY_QUEUE,
                [own for own, side in zip(ids, sides, strict=True) if side.outcome.creates_state],
            ),
        ):
            self._found[aspect] = next((treatment.queues_text(queues[own]) for own in order if own), None)

    def _note_edits(self) -> None:
        found, packet, sides = self._found, self._packet, self._journey.sides
        policies = [(side, policy) for side in sides for policy in (side.scrubbed, side.outcome.policy)]
        stateful = [policy.flags for side, policy in policies if side.outcome.creates_state]
        tcp, ipv4 = packet.proto == TCP, self._family is Family.INET
        found[Aspect.NO_DF] = ipv4 and any(Flag.NO_DF in policy.flags for _, policy in policies)
        found[Aspect.RANDOM_ID] = ipv4 and any(Flag.RANDOM_ID in policy.flags for _, policy in policies)
        found[Aspect.LOG_ALL] = any(Flag.LOG_ALL in flags for flags in stateful)
        found[Aspect.REASSEMBLE_TCP] = tcp and any(Flag.REASSEMBLE_TCP in flags for flags in stateful)
        if packet.tcp_flags & SYN:
            found[Aspect.MAX_MSS] = min((each.max_mss for _, each in policies if each.max_mss), default=0)
        for side in sides:
            policy = side.outcome.policy
            found[treatment.MIN_TTL[side.packet.direction]] = max(side.scrubbed.min_ttl, policy.min_ttl)
            if Flag.SET_PRIO in policy.flags:
                found[Aspect.PRIO] = f"{policy.prio}, {policy.ack_prio}"
