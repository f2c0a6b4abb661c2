"""A table's entries in the process, by number and by identity.

It is not a dict, which takes twice the memory, and stops every thread for a tenth of a second when it grows
past a million.
"""

import array

import numpy as np
from numpy.typing import NDArray

from p4pf.common.protobuf import Matrix, Numbers, as_bytes

_FIRST_SLOTS = 64
_EMPTY, _REMOVED = 0, -1  # any other slot is the hash << 32 | 1 + the entry's number
_NUMBER = (1 << 32) - 1
_STEP = 1 << 16  # slots that move to a new index at a time


class Copy:
    """Entries never move, so that a scan sees each once. A vacant one is all zeros."""

    def __init__(self, size: int, identity: slice) -> None:
        self._size, self._identity = size, identity
        self.clear()

    def clear(self) -> None:
        self._data = bytearray()
        self._vacant = array.array("q")
        self._slots: Numbers = np.zeros(_FIRST_SLOTS, np.int64)  # open addressing
        self._taken = 0  # at least as many as are not empty

    def __len__(self) -> int:
        return len(self._data) // self._size - len(self._vacant)

    @property
    def rows(self) -> Matrix:
        """Nothing can be added while this is kept."""
        return np.frombuffer(self._data, np.uint8).reshape(-1, self._size)

    def entries(self, first: int, count: int = 1) -> bytes:
        return bytes(self._data[first * self._size : (first + count) * self._size])

    def hashes(self, entries: Matrix) -> Numbers:
        """Python's hash has a secret key."""
        return (
            np.fromiter(map(hash, as_bytes(entries[:, self._identity])), np.int64, len(entries)) >> 8
            & _NUMBER >> 1
        )

    def find(self, entries: Matrix, hashes: Numbers) -> Numbers:
        """The slot of each one's identity, or -1."""
        found, rows, at = np.full(len(entries), -1), np.arange(len(entries)), hashes
        while len(rows):
            at = at & len(self._slots) - 1
            slots = self._slots[at]
            going = slots != _EMPTY
            if len(alike := np.flatnonzero(going & (slots >> 32 == hashes[rows]))):
                held = self.rows[(slots[alike] & _NUMBER) - 1, self._identity]
                same = alike[(_limbs(held) == _limbs(entries[rows[alike], self._identity])).all(axis=1)]
                found[rows[same]], going[same] = at[same], False
            rows, at = rows[going], at[going] + 1
        return found

    def numbers(self, slots: Numbers) -> Numbers:
        return (self._slots[slots] & _NUMBER) - 1

    def next_number(self) -> int:
        """That an entry gets if it is added alone."""
        return self._vacant[-1] if self._vacant else len(self)

    def add(self, entries: Matrix, hashes: Numbers) -> None:
        """Their identities are new."""
        if 2 * (self._taken + len(entries)) > len(self._slots):
            self._rebuild(len(self) + len(entries))
        kept, used = max(len(self._vacant) - len(entries), 0), len(self._data) // self._size
        reused = np.array(self._vacant[kept:], np.int64)
        del self._vacant[kept:]
        self.rows[reused] = entries[: len(reused)]
        self._data += entries[len(reused) :].tobytes()
        numbers = np.concatenate([reused, np.arange(used, used + len(entries) - len(reused))])
        self._place(hashes << 32 | numbers + 1)

    def remove(self, slots: Numbers) -> None:
        numbers = self.numbers(slots)
        self.rows[numbers], self._slots[slots] = 0, _REMOVED
        self._vacant.frombytes(numbers.tobytes())
        if not self:
            self.clear()

    def restore(self, data: bytes | bytearray) -> None:
        """From what `entries` would give for all."""
        self.clear()
        self._data += data
        is_used = _limbs(self.rows)[:, 0] != 0
        self._vacant.frombytes(np.flatnonzero(~is_used).tobytes())
        self._rebuild(len(self))
        numbers = np.flatnonzero(is_used)
        for start in range(0, len(numbers), _STEP):
            some = numbers[start : start + _STEP]
            self._place(self.hashes(self.rows[some]) << 32 | some + 1)

    def _place(self, values: Numbers) -> None:
        self._taken += len(values)
        at = values >> 32
        while len(values):
            at = at & len(self._slots) - 1
            free = self._slots[at] <= _EMPTY
            self._slots[at[free]] = values[free]
            lost = self._slots[at] != values  # several may have wanted one slot
            values, at = values[lost], at[lost] + 1

    def _rebuild(self, count: int) -> None:
        old, self._taken = self._slots, 0
        self._slots = np.zeros(max(_FIRST_SLOTS, 1 << (3 * count).bit_length()), np.int64)
        for start in range(0, len(old), _STEP):
            some = old[start : start + _STEP]
            self._place(some[some > _EMPTY])


def _limbs(rows: Matrix) -> NDArray[np.uint64]:
    return rows.view(np.uint64)
