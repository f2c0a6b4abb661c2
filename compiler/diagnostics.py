"""Errors and warnings that name the place, the cause and the way out."""

import difflib
from collections.abc import Iterable
from dataclasses import dataclass, field

from p4pf.common.errors import ReportedError
from p4pf.compiler.frozen import frozen

_EXCERPT_WIDTH = 160


@frozen()
class Position:
    """A place in a source file. Lines and columns count from 1."""

    file: str
    line: int | None = None
    column: int | None = None
    length: int = 1
    text: str | None = field(default=None, compare=False, repr=False)
    """The source line, kept so that a diagnostic can quote it after the file has changed."""

    def __str__(self) -> str:
        return self.file if self.line is None else f"{self.file}:{self.line}"


@dataclass(frozen=True, slots=True)
class Diagnostic:
    position: Position
    cause: str
    suggestion: str | None = None
    warning: bool = False

    def __str__(self) -> str:
        """`file:line: cause`, then the indented source line, a caret and the suggestion."""
        lines = [f"{self.position}: {'warning: ' if self.warning else ''}{printable(self.cause)}"]
        lines += _excerpt(self.position)
        if self.suggestion:
            lines.append(f"    {printable(self.suggestion)}")
        return "\n".join(lines)


class ConfigError(ReportedError):
    """Configuration that cannot be used, with everything that is wrong with it."""

    prefix = ""

    def __init__(self, diagnostics: Iterable[Diagnostic]) -> None:
        self.diagnostics = tuple(diagnostics)
        super().__init__(self.diagnostics)

    @classmethod
    def at(cls, position: Position | None, cause: str, suggestion: str | None = None) -> "ConfigError":
        """Without a position, it is about the rules as a whole."""
        return cls([Diagnostic(position or Position("rules"), cause, suggestion)])

    @classmethod
    def of_file(cls, name: object, cause: str, suggestion: str | None = None) -> "ConfigError":
        return cls.at(Position(str(name)), cause, suggestion)

    def __str__(self) -> str:
        return "\n".join(str(diagnostic) for diagnostic in self.diagnostics)


def did_you_mean(word: str, known: Iterable[str]) -> str | None:
    """A suggestion naming the known word closest to a misspelt one, if any is close."""
    spelling = {each.lower(): each for each in known}
    typed = word[:64].lower()
    # Swapped letters weigh too much in a short word for difflib to see the likeness.
    close = [each for each in spelling if len(each) == len(typed) and sorted(each) == sorted(typed)]
    close = difflib.get_close_matches(typed, close or spelling, n=1, cutoff=0.5 if close else 0.7)
    return f"did you mean `{spelling[close[0]]}`?" if close else None


def printable(text: str) -> str:
    # One column per character keeps the caret aligned, and no escape reaches the terminal.
    return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)


def _excerpt(position: Position) -> list[str]:
    if not position.text or position.text.isspace():
        return []
    column = (position.column or 1) - 1
    start = max(0, column - _EXCERPT_WIDTH // 2) if len(position.text) > _EXCERPT_WIDTH else 0
    text = printable(position.text[start : start + _EXCERPT_WIDTH])
    lines = [f"    {text}".rstrip()]
    if position.column is not None:
        width = max(1, min(position.length, len(text) - (column - start)))
        lines.append("    " + " " * (column - start) + "^" * width)
    return lines
