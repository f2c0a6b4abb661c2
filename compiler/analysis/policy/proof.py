"""Proving each expectation, refuting it with a packet, or saying what it depends on."""

import enum
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from p4pf.compiler.addresses import Family
from p4pf.compiler.analysis.compare import Ignore, disregarded, exhausted
from p4pf.compiler.analysis.journey import Journey, follow_on_wire, pinned
from p4pf.compiler.analysis.networks import other_paths
from p4pf.compiler.analysis.policy import doubts
from p4pf.compiler.analysis.policy.doubts import Doubt
from p4pf.compiler.analysis.policy.reader import Claim, Expectation, Policy
from p4pf.compiler.analysis.policy.sets import Scope, Sets, breaks
from p4pf.compiler.analysis.probes import Probe, format_probe
from p4pf.compiler.analysis.subject import World
from p4pf.compiler.analysis.symbolic.cases import Packets
from p4pf.compiler.analysis.symbolic.model import Model
from p4pf.compiler.analysis.symbolic.passage import Passage, link_scoped
from p4pf.compiler.analysis.symbolic.space import Point, Space
from p4pf.compiler.analysis.symbolic.witness import Witnesses, probe_at
from p4pf.compiler.diagnostics import ConfigError, Diagnostic
from p4pf.compiler.evaluator import RuleRef
from p4pf.compiler.evaluator.anchors import tables_of
from p4pf.compiler.rules import Action
from p4pf.p4src.generated.layout import IFACE_NONE

_LOADED = World(sockets=True)
_TABLES = World(sockets=True, tables=True)
_ODD_ONES = ((Ignore.STRAYS,), (Ignore.FRAGMENTS,), (Ignore.STRAYS, Ignore.FRAGMENTS))


class Trust(enum.Enum):
    """What a proof may take to stay as it is loaded. The verdict names what it did take so."""

    NOTHING = enum.auto()
    FILES = enum.auto()
    """The tables and anchors that the files fill. The others are there to be filled at run time, and so
    could open a way in. `pass` trusts those too, and limits: shutting a source out is what they are for."""
    ALL = enum.auto()


class Result(enum.StrEnum):
    PROVED = "proved"
    REFUTED = "refuted"
    UNDECIDED = "undecided"


class Refutation(NamedTuple):
    probe: Probe
    link: int
    """The one that the host sends its own broadcast on, or IFACE_NONE."""
    journey: Journey


@dataclass
class Verdict:
    expectation: Expectation
    refutations: list[Refutation] = field(default_factory=list)
    doubt: Doubt | None = None
    notes: list[str] = field(default_factory=list)
    assumptions: list[str] = field(default_factory=list)
    only: tuple[Ignore, ...] = ()
    """The kinds of packet that break it, if no other does."""

    @property
    def result(self) -> Result:
        return Result.REFUTED if self.refutations else Result.UNDECIDED if self.doubt else Result.PROVED


def check(
    policy: Policy, *, trust: Trust = Trust.FILES, ignore: frozenset[Ignore] = frozenset(), limit: int = 1
) -> list[Verdict]:
    """The network stays as it is. Raises ConfigError for expectations whose sets are empty."""
    prover = Prover(policy, trust, ignore, limit)
    if errors := prover.empty_sets():
        raise ConfigError(list(errors.values()))
    return prover.verdicts(policy.expectations)


class Prover:
    def __init__(
        self,
        policy: Policy,
        trust: Trust = Trust.FILES,
        ignore: frozenset[Ignore] = frozenset(),
        limit: int = 1,
    ) -> None:
        self._policy, self._subject = policy, policy.subject
        self._trust, self._ignore, self._limit = trust, ignore, limit
        self._tables = _LOADED if trust is Trust.ALL else replace(_TABLES, but_filled=trust is Trust.FILES)
        rules = [rule for each in policy.expectations for rule in (*each.members, *each.reaches)]
        self._spaces = [Space(family, [self._subject], rules) for family in Family]
        self._families: dict[World, list[Sets]] = {}
        self._scopes: dict[tuple[Expectation, World], Scope] = {}
        self._witnesses: dict[Space, Witnesses] = {}

    def sets(self, world: World = _LOADED) -> list[Sets]:
        if world not in self._families:
            models = (Model(space, self._subject, world) for space in self._spaces)
            self._families[world] = [Sets(model, self._ignore) for model in models]
        return self._families[world]

    def scope(self, expectation: Expectation, world: World = _LOADED) -> Scope:
        if (expectation, world) not in self._scopes:
            self._scopes[expectation, world] = Scope(expectation, self.sets(world))
        return self._scopes[expectation, world]

    def empty_sets(self) -> dict[Expectation, Diagnostic]:
        return {
            each: Diagnostic(each.position, *self._why_empty(each))
            for each in self._policy.expectations
            if self.scope(each).is_empty and self.scope(each, self._tables).is_empty
        }

    def _why_empty(self, expectation: Expectation) -> tuple[str, str]:
        named = (
            sets.space.possible(sets.named(rule)) for sets in self.sets() for rule in expectation.members
        )
        if expectation.claim is Claim.PASS and any(named):
            hint = "only a well-formed TCP SYN, ICMP query or packet of another protocol can"
            return "the set is empty: none of these packets can open a connection", hint
        tables = (name for rule in expectation.members for name in tables_of(rule))
        empty = next(
            (each for each in tables if not self._subject.configuration.table("", each).addresses), None
        )
        hint = "`on` needs a link, and both ends an address of one family; neighbor discovery is in no set"
        return "the set is empty, so this would prove nothing", f"<{empty}> is empty" if empty else hint

    def verdicts(self, expectations: Sequence[Expectation]) -> list[Verdict]:
        verdicts = self._on_first_paths(expectations)
        for network in other_paths(self._subject.network):
            subject = replace(self._subject, configuration=self._subject.configuration.with_network(network))
            prover = Prover(replace(self._policy, subject=subject), self._trust, self._ignore)
            proved = {each.expectation: each for each in _proved(verdicts)}
            for other in prover._on_first_paths(list(proved)):
                reason = "it depends on which path of a multipath route Linux takes"
                refuted = (Doubt(reason, probe=each.probe) for each in other.refutations)
                proved[other.expectation].doubt = next(refuted, other.doubt)
                proved[other.expectation].assumptions += other.assumptions
        ignored = [each for each in (Ignore.STRAYS, Ignore.FRAGMENTS) if each in self._ignore]
        for each in verdicts:
            if each.expectation.claim is not Claim.PASS:
                each.assumptions += [f"{kind} don't count" for kind in ignored]
        return verdicts

    def _on_first_paths(self, expectations: Sequence[Expectation]) -> list[Verdict]:
        """From the rule set as it loads to all that it may become, so that a doubt assumes little."""
        verdicts = pending = [Verdict(each) for each in expectations]
        try:
            self._judge_as_loaded(verdicts)
            pending = [each for each in _proved(verdicts) if self._must_hold_later(each.expectation)]
            if self._subject.open_tables(self._tables) or self._open_calls:
                self._judge(pending, self._tables)
        except (MemoryError, TimeoutError) as error:
            for each in pending:
                each.doubt = each.doubt or Doubt(exhausted(error))
            self._assume_all(_proved(verdicts))
        else:
            self._name_assumptions(_proved(verdicts))
        return verdicts

    def _must_hold_later(self, expectation: Expectation) -> bool:
        """A set that is empty as loaded can only be about later."""
        lenient = self._trust is Trust.FILES and expectation.claim is Claim.PASS
        return not lenient or self.scope(expectation).is_empty

    def _breaking(
        self, verdicts: Sequence[Verdict], world: World
    ) -> Iterator[tuple[Verdict, Passage, Packets, Packets]]:
        """For each family and verdict: the packets of its set, and those of them that break it."""
        scopes = [self.scope(each.expectation, world) for each in verdicts]
        for sets in self.sets(world):
            packets = sets.space.union(each.packets[sets] for each in scopes)
            if packets.satisfiable():
                passage = sets.passage(packets)
                for verdict, scope in zip(verdicts, scopes, strict=True):
                    yield verdict, passage, scope.judged(sets, passage), scope.breaking(sets, passage)

    def _judge_as_loaded(self, verdicts: Sequence[Verdict]) -> None:
        found = self._judge(verdicts, _LOADED)
        for verdict in verdicts:
            if self.scope(verdict.expectation).is_empty:
                verdict.notes.append("the set is empty until a table gets addresses")
            for kinds in _ODD_ONES if verdict.refutations else ():
                if not any(
                    space.possible(breaking & ~disregarded(space, frozenset(kinds)))
                    for space, breaking in found[verdict.expectation]
                ):
                    verdict.only = kinds
                    break

    def _judge(
        self, verdicts: Sequence[Verdict], world: World
    ) -> dict[Expectation, list[tuple[Space, Packets]]]:
        """Returns what breaks each, by family."""
        found = defaultdict[Expectation, list[tuple[Space, Packets]]](list)
        for verdict, passage, packets, breaking in self._breaking(verdicts, world):
            found[verdict.expectation].append((passage.space, breaking))
            if world == _LOADED:
                self._refute(verdict, passage, breaking)
            if verdict.result is Result.PROVED and passage.space.possible(breaking):
                verdict.doubt = doubts.about(passage, breaking, self._narrow(passage.model, breaking))
            if verdict.result is Result.PROVED and verdict.expectation.claim is Claim.PASS:
                self._mind_limits(verdict, passage, packets)
            if world == _LOADED and verdict.expectation.claim is Claim.NEVER_OUT:
                self._mind_replies(verdict, passage)
            if world != _LOADED and verdict.result is Result.PROVED:
                self._mind_anchors(verdict, passage, packets)
        return found

    def _name_assumptions(self, verdicts: Sequence[Verdict]) -> None:
        """With those named as they are loaded, it holds whatever becomes of all the other tables."""
        if self._trust is not Trust.FILES:
            self._assume_all(verdicts)
            return
        try:
            for verdict, passage, packets, breaking in self._breaking(verdicts, _TABLES):
                verdict.assumptions += doubts.relied_on(passage, packets, breaking)
                if verdict.expectation.claim is Claim.PASS:
                    self._mind_limits(verdict, passage, packets)
        except (MemoryError, TimeoutError):
            self._assume_all(verdicts)

    def _assume_all(self, verdicts: Sequence[Verdict]) -> None:
        """All that was trusted, without working out what each proof needs."""
        subject, assumed = self._subject, []
        if self._trust is not Trust.NOTHING:
            named = any(ref.rule.anchor and ref.rule.anchor.name for ref in subject.configuration.refs())
            assumed += ["the tables stay as loaded"] * bool(subject.open_tables(_TABLES))
            assumed += ["the anchors stay as loaded"] * named
        elif subject.fixed_anchors(_LOADED):
            assumed += ["the anchors that the files fill stay as loaded"]
        for each in verdicts:
            each.assumptions += assumed

    @cached_property
    def _open_calls(self) -> dict[RuleRef, str]:
        """The anchor rules that may come to call other rules, each with the first such place."""
        model = Model(self._spaces[0], self._subject, replace(self._tables, anchors=True))
        anchors = () if self._trust is Trust.ALL else model.configuration.anchors.values()
        places = (
            (ref, place.replace("/../*", ""))
            for anchor in anchors
            for ref, call in anchor.calls
            for place, _ in reversed(list(model.called(call)))
            if isinstance(place, str)
        )
        return dict(places)

    def _mind_anchors(self, verdict: Verdict, passage: Passage, packets: Packets) -> None:
        """Unknown rules can pass, block, translate or reroute a packet, so meeting them is enough."""
        sets, expectation = self._sets_of(passage), verdict.expectation
        if expectation.claim is Claim.NEVER_OUT:
            packets &= sets.could_become(expectation.members)
        rules = (ref.rule for ref in self._subject.configuration.refs())
        # More `ether` rules let nothing new through, but by overruling a block or by a tag.
        harmless = expectation.claim is not Claim.PASS and not any(
            rule.tagged or rule.action is Action.ETHER_BLOCK for rule in rules
        )
        for ref, met in doubts.anchors_met(passage, packets):
            if (place := self._open_calls.get(ref)) and not (harmless and ref.rule.ether):
                reason = f"it holds as loaded, but may not once rules are loaded into {place}"
                verdict.doubt = Doubt(reason, doubts.ANCHORS, self._example(passage, met))
                return

    def _sets_of(self, passage: Passage) -> Sets:
        return next(each for each in self.sets(passage.model.world) if each.space is passage.space)

    def _example(self, passage: Passage, packets: Packets) -> Probe:
        return probe_at(Point(self._narrow(passage.model, packets)), passage.model)

    def _narrow(self, model: Model, packets: Packets) -> Packets:
        if model.space not in self._witnesses:
            self._witnesses[model.space] = Witnesses(model)
        return self._witnesses[model.space].narrow(packets)

    def _mind_limits(self, verdict: Verdict, passage: Passage, packets: Packets) -> None:
        for position in doubts.limits(passage, packets):
            if self._trust is Trust.NOTHING:
                verdict.doubt = Doubt(f"it holds only within the limits at {position}")
            verdict.assumptions.append(f"the limits at {position} are not reached")

    def _mind_replies(self, verdict: Verdict, passage: Passage) -> None:
        sets = self._sets_of(passage)
        answered = sets.answered_as(verdict.expectation.members, passage)
        if verdict.result is Result.PROVED and not verdict.assumptions and sets.space.possible(answered):
            packet = format_probe(self._example(passage, answered), self._subject.network)
            verdict.assumptions.append(f"replies don't count, such as those to: {packet}")

    def _refute(self, verdict: Verdict, passage: Passage, breaking: Packets) -> None:
        """With a packet for each pair of deciding rules, up to the limit."""
        space, configuration = passage.space, self._subject.configuration
        packets = doubts.certain(space, breaking)
        while len(verdict.refutations) < self._limit and space.possible(packets):
            point = Point(self._narrow(passage.model, packets))
            probe = probe_at(point, passage.model)
            link = point.number(space.exit) if point.holds(link_scoped(passage.model)) else IFACE_NONE
            journey = follow_on_wire(configuration, probe, link)
            if not breaks(verdict.expectation, configuration, probe, journey):
                verdict.doubt = Doubt("it may fail, but the evaluator confirms no example", probe=probe)
                return
            if all(_cause(each.journey) != _cause(journey) for each in verdict.refutations):
                verdict.refutations.append(Refutation(pinned(probe, [journey]), link, journey))
            sides = (passage.governed_by(side.outcome.rule, side.packet.direction) for side in journey.sides)
            ruled = ((each.outcome.rule, each.direction) for each in journey.frames)
            alike = space.intersection(
                [*sides, *(passage.governed_by(ref, way) for ref, way in ruled if ref)]
            )
            packets &= ~alike if point.holds(alike) else space.none


def _proved(verdicts: Sequence[Verdict]) -> list[Verdict]:
    return [each for each in verdicts if each.result is Result.PROVED]


def _cause(journey: Journey) -> object:
    rules = [*(side.outcome.rule for side in journey.sides), *(side.outcome.rule for side in journey.frames)]
    return journey.cause, [ref and ref.rule.position for ref in rules]
