"""The configuration in force, and what p4pfctl knows about it besides. A change makes a new `Live`."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from p4pf.compiler.addresses import Table, TableEntry
from p4pf.compiler.evaluator import AddressSet, Configuration, LiveTable, RuleList
from p4pf.compiler.evaluator.configuration import TableKey
from p4pf.compiler.network import Network
from p4pf.compiler.rules import Options, RuleSet
from p4pf.controller.rulesets import tables
from p4pf.controller.rulesets.tables import Ages, Edits, Mark

PARTS = {"rules": (RuleList.SCRUB, RuleList.FILTER), "nat": (RuleList.NAT, RuleList.RDR, RuleList.BINAT)}
"""The rule lists that `-s` and `-F` mean by each word."""


class Loader(NamedTuple):
    """The process that loaded some rules."""

    uid: int = 0
    pid: int = 0


class Origin(NamedTuple):
    """Digests of the controller's own files, as they were when last loaded."""

    rules: str = ""
    """Of pf.conf and the files that it names."""
    net: str = ""
    hosts: str | None = None
    """Of the addresses of the hosts that pf.conf names. None once other rules have taken its place."""


@dataclass(frozen=True)
class Net:
    """A network, and the net.toml that it came from."""

    file: str
    text: str
    network: Network

    @property
    def ids(self) -> dict[str, int]:
        return {interface.name: interface.id for interface in self.network.interfaces}


def within(path: str, top: str, recursive: bool = True) -> bool:
    return path == top or (recursive and (not top or path.startswith(top + "/")))


@dataclass(frozen=True)
class Live:
    config: Configuration
    net: Net
    since: float = 0.0
    """When the filter was last enabled or disabled."""
    ages: Mapping[TableKey, Ages] = field(default_factory=dict)
    """Has the tables that pf calls active. The configuration also holds those that rules merely name."""
    loaders: Mapping[str, Loader] = field(default_factory=dict)
    edits: Mapping[TableKey, Edits] = field(default_factory=dict)
    """Has the tables that a definition filled."""
    origin: Origin | None = None
    logins: frozenset[tuple[int, int]] = frozenset()
    """The family and address of each login, from its start until its states are dead."""
    leads: bool = False
    """Whether this is the active firewall of a pair."""

    def added(self, key: TableKey) -> list[TableEntry]:
        """The entries of a table that no definition gave it."""
        edits = self.edits.get(key)
        entries = self.config.tables[key].addresses
        return [entry for entry in entries if edits is None or tables.key_of(entry) in edits]

    def paths(self) -> set[str]:
        """Every anchor that holds something, is named by a rule, or lies above such a one."""
        anchors = self.config.anchors
        found = {*anchors, *(path for path, _ in self.ages)}
        found |= {call.path for anchor in anchors.values() for _, call in anchor.calls}
        steps = [path.split("/") for path in found]
        return {"/".join(parts[:depth]) for parts in steps for depth in range(len(parts) + 1)}

    def load_rules(self, loaded: RuleSet, loader: Loader) -> Live:
        """`load_tables` must follow: their entries have a past that the configuration doesn't know."""
        bare = [replace(each, tables=()) for each in loaded.walk()]
        config = self.config.load(replace(bare[0], anchors=tuple(bare[1:])))
        loaders = {**self.loaders, **{each.path: loader for each in bare}}
        return replace(self, config=replace(config, tables=self.config.tables), loaders=loaders)

    def load_tables(self, loaded: RuleSet, now: float, keep_edits: bool = False) -> Live:
        live = self
        for ruleset in loaded.walk():
            for table in ruleset.tables:
                live = live._define((ruleset.path, table.name), table, now, keep_edits)
        return live._tidy()

    def _define(self, key: TableKey, table: Table, now: float, keep_edits: bool) -> Live:
        """As in pf, a definition replaces a table's entries, and those that were there stay as they are."""
        flags = table.persist, table.const, table.counters
        entries: Sequence[TableEntry] | None = table.entries
        edits: Edits = {}
        if key not in self.ages:
            live = self.with_table(key, LiveTable(AddressSet(entries or ()), *flags), Ages(now, now))
        else:
            old = self.config.tables[key].addresses
            if entries is not None and keep_edits and not table.const:
                entries, edits = tables.merged(entries, old, self.edits.get(key))
            marks = [] if entries is None else tables.COMMANDS["replace"](old, entries)
            live = self.with_table(key, LiveTable(old, *flags), self.ages[key]).with_marks(key, marks, now)
        return live if entries is None else live._with_edits(key, edits)

    def flush(self, top: str, recursive: bool, parts: Collection[str]) -> Live:
        """`parts` are among "rules", "nat", "tables" and "options"."""
        config = self.config
        if lists := [kind for part in parts for kind in PARTS.get(part, ())]:
            for path in [path for path in config.anchors if within(path, top, recursive)]:
                config = config.flush(path, lists)
            config = replace(config, tables=self.config.tables)
        if "options" in parts:
            config = replace(config, options=Options(reassemble=config.options.reassemble))
        gone = [key for key in self.ages if "tables" in parts and within(key[0], top, recursive)]
        origin = self.origin
        if origin and (config.main is not self.config.main or config.options is not self.config.options):
            origin = origin._replace(hosts=None)
        return replace(self, config=config, origin=origin).without_tables(gone)

    def with_enabled(self, enabled: bool, now: float) -> Live:
        return replace(self, config=self.config.with_enabled(enabled), since=now)

    def with_net(self, net: Net) -> Live:
        return replace(self, net=net, config=self.config.with_network(net.network))

    def with_table(self, key: TableKey, table: LiveTable, ages: Ages) -> Live:
        return replace(self, config=self.config.with_table(*key, table), ages={**self.ages, key: ages})

    def with_marks(self, key: TableKey, marks: Sequence[Mark], now: float) -> Live:
        """Carry out a table command on an active table."""
        if not any(mark.letter in "ACDZ" for mark in marks):
            return self
        old = self.config.tables[key]
        table = replace(old, addresses=tables.applied(old.addresses, marks))
        live = self.with_table(key, table, self.ages[key].after(old.addresses, marks, now))
        if key not in self.edits:
            return live
        return live._with_edits(key, tables.edited(self.edits[key], old.addresses, marks))

    def _with_edits(self, key: TableKey, edits: Edits) -> Live:
        return replace(self, edits={**self.edits, key: edits})

    def without_tables(self, keys: Collection[TableKey]) -> Live:
        return replace(self, ages={key: ages for key, ages in self.ages.items() if key not in keys})._tidy()

    def _tidy(self) -> Live:
        """Drop anchors with no rules, and tables that neither persist nor are named by a rule."""
        config = self.config
        for path, anchor in self.config.anchors.items():
            if path and not any(anchor.lists.values()):
                config = config.flush(path)
        named = {(path, name) for path, anchor in config.anchors.items() for name in anchor.named_tables}
        outer = {("", name) for _, name in named}
        kept = {
            key: table
            for key, table in self.config.tables.items()
            if key in self.ages and (table.persist or key in named or key in outer)
        }
        return replace(
            self,
            config=replace(config, tables=dict.fromkeys(sorted(outer), _UNDEFINED) | kept),
            ages={key: self.ages[key] for key in kept},
            edits={key: edits for key, edits in self.edits.items() if key in kept},
            loaders={path: loader for path, loader in self.loaders.items() if path in config.anchors},
        )


_UNDEFINED = LiveTable()
