"""Tables with too many addresses for a diagram, which takes a node for nearly every bit of each.

Everything else that the rules and the network name cuts the addresses into a few *cells*. Within a cell, only
the large tables tell two addresses apart. So the diagrams need just an address's *kind*, a bit for each large
table that holds it, and which kinds each cell has. `Space.real` finds the addresses behind a kind.
"""

import bisect
import itertools
import operator
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache

from p4pf.compiler import topology
from p4pf.compiler.addresses import Dynamic, Endpoint, Family, TableRef
from p4pf.compiler.analysis.subject import Subject
from p4pf.compiler.evaluator import DEFAULT_RULE, AddressSet, Configuration, RuleRef, pool_members
from p4pf.compiler.evaluator.anchors import pools_of
from p4pf.compiler.evaluator.criteria import bounds
from p4pf.compiler.rules import Rule
from p4pf.compiler.spans import Spans, merged, table_spans

LARGE = 64
"""A table is large if it has more entries than this."""

_SPECIAL = (
    *(topology.LOOPED, topology.GROUP, topology.MARTIAN, topology.LINK_ONLY),
    *(topology.EMBEDS_IPV4, topology.UNICAST, topology.CROWD),
)


@lru_cache(maxsize=1024)
def spans_of(addresses: AddressSet, family: Family) -> Spans:
    return table_spans(addresses, family)


class LargeTables:
    """Those of some rule sets, in one family. `rules` are others that will be asked about the same tables."""

    def __init__(self, family: Family, subjects: Sequence[Subject] = (), rules: Sequence[Rule] = ()) -> None:
        self._family, self._rules = family, rules
        self._configurations = [each.configuration for each in subjects]

    def bit(self, addresses: AddressSet) -> int:
        """The table's bit in a kind, or 0 if it is not large. Tables with the same addresses share one."""
        return self._bits.get(spans_of(addresses, self._family), 0) if len(addresses) > LARGE else 0

    @cached_property
    def _bits(self) -> dict[Spans, int]:
        # A pool chooses among its table's very addresses.
        pooled = {
            each.table(ref.path, member.address.name).addresses
            for each in self._configurations
            for ref in each.refs()
            for pool in pools_of(ref.rule)
            for member in pool.addresses
            if isinstance(member.address, TableRef)
        }
        large = (each for each in self._tables() if len(each) > LARGE and each not in pooled)
        distinct = dict.fromkeys(spans_of(each, self._family) for each in large)
        return {spans: 1 << index for index, spans in enumerate(distinct)}

    def _tables(self) -> Iterator[AddressSet]:
        return (table.addresses for each in self._configurations for table in each.tables.values())

    @cached_property
    def _runs(self) -> tuple[list[int], list[int]]:
        """The first address of each run of one kind, then the end of all addresses; and the kinds."""
        flips = defaultdict(int, {0: 0, 1 << self._family.bits: 0})
        for spans, bit in self._bits.items():
            for first, last in spans:
                flips[first] ^= bit
                flips[last + 1] ^= bit
        starts = sorted(flips)
        return starts, list(itertools.accumulate(map(flips.__getitem__, starts[:-1]), operator.xor))

    @cached_property
    def by_kind(self) -> dict[int, Spans]:
        starts, kinds = self._runs
        found = defaultdict[int, list[tuple[int, int]]](list)
        for kind, (first, end) in zip(kinds, itertools.pairwise(starts), strict=True):
            found[kind].append((first, end - 1))
        return {kind: tuple(spans) for kind, spans in found.items()}

    @cached_property
    def cells(self) -> dict[tuple[int, ...], Spans]:
        """For each set of kinds, the cells that have just those."""
        starts, kinds = self._runs
        cuts = {cut for first, last in self._named() for cut in (first, last + 1)}
        found = defaultdict[tuple[int, ...], list[tuple[int, int]]](list)
        for first, end in itertools.pairwise(sorted(cuts | {starts[0], starts[-1]})):
            within = kinds[bisect.bisect_right(starts, first) - 1 : bisect.bisect_left(starts, end)]
            found[tuple(sorted(set(within)))].append((first, end - 1))
        return {each: merged(spans) for each, spans in found.items()}

    def _named(self) -> Iterator[tuple[int, int]]:
        """Leaving one out costs time, or a finding of `lint`. It makes no proof wrong."""
        family = self._family
        for special in _SPECIAL:
            yield from special[family]
        for addresses in self._tables():
            yield from () if self.bit(addresses) else spans_of(addresses, family)
        for configuration in self._configurations:
            network = configuration.network
            prefixes = [*network.exits, *(route.prefix for route in (*network.routes, *network.other_routes))]
            yield from ((int(each[0]), int(each[-1])) for each in prefixes if each.version == family)
            yield from ((hop.address,) * 2 for hop in topology.Topology(network).own if hop.family == family)
            others = (RuleRef(DEFAULT_RULE.id, rule, 0) for rule in self._rules)
            for ref in (*configuration.refs(), *others):
                yield from self._named_by(configuration, ref)

    def _named_by(self, configuration: Configuration, ref: RuleRef) -> Iterator[tuple[int, int]]:
        rule, family = ref.rule, self._family
        diverted = [Endpoint(rule.divert.address)] if rule.divert and rule.divert.address else []
        for end in (rule.src, rule.dst, *diverted):
            if isinstance(end.address, Dynamic):
                yield from spans_of(configuration.dynamic(end.address), family)
            elif (literal := bounds(end)) and getattr(end.address, "family", None) == family:
                yield literal
        for pool in pools_of(rule):
            for member in pool_members(configuration, ref, pool, family):
                yield from ((member.value, member.prefix.last), (member.value, member.value))
