"""The C runtime's functions, and the formats shared with it."""

import ctypes
import enum
import functools
import os
import struct
from ctypes import POINTER, c_char_p, c_int, c_uint32, c_uint64, c_void_p
from pathlib import Path
from typing import Any

from p4pf.engine import build
from p4pf.engine.errors import EngineError

MAX_FRAME = 1 << 17
DROP_PORT = 511
COMMAND_HEAD = struct.Struct("<HHIQ")  # op, outcome, size of the body, target
OUTCOME_OFFSET = 2
MARK_OFFSET = COMMAND_HEAD.size + 4  # see commands.c
_FRAME_HEAD = struct.Struct("<II24x")


class Op(enum.IntEnum):
    """Mirrors `enum op` in commands.c."""

    INSERT = 0
    MODIFY = 1
    DELETE = 2
    FIND = 3
    SET_COUNTER = 4
    GET_DEFAULT = 5
    SET_DEFAULT = 6
    SCAN = 7
    LOAD = 8
    STORE = 9
    SET_MARK = 10


class Outcome(enum.IntEnum):
    DONE = 0
    DUPLICATE = 1
    MISSING = 2
    FULL = 3


def command(op: int, target: int, body: bytes) -> bytes:
    return COMMAND_HEAD.pack(op, 0, len(body), target) + body


class Frames(ctypes.Structure):
    _fields_ = (("data", c_void_p), ("used", c_uint64), ("capacity", c_uint64))

    def unpack(self) -> list[tuple[int, bytes]]:
        data = ctypes.string_at(self.data, self.used) if self.used else b""
        frames, offset = [], 0
        while offset < len(data):
            port, length = _FRAME_HEAD.unpack_from(data, offset)
            offset += _FRAME_HEAD.size
            frames.append((port, data[offset : offset + length]))
            offset += (length + 7) & ~7
        return frames


class Counted(ctypes.Structure):
    """Mirrors `struct counted` in context.h."""

    _fields_ = (("total", c_uint64), ("cells", c_uint64 * 32))


_SIGNATURES: dict[str, tuple[Any, ...]] = {  # the result, then the arguments
    "region_new": (c_void_p, c_uint64),
    "region_prefer_huge": (None, c_void_p, c_uint64),
    "region_free": (None, c_void_p, c_uint64),
    "table_new": (c_void_p, *[c_uint32] * 6),
    "table_free": (None, c_void_p),
    "port_attach": (c_int, c_void_p, c_char_p),
    "port_counts": (POINTER(c_uint64 * 5), c_void_p),
    "port_ring_drops": (c_uint64, c_void_p),
    "engine_new": (c_void_p, c_uint32, c_uint64, c_void_p),
    "engine_free": (None, c_void_p),
    "engine_pipeline": (c_void_p, c_void_p),
    "engine_add_port": (c_void_p, c_void_p, c_uint32, c_uint32),
    "engine_capture": (c_int, c_void_p, c_char_p, c_char_p),
    "engine_inject": (POINTER(Frames), c_void_p, c_uint32, c_char_p, c_uint64),
    "engine_counted": (POINTER(Counted), c_void_p),
    "engine_execute": (None, c_void_p, c_void_p, c_uint64),
    "engine_packet_out": (None, c_void_p, c_char_p, c_uint64),
    "engine_listen": (None, c_void_p, c_uint64),
    "engine_take": (None, c_void_p, c_uint64, POINTER(Frames)),
    "engine_release": (None, POINTER(Frames)),
    "engine_packet_in_drops": (c_uint64, c_void_p),
    "forwarder_start": (c_int, c_void_p),
    "forwarder_stop": (None, c_void_p),
}


def load(path: Path) -> ctypes.CDLL:
    # Without this check, AddressSanitizer would end the process.
    if build.sanitizing() and not hasattr(ctypes.CDLL(None), "__asan_init"):
        raise EngineError(f"{build.SANITIZE_VARIABLE} needs LD_PRELOAD={build.sanitizer_library()}")
    try:
        return ctypes.CDLL(os.fspath(path), use_errno=True)
    except OSError as error:
        raise EngineError(f"cannot load compiled code: {error}") from None


@functools.cache
def runtime() -> ctypes.CDLL:
    library = load(build.runtime_library())
    for name, (result, *arguments) in _SIGNATURES.items():
        function = getattr(library, name)
        function.restype, function.argtypes = result, arguments
    return library
