"""`p4pf compile --explain`: the entries in words, each with its lines, and what skipping saves."""

import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice

from finsy.proto import p4r

from p4pf.cli.trace_tables import call, pairs
from p4pf.compiler.addresses import Family
from p4pf.compiler.diagnostics import printable
from p4pf.compiler.entries import Block, Change, Entry
from p4pf.compiler.explain.lookups import STAGES, FilterTables, Spared
from p4pf.compiler.explain.savings import SAMPLES, savings
from p4pf.compiler.explain.sources import Sources
from p4pf.compiler.frames import ETHER_TYPES
from p4pf.compiler.rules import Direction
from p4pf.compiler.tables.image import Image
from p4pf.compiler.tables.layout import GROUPS
from p4pf.controller.switch.encoding import encode
from p4pf.controller.switch.pipeline import Pipeline
from p4pf.replay.tracing.steps import Steps

_WIDTH, _BATCH = 100, 1024
_INTRODUCTION = """
Each rule has a bit in a group, in winning order. A group's tables give the rules that accept one field of
the packet. Those bitmaps are ANDed, and the lowest bit left wins. `uses` names the tables that a rule in
the bitmap still needs. Below, tables come in the order in which a packet meets them, and each entry is
KEY -> ACTION, then its lines: the rules that ask for that value or, if none does, those that take any.
Small tables are there twice, as copy 0 and 1, so that a change can be written into the one that is not in
force.
"""
# Both in the pipeline's order.
_CONTROLS = (
    *("ruleset", "ether_in", "scrub_in", "filter_in", "rdr_in", "nat_in"),
    *("scrub_out", "filter_out", "nat_out", "ether_out", "tally_in", "tally_out"),
)
_PURPOSES = {
    "ruleset": "puts the other entries in force",
    "frames": "what the `ether` rules say of a frame; the highest priority that matches wins",
    "scrubs": "the first scrub rule that matches",
    "plan": "by interface, how many groups there are, and which other tables are needed",
    "by_dst": "an index: by destination, the groups and shelves to search",
    "by_src": "an index: by source, the groups and shelves to search",
    "by_service": "an index: by protocol and port, the groups and shelves to search",
    "dst_classes": "the destination's class, which stands for the pf tables that hold it",
    "src_classes": "the source's class, which stands for the pf tables that hold it",
    "marks": "rules that leave a tag, an option or a translation even if another decides",
    "contexts": "from the marks that matched to a number for the tags and translations that result",
    **{f"group{number}": "rules that decide" for number in range(GROUPS)},
    "scope": "the rules for a family and an interface",
    "dst": "the rules that accept a destination",
    "src": "the rules that accept a source",
    "service": "the rules that accept a protocol and destination port, or ICMP type.code",
    "sport": "the rules that accept a source port",
    "shape": "the rules that accept a kind of packet; 0x400 is TCP, 0x80 SYN and 0x40 ACK",
    "dst_class": "the rules that accept the destination's class",
    "src_class": "the rules that accept the source's class",
    "context": "the rules that accept the tags and translations so far",
    "tos": "the rules that accept a type of service",
    "received": "the rules that accept the interface of arrival",
    "verdicts": "what the lowest bit left decides",
    "cuts": "the marks that come before a quick winner",
    "effects": "what the marks that matched add to a pass",
    "pools": "the addresses and ports that a rule translates to",
    "members": "the addresses of a pool that has several",
    "rule_tables": "the pf tables with counters that a rule names",
    "sources": "the counter slot of a source",
    "destinations": "the counter slot of a destination",
}
_SPARED = {
    Spared.UNTESTED: "no rule of the group tests that field",
    Spared.INDEX: "the index leaves the group out",
    Spared.WINNER: "the packet is settled before the group",
    Spared.EMPTY: "the group's bitmap is already empty",
    Spared.USES: "no rule still possible tests that field (`uses`)",
}


def lines(image: Image, with_entries: bool) -> Iterator[str]:
    # The entries of pf tables can be millions, so they are made only as they are printed.
    classes = {
        table.name: [block for _, block in table.entries(image.version.epoch) if isinstance(block, Block)]
        for table in image.classes.values()
    }
    others = [entry for entry in image.entries() if entry.table not in classes]
    counts = Counter(entry.table for entry in others)
    counts += {name: sum(block.size for block in blocks) for name, blocks in classes.items()}
    names = sorted(counts, key=_place)
    if with_entries:
        tables: dict[str, list[Entry]] = {}
        for entry in others:
            tables.setdefault(entry.table, []).append(entry)
        yield from _paragraph(_INTRODUCTION)
        listing = _Listing(image)
        for name in names:
            entries = tables.get(name) or (entry for block in classes[name] for entry in block.entries())
            yield from map(printable, listing.table(name, counts[name], entries))
        yield ""
    yield "Entries"
    yield from (_row(counts[name], name) for name in names)
    yield _row(counts.total(), "in all")
    filters = FilterTables(image, others)
    for direction in Direction:
        yield from _savings(filters, direction, counts)


def _place(table: str) -> list[int]:
    control, *rest = table.split(".")
    return [_CONTROLS.index(control), *(list(_PURPOSES).index(each) for each in rest if each in _PURPOSES)]


def _paragraph(text: str) -> list[str]:
    return textwrap.wrap(text.strip(), _WIDTH)


def _row(number: int, text: str) -> str:
    return f"{number:9}  {text}"


class _Listing:
    def __init__(self, image: Image) -> None:
        self._sources = Sources(image)
        self._pipeline = Pipeline.builtin()
        self._tables = {each.preamble.id: each for each in self._pipeline.p4info.tables}
        self._steps = {family: Steps(self._pipeline.p4info, family) for family in (4, 6)}
        self._group = ""

    def table(self, name: str, count: int, entries: Iterable[Entry]) -> Iterator[str]:
        control, _, last = name.rpartition(".")
        if control != self._group and (bits := list(self._sources.bits(control))):
            yield ""
            yield f"{control}: {_PURPOSES[control.partition('.')[2]]}"
            for shelf, bit, text in bits:
                yield f"  {f'shelf {shelf}, ' if bits[-1][0] else ''}bit {bit:<4} {text}"
        self._group = control
        yield ""
        yield f"{name}, {count} {'entry' if count == 1 else 'entries'}: {_PURPOSES[last]}"
        left = iter(entries)
        while some := list(islice(left, _BATCH)):
            pieces = encode(self._pipeline, ((Change.INSERT, each) for each in some), lambda: _BATCH)
            updates = (each for piece in pieces for each in p4r.WriteRequest.FromString(piece.data).updates)
            for entry, update in zip(some, updates, strict=True):
                yield from self._entry(entry, update.entity.table_entry)

    def _entry(self, entry: Entry, message: p4r.TableEntry) -> Iterator[str]:
        table = self._tables[message.table_id]
        keys = zip(table.match_fields, entry.match or (), strict=False)
        is_ipv6 = any(field.name.endswith("family") and key in (6, (6, 0xFF)) for field, key in keys)
        if entry.action == "judge" and entry.match:
            is_ipv6 = (ETHER_TYPES[Family.INET6], 0xFFFF) == entry.match[4]
        shown = self._steps[6 if is_ipv6 else 4].entry(table, message)
        key = pairs(shown["entry"]["match"]) if shown["entry"] else "default"
        priority = f", priority {entry.priority}" if entry.priority else ""
        source = self._sources.of(entry)
        yield f"  {key}{priority} -> {call(shown)}" + (f"  # {source}" if source else "")


def _savings(tables: FilterTables, direction: Direction, counts: Counter[str]) -> Iterator[str]:
    found = savings(tables, direction)
    prefixes = tuple(f"filter_{direction.value}.{each}" for each in ("group", "marks", "by_"))
    yield ""
    yield f"What skipping saves, {direction.value}bound"
    yield f"  Entries for {found.bits} bits (rules as expanded, marks and the default rule):"
    yield _row(sum(n for name, n in counts.items() if name.startswith(prefixes)), "in the groups and indexes")
    yield _row(
        found.ternary_entries, "in one ternary table: each bit's address and port prefixes, multiplied"
    )
    if not found.packets:
        yield "  No packet could be made from these rules, as when `set skip` covers every interface."
        return
    yield f"  Lookups in all for {found.packets} packets, each made from a deciding rule (up to {SAMPLES}):"
    yield _row(
        found.made + found.spared.total(),
        f"if each group looked up its scope, all {len(STAGES)} fields and its verdict (marks have none)",
    )
    yield from (_row(-found.spared[cause], text) for cause, text in _SPARED.items())
    yield _row(found.indexes, "more in the indexes")
    made = found.made + found.indexes
    yield _row(made, f"made in the groups and indexes, or {made / found.packets:.1f} for a packet")
    yield "  Rules that the controller's evaluator, which walks as pf does, looks at for the same packets:"
    yield _row(found.visited_without_skips, "without skip steps")
    yield _row(found.visited, "with skip steps")
