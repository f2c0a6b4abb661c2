"""Split a file into words, a logical line at a time, replacing macros on the way."""

import bisect
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import islice

from p4pf.compiler import limits
from p4pf.compiler.diagnostics import Diagnostic, Position, did_you_mean
from p4pf.compiler.rules import Macro
from p4pf.compiler.text import BAD_BYTE, check_line_ends, describe

END = "\n"
"""The word that ends every line."""
QUOTE = '"'
"""A quoted string is the word QUOTE + its text, so that it never equals a keyword."""

Span = tuple[int, int]
MacroUse = tuple[str, str, Position]
"""A macro's name and value, and where it stood."""

_WORD_CHARS = r"""A-Za-z0-9"$%&'*+\-.:;?@\[\]^_`|~"""
_COMMENT_TAIL = re.compile(r"(?:[^\n\\]++|\\.|\\\Z)*+", re.DOTALL)
_PLAIN = rf"""[A-Za-z0-9:_*][{_WORD_CHARS}]*+(?!\\\n[{_WORD_CHARS}])
    |[(){{}},/]|!=|<>|><|<=|>=|->|-[0-9]+|[-<>!=]"""
_TOKEN = re.compile(
    rf"""[ \t]*+(?:
      (?P<plain>{_PLAIN})
     |(?P<end>\n|\Z)
     |(?P<split>[A-Za-z0-9:_*](?:[{_WORD_CHARS}]|\\\n)*+)
     |(?P<macro>\$[A-Za-z0-9_]*)
     |(?P<quoted>"(?:[^"\\]++|\\.)*+"|'(?:[^'\\]++|\\.)*+')
     |(?P<comment>\#{_COMMENT_TAIL.pattern})
     |(?P<continuation>\\[ \t]*(?:\n|\Z))
     |(?P<before_comment>\\(?=[ \t]*+\#))
     |(?P<stray>.))""",
    re.VERBOSE | re.DOTALL,
)
# The words that need no closer look, and for anything else an empty one.
_SIMPLE_WORDS = re.compile(rf"""[ \t]*+(?:({_PLAIN}|"[ !\#-\[\]-~]*+")|.)""", re.VERBOSE)
_SIMPLE_BYTES = 4096
_WORD_TAIL = re.compile(f"[{_WORD_CHARS}]*")
_SMART_QUOTES = "\u2018\u2019\u201c\u201d\u201e"
_OPENS_STRING = re.compile(r"[\w{/<]")
_ESCAPE = re.compile(r"\\\n|\n|\\(.)")
_SWALLOWED = re.compile(r"\\\n[ \t]*([^#\s])")
# Terminals and editors may start a new line at these. pf does not.
_FALSE_LINE_END = re.compile(r"([\r\v\f\x1c-\x1e\x85\u2028\u2029])[ \t]*[^#\s]")
_UNQUOTABLE = re.compile(rf"[\0\r]|{BAD_BYTE.pattern}")


class Problem(Exception):
    """An error that spoils one statement."""

    def __init__(self, position: Position, cause: str, suggestion: str | None = None) -> None:
        super().__init__(cause)
        self.diagnostic = Diagnostic(position, cause, suggestion)


class LimitReached(Problem):
    """An error that ends the load."""


@dataclass
class Source:
    """One file being read."""

    name: str
    text: str
    rooted: bool = True
    offset: int = 0
    _last_line: tuple[int, str] = (0, "")

    def __post_init__(self) -> None:
        check_line_ends(self.text, self.name)
        if "\r" in self.text:
            self.text = self.text.replace("\r\n", "\n")

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(match.end() for match in re.finditer("\n", self.text)), len(self.text) + 1]

    def line_at(self, offset: int) -> int:
        return bisect.bisect_right(self._line_starts, offset)

    def position(self, start: int, end: int) -> Position:
        line = self.line_at(start)
        first = self._line_starts[line - 1]
        # Positions on one line share its text, however long it is.
        if self._last_line[0] != line:
            self._last_line = (line, self.text[first : self._line_starts[line] - 1])
        return Position(self.name, line, start - first + 1, end - start, self._last_line[1])


@dataclass
class _Definition:
    value: str
    position: Position | None
    uses: list[Position] = field(default_factory=list)


class Macros:
    """The macros in force, and a record of every definition and use."""

    def __init__(self, given: Mapping[str, str]) -> None:
        self._given = {name: _Definition(value, None) for name, value in given.items()}
        self._current = dict(self._given)
        self._history = list(self._given.items())
        self._expanded = 0
        self.uses = 0
        self.latest: list[MacroUse] = []
        """The uses since it was last cleared."""

    def define(self, name: str, value: str, position: Position) -> None:
        """A macro from the command line keeps its value."""
        if len(value) > limits.MACRO_BYTES:
            raise LimitReached(position, f"macro `{name}` is longer than {limits.MACRO_BYTES >> 20} MiB")
        if name not in self._given:
            self._current[name] = _Definition(value, position)
            self._history.append((name, self._current[name]))

    def use(self, name: str, position: Position) -> str:
        definition = self._current.get(name)
        if definition is None:
            hint = did_you_mean(f"${name}", (f"${other}" for other in islice(self._current, 1000)))
            raise Problem(position, f"macro `{name}` is not defined", hint)
        self._expanded += len(definition.value)
        if self._expanded > limits.EXPANDED_BYTES:
            raise LimitReached(position, f"macros expand to more than {limits.EXPANDED_BYTES >> 20} MiB")
        self.uses += 1
        if self.uses > limits.MACRO_USES:
            raise LimitReached(position, f"macros are used more than {limits.MACRO_USES:,} times")
        definition.uses.append(position)
        self.latest.append((name, definition.value, position))
        return definition.value

    def would_give(self, uses: tuple[MacroUse, ...]) -> bool:
        """Whether `use` would give these values again, and pass no limit."""
        expanded = self._expanded
        for name, value, _ in uses:
            if name not in self._current or self._current[name].value != value:
                return False
            expanded += len(value)
        return expanded <= limits.EXPANDED_BYTES and self.uses + len(uses) <= limits.MACRO_USES

    def forget(self) -> None:
        """Start afresh, as each file of `load anchor` does."""
        self._current = dict(self._given)

    def record(self) -> tuple[Macro, ...]:
        return tuple(Macro(name, each.value, each.position, tuple(each.uses)) for name, each in self._history)


class Lexer:
    """Fills `words`, and `spans` with the place of each in the file."""

    def __init__(self, source: Source, macros: Macros, warn: Callable[[Position, str], None]) -> None:
        self.source = source
        self.words: list[str] = []
        self._spans: list[Span] = []
        self._simple: Span | None = None
        """From the first word to the last, on a line whose `spans` nobody has asked for yet."""
        self._macros = macros
        self._give_warning = warn

    @property
    def exhausted(self) -> bool:
        return self.source.offset >= len(self.source.text)

    @property
    def spans(self) -> list[Span]:
        if self._simple:
            text = self.source.text
            self._spans = [match.span(1) for match in _SIMPLE_WORDS.finditer(text, *self._simple)]
            end = self._line_end(self._simple[1])
            self._spans.append((end, min(end + 1, len(text))))
            self._simple = None
        return self._spans

    def span(self, first: int, last: int) -> Span:
        if self._simple and first == 0 and last == len(self.words) - 2:
            return self._simple
        return self.spans[first][0], self.spans[last][1]

    def read_first_line(self) -> None:
        """As `read_line`, in place of the earlier words. A simple line is split in one step."""
        source = self.source
        start, end = source.offset, self._line_end(source.offset)
        if end - start < _SIMPLE_BYTES:
            code, _, comment = source.text[start:end].partition("#")
            code = code.rstrip(" \t")
            if "$" not in code and "\\" not in comment and comment.isprintable():
                words = _SIMPLE_WORDS.findall(code)
                if "" not in words:
                    if QUOTE in code:
                        words = [word[:-1] if word[0] == QUOTE else word for word in words]
                    words.append(END)
                    stop = start + len(code)
                    self.words, self._simple = words, (stop - len(code.lstrip(" \t")), stop)
                    source.offset = min(end + 1, len(source.text))
                    return
        self.words, self._spans, self._simple = [], [], None
        self.read_line()

    def read_line(self) -> None:
        """Append one logical line and END. The line is consumed even if it raises."""
        text, offset = self.source.text, self.source.offset
        words, spans, problem = self.words, self.spans, None
        first = len(words)
        while match := _TOKEN.match(text, offset):
            kind, offset = match.lastgroup or "", match.end()
            if kind == "plain":
                words.append(match[1])
                spans.append(match.span(1))
            elif kind == "end":
                words.append(END)
                spans.append(match.span(kind))
                break
            elif kind != "before_comment" or not self._in_list(first):
                try:
                    offset = self._special(kind, match, quiet=problem is not None)
                except LimitReached:
                    raise
                except Problem as error:
                    problem = problem or error
                    # Where a quote went wrong, nothing more on the line can be trusted.
                    if match[kind][0] in "\"'" + _SMART_QUOTES:
                        offset = self._line_end(match.start(kind))
            if len(words) > limits.STATEMENT_WORDS:
                cause = f"the statement has more than {limits.STATEMENT_WORDS:,} words"
                raise LimitReached(self.source.position(*spans[0]), cause, "put long tables in a file")
        self.source.offset = offset
        if problem:
            raise problem

    def _in_list(self, first: int) -> bool:
        """There a backslash may come before a comment. `first` is above 0 on a list's later lines."""
        words = self.words
        return (first > 0 and "}" not in words[first:]) or words.count("{") > words.count("}")

    def _special(self, kind: str, match: re.Match[str], quiet: bool) -> int:
        """Handle a token that is not a plain word; return where the next one starts."""
        token, span = match[kind], match.span(kind)
        if token[0] in "\"'":
            self._check_quote(token, span)
            if bad := _UNQUOTABLE.search(self.source.text, *span):
                raise Problem(self.source.position(*bad.span()), *describe(bad[0]))
        if kind in ("split", "quoted"):
            self.words.append(_word(kind, token))
            self.spans.append(span)
        elif quiet:
            pass
        elif kind == "macro":
            return self._expand(token[1:], span)
        elif kind in ("stray", "before_comment"):
            raise Problem(self.source.position(*span), *_stray(token))
        elif kind == "continuation" and token[1:2] in (" ", "\t"):
            self._warn(span[0], "space after the backslash; the line is continued, but pf would end it here")
        elif kind == "comment" and (swallowed := _SWALLOWED.search(token)):
            self._warn(span[0] + swallowed.start(1), "ignored: the comment above ends in a backslash")
        elif kind == "comment" and (hidden := _FALSE_LINE_END.search(token)):
            cause = f"ignored: U+{ord(hidden[1]):04X} does not end the comment; only a line feed does"
            self._warn(span[0] + hidden.end() - 1, cause)
        return span[1]

    def _line_end(self, offset: int) -> int:
        end = self.source.text.find("\n", offset)
        return len(self.source.text) if end < 0 else end

    def _check_quote(self, token: str, span: Span) -> None:
        """A string may span lines, but not up to a quote that plainly opens another string."""
        text, (start, end) = self.source.text, span
        if len(token) > 1 and not ("\n" in token and _OPENS_STRING.match(text, end)):
            return
        if smart := re.compile(f"[{_SMART_QUOTES}]").search(text, start, self._line_end(start)):
            raise Problem(self.source.position(*smart.span()), *_stray(smart[0]))
        raise Problem(self.source.position(start, start + 1), *_stray(token[0]))

    def _warn(self, offset: int, cause: str) -> None:
        self._give_warning(self.source.position(offset, offset + 1), cause)

    def _expand(self, name: str, span: Span) -> int:
        position = self.source.position(*span)
        value, end = self._macros.use(name, position), span[1]
        # The value runs into the text after it, as in `$lan:network`.
        if value and _WORD_TAIL.fullmatch(value[-1]) and (tail := _WORD_TAIL.match(self.source.text, end)):
            value, end = value + tail[0], tail.end()
        if len(value) < _SIMPLE_BYTES and (words := _plain_words(value)):
            self.words += words
            self._spans += [(span[0], end)] * len(words)
            return end
        for match in _TOKEN.finditer(value):
            kind = match.lastgroup or ""
            if kind == "macro":
                cause = f"`${name}` holds `{match[kind]}`, and macros are not expanded inside quotes"
                raise Problem(position, cause, 'leave it outside them: list = "{" $a $b "}"')
            if kind in ("stray", "before_comment"):
                cause, suggestion = _stray(match[kind])
                raise Problem(position, f"in `${name}`: {cause}", suggestion)
            if kind == "comment" and match.end() == len(value):
                return self._skip_comment(name, position, end)
            if kind in ("plain", "split", "quoted"):
                self.words.append(_word(kind, match[kind]))
                self.spans.append((span[0], end))
        return end

    def _skip_comment(self, name: str, position: Position, start: int) -> int:
        """As in pf, `off = "#"` makes `$off` a comment. Unlike there, it may not widen a rule unseen."""
        rest = _COMMENT_TAIL.match(self.source.text, start)
        assert rest is not None, "the pattern takes the empty string"
        if self.words and rest[0].partition("#")[0].strip():
            raise Problem(position, f"`${name}` holds a `#`, which would cut off the rest of the statement")
        return rest.end()


@lru_cache(maxsize=256)
def _plain_words(value: str) -> tuple[str, ...]:
    """Those of a macro's value; none if it holds anything else."""
    words = tuple(_SIMPLE_WORDS.findall(value.rstrip(" \t")))
    return () if "" in words or QUOTE in value else words


def _word(kind: str, token: str) -> str:
    if kind != "quoted":
        return token.replace("\\\n", "")

    if "\\" not in token and "\n" not in token:
        return QUOTE + token[1:-1]

    def unescape(match: re.Match[str]) -> str:
        return "" if match[1] is None else match[1] if match[1] in (token[0], " ", "\t") else match[0]

    return QUOTE + _ESCAPE.sub(unescape, token[1:-1])


def _stray(char: str) -> tuple[str, str | None]:
    """The cause and the way out for a character that starts no word."""
    if char in "\"'":
        return "this quote is never closed", None
    if char == "\\":
        return "a backslash continues a line only as its last character", None
    if char.isascii() and char.isprintable():
        return f"unexpected `{char}`", "put a path or a name that holds it in quotes"
    return describe(char)
