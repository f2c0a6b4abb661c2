"""Made from p4src/layout.p4 by `make p4`. Do not edit."""

from __future__ import annotations

import enum
import functools
from typing import NamedTuple

DIGEST = "eba1404e692b430b"
CPU_PORT = 255
HOST_SIDE = 256
NO_PORT = 511
RULE_IDS = 262144
TALLIED_ADDRESSES = 65536
COUNTER_CELLS = 131072
LOG_SESSION = 1
COPY_SESSIONS = 256
FLOOD_SESSIONS = 512
IFACE_NONE = 0
IFACE_SELF = 255
FRAMING_OF_RULES = 0
FRAMING_OF_ADDRESSES = 524288
FRAMING_OF_TRAFFIC = 786432
REASONS = 32
NO_SLOT = 0
SLOTS = 1048576
PAGE = 64
SWEPT = 16
NEVER_SEEN = 70368744177664
STATION_BUCKETS = 16384
STATION_LIFE = 240000000
PORTS_AT_ONCE = 16
CELLS_BYTES = 128
RESERVED_CREDIT = 96
QUIET_CREDIT = 24
POLICY_BYTES = 16
SETUP_BYTES = 11
VERDICT_BYTES = 27
ETHER_VERDICT_BYTES = 6
POOL_BYTES = 78
VERSION_BYTES = 8
RULESET_OPTION_BYTES = 2
RULESET_MODE_BYTES = 34
PART_BYTES = 1
SHELVES_BYTES = 8
RULE_CELL_BYTES = 3
ADDRESS_CELL_BYTES = 3
TRAFFIC_CELL_BYTES = 2
KEY_BYTES = 40
ONWARD_BYTES = 19
PEER_BYTES = 24
ENDS_BYTES = 158
INFO_BYTES = 61
LIVE_BYTES = 55
RECORD_BYTES = 274
STAMPS_BYTES = 20
TIMEOUTS_BYTES = 64
SHARE_BYTES = 7
BOOKING_BYTES = 30
RULE_STATES_BYTES = 8
TOTALS_BYTES = 38
SETTINGS_BYTES = 75
STATION_BYTES = 9
LEARNED_BYTES = 16
CROSSING_BYTES = 15
NOTE_BYTES = 22
HOP_BYTES = 35
COPIES_BYTES = 153
COMMAND_BYTES = 31
POLL_BYTES = 186
TRANSMIT_BYTES = 10
INJECT_BYTES = 1
INJECTION_BYTES = 71
PUNT_HEADER_BYTES = 103


class Code(enum.IntEnum):
    @property
    def label(self) -> str:
        return self.name.lower().replace("_", "-")


@enum.unique
class Choice(Code):
    ASK = 0
    EMPTY = 1
    FIXED = 2
    TURN = 3
    RANDOM = 4
    HASH = 5


_Choice = {each.value: each for each in Choice}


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
    MOVED = 3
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
    FIND = 5
    WRITE = 6
    UPDATE = 7
    KILL = 8
    PAGE = 9
    SWEEP = 10
    PORTS = 11
    TIMEOUTS = 12
    CHANGES = 13
    FRAMING = 14
    STATES = 15
    STATION = 16
    ANSWER = 17


_Op = {each.value: each for each in Op}


@enum.unique
class Status(Code):
    DONE = 0
    LIMIT = 1
    CONFLICT = 2
    GONE = 3
    MAX = 4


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
    DUP = 1 << 19
    TIMED = 1 << 20


_Flag = functools.cache(Flag)


class Policy(NamedTuple):
    flags: Flag = Flag(0)
    queues: int = 0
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
        if self.queues >> 9 or self.rule >> 18 or self.matches >> 18 or self.tag >> 16 or self.max_mss >> 16 or self.min_ttl >> 8 or self.tos >> 8 or self.prio >> 3 or self.ack_prio >> 3 or self.iface >> 8:
            raise ValueError(f"a field is out of range in {self}")
        return (
            int(self.flags) << 107
            | self.queues << 98
            | self.rule << 80
            | self.matches << 62
            | self.tag << 46
            | self.max_mss << 30
            | self.min_ttl << 22
            | self.tos << 14
            | self.prio << 11
            | self.ack_prio << 8
            | self.iface << 0
        )

    @staticmethod
    @functools.lru_cache(maxsize=4096)
    def unpack(word: int) -> Policy:
        return tuple.__new__(
            Policy, (
            _Flag(word >> 107 & 0x1fffff),
            word >> 98 & 0x1ff,
            word >> 80 & 0x3ffff,
            word >> 62 & 0x3ffff,
            word >> 46 & 0xffff,
            word >> 30 & 0xffff,
            word >> 22 & 0xff,
            word >> 14 & 0xff,
            word >> 11 & 0x7,
            word >> 8 & 0x7,
            word >> 0 & 0xff,
        ))


class SetupFlag(enum.IntFlag):
    MODULATE = 1 << 0
    FORCES_STATE = 1 << 1
    FORCES_BOUND = 1 << 2
    NEEDS_ALWAYS = 1 << 3
    NEEDS_IF_STATE = 1 << 4
    NEEDS_IF_TCP_STATE = 1 << 5


_SetupFlag = functools.cache(SetupFlag)


class Setup(NamedTuple):
    flags: SetupFlag = SetupFlag(0)
    rtable: int = 0
    nat: int = 0
    rdr: int = 0
    max: int = 0

    def pack(self) -> int:
        if self.rtable >> 8 or self.nat >> 18 or self.rdr >> 18 or self.max >> 32:
            raise ValueError(f"a field is out of range in {self}")
        return (
            int(self.flags) << 76
            | self.rtable << 68
            | self.nat << 50
            | self.rdr << 32
            | self.max << 0
        )

    @staticmethod
    def unpack(word: int) -> Setup:
        return tuple.__new__(
            Setup, (
            _SetupFlag(word >> 76 & 0x3f),
            word >> 68 & 0xff,
            word >> 50 & 0x3ffff,
            word >> 32 & 0x3ffff,
            word >> 0 & 0xffffffff,
        ))


class Verdict(NamedTuple):
    setup: Setup = Setup()
    policy: Policy = Policy()

    def pack(self) -> int:
        return (
            self.setup.pack() << 128
            | self.policy.pack() << 0
        )

    @staticmethod
    def unpack(word: int) -> Verdict:
        return tuple.__new__(
            Verdict, (
            Setup.unpack(word >> 128 & 0xffffffffffffffffffffff),
            Policy.unpack(word >> 0 & 0xffffffffffffffffffffffffffffffff),
        ))


class EtherVerdictFlag(enum.IntFlag):
    BLOCK = 1 << 0


_EtherVerdictFlag = functools.cache(EtherVerdictFlag)


class EtherVerdict(NamedTuple):
    flags: EtherVerdictFlag = EtherVerdictFlag(0)
    rule: int = 0
    tag: int = 0
    queues: int = 0

    def pack(self) -> int:
        if self.rule >> 18 or self.tag >> 16 or self.queues >> 9:
            raise ValueError(f"a field is out of range in {self}")
        return (
            int(self.flags) << 43
            | self.rule << 25
            | self.tag << 9
            | self.queues << 0
        )

    @staticmethod
    def unpack(word: int) -> EtherVerdict:
        return tuple.__new__(
            EtherVerdict, (
            _EtherVerdictFlag(word >> 43 & 0x1),
            word >> 25 & 0x3ffff,
            word >> 9 & 0xffff,
            word >> 0 & 0x1ff,
        ))


class Pool(NamedTuple):
    choice: Choice = Choice.ASK
    address: int = 0
    kept: int = 0
    length: int = 0
    key: int = 0
    first_port: int = 0
    ports: int = 0
    port_shift: int = 0
    new_ids: int = 0
    asks_for_udp: int = 0
    family: int = 0
    embedding: int = 0

    def pack(self) -> int:
        if self.address >> 128 or self.kept >> 128 or self.length >> 72 or self.key >> 192 or self.first_port >> 16 or self.ports >> 32 or self.port_shift >> 16 or self.new_ids >> 8 or self.asks_for_udp >> 8 or self.family >> 8 or self.embedding >> 8:
            raise ValueError(f"a field is out of range in {self}")
        return (
            self.choice << 616
            | self.address << 488
            | self.kept << 360
            | self.length << 288
            | self.key << 96
            | self.first_port << 80
            | self.ports << 48
            | self.port_shift << 32
            | self.new_ids << 24
            | self.asks_for_udp << 16
            | self.family << 8
            | self.embedding << 0
        )

    @staticmethod
    def unpack(word: int) -> Pool:
        return tuple.__new__(
            Pool, (
            _Choice[word >> 616 & 0xff],
            word >> 488 & 0xffffffffffffffffffffffffffffffff,
            word >> 360 & 0xffffffffffffffffffffffffffffffff,
            word >> 288 & 0xffffffffffffffffff,
            word >> 96 & 0xffffffffffffffffffffffffffffffffffffffffffffffff,
            word >> 80 & 0xffff,
            word >> 48 & 0xffffffff,
            word >> 32 & 0xffff,
            word >> 24 & 0xff,
            word >> 16 & 0xff,
            word >> 8 & 0xff,
            word >> 0 & 0xff,
        ))


class Version(NamedTuple):
    bank: int = 0
    phase: int = 0
    epoch: int = 0

    def pack(self) -> int:
        if self.bank >> 1 or self.phase >> 1 or self.epoch >> 62:
            raise ValueError(f"a field is out of range in {self}")
        return (
            self.bank << 63
            | self.phase << 62
            | self.epoch << 0
        )

    @staticmethod
    def unpack(word: int) -> Version:
        return tuple.__new__(
            Version, (
            word >> 63 & 0x1,
            word >> 62 & 0x1,
            word >> 0 & 0x3fffffffffffffff,
        ))


class RulesetOption(enum.IntFlag):
    LOADED = 1 << 0
    ENABLED = 1 << 1
    REASSEMBLE = 1 << 2
    SCRUB = 1 << 3
    STATELESS = 1 << 4
    MODERN = 1 << 5
    BANK = 1 << 6
    NOTES = 1 << 7
    STRICT_NOTES = 1 << 8
    ETHER_IN = 1 << 9
    ETHER_OUT = 1 << 10
    QUEUES = 1 << 11
    COPIES = 1 << 12


_RulesetOption = functools.cache(RulesetOption)


class RulesetMode(NamedTuple):
    skipped: int = 0
    options: RulesetOption = RulesetOption(0)

    def pack(self) -> int:
        if self.skipped >> 256:
            raise ValueError(f"a field is out of range in {self}")
        return (
            self.skipped << 16
            | int(self.options) << 0
        )

    @staticmethod
    def unpack(word: int) -> RulesetMode:
        return tuple.__new__(
            RulesetMode, (
            word >> 16 & 0xffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff,
            _RulesetOption(word >> 0 & 0xffff),
        ))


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


class Shelves(NamedTuple):
    group7: int = 0
    group6: int = 0
    group5: int = 0
    group4: int = 0
    group3: int = 0
    group2: int = 0
    group1: int = 0
    group0: int = 0

    def pack(self) -> int:
        if self.group7 >> 8 or self.group6 >> 8 or self.group5 >> 8 or self.group4 >> 8 or self.group3 >> 8 or self.group2 >> 8 or self.group1 >> 8 or self.group0 >> 8:
            raise ValueError(f"a field is out of range in {self}")
        return (
            self.group7 << 56
            | self.group6 << 48
            | self.group5 << 40
            | self.group4 << 32
            | self.group3 << 24
            | self.group2 << 16
            | self.group1 << 8
            | self.group0 << 0
        )

    @staticmethod
    def unpack(word: int) -> Shelves:
        return tuple.__new__(
            Shelves, (
            word >> 56 & 0xff,
            word >> 48 & 0xff,
            word >> 40 & 0xff,
            word >> 32 & 0xff,
            word >> 24 & 0xff,
            word >> 16 & 0xff,
            word >> 8 & 0xff,
            word >> 0 & 0xff,
        ))


class RuleCell(NamedTuple):
    id: int = 0
    outbound: int = 0

    def pack(self) -> int:
        if self.id >> 18 or self.outbound >> 1:
            raise ValueError(f"a field is out of range in {self}")
        return (
            self.id << 1
            | self.outbound << 0
        )

    @staticmethod
    def unpack(word: int) -> RuleCell:
        return tuple.__new__(
            RuleCell, (
            word >> 1 & 0x3ffff,
            word >> 0 & 0x1,
        ))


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
        return tuple.__new__(
            AddressCell, (
            word >> 2 & 0xffff,
            word >> 1 & 0x1,
            word >> 0 & 0x1,
        ))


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
        return tuple.__new__(
            TrafficCell, (
            word >> 3 & 0xff,
            word >> 2 & 0x1,
            word >> 1 & 0x1,
            word >> 0 & 0x1,
        ))


class Key(NamedTuple):
    hosted: int = 0
    family: int = 0
    proto: int = 0
    kind: FlowKind = FlowKind.PLAIN
    src: int = 0
    sport: int = 0
    dst: int = 0
    dport: int = 0

    def pack(self) -> int:
        if self.hosted >> 8 or self.family >> 8 or self.proto >> 8 or self.src >> 128 or self.sport >> 16 or self.dst >> 128 or self.dport >> 16:
            raise ValueError(f"a field is out of range in {self}")
        return (
            self.hosted << 312
            | self.family << 304
            | self.proto << 296
            | self.kind << 288
            | self.src << 160
            | self.sport << 144
            | self.dst << 16
            | self.dport << 0
        )

    @staticmethod
    def unpack(word: int) -> Key:
        return tuple.__new__(
            Key, (
            word >> 312 & 0xff,
            word >> 304 & 0xff,
            word >> 296 & 0xff,
            _FlowKind[word >> 288 & 0xff],
            word >> 160 & 0xffffffffffffffffffffffffffffffff,
            word >> 144 & 0xffff,
            word >> 16 & 0xffffffffffffffffffffffffffffffff,
            word >> 0 & 0xffff,
        ))


class OnwardFlag(enum.IntFlag):
    TRANSLATED = 1 << 0
    STEERED = 1 << 1


_OnwardFlag = functools.cache(OnwardFlag)


class Onward(NamedTuple):
    flags: OnwardFlag = OnwardFlag(0)
    via: int = 0
    rtable: int = 0
    route: int = 0

    def pack(self) -> int:
        if self.via >> 8 or self.rtable >> 8 or self.route >> 128:
            raise ValueError(f"a field is out of range in {self}")
        return (
            int(self.flags) << 144
            | self.via << 136
            | self.rtable << 128
            | self.route << 0
        )

    @staticmethod
    def unpack(word: int) -> Onward:
        return tuple.__new__(
            Onward, (
            _OnwardFlag(word >> 144 & 0x3),
            word >> 136 & 0xff,
            word >> 128 & 0xff,
            word >> 0 & 0xffffffffffffffffffffffffffffffff,
        ))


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
        return tuple.__new__(
            Peer, (
            word >> 144 & 0xffffffffffff,
            word >> 96 & 0xffffffffffff,
            word >> 64 & 0xffffffff,
            word >> 32 & 0xffffffff,
            word >> 16 & 0xffff,
            _PeerFlag(word >> 12 & 0xf),
            word >> 8 & 0xf,
            _PeerPhase[word >> 0 & 0xff],
        ))


class Ends(NamedTuple):
    forward_key: Key = Key()
    middle_key: Key = Key()
    reply_key: Key = Key()
    forward_onward: Onward = Onward()
    reply_onward: Onward = Onward()

    def pack(self) -> int:
        return (
            self.forward_key.pack() << 944
            | self.middle_key.pack() << 624
            | self.reply_key.pack() << 304
            | self.forward_onward.pack() << 152
            | self.reply_onward.pack() << 0
        )

    @staticmethod
    def unpack(word: int) -> Ends:
        return tuple.__new__(
            Ends, (
            Key.unpack(word >> 944 & 0xffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff),
            Key.unpack(word >> 624 & 0xffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff),
            Key.unpack(word >> 304 & 0xffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff),
            Onward.unpack(word >> 152 & 0xffffffffffffffffffffffffffffffffffffff),
            Onward.unpack(word >> 0 & 0xffffffffffffffffffffffffffffffffffffff),
        ))


class SessionFlag(enum.IntFlag):
    BY_CONTROLLER = 1 << 0
    PROXY = 1 << 1
    WATCH = 1 << 2
    MODULATE = 1 << 3
    STAMPS = 1 << 4
    SECOND = 1 << 5


_SessionFlag = functools.cache(SessionFlag)


class Info(NamedTuple):
    generation: int = 0
    flags: SessionFlag = SessionFlag(0)
    created: int = 0
    initiator_offset: int = 0
    responder_offset: int = 0
    initiator_stamp_offset: int = 0
    responder_stamp_offset: int = 0
    near: Policy = Policy()
    far: Policy = Policy()

    def pack(self) -> int:
        if self.generation >> 48 or self.created >> 48 or self.initiator_offset >> 32 or self.responder_offset >> 32 or self.initiator_stamp_offset >> 32 or self.responder_stamp_offset >> 32:
            raise ValueError(f"a field is out of range in {self}")
        return (
            self.generation << 438
            | int(self.flags) << 432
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
        return tuple.__new__(
            Info, (
            word >> 438 & 0xffffffffffff,
            _SessionFlag(word >> 432 & 0x3f),
            word >> 384 & 0xffffffffffff,
            word >> 352 & 0xffffffff,
            word >> 320 & 0xffffffff,
            word >> 288 & 0xffffffff,
            word >> 256 & 0xffffffff,
            Policy.unpack(word >> 128 & 0xffffffffffffffffffffffffffffffff),
            Policy.unpack(word >> 0 & 0xffffffffffffffffffffffffffffffff),
        ))


class Live(NamedTuple):
    last_seen: int = 0
    timeout: Timeout = Timeout.TCP_FIRST
    initiator: Peer = Peer()
    responder: Peer = Peer()

    def pack(self) -> int:
        if self.last_seen >> 48:
            raise ValueError(f"a field is out of range in {self}")
        return (
            self.last_seen << 392
            | self.timeout << 384
            | self.initiator.pack() << 192
            | self.responder.pack() << 0
        )

    @staticmethod
    def unpack(word: int) -> Live:
        return tuple.__new__(
            Live, (
            word >> 392 & 0xffffffffffff,
            _Timeout[word >> 384 & 0xff],
            Peer.unpack(word >> 192 & 0xffffffffffffffffffffffffffffffffffffffffffffffff),
            Peer.unpack(word >> 0 & 0xffffffffffffffffffffffffffffffffffffffffffffffff),
        ))


class Record(NamedTuple):
    forward_key: int = 0
    middle_key: int = 0
    reply_key: int = 0
    forward_onward: int = 0
    reply_onward: int = 0
    generation: int = 0
    flags: int = 0
    created: int = 0
    initiator_offset: int = 0
    responder_offset: int = 0
    initiator_stamp_offset: int = 0
    responder_stamp_offset: int = 0
    near: int = 0
    far: int = 0
    last_seen: int = 0
    timeout: Timeout = Timeout.TCP_FIRST
    initiator: int = 0
    responder: int = 0

    def pack(self) -> int:
        if self.forward_key >> 320 or self.middle_key >> 320 or self.reply_key >> 320 or self.forward_onward >> 152 or self.reply_onward >> 152 or self.generation >> 48 or self.flags >> 6 or self.created >> 48 or self.initiator_offset >> 32 or self.responder_offset >> 32 or self.initiator_stamp_offset >> 32 or self.responder_stamp_offset >> 32 or self.near >> 128 or self.far >> 128 or self.last_seen >> 48 or self.initiator >> 192 or self.responder >> 192:
            raise ValueError(f"a field is out of range in {self}")
        return (
            self.forward_key << 1872
            | self.middle_key << 1552
            | self.reply_key << 1232
            | self.forward_onward << 1080
            | self.reply_onward << 928
            | self.generation << 878
            | self.flags << 872
            | self.created << 824
            | self.initiator_offset << 792
            | self.responder_offset << 760
            | self.initiator_stamp_offset << 728
            | self.responder_stamp_offset << 696
            | self.near << 568
            | self.far << 440
            | self.last_seen << 392
            | self.timeout << 384
            | self.initiator << 192
            | self.responder << 0
        )

    @staticmethod
    def unpack(word: int) -> Record:
        return tuple.__new__(
            Record, (
            word >> 1872 & 0xffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff,
            word >> 1552 & 0xffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff,
            word >> 1232 & 0xffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff,
            word >> 1080 & 0xffffffffffffffffffffffffffffffffffffff,
            word >> 928 & 0xffffffffffffffffffffffffffffffffffffff,
            word >> 878 & 0xffffffffffff,
            word >> 872 & 0x3f,
            word >> 824 & 0xffffffffffff,
            word >> 792 & 0xffffffff,
            word >> 760 & 0xffffffff,
            word >> 728 & 0xffffffff,
            word >> 696 & 0xffffffff,
            word >> 568 & 0xffffffffffffffffffffffffffffffff,
            word >> 440 & 0xffffffffffffffffffffffffffffffff,
            word >> 392 & 0xffffffffffff,
            _Timeout[word >> 384 & 0xff],
            word >> 192 & 0xffffffffffffffffffffffffffffffffffffffffffffffff,
            word >> 0 & 0xffffffffffffffffffffffffffffffffffffffffffffffff,
        ))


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
        return tuple.__new__(
            Stamps, (
            word >> 123 & 0xffffffff,
            word >> 91 & 0xffffffff,
            word >> 59 & 0xffffffff,
            word >> 11 & 0xffffffffffff,
            word >> 3 & 0xff,
            _StampsFlag(word >> 0 & 0x7),
        ))


class Timeouts(NamedTuple):
    adaptive_start: int = 0
    adaptive_slope: int = 0
    seconds: int = 0

    def pack(self) -> int:
        if self.adaptive_start >> 24 or self.adaptive_slope >> 40 or self.seconds >> 448:
            raise ValueError(f"a field is out of range in {self}")
        return (
            self.adaptive_start << 488
            | self.adaptive_slope << 448
            | self.seconds << 0
        )

    @staticmethod
    def unpack(word: int) -> Timeouts:
        return tuple.__new__(
            Timeouts, (
            word >> 488 & 0xffffff,
            word >> 448 & 0xffffffffff,
            word >> 0 & 0xffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff,
        ))


class ShareFlag(enum.IntFlag):
    TIMED = 1 << 0
    TRANSLATES = 1 << 1


_ShareFlag = functools.cache(ShareFlag)


class Share(NamedTuple):
    states: int = 0
    binding: int = 0
    flags: ShareFlag = ShareFlag(0)
    rule: int = 0
    matches: int = 0

    def pack(self) -> int:
        if self.states >> 8 or self.binding >> 8 or self.rule >> 18 or self.matches >> 18:
            raise ValueError(f"a field is out of range in {self}")
        return (
            self.states << 46
            | self.binding << 38
            | int(self.flags) << 36
            | self.rule << 18
            | self.matches << 0
        )

    @staticmethod
    def unpack(word: int) -> Share:
        return tuple.__new__(
            Share, (
            word >> 46 & 0xff,
            word >> 38 & 0xff,
            _ShareFlag(word >> 36 & 0x3),
            word >> 18 & 0x3ffff,
            word >> 0 & 0x3ffff,
        ))


class Booking(NamedTuple):
    generation: int = 0
    timeout: Timeout = Timeout.TCP_FIRST
    half_open: int = 0
    near: Share = Share()
    far: Share = Share()
    forward_way: int = 0
    reply_way: int = 0

    def pack(self) -> int:
        if self.generation >> 48 or self.half_open >> 8 or self.forward_way >> 32 or self.reply_way >> 32:
            raise ValueError(f"a field is out of range in {self}")
        return (
            self.generation << 192
            | self.timeout << 184
            | self.half_open << 176
            | self.near.pack() << 120
            | self.far.pack() << 64
            | self.forward_way << 32
            | self.reply_way << 0
        )

    @staticmethod
    def unpack(word: int) -> Booking:
        return tuple.__new__(
            Booking, (
            word >> 192 & 0xffffffffffff,
            _Timeout[word >> 184 & 0xff],
            word >> 176 & 0xff,
            Share.unpack(word >> 120 & 0xffffffffffffff),
            Share.unpack(word >> 64 & 0xffffffffffffff),
            word >> 32 & 0xffffffff,
            word >> 0 & 0xffffffff,
        ))


class RuleStates(NamedTuple):
    created: int = 0
    current: int = 0

    def pack(self) -> int:
        if self.created >> 40 or self.current >> 24:
            raise ValueError(f"a field is out of range in {self}")
        return (
            self.created << 24
            | self.current << 0
        )

    @staticmethod
    def unpack(word: int) -> RuleStates:
        return tuple.__new__(
            RuleStates, (
            word >> 24 & 0xffffffffff,
            word >> 0 & 0xffffff,
        ))


class Totals(NamedTuple):
    states: int = 0
    half_open: int = 0
    inserts: int = 0
    over_max: int = 0
    last_generation: int = 0
    last_slot: int = 0
    free_slot: int = 0

    def pack(self) -> int:
        if self.states >> 32 or self.half_open >> 32 or self.inserts >> 64 or self.over_max >> 64 or self.last_generation >> 48 or self.last_slot >> 32 or self.free_slot >> 32:
            raise ValueError(f"a field is out of range in {self}")
        return (
            self.states << 272
            | self.half_open << 240
            | self.inserts << 176
            | self.over_max << 112
            | self.last_generation << 64
            | self.last_slot << 32
            | self.free_slot << 0
        )

    @staticmethod
    def unpack(word: int) -> Totals:
        return tuple.__new__(
            Totals, (
            word >> 272 & 0xffffffff,
            word >> 240 & 0xffffffff,
            word >> 176 & 0xffffffffffffffff,
            word >> 112 & 0xffffffffffffffff,
            word >> 64 & 0xffffffffffff,
            word >> 32 & 0xffffffff,
            word >> 0 & 0xffffffff,
        ))


class Settings(NamedTuple):
    state_limit: int = 0
    ordinary_limit: int = 0
    adaptive_start: int = 0
    adaptive_slope: int = 0
    copies_seen: int = 0
    early_accept: int = 0
    lease: int = 0
    syncookies: int = 0
    ask: int = 0
    draw_key: int = 0
    hash_key: int = 0

    def pack(self) -> int:
        if self.state_limit >> 32 or self.ordinary_limit >> 32 or self.adaptive_start >> 32 or self.adaptive_slope >> 40 or self.copies_seen >> 48 or self.early_accept >> 32 or self.lease >> 48 or self.syncookies >> 8 or self.ask >> 8 or self.draw_key >> 128 or self.hash_key >> 192:
            raise ValueError(f"a field is out of range in {self}")
        return (
            self.state_limit << 568
            | self.ordinary_limit << 536
            | self.adaptive_start << 504
            | self.adaptive_slope << 464
            | self.copies_seen << 416
            | self.early_accept << 384
            | self.lease << 336
            | self.syncookies << 328
            | self.ask << 320
            | self.draw_key << 192
            | self.hash_key << 0
        )

    @staticmethod
    def unpack(word: int) -> Settings:
        return tuple.__new__(
            Settings, (
            word >> 568 & 0xffffffff,
            word >> 536 & 0xffffffff,
            word >> 504 & 0xffffffff,
            word >> 464 & 0xffffffffff,
            word >> 416 & 0xffffffffffff,
            word >> 384 & 0xffffffff,
            word >> 336 & 0xffffffffffff,
            word >> 328 & 0xff,
            word >> 320 & 0xff,
            word >> 192 & 0xffffffffffffffffffffffffffffffff,
            word >> 0 & 0xffffffffffffffffffffffffffffffffffffffffffffffff,
        ))


class Station(NamedTuple):
    bridge: int = 0
    vlan: int = 0
    mac: int = 0

    def pack(self) -> int:
        if self.bridge >> 8 or self.vlan >> 16 or self.mac >> 48:
            raise ValueError(f"a field is out of range in {self}")
        return (
            self.bridge << 64
            | self.vlan << 48
            | self.mac << 0
        )

    @staticmethod
    def unpack(word: int) -> Station:
        return tuple.__new__(
            Station, (
            word >> 64 & 0xff,
            word >> 48 & 0xffff,
            word >> 0 & 0xffffffffffff,
        ))


class Learned(NamedTuple):
    station: Station = Station()
    member: int = 0
    until: int = 0

    def pack(self) -> int:
        if self.member >> 8 or self.until >> 48:
            raise ValueError(f"a field is out of range in {self}")
        return (
            self.station.pack() << 56
            | self.member << 48
            | self.until << 0
        )

    @staticmethod
    def unpack(word: int) -> Learned:
        return tuple.__new__(
            Learned, (
            Station.unpack(word >> 56 & 0xffffffffffffffffff),
            word >> 48 & 0xff,
            word >> 0 & 0xffffffffffff,
        ))


class Crossing(NamedTuple):
    link: int = 0
    port: int = 0
    received: int = 0
    tag: int = 0
    owner: int = 0
    queues: int = 0
    prio: int = 0
    bridge: int = 0
    bridged: int = 0
    way: int = 0

    def pack(self) -> int:
        if self.link >> 8 or self.port >> 16 or self.received >> 8 or self.tag >> 16 or self.owner >> 32 or self.queues >> 9 or self.prio >> 7 or self.bridge >> 8 or self.bridged >> 8 or self.way >> 8:
            raise ValueError(f"a field is out of range in {self}")
        return (
            self.link << 112
            | self.port << 96
            | self.received << 88
            | self.tag << 72
            | self.owner << 40
            | self.queues << 31
            | self.prio << 24
            | self.bridge << 16
            | self.bridged << 8
            | self.way << 0
        )

    @staticmethod
    def unpack(word: int) -> Crossing:
        return tuple.__new__(
            Crossing, (
            word >> 112 & 0xff,
            word >> 96 & 0xffff,
            word >> 88 & 0xff,
            word >> 72 & 0xffff,
            word >> 40 & 0xffffffff,
            word >> 31 & 0x1ff,
            word >> 24 & 0x7f,
            word >> 16 & 0xff,
            word >> 8 & 0xff,
            word >> 0 & 0xff,
        ))


class Note(NamedTuple):
    mark: int = 0
    received: int = 0
    tag: int = 0
    queues: int = 0
    prio: int = 0
    unread: int = 0
    good_until: int = 0
    doubt_until: int = 0

    def pack(self) -> int:
        if self.mark >> 32 or self.received >> 8 or self.tag >> 16 or self.queues >> 9 or self.prio >> 7 or self.unread >> 8 or self.good_until >> 48 or self.doubt_until >> 48:
            raise ValueError(f"a field is out of range in {self}")
        return (
            self.mark << 144
            | self.received << 136
            | self.tag << 120
            | self.queues << 111
            | self.prio << 104
            | self.unread << 96
            | self.good_until << 48
            | self.doubt_until << 0
        )

    @staticmethod
    def unpack(word: int) -> Note:
        return tuple.__new__(
            Note, (
            word >> 144 & 0xffffffff,
            word >> 136 & 0xff,
            word >> 120 & 0xffff,
            word >> 111 & 0x1ff,
            word >> 104 & 0x7f,
            word >> 96 & 0xff,
            word >> 48 & 0xffffffffffff,
            word >> 0 & 0xffffffffffff,
        ))


class Hop(NamedTuple):
    iface: int = 0
    port: int = 0
    vlan: int = 0
    mtu: int = 0
    src_mac: int = 0
    dst_mac: int = 0
    next_hop: int = 0

    def pack(self) -> int:
        if self.iface >> 8 or self.port >> 16 or self.vlan >> 16 or self.mtu >> 16 or self.src_mac >> 48 or self.dst_mac >> 48 or self.next_hop >> 128:
            raise ValueError(f"a field is out of range in {self}")
        return (
            self.iface << 272
            | self.port << 256
            | self.vlan << 240
            | self.mtu << 224
            | self.src_mac << 176
            | self.dst_mac << 128
            | self.next_hop << 0
        )

    @staticmethod
    def unpack(word: int) -> Hop:
        return tuple.__new__(
            Hop, (
            word >> 272 & 0xff,
            word >> 256 & 0xffff,
            word >> 240 & 0xffff,
            word >> 224 & 0xffff,
            word >> 176 & 0xffffffffffff,
            word >> 128 & 0xffffffffffff,
            word >> 0 & 0xffffffffffffffffffffffffffffffff,
        ))


class Copies(NamedTuple):
    outbound: Hop = Hop()
    inbound: Hop = Hop()
    leaving: Key = Key()
    middle: Key = Key()
    bank: int = 0
    fragment_size: int = 0

    def pack(self) -> int:
        if self.bank >> 8 or self.fragment_size >> 16:
            raise ValueError(f"a field is out of range in {self}")
        return (
            self.outbound.pack() << 944
            | self.inbound.pack() << 664
            | self.leaving.pack() << 344
            | self.middle.pack() << 24
            | self.bank << 16
            | self.fragment_size << 0
        )

    @staticmethod
    def unpack(word: int) -> Copies:
        return tuple.__new__(
            Copies, (
            Hop.unpack(word >> 944 & 0xffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff),
            Hop.unpack(word >> 664 & 0xffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff),
            Key.unpack(word >> 344 & 0xffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff),
            Key.unpack(word >> 24 & 0xffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff),
            word >> 16 & 0xff,
            word >> 0 & 0xffff,
        ))


class Command(NamedTuple):
    op: Op = Op.NONE
    status: Status = Status.DONE
    serial: int = 0
    slot: int = 0
    generation: int = 0
    iface: int = 0
    near_max: int = 0
    far_max: int = 0
    now: int = 0

    def pack(self) -> int:
        if self.serial >> 32 or self.slot >> 32 or self.generation >> 48 or self.iface >> 8 or self.near_max >> 32 or self.far_max >> 32 or self.now >> 48:
            raise ValueError(f"a field is out of range in {self}")
        return (
            self.op << 240
            | self.status << 232
            | self.serial << 200
            | self.slot << 168
            | self.generation << 120
            | self.iface << 112
            | self.near_max << 80
            | self.far_max << 48
            | self.now << 0
        )

    @staticmethod
    def unpack(word: int) -> Command:
        return tuple.__new__(
            Command, (
            _Op[word >> 240 & 0xff],
            _Status[word >> 232 & 0xff],
            word >> 200 & 0xffffffff,
            word >> 168 & 0xffffffff,
            word >> 120 & 0xffffffffffff,
            word >> 112 & 0xff,
            word >> 80 & 0xffffffff,
            word >> 48 & 0xffffffff,
            word >> 0 & 0xffffffffffff,
        ))


class Poll(NamedTuple):
    credit: int = 0
    secret: int = 0
    settled: int = 0
    state_limit: int = 0
    ordinary_limit: int = 0
    adaptive_start: int = 0
    adaptive_slope: int = 0
    copies_seen: int = 0
    early_accept: int = 0
    lease: int = 0
    syncookies: int = 0
    ask: int = 0
    draw_key: int = 0
    hash_key: int = 0
    states: int = 0
    half_open: int = 0
    inserts: int = 0
    over_max: int = 0
    last_generation: int = 0
    last_slot: int = 0
    free_slot: int = 0

    def pack(self) -> int:
        if self.credit >> 256 or self.secret >> 320 or self.settled >> 8 or self.state_limit >> 32 or self.ordinary_limit >> 32 or self.adaptive_start >> 32 or self.adaptive_slope >> 40 or self.copies_seen >> 48 or self.early_accept >> 32 or self.lease >> 48 or self.syncookies >> 8 or self.ask >> 8 or self.draw_key >> 128 or self.hash_key >> 192 or self.states >> 32 or self.half_open >> 32 or self.inserts >> 64 or self.over_max >> 64 or self.last_generation >> 48 or self.last_slot >> 32 or self.free_slot >> 32:
            raise ValueError(f"a field is out of range in {self}")
        return (
            self.credit << 1232
            | self.secret << 912
            | self.settled << 904
            | self.state_limit << 872
            | self.ordinary_limit << 840
            | self.adaptive_start << 808
            | self.adaptive_slope << 768
            | self.copies_seen << 720
            | self.early_accept << 688
            | self.lease << 640
            | self.syncookies << 632
            | self.ask << 624
            | self.draw_key << 496
            | self.hash_key << 304
            | self.states << 272
            | self.half_open << 240
            | self.inserts << 176
            | self.over_max << 112
            | self.last_generation << 64
            | self.last_slot << 32
            | self.free_slot << 0
        )

    @staticmethod
    def unpack(word: int) -> Poll:
        return tuple.__new__(
            Poll, (
            word >> 1232 & 0xffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff,
            word >> 912 & 0xffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff,
            word >> 904 & 0xff,
            word >> 872 & 0xffffffff,
            word >> 840 & 0xffffffff,
            word >> 808 & 0xffffffff,
            word >> 768 & 0xffffffffff,
            word >> 720 & 0xffffffffffff,
            word >> 688 & 0xffffffff,
            word >> 640 & 0xffffffffffff,
            word >> 632 & 0xff,
            word >> 624 & 0xff,
            word >> 496 & 0xffffffffffffffffffffffffffffffff,
            word >> 304 & 0xffffffffffffffffffffffffffffffffffffffffffffffff,
            word >> 272 & 0xffffffff,
            word >> 240 & 0xffffffff,
            word >> 176 & 0xffffffffffffffff,
            word >> 112 & 0xffffffffffffffff,
            word >> 64 & 0xffffffffffff,
            word >> 32 & 0xffffffff,
            word >> 0 & 0xffffffff,
        ))


class Transmit(NamedTuple):
    op: Op = Op.NONE
    port: int = 0
    iface: int = 0
    tag: int = 0
    priority: int = 0

    def pack(self) -> int:
        if self.port >> 16 or self.iface >> 8 or self.tag >> 16 or self.priority >> 32:
            raise ValueError(f"a field is out of range in {self}")
        return (
            self.op << 72
            | self.port << 56
            | self.iface << 48
            | self.tag << 32
            | self.priority << 0
        )

    @staticmethod
    def unpack(word: int) -> Transmit:
        return tuple.__new__(
            Transmit, (
            _Op[word >> 72 & 0xff],
            word >> 56 & 0xffff,
            word >> 48 & 0xff,
            word >> 32 & 0xffff,
            word >> 0 & 0xffffffff,
        ))


class Inject(enum.IntFlag):
    DECIDED = 1 << 0
    OVER_RATE = 1 << 1
    AS_IS = 1 << 2
    APPROVED = 1 << 3
    DIRECT = 1 << 4
    OWN = 1 << 5


_Inject = functools.cache(Inject)


class Injection(NamedTuple):
    op: Op = Op.NONE
    flags: Inject = Inject(0)
    bank: int = 0
    iface: int = 0
    fragment_size: int = 0
    crossing: Crossing = Crossing()
    inbound: Policy = Policy()
    outbound: Policy = Policy()
    via: int = 0
    gateway: int = 0
    rtable: int = 0

    def pack(self) -> int:
        if self.bank >> 8 or self.iface >> 8 or self.fragment_size >> 16 or self.via >> 8 or self.gateway >> 128 or self.rtable >> 8:
            raise ValueError(f"a field is out of range in {self}")
        return (
            self.op << 560
            | int(self.flags) << 552
            | self.bank << 544
            | self.iface << 536
            | self.fragment_size << 520
            | self.crossing.pack() << 400
            | self.inbound.pack() << 272
            | self.outbound.pack() << 144
            | self.via << 136
            | self.gateway << 8
            | self.rtable << 0
        )

    @staticmethod
    def unpack(word: int) -> Injection:
        return tuple.__new__(
            Injection, (
            _Op[word >> 560 & 0xff],
            _Inject(word >> 552 & 0xff),
            word >> 544 & 0xff,
            word >> 536 & 0xff,
            word >> 520 & 0xffff,
            Crossing.unpack(word >> 400 & 0xffffffffffffffffffffffffffffff),
            Policy.unpack(word >> 272 & 0xffffffffffffffffffffffffffffffff),
            Policy.unpack(word >> 144 & 0xffffffffffffffffffffffffffffffff),
            word >> 136 & 0xff,
            word >> 8 & 0xffffffffffffffffffffffffffffffff,
            word >> 0 & 0xff,
        ))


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
    crossing: Crossing = Crossing()
    next_seq: int = 0
    next_ack: int = 0
    mtu: int = 0
    priority: int = 0

    def pack(self) -> int:
        if self.in_iface >> 8 or self.out_iface >> 8 or self.bank >> 8 or self.fragment_size >> 16 or self.reverse >> 8 or self.slot >> 32 or self.generation >> 48 or self.now >> 48 or self.next_hop >> 128 or self.next_seq >> 32 or self.next_ack >> 32 or self.mtu >> 16 or self.priority >> 32:
            raise ValueError(f"a field is out of range in {self}")
        return (
            self.kind << 816
            | self.reason << 808
            | self.in_iface << 800
            | self.out_iface << 792
            | self.bank << 784
            | int(self.inject_flags) << 776
            | self.fragment_size << 760
            | self.lookup << 752
            | self.reverse << 744
            | self.slot << 712
            | self.generation << 664
            | self.now << 616
            | self.next_hop << 488
            | self.inbound.pack() << 360
            | self.outbound.pack() << 232
            | self.crossing.pack() << 112
            | self.next_seq << 80
            | self.next_ack << 48
            | self.mtu << 32
            | self.priority << 0
        )

    @staticmethod
    def unpack(word: int) -> PuntHeader:
        return tuple.__new__(
            PuntHeader, (
            _Kind[word >> 816 & 0xff],
            _Reason[word >> 808 & 0xff],
            word >> 800 & 0xff,
            word >> 792 & 0xff,
            word >> 784 & 0xff,
            _Inject(word >> 776 & 0xff),
            word >> 760 & 0xffff,
            _Lookup[word >> 752 & 0xff],
            word >> 744 & 0xff,
            word >> 712 & 0xffffffff,
            word >> 664 & 0xffffffffffff,
            word >> 616 & 0xffffffffffff,
            word >> 488 & 0xffffffffffffffffffffffffffffffff,
            Policy.unpack(word >> 360 & 0xffffffffffffffffffffffffffffffff),
            Policy.unpack(word >> 232 & 0xffffffffffffffffffffffffffffffff),
            Crossing.unpack(word >> 112 & 0xffffffffffffffffffffffffffffff),
            word >> 80 & 0xffffffff,
            word >> 48 & 0xffffffff,
            word >> 32 & 0xffff,
            word >> 0 & 0xffffffff,
        ))
