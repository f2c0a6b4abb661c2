"""One pass on its own, for any packet on any interface. That costs far less than both together."""

from collections.abc import Callable, Hashable, Iterator
from typing import Any

from p4pf.compiler.analysis.symbolic.cases import Cases, Packets
from p4pf.compiler.analysis.symbolic.model import ENDS, Model, View
from p4pf.compiler.analysis.symbolic.space import TAG_BITS, Value
from p4pf.compiler.analysis.symbolic.walk import Walk, Winner
from p4pf.compiler.evaluator import RuleList, RuleRef
from p4pf.compiler.evaluator.anchors import tables_of
from p4pf.compiler.rules import Direction
from p4pf.compiler.spans import Spans, points

Results = dict[Hashable, Cases[Any]]


def any_packet(model: Model, direction: Direction) -> View:
    space, view = model.space, View.on_arrival(model.space)
    if direction is Direction.IN:
        return view._replace(tag=space.whole(_ether_tag(model)))
    # A state hands its tag to later packets, so any tag that is ever set can turn up here.
    names = {None, *(ref.rule.tag for ref in model.configuration.refs())}
    numbers = None if model.has_open_anchors else points(space.tag(name).constant or 0 for name in names)
    tag = space.chosen(("carried tag", numbers), "carried tag", TAG_BITS, numbers)
    return view._replace(direction=direction, interface=space.whole(space.exit), tag=space.whole(tag))


def _ether_tag(model: Model) -> Value:
    """Any that an `ether` rule may have given."""
    space, refs = model.space, model.configuration.refs()
    names = {
        None,
        *(ref.rule.tag for ref in refs if ref.rule.ether and ref.rule.direction is not Direction.OUT),
    }
    numbers: Spans | None = points(space.tag(name).constant or 0 for name in names)
    if any(kind is RuleList.ETHER for _, kind in model.open_anchors()):
        numbers = None
    elif len(names) == 1:
        return space.tag(None)
    return space.chosen(("ether tag", numbers), "ether tag", TAG_BITS, numbers)


def verdict(model: Model, winner: Winner) -> Hashable:
    """What only the deciding rule has a say in."""
    if not isinstance(winner, RuleRef):
        return winner
    rule = winner.rule
    route = rule.route and rule.route.pool and (rule.route, model.route_label(winner, rule.route.pool))
    return rule.action, rule.block_return, rule.state, rule.allow_opts, route, rule.divert


def results(
    walk: Walk, verdict_of: Callable[[Model, Winner], Hashable] = verdict
) -> Iterator[tuple[Hashable, Cases[Any]]]:
    """All that the rest of the pipeline takes from a pass."""
    yield "verdict", Cases((verdict_of(walk.model, winner), won) for winner, won in walk.deciders.items())
    for name in ("logged", "stateful", "passes", "skipped"):
        yield name, Cases([(True, getattr(walk, name))])
    inbound = walk.view.direction is Direction.IN
    for name in (*ENDS, "tag") if inbound or _tags_count_on_leaving(walk.model) else ENDS:
        yield name, getattr(walk.view, name).only(walk.passes)
    for name, packets in walk.edits.flags.items():
        yield name, Cases([(True, packets & walk.passes)])
    for name, cases in walk.edits.values.items():
        yield name, cases.only(walk.passes)
    rare: Results = {("abroad", name): cases.only(walk.foreign) for name, cases in walk.abroad.items()}
    rare |= {"queues": walk.edits.queues, "independent": Cases([(True, walk.independent)])}
    rare |= {"rtable": walk.edits.rtable} if inbound else {}
    yield from ((name, cases.only(walk.passes)) for name, cases in rare.items() if cases.sets)
    yield from walk.inputs.items()


def _tags_count_on_leaving(model: Model) -> bool:
    return bool(model.configuration.main.lists[RuleList.ETHER])


def agrees(
    baseline: Results, found: Iterator[tuple[Hashable, Cases[Any]]], walk: Walk, packets: Packets
) -> bool:
    """Whether a walk over some packets has the results that the baseline has for them."""
    seen = set()
    for name, cases in found:
        seen.add(name)
        before = baseline.get(name, Cases()).only(packets)
        if walk.space.disagreement(before, cases, same_choice=True).satisfiable():
            return False
    return not any(cases.only(packets).sets for name, cases in baseline.items() if name not in seen)


def lone_walks(model: Model, arrivals: Packets) -> list[Walk]:
    """The inbound pass and the outbound one."""
    packets = {Direction.IN: arrivals & ~model.space.flawed(model.network), Direction.OUT: model.space.all}
    return [Walk(model, any_packet(model, direction), packets[direction]).run() for direction in Direction]


def same_pass(old: Walk, new: Walk) -> bool:
    """For all the `lone_walks`, it is enough for the two to treat every packet alike, but not needed."""
    return _surroundings(old.model) == _surroundings(new.model) and agrees(
        dict(results(old)), results(new), new, new.space.all
    )


def _surroundings(model: Model) -> object:
    """What bears on a packet outside the walk of the rules."""
    configuration, options = model.configuration, model.configuration.options
    others = [
        (ref.path, ref.rule) for ref in configuration.refs() if ref.list in (RuleList.SCRUB, RuleList.ETHER)
    ]
    tables = [
        (key in model.open_tables, frozenset(configuration.table(*key).addresses))
        for path, rule in others
        for key in (configuration.table_key(path, name) for name in tables_of(rule))
    ]
    return (
        configuration.main.dialect,
        options.reassemble,
        options.reassemble_no_df,
        options.if_bound,
        others,
        [model.subject.moves(end.address) for _, rule in others for end in (rule.src, rule.dst)],
        tables,
    )
