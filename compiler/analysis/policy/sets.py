"""The packets that an expectation speaks of, and those of them that break it."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property, partial

from p4pf.compiler import topology
from p4pf.compiler.analysis import checks
from p4pf.compiler.analysis.compare import Ignore, disregarded
from p4pf.compiler.analysis.journey import Journey
from p4pf.compiler.analysis.policy.reader import Claim, Expectation
from p4pf.compiler.analysis.probes import Probe
from p4pf.compiler.analysis.symbolic import frames
from p4pf.compiler.analysis.symbolic.cases import Packets
from p4pf.compiler.analysis.symbolic.model import Model, View
from p4pf.compiler.analysis.symbolic.passage import Passage, link_scoped
from p4pf.compiler.analysis.treatment import Aspect
from p4pf.compiler.evaluator import DEFAULT_RULE, Configuration, Descriptor, FirstChoice, RuleRef
from p4pf.compiler.evaluator.criteria import EVERY_KIND, interface_mask
from p4pf.compiler.evaluator.matching import Matcher
from p4pf.compiler.evaluator.steps import Step
from p4pf.compiler.network import LOCAL, Network, is_scoped
from p4pf.compiler.protocols import ACK, ICMP_OF, SYN
from p4pf.compiler.rules import Rule
from p4pf.compiler.spans import points, runs
from p4pf.p4src.generated.layout import IFACE_SELF, FlowKind


def _interfaces(network: Network, rule: Rule) -> int:
    """As for `trace`, `on self` is the firewall's own packets. Anything else names only links."""
    named = rule.interface
    if named and named.name == "self" and not named.negated:
        return 1 << IFACE_SELF
    mask = interface_mask(network, None if named and named.name == "self" else named)
    return mask & sum(1 << link for link in network.links)


def _step(configuration: Configuration, rule: Rule) -> Step:
    """Unlike a filter rule, it matches fragments too: they belong to a datagram with ports and a type."""
    ref, network = RuleRef(DEFAULT_RULE.id, rule, 0), configuration.network
    step = Step(
        ref, configuration.main.dialect, network, configuration.registry, partial(interface_mask, network)
    )
    step.kinds = EVERY_KIND
    return step


class Sets:
    """For one family, in one world."""

    def __init__(self, model: Model, ignore: frozenset[Ignore]) -> None:
        self.model, self.space = model, model.space
        space, network = model.space, model.subject.network
        self._network, self._arrival = network, View.on_arrival(space)
        self._local = space.within(space.dst, model.exits[LOCAL])
        self._members: dict[Rule, Packets] = {}
        # What the host sends to itself never comes to the switch.
        sent = link_scoped(model).ite(space.among(space.exit, *network.links), space.own & ~self._local)
        self._linked = space.among(space.arrival, *network.links)
        filterable = frames.crossing(model).ite(
            space.filterable(network, per_link=True), space.filterable(network, network.per_link)
        )
        self._all = (self._linked | sent) & filterable & frames.taken(model) & ~disregarded(space, ignore)
        self._bridged = frames.naturally_crossing(model)

    def _matching(self, rule: Rule, view: View, model: Model | None = None) -> Packets:
        space, step = self.space, _step(self.model.configuration, replace(rule, interface=None, flags=None))
        found = (model or self.model).matches(step, view)
        return (
            found & (~space.tcp | space.has_flags(rule.flags.value, rule.flags.mask)) if rule.flags else found
        )

    def _member(self, rule: Rule, view: View, model: Model | None = None) -> Packets:
        return self._matching(rule, view, model) & self.space.test(
            view.interface, runs(_interfaces(self._network, rule))
        )

    def named(self, rule: Rule) -> Packets:
        """All that arrives as the rule says."""
        if rule not in self._members:
            self._members[rule] = self._member(rule, self._arrival) & self._all
        return self._members[rule]

    def framed(self, expectation: Expectation) -> Packets:
        space, network = self.space, self._network
        found = space.among(space.src_mac, *expectation.macs) if expectation.macs else space.all
        for bridge in set(map(network.home, expectation.members_out)):
            named = (each for each in expectation.members_out if network.home(each) == bridge)
            found &= space.among(space.member(bridge), *named)
        return found

    def could_leave(self, rule: Rule) -> Packets:
        return self.named(rule) & self._linked

    def openers(self, rule: Rule) -> Packets:
        """Those that can open a connection."""
        return self.named(rule) & self._opening

    @cached_property
    def _opening(self) -> Packets:
        space = self.space
        odd = (
            space.stopped()
            | space.flawed(self._network)
            | space.fragment
            | space.ip_options
            | space.answers
            | space.errors
        )
        return frames.natural(self.model) & ~odd & (~space.tcp | space.has_flags(SYN, SYN | ACK))

    @cached_property
    def hopeless(self) -> Packets:
        """What opens no connection under any rules, as it is addressed. A wider set leaves it out."""
        space, network, family = self.space, self._network, self.space.family
        addresses = (own.ip for each in network.interfaces if each.carries for own in each.addresses)
        routed = (
            route.prefix[0] for route in (*network.routes, *network.other_routes) if route.interface.carries
        )
        crowd = space.within(space.dst, topology.Topology(network).crowds[family])
        if not any(each.version == family and not is_scoped(each) for each in (*addresses, *routed)):
            return ~self._bridged | crowd & space.tcp
        stay = space.union(space.having(fields) for _, fields in checks.on_leaving(family)) & ~self._local
        # The answer to one of these would stay at the firewall.
        own = topology.by_family(*network.addresses_of("self"), *network.addresses_of("self", "broadcast"))
        forged = self._linked & space.within(space.src, own[family])
        return forged | crowd & space.tcp | ~self._bridged & (stay if network.per_link else stay | crowd)

    @cached_property
    def confined(self) -> Packets:
        """What may reach the firewall, but no link, wherever a rule redirects it."""
        tests = (fields for _, fields in checks.on_leaving(self.space.family) if "dst" not in fields)
        return self.space.union(map(self.space.having, tests)) & ~self._bridged

    def anything(self) -> Packets:
        """Without a host, the firewall sends only answers."""
        return self._all & (self.space.all if self._network.has_host else self._linked)

    def passage(self, packets: Packets) -> Passage:
        return Passage(self.model, packets & ~self.space.stopped(), on_wire=True)

    def could_become(self, rules: Iterable[Rule]) -> Packets:
        """By any translation and route: those of the rules' protocol, in either family."""
        icmp = ICMP_OF[self.space.family]
        protocols = (icmp if rule.protocol in ICMP_OF.values() else rule.protocol for rule in rules)
        return self.space.union(
            self.space.among(self.space.proto, each) if each else self.space.all for each in protocols
        )

    def ending_as(self, rules: Sequence[Rule], passage: Passage) -> Packets:
        return self.space.union(
            packets & self._matching(rule, view, model)
            for model, view, packets in passage.endings
            for rule in rules
        )

    def answered_as(self, rules: Sequence[Rule], passage: Passage) -> Packets:
        """The packets whose replies, or the firewall's resets, may leave as the rules say."""
        space, view = self.space, self._arrival
        back = view._replace(src=view.dst, sport=view.dport, dst=view.src, dport=view.sport)
        resets = space.union(passage.aspects[Aspect.REPLY].sets.values()) & space.tcp
        # A reply has a type and a class of its own.
        kinds = [replace(rule, flags=None, icmp_type=None, icmp_code=None, tos=None) for rule in rules]
        named = space.union(self._member(rule, back) for rule in kinds)
        for _, copy, packets in passage.copies:
            copy = copy._replace(src=copy.dst, sport=copy.dport, dst=copy.src, dport=copy.sport)
            named |= packets & space.union(self._member(rule, copy) for rule in kinds)
        return named & (passage.going | resets) & self._linked & self._opening & ~self.hopeless

    def leaving_as(self, rules: Sequence[Rule], passage: Passage) -> Packets:
        """The packets that do, or whose copies do."""
        return self.space.union(
            packets & self._member(rule, view, model) & ~self.space.test(view.interface, points([IFACE_SELF]))
            for model, view, packets in (*passage.endings, *passage.copies)
            for rule in rules
        )


class Scope:
    """One expectation's packets as they arrive, for each family."""

    def __init__(self, expectation: Expectation, families: Sequence[Sets]) -> None:
        self._expectation = expectation
        self.packets: dict[Sets, Packets] = {each: each.space.none for each in families}
        self._insisted = dict(self.packets)
        """Those that `pass` would excuse, but for an item of its lists that names nothing else."""
        for rule in expectation.members:
            if expectation.claim is Claim.PASS:
                self._add_openers(rule, families)
            for sets in families if expectation.claim is Claim.BLOCK else ():
                self.packets[sets] |= sets.named(rule)
        if expectation.claim is Claim.NEVER_OUT:
            self.packets = {each: each.anything() for each in families}
        for sets in families:
            self.packets[sets] &= sets.framed(expectation)
            self._insisted[sets] &= sets.framed(expectation)

    def _add_openers(self, rule: Rule, families: Sequence[Sets]) -> None:
        usual = any(
            each.space.possible(each.openers(rule) & ~each.hopeless & ~each.confined) for each in families
        )
        for sets in families:
            self.packets[sets] |= sets.openers(rule) & (~sets.hopeless if usual else sets.space.all)
            self._insisted[sets] |= sets.space.none if usual else sets.openers(rule)

    @property
    def is_empty(self) -> bool:
        """Fragments don't count: they are only parts of the other packets."""
        expectation = self._expectation
        for sets, packets in self.packets.items():
            if expectation.claim is Claim.NEVER_OUT:
                packets = sets.space.union(map(sets.could_leave, expectation.members))
            if sets.space.possible(packets & ~sets.space.fragment):
                return False
        return True

    def judged(self, sets: Sets, passage: Passage) -> Packets:
        if self._expectation.claim is not Claim.PASS:
            return self.packets[sets]
        return self.packets[sets] & ~(sets.confined & passage.outbound) | self._insisted[sets]

    def breaking(self, sets: Sets, passage: Passage) -> Packets:
        """`passage` must have followed all of the packets."""
        expectation, packets = self._expectation, self.judged(sets, passage)
        if expectation.claim is Claim.NEVER_OUT:
            return packets & sets.leaving_as(expectation.members, passage)
        if expectation.claim is Claim.BLOCK:
            return packets & passage.going
        arrived = sets.ending_as(expectation.reaches, passage) if expectation.reaches else sets.space.all
        return packets & ~(passage.going & arrived)


def breaks(expectation: Expectation, configuration: Configuration, probe: Probe, journey: Journey) -> bool:
    """The evaluator's word on one packet."""
    end = journey.end
    if expectation.claim is Claim.NEVER_OUT:
        leaving = (each for each in (end, *journey.copies) if each and each.interface != IFACE_SELF)
        return any(_is_member(configuration, expectation.members, each) for each in leaving)
    if not _is_member(configuration, expectation.members, probe.packet):
        return False
    if expectation.claim is Claim.BLOCK or end is None:
        return (end is None) is (expectation.claim is Claim.PASS)
    return bool(expectation.reaches) and not any(
        _matches(configuration, each, end) for each in expectation.reaches
    )


def _is_member(configuration: Configuration, rules: Iterable[Rule], packet: Descriptor) -> bool:
    here = (rule for rule in rules if _interfaces(configuration.network, rule) >> packet.interface & 1)
    return any(_matches(configuration, rule, packet) for rule in here)


def _matches(configuration: Configuration, rule: Rule, packet: Descriptor) -> bool:
    if packet.kind == FlowKind.FRAGMENT:
        rule = without_transport(rule)
    step = _step(configuration, replace(rule, interface=None))
    return Matcher(configuration, packet, FirstChoice(configuration), skip_steps=False).find([step], 0) == 0


def without_transport(rule: Rule) -> Rule:
    """All that a fragment shows of it."""
    src, dst = replace(rule.src, port=None), replace(rule.dst, port=None)
    return replace(rule, src=src, dst=dst, flags=None, icmp_type=None, icmp_code=None)
