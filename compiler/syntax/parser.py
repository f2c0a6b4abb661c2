"""Statements, files and anchors: the top of the grammar, and recovery from errors."""

import re
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise

from p4pf.compiler import limits
from p4pf.compiler.diagnostics import ConfigError, Position, did_you_mean
from p4pf.compiler.printing import format_rules
from p4pf.compiler.queues import Queue
from p4pf.compiler.rules import Action, AnchorCall, Dialect, RuleSet
from p4pf.compiler.syntax import anchors, classic, ether, filters, settings, tables
from p4pf.compiler.syntax.altq import Altq
from p4pf.compiler.syntax.context import ParseContext, Scope
from p4pf.compiler.syntax.cursor import Cursor
from p4pf.compiler.syntax.expand import expand
from p4pf.compiler.syntax.lexer import END, QUOTE, LimitReached, Problem, Source
from p4pf.compiler.syntax.memory import Recall
from p4pf.compiler.syntax.queues import Queues

_IN_BODY = {
    "anchor": ("pass", "block", "match", "anchor", "antispoof", "table", "include"),
    "ether anchor": ("ether", "include"),
}


@dataclass(frozen=True)
class _Load:
    """A `load anchor`, which waits until the file that holds it has been read."""

    path: str
    source: Source
    depth: int


class Parser:
    def __init__(self, context: ParseContext, recall: Recall | None = None) -> None:
        self._context = context
        self._recall = recall
        self._anchors: dict[str, RuleSet] = {}
        self._loads: deque[_Load] = deque()
        self._file_depth = 0
        self._body_of = ""
        """The kind of anchor whose braces are open."""
        self._unnamed = 0
        self._queues = Queues()
        self._altq = Altq()
        self._statements: dict[str, Callable[[Cursor], None]] = {
            **dict.fromkeys(("pass", "block", "match"), filters.filter_rule),
            **dict.fromkeys(("nat", "rdr", "binat", "scrub", "no"), classic.rule),
            **dict.fromkeys(
                ("nat-anchor", "rdr-anchor", "binat-anchor", "scrub-anchor"), classic.anchor_rule
            ),
            **dict.fromkeys(("dummynet", "dummynet-anchor"), _dummynet),
            "anchor": self._anchor,
            "antispoof": filters.antispoof,
            "table": tables.definition,
            "set": settings.statement,
            "include": self._include,
            "load": self._load,
            "altq": self._altq.altq_statement,
            "queue": self._queue,
            "ether": self._ether,
        }

    def parse(self, source: Source) -> RuleSet:
        context = self._context
        try:
            ruleset = self._everything(source)
        except Problem as problem:
            raise ConfigError([*context.errors, problem.diagnostic]) from None
        finally:
            # Its bound methods make a cycle, which would keep all that was read until a search finds it.
            self._statements.clear()
        if context.errors:
            raise ConfigError(context.errors)
        return replace(
            ruleset,
            read_as=Dialect.FREEBSD if context.freebsd else context.dialect,
            anchors=tuple(self._anchors.values()),
            options=settings.options(context.settings, context.dialect),
            macros=context.macros.record(),
            warnings=tuple(context.warnings),
        )

    def _everything(self, source: Source) -> RuleSet:
        context = self._context
        context.admit(source, Position(source.name))
        self._read(Cursor(source, context))
        ruleset = context.scope.freeze(context.dialect)
        queues = () if context.errors else tuple(self._finish_queues(ruleset))
        self._list(ruleset)
        while self._loads:
            load = self._loads.popleft()
            context.macros.forget()
            context.scope, self._file_depth = Scope(load.path), load.depth
            context.policies |= {"block-policy": "drop", "require-order": "yes"}
            context.section = 0
            self._read(Cursor(load.source, context))
            self._anchors[load.path] = context.scope.freeze(context.dialect)
            self._list(self._anchors[load.path])
        return replace(ruleset, queues=queues)

    def _finish_queues(self, ruleset: RuleSet) -> list[Queue]:
        if self._altq.links:
            return self._altq.finish()
        rulesets = (ruleset, *self._anchors.values())
        queues = self._queues.finish(rule for each in rulesets for rule in each.rules)
        for queue in queues:
            self._context.echo(queue.text)
        return queues

    def _list(self, ruleset: RuleSet) -> None:
        context = self._context
        if context.listing is not None and not context.errors:
            context.listing += format_rules(ruleset.all_rules(), context.dialect, self._anchors)

    def _read(self, src: Cursor, opening: Position | None = None) -> None:
        """Read statements to the end of the file or, given the place of a `{`, to its `}`."""
        in_broken_list, context, recall = False, self._context, self._recall
        while not src.exhausted:
            start = None
            if recall and not in_broken_list:
                start = recall.repeat(src.source, context, self._body_of)
                if start is None and src.exhausted:
                    break
            try:
                src.next_statement()
                if in_broken_list and src.word not in self._statements and src.peek() != "=":
                    in_broken_list = "}" not in src.words
                elif opening and src.word == "}":
                    if src.peek() != END:
                        self._report(src.error("an anchor's `}` stands alone on its line", None, 1))
                    return
                elif src.word != END:
                    in_broken_list = False
                    self._statement(src)
                    if start:
                        Recall.note(start, src.source, context)
            except LimitReached:
                raise
            except Problem as problem:
                self._report(problem)
                kind = "ether anchor" if src.words[:2] == ["ether", "anchor"] else src.words[0]
                if kind in _IN_BODY and src.words[-2:] == ["{", END]:
                    self._body(src, self._unnamed_path(), kind)
                else:
                    in_broken_list = src.words.count("{") > src.words.count("}")
        if opening:
            self._report(Problem(opening, "this `{` is never closed"))

    def _report(self, problem: Problem) -> None:
        errors = self._context.errors
        errors.append(problem.diagnostic)
        # A survey expects errors, since it makes up the addresses.
        if len(errors) >= limits.ERRORS * (10 if self._context.hosts.surveying else 1):
            raise LimitReached(Position(problem.diagnostic.position.file), "too many errors; giving up")

    def _statement(self, src: Cursor) -> None:
        self._context.statements += 1
        if self._context.statements > limits.STATEMENTS:
            raise LimitReached(
                src.position(0), f"the rule set is over the limit of {limits.STATEMENTS:,} statements"
            )
        src.refuse_limiter()
        if src.peek() == "=":
            _macro(src)
        elif src.word not in self._statements:
            hint = did_you_mean(src.word, self._statements)
            problem = src.unexpected("a rule, an option, a table or a macro", self._statements)
            if not hint and src.word in ("from", "to", "port", "keep", "flags", "proto", "(", "->"):
                cause = problem.diagnostic.cause
                raise src.error(cause, "to continue the line above, end it with a backslash", 0)
            raise problem
        elif self._body_of and src.word not in _IN_BODY[self._body_of]:
            raise src.error(f"`{src.word}` cannot be used inside an {self._body_of}'s braces", None, 0)
        else:
            self._statements[src.word](src)

    def _queue(self, src: Cursor) -> None:
        if self._context.queue_names is not None and ("on" in src.words or "parent" in src.words):
            src.modern_only("a queue without `altq`")
        if src.modern and not self._altq.links:
            self._queues.statement(src)
        else:
            self._altq.queue_statement(src)

    def _open(self, src: Cursor) -> Source:
        path = src.name("a file name")
        position = src.position(src.index - 1)
        src.finish()
        if self._file_depth >= limits.INCLUDE_DEPTH:
            cause = f"files include or load each other more than {limits.INCLUDE_DEPTH} deep"
            raise LimitReached(position, cause, "does a file include itself?")
        return self._context.open(path, src.source, position)

    def _include(self, src: Cursor) -> None:
        src.advance()
        source = self._open(src)
        self._file_depth += 1
        self._read(Cursor(source, self._context))
        self._file_depth -= 1
        self._context.unique = True

    def _load(self, src: Cursor) -> None:
        src.advance()
        src.expect("anchor")
        call = anchors.call(src)
        if call.wildcard:
            raise src.error("rules cannot be loaded into a wildcard")
        src.expect("from")
        self._loads.append(_Load(call.path, self._open(src), self._file_depth + 1))

    def _ether(self, src: Cursor) -> None:
        src.mostly_classic()
        src.advance()
        if src.word == "anchor":
            self._anchor(src, of_frames=True)
        else:
            ether.rule(src)

    def _anchor(self, src: Cursor, of_frames: bool = False) -> None:
        src.advance()
        named = (src.at_name() or src.word.isdigit()) and not (of_frames and src.word == "l3")
        call = anchors.call(src) if named else None
        draft = ether.head(src, Action.ETHER_ANCHOR) if of_frames else filters.anchor_rule(src)
        inline = src.word == "{"
        if inline and src.peek() != END:
            raise src.error("an anchor's rules start on the line after its `{`", None, src.index + 1)
        if not inline:
            (ether.finish if of_frames else Cursor.finish)(src)
        src.enter("ether rules" if of_frames else "filter rules")
        if inline:
            call = self._inline_call(src, call, of_frames)
        elif call is None:
            raise src.rule_error("an anchor needs a name, or rules in braces")
        draft.fields["anchor"] = call
        (ether.expand if of_frames else expand)(src, draft)
        if inline:
            self._body(src, call.path, draft.action.value)

    def _inline_call(self, src: Cursor, call: AnchorCall | None, of_frames: bool) -> AnchorCall:
        if call is None:
            return AnchorCall(self._unnamed_path(), inline=True)
        at = 2 if of_frames else 1
        if "/" in call.name or call.wildcard or call.name == "..":
            raise src.error("an anchor with rules in braces needs a plain name, not a path", None, at)
        filled = self._anchors.get(call.path)
        if filled and (filled.ether_rules if of_frames else filled.rules):
            raise src.error(f"the anchor `{call.name}` already has rules", None, at)
        return replace(call, inline=True)

    def _unnamed_path(self) -> str:
        self._unnamed += 1
        return f"{self._context.scope.path}/_{self._unnamed}".lstrip("/")

    def _body(self, src: Cursor, path: str, kind: str) -> None:
        context, opening = self._context, src.position(len(src.words) - 2)
        if path.count("/") >= limits.ANCHOR_DEPTH:
            raise LimitReached(opening, f"anchors nest more than {limits.ANCHOR_DEPTH} deep")
        outer, context.scope = context.scope, Scope(path)
        outer_kind, self._body_of = self._body_of, kind
        self._read(src, opening)
        self._body_of = outer_kind
        body = context.scope.freeze(context.dialect)
        # One name may have a body of each kind.
        if (other := self._anchors.get(path)) and kind == "anchor":
            body = replace(body, ether_rules=other.ether_rules)
        elif other:
            body = replace(other, ether_rules=body.ether_rules)
        self._anchors[path] = body
        context.scope, context.unique = outer, True


def _macro(src: Cursor) -> None:
    if not src.at_value():
        raise src.error(f"`{src.word}` is a reserved word, so it cannot name a macro", None, 0)
    name = src.name("a macro name")
    if not re.fullmatch(r"\S+", name):
        raise src.error("a macro name cannot be empty or hold a space")
    src.expect("=")
    words = [_macro_word(src)]
    while src.word != END:
        words.append(_macro_word(src))
    # Words are joined by spaces, but an unquoted 10.0.0.0/8 stays in one piece.
    value = words[0] + "".join(word if "/" in (last, word) else f" {word}" for last, word in pairwise(words))
    src.context.macros.define(name, value, src.position(0))
    src.context.echo(f'{name} = "{value}"')


def _macro_word(src: Cursor) -> str:
    from_macro = src.source.text.startswith("$", src.spans[src.index][0])
    if src.word == END or not (src.at_value() or from_macro or src.word == "/"):
        problem = src.unexpected("the macro's value")
        hint = problem.diagnostic.suggestion or "put a list or a reserved word in quotes"
        raise src.error(problem.diagnostic.cause, hint, src.index)
    return src.advance().removeprefix(QUOTE)


def _dummynet(src: Cursor) -> None:
    src.mostly_classic()
    cause = f"`{src.word}` is ignored: traffic is not shaped"
    src.context.warn(src.position(0), cause)
