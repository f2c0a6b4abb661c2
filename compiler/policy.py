"""The policy word: all that one pass of the rules decided. Mirrors p4src/constants.p4."""

from __future__ import annotations

import enum
import functools
from typing import NamedTuple

RULE_IDS = 131072
IFACE_NONE = 0
IFACE_SELF = 255


class Flag(enum.IntFlag):
    PASS = 1 << 0
    STATE = 1 << 1
    EVALUATE = 1 << 2
    REPLY = 1 << 3
    LOG = 1 << 4
    LOG_ALL = 1 << 5
    URGENT = 1 << 6
    BOUND = 1 << 7
    SLOPPY = 1 << 8
    ALLOW_OPTS = 1 << 9
    NO_DF = 1 << 10
    RANDOM_ID = 1 << 11
    REASSEMBLE_TCP = 1 << 12
    SET_TOS = 1 << 13
    SET_PRIO = 1 << 14
    COUNT_TABLES = 1 << 15
    TRANSLATES = 1 << 16
    REVERSED = 1 << 17
    RATED = 1 << 18


class RulesetOption(enum.IntFlag):
    LOADED = 0x01
    ENABLED = 0x02
    REASSEMBLE = 0x04
    SCRUB = 0x08
    STATELESS = 0x10
    NO_DF_FRAGMENTS = 0x20
    BANK = 0x40


class Policy(NamedTuple):
    """The default blocks. `rule` and `matches` are counter ids, and 0 counts nothing."""

    flags: Flag = Flag(0)
    rule: int = 0
    matches: int = 0
    tag: int = 0
    max_mss: int = 0
    min_ttl: int = 0
    tos: int = 0
    prio: int = 0
    ack_prio: int = 0
    iface: int = IFACE_NONE

    def pack(self) -> int:
        return (
            self.flags.value << 104
            | self.rule << 84
            | self.matches << 64
            | self.tag << 48
            | self.max_mss << 32
            | self.min_ttl << 24
            | self.tos << 16
            | self.prio << 12
            | self.ack_prio << 8
            | self.iface
        )

    @staticmethod
    @functools.lru_cache(maxsize=4096)
    def unpack(word: int) -> Policy:
        return Policy(
            Flag(word >> 104),
            word >> 84 & 0xFFFFF,
            word >> 64 & 0xFFFFF,
            word >> 48 & 0xFFFF,
            word >> 32 & 0xFFFF,
            word >> 24 & 0xFF,
            word >> 16 & 0xFF,
            word >> 12 & 7,
            word >> 8 & 7,
            word & 0xFF,
        )


def align(family: int, address: int) -> int:
    """An address as the pipeline holds it: IPv4 in the top 32 of 128 bits."""
    return address << 96 if family == 4 else address


def unalign(family: int, word: int) -> int:
    return word >> 96 if family == 4 else word
