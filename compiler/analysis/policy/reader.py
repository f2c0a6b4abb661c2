"""A policy file: `expect`, an outcome, and a set of packets, read with the pieces of pf.conf's own parser."""

import enum
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from p4pf.compiler.addresses import Dynamic, Table
from p4pf.compiler.analysis.probes import parse_mac
from p4pf.compiler.analysis.subject import Subject
from p4pf.compiler.diagnostics import ConfigError, Diagnostic, Position, did_you_mean
from p4pf.compiler.evaluator import AddressSet, LiveTable
from p4pf.compiler.evaluator.anchors import tables_of
from p4pf.compiler.protocols import TCP
from p4pf.compiler.rules import Action, Dialect, Rule, RuleSet
from p4pf.compiler.support import unsupported
from p4pf.compiler.syntax import draft as parts
from p4pf.compiler.syntax import filter_options, values
from p4pf.compiler.syntax.context import Evidence, ParseContext, Scope
from p4pf.compiler.syntax.cursor import Cursor
from p4pf.compiler.syntax.draft import Draft
from p4pf.compiler.syntax.expand import expand
from p4pf.compiler.syntax.hosts import Hosts
from p4pf.compiler.syntax.lexer import END, Macros, Source
from p4pf.compiler.syntax.parser import Parser

_OPTIONS = ("flags", "icmp-type", "icmp6-type", "tos")
_ORDER = (
    "the order is: on, inet, proto, from, to, then flags, icmp-type or tos, from-mac, via,"
    " and after `pass`, reaches"
)


class Claim(enum.StrEnum):
    PASS = "pass"
    BLOCK = "block"
    NEVER_OUT = "never out"


@dataclass(frozen=True, eq=False)
class Expectation:
    claim: Claim
    position: Position
    text: str
    members: tuple[Rule, ...]
    """A rule for each combination of its lists. The set is all that any of them matches."""
    reaches: tuple[Rule, ...] = ()
    """Likewise, for where the packets must be bound in the end."""
    macs: tuple[int, ...] = ()
    """If any, those of the senders that it is about."""
    members_out: tuple[int, ...] = ()
    """For their bridges, the only members that the destination may be behind."""


@dataclass(frozen=True)
class Policy:
    subject: Subject
    """The rule set, with the policy's own tables among its tables."""
    expectations: tuple[Expectation, ...]
    warnings: tuple[Diagnostic, ...] = ()


def read_policy(text: str, name: str, subject: Subject) -> Policy:
    """Raises ConfigError with every error."""
    macros = Macros(subject.given_macros)
    for macro, value in _macros_of(subject).items():
        macros.define(macro, value, Position(subject.name))
    parser = _PolicyParser(_context(subject, macros), subject)
    read = parser.parse(Source(name, text.removeprefix("\ufeff"), rooted=False))
    if not parser.expectations:
        raise ConfigError.of_file(name, "it has no expectation", "write one, such as: expect block on wan")
    if errors := list(_table_errors(subject, read.tables, parser.expectations)):
        raise ConfigError(errors)
    configuration = subject.configuration
    for table in read.tables:
        own = LiveTable(AddressSet(table.entries or ()), const=True)
        configuration = configuration.with_table("", table.name, own)
    return Policy(replace(subject, configuration=configuration), tuple(parser.expectations), read.warnings)


def _context(subject: Subject, macros: Macros) -> ParseContext:
    ruleset, inputs = subject.ruleset, subject.inputs
    hosts = Hosts(subject.network, inputs, ruleset.read_as is not Dialect.CLASSIC)
    context = ParseContext(ruleset.dialect, Evidence.FIRM, hosts, inputs, macros, Scope(""), None, [])
    context.freebsd = ruleset.read_as is Dialect.FREEBSD
    return context


class _MainMacros(Macros):
    """Notes the macros as they are before the first file of a `load anchor`, which has its own."""

    main: dict[str, str] | None = None

    def forget(self) -> None:
        if self.main is None:
            self.main = {each.name: each.value for each in self.record()}
        super().forget()


def _macros_of(subject: Subject) -> Mapping[str, str]:
    """As they are at the end of the rule set's top file."""
    defined = subject.ruleset.macros
    if subject.ruleset.anchors and any(
        each.position and each.position.file != subject.name for each in defined
    ):
        macros = _MainMacros(subject.given_macros)
        Parser(_context(subject, macros)).parse(Source(subject.name, subject.text, rooted=False))
        if macros.main is not None:
            return macros.main
    return {each.name: each.value for each in defined}


def _table_errors(subject: Subject, own: tuple[Table, ...], found: list[Expectation]) -> Iterator[Diagnostic]:
    known = [name for path, name in subject.configuration.tables if not path]
    for table in own:
        if table.name in known:
            yield Diagnostic(
                table.position, f"<{table.name}> is a table of {subject.name}", "choose another name"
            )
    known += [table.name for table in own]
    for each in found:
        for name in dict.fromkeys(
            name for rule in (*each.members, *each.reaches) for name in tables_of(rule)
        ):
            if name not in known:
                hint = did_you_mean(f"<{name}>", (f"<{other}>" for other in known))
                yield Diagnostic(
                    each.position, f"<{name}> is a table of neither this file nor {subject.name}", hint
                )


class _PolicyParser(Parser):
    def __init__(self, context: ParseContext, subject: Subject) -> None:
        super().__init__(context)
        self.expectations: list[Expectation] = []
        self._network = subject.network
        self._crosses_families = any(ref.rule.af_to for ref in subject.configuration.refs())
        self._statements = {"expect": self._expect} | {
            word: self._statements[word] for word in ("table", "include")
        }

    def _statement(self, src: Cursor) -> None:
        if src.word not in self._statements and src.peek() != "=":
            raise src.unexpected("`expect`, a table or a macro", self._statements)
        super()._statement(src)

    def _expect(self, src: Cursor) -> None:
        src.advance()
        claim, draft = _claim(src), Draft(Action.BLOCK)
        draft.interfaces = values.interfaces(src)
        parts.family_and_protocol(src, draft)
        parts.from_to(src, draft)
        draft.settle_family()
        filter_options.read(src, draft, only=_OPTIONS)
        if draft.fields.get("flags") and TCP not in draft.protocols:
            raise src.rule_error("flags need `proto tcp`", draft.words["flags"])
        macs = src.one_or_list(_mac) if src.accept("from-mac") else []
        ways = src.one_or_list(self._member) if src.accept("via") else []
        target = (
            _target(src, draft, self._crosses_families)
            if claim is Claim.PASS and src.accept("reaches")
            else None
        )
        if src.word != END:
            problem = src.unexpected(
                None,
                {*_OPTIONS, "on", "proto", "from", "to", "port", "from-mac", "via", "reaches"} - {src.word},
            )
            hint = problem.diagnostic.suggestion or ""
            raise src.error(
                problem.diagnostic.cause, hint if src.word == "port" or "mean" in hint else _ORDER, src.index
            )
        members, reaches = self._rules(src, draft), self._rules(src, target) if target else ()
        position = replace(src.position(0), column=None)
        self.expectations.append(
            Expectation(claim, position, _as_written(src), members, reaches, tuple(macs), tuple(ways))
        )

    def _member(self, src: Cursor) -> int:
        known = {each.name: each.id for members in self._network.bridges.values() for each in members}
        if (name := src.value("a bridge's member")) not in known:
            raise src.error(f"`{name[:64]}` is not a bridge's member", did_you_mean(name, known))
        return known[name]

    def _rules(self, src: Cursor, draft: Draft) -> tuple[Rule, ...]:
        context, network = src.context, self._network
        outer, context.scope = context.scope, Scope("")
        try:
            expand(src, draft)
            rules = context.scope.freeze(context.dialect).rules
        finally:
            context.scope = outer
        for refusal in unsupported(RuleSet(rules=rules), network):
            if not refusal.warning:
                raise src.rule_error(refusal.cause)
        for rule in rules:
            names = [end.address.name for end in (rule.src, rule.dst) if isinstance(end.address, Dynamic)]
            for name in [*names, rule.interface.name if rule.interface else "any"]:
                if name != "any" and not network.knows(name):
                    hint = did_you_mean(name, [*(each.name for each in network.interfaces), *network.groups])
                    raise src.rule_error(
                        f"`{name}` is not an interface or group in {network.source}", None, hint
                    )
        return rules


def _claim(src: Cursor) -> Claim:
    word = src.choose(("pass", "block", "never"), "an outcome")
    if word == "never":
        src.expect("out")
        return Claim.NEVER_OUT
    if src.word == "out":
        hint = "`on` is where they arrive, or `self` for the firewall's own; `never out` speaks of leaving"
        raise src.error(f"`expect {word}` describes packets as they arrive", hint, src.index)
    src.accept("in")
    return Claim(word)


def _mac(src: Cursor) -> int:
    if (mac := parse_mac(text := src.value("a MAC address"))) is None:
        raise src.error(f"`{text[:64]}` is not a MAC address", "write six bytes, as in 02:00:5e:00:53:01")
    return mac


def _target(src: Cursor, draft: Draft, crosses_families: bool) -> Draft:
    """As with `rdr-to`, a target of one family gives that family to a set that has none."""
    start, target = src.index - 1, Draft(Action.BLOCK)
    target.dst_hosts = [] if src.word == "port" else values.host_list(src)
    target.dst_ports = src.one_or_list(values.port) if src.accept("port") else []
    target.protocols = draft.protocols if target.dst_ports else []
    target.mark(src, "port", start)
    target.settle_family()
    if draft.family and target.family not in (None, draft.family) and not crosses_families:
        cause = "no packet can reach an address of the other family, since no rule has `af-to`"
        raise src.rule_error(cause, target.words["port"])
    draft.family = draft.family or target.family
    return target


def _as_written(src: Cursor) -> str:
    """On one line, without comments, and with the macros' names."""
    text, end = "", None
    for first, last in dict.fromkeys(src.spans[: src.index]):
        text += " " * (end is not None and first > end) + src.source.text[first:last].replace("\\\n", "")
        end = last
    return text
