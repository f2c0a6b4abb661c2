"""ICMP errors that quote a session: checked against its windows, and translated inside and out."""

from __future__ import annotations

from p4pf.compiler.evaluator.flow import Flow, Leg
from p4pf.compiler.evaluator.path import Known
from p4pf.compiler.protocols import ICMP_OF, SEQUENCE_SPACE, TCP
from p4pf.controller.net import families, related
from p4pf.controller.net.packet import MalformedError, Packet
from p4pf.controller.state.record import peers
from p4pf.p4src.generated.layout import Flag, PeerFlag, Reason, Record


def _in_window(record: Record, seq: int) -> bool:
    """Whether the responder can have sent a segment at `seq`, in its own numbering."""
    receiver, sender = peers(record)
    if sender.flags & PeerFlag.STALE:
        return True
    shift = receiver.shift if sender.flags & receiver.flags & PeerFlag.SCALES else 0
    # A receiver that has yet to answer has room for the SYN.
    lowest = sender.seqlo - max(1, receiver.max_win << shift)
    # Each bound on its own: a straggler can take `lowest` past `seqhi`, and then nothing lies between them.
    return (
        bool(sender.flags & PeerFlag.SEEN)
        and max((seq - lowest) % SEQUENCE_SPACE, (sender.seqhi - seq) % SEQUENCE_SPACE) < SEQUENCE_SPACE // 2
    )


def translate(packet: Packet, record: Record, known: Known) -> tuple[bytes, Known]:
    """The error as it must leave, and its own path. `record` faces the error, which travels like `known.leg`.

    Raises MalformedError, with the reason, for one that must be dropped.
    """
    leg, quoted = known.leg, packet.quoted
    # An error goes to whoever sent the packet that it quotes, and to nobody else.
    if quoted is None or packet.dst != leg.before.dst:
        raise MalformedError(Reason.STATE_MISMATCH)
    states = [policy for policy in (known.inbound, known.outbound) if policy]
    strict = quoted.proto == TCP and not all(Flag.SLOPPY in policy.flags for policy in states)
    if strict and not _in_window(record, quoted.seq - record.responder_offset):
        raise MalformedError(Reason.STATE_MISMATCH)

    def outer(flow: Flow) -> Flow:
        if flow.family != packet.family:
            source = families.error_source(packet.src, leg.before, flow)
            return Flow(flow.family, ICMP_OF[flow.family], source, 0, flow.dst, 0)
        # Behind a translated address, a router's own would mean nothing, and tell too much.
        return packet.flow._replace(src=packet.src if flow.src == leg.before.src else flow.src, dst=flow.dst)

    path = Leg(outer(leg.before), outer(leg.middle), outer(leg.after), leg.steer)
    quote = leg.after.reverse()
    ip = (families if leg.changes_family else related).translate_error(
        packet, path.after.src, path.after.dst, quote, -record.responder_offset, record.initiator_offset
    )
    return ip, known._replace(leg=path)
