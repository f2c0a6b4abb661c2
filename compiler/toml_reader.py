"""Reads typed values out of a TOML document, and collects mistakes with their lines."""

import re
import tomllib
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

from p4pf.compiler.diagnostics import did_you_mean
from p4pf.compiler.text import BAD_BYTE, describe

T = TypeVar("T")
KeyPath = tuple[str, ...]

_PART = r"""[\w-]+|"[^"]*"|'[^']*'"""
_KEY = rf"(?:{_PART})(?:\s*\.\s*(?:{_PART}))*"
_HEADER = re.compile(rf"\s*\[+\s*({_KEY})\s*\]")
_ASSIGNMENT = re.compile(rf"\s*({_KEY})\s*=")
_COMMENT_OR_TEXT = re.compile(r"""#.*|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+'|[^#"']+""")
_POSITION = re.compile(r" \(at (?:line (\d+), column (\d+)|end of document)\)$")
_KINDS: dict[type, str] = {int: "a whole number", str: "a quoted string", list: "a list", dict: "a table"}
_KINDS[bool] = "true or false"


def suggestion(word: str, known: Sequence[str]) -> str:
    hint = did_you_mean(word, known)
    return f"; {hint}" if hint else ""


@dataclass
class Document:
    text: str
    mistakes: list[tuple[int | None, str]] = field(default_factory=list)

    def parse(self) -> "Section":
        """The top table; an empty one, and a mistake, if the text is not TOML."""
        for token in _COMMENT_OR_TEXT.finditer(self.text):
            if token[0][0] != "#" and (bad := BAD_BYTE.search(self.text, *token.span())):
                self.mistakes.append((self.text.count("\n", 0, bad.start()) + 1, "; ".join(describe(bad[0]))))
                return Section(self, (), {})
        try:
            return Section(self, (), tomllib.loads(self.text))
        except RecursionError:
            self.mistakes.append((None, "values are nested too deeply"))
        except ValueError as error:
            self.mistakes.append(self._explain(str(error)))
        return Section(self, (), {})

    def _explain(self, message: str) -> tuple[int | None, str]:
        position = _POSITION.search(message)
        cause = _POSITION.sub("", message)
        cause = f"not valid TOML: {cause[:1].lower()}{cause[1:]}"
        if not position or not position[1]:
            return self.text.rstrip("\n").count("\n") + 1, cause
        line = int(position[1])
        for character in self.text.split("\n")[line - 1].partition("#")[0]:
            if not character.isascii():
                name = unicodedata.name(character, "character").lower()
                return line, f"{cause}; replace the {name} (U+{ord(character):04X}) with plain ASCII"
        return line, cause

    def line_of(self, path: KeyPath) -> int | None:
        """The line of a key, or else of the nearest table around it: tomllib keeps no positions."""
        while path and path not in self._lines:
            path = path[:-1]
        return self._lines.get(path)

    @cached_property
    def _lines(self) -> dict[KeyPath, int]:
        lines: dict[KeyPath, int] = {}
        table: KeyPath = ()
        for number, line in enumerate(self.text.split("\n"), 1):
            if header := _HEADER.match(line):
                path = table = _split(header[1])
            elif assignment := _ASSIGNMENT.match(line):
                path = table + _split(assignment[1])
            else:
                continue
            for length in range(1, min(len(path), 4) + 1):
                lines.setdefault(path[:length], number)
        return lines


def _split(key: str) -> KeyPath:
    return tuple(part.strip("\"'") for part in re.findall(_PART, key))


@dataclass(frozen=True)
class Section:
    """One table. A getter that meets a bad value records the mistake and acts as if the key were absent."""

    document: Document
    path: KeyPath
    values: dict[str, Any]

    @property
    def name(self) -> str:
        return self.path[-1]

    def refuse(self, key: str | None, cause: str) -> None:
        path = self.path if key is None else (*self.path, key)
        where = f"[{'.'.join(self.path)}] " if self.path else ""
        self.document.mistakes.append((self.document.line_of(path), where + cause))

    def allow(self, *keys: str) -> None:
        for key in self.values:
            if key not in keys:
                hint = suggestion(key, keys) or f"; the keys are {', '.join(keys)}"
                self.refuse(key, f"unknown key `{key}`{hint}")

    def get(self, key: str, kind: type[T]) -> T | None:
        value = self.values.get(key)
        if value is None or type(value) is kind:
            return value
        self.refuse(key, f"`{key}` must be {_KINDS[kind]}")
        return None

    def number(self, key: str, lowest: int, highest: int) -> int | None:
        value = self.get(key, int)
        if value is None or lowest <= value <= highest:
            return value
        self.refuse(key, f"`{key}` must be between {lowest} and {highest}")
        return None

    def convert(self, key: str, text: str, parse: Callable[[str], T]) -> T | None:
        """`parse` raises ValueError with the cause."""
        try:
            return parse(text)
        except ValueError as error:
            self.refuse(key, str(error))
            return None

    def one(self, key: str, parse: Callable[[str], T]) -> T | None:
        text = self.get(key, str)
        return None if text is None else self.convert(key, text, parse)

    def many(self, key: str, parse: Callable[[str], T]) -> tuple[T, ...]:
        """A list of strings, or a single one."""
        value = self.values.get(key, [])
        texts = value if isinstance(value, list) else [value]
        if not all(isinstance(text, str) for text in texts):
            self.refuse(key, f"`{key}` must be a list of quoted strings")
            return ()
        converted = (self.convert(key, text, parse) for text in texts)
        return tuple(dict.fromkeys(each for each in converted if each is not None))

    def table(self, key: str) -> "Section":
        return Section(self.document, (*self.path, key), self.get(key, dict) or {})

    def tables(self) -> Iterator["Section"]:
        return (self.table(key) for key in self.values)
