"""What a pf.conf means, as frozen values: its macros and lists expanded, and pfctl's defaults applied."""

from collections.abc import Iterator
from dataclasses import field, fields
from operator import attrgetter
from typing import Any

from p4pf.compiler.addresses import ANYWHERE, Address, Endpoint, Family, Operator, Prefix, Table
from p4pf.compiler.diagnostics import Diagnostic, Position
from p4pf.compiler.frames import EtherMatch
from p4pf.compiler.frozen import Keyword, frozen
from p4pf.compiler.queues import Queue


class Action(Keyword):
    PASS = "pass"
    BLOCK = "block"
    MATCH = "match"
    ANCHOR = "anchor"
    # The classic dialect's own rule lists.
    NAT = "nat"
    NO_NAT = "no nat"
    NAT_ANCHOR = "nat-anchor"
    RDR = "rdr"
    NO_RDR = "no rdr"
    RDR_ANCHOR = "rdr-anchor"
    BINAT = "binat"
    NO_BINAT = "no binat"
    BINAT_ANCHOR = "binat-anchor"
    SCRUB = "scrub"
    NO_SCRUB = "no scrub"
    SCRUB_ANCHOR = "scrub-anchor"
    # FreeBSD's rules for frames, in either dialect.
    ETHER_PASS = "ether pass"
    ETHER_BLOCK = "ether block"
    ETHER_ANCHOR = "ether anchor"


FILTERING = frozenset([Action.PASS, Action.BLOCK, Action.MATCH, Action.ANCHOR])


class Direction(Keyword):
    IN = "in"
    OUT = "out"


@frozen()
class InterfaceMatch:
    """An interface or a group. The name "any" stands for every interface but loopback."""

    name: str
    negated: bool = False


@frozen()
class TcpFlags:
    """Matches a TCP packet if `flags & mask == value`; says nothing of other protocols."""

    value: int
    mask: int


@frozen()
class IdMatch:
    """`user` or `group`. An id is a number, "unknown", or a name that need not exist on this host."""

    operator: Operator
    low: int | str
    high: int | str | None = None


@frozen()
class TagMatch:
    name: str
    negated: bool = False


@frozen()
class Rate:
    count: int
    seconds: int


@frozen()
class Log:
    all: bool = False
    matches: bool = False
    user: bool = False
    interface: str = "pflog0"


class ReturnKind(Keyword):
    RETURN = "return"
    """A reset for TCP, an ICMP unreachable for UDP, nothing for the rest."""
    RST = "return-rst"
    ICMP = "return-icmp"


@frozen()
class BlockReturn:
    """What a block rule answers. The codes are those of "destination unreachable"."""

    kind: ReturnKind
    ttl: int | None = None
    icmp_code: int = 3
    icmp6_code: int = 4


class StateKind(Keyword):
    KEEP = "keep"
    MODULATE = "modulate"
    SYNPROXY = "synproxy"


class SourceTrack(Keyword):
    RULE = "rule"
    GLOBAL = "global"


class Flush(Keyword):
    RULE = "flush"
    GLOBAL = "flush global"


@frozen()
class State:
    """How a rule keeps state. `modulate` and `synproxy` act as `keep` on anything but TCP."""

    kind: StateKind = StateKind.KEEP
    if_bound: bool = False
    sloppy: bool = False
    no_sync: bool = False
    pflow: bool = False
    allow_related: bool = False
    max_states: int | None = None
    source_track: SourceTrack | None = None
    max_src_states: int | None = None
    max_src_nodes: int | None = None
    max_src_conn: int | None = None
    max_src_conn_rate: Rate | None = None
    overload: str | None = None
    """The name of a table."""
    flush: Flush | None = None
    timeouts: tuple[tuple[str, int], ...] = ()
    """Overrides, by the names in `DEFAULT_TIMEOUTS`."""


@frozen()
class Scrub:
    """`scrub (...)` on a filter rule, or the options of a classic scrub rule."""

    no_df: bool = False
    random_id: bool = False
    min_ttl: int | None = None
    max_mss: int | None = None
    reassemble_tcp: bool = False
    fragment: str | None = None
    """On classic scrub rules: "reassemble" (the default), "no reassemble", "crop" or "drop-ovl"."""


class PoolType(Keyword):
    BITMASK = "bitmask"
    RANDOM = "random"
    SOURCE_HASH = "source-hash"
    ROUND_ROBIN = "round-robin"
    LEAST_STATES = "least-states"


@frozen()
class PoolAddress:
    address: Address | None
    """None only in a classic route target that names just an interface."""
    interface: str | None = None
    weight: int | None = None


@frozen()
class Pool:
    """Where a translation or a route leads. Literal addresses are all of the rule's family."""

    addresses: tuple[PoolAddress, ...]
    type: PoolType | None = None
    """None: the pool's one address or, for a prefix, its first."""
    key: bytes | None = None
    """16 bytes for source-hash. None if the rule gives none: the controller then draws one."""
    ports: tuple[int, int] | None = None
    """First and last port; None keeps the packet's port. A nat pool has 50001:65535 unless told.

    For rdr, first == last is one port. Otherwise the new port is
    `first + (port - low port of the rule's destination) % (last - first + 1)`.
    """
    static_port: bool = False
    sticky: bool = False
    endpoint_independent: bool = False
    table: str | None = field(default=None, compare=False)
    """The name under which modern `pfctl -nv` lists a pool of several addresses. For printing only."""
    maps_prefix: bool = field(default=False, compare=False)
    """Half of a `binat-to` between networks: `type` is BITMASK, though `pfctl -nv` does not print that."""
    ports_reversed: bool = False
    """The range was written high to low. For printing only."""


class RouteKind(Keyword):
    ROUTE_TO = "route-to"
    REPLY_TO = "reply-to"
    DUP_TO = "dup-to"
    FASTROUTE = "fastroute"


@frozen()
class Route:
    kind: RouteKind
    pool: Pool | None
    """None for fastroute."""


class DivertKind(Keyword):
    TO = "divert-to"
    REPLY = "divert-reply"
    PACKET = "divert-packet"


@frozen()
class Divert:
    kind: DivertKind
    address: Prefix | None = None
    port: int | None = None


@frozen()
class AnchorCall:
    """The anchor that a rule evaluates. Inline bodies are in `RuleSet.anchors`, under `path`."""

    path: str
    """From the main rule set, with no leading slash and no `/*`."""
    wildcard: bool = False
    """Evaluate each direct child of `path`, in alphabetical order, and not `path` itself."""
    inline: bool = False
    name: str = ""
    """As written, for printing. Empty for an unnamed inline anchor."""


def probability_of(fraction: float) -> int:
    return 2**32 if fraction == 1 else int(fraction * (2**32 - 1) + 0.5)


@frozen()
class Rule:
    """None always means that the rule does not mention the parameter. Position is not compared."""

    action: Action
    position: Position = field(default=Position("rule"), compare=False)

    # What it matches.
    direction: Direction | None = None
    quick: bool = False
    interface: InterfaceMatch | None = None
    family: Family | None = None
    protocol: int | None = None
    src: Endpoint = ANYWHERE
    dst: Endpoint = ANYWHERE
    flags: TcpFlags | None = None
    icmp_type: int | None = None
    icmp_code: int | None = None
    tos: int | None = None
    fragment: bool = False
    tagged: TagMatch | None = None
    received_on: InterfaceMatch | None = None
    user: IdMatch | None = None
    group: IdMatch | None = None
    probability: int | None = None
    """Out of 2**32: the rule matches if a uniform 32-bit draw is below this."""
    max_pkt_rate: Rate | None = None
    once: bool = False
    prio: int | None = None
    os: str | None = None
    rdomain: int | None = None
    rdomain_negated: bool = False
    ether: EtherMatch | None = None
    """On every `ether` rule, whose `src` and `dst` are those of `l3`."""

    # What it does.
    log: Log | None = None
    block_return: BlockReturn | None = None
    """None on a block rule is `block drop`."""
    state: State | None = None
    """None on a pass rule is `no state`."""
    allow_opts: bool = False
    tag: str | None = None
    label: str | None = None
    scrub: Scrub | None = None
    set_tos: int | None = None
    set_prio: tuple[int, int] | None = None
    """For most packets, and for low-delay packets and bare ACKs."""
    nat: Pool | None = None
    """New source: `nat-to`, or the target of a classic nat or binat rule."""
    rdr: Pool | None = None
    """New destination: `rdr-to`, or the target of a classic rdr rule."""
    nat_pass: bool = False
    """Classic `nat pass` and `rdr pass`: the filter rules are skipped."""
    route: Route | None = None
    divert: Divert | None = None
    anchor: AnchorCall | None = None
    queues: tuple[str, ...] = ()
    delay: int | None = None
    rtable: int | None = None
    af_to: Family | None = None
    """With it, `nat` and `rdr` hold addresses of the new family."""
    extras: tuple[tuple[str, str], ...] = ()
    """FreeBSD's and macOS's options that have no field (dnpipe, ridentifier, more labels), as written."""

    memo: dict[object, Any] = field(default_factory=dict, init=False, compare=False, repr=False)
    """What has been worked out from the rule alone. A copy at another position shares it."""

    def at(self, position: Position) -> "Rule":
        copy = Rule(self.action, position, *_parameters(self))
        object.__setattr__(copy, "memo", self.memo)
        return copy


_parameters = attrgetter(*[each.name for each in fields(Rule) if each.init][2:])


class Dialect(Keyword):
    MODERN = "modern"
    CLASSIC = "classic"
    FREEBSD = "freebsd"
    """Only ever asked for: a classic rule set, read and listed with FreeBSD's names."""

    @classmethod
    def named(cls, name: str) -> "Dialect | None":
        return None if name == "auto" else cls(name)


DEFAULT_TIMEOUTS = {
    "tcp.first": 120,
    "tcp.opening": 30,
    "tcp.established": 86400,
    "tcp.closing": 900,
    "tcp.finwait": 45,
    "tcp.closed": 90,
    "tcp.tsdiff": 30,
    "udp.first": 60,
    "udp.single": 30,
    "udp.multiple": 60,
    "icmp.first": 20,
    "icmp.error": 10,
    "other.first": 60,
    "other.single": 30,
    "other.multiple": 60,
    "frag": 60,
    "interval": 10,
    "adaptive.start": 60000,
    "adaptive.end": 120000,
    "src.track": 0,
}
"""Seconds, but for the adaptive pair, which count states. In the order of `pfctl -s timeouts`."""

DEFAULT_LIMITS = {
    "states": 100000,
    "src-nodes": 10000,
    "frags": 65536,
    "tables": 1000,
    "table-entries": 1000000,
    "pktdelay-pkts": 10000,
    "anchors": 512,
}
"""In the order of `pfctl -s memory`."""


class Syncookies(Keyword):
    NEVER = "never"
    ALWAYS = "always"
    ADAPTIVE = "adaptive"


@frozen()
class Setting:
    """One `set` statement, or one item of its list, as written."""

    name: str
    """Such as "skip", "timeout tcp.first" or "limit states"."""
    value: str
    position: Position


@frozen()
class Options:
    """The values in effect. Block policy, state policy and state defaults are already in the rules."""

    timeouts: dict[str, int] = field(default_factory=DEFAULT_TIMEOUTS.copy)
    """Every timeout, after `set optimization`, with the adaptive pair following `set limit states`."""
    limits: dict[str, int] = field(default_factory=DEFAULT_LIMITS.copy)
    skip: tuple[str, ...] = ()
    """Interfaces and groups."""
    reassemble: bool = True
    """False by default in a classic rule set, where scrub rules choose what is reassembled."""
    reassemble_no_df: bool = False
    syncookies: Syncookies = Syncookies.NEVER
    syncookies_start: int = 25
    syncookies_end: int = 12
    """Percent of the state limit taken by half-open connections."""
    block_return: bool = False
    if_bound: bool = False
    """Also for states that no filter rule makes, such as those of `rdr pass`."""
    loginterface: str | None = None
    hostid: int | None = None
    debug: str | None = None
    settings: tuple[Setting, ...] = ()


@frozen()
class Macro:
    name: str
    value: str
    position: Position | None
    """None if it came from the command line."""
    uses: tuple[Position, ...] = ()


@frozen()
class RuleSet:
    """The main rule set or one anchor. A rule's number is its index in its list."""

    dialect: Dialect = Dialect.MODERN
    path: str = ""
    """The anchor's path, with no leading slash. Empty for the main rule set."""
    rules: tuple[Rule, ...] = ()
    """pass, block, match and anchor."""
    nat_rules: tuple[Rule, ...] = ()
    rdr_rules: tuple[Rule, ...] = ()
    binat_rules: tuple[Rule, ...] = ()
    scrub_rules: tuple[Rule, ...] = ()
    """Four classic lists, each with its `no` and anchor rules. The first match wins."""
    ether_rules: tuple[Rule, ...] = ()
    tables: tuple[Table, ...] = ()

    # The rest is set only on the rule set that a load returns.
    read_as: Dialect = field(default=Dialect.MODERN, compare=False)
    """What to ask for to read other text with the same names."""
    anchors: tuple["RuleSet", ...] = ()
    """Every anchor that the load fills, inline or by `load anchor`: a flat list, at any depth."""
    options: Options = field(default_factory=Options)
    queues: tuple[Queue, ...] = ()
    macros: tuple[Macro, ...] = ()
    warnings: tuple[Diagnostic, ...] = ()

    def all_rules(self) -> Iterator[Rule]:
        """The rules of every list, without those of anchors."""
        classic = self.scrub_rules, self.nat_rules, self.rdr_rules, self.binat_rules
        for rules in (self.ether_rules, *classic, self.rules):
            yield from rules

    def walk(self) -> Iterator["RuleSet"]:
        """This rule set, then its anchors."""
        yield self
        yield from self.anchors
