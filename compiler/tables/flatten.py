"""Turns the walk over rules and anchors into a list in which the first match decides.

What a box can't express exactly becomes a guard: an atom that holds at least the packets concerned,
and sends them to the evaluator.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from p4pf.compiler import limits
from p4pf.compiler.diagnostics import ConfigError, Position
from p4pf.compiler.evaluator import DEFAULT_RULE, Anchor, Configuration, RuleList, RuleRef, effects
from p4pf.compiler.evaluator.walk import TRANSLATION_ORDER, counts_tables
from p4pf.compiler.rules import Action, AnchorCall, Dialect, Direction, Rule, StateKind
from p4pf.compiler.tables import layout, rewrites
from p4pf.compiler.tables.boxes import ANYTHING, NO_NEEDS, Box, boxes_of
from p4pf.compiler.tables.pools import Translation, translations_of
from p4pf.compiler.tables.program import FILTER_STAGE, Atom, Mark, Point, Program, Written
from p4pf.compiler.tables.rewrites import Field, Rewrites, read_by
from p4pf.compiler.tables.tags import lasting_tags
from p4pf.p4src.generated.layout import RULE_IDS, Flag, Policy, Setup, SetupFlag, Verdict

# What the tests of translated fields may add. Past that, the evaluator gets the packets translated so far.
_REWRITTEN_BOXES = 1024
_COMPARISONS = 64
_EVALUATE = Policy(Flag.EVALUATE).pack()
_URGENT = Policy(Flag.URGENT).pack()
_NEEDS_ALWAYS = Policy(Flag.NEEDS_ALWAYS).pack()
_NEEDS_IF_STATE = Policy(Flag.NEEDS_IF_STATE).pack()
_NEEDS_IF_TCP_STATE = Policy(Flag.NEEDS_IF_TCP_STATE).pack()
_TAG_ONE = Policy(tag=1).pack()
_DEFAULT_VERDICT = effects.verdict_of(DEFAULT_RULE.rule, DEFAULT_RULE.id)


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
        self._rewrites = Rewrites(configuration)
        self._boxes_left = _REWRITTEN_BOXES
        self._translations: dict[Translation, None] = {}
        self._reads: dict[int, set[Field]] = {}  # by verdict
        self._tested: dict[int, Position] = {}
        self._last: Position | None = None

    def program(self) -> Program:
        main = self._configuration.main
        for stage, kind in enumerate(TRANSLATION_ORDER[self._direction]):
            self._list(main, _Frame(kind, stage))
        frame = _Frame(RuleList.FILTER, FILTER_STAGE)
        self._list(main, frame)
        default = Atom(ANYTHING, _DEFAULT_VERDICT)
        lingering = (atom for atom, _ in reversed(frame.lingering))
        self._reach("end")
        guarded = (each for atom in (*self._final, *lingering) for each in (*self._building_on(atom), atom))
        atoms = tuple(dict.fromkeys([*guarded, default]))
        arrivals = self._arriving_tags()
        points = {point: count + len(arrivals) for point, count in self._points.items()}
        facts = frozenset(fact for atom in atoms for fact, _ in atom.box.context if isinstance(fact, tuple))
        marks, translations = (*arrivals, *self._marks), tuple(self._translations)
        return Program(atoms, marks, points, facts, self._last, translations, self._rewrites.premises)

    def _building_on(self, atom: Atom) -> Iterable[Atom]:
        """A deciding rule translates last. Guards for where it would build on a match rule's translation."""
        for read in self._reads.get(atom.verdict, ()):
            if self._rewrites.may_write(atom.box, read):
                context = atom.box.context | {((self._point, Written(read)), True)}
                yield Atom(atom.box._replace(context=context), _EVALUATE | atom.verdict & _URGENT)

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
        guards: list[Atom] = []
        if self._rewrites and frame.kind is RuleList.FILTER:
            own, guards = self._after_translation(ref, own, frame)
        boxes = _within(frame, own)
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
            if rule.nat or rule.rdr:
                self._reads[verdict] = read_by(translations_of(ref, self._direction))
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
        effect = self._effect(ref)
        word |= effect.sets
        if rule.tag and ref.id not in self._lasting:
            tag = self._configuration.registry.tag_id(rule.tag)
            return word | tag * _TAG_ONE, effect.replaces | 0xFFFF * _TAG_ONE
        return word, effect.replaces

    def _effect(self, ref: RuleRef) -> effects.Effect:
        """With what the rule asks of a new state, and of the controller."""
        rule, setup, replaced = ref.rule, Setup(), Setup()
        sets, replaces = effects.effect_of(rule)
        if rule.action is Action.PASS and effects.steers(rule):
            sets |= _NEEDS_ALWAYS
        if state := rule.state:
            sets |= _NEEDS_IF_STATE * effects.needs_judgement(state)
            sets |= _NEEDS_IF_TCP_STATE * (state.kind is StateKind.SYNPROXY)
            if state.max_states or state.kind is StateKind.MODULATE:
                setup = Setup(
                    SetupFlag.MODULATE & -(state.kind is StateKind.MODULATE), max=state.max_states or 0
                )
        for each in translations_of(ref, self._direction):
            if each.needs_controller:
                sets |= _NEEDS_IF_STATE
            else:
                self._translations[each] = None
                if each.purpose == "nat":
                    setup, replaced = setup._replace(nat=ref.id), replaced._replace(nat=RULE_IDS - 1)
                else:
                    setup, replaced = setup._replace(rdr=ref.id), replaced._replace(rdr=RULE_IDS - 1)
            if ref.list is not RuleList.FILTER:
                bound = SetupFlag.FORCES_BOUND & -self._configuration.options.if_bound
                setup = setup._replace(flags=SetupFlag.FORCES_STATE | bound)
        if any(setup):
            sets, replaces = sets | Verdict(setup).pack(), replaces | Verdict(replaced).pack()
        return effects.Effect(sets, replaces)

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
        translations = translations_of(ref, self._direction) if classic or rule.action is Action.MATCH else []
        if rule.action is Action.MATCH or translations:
            mark = mark._replace(effect=self._effect(ref), counted=ref.id)
        if classic:
            mark = mark._replace(resume=FILTER_STAGE if translations else frame.stage + 1)
        for box in boxes:
            writes = tuple(sorted(own for each in translations for own in self._rewrites.add(each, box)))
            plain = box._replace(context=NO_NEEDS)
            self._marks.append(mark._replace(box=plain, needs=box.context, writes=writes))
        self._reach(frame.chain, ref.id, "mark")
        if rule.nat_pass and translations:
            applied = frozenset({((self._point, Written(by=frozenset({ref.id}))), True)})
            self._final += (
                Atom(box._replace(context=applied), _DEFAULT_VERDICT, cut=self._point) for box in boxes
            )

    def _after_translation(self, ref: RuleRef, own: list[Box], frame: _Frame) -> tuple[list[Box], list[Atom]]:
        """The rule's boxes, given what may be translated by now, and guards for where that is in doubt."""
        read = read_by(translations_of(ref, self._direction) if ref.rule.action is Action.MATCH else ())
        split = [self._rewrites.split(box, read, self._point) for box in own]
        exact = [box for boxes, _ in split for box in boxes]
        guards = _guards(ref.rule, _within(frame, [box for _, boxes in split for box in boxes]))
        more = len(exact) + len(guards) - len(own)
        self._boxes_left -= more
        if (more and self._boxes_left < 0) or self._rewrites.comparisons > rewrites.COMPARISONS:
            # One guard takes every packet translated so far, and the rules after it need none.
            self._final.append(Atom(Box(context=frozenset({((self._point, Written()), True)})), _EVALUATE))
            self._rewrites.clear()
            return own, []
        return exact, guards


def _within(frame: _Frame, boxes: list[Box]) -> list[Box]:
    if not frame.chain:
        return boxes
    return [both for outer in frame.boxes for box in boxes if (both := outer.meet(box))]


def _guards(rule: Rule, boxes: Iterable[Box]) -> list[Atom]:
    return [Atom(box, _EVALUATE | effects.effect_of(rule).sets & _URGENT) for box in boxes]


def _needs_evaluator(rule: Rule, marks: bool) -> bool:
    """Whether the evaluator must see every packet that reaches the rule and matches it."""
    if rule.once or rule.max_pkt_rate or (rule.log and rule.log.matches):
        return True
    if rule.action in (Action.PASS, Action.BLOCK):
        return marks and rule.probability is not None
    if rule.anchor:
        return rule.probability is not None
    return rule.probability is not None or rule.quick or rule.log is not None
