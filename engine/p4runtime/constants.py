"""A table's `const entries`. p4c also makes a `switch` on an expression into a table that has some."""

from collections.abc import Iterator

from finsy.proto import p4i, p4r

from p4pf.engine.p4runtime.matches import Matches, to_bytes
from p4pf.engine.translate.layout import Json, KeyField, Lookup, Table
from p4pf.engine.translate.values import ones

_KINDS = p4i.MatchField.MatchType


def constant_entries(table: Table) -> Iterator[tuple[int, Json]]:
    """Each one's identity and its action. They need no P4Info, which leaves out the hidden tables.

    In the JSON the lowest priority wins. As P4Runtime has it, the first of N entries gets N, and the last 1.
    """
    fields = [
        p4i.MatchField(id=number, bitwidth=field.width, match_type=_KINDS.Value(field.kind.upper()))
        for number, field in enumerate(table.key, 1)
    ]
    matches = Matches(table, fields)
    sources = sorted(table.source.get("entries", []), key=lambda source: source["priority"])
    for rank, source in enumerate(sources):
        entry = p4r.TableEntry(priority=len(sources) - rank if table.lookup is Lookup.LIST else 0)
        parts = enumerate(zip(table.key, source["match_key"], strict=True), 1)
        if all(_add_match(entry, number, field, match) for number, (field, match) in parts):
            yield matches.encode(entry), source["action_entry"]


def _add_match(entry: p4r.TableEntry, number: int, field: KeyField, source: Json) -> bool:
    """Leaves out what matches everything. False if nothing can match."""
    full = ones(field.width)
    if field.kind == "range":
        low, high = (int(source[end], 16) & full for end in ("start", "end"))
        if (low, high) != (0, full):
            entry.match.add(
                field_id=number, range=p4r.FieldMatch.Range(low=to_bytes(low), high=to_bytes(high))
            )
        return low <= high
    mask = int(source["mask"], 16) & full if "mask" in source else full
    if field.kind == "lpm":
        mask ^= full >> source["prefix_length"]
    if mask:
        match = getattr(entry.match.add(field_id=number), field.kind)
        match.value = to_bytes(int(source["key"], 16) & mask)
        if field.kind == "lpm":
            match.prefix_len = source["prefix_length"]
        elif field.kind == "ternary":
            match.mask = to_bytes(mask)
    return True
