"""Skip steps over whole groups: one lookup says which groups have any rule for a packet's value."""

from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from p4pf.compiler.spans import Spans, merged
from p4pf.compiler.tables.groups import Lookups, Sieve
from p4pf.compiler.tables.layout import INDEX_ENTRIES, VALUE_STAGES, Stage
from p4pf.p4src.generated.layout import Part

_PARTS = {"dst": Part.BY_DST, "src": Part.BY_SRC, "service": Part.BY_SERVICE}
STAGES = tuple(stage for stage in VALUE_STAGES if stage.name in _PARTS)
_LEAST_SKIPPED = 1.5
"""Groups, on average. The lookup itself costs about as much as one group that can't match."""


class Index(NamedTuple):
    stage: Stage
    lookups: Lookups
    shelves: bool = False
    """Whether a result has a byte for each group, with its shelf. If not, it has a bit for each to search."""

    @property
    def part(self) -> Part:
        return _PARTS[self.stage.name]

    @property
    def searched(self) -> float:
        """The mean number of groups for the values that rules name."""
        return fmean(map(int.bit_count, self.lookups.results))


def best_index(groups: Sequence[Sieve]) -> Index | None:
    """By the parameter that skips the most, or none if none is worth its lookup."""
    if len(groups) <= _LEAST_SKIPPED + 1:
        return None
    best, most = None, len(groups) - _LEAST_SKIPPED
    for stage in STAGES:
        columns = [group.columns.get(stage.name, {None: 0}) for group in groups]
        # A group that takes any value is always searched, and any value that rules name has one to search.
        least = max(1, sum(None in column for column in columns))
        if least <= most and (best is None or least < most - 0.25):
            accepted: dict[Spans | None, int] = {}
            for number, column in enumerate(columns):
                union = None if None in column else merged(span for spans in column for span in spans)
                accepted[union] = accepted.get(union, 0) | 1 << number
            index = Index(stage, Lookups.of(stage, accepted))
            if len(index.lookups.results) <= INDEX_ENTRIES and index.searched <= most:
                best, most = index, index.searched
    return best
