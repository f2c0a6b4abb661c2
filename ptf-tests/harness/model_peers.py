"""What a flow knows of its two ends: van Rooij's windows, and the phases that select a timeout."""

from dataclasses import dataclass

from harness.model_packets import ACK, ECHO, FIN, RST, SYN, TCP, UDP, WRAP

CLOSED, SYN_SENT, ESTABLISHED, CLOSING, FIN_WAIT_2, TIME_WAIT = range(6)
TCP_PHASES = ("CLOSED", "SYN_SENT", "ESTABLISHED", "CLOSING", "FIN_WAIT_2", "TIME_WAIT")
NO_TRAFFIC, SINGLE, MULTIPLE = range(3)
DATAGRAM_PHASES = ("NO_TRAFFIC", "SINGLE", "MULTIPLE")
ACK_SLACK = 0xFFFF + 1500


@dataclass
class Peer:
    phase: int = CLOSED
    packets: int = 0
    sent: int | None = None  # the highest sequence number it has used; None until it is heard from
    allowed: int | None = None  # the highest that the other end has made room for
    window: int = 1  # the largest it has offered, not yet scaled
    scale: int | None = None
    offset: int | None = 0  # added to its sequence numbers; None until the firewall's choice has shown

    def phase_name(self, proto):
        return "0" if proto in ECHO else (TCP_PHASES if proto == TCP else DATAGRAM_PHASES)[self.phase]


def distance(a, b):
    """a - b on the circle of sequence numbers."""
    return (a - b + WRAP // 2) % WRAP - WRAP // 2


def later(a, b):
    return a % WRAP if b is None or distance(a, b) > 0 else b


def shift(peer, other):
    """Scaling needs both ends to have offered it."""
    return 0 if None in (peer.scale, other.scale) else peer.scale


def reach(peer, other):
    """The largest window that `peer` has offered, in bytes."""
    return peer.window << shift(peer, other)


def scaled_down(window, scale):
    return -(-window >> (scale or 0))


def first_packet(packet):
    """The peers of a new flow, and its timeout."""
    proto = packet.ends.proto
    if proto in ECHO:
        return Peer(), Peer(), "icmp.first"
    if proto != TCP:
        return Peer(SINGLE), Peer(), "udp.first" if proto == UDP else "other.first"
    scale = packet.scale if packet.flags & SYN else None
    window = scaled_down(max(packet.window, 1), scale)
    src, dst = Peer(SYN_SENT, 0, packet.seq, (packet.end + 1) % WRAP, window, scale), Peer()
    # Unlike pf, a FIN or an RST counts even in the packet that creates the state.
    _close(src, dst, packet.flags)
    return src, dst, "tcp.first"


def track_datagram(src, dst, proto):
    """Returns the flow's timeout."""
    if proto in ECHO:
        return "icmp.error"
    src.phase = max(src.phase, SINGLE)
    if dst.phase == SINGLE:
        dst.phase = MULTIPLE
    return ("udp" if proto == UDP else "other") + (".single" if dst.phase == NO_TRAFFIC else ".multiple")


def tcp_timeout(src, dst):
    least, most = sorted((src.phase, dst.phase))
    if least >= CLOSING:
        return "tcp.closed" if least >= FIN_WAIT_2 else "tcp.finwait"
    if least < ESTABLISHED:
        return "tcp.opening"
    return "tcp.closing" if most >= CLOSING else "tcp.established"


def track_segment(src, dst, segment, sloppy):
    """Returns "exact", "loose" (it passes, but keeps nothing alive), or the check that it fails."""
    flags = segment.flags
    if src.sent is None:
        _meet(src, dst, segment)
    start, end = (src.sent, src.sent) if segment.seq == segment.end else (segment.seq, segment.end)
    acknowledges = flags & ACK and dst.sent is not None and not (flags & RST and segment.ack == 0)
    ack = segment.ack - dst.offset if acknowledges else dst.sent or 0

    if segment.opens and min(src.phase, dst.phase) >= ESTABLISHED:
        return "new SYN"
    verdict = "exact" if sloppy else _check(src, dst, segment, start, end, ack)
    if verdict not in ("exact", "loose"):
        return verdict

    # A SYN's window is never scaled.
    room = segment.window << (0 if flags & SYN else shift(src, dst))
    src.window = max(src.window, scaled_down(segment.window, src.scale if flags & SYN else 0))
    src.sent = later(end, src.sent)
    if dst.sent is not None:
        dst.allowed = later(ack + max(1, room), dst.allowed)
    _close(src, dst, flags)
    if flags & ACK and verdict == "exact":
        _acknowledge(src, dst, sloppy)
    return verdict


def quote_fits(src, dst, seq):
    """Whether `src` can have sent the segment that an ICMP error quotes."""
    return (
        src.sent is not None
        and distance(seq, src.allowed) <= 0
        and distance(src.sent, seq) <= reach(dst, src)
    )


def _meet(src, dst, segment):
    """The responder's first segment settles scaling, and places its window."""
    if segment.flags & SYN and dst.scale is not None:
        src.scale = segment.scale
        if segment.scale is None:
            dst.window, dst.scale = min(0xFFFF, dst.window << dst.scale), None
    src.sent, src.allowed = segment.seq, (segment.end + reach(dst, src)) % WRAP
    src.phase = max(src.phase, SYN_SENT)


def _check(src, dst, segment, start, end, ack):
    skew = distance(dst.sent or 0, ack)
    faults = {
        "beyond the window": distance(end - bool(segment.flags & FIN), src.allowed) > 0,
        "behind the window": distance(src.sent, start) > reach(dst, src),
        "ACK too new": skew < -ACK_SLACK,
        "ACK too old": skew > ACK_SLACK << shift(src, dst),
        "inexact RST": segment.flags & RST and abs(distance(segment.seq, src.sent)) > 1,
    }
    fault = next((name for name, found in faults.items() if found), None)
    if fault is None:
        return "exact"
    last = end - bool(segment.flags & FIN)
    if segment.flags & RST:  # unlike pf, it is held to its sequence number even without data
        start, last = segment.seq, segment.seq + segment.size
    strays = max(distance(last, src.allowed), distance(src.sent, start))
    lenient = dst.phase == CLOSED or max(src.phase, dst.phase) >= FIN_WAIT_2
    return "loose" if lenient and strays <= ACK_SLACK else fault


def _close(src, dst, flags):
    if flags & FIN:
        src.phase = max(src.phase, CLOSING)
    if flags & RST:
        src.phase = dst.phase = TIME_WAIT


def _acknowledge(src, dst, sloppy):
    if dst.phase in (SYN_SENT, CLOSING):
        dst.phase += 1
    elif sloppy and dst.sent is None and dst.phase < CLOSING:
        # Only one direction comes this way, and the silent end is taken to keep step.
        src.phase = dst.phase = max(src.phase, ESTABLISHED)
