"""Table definitions, table files and lists of addresses."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import islice

from p4pf.compiler import limits
from p4pf.compiler.addresses import Prefix, Special, Table, TableEntry
from p4pf.compiler.diagnostics import ConfigError, Diagnostic, Position
from p4pf.compiler.printing import format_address
from p4pf.compiler.syntax import values
from p4pf.compiler.syntax.cursor import Cursor
from p4pf.compiler.syntax.hosts import Host, HostError, Hosts, parse_ip
from p4pf.compiler.syntax.lexer import END, Source
from p4pf.compiler.text import describe

_FLAGS = ("const", "persist", "counters")
_WORD = re.compile(r"\S+", re.ASCII)
_STRAY = re.compile(r"[^!-~\s]", re.ASCII)
_LENGTHS = {str(length): length for length in range(129)}
_COMMENT = re.compile("#.*")


def definition(src: Cursor) -> None:
    src.advance()
    name = src.table_name()
    position = src.position(0, src.index - 1)
    flags: set[str] = set()
    contents: list[str | list[TableEntry]] = []
    entries: list[TableEntry] = []
    while src.word != END:
        if src.word in _FLAGS:
            flags.add(src.advance())
        elif src.accept("file"):
            contents.append(path := src.name("a file name"))
            entries += _file(src, path)
        elif src.word == "{":
            contents.append(listed := _list(src))
            entries += listed
        else:
            raise src.unexpected("const, persist, counters, file or a list", (*_FLAGS, "file"))
    context = src.context
    if context.listing is not None:
        context.echo(" ".join([f"table <{name}>", *(f for f in _FLAGS if f in flags), *_show(contents)]))
    if earlier := context.scope.tables.get(name):
        context.warn(position, f"this replaces the definition of <{name}> at {earlier.position}")
    files = tuple(each for each in contents if isinstance(each, str))
    context.scope.tables[name] = Table(
        name,
        position,
        _distinct(src, entries, position) if contents else None,
        files=files,
        **dict.fromkeys(flags, True),
    )


def _list(src: Cursor) -> list[TableEntry]:
    hosts = values.host_list(src, table=True)
    src.context.spend("table entries", len(hosts), src.position(0))
    try:
        return [_entry(host) for host in hosts]
    except HostError as error:
        raise src.error(error.cause, error.suggestion) from None


def _file(src: Cursor, path: str) -> list[TableEntry]:
    context, position = src.context, src.position(src.index - 1)
    source = context.open(path, src.source, position)
    if context.hosts.surveying:
        return []
    try:
        entries = read_file(source, context.hosts)
    except ConfigError as error:
        context.errors += error.diagnostics
        raise src.error(f'cannot load "{path}" into the table') from None
    context.spend("table entries", len(entries), position)
    return entries


def _entry(host: Host, negated: bool = False) -> TableEntry:
    address = host.address
    if not isinstance(address, Prefix):
        hint = "write 0.0.0.0/0 and ::/0" if address is Special.ANY else None
        raise HostError(f"a table holds addresses and networks, not `{format_address(address)}`", hint)
    if address.length > address.family.bits:
        raise HostError(f"/{address.length} is too long for an IPv4 address")
    negated = negated != host.negated
    return TableEntry(
        address.family, address.value, address.length, negated, host.weight, host.interface, address.origin
    )


def _distinct(src: Cursor, entries: list[TableEntry], position: Position) -> tuple[TableEntry, ...]:
    """The first entry for a prefix stands, but a plain one beats a negated one, as pf's own tests show."""
    kept: dict[tuple[int, int, int], TableEntry] = {}
    contested: dict[Prefix, None] = {}
    for entry in entries:
        key = entry.family, entry.value, entry.length
        if kept.setdefault(key, entry).negated != entry.negated:
            contested[entry.prefix] = None
            if not entry.negated:
                kept[key] = entry
    for prefix in contested:
        src.context.warn(position, f"{prefix} is listed both with and without `!`; it stays in the table")
    return tuple(kept.values())


def _show(contents: list[str | list[TableEntry]]) -> list[str]:
    """Neighbouring lists are shown as one, and an empty list only if there is nothing else."""
    words: list[str] = []
    for each in contents:
        if isinstance(each, str):
            words.append(f'file "{each}"')
        elif each:
            if words[-1:] == ["}"]:
                words.pop()
            else:
                words.append("{")
            for entry in each:
                via = f"@{entry.interface}" if entry.interface else ""
                words.append(("!" if entry.negated else "") + format_address(entry.prefix) + via)
            words.append("}")
    return words or ["{ }"] * bool(contents)


def read_file(source: Source, hosts: Hosts) -> list[TableEntry]:
    """Addresses separated by white space, with `#` comments."""

    def place(index: int) -> Position:
        for number, match in words:
            if number == index:
                return source.position(*match.span())
        return Position(source.name)

    text = _COMMENT.sub(lambda match: " " * len(match[0]), source.text)
    if stray := _STRAY.search(text):
        raise ConfigError.at(source.position(*stray.span()), *describe(stray[0]))
    most = limits.TABLE_ENTRIES + 2 * text.count("weight") + text.count("! ")
    if next(islice(_WORD.finditer(text), most, None), None) or text.count("\n") > limits.LINES:
        cause = f"over the limit of {limits.TABLE_ENTRIES:,} table entries or {limits.LINES:,} lines"
        raise ConfigError.of_file(source.name, cause)
    # Finding a word's place is left until there is an error, and errors come in order.
    words = enumerate(_WORD.finditer(text))
    return _read((match[0] for match in _WORD.finditer(text)), hosts, place)


def read_words(words: Iterable[str], hosts: Hosts, name: str) -> list[TableEntry]:
    parts = (part for word in words for part in _WORD.findall(word) or [word])
    return _read(parts, hosts, lambda _: Position(name))


def _read(words: Iterable[str], hosts: Hosts, place: Callable[[int], Position]) -> list[TableEntry]:
    """Reads `[!]address [weight n]` again and again. `place` finds a word by its number."""
    entries: list[TableEntry] = []
    errors: list[Diagnostic] = []
    numbered = enumerate(words)
    for index, word in numbered:
        try:
            _add(entries, word, numbered, hosts)
        except HostError as error:
            errors.append(Diagnostic(place(index), error.cause, error.suggestion))
            if len(errors) >= limits.ERRORS:
                break
        if len(entries) > limits.TABLE_ENTRIES:
            cause = f"over the limit of {limits.TABLE_ENTRIES:,} table entries"
            errors.append(Diagnostic(place(index), cause))
            break
    if errors:
        raise ConfigError(errors)
    return entries


def _add(entries: list[TableEntry], word: str, rest: Iterator[tuple[int, str]], hosts: Hosts) -> None:
    text, slash, digits = word.partition("/")
    if (found := parse_ip(text)) and (not slash or digits in _LENGTHS):
        family, value = found
        length = _LENGTHS[digits] if slash else family.bits
        if (spare := family.bits - length) >= 0:
            entries.append(TableEntry(family, value >> spare << spare, length))
            return
    if word == "weight":
        weight = values.integer(next(rest, (0, ""))[1])
        if not entries or not weight or weight > 65535:
            raise HostError("`weight` follows an address, and takes a number from 1 to 65535")
        entries[-1] = replace(entries[-1], weight=weight)
        return
    if word == "!":
        word += next(rest, (0, ""))[1]
    text = word.lstrip("!")
    if text.endswith((",", ";")):
        raise HostError(f"`{text[:64]}` is not an address", "separate addresses with spaces or line ends")
    negated = (len(word) - len(text)) % 2 == 1
    entries += [_entry(host, negated) for host in hosts.lookup(text)]
