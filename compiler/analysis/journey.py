"""One first packet, all the way through: the checks, the inbound pass, the route and the outbound pass."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from p4pf.compiler.analysis import routing, treatment
from p4pf.compiler.analysis.probes import Probe, interface_name
from p4pf.compiler.analysis.routing import LOCAL, NO_ROUTE, Exit, Routing
from p4pf.compiler.analysis.spans import Spans
from p4pf.compiler.analysis.treatment import YES, Aspect, Fate
from p4pf.compiler.evaluator import (
    Configuration,
    Descriptor,
    Kind,
    Outcome,
    RuleList,
    RuleRef,
    evaluate,
    redirect_port,
    scrub,
)
from p4pf.compiler.evaluator.hooks import graft
from p4pf.compiler.evaluator.packet import ECN_BITS
from p4pf.compiler.network import SELF_INTERFACE
from p4pf.compiler.policy import Flag, Policy
from p4pf.compiler.protocols import ICMP_OF, RST, SYN, TCP, UDP
from p4pf.compiler.rules import Dialect, Direction, Family, Pool, RouteKind, format_ip


class Choice(NamedTuple):
    """The `number`th time in one pass that a pool has had more than one thing to give for a field."""

    label: str
    direction: Direction
    field: str
    number: int


Chooser = Callable[[Choice, Spans], int]


def lowest(choice: Choice, spans: Spans) -> int:
    return spans.firsts[0]


class Side(NamedTuple):
    """One pass of the rules."""

    packet: Descriptor
    scrub: RuleRef | None
    scrubbed: Policy
    outcome: Outcome

    @property
    def skipped(self) -> bool:
        return self.outcome.policy.rule == 0


@dataclass
class Journey:
    family: Family
    sides: list[Side] = field(default_factory=list)
    treatment: dict[Aspect, str] = field(default_factory=dict)
    exit: Exit | None = None
    """The route that led to the outbound pass."""
    packet: Descriptor | None = None
    """As it leaves, if it does."""
    cause: str | None = None
    """Why it ends as it does, where no rule is the reason."""


class _Dropped(Exception):
    def __init__(self, cause: str | None, reply: str | None = None) -> None:
        self.cause, self.reply = cause, reply


class _Steer(NamedTuple):
    address: int
    via: str | None
    label: str | None


_routing = lru_cache(maxsize=8)(Routing)


def follow(
    configuration: Configuration, probe: Probe, choose: Chooser = lowest, draws: Iterator[int] | None = None
) -> Journey:
    """`draws` are for `probability`. Without them, such a rule matches."""
    return _Follower(configuration, probe, choose, draws or iter(())).run()


class _Follower:
    """Also the evaluator's hooks, so that it knows which fields a pool was free to choose."""

    def __init__(self, configuration: Configuration, probe: Probe, choose: Chooser, draws: Iterator[int]):
        self._configuration, self._probe, self._choose, self._draws = configuration, probe, choose, draws
        self._family = Family(probe.packet.family)
        self._routing = _routing(configuration.network, self._family)
        self._journey = Journey(self._family)
        self._labels: dict[str, str | None] = {}
        self._choices: Counter[tuple[Direction, str]] = Counter()
        self._steer: _Steer | None = None
        self._diverted = False
        self._found: dict[Aspect, object] = {}

    def run(self) -> Journey:
        journey = self._journey
        try:
            self._check(self._probe.packet)
            if _is_icmp6(self._probe.packet, treatment.NEIGHBOR_TYPES):
                journey.cause = "before the rules: the controller does neighbor discovery"
                self._found = {Aspect.VERDICT: Fate.DELIVERED}
            elif held := self._forward(self._probe.packet):
                self._found = {Aspect.VERDICT: held}
        except _Dropped as drop:
            journey.cause = drop.cause
            self._found = {Aspect.VERDICT: Fate.DROPPED, Aspect.REPLY: self._answerable() and drop.reply}
        self._found[Aspect.LOG] = any(side.outcome.logs for side in journey.sides)
        found = ((aspect, self._found.get(aspect)) for aspect in Aspect)
        journey.treatment = {aspect: YES if value is True else str(value) for aspect, value in found if value}
        return journey

    def _check(self, packet: Descriptor) -> None:
        loopback = any(each in routing.LOOPBACK[self._family] for each in (packet.src, packet.dst))
        if packet.src in routing.GROUPS[self._family]:
            raise _Dropped("before the rules: its source is a multicast or broadcast address")
        if any(each in routing.EMBEDS_IPV4[self._family] for each in (packet.src, packet.dst)):
            raise _Dropped("before the rules: an IPv6 address may not embed an IPv4 one")
        if loopback and packet.interface != SELF_INTERFACE:
            raise _Dropped("before the rules: a loopback address may not appear on a link")
        if (
            packet.proto == TCP
            and packet.kind != Kind.FRAGMENT
            and not treatment.sane_flags(packet.tcp_flags)
        ):
            raise _Dropped("before the rules: no TCP segment may have these flags")
        if packet.proto in ICMP_OF.values() and packet.proto != ICMP_OF[self._family]:
            raise _Dropped("before the rules: it is the other family's ICMP")
        if packet.proto in (TCP, UDP) and packet.kind != Kind.FRAGMENT and packet.dport == 0:
            raise _Dropped("before the rules: its destination port is 0")
        if _is_icmp6(packet, treatment.MLD_TYPES) and packet.src not in routing.LINK_ONLY[self._family]:
            raise _Dropped("before the rules: MLD must come from a link-local address")

    def _check_martians(self, packet: Descriptor) -> None:
        """For a packet that is to leave by a link."""
        own, family = packet.interface == SELF_INTERFACE, self._family
        sources = routing.LOOPBACK if own else routing.UNFORWARDABLE
        destinations = routing.MARTIAN if own else routing.UNFORWARDABLE
        if self._probe.packet.src in sources[family]:
            raise _Dropped("its source address may not leave by a link")
        if packet.dst in destinations[family]:
            raise _Dropped("its destination address may not leave by a link")
        if not own and _is_icmp6(packet, treatment.DISCOVERY_TYPES):
            raise _Dropped("neighbor discovery is never forwarded")

    def _reassembly(self, direction: Direction) -> Fate | None:
        """Whether one side holds a fragment. The way out is that of its destination, whatever rules say."""
        configuration, packet = self._configuration, self._probe.packet
        if packet.kind != Kind.FRAGMENT or packet.interface == SELF_INTERFACE:
            return None
        if direction is Direction.OUT:
            way = self._routing.exit(packet.dst)
            if way in (LOCAL, NO_ROUTE):
                return None
            packet = packet._replace(direction=direction, interface=way.interface)
        if configuration.skipped >> packet.interface & 1:
            return None
        wanted, no_df = configuration.options.reassemble, configuration.options.reassemble_no_df
        if configuration.main.lists[RuleList.SCRUB]:
            ref, policy = scrub(configuration, packet)
            wanted = ref is not None and not (ref.rule.scrub and ref.rule.scrub.fragment == "no reassemble")
            no_df = Flag.NO_DF in policy.flags
        if not wanted:
            return None
        return Fate.REASSEMBLED_NO_DF if no_df and self._family is Family.INET else Fate.REASSEMBLED

    def _answerable(self) -> bool:
        packet, groups = self._probe.packet, self._routing.groups
        if packet.interface == SELF_INTERFACE or packet.src in self._routing.own or packet.dst in groups:
            return False
        if packet.src not in routing.UNICAST[self._family] or packet.src in groups:
            return False
        if packet.kind == Kind.FRAGMENT:
            return packet.proto not in (TCP, UDP, ICMP_OF[self._family])
        if packet.proto == ICMP_OF[self._family]:
            return packet.icmp_type in treatment.ICMP_ANSWERABLE[self._family]
        return not packet.tcp_flags & RST

    def _forward(self, packet: Descriptor) -> Fate | None:
        """Returns the fate of a fragment that is held on the way."""
        if held := self._reassembly(Direction.IN):
            return held
        packet = packet if packet.interface == SELF_INTERFACE else self._pass(packet)
        if not (held := self._reassembly(Direction.OUT)):
            self._leave(packet)
        return held

    def _leave(self, packet: Descriptor) -> None:
        way = self._journey.exit = self._exit(packet)
        if way != LOCAL:
            self._check_martians(packet)
            packet = self._pass(packet._replace(direction=Direction.OUT, interface=way.interface))
            way = self._exit(packet)
        self._journey.packet = packet
        self._found[Aspect.VERDICT] = Fate.DELIVERED if way == LOCAL else Fate.FORWARDED
        self._note_changes(packet)
        self._note_edits()
        if way != LOCAL:
            steer = self._steer or _Steer(packet.dst, None, self._labels.get("dst"))
            hop = steer.label or format_ip(self._family, steer.address)
            self._found[Aspect.INTERFACE] = interface_name(self._configuration.network, way.interface)
            self._found[Aspect.NEXT_HOP] = (
                hop if way.gateway is None else format_ip(self._family, way.gateway)
            )

    def _exit(self, packet: Descriptor) -> Exit:
        if self._diverted:
            return LOCAL
        address, via, _ = self._steer or _Steer(packet.dst, None, None)
        way = self._routing.exit(address) if via is None else self._routing.via(via)
        if way == NO_ROUTE:
            cause = f"no route leads to {format_ip(self._family, address)}"
            raise _Dropped(cause, treatment.unreachable_text(self._family, 0))
        return way

    def _pass(self, packet: Descriptor) -> Descriptor:
        ref, scrubbed = scrub(self._configuration, packet)
        packet, labels = _with_tos(packet, scrubbed), self._labels.copy()
        outcome = evaluate(self._configuration, packet, self)
        side, rule = Side(packet, ref, scrubbed, outcome), outcome.rule.rule
        self._journey.sides.append(side)
        if outcome.failed:
            raise _Dropped(f"the pool at {rule.position} has no address to give")
        if not outcome.passes:
            # Only modern pf answers a blocked ICMP query.
            silent = (
                packet.proto == ICMP_OF[self._family] and self._configuration.main.dialect is Dialect.CLASSIC
            )
            reply = treatment.reply_text(rule.block_return, self._family, packet.proto == TCP)
            raise _Dropped(None, None if silent else reply)
        if self._probe.ip_options and not side.skipped and not rule.allow_opts:
            raise _Dropped("it has IP options, and the deciding rule lacks `allow-opts`")
        if outcome.creates_state:
            state = treatment.state_of(self._configuration, outcome.rule)
            aspect = Aspect.STATE_IN if packet.direction is Direction.IN else Aspect.STATE_OUT
            self._found[aspect] = treatment.state_text(state, packet.proto == TCP)
        else:
            self._labels = labels
        return self._steered(
            _with_tos(outcome.packet, outcome.policy)._replace(tag=outcome.policy.tag), outcome
        )

    def _steered(self, packet: Descriptor, outcome: Outcome) -> Descriptor:
        rule = outcome.rule.rule
        if rule.divert and packet.direction is Direction.IN:
            address = rule.divert.address
            if not outcome.creates_state or address is None or address.family != self._family:
                raise _Dropped("`divert-to` needs a state, and an address of the packet's family")
            self._diverted, self._labels["dst"] = True, None
            return packet._replace(dst=address.value, dport=rule.divert.port or packet.dport)
        if rule.route and rule.route.pool:
            steer = self._next_hop(outcome.rule, rule.route.pool, packet)
            if rule.route.kind is not RouteKind.REPLY_TO:
                self._steer = steer
            elif outcome.creates_state:
                aspect = Aspect.REPLY_TO_IN if packet.direction is Direction.IN else Aspect.REPLY_TO_OUT
                self._found[aspect] = reply_route(
                    self._configuration, outcome.rule, rule.route.pool, self._family
                )
        return packet

    def _next_hop(self, ref: RuleRef, pool: Pool, packet: Descriptor) -> _Steer:
        if pool.addresses[0].address is None:
            return _Steer(packet.dst, pool.addresses[0].interface, self._labels.get("dst"))
        targets = treatment.targets_of(self._configuration, ref, pool, self._family)
        if targets is None:
            raise _Dropped(f"the pool at {ref.rule.position} has no next hop to give")
        links = list(targets.by_interface.items())
        via, spans = links[self._pick(targets.label, packet, "link", Spans([(0, len(links) - 1)]))]
        if targets.network:
            return _Steer(graft(targets.network, packet.src), via, None)
        return _Steer(self._pick(targets.label, packet, f"hop {via}", spans), via, targets.label)

    def _note_changes(self, packet: Descriptor) -> None:
        before, found = self._probe.packet, self._found
        for aspect, name in ((Aspect.SOURCE, "src"), (Aspect.DESTINATION, "dst")):
            new = getattr(packet, name)
            changed = new != getattr(before, name) and format_ip(self._family, new)
            found[aspect] = self._labels.get(name) or changed
        ports = packet.proto in (TCP, UDP)
        for aspect, name in ((Aspect.SOURCE_PORT, "sport"), (Aspect.DESTINATION_PORT, "dport")):
            new = getattr(packet, name)
            found[aspect] = self._labels.get(name) or (ports and new != getattr(before, name) and str(new))
        found[Aspect.TOS] = packet.tos != before.tos and f"0x{packet.tos & ~ECN_BITS:02x}"

    def _note_edits(self) -> None:
        found, packet, sides = self._found, self._probe.packet, self._journey.sides
        policies = [(side, policy) for side in sides for policy in (side.scrubbed, side.outcome.policy)]
        stateful = [policy.flags for side, policy in policies if side.outcome.creates_state]
        tcp, ipv4 = packet.proto == TCP, self._family is Family.INET
        found[Aspect.NO_DF] = ipv4 and any(Flag.NO_DF in policy.flags for _, policy in policies)
        found[Aspect.RANDOM_ID] = ipv4 and any(Flag.RANDOM_ID in policy.flags for _, policy in policies)
        found[Aspect.LOG_ALL] = any(Flag.LOG_ALL in flags for flags in stateful)
        found[Aspect.REASSEMBLE_TCP] = tcp and any(Flag.REASSEMBLE_TCP in flags for flags in stateful)
        if packet.tcp_flags & SYN:
            found[Aspect.MAX_MSS] = min(
                (policy.max_mss for _, policy in policies if policy.max_mss), default=0
            )
        for side in sides:
            aspect = Aspect.MIN_TTL_IN if side.packet.direction is Direction.IN else Aspect.MIN_TTL_OUT
            found[aspect] = max(side.scrubbed.min_ttl, side.outcome.policy.min_ttl)
            if Flag.SET_PRIO in (policy := side.outcome.policy).flags:
                found[Aspect.PRIO] = f"{policy.prio}, {policy.ack_prio}"

    def _pick(self, label: str | None, packet: Descriptor, name: str, spans: Spans) -> int:
        if label is None:
            return spans.firsts[0]
        number = self._choices[packet.direction, name]
        self._choices[packet.direction, name] += 1
        return self._choose(Choice(label, packet.direction, name, number), spans)

    def _address(self, ref: RuleRef, pool: Pool, packet: Descriptor, name: str) -> int | None:
        targets = treatment.targets_of(self._configuration, ref, pool, self._family)
        if targets is None:
            return None
        if targets.network:
            self._labels[name] = treatment.grafted_label(targets.network, self._labels.get(name))
            return graft(targets.network, getattr(packet, name))
        self._labels[name] = targets.label
        return self._pick(targets.label, packet, name, targets.spans)

    def nat(self, ref: RuleRef, pool: Pool, packet: Descriptor) -> tuple[int, int] | None:
        address, port = self._address(ref, pool, packet, "src"), packet.sport
        if pool.ports and not pool.static_port and packet.kind != Kind.FRAGMENT:
            if packet.proto in (TCP, UDP):
                self._labels["sport"] = label = treatment.ports_label(pool.ports)
                port = self._pick(label, packet, "sport", Spans([pool.ports]))
            elif (
                packet.proto == ICMP_OF[self._family]
                and packet.icmp_type in treatment.ICMP_REQUESTS[self._family]
            ):
                self._labels["sport"] = treatment.NEW_ICMP_ID
        return None if address is None else (address, port)

    def rdr(self, ref: RuleRef, pool: Pool, packet: Descriptor) -> tuple[int, int] | None:
        address = self._address(ref, pool, packet, "dst")
        return None if address is None else (address, redirect_port(ref.rule, pool, packet))

    def draw(self) -> int:
        return next(self._draws, 0)

    def within_rate(self, ref: RuleRef) -> bool:
        return True


def reply_route(configuration: Configuration, ref: RuleRef, pool: Pool, family: int) -> str | None:
    """Where `reply-to` leads. None if its pool is empty."""
    if pool.addresses[0].address is None:
        return pool.addresses[0].interface
    targets = treatment.targets_of(configuration, ref, pool, family)
    if targets is None or targets.label:
        return targets and targets.label
    [(via, spans)] = targets.by_interface.items()
    address = str(targets.network or format_ip(Family(family), spans.firsts[0]))
    return f"{address}@{via}" if via else address


def _is_icmp6(packet: Descriptor, types: tuple[int, ...]) -> bool:
    return packet.proto == ICMP_OF[6] and packet.icmp_type in types


def _with_tos(packet: Descriptor, policy: Policy) -> Descriptor:
    if Flag.SET_TOS not in policy.flags:
        return packet
    return packet._replace(tos=policy.tos & ~ECN_BITS | packet.tos & ECN_BITS)
