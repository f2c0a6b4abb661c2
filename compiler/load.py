"""From pf.conf text to a rule set."""

import contextlib
import gc
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from p4pf.compiler import limits
from p4pf.compiler.diagnostics import ConfigError, Position
from p4pf.compiler.inputs import Inputs
from p4pf.compiler.network import Network
from p4pf.compiler.rules import Dialect, RuleSet, TableEntry
from p4pf.compiler.support import unsupported
from p4pf.compiler.syntax import tables
from p4pf.compiler.syntax.context import InterfaceUse, OtherDialect, ParseContext, Scope
from p4pf.compiler.syntax.hosts import Hosts
from p4pf.compiler.syntax.lexer import Macros, Source
from p4pf.compiler.syntax.parser import Parser

__all__ = [
    "InterfaceUse",
    "interface_uses",
    "load_ruleset",
    "parse_addresses",
    "parse_table_file",
    "unsupported",
]


def load_ruleset(
    source: str | Path,
    network: Network,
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
    inputs = inputs or Inputs()
    with _collector_paused():
        return _Load(_source(source, name, inputs), network, inputs, macros, anchor, listing).run(dialect)


def interface_uses(
    source: str | Path,
    *,
    name: str = "stdin",
    inputs: Inputs | None = None,
    macros: Mapping[str, str] | None = None,
) -> list[InterfaceUse]:
    """Every mention of an interface or a group, found without a net.toml and in spite of errors.

    A name without dots, used as an address and missing from the root's hosts file, counts as an interface.
    """
    inputs = inputs or Inputs()
    load = _Load(_source(source, name, inputs), None, inputs, macros, "", None)
    with contextlib.suppress(ConfigError):
        load.run(None)
    return [use for use in load.uses if use.name not in ("self", "none")]


def parse_table_file(
    text: str, network: Network, *, name: str = "stdin", inputs: Inputs | None = None
) -> list[TableEntry]:
    """The entries in order, repeats included, or ConfigError."""
    inputs = inputs or Inputs()
    with _collector_paused():
        return tables.read_file(_source(text, name, inputs), Hosts(network, inputs))


def parse_addresses(
    words: Sequence[str], network: Network, *, inputs: Inputs | None = None
) -> list[TableEntry]:
    """As `parse_table_file`, for the words of a command line."""
    return tables.read_words(words, Hosts(network, inputs or Inputs()), "command line")


@contextlib.contextmanager
def _collector_paused() -> Iterator[None]:
    """A large load makes millions of objects that all stay alive, so searching them for cycles is wasted."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


def _source(source: str | Path, name: str, inputs: Inputs) -> Source:
    if isinstance(source, Path):
        try:
            return Source(str(source), inputs.read(str(source), rooted=False, pipe=True), rooted=False)
        except OSError as error:
            raise ConfigError.of_file(source, f"cannot read it: {error.strerror}") from None
    if len(source) > limits.FILE_BYTES:
        raise ConfigError.of_file(name, f"larger than the limit of {limits.FILE_BYTES >> 20} MiB")
    return Source(name, source.removeprefix("\ufeff"), rooted=False)


class _Load:
    def __init__(
        self,
        source: Source,
        network: Network | None,
        inputs: Inputs,
        macros: Mapping[str, str] | None,
        anchor: str,
        listing: list[str] | None,
    ) -> None:
        self.uses: list[InterfaceUse] = []
        self._source, self._network, self._inputs = source, network, inputs
        self._macros, self._anchor, self._listing = dict(macros or {}), anchor.strip("/"), listing

    def run(self, dialect: Dialect | None) -> RuleSet:
        """With no dialect given, read as modern, and start again when the syntax says otherwise."""
        listed, guessing, because = len(self._listing or ()), dialect is None, None
        dialect = dialect or Dialect.MODERN
        while True:
            try:
                return self._parse(dialect, guessing, because)
            except OtherDialect as sign:
                if self._listing:
                    del self._listing[listed:]
                dialect = Dialect.CLASSIC if dialect is Dialect.MODERN else Dialect.MODERN
                guessing, because = not sign.firm, sign.position

    def _parse(self, dialect: Dialect, guessing: bool, because: Position | None) -> RuleSet:
        hosts = Hosts(self._network, self._inputs, dialect is Dialect.MODERN)
        macros, scope = Macros(self._macros), Scope(self._anchor)
        context = ParseContext(dialect, guessing, hosts, self._inputs, macros, scope, self._listing, because)
        if self._anchor:
            context.queue_names = None
        self.uses, self._source.offset = context.uses, 0
        return Parser(context).parse(self._source)
