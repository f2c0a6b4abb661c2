"""IP packets as the slow path reads and writes them. Addresses are plain integers, not aligned."""

from __future__ import annotations

import secrets
import struct
from typing import NamedTuple

from p4pf.compiler.evaluator import Descriptor
from p4pf.compiler.evaluator.flow import Flow
from p4pf.compiler.protocols import (
    AH,
    EXTENSIONS,
    FIN,
    FRAGMENT,
    HOPOPTS,
    ICMP,
    ICMP6_MLD,
    ICMP_ANSWERS,
    ICMP_ERRORS,
    ICMP_OF,
    ICMP_REQUESTS,
    ROUTING,
    SYN,
    TCP,
    UDP,
)
from p4pf.compiler.rules import Direction
from p4pf.controller.ethernet import ETHER_TYPES, link_header
from p4pf.controller.net.checksum import checksum, total
from p4pf.p4src.generated.layout import FlowKind, Reason

DONT_FRAGMENT, MORE_FRAGMENTS = 0x4000, 0x2000
DEFAULT_TTL = 64

_IGMP = 2
_TCP_OPTION_SIZES = {2: 4, 3: 3, 4: 2, 8: 10}
_IPV4 = struct.Struct("!BBHHHBBHII")
_IPV6 = struct.Struct("!IHBB16s16s")
_TCP = struct.Struct("!HHIIBBHHH")
_TCP_START = struct.Struct("!HHI")
_PORTS = struct.Struct("!HH")
_ICMP = struct.Struct("!BBHH")
_FRAGMENT = struct.Struct("!BBHI")


class MalformedError(ValueError):
    """Not an IP packet that can be read. `reason` is what to count it as."""

    def __init__(self, reason: Reason = Reason.SHORT) -> None:
        super().__init__(reason.label)
        self.reason = reason


class TcpOptions(NamedTuple):
    mss: int | None = None
    wscale: int | None = None
    sack_permitted: bool = False
    timestamps: tuple[int, int] | None = None  # value, echo


class Packet:
    """A parsed packet, not to be changed. A field that the packet lacks reads as zero.

    `sport` and `dport` are the pipeline's: an ICMP query has its id as the asker's port and the type of the
    request as the other one. Any other ICMP message that is no error has `sport` 0 and its type as `dport`.
    """

    ip: bytes  # without the link's header and padding
    family: int
    proto: int  # past any extension headers and AH. In a later IPv6 fragment, FRAGMENT
    src: int
    dst: int
    tos: int
    ttl: int
    length: int  # as the IP header gives it: more than len(ip) in a quoted packet that was cut short
    transport: int  # where in `ip` the transport header, or a later fragment's data, starts
    header_length: int  # of the IP header alone
    vlan = 0
    ident = 0  # IPv4's, or that of IPv6's fragment header
    dont_fragment = False
    has_options = False  # IPv4 options; an IPv6 hop-by-hop, routing or destination options header
    _other_options = False  # those last two
    fragment = False
    fragment_proto = 0  # the protocol that each fragment of the datagram names
    fragment_offset = 0  # in bytes
    more_fragments = False
    fragment_header = 0  # IPv6: where it starts. A whole packet may have one too (RFC 6946)
    # IPv6: where the next-header byte is that names the fragment header, or would if one were added.
    fragment_link = 6
    has_transport = False  # false for a later fragment, and for a first one that lacks the whole header
    sport = dport = 0
    flags = seq = ack = window = data_length = 0
    icmp_type = icmp_code = 0
    is_query = False  # a request or its answer
    is_answer = False
    is_error = False
    _options: TcpOptions | None = None

    @classmethod
    def parse(cls, frame: bytes) -> Packet:
        """Read an Ethernet frame, or raise MalformedError."""
        ether_type, vlan, start = link_header(frame)
        if len(frame) > start and ETHER_TYPES.get(frame[start] >> 4) != ether_type:
            raise MalformedError(Reason.NOT_IP)
        packet = cls(frame[start:])
        packet.vlan = vlan
        return packet

    def __init__(self, ip: bytes, *, quoted: bool = False) -> None:
        """Read an IP packet, or raise MalformedError. A quoted one needs only 8 bytes of transport."""
        try:
            self.family = ip[0] >> 4
            if self.family == 4:
                self._read_ipv4(ip)
            elif self.family == 6:
                self._read_ipv6(ip)
            else:
                raise MalformedError(Reason.NOT_IP)
        except (IndexError, struct.error):
            raise MalformedError from None
        if self.transport > len(self.ip) or (len(ip) < self.length and not quoted):
            raise MalformedError
        if not self.fragment_offset:
            self.has_transport = self._read_transport(quoted)
            if not (self.has_transport or self.fragment):
                raise MalformedError

    def _read_ipv4(self, ip: bytes) -> None:
        first, self.tos, self.length, self.ident, place, self.ttl, self.proto, _, self.src, self.dst = (
            _IPV4.unpack_from(ip)
        )
        self.ip = ip[: self.length]
        self.header_length = self.transport = (first & 15) * 4
        if self.transport < _IPV4.size:
            raise MalformedError
        self.has_options = self.transport > _IPV4.size
        self.dont_fragment = bool(place & DONT_FRAGMENT)
        if place & 0x3FFF:
            self.fragment, self.fragment_proto = True, self.proto
            self.more_fragments = bool(place & MORE_FRAGMENTS)
            self.fragment_offset = (place & 0x1FFF) * 8
        if self.proto == AH:
            self._walk(EXTENSIONS[4])

    def _read_ipv6(self, ip: bytes) -> None:
        first, payload, self.proto, self.ttl, src, dst = _IPV6.unpack_from(ip)
        self.tos = first >> 20 & 0xFF
        self.src, self.dst = int.from_bytes(src), int.from_bytes(dst)
        self.length = _IPV6.size + payload
        self.ip = ip[: self.length]
        self.header_length = self.transport = _IPV6.size
        self._walk(EXTENSIONS[6])

    def _walk(self, extensions: tuple[int, ...]) -> None:
        ip, proto, at, link = self.ip, self.proto, self.transport, 6
        while proto in extensions and not self.fragment_offset:
            if proto == FRAGMENT:
                self._read_fragment_header(at, link)
                size = _FRAGMENT.size
            else:
                words = int.from_bytes(ip[at + 1 : at + 2])
                size = 4 * (words + 2) if proto == AH else 8 * (words + 1)
                if self.fragment and at + size > len(ip):
                    break  # the chain goes on in another fragment
                self.has_options |= proto != AH
                self._other_options |= proto not in (AH, HOPOPTS)
                if proto in (HOPOPTS, ROUTING) and not self.fragment_header:
                    self.fragment_link = at
            proto, link, at = FRAGMENT if self.fragment_offset else ip[at], at, at + size
        self.proto, self.transport = proto, at

    def _read_fragment_header(self, at: int, link: int) -> None:
        if self.fragment_header:
            raise MalformedError(Reason.FRAGMENT)
        self.fragment_proto, _, place, self.ident = _FRAGMENT.unpack_from(self.ip, at)
        self.fragment_header, self.fragment_link = at, link
        self.fragment_offset, self.more_fragments = place & 0xFFF8, bool(place & 1)
        self.fragment = bool(self.fragment_offset) or self.more_fragments

    def _read_transport(self, quoted: bool) -> bool:
        room = len(self.ip) - self.transport
        if self.proto == TCP:
            return self._read_tcp(room, quoted)
        if self.proto != UDP and not self.is_icmp:
            return self.family == 4 or self.proto not in EXTENSIONS[6]
        if room < 8:
            return False
        if self.proto == UDP:
            self.sport, self.dport = _PORTS.unpack_from(self.ip, self.transport)
        else:
            self._read_icmp()
        self.data_length = self.length - self.transport - 8
        return True

    def _read_tcp(self, room: int, quoted: bool) -> bool:
        if room >= _TCP.size:
            sport, dport, seq, ack, words, flags, window, _, _ = _TCP.unpack_from(self.ip, self.transport)
            size = (words >> 4) * 4
            if not quoted and not _TCP.size <= size <= room:
                return False
            self.sport, self.dport, self.seq, self.ack = sport, dport, seq, ack
            self.flags, self.window = flags, window
            self.data_length = max(0, self.length - self.transport - size)
            return True
        if quoted and room >= _TCP_START.size:
            self.sport, self.dport, self.seq = _TCP_START.unpack_from(self.ip, self.transport)
            return True
        return False

    def _read_icmp(self) -> None:
        kind, self.icmp_code, _, ident = _ICMP.unpack_from(self.ip, self.transport)
        self.icmp_type = kind
        if kind in ICMP_REQUESTS[self.family]:
            self.is_query = True
            self.sport, self.dport = ident, kind
        elif kind in ICMP_ANSWERS[self.family]:
            self.is_query = self.is_answer = True
            self.sport, self.dport = ICMP_ANSWERS[self.family][kind], ident
        elif kind in ICMP_ERRORS[self.family]:
            self.is_error = True
        else:
            self.dport = kind

    @property
    def is_icmp(self) -> bool:
        return self.proto == ICMP_OF[self.family]

    @property
    def needs_allow_opts(self) -> bool:
        """IGMP and MLD must carry a router alert, and may if that is their only option."""
        if not self.has_options or self.fragment or self._other_options:
            return self.has_options
        if self.family == 4:
            return self.ip[9] != _IGMP or _ipv4_option_kinds(self.ip[20 : self.header_length]) != {148}
        is_mld = self.is_icmp and self.icmp_type in ICMP6_MLD
        return not is_mld or _hop_by_hop_kinds(self.ip[42 : 48 + 8 * self.ip[41]]) != {5}

    @property
    def flow(self) -> Flow:
        return Flow(self.family, self.proto, self.src, self.sport, self.dst, self.dport, self.is_answer)

    def descriptor(self, iface: int) -> Descriptor:
        """As the inbound rules see it."""
        start = Direction.IN, iface, self.family, self.proto, self.src, self.dst
        if self.fragment:
            return Descriptor(*start, tos=self.tos, kind=FlowKind.FRAGMENT, received_on=iface)
        kind = FlowKind.ERROR if self.is_error else FlowKind.ANSWER if self.is_answer else FlowKind.PLAIN
        details = self.sport, self.dport, self.flags, self.icmp_type, self.icmp_code, self.tos
        return Descriptor(*start, *details, kind, iface)

    @property
    def segment(self) -> bytes:
        """The transport header and its data."""
        return self.ip[self.transport :]

    @property
    def sequence_length(self) -> int:
        """How much of TCP's sequence space it takes."""
        return self.data_length + bool(self.flags & SYN) + bool(self.flags & FIN)

    @property
    def quoted(self) -> Packet | None:
        """The packet that an ICMP error is about, unless too little of it is there to name its flow."""
        if not self.is_error:
            return None
        try:
            inner = Packet(self.ip[self.transport + 8 :], quoted=True)
        except MalformedError:
            return None
        return inner if inner.family == self.family and inner.has_transport else None

    @property
    def checksum_ok(self) -> bool:
        """Whether the TCP, UDP or ICMP checksum is right. A fragment's never is; other protocols pass."""
        if self.proto not in (TCP, UDP) and not self.is_icmp:
            return True
        if self.fragment_offset or self.more_fragments:
            return False
        segment = self.segment
        if self.proto == UDP:
            if segment[6:8] == b"\0\0":
                return self.family == 4
            segment = segment[: int.from_bytes(segment[4:6])]
        return (total(segment) + pseudo_sum(self.proto, self.src, self.dst, len(segment))) % 0xFFFF == 0

    @property
    def options(self) -> TcpOptions:
        if self._options is None:
            end = self.length - self.data_length if self.proto == TCP and self.has_transport else 0
            self._options = _tcp_options(self.ip[self.transport + _TCP.size : end])
        return self._options


def _ipv4_option_kinds(data: bytes) -> set[int]:
    kinds = set()
    while (data := data.lstrip(b"\1")) and data[0] != 0:
        kinds.add(data[0])
        data = data[max(2, int.from_bytes(data[1:2])) :]
    return kinds


def _hop_by_hop_kinds(data: bytes) -> set[int]:
    kinds = set()
    while data := data.lstrip(b"\0"):
        kinds.add(data[0])
        data = data[2 + int.from_bytes(data[1:2]) :]
    return kinds - {1}


def _tcp_options(data: bytes) -> TcpOptions:
    """Read as p4src/parser/tcp.p4 does: to the very end, and the last of a kind counts."""
    found: dict[int, int] = {}
    while data := data.lstrip(b"\0\1"):
        kind, size = data[0], int.from_bytes(data[1:2])
        if (wanted := _TCP_OPTION_SIZES.get(kind)) and min(size, len(data)) >= wanted:
            found[kind] = int.from_bytes(data[2:wanted])
        data = data[max(2, size) :]
    shift, stamps = found.get(3), found.get(8)
    return TcpOptions(
        found.get(2),
        None if shift is None else min(shift, 14),  # RFC 7323, section 2.3
        4 in found,
        None if stamps is None else divmod(stamps, 1 << 32),
    )


def pseudo_sum(proto: int, src: int, dst: int, length: int) -> int:
    """The sum of the pseudo header. ICMP for IPv4 has none."""
    return 0 if proto == ICMP else src + dst + proto + length


def ip_packet(
    family: int,
    src: int,
    dst: int,
    proto: int,
    payload: bytes,
    *,
    ttl: int = DEFAULT_TTL,
    tos: int = 0,
    dont_fragment: bool = False,
) -> bytes:
    if family == 6:
        return (
            _IPV6.pack(6 << 28 | tos << 20, len(payload), proto, ttl, src.to_bytes(16), dst.to_bytes(16))
            + payload
        )
    place = DONT_FRAGMENT if dont_fragment else 0
    header = _IPV4.pack(
        0x45, tos, _IPV4.size + len(payload), secrets.randbits(16), place, ttl, proto, 0, src, dst
    )
    return with_checksum(header, 10) + payload


def with_checksum(data: bytes | bytearray, at: int, pseudo: int = 0) -> bytes:
    """`data` with the right checksum in the two bytes from `at`."""
    before, after = bytes(data[:at]), bytes(data[at + 2 :])
    return before + checksum(before + after, pseudo).to_bytes(2) + after


def tcp_segment(
    family: int,
    src: int,
    dst: int,
    sport: int,
    dport: int,
    seq: int,
    ack: int,
    flags: int,
    window: int,
    mss: int | None = None,
    wscale: int | None = None,
    *,
    sack_permitted: bool = False,
    payload: bytes = b"",
    ttl: int = DEFAULT_TTL,
    tos: int = 0,
) -> bytes:
    """A whole IP packet. Sequence numbers wrap."""
    options = b""
    if mss is not None:
        options += struct.pack("!BBH", 2, 4, mss)
    if sack_permitted:
        options += bytes((1, 1, 4, 2))
    if wscale is not None:
        options += bytes((1, 3, 3, wscale))
    words = (_TCP.size + len(options)) // 4
    header = _TCP.pack(sport, dport, seq & 0xFFFFFFFF, ack & 0xFFFFFFFF, words << 4, flags, window, 0, 0)
    segment = header + options + payload
    segment = with_checksum(segment, 16, pseudo_sum(TCP, src, dst, len(segment)))
    return ip_packet(family, src, dst, TCP, segment, ttl=ttl, tos=tos, dont_fragment=True)


def icmp_message(
    family: int,
    src: int,
    dst: int,
    kind: int,
    code: int,
    body: bytes,
    *,
    ttl: int = DEFAULT_TTL,
    tos: int = 0,
) -> bytes:
    """A whole IP packet. `body` is all that follows the checksum."""
    proto, message = ICMP_OF[family], bytes((kind, code, 0, 0)) + body
    message = with_checksum(message, 2, pseudo_sum(proto, src, dst, len(message)))
    return ip_packet(family, src, dst, proto, message, ttl=ttl, tos=tos)


def frame(family: int, ip: bytes) -> bytes:
    """A frame for `Punts.inject`, which reads no MAC address."""
    return bytes(12) + ETHER_TYPES[family].to_bytes(2) + ip
