"""The words in which a packet's treatment is stated. Two treatments are alike if their words are equal."""

import enum
from collections.abc import Hashable
from dataclasses import replace
from typing import NamedTuple

from p4pf.compiler import names
from p4pf.compiler.analysis.spans import Spans, table_spans
from p4pf.compiler.evaluator import Configuration, RuleRef, pool_members
from p4pf.compiler.printing import format_rule, format_table_entry
from p4pf.compiler.protocols import ACK, FIN, PSH, RST, SYN, URG
from p4pf.compiler.rules import (
    Action,
    BlockReturn,
    Dialect,
    Family,
    Pool,
    PoolType,
    Prefix,
    ReturnKind,
    Rule,
    State,
    StateKind,
    TableRef,
)

ICMP_REQUESTS = {4: (8, 13, 15, 17), 6: (128,)}
ICMP_ANSWERS = {4: (0, 14, 16, 18), 6: (129,)}
ICMP_ERRORS = {4: (3, 4, 5, 11, 12), 6: (1, 2, 3, 4)}
ICMP_ANSWERABLE = {4: Spans.of((*ICMP_REQUESTS[4], *ICMP_ANSWERS[4])), 6: Spans([(128, 136), (138, 255)])}
"""The types about which an ICMP error may be sent."""
EXTENSIONS = {4: (51,), 6: (0, 43, 44, 51, 60)}
"""Headers that the rules look behind."""
LATER_FRAGMENT = {4: 51, 6: 44}
"""The one of those that a fragment other than the first can have for its protocol."""
# ICMPv6 types. A packet of one is taken to have the hop limit that its type requires.
NEIGHBOR_TYPES = (135, 136)
DISCOVERY_TYPES = (133, 134, 135, 136, 137)
MLD_TYPES = (130, 131, 132, 143)
NEW_ICMP_ID = "a new ICMP id"
YES = "yes"


class Aspect(enum.StrEnum):
    VERDICT = "verdict"
    REPLY = "reply"
    LOG = "log"
    INTERFACE = "leaves by"
    NEXT_HOP = "next hop"
    SOURCE = "source"
    SOURCE_PORT = "source port"
    DESTINATION = "destination"
    DESTINATION_PORT = "destination port"
    STATE_IN = "inbound state"
    STATE_OUT = "outbound state"
    REPLY_TO_IN = "inbound reply-to"
    REPLY_TO_OUT = "outbound reply-to"
    LOG_ALL = "log (all)"
    TOS = "tos"
    PRIO = "prio"
    NO_DF = "no-df"
    RANDOM_ID = "random-id"
    MIN_TTL_IN = "inbound min-ttl"
    MIN_TTL_OUT = "outbound min-ttl"
    MAX_MSS = "max-mss"
    REASSEMBLE_TCP = "reassemble tcp"


class Fate(enum.StrEnum):
    FORWARDED = "forwarded"
    DELIVERED = "delivered to the firewall"
    DROPPED = "dropped"
    REASSEMBLED = "held for reassembly"
    REASSEMBLED_NO_DF = "held for reassembly, even with DF set"


def sane_flags(flags: int) -> bool:
    """Whether the pipeline lets a TCP segment with these flags reach the rules."""
    if not flags & ACK and flags & (FIN | PSH | URG):
        return False
    return not flags & (RST | FIN) if flags & SYN else bool(flags & (ACK | RST))


def unreachable_text(family: int, code: int) -> str:
    return f"ICMP {names.icmp_code_name(Family(family), 3 if family == 4 else 1, code)}"


def reply_text(reply: BlockReturn | None, family: int, tcp: bool) -> str | None:
    """What a block rule sends back, if the packet is one that may be answered."""
    if reply is None or (reply.kind is ReturnKind.RST and not tcp):
        return None
    if tcp and reply.kind is not ReturnKind.ICMP:
        return "TCP reset" + (f" with TTL {reply.ttl}" if reply.ttl not in (None, 64) else "")
    return unreachable_text(family, reply.icmp_code if family == 4 else reply.icmp6_code)


def state_of(configuration: Configuration, ref: RuleRef) -> State:
    """The state that a rule would create. An anchor's own `overload` table gets a name of its own."""
    state = ref.rule.state or State(if_bound=configuration.options.if_bound)
    if state.overload and (path := configuration.table_key(ref.path, state.overload)[0]):
        return replace(state, overload=f"{path}/{state.overload}")
    return state


def state_text(state: State, tcp: bool) -> str:
    state = replace(state, kind=state.kind if tcp else StateKind.KEEP, pflow=False)
    line = format_rule(Rule(Action.PASS, protocol=17, state=state), Dialect.CLASSIC)
    return line.partition(" all ")[2]


def smaller(first: Hashable, second: Hashable) -> Hashable:
    """Of two limits, either of which may be None or stand for an unknown number."""
    if isinstance(first, int) and isinstance(second, int):
        return min(first, second)
    return (first, second) if first and second else first or second


def larger(first: Hashable, second: Hashable) -> Hashable:
    if isinstance(first, int) and isinstance(second, int):
        return max(first, second)
    return smaller(first, second)


class Targets(NamedTuple):
    """What a pool can give. `label` describes it, unless it leaves no choice."""

    by_interface: dict[str | None, Spans]
    label: str | None = None
    network: Prefix | None = None
    """For `bitmask`: the network that takes the packet's host part."""

    @property
    def spans(self) -> Spans:
        return Spans(span for spans in self.by_interface.values() for span in spans)


def targets_of(configuration: Configuration, ref: RuleRef, pool: Pool, family: int) -> Targets | None:
    """None if the pool is empty."""
    members = pool_members(configuration, ref, pool, family)
    if not members:
        return None
    if pool.type in (None, PoolType.BITMASK):
        first = members[0]
        network = first.prefix if pool.type else None
        return Targets({first.interface: Spans.of([first.value])}, None, network)
    cut_out = []
    if isinstance(table := pool.addresses[0].address, TableRef):
        entries = configuration.table(ref.path, table.name).addresses
        cut_out = sorted((each for each in entries if each.negated), key=lambda each: each.prefix)
        cut_out = [each for each in cut_out if each.family == family]
    found = {
        name: table_spans([*(each for each in members if each.interface == name), *cut_out], family)
        for name in dict.fromkeys(each.interface for each in members)
    }
    found = {name: spans for name, spans in found.items() if spans}
    if len(found) <= 1 and all(spans.single for spans in found.values()):
        return Targets(found) if found else None
    # Only a hash makes the order of the members matter.
    listed = [format_table_entry(each) for each in (*members, *cut_out)]
    listed = listed if pool.type is PoolType.SOURCE_HASH else sorted(listed)
    return Targets(found, pool_label(f"{{ {', '.join(listed)} }}", pool))


def pool_label(members: str, pool: Pool) -> str:
    words = [members, pool.type and pool.type.value, f"0x{pool.key.hex()}" if pool.key else None]
    return " ".join(filter(None, [*words, "sticky-address" if pool.sticky else None]))


def grafted_label(network: Prefix, label: str | None) -> str | None:
    whole = network.length == network.family.bits
    return None if whole or label is None else f"{network} with the host part of {label}"


def ports_label(ports: tuple[int, int]) -> str | None:
    return None if ports[0] == ports[1] else f"{ports[0]}:{ports[1]}"
