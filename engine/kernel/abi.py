"""What user space sees of the program's memory. Mirrors ebpf/program.h and ebpf/main.h."""

import ctypes
import enum
from ctypes import c_uint32, c_uint64

from p4pf.engine.native import DROP_PORT


class Request(enum.IntEnum):
    NONE = 0
    FRAME = 1
    LOAD = 2
    STORE = 3


class Context(ctypes.Structure):
    """Up to the frame."""

    _fields_ = (
        *((name, c_uint64) for name in ("request", "port", "length")),
        *((name, c_uint64) for name in ("lock_timeouts", "packet_in_drops", "unfit")),
        ("private", c_uint64 * (13 + 1024)),
    )


class Shared(ctypes.Structure):
    """Up to the memory of tables, counters and meters."""

    _fields_ = (
        *((name, c_uint64) for name in ("clock_start", "clock_is_set", "clock")),
        *((name, c_uint32) for name in ("cpu_port", "loop_in", "loop_out", "port_count")),
        ("ports", c_uint64 * DROP_PORT),  # each the port << 32 | the device
        ("devices", c_uint32 * (DROP_PORT + 1)),
        ("to_line", c_uint64 * 4),
        ("lock", c_uint64),
        ("random", c_uint64),
        ("private", c_uint64 * 6),
    )


FRAME = ctypes.sizeof(Context)
MEMORY = ctypes.sizeof(Shared)
