"""The packets and bytes of rules and of addresses in tables, from the switch's counters."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import NamedTuple

from p4pf.compiler.evaluator import Configuration, Registry, RuleRef
from p4pf.compiler.tables.tallies import COUNTER
from p4pf.controller.switch.datapath import Datapath
from p4pf.controller.switch.traffic import read_traffic, zero_traffic
from p4pf.p4src.generated.layout import AddressCell, RuleCell, TrafficCell

_UNITS = ("packets", "bytes")
Counts = dict[str, dict[str, int]]
"""Packets and bytes, by the name of a cell."""


class Traffic(NamedTuple):
    packets_in: int = 0
    bytes_in: int = 0
    packets_out: int = 0
    bytes_out: int = 0

    def plus(self, other: Traffic, sign: int = 1) -> Traffic:
        return Traffic(*(own + sign * theirs for own, theirs in zip(self, other, strict=True)))


class RuleCounters:
    """The switch counts a packet for the rule that decided it, and for the set of others that applied."""

    def __init__(self, switch: Datapath) -> None:
        self._switch = switch
        # What a set had counted when one of its members was zeroed. The other members still need it.
        self._floors: dict[tuple[int, int], Traffic] = {}
        self._used: set[int] = set()  # ids that had counted when they were zeroed

    async def _cells(self, ids: Collection[int]) -> dict[int, Traffic]:
        cells = await read_traffic(self._switch, "rules", _indexes(ids))
        return {own: Traffic(*cells[RuleCell(own, 0).pack()], *cells[RuleCell(own, 1).pack()]) for own in ids}

    async def read(self, config: Configuration, ids: Collection[int]) -> dict[int, Traffic]:
        shares = _shares(config, ids)
        cells = await self._cells({*ids, *(group for _, group in shares)})
        totals = {own: cells[own] for own in ids}
        for own, group in shares:
            totals[own] = totals[own].plus(cells[group]).plus(self._floors.get((own, group), Traffic()), -1)
        return totals

    async def zero(self, config: Configuration, ids: Collection[int]) -> None:
        self._used.update(own for own, each in (await self.read(config, ids)).items() if any(each))
        shares = _shares(config, ids)
        cells = await self._cells({group for _, group in shares})
        self._floors.update({(own, group): cells[group] for own, group in shares})
        await zero_traffic(self._switch, "rules", _indexes(ids))

    async def never_used(self, config: Configuration, refs: list[RuleRef]) -> list[RuleRef]:
        """Those that have counted no packet, and so have no states either."""
        in_sets = {own for members in list(config.registry.sets.values()) for own in members}
        ids = [ref.id for ref in refs if ref.id not in self._used and ref.id not in in_sets]
        cells = await self._switch.link.used_cells("rules", _indexes(ids)) if ids else ()
        unused = set(ids).difference(RuleCell.unpack(index).id for index in cells)
        return [ref for ref in refs if ref.id in unused]

    async def free(self, registry: Registry, ids: set[int]) -> None:
        """Give back those that no set in use needs, with their counters at zero for the next rules."""
        freed = registry.unneeded(registry.taken - ids)
        await zero_traffic(self._switch, "rules", _indexes(freed))
        registry.collect(registry.taken - freed)
        self._floors = {pair: floor for pair, floor in self._floors.items() if freed.isdisjoint(pair)}
        self._used -= freed

    async def counted(self) -> set[int]:
        """The ids that have counted packets, and that states may therefore use."""
        return {RuleCell.unpack(index).id for index in await self._switch.link.used_cells("rules")}


class Cells(NamedTuple):
    """A counter in which each owner, such as an address or an interface, has the same named cells."""

    counter: str
    layout: Callable[..., AddressCell | TrafficCell]
    places: Mapping[str, tuple[int, ...]]  # the layout's fields after the owner

    async def read(self, switch: Datapath, owners: Iterable[int]) -> dict[int, Counts]:
        wanted = {own: self._indexes(own) for own in owners}
        cells = await read_traffic(
            switch, self.counter, [at for each in wanted.values() for at in each.values()]
        )
        return {
            own: {name: dict(zip(_UNITS, cells[at], strict=True)) for name, at in indexes.items()}
            for own, indexes in wanted.items()
        }

    async def zero(self, switch: Datapath, owners: Iterable[int]) -> None:
        await zero_traffic(switch, self.counter, [at for own in owners for at in self._indexes(own).values()])

    def total(self, counts: Collection[Counts]) -> Counts:
        return {
            name: {unit: sum(each[name][unit] for each in counts) for unit in _UNITS} for name in self.places
        }

    def _indexes(self, owner: int) -> dict[str, int]:
        return {name: self.layout(owner, *rest).pack() for name, rest in self.places.items()}


ADDRESSES = Cells(
    COUNTER, AddressCell, {"In/Block": (0, 0), "In/Pass": (0, 1), "Out/Block": (1, 0), "Out/Pass": (1, 1)}
)


def _indexes(ids: Iterable[int]) -> list[int]:
    step, outbound = RuleCell(1, 0).pack(), RuleCell(0, 1).pack()
    return [own * step + side for own in ids for side in (0, outbound)]


def _shares(config: Configuration, ids: Collection[int]) -> list[tuple[int, int]]:
    """Each of the rules with each set that it is in."""
    wanted = set(ids)
    return [
        (own, group)
        for group, members in list(config.registry.sets.items())
        for own in wanted.intersection(members)
    ]
