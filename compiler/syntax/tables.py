"""Table definitions, table files and lists of addresses."""

import hashlib
import re
from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from p4pf.compiler import limits
from p4pf.compiler.addresses import Prefix, Special, Table, TableEntry
from p4pf.compiler.diagnostics import ConfigError, Diagnostic, Position
from p4pf.compiler.entry_lists import ABSENT, NEGATED, NO_ENTRIES, EntryList
from p4pf.compiler.prefix_keys import KEY
from p4pf.compiler.printing import format_address
from p4pf.compiler.syntax import address_words, values
from p4pf.compiler.syntax.address_runs import Runs
from p4pf.compiler.syntax.cursor import Cursor
from p4pf.compiler.syntax.hosts import Host, HostError, Hosts
from p4pf.compiler.syntax.lexer import END, Source
from p4pf.compiler.text import describe

_FLAGS = ("const", "persist", "counters")
_WORD = re.compile(r"\S+", re.ASCII)


def definition(src: Cursor) -> None:
    src.advance()
    name = src.table_name()
    position = src.position(0, src.index - 1)
    flags: set[str] = set()
    contents: list[str | EntryList] = []
    parts: list[EntryList] = []
    while src.word != END:
        if src.word in _FLAGS:
            flags.add(src.advance())
        elif src.accept("file"):
            contents.append(path := src.name("a file name"))
            parts.append(_file(src, path))
        elif src.word == "{":
            contents.append(listed := _list(src))
            parts.append(listed)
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
        _distinct(src, EntryList.joined(parts), position) if contents else None,
        files=files,
        **dict.fromkeys(flags, True),
    )


def _list(src: Cursor) -> EntryList:
    runs, position = Runs(src), src.position(0)
    stretches: list[tuple[EntryList, list[Host]]] = [(NO_ENTRIES, [])]  # a run, and the hosts after it

    def item(src: Cursor) -> None:
        if run := runs.take():
            stretches.append((run, []))
            src.context.spend("table entries", len(run), position)
        else:
            stretches[-1][1].extend(values.host_list(src, 1, table=True))

    src.braces(item, empty=True)
    src.context.spend("table entries", sum(len(hosts) for _, hosts in stretches), position)
    try:
        return EntryList.joined(
            each for run, hosts in stretches for each in (run, EntryList.of(map(_entry, hosts)))
        )
    except HostError as error:
        raise src.error(error.cause, error.suggestion) from None


def _file(src: Cursor, path: str) -> EntryList:
    context, position = src.context, src.position(src.index - 1)
    source = context.open(path, src.source, position)
    if context.hosts.surveying:
        return NO_ENTRIES
    digest, asked = _digest(source.text, context.hosts), context.hosts.asked
    try:
        entries = context.table_files.get(digest) or read_file(source, context.hosts)
    except ConfigError as error:
        context.errors += error.diagnostics
        raise src.error(f'cannot load "{path}" into the table') from None
    context.spend("table entries", len(entries), position)
    if context.hosts.asked == asked:
        context.table_files[digest] = entries
    return entries


def _digest(text: str, hosts: Hosts) -> bytes:
    """Of what a file's entries follow from, besides the network and the resolver."""
    digest = hashlib.sha256(bytes([hosts.loopback6_first]))
    for start in range(0, len(text), address_words.PIECE):
        digest.update(text[start : start + address_words.PIECE].encode(errors="surrogatepass"))
    return digest.digest()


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


def _distinct(src: Cursor, entries: EntryList, position: Position) -> EntryList:
    """The first entry for a prefix stands. In modern pf's own tests, a plain one beats a negated one."""
    order, first = entries.groups()
    if first.all():
        return entries
    kept = order[first]
    if src.modern and NEGATED in entries.standings:
        prefixes = np.cumsum(first) - 1
        opposed = entries.standings[order] != entries.standings[kept][prefixes]
        contested, earliest = np.unique(prefixes[opposed], return_index=True)
        rivals = order[opposed][earliest]
        for rival in entries.take(np.sort(rivals)[: limits.ERRORS]):
            cause = f"{rival.prefix} is listed both with and without `!`; it stays in the table"
            src.context.warn(position, cause)
        kept[contested] = np.where(entries.standings[rivals] == NEGATED, kept[contested], rivals)
    return entries.once(kept)


def _show(contents: list[str | EntryList]) -> list[str]:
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


def read_file(source: Source, hosts: Hosts) -> EntryList:
    """Addresses separated by white space. A comment starts at `#`, or at a word that starts with `;`."""
    text, pieces = source.text, []
    count = lines = 0
    most = limits.TABLE_ENTRIES
    for piece in address_words.pieces(text):
        if (stray := piece.stray()) is not None:
            raise ConfigError.at(source.position(stray, stray + 1), *describe(text[stray]))
        count += len(spans := piece.spans())
        most += piece.spare_words(spans)
        lines += piece.lines
        if count > most or lines > limits.LINES:
            cause = f"over the limit of {limits.TABLE_ENTRIES:,} table entries or {limits.LINES:,} lines"
            raise ConfigError.of_file(source.name, cause)
        pieces.append((piece, spans))
    plain = EntryList.joined(piece.entries(spans) for piece, spans in pieces)
    if len(plain) <= limits.TABLE_ENTRIES and plain.standings.all():
        return plain
    words = np.concatenate([piece.offset + spans for piece, spans in pieces])
    return _read(
        plain,
        lambda index: text[words.item(index, 0) : words.item(index, 1)],
        hosts,
        lambda index: source.position(*words[index].tolist()),
    )


def read_words(words: Iterable[str], hosts: Hosts, name: str) -> EntryList:
    parts = [part for word in words for part in _WORD.findall(word) or [word]]
    unread = EntryList(np.zeros(len(parts), KEY), np.full(len(parts), ABSENT, np.int8), {})
    return _read(unread, parts.__getitem__, hosts, lambda _: Position(name))


def _read(
    plain: EntryList, word: Callable[[int], str], hosts: Hosts, place: Callable[[int], Position]
) -> EntryList:
    """Reads `[!]address [weight n]` again and again. `word` and `place` find a word by its number.

    `plain` has an entry for each word, and those that are ABSENT are still to be read.
    """
    entries: list[TableEntry] = []
    owners: list[int] = []  # the word that gave each of `entries`
    errors: list[Diagnostic] = []
    taken = np.zeros(len(plain), np.bool_)
    cursor = count = 0  # the next word, and how many before it are taken

    def following() -> str:
        nonlocal cursor
        cursor += 1
        return word(cursor - 1) if cursor <= len(plain) else ""

    for index in np.append(np.flatnonzero(plain.standings == ABSENT), len(plain)):
        if (index := int(index)) < cursor:
            continue
        taken[cursor:index], count = True, count + index - cursor
        last = index - max(count + len(entries) - limits.TABLE_ENTRIES, 0)
        if last == index < len(plain):
            if index > cursor:  # a weight may follow it
                taken[index - 1], count = False, count - 1
                entries.append(plain[index - 1])
                owners.append(index - 1)
            cursor = index
            try:
                _add(entries, following(), following, hosts)
            except HostError as error:
                errors.append(Diagnostic(place(index), error.cause, error.suggestion))
                if len(errors) >= limits.ERRORS:
                    break
            owners += [index] * (len(entries) - len(owners))
        if count + len(entries) > limits.TABLE_ENTRIES:
            errors.append(
                Diagnostic(place(last), f"over the limit of {limits.TABLE_ENTRIES:,} table entries")
            )
            break
    if errors:
        raise ConfigError(errors)
    if not count:
        return EntryList.of(entries)
    places = np.flatnonzero(taken)
    order = np.argsort(np.append(places, np.array(owners, np.intp)), kind="stable")
    return EntryList.joined([plain.take(places), EntryList.of(entries)]).take(order)


def _add(entries: list[TableEntry], word: str, following: Callable[[], str], hosts: Hosts) -> None:
    if word == "weight":
        weight = values.integer(following())
        if not entries or not weight or weight > 65535:
            raise HostError("`weight` follows an address, and takes a number from 1 to 65535")
        entries[-1] = replace(entries[-1], weight=weight)
        return
    if word == "!":
        word += following()
    text = word.lstrip("!")
    if text.endswith(",") or ";" in text:
        hint = "separate addresses with spaces or line ends, and put a space before a comment's `;`"
        raise HostError(f"`{text[:64]}` is not an address", hint)
    negated = (len(word) - len(text)) % 2 == 1
    entries += [_entry(host, negated) for host in hosts.lookup(text)]
