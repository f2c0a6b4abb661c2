"""Which packets a rule matches, and what its pools give them."""

from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from p4pf.compiler.analysis import treatment
from p4pf.compiler.analysis.journey import reply_route
from p4pf.compiler.analysis.routing import Routing
from p4pf.compiler.analysis.spans import Spans, table_spans
from p4pf.compiler.analysis.subject import Subject, World
from p4pf.compiler.analysis.symbolic.cases import Cases, Packets
from p4pf.compiler.analysis.symbolic.space import Space, Value
from p4pf.compiler.analysis.treatment import Targets
from p4pf.compiler.evaluator import AddressSet, Anchor, Kind, RuleList, RuleRef, pool_members
from p4pf.compiler.evaluator.configuration import TableKey
from p4pf.compiler.evaluator.criteria import bounds, interface_mask
from p4pf.compiler.evaluator.steps import Step
from p4pf.compiler.printing import format_address
from p4pf.compiler.rules import (
    Address,
    AnchorCall,
    Direction,
    Dynamic,
    Endpoint,
    InterfaceMatch,
    Pool,
    Prefix,
    Special,
    TableRef,
)


class View(NamedTuple):
    """The fields that the rules see, as translated and tagged so far."""

    direction: Direction
    interface: Cases[Value]
    src: Cases[Value]
    sport: Cases[Value]
    dst: Cases[Value]
    dport: Cases[Value]
    dscp: Cases[Value]
    tag: Cases[Value]

    @classmethod
    def on_arrival(cls, space: Space) -> "View":
        fields = (space.arrival, space.src, space.sport, space.dst, space.dport, space.dscp, space.tag(None))
        return cls(Direction.IN, *map(space.whole, fields))

    def with_field(self, name: str, cases: Cases[Value]) -> "View":
        return self._replace(**{name: cases})  # type: ignore[arg-type]


ENDS = ("src", "sport", "dst", "dport")


@cache
def _mask_spans(mask: int) -> Spans:
    return Spans.of(number for number in range(256) if mask >> number & 1)


class Model:
    """One rule set in one space. Two models that share a space share its unknowns.

    `disputed` tables are open, but were loaded with other addresses in the rule set being compared.
    """

    def __init__(
        self, space: Space, subject: Subject, world: World, disputed: frozenset[TableKey] = frozenset()
    ) -> None:
        self.space, self.subject, self.world = space, subject, world
        self.configuration = subject.configuration
        self.routing = Routing(subject.network, space.family)
        self.open_tables, self._disputed = subject.open_tables(world.tables), disputed
        self._spans: dict[AddressSet, Spans] = {}
        self._matches: dict[tuple[Step, View], Packets] = {}
        self._fixed: dict[Step, Packets] = {}
        self._fields: dict[Hashable, Packets] = {}
        self._targets: dict[tuple[RuleRef, Pool], Targets | None] = {}
        self.identities = dict(self._identify())
        """For anchor rules and rules with a memory: a name that the like rule of another set has too."""

    def _identify(self) -> Iterator[tuple[RuleRef, Hashable]]:
        seen: Counter[Hashable] = Counter()
        for ref in self.configuration.refs():
            rule = ref.rule
            if rule.probability is not None or rule.once or rule.max_pkt_rate:
                like: Hashable = replace(rule, label=None, queues=())
                yield ref, (like, seen[like])
                seen[like] += 1
            elif rule.anchor:
                like = ref.list, rule.anchor.path, rule.anchor.wildcard
                yield ref, (rule.anchor.wildcard, seen[like])
                seen[like] += 1

    def called(self, call: AnchorCall) -> Iterator[Anchor | str]:
        """The anchors that a rule evaluates, with a path for each place where others may be loaded."""
        children = self.configuration.tree.called(call)
        unnamed = call.inline and not call.name
        if not self.world.anchors or unnamed:
            yield from children
        elif call.wildcard:
            yield f"{call.path}/*"
            for child in children:
                yield from (child, f"{child.path}/../*")
        else:
            yield children[0] if children and any(children[0].lists.values()) else call.path

    def open_anchors(self) -> Iterator[tuple[str, RuleList]]:
        for anchor in self.configuration.anchors.values():
            for ref, call in anchor.calls:
                yield from ((child, ref.list) for child in self.called(call) if isinstance(child, str))

    @property
    def has_open_anchors(self) -> bool:
        return any(self.open_anchors())

    def matches(self, step: Step, view: View) -> Packets:
        """By every parameter but `probability`, `once` and `max-pkt-rate`."""
        found = self._matches.get((step, view))
        if found is None:
            found = self._matches[step, view] = self._match(step, view)
        return found

    def _match(self, step: Step, view: View) -> Packets:
        rule, space = step.ref.rule, self.space
        if step.direction not in (None, view.direction) or step.family not in (0, space.family):
            return space.none
        found = self._rest(step, view)
        for end, addresses, ports in ((rule.dst, view.dst, view.dport), (rule.src, view.src, view.sport)):
            if end.port:
                found &= self._test(ports, Spans(end.port.intervals()))
            found &= self._endpoint(step.ref, end, addresses, view)
        return found

    def matches_backwards(self, step: Step, view: View) -> Packets:
        """For a binat rule and an inbound packet: from the rule's destination, to its target."""
        ref, space = step.ref, self.space
        if step.family not in (0, space.family):
            return space.none
        found = self._rest(step, view) & self._endpoint(ref, ref.rule.dst, view.src, view)
        if pool := ref.rule.nat:
            if self.open_pool(ref, pool):
                return found & self._unknown_for(view.dst, "binat", pool.addresses)
            members = pool_members(self.configuration, ref, pool, space.family)
            found &= self._test(view.dst, Spans((each.value, each.prefix.last) for each in members))
        return found

    def _rest(self, step: Step, view: View) -> Packets:
        rule, space = step.ref.rule, self.space
        if step not in self._fixed:
            self._fixed[step] = self._unchanging(step)
        found = self._fixed[step] & self.on(rule.interface, view.interface)
        if rule.tos:
            found &= space.none if rule.tos & 3 else self._test(view.dscp, Spans.of([rule.tos >> 2]))
        if rule.tagged:
            tagged = self._test(view.tag, Spans.of([space.tag(rule.tagged.name).constant or 0]))
            found &= ~tagged if rule.tagged.negated else tagged
        return found

    def _unchanging(self, step: Step) -> Packets:
        """The parameters that no earlier rule can have changed."""
        rule, space = step.ref.rule, self.space
        found = space.among(space.proto, step.proto) if step.proto else space.all
        kinds = {Kind.ANSWER: space.answers, Kind.ERROR: space.errors, Kind.FRAGMENT: space.fragment}
        kinds[Kind.PLAIN] = ~space.union(kinds.values())
        found &= space.union(packets for kind, packets in kinds.items() if step.kinds >> kind & 1)
        if rule.src.port or rule.dst.port:
            found &= space.tcp_or_udp
        if rule.flags and rule.flags.mask:
            found &= ~space.tcp | ~space.fragment & space.has_flags(rule.flags.value, rule.flags.mask)
        if rule.icmp_type is not None:
            found &= space.among(space.icmp_type, rule.icmp_type)
        if rule.icmp_code is not None:
            found &= space.among(space.icmp_code, rule.icmp_code)
        if self.world.machine and (rule.user or rule.group):
            found &= ~space.tcp_or_udp | space.unknown("owner", rule.user, rule.group)
        elif not step.unowned:
            found &= ~space.tcp_or_udp
        return found & self.on(rule.received_on, space.whole(space.arrival)) if rule.received_on else found

    def on(self, match: InterfaceMatch | None, interface: Cases[Value]) -> Packets:
        if match is None:
            return self.space.all
        if self.world.machine and not self.subject.has_known_members(match.name):
            member = self._unknown_for(interface, "group", match.name)
            return ~member if match.negated else member
        return self._test(interface, _mask_spans(interface_mask(self.subject.network, match)))

    def skipped(self, interface: Cases[Value]) -> Packets:
        return self.space.union(
            self.on(InterfaceMatch(name), interface) for name in self.configuration.options.skip
        )

    def _test(self, cases: Cases[Value], spans: Spans) -> Packets:
        if (cases, spans) not in self._fields:
            self._fields[cases, spans] = self.space.test(cases, spans)
        return self._fields[cases, spans]

    def _unknown_for(self, cases: Cases[Value], *key: Hashable) -> Packets:
        space = self.space
        return space.union(packets & space.unknown(*key, value) for value, packets in cases.sets.items())

    def _endpoint(self, ref: RuleRef, end: Endpoint, cases: Cases[Value], view: View) -> Packets:
        address = end.address
        if address is Special.ANY:
            found = self.space.all
        elif isinstance(address, TableRef):
            found = self._in_table(self.configuration.table_key(ref.path, address.name), cases)
        elif self._is_open(address):
            where = view.direction if address is Special.URPF_FAILED else None
            found = self._unknown_for(cases, "address", address, where)
        elif literal := bounds(end):
            found = self._test(cases, Spans([literal]))
        elif isinstance(address, Dynamic):
            found = self._in_set(self.configuration.dynamic(address), cases)
        elif address is Special.NO_ROUTE:
            found = ~self._in_set(self.configuration.routed(), cases)
        else:
            found = ~self.space.union(
                self._test(view.interface, Spans.of([each.id]))
                & self._in_set(self.configuration.routed(each.id), cases)
                for each in self.subject.network.interfaces
            )
        return ~found if end.negated else found

    def _is_open(self, address: Address | None) -> bool:
        if isinstance(address, Prefix):
            return self.world.machine and address in self.subject.guessed_prefixes
        return self.world.machine and isinstance(address, Dynamic | Special)

    def _in_set(self, addresses: AddressSet, cases: Cases[Value]) -> Packets:
        if addresses not in self._spans:
            self._spans[addresses] = table_spans(addresses, self.space.family)
        return self._test(cases, self._spans[addresses])

    def _in_table(self, key: TableKey, cases: Cases[Value]) -> Packets:
        addresses = self.configuration.table(*key).addresses
        if key not in self.open_tables:
            guessed = self.world.machine and any(map(addresses.get, self.subject.guessed_prefixes))
            return (
                self._unknown_for(cases, "guessed table", key) if guessed else self._in_set(addresses, cases)
            )
        held = self._unknown_for(cases, "table", key)
        if key not in self._disputed:
            return held
        return self._unknown_for(cases, "edited", key).ite(held, self._in_set(addresses, cases))

    def open_pool(self, ref: RuleRef, pool: Pool) -> tuple[str, Packets] | None:
        """For a pool whose addresses are not known: its label, and the unknown that says it is empty."""
        first = pool.addresses[0].address
        if isinstance(first, TableRef):
            key = self.configuration.table_key(ref.path, first.name)
            if key not in self.open_tables:
                return None
            label = treatment.pool_label(f"{key[0]}<{key[1]}>", pool)
            if key in self._disputed:
                label += f" {reply_route(self.configuration, ref, pool, self.space.family)}"
            return label, self.space.unknown("empty table", key)
        addresses = [each.address for each in pool.addresses if each.address]
        if not any(map(self._is_open, addresses)):
            return None
        label = treatment.pool_label(" ".join(map(format_address, addresses)), pool)
        return label, self.space.unknown("empty pool", label)

    def targets(self, ref: RuleRef, pool: Pool) -> Targets | None:
        if (ref, pool) not in self._targets:
            self._targets[ref, pool] = treatment.targets_of(self.configuration, ref, pool, self.space.family)
        return self._targets[ref, pool]
