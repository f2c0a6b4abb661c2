"""A place among the words of a statement, and the small steps that every construct is read with."""

import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from typing import TypeVar

from p4pf.compiler import keywords
from p4pf.compiler.diagnostics import Position, did_you_mean
from p4pf.compiler.rules import Dialect
from p4pf.compiler.syntax.context import SECTIONS, Evidence, InterfaceUse, OtherDialect, ParseContext
from p4pf.compiler.syntax.lexer import END, QUOTE, Lexer, Problem, Source, Span

T = TypeVar("T")

UINT_MAX = 2**32 - 1
_PUNCTUATION = frozenset([*"(){},/-<>!=", "!=", "<>", "><", "<=", ">=", "->", END])
_NUMBER = re.compile(r"-?[0-9]+")
_INTERFACE_NAME = re.compile(r"[A-Za-z][\w.-]{0,14}", re.ASCII)
_TABLE_NAME = re.compile(r"\w[\w$%&*+.:;?@^|~-]*", re.ASCII)
_STATEMENTS = ("pass", "block", "match", "anchor", "table", "set", "antispoof")
_HEAD_WORDS = frozenset(["in", "out", "log", "quick", "on", "inet", "inet6", "proto", "from", "to", "all"])


class Cursor(Lexer):
    """`word` is the next word to be read, and `index` its place in `words`."""

    def __init__(self, source: Source, context: ParseContext) -> None:
        super().__init__(source, context.macros, context.warn)
        self.context = context
        self.modern = context.modern
        self.word = END
        self.index = 0
        self._reserved = (keywords.MODERN if self.modern else keywords.CLASSIC) | _PUNCTUATION

    def next_statement(self) -> None:
        self.index = 0
        self.read_first_line()
        self.word = self.words[0]

    def advance(self) -> str:
        word = self.word
        if word != END:
            self.index += 1
            self.word = self.words[self.index]
        return word

    def peek(self, ahead: int = 1) -> str:
        return self.words[min(self.index + ahead, len(self.words) - 1)]

    def accept(self, word: str) -> bool:
        if self.word != word:
            return False
        self.index += 1
        self.word = self.words[self.index]
        return True

    def expect(self, word: str) -> None:
        if not self.accept(word):
            raise self.unexpected(f"`{word}`", [word])

    def choose(self, choices: Collection[str], what: str) -> str:
        word = self.word.removeprefix(QUOTE)
        if word not in choices:
            raise self.unexpected(f"{what} ({', '.join(choices)})", choices)
        self.advance()
        return word

    def finish(self) -> None:
        if self.word != END:
            raise self.unexpected(None, keywords.ALL)

    def enter(self, section: str) -> None:
        """The statement belongs to this section."""
        if not self.modern and SECTIONS[self.context.section] != section:
            self.context.enter(section, self.position(0))

    # Values.

    def at_name(self) -> bool:
        """Whether the next word can start a name that may also be left out."""
        word = self.word
        reserved = word in self._reserved or word in keywords.LATER_OPTIONS or self.at_limiter()
        return not (reserved or _NUMBER.fullmatch(word))

    def at_limiter(self) -> bool:
        return self.word in ("state", "source") and self.peek() == "limiter"

    def refuse_limiter(self) -> None:
        if self.at_limiter():
            limit = "max" if self.word == "state" else "max-src-states"
            hint = f"limit each rule's states with `keep state ({limit} N)`"
            raise self.error(f"`{self.word} limiter` is not supported", hint, self.index)

    def at_value(self) -> bool:
        return self.word not in self._reserved

    def value(self, what: str) -> str:
        """A name or a number."""
        word = self.word
        if word in self._reserved:
            raise self.unexpected(what)
        self.index += 1
        self.word = self.words[self.index]
        return word.removeprefix(QUOTE)

    def name(self, what: str, longest: int = 1023) -> str:
        if _NUMBER.fullmatch(self.word):
            raise self.error(f"{what} cannot be a bare number", "put it in quotes", self.index)
        return self.short(self.value(what), what, longest)

    def phrase(self, what: str, longest: int = 1023) -> str:
        """A name that may run to several words."""
        words = [self.name(what, longest)]
        while self.at_name():
            words.append(self.value(what))
        return self.short(" ".join(words), what, longest)

    def short(self, text: str, what: str, longest: int) -> str:
        if len(text) > longest:
            raise self.error(f"{what} may have at most {longest} characters")
        if not text.replace("\t", " ").replace("\xa0", " ").isprintable():
            raise self.error(f"{what} holds a control character")
        return text

    def number(self, what: str, high: int = UINT_MAX, low: int = 0) -> int:
        if not _NUMBER.fullmatch(self.word):
            raise self.unexpected(f"a number for {what}")
        word = self.advance()
        if len(word) > 20 or not low <= int(word) <= high:
            raise self.error(f"{what} must be from {low} to {high}")
        return int(word)

    def table_name(self) -> str:
        self.expect("<")
        if self.word in _PUNCTUATION:
            raise self.unexpected("a table name")
        name = self.short(self.advance().removeprefix(QUOTE), "a table name", 31)
        if not _TABLE_NAME.fullmatch(name):
            raise self.error(f"`{name}` is not a table name", "use letters, digits, `_`, `-` and `.`")
        self.expect(">")
        return name

    def interface_name(self) -> str:
        name = self.name("an interface name")
        self.note_interface(name, "on")
        return name

    def note_interface(self, name: str, role: str, modifiers: tuple[str, ...] = ()) -> None:
        """Check the name just read, and record it for a survey."""
        if not _INTERFACE_NAME.fullmatch(name) or name in self._reserved:
            hint = "a name starts with a letter, has at most 15 characters, and here takes no modifier"
            raise self.error(f"`{name[:64]}` is not the name of an interface or group", hint)
        if self.context.hosts.surveying:
            self.context.uses.append(InterfaceUse(name, role, modifiers, self.position(self.index - 1)))

    # Lists.

    def one_or_list(self, item: Callable[["Cursor"], T]) -> list[T]:
        return self.braces(item) if self.word == "{" else [item(self)]

    def braces(self, item: Callable[["Cursor"], T], *, empty: bool = False) -> list[T]:
        """`{ a, b c }`, which may span lines."""
        opening = self.index
        self.expect("{")
        items: list[T] = []
        self._join_lines(opening)
        while self.word != "}" or not (items or empty):
            if items and self.accept(","):
                self._join_lines(opening)
            items.append(item(self))
            self._join_lines(opening)
        self.advance()
        return items

    def parentheses(self, item: Callable[["Cursor"], T]) -> list[T]:
        self.expect("(")
        items = [item(self)]
        while not self.accept(")"):
            if self.word == END:
                raise self.unexpected("`)`")
            self.accept(",")
            items.append(item(self))
        return items

    def _join_lines(self, opening: int) -> None:
        while self.word == END:
            offset, end = self.source.offset, self.spans[-1]
            if not self.exhausted:
                del self.words[-1], self.spans[-1]
                self.read_line()
                self.word = self.words[self.index]
                if self.word not in _STATEMENTS and not (self.word == "ether" and self.peek() in _STATEMENTS):
                    continue
                # That line is the next statement: give it back.
                self.words[self.index :], self.spans[self.index :] = [END], [end]
                self.source.offset, self.word = offset, END
            raise self.error("this `{` is never closed", None, opening)

    # Dialects.

    def classic_only(self, what: str) -> None:
        if self.modern:
            self._wrong_dialect(what, Dialect.CLASSIC, self.index)

    def modern_only(self, what: str) -> None:
        if not self.modern:
            self._wrong_dialect(what, Dialect.MODERN, max(self.index - 1, 0))

    def mostly_classic(self) -> None:
        """For what the modern dialect takes too, such as `altq`."""
        if self.modern and self.context.evidence is Evidence.NONE:
            raise OtherDialect(self.position(self.index), Evidence.WEAK)

    def mostly_modern(self) -> None:
        """For what FreeBSD has had only since 15, such as `nat-to`. It outweighs `mostly_classic`."""
        if not self.modern and self.context.evidence is Evidence.WEAK:
            raise OtherDialect(self.position(self.index - 1), Evidence.WEAK)

    def _wrong_dialect(self, what: str, needed: Dialect, index: int) -> None:
        context = self.context
        if context.evidence is not Evidence.FIRM:
            raise OtherDialect(self.position(index), Evidence.FIRM)
        hint = f"pass --dialect {needed.value}"
        if context.because:
            hint = f"{context.because} makes this a {context.dialect.value} rule set, and the two do not mix"
        raise self.error(f"{what} belongs to the {needed.value} dialect", hint, index)

    # Errors.

    def position(self, first: int, last: int | None = None) -> Position:
        return self.source.position(*self.span(first, first if last is None else last))

    def error(self, cause: str, suggestion: str | None = None, index: int | None = None) -> Problem:
        """An error at word `index`, by default the one just read."""
        return Problem(self.position(max(self.index - 1, 0) if index is None else index), cause, suggestion)

    def unknown(self, what: str, word: str, known: Iterable[str]) -> Problem:
        return self.error(f"unknown {what} `{word[:64]}`", did_you_mean(word, known))

    def rule_error(self, cause: str, words: Span | None = None, suggestion: str | None = None) -> Problem:
        """An error in the statement as a whole, quoted as one line and numbered, as by pfctl, by its last."""
        first, last = words or (0, max(self.index - 1, 0))
        opening, closing = self.position(0), self.position(self.index)
        start = self.spans[0][0] - (opening.column or 1) + 1
        text = self.source.text[start : self.spans[-1][0]].replace("\\\n", "  ").replace("\n", " ")
        column, length = self.spans[first][0] - start + 1, self.spans[last][1] - self.spans[first][0]
        return Problem(replace(closing, column=column, length=length, text=text), cause, suggestion)

    def unexpected(self, wanted: str | None, known: Iterable[str] = ()) -> Problem:
        word = self.word
        shown = f'"{word[1:65]}"' if word.startswith(QUOTE) else f"`{word[:64]}`"
        if wanted:
            cause = f"expected {wanted}, " + ("but the line ends" if word == END else f"not {shown}")
        else:
            cause = f"unexpected {shown}"
        return self.error(cause, self._hint(wanted, known), self.index)

    def _hint(self, wanted: str | None, known: Iterable[str]) -> str | None:
        word = self.word
        before = self.source.text[
            self.spans[self.index - 1][1] if self.index else 0 : self.spans[self.index][0]
        ]
        if wanted and self.index and (empty := re.search(r"\$\w+", before.partition("#")[0])):
            return f"the macro `{empty[0]}` is empty"
        if not wanted and word in _HEAD_WORDS:
            return "the order is: action, in or out, log, quick, on, inet, proto, from, to, options"
        if not wanted and word == "port":
            return "a port follows `from` or `to`, as in `to port 22`"
        if word in keywords.ALL or word in _PUNCTUATION or word.startswith(QUOTE):
            return None
        return did_you_mean(word, known)
