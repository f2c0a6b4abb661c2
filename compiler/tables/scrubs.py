"""Classic scrub rules as ternary entries."""

from collections.abc import Iterator
from itertools import product
from math import prod

from p4pf.compiler.diagnostics import ConfigError
from p4pf.compiler.entries import Entry
from p4pf.compiler.evaluator import AddressSet, Anchor, Configuration, RuleList, RuleRef
from p4pf.compiler.evaluator.criteria import EVERY_INTERFACE
from p4pf.compiler.evaluator.effects import effect_of
from p4pf.compiler.rules import Action, Direction
from p4pf.compiler.spans import Spans, complement, intersection, merged, points, prefixes, runs, table_spans
from p4pf.compiler.tables import layout
from p4pf.compiler.tables.boxes import ANYTHING, Box, Needs, address_set, address_span, boxes_of
from p4pf.p4src.generated.layout import FlowKind, RulesetOption

_Ternary = tuple[int, int]
_ANY: _Ternary = (0, 0)


def scrub_entries(configuration: Configuration, direction: Direction) -> list[Entry]:
    """Without the first key, which is the version."""
    if not configuration.ruleset_options & RulesetOption.SCRUB:
        return []
    edits = {(key, *[_ANY] * 8): (0, "set skip") for key in _ternaries(runs(configuration.skipped), 8)}
    for ref, box in _unfold(configuration, configuration.main, direction, ANYTHING):
        word = effect_of(ref.rule).sets if ref.rule.action is Action.SCRUB else 0
        for family in (4, 6):
            columns = _columns(configuration, box, family)
            if len(edits) + prod(map(len, columns)) > layout.SCRUBS:
                cause = f"the scrub rules need more than {layout.SCRUBS} entries on the switch"
                raise ConfigError.at(ref.rule.position, cause, "scrub by interface, not by large tables")
            for parts in product(*columns):
                edits.setdefault(tuple(key for part in parts for key in part), (word, str(ref.rule.position)))
    table = layout.scrub_table(direction)
    return [
        Entry(table, key, "normalize", (word,), layout.SCRUBS - place, origin)
        for place, (key, (word, origin)) in enumerate(edits.items())
    ]


def _unfold(
    configuration: Configuration, anchor: Anchor, direction: Direction, outer: Box
) -> Iterator[tuple[RuleRef, Box]]:
    for ref in anchor.lists[RuleList.SCRUB]:
        if ref.rule.tagged or ref.rule.probability is not None:
            raise ConfigError.at(ref.rule.position, "a scrub rule can't depend on a tag or on chance")
        for box in filter(None, map(outer.meet, boxes_of(configuration, ref, anchor.dialect, direction))):
            if ref.rule.anchor is None:
                yield ref, box
            for child in configuration.tree.called(ref.rule.anchor) if ref.rule.anchor else ():
                yield from _unfold(configuration, child, direction, box)


def _columns(configuration: Configuration, box: Box, family: int) -> list[list[tuple[_Ternary, ...]]]:
    """The alternatives for each key, or run of keys, in the P4 table's order."""
    interfaces = box.scope >> (0 if family == 4 else 256) & EVERY_INTERFACE
    kinds = [kind for kind in FlowKind if intersection(box.shape, ((kind << 8, kind << 8),))]
    return [
        [(key, (family, 0xFF)) for key in _ternaries(runs(interfaces), 8)],
        [(key,) for key in _ternaries(points(kinds) if box.shape else None, 8)],
        [((v >> 16, mask >> 16), (v & 0xFFFF, mask & 0xFFFF)) for v, mask in _ternaries(box.service, 24)],
        [(key,) for key in _ternaries(box.sport, 16)],
        [(key,) for key in _addresses(configuration, box.src, box.src_class, family)],
        [(key,) for key in _addresses(configuration, box.dst, box.dst_class, family)],
        [(key,) for key in _ternaries(box.tos, 8)],
    ]


def _ternaries(spans: Spans | None, width: int) -> list[_Ternary]:
    if spans is None:
        return [_ANY]
    return [(value, (1 << width) - (1 << width - length)) for value, length in prefixes(spans, width)]


def _addresses(
    configuration: Configuration, spans: Spans | None, needs: Needs, family: int
) -> list[_Ternary]:
    base = 0 if family == 4 else 1 << 128
    spans = intersection(spans, ((base, base + (1 << 128) - 1),))
    for name, wanted in needs:
        members = _members(address_set(configuration, name))
        spans = intersection(spans, members if wanted else complement(members, layout.ADDRESS_WIDTH))
    return _ternaries(tuple((first - base, last - base) for first, last in spans or ()), 128)


def _members(addresses: AddressSet) -> Spans:
    return merged(address_span(family, *span) for family in (4, 6) for span in table_spans(addresses, family))
