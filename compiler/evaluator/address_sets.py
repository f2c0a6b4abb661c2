"""Sets of addresses in which the longest matching prefix decides, as in a pf table."""

import weakref
from collections.abc import Iterable, Iterator, Mapping

from p4pf.compiler.addresses import Dynamic, Family, Prefix, TableEntry
from p4pf.compiler.network import Modifier, Network, is_scoped

_Level = tuple[int, int]
"""A family and a prefix length."""

_MODIFIERS: tuple[Modifier, ...] = ("network", "broadcast", "peer")
_LINK_LOCAL = TableEntry(Family.INET6, 0xFE80 << 112, 10)


class AddressSet:
    """Immutable. A changed copy shares every prefix length that the change left alone."""

    __slots__ = ("__weakref__", "_levels", "_origin", "_search")

    def __init__(self, entries: Iterable[TableEntry] = ()) -> None:
        levels: dict[_Level, dict[int, TableEntry]] = {}
        for entry in entries:
            levels.setdefault((entry.family, entry.length), {})[entry.value] = entry
        self._adopt(levels)
        self._origin: tuple[weakref.ref[AddressSet], list[Prefix | TableEntry]] | None = None

    def _adopt(self, levels: Mapping[_Level, dict[int, TableEntry]]) -> None:
        self._levels = {level: entries for level, entries in levels.items() if entries}
        self._search: dict[int, list[tuple[int, dict[int, TableEntry]]]] = {4: [], 6: []}
        for family, length in sorted(self._levels, reverse=True):
            mask = -1 << (Family(family).bits - length)
            self._search[family].append((mask, self._levels[family, length]))

    def __len__(self) -> int:
        return sum(map(len, self._levels.values()))

    def __iter__(self) -> Iterator[TableEntry]:
        """In no set order."""
        for entries in self._levels.values():
            yield from entries.values()

    def get(self, prefix: Prefix | TableEntry) -> TableEntry | None:
        """The entry for exactly this prefix."""
        return self._levels.get((prefix.family, prefix.length), {}).get(prefix.value)

    def lookup(self, family: int, address: int) -> TableEntry | None:
        """The longest match, which may be negated."""
        for mask, entries in self._search[family]:
            if entry := entries.get(address & mask):
                return entry
        return None

    def contains(self, family: int, address: int) -> bool:
        entry = self.lookup(family, address)
        return entry is not None and not entry.negated

    def covers(self, prefix: Prefix) -> bool:
        """Whether the set holds the addresses of a prefix, leaving aside longer entries inside it."""
        own = -1 << (prefix.family.bits - prefix.length)
        for mask, entries in self._search[prefix.family]:
            if mask <= own and (entry := entries.get(prefix.value & mask)):
                return not entry.negated
        return False

    def changed(
        self, add: Iterable[TableEntry] = (), remove: Iterable[Prefix | TableEntry] = ()
    ) -> "AddressSet":
        """A copy without `remove`, then with `add`, which replaces any entry of the same prefix."""
        copied: dict[_Level, dict[int, TableEntry]] = {}
        touched: list[Prefix | TableEntry] = []

        def level_of(prefix: Prefix | TableEntry) -> dict[int, TableEntry]:
            touched.append(prefix)
            level = prefix.family, prefix.length
            if level not in copied:
                copied[level] = self._levels.get(level, {}).copy()
            return copied[level]

        for prefix in remove:
            level_of(prefix).pop(prefix.value, None)
        for entry in add:
            level_of(entry)[entry.value] = entry
        result = AddressSet()
        result._adopt(self._levels | copied)
        result._origin = weakref.ref(self), touched
        return result

    def since(self, old: "AddressSet") -> Iterator[tuple[TableEntry, bool]]:
        """What differs from `old`: (entry, True) if it is new or changed, (entry, False) if it is gone."""
        for now, before in self._levels_beside(old):
            for value, entry in now.items():
                if (was := before.get(value)) is not entry and was != entry:
                    yield entry, True
            for value in before.keys() - now.keys():
                yield before[value], False

    def _levels_beside(
        self, old: "AddressSet"
    ) -> Iterator[tuple[dict[int, TableEntry], dict[int, TableEntry]]]:
        """Each level's entries in both sets; of a set's own changed copy, only the touched ones."""
        if self._origin and self._origin[0]() is old:
            for (_, _, value), prefix in {(p.family, p.length, p.value): p for p in self._origin[1]}.items():
                now, before = self.get(prefix), old.get(prefix)
                yield {value: now} if now else {}, {value: before} if before else {}
            return
        for level in self._levels.keys() | old._levels.keys():
            if self._levels.get(level) is not old._levels.get(level):
                yield self._levels.get(level, {}), old._levels.get(level, {})


EMPTY = AddressSet()


def dynamic_prefixes(network: Network, dynamic: Dynamic) -> list[Prefix]:
    """What `(name:modifiers)/length` stands for now, in the interfaces' order."""
    modifier = next((each for each in _MODIFIERS if each in dynamic.modifiers), None)
    networks = network.addresses_of(dynamic.name, modifier, no_alias="0" in dynamic.modifiers)
    found = []
    for each in networks:
        length = each.prefixlen if dynamic.length is None else min(dynamic.length, each.prefixlen)
        value = int(each.network_address) & -1 << (each.max_prefixlen - length)
        found.append(Prefix(Family(each.version), value, length))
    return list(dict.fromkeys(found))


def routed(network: Network, interface: int | None) -> AddressSet:
    """The addresses whose route leads out of one interface, or out of any.

    A link-local address belongs to the link it is seen on, so it is on every interface.
    """
    entries = []
    for route in network.routes:
        first = route.prefix.network_address
        elsewhere = interface not in (None, route.interface.id) and not is_scoped(first)
        entries.append(TableEntry(Family(first.version), int(first), route.prefix.prefixlen, elsewhere))
    return AddressSet([*entries, _LINK_LOCAL])
