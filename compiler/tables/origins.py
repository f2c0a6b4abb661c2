"""The lines of pf.conf behind an entry, as the text of its metadata."""

from collections.abc import Iterable, Iterator, Mapping

from p4pf.compiler.diagnostics import Position
from p4pf.compiler.spans import points

LABELLED_RULES = 256
"""Bitmaps name their lines in a group of up to so many rules. In a larger one, only the verdicts do:
a line that is added at the top would have every entry written again."""
_MOST_RUNS = 12


def lines_of(positions: Iterable[Position]) -> str:
    """Such as `pf.conf:3,5-7 more.conf:1`."""
    lines: dict[str, list[int]] = {}
    for each in positions:
        lines.setdefault(each.file, []).extend([each.line] if each.line else [])
    return " ".join(f"{file}:{_runs(numbers)}" if numbers else file for file, numbers in lines.items())


def _runs(numbers: list[int]) -> str:
    runs = [f"{first}-{last}" if last > first else str(first) for first, last in points(numbers)]
    return ",".join(runs[:_MOST_RUNS] + ["..."] * (len(runs) > _MOST_RUNS))


def lines_in(bitmap: int, positions: Mapping[int, Position]) -> str:
    return lines_of(positions[bit] for bit in bits_of(bitmap) if bit in positions)


def bits_of(bitmap: int) -> Iterator[int]:
    while bitmap:
        yield (bitmap & -bitmap).bit_length() - 1
        bitmap &= bitmap - 1
