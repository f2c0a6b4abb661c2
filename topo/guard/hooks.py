"""Our programs on a device: at tcx, which no change of qdisc disturbs, or before Linux 6.6 as tc filters."""

import contextlib
import ctypes
import glob
import os
import socket
import struct
from collections.abc import Collection

from p4pf.common import bpf
from p4pf.common.errors import SetupError
from p4pf.common.namespaces import network_of
from p4pf.common.netlink import Link
from p4pf.common.tools import run_tool

HOOKS = bpf.INGRESS, bpf.EGRESS
_TCX = {bpf.INGRESS: 46, bpf.EGRESS: 47}
_REPLACE, _BEFORE = 4, 8
_MOST_PROGRAMS = 64


def _at_tcx(device: int, hook: int) -> int | None:
    """The id of our program there, or 0. None if there is no tcx."""
    numbers, count = (ctypes.c_uint32 * _MOST_PROGRAMS)(), ctypes.c_uint32(_MOST_PROGRAMS)
    if bpf.library().bpf_prog_query(device, _TCX[hook], 0, None, numbers, ctypes.byref(count)):
        return None
    for number in numbers[: count.value]:
        with contextlib.suppress(FileNotFoundError), bpf.opened(number) as program:
            if bpf.program_name(program).startswith("p4pf"):
                return int(number)
    return 0


def attach(link: Link, hook: int, program: int) -> None:
    """In place of an earlier one of ours, in one step. It outlives this process."""
    wanted = bpf.program_id(program)
    if (held := _at_tcx(link.number, hook)) is None:
        if bpf.attached(link.number, hook) != wanted:
            # That qdisc has one list of filters, and would take one for egress as if it were for ingress.
            if run_tool("tc", "qdisc", "show", "dev", link.name, "ingress").startswith("qdisc ingress"):
                raise SetupError("before Linux 6.6 its `ingress` qdisc is in the way; use `clsact` instead")
            bpf.attach(link.number, hook, program)
    elif held != wanted:
        with bpf.opened(held) if held else contextlib.nullcontext(0) as old:
            options = struct.pack("=QIi", 16, _REPLACE if held else _BEFORE, old)
            bpf.check(bpf.library().bpf_prog_attach_opts(program, link.number, _TCX[hook], options))


def recall(programs: Collection[int]) -> None:
    """Takes these programs off devices that have moved to other namespaces, where tcx keeps them."""
    seen = {os.stat("/proc/thread-self/ns/net").st_ino}
    for path in (*glob.glob("/run/netns/*"), *glob.glob("/proc/[0-9]*/ns/net")):
        with contextlib.suppress(OSError, SetupError):
            if (number := os.stat(path).st_ino) not in seen:
                seen.add(number)
                with network_of(path):
                    for device, _ in socket.if_nameindex():
                        if any(_at_tcx(device, hook) in programs for hook in HOOKS):
                            detach(device)


def detach(device: int) -> None:
    for hook in HOOKS:
        if (held := _at_tcx(device, hook)) is None:
            bpf.detach(device, hook)
        elif held:
            with bpf.opened(held) as program:
                bpf.library().bpf_prog_detach2(program, device, _TCX[hook])
