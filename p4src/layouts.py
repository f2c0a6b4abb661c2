"""Reads layout.p4, and writes its codecs for P4 and for Python.

A struct's first field is its highest, and the whole is padded on the left to whole bytes. Adjacent bools
share one field, `flags`, with the first as its lowest bit; a struct of nothing else is just those flags.
A struct of words (`x_bits_t`) is a message. Its class has the fields of all its parts, and leaves the structs
in those packed, since most records are read only for their timeout.
"""

from __future__ import annotations

import ast
import hashlib
import itertools
import operator
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

_HEADING = "Made from p4src/layout.p4 by `make p4`. Do not edit."
_FLAG_CLASSES = {"policy_t": "Flag", "info_t": "SessionFlag"}  # the others are named after their structs
_CACHED = {"policy_t"}  # a few values make up most of the traffic
_OPERATORS = {ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul}
_OPERATORS |= {ast.Div: operator.floordiv, ast.LShift: operator.lshift, ast.RShift: operator.rshift}
_DECLARATION = re.compile(
    r"typedef\s+bit<(?P<bits>\d+)>\s+(?P<alias>\w+)\s*;"
    r"|const\s+\S+\s+(?P<const>\w+)\s*=(?P<value>[^;]+);"
    r"|enum\s+bit<(?P<enum_bits>\d+)>\s+(?P<enum>\w+)\s*\{(?P<codes>(?:\s*\w+\s*=\s*\w+\s*(?:,|(?=\})))+)\s*\}"
    r"|struct\s+(?P<struct>\w+_t)\s*\{(?P<fields>(?:\s*[\w<>]+\s+\w+\s*;)+)\s*\}"
    r"|(?P<other>\S.*)"
)


class LayoutError(Exception):
    """layout.p4 has something that can't be shared with Python."""


class Field(NamedTuple):
    name: str
    type: str
    shift: int
    width: int


def _class(struct: str) -> str:
    return struct.removesuffix("_t").title().replace("_", "")


def _packed(type_name: str) -> str | None:
    """The struct that a word holds."""
    return type_name.replace("_bits_t", "_t") if type_name.endswith("_bits_t") else None


def _joined(parts: list[str]) -> str:
    """In halves, or p4c's JSON would nest deeper than its readers can."""
    half = len(parts) // 2
    return f"({_joined(parts[:half])}\n        ++ {_joined(parts[half:])})" if half else parts[0]


class Layout:
    def __init__(self, folder: Path) -> None:
        self._widths = {"bool": 1}
        self._constants: dict[str, int] = {}
        self._enums: dict[str, dict[str, int]] = {}
        self._structs: dict[str, list[Field]] = {}
        # A field may have one of protocols.p4's types, which is a plain number to Python.
        for name in ("protocols.p4", "layout.p4"):
            self._constants, self._enums = {}, {}
            text = (folder / name).read_text(encoding="utf-8-sig", errors="replace")
            text = re.sub(r"//.*|/\*(?s:.*?)\*/", lambda comment: "\n" * comment[0].count("\n"), text)
            for found in _DECLARATION.finditer(text):
                try:
                    if name == "layout.p4" or not found["other"]:
                        self._declare(found)
                except (KeyError, ValueError, SyntaxError) as error:
                    line = len(text[: found.start() + 1].splitlines())
                    cause = f"{error} is not known" if isinstance(error, KeyError) else error
                    raise LayoutError(f"{name}:{line}: {cause}") from None
        self._text = text
        facts = self._constants, self._enums, self._structs
        self.digest = hashlib.sha256(repr(facts).encode()).hexdigest()[:16]

    def _declare(self, found: re.Match[str]) -> None:
        if found["other"]:
            raise ValueError(
                "expected a typedef of bits, a const, an enum with values, or a struct x_t of plain fields"
            )
        if found["alias"]:
            self._widths[found["alias"]] = int(found["bits"])
        elif found["const"]:
            value = re.sub(r"\b\d+w", "", found["value"].strip())
            self._constants[found["const"]] = self._value(ast.parse(f"({value})", mode="eval").body)
        elif found["enum"]:
            self._widths[found["enum"]] = int(found["enum_bits"])
            codes = (each.split("=") for each in found["codes"].split(",") if each.strip())
            self._enums[found["enum"]] = {name.strip(): int(value, 0) for name, value in codes}
        else:
            members = [each.rsplit(None, 1) for each in map(str.strip, found["fields"].split(";")) if each]
            fields: list[Field] = []
            shift = 0
            for flags, run in itertools.groupby(reversed(members), key=lambda member: member[0] == "bool"):
                if flags and any(field.type == "bool" for field in fields):
                    raise ValueError("its bools must be adjacent")
                for type_name, name in list(run)[:: -1 if flags else 1]:
                    bits = re.fullmatch(r"bit<(\d+)>", type_name)
                    width = int(bits[1]) if bits else self._widths[_packed(type_name) or type_name]
                    if 0 not in self._enums.get(type_name, {"": 0}).values():
                        raise ValueError(f"`{name}` starts as 0, so {type_name} needs a code for that")
                    fields.insert(0, Field(name, type_name, shift, width))
                    shift += width
            self._structs[found["struct"]] = fields
            self._widths[found["struct"]] = shift + -shift % 8
            names = [field.name for field in self._python_fields(found["struct"])]
            if twice := [name for name in names if names.count(name) > 1]:
                raise ValueError(f"two of its parts have a field `{twice[0]}`")

    def _value(self, node: ast.expr) -> int:
        match node:
            case ast.Constant(int(value)):
                return value
            case ast.Name(name):
                return self._constants[name]
            case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
                return int(_OPERATORS[type(op)](self._value(left), self._value(right)))
        raise ValueError("a constant may use only numbers, names, +, -, *, /, << and >>")

    def _is_message(self, struct: str) -> bool:
        return any(_packed(field.type) for field in self._structs[struct])

    def _is_flags(self, struct: str) -> bool:
        return all(field.type == "bool" for field in self._structs[struct])

    # P4

    def p4(self) -> str:
        """The declarations are copied, so that no program has one layout and another's digest."""
        lines = [f"// {_HEADING}", "", "// The controller looks for this name in the compiled program."]
        lines += [f"register<bit<8>>(1) layout_{self.digest};", ""]
        for struct in self._structs:
            stem, width = struct.removesuffix("_t"), self._widths[struct]
            lines.append(f"const int {stem.upper()}_BYTES = {width // 8};")
            lines += [] if self._is_message(struct) else [f"typedef bit<{width}> {stem}_bits_t;"]
        lines += ["", *filter(None, map(str.rstrip, self._text.splitlines()))]
        for struct in itertools.filterfalse(self._is_message, self._structs):
            stem = struct.removesuffix("_t")
            # Macros, since p4c's time grows with variables times statements, and a function adds both.
            unpacked = self._p4_unpacked(struct, 0, "").replace("\n", " \\\n")
            lines += ["", f"#define unpack_{stem}(bits) {unpacked}", ""]
            for field in self._structs[struct]:
                lines.append(f"#define {stem}_{field.name}(bits) ({self._p4_field(field, 0)})")
            lines.append("")
            lines += [f"{stem}_bits_t pack_{stem}(in {struct} value) {{"]
            lines += [f"    return {_joined(list(self._p4_parts(struct, 'value')))};", "}"]
        return "\n".join(lines) + "\n"

    def _p4_field(self, field: Field, start: int) -> str:
        """A struct stays packed."""
        value = f"(bits)[{start + field.shift + field.width - 1}:{start + field.shift}]"
        if field.type == "bool":
            return f"{value} == 1"
        plain = field.type.startswith("bit<") or field.type in self._structs
        return value if plain else f"({field.type}) {value}"

    def _p4_unpacked(self, struct: str, start: int, indent: str) -> str:
        parts = []
        for field in self._structs[struct]:
            value = self._p4_field(field, start)
            if field.type in self._structs:
                value = self._p4_unpacked(field.type, start + field.shift, indent + "    ")
            parts.append(f"{indent}    {field.name} = {value}")
        return "{\n" + ",\n".join(parts) + f"\n{indent}}}"

    def _p4_parts(self, struct: str, path: str) -> Iterator[str]:
        fields = self._structs[struct]
        if padding := self._widths[struct] - sum(field.width for field in fields):
            yield f"{padding}w0"
        for name, type_name, _, width in fields:
            if type_name in self._structs:
                yield from self._p4_parts(type_name, f"{path}.{name}")
            else:
                yield f"(bit<{width}>) {path}.{name}"

    # Python

    def python(self) -> str:
        lines = [f'"""{_HEADING}"""', "", "from __future__ import annotations", ""]
        lines += ["import enum", "import functools", "from typing import NamedTuple", ""]
        lines += [
            f'DIGEST = "{self.digest}"',
            *(f"{name} = {value}" for name, value in self._constants.items()),
        ]
        lines += [
            f"{name.removesuffix('_t').upper()}_BYTES = {self._widths[name] // 8}" for name in self._structs
        ]
        lines += ["", "", "class Code(enum.IntEnum):", "    @property", "    def label(self) -> str:"]
        lines += ['        return self.name.lower().replace("_", "-")']
        for name, codes in self._enums.items():
            lines += [
                "",
                "",
                f"@enum.unique\nclass {name}(Code):",
                *(f"    {each} = {code}" for each, code in codes.items()),
            ]
            lines += ["", "", f"_{name} = {{each.value: each for each in {name}}}"]
        for struct, fields in self._structs.items():
            if flags := [field.name.upper() for field in reversed(fields) if field.type == "bool"]:
                name = self._flag_class(struct)
                lines += ["", "", f"class {name}(enum.IntFlag):"]
                lines += [f"    {flag} = 1 << {bit}" for bit, flag in enumerate(flags)]
                lines += ["", "", f"_{name} = functools.cache({name})"]
            if not self._is_flags(struct):
                lines += ["", "", *self._python_class(struct)]
        return "\n".join(lines) + "\n"

    def _flag_class(self, struct: str) -> str:
        return (
            _class(struct) if self._is_flags(struct) else _FLAG_CLASSES.get(struct, f"{_class(struct)}Flag")
        )

    def _python_fields(self, struct: str) -> Iterator[Field]:
        for flags, run in itertools.groupby(self._structs[struct], key=lambda field: field.type == "bool"):
            fields = list(run)
            if flags:
                fields = [Field("flags", self._flag_class(struct), fields[-1].shift, len(fields))]
            for field in fields:
                if part := _packed(field.type):
                    for name, type_name, shift, width in self._python_fields(part):
                        plain = "int" if type_name in self._structs or name == "flags" else type_name
                        yield Field(name, plain, field.shift + shift, width)
                else:
                    yield field

    def _python_class(self, struct: str) -> Iterator[str]:
        yield f"class {_class(struct)}(NamedTuple):"
        checks, packing, unpacking = [], [], []
        for name, type_name, shift, width in self._python_fields(struct):
            kind, default, value, word = (
                "int",
                "0",
                f"self.{name}",
                f"word >> {shift} & {(1 << width) - 1:#x}",
            )
            if type_name in self._structs and not self._is_flags(type_name):
                kind = _class(type_name)
                default, value, word = f"{kind}()", f"{value}.pack()", f"{kind}.unpack({word})"
            elif type_name in self._enums:
                kind, word = type_name, f"_{type_name}[{word}]"
                default = f"{kind}.{next(iter(self._enums[kind]))}"
            elif type_name in self._structs or (name == "flags" and type_name != "int"):
                kind = _class(type_name) if type_name in self._structs else type_name
                default, value, word = f"{kind}(0)", f"int({value})", f"_{kind}({word})"
            yield f"    {name}: {kind} = {default}"
            checks += [f"{value} >> {width}"] if kind == "int" else []
            packing.append(f"{value} << {shift}")
            unpacking.append(f"            {word},")
        yield from ("", "    def pack(self) -> int:")
        if checks:
            yield f"        if {' or '.join(checks)}:"
            yield '            raise ValueError(f"a field is out of range in {self}")'
        yield "        return ("
        yield "            " + "\n            | ".join(packing)
        yield from ("        )", "", "    @staticmethod")
        yield from ["    @functools.lru_cache(maxsize=4096)"] if struct in _CACHED else []
        yield from (f"    def unpack(word: int) -> {_class(struct)}:", "        return tuple.__new__(")
        yield from (f"            {_class(struct)}, (", *unpacking, "        ))")

    def files(self) -> dict[str, str]:
        python = self.python()
        names = re.findall(r"^class (\w+)", python, re.MULTILINE)
        names += [field.name for fields in self._structs.values() for field in fields if "pack" in field.name]
        try:
            if taken := [name for name in names if names.count(name) > 1 or name in ("pack", "unpack")]:
                raise ValueError(f"`{taken[0]}` is taken")
            exec(python, {})
        except (ValueError, SyntaxError, TypeError) as error:
            cause = error.text.strip() if isinstance(error, SyntaxError) and error.text else error
            raise LayoutError(f"layout.p4: a name or code won't do for Python: {cause}") from None
        return {"layout.p4": self.p4(), "layout.py": python}
