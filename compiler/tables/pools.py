"""The pools that the switch chooses from by itself. Mirrors p4src/stages/translate.p4."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from p4pf.compiler.addresses import TableRef
from p4pf.compiler.aligned import align
from p4pf.compiler.entries import Entry
from p4pf.compiler.evaluator import AddressSet, Configuration, RuleList, RuleRef, families
from p4pf.compiler.evaluator.criteria import family_of
from p4pf.compiler.evaluator.members import Members, hash_multiplier
from p4pf.compiler.network import Network
from p4pf.compiler.rules import Direction, Pool, PoolAddress, PoolType
from p4pf.compiler.spans import prefixes
from p4pf.compiler.tables import layout
from p4pf.p4src.generated import layout as shared
from p4pf.p4src.generated.layout import Choice

_PLACES = 1 << 64
_CHOICES = {
    PoolType.ROUND_ROBIN: Choice.TURN,
    PoolType.RANDOM: Choice.RANDOM,
    PoolType.SOURCE_HASH: Choice.HASH,
}


class Translation(NamedTuple):
    ref: RuleRef
    direction: Direction
    purpose: str  # "nat" or "rdr"

    @property
    def pool(self) -> Pool:
        rule = self.ref.rule
        own = rule.nat if self.purpose == "nat" else rule.rdr
        if self.ref.list is RuleList.BINAT:
            addresses = own.addresses if own and self.purpose == "nat" else (PoolAddress(rule.src.address),)
            return Pool(addresses, PoolType.BITMASK)
        if rule.af_to and self.purpose == "rdr" and (target := families.destination(rule)):
            return target.pool
        assert own is not None
        return own

    @property
    def ports(self) -> tuple[int, int] | None:
        return None if self.pool.static_port else self.pool.ports

    @property
    def needs_controller(self) -> bool:
        """An outbound redirection comes after the switch's one route lookup."""
        rerouted = (self.direction, self.purpose) == (Direction.OUT, "rdr")
        return rerouted or self.pool.sticky or self.pool.type is PoolType.LEAST_STATES

    def tables(self, configuration: Configuration) -> list[AddressSet]:
        names = (each.address.name for each in self.pool.addresses if isinstance(each.address, TableRef))
        return [configuration.table(self.ref.path, name).addresses for name in names]


def translations_of(ref: RuleRef, direction: Direction) -> list[Translation]:
    rule = ref.rule
    if ref.list is RuleList.BINAT:
        purposes = ["nat" if direction is Direction.OUT else "rdr"] if rule.nat else []
    else:
        purposes = ["nat"] * bool(rule.nat) + ["rdr"] * bool(rule.rdr or rule.af_to)
    return [Translation(ref, direction, purpose) for purpose in purposes]


class _Allocated(NamedTuple):
    network: Network
    tables: list[AddressSet]
    entries: list[Entry]


@dataclass(frozen=True, eq=False)
class Pools:
    """A pool that does not fit is left out, and its flows go to the controller."""

    allocated: Mapping[Translation, _Allocated] = field(default_factory=dict)

    def with_tables_of(self, configuration: Configuration) -> "Pools":
        """For the same rules and network. It is this very one, unless a pool's table has changed."""
        stale = any(each.tables(configuration) != self.allocated[each].tables for each in self._from_tables)
        return self.revised(configuration, self.allocated) if stale else self

    @cached_property
    def _from_tables(self) -> list[Translation]:
        return [each for each, allocated in self.allocated.items() if allocated.tables]

    def revised(self, configuration: Configuration, translations: Iterable[Translation]) -> "Pools":
        allocated = {}
        for each in translations:
            old, tables = self.allocated.get(each), each.tables(configuration)
            if old is None or old.network is not configuration.network or old.tables != tables:
                large = sum(map(len, tables)) > layout.POOL_ENTRIES
                old = _Allocated(
                    configuration.network, tables, [] if large else _entries(configuration, each)
                )
            allocated[each] = old
        return Pools(allocated)

    def entries(self) -> Iterator[Entry]:
        """The first key lacks the copy."""
        used: Counter[str] = Counter()
        for _, _, entries in self.allocated.values():
            wanted = Counter(entry.table for entry in entries)
            if all(used[table] + count <= layout.POOL_ENTRIES for table, count in wanted.items()):
                used.update(wanted)
                yield from entries


def _entries(configuration: Configuration, translation: Translation) -> list[Entry]:
    ref, pool, entries = translation.ref, translation.pool, []
    name, origin = layout.pool_tables(translation.direction, translation.purpose), str(ref.rule.position)
    for family in (own,) if (own := family_of(ref.rule)) else (4, 6):
        new = ref.rule.af_to or family
        members = Members(configuration, ref, pool, new)
        word = _with_ports(_addresses(pool, members, new), translation)
        if ref.rule.af_to and (target := families.destination(ref.rule)):
            word = word._replace(family=new, embedding=families.embedding(target.length))
        if word.choice is not Choice.ASK:
            entries.append(
                Entry(f"{name}.pools", (0, ref.id, family), "allocated", (word.pack(),), 0, origin)
            )
        if word.choice > Choice.FIXED:
            for run, start in zip(members.runs, members.starts, strict=False):
                params = align(new, run.first), start, _PLACES - 1 if run.size > 1 else 0
                places = prefixes(((start, start + run.size * run.weight - 1),), 64)
                entries += (
                    Entry(f"{name}.members", (0, ref.id, family, each), "member", params, 0, origin)
                    for each in places
                )
    return entries


def _addresses(pool: Pool, members: Members, family: int) -> shared.Pool:
    if not members.length:
        return shared.Pool(Choice.EMPTY)
    if pool.type is PoolType.BITMASK:
        first = members.entries[0]
        return shared.Pool(
            Choice.FIXED, align(family, first.value), align(family, first.prefix.last - first.value)
        )
    if pool.type is None or members.length == 1:
        return shared.Pool(Choice.FIXED, align(family, members.runs[0].first))
    # The pipeline can't divide by a weight.
    if members.length > _PLACES or any(run.size > 1 and run.weight > 1 for run in members.runs):
        return shared.Pool(Choice.ASK)
    key = hash_multiplier(pool.key) if pool.key else 0
    return shared.Pool(_CHOICES[pool.type], length=members.length, key=key)


def _with_ports(word: shared.Pool, translation: Translation) -> shared.Pool:
    if word.choice < Choice.FIXED:
        return word
    word = word._replace(new_ids=translation.purpose == "nat" and translation.ref.list is not RuleList.BINAT)
    word = word._replace(asks_for_udp=translation.pool.endpoint_independent)
    if translation.ports is None:
        return word
    first, last = translation.ports
    count, tested = last - first + 1, translation.ref.rule.dst.port
    return word._replace(first_port=first, ports=count, port_shift=-(tested.low if tested else 0) % count)
