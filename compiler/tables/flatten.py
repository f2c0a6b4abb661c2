"""Turns the walk over rules and anchors into a list in which the first match decides.

What a box can't express exactly becomes a guard: an atom that holds at least the packets concerned,
and sends them to the evaluator.
"""

import enum
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from p4pf.compiler import limits
from p4pf.compiler.diagnostics import ConfigError, Position
from p4pf.compiler.evaluator import DEFAULT_RULE, Anchor, Configuration, RuleList, RuleRef, effects
from p4pf.compiler.evaluator.walk import TRANSLATION_ORDER, counts_tables
from p4pf.compiler.rules import Action, AnchorCall, Dialect, Direction, Rule
from p4pf.compiler.spans import merged
from p4pf.compiler.tables import layout
from p4pf.compiler.tables.boxes import ANYTHING, NO_NEEDS, Box, boxes_of
from p4pf.compiler.tables.program import FILTER_STAGE, TRANSLATED, Atom, Mark, Point, Program
from p4pf.compiler.tables.tags import lasting_tags
from p4pf.p4src.generated.layout import Flag, Policy

_TRANSLATION_GUARDS = 1024
_COMPARISONS = 64
_EVALUATE = Policy(Flag.EVALUATE).pack()
_URGENT = Policy(Flag.URGENT).pack()
_NEEDS_ALWAYS = Policy(Flag.NEEDS_ALWAYS).pack()
_NEEDS_IF_STATE = Policy(Flag.NEEDS_IF_STATE).pack()
_NEEDS_IF_TCP_STATE = Policy(Flag.NEEDS_IF_TCP_STATE).pack()
_TAG_ONE = Policy(tag=1).pack()


class _Field(enum.IntFlag):
    SRC = 1
    SPORT = 2
    DST = 4
    DPORT = 8


_EVERY_FIELD = _Field.SRC | _Field.SPORT | _Field.DST | _Field.DPORT


@dataclass(frozen=True, slots=True)
class _Frame:
    """The anchor rules that lead to a list, and the packets that they let in."""

    kind: RuleList
    stage: int
    chain: tuple[int, ...] = ()
    boxes: tuple[Box, ...] = (ANYTHING,)
    lingering: list[tuple[Atom, int]] = field(default_factory=list)
    """Atoms that win unless a later one does, in the order of the walk, each with its depth in anchors."""


def flatten(configuration: Configuration, direction: Direction) -> Program:
    return _Flattener(configuration, direction).program()


class _Flattener:
    def __init__(self, configuration: Configuration, direction: Direction) -> None:
        self._configuration = configuration
        self._direction = direction
        self._lasting = lasting_tags(configuration, direction)
        self._final: list[Atom] = []
        self._marks: list[Mark] = []
        self._point: Point = ()
        self._points: dict[Point, int] = {(): 0}
        self._translations: set[tuple[Box, _Field]] = set()
        self._guards_left = _TRANSLATION_GUARDS
        self._tested: dict[int, Position] = {}
        self._last: Position | None = None

    def program(self) -> Program:
        main = self._configuration.main
        for stage, kind in enumerate(TRANSLATION_ORDER[self._direction]):
            self._list(main, _Frame(kind, stage))
        frame = _Frame(RuleList.FILTER, FILTER_STAGE)
        self._list(main, frame)
        default = Atom(ANYTHING, effects.verdict_of(DEFAULT_RULE.rule, DEFAULT_RULE.id))
        lingering = (atom for atom, _ in reversed(frame.lingering))
        atoms = tuple(dict.fromkeys([*self._final, *lingering, default]))
        arrivals = self._arriving_tags()
        points = {point: count + len(arrivals) for point, count in self._points.items()}
        facts = frozenset(fact for atom in atoms for fact, _ in atom.box.context if isinstance(fact, tuple))
        return Program(atoms, (*arrivals, *self._marks), points, facts, self._last)

    def _arriving_tags(self) -> list[Mark]:
        """The tag from the inbound pass acts as a mark before all others."""
        if self._direction is Direction.IN:
            return []
        if len(self._tested) > layout.MARKS:
            position = list(self._tested.values())[layout.MARKS]
            raise ConfigError.at(position, f"outbound rules test more than {layout.MARKS} different tags")
        return [Mark(Box(context=frozenset({(tag, True)})), tag, tag=tag) for tag in sorted(self._tested)]

    def _reach(self, *name: object) -> None:
        self._point = name
        self._points[name] = len(self._marks)

    def _list(self, anchor: Anchor, frame: _Frame) -> None:
        for ref in anchor.lists[frame.kind]:
            own = boxes_of(self._configuration, ref, anchor.dialect, self._direction)
            if own:
                self._last = ref.rule.position
                self._rule(ref, own, frame)

    def _rule(self, ref: RuleRef, own: list[Box], frame: _Frame) -> None:
        rule = ref.rule
        if rule.anchor and not (rule.tag or rule.once or self._configuration.tree.called(rule.anchor)):
            self._reach(frame.chain, ref.id)
            return
        if rule.tagged:
            tag = self._configuration.registry.tag_id(rule.tagged.name)
            self._tested.setdefault(tag, rule.position)
            test = frozenset({((self._point, tag), not rule.tagged.negated)})
            own = [box._replace(context=test) for box in own]
        boxes = _within(frame, own)
        guards = self._after_translation(rule, own, frame) if self._translations else []
        marks = self._is_mark(ref)
        if _needs_evaluator(rule, marks) or (marks and len(self._marks) + len(boxes) > layout.MARKS):
            self._final += guards + _guards(rule, boxes)
        elif rule.action in (Action.PASS, Action.BLOCK):
            self._decider(ref, boxes, guards, frame)
        else:
            self._final += guards
            if marks:
                self._mark(ref, boxes, frame)
            if rule.anchor and boxes:
                self._call(ref, rule.anchor, replace(frame, chain=(*frame.chain, ref.id), boxes=tuple(boxes)))
        if rule.anchor:
            self._reach(frame.chain, ref.id)

    def _is_mark(self, ref: RuleRef) -> bool:
        if ref.rule.action in (Action.PASS, Action.BLOCK):
            return ref.id in self._lasting
        return ref.rule.anchor is None or ref.rule.tag is not None

    def _decider(self, ref: RuleRef, boxes: list[Box], guards: list[Atom], frame: _Frame) -> None:
        rule = ref.rule
        if ref.id in self._lasting:
            self._mark(ref, boxes, frame)
        if rule.probability is not None:
            atoms = _guards(rule, boxes)
        else:
            verdict, replaces = self._verdict(ref)
            cut = self._point if rule.quick and verdict & effects.PASS else None
            atoms = [Atom(box, verdict, replaces, cut) for box in boxes]
        if rule.quick or rule.tag:
            self._final += guards
            guards = []
        if rule.quick:
            self._final += atoms
        else:
            frame.lingering.extend((atom, len(frame.chain)) for atom in atoms + guards)

    def _verdict(self, ref: RuleRef) -> tuple[int, int]:
        rule = ref.rule
        word = effects.verdict_of(rule, ref.id)
        if counts_tables(self._configuration, ref):
            word |= effects.COUNT_TABLES
        if rule.action is Action.BLOCK:
            return word, 0
        effect = effects.effect_of(rule)
        word |= effect.sets | _needs(rule, effect.sets)
        if rule.tag and ref.id not in self._lasting:
            tag = self._configuration.registry.tag_id(rule.tag)
            return word | tag * _TAG_ONE, effect.replaces | 0xFFFF * _TAG_ONE
        return word, effect.replaces

    def _call(self, ref: RuleRef, call: AnchorCall, frame: _Frame) -> None:
        modern = self._configuration.main.dialect is Dialect.MODERN
        start = len(frame.lingering)
        for child in self._configuration.tree.called(call):
            self._reach(frame.chain, child.path)
            self._list(child, frame)
            if ref.rule.quick and modern:
                self._reach(frame.chain, child.path, "end")
                self._end_walk(frame, start, depth=len(frame.chain))
                start = len(frame.lingering)
        if ref.rule.quick and not modern:
            self._reach(frame.chain)
            self._end_walk(frame, start, depth=limits.ANCHOR_DEPTH)

    def _end_walk(self, frame: _Frame, start: int, depth: int) -> None:
        """Make final the atoms that linger from `start` on, but for those below `depth`."""
        final: list[Atom] = []
        own: list[Box] = []
        inside, frame.lingering[start:] = frame.lingering[start:], []
        for atom, level in inside:
            if level <= depth:
                own = [*own, atom.box] if len(own) < _COMPARISONS else [ANYTHING]
                final.append(atom._replace(cut=self._point) if atom.verdict & effects.PASS else atom)
                continue
            frame.lingering.append((atom, level))
            # It takes packets from the atoms before it, and their walk goes on. No box can leave them out.
            if any(map(atom.box.meet, own)):
                final.append(Atom(atom.box, _EVALUATE | atom.verdict & _URGENT))
        self._final += reversed(final)

    def _mark(self, ref: RuleRef, boxes: list[Box], frame: _Frame) -> None:
        rule = ref.rule
        tag = self._configuration.registry.tag_id(rule.tag) if rule.tag else 0
        mark = Mark(ANYTHING, (frame.chain, ref.id), tag=tag, stage=frame.stage)
        classic = frame.kind is not RuleList.FILTER and rule.anchor is None
        changes = _changes(ref) if classic or rule.action is Action.MATCH else 0
        if rule.action is Action.MATCH or changes:
            effect = effects.effect_of(rule)
            needs = _NEEDS_ALWAYS if classic else _needs(rule, effect.sets)
            effect = effect._replace(sets=effect.sets | needs)
            mark = mark._replace(effect=effect, counted=ref.id, translates=bool(changes))
        if classic:
            mark = mark._replace(resume=FILTER_STAGE if changes else frame.stage + 1)
        for box in boxes:
            self._marks.append(mark._replace(box=box._replace(context=NO_NEEDS), needs=box.context))
            if changes:
                self._translations.add(
                    (_opened(box, _EVERY_FIELD)._replace(context=NO_NEEDS), _Field(changes))
                )
        self._reach(frame.chain, ref.id, "mark")

    def _after_translation(self, rule: Rule, own: list[Box], frame: _Frame) -> list[Atom]:
        """Guards for the packets in which the rule would test something that a translation has changed."""
        if frame.kind is not RuleList.FILTER:
            return []
        translated = Box(context=frozenset({((self._point, TRANSLATED), True)}))
        doubtful = []
        for box in own:
            loose, changed = _opened(box, _EVERY_FIELD), _Field(0)
            for other, fields in self._translations if loose != box else ():
                if fields & ~changed and loose.meet(other):
                    changed |= fields
            if changed and (opened := _opened(box, changed)) != box:
                # The rule's tag test goes too: `lasting_tags` takes no account of translation.
                doubtful.append(opened._replace(context=translated.context))
        guards = _guards(rule, _within(frame, doubtful))
        self._guards_left -= len(guards)
        if guards and self._guards_left < 0:
            # One guard takes every packet translated so far, and the rules after it need none.
            self._final.append(Atom(translated, _EVALUATE))
            self._translations.clear()
            return []
        return guards


def _within(frame: _Frame, boxes: list[Box]) -> list[Box]:
    if not frame.chain:
        return boxes
    return [both for outer in frame.boxes for box in boxes if (both := outer.meet(box))]


def _guards(rule: Rule, boxes: Iterable[Box]) -> list[Atom]:
    return [Atom(box, _EVALUATE | effects.effect_of(rule).sets & _URGENT) for box in boxes]


def _needs_evaluator(rule: Rule, marks: bool) -> bool:
    """Whether the evaluator must see every packet that reaches the rule and matches it."""
    if rule.once or rule.max_pkt_rate or rule.nat_pass or (rule.log and rule.log.matches):
        return True
    if rule.action in (Action.PASS, Action.BLOCK):
        return marks and rule.probability is not None
    if rule.anchor:
        return rule.probability is not None
    return rule.probability is not None or rule.quick or rule.log is not None


def _needs(rule: Rule, options: int) -> int:
    """When a packet that passes with this rule's help needs the controller."""
    needs = _NEEDS_ALWAYS if rule.action is Action.PASS and effects.steers(rule) else 0
    if rule.nat or rule.rdr or effects.manages_state(rule):
        needs |= _NEEDS_IF_STATE
    if effects.manages_tcp(rule) or options & effects.REASSEMBLE_TCP:
        needs |= _NEEDS_IF_TCP_STATE
    return needs


def _changes(ref: RuleRef) -> int:
    """The fields that a rule's translation may change."""
    rule = ref.rule
    if ref.list is RuleList.BINAT:
        return _Field.SRC | _Field.DST if rule.nat else 0
    fields = 0
    if rule.nat:
        fields |= _Field.SRC | (0 if rule.nat.static_port else _Field.SPORT)
    if rule.rdr:
        fields |= _Field.DST | (_Field.DPORT if rule.rdr.ports else 0)
    return fields


def _opened(box: Box, fields: _Field) -> Box:
    """The box without its tests of some fields."""
    if fields & _Field.SRC:
        box = box._replace(src=None, src_class=NO_NEEDS)
    if fields & _Field.DST:
        box = box._replace(dst=None, dst_class=NO_NEEDS)
    if fields & _Field.SPORT:
        box = box._replace(sport=None)
    if fields & _Field.DPORT and box.service:
        box = box._replace(service=merged((first & ~0xFFFF, last | 0xFFFF) for first, last in box.service))
    return box
