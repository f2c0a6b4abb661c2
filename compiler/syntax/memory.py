"""The rules and table definitions of earlier loads, so that a reload parses only those that differ.

A statement is repeated only if its text and everything else that it consulted are the same. That is:

- for the whole load, the network and the root's lists of names (`Memory.recall`);
- for a stretch of statements, the dialect, anchor, section and `set` policies (`ParseContext.situation`);
- for the one statement, its macros, queues, `$nr`, automatic tables and budgets (`_Needs`).

One that consults or does anything else, such as a warning, a file or a host name, is not remembered.
Where a statement would fail, it is parsed, so every error comes from the grammar.
"""

import re
import threading
from collections import ChainMap
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

from p4pf.compiler import limits
from p4pf.compiler.addresses import Table
from p4pf.compiler.diagnostics import Position
from p4pf.compiler.entry_lists import EntryList
from p4pf.compiler.rules import Rule
from p4pf.compiler.syntax.context import EXPANSIONS, ParseContext
from p4pf.compiler.syntax.lexer import MacroUse, Source

MOST_LOADS = 1024
MOST_WEIGHT = 3 * limits.RULES
"""In rules, or what takes as much memory: the largest load, a failed one, and other anchors."""
_BYTES_A_RULE = 500
_USES_A_RULE = 10
_ENTRIES_A_RULE = 40

# Only a guess at where a statement ends. It is remembered if the parser agrees.
_EXTENT = re.compile(r"(?:[^\n\\{#]++|\\.|\{[^{}]*+\}|\{|#[^\n]*+)*+", re.DOTALL)


class _Needs(NamedTuple):
    macros: tuple[MacroUse, ...]
    spent: tuple[tuple[str, int], ...]
    queues: tuple[str, ...]
    number: int | None
    """Of its first rule, if `$nr` is in a label or tag."""
    automatic_tables: range
    table: Table | None
    """The one that it defines, which must be new to its anchor."""


class _Statement(NamedTuple):
    file: str
    line: int
    rules: tuple[Rule, ...]
    needs: _Needs | None
    """None for most, which only spend one of `EXPANSIONS` on each rule."""


@dataclass
class _Load:
    world: object
    statements: dict[Hashable, dict[str, _Statement]] = field(default_factory=dict)
    """By situation and text."""
    table_files: dict[bytes, EntryList] = field(default_factory=dict)
    weight: int = 0


class Start(NamedTuple):
    """How things stood before a statement that has to be parsed."""

    text: str
    end: int
    line: int
    known: dict[str, _Statement]
    section: int
    number: int
    automatic_tables: int
    hosts_asked: int
    tables: int


class Recall:
    """One load's use of the memory. It only reads the earlier loads, so other threads may share them."""

    def __init__(self, load: _Load, earlier: list[_Load], keep: Callable[[_Load, bool], None]) -> None:
        self._load = load
        self._keep = keep
        self._earlier = earlier
        self._situation: Hashable = None
        self._old: dict[str, _Statement] = {}
        self._failed: dict[str, _Statement] = {}
        self._new: dict[str, _Statement] = {}

    def table_files(self) -> ChainMap[bytes, EntryList]:
        return ChainMap(self._load.table_files, *(each.table_files for each in self._earlier))

    def repeat(self, source: Source, context: ParseContext, nested: str) -> Start | None:
        """Pass the known statements that come next. None if the file ends there, or after one more line."""
        if (situation := (nested, context.situation())) != self._situation:
            self._situation = situation
            self._old, self._failed, *_ = [*(x.statements.get(situation, {}) for x in self._earlier), {}, {}]
            self._new = self._load.statements.setdefault(situation, {})
        whole, name, scope = source.text, source.name, context.scope
        line = source.line_at(source.offset)
        while (end := whole.find("\n", source.offset)) >= 0:
            text, lines = whole[source.offset : end], 1
            if ("{" in text or "\\" in text) and (extent := _EXTENT.match(whole, source.offset)):
                text, end = extent[0], extent.end()
                lines += text.count("\n")
                if not whole.startswith("\n", end):
                    return None
            found = self._old.get(text) or self._failed.get(text)
            if found is None or not _affordable(found, context):
                context.begin_statement()
                counts = context.section, scope.count, context.automatic_tables, context.hosts.asked
                return Start(text, end + 1, line, self._new, *counts, len(scope.tables))
            if found.line != line or found.file != name:
                found = _moved(found, name, line)
            _carry_out(found, context)
            self._new[text] = found
            source.offset, line = end + 1, line + lines
        return None

    @staticmethod
    def note(start: Start, source: Source, context: ParseContext) -> None:
        """After a statement was parsed with no error."""
        scope, unique = context.scope, context.unique or context.hosts.asked != start.hosts_asked
        if unique or source.offset != start.end or context.section != start.section:
            return
        count, macros, spent = scope.count - start.number, context.macros.latest, context.latest
        rules = tuple(scope.latest[-count:]) if count else ()
        table = next(reversed(scope.tables.values())) if len(scope.tables) > start.tables else None
        if not (rules or table):
            return
        queues, needs = rules[0].queues if rules else (), None
        if macros or queues or context.numbered or spent != [(EXPANSIONS, count)]:
            number = start.number if context.numbered else None
            automatic = range(start.automatic_tables, context.automatic_tables)
            needs = _Needs(tuple(macros), tuple(spent), queues, number, automatic, table)
        start.known[start.text] = _Statement(source.name, start.line, rules, needs)

    def keep(self, context: ParseContext, failed: bool) -> None:
        """Leave the statements for the anchor's next load."""
        self._load.weight = (
            context.spent(EXPANSIONS)
            + sum(sum(map(len, texts)) for texts in self._load.statements.values()) // _BYTES_A_RULE
            + context.macros.uses // _USES_A_RULE
            + sum(map(len, self._load.table_files.values())) // _ENTRIES_A_RULE
        )
        self._keep(self._load, failed)


def _affordable(statement: _Statement, context: ParseContext) -> bool:
    """Whether parsing it here would give the same rules, and pass no limit."""
    needs = statement.needs
    if context.statements >= limits.STATEMENTS:
        return False
    if needs is None:
        return len(statement.rules) <= context.left[EXPANSIONS]
    total = sum(amount for _, amount in needs.spent)
    return (
        context.macros.would_give(needs.macros)
        and all(total <= context.left[what] for what, _ in needs.spent)
        and (not context.queue_names or context.queue_names.issuperset(needs.queues))
        and needs.number in (None, context.scope.count)
        and (not needs.automatic_tables or needs.automatic_tables.start == context.automatic_tables)
        and not (needs.table and needs.table.name in context.scope.tables)
    )


def _carry_out(statement: _Statement, context: ParseContext) -> None:
    _, _, rules, needs = statement
    context.statements += 1
    if rules:
        context.scope.extend(rules)
    if needs is None:
        context.left[EXPANSIONS] -= len(rules)
        return
    for what, amount in needs.spent:
        context.left[what] -= amount
    for name, _, position in needs.macros:
        context.macros.use(name, position)
    context.automatic_tables += len(needs.automatic_tables)
    if needs.table:
        context.scope.tables[needs.table.name] = needs.table


def _moved(statement: _Statement, file: str, line: int) -> _Statement:
    _, old, rules, needs = statement
    if needs:
        macros = tuple([(name, value, _shifted(at, file, line - old)) for name, value, at in needs.macros])
        table = needs.table and replace(
            needs.table, position=_shifted(needs.table.position, file, line - old)
        )
        needs = _Needs(macros, *needs[1:-1], table)
    if rules:
        position = _shifted(rules[0].position, file, line - old)
        rules = tuple([rule.at(position) for rule in rules])
    return _Statement(file, line, rules, needs)


def _shifted(position: Position, file: str, lines: int) -> Position:
    return Position(file, (position.line or 0) + lines, position.column, position.length, position.text)


class Memory:
    """Each anchor's last load, and a failed one after it. Those loaded longest ago are forgotten first."""

    def __init__(self) -> None:
        self._loads: dict[tuple[str, bool], _Load] = {}
        self._weight = 0
        self._lock = threading.Lock()

    def recall(self, anchor: str, world: object) -> Recall:
        """`world` is whatever all statements of the load may consult."""
        with self._lock:
            earlier = [self._loads.get((anchor, failed)) for failed in (False, True)]
        alike = [each for each in earlier if each and each.world == world]
        return Recall(_Load(world), alike, partial(self._keep, anchor))

    def _keep(self, anchor: str, load: _Load, failed: bool) -> None:
        with self._lock:
            gone = [self._forget((anchor, True)), self._forget((anchor, failed))]
            self._loads[anchor, failed] = load
            self._weight += load.weight
            while len(self._loads) > MOST_LOADS or self._weight > MOST_WEIGHT:
                gone.append(self._forget(next(iter(self._loads))))
        # Only now, outside the lock, are their statements freed.
        gone.clear()

    def _forget(self, key: tuple[str, bool]) -> _Load | None:
        load = self._loads.pop(key, None)
        self._weight -= load.weight if load else 0
        return load
