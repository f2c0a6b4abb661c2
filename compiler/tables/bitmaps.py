"""One field of many rules as a longest-prefix table of bitmaps."""

from collections.abc import Mapping

from p4pf.compiler.spans import Prefixes, Spans, complement, prefixes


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
