"""Choosing ids and bits that no packet under the old rules can meet."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import count
from typing import TypeVar

from p4pf.compiler.tables.layout import GROUP_RULES, NoRoom

_Item = TypeVar("_Item", bound=Hashable)
_STRIDE = 4


def renumber(old: Mapping[_Item, int], wanted: Iterable[_Item], first: int) -> dict[_Item, int]:
    """Items keep their numbers. A new one gets the lowest that no old item has, wanted or not."""
    taken = set(old.values())
    free = (number for number in count(first) if number not in taken)
    return {item: old[item] if item in old else next(free) for item in dict.fromkeys(wanted)}


def place_in_order(old: Mapping[_Item, int], wanted: Sequence[_Item]) -> list[int]:
    """Ascending bits for `wanted`. Items stay where they are unless their neighbors need the room."""
    bits: list[int | None] = []
    last = -1
    for item in wanted:
        stays = old.get(item, -1) > last
        last = old[item] if stays else last
        bits.append(last if stays else None)
    taken = set(old.values())
    while None in bits:
        _fill_gap(bits, bits.index(None), taken)
    return [bit for bit in bits if bit is not None]


def _fill_gap(bits: list[int | None], start: int, taken: set[int]) -> None:
    end, reach = start + 1, 0
    while True:
        while end < len(bits) and bits[end] is None:
            end += 1
        below, above = bits[start - 1] if start else None, bits[end] if end < len(bits) else None
        window = range(0 if below is None else below + 1, GROUP_RULES if above is None else above)
        free = [bit for bit in window if bit not in taken]
        whole = below is None and above is None
        # Once neighbors have to move, leave room enough that they needn't move again soon.
        if len(free) >= (end - start) * (_STRIDE if reach and not whole else 1):
            break
        if whole:
            raise NoRoom
        reach = 2 * reach or 1
        start, end = max(0, start - reach), min(len(bits), end + reach)

    # At an open end, stay near the neighbor: the next item is likely to come on the same side.
    stride = len(free) // (end - start)
    if below is None or above is None:
        stride = min(stride, _STRIDE)
    spare = len(free) - stride * (end - start)
    offset = spare // 2 if (below is None) == (above is None) else spare if below is None else 0
    bits[start:end] = free[offset + stride // 2 :: stride][: end - start]
