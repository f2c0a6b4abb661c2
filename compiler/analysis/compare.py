"""Proving that two rule sets treat every first packet alike, or showing where they do not."""

import enum
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from p4pf.compiler.addresses import Family
from p4pf.compiler.analysis import definitions, networks, sidelines, trials
from p4pf.compiler.analysis.definitions import Remark
from p4pf.compiler.analysis.examples import Example, confirm
from p4pf.compiler.analysis.journey import Journey, Side
from p4pf.compiler.analysis.subject import RUN_TIME, Subject, World
from p4pf.compiler.analysis.symbolic import frames
from p4pf.compiler.analysis.symbolic.cases import Cases, Packets
from p4pf.compiler.analysis.symbolic.model import Model
from p4pf.compiler.analysis.symbolic.passage import Passage
from p4pf.compiler.analysis.symbolic.single_pass import lone_walks, same_pass
from p4pf.compiler.analysis.symbolic.space import Point, Space
from p4pf.compiler.analysis.symbolic.walk import Walk
from p4pf.compiler.analysis.symbolic.witness import Witnesses, probe_at
from p4pf.compiler.analysis.treatment import Aspect
from p4pf.compiler.evaluator import Descriptor
from p4pf.compiler.evaluator.configuration import TableKey
from p4pf.compiler.protocols import ACK, SYN
from p4pf.compiler.rules import Direction

_MOST_UNCONFIRMED = 20
_TABLES = World(tables=True)


class Result(enum.StrEnum):
    SAME = "same"
    DIFFERENT = "different"
    UNDECIDED = "undecided"


class Ignore(enum.StrEnum):
    LOG = "log"
    FRAGMENTS = "fragments"
    STRAYS = "strays"
    """Packets that belong to a connection but have no state: TCP but for a SYN, ICMP replies and errors."""


@dataclass
class Comparison:
    result: Result = Result.SAME
    examples: list[Example] = field(default_factory=list)
    more: bool = False
    """There are differences beyond the examples."""
    doubt: str | None = None
    """Why there is no answer or, beside examples, why they may not be all."""
    changes: list[str] = field(default_factory=list)
    """Differences in behaviour that no first packet shows."""
    notes: list[str] = field(default_factory=list)
    """What differs, or may, and has no say in the result."""

    def add(self, remarks: Iterable[Remark]) -> None:
        for text, counts in dict.fromkeys(remarks):
            (self.changes if counts else self.notes).append(text)


def compare(
    first: Subject,
    second: Subject,
    *,
    as_loaded: bool = False,
    ignore: frozenset[Ignore] = frozenset(),
    limit: int = 10,
) -> Comparison:
    """Unless `as_loaded`, "same" holds through all that can change at run time.

    Two networks that differ must be `networks.aligned`, and are taken to stay as they are.
    """
    search = _Search((first, second), ignore, limit)
    search.found.add(networks.differences(first.network, second.network))
    search.found.add(definitions.differences(first, second))
    try:
        search.run((first, second), as_loaded)
    except (MemoryError, TimeoutError) as error:
        search.found.doubt = search.found.doubt or exhausted(error)
    found = search.found
    if found.examples or found.changes:
        return replace(found, result=Result.DIFFERENT)
    return replace(found, result=Result.UNDECIDED if found.doubt else Result.SAME)


def exhausted(error: MemoryError | TimeoutError) -> str:
    return (
        str(error) if isinstance(error, TimeoutError) else "the decision diagrams outgrew their memory limit"
    )


def disregarded(space: Space, ignore: frozenset[Ignore]) -> Packets:
    opening = space.has_flags(SYN, SYN | ACK)
    strays = space.answers | space.errors | space.tcp & ~space.fragment & ~opening
    sets = {Ignore.FRAGMENTS: space.fragment, Ignore.STRAYS: strays}
    return space.union(packets for each, packets in sets.items() if each in ignore)


def _shared_arrivals(models: Sequence[Model]) -> Packets:
    return models[0].space.intersection(
        each.space.arrivals(each.network) & frames.taken(each) for each in models
    )


class _Gap:
    """Where two rule sets part, for one family in one world."""

    def __init__(self, models: Sequence[Model], ignore: frozenset[Ignore]) -> None:
        self.models, space = models, models[0].space
        packets = _shared_arrivals(models)
        packets &= ~disregarded(space, ignore)
        self.ignored = frozenset((Aspect.LOG, Aspect.LOG_ALL) if Ignore.LOG in ignore else ())
        self.passages = first, second = Passage(models[0], packets), Passage(models[1], packets)
        self.by_aspect = {
            aspect: space.disagreement(first.aspects[aspect], second.aspects[aspect])
            for aspect in Aspect
            if aspect not in self.ignored
        }
        self.packets = space.union(self.by_aspect.values())
        self.unequal_inputs = [
            key
            for key in first.inputs | second.inputs
            if space.possible(
                space.disagreement(first.inputs.get(key, Cases()), second.inputs.get(key, Cases()))
            )
        ]

    @property
    def is_open(self) -> bool:
        return bool(self.unequal_inputs) or self.models[0].space.possible(self.packets)

    def suspect(self) -> Descriptor:
        """A packet that they may treat differently."""
        space = self.models[0].space
        packets = self.packets if space.possible(self.packets) else space.all
        return probe_at(Point(Witnesses(self.models[0]).narrow(packets)), *self.models).packet

    def region(self, example: Example) -> tuple[Hashable, Packets]:
        """A name for the cause of a difference, and the packets that have the same cause."""
        journeys = [outcomes[0].journey for outcomes in example.outcomes]
        if found := self._ether_region(journeys):
            return found
        direction = Direction.OUT if _alike_inbound(*journeys) else Direction.IN
        sides = [_side(journey, direction) for journey in journeys]
        deciders = [[side.outcome.rule] if side else [] for side in sides]
        applied = [[*side.outcome.matches, *filter(None, [side.scrub])] if side else [] for side in sides]
        own = [
            [ref for ref in applied[index] if all(ref.rule != other.rule for other in applied[1 - index])]
            for index in (0, 1)
        ]
        verdict = example.aspects[0] in (Aspect.VERDICT, Aspect.REPLY, Aspect.STATE_IN, Aspect.STATE_OUT)
        causes = own if any(own) and not verdict else deciders
        # Two lines that disagree are one difference, in however many ways it shows.
        rivals = causes is deciders and [ref.rule for ref in causes[0]] != [ref.rule for ref in causes[1]]
        aspect = None if rivals else example.aspects[0]
        packets = self.by_aspect[aspect] if aspect else self.packets
        for passage, refs in zip(self.passages, causes, strict=True):
            for ref in refs:
                packets &= passage.governed_by(ref, direction)
        lines = tuple(tuple(ref.rule.position for ref in refs) for refs in causes)
        return (aspect, lines), packets

    def _ether_region(self, journeys: Sequence[Journey]) -> tuple[Hashable, Packets] | None:
        """If the `ether` rules part, on a side that the packet reaches under both rule sets."""
        for direction in Direction:
            outcomes = [each.ether(direction) for each in journeys]
            if direction is Direction.OUT and not all(
                each.end or own for each, own in zip(journeys, outcomes, strict=True)
            ):
                break
            rules = [[ref.rule for ref in each.trail] if each else [] for each in outcomes]
            if rules[0] != rules[1] and any(
                each and (not each.passes or each.tag or each.queues) for each in outcomes
            ):
                winners = [each.rule if each else None for each in outcomes]
                packets = self.packets
                for passage, ref in zip(self.passages, winners, strict=True):
                    packets &= passage.governed_by(ref, direction) if ref else packets
                return tuple(ref and ref.rule.position for ref in winners), packets
        return None


def _side(journey: Journey, direction: Direction) -> Side | None:
    return next((side for side in journey.sides if side.packet.direction is direction), None)


def _alike_inbound(first: Journey, second: Journey) -> bool:
    def summary(journey: Journey) -> object:
        side = _side(journey, Direction.IN)
        if side is None:
            return None
        outcome, rule = side.outcome, side.outcome.rule.rule
        policy = outcome.policy._replace(rule=0, matches=0, tag=0, queues=0)
        queues = [each.rule.queues for each in (*outcome.matches, outcome.rule) if each.rule.queues]
        return (
            outcome.packet._replace(tag=0),
            policy,
            queues[-1:],
            outcome.rtable,
            side.scrubbed,
            bool(outcome.logs),
            rule.state,
            rule.route,
            rule.divert,
        )

    return summary(first) == summary(second) and any(_side(each, Direction.OUT) for each in (first, second))


class _Search:
    def __init__(self, subjects: Sequence[Subject], ignore: frozenset[Ignore], limit: int) -> None:
        self.found = Comparison()
        self._ignore, self._limit = ignore, limit
        self._spaces = [Space(family, subjects) for family in Family]
        self._moved = not networks.alike(*(each.network for each in subjects))
        self._run_time = replace(RUN_TIME, network=not self._moved)
        self._causes: set[Hashable] = set()

    def run(self, subjects: Sequence[Subject], as_loaded: bool) -> None:
        """From the rule sets as they load to all that they may become, so that examples assume little."""
        self._explain(subjects, World())
        if not (as_loaded or self.found.examples) and any(each.open_tables(_TABLES) for each in subjects):
            self._explain(subjects, _TABLES)
        settled = as_loaded or self.found.examples or self.found.doubt
        models = list(self._models(subjects, World() if settled else self._run_time))
        old, new = (
            [walk for pair in models for walk in lone_walks(pair[side], _shared_arrivals(pair))]
            for side in (0, 1)
        )
        self.found.add(sidelines.differences(old, new, Ignore.LOG not in self._ignore))
        for pair in models if self._spaces[0].has_macs and not self.found.examples else ():
            self.found.add(sidelines.other_frames(*pair))
        if not settled and (self._moved or not all(map(same_pass, old, new))):
            self._foresee(subjects, (old[0], new[0]))
        if not (self.found.examples or self.found.doubt):
            self.found.doubt = sidelines.shared_limits(old, new)

    def _foresee(self, subjects: Sequence[Subject], walks: Sequence[Walk]) -> None:
        """For two that agree on this network and with these anchors, though not pass for pass."""
        gaps = () if self._moved else self._gaps(subjects, replace(RUN_TIME, anchors=False))
        if suspects := [gap.suspect() for gap in gaps if gap.is_open]:
            if not self._try(trials.other_networks(subjects, suspects)):
                self.found.doubt = (
                    "they agree on this network, but may not once its routes or addresses change"
                )
            return
        places = dict.fromkeys(place for walk in walks for place in walk.model.open_anchors())
        if not places or self._try(trials.filled_anchors(subjects, places)) or self.found.doubt:
            return
        named = ", ".join(dict.fromkeys(place.replace("/../*", "") for place, _ in places))
        self.found.doubt = f"they agree as loaded, but may not once rules are loaded into {named}"
        if not any(gap.is_open for gap in self._gaps(subjects, self._run_time)):
            self.found.doubt = None

    def _models(self, subjects: Sequence[Subject], world: World) -> Iterator[list[Model]]:
        disputed = _disputed(subjects, world)
        for space in self._spaces:
            yield [Model(space, each, world, disputed) for each in subjects]

    def _gaps(self, subjects: Sequence[Subject], world: World) -> Iterator[_Gap]:
        return (_Gap(pair, self._ignore) for pair in self._models(subjects, world))

    def _try(self, changes: Iterable[trials.Trial]) -> bool:
        """Whether one of the changes makes the two differ."""
        for given, subjects in changes:
            self._explain(subjects, _TABLES, (given,))
            if self.found.examples:
                return True
        return False

    def _explain(self, subjects: Sequence[Subject], world: World, given: tuple[str, ...] = ()) -> None:
        for gap in self._gaps(subjects, world):
            space = gap.models[0].space
            spent = space.union(unknown for key, unknown in space.unknowns.items() if key[0] == "spent")
            if gap.unequal_inputs or (
                space.possible(gap.packets & spent) and not space.possible(gap.packets & ~spent)
            ):
                self.found.doubt = (
                    "they differ at `once` or `max-pkt-rate` rules, which depend on earlier packets"
                )
            self._collect(gap, gap.packets & ~spent, given)

    def _collect(self, gap: _Gap, packets: Packets, given: tuple[str, ...]) -> None:
        found, space = self.found, gap.models[0].space
        if not packets.satisfiable():
            return
        witnesses, patience = Witnesses(gap.models[0]), _MOST_UNCONFIRMED
        while patience and not found.more and space.possible(packets):
            few = witnesses.narrow(packets)
            example = confirm(gap.models, few, gap.ignored)
            cause, explained = gap.region(example) if example else (None, space.none)
            if not (explained & few).satisfiable():
                patience -= 1
                explained |= few
            packets &= ~explained
            if example is None:
                chance = any(key[0] == "chance" for key in space.unknowns)
                found.doubt = "they may differ, but the evaluator confirms no example" + (
                    "; their `probability` rules do not pair up" if chance else ""
                )
            elif cause not in self._causes:
                self._causes.add(cause)
                found.more = len(found.examples) == self._limit
                found.examples += [] if found.more else [replace(example, given=(*given, *example.given))]


def _disputed(subjects: Sequence[Subject], world: World) -> frozenset[TableKey]:
    first, second = (each.configuration.tables for each in subjects)
    shared = subjects[0].open_tables(world) & subjects[1].open_tables(world)
    return frozenset(key for key in shared if any(first[key].addresses.since(second[key].addresses)))
