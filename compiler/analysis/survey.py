"""What each statement of a rule set contributes, for any packet on any interface, in either pass."""

from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from p4pf.compiler.addresses import Family
from p4pf.compiler.analysis.overlap import members, overlaps
from p4pf.compiler.analysis.subject import RUN_TIME, Subject
from p4pf.compiler.analysis.symbolic.cases import Packets, add_to
from p4pf.compiler.analysis.symbolic.model import Model, View
from p4pf.compiler.analysis.symbolic.single_pass import Results, agrees, any_packet, results, verdict
from p4pf.compiler.analysis.symbolic.space import Space
from p4pf.compiler.analysis.symbolic.walk import Walk, Winner
from p4pf.compiler.diagnostics import Position
from p4pf.compiler.evaluator import DEFAULT_RULE, RuleList, RuleRef
from p4pf.compiler.evaluator.anchors import pools_of
from p4pf.compiler.evaluator.effects import manages_state
from p4pf.compiler.evaluator.steps import Step
from p4pf.compiler.rules import Action, Direction, PoolType, Rule

Statement = Sequence[RuleRef]
"""The rules that one line of a file expands to."""


def statements(subject: Subject, ether: bool = False) -> list[Statement]:
    """Those for packets, or else those for frames."""
    found: dict[Position, list[RuleRef]] = {}
    for ref in (each for each in subject.configuration.refs() if (each.list is RuleList.ETHER) == ether):
        found.setdefault(ref.rule.position, []).append(ref)
    return list(found.values())


def has_memory(rule: Rule) -> bool:
    """Whether the rule has limits, turns or a key of its own, which no other rule can stand in for."""
    rotates = any(pool.sticky or pool.type not in (None, PoolType.BITMASK) for pool in pools_of(rule))
    maps = rule.nat is not None and rule.nat.endpoint_independent
    return manages_state(rule) or rotates or maps or rule.once or bool(rule.max_pkt_rate)


def _verdict(model: Model, winner: Winner) -> Hashable:
    """With the label and the queue: they don't change a packet's fate, but somebody relies on them."""
    if not isinstance(winner, RuleRef) or has_memory(rule := winner.rule):
        return winner
    return verdict(model, winner), rule.log, rule.label, rule.queues, rule.delay, rule.extras


class LonePass(NamedTuple):
    """One direction of one family."""

    model: Model
    view: View
    walk: Walk
    scrub: Walk
    results: Results
    reach: dict[RuleRef, Packets]
    """At least the packets that each rule matches, whichever statements have been left out."""

    def walk_of(self, ref: RuleRef) -> Walk:
        return self.scrub if ref.list is RuleList.SCRUB else self.walk


class Survey:
    """Whatever it says holds through all that can change at run time."""

    def __init__(self, subject: Subject) -> None:
        self.subject, self._configuration = subject, subject.configuration
        self.world = replace(RUN_TIME, owners=True)
        self.models = [Model(Space(each, [subject]), subject, self.world) for each in Family]
        self.passes = [self._pass(model, direction) for model in self.models for direction in Direction]
        self.left_out: set[RuleRef] = set()
        self._main = self._configuration.steps(self._configuration.main, RuleList.FILTER)

    def _pass(self, model: Model, direction: Direction) -> LonePass:
        view, packets = any_packet(model, direction), model.space.all
        walk, scrub = Walk(model, view, packets).run(), Walk(model, view, packets).scrub()
        return LonePass(model, view, walk, scrub, dict(results(walk, _verdict)), dict(walk.hits))

    @cached_property
    def _overlaps(self) -> list[int]:
        return overlaps(self.subject, self._main)

    @cached_property
    def _entered(self) -> set[str]:
        calls = (
            ref.rule.anchor for ref in self._configuration.refs() if ref.rule.anchor and self.is_reached(ref)
        )
        return {"", *(anchor.path for call in calls for anchor in self._configuration.tree.called(call))}

    def judges(self, statement: Statement) -> bool:
        """Rules in an anchor that nothing enters are not to blame for being idle."""
        return all(ref.path in self._entered for ref in statement)

    def can_match(self, ref: RuleRef) -> bool:
        return any(ref in each.walk_of(ref).candidates for each in self.passes)

    def is_reached(self, ref: RuleRef) -> bool:
        return any(ref in each.walk_of(ref).hits for each in self.passes)

    def wins(self, ref: RuleRef) -> bool:
        """A match rule or an anchor rule has no rival: it need only be reached."""
        if ref.rule.anchor or ref.rule.action is Action.MATCH:
            return self.is_reached(ref)
        return any(ref in each.walk_of(ref).wins for each in self.passes)

    def is_skipped(self, ref: RuleRef) -> bool:
        """Whether all that the rule could match is on interfaces under `set skip`."""
        walks = [each.walk_of(ref) for each in self.passes]
        return not any(
            (each.candidates.get(ref, each.space.none) & ~each.skipped).satisfiable() for each in walks
        )

    def shadows(self, ref: RuleRef) -> list[RuleRef]:
        """Why a rule never wins: one rival that matches all it does, if there is one, or else all of them."""
        rivals = list(dict.fromkeys(self._rivals(ref)))
        walks = [walk for each in self.passes if ref in (walk := each.walk_of(ref)).candidates]
        wanted = [(walk, walk.candidates[ref] & ~walk.skipped) for walk in walks]
        for rival in rivals:
            if all(
                packets.imp(walk.candidates.get(rival, walk.space.none)).valid() for walk, packets in wanted
            ):
                return [rival]
        return rivals

    def _rivals(self, ref: RuleRef) -> Iterator[RuleRef]:
        """The rules that get the packets which this one could match."""
        near = self._overlaps[ref.number] if ref.list is RuleList.FILTER and not ref.path else -1
        for walk in (each.walk_of(ref) for each in self.passes):
            if ref not in walk.candidates:
                continue
            enders = {other: hit for other, hit in walk.hits.items() if other.rule.quick}
            for other, packets in (enders | walk.wins).items():
                if (
                    not isinstance(other, RuleRef)
                    or other in (ref, DEFAULT_RULE)
                    or not _competes(other, ref, walk)
                ):
                    continue
                distant = other.list is RuleList.FILTER and not other.path and not near >> other.number & 1
                if not distant and (packets & walk.candidates[ref]).satisfiable():
                    yield other

    def heirs(self, statement: Statement, without: Collection[RuleRef] = ()) -> list[RuleRef] | None:
        """The rules that decide in the statement's place, or None if leaving it out changes anything."""
        reached = [
            ref for ref in statement if any(ref in each.reach for each in self.passes) or self.is_reached(ref)
        ]
        if any(map(_indispensable, reached)):
            return None
        lists, walks = self._lists(statement, without), []
        for each in self.passes:
            union = each.model.space.union
            packets = union(each.reach[ref] for ref in reached if ref in each.reach)
            won = union(each.walk.wins[ref] for ref in reached if ref in each.walk.wins)
            # Most rules matter, and nearly any packet that they win shows it.
            for tried in filter(Packets.satisfiable, (won.pick_cube_dd(), packets)):
                walk = Walk(each.model, each.view, tried, lists).run()
                if not agrees(each.results, results(walk, _verdict), walk, tried):
                    return None
            walks += [(each, walk, won)] if packets.satisfiable() else []
        found: list[RuleRef] = []
        for each, walk, won in walks:
            for ref, hit in walk.hits.items():
                add_to(each.reach, ref, hit)
            winners = (ref for ref, packets in walk.deciders.items() if (packets & won).satisfiable())
            found += [ref for ref in winners if isinstance(ref, RuleRef)]
        return found

    def leave_out(self, statement: Statement) -> list[RuleRef] | None:
        """As `heirs`, with all that was left out before. On success the statement joins them."""
        found = self.heirs(statement, self.left_out)
        if found is not None:
            self.left_out.update(statement)
        return found

    def _lists(self, statement: Statement, without: Collection[RuleRef]) -> dict[str, list[Step]]:
        configuration, gone = self._configuration, set(statement)
        paths = {ref.path for ref in (*statement, *without)}
        lists = {path: configuration.steps(configuration.anchors[path], RuleList.FILTER) for path in paths}
        if not any(ref.path for ref in statement):
            near = 0
            for ref in statement:
                near |= self._overlaps[ref.number]
            lists[""] = [self._main[number] for number in members(near)]
        return {
            path: [step for step in steps if step.ref not in gone and step.ref not in without]
            for path, steps in lists.items()
        }


def _competes(other: RuleRef, ref: RuleRef, walk: Walk) -> bool:
    if ref.list is not RuleList.FILTER:
        return other.list is not RuleList.FILTER and other in walk.wins
    if other.list is not RuleList.FILTER:
        return other.rule.nat_pass
    return other in walk.wins or other.rule.action is Action.MATCH


def _indispensable(ref: RuleRef) -> bool:
    rule = ref.rule
    marks = rule.log or rule.label or rule.queues or rule.delay or rule.extras
    if ref.list is not RuleList.FILTER or rule.anchor or (rule.log and rule.log.matches):
        return True
    return rule.action is Action.MATCH and bool(marks or has_memory(rule))
