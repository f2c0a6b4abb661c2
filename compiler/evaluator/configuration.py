"""Everything that decides a packet's fate, but for states."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from p4pf.compiler import prefix_keys
from p4pf.compiler.addresses import Dynamic, TableEntry
from p4pf.compiler.evaluator.address_sets import EMPTY, AddressSet, dynamic_prefixes, routed
from p4pf.compiler.evaluator.anchors import Anchor, AnchorTree, per_anchor
from p4pf.compiler.evaluator.criteria import interface_mask
from p4pf.compiler.evaluator.effects import copies, reassembling
from p4pf.compiler.evaluator.owners import user_test
from p4pf.compiler.evaluator.registry import Registry, RuleList, RuleRef
from p4pf.compiler.evaluator.steps import Step, make_steps
from p4pf.compiler.network import Network
from p4pf.compiler.queues import Queue
from p4pf.compiler.rules import Action, Dialect, Direction, InterfaceMatch, Options, Rule, RuleSet
from p4pf.p4src.generated.layout import IFACE_NONE, IFACE_SELF, RulesetOption

TableKey = tuple[str, str]
"""An anchor's path and a table's name."""


@dataclass(frozen=True, slots=True)
class LiveTable:
    addresses: AddressSet = EMPTY
    persist: bool = False
    const: bool = False
    counters: bool = False


def _reloaded(old: AddressSet, entries: Sequence[TableEntry]) -> AddressSet:
    """As in pf, an address that the table already has keeps its weight."""
    new = AddressSet(entries)
    if not old:
        return new
    keys, standings = new.standings.since(old.standings)
    details = {code: new.details[code] for code in prefix_keys.common(new.details, keys)}
    return old.updated(keys, standings, details) if len(keys) else old


@per_anchor
def _by_id(anchor: Anchor) -> dict[int, RuleRef]:
    return {ref.id: ref for ref in anchor.refs()}


@per_anchor
def _asking_of_inbound(anchor: Anchor) -> list[Rule]:
    """One outbound rule that tests a tag or `received-on`, or else those that test a user."""
    rules = [ref.rule for ref in anchor.refs() if ref.rule.direction is not Direction.IN]
    return [rule for rule in rules if rule.tagged or rule.received_on][:1] or [
        rule for rule in rules if rule.user
    ]


@per_anchor
def _stages(anchor: Anchor) -> RulesetOption:
    """Those that the pipeline skips unless some rule needs them."""
    options = RulesetOption(0)
    for rule in (ref.rule for ref in anchor.refs() if ref.rule.queues or ref.rule.set_prio or ref.rule.route):
        options |= RulesetOption.QUEUES if rule.queues or rule.set_prio else 0
        options |= RulesetOption.COPIES if copies(rule) else 0
    for ref in anchor.lists[RuleList.ETHER]:
        options |= RulesetOption.ETHER_IN if ref.rule.direction is not Direction.OUT else 0
        options |= RulesetOption.ETHER_OUT if ref.rule.direction is not Direction.IN else 0
    return options


def _no_rules() -> dict[str, Anchor]:
    return {"": Anchor("", Dialect.MODERN, dict.fromkeys(RuleList, ()))}


@dataclass(frozen=True, eq=False)
class Configuration:
    """Immutable: each change returns a new one, to be put in force once the switch has taken it."""

    network: Network
    registry: Registry = field(default_factory=Registry)
    anchors: Mapping[str, Anchor] = field(default_factory=_no_rules)
    tables: Mapping[TableKey, LiveTable] = field(default_factory=dict)
    options: Options = field(default_factory=Options)
    expired: frozenset[int] = frozenset()
    """The ids of `once` rules that are used up."""
    enabled: bool = True
    queues: tuple[Queue, ...] = ()
    _steps: dict[tuple[Anchor, RuleList], list[Step]] = field(default_factory=dict, repr=False)
    _sets: dict[Dynamic | int | None, AddressSet] = field(default_factory=dict, repr=False)

    def load(self, ruleset: RuleSet, serial: int | None = None) -> "Configuration":
        """Replace the rules at `ruleset.path` and in each anchor it fills; the main one sets the options."""
        serial = self.registry.next_serial() if serial is None else serial
        unnamed = f"{ruleset.path}/_".lstrip("/")
        anchors = {path: each for path, each in self.anchors.items() if not path.startswith(unnamed)}
        tables = dict(self.tables)
        for each in ruleset.walk():
            anchors[each.path] = Anchor.enroll(each, self.registry, serial)
            for table in each.tables:
                old = tables.get((each.path, table.name), LiveTable())
                addresses = (
                    old.addresses if table.entries is None else _reloaded(old.addresses, table.entries)
                )
                tables[each.path, table.name] = LiveTable(
                    addresses, table.persist, table.const, table.counters
                )
        options = self.options if ruleset.path else ruleset.options
        queues = self.queues if ruleset.path else ruleset.queues
        result = replace(self, tables=tables, options=options, queues=queues)._with_anchors(anchors)
        result.tree.check()
        return result

    def flush(self, path: str = "", lists: Iterable[RuleList] = RuleList) -> "Configuration":
        """Empty some of one anchor's rule lists. An anchor left with no rules is gone."""
        if path not in self.anchors:
            return self
        anchors, old = dict(self.anchors), self.anchors[path]
        anchors[path] = replace(
            old, lists={**old.lists, **dict.fromkeys(lists, ())}, defined_tables=frozenset()
        )
        if path and not any(anchors[path].lists.values()):
            del anchors[path]
        return self._with_anchors(anchors)

    def with_table(self, path: str, name: str, table: LiveTable | None) -> "Configuration":
        """Create, replace or, with None, remove a table. `const` is for the caller to honour."""
        tables = {key: each for key, each in self.tables.items() if key != (path, name)}
        if table is not None:
            tables[path, name] = table
        return replace(self, tables=tables)

    def with_network(self, network: Network) -> "Configuration":
        return replace(self, network=network, _steps={}, _sets={})

    def with_enabled(self, enabled: bool) -> "Configuration":
        return replace(self, enabled=enabled)

    def expire(self, rule_ids: Iterable[int]) -> "Configuration":
        """Retire `once` rules. They keep their numbers, and match nothing."""
        return replace(self, expired=self.expired.union(rule_ids))

    def _with_anchors(self, anchors: Mapping[str, Anchor]) -> "Configuration":
        result = replace(self, anchors=anchors)
        wanted = {(path, name) for path, each in anchors.items() for name in each.defined_tables}
        wanted.update(
            result.table_key(path, name) for path, each in anchors.items() for name in each.named_tables
        )
        tables = {key: table for key, table in self.tables.items() if table.persist or key in wanted}
        return replace(
            result,
            tables=dict.fromkeys(sorted(wanted), LiveTable()) | tables,
            expired=frozenset(each for each in self.expired if each in result.by_id),
            _steps={
                key: steps for key, steps in self._steps.copy().items() if anchors.get(key[0].path) is key[0]
            },
        )

    @property
    def main(self) -> Anchor:
        return self.anchors[""]

    @cached_property
    def tree(self) -> AnchorTree:
        return AnchorTree(self.anchors)

    def refs(self) -> Iterator[RuleRef]:
        """Every loaded rule."""
        for anchor in self.anchors.values():
            yield from anchor.refs()

    @cached_property
    def by_id(self) -> Mapping[int, RuleRef]:
        found: dict[int, RuleRef] = {}
        for anchor in self.anchors.values():
            found |= _by_id(anchor)
        return found

    def table_key(self, path: str, name: str) -> TableKey:
        """Which table `<name>` means in an anchor: its own if it has one, else the main rule set's."""
        return (path, name) if (path, name) in self.tables else ("", name)

    def table(self, path: str, name: str) -> LiveTable:
        """The table that `<name>` means in an anchor. An undefined one is empty."""
        return self.tables.get((path, name)) or self.tables.get(("", name)) or LiveTable()

    def dynamic(self, address: Dynamic) -> AddressSet:
        if address not in self._sets:
            prefixes = dynamic_prefixes(self.network, address)
            self._sets[address] = AddressSet(TableEntry(p.family, p.value, p.length) for p in prefixes)
        return self._sets[address]

    def routed(self, interface: int | None = None) -> AddressSet:
        """The addresses whose route leads out of one interface, or out of any."""
        if interface not in self._sets:
            self._sets[interface] = routed(self.network, interface)
        return self._sets[interface]

    @cached_property
    def skipped(self) -> int:
        """A bit for each interface under `set skip`. As in pf, a bridge's members are not skipped with it."""
        mask = 0
        for name in self.options.skip:
            mask |= interface_mask(self.network, InterfaceMatch(name), with_members=False)
        return mask

    def filters(self, interface: int) -> bool:
        return interface not in (IFACE_NONE, IFACE_SELF) and not self.skipped >> interface & 1

    @cached_property
    def counts_tables(self) -> bool:
        return any(table.counters for table in self.tables.values())

    @cached_property
    def ruleset_options(self) -> RulesetOption:
        options = RulesetOption.LOADED
        if self.enabled:
            options |= RulesetOption.ENABLED
        if self.options.reassemble:
            options |= RulesetOption.REASSEMBLE
        for anchor in self.anchors.values():
            options |= _stages(anchor)
        if self.queues:  # old states may name them, and each VLAN has a default of its own
            options |= RulesetOption.QUEUES
        outbound = (rule for anchor in self.anchors.values() for rule in _asking_of_inbound(anchor))
        if self.network.per_link and (
            RulesetOption.QUEUES in options
            or any(rule.tagged or rule.received_on or user_test(rule, self.network) for rule in outbound)
        ):
            options |= RulesetOption.NOTES
        for anchor in self.anchors.values():
            for step in self.steps(anchor, RuleList.SCRUB):
                if reassembling(step.ref.rule):
                    options |= RulesetOption.REASSEMBLE
                if step.ref.rule.action is Action.SCRUB and step.effect.sets:
                    options |= RulesetOption.SCRUB
        return options

    def steps(self, anchor: Anchor, kind: RuleList) -> list[Step]:
        """One rule list in the form that the evaluator walks."""
        found = self._steps.get((anchor, kind))
        if found is None:
            found = self._steps[anchor, kind] = make_steps(anchor, kind, self.network, self.registry)
        return found
