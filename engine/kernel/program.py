"""A program in the kernel, with its maps. It stays there while anything has it attached or open."""

import ctypes
import mmap
import os
import time
import weakref
import zlib
from typing import Self

from finsy.proto import p4r

from p4pf.common import bpf
from p4pf.engine.errors import EngineError
from p4pf.engine.kernel import abi
from p4pf.engine.kernel.objects import CODE_DIGEST

_LOG_BYTES = 64 << 20
_ARRAY = 2
_ENTRIES = b"p4pf", b"p4pf_leaving"
_FIRST = bytes(4)


class Program:
    def __init__(self, descriptor: int, leaving: int | None = None) -> None:
        """`leaving` is the program for the egress of guarded devices, which shares the maps."""
        self.descriptor, self.leaving = descriptor, leaving
        self.id = bpf.program_id(descriptor)
        self.maps = bpf.maps_of(descriptor)
        for each in filter(None, (descriptor, leaving, *(each.descriptor for each in self.maps.values()))):
            weakref.finalize(self, os.close, each)
        cores = self.maps["cores"]
        self.memory, self.mailbox = (
            mmap.mmap(each.descriptor, each.entries * each.value_size) for each in (self.maps["bss"], cores)
        )
        self.shared = abi.Shared.from_buffer(self.memory)
        starts = range(0, len(self.mailbox), cores.value_size)
        self.contexts = [abi.Context.from_buffer(self.mailbox, start) for start in starts]

    @classmethod
    def load(cls, image: bytes, guards: bool = False) -> Self:
        libbpf = bpf.library()
        if not (opened := libbpf.bpf_object__open_mem(image, len(image), None)):
            raise EngineError(f"libbpf cannot read the program: {os.strerror(ctypes.get_errno())}")
        try:
            cores = libbpf.bpf_object__find_map_by_name(opened, b"cores")
            libbpf.bpf_map__set_max_entries(cores, 1 + libbpf.libbpf_num_possible_cpus())
            entry, leaving = (libbpf.bpf_object__find_program_by_name(opened, name) for name in _ENTRIES)
            libbpf.bpf_program__set_autoload(leaving, guards)
            log = (ctypes.c_char * _LOG_BYTES).from_buffer(mmap.mmap(-1, _LOG_BYTES))
            for each in (entry, leaving):
                libbpf.bpf_program__set_log_buf(each, log, _LOG_BYTES)
            if code := -libbpf.bpf_object__load(opened):
                said = [
                    line for line in log.value.decode().splitlines()[-2:] if not line.startswith("processed ")
                ]
                cause = f"its verifier says: {said[-1]}" if said else os.strerror(code)
                raise EngineError(f"Linux {os.uname().release} refuses the program: {cause}")
            program = cls(*(os.dup(libbpf.bpf_program__fd(each)) for each in (entry, leaving)[: 1 + guards]))
        finally:
            libbpf.bpf_object__close(opened)
        program.shared.clock_start = time.monotonic_ns()
        program.shared.random = int.from_bytes(os.urandom(8))
        return program

    def remember(self, config: p4r.ForwardingPipelineConfig) -> None:
        """Keeps the configuration beside the program, for a process that takes it over."""
        libbpf, value = bpf.library(), CODE_DIGEST + zlib.compress(config.SerializeToString(), 1)
        descriptor = bpf.check(libbpf.bpf_map_create(_ARRAY, b"config", len(_FIRST), len(value), 1, None))
        try:
            bpf.check(libbpf.bpf_map_update_elem(descriptor, _FIRST, value, 0))
            bpf.check(libbpf.bpf_prog_bind_map(self.descriptor, descriptor, None))
        finally:
            os.close(descriptor)

    @classmethod
    def inherit(cls, number: int, leaving: int = 0) -> tuple[Self, p4r.ForwardingPipelineConfig] | None:
        """The program with this id and its configuration, if this very version of p4pf has loaded it."""
        try:
            stored = bpf.open_map(number, "config")
        except KeyError:
            return None
        value = stored.lookup(_FIRST)
        os.close(stored.descriptor)
        if not value.startswith(CODE_DIGEST):
            return None
        config = p4r.ForwardingPipelineConfig.FromString(zlib.decompress(value[len(CODE_DIGEST) :]))
        descriptors = (
            bpf.check(bpf.library().bpf_prog_get_fd_by_id(each)) for each in (number, leaving) if each
        )
        return cls(*descriptors), config
