"""Which P4 control each part of a compiled program came from. p4c inlines them all, and keeps only lines."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

Json = dict[str, Any]
SPANS, LABEL = "control_spans", "control"
"""Our keys in BMv2's JSON: one of the program, and one of its tables, conditionals and primitives."""

_NOT_CODE = re.compile(
    r'//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\])*"|^[ \t]*#(?:\\\r?\n|[^\n])*', re.DOTALL | re.MULTILINE
)
_TOKEN = re.compile(r"\bcontrol\s+(\w+)|[{};\n]")


def spans_in(text: str) -> Iterator[tuple[str, int, int]]:
    """The name, the first line and the last line of each control that a file defines."""
    name, first, line, depth = None, 0, 1, 0
    for token in _TOKEN.finditer(_NOT_CODE.sub(lambda found: "\n" * found[0].count("\n"), text)):
        depth += (token[0] == "{") - (token[0] == "}")
        if token[1]:
            name, first = token[1], line
        elif name and not depth and token[0] in "};":
            if token[0] == "}":
                yield name, first, line
            name = None
        line += token[0].count("\n")


def _parts(tree: Json) -> Iterator[Json]:
    for pipeline in tree["pipelines"]:
        yield from (*pipeline["tables"], *pipeline["conditionals"])
    for action in tree["actions"]:
        yield from action["primitives"]


def add_spans(tree: Json, folders: Sequence[Path]) -> None:
    """Notes the controls of each source file, so that they are known without the sources."""
    tree[SPANS] = {}
    for name in sorted({each["source_info"]["filename"] for each in _parts(tree) if "source_info" in each}):
        if path := next((each / name for each in folders if (each / name).is_file()), None):
            tree[SPANS][name] = list(spans_in(path.read_text(errors="replace")))


def label(tree: Json) -> None:
    """What a function gave, or p4c itself, gets no label, and belongs with what runs before it."""
    spans = tree.pop(SPANS, {})
    for part in _parts(tree):
        if place := part.pop("source_info", None):
            for name, first, last in spans.get(place["filename"], ()):
                if first <= place["line"] <= last:
                    part[LABEL] = name


def thin_labels(tree: Json) -> None:
    """Within an action, keeps only those that differ from the one before."""
    for action in tree["actions"]:
        current = None
        for primitive in action["primitives"]:
            if primitive.get(LABEL, current) == current:
                primitive.pop(LABEL, None)
            else:
                current = primitive[LABEL]
