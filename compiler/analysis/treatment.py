"""The words in which a packet's treatment is stated. Two treatments are alike if their words are equal."""

import enum
from collections.abc import Hashable
from dataclasses import replace
from typing import NamedTuple

from p4pf.compiler import names
from p4pf.compiler.addresses import Family, Prefix, TableRef, format_ip
from p4pf.compiler.evaluator import Configuration, RuleRef, pool_members
from p4pf.compiler.evaluator.effects import tcp_kind
from p4pf.compiler.printing import format_rule, format_table_entry
from p4pf.compiler.rules import (
    Action,
    BlockReturn,
    Dialect,
    Direction,
    Pool,
    PoolType,
    ReturnKind,
    Rule,
    State,
    StateKind,
)
from p4pf.compiler.spans import Spans, merged, points, table_spans

NEW_ICMP_ID = "a new ICMP id"
YES = "yes"


class Aspect(enum.StrEnum):
    VERDICT = "verdict"
    REPLY = "reply"
    LOG = "log"
    BRIDGED = "bridged"
    INTERFACE = "leaves by"
    NEXT_HOP = "next hop"
    SOURCE = "source"
    SOURCE_PORT = "source port"
    DESTINATION = "destination"
    DESTINATION_PORT = "destination port"
    MAPPING = "endpoint-independent"
    COPY_IN = "inbound copy"
    COPY_SOURCE = "inbound copy's source"
    COPY_SOURCE_PORT = "inbound copy's source port"
    COPY_DESTINATION = "inbound copy's destination"
    COPY_DESTINATION_PORT = "inbound copy's destination port"
    COPY_OUT = "outbound copy"
    STATE_IN = "inbound state"
    STATE_OUT = "outbound state"
    REPLY_TO_IN = "inbound reply-to"
    REPLY_TO_OUT = "outbound reply-to"
    LOG_ALL = "log (all)"
    TOS = "tos"
    PRIO = "prio"
    QUEUE = "queue"
    REPLY_QUEUE = "queue of replies"
    NO_DF = "no-df"
    RANDOM_ID = "random-id"
    MIN_TTL_IN = "inbound min-ttl"
    MIN_TTL_OUT = "outbound min-ttl"
    MAX_MSS = "max-mss"
    REASSEMBLE_TCP = "reassemble tcp"


STATE = {Direction.IN: Aspect.STATE_IN, Direction.OUT: Aspect.STATE_OUT}
REPLY_TO = {Direction.IN: Aspect.REPLY_TO_IN, Direction.OUT: Aspect.REPLY_TO_OUT}
MIN_TTL = {Direction.IN: Aspect.MIN_TTL_IN, Direction.OUT: Aspect.MIN_TTL_OUT}
COPY = {Direction.IN: Aspect.COPY_IN, Direction.OUT: Aspect.COPY_OUT}
ENDS = (Aspect.SOURCE, Aspect.SOURCE_PORT, Aspect.DESTINATION, Aspect.DESTINATION_PORT)
COPY_ENDS = (
    Aspect.COPY_SOURCE,
    Aspect.COPY_SOURCE_PORT,
    Aspect.COPY_DESTINATION,
    Aspect.COPY_DESTINATION_PORT,
)


class Fate(enum.StrEnum):
    FORWARDED = "forwarded"
    DELIVERED = "delivered to the firewall"
    DROPPED = "dropped"
    REASSEMBLED = "held for reassembly"
    REASSEMBLED_NO_DF = "held for reassembly, even with DF set"


def unreachable_text(family: int, code: int) -> str:
    return f"ICMP {names.icmp_code_name(Family(family), 3 if family == 4 else 1, code)}"


def no_route_text(family: int, vouched: bool) -> str:
    """A router's error meets the outbound rules, unless an inbound state or the host vouches for it."""
    return unreachable_text(family, 0) + ("" if vouched else ", if the outbound rules pass it")


def reply_text(reply: BlockReturn | None, family: int, resettable: bool) -> str | None:
    """What a block rule sends back, if the packet may be answered. TCP is `resettable`, but for resets."""
    if reply is None or (reply.kind is ReturnKind.RST and not resettable):
        return None
    if resettable and reply.kind is not ReturnKind.ICMP:
        return "TCP reset" + (f" with TTL {reply.ttl}" if reply.ttl not in (None, 64) else "")
    return unreachable_text(family, reply.icmp_code if family == 4 else reply.icmp6_code)


def state_of(configuration: Configuration, ref: RuleRef) -> State:
    """The state that a rule would create. An anchor's own `overload` table gets a name of its own."""
    state = ref.rule.state or State(if_bound=configuration.options.if_bound)
    if state.overload and (path := configuration.table_key(ref.path, state.overload)[0]):
        return replace(state, overload=f"{path}/{state.overload}")
    return state


def state_text(state: State, direction: Direction, dialect: Dialect, tcp: bool) -> str:
    state = replace(state, kind=tcp_kind(state, direction, dialect) if tcp else StateKind.KEEP, pflow=False)
    line = format_rule(Rule(Action.PASS, protocol=17, state=state), Dialect.CLASSIC)
    return line.partition(" all ")[2]


def queues_text(queues: tuple[str, ...]) -> str:
    """With the second, for low-delay packets and bare ACKs, if that is another."""
    return ", ".join(dict.fromkeys(queues))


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
        return merged(span for spans in self.by_interface.values() for span in spans)


def targets_of(configuration: Configuration, ref: RuleRef, pool: Pool, family: int) -> Targets | None:
    """None if the pool is empty."""
    members = pool_members(configuration, ref, pool, family)
    if not members:
        return None
    if pool.type in (None, PoolType.BITMASK):
        first = members[0]
        network = first.prefix if pool.type else None
        return Targets({first.interface: points([first.value])}, None, network)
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
    if len(found) <= 1 and all(spans[0][0] == spans[-1][1] for spans in found.values()):
        return Targets(found) if found else None
    # Only a hash makes the order of the members matter.
    listed = [format_table_entry(each) for each in (*members, *cut_out)]
    listed = listed if pool.type is PoolType.SOURCE_HASH else sorted(listed)
    return Targets(found, pool_label(f"{{ {', '.join(listed)} }}", pool))


def reply_route(configuration: Configuration, ref: RuleRef, pool: Pool, family: int) -> str | None:
    """Where `reply-to` leads. None if its pool is empty."""
    if pool.addresses[0].address is None:
        return pool.addresses[0].interface
    targets = targets_of(configuration, ref, pool, family)
    if targets is None or targets.label:
        return targets and targets.label
    [(via, spans)] = targets.by_interface.items()
    address = str(targets.network or format_ip(Family(family), spans[0][0]))
    return f"{address}@{via}" if via else address


def pool_label(members: str, pool: Pool) -> str:
    words = [members, pool.type and pool.type.value, f"0x{pool.key.hex()}" if pool.key else None]
    return " ".join(filter(None, [*words, "sticky-address" if pool.sticky else None]))


def grafted_label(network: Prefix, label: str | None) -> str | None:
    whole = network.length == network.family.bits
    return None if whole or label is None else f"{network} with the host part of {label}"


def ports_label(ports: tuple[int, int]) -> str | None:
    return None if ports[0] == ports[1] else f"{ports[0]}:{ports[1]}"
