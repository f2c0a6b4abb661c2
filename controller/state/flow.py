"""The tuple that names one direction of a flow."""

from __future__ import annotations

from typing import NamedTuple

from p4pf.compiler.policy import align, unalign
from p4pf.compiler.protocols import ICMP, ICMP6
from p4pf.controller.net.packet import Packet

_ADDRESS = (1 << 128) - 1
_ENDPOINT = (1 << 144) - 1
_ENDS = (1 << 288) - 1


class Flow(NamedTuple):
    family: int
    proto: int
    src: int
    sport: int
    dst: int
    dport: int
    answer: bool = False  # of an ICMP query. It keeps a query from passing as the reply to another.

    @classmethod
    def of(cls, packet: Packet) -> Flow:
        return cls(
            packet.family, packet.proto, packet.src, packet.sport, packet.dst, packet.dport, packet.is_answer
        )

    @classmethod
    def from_key(cls, key: int) -> Flow:
        family = key >> 304
        src, dst = unalign(family, key >> 160 & _ADDRESS), unalign(family, key >> 16 & _ADDRESS)
        return cls(
            family, key >> 296 & 0xFF, src, key >> 144 & 0xFFFF, dst, key & 0xFFFF, bool(key >> 288 & 1)
        )

    @property
    def is_icmp(self) -> bool:
        return self.proto in (ICMP, ICMP6)

    def reverse(self) -> Flow:
        family, proto, src, sport, dst, dport, answer = self
        return Flow(family, proto, dst, dport, src, sport, not answer and self.is_icmp)

    def ends(self) -> int:
        """Both addresses and ports, as the pipeline packs them."""
        return self.key() & _ENDS

    def with_ends(self, ends: int) -> Flow:
        return Flow.from_key(self.key() >> 288 << 288 | ends)

    def key(self) -> int:
        """The key in the P4 table `sessions`."""
        family, proto, src, sport, dst, dport, answer = self
        head = family << 16 | proto << 8 | answer
        return ((head << 128 | align(family, src)) << 16 | sport) << 144 | align(family, dst) << 16 | dport

    def cache_key(self) -> int:
        """The key that both directions share in the cache."""
        key = self.key()
        swapped = self.answer if self.is_icmp else key >> 144 & _ENDPOINT > key & _ENDPOINT
        return self.reverse().key() if swapped else key
