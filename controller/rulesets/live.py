"""The configuration in force, and what p4pfctl knows about it besides. A change makes a new `Live`."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from p4pf.compiler.evaluator import AddressSet, Configuration, LiveTable, RuleList
from p4pf.compiler.evaluator.configuration import TableKey
from p4pf.compiler.network import Network
from p4pf.compiler.rules import Options, RuleSet, Table
from p4pf.controller.rulesets import tables
from p4pf.controller.rulesets.tables import Ages, Mark

PARTS = {"rules": (RuleList.SCRUB, RuleList.FILTER), "nat": (RuleList.NAT, RuleList.RDR, RuleList.BINAT)}
"""The rule lists that `-s` and `-F` mean by each word."""


class Loader(NamedTuple):
    """The process that loaded some rules."""

    uid: int = 0
    pid: int = 0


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

    def paths(self) -> set[str]:
        """Every anchor that holds something, is named by a rule, or lies above such a one."""
        anchors = self.config.anchors
        found = {*anchors, *(path for path, _ in self.ages)}
        found |= {call.path for anchor in anchors.values() for _, call in anchor.calls}
        steps = [path.split("/") for path in found]
        return {"/".join(parts[:depth]) for parts in steps for depth in range(len(parts) + 1)}

    def load(self, loaded: RuleSet, loader: Loader, now: float) -> Live:
        # `_define` makes the tables, since their entries have a past that the configuration doesn't know.
        bare = [replace(each, tables=()) for each in loaded.walk()]
        config = self.config.load(replace(bare[0], anchors=tuple(bare[1:])))
        loaders = {**self.loaders, **{each.path: loader for each in bare}}
        return replace(self, config=replace(config, tables=self.config.tables), loaders=loaders).load_tables(
            loaded, now
        )

    def load_tables(self, loaded: RuleSet, now: float) -> Live:
        live = self
        for ruleset in loaded.walk():
            for table in ruleset.tables:
                live = live._define((ruleset.path, table.name), table, now)
        return live._tidy()

    def _define(self, key: TableKey, table: Table, now: float) -> Live:
        """As in pf, a definition replaces a table's entries, and those that were there stay as they are."""
        flags = table.persist, table.const, table.counters
        if key not in self.ages:
            return self.with_table(key, LiveTable(AddressSet(table.entries or ()), *flags), Ages(now, now))
        old = self.config.tables[key].addresses
        marks = [] if table.entries is None else tables.COMMANDS["replace"](old, table.entries)
        return self.with_table(key, LiveTable(old, *flags), self.ages[key]).with_marks(key, marks, now)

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
        return replace(self, config=config).without_tables(gone)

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
        return self.with_table(key, table, self.ages[key].after(old.addresses, marks, now))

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
            loaders={path: loader for path, loader in self.loaders.items() if path in config.anchors},
        )


_UNDEFINED = LiveTable()
