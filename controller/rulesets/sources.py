"""From the text of a request to checked rules, addresses and networks."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from p4pf.compiler import load
from p4pf.compiler.diagnostics import ConfigError, Diagnostic
from p4pf.compiler.entry_lists import EntryList
from p4pf.compiler.inputs import Inputs
from p4pf.compiler.network import Network
from p4pf.compiler.network_file import MAX_FILE_BYTES, parse_network
from p4pf.compiler.rules import Dialect, RuleSet
from p4pf.compiler.support import unsupported
from p4pf.compiler.syntax.memory import Memory
from p4pf.controller.rulesets.live import Net

_STATEMENTS = Memory()


@dataclass(frozen=True)
class Source:
    """A pf.conf. `file` is None for standard input."""

    text: str
    file: str | None = None
    anchor: str = ""
    macros: Mapping[str, str] = field(default_factory=dict)
    dialect: Dialect | None = None
    tables_only: bool = False

    @property
    def name(self) -> str:
        return self.file or "stdin"

    def parse(self, network: Network, inputs: Inputs, listing: list[str] | None = None) -> RuleSet:
        if self.file is not None:
            inputs.snapshot.files[str(Path(self.file))] = self.text
        return load.load_ruleset(
            self.text if self.file is None else Path(self.file),
            network,
            name=self.name,
            dialect=self.dialect,
            macros=self.macros,
            anchor=self.anchor,
            inputs=inputs,
            listing=listing,
            memory=_STATEMENTS,
        )


def read_text(path: Path) -> str:
    try:
        return Inputs().read(str(path), rooted=False, pipe=True)
    except OSError as error:
        raise ConfigError.of_file(path, f"cannot read it: {error.strerror}") from None


def parse_net(file: str, text: str, ids: Mapping[str, int] | None = None) -> Net:
    if len(text) > MAX_FILE_BYTES:
        raise ConfigError.of_file(file, f"larger than the limit of {MAX_FILE_BYTES} bytes")
    return Net(file, text, parse_network(text, file, ids))


def enforceable(ruleset: RuleSet, network: Network) -> list[Diagnostic]:
    """The warnings about a rule set, or ConfigError if it holds something that can't be enforced."""
    found = list(dict.fromkeys([*ruleset.warnings, *unsupported(ruleset, network)]))
    if any(not each.warning for each in found):
        raise ConfigError(found)
    return found


def parse_entries(
    words: Sequence[str], text: str | None, file: str | None, network: Network, inputs: Inputs
) -> EntryList:
    """The addresses of a table command: those on the command line, then those in its file."""
    with inputs.collecting():
        parts = [load.parse_addresses(words, network, inputs=inputs)] if words else []
        if text is not None:
            parts.append(load.parse_table_file(text, network, name=file or "stdin", inputs=inputs))
    return EntryList.joined(parts)
