"""Sends resets, ICMP errors and echo replies, to those who may have them and within the rate limits."""

from __future__ import annotations

from collections import Counter

from p4pf.compiler.rules import BlockReturn
from p4pf.compiler.topology import is_link_local
from p4pf.controller.net import replies
from p4pf.controller.net.output import Output
from p4pf.controller.net.packet import Packet, frame
from p4pf.controller.net.ratelimit import SharedBucket
from p4pf.controller.net.replies import IcmpError, Reply
from p4pf.controller.switch.datapath import Datapath
from p4pf.controller.wire import Punt
from p4pf.p4src.generated.layout import IFACE_SELF, Inject, Reason

ECHO_RATE = 2000
COUNTS = (*(f"replies-{kind.value}" for kind in Reply), "replies-limited")


class Responder:
    def __init__(self, switch: Datapath, output: Output, rate: int, counts: Counter[str]) -> None:
        self._switch = switch
        self._output = output
        self._counts = counts
        self._buckets = {kind: SharedBucket(ECHO_RATE if kind is Reply.ECHO else rate) for kind in Reply}

    def refuse(self, punt: Punt, packet: Packet, how: BlockReturn, queues: int) -> None:
        owed = replies.refusal(packet, how)
        if isinstance(owed, IcmpError):
            self.complain(punt, packet, owed, queues=queues)
        elif owed:
            self._send_segment(punt, packet, owed, replies.reset(packet, how.ttl), queues)

    def correct(self, punt: Punt, packet: Packet) -> None:
        self._send_segment(punt, packet, *replies.correction(packet, punt.next_seq, punt.next_ack))

    def _send_segment(self, punt: Punt, packet: Packet, kind: Reply, ip: bytes, queues: int = 0) -> None:
        # With a bad checksum, the numbers that the answer repeats may be wrong.
        if packet.checksum_ok and self._between_hosts(punt.in_iface, packet) and self._allowed(kind, packet):
            if kind is Reply.CHALLENGE and not (punt.from_host or punt.crossing.bridged):
                # The true numbers are for whoever has the address, not for whoever has sent this SYN.
                self._output.route(Packet(ip), punt.in_iface)
            else:
                self._output.answer(punt, ip, queues)

    def complain(
        self, punt: Punt, packet: Packet, error: IcmpError, vouched: bool = True, queues: int = 0
    ) -> None:
        """An error that no rule or state has `vouched` for meets the outbound rules."""
        iface, topology, family = punt.in_iface, self._output.topology, packet.family
        if not (self._between_hosts(iface, packet) and replies.may_cause_error(packet)):
            return
        crosses = punt.crossing.link or punt.crossing.bridged
        routed = not crosses and iface != IFACE_SELF and not is_link_local(family, packet.src)
        back = topology.next_hop(family, packet.src) if routed else None
        # Linux drops what comes from an address of its own, so the host hears from the far end instead.
        as_destination = (
            iface == IFACE_SELF or punt.crossing.bridged or topology.is_ours(iface, family, packet.dst)
        )
        source = (
            packet.dst
            if as_destination
            else topology.source(back.iface if back else iface, family, packet.src)
        )
        if source is None or not self._allowed(error.kind, packet):
            return
        ip = replies.icmp_error(packet, error, source)
        if back and not vouched:
            self._switch.punts.inject(frame(family, ip), IFACE_SELF, Inject.OWN)
        else:
            self._output.answer(punt, ip, queues)

    def echo(self, punt: Punt, packet: Packet) -> None:
        """Answering a ping is all that the firewall itself does with a packet."""
        topology, iface, family = self._output.topology, punt.in_iface, packet.family
        if not (
            replies.is_echo_request(packet)
            and topology.is_ours(iface, family, packet.dst)
            and topology.is_other_host(iface, family, packet.src)
        ):
            self._switch.punts.count_drop(Reason.NO_HOST)
        elif not packet.checksum_ok:
            self._switch.punts.count_drop(Reason.PROTO_CKSUM)
        elif not self._allowed(Reply.ECHO, packet):
            self._switch.punts.count_drop(Reason.CONGESTION)
        elif is_link_local(family, packet.src):
            # The routing table can't tell one link's addresses from another's.
            self._output.route(Packet(replies.echo_reply(packet)), iface)
        else:
            answer = frame(family, replies.echo_reply(packet))
            self._switch.punts.inject(answer, IFACE_SELF, fragment_size=punt.fragment_size)

    def _between_hosts(self, iface: int, packet: Packet) -> bool:
        return self._output.topology.between_hosts(iface, packet.family, packet.src, packet.dst)

    def _allowed(self, kind: Reply, packet: Packet) -> bool:
        allowed = self._buckets[kind].take(self._switch.clock.seconds, packet.src)
        self._counts[f"replies-{kind.value}" if allowed else "replies-limited"] += 1
        return allowed
