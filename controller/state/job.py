"""A punted packet on its way through the slow path, with what its earlier tries have found."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from p4pf.compiler.evaluator import Descriptor
from p4pf.compiler.network import Network
from p4pf.compiler.protocols import SYN, TCP
from p4pf.controller.net.packet import Packet
from p4pf.controller.state.keys import key_of
from p4pf.controller.state.ports import Scope
from p4pf.controller.state.session import Session
from p4pf.controller.wire import Punt
from p4pf.p4src.generated.layout import IFACE_NONE


class Job(NamedTuple):
    punt: Punt
    packet: Packet
    rated: dict[int, bool]  # the rules whose max-pkt-rate has counted it, and their answers
    attempt: int = 0
    proof: Packet | None = None  # the ACK of a syncookie, if `packet` is the SYN rebuilt from it
    searches: int = 0
    full: frozenset[Scope] = frozenset()  # what those have found
    spent: frozenset[int] = frozenset()  # the `once` rules that it has used up, and may use again
    spare: Scope | None = None  # where it gets another source port from, once it is redirected
    members: Mapping[int, int] = {}  # by bridge, the member that it leaves by
    copy: int = 0  # its number from 1, if a bridge floods it
    made: Mapping[object, Any] = {}  # the choices that have led it to that bridge

    def again(self) -> Job:
        return self._replace(attempt=self.attempt + 1)

    @property
    def key(self) -> int:
        return key_of(self.packet.flow, self.punt.from_host)

    @property
    def per_link(self) -> bool:
        return self.punt.crossing.link != IFACE_NONE

    def is_of(self, session: Session) -> bool:
        """Whether the pipeline has found that session for it."""
        return (self.punt.slot, self.punt.generation) == (session.slot, session.record.generation)

    def is_bridged_by_linux(self, network: Network) -> bool:
        """Whether the frame is on a member of the host's bridge, and the host is at neither of its ends."""
        punt, bridge = self.punt, self.punt.crossing.bridge
        if not self.per_link or bridge not in network.bridges:
            return False
        mac = punt.frame[6:12] if punt.from_host else punt.frame[:6]
        return all(each.mac != mac for each in network.interfaces if network.home(each.id) == bridge)

    def descriptor(self, first: bool = False) -> Descriptor:
        """As the rules see it. With `first`, a TCP segment stands for the SYN of its connection."""
        crossing, packet = self.punt.crossing, self.packet.descriptor(self.punt.in_iface)
        if first and packet.proto == TCP:
            packet = packet._replace(tcp_flags=SYN)
        if crossing.received or crossing.tag:
            packet = packet._replace(received_on=crossing.received or packet.received_on, tag=crossing.tag)
        return packet
