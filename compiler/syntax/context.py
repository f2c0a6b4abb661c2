"""What the statements of one load share."""

import enum
import posixpath
from collections import ChainMap
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from p4pf.compiler import limits
from p4pf.compiler.addresses import Table
from p4pf.compiler.diagnostics import Diagnostic, Position
from p4pf.compiler.entry_lists import EntryList
from p4pf.compiler.inputs import Inputs
from p4pf.compiler.name_lists import NameLists
from p4pf.compiler.rules import Action, Dialect, Rule, RuleSet, Setting
from p4pf.compiler.syntax.hosts import Hosts
from p4pf.compiler.syntax.lexer import LimitReached, Macros, Problem, Source

# The order that the classic dialect asks of a file.
SECTIONS = ("options", "ether rules", "scrub rules", "queues", "translation rules", "filter rules")

EXPANSIONS = "rules after list expansion"
_BUDGETS = {
    EXPANSIONS: limits.RULES,
    "table entries": limits.TABLE_ENTRIES,
    "pool addresses after list expansion": limits.POOL_ADDRESSES,
    "addresses from interface and host names": limits.NAMED_ADDRESSES,
    "lines in its files": limits.LINES,
    "files": limits.FILES,
    "bytes in its files": limits.FILE_BYTES,
    "queues": limits.QUEUES,
}


_OWN_LISTS = ("nat", "rdr", "binat", "scrub", "ether")
_KINDS = {action: action.value.removeprefix("no ").removesuffix("-anchor").split()[0] for action in Action}
_LISTS = {action: kind if kind in _OWN_LISTS else "filter" for action, kind in _KINDS.items()}


class Evidence(enum.Enum):
    """How much speaks for a dialect."""

    NONE = enum.auto()
    WEAK = enum.auto()
    FIRM = enum.auto()


@dataclass(eq=False)
class OtherDialect(Exception):
    """Raised, while the dialect is still a guess, at the first construct that speaks for the other one."""

    position: Position
    evidence: Evidence


@dataclass(frozen=True, slots=True)
class InterfaceUse:
    """One mention of an interface or a group."""

    name: str
    role: str
    """"on" (also received-on, skip, antispoof, queues and routes), "address" or "dynamic"."""
    modifiers: tuple[str, ...]
    position: Position


@dataclass
class Scope:
    """The main rule set or an anchor, while it is being filled."""

    path: str
    lists: dict[str, list[Rule]] = field(default_factory=dict)
    tables: dict[str, Table] = field(default_factory=dict)
    count: int = 0
    latest: list[Rule] = field(default_factory=list)
    """The list that was last added to."""

    def extend(self, rules: Sequence[Rule]) -> None:
        """They all belong in one list."""
        self.latest = self.lists.setdefault(_LISTS[rules[0].action], [])
        self.latest += rules
        self.count += len(rules)

    def freeze(self, dialect: Dialect) -> RuleSet:
        rules, nat, rdr, binat, scrub, ether = (
            tuple(self.lists.get(kind, ())) for kind in ("filter", *_OWN_LISTS)
        )
        return RuleSet(dialect, self.path, rules, nat, rdr, binat, scrub, ether, tuple(self.tables.values()))


@dataclass
class ParseContext:
    dialect: Dialect
    evidence: Evidence
    hosts: Hosts
    inputs: Inputs
    macros: Macros
    scope: Scope
    listing: list[str] | None
    uses: list[InterfaceUse]
    freebsd: bool = False
    """Whether a classic rule set has FreeBSD's names, and not those of OpenBSD 4.4."""
    because: Position | None = None
    """The construct that told the dialect."""

    errors: list[Diagnostic] = field(default_factory=list)
    warnings: list[Diagnostic] = field(default_factory=list)
    settings: list[Setting] = field(default_factory=list)
    queue_names: set[str] | None = field(default_factory=set)
    """None if the queues are defined elsewhere, as they are when only an anchor is loaded."""

    policies: dict[str, str] = field(default_factory=dict)
    """The word last given to each option that bears on the statements that follow."""
    state_defaults: dict[str, object] | None = None
    section: int = 0
    automatic_tables: int = 0
    statements: int = 0
    table_files: ChainMap[bytes, EntryList] = field(default_factory=ChainMap)
    """What table files held, by a digest of their text: in this load, and then in earlier ones."""
    left: dict[str, int] = field(default_factory=_BUDGETS.copy)
    """Of each budget."""

    # What the statement being parsed has done, for `memory`.
    latest: list[tuple[str, int]] = field(default_factory=list)
    """What it has spent."""
    numbered: bool = False
    """Whether it used `$nr`."""
    unique: bool = False
    """Whether it has consulted or done something that a later load could not repeat."""

    def begin_statement(self) -> None:
        self.latest.clear()
        self.macros.latest.clear()
        self.numbered = self.unique = False

    def situation(self) -> Hashable:
        """What bears on any rule from here on, and no rule changes. Only the first of a section does."""
        defaults = tuple(self.state_defaults.items()) if self.state_defaults else ()
        dialect = self.dialect, self.freebsd, self.evidence
        return dialect, self.scope.path, self.section, tuple(self.policies.items()), defaults

    @property
    def modern(self) -> bool:
        return self.dialect is Dialect.MODERN

    @cached_property
    def names(self) -> NameLists:
        return NameLists(self.inputs, self.dialect, self.freebsd)

    def echo(self, line: str) -> None:
        if self.listing is not None:
            self.listing.append(line)

    def warn(self, position: Position, cause: str) -> None:
        self.unique = True
        if len(self.warnings) < limits.ERRORS:
            self.warnings.append(Diagnostic(position, cause, warning=True))

    def spend(self, what: str, amount: int, position: Position) -> None:
        self.latest.append((what, amount))
        self.left[what] -= amount
        if self.left[what] < 0:
            raise LimitReached(position, f"the rule set is over the limit of {_BUDGETS[what]:,} {what}")

    def spent(self, what: str) -> int:
        return _BUDGETS[what] - max(0, self.left[what])

    def enter(self, section: str, position: Position) -> None:
        if self.modern:
            return
        index = SECTIONS.index(section)
        # `-sn` and then `-sr` list the rules in this order.
        listed = (section, SECTIONS[self.section]) == ("scrub rules", "translation rules")
        if index < self.section and not listed and self.policies.get("require-order") != "no":
            hint = f"the order is {', '.join(SECTIONS)}; `set require-order no` lifts it"
            raise Problem(position, f"{section} must come before {SECTIONS[self.section]}", hint)
        self.section = index

    def open(self, path: str, parent: Source, position: Position) -> Source:
        """A relative path is tried from the working directory, as by pfctl, then beside `parent`."""
        self.unique = True
        self.spend("files", 1, position)
        beside = posixpath.join(posixpath.dirname(parent.name), path)
        try:
            try:
                source = Source(path, self.inputs.read(path))
            except FileNotFoundError:
                if beside == path:
                    raise
                source = Source(beside, self.inputs.read(beside, rooted=parent.rooted), parent.rooted)
        except OSError as error:
            hint = None
            if isinstance(error, FileNotFoundError) and path.startswith("/"):
                hint = "for a tree copied from another machine, pass --root DIR"
            raise Problem(position, f'cannot read "{path}": {error.strerror}', hint) from None
        self.admit(source, position)
        return source

    def admit(self, source: Source, position: Position) -> None:
        self.spend("bytes in its files", len(source.text), position)
        self.spend("lines in its files", source.text.count("\n"), position)
