"""Runs the P4Runtime server's commands on a program in the kernel."""

import threading
from collections import defaultdict
from collections.abc import Callable

import numpy as np

from p4pf.common.protobuf import repeats
from p4pf.engine import native
from p4pf.engine.kernel.backend import Kernel, map_name
from p4pf.engine.kernel.bell import Bell, SharedMemory
from p4pf.engine.kernel.program import Program
from p4pf.engine.kernel.tables import Entries, Listed, Mapped
from p4pf.engine.native import Op, Outcome
from p4pf.engine.planes import Memory
from p4pf.engine.translate.layout import Layout, Lookup

_HEAD = native.COMMAND_HEAD
_FEWEST, _MOST = 12, 4096  # commands that run as one


class KernelMemory(Memory):
    """An address counts bytes of the program's shared memory."""

    def __init__(self, layout: Layout, program: Program, bell: Bell, install: Callable[[], None]) -> None:
        self._backend = Kernel(layout)
        self._program = program
        self._shared = SharedMemory(program, bell)
        self._install = install
        self._busy = threading.Lock()
        self.objects = [8 * offset for offset in self._backend.offsets]
        self.sessions = 8 * self._backend.sessions
        self._tables: dict[int, Entries] = {}
        for table in layout.tables.values():
            address = self.objects[table.slot]
            if table.key and table.lookup is not Lookup.LIST:
                self._tables[address] = Mapped(
                    table, self._shared, address, program.maps[map_name(table)].descriptor
                )
            else:
                self._tables[address] = Listed(table, self._shared, address)

    def install(self) -> None:
        self._install()

    def inherit(self) -> None:
        """Learns the entries that an earlier process has written."""
        found: dict[int, bytearray] = defaultdict(bytearray)
        for name, tables in self._backend.mapped.items():
            for key, entry in self._program.maps[name].values():
                found[self.objects[Mapped.slot_in(key, tables[0].lookup)]] += entry
        for address, table in self._tables.items():
            table.inherit(table.find_entries() if isinstance(table, Listed) else found.pop(address, b""))

    def execute(self, commands: bytes) -> bytearray:
        answers, start = bytearray(commands), 0
        with self._busy:
            while start < len(commands):
                op, _, size, target = _HEAD.unpack_from(commands, start)
                span, table, done = _HEAD.size + size, self._tables.get(target), 0
                count = _alike(commands, start, span)
                if count >= _FEWEST and isinstance(table, Mapped):
                    rows = np.frombuffer(answers, np.uint8, count * span, start).reshape(count, span)
                    done = table.run_all(op, rows[:, _HEAD.size :])
                for at in range(start + done * span, start := start + count * span, span):
                    result = self._run(op, target, commands[at + _HEAD.size : at + span])
                    if isinstance(result, bytes):
                        answers[at + _HEAD.size : at + _HEAD.size + len(result)] = result
                    else:
                        answers[at + native.OUTCOME_OFFSET] = result
        return answers

    def _run(self, op: int, target: int, body: bytes) -> Outcome | bytes:
        if op == Op.STORE:
            self._shared.store(target, body)
            return Outcome.DONE
        return self._shared.load(target, len(body)) if op == Op.LOAD else self._tables[target].run(op, body)


def _alike(commands: bytes, start: int, span: int) -> int:
    """How many commands in a row have the head of this one. A short row may count as 1."""
    if not commands.startswith(commands[start : start + _HEAD.size], start + (_FEWEST - 1) * span):
        return 1
    return repeats(commands, start, _HEAD.size, span, _MOST)
