"""Many prefixes at once, as arrays of keys. A key sorts just before the keys of the prefixes inside it.

numpy keeps the GIL while it concatenates strings or indexes them by a mask: use `joined` and `compress`.
"""

from collections.abc import Collection, Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

KEY = np.dtype("S18")
"""The family, the address with its first bit at the top of 16 bytes, and the length."""
Keys = NDArray[np.bytes_]
NO_KEYS: Keys = np.empty(0, KEY)

_HOST_BITS = np.array([list(((1 << 128 - n) - 1).to_bytes(16)) for n in range(129)], np.uint8)

Code = int
"""One key, as the number that its bytes spell."""
NETWORK_BITS = [-1 << 136 - length for length in range(129)]
"""For each length, the bits of a code that a prefix shares with all that is inside it."""


def code_of(family: int, value: int, length: int) -> Code:
    return family << 136 | value << (104 if family == 4 else 8) | length


def from_codes(codes: Iterable[Code]) -> Keys:
    return np.frombuffer(b"".join([code.to_bytes(KEY.itemsize) for code in codes]), KEY)


def to_codes(keys: Keys) -> list[Code]:
    # As a string, the key of a /0 would lose its trailing zeros.
    return list(map(int.from_bytes, keys.view("V18").tolist()))


def pairs(keys: Keys, values: NDArray[Any]) -> Iterator[tuple[Code, Any]]:
    """Each key's code and value. Few of them are objects at a time."""
    for start in range(0, len(keys), 4096):
        part = slice(start, start + 4096)
        yield from zip(to_codes(keys[part]), values[part].tolist(), strict=True)


def common(codes: Collection[Code], keys: Keys) -> list[Code]:
    """The codes that are among sorted keys."""
    if len(keys) <= len(codes):
        return [code for code in to_codes(keys) if code in codes]
    own = from_codes(codes)
    return to_codes(own[among(own, keys)]) if codes else []


def rows(keys: Keys) -> NDArray[np.uint8]:
    """Each key's bytes."""
    return np.ascontiguousarray(keys).view(np.uint8).reshape(-1, KEY.itemsize)


def joined(parts: Iterable[Keys]) -> Keys:
    return np.concatenate([rows(part) for part in (NO_KEYS, *parts)]).view(KEY).ravel()


def are_hosts(keys: Keys) -> NDArray[np.bool_]:
    cells = rows(keys)
    found: NDArray[np.bool_] = cells[:, 17] == np.where(cells[:, 0] == 4, np.uint8(32), np.uint8(128))
    return found


def masked(keys: Keys, lengths: NDArray[np.uint8]) -> Keys:
    """The prefix of each length that has the same first bits."""
    cells = rows(keys).copy()
    cells[:, 1:17] &= ~_HOST_BITS.take(lengths, axis=0)
    cells[:, 17] = lengths
    return cells.view(KEY).ravel()


def ascend(keys: Keys) -> bool:
    """Whether they are sorted and distinct."""
    return bool((keys[1:] > keys[:-1]).all())


def order(keys: Keys, longest_first: bool = False) -> NDArray[np.intp]:
    """A stable argsort. An IPv4 prefix and its place fit one word, and words sort far quicker."""
    cells = rows(keys)
    if longest_first:
        cells = cells.copy()
        cells[:, 17] = np.where(cells[:, 0] == 4, np.uint8(32), np.uint8(128)) - cells[:, 17]
        keys = cells.view(KEY).ravel()
    four, six = np.flatnonzero(cells[:, 0] == 4), np.flatnonzero(cells[:, 0] != 4)
    addresses = cells[:, 1:5].view(">u4")[four, 0].astype(np.uint64)
    words = addresses << 32 | cells[four, 17].astype(np.uint64) << 26 | four.astype(np.uint64)
    words.sort()
    places = (words & (1 << 26) - 1).astype(np.intp)
    return np.concatenate([places, six[np.argsort(keys[six], kind="stable")]])


def union(*parts: Keys) -> Keys:
    """Sorted and distinct. It is quickest if each part is sorted."""
    keys = np.sort(joined(parts), kind="stable")
    return keys.compress(np.append(True, keys[1:] != keys[:-1])) if len(keys) else keys


def among(keys: Keys, held: Keys) -> NDArray[np.bool_]:
    """Which of `keys` are in `held`, which is sorted."""
    if not len(held):
        return np.zeros(len(keys), np.bool_)
    found: NDArray[np.bool_] = held[np.searchsorted(held, keys).clip(max=len(held) - 1)] == keys
    return found


def without(held: Keys, others: Keys) -> Keys:
    """Those of `held` that are not among `others`. Both are sorted."""
    return held.compress(~among(held, others))


def ends(keys: Keys) -> Keys:
    """For each, what sorts after every key inside it, and before any later one."""
    last = rows(keys).copy()
    last[:, 1:17] |= _HOST_BITS.take(last[:, 17], axis=0)
    last[:, 17] = 0xFF
    return last.view(KEY).ravel()


def inside(held: Keys, outer: Keys) -> Keys:
    """Those of `held` that are at or inside any of `outer`. Both are sorted."""
    if not len(held) or not len(outer):
        return NO_KEYS
    stops = np.maximum.accumulate(np.searchsorted(held, ends(outer)))
    starts = np.maximum(np.searchsorted(held, outer), np.append(0, stops[:-1]))
    counts = stops - starts
    found: Keys = held[np.repeat(starts - np.cumsum(counts) + counts, counts) + np.arange(counts.sum())]
    return found
