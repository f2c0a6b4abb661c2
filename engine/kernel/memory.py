"""Runs the P4Runtime server's commands on a program in the kernel."""

import threading
from collections import defaultdict
from collections.abc import Callable

from p4pf.engine import native
from p4pf.engine.kernel.backend import Kernel, map_name
from p4pf.engine.kernel.bell import Bell, SharedMemory
from p4pf.engine.kernel.program import Program
from p4pf.engine.kernel.tables import Entries, Listed, Mapped
from p4pf.engine.native import Op
from p4pf.engine.planes import Memory
from p4pf.engine.translate.layout import Layout, Lookup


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
        found: dict[int, list[bytes]] = defaultdict(list)
        for name, tables in self._backend.mapped.items():
            for key, entry in self._program.maps[name].values():
                found[self.objects[Mapped.slot_in(key, tables[0].lookup)]].append(entry)
        for address, table in self._tables.items():
            table.inherit(
                table.find_entries() if isinstance(table, Listed) else dict(enumerate(found[address]))
            )

    def execute(self, commands: bytes) -> bytearray:
        answers, start = bytearray(commands), 0
        with self._busy:
            while start < len(commands):
                op, _, size, target = native.COMMAND_HEAD.unpack_from(commands, start)
                first = start + native.COMMAND_HEAD.size
                body = commands[first : first + size]
                if op == Op.STORE:
                    self._shared.store(target, body)
                elif op == Op.LOAD:
                    answers[first : first + size] = self._shared.load(target, size)
                elif isinstance(result := self._tables[target].run(op, body), bytes):
                    answers[first : first + len(result)] = result
                else:
                    answers[start + native.OUTCOME_OFFSET] = result
                start = first + size
        return answers
