"""A rule set under analysis, and what about it may change once it is running."""

import enum
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from p4pf.compiler.diagnostics import ConfigError, Diagnostic
from p4pf.compiler.evaluator import Configuration
from p4pf.compiler.evaluator.configuration import TableKey
from p4pf.compiler.inputs import Inputs
from p4pf.compiler.load import load_ruleset, unsupported
from p4pf.compiler.network import Modifier, Network
from p4pf.compiler.rules import Dialect, Family, Prefix, RuleSet

_MODIFIERS: tuple[Modifier | None, ...] = (None, "network", "broadcast", "peer")


class OpenTables(enum.Enum):
    """Which tables are taken to hold any addresses at all."""

    NONE = enum.auto()
    RUN_TIME = enum.auto()
    """Those that are `persist`, empty, undefined, read from a file or named by `overload`, unless `const`."""
    ALL_BUT_CONST = enum.auto()


@dataclass(frozen=True)
class World:
    """What a proof leaves open. It holds for whatever these turn out to be."""

    tables: OpenTables = OpenTables.NONE
    anchors: bool = False
    """Any rules in empty anchors, and any new anchors behind a wildcard."""
    machine: bool = False
    """Any dynamic addresses, routes, socket owners, and members of groups that net.toml lacks."""


@dataclass(frozen=True, eq=False)
class Subject:
    name: str
    text: str
    ruleset: RuleSet
    configuration: Configuration
    inputs: Inputs
    guessed: bool = False
    """The network was inferred from the rules, so its addresses and groups may be wrong."""
    warnings: tuple[Diagnostic, ...] = ()

    @classmethod
    def load(
        cls,
        source: str | Path,
        network: Network,
        *,
        name: str = "stdin",
        dialect: Dialect | None = None,
        inputs: Inputs | None = None,
        macros: dict[str, str] | None = None,
        guessed: bool = False,
    ) -> "Subject":
        """Raises ConfigError for a rule set that the firewall would refuse."""
        inputs = inputs or Inputs()
        ruleset = load_ruleset(source, network, name=name, dialect=dialect, inputs=inputs, macros=macros)
        remarks = unsupported(ruleset, network)
        if errors := [each for each in remarks if not each.warning]:
            raise ConfigError(errors)
        if isinstance(source, Path):
            name, text = str(source), inputs.snapshot.files[str(source)]
        else:
            text = source.removeprefix("\ufeff")
        text = text.replace("\r\n", "\n")
        configuration = Configuration(network).load(ruleset)
        return cls(name, text, ruleset, configuration, inputs, guessed, (*ruleset.warnings, *remarks))

    def rewritten(self, text: str) -> "Subject":
        """Another text in this one's place, with the same files, host names and macros."""
        macros = {each.name: each.value for each in self.ruleset.macros if each.position is None}
        return Subject.load(
            text,
            self.network,
            name=self.name,
            dialect=self.ruleset.dialect,
            inputs=self.inputs,
            macros=macros,
            guessed=self.guessed,
        )

    @property
    def network(self) -> Network:
        return self.configuration.network

    def open_tables(self, which: OpenTables) -> frozenset[TableKey]:
        configuration = self.configuration
        keys = {key for key, table in configuration.tables.items() if not table.const}
        if which is not OpenTables.RUN_TIME:
            return frozenset(keys if which is OpenTables.ALL_BUT_CONST else ())
        settled = {
            (each.path, table.name)
            for each in self.ruleset.walk()
            for table in each.tables
            if table.entries and not table.persist and not table.files
        }
        return frozenset(keys - (settled - self.overloaded))

    @cached_property
    def overloaded(self) -> frozenset[TableKey]:
        states = ((ref.path, ref.rule.state) for ref in self.configuration.refs())
        key = self.configuration.table_key
        return frozenset(key(path, state.overload) for path, state in states if state and state.overload)

    @cached_property
    def guessed_prefixes(self) -> frozenset[Prefix]:
        """What interface names stand for in a network that is only a guess."""
        found = (
            each
            for interface in self.network.interfaces
            if self.guessed and "lo" not in interface.groups
            for modifier in _MODIFIERS
            for each in interface.select(modifier)
        )
        return frozenset(
            Prefix(Family(each.version), int(each.network_address), each.prefixlen) for each in found
        )

    def has_known_members(self, name: str) -> bool:
        """Whether it is certain which interfaces a name stands for."""
        if name in ("any", "all", "self", "lo"):
            return True
        return self.network.knows(name) and (name[-1].isdigit() or not self.guessed)
