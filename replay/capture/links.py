"""Takes the link's header off a record."""

from __future__ import annotations

from typing import NamedTuple

from p4pf.replay.capture.records import CaptureError, RawFrame

ETHERNET, COOKED, COOKED_V2 = 1, 113, 276
_RAW, _BSD_LOOPBACK = (12, 14, 101, 228, 229), (0, 108)
# OpenBSD writes its loopback header, which its tunnels have too, under the number that is raw IP elsewhere.
_RAW_OR_LOOPBACK = 12
# AF_INET, and AF_INET6 as Linux, Windows, OpenBSD and NetBSD, FreeBSD and macOS number it.
_ADDRESS_FAMILIES = {
    number.to_bytes(4, order): 4 if number == 2 else 6
    for number in (2, 10, 23, 24, 28, 30)
    for order in ("big", "little")
}
_NAMES = {9: "PPP", 51: "PPPoE", 105: "802.11", 117: "pflog", 127: "802.11 with radiotap", 239: "NFLOG"}

_FAMILIES = {b"\x08\x00": 4, b"\x86\xdd": 6}
_TAGS = (b"\x81\x00", b"\x88\xa8", b"\x91\x00")
_WRAPPERS = (b"\x88\x64", b"\x88\x47", b"\x88\x48")  # PPPoE sessions and MPLS
_OUTGOING, _LOOPBACK_DEVICE = 4, 772


class Frame(NamedTuple):
    """A captured frame. What its link type does not record is None or empty."""

    time: int  # nanoseconds since 1970
    family: int | None  # 4 or 6 if it carries IP
    data: bytes  # from the IP header on, as far as it was captured
    length: int  # of that on the wire
    src_mac: bytes | None = None
    dst_mac: bytes | None = None
    vlans: tuple[int, ...] = ()  # outermost first
    device: str | None = None  # its name, in a file that holds several
    outbound: bool | None = None  # as the capturing machine saw it
    loopback: bool = False
    unreadable: bool = False  # it has no `family`, yet there may be IP in it


def decode(record: RawFrame) -> Frame:
    time, link_type, data, length, device, outbound = record
    src = dst = None
    loopback = False
    vlans: tuple[int, ...] = ()
    # No IP header starts as an address family does.
    if link_type in _BSD_LOOPBACK or (link_type == _RAW_OR_LOOPBACK and data[:4] in _ADDRESS_FAMILIES):
        start, family = 4, _ADDRESS_FAMILIES.get(data[:4])
        unreadable = family is None
    elif link_type in _RAW:
        start, family = 0, {4: 4, 6: 6}.get(int.from_bytes(data[:1]) >> 4)
        unreadable = family is None
    else:
        if link_type == ETHERNET:
            start, kind, dst, src = 14, data[12:14], data[:6], data[6:12]
        else:
            start, kind, src, outbound, loopback = _cooked(link_type, data)
        while kind in _TAGS:
            # Id 0 only carries a priority.
            if vlan := int.from_bytes(data[start : start + 2]) & 0xFFF:
                vlans += (vlan,)
            start, kind = start + 4, data[start + 2 : start + 4]
        family, unreadable = _FAMILIES.get(kind), len(kind) < 2 or kind in _WRAPPERS
    length = max(length, len(data), start) - start
    return Frame(time, family, data[start:], length, src, dst, vlans, device, outbound, loopback, unreadable)


def _cooked(link_type: int, data: bytes) -> tuple[int, bytes, bytes | None, bool, bool]:
    """The header's size, the protocol, the sender's address, and whether it is outgoing, and on loopback."""
    if link_type == COOKED:
        start, kind, way, hardware, size, sender = 16, data[14:16], data[:2], data[2:4], data[4:6], data[6:12]
    elif link_type == COOKED_V2:
        start, kind, hardware = 20, data[:2], data[8:10]
        way, size, sender = data[10:11], data[11:12], data[12:18]
    else:
        name = f" ({_NAMES[link_type]})" if link_type in _NAMES else ""
        raise CaptureError(
            f"link type {link_type}{name} is not supported; Ethernet, Linux cooked, loopback and raw IP are"
        )
    mac = sender if int.from_bytes(size) == 6 else None
    return start, kind, mac, int.from_bytes(way) == _OUTGOING, int.from_bytes(hardware) == _LOOPBACK_DEVICE
