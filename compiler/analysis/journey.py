"""One first packet, all the way through, in words: the pipeline's checks around the controller's ruling."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from p4pf.compiler import protocols, topology
from p4pf.compiler.addresses import Family, Prefix, format_ip
from p4pf.compiler.analysis import checks, treatment
from p4pf.compiler.analysis.probes import Probe, interface_name
from p4pf.compiler.analysis.treatment import YES, Aspect, Fate, Targets
from p4pf.compiler.diagnostics import ConfigError
from p4pf.compiler.evaluator import Configuration, Descriptor, Outcome, RuleRef, redirect_port, scrub
from p4pf.compiler.evaluator.hooks import graft
from p4pf.compiler.evaluator.packet import ECN_BITS
from p4pf.compiler.evaluator.path import Failure, Pass, Ruling, judge, replies_miss, with_tos
from p4pf.compiler.evaluator.reassembly import reassembly
from p4pf.compiler.network import LOCAL, NO_ROUTE, Exit
from p4pf.compiler.protocols import ICMP_OF, RST, SYN, TCP, UDP
from p4pf.compiler.rules import Dialect, Direction, Pool, RouteKind
from p4pf.compiler.spans import Spans, holds
from p4pf.p4src.generated.layout import IFACE_NONE, Flag, FlowKind, Policy


class Choice(NamedTuple):
    """The `number`th time in one pass that a pool has had more than one thing to give for a field."""

    label: str
    direction: Direction
    field: str
    number: int


Chooser = Callable[[Choice, Spans], int]


def lowest(choice: Choice, spans: Spans) -> int:
    return spans[0][0]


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
    cause: str | None = None
    """Why it ends as it does, where no rule is the reason."""
    end: Descriptor | None = None
    """The packet as it leaves, or as the firewall gets it, if the rules let it through."""


def follow(
    configuration: Configuration, probe: Probe, choose: Chooser = lowest, draws: Iterator[int] | None = None
) -> Journey:
    """`draws` are for `probability`. Without them, such a rule matches."""
    return _Follower(configuration, probe, _Hooks(configuration, choose, draws or iter(()))).run()


def follow_on_wire(
    configuration: Configuration, probe: Probe, link: int = IFACE_NONE, owner: int | None = None
) -> Journey:
    """As `follow`, with what no rule set can change: whether the host gets the packet, or routes it.

    `link` is the one that the host has chosen for a packet of its own, and `owner` the user of its socket.
    """
    return _Follower(configuration, probe, _Hooks(configuration, lowest, iter(()), owner), link).run()


class _Hooks:
    """In place of the controller's pools. They note which fields a pool was free to choose."""

    def __init__(
        self, configuration: Configuration, choose: Chooser, draws: Iterator[int], owner: int | None = None
    ) -> None:
        self._owner = owner
        self._configuration, self._choose, self._draws = configuration, choose, draws
        self._choices: Counter[tuple[Direction, str]] = Counter()
        self.entered: dict[Direction, Descriptor] = {}
        self.given: list[tuple[Direction, str, str | None, Prefix | None]] = []
        """For each field set, its pool's label, or the network that took its host part."""

    def begin(self, packet: Descriptor) -> None:
        self._packet = self.entered[packet.direction] = packet

    def nat(self, ref: RuleRef, pool: Pool, packet: Descriptor) -> tuple[int, int] | None:
        address, port = self._address(ref, pool, "src", packet.src), packet.sport
        if packet.kind != FlowKind.FRAGMENT:
            if pool.ports and not pool.static_port and packet.proto in (TCP, UDP):
                self.given.append(
                    (packet.direction, "sport", label := treatment.ports_label(pool.ports), None)
                )
                port = self._pick(label, "sport", (pool.ports,))
            elif packet.is_request:
                self.given.append((packet.direction, "sport", treatment.NEW_ICMP_ID, None))
        return None if address is None else (address, port)

    def rdr(self, ref: RuleRef, pool: Pool, packet: Descriptor) -> tuple[int, int] | None:
        address = self._address(ref, pool, "dst", packet.dst)
        return None if address is None else (address, redirect_port(ref.rule, pool, packet))

    def next_hop(self, ref: RuleRef, pool: Pool) -> tuple[int, str | None] | None:
        if (targets := self._targets(ref, pool, "hop")) is None:
            return None
        links = list(targets.by_interface.items())
        via, spans = links[self._pick(targets.label, "link", ((0, len(links) - 1),))]
        if targets.network:
            return graft(targets.network, self._packet.src), via
        return self._pick(targets.label, f"hop {via}", spans), via

    def draw(self) -> int:
        return next(self._draws, 0)

    def within_rate(self, ref: RuleRef) -> bool:
        return True

    def owner(self, packet: Descriptor) -> int | None:
        return self._owner

    def _targets(self, ref: RuleRef, pool: Pool, name: str) -> Targets | None:
        if targets := treatment.targets_of(self._configuration, ref, pool, self._packet.family):
            self.given.append((self._packet.direction, name, targets.label, targets.network))
        return targets

    def _address(self, ref: RuleRef, pool: Pool, name: str, old: int) -> int | None:
        if (targets := self._targets(ref, pool, name)) is None:
            return None
        return (
            graft(targets.network, old) if targets.network else self._pick(targets.label, name, targets.spans)
        )

    def _pick(self, label: str | None, name: str, spans: Spans) -> int:
        if label is None:
            return spans[0][0]
        key = self._packet.direction, name
        self._choices[key] += 1
        return self._choose(Choice(label, *key, self._choices[key] - 1), spans)


class _Dropped(Exception):
    def __init__(self, cause: str | None, reply: str | None = None) -> None:
        self.cause, self.reply = cause, reply


_topology = lru_cache(maxsize=8)(topology.Topology)
_FAILURES = {
    Failure.TRANSLATE: "the pool at {} has no address to give",
    Failure.ROUTE: "the pool at {} has no next hop to give",
    Failure.DIVERT: "`divert-to` needs a state, and an address of the packet's family",
}


class _Follower:
    def __init__(
        self, configuration: Configuration, probe: Probe, hooks: _Hooks, link: int | None = None
    ) -> None:
        """`link` is None for `follow`."""
        self._link = link
        self._configuration, self._hooks = configuration, hooks
        self._packet, self._ip_options = probe
        self._family = Family(probe.packet.family)
        self._journey = Journey(self._family)
        self._labels: dict[str, str | None] = {}
        self._found: dict[Aspect, object] = {}
        self._flaw = checks.cause(checks.flaws(self._family), self._packet)

    def run(self) -> Journey:
        journey, packet = self._journey, self._packet
        try:
            if cause := checks.cause(checks.on_arrival(packet.family), packet):
                raise _Dropped(f"before the rules: {cause}")
            self._inspect(packet.interface)
            per_link = self._configuration.network.per_link
            discovery = checks.neighbor_discovery(packet.family, per_link)
            if not self._flaw and any(checks.has(packet, each) for each in discovery):
                journey.cause = (
                    f"before the rules: the {'host' if per_link else 'controller'} does neighbor discovery"
                )
                self._found[Aspect.VERDICT] = Fate.DELIVERED
            elif self._flaw or not (packet.kind == FlowKind.FRAGMENT and self._held()):
                self._forward(judge(self._configuration, self._hooks, packet, None, self._link or IFACE_NONE))
        except _Dropped as drop:
            journey.cause = drop.cause
            reply = drop.reply and self._answerable() and drop.reply
            self._found = {Aspect.VERDICT: Fate.DROPPED, Aspect.REPLY: reply, Aspect.LOG: self._logged()}
        found = ((aspect, self._found.get(aspect)) for aspect in Aspect)
        journey.treatment = {aspect: YES if value is True else str(value) for aspect, value in found if value}
        return journey

    def _inspect(self, interface: int) -> None:
        if self._flaw and self._configuration.filters(interface):
            raise _Dropped(f"before the rules: {self._flaw}")

    def _logged(self) -> bool:
        return any(side.outcome.logs for side in self._journey.sides)

    def _answerable(self) -> bool:
        packet, icmp = self._packet, ICMP_OF[self._family]
        ends = packet.interface, packet.family, packet.src, packet.dst
        if not _topology(self._configuration.network).between_hosts(*ends):
            return False
        if packet.kind == FlowKind.FRAGMENT:
            return packet.proto not in (TCP, UDP, icmp)
        return packet.proto != icmp or packet.icmp_type in protocols.ICMP_ANSWERABLE[packet.family]

    def _held(self) -> bool:
        if (hold := reassembly(self._configuration, self._packet, self._packet.proto)) is None:
            return False
        no_df = hold.no_df and self._family is Family.INET
        self._found[Aspect.VERDICT] = Fate.REASSEMBLED_NO_DF if no_df else Fate.REASSEMBLED
        if hold.direction is Direction.OUT:
            inbound = judge(self._configuration, self._hooks, self._packet).inbound
            if inbound.outcome and inbound.passes:
                self._add_side(Direction.IN, inbound.outcome)
        return True

    def _forward(self, ruling: Ruling) -> None:
        network, found, leg = self._configuration.network, self._found, ruling.leg
        self._note_pass(ruling.inbound, ruling.failure if ruling.exit == NO_ROUTE else None)
        if ruling.exit != NO_ROUTE:
            self._journey.exit = ruling.exit
            routed = self._packet._replace(dst=leg.middle.dst)
            if (
                ruling.exit != LOCAL
                and not self._link
                and (cause := checks.cause(checks.on_leaving(routed.family), routed))
            ):
                raise _Dropped(cause)
            if self._link is not None:
                self._ask_host(ruling.exit, leg.route().address)
            self._inspect(ruling.exit.interface)
            self._note_pass(ruling.outbound, ruling.failure)
        way, address = network.exit(self._family, *leg.route()), format_ip(self._family, leg.route().address)
        way = ruling.exit if self._link and not leg.steer else way
        if way == NO_ROUTE:
            vouched = ruling.inbound.creates_state or ruling.inbound.outcome is None or network.per_link
            raise _Dropped(f"no route leads to {address}", treatment.no_route_text(self._family, vouched))
        found[Aspect.VERDICT] = Fate.DELIVERED if way == LOCAL else Fate.FORWARDED
        found[Aspect.LOG] = self._logged()
        self._note_changes(ruling, way)
        self._note_edits()
        if way != LOCAL:
            hop = self._labels.get("steer" if leg.steer else "dst") or address
            found[Aspect.INTERFACE] = interface_name(network, way.interface)
            found[Aspect.NEXT_HOP] = hop if way.gateway is None else format_ip(self._family, way.gateway)

    def _ask_host(self, way: Exit, address: int) -> None:
        network, family = self._configuration.network, self._family
        known, arrival = _topology(network), network.by_id(self._packet.interface)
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
        if self._ip_options and this.passes and not side.skipped and not rule.allow_opts:
            raise _Dropped("it has IP options, and the deciding rule lacks `allow-opts`")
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
            pool = rule.route.pool if rule.route and rule.route.kind is RouteKind.REPLY_TO else None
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
            labels["dst"] = None
        elif rule.route and rule.route.kind is not RouteKind.REPLY_TO:
            labels["steer"] = labels.get("hop", labels.get("dst"))

    def _note_changes(self, ruling: Ruling, way: Exit) -> None:
        before, after, found = self._packet, ruling.leg.after, self._found
        for aspect, name in ((Aspect.SOURCE, "src"), (Aspect.DESTINATION, "dst")):
            new = getattr(after, name)
            changed = new != getattr(before, name) and format_ip(self._family, new)
            found[aspect] = self._labels.get(name) or changed
        ports = before.proto in (TCP, UDP)
        for aspect, name in ((Aspect.SOURCE_PORT, "sport"), (Aspect.DESTINATION_PORT, "dport")):
            new = getattr(after, name)
            found[aspect] = self._labels.get(name) or (ports and new != getattr(before, name) and str(new))
        tos = before.tos
        for side in self._journey.sides[-1:]:
            tos = with_tos(side.outcome.packet, side.outcome.policy).tos
            found[Aspect.TOS] = tos != before.tos and f"0x{tos & ~ECN_BITS:02x}"
        self._journey.end = before.leaving(way.interface, after)._replace(tos=tos)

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
