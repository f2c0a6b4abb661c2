"""A rule set under analysis, and what about it may change once it is running."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from p4pf.compiler import limits
from p4pf.compiler.addresses import Address, Prefix, Table, TableEntry
from p4pf.compiler.diagnostics import ConfigError, Diagnostic, Position, did_you_mean
from p4pf.compiler.evaluator import Configuration
from p4pf.compiler.evaluator.anchors import pools_of
from p4pf.compiler.evaluator.configuration import TableKey
from p4pf.compiler.inputs import Inputs
from p4pf.compiler.load import interface_uses, load_ruleset
from p4pf.compiler.network import Network
from p4pf.compiler.rules import Dialect, RuleSet
from p4pf.compiler.support import unsupported


@dataclass(frozen=True)
class World:
    """What a proof leaves open. It holds for whatever these turn out to be."""

    tables: bool = False
    """Any addresses in every table that is not `const`."""
    anchors: bool = False
    """Any rules in the anchors that have a name, but for `Subject.fixed_anchors`, and in new ones."""
    network: bool = False
    """Any routes and interface addresses, and any members of `egress` and of groups that net.toml lacks."""
    owners: bool = False
    """Any `user` and `group`."""
    sockets: bool = False
    """Any `user`, but only where the firewall can tell: for the sockets of a machine that it guards."""
    but_filled: bool = False
    """`tables` and `anchors` leave out those that the files fill, unless `overload` adds to them."""


RUN_TIME = World(tables=True, anchors=True, network=True)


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
    anchors_stay: bool = False
    """The user vouches that nothing reloads the anchors which the files fill."""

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

    def rewritten(self, text: str, network: Network | None = None) -> "Subject":
        """Another text in this one's place, with the same files, host names and macros."""
        other = Subject.load(
            text,
            network or self.network,
            name=self.name,
            dialect=self.ruleset.read_as,
            inputs=self.inputs,
            macros=self.given_macros,
            guessed=self.guessed,
        )
        return replace(other, anchors_stay=self.anchors_stay)

    @property
    def given_macros(self) -> dict[str, str]:
        return {each.name: each.value for each in self.ruleset.macros if each.position is None}

    @property
    def network(self) -> Network:
        return self.configuration.network

    def open_tables(self, world: World) -> frozenset[TableKey]:
        changing = (
            key
            for key, table in self.configuration.tables.items()
            if world.tables and not table.const
            if not (world.but_filled and table.addresses and key not in self.overloaded)
        )
        return frozenset(changing).union(self._moving_tables if world.network else ())

    @cached_property
    def defined_tables(self) -> dict[TableKey, Table]:
        return {(each.path, table.name): table for each in self.ruleset.walk() for table in each.tables}

    @cached_property
    def _moving_tables(self) -> list[TableKey]:
        return [
            key for key, table in self.configuration.tables.items() if any(map(self.moves, table.addresses))
        ]

    def fixed_anchors(self, world: World) -> frozenset[str]:
        """The named anchors that proofs take as the files fill them."""
        return self._filled_anchors if self.anchors_stay or world.but_filled else frozenset()

    @cached_property
    def _filled_anchors(self) -> frozenset[str]:
        tree, anchors = self.configuration.tree, self.configuration.anchors
        calls = (call for anchor in anchors.values() for _, call in anchor.calls if call.name)
        return frozenset(each.path for call in calls for each in tree.called(call) if any(each.refs()))

    @cached_property
    def unknown_interfaces(self) -> list[Diagnostic]:
        """An error for each mention of an interface or a group that the given network lacks."""
        if self.guessed:
            return []
        network = self.network
        uses = interface_uses(self.text, name=self.name, inputs=self.inputs, macros=self.given_macros)
        # A bare word that stands for addresses has loaded, so it is a known name or that of a host.
        named = [(use.name, use.position) for use in uses if use.role != "address" and use.name != "any"]
        found = [(name, position) for name, position in named if not network.knows(name)]
        found += [
            (name, position) for name, position in self._next_hop_links() if not network.interface(name)
        ]
        known = [*(each.name for each in network.interfaces), *network.groups]
        errors: dict[tuple[str, str], Diagnostic] = {}
        for name, position in found:
            what = "one interface" if network.knows(name) else "an interface or group"
            error = Diagnostic(
                position, f"`{name}` is not {what} in net.toml", did_you_mean(name, set(known) - {name})
            )
            errors.setdefault((name, str(position)), error)
        return list(errors.values())[: limits.ERRORS]

    def _next_hop_links(self) -> Iterator[tuple[str, Position]]:
        for each in self.ruleset.walk():
            for rule in each.all_rules():
                members = (member for pool in pools_of(rule) for member in pool.addresses)
                yield from ((member.interface, rule.position) for member in members if member.interface)
            for table in each.tables:
                yield from (
                    (entry.interface, table.position) for entry in table.entries or () if entry.interface
                )

    @cached_property
    def overloaded(self) -> frozenset[TableKey]:
        states = ((ref.path, ref.rule.state) for ref in self.configuration.refs())
        key = self.configuration.table_key
        return frozenset(key(path, state.overload) for path, state in states if state and state.overload)

    def moves(self, address: Address | TableEntry | None) -> bool:
        """Whether a load took the address from a name that may stand for another at the next load."""
        if not isinstance(address, Prefix | TableEntry) or address.origin is None:
            return False
        name = address.origin.partition(":")[0]
        return name == "egress" or (
            self.guessed and any("lo" not in each.groups for each in self.network.members(name))
        )

    def has_known_members(self, name: str) -> bool:
        """Whether it is certain which interfaces a name stands for. `egress` follows the routes."""
        if name in ("any", "all", "self", "lo"):
            return True
        return name != "egress" and self.network.knows(name) and (name[-1].isdigit() or not self.guessed)
