"""One rule, after macros and lists are expanded and pfctl's defaults are applied."""

import enum
from dataclasses import dataclass, field

from p4pf.compiler.diagnostics import Position
from p4pf.compiler.model.addresses import ANYWHERE, Address, Endpoint, Family, Operator, Prefix


class Action(enum.Enum):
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


class Direction(enum.Enum):
    IN = "in"
    OUT = "out"


@dataclass(frozen=True, slots=True)
class InterfaceMatch:
    """An interface or a group. The name "any" stands for every interface but loopback."""

    name: str
    negated: bool = False


@dataclass(frozen=True, slots=True)
class TcpFlags:
    """Matches a TCP packet if `flags & mask == value`; says nothing of other protocols."""

    value: int
    mask: int


@dataclass(frozen=True, slots=True)
class IdMatch:
    """`user` or `group`. An id is a number, "unknown", or a name that need not exist on this host."""

    operator: Operator
    low: int | str
    high: int | str | None = None


@dataclass(frozen=True, slots=True)
class TagMatch:
    name: str
    negated: bool = False


@dataclass(frozen=True, slots=True)
class Rate:
    count: int
    seconds: int


@dataclass(frozen=True, slots=True)
class Log:
    all: bool = False
    matches: bool = False
    user: bool = False
    interface: str = "pflog0"


class ReturnKind(enum.Enum):
    RETURN = "return"
    """A reset for TCP, an ICMP unreachable for UDP, nothing for the rest."""
    RST = "return-rst"
    ICMP = "return-icmp"


@dataclass(frozen=True, slots=True)
class BlockReturn:
    """What a block rule answers. The codes are those of "destination unreachable"."""

    kind: ReturnKind
    ttl: int | None = None
    icmp_code: int = 3
    icmp6_code: int = 4


class StateKind(enum.Enum):
    KEEP = "keep"
    MODULATE = "modulate"
    SYNPROXY = "synproxy"


class SourceTrack(enum.Enum):
    RULE = "rule"
    GLOBAL = "global"


class Flush(enum.Enum):
    RULE = "flush"
    GLOBAL = "flush global"


@dataclass(frozen=True, slots=True)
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


@dataclass(frozen=True, slots=True)
class Scrub:
    """`scrub (...)` on a filter rule, or the options of a classic scrub rule."""

    no_df: bool = False
    random_id: bool = False
    min_ttl: int | None = None
    max_mss: int | None = None
    reassemble_tcp: bool = False
    fragment: str | None = None
    """On classic scrub rules: "reassemble" (the default), "no reassemble", "crop" or "drop-ovl"."""


class PoolType(enum.Enum):
    BITMASK = "bitmask"
    RANDOM = "random"
    SOURCE_HASH = "source-hash"
    ROUND_ROBIN = "round-robin"
    LEAST_STATES = "least-states"


@dataclass(frozen=True, slots=True)
class PoolAddress:
    address: Address | None
    """None only in a classic route target that names just an interface."""
    interface: str | None = None
    weight: int | None = None


@dataclass(frozen=True, slots=True)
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
    table: str | None = None
    """The name under which modern pfctl lists a pool of several addresses. For printing only."""
    maps_prefix: bool = False
    """Half of a `binat-to` between networks: `type` is BITMASK, though pfctl does not print that."""
    ports_reversed: bool = False
    """The range was written high to low. For printing only."""


class RouteKind(enum.Enum):
    ROUTE_TO = "route-to"
    REPLY_TO = "reply-to"
    DUP_TO = "dup-to"
    FASTROUTE = "fastroute"


@dataclass(frozen=True, slots=True)
class Route:
    kind: RouteKind
    pool: Pool | None
    """None for fastroute."""


class DivertKind(enum.Enum):
    TO = "divert-to"
    REPLY = "divert-reply"
    PACKET = "divert-packet"


@dataclass(frozen=True, slots=True)
class Divert:
    kind: DivertKind
    address: Prefix | None = None
    port: int | None = None


@dataclass(frozen=True, slots=True)
class AnchorCall:
    """The anchor that a rule evaluates. Inline bodies are in `RuleSet.anchors`, under `path`."""

    path: str
    """From the main rule set, with no leading slash and no `/*`."""
    wildcard: bool = False
    """Evaluate each direct child of `path`, in alphabetical order, and not `path` itself."""
    inline: bool = False
    name: str = ""
    """As written, for printing. Empty for an unnamed inline anchor."""


@dataclass(frozen=True, slots=True)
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
