"""Turns the walk over rules and anchors into a list in which the first match decides.

What a box can't express exactly becomes a guard: an atom that holds at least the packets concerned,
and sends them to the evaluator.
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import NamedTuple

from p4pf.compiler import limits
from p4pf.compiler.diagnostics import ConfigError, Position
from p4pf.compiler.evaluator import DEFAULT_RULE, Anchor, Configuration, RuleList, RuleRef, effects
from p4pf.compiler.evaluator.owners import user_test
from p4pf.compiler.evaluator.walk import TRANSLATION_ORDER, counts_tables
from p4pf.compiler.network import MAX_RTABLE
from p4pf.compiler.rules import Action, AnchorCall, Dialect, Direction, Rule, StateKind
from p4pf.compiler.tables import layout, rewrites
from p4pf.compiler.tables.boxes import ANYTHING, NO_NEEDS, Box, boxes_of, with_socket
from p4pf.compiler.tables.pools import Translation, translations_of
from p4pf.compiler.tables.program import FILTER_STAGE, Atom, Mark, Point, Premises, Program, Stretch, Written
from p4pf.compiler.tables.rewrites import Field, Rewrites, in_set, read_by
from p4pf.compiler.tables.runs import DECIDING, Run, runs_of
from p4pf.compiler.tables.tags import lasting_tags
from p4pf.p4src.generated.layout import RULE_IDS, Flag, Policy, RulesetOption, Setup, SetupFlag, Verdict

# What the tests of translated fields may add. Past that, the evaluator gets the packets translated so far.
_REWRITTEN_BOXES = 1024
_COMPARISONS = 64
_EVALUATE = Policy(Flag.EVALUATE).pack()
_URGENT = Policy(Flag.URGENT).pack()
_NEEDS_ALWAYS = Verdict(Setup(SetupFlag.NEEDS_ALWAYS)).pack()
_NEEDS_IF_STATE = Verdict(Setup(SetupFlag.NEEDS_IF_STATE)).pack()
_NEEDS_IF_TCP_STATE = Verdict(Setup(SetupFlag.NEEDS_IF_TCP_STATE)).pack()
_TAG_ONE = Policy(tag=1).pack()
_DEFAULT_VERDICT = effects.verdict_of(DEFAULT_RULE.rule, DEFAULT_RULE.id)


@dataclass(frozen=True, slots=True)
class _Frame:
    """The anchor rules that lead to a list, and the packets that they let in."""

    kind: RuleList
    stage: int
    chain: tuple[Hashable, ...] = ()
    boxes: tuple[Box, ...] = (ANYTHING,)
    lingering: list[tuple[Atom | Stretch, int]] = field(default_factory=list)
    """Atoms that win unless a later one does, in the order of the walk, each with its depth in anchors."""


class _Flat(NamedTuple):
    """All that a run of rules adds."""

    final: Stretch
    lingering: Stretch
    reads: dict[int, set[Field]]
    translations: dict[Translation, None]
    tested: dict[int, Position]
    premises: Premises
    last: Position | None
    boxes: int
    comparisons: int
    cleared: bool


def flatten(configuration: Configuration, direction: Direction) -> Program:
    return _Flattener(configuration, direction, lasting_tags(configuration, direction)).program()


class _Flattener:
    def __init__(self, configuration: Configuration, direction: Direction, lasting: set[int]) -> None:
        self._configuration = configuration
        self._direction = direction
        self._lasting = lasting
        self._final: list[Atom | Stretch] = []
        self._marks: list[Mark] = []
        self._point: Point = ()
        self._points: dict[Point, int] = {(): 0}
        self._rewrites = Rewrites(configuration)
        self._boxes_left = _REWRITTEN_BOXES
        self._translations: dict[Translation, None] = {}
        self._reads: dict[int, set[Field]] = {}  # by verdict
        self._tested: dict[int, Position] = {}
        self._last: Position | None = None
        self._names: Counter[Hashable] = Counter()

    def program(self) -> Program:
        main = self._configuration.main
        for stage, kind in enumerate(TRANSLATION_ORDER[self._direction]):
            self._list(main, _Frame(kind, stage))
        frame = _Frame(RuleList.FILTER, FILTER_STAGE)
        self._list(main, frame)
        self._reach("end")
        lingering = (each for each, _ in reversed(frame.lingering))
        items = [*self._final, *lingering, Atom(ANYTHING, _DEFAULT_VERDICT, DEFAULT_RULE.id)]
        if self._reads and self._rewrites.has_written:
            items = [each for item in items for each in self._guarded(item)]
        stretches: list[Stretch] = []
        for stretch, some in groupby(items, lambda item: item if isinstance(item, Stretch) else None):
            stretches.append(stretch if isinstance(stretch, Stretch) else Stretch(list(_atoms(some))))
        arrivals = self._arriving_tags()
        points = {point: count + len(arrivals) for point, count in self._points.items()}
        marks, translations = (*arrivals, *self._marks), tuple(self._translations)
        premises, refs = self._rewrites.premises, self._configuration.by_id
        return Program(stretches, marks, points, self._last, translations, premises, refs, self._tested)

    def _guarded(self, item: Atom | Stretch) -> Iterable[Atom | Stretch]:
        if isinstance(item, Stretch) and not item.translates:
            return [item]
        return (each for atom in _atoms([item]) for each in (*self._building_on(atom), atom))

    def _building_on(self, atom: Atom) -> Iterable[Atom]:
        """A deciding rule translates last. Guards for where it would build on a match rule's translation."""
        for read in self._reads.get(atom.verdict, ()):
            if self._rewrites.may_write(atom.box, read):
                context = atom.box.context | {((self._point, Written(read)), True)}
                yield Atom(atom.box._replace(context=context), _EVALUATE | atom.verdict & _URGENT, atom.rule)

    def _arriving_tags(self) -> list[Mark]:
        """The tag from the inbound pass, or from an `ether` rule, acts as a mark before all others."""
        if (
            self._direction is Direction.IN
            and RulesetOption.ETHER_IN not in self._configuration.ruleset_options
        ):
            return []
        if len(self._tested) > layout.MARKS:
            position = list(self._tested.values())[layout.MARKS]
            raise ConfigError.at(
                position, f"{self._direction.value}bound rules test more than {layout.MARKS} different tags"
            )
        return [Mark(Box(context=frozenset({(tag, True)})), tag, tag=tag) for tag in sorted(self._tested)]

    def _reach(self, *name: object) -> None:
        self._point = name
        self._points[name] = len(self._marks)

    def _name(self, ref: RuleRef, frame: _Frame) -> Hashable:
        """The same for the same text, wherever its line has moved. Equal hashes are told apart by order."""
        if "hash" not in ref.rule.memo:
            ref.rule.memo["hash"] = hash(ref.rule)
        kind = frame.chain, ref.path, ref.rule.memo["hash"]
        self._names[kind] += 1
        return *kind, self._names[kind]

    def _list(self, anchor: Anchor, frame: _Frame) -> None:
        for step in runs_of(anchor)[frame.kind]:
            parts = [step]
            if isinstance(step, Run) and (lasting := step.tags & self._lasting):
                parts = step.around(lasting)
            for part in parts:
                if isinstance(part, Run):
                    self._run(part, anchor.dialect, frame)
                else:
                    self._rules([part], anchor.dialect, frame)

    def _run(self, run: Run, dialect: Dialect, frame: _Frame) -> None:
        """The budgets only bound the work, so a result stays right whatever is left of them now."""
        configuration, rewrites = self._configuration, self._rewrites
        flat = run.recall(
            configuration,
            (
                self._direction,
                configuration.main.dialect,
                frame.chain,
                frame.boxes,
                self._point,
                rewrites.writers,
            ),
            lambda: self._apart()._flat(run, dialect, replace(frame, lingering=[])),
            lambda flat: all(in_set(configuration, *key) == answer for key, answer in flat.premises.items()),
        )
        self._final.append(flat.final)
        frame.lingering.append((flat.lingering, len(frame.chain)))
        self._reads |= flat.reads
        self._translations |= flat.translations
        self._tested = flat.tested | self._tested if flat.tested else self._tested
        self._last = flat.last or self._last
        self._boxes_left -= flat.boxes
        rewrites.premises |= flat.premises
        rewrites.comparisons += flat.comparisons
        if flat.cleared:
            rewrites.clear()

    def _apart(self) -> "_Flattener":
        """One at the same point, that has gathered nothing yet."""
        other = _Flattener(self._configuration, self._direction, set())
        other._point, other._boxes_left, other._rewrites = (
            self._point,
            self._boxes_left,
            self._rewrites.copy(),
        )
        return other

    def _flat(self, run: Run, dialect: Dialect, frame: _Frame) -> _Flat:
        rewrites = self._rewrites
        boxes, comparisons, translated = self._boxes_left, rewrites.comparisons, bool(rewrites)
        self._rules(run.refs, dialect, frame)
        lingering = list(_atoms(each for each, _ in reversed(frame.lingering)))
        return _Flat(
            Stretch(list(_atoms(self._final)), translates=bool(self._reads)),
            Stretch(lingering, translates=bool(self._reads)),
            self._reads,
            self._translations,
            self._tested,
            rewrites.premises,
            self._last,
            boxes - self._boxes_left,
            rewrites.comparisons - comparisons,
            translated and not rewrites,
        )

    def _rules(self, refs: list[RuleRef], dialect: Dialect, frame: _Frame) -> None:
        for ref in refs:
            if ref.rule.user and user_test(ref.rule, self._configuration.network):
                self._final += self._asking_for_owner(ref, dialect, frame)
            if own := boxes_of(self._configuration, ref, dialect, self._direction):
                self._last = ref.rule.position
                self._rule(ref, own, frame)

    def _asking_for_owner(self, ref: RuleRef, dialect: Dialect, frame: _Frame) -> list[Atom]:
        """Guards for the firewall's own packets that a rule may match. To the others, it tests no owner."""
        anyone = replace(ref, rule=replace(ref.rule, user=None))
        boxes = boxes_of(self._configuration, anyone, dialect, self._direction)
        ours = with_socket(self._direction)
        if self._rewrites:
            # The rule sees the translated packet, and the boxes see it as it came.
            boxes = [Box(box.scope) for box in boxes]
            ours = ours if self._direction is Direction.OUT else [Box(service=ours[0].service)]
        return _guards(
            ref, _within(frame, [both for box in boxes for own in ours if (both := box.meet(own))])
        )

    def _rule(self, ref: RuleRef, own: list[Box], frame: _Frame) -> None:
        rule = ref.rule
        name = self._name(ref, frame) if rule.anchor else None
        if rule.anchor and not (rule.tag or rule.once or self._configuration.tree.called(rule.anchor)):
            self._reach(name)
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
            self._final += guards + _guards(ref, boxes)
        elif rule.action in DECIDING:
            self._decider(ref, boxes, guards, frame)
        else:
            self._final += guards
            if marks:
                self._mark(ref, boxes, frame)
            if rule.anchor and boxes:
                self._call(ref, rule.anchor, replace(frame, chain=(*frame.chain, name), boxes=tuple(boxes)))
        if rule.anchor:
            self._reach(name)

    def _is_mark(self, ref: RuleRef) -> bool:
        if ref.rule.action in DECIDING:
            return ref.id in self._lasting
        return ref.rule.anchor is None or ref.rule.tag is not None

    def _decider(self, ref: RuleRef, boxes: list[Box], guards: list[Atom], frame: _Frame) -> None:
        rule = ref.rule
        if ref.id in self._lasting:
            self._mark(ref, boxes, frame)
        if rule.probability is not None:
            atoms = _guards(ref, boxes)
        else:
            verdict, replaces = self._verdict(ref)
            if rule.nat or rule.rdr:
                self._reads[verdict] = read_by(translations_of(ref, self._direction))
            cut = self._point if rule.quick and verdict & effects.PASS else None
            atoms = [Atom(box, verdict, ref.id, replaces, cut) for box in boxes]
        if rule.quick or rule.tag:
            self._final += guards
            guards = []
        if rule.quick:
            self._final += atoms
        else:
            frame.lingering.extend([(atom, len(frame.chain)) for atom in atoms + guards])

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
        sets, replaces = effects.with_queues(effects.effect_of(rule), rule, self._configuration.registry)
        if rule.action is Action.PASS and effects.steers(rule):
            sets |= _NEEDS_ALWAYS
        if state := rule.state:
            sets |= _NEEDS_IF_STATE * effects.needs_judgement(state)
            kind = effects.tcp_kind(state, self._direction, self._configuration.main.dialect)
            sets |= _NEEDS_IF_TCP_STATE * (kind is StateKind.SYNPROXY)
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
        if rule.rtable is not None and self._direction is Direction.IN:
            setup, replaced = setup._replace(rtable=rule.rtable), replaced._replace(rtable=MAX_RTABLE)
        if any(setup) or any(replaced):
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
        for atom, level in (
            (atom, level) for each, level in inside for atom in reversed(list(_atoms([each])))
        ):
            if level <= depth:
                own = [*own, atom.box] if len(own) < _COMPARISONS else [ANYTHING]
                final.append(atom._replace(cut=self._point) if atom.verdict & effects.PASS else atom)
                continue
            frame.lingering.append((atom, level))
            # It takes packets from the atoms before it, and their walk goes on. No box can leave them out.
            if any(map(atom.box.meet, own)):
                final.append(Atom(atom.box, _EVALUATE | atom.verdict & _URGENT, atom.rule))
        self._final += reversed(final)

    def _mark(self, ref: RuleRef, boxes: list[Box], frame: _Frame) -> None:
        rule = ref.rule
        tag = self._configuration.registry.tag_id(rule.tag) if rule.tag else 0
        mark = Mark(ANYTHING, self._name(ref, frame), ref.id, tag=tag, stage=frame.stage)
        classic = frame.kind is not RuleList.FILTER and rule.anchor is None
        translations = translations_of(ref, self._direction) if classic or rule.action is Action.MATCH else []
        if rule.action is Action.MATCH or translations:
            mark = mark._replace(effect=self._effect(ref), counted=ref.id)
        if classic:
            mark = mark._replace(resume=FILTER_STAGE if translations else frame.stage + 1)
        for box in boxes:
            writes = tuple(
                sorted(own for each in translations for own in self._rewrites.add(mark.name, each, box))
            )
            plain = box._replace(context=NO_NEEDS)
            self._marks.append(mark._replace(box=plain, needs=box.context, writes=writes))
        self._reach(mark.name, "mark")
        if rule.nat_pass and translations:
            applied = frozenset({((self._point, Written(by=frozenset({mark.name}))), True)})
            self._final += (
                Atom(box._replace(context=applied), _DEFAULT_VERDICT, ref.id, cut=self._point)
                for box in boxes
            )

    def _after_translation(self, ref: RuleRef, own: list[Box], frame: _Frame) -> tuple[list[Box], list[Atom]]:
        """The rule's boxes, given what may be translated by now, and guards for where that is in doubt."""
        read = read_by(translations_of(ref, self._direction) if ref.rule.action is Action.MATCH else ())
        split = [self._rewrites.split(box, read, self._point) for box in own]
        exact = [box for boxes, _ in split for box in boxes]
        guards = _guards(ref, _within(frame, [box for _, boxes in split for box in boxes]))
        more = len(exact) + len(guards) - len(own)
        self._boxes_left -= more
        if (more and self._boxes_left < 0) or self._rewrites.comparisons > rewrites.COMPARISONS:
            # One guard takes every packet translated so far, and the rules after it need none.
            self._final.append(
                Atom(Box(context=frozenset({((self._point, Written()), True)})), _EVALUATE, ref.id)
            )
            self._rewrites.clear()
            return own, []
        return exact, guards


def _within(frame: _Frame, boxes: list[Box]) -> list[Box]:
    if not frame.chain:
        return boxes
    return [both for outer in frame.boxes for box in boxes if (both := outer.meet(box))]


def _atoms(items: Iterable[Atom | Stretch]) -> Iterator[Atom]:
    return (atom for item in items for atom in (item.atoms if isinstance(item, Stretch) else (item,)))


def _guards(ref: RuleRef, boxes: Iterable[Box]) -> list[Atom]:
    return [Atom(box, _EVALUATE | effects.effect_of(ref.rule).sets & _URGENT, ref.id) for box in boxes]


def _needs_evaluator(rule: Rule, marks: bool) -> bool:
    """Whether the evaluator must see every packet that reaches the rule and matches it."""
    if rule.once or rule.max_pkt_rate or (rule.log and rule.log.matches):
        return True
    if rule.action in DECIDING:
        return marks and rule.probability is not None
    if rule.anchor:
        return rule.probability is not None
    return rule.probability is not None or rule.quick or rule.log is not None
