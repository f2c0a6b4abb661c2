"""Where early accept applies under a rule set, and where it is refused."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache

from p4pf.compiler.aligned import align
from p4pf.compiler.diagnostics import ConfigError, Diagnostic, Position
from p4pf.compiler.entries import Entry
from p4pf.compiler.evaluator import AddressSet, Configuration, RuleList, RuleRef
from p4pf.compiler.evaluator.criteria import interface_mask
from p4pf.compiler.evaluator.effects import steers
from p4pf.compiler.network import Interface
from p4pf.compiler.protocols import TCP
from p4pf.compiler.rules import Action, Direction, Rule
from p4pf.controller.early.settings import EarlySettings

TABLES = ("early_pairs", "exempt_sources", "exempt_destinations", "early_routes")
MOST_EXEMPT = 16384
_DIRECTIONS = {RuleList.NAT: Direction.OUT, RuleList.RDR: Direction.IN}


def _refusal(cause: str, position: Position | None = None) -> ConfigError:
    return ConfigError([Diagnostic(position or Position("--early-accept"), cause)])


def _ways(config: Configuration, settings: EarlySettings) -> Iterator[tuple[Interface, Interface]]:
    for names in settings.pairs:
        first, second = map(config.network.interface, names)
        if first is None or second is None:
            raise _refusal(f"no interface is named {names[first is not None]}")
        if any(config.network.home(each.id) in config.network.bridges for each in (first, second)):
            raise _refusal("it does not apply to a bridge or its members")
        yield from {(first, second), (second, first)}


def _on_the_way(config: Configuration, ref: RuleRef, came: Interface, goes: Interface) -> bool:
    """Whether the rule could meet a packet between the two, going by its interface and direction alone."""
    mask = interface_mask(config.network, ref.rule.interface) & ~config.skipped
    direction = ref.rule.direction or _DIRECTIONS.get(ref.list)
    inbound = direction is not Direction.OUT and mask >> came.id & 1
    return bool(inbound or (direction is not Direction.IN and mask >> goes.id & 1))


def _needs_controller(rule: Rule) -> bool:
    """Whether the rule can keep the switch from blocking a packet by itself."""
    sticky = rule.action is Action.MATCH and (rule.log or rule.quick)
    impure = rule.once or rule.max_pkt_rate or rule.probability is not None
    return bool(sticky or impure or (rule.log and rule.log.matches))


def entries(config: Configuration, settings: EarlySettings) -> list[Entry]:
    """What the P4 tables must hold. Raises ConfigError if early accept can't go with these rules."""
    found = []
    for came, goes in _ways(config, settings):
        met = [ref.rule for ref in config.refs() if _on_the_way(config, ref, came, goes)]
        for rule in met:
            if rule.nat or rule.rdr or rule.rtable or rule.route or steers(rule):
                cause = f"this rule could translate or reroute a packet from {came.name} to {goes.name}"
                raise _refusal(f"{cause}, which --early-accept would let skip it", rule.position)
            if _needs_controller(rule):
                cause = f"this rule sends packets from {came.name} to {goes.name} to the controller"
                raise _refusal(f"{cause}, where --early-accept can't count the blocks", rule.position)
        keeps_tcp_state = any(rule.state and rule.protocol in (None, TCP) for rule in met)
        found.append(Entry("early_pairs", (came.id, goes.id), "between", (not keeps_tcp_state,)))
    return found + _exemptions(config, settings.exempt)


def routes(config: Configuration, bank: int) -> Iterator[Entry]:
    for prefix, way in config.network.exits.items():
        key = bank, prefix.version, (align(prefix.version, int(prefix[0])), prefix.prefixlen)
        yield Entry("early_routes", key, "leaves_by", (way.interface,))


def _exemptions(config: Configuration, name: str | None) -> list[Entry]:
    if name is None:
        return []
    table = config.tables.get(("", name))
    if table is None:
        raise _refusal(f"the exempt table is not defined; add `table <{name}> persist`")
    if len(table.addresses) > MOST_EXEMPT:
        raise _refusal(f"the exempt table <{name}> has more than {MOST_EXEMPT} entries")
    return _exempting(table.addresses)


@lru_cache(maxsize=1)
def _exempting(addresses: AddressSet) -> list[Entry]:
    return [
        Entry(
            p4_table,
            (each.family, (align(each.family, each.value), each.length)),
            "NoAction" if each.negated else "exempt",
        )
        for p4_table in TABLES[1:3]
        for each in addresses
    ]
