"""Made from p4src/layout.p4 by `make p4`. Do not edit."""

from __future__ import annotations

import enum
import functools
from typing import NamedTuple

DIGEST = "01fa46ca1b176cfc"
CPU_PORT = 255
LOG_SESSION = 1
RULE_IDS = 131072
TALLIED_ADDRESSES = 65536
IFACE_NONE = 0
IFACE_SELF = 255
FRAMING_OF_RULES = 0
FRAMING_OF_ADDRESSES = 262144
FRAMING_OF_TRAFFIC = 524288
REASONS = 32
NO_SLOT = 0
SLOTS = 786432
NOTICES = 65536
NEW_NOTICES = 57344
NEVER_SEEN = 70368744177664
BUNDLE = 8
RESERVED_CREDIT = 96
QUIET_CREDIT = 24
POLICY_BYTES = 16
VERSION_BYTES = 2
RULESET_OPTION_BYTES = 1
PART_BYTES = 1
RULE_CELL_BYTES = 3
ADDRESS_CELL_BYTES = 3
TRAFFIC_CELL_BYTES = 2
KEY_BYTES = 39
ONWARD_BYTES = 18
PEER_BYTES = 24
ENDS_BYTES = 114
INFO_BYTES = 60
LIVE_BYTES = 56
RECORD_BYTES = 230
STAMPS_BYTES = 20
TOTALS_BYTES = 32
SETTINGS_BYTES = 23
COMMAND_BYTES = 20
POLL_BYTES = 128
TRANSMIT_BYTES = 3
INJECT_BYTES = 1
INJECTION_BYTES = 55
PUNT_HEADER_BYTES = 72


class Code(enum.IntEnum):
    @property
    def label(self) -> str:
        return self.name.lower().replace("_", "-")


@enum.unique
class Uses(Code):
    DST = 1
    SRC = 2
    SERVICE = 4
    SPORT = 8
    SHAPE = 16
    DST_CLASS = 32
    SRC_CLASS = 64
    CONTEXT = 128
    TOS = 256
    RECEIVED = 512


_Uses = {each.value: each for each in Uses}


@enum.unique
class FlowKind(Code):
    PLAIN = 0
    ANSWER = 1
    ERROR = 2
    FRAGMENT = 3


_FlowKind = {each.value: each for each in FlowKind}


@enum.unique
class Reason(Code):
    NONE = 0
    MATCH = 1
    BAD_OFFSET = 2
    FRAGMENT = 3
    SHORT = 4
    NORMALIZE = 5
    MEMORY = 6
    BAD_TIMESTAMP = 7
    CONGESTION = 8
    IP_OPTION = 9
    PROTO_CKSUM = 10
    STATE_MISMATCH = 11
    STATE_INSERT = 12
    STATE_LIMIT = 13
    SRC_LIMIT = 14
    SYNPROXY = 15
    TRANSLATE = 16
    NO_ROUTE = 17
    NO_RULES = 18
    NO_INTERFACE = 19
    NOT_FOR_US = 20
    NOT_IP = 21
    IP_CKSUM = 22
    BAD_ADDRESS = 23
    TTL = 24
    TOO_BIG = 25
    NO_NEIGHBOR = 26
    NO_HOST = 27


_Reason = {each.value: each for each in Reason}


@enum.unique
class Timeout(Code):
    TCP_FIRST = 0
    TCP_OPENING = 1
    TCP_ESTABLISHED = 2
    TCP_CLOSING = 3
    TCP_FINWAIT = 4
    TCP_CLOSED = 5
    UDP_FIRST = 6
    UDP_SINGLE = 7
    UDP_MULTIPLE = 8
    ICMP_FIRST = 9
    ICMP_ERROR = 10
    OTHER_FIRST = 11
    OTHER_SINGLE = 12
    OTHER_MULTIPLE = 13


_Timeout = {each.value: each for each in Timeout}


@enum.unique
class PeerPhase(Code):
    CLOSED = 0
    SYN_SENT = 1
    ESTABLISHED = 2
    CLOSING = 3
    FIN_WAIT_2 = 4
    TIME_WAIT = 5


_PeerPhase = {each.value: each for each in PeerPhase}


@enum.unique
class Lookup(Code):
    NONE = 0
    FREE = 1
    OVER = 2
    DEAD = 3
    ALIEN = 4
    FOUND = 5


_Lookup = {each.value: each for each in Lookup}


@enum.unique
class Op(Code):
    NONE = 0
    TRANSMIT = 1
    RECEIVE = 2
    POLL = 3
    READ = 4
    NOTICE = 5
    WRITE = 6
    UPDATE = 7
    EXPIRE = 8
    KILL = 9
    SCAN = 10
    FRAMING = 11
    ANSWER = 15


_Op = {each.value: each for each in Op}


@enum.unique
class Status(Code):
    DONE = 0
    LIMIT = 1
    CONFLICT = 2
    GONE = 3
    ALIVE = 4
    OVERRUN = 5


_Status = {each.value: each for each in Status}


@enum.unique
class Kind(Code):
    NONE = 0
    URGENT = 1
    NEIGHBOR = 2
    HANDSHAKE = 3
    TRANSMIT = 4
    RELATED = 5
    EVALUATE = 6
    LOCAL = 7
    FRAGMENT = 8
    REPLY = 9
    COOKIE = 10
    LOG = 11


_Kind = {each.value: each for each in Kind}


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
    NEEDS_ALWAYS = 1 << 19
    NEEDS_IF_STATE = 1 << 20
    NEEDS_IF_TCP_STATE = 1 << 21


_Flag = functools.cache(Flag)


class Policy(NamedTuple):
    flags: Flag = Flag(0)
    rule: int = 0
    matches: int = 0
    tag: int = 0
    max_mss: int = 0
    min_ttl: int = 0
    tos: int = 0
    prio: int = 0
    ack_prio: int = 0
    iface: int = 0

    def pack(self) -> int:
        if self.rule >> 20 or self.matches >> 20 or self.tag >> 16 or self.max_mss >> 16 or self.min_ttl >> 8 or self.tos >> 8 or self.prio >> 4 or self.ack_prio >> 4 or self.iface >> 8:
            raise ValueError(f"a field is out of range in {self}")
        return (
            int(self.flags) << 104
            | self.rule << 84
            | self.matches << 64
            | self.tag << 48
            | self.max_mss << 32
            | self.min_ttl << 24
            | self.tos << 16
            | self.prio << 12
            | self.ack_prio << 8
            | self.iface << 0
        )

    @staticmethod
    @functools.lru_cache(maxsize=4096)
    def unpack(word: int) -> Policy:
        return Policy(
            _Flag(word >> 104 & 0x3fffff),
            word >> 84 & 0xfffff,
            word >> 64 & 0xfffff,
            word >> 48 & 0xffff,
            word >> 32 & 0xffff,
            word >> 24 & 0xff,
            word >> 16 & 0xff,
            word >> 12 & 0xf,
            word >> 8 & 0xf,
            word >> 0 & 0xff,
        )


class Version(NamedTuple):
    bank: int = 0
    phase: int = 0
    epoch: int = 0

    def pack(self) -> int:
        if self.bank >> 1 or self.phase >> 1 or self.epoch >> 14:
            raise ValueError(f"a field is out of range in {self}")
        return (
            self.bank << 15
            | self.phase << 14
            | self.epoch << 0
        )

    @staticmethod
    def unpack(word: int) -> Version:
        return Version(
            word >> 15 & 0x1,
            word >> 14 & 0x1,
            word >> 0 & 0x3fff,
        )


class RulesetOption(enum.IntFlag):
    LOADED = 1 << 0
    ENABLED = 1 << 1
    REASSEMBLE = 1 << 2
    SCRUB = 1 << 3
    STATELESS = 1 << 4
    NO_DF_FRAGMENTS = 1 << 5
    BANK = 1 << 6


_RulesetOption = functools.cache(RulesetOption)


class Part(enum.IntFlag):
    DST_CLASS = 1 << 0
    SRC_CLASS = 1 << 1
    MARKS = 1 << 2
    CONTEXT = 1 << 3
    PATCH = 1 << 4
    BY_DST = 1 << 5
    BY_SRC = 1 << 6
    BY_SERVICE = 1 << 7


_Part = functools.cache(Part)


class RuleCell(NamedTuple):
    id: int = 0
    outbound: int = 0

    def pack(self) -> int:
        if self.id >> 20 or self.outbound >> 1:
            raise ValueError(f"a field is out of range in {self}")
        return (
            self.id << 1
            | self.outbound << 0
        )

    @staticmethod
    def unpack(word: int) -> RuleCell:
        return RuleCell(
            word >> 1 & 0xfffff,
            word >> 0 & 0x1,
        )


class AddressCell(NamedTuple):
    slot: int = 0
    outbound: int = 0
    passed: int = 0

    def pack(self) -> int:
        if self.slot >> 16 or self.outbound >> 1 or self.passed >> 1:
            raise ValueError(f"a field is out of range in {self}")
        return (
            self.slot << 2
            | self.outbound << 1
            | self.passed << 0
        )

    @staticmethod
    def unpack(word: int) -> AddressCell:
        return AddressCell(
            word >> 2 & 0xffff,
            word >> 1 & 0x1,
            word >> 0 & 0x1,
        )


class TrafficCell(NamedTuple):
    iface: int = 0
    outbound: int = 0
    ipv6: int = 0
    blocked: int = 0

    def pack(self) -> int:
        if self.iface >> 8 or self.outbound >> 1 or self.ipv6 >> 1 or self.blocked >> 1:
            raise ValueError(f"a field is out of range in {self}")
        return (
            self.iface << 3
            | self.outbound << 2
            | self.ipv6 << 1
            | self.blocked << 0
        )

    @staticmethod
    def unpack(word: int) -> TrafficCell:
        return TrafficCell(
            word >> 3 & 0xff,
            word >> 2 & 0x1,
            word >> 1 & 0x1,
            word >> 0 & 0x1,
        )


class Key(NamedTuple):
    family: int = 0
    proto: int = 0
    kind: FlowKind = FlowKind.PLAIN
    src: int = 0
    sport: int = 0
    dst: int = 0
    dport: int = 0

    def pack(self) -> int:
        if self.family >> 8 or self.proto >> 8 or self.src >> 128 or self.sport >> 16 or self.dst >> 128 or self.dport >> 16:
            raise ValueError(f"a field is out of range in {self}")
        return (
            self.family << 304
            | self.proto << 296
            | self.kind << 288
            | self.src << 160
            | self.sport << 144
            | self.dst << 16
            | self.dport << 0
        )

    @staticmethod
    def unpack(word: int) -> Key:
        return Key(
            word >> 304 & 0xff,
            word >> 296 & 0xff,
            _FlowKind[word >> 288 & 0xff],
            word >> 160 & 0xffffffffffffffffffffffffffffffff,
            word >> 144 & 0xffff,
            word >> 16 & 0xffffffffffffffffffffffffffffffff,
            word >> 0 & 0xffff,
        )


class OnwardFlag(enum.IntFlag):
    TRANSLATED = 1 << 0


_OnwardFlag = functools.cache(OnwardFlag)


class Onward(NamedTuple):
    flags: OnwardFlag = OnwardFlag(0)
    via: int = 0
    route: int = 0

    def pack(self) -> int:
        if self.via >> 8 or self.route >> 128:
            raise ValueError(f"a field is out of range in {self}")
        return (
            int(self.flags) << 136
            | self.via << 128
            | self.route << 0
        )

    @staticmethod
    def unpack(word: int) -> Onward:
        return Onward(
            _OnwardFlag(word >> 136 & 0x1),
            word >> 128 & 0xff,
            word >> 0 & 0xffffffffffffffffffffffffffffffff,
        )


class PeerFlag(enum.IntFlag):
    COPIED = 1 << 0
    STALE = 1 << 1
    SCALES = 1 << 2
    SEEN = 1 << 3


_PeerFlag = functools.cache(PeerFlag)


class Peer(NamedTuple):
    packets: int = 0
    octets: int = 0
    seqlo: int = 0
    seqhi: int = 0
    max_win: int = 0
    flags: PeerFlag = PeerFlag(0)
    shift: int = 0
    phase: PeerPhase = PeerPhase.CLOSED

    def pack(self) -> int:
        if self.packets >> 48 or self.octets >> 48 or self.seqlo >> 32 or self.seqhi >> 32 or self.max_win >> 16 or self.shift >> 4:
            raise ValueError(f"a field is out of range in {self}")
        return (
            self.packets << 144
            | self.octets << 96
            | self.seqlo << 64
            | self.seqhi << 32
            | self.max_win << 16
            | int(self.flags) << 12
            | self.shift << 8
            | self.phase << 0
        )

    @staticmethod
    def unpack(word: int) -> Peer:
        return Peer(
            word >> 144 & 0xffffffffffff,
            word >> 96 & 0xffffffffffff,
            word >> 64 & 0xffffffff,
            word >> 32 & 0xffffffff,
            word >> 16 & 0xffff,
            _PeerFlag(word >> 12 & 0xf),
            word >> 8 & 0xf,
            _PeerPhase[word >> 0 & 0xff],
        )


class Ends(NamedTuple):
    forward_key: Key = Key()
    reply_key: Key = Key()
    forward_onward: Onward = Onward()
    reply_onward: Onward = Onward()

    def pack(self) -> int:
        return (
            self.forward_key.pack() << 600
            | self.reply_key.pack() << 288
            | self.forward_onward.pack() << 144
            | self.reply_onward.pack() << 0
        )

    @staticmethod
    def unpack(word: int) -> Ends:
        return Ends(
            Key.unpack(word >> 600 & 0xffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff),
            Key.unpack(word >> 288 & 0xffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff),
            Onward.unpack(word >> 144 & 0xffffffffffffffffffffffffffffffffffff),
            Onward.unpack(word >> 0 & 0xffffffffffffffffffffffffffffffffffff),
        )


class SessionFlag(enum.IntFlag):
    BY_CONTROLLER = 1 << 0
    PROXY = 1 << 1
    WATCH = 1 << 2
    MODULATE = 1 << 3
    STAMPS = 1 << 4


_SessionFlag = functools.cache(SessionFlag)


class Info(NamedTuple):
    generation: int = 0
    flags: SessionFlag = SessionFlag(0)
    profile: int = 0
    created: int = 0
    initiator_offset: int = 0
    responder_offset: int = 0
    initiator_stamp_offset: int = 0
    responder_stamp_offset: int = 0
    near: Policy = Policy()
    far: Policy = Policy()

    def pack(self) -> int:
        if self.generation >> 32 or self.profile >> 8 or self.created >> 48 or self.initiator_offset >> 32 or self.responder_offset >> 32 or self.initiator_stamp_offset >> 32 or self.responder_stamp_offset >> 32:
            raise ValueError(f"a field is out of range in {self}")
        return (
            self.generation << 445
            | int(self.flags) << 440
            | self.profile << 432
            | self.created << 384
            | self.initiator_offset << 352
            | self.responder_offset << 320
            | self.initiator_stamp_offset << 288
            | self.responder_stamp_offset << 256
            | self.near.pack() << 128
            | self.far.pack() << 0
        )

    @staticmethod
    def unpack(word: int) -> Info:
        return Info(
            word >> 445 & 0xffffffff,
            _SessionFlag(word >> 440 & 0x1f),
            word >> 432 & 0xff,
            word >> 384 & 0xffffffffffff,
            word >> 352 & 0xffffffff,
            word >> 320 & 0xffffffff,
            word >> 288 & 0xffffffff,
            word >> 256 & 0xffffffff,
            Policy.unpack(word >> 128 & 0xffffffffffffffffffffffffffffffff),
            Policy.unpack(word >> 0 & 0xffffffffffffffffffffffffffffffff),
        )


class Live(NamedTuple):
    last_seen: int = 0
    timeout: Timeout = Timeout.TCP_FIRST
    noticed: int = 0
    initiator: Peer = Peer()
    responder: Peer = Peer()

    def pack(self) -> int:
        if self.last_seen >> 48 or self.noticed >> 8:
            raise ValueError(f"a field is out of range in {self}")
        return (
            self.last_seen << 400
            | self.timeout << 392
            | self.noticed << 384
            | self.initiator.pack() << 192
            | self.responder.pack() << 0
        )

    @staticmethod
    def unpack(word: int) -> Live:
        return Live(
            word >> 400 & 0xffffffffffff,
            _Timeout[word >> 392 & 0xff],
            word >> 384 & 0xff,
            Peer.unpack(word >> 192 & 0xffffffffffffffffffffffffffffffffffffffffffffffff),
            Peer.unpack(word >> 0 & 0xffffffffffffffffffffffffffffffffffffffffffffffff),
        )


class Record(NamedTuple):
    forward_key: int = 0
    reply_key: int = 0
    forward_onward: int = 0
    reply_onward: int = 0
    generation: int = 0
    flags: int = 0
    profile: int = 0
    created: int = 0
    initiator_offset: int = 0
    responder_offset: int = 0
    initiator_stamp_offset: int = 0
    responder_stamp_offset: int = 0
    near: int = 0
    far: int = 0
    last_seen: int = 0
    timeout: Timeout = Timeout.TCP_FIRST
    noticed: int = 0
    initiator: int = 0
    responder: int = 0

    def pack(self) -> int:
        if self.forward_key >> 312 or self.reply_key >> 312 or self.forward_onward >> 144 or self.reply_onward >> 144 or self.generation >> 32 or self.flags >> 5 or self.profile >> 8 or self.created >> 48 or self.initiator_offset >> 32 or self.responder_offset >> 32 or self.initiator_stamp_offset >> 32 or self.responder_stamp_offset >> 32 or self.near >> 128 or self.far >> 128 or self.last_seen >> 48 or self.noticed >> 8 or self.initiator >> 192 or self.responder >> 192:
            raise ValueError(f"a field is out of range in {self}")
        return (
            self.forward_key << 1528
            | self.reply_key << 1216
            | self.forward_onward << 1072
            | self.reply_onward << 928
            | self.generation << 893
            | self.flags << 888
            | self.profile << 880
            | self.created << 832
            | self.initiator_offset << 800
            | self.responder_offset << 768
            | self.initiator_stamp_offset << 736
            | self.responder_stamp_offset << 704
            | self.near << 576
            | self.far << 448
            | self.last_seen << 400
            | self.timeout << 392
            | self.noticed << 384
            | self.initiator << 192
            | self.responder << 0
        )

    @staticmethod
    def unpack(word: int) -> Record:
        return Record(
            word >> 1528 & 0xffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff,
            word >> 1216 & 0xffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff,
            word >> 1072 & 0xffffffffffffffffffffffffffffffffffff,
            word >> 928 & 0xffffffffffffffffffffffffffffffffffff,
            word >> 893 & 0xffffffff,
            word >> 888 & 0x1f,
            word >> 880 & 0xff,
            word >> 832 & 0xffffffffffff,
            word >> 800 & 0xffffffff,
            word >> 768 & 0xffffffff,
            word >> 736 & 0xffffffff,
            word >> 704 & 0xffffffff,
            word >> 576 & 0xffffffffffffffffffffffffffffffff,
            word >> 448 & 0xffffffffffffffffffffffffffffffff,
            word >> 400 & 0xffffffffffff,
            _Timeout[word >> 392 & 0xff],
            word >> 384 & 0xff,
            word >> 192 & 0xffffffffffffffffffffffffffffffffffffffffffffffff,
            word >> 0 & 0xffffffffffffffffffffffffffffffffffffffffffffffff,
        )


class StampsFlag(enum.IntFlag):
    SENT = 1 << 0
    ECHOES = 1 << 1
    ON_DATA = 1 << 2


_StampsFlag = functools.cache(StampsFlag)


class Stamps(NamedTuple):
    first: int = 0
    highest: int = 0
    echoed: int = 0
    when: int = 0
    ttl: int = 0
    flags: StampsFlag = StampsFlag(0)

    def pack(self) -> int:
        if self.first >> 32 or self.highest >> 32 or self.echoed >> 32 or self.when >> 48 or self.ttl >> 8:
            raise ValueError(f"a field is out of range in {self}")
        return (
            self.first << 123
            | self.highest << 91
            | self.echoed << 59
            | self.when << 11
            | self.ttl << 3
            | int(self.flags) << 0
        )

    @staticmethod
    def unpack(word: int) -> Stamps:
        return Stamps(
            word >> 123 & 0xffffffff,
            word >> 91 & 0xffffffff,
            word >> 59 & 0xffffffff,
            word >> 11 & 0xffffffffffff,
            word >> 3 & 0xff,
            _StampsFlag(word >> 0 & 0x7),
        )


class Totals(NamedTuple):
    states: int = 0
    inserts: int = 0
    last_generation: int = 0
    last_slot: int = 0
    free_slot: int = 0
    notices_written: int = 0
    notices_lost: int = 0

    def pack(self) -> int:
        if self.states >> 32 or self.inserts >> 64 or self.last_generation >> 32 or self.last_slot >> 32 or self.free_slot >> 32 or self.notices_written >> 32 or self.notices_lost >> 32:
            raise ValueError(f"a field is out of range in {self}")
        return (
            self.states << 224
            | self.inserts << 160
            | self.last_generation << 128
            | self.last_slot << 96
            | self.free_slot << 64
            | self.notices_written << 32
            | self.notices_lost << 0
        )

    @staticmethod
    def unpack(word: int) -> Totals:
        return Totals(
            word >> 224 & 0xffffffff,
            word >> 160 & 0xffffffffffffffff,
            word >> 128 & 0xffffffff,
            word >> 96 & 0xffffffff,
            word >> 64 & 0xffffffff,
            word >> 32 & 0xffffffff,
            word >> 0 & 0xffffffff,
        )


class Settings(NamedTuple):
    state_limit: int = 0
    ordinary_limit: int = 0
    notices_read: int = 0
    early_accept: int = 0
    early_until: int = 0
    syncookies: int = 0

    def pack(self) -> int:
        if self.state_limit >> 32 or self.ordinary_limit >> 32 or self.notices_read >> 32 or self.early_accept >> 32 or self.early_until >> 48 or self.syncookies >> 8:
            raise ValueError(f"a field is out of range in {self}")
        return (
            self.state_limit << 152
            | self.ordinary_limit << 120
            | self.notices_read << 88
            | self.early_accept << 56
            | self.early_until << 8
            | self.syncookies << 0
        )

    @staticmethod
    def unpack(word: int) -> Settings:
        return Settings(
            word >> 152 & 0xffffffff,
            word >> 120 & 0xffffffff,
            word >> 88 & 0xffffffff,
            word >> 56 & 0xffffffff,
            word >> 8 & 0xffffffffffff,
            word >> 0 & 0xff,
        )


class Command(NamedTuple):
    op: Op = Op.NONE
    status: Status = Status.DONE
    serial: int = 0
    slot: int = 0
    generation: int = 0
    now: int = 0

    def pack(self) -> int:
        if self.serial >> 32 or self.slot >> 32 or self.generation >> 32 or self.now >> 48:
            raise ValueError(f"a field is out of range in {self}")
        return (
            self.op << 152
            | self.status << 144
            | self.serial << 112
            | self.slot << 80
            | self.generation << 48
            | self.now << 0
        )

    @staticmethod
    def unpack(word: int) -> Command:
        return Command(
            _Op[word >> 152 & 0xff],
            _Status[word >> 144 & 0xff],
            word >> 112 & 0xffffffff,
            word >> 80 & 0xffffffff,
            word >> 48 & 0xffffffff,
            word >> 0 & 0xffffffffffff,
        )


class Poll(NamedTuple):
    credit: int = 0
    secret: int = 0
    settled: int = 0
    state_limit: int = 0
    ordinary_limit: int = 0
    notices_read: int = 0
    early_accept: int = 0
    early_until: int = 0
    syncookies: int = 0
    states: int = 0
    inserts: int = 0
    last_generation: int = 0
    last_slot: int = 0
    free_slot: int = 0
    notices_written: int = 0
    notices_lost: int = 0

    def pack(self) -> int:
        if self.credit >> 256 or self.secret >> 320 or self.settled >> 8 or self.state_limit >> 32 or self.ordinary_limit >> 32 or self.notices_read >> 32 or self.early_accept >> 32 or self.early_until >> 48 or self.syncookies >> 8 or self.states >> 32 or self.inserts >> 64 or self.last_generation >> 32 or self.last_slot >> 32 or self.free_slot >> 32 or self.notices_written >> 32 or self.notices_lost >> 32:
            raise ValueError(f"a field is out of range in {self}")
        return (
            self.credit << 768
            | self.secret << 448
            | self.settled << 440
            | self.state_limit << 408
            | self.ordinary_limit << 376
            | self.notices_read << 344
            | self.early_accept << 312
            | self.early_until << 264
            | self.syncookies << 256
            | self.states << 224
            | self.inserts << 160
            | self.last_generation << 128
            | self.last_slot << 96
            | self.free_slot << 64
            | self.notices_written << 32
            | self.notices_lost << 0
        )

    @staticmethod
    def unpack(word: int) -> Poll:
        return Poll(
            word >> 768 & 0xffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff,
            word >> 448 & 0xffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff,
            word >> 440 & 0xff,
            word >> 408 & 0xffffffff,
            word >> 376 & 0xffffffff,
            word >> 344 & 0xffffffff,
            word >> 312 & 0xffffffff,
            word >> 264 & 0xffffffffffff,
            word >> 256 & 0xff,
            word >> 224 & 0xffffffff,
            word >> 160 & 0xffffffffffffffff,
            word >> 128 & 0xffffffff,
            word >> 96 & 0xffffffff,
            word >> 64 & 0xffffffff,
            word >> 32 & 0xffffffff,
            word >> 0 & 0xffffffff,
        )


class Transmit(NamedTuple):
    op: Op = Op.NONE
    port: int = 0

    def pack(self) -> int:
        if self.port >> 16:
            raise ValueError(f"a field is out of range in {self}")
        return (
            self.op << 16
            | self.port << 0
        )

    @staticmethod
    def unpack(word: int) -> Transmit:
        return Transmit(
            _Op[word >> 16 & 0xff],
            word >> 0 & 0xffff,
        )


class Inject(enum.IntFlag):
    DECIDED = 1 << 0
    OVER_RATE = 1 << 1
    AS_IS = 1 << 2
    APPROVED = 1 << 3


_Inject = functools.cache(Inject)


class Injection(NamedTuple):
    op: Op = Op.NONE
    flags: Inject = Inject(0)
    bank: int = 0
    iface: int = 0
    fragment_size: int = 0
    inbound: Policy = Policy()
    outbound: Policy = Policy()
    via: int = 0
    gateway: int = 0

    def pack(self) -> int:
        if self.bank >> 8 or self.iface >> 8 or self.fragment_size >> 16 or self.via >> 8 or self.gateway >> 128:
            raise ValueError(f"a field is out of range in {self}")
        return (
            self.op << 432
            | int(self.flags) << 424
            | self.bank << 416
            | self.iface << 408
            | self.fragment_size << 392
            | self.inbound.pack() << 264
            | self.outbound.pack() << 136
            | self.via << 128
            | self.gateway << 0
        )

    @staticmethod
    def unpack(word: int) -> Injection:
        return Injection(
            _Op[word >> 432 & 0xff],
            _Inject(word >> 424 & 0xff),
            word >> 416 & 0xff,
            word >> 408 & 0xff,
            word >> 392 & 0xffff,
            Policy.unpack(word >> 264 & 0xffffffffffffffffffffffffffffffff),
            Policy.unpack(word >> 136 & 0xffffffffffffffffffffffffffffffff),
            word >> 128 & 0xff,
            word >> 0 & 0xffffffffffffffffffffffffffffffff,
        )


class PuntHeader(NamedTuple):
    kind: Kind = Kind.NONE
    reason: Reason = Reason.NONE
    in_iface: int = 0
    out_iface: int = 0
    bank: int = 0
    inject_flags: Inject = Inject(0)
    fragment_size: int = 0
    lookup: Lookup = Lookup.NONE
    reverse: int = 0
    slot: int = 0
    generation: int = 0
    now: int = 0
    next_hop: int = 0
    inbound: Policy = Policy()
    outbound: Policy = Policy()

    def pack(self) -> int:
        if self.in_iface >> 8 or self.out_iface >> 8 or self.bank >> 8 or self.fragment_size >> 16 or self.reverse >> 8 or self.slot >> 32 or self.generation >> 32 or self.now >> 48 or self.next_hop >> 128:
            raise ValueError(f"a field is out of range in {self}")
        return (
            self.kind << 568
            | self.reason << 560
            | self.in_iface << 552
            | self.out_iface << 544
            | self.bank << 536
            | int(self.inject_flags) << 528
            | self.fragment_size << 512
            | self.lookup << 504
            | self.reverse << 496
            | self.slot << 464
            | self.generation << 432
            | self.now << 384
            | self.next_hop << 256
            | self.inbound.pack() << 128
            | self.outbound.pack() << 0
        )

    @staticmethod
    def unpack(word: int) -> PuntHeader:
        return PuntHeader(
            _Kind[word >> 568 & 0xff],
            _Reason[word >> 560 & 0xff],
            word >> 552 & 0xff,
            word >> 544 & 0xff,
            word >> 536 & 0xff,
            _Inject(word >> 528 & 0xff),
            word >> 512 & 0xffff,
            _Lookup[word >> 504 & 0xff],
            word >> 496 & 0xff,
            word >> 464 & 0xffffffff,
            word >> 432 & 0xffffffff,
            word >> 384 & 0xffffffffffff,
            word >> 256 & 0xffffffffffffffffffffffffffffffff,
            Policy.unpack(word >> 128 & 0xffffffffffffffffffffffffffffffff),
            Policy.unpack(word >> 0 & 0xffffffffffffffffffffffffffffffff),
        )
