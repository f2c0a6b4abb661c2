"""Log records in pflog's format, link type 117, as tcpdump reads it on Linux.

That is FreeBSD's header of 61 bytes, padded to 64. The pcap file header carries the format's version.
"""

from __future__ import annotations

import struct
from typing import NamedTuple

from p4pf.compiler.rules import Action, Direction
from p4pf.controller.ethernet import ETHER_TYPES
from p4pf.controller.net.settings import MAX_SNAPLEN
from p4pf.p4src.generated.layout import Reason

LINK_TYPE = 117
NO_RULE = 0xFFFFFFFF

_HEADER = struct.Struct("!BBBB16s16sIIIIIIB3x")
_HEADER_LENGTH = 61
_NOBODY = 0xFFFFFFFF  # a forwarded packet has no user or process
# OpenBSD's numbers. tcpdump does not decode a record that has Linux's AF_INET6.
_FAMILIES = {4: 2, 6: 24}
_ACTIONS = {Action.PASS: 0, Action.BLOCK: 1, Action.NAT: 4, Action.BINAT: 6, Action.RDR: 8, Action.MATCH: 12}
_DIRECTIONS = {Direction.IN: 1, Direction.OUT: 2}

FILE_HEADER = struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, _HEADER.size + MAX_SNAPLEN, LINK_TYPE)
RECORD_HEADER = struct.Struct("<IIII")  # seconds, microseconds, bytes kept, bytes in all


class LogRecord(NamedTuple):
    action: Action
    reason: Reason
    direction: Direction
    interface: str
    port: int
    family: int
    ip: bytes
    number: int = NO_RULE  # in the main rule set: of the rule, or of the anchor rule that led to it
    anchor: str = ""
    number_in_anchor: int = NO_RULE
    device: str = "pflog0"

    def as_pcap(self, microseconds: int, snaplen: int) -> bytes:
        header = _HEADER.pack(
            _HEADER_LENGTH,
            _FAMILIES[self.family],
            _ACTIONS[self.action],
            self.reason - 1,
            self.interface.encode()[:15],
            self.anchor.encode()[:15],
            self.number,
            self.number_in_anchor,
            _NOBODY,
            _NOBODY,
            0,
            0,
            _DIRECTIONS[self.direction],
        )
        kept = header + self.ip[:snaplen]
        return RECORD_HEADER.pack(*divmod(microseconds, 10**6), len(kept), len(header) + len(self.ip)) + kept

    def as_frame(self) -> bytes:
        """For a device, which on Linux can't have link type 117: the MAC addresses carry the verdict.

        The destination starts with 0, and so is neither a group nor the device's own random address. That is
        what keeps the host's stack from taking a logged packet as one that was sent to it.
        """
        destination = self.number.to_bytes(6)
        source = 0, _ACTIONS[self.action], _DIRECTIONS[self.direction], self.reason - 1
        return destination + struct.pack("!BBBBHH", *source, self.port, ETHER_TYPES[self.family]) + self.ip
