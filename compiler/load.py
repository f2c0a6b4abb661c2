"""From pf.conf text to a rule set."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from p4pf.compiler.diagnostics import Diagnostic, Position
from p4pf.compiler.inputs import Inputs
from p4pf.compiler.rules import Dialect, RuleSet, TableEntry

if TYPE_CHECKING:
    from p4pf.compiler.network import Network


@dataclass(frozen=True, slots=True)
class InterfaceUse:
    name: str
    role: str
    """"on" (also received-on, skip, antispoof, route-to), "address" or "dynamic"."""
    modifiers: tuple[str, ...]
    position: Position


def load_ruleset(
    source: str | Path,
    network: "Network",
    *,
    name: str = "stdin",
    dialect: Dialect | None = None,
    macros: Mapping[str, str] | None = None,
    anchor: str = "",
    inputs: Inputs | None = None,
    listing: list[str] | None = None,
) -> RuleSet:
    """Parse text (a str, called `name`) or a file (a Path), or raise ConfigError with every error.

    `inputs` holds the root and the resolver, and records what was read. What `pfctl -nv` prints
    is appended to `listing`, line by line, even if the load fails.
    """
    raise NotImplementedError


def unsupported(ruleset: RuleSet, network: "Network") -> list[Diagnostic]:
    """What parses but is refused, or only warned about (`Diagnostic.warning`)."""
    raise NotImplementedError


def parse_table_file(
    text: str, network: "Network", *, name: str = "stdin", inputs: Inputs | None = None
) -> list[TableEntry]:
    raise NotImplementedError


def parse_addresses(
    words: Sequence[str], network: "Network", *, inputs: Inputs | None = None
) -> list[TableEntry]:
    raise NotImplementedError


def interface_uses(
    source: str | Path, *, name: str = "stdin", inputs: Inputs | None = None
) -> list[InterfaceUse]:
    raise NotImplementedError
