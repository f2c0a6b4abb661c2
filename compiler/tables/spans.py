"""Sets of numbers as sorted, disjoint, inclusive intervals, and their form as prefixes."""

from collections.abc import Iterable, Mapping
from functools import lru_cache

Spans = tuple[tuple[int, int], ...]
Prefixes = list[tuple[int, int]]
"""Values with their prefix lengths."""


def merged(intervals: Iterable[tuple[int, int]]) -> Spans:
    result: list[tuple[int, int]] = []
    for first, last in sorted(intervals):
        if result and first <= result[-1][1] + 1:
            result[-1] = result[-1][0], max(last, result[-1][1])
        elif first <= last:
            result.append((first, last))
    return tuple(result)


def complement(spans: Spans, width: int) -> Spans:
    starts = (0, *(last + 1 for _, last in spans))
    ends = (*(first - 1 for first, _ in spans), (1 << width) - 1)
    return tuple((first, last) for first, last in zip(starts, ends, strict=True) if first <= last)


def intersection(one: Spans | None, other: Spans | None) -> Spans | None:
    """None stands for every number."""
    if one is None or other is None or one is other:
        return other if one is None else one
    return tuple((max(a, c), min(b, d)) for a, b in one for c, d in other if a <= d and c <= b)


@lru_cache(maxsize=1024)
def runs(mask: int) -> Spans:
    """The positions of a mask's set bits."""
    return merged((bit, bit) for bit in range(mask.bit_length()) if mask >> bit & 1)


def prefixes(spans: Spans, width: int) -> Prefixes:
    """The fewest disjoint prefixes that cover exactly `spans`."""
    found = []
    for first, last in spans:
        while first <= last:
            free = (last - first + 1).bit_length() - 1
            if first:
                free = min(free, (first & -first).bit_length() - 1)
            found.append((first, width - free))
            first += 1 << free
    return found


def lpm_bitmaps(rules: Mapping[Spans | None, int], width: int, roots: Prefixes) -> list[tuple[int, int, int]]:
    """(value, length, bitmap) entries whose longest match gives the rules that accept a number.

    `rules` gives the bitmap of the rules that share each set. A miss stands for no rule. No entry is
    shorter than those in `roots`, which cover every number.
    """
    everywhere = 0
    flips = dict.fromkeys(roots, 0)
    for spans, bitmap in rules.items():
        cover, inverted = _cheaper_cover(spans, width)
        if inverted:
            everywhere |= bitmap
        for prefix in cover:
            flips[prefix] = flips.get(prefix, 0) | bitmap

    # A rule's own prefixes never nest, so on the way down the tree each flips its bit at most once.
    entries = []
    above: list[tuple[int, int]] = []
    for value, length in sorted(flips):
        while above and above[-1][0] <= value:
            above.pop()
        bitmap = (above[-1][1] if above else everywhere) ^ flips[value, length]
        if above or bitmap:
            entries.append((value, length, bitmap))
        above.append((value + (1 << width - length), bitmap))
    return entries


def _cheaper_cover(spans: Spans | None, width: int) -> tuple[Prefixes, bool]:
    """The prefixes of a set or, flagged True, of its complement if those are fewer."""
    if spans is None or spans == ((0, (1 << width) - 1),):
        return [], True
    direct = prefixes(spans, width)
    if len(direct) > 1:
        inverse = prefixes(complement(spans, width), width)
        if len(inverse) < len(direct):
            return inverse, True
    return direct, False
