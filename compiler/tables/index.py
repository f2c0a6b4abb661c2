"""Skip steps over whole groups: one lookup says which groups have any rule for a packet's value."""

from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import NamedTuple

from p4pf.compiler.spans import Spans, merged
from p4pf.compiler.tables.groups import Group, stage_lookups
from p4pf.compiler.tables.layout import INDEX_ENTRIES, INDEX_WIDTH, VALUE_STAGES, Stage
from p4pf.p4src.generated.layout import Part

_PARTS = {"dst": Part.BY_DST, "src": Part.BY_SRC, "service": Part.BY_SERVICE}
_LEAST_SKIPPED = 1.5
"""Groups, on average. The lookup itself costs about as much as one group that can't match."""


class Index(NamedTuple):
    part: Part = Part(0)
    lookups: Sequence[tuple[tuple[int, int], int]] = ()
    """Prefixes, each with a bit for the groups to search."""

    @property
    def searched(self) -> float:
        """The mean number of groups for the values that rules name."""
        return fmean(groups.bit_count() for _, groups in self.lookups)


def best_index(groups: Sequence[Group]) -> Index:
    """By the parameter that skips the most, or none if none is worth its lookup."""
    if len(groups) <= _LEAST_SKIPPED + 1:
        return Index()
    indexes = (
        Index(_PARTS[stage.name], list(_lookups(groups, stage)))
        for stage in VALUE_STAGES
        if stage.name in _PARTS
    )
    useful = (
        each
        for each in indexes
        if len(each.lookups) <= INDEX_ENTRIES and each.searched <= len(groups) - _LEAST_SKIPPED
    )
    return min(useful, key=lambda each: each.searched, default=Index())


def _lookups(groups: Sequence[Group], stage: Stage) -> Iterator[tuple[tuple[int, int], int]]:
    accepted: dict[Spans | None, int] = {}
    for number, group in enumerate(groups):
        sets = {getattr(box, stage.name) for box in group.boxes.values()}
        union = None if None in sets else merged(span for spans in sets for span in spans)
        accepted[union] = accepted.get(union, 0) | 1 << number
    for key, bitmap in stage_lookups(stage, accepted):
        match key:
            case int(family), (value, length):
                yield (family << 128 | value, 8 + length), bitmap
            case [(value, length)]:
                yield (value << INDEX_WIDTH - stage.width, length), bitmap
