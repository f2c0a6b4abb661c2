"""What, other than the packet, can decide whether an expectation holds."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from p4pf.compiler.analysis.examples import table_changes
from p4pf.compiler.analysis.probes import Probe
from p4pf.compiler.analysis.symbolic.cases import Packets
from p4pf.compiler.analysis.symbolic.model import Model
from p4pf.compiler.analysis.symbolic.passage import Passage
from p4pf.compiler.analysis.symbolic.space import Point, Space
from p4pf.compiler.analysis.symbolic.witness import probe_at
from p4pf.compiler.diagnostics import Position
from p4pf.compiler.evaluator import RuleRef
from p4pf.compiler.evaluator.effects import needs_judgement

STAYS = " stays as loaded"
TABLES = "if nothing changes the table at run time, make it `const`, or pass --as-loaded"
ANCHORS = "if nothing loads such rules at run time, or you trust what does, pass --as-loaded"


class Doubt(NamedTuple):
    reason: str
    suggestion: str | None = None
    probe: Probe | None = None
    """A packet that may break the expectation."""


def certain(space: Space, breaking: Packets) -> Packets:
    """Those that break it right after a load, whatever is drawn or chosen, and whoever owns them."""
    spent = [unknown for key, unknown in space.unknowns.items() if key[0] == "spent"]
    fresh = (breaking & ~space.union(spent)).exists(space.intersection(spent))
    drawn = (unknown for key, unknown in space.unknowns.items() if key[0] in ("chance", "owner"))
    return fresh.forall(space.intersection(drawn) & space.choices)


def limits(passage: Passage, packets: Packets) -> Iterator[Position]:
    """The rules that pass some of the packets only while few enough others have come."""
    for walk in passage.walks.values():
        for ref, won in walk.deciders.items():
            state = ref.rule.state if isinstance(ref, RuleRef) else None
            limited = state and (state.max_states or needs_judgement(state))
            if limited and isinstance(ref, RuleRef) and passage.space.possible(won & packets):
                yield ref.rule.position


def relied_on(passage: Passage, packets: Packets, breaking: Packets) -> Iterator[str]:
    """The tables that have a say in which packets break a claim, and the anchors that its packets meet.

    The passage is for any tables, and for the anchors as loaded.
    """
    space = passage.space
    if space.possible(breaking):
        tables = {
            key[1]
            for key, unknown in space.unknowns.items()
            # Which of its addresses a pool gives is no unknown, so one that may be empty always counts.
            if key[0] == "empty table" or (key[0] == "table" and breaking.exists(unknown) != breaking)
        }
        for path, name in sorted(tables):
            yield f"<{name}>" + f" of anchor {path}" * bool(path) + STAYS
    for ref, _ in anchors_met(passage, packets):
        if (call := ref.rule.anchor) and call.name:
            yield f"anchor {call.path}{'/*' * call.wildcard}{STAYS}"


def anchors_met(passage: Passage, packets: Packets) -> Iterator[tuple[RuleRef, Packets]]:
    """Each anchor rule that some of the packets enter, and those that do."""
    for hits in (
        *(each.hits for each in (*passage.walks.values(), *passage.scrubs)),
        *(each.hits for each in passage.ethers),
    ):
        for ref, hit in hits.items():
            if ref.rule.anchor and passage.space.possible(met := hit & packets):
                yield ref, met


def about(passage: Passage, breaking: Packets, few: Packets) -> Doubt:
    """`few` of the packets that may break an expectation stand for the rest."""
    model, space, point = passage.model, passage.space, Point(few)
    probe = probe_at(point, model)
    one = breaking & space.intersection(
        space.among(each, point.number(each)) for each in (*space.fields, *space.members.values())
    )
    causes = [key for key, unknown in space.unknowns.items() if one.exists(unknown) != one]
    if model.world.tables:
        probe, changes = table_changes(model, few)
        tables = dict.fromkeys(f"<{key[1][1]}>" for key in causes if key[0] in ("table", "empty table"))
        change = " and ".join(changes) or f"{' or '.join(tables) or 'a table'} changes"
        return Doubt(f"it holds as loaded, but may not if {change}", TABLES, probe)
    named = " and on ".join(dict.fromkeys(text for key in causes for text in _causes(model, key)))
    unset = space.has_macs and not all(each.mac_is_set for each in model.network.links.values())
    chosen = "which address or port a pool gives" + ", or on a `mac` that net.toml does not give" * unset
    return Doubt(f"it depends on {named or chosen}", probe=probe)


def _causes(model: Model, key: tuple[Any, ...]) -> Iterator[str]:
    for ref in model.configuration.refs():
        rule = ref.rule
        if key[0] == "owner" and (rule.user, rule.group) == key[1:]:
            yield f"who owns the socket, for `user` at {rule.position}"
        elif key[0] == "chance" and model.identities.get(ref) == key[1]:
            yield f"`probability` at {rule.position}"
        elif key[0] == "spent" and model.identities.get(ref) == key[1]:
            yield f"earlier packets, for `{'once' if rule.once else 'max-pkt-rate'}` at {rule.position}"
