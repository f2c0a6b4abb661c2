"""Reads qdiscs and classes from Linux, and puts them back as they were read.

It keeps their options as bytes, which neither tc nor pyroute2 can do, and starts no process.
"""

import os
import socket
import struct
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from p4pf.common.shaping import Counts

QDISC, CLASS, FILTER = 36, 40, 44  # netlink's types for a new one; 1 higher deletes, and 2 higher reads
ROOT, _INGRESS = 0xFFFFFFFF, 0xFFFFFFF1
_HEAD, _TC, _ATTRIBUTE = struct.Struct("=IHHII"), struct.Struct("=4xiII4x"), struct.Struct("=HH")
_ERROR, _DONE = 2, 3
_DUMP, _ACKED, _REPLACING = 0x301, 0x005, 0x505
_KIND, _OPTIONS, _STATS, _SIZES = 1, 2, 7, 8
_BASIC, _QUEUE, _OWN, _PACKETS = 1, 3, 4, 8
_HTB_INIT, _HTB_VERSION = 2, 3
_MADE_CLASSES = ("htb", "hfsc", "drr", "qfq")  # the others' classes come with the qdisc


class Node(NamedTuple):
    """A qdisc, a class or a filter."""

    type: int
    device: int
    handle: int
    parent: int
    attributes: dict[int, bytes]

    @property
    def kind(self) -> str:
        return self.attributes.get(_KIND, b"").rstrip(b"\0").decode()

    @property
    def counts(self) -> Counts:
        stats = _split(self.attributes.get(_STATS, b""))
        size, packets = struct.unpack_from("=QI", stats.get(_BASIC, bytes(12)))
        (packets,) = struct.unpack("=Q", stats[_PACKETS]) if _PACKETS in stats else (packets,)
        length, _, drops, _, overlimits = struct.unpack_from("=5I", stats.get(_QUEUE, bytes(20)))
        borrows = struct.unpack_from("=2I", stats[_OWN])[1] if self.kind == "htb" and _OWN in stats else 0
        return Counts(packets, size, drops, length, borrows, overlimits)


def _split(data: bytes) -> dict[int, bytes]:
    found, at = {}, 0
    while at + _ATTRIBUTE.size <= len(data):
        length, kind = _ATTRIBUTE.unpack_from(data, at)
        found[kind & 0x3FFF] = data[at + _ATTRIBUTE.size : at + length]
        at += max(_ATTRIBUTE.size, (length + 3) & ~3)
    return found


def _join(attributes: dict[int, bytes]) -> bytes:
    return b"".join(
        _ATTRIBUTE.pack(_ATTRIBUTE.size + len(value), kind) + value + bytes(-len(value) % 4)
        for kind, value in attributes.items()
    )


def _ask(kind: int, flags: int, body: bytes) -> Iterator[Node]:
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_ROUTE) as linux:
        linux.send(_HEAD.pack(_HEAD.size + len(body), kind, flags, 1, 0) + body)
        while data := linux.recv(1 << 16):
            while data:
                length, answer, *_ = _HEAD.unpack_from(data)
                message, data = data[_HEAD.size : length], data[(length + 3) & ~3 :]
                if answer in (_ERROR, _DONE):
                    if error := -struct.unpack_from("=i", message)[0]:
                        raise OSError(error, os.strerror(error))
                    return
                device, handle, parent = _TC.unpack_from(message)
                yield Node(answer, device, handle, parent, _split(message[_TC.size :]))


def read(kind: int, device: int = 0, parent: int = 0) -> list[Node]:
    """Without a device, every device's qdiscs."""
    nodes = _ask(kind + 2, _DUMP, _TC.pack(device, 0, parent))
    return [node for node in nodes if device in (0, node.device) and node.parent != _INGRESS]


def roots() -> dict[int, int]:
    """The handle of each device's root qdisc. It is 0 for one that Linux chose."""
    return {node.device: node.handle >> 16 for node in read(QDISC) if node.parent == ROOT}


def remove_root(device: int) -> None:
    list(_ask(QDISC + 1, _ACKED, _TC.pack(device, 0, ROOT)))


def has_filters(device: int, nodes: Sequence[Node]) -> bool:
    return any(read(FILTER, device, node.handle) for node in nodes)


def snapshot(device: int) -> list[Node]:
    """The qdiscs and classes that somebody made, each after its parent."""
    left = [node for node in read(QDISC, device) if node.handle]
    left += [node for node in read(CLASS, device) if node.kind in _MADE_CLASSES]
    # A class at the top calls the root its parent. HFSC's own root class has the qdisc's handle.
    left = [
        node._replace(parent=node.handle & ~0xFFFF) if node.type == CLASS and node.parent == ROOT else node
        for node in left
        if node.type == QDISC or node.handle & 0xFFFF
    ]
    ordered: list[Node] = []
    made = {ROOT}
    own = {node.handle for node in left}
    while ready := [each for each in left if (each.parent if each.parent in own else _major(each)) in made]:
        ordered += ready
        made |= {node.handle for node in ready}
        left = [node for node in left if node.handle not in made]
    return ordered + left


def _major(node: Node) -> int:
    return ROOT if node.parent == ROOT else node.parent & ~0xFFFF


def recipe(nodes: Sequence[Node]) -> list[tuple[int, int, int, str]]:
    """What `restore` takes, as JSON values."""
    steps = []
    for node in nodes:
        kept = {kind: node.attributes[kind] for kind in (_KIND, _OPTIONS, _SIZES) if kind in node.attributes}
        if (node.type, node.kind) == (QDISC, "htb"):
            # It reports its whole version, and takes only the major one.
            options = _split(kept[_OPTIONS])
            options[_HTB_INIT] = struct.pack("=I", _HTB_VERSION) + options[_HTB_INIT][4:]
            kept[_OPTIONS] = _join(options)
        steps.append((node.type, node.handle, node.parent, _join(kept).hex()))
    return steps


def restore(device: int, steps: Sequence[tuple[int, int, int, str]]) -> None:
    for kind, handle, parent, attributes in steps:
        list(_ask(kind, _REPLACING, _TC.pack(device, handle, parent) + bytes.fromhex(attributes)))
