"""Sets of addresses in which the longest matching prefix decides, as in a pf table."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

import numpy as np
from numpy.typing import NDArray

from p4pf.compiler import prefix_keys
from p4pf.compiler.addresses import Dynamic, Family, Prefix, TableEntry
from p4pf.compiler.entry_lists import (
    ABSENT,
    LISTED,
    NEGATED,
    EntryList,
    Standings,
    code_of,
    entry_of,
    has_details,
)
from p4pf.compiler.network import Modifier, Network, is_scoped
from p4pf.compiler.prefix_keys import Code, Keys
from p4pf.compiler.prefix_maps import PrefixMap

_MODIFIERS: tuple[Modifier, ...] = ("network", "broadcast", "peer")
_LINK_LOCAL = TableEntry(Family.INET6, 0xFE80 << 112, 10)
_NO_STANDINGS = PrefixMap(np.int8(ABSENT), searched=True)


class AddressSet:
    """Immutable. The `Keys` that its methods take and give are sorted and distinct."""

    __slots__ = ("details", "standings")

    def __init__(self, entries: Iterable[TableEntry] = ()) -> None:
        """Of two entries for one prefix, the later stands."""
        self.standings = _NO_STANDINGS
        self.details: Mapping[Code, TableEntry] = {}
        """The entries that have a weight, an interface or an origin."""
        if entries:
            filled = self.changed(entries)
            self.standings, self.details = filled.standings, filled.details

    def __len__(self) -> int:
        return len(self.standings)

    def __iter__(self) -> Iterator[TableEntry]:
        """In the order of their keys."""
        return (self._entry(*item) for item in self.standings.items())

    def _entry(self, code: Code, standing: float) -> TableEntry:
        return self.details.get(code) or entry_of(code, standing == NEGATED)

    def get(self, prefix: Prefix | TableEntry) -> TableEntry | None:
        """The entry for exactly this prefix."""
        standing = self.standings.get(code := code_of(prefix))
        return self._entry(code, standing) if standing else None

    def lookup(self, family: int, address: int) -> TableEntry | None:
        """The longest match, which may be negated."""
        code, standing = self.standings.longest(_host(family, address))
        return self._entry(code, standing) if standing else None

    def contains(self, family: int, address: int) -> bool:
        return self.standings.longest(_host(family, address))[1] == LISTED

    def covers(self, prefix: Prefix) -> bool:
        """Whether the set holds the addresses of a prefix, leaving aside longer entries inside it."""
        return self.standings.longest(code_of(prefix))[1] == LISTED

    @property
    def keys(self) -> Keys:
        return self.standings.arrays()[0]

    def entries(self, keys: Keys | None = None) -> EntryList:
        """All in order, or those that it has of some prefixes."""
        if keys is None:
            keys, standings = self.standings.arrays()
        else:
            standings = self.standings.at(keys)
            keys, standings = keys.compress(standings != ABSENT), standings[standings != ABSENT]
        codes = prefix_keys.common(self.details, keys)
        places = np.searchsorted(keys, prefix_keys.from_codes(codes)).tolist()
        return EntryList(
            keys, standings, dict(zip(places, map(self.details.__getitem__, codes), strict=True))
        )

    def has(self, keys: Keys) -> NDArray[np.bool_]:
        """Whether each is an entry, negated or not."""
        return self.standings.at(keys).astype(np.bool_)

    def holds(self, keys: Keys) -> NDArray[np.bool_]:
        """`covers`, for each."""
        found: NDArray[np.bool_] = self.standings.around(keys) == LISTED
        return found

    def inside(self, keys: Keys) -> Keys:
        """Its entries at or inside any of them."""
        return self.standings.inside(keys)

    def differing(self, old: AddressSet) -> Keys:
        """Where presence or negation differs. Between near relatives it costs only what has changed."""
        return self.standings.since(old.standings)[0]

    def changed(
        self, add: Iterable[TableEntry] = (), remove: Iterable[Prefix | TableEntry] = ()
    ) -> AddressSet:
        """A copy without `remove`, then with `add`, which replaces any entry of the same prefix."""
        if isinstance(add, EntryList) and not remove:
            return self.updated(*add.distinct(last=True).columns())
        added = {code_of(entry): entry for entry in add}
        standings = dict.fromkeys(map(code_of, remove), ABSENT)
        standings.update((code, NEGATED if entry.negated else LISTED) for code, entry in added.items())
        details = {code: entry for code, entry in added.items() if has_details(entry)}
        return self._with(
            self.standings.with_items(standings),
            [code for code in standings if code in self.details],
            details,
        )

    def updated(self, keys: Keys, standings: Standings, details: Mapping[Code, TableEntry]) -> AddressSet:
        """A copy in which these prefixes have new standings, and no other details than those given."""
        stale = prefix_keys.common(self.details, keys)
        return self._with(self.standings.updated(keys, standings), stale, details)

    def _with(
        self, standings: PrefixMap[np.int8], stale: Iterable[Code], details: Mapping[Code, TableEntry]
    ) -> AddressSet:
        result = AddressSet()
        result.standings, result.details = standings, self.details
        if stale or details:
            result.details = kept = dict(self.details)
            for code in stale:
                del kept[code]
            kept.update(details)
        return result

    def changes(self, old: AddressSet) -> tuple[Keys, Standings, dict[Code, TableEntry]]:
        """What `old.updated` takes to give this set, but for origins."""
        keys, standings = self.standings.since(old.standings)
        if self.details is not old.details:
            others = (
                code
                for code in {*self.details, *old.details}
                if self._entry(code, self.standings.get(code)) != old._entry(code, old.standings.get(code))
            )
            keys = prefix_keys.union(keys, prefix_keys.from_codes(others))
            standings = self.standings.at(keys)
        return keys, standings, {code: self.details[code] for code in prefix_keys.common(self.details, keys)}

    def since(self, old: AddressSet) -> Iterator[tuple[TableEntry, bool]]:
        """What differs from `old`: (entry, True) if it is new or changed, (entry, False) if it is gone."""
        keys, standings, _ = self.changes(old)
        for code, standing in prefix_keys.pairs(keys, standings):
            yield (
                (self._entry(code, standing), True)
                if standing
                else (old._entry(code, old.standings.get(code)), False)
            )


def _host(family: int, address: int) -> Code:
    return prefix_keys.code_of(family, address, 32 if family == 4 else 128)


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
    entries, named = [], interface and network.by_id(network.home(interface))
    for route in network.routes:
        first = route.prefix.network_address
        elsewhere = (
            interface is not None and not (named and named.name in route.names) and not is_scoped(first)
        )
        entries.append(TableEntry(Family(first.version), int(first), route.prefix.prefixlen, elsewhere))
    return AddressSet([*entries, _LINK_LOCAL])
