"""libbpf, and the tc filter by which the kernel switch holds a device. Devices are given by their numbers."""

import contextlib
import ctypes
import errno
import functools
import hashlib
import os
import socket
import struct
import weakref
from collections.abc import Collection, Iterable, Iterator
from ctypes import c_char_p, c_int, c_size_t, c_uint32, c_uint64, c_void_p
from typing import Any, NamedTuple

from p4pf.common.errors import SetupError
from p4pf.common.tools import run_tool

INGRESS, EGRESS = 1, 2
GUARDED = ("*",)  # in place of its ports' devices, for a switch that guards all
MARK = 0x70347066  # on a switch's own frames, until they leave
LOOP_PREFIX = "p4pf~"  # of the veth pair that each kernel switch has
Sample = ctypes.CFUNCTYPE(c_int, c_void_p, c_void_p, c_size_t)
_HANDLE, _PRIORITY, _REPLACE = 0x7034, 1, 1
_CLASSIFIER, _LOOP_HELPER = 3, 181
_MAX_MAPS = 128
_BATCH = 4096  # elements that are read in one call

_SIGNATURES: dict[str, tuple[Any, ...]] = {  # the result, then the arguments
    "libbpf_set_print": (c_void_p, c_void_p),
    "libbpf_num_possible_cpus": (c_int,),
    "libbpf_probe_bpf_helper": (c_int, c_int, c_int, c_void_p),
    "bpf_object__open_mem": (c_void_p, c_char_p, c_size_t, c_void_p),
    "bpf_object__find_map_by_name": (c_void_p, c_void_p, c_char_p),
    "bpf_object__find_program_by_name": (c_void_p, c_void_p, c_char_p),
    "bpf_program__set_autoload": (c_int, c_void_p, c_int),
    "bpf_object__load": (c_int, c_void_p),
    "bpf_object__close": (None, c_void_p),
    "bpf_program__set_log_buf": (c_int, c_void_p, c_void_p, c_size_t),
    "bpf_program__fd": (c_int, c_void_p),
    "bpf_map__set_max_entries": (c_int, c_void_p, c_uint32),
    "bpf_map_create": (c_int, c_int, c_char_p, c_uint32, c_uint32, c_uint32, c_void_p),
    "bpf_map_update_elem": (c_int, c_int, c_char_p, c_char_p, c_uint64),
    "bpf_map_delete_elem": (c_int, c_int, c_char_p),
    "bpf_map_update_batch": (c_int, c_int, c_void_p, c_void_p, c_void_p, c_void_p),
    "bpf_map_delete_batch": (c_int, c_int, c_void_p, c_void_p, c_void_p),
    "bpf_map_lookup_elem": (c_int, c_int, c_char_p, c_void_p),
    "bpf_map_lookup_batch": (c_int, c_int, *[c_void_p] * 6),
    "bpf_map_get_fd_by_id": (c_int, c_uint32),
    "bpf_prog_get_fd_by_id": (c_int, c_uint32),
    "bpf_prog_load": (c_int, c_int, c_char_p, c_char_p, c_char_p, c_size_t, c_void_p),
    "bpf_prog_attach_opts": (c_int, c_int, c_int, c_int, c_char_p),
    "bpf_prog_detach2": (c_int, c_int, c_int, c_int),
    "bpf_prog_query": (c_int, c_int, c_int, c_uint32, c_void_p, c_void_p, c_void_p),
    "bpf_prog_bind_map": (c_int, c_int, c_int, c_void_p),
    "bpf_obj_get_info_by_fd": (c_int, c_int, c_void_p, c_void_p),
    "bpf_tc_hook_create": (c_int, c_void_p),
    "bpf_tc_attach": (c_int, c_void_p, c_void_p),
    "bpf_tc_detach": (c_int, c_void_p, c_void_p),
    "bpf_tc_query": (c_int, c_void_p, c_void_p),
    "ring_buffer__new": (c_void_p, c_int, Sample, c_void_p, c_void_p),
    "ring_buffer__consume": (c_int, c_void_p),
    "ring_buffer__free": (None, c_void_p),
}


@functools.cache
def library() -> ctypes.CDLL:
    try:
        loaded = ctypes.CDLL("libbpf.so.1", use_errno=True)
    except OSError:
        raise SetupError("libbpf 1.0 or later is not installed: apt-get install libbpf1") from None
    for name, (result, *arguments) in _SIGNATURES.items():
        function = getattr(loaded, name)
        function.restype, function.argtypes = result, arguments
    loaded.libbpf_set_print(None)
    return loaded


def check(result: int) -> int:
    if result < 0:
        raise OSError(-result, os.strerror(-result))
    return result


def obstacle() -> str | None:
    """What plainly keeps the kernel switch from running here. The verifier may still refuse its program."""
    try:
        # Nobody has id 0, but only the privileged are told so.
        if library().bpf_prog_get_fd_by_id(0) != -errno.ENOENT:
            return "this process may not use eBPF, which takes root outside any user namespace"
    except SetupError as error:
        return str(error)
    if library().libbpf_probe_bpf_helper(_CLASSIFIER, _LOOP_HELPER, None) != 1:
        return "it takes Linux 6.1 or later, with eBPF for tc"
    return None


class Map(NamedTuple):
    descriptor: int
    key_size: int
    value_size: int
    entries: int

    def lookup(self, key: bytes) -> bytes:
        value = ctypes.create_string_buffer(self.value_size)
        check(library().bpf_map_lookup_elem(self.descriptor, key, value))
        return value.raw

    def values(self) -> Iterable[tuple[bytes, bytes]]:
        sizes = (self.key_size * _BATCH, self.value_size * _BATCH, max(self.key_size, 4))
        keys, values, place = map(ctypes.create_string_buffer, sizes)
        start, result = None, 0
        while result != -errno.ENOENT:
            count = c_uint32(_BATCH)
            result = library().bpf_map_lookup_batch(
                self.descriptor, start, place, keys, values, ctypes.byref(count), None
            )
            if result != -errno.ENOENT:
                check(result)
            start = place.raw
            yield from zip(
                _cut(keys.raw, self.key_size, count.value),
                _cut(values.raw, self.value_size, count.value),
                strict=True,
            )


def _cut(data: bytes, size: int, count: int) -> list[bytes]:
    return [data[start : start + size] for start in range(0, size * count, size)]


def _describe(descriptor: int, head: bytes) -> bytes:
    info = ctypes.create_string_buffer(head, len(head))
    check(library().bpf_obj_get_info_by_fd(descriptor, info, ctypes.byref(c_uint32(len(head)))))
    return info.raw


def program_id(program: int) -> int:
    return int.from_bytes(_describe(program, bytes(8))[4:], "little")


def program_name(program: int) -> str:
    return _describe(program, bytes(80))[64:].rstrip(b"\0").decode()


@contextlib.contextmanager
def opened(number: int) -> Iterator[int]:
    """The descriptor of the program with this id."""
    program = check(library().bpf_prog_get_fd_by_id(number))
    try:
        yield program
    finally:
        os.close(program)


def load(name: str, code: bytes) -> int:
    """Returns the descriptor of a program for tc."""
    return check(
        library().bpf_prog_load(_CLASSIFIER, name.encode(), b"Apache-2.0", code, len(code) // 8, None)
    )


def maps_of(program: int) -> dict[str, Map]:
    """By name. The caller closes their descriptors."""
    numbers = (c_uint32 * _MAX_MAPS)()
    shape = struct.Struct("=52xIQ")  # the start of `struct bpf_prog_info`
    count, _ = shape.unpack(_describe(program, shape.pack(_MAX_MAPS, ctypes.addressof(numbers))))
    maps = {}
    for number in numbers[:count]:
        descriptor = check(library().bpf_map_get_fd_by_id(number))
        *sizes, name = struct.unpack("=8x3I4x16s", _describe(descriptor, bytes(40)))
        maps[name.rstrip(b"\0").decode().rpartition(".")[2]] = Map(descriptor, *sizes)
    return maps


def open_map(number: int, name: str) -> Map:
    """One map of the program with this id, or KeyError. The caller closes its descriptor."""
    with opened(number) as program:
        maps = maps_of(program)
    try:
        return maps.pop(name)
    finally:
        for each in maps.values():
            os.close(each.descriptor)


def _filter(device: int, hook: int, program: int = 0) -> "tuple[ctypes.Array[ctypes.c_char], ...]":
    place = struct.pack("=QiiI4x", 24, device, hook, 0)
    options = struct.pack("=QiIIII4x", 32, program, _REPLACE if program else 0, 0, _HANDLE, _PRIORITY)
    return tuple(ctypes.create_string_buffer(each, len(each)) for each in (place, options))


def attach(device: int, hook: int, program: int) -> None:
    """Replaces an earlier program in one step. Unlike a link, a filter outlives its process."""
    place, options = _filter(device, hook, program)
    with contextlib.suppress(FileExistsError):
        check(library().bpf_tc_hook_create(place))
    check(library().bpf_tc_attach(place, options))


def attached(device: int, hook: int = INGRESS) -> int:
    """The program's id, or 0."""
    place, options = _filter(device, hook)
    return 0 if library().bpf_tc_query(place, options) else int.from_bytes(options.raw[16:20], "little")


def detach(device: int, hook: int = INGRESS) -> None:
    library().bpf_tc_detach(*_filter(device, hook))


def loop_names(devices: Iterable[str]) -> tuple[str, str]:
    """Where frames enter a switch's loop, and where they come out. The ports decide the names."""
    name = hashlib.sha256(repr(sorted(devices) or os.getpid()).encode()).hexdigest()[:9]
    return f"{LOOP_PREFIX}{name}i", f"{LOOP_PREFIX}{name}o"


def evict(ports: Collection[str], spared: int = 0) -> None:
    """Removes, from every device, what a kernel switch has left on these, unless its program is spared."""
    try:
        library()
    except SetupError:
        return  # none can have run
    devices, loop = socket.if_nameindex(), loop_names(ports)[1]
    doomed = {attached(number) for number, name in devices if name in (*ports, loop)} - {0, spared}
    for number, name in devices:
        is_doomed = doomed and attached(number) in doomed
        if name.startswith(LOOP_PREFIX) and (is_doomed or (name == loop and not spared)):
            run_tool("ip", "link", "delete", name)
        elif is_doomed:
            detach(number)
            run_tool("ip", "link", "set", "dev", name, "promisc", "off")


class Gate:
    """The moment, on the monotonic clock, from which the program on a device sends nothing.

    It holds when every process is dead. A seal can't do this: what tc redirects never meets nftables.
    """

    OPEN, SHUT = 0, 1  # otherwise nanoseconds
    _KEY = bytes(4)

    def __init__(self, number: int) -> None:
        self.program, self._map = number, open_map(number, "gate")
        weakref.finalize(self, os.close, self._map.descriptor)

    def read(self) -> int:
        return int.from_bytes(self._map.lookup(self._KEY), "little")

    def write(self, moment: int) -> None:
        check(library().bpf_map_update_elem(self._map.descriptor, self._KEY, moment.to_bytes(8, "little"), 0))
