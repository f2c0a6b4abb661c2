"""The configuration in force, and what p4pfctl knows about it besides. A change makes a new `Live`."""

from __future__ import annotations

import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, TypeVar

from p4pf.compiler.addresses import Table
from p4pf.compiler.entry_lists import EntryList
from p4pf.compiler.evaluator import AddressSet, Configuration, LiveTable, RuleList
from p4pf.compiler.evaluator.configuration import TableKey
from p4pf.compiler.network import Network
from p4pf.compiler.rules import Options, RuleSet
from p4pf.controller.rulesets import tables
from p4pf.controller.rulesets.tables import NO_EDITS, Ages, Edits, Marks

K = TypeVar("K")
V = TypeVar("V")

PARTS = {
    "ethernet": (RuleList.ETHER,),
    "rules": (RuleList.SCRUB, RuleList.FILTER),
    "nat": (RuleList.NAT, RuleList.RDR, RuleList.BINAT),
}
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


@dataclass
class Timer:
    """It starts when it is first read, so the time that the load itself takes is not lost."""

    seconds: float

    @cached_property
    def _end(self) -> float:
        return time.monotonic() + self.seconds

    @property
    def left(self) -> float:
        return max(0.0, self._end - time.monotonic())


@dataclass(frozen=True)
class Trial:
    """A load that awaits confirmation. Without it, some things go back to what they are in `earlier`.

    Those are `anchors`, of which "" includes the options, `tables`, and with `net` the network.
    """

    earlier: Live
    timer: Timer
    anchors: frozenset[str] = frozenset()
    tables: frozenset[TableKey] = frozenset()
    net: bool = False
    texts: tuple[str, ...] = ()
    """Digests of the rules that were loaded."""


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
    trial: Trial | None = None
    unconfirmed: tuple[str, ...] = ()
    """Digests of the texts that were loaded on trial, and went back. A start does not load them."""

    def added(self, key: TableKey) -> EntryList:
        """The entries of a table that no definition gave it."""
        edits = self.edits.get(key)
        return self.config.tables[key].addresses.entries(None if edits is None else edits.arrays()[0])

    def paths(self) -> set[str]:
        """Every anchor that holds something, is named by a rule, or lies above such a one."""
        anchors = self.config.anchors
        found = {*anchors, *(path for path, _ in self.ages)}
        found |= {call.path for anchor in anchors.values() for _, call in anchor.calls}
        steps = [path.split("/") for path in found]
        return {"/".join(parts[:depth]) for parts in steps for depth in range(len(parts) + 1)}

    def load_rules(self, loaded: RuleSet, loader: Loader, serial: int | None = None) -> Live:
        """`load_tables` must follow: their entries have a past that the configuration doesn't know."""
        bare = [replace(each, tables=()) for each in loaded.walk()]
        config = self.config.load(replace(bare[0], anchors=tuple(bare[1:])), serial)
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
        entries, edits = None if table.entries is None else EntryList.of(table.entries), NO_EDITS
        if key not in self.ages:
            live = self.with_table(key, LiveTable(AddressSet(entries or ()), *flags), Ages(now, now))
        else:
            old = self.config.tables[key].addresses
            if entries is not None and keep_edits and not table.const:
                entries, edits = tables.merged(entries, old, self.edits.get(key))
            live = self.with_table(key, LiveTable(old, *flags), self.ages[key])
            if entries is not None:
                live = live._with_effect(key, tables.COMMANDS["replace"](old, entries).effect(), now)
        return live if entries is None else live._with_edits(key, edits)

    def flush(self, top: str, recursive: bool, parts: Collection[str]) -> Live:
        """`parts` are among `PARTS`, "tables", "queues" and "options"."""
        config = self.config
        if lists := [kind for part in parts for kind in PARTS.get(part, ())]:
            for path in [path for path in config.anchors if within(path, top, recursive)]:
                config = config.flush(path, lists)
            config = replace(config, tables=self.config.tables)
        if "options" in parts:
            config = replace(config, options=Options(reassemble=config.options.reassemble))
        if "queues" in parts and not top:
            config = replace(config, queues=())
        gone = [key for key in self.ages if "tables" in parts and within(key[0], top, recursive)]
        origin = self.origin
        old = self.config
        if origin and (
            config.main is not old.main or config.options is not old.options or config.queues != old.queues
        ):
            origin = origin._replace(hosts=None)
        return replace(self, config=config, origin=origin).without_tables(gone)

    def with_those_of(self, other: Live, paths: Collection[str], keys: Collection[TableKey]) -> Live:
        """Some anchors and tables as another has them, or lacks them."""
        live = self.with_rules_of(other, paths)
        return replace(
            live,
            config=replace(live.config, tables=_grafted(self.config.tables, other.config.tables, keys)),
            ages=_grafted(self.ages, other.ages, keys),
            edits=_grafted(self.edits, other.edits, keys),
        )._tidy()

    def with_rules_of(self, other: Live, paths: Collection[str]) -> Live:
        """The options go with the anchor "". As after `load_rules`, the tables are yet to follow."""
        own, theirs = self.config, other.config
        anchors = _grafted(own.anchors, theirs.anchors, paths)
        spent = own.expired | theirs.expired
        config = replace(
            own,
            anchors=anchors,
            options=theirs.options if "" in paths else own.options,
            queues=theirs.queues if "" in paths else own.queues,
            expired=spent and spent.intersection(ref.id for each in anchors.values() for ref in each.refs()),
        )
        return replace(self, config=config, loaders=_grafted(self.loaders, other.loaders, paths))

    def with_enabled(self, enabled: bool, now: float) -> Live:
        return replace(self, config=self.config.with_enabled(enabled), since=now)

    def with_net(self, net: Net) -> Live:
        return replace(self, net=net, config=self.config.with_network(net.network))

    def with_table(self, key: TableKey, table: LiveTable, ages: Ages) -> Live:
        return replace(self, config=self.config.with_table(*key, table), ages={**self.ages, key: ages})

    def with_marks(self, key: TableKey, marks: Marks, now: float) -> Live:
        """Carry out a table command on an active table."""
        live = self._with_effect(key, effect := marks.effect(), now)
        if live is self or key not in self.edits:
            return live
        return live._with_edits(key, tables.edited(self.edits[key], effect))

    def _with_effect(self, key: TableKey, effect: tables.Effect, now: float) -> Live:
        if not effect.after:
            return self
        old = self.config.tables[key]
        addresses = tables.applied(old.addresses, effect)
        return self.with_table(
            key, replace(old, addresses=addresses), self.ages[key].after(effect, addresses, now)
        )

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


def _grafted(own: Mapping[K, V], other: Mapping[K, V], keys: Collection[K]) -> dict[K, V]:
    kept = {key: value for key, value in own.items() if key not in keys}
    return kept | {key: value for key, value in other.items() if key in keys}
