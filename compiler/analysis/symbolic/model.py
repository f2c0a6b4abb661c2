"""Which packets a rule matches, and what its pools give them."""

from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from p4pf.compiler.addresses import Address, Dynamic, Endpoint, Prefix, Special, TableRef
from p4pf.compiler.analysis import treatment
from p4pf.compiler.analysis.subject import Subject, World
from p4pf.compiler.analysis.symbolic.cases import Cases, Packets
from p4pf.compiler.analysis.symbolic.space import Space, Value
from p4pf.compiler.analysis.treatment import Targets
from p4pf.compiler.evaluator import AddressSet, Anchor, RuleList, RuleRef, pool_members
from p4pf.compiler.evaluator.configuration import TableKey
from p4pf.compiler.evaluator.criteria import bounds, interface_mask
from p4pf.compiler.evaluator.steps import Step
from p4pf.compiler.network import LOCAL, NO_ROUTE, Exit
from p4pf.compiler.rules import AnchorCall, Direction, InterfaceMatch, Pool
from p4pf.compiler.spans import Spans, longest_match, merged, points, runs
from p4pf.p4src.generated.layout import FlowKind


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


def _name(address: Address | None) -> Hashable:
    """Equal addresses that came from different names may part."""
    return address, address.origin if isinstance(address, Prefix) else None


class Model:
    """One rule set in one space. Two models that share a space share its unknowns.

    `disputed` tables are open, but were loaded with other addresses in the rule set being compared.
    """

    def __init__(
        self, space: Space, subject: Subject, world: World, disputed: frozenset[TableKey] = frozenset()
    ) -> None:
        self.space, self.subject, self.world = space, subject, world
        self.configuration, self.network = subject.configuration, subject.network
        self._exits: dict[int, dict[Exit, Spans]] = {}
        self.exits = self.exits_of(0)
        self.open_tables, self._disputed = subject.open_tables(world), disputed
        self._matches: dict[tuple[Step, View], Packets] = {}
        self._fixed: dict[Step, Packets] = {}
        self._fields: dict[Hashable, Packets] = {}
        self._targets: dict[tuple[RuleRef, Pool], Targets | None] = {}
        self.identities = dict(self._identify())
        """For anchor rules and rules with a memory: a name that the like rule of another set has too."""

    @cached_property
    def abroad(self) -> "Model":
        """For what `af-to` has translated."""
        return Model(self.space.abroad, self.subject, self.world, self._disputed)

    def exits_of(self, table: int) -> dict[Exit, Spans]:
        if table not in self._exits:
            exits, family = self.network.rtables.get(table, {}).items(), self.space.family
            routes = ((int(each[0]), int(each[-1]), way) for each, way in exits if each.version == family)
            self._exits[table] = longest_match([(0, (1 << family.bits) - 1, NO_ROUTE), *routes])
        return self._exits[table]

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

    def called(self, call: AnchorCall) -> Iterator[tuple[Anchor | str, Packets]]:
        """The anchors that a rule evaluates, and a path for each place where others may be loaded.

        Each comes with the condition on which it is there.
        """
        children, always = self.configuration.tree.called(call), self.space.all
        if not self.world.anchors or (call.inline and not call.name):
            yield from ((child, always) for child in children)
            return
        if call.wildcard or not children:
            yield f"{call.path}/*" if call.wildcard else call.path, always
        for child in children:
            if child.path in self.subject.fixed_anchors(self.world):
                yield child, always
            else:
                replaced = self.space.unknown("replaced", child.path) if any(child.refs()) else always
                yield from ((child.path, replaced), (child, ~replaced))
            if call.wildcard:
                yield f"{child.path}/../*", always

    def open_anchors(self) -> Iterator[tuple[str, RuleList]]:
        for anchor in self.configuration.anchors.values():
            for ref, call in anchor.calls:
                yield from ((child, ref.list) for child, _ in self.called(call) if isinstance(child, str))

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
                found &= self._test(ports, merged(end.port.intervals()))
            found &= self._endpoint(step.ref, end, addresses, view)
        return found

    def matches_backwards(self, step: Step, view: View) -> Packets:
        """For a binat rule and an inbound packet: from the rule's destination, to its target."""
        ref, space = step.ref, self.space
        if step.family not in (0, space.family):
            return space.none
        found = self._rest(step, view) & self._endpoint(ref, ref.rule.dst, view.src, view)
        if pool := ref.rule.nat:
            if opened := self.open_pool(ref, pool):
                return found & self._unknown_for(view.dst, "binat", opened[0])
            members = pool_members(self.configuration, ref, pool, space.family)
            found &= self._test(view.dst, merged((each.value, each.prefix.last) for each in members))
        return found

    def matches_frame(self, step: Step, view: View, ip: Packets) -> Packets:
        """For an `ether` rule, by all but the frame's own header. `l3` asks only of the `ip` frames."""
        ref, space = step.ref, self.space
        if step.direction not in (None, view.direction):
            return space.none
        ends = (
            self._endpoint(ref, *each, view) for each in ((ref.rule.src, view.src), (ref.rule.dst, view.dst))
        )
        held = space.intersection(ends) if step.family in (0, space.family) else space.none
        return self._rest(step, view) & (~ip | held)

    def _rest(self, step: Step, view: View) -> Packets:
        rule, space = step.ref.rule, self.space
        if step not in self._fixed:
            self._fixed[step] = self._unchanging(step)
        found = self._fixed[step] & self.on(rule.interface, view.interface)
        if self.world.sockets and step.user:
            end = view.dst if view.direction is Direction.IN else space.whole(space.src)
            owned = space.own | self._test(end, self.exits[LOCAL])
            unowned = space.all if step.unowned else space.none
            found &= ~space.tcp_or_udp | owned.ite(space.unknown("owner", rule.user, rule.group), unowned)
        if rule.tos:
            found &= space.none if rule.tos & 3 else self._test(view.dscp, points([rule.tos >> 2]))
        if rule.tagged:
            tagged = self._test(view.tag, points([space.tag(rule.tagged.name).constant or 0]))
            found &= ~tagged if rule.tagged.negated else tagged
        return found

    def _unchanging(self, step: Step) -> Packets:
        """The parameters that no earlier rule can have changed."""
        rule, space = step.ref.rule, self.space
        found = space.among(space.proto, step.proto) if step.proto else space.all
        kinds = {
            FlowKind.ANSWER: space.answers,
            FlowKind.ERROR: space.errors,
            FlowKind.FRAGMENT: space.fragment,
        }
        kinds[FlowKind.PLAIN] = ~space.union(kinds.values())
        found &= space.union(packets for kind, packets in kinds.items() if step.kinds >> kind & 1)
        if rule.src.port or rule.dst.port:
            found &= space.tcp_or_udp
        if rule.flags and rule.flags.mask:
            found &= ~space.tcp | ~space.fragment & space.has_flags(rule.flags.value, rule.flags.mask)
        if rule.icmp_type is not None:
            found &= space.among(space.icmp_type, rule.icmp_type)
        if rule.icmp_code is not None:
            found &= space.among(space.icmp_code, rule.icmp_code)
        if self.world.owners and (rule.user or rule.group):
            found &= ~space.tcp_or_udp | space.unknown("owner", rule.user, rule.group)
        elif not step.unowned and not (self.world.sockets and step.user):
            found &= ~space.tcp_or_udp
        return found & self.on(rule.received_on, space.whole(space.arrival)) if rule.received_on else found

    def on(self, match: InterfaceMatch | None, interface: Cases[Value], with_members: bool = True) -> Packets:
        if match is None:
            return self.space.all
        if self.world.network and not self.subject.has_known_members(match.name):
            member = self._unknown_for(interface, "group", match.name)
            if self.network.bridges and not with_members:
                member &= self._unknown_for(interface, "not by its bridge", match.name)
            return ~member if match.negated else member
        return self._test(interface, runs(interface_mask(self.network, match, with_members=with_members)))

    def skipped(self, interface: Cases[Value]) -> Packets:
        return self.space.union(
            self.on(InterfaceMatch(name), interface, with_members=False)
            for name in self.configuration.options.skip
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
        elif self.world.network and address is Special.URPF_FAILED:
            found = self.space.union(
                packets & self._unknown_for(cases, "urpf", link)
                for link, packets in view.interface.sets.items()
            )
        elif self._is_open(address):
            found = self._unknown_for(cases, "address", _name(address))
        elif literal := bounds(end):
            found = self._test(cases, (literal,))
        elif isinstance(address, Dynamic):
            found = self._in_set(self.configuration.dynamic(address), cases)
        elif address is Special.NO_ROUTE:
            found = ~self._in_set(self.configuration.routed(), cases)
        else:
            found = ~self.space.union(
                self._test(view.interface, points([each.id]))
                & self._in_set(self.configuration.routed(each.id), cases)
                for each in self.subject.network.interfaces
            )
        return ~found if end.negated else found

    def _is_open(self, address: Address | None) -> bool:
        return self.world.network and (isinstance(address, Dynamic | Special) or self.subject.moves(address))

    def _in_set(self, addresses: AddressSet, cases: Cases[Value]) -> Packets:
        if (cases, addresses) not in self._fields:
            held = (packets & self.space.in_table(value, addresses) for value, packets in cases.sets.items())
            self._fields[cases, addresses] = self.space.union(held)
        return self._fields[cases, addresses]

    def _in_table(self, key: TableKey, cases: Cases[Value]) -> Packets:
        addresses = self.configuration.table(*key).addresses
        if key not in self.open_tables:
            return self._in_set(addresses, cases)
        held = self._unknown_for(cases, "table", key)
        if key not in self._disputed:
            return held
        return self._unknown_for(cases, "edited", key).ite(held, self._in_set(addresses, cases))

    def open_pool(self, ref: RuleRef, pool: Pool) -> tuple[str, Packets] | None:
        """For a pool whose addresses are not known: its label, and the unknown that says it is empty."""
        first, family = pool.addresses[0].address, self.space.family
        foreign = f" in IPv{family.value}" * (self.space is not self.space.home)
        if isinstance(first, TableRef):
            key = self.configuration.table_key(ref.path, first.name)
            if key not in self.open_tables:
                return None
            label = treatment.pool_label(f"{key[0]}<{key[1]}>", pool) + foreign
            if key in self._disputed:
                label += f" {treatment.reply_route(self.configuration, ref, pool, self.space.family)}"
            return label, self.space.unknown("empty table", key, family)
        if not any(self._is_open(each.address) for each in pool.addresses):
            return None
        members = [(_name(each.address), each.interface, each.weight) for each in pool.addresses]
        label = treatment.pool_label(repr(members), pool) + foreign
        return label, self.space.unknown("empty pool", label)

    def route_label(self, ref: RuleRef, pool: Pool) -> str | None:
        opened = self.open_pool(ref, pool)
        return (
            opened[0] if opened else treatment.reply_route(self.configuration, ref, pool, self.space.family)
        )

    def targets(self, ref: RuleRef, pool: Pool) -> Targets | None:
        if (ref, pool) not in self._targets:
            self._targets[ref, pool] = treatment.targets_of(self.configuration, ref, pool, self.space.family)
        return self._targets[ref, pool]
