"""From pf.conf text to a rule set."""

import contextlib
import gc
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from p4pf.compiler import limits
from p4pf.compiler.diagnostics import ConfigError
from p4pf.compiler.entry_lists import EntryList
from p4pf.compiler.inputs import Inputs
from p4pf.compiler.network import Network
from p4pf.compiler.reading import TOO_LARGE
from p4pf.compiler.rules import Dialect, RuleSet
from p4pf.compiler.syntax import tables
from p4pf.compiler.syntax.context import Evidence, InterfaceUse, OtherDialect, ParseContext, Scope
from p4pf.compiler.syntax.hosts import Hosts
from p4pf.compiler.syntax.lexer import Macros, Source
from p4pf.compiler.syntax.memory import Memory, Recall
from p4pf.compiler.syntax.parser import Parser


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
    memory: Memory | None = None,
) -> RuleSet:
    """Parse text (a str, called `name`) or a file (a Path), or raise ConfigError with every error.

    `inputs` holds the root and the resolver, and records what was read. What `pfctl -nv` prints
    is appended to `listing`, line by line, even if the load fails. With `memory`, the result is the same,
    but the rules that were there in the anchor's last load are not parsed again.
    """
    inputs = inputs or Inputs()
    opened, anchor = _source(source, name, inputs), anchor.strip("/")
    recall = None if memory is None else memory.recall(anchor, (network, inputs.root_lists()))
    with _collector_paused(), inputs.collecting():
        return _parse(
            opened, network, inputs, macros, [], dialect, anchor, listing, recall if listing is None else None
        )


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
    opened, uses = _source(source, name, inputs), list[InterfaceUse]()
    with contextlib.suppress(ConfigError):
        _parse(opened, None, inputs, macros, uses)
    return [use for use in uses if use.name not in ("self", "none")]


def parse_table_file(
    text: str, network: Network, *, name: str = "stdin", inputs: Inputs | None = None
) -> EntryList:
    """The entries in order, repeats included, or ConfigError."""
    inputs = inputs or Inputs()
    return tables.read_file(_source(text, name, inputs), Hosts(network, inputs))


def parse_addresses(words: Sequence[str], network: Network, *, inputs: Inputs | None = None) -> EntryList:
    """As `parse_table_file`, for the words of a command line."""
    return tables.read_words(words, Hosts(network, inputs or Inputs()), "command line")


@contextlib.contextmanager
def _collector_paused() -> Iterator[None]:
    """A large load makes millions of objects that all stay alive, so searching them for cycles is wasted."""
    # Only who has found it on turns it off, or two threads could leave it off for good.
    if enabled := gc.isenabled():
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
        raise ConfigError.of_file(name, TOO_LARGE)
    return Source(name, source.removeprefix("\ufeff"), rooted=False)


def _parse(
    source: Source,
    network: Network | None,
    inputs: Inputs,
    macros: Mapping[str, str] | None,
    uses: list[InterfaceUse],
    dialect: Dialect | None = None,
    anchor: str = "",
    listing: list[str] | None = None,
    recall: Recall | None = None,
) -> RuleSet:
    """With no dialect given, read as modern, and start again when the syntax says otherwise."""
    listed, because = len(listing or ()), None
    evidence = Evidence.FIRM if dialect else Evidence.NONE
    dialect = dialect or Dialect.MODERN
    while True:
        hosts, scope = Hosts(network, inputs, dialect is not Dialect.CLASSIC), Scope(anchor)
        grammar = Dialect.MODERN if dialect is Dialect.MODERN else Dialect.CLASSIC
        context = ParseContext(grammar, evidence, hosts, inputs, Macros(macros or {}), scope, listing, uses)
        context.freebsd, context.because = dialect is Dialect.FREEBSD, because
        context.queue_names = None if scope.path else set()
        if recall:
            context.table_files = recall.table_files()
        try:
            ruleset = Parser(context, recall).parse(source)
        except ConfigError:
            if recall:
                recall.keep(context, failed=True)
            raise
        except OtherDialect as sign:
            if listing:
                del listing[listed:]
            uses.clear()
            source.offset = 0
            dialect = Dialect.FREEBSD if dialect is Dialect.MODERN else Dialect.MODERN
            evidence, because = sign.evidence, sign.position
        else:
            if recall:
                recall.keep(context, failed=bool(inputs.lacking))
            return ruleset
