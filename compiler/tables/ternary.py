"""First-match lists of ternary keys, in which finding the keys that overlap one takes no scan."""

import heapq
from collections.abc import Iterable, Iterator
from typing import Generic, TypeVar

T = TypeVar("T")
Key = tuple[int, int]
"""A value and a mask. The value has no bits outside the mask."""
ANY: Key = (0, 0)
_Buckets = dict[int, dict[T, int]]


class TooIntricate(Exception):
    """The budget is spent."""


class Budget:
    """Products of lists can grow without bound, even where the result is short."""

    def __init__(self, steps: int) -> None:
        self._left = steps

    def spend(self, steps: int) -> None:
        self._left -= steps
        if self._left < 0:
            raise TooIntricate


def meet(one: Key, other: Key) -> Key | None:
    return None if (one[0] ^ other[0]) & one[1] & other[1] else (one[0] | other[0], one[1] | other[1])


class FirstMatch(Generic[T]):
    """It grows at the top. Its last key is `ANY`, so every value has an answer."""

    def __init__(self, default: T, budget: Budget) -> None:
        self._budget = budget
        self._answers: dict[Key, T] = {}
        self._serial = 0
        self._views: dict[int, dict[int, _Buckets[Key]]] = {}
        """By mask, then by the part of it that some search had, then by those bits: keys, oldest first."""
        self._push(ANY, default)

    def __len__(self) -> int:
        return len(self._answers)

    def within(self, key: Key) -> list[tuple[Key, T]]:
        """The list as it is for the values in `key`, which is its last."""
        buckets = (self._view(mask, mask & key[1]).get(key[0] & mask) for mask in self._views)
        newest = (((-serial, own) for own, serial in reversed(each.items())) for each in buckets if each)
        found = []
        for _, own in heapq.merge(*newest):
            found.append(((own[0] | key[0], own[1] | key[1]), self._answers[own]))
            if not own[1] & ~key[1]:
                break
        self._budget.spend(len(self._views) + len(found))
        while len(found) > 1 and found[-2][1] == found[-1][1]:
            del found[-2]
        return found

    def overlay(self, entries: Iterable[tuple[Key, T | None]]) -> None:
        """Put a first-match list on top. Where that answers None, the old answer stays."""
        above = list(entries)
        while above and above[-1][1] is None:
            above.pop()
        parts = [self.within(key) if answer is None else [(key, answer)] for key, answer in above]
        for part in reversed(parts):
            for entry in reversed(part):
                self._push(*entry)

    def ranked(self) -> Iterator[tuple[Key, T, int]]:
        """From the bottom up, each with the least rank that puts it above those that it overlaps.

        So one key more or less seldom changes the ranks of others.
        """
        self._budget.spend(len(self._answers) * len(self._views))
        tops: dict[tuple[int, int, int], int] = {}
        for (value, mask), answer in self._answers.items():
            rank = 1 + max(tops.get((other, other & mask, other & value), -1) for other in self._views)
            for shared in {other & mask for other in self._views}:
                tops[mask, shared, value & shared] = max(rank, tops.get((mask, shared, value & shared), 0))
            yield (value, mask), answer, rank

    def _view(self, mask: int, shared: int) -> _Buckets[Key]:
        views = self._views[mask]
        if shared not in views:
            self._budget.spend(len(views[mask]))
            views[shared] = {}
            for bucket in views[mask].values():
                for key, serial in bucket.items():
                    views[shared].setdefault(key[0] & shared, {})[key] = serial
        return views[shared]

    def _push(self, key: Key, answer: T) -> None:
        value, mask = key
        for narrower in [each for each in self._views if not mask & ~each]:
            for hidden in list(self._view(narrower, mask).get(value, ())):
                self._remove(hidden)
        self._serial += 1
        self._answers[key] = answer
        for shared, buckets in self._views.setdefault(mask, {mask: {}}).items():
            buckets.setdefault(value & shared, {})[key] = self._serial
        self._budget.spend(len(self._views) + len(self._views[mask]))

    def _remove(self, key: Key) -> None:
        value, mask = key
        del self._answers[key]
        for shared, buckets in self._views[mask].items():
            del buckets[value & shared][key]
            if not buckets[value & shared]:
                del buckets[value & shared]
        if not self._views[mask][mask]:
            del self._views[mask]
