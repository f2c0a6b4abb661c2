"""A compiled program together with the C memory that holds its state."""

import ctypes
import json
import struct
import weakref
from collections.abc import Callable, Iterator

import grpc

from p4pf.engine import build, native
from p4pf.engine.errors import RequestError
from p4pf.engine.planes import CLONE_SESSION_SIZE, CLONE_SESSIONS, Memory
from p4pf.engine.translate.layout import Layout
from p4pf.engine.translate.program import registers, translate


class Embedded:
    """The translator's back end for this machine."""

    part_weight = 12_000  # GCC's time grows with the square of a function's size

    def __init__(self, layout: Layout) -> None:
        self._layout = layout

    def declarations(self) -> Iterator[str]:
        yield registers("registers", self._layout.registers.values())
        for register in self._layout.registers.values():
            yield f"#define {register.member}(index) r->{register.member}[index]"
        for table in self._layout.tables.values():
            found = f"lookup_{table.lookup.name.lower()}(OBJECT({table.slot}), key, {table.key_limbs})"
            yield f"#define find_{table.slot}(key) entry_found(OBJECT({table.slot}), {found}, {table.stride})"


class EngineMemory(Memory):
    """Freed with the last reference, so a Read under way survives a change of pipeline."""

    def __init__(
        self,
        layout: Layout,
        execute: Callable[[bytes], bytearray],
        install: Callable[["EngineMemory"], None],
        fast: bool,
    ) -> None:
        self._execute, self._install = execute, install
        self._c = native.runtime()
        library = build.program_library(
            json.dumps(layout.program), lambda: translate(layout, Embedded(layout)), fast=fast
        )
        program = native.load(library)
        self.objects = [0] * layout.slots
        for table in layout.tables.values():
            shape = (
                table.key_limbs,
                table.range_limbs,
                table.identity_limbs,
                table.data_limbs,
                table.capacity,
            )
            self.objects[table.slot] = self._own(self._c.table_new(table.lookup, *shape), self._c.table_free)
        for arrays in (layout.counters, layout.meters):
            for array in arrays.values():
                self.objects[array.slot] = self._region(8 * array.cell_limbs * array.size)
        size = ctypes.c_uint64.in_dll(program, "registers_size").value
        registers = self._region(size)
        self._c.region_prefer_huge(registers, size)
        self.sessions = self._region(CLONE_SESSIONS * CLONE_SESSION_SIZE)
        vectors = self._region(ctypes.c_uint64.in_dll(program, "vectors_size").value)
        pointers = [
            ctypes.cast(program.process, ctypes.c_void_p).value,
            vectors,
            registers,
            self.sessions,
            *self.objects,
        ]
        self.pipeline = self._region(8 * len(pointers))  # `struct pipeline` in context.h
        ctypes.memmove(self.pipeline, struct.pack(f"<{len(pointers)}Q", *pointers), 8 * len(pointers))

    def execute(self, commands: bytes) -> bytearray:
        return self._execute(commands)

    def install(self) -> None:
        self._install(self)

    def _region(self, size: int) -> int:
        return self._own(self._c.region_new(size), self._c.region_free, size)

    def _own(self, address: int | None, free: "ctypes._NamedFuncPointer", *arguments: int) -> int:
        if not address:
            raise RequestError(grpc.StatusCode.RESOURCE_EXHAUSTED, "not enough memory for this pipeline")
        weakref.finalize(self, free, address, *arguments).atexit = False
        return address
