"""A number for each of up to millions of prefixes. A changed copy costs about what has changed.

A map is a few layers of sorted arrays, each far smaller than the one below, under a dict of the latest
changes. The uppermost mention of a prefix counts, and the value `absent` there hides those below.
Questions about a few prefixes use `bisect`: numpy's search gives up the GIL, and then waits to get it back.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator, Mapping
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from p4pf.compiler import prefix_keys
from p4pf.compiler.prefix_keys import KEY, NETWORK_BITS, NO_KEYS, Code, Keys

V = TypeVar("V", bound=np.generic)

FEW = 16
"""So many prefixes are quicker one by one."""
RECENT = 256
"""The most that the dict holds."""
RATIO = 32
"""A layer is at least so many times the size of the one above it."""
_STEPS = 64


class _Layer:
    __slots__ = ("keys", "outer", "values")

    def __init__(self, keys: Keys, values: NDArray[Any], searched: bool = False) -> None:
        self.keys, self.values = keys, values
        self.outer: _Layer | None = None
        """Those with another inside. If the key before an address is not around it, only these can be."""
        if searched and len(wide := np.flatnonzero(~prefix_keys.are_hosts(keys[:-1]))):
            wide = wide[keys[wide + 1] < prefix_keys.ends(keys[wide])]
            self.outer = _Layer(keys[wide], values[wide], True) if len(wide) else None

    def before(self, code: Code) -> tuple[Code, int]:
        """The last key that is not above a code, and its place. Without one, the code is 0."""
        place = bisect_right(self.keys, code.to_bytes(KEY.itemsize)) - 1
        return (int.from_bytes(self.keys.item(place).ljust(KEY.itemsize, b"\0")) if place >= 0 else 0), place

    def find(self, keys: Keys) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
        """Where each key belongs, and whether it is there."""
        if len(keys) == len(self.keys) and (same := keys == self.keys).all():
            return np.arange(len(keys)), same
        places = np.searchsorted(self.keys, keys)
        return places, self.keys.take(places, mode="clip") == keys

    def under(self, keys: Keys, values: NDArray[Any]) -> tuple[Keys, NDArray[Any]]:
        """Its arrays, with other sorted ones laid over them."""
        places, there = self.find(keys)
        new = ~there
        places += np.cumsum(new) - new
        own = np.ones(len(self.keys) + np.count_nonzero(new), np.bool_)
        own[places[new]] = False
        all_keys, all_values = np.empty(len(own), KEY), np.empty(len(own), values.dtype)
        kept = np.flatnonzero(own)
        all_keys[kept], all_values[kept] = self.keys, self.values
        all_keys[places], all_values[places] = keys, values
        return all_keys, all_values


class _Step:
    """One small change. Maps that remember the same step differ only by those after it."""

    __slots__ = ("codes",)

    def __init__(self, codes: tuple[Code, ...] = ()) -> None:
        self.codes = codes


class PrefixMap(Generic[V]):
    """Immutable. `longest` and `around` need one that is `searched`."""

    __slots__ = ("_dtype", "_layers", "_lengths", "_recent", "_searched", "_size", "_steps", "_top", "absent")

    def __init__(self, absent: V, searched: bool = False) -> None:
        self.absent: Any = absent.item()
        self._dtype, self._searched = absent.dtype, searched
        self._layers: tuple[_Layer, ...] = ()
        """The uppermost first. None is empty."""
        self._recent: Mapping[Code, Any] = {}
        self._lengths: Mapping[int, list[int]] = {}
        """Those in `_recent` for each family, the longest first."""
        self._top: _Layer | None = None
        self._size = 0
        self._steps: tuple[_Step, ...] = (_Step(),)

    def __len__(self) -> int:
        return self._size

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, PrefixMap) or len(self) != len(other):
            return False
        return self is other or not len(self.since(other)[0])

    def __hash__(self) -> int:
        return self._size

    def items(self) -> Iterator[tuple[Code, Any]]:
        """In order."""
        if self._layers:
            return prefix_keys.pairs(*self.arrays())
        return (item for item in sorted(self._recent.items()) if item[1] != self.absent)

    def get(self, code: Code) -> Any:
        if code in self._recent:
            return self._recent[code]
        for layer in self._layers:
            found, place = layer.before(code)
            if found == code:
                return layer.values.item(place)
        return self.absent

    def longest(self, code: Code) -> tuple[Code, float]:
        """The longest prefix at or around one, and its value, which is `absent` if there is none."""
        while True:
            best, value, own = 0, self.absent, code & 0xFF
            for length in self._lengths.get(code >> 136, ()):
                if length <= own and (found := code & NETWORK_BITS[length] | length) in self._recent:
                    best, value = found, self._recent[found]
                    break
            layer: _Layer | None
            for layer in self._layers:
                while layer:
                    found, place = layer.before(code)
                    if found <= best:
                        break
                    if not (found ^ code) & NETWORK_BITS[found & 0xFF]:
                        best, value = found, layer.values.item(place)
                        break
                    layer = layer.outer
            if value != self.absent or not (length := best & 0xFF):
                return best, value
            code = best & NETWORK_BITS[length - 1] | length - 1

    def _stack(self) -> tuple[_Layer, ...]:
        """The layers, with the dict as one more."""
        if self._recent and self._top is None:
            self._top = _Layer(*self._sorted(self._recent), self._searched)
        return (self._top, *self._layers) if self._top else self._layers

    def _sorted(self, items: Mapping[Code, Any]) -> tuple[Keys, NDArray[V]]:
        codes = sorted(items)
        return prefix_keys.from_codes(codes), np.array([items[code] for code in codes], self._dtype)

    def arrays(self) -> tuple[Keys, NDArray[V]]:
        """All keys, in order, and their values."""
        if len(self._layers) == 1 and not self._recent:
            return self._layers[0].keys, self._layers[0].values
        keys, values = NO_KEYS, np.empty(0, self._dtype)
        for layer in self._stack():
            keys, values = layer.under(keys, values) if len(keys) else (layer.keys, layer.values)
        return self._present(keys, values)

    def _present(self, keys: Keys, values: NDArray[V]) -> tuple[Keys, NDArray[V]]:
        present = values != self.absent
        return (keys, values) if present.all() else (keys.compress(present), values[present])

    def at(self, keys: Keys) -> NDArray[V]:
        """`get`, for each. It is quickest if they are sorted."""
        if len(keys) <= FEW:
            return np.array([self.get(code) for code in prefix_keys.to_codes(keys)], self._dtype)
        values = np.full(len(keys), self.absent, self._dtype)
        for layer in reversed(self._stack()):
            places, there = layer.find(keys)
            values[there] = layer.values[places[there]]
        return values

    def around(self, keys: Keys) -> NDArray[V]:
        """The value of `longest`, for each."""
        if len(keys) <= FEW:
            return np.array([self.longest(code)[1] for code in prefix_keys.to_codes(keys)], self._dtype)
        values, lengths = np.full(len(keys), self.absent, self._dtype), np.full(len(keys), -1, np.int16)
        layer: _Layer | None
        for layer in self._stack():
            rest = np.arange(len(keys))
            while layer and len(rest):
                asked = keys[rest]
                places = np.searchsorted(layer.keys, asked, "right") - 1
                found = layer.keys[places]
                length = prefix_keys.rows(found)[:, 17]
                hit = (places >= 0) & (asked < prefix_keys.ends(found))
                better = hit & (length > lengths[rest])
                values[rest[better]], lengths[rest[better]] = layer.values[places[better]], length[better]
                rest, layer = rest[~hit], layer.outer
        if len(hidden := np.flatnonzero((values == self.absent) & (lengths > 0))):
            values[hidden] = self.around(
                prefix_keys.masked(keys[hidden], (lengths[hidden] - 1).astype(np.uint8))
            )
        return values

    def inside(self, outer: Keys) -> Keys:
        """Its keys at or inside any of these, which are sorted."""
        if prefix_keys.are_hosts(outer).all():
            keys = outer
        else:
            keys = prefix_keys.union(*(prefix_keys.inside(layer.keys, outer) for layer in self._stack()))
        return self._present(keys, self.at(keys))[0]

    def since(self, old: PrefixMap[V]) -> tuple[Keys, NDArray[V]]:
        """What `old.updated` takes to give this map."""
        if (codes := self._touched(old)) is not None:
            return self._sorted({code: now for code in codes if (now := self.get(code)) != old.get(code)})
        if shared := [layer for layer in self._layers if layer in old._layers]:
            others = (layer.keys for layer in (*self._stack(), *old._stack()) if layer not in shared)
            keys = prefix_keys.union(*others)
            now, before = self.at(keys), old.at(keys)
        else:
            keys, now, before = side_by_side(self.arrays(), old.arrays(), self.absent)
        differ = now != before
        return keys.compress(differ), now[differ]

    def _touched(self, other: PrefixMap[V]) -> set[Code] | None:
        """All that the two may differ in, if that is known to be little."""
        for own in range(len(self._steps), 0, -1):
            if (step := self._steps[own - 1]) in other._steps:
                after = *self._steps[own:], *other._steps[other._steps.index(step) + 1 :]
                codes = {code for each in after for code in each.codes}
                return codes if len(codes) <= 4 * RECENT else None
        return None if self._layers or other._layers else {*self._recent, *other._recent}

    def with_items(self, items: Mapping[Code, Any]) -> PrefixMap[V]:
        """A copy with new values for some prefixes. The value `absent` removes one."""
        if len(items) > RECENT:
            return self.updated(*self._sorted(items))
        if not items:
            return self
        absent, recent = self.absent, {**self._recent, **items}
        result = self._copy()
        result._size += sum((value != absent) - (self.get(code) != absent) for code, value in items.items())
        result._steps = (*self._steps[-_STEPS:], _Step(tuple(items)))
        if len(recent) > RECENT:
            result._layers = self._pushed(self._layers, *self._sorted(recent))
            return result
        lengths = dict(self._lengths)
        for code in items if self._searched else ():
            if code & 0xFF not in (known := lengths.get(code >> 136, [])):
                lengths[code >> 136] = sorted([*known, code & 0xFF], reverse=True)
        result._recent, result._lengths = recent, lengths
        return result

    def updated(self, keys: Keys, values: NDArray[V]) -> PrefixMap[V]:
        """As `with_items`. The keys are sorted and distinct."""
        if len(keys) <= RECENT:
            return self.with_items(dict(prefix_keys.pairs(keys, values)))
        result = self._copy()
        result._steps = (_Step(),)
        layers = self._pushed(self._layers, *self._sorted(self._recent)) if self._recent else self._layers
        result._layers = self._pushed(layers, keys, values)
        if len(result._layers) > 1:
            result._size += int((values != self.absent).sum() - (self.at(keys) != self.absent).sum())
        else:
            result._size = sum(len(layer.keys) for layer in result._layers)
        return result

    def _copy(self) -> PrefixMap[V]:
        """Of the layers and the size."""
        result: PrefixMap[V] = PrefixMap(self._dtype.type(self.absent), self._searched)
        result._layers, result._size = self._layers, self._size
        return result

    def _pushed(self, layers: tuple[_Layer, ...], keys: Keys, values: NDArray[V]) -> tuple[_Layer, ...]:
        while layers and len(layers[0].keys) < RATIO * len(keys):
            keys, values = layers[0].under(keys, values)
            layers = layers[1:]
        if not layers:
            keys, values = self._present(keys, values)
        return (_Layer(keys, values, self._searched), *layers) if len(keys) else layers


def side_by_side(
    first: tuple[Keys, NDArray[V]], second: tuple[Keys, NDArray[V]], absent: float
) -> tuple[Keys, NDArray[V], NDArray[V]]:
    """The union of two sorted arrays of keys, with the value that each has in the one and in the other."""
    keys, count = prefix_keys.joined([first[0], second[0]]), len(first[0])
    order = np.argsort(keys, kind="stable")  # which merges sorted runs in linear time
    keys = keys[order]
    fresh = np.ones(len(keys), np.bool_)
    fresh[1:] = keys[1:] != keys[:-1]
    places = np.cumsum(fresh) - 1
    keys = keys.compress(fresh)
    one, other = np.full((2, len(keys)), absent, first[1].dtype)
    one[places[order < count]], other[places[order >= count]] = first[1], second[1]
    return keys, one, other
