"""Random rule sets, and hosts that mostly talk sense through them."""

from dataclasses import dataclass

from harness import model_peers as peers
from harness import standard_net as net
from harness.model_packets import (
    ACK,
    ECHO,
    ECHO_REPLY,
    ERRORS,
    FIN,
    GRE,
    ICMP,
    ICMP6,
    RST,
    SYN,
    TCP,
    UDP,
    WRAP,
    Ends,
    Packet,
)

# Each pair has an IPv4 and an IPv6 address. No host has those of PUBLIC and POOL.
C, C2, S, D = (net.C, net.C6), (net.C2, net.C2_6), (net.S, net.S6), (net.D, net.D6)
R, R2, GATEWAY = (net.R, net.R6), (net.R2, net.R2_6), (net.GATEWAY, net.GATEWAY6)
PUBLIC, POOL = ("192.0.2.80", "2001:db8:80::80"), ("192.0.2.1", "2001:db8:aa::1")
PAIRS = ((C, R), (C, R), (C2, R), (C, R2), (C, D), (D, R), (R, PUBLIC), (C, PUBLIC), (R, S), (R, C))
ROUTERS = {"lan": C2, "wan": GATEWAY, "dmz": D}
TIMEOUTS = (
    *(f"tcp.{name}" for name in ("first", "opening", "established", "closing", "finwait", "closed")),
    *(f"{proto}.{name}" for proto in ("udp", "other") for name in ("first", "single", "multiple")),
    *("icmp.first", "icmp.error"),
)


def options(draw, seconds, tight):
    """What stays the same through a round's reloads. A tight round runs out of states and ports."""
    timeouts = ", ".join(f"{name} {draw.choice(seconds)}" for name in TIMEOUTS)
    lines = [f"set timeout {{ {timeouts}, adaptive.start 0, adaptive.end 0 }}"]
    lines += [f"set limit states {draw.randint(5, 12)}"] * tight
    return "\n".join([*lines, f"set state-policy {draw.choice(('floating', 'if-bound'))}", ""])


def rules(draw, seconds, tight):
    translation = _translation(draw, classic=draw.random() < 0.4, tight=tight)
    filters = [f"pass {side} all {_keeping(draw, seconds)}" for side in ("in", "out")]
    for _ in range(draw.randint(0, 4)):
        criteria = (
            draw.choice(("in", "out", "")),
            draw.choice(("on lan", "on wan", "on dmz", "")),
            draw.choice(("inet", "inet6", "", "")),
            draw.choice(("proto tcp", "proto udp", "proto { tcp, udp } to port 80", "all", "all")),
        )
        keeping = _keeping(draw, seconds, tcp_allowed="udp" not in criteria[3])
        filters.append(
            " ".join(("block", *criteria) if draw.random() < 0.25 else ("pass", *criteria, keeping))
        )
    filters += [f"block in on wan to {{ {C[0]}, {C[1]} }}"] * (draw.random() < 0.5)
    labelled = (f'{rule} label "{draw.getrandbits(24):x}"' for rule in filters)
    return "\n".join([*translation, "block in quick to self", *labelled, ""])


def _keeping(draw, seconds, tcp_allowed=True):
    if draw.random() < 0.12:
        return "no state"
    kind = "modulate" if tcp_allowed and draw.random() < 0.25 else "keep"
    chosen = ["sloppy"] * (kind == "keep" and draw.random() < 0.25)
    chosen += [draw.choice(("if-bound", "floating"))] * (draw.random() < 0.3)
    chosen += [f"{name} {draw.choice(seconds)}" for name in draw.sample(TIMEOUTS, 6)] * (draw.random() < 0.15)
    flags = "flags any " if tcp_allowed and draw.random() < 0.2 else ""
    return f"{flags}{kind} state" + (f" ({', '.join(chosen)})" if chosen else "")


def _translation(draw, classic, tight):
    nat, rdr = [], []
    for index, family in enumerate(("inet", "inet6")):
        ports = "port 6000:6001" if tight else ""
        pool = draw.choice((f"(wan) {ports}", f"{POOL[index]} {ports}", f"{POOL[index]} static-port", None))
        if pool:
            nat.append(("wan", f"{family} from {{ {C[index]}, {C2[index]} }} to any", pool))
        if draw.random() < 0.5:
            nat.append(("lan", f"{family} from {C[index]} to {S[index]}", "(lan)"))
        if draw.random() < 0.7:
            ported = f"{family} proto {{ tcp, udp }} from any to {PUBLIC[index]} port 80"
            whole = f"{family} from any to {PUBLIC[index]}"
            rdr.append(draw.choice(((ported, f"{S[index]} port 8080"), (whole, S[index]))))
    if not classic:
        lines = [f"match out on {interface} {what} nat-to {pool}" for interface, what, pool in nat]
        return lines + [f"match in {what} rdr-to {target}" for what, target in rdr]
    lines = [f"nat on {interface} {what} -> {pool}" for interface, what, pool in nat]
    return lines + [f"rdr {draw.choice(('', 'pass'))} on {{ lan, wan }} {what} -> {to}" for what, to in rdr]


@dataclass(eq=False)
class Host:
    ends: Ends  # of what it sends
    seq: int
    window: int
    scale: int | None
    ack: int = 0
    opened: bool = False
    heard: Packet | None = None


class Conversation:
    def __init__(self, draw, model):
        self.draw, self.model = draw, model
        self.index = draw.randrange(2)
        self.icmp = (ICMP, ICMP6)[self.index]
        proto = draw.choice((TCP, TCP, TCP, TCP, TCP, UDP, UDP, self.icmp, GRE))
        src, dst = (pair[self.index] for pair in draw.choice(PAIRS))
        # Few ports, so that flows meet.
        sport, dport = draw.choice((40000, 40000, 40001)), ECHO.get(proto) or draw.choice((80, 80, 8080))
        self._start(Ends(proto, src, 0, dst, 0) if proto == GRE else Ends(proto, src, sport, dst, dport))
        self.speaker = self.server

    def _start(self, ends):
        self.client, self.server = self._host(ends), self._host(ends.reversed())

    def _host(self, ends):
        draw = self.draw
        seq = draw.choice((draw.getrandbits(32), WRAP - draw.randint(1, 500)))
        return Host(ends, seq, draw.choice((0, 100, 5840, 65535)), draw.choice((None, 0, 2, 7, 7, 14)))

    def next(self):
        """A packet, and the interface that it arrives on."""
        draw = self.draw
        if draw.random() < 0.8:
            self.speaker = self.listener
        if not self.server.heard and draw.random() < 0.8:
            self.speaker = self.client
        host, self.sensible = self.speaker, False
        interface = self.model.egress(host.ends.src)
        if host.heard and draw.random() < 0.12:
            packet = self._error(host, interface)
        else:
            packet = self._segment() if host.ends.proto == TCP else self._datagram(host)
        return packet, interface if draw.random() < 0.94 else draw.choice(tuple(ROUTERS))

    @property
    def listener(self):
        return self.server if self.speaker is self.client else self.client

    def delivered(self, sent, out):
        if not self.sensible:
            return
        self.speaker.seq, self.speaker.opened = sent.end, True
        self.listener.ack, self.listener.heard = out.end, out
        if self.speaker is self.client:
            self.server.ends = out.ends.reversed()

    def _datagram(self, host):
        self.sensible = True
        types = ECHO if host is self.client else ECHO_REPLY
        return Packet(host.ends, self.draw.randint(8, 30), icmp_type=types.get(host.ends.proto, 0))

    def _error(self, host, interface):
        draw, quoted = self.draw, host.heard
        src = draw.choice((host.ends.src, ROUTERS[interface][self.index]))
        dst = quoted.ends.src if draw.random() < 0.9 else R2[self.index]
        if quoted.ends.proto == TCP and draw.random() < 0.3:
            quoted = quoted.shifted(draw.choice((-1, 1)) * draw.choice((1, 2, 200, 10**5, 10**9)), 0)
        kind = draw.choice(ERRORS[self.icmp])
        return Packet(Ends(self.icmp, src, 0, dst, kind), icmp_type=kind, quoted=quoted)

    def _segment(self):
        draw, flow = self.draw, self.model.find(self.speaker.ends)
        over = flow.closed if flow else self.client.opened
        if draw.random() < (0.5 if over else 0.01):
            self._start(self.client.ends)
            self.speaker, flow = self.client, self.model.find(self.client.ends)
        host = self.speaker
        packet = Packet(host.ends, flags=ACK, seq=host.seq, ack=host.ack, window=host.window)
        if draw.random() < (0.45 if host.opened else 0.15):
            return self._stray(packet, flow)
        self.sensible = True
        if not host.opened:
            size = draw.choice((0, 0, 0, 20))
            return packet._replace(flags=SYN | ACK * (host is self.server), scale=host.scale, size=size)
        flags = draw.choices((ACK, FIN | ACK, RST, RST | ACK), (30, 8, 1, 1))[0]
        size = draw.choice((0, 1, 100)) if flags == ACK else 0
        return packet._replace(flags=flags, size=size, window=draw.choice((host.window, 0, 3000)))

    def _stray(self, packet, flow):
        """A segment on an edge of what the flow allows, or just across it, or far off."""
        draw = self.draw
        flags = draw.choices((ACK, FIN | ACK, RST, RST | ACK, SYN, SYN | ACK), (12, 1, 2, 2, 2, 1))[0]
        size = draw.choice((0, 1, 1, 50)) if flags == ACK else 0
        seqs, acks = [draw.getrandbits(32), packet.seq - size], [draw.getrandbits(32)]
        src, dst = flow.peers(packet.ends) if flow else (peers.Peer(), peers.Peer())
        if src.sent is not None:
            last, first = src.allowed - size, src.sent - peers.reach(dst, src)
            seqs += [last, last, first, first, last + peers.ACK_SLACK, src.sent - peers.ACK_SLACK]
            seqs += [src.sent - 1, src.sent + 1] * (4 if flags & RST else 0)
        if dst.sent is not None:
            seen = dst.sent + (dst.offset or 0)
            acks += [seen + peers.ACK_SLACK, seen - (peers.ACK_SLACK << peers.shift(src, dst))]
        name, edges = draw.choice((("seq", seqs), ("seq", seqs), ("ack", acks)))
        number = (draw.choice(edges) + draw.randint(-1, 1)) % WRAP
        scale = self.speaker.scale if flags & SYN else None
        return packet._replace(flags=flags, size=size, scale=scale, **{name: number})
