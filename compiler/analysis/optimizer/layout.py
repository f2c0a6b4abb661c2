"""The statements of the top file as pieces of its text, and which of them may change places."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from p4pf.compiler.analysis.overlap import members, overlaps
from p4pf.compiler.analysis.subject import Subject
from p4pf.compiler.analysis.survey import Statement, has_memory, statements
from p4pf.compiler.evaluator import RuleList, RuleRef
from p4pf.compiler.rules import Action, Rule

# A backslash carries a comment, like a statement, on to the next line.
_COMMENT = r"\#(?:[^\n\\]|\\.)*"
_REST_OF_LINE = re.compile(rf"(?:[ \t]|\\[ \t]*\n)*(?:{_COMMENT})?(?:\n|\Z)", re.DOTALL)
_NOTHING = re.compile(rf"(?:[ \t]*(?:{_COMMENT})?\n)*", re.DOTALL)


@dataclass(frozen=True, eq=False)
class Piece:
    """One statement's lines, from `start` to `end`. The comment lines right above it begin at `lead`."""

    rules: Statement
    lead: int
    start: int
    end: int


@dataclass(frozen=True)
class Run:
    """Pass and block statements with nothing but comments between them."""

    pieces: list[Piece]
    after: list[int]
    """For each piece, a bit for each earlier one that it must stay behind."""


def pieces(subject: Subject) -> list[Piece]:
    """In the order of the text. Other files' statements are not for the optimizer to edit."""
    text, found = subject.text, list[Piece]()
    starts = [0, *(match.end() for match in re.finditer("\n", text))]
    own = [each for each in statements(subject) if each[0].rule.position.file == subject.name]
    for statement in sorted(own, key=lambda each: each[0].rule.position.line or 0):
        position = statement[0].rule.position
        line = (position.line or 1) - 1
        start, first = starts[line], starts[line] + (position.column or 1) - 1
        rest = _REST_OF_LINE.match(text, first + position.length)
        if rest is None or statement[0].rule.anchor or text[start:first].strip():
            continue
        floor = found[-1].end if found else 0
        while line > 1 and starts[line - 1] >= floor and _is_comment(text, starts[line - 1], starts[line]):
            line -= 1
        found.append(Piece(statement, starts[line], start, rest.end()))
    return found


def _is_comment(text: str, start: int, end: int) -> bool:
    """A line of its own: one that neither continues another nor is continued."""
    line, before = text[start:end], text[text.rfind("\n", 0, start - 1) + 1 : start]
    return line.lstrip().startswith("#") and not any(each.rstrip().endswith("\\") for each in (line, before))


def spliced(text: str, edits: Iterable[tuple[int, int, str]]) -> str:
    """The text with each range from a start to an end replaced."""
    parts, cursor = [], 0
    for start, end, new in sorted(edits, key=lambda edit: edit[:2]):
        parts += [text[cursor:start], new]
        cursor = end
    return "".join([*parts, text[cursor:]])


def runs(subject: Subject) -> Iterator[Run]:
    groups: list[list[Piece]] = []
    for piece in filter(_movable, pieces(subject)):
        if groups and _NOTHING.fullmatch(subject.text, groups[-1][-1].end, piece.start):
            groups[-1].append(piece)
        else:
            groups.append([piece])
    for group in groups:
        yield Run(group, _dependencies(subject, group))


def _movable(piece: Piece) -> bool:
    rule = piece.rules[0].rule
    drawn = rule.probability is not None or rule.once or rule.max_pkt_rate or (rule.log and rule.log.matches)
    return rule.action in (Action.PASS, Action.BLOCK) and not drawn


def _dependencies(subject: Subject, group: Sequence[Piece]) -> list[int]:
    """Two statements may swap if no packet matches both, or if it is all one which of them wins."""
    configuration, first, last = subject.configuration, group[0].rules[0], group[-1].rules[-1]
    steps = configuration.steps(configuration.anchors[first.path], RuleList.FILTER)
    masks = overlaps(subject, steps[first.number : last.number + 1])
    owners = [index for index, piece in enumerate(group) for _ in piece.rules]
    effects: dict[object, int] = {}
    alike = [effects.setdefault(_effect(ref), len(effects)) for piece in group for ref in piece.rules]
    after = [0] * len(group)
    for number, mask in enumerate(masks):
        for other in members(mask & (1 << number) - 1):
            if alike[other] != alike[number] and owners[other] != owners[number]:
                after[owners[number]] |= 1 << owners[other]
    return after


def _effect(ref: RuleRef) -> object:
    rule, blank = ref.rule, Rule(ref.rule.action)
    if has_memory(rule) or rule.af_to or (rule.tag and rule.tagged):
        return ref
    conditions = (
        "direction",
        "interface",
        "family",
        "protocol",
        "src",
        "dst",
        "flags",
        "icmp_type",
        "icmp_code",
    )
    shifted = rule.rdr and rule.rdr.ports and rule.rdr.ports[0] != rule.rdr.ports[1]
    return replace(rule, **{name: getattr(blank, name) for name in conditions}), shifted and rule.dst.port
