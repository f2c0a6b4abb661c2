"""What RFC 7915 asks beyond p4src/stages/families.p4: ICMP errors, and UDP with no checksum."""

from __future__ import annotations

from p4pf.compiler.evaluator.families import PREFIX_LENGTHS, converted
from p4pf.compiler.evaluator.flow import Flow
from p4pf.compiler.network import MIN_IPV6_MTU, MIN_MTU
from p4pf.compiler.protocols import ICMP_ECHO, ICMP_OF, ICMP_REQUESTS, TCP, UDP
from p4pf.controller.net.checksum import adjust
from p4pf.controller.net.packet import MalformedError, Packet, ip_packet, pseudo_sum, with_checksum
from p4pf.controller.net.related import translate
from p4pf.controller.net.replies import ERROR_HEADERS, LARGEST_ERROR
from p4pf.p4src.generated.layout import Reason

# By the family that an error comes in: its new type and code (sections 4.2 and 5.2). All others are dropped.
_KINDS = {
    4: {
        **dict.fromkeys(((3, code) for code in (0, 1, 5, 6, 7, 8, 11, 12)), (1, 0)),
        **dict.fromkeys(((3, code) for code in (9, 10, 13, 15)), (1, 1)),
        **{(3, 2): (4, 1), (3, 3): (1, 4), (3, 4): (2, 0), (11, 0): (3, 0), (11, 1): (3, 1)},
        **{(12, 0): (4, 0), (12, 2): (4, 0)},
    },
    6: {
        **{(1, 0): (3, 1), (1, 1): (3, 10), (1, 2): (3, 1), (1, 3): (3, 1), (1, 4): (3, 3), (2, 0): (3, 4)},
        **{(3, 0): (11, 0), (3, 1): (11, 1), (4, 0): (12, 0), (4, 1): (3, 2)},
    },
}
_NEXT_HEADER = 6
# Where a parameter problem's byte is in the other header.
_POINTERS = {
    4: {0: 0, 1: 1, 2: 4, 3: 4, 8: 7, 9: 6}
    | dict.fromkeys(range(12, 16), 8)
    | dict.fromkeys(range(16, 20), 24),
    6: {0: 0, 1: 1, 4: 2, 5: 2, 6: 9, 7: 8}
    | dict.fromkeys(range(8, 24), 12)
    | dict.fromkeys(range(24, 40), 16),
}
_CHECKSUM_AT = {TCP: 16, UDP: 6, ICMP_OF[4]: 2, ICMP_OF[6]: 2}


def with_udp_checksum(packet: Packet) -> Packet:
    at = packet.transport
    if (packet.family, packet.proto) != (6, UDP) or packet.fragment or any(packet.ip[at + 6 : at + 8]):
        return packet
    size = int.from_bytes(packet.segment[4:6])
    datagram = with_checksum(packet.segment[:size], 6, pseudo_sum(UDP, packet.src, packet.dst, size))
    checksum = datagram[6:8] if any(datagram[6:8]) else b"\xff\xff"
    return Packet(packet.ip[: at + 6] + checksum + packet.ip[at + 8 :])


def error_source(source: int, before: Flow, after: Flow) -> int:
    """An IPv4 router appears under the prefix of the flow's sender, and any other as that sender."""
    for length in reversed(PREFIX_LENGTHS) if before.family == 4 else ():
        if converted(after.src, 4, length) == before.src:
            return after.src ^ converted(before.src ^ source, 6, length)
    return after.src


def translate_error(
    packet: Packet, outer_src: int, outer_dst: int, quote: Flow, seq_delta: int = 0, ack_delta: int = 0
) -> bytes:
    """As `related.translate_error`, into the family of `quote`. Extensions (RFC 4884) are left behind."""
    inner, family = packet.quoted, quote.family
    if inner is None or not packet.checksum_ok:
        raise MalformedError(Reason.PROTO_CKSUM)
    if (kind := _KINDS[packet.family].get((packet.icmp_type, packet.icmp_code))) is None:
        raise MalformedError(Reason.TRANSLATE)
    quoted = translate(Packet(crossed(inner, quote), quoted=True), quote, seq_delta, ack_delta)
    message = bytes((*kind, 0, 0)) + _word(packet, inner, kind).to_bytes(4) + quoted
    message = message[: LARGEST_ERROR[family] - ERROR_HEADERS[family] + 8]
    message = with_checksum(message, 2, pseudo_sum(ICMP_OF[family], outer_src, outer_dst, len(message)))
    whole = 20 + len(message) <= MIN_MTU  # as the pipeline has it
    return ip_packet(
        family,
        outer_src,
        outer_dst,
        ICMP_OF[family],
        message,
        ttl=packet.ttl,
        tos=packet.tos,
        dont_fragment=whole,
    )


def _word(packet: Packet, inner: Packet, kind: tuple[int, int]) -> int:
    """What follows the checksum: an MTU, a pointer, or nothing."""
    word, inet = int.from_bytes(packet.segment[4:8]), packet.family == 4
    if kind == ((2, 0) if inet else (3, 4)):
        if inet:
            return max(MIN_IPV6_MTU, (word & 0xFFFF) + 20)
        return max(MIN_MTU, min(word, 0xFFFF) - (28 if inner.fragment_header else 20))
    if kind == ((4, 0) if inet else (12, 0)):
        if (pointer := _POINTERS[packet.family].get(word >> 24 if inet else word)) is None:
            raise MalformedError(Reason.TRANSLATE)
        return pointer if inet else pointer << 24
    return _NEXT_HEADER if inet and kind == (4, 1) else 0


def crossed(inner: Packet, quote: Flow) -> bytes:
    """The quoted packet under the other family's header. It is cut short, so its checksum is adjusted."""
    segment, size = bytearray(inner.segment), inner.length - inner.transport
    old = pseudo_sum(inner.proto, inner.src, inner.dst, size)
    new = pseudo_sum(quote.proto, quote.src, quote.dst, size)
    if inner.is_icmp:
        request = ICMP_ECHO[quote.family]
        kind = ICMP_REQUESTS[quote.family][request] if inner.is_answer else request
        old, new, segment[0] = old + (segment[0] << 8), new + (kind << 8), kind
    at = _CHECKSUM_AT.get(inner.proto, len(segment))
    if len(checksum := segment[at : at + 2]) == 2 and (any(checksum) or inner.proto != UDP):
        segment[at : at + 2] = (adjust(int.from_bytes(checksum), old, new) or 0xFFFF).to_bytes(2)
    room = 0xFFFF - 20 * (quote.family == 4)
    ip = ip_packet(
        quote.family,
        quote.src,
        quote.dst,
        quote.proto,
        bytes(segment).ljust(size, b"\0")[:room],
        ttl=inner.ttl,
        tos=inner.tos,
        dont_fragment=not inner.fragment,
    )
    return ip[: ERROR_HEADERS[quote.family] - 8 + len(segment)]
