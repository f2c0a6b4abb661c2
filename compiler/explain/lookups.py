"""The lookups that a packet makes in the groups, and why it makes no others.

Mirrors p4src/stages/filter.p4 and filter_group.p4, for a fresh image. A test compares it with their traces.
"""

import enum
from collections import Counter
from collections.abc import Iterable

from p4pf.compiler.aligned import align
from p4pf.compiler.entries import Entry
from p4pf.compiler.evaluator import Descriptor
from p4pf.compiler.protocols import ICMP_OF, TCP
from p4pf.compiler.tables import layout
from p4pf.compiler.tables.boxes import FLAG_ORDER
from p4pf.compiler.tables.image import Image
from p4pf.compiler.tables.layout import CLASS_STAGES, VALUE_STAGES
from p4pf.p4src.generated.layout import Part, Uses

STAGES = sorted(VALUE_STAGES + CLASS_STAGES, key=lambda stage: stage.uses)
_WIDTHS = {stage.name: stage.width for stage in STAGES} | {"dst": 128, "src": 128, "scope": 8, "plan": 8}
_Params = tuple[int, ...]


class Spared(enum.Enum):
    """Why a table of a group is not looked up."""

    INDEX = enum.auto()
    WINNER = enum.auto()
    UNTESTED = enum.auto()
    EMPTY = enum.auto()
    USES = enum.auto()


class Walk:
    """One pass of one packet. Each table of each group is either in `made` or in `spared`."""

    def __init__(self, tables: "FilterTables", packet: Descriptor) -> None:
        self.made: list[str] = []
        self.indexes: list[str] = []
        self.spared: Counter[Spared] = Counter()
        self._tables, self._packet = tables, packet
        self._values = _values(tables.image, packet)
        self._classifier = tables.image.classifiers[packet.direction]
        self._copy = tables.image.version.bank << 1 | tables.image.version.phase
        if plan := self._find("plan", self._copy):
            self._filter(plan[0], Part(plan[1]))

    def _find(self, name: str, *exact: int) -> _Params | None:
        field = name.rpartition(".")[2].removeprefix("by_")
        family = (self._packet.family,) if field in ("scope", "dst", "src") else ()
        table = layout.filter_table(self._packet.direction, name)
        return self._tables.find(table, (*exact, *family), self._values.get(field, 0), _WIDTHS.get(field, 0))

    def _filter(self, count: int, parts: Part) -> None:
        groups, shelves = (1 << count) - 1, 0
        for index in self._classifier.base.arrangement.indexes:
            self.indexes.append(name := f"by_{index.stage.name}")
            among = self._find(name, self._copy >> 1) or (0xFF, 0)
            groups, shelves = groups & among[0], shelves | among[1]
        named = groups
        if Part.MARKS in parts:
            self._values["context"] = self._packet.tag
            marks, _ = self._group("marks", 0)
            if Part.CONTEXT in parts:
                context = self._find("contexts", self._copy, marks)
                groups, self._values["context"] = (groups, context[0]) if context else (0, 0)
        for number in range(count):
            if groups >> number & 1:
                groups &= self._search(f"group{number}", shelves >> 8 * number & 0xFF)
            else:
                self.spared[Spared.WINNER if named >> number & 1 else Spared.INDEX] += len(STAGES) + 2

    def _search(self, name: str, shelf: int) -> int:
        """Returns the groups that may still hold the winner."""
        possible, key = self._group(name, shelf)
        if not possible:
            self.spared[Spared.EMPTY] += 1
            return 0xFF
        self.made.append(f"{name}.verdicts")
        verdict = self._find(f"{name}.verdicts", key, possible & -possible)
        assert verdict
        return verdict[-1]

    def _group(self, name: str, shelf: int) -> tuple[int, int]:
        """Returns the rules that match, and the first key of the group's tables."""
        self.made.append(f"{name}.scope")
        possible, key, uses = self._find(f"{name}.scope", shelf | self._copy) or (0, 0, 0)
        stopped = False
        for stage in STAGES:
            # The stages after `shape` are rare, so the pipeline does not look at the bitmap between them.
            stopped = stopped or (not possible and stage.uses <= Uses.SHAPE)
            table = f"{name}.{stage.name}"
            if uses & stage.uses and not stopped:
                self.made.append(table)
                rules, still = self._find(table, key) or (0, uses)
                possible, uses = possible & rules, uses & still
            elif layout.filter_table(self._packet.direction, table) not in self._tables.filled:
                self.spared[Spared.UNTESTED] += 1
            else:
                self.spared[Spared.USES if possible else Spared.EMPTY] += 1
        return possible, key


class FilterTables:
    """The exact and LPM tables of the filter, but for those of the classes."""

    def __init__(self, image: Image, entries: Iterable[Entry]) -> None:
        self.image = image
        self._entries: dict[tuple[str, _Params], dict[tuple[int, int], _Params]] = {}
        for table, match, _, params, *_ in entries:
            if match and table.startswith("filter_"):
                exact = tuple(each for each in match if isinstance(each, int))
                prefix = match[-1] if isinstance(match[-1], tuple) else (0, 0)
                self._entries.setdefault((table, exact), {})[prefix] = params
        self.filled = {table for table, _ in self._entries}

    def find(self, table: str, exact: _Params, value: int, width: int) -> _Params | None:
        entries = self._entries.get((table, exact), {})
        prefixes = ((value >> spare << spare, width - spare) for spare in range(width + 1))
        return next((entries[each] for each in prefixes if each in entries), None)


def _values(image: Image, packet: Descriptor) -> dict[str, int]:
    """The last key of each table."""
    detail = packet.icmp_type << 8 | packet.icmp_code if packet.proto in ICMP_OF.values() else packet.dport
    flags = sum(1 << place for place, flag in enumerate(FLAG_ORDER) if packet.tcp_flags & flag)
    values = {
        "plan": packet.interface,
        "scope": packet.interface,
        "service": packet.proto << 16 | detail,
        "sport": packet.sport,
        "shape": (packet.proto == TCP) << 10 | packet.kind << 8 | flags,
        "tos": packet.tos,
        "received": packet.received_on,
    }
    for end, address in (("dst", packet.dst), ("src", packet.src)):
        classes = image.classes[packet.direction, end].classes
        facts = {name for name, each in classes.sets.items() if each.contains(packet.family, address)}
        values[f"{end}_class"] = next((number for number, own in classes.facts.items() if own == facts), 0)
        values[end] = align(packet.family, address)
    return values
