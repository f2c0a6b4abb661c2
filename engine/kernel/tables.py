"""Tables in the kernel. Each keeps a copy of its entries, from which it answers reads."""

import bisect
import ctypes
import errno
from abc import ABC, abstractmethod

import numpy as np

from p4pf.common import bpf
from p4pf.common.protobuf import Matrix, Numbers, as_bytes
from p4pf.engine.kernel.bell import SharedMemory
from p4pf.engine.kernel.copies import Copy
from p4pf.engine.native import Op, Outcome
from p4pf.engine.translate.layout import ENTRY_HEAD, Lookup, Table

_MARK = slice(4, 8)  # only the copy has it, since the metadata that it stands for ends with this process
_NO_ROOM = (-errno.ENOMEM, -errno.E2BIG, -errno.ENOSPC)


def _unmarked(entry: bytes) -> bytes:
    return entry[: _MARK.start] + bytes(4) + entry[_MARK.stop :]


class Entries(ABC):
    def __init__(self, table: Table, memory: SharedMemory, address: int) -> None:
        self._table = table
        self._memory = memory
        self._address = address
        self._size = 8 * table.stride
        self._identity = slice(8 * ENTRY_HEAD, 8 * (ENTRY_HEAD + table.identity_limbs))
        self._default_head = bytes(8)
        self._copy = Copy(self._size, self._identity)

    def run(self, op: int, body: bytes) -> Outcome | bytes:
        """As in commands.c. Bytes are the start of the answer."""
        if op == Op.SET_DEFAULT:
            self._memory.store(self._address, _unmarked(body))
            old, self._default_head = self._default_head, body[:8]
            return old
        if op == Op.GET_DEFAULT:
            entry = self._memory.load(self._address, self._size)
            return entry[: _MARK.start] + self._default_head[_MARK] + entry[_MARK.stop :]
        if op == Op.SCAN:
            found = self._copy.entries(int.from_bytes(body[:8], "little") - 1, (len(body) - 8) // self._size)
            return (len(found) // self._size).to_bytes(8, "little") + found
        row = np.frombuffer(body, np.uint8)[None]
        slots = self._copy.find(row, hashes := self._copy.hashes(row))
        if op == Op.INSERT:
            return Outcome.DUPLICATE if slots[0] >= 0 else self._insert(row, hashes)
        if slots[0] < 0:
            return Outcome.MISSING
        number = int(self._copy.numbers(slots)[0])
        old = self._copy.entries(number)
        if op == Op.SET_MARK:
            self._copy.rows[number, _MARK] = row[0, _MARK]
        elif op == Op.DELETE:
            self._remove(number)
            self._copy.remove(slots)
        elif op == Op.MODIFY:
            if not self._write(number, _unmarked(body), is_new=False):
                return Outcome.FULL
            self._copy.rows[number] = row[0]
        return old

    def _insert(self, row: Matrix, hashes: Numbers) -> Outcome | bytes:
        number = self._copy.next_number()
        if number == self._table.capacity or not self._write(number, _unmarked(row.tobytes()), is_new=True):
            return Outcome.FULL
        self._copy.add(row, hashes)
        return bytes(8)

    def inherit(self, entries: bytes | bytearray) -> None:
        """What an earlier process has written, in the order of their numbers."""
        self._copy.restore(entries)

    @abstractmethod
    def _write(self, number: int, entry: bytes, is_new: bool) -> bool:
        """Returns whether the kernel had the memory."""

    @abstractmethod
    def _remove(self, number: int) -> None: ...


class Mapped(Entries):
    """An exact or a prefix table. ebpf/tables.h has the keys."""

    def __init__(self, table: Table, memory: SharedMemory, address: int, descriptor: int) -> None:
        super().__init__(table, memory, address)
        self._descriptor = descriptor

    @staticmethod
    def slot_in(key: bytes, lookup: Lookup) -> int:
        return int.from_bytes(key[:8], "little") if lookup is Lookup.EXACT else int.from_bytes(key[4:8])

    def _key(self, entry: bytes) -> bytes:
        identity, slot = entry[self._identity], self._table.slot
        if self._table.lookup is Lookup.EXACT:
            return slot.to_bytes(8, "little") + identity
        key, free_bits = identity[:-8], int.from_bytes(identity[-8:], "little")
        return (32 + 8 * len(key) - free_bits).to_bytes(4, "little") + slot.to_bytes(4) + key[::-1]

    def _write(self, number: int, entry: bytes, is_new: bool) -> bool:
        result = bpf.library().bpf_map_update_elem(self._descriptor, self._key(entry), entry, 0)
        if result in _NO_ROOM:
            return False
        bpf.check(result)
        if not is_new:
            self._outwait_readers()
        return True

    def _remove(self, number: int) -> None:
        bpf.check(bpf.library().bpf_map_delete_elem(self._descriptor, self._key(self._copy.entries(number))))
        self._outwait_readers()

    def run_all(self, op: int, bodies: Matrix) -> int:
        """Runs commands of one kind and answers them in place, as far as that is sure to work.

        Returns how many it ran.
        """
        if op not in (Op.INSERT, Op.MODIFY, Op.DELETE):
            return 0
        slots = self._copy.find(bodies, hashes := self._copy.hashes(bodies))
        if ((slots < 0) != (op == Op.INSERT)).any() or self._has_repeats(bodies, hashes):
            return 0
        if op == Op.INSERT:
            done = self._write_all(bodies[: self._table.capacity - len(self._copy)], is_new=True)
            self._copy.add(bodies[:done], hashes[:done])
            bodies[:done, _MARK] = 0
            return done
        numbers = self._copy.numbers(slots)
        marks = self._copy.rows[numbers, _MARK]
        if op == Op.DELETE:
            done = self._batch("bpf_map_delete_batch", self._keys(bodies))
            self._outwait_readers()
            self._copy.remove(slots[:done])
        else:
            done = self._write_all(bodies, is_new=False)
            self._copy.rows[numbers[:done]] = bodies[:done]
        bodies[:done, _MARK] = marks[:done]
        return done

    def _has_repeats(self, entries: Matrix, hashes: Numbers) -> bool:
        if np.diff(np.sort(hashes)).all():
            return False
        return len(set(as_bytes(entries[:, self._identity]))) < len(entries)

    def _keys(self, entries: Matrix) -> Matrix:
        """As `_key`."""
        identities, limbs = entries[:, self._identity].view(np.uint64), self._table.key_limbs
        keys = np.empty((len(entries), 1 + limbs), np.uint64)
        if self._table.lookup is Lookup.EXACT:
            keys[:, 0], keys[:, 1:] = self._table.slot, identities
        else:
            longest = int.from_bytes(self._table.slot.to_bytes(4), "little") << 32 | 32 + 64 * limbs
            keys[:, 0] = np.uint64(longest) - identities[:, limbs]
            keys[:, 1:] = identities[:, limbs - 1 :: -1].byteswap()
        return keys.view(np.uint8)

    def _write_all(self, entries: Matrix, is_new: bool) -> int:
        keys, values = self._keys(entries), entries.copy()
        values[:, _MARK] = 0
        if is_new or self._table.lookup is Lookup.PREFIX:
            return self._batch("bpf_map_update_batch", keys, values)
        # In a batch, each would get the memory of the one replaced before it.
        update, outwait = bpf.library().bpf_map_update_elem, self._memory.outwait
        for done, (key, value) in enumerate(zip(as_bytes(keys), as_bytes(values), strict=True)):
            if update(self._descriptor, key, value, 0):
                return done
            outwait()
        return len(entries)

    def _batch(self, function: str, *arrays: Matrix) -> int:
        """Returns how many came before the first failure, whose cause shows when it is tried alone."""
        count = ctypes.c_uint32(total := len(arrays[0]))
        pointers = (each.ctypes.data for each in arrays)
        failed = getattr(bpf.library(), function)(self._descriptor, *pointers, ctypes.byref(count), None)
        return 0 if failed and count.value == total else count.value  # one that never began leaves the count

    def _outwait_readers(self) -> None:
        """A hash map gives a freed element's memory to the next one at once, even while a packet reads it."""
        if self._table.lookup is Lookup.EXACT:
            self._memory.outwait()


class Listed(Entries):
    """A table with priorities: a linked list in shared memory, whose entry 2 is our number 0."""

    _HEAD = -1

    def __init__(self, table: Table, memory: SharedMemory, address: int) -> None:
        super().__init__(table, memory, address)
        self._order: list[int] = []

    def find_entries(self) -> bytes:
        found = {}
        for _ in range(self._table.capacity):
            link = self._memory.load(self._place(self._order[-1] if self._order else self._HEAD) + 8, 8)
            if (number := int.from_bytes(link, "little") - 2) < 0:
                break
            entry = self._memory.load(self._place(number), self._size)
            found[number] = entry[:8] + bytes(8) + entry[16:]
            self._order.append(number)
        return b"".join(found.get(number, bytes(self._size)) for number in range(max(found, default=-1) + 1))

    def _place(self, number: int) -> int:
        return self._address + (number + 2) * self._size

    def _link_to(self, rank: int) -> bytes:
        return (self._order[rank] + 2 if rank < len(self._order) else 0).to_bytes(8, "little")

    def _relink(self, rank: int) -> None:
        self._memory.store(
            self._place(self._order[rank - 1] if rank else self._HEAD) + 8, self._link_to(rank)
        )

    def _rank_key(self, entry: bytes) -> int:
        return -int.from_bytes(entry[self._identity][-8:], "little")

    def _write(self, number: int, entry: bytes, is_new: bool) -> bool:
        if is_new:
            # Among equal priorities, the older entry stays ahead.
            wanted = self._rank_key(entry)
            rank = bisect.bisect(
                self._order, wanted, key=lambda each: self._rank_key(self._copy.entries(each))
            )
            self._order.insert(rank, number)
        else:
            rank = self._order.index(number)
        self._memory.store(self._place(number), entry[:8] + self._link_to(rank + 1) + entry[16:])
        self._relink(rank)
        return True

    def _remove(self, number: int) -> None:
        rank = self._order.index(number)
        del self._order[rank]
        self._relink(rank)
