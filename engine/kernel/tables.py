"""Tables in the kernel. Each keeps a copy of its entries, from which it answers reads."""

import bisect
import errno
from abc import ABC, abstractmethod

from p4pf.common import bpf
from p4pf.engine.kernel.bell import SharedMemory
from p4pf.engine.native import Op, Outcome
from p4pf.engine.translate.layout import ENTRY_HEAD, Lookup, Table


class Entries(ABC):
    def __init__(self, table: Table, memory: SharedMemory, address: int) -> None:
        self._table = table
        self._memory = memory
        self._address = address
        self._size = 8 * table.stride
        self._identity = slice(8 * ENTRY_HEAD, 8 * (ENTRY_HEAD + table.identity_limbs))
        self._numbers: dict[bytes, int] = {}  # by identity
        self._entries: list[bytes] = []  # they never move, so that a scan sees each once
        self._vacant: list[int] = []

    def run(self, op: int, body: bytes) -> Outcome | bytes:
        """As in commands.c. Bytes are the start of the answer."""
        if op == Op.SET_DEFAULT:
            self._memory.store(self._address, body)
            return Outcome.DONE
        if op == Op.GET_DEFAULT:
            return self._memory.load(self._address, self._size)
        if op == Op.SCAN:
            first = int.from_bytes(body[:8], "little") - 1
            found = self._entries[first : first + (len(body) - 8) // self._size]
            return len(found).to_bytes(8, "little") + b"".join(found)
        number = self._numbers.get(body[self._identity])
        if op == Op.INSERT:
            return Outcome.DUPLICATE if number is not None else self._insert(body)
        if number is None:
            return Outcome.MISSING
        if op == Op.FIND:
            return self._entries[number]
        if op == Op.DELETE:
            self._remove(number)
            del self._numbers[body[self._identity]]
            self._vacant.append(number)
            body = bytes(self._size)
        elif not self._write(number, body, is_new=False):
            return Outcome.FULL
        self._entries[number] = body
        return Outcome.DONE

    def _insert(self, entry: bytes) -> Outcome:
        number = self._vacant[-1] if self._vacant else len(self._entries)
        if number == self._table.capacity or not self._write(number, entry, is_new=True):
            return Outcome.FULL
        self._entries[number : number + 1] = [entry]
        self._numbers[entry[self._identity]] = number
        del self._vacant[-1:]
        return Outcome.DONE

    def inherit(self, entries: dict[int, bytes]) -> None:
        """What an earlier process has written, by number."""
        self._entries = [
            entries.get(number, bytes(self._size)) for number in range(max(entries, default=-1) + 1)
        ]
        self._numbers = {entry[self._identity]: number for number, entry in entries.items()}
        self._vacant = [number for number in range(len(self._entries)) if number not in entries]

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
        if result == -errno.ENOMEM:
            return False
        bpf.check(result)
        if not is_new:
            self._outwait_readers()
        return True

    def _remove(self, number: int) -> None:
        bpf.check(bpf.library().bpf_map_delete_elem(self._descriptor, self._key(self._entries[number])))
        self._outwait_readers()

    def _outwait_readers(self) -> None:
        """A hash map gives a freed element's memory to the next one at once, even while a packet reads it."""
        if self._table.lookup is Lookup.EXACT:
            self._memory.store(self._address, b"")


class Listed(Entries):
    """A table with priorities: a linked list in shared memory, whose entry 2 is our number 0."""

    _HEAD = -1

    def __init__(self, table: Table, memory: SharedMemory, address: int) -> None:
        super().__init__(table, memory, address)
        self._order: list[int] = []

    def find_entries(self) -> dict[int, bytes]:
        found = {}
        for _ in range(self._table.capacity):
            link = self._memory.load(self._place(self._order[-1] if self._order else self._HEAD) + 8, 8)
            if (number := int.from_bytes(link, "little") - 2) < 0:
                break
            entry = self._memory.load(self._place(number), self._size)
            found[number] = entry[:8] + bytes(8) + entry[16:]
            self._order.append(number)
        return found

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
            rank = bisect.bisect(self._order, wanted, key=lambda each: self._rank_key(self._entries[each]))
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
