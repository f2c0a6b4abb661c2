"""ARP (RFC 826) and neighbor solicitations and advertisements (RFC 4861), read and written as one.

A bridge that snoops sends solicitations only to those who have reported their groups by MLD (RFC 2710).
"""

from __future__ import annotations

import struct
from typing import NamedTuple

from p4pf.compiler.network import Interface
from p4pf.compiler.protocols import ADVERTISEMENT, ICMP6, SOLICITATION
from p4pf.controller.ethernet import (
    BROADCAST,
    ETHER_ARP,
    ETHER_IPV4,
    ETHER_IPV6,
    encapsulate,
    is_station,
    link_header,
)
from p4pf.controller.net.packet import MalformedError, Packet, icmp_message, ip_packet
from p4pf.p4src.generated.layout import Reason

_ARP = struct.Struct("!HHBBH6sI6sI")
_ARP_FOR_IPV4 = (1, ETHER_IPV4, 6, 4)
_REQUEST, _REPLY = 1, 2
_SOURCE_MAC, _TARGET_MAC = 1, 2
_ROUTER, _SOLICITED, _OVERRIDE = 0x80, 0x40, 0x20
_ON_LINK_TTL = 255  # no router can have forwarded a packet that still has it
_QUERY, _REPORT = 130, 131
_ROUTER_ALERT = bytes((ICMP6, 0, 5, 2, 0, 0, 1, 0))
_ALL_NODES = 0xFF02 << 112 | 1
_SOLICITED_NODES = 0xFF02 << 112 | 0x1FF << 24


class Question(NamedTuple):
    """Who has `target`? `sender` is 0 if the asker is only checking that the address is free."""

    family: int
    target: int
    sender: int
    mac: bytes | None
    reply_to: bytes


class Claim(NamedTuple):
    """`address` is at `mac`. A reply to a unicast solicitation may leave the MAC address out."""

    family: int
    address: int
    mac: bytes | None
    solicited: bool
    override: bool


class Query(NamedTuple):
    """Who listens to `group`? 0 is any."""

    group: int
    mac: None = None


def parse(frame: bytes) -> Question | Claim | Query:
    """Raises MalformedError for a message that the RFCs say to discard."""
    ether_type, _, start = link_header(frame)
    if not is_station(frame[6:12]):
        raise MalformedError(Reason.BAD_ADDRESS)
    message = _parse_arp(frame[start:]) if ether_type == ETHER_ARP else _parse_ndp(frame)
    if message.mac is not None and not is_station(message.mac):
        raise MalformedError(Reason.BAD_ADDRESS)
    return message


def _parse_arp(data: bytes) -> Question | Claim:
    if len(data) < _ARP.size:
        raise MalformedError
    *kind, op, mac, sender, _, target = _ARP.unpack_from(data)
    if tuple(kind) != _ARP_FOR_IPV4 or op not in (_REQUEST, _REPLY):
        raise MalformedError(Reason.NORMALIZE)
    if op == _REQUEST:
        return Question(4, target, sender, mac, mac)
    return Claim(4, sender, mac, solicited=True, override=True)


def _parse_ndp(frame: bytes) -> Question | Claim | Query:
    packet = Packet.parse(frame)
    message = packet.segment
    if packet.fragment_header:  # RFC 6980
        raise MalformedError(Reason.FRAGMENT)
    if len(message) < 24:
        raise MalformedError
    if not packet.checksum_ok:
        raise MalformedError(Reason.PROTO_CKSUM)
    if packet.icmp_type == _QUERY:
        return Query(int.from_bytes(message[8:24]))
    target, macs = int.from_bytes(message[8:24]), _mac_options(message[24:])
    if packet.family == 6 and packet.ttl == _ON_LINK_TTL and packet.icmp_code == 0 and message[8] != 0xFF:
        if packet.icmp_type == SOLICITATION:
            mac = macs.get(_SOURCE_MAC)
            if packet.src or (mac is None and packet.dst == solicited_node(target)):
                return Question(6, target, packet.src, mac, mac or frame[6:12])
        elif packet.icmp_type == ADVERTISEMENT:
            solicited, override = bool(message[4] & _SOLICITED), bool(message[4] & _OVERRIDE)
            if not (solicited and packet.dst >> 120 == 0xFF):
                return Claim(6, target, macs.get(_TARGET_MAC), solicited, override)
    raise MalformedError(Reason.NORMALIZE)


def _mac_options(data: bytes) -> dict[int, bytes]:
    found = {}
    at = 0
    while at < len(data):
        size = 8 * int.from_bytes(data[at + 1 : at + 2])
        if not 0 < size <= len(data) - at:
            raise MalformedError(Reason.NORMALIZE)
        if size == 8:
            found[data[at]] = data[at + 2 : at + 8]
        at += size
    return found


def solicited_node(address: int) -> int:
    return _SOLICITED_NODES | address & 0xFFFFFF


def _arp(link: Interface, to: bytes, op: int, sender: int, target: int) -> bytes:
    target_mac = to if op == _REPLY else bytes(6)
    message = _ARP.pack(*_ARP_FOR_IPV4, op, link.mac, sender, target_mac, target)
    return encapsulate(link, to, ETHER_ARP, message)


def _ndp(link: Interface, to: bytes | None, src: int, dst: int, kind: int, flags: int, target: int) -> bytes:
    option = _SOURCE_MAC if kind == SOLICITATION else _TARGET_MAC
    body = bytes((flags, 0, 0, 0)) + target.to_bytes(16) + bytes((option, 1)) + link.mac
    ip = icmp_message(6, src, dst, kind, 0, body, ttl=_ON_LINK_TTL)
    return encapsulate(link, to or b"\x33\x33" + dst.to_bytes(16)[12:], ETHER_IPV6, ip)


def ask(link: Interface, family: int, sender: int, target: int, to: bytes | None) -> bytes:
    """The frame that asks `to`, or everyone, who has `target`."""
    if family == 4:
        return _arp(link, to or BROADCAST, _REQUEST, sender, target)
    return _ndp(link, to, sender, target if to else solicited_node(target), SOLICITATION, 0, target)


def answer(link: Interface, question: Question) -> bytes:
    family, target, sender, _, to = question
    if family == 4:
        return _arp(link, to, _REPLY, target, sender)
    if not sender:
        return announce(link, 6, target)
    return _ndp(link, to, target, sender, ADVERTISEMENT, _ROUTER | _SOLICITED | _OVERRIDE, target)


def announce(link: Interface, family: int, address: int) -> bytes:
    """The frame that tells everyone where `address` now is."""
    if family == 4:
        return _arp(link, BROADCAST, _REQUEST, address, address)
    return _ndp(link, None, address, _ALL_NODES, ADVERTISEMENT, _ROUTER | _OVERRIDE, address)


def report(link: Interface, source: int, group: int) -> bytes:
    """The frame that asks for a group's traffic. Queriers of either version take this one's."""
    message = icmp_message(6, source, group, _REPORT, 0, bytes(4) + group.to_bytes(16))[40:]
    ip = ip_packet(6, source, group, 0, _ROUTER_ALERT + message, ttl=1)
    return encapsulate(link, b"\x33\x33" + group.to_bytes(16)[12:], ETHER_IPV6, ip)
