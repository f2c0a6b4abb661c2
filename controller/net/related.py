"""Translating an ICMP error, and the packet that it quotes."""

from __future__ import annotations

from p4pf.compiler.evaluator.flow import Flow
from p4pf.compiler.protocols import ACK, ICMP, ICMP_OF, SEQUENCE_SPACE, TCP, UDP
from p4pf.controller.net.checksum import adjust
from p4pf.controller.net.packet import MalformedError, Packet, pseudo_sum, with_checksum
from p4pf.p4src.generated.layout import Reason


class _Editor:
    """Overwrites fields, and keeps the sum of what changed for the checksums that cover them."""

    def __init__(self, data: bytearray) -> None:
        self.data = data
        self.old = self.new = 0

    def put(self, at: int, size: int, value: int) -> None:
        self.old += int.from_bytes(self.data[at : at + size])
        self.new += value
        self.data[at : at + size] = value.to_bytes(size)

    def mend(self, at: int, *, never_zero: bool = False) -> None:
        field = adjust(int.from_bytes(self.data[at : at + 2]), self.old, self.new)
        self.data[at : at + 2] = (field or (0xFFFF if never_zero else 0)).to_bytes(2)


def translate_error(
    packet: Packet, outer_src: int, outer_dst: int, quote: Flow, seq_delta: int = 0, ack_delta: int = 0
) -> bytes:
    """The IP packet with new addresses, quoting `quote`, and with the deltas added to a quoted TCP header.

    Raises MalformedError if its checksum is wrong, which computing a new one would hide.
    """
    inner = packet.quoted
    if inner is None:
        raise MalformedError
    if not packet.checksum_ok:
        raise MalformedError(Reason.PROTO_CKSUM)
    header = _Editor(bytearray(packet.ip[: packet.transport]))
    _readdress(header, packet.family, outer_src, outer_dst)
    segment = packet.segment
    # Extensions (RFC 4884) and padding may follow the quoted packet.
    message = segment[:8] + translate(inner, quote, seq_delta, ack_delta) + segment[8 + len(inner.ip) :]
    pseudo = pseudo_sum(ICMP_OF[packet.family], outer_src, outer_dst, len(message))
    return bytes(header.data) + with_checksum(message, 2, pseudo)


def _readdress(editor: _Editor, family: int, src: int, dst: int) -> None:
    at, size = (12, 4) if family == 4 else (8, 16)
    editor.put(at, size, src)
    editor.put(at + size, size, dst)
    if family == 4:
        editor.mend(10)


def translate(inner: Packet, quote: Flow, seq_delta: int = 0, ack_delta: int = 0) -> bytes:
    """A quoted packet or a fragment lacks most of its data, so checksums are only adjusted."""
    editor = _Editor(bytearray(inner.ip))
    _readdress(editor, inner.family, quote.src, quote.dst)
    if not inner.has_transport:
        return bytes(editor.data)
    at, room = inner.transport, len(inner.segment)
    if inner.proto in (TCP, UDP):
        editor.put(at, 2, quote.sport)
        editor.put(at + 2, 2, quote.dport)
    if inner.proto == TCP:
        editor.put(at + 4, 4, (inner.seq + seq_delta) % SEQUENCE_SPACE)
        # Without ACK the field means nothing, and the pipeline left it alone.
        if room >= 12 and (room < 14 or inner.ip[at + 13] & ACK):
            editor.put(at + 8, 4, (int.from_bytes(inner.ip[at + 8 : at + 12]) + ack_delta) % SEQUENCE_SPACE)
        if room >= 18:
            editor.mend(at + 16)
    elif inner.proto == UDP and inner.ip[at + 6 : at + 8] != b"\0\0":
        editor.mend(at + 6, never_zero=True)
    elif inner.is_icmp:
        if inner.proto == ICMP:
            editor = _Editor(editor.data)  # no pseudo header: the addresses don't count
        if inner.is_query:
            editor.put(at + 4, 2, quote.dport if inner.is_answer else quote.sport)
        editor.mend(
            at + 2,
            never_zero=inner.proto == ICMP and not any(editor.data[at : at + 2] + editor.data[at + 4 :]),
        )
    return bytes(editor.data)
