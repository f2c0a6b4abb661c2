"""What the firewall tells the sender of a packet that it dropped, and when it must keep silent."""

from __future__ import annotations

import enum
from typing import NamedTuple

from p4pf.compiler.protocols import ACK, ICMP_ANSWERABLE, ICMP_ECHO, ICMP_REQUESTS, RST, TCP
from p4pf.compiler.rules import BlockReturn, ReturnKind
from p4pf.controller.net.packet import DEFAULT_TTL, Packet, icmp_message, tcp_segment

# RFC 1812, section 4.3.2.3, and RFC 4443, section 2.4.
LARGEST_ERROR = {4: 576, 6: 1280}
ERROR_HEADERS = {4: 20 + 8, 6: 40 + 8}


class Reply(enum.Enum):
    """Each has its own rate limit, so that a flood of blocked packets can't break path MTU discovery."""

    RESET = "reset"
    CHALLENGE = "challenge"
    REFUSED = "refused"
    UNREACHABLE = "unreachable"
    TIME_EXCEEDED = "time-exceeded"
    TOO_BIG = "too-big"
    ECHO = "echo"


class IcmpError(NamedTuple):
    kind: Reply
    ipv4: tuple[int, int]  # type and code
    ipv6: tuple[int, int]
    mtu: int = 0


NO_ROUTE = IcmpError(Reply.UNREACHABLE, (3, 0), (1, 0))
NO_NEIGHBOR = IcmpError(Reply.UNREACHABLE, (3, 1), (1, 3))
TIME_EXCEEDED = IcmpError(Reply.TIME_EXCEEDED, (11, 0), (3, 0))


def too_big(mtu: int) -> IcmpError:
    return IcmpError(Reply.TOO_BIG, (3, 4), (2, 0), mtu)


def refusal(packet: Packet, how: BlockReturn) -> IcmpError | Reply | None:
    """What `block return` owes the sender: Reply.RESET, an ICMP error, or nothing."""
    if packet.fragment:
        return None
    if packet.proto == TCP and not packet.flags & RST and how.kind is not ReturnKind.ICMP:
        return Reply.RESET
    if how.kind is ReturnKind.RST:
        return None
    return IcmpError(Reply.REFUSED, (3, how.icmp_code), (1, how.icmp6_code))


def may_cause_error(packet: Packet) -> bool:
    if packet.fragment_offset:
        return packet.family == 6
    return not packet.is_icmp or (packet.has_transport and packet.icmp_type in ICMP_ANSWERABLE[packet.family])


def icmp_error(packet: Packet, error: IcmpError, source: int) -> bytes:
    kind, code = error.ipv4 if packet.family == 4 else error.ipv6
    quote = packet.ip[: LARGEST_ERROR[packet.family] - ERROR_HEADERS[packet.family]]
    return icmp_message(packet.family, source, packet.src, kind, code, error.mtu.to_bytes(4) + quote)


def _segment(packet: Packet, seq: int, ack: int, flags: int, ttl: int | None = None) -> bytes:
    """As from the host that the packet was for."""
    ends = packet.dst, packet.src, packet.dport, packet.sport
    return tcp_segment(packet.family, *ends, seq, ack, flags, 0, ttl=ttl or DEFAULT_TTL)


def reset(packet: Packet, ttl: int | None) -> bytes:
    seq = packet.ack if packet.flags & ACK else 0
    return _segment(packet, seq, packet.seq + packet.sequence_length, RST | ACK, ttl)


def correction(packet: Packet, seq: int, ack: int) -> tuple[Reply, bytes]:
    """For a segment that does not fit its connection, whose next numbers are `seq` and `ack`.

    A wrong answer to a SYN is reset (RFC 9293), and a new SYN is told the true numbers (RFC 5961).
    """
    if packet.flags & ACK:
        return Reply.RESET, _segment(packet, packet.ack, 0, RST)
    return Reply.CHALLENGE, _segment(packet, seq, ack, ACK)


def is_echo_request(packet: Packet) -> bool:
    return packet.is_query and packet.icmp_type == ICMP_ECHO[packet.family] and not packet.fragment


def echo_reply(packet: Packet) -> bytes:
    kind = ICMP_REQUESTS[packet.family][packet.icmp_type]
    tos = packet.tos & 0xFC  # without ECN, which ICMP does not take part in
    return icmp_message(packet.family, packet.dst, packet.src, kind, 0, packet.segment[4:], tos=tos)
