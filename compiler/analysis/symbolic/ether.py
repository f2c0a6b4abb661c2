"""One pass of the `ether` rules over a set of frames. It mirrors `evaluator.ether`."""

from collections.abc import Hashable

from p4pf.compiler.addresses import Family
from p4pf.compiler.analysis.symbolic.cases import Cases, Packets, add_to
from p4pf.compiler.analysis.symbolic.model import Model, View
from p4pf.compiler.analysis.symbolic.single_pass import any_packet
from p4pf.compiler.analysis.symbolic.space import TAG_BITS, Value
from p4pf.compiler.analysis.symbolic.walk import Stack, Visit, Winner
from p4pf.compiler.evaluator import Anchor, RuleList, RuleRef
from p4pf.compiler.evaluator.steps import Step
from p4pf.compiler.frames import ETHER_TYPES
from p4pf.compiler.rules import Action, Direction


class EtherWalk:
    """Without a `kind`, which is the EtherType, the frames hold packets of the model's family."""

    def __init__(
        self,
        model: Model,
        view: View,
        macs: tuple[Cases[Value], Cases[Value]],
        packets: Packets,
        kind: Value | None = None,
    ) -> None:
        self.model, self.space, self.view, self._macs = model, model.space, view, macs
        space = model.space
        self._kind = kind or space.constant(16, ETHER_TYPES[space.family])
        self._ip = space.among(self._kind, ETHER_TYPES[space.family])
        self.skipped = packets & model.skipped(view.interface)
        self._live = undecided = packets & ~self.skipped
        self.candidates: dict[RuleRef, Packets] = {}
        self.hits: dict[RuleRef, Packets] = {}
        self.wins: dict[Winner, Packets] = {}
        self.inputs: dict[Hashable, Cases[Value]] = {}
        """As those of a `Walk`."""
        self._decisions: list[tuple[Winner, Packets]] = []
        self._run(model.configuration.main, packets, ())

        self.blocked, queues = space.none, list[tuple[Hashable, Packets]]()
        for winner, hit in reversed(self._decisions):
            add_to(self.wins, winner, hit & undecided)
            undecided &= ~hit
        for winner, won in self.wins.items():
            if isinstance(winner, Visit):
                self.blocked |= won & ~space.unknown("passes", winner)
                queues.append((winner, won & space.unknown("edits", winner)))
            elif winner.rule.action is Action.ETHER_BLOCK:
                self.blocked |= won
            elif winner.rule.queues:
                queues.append((winner.rule.queues[0], won))
        self.queues = Cases(queues).only(~self.blocked)

    def _run(self, anchor: Anchor, guard: Packets, stack: Stack) -> None:
        for step in self.model.configuration.steps(anchor, RuleList.ETHER):
            if not (could := guard & self._matches(step)).satisfiable():
                continue
            ref, rule, hit, start = step.ref, step.ref.rule, could & self._live, len(self._decisions)
            add_to(self.candidates, ref, could)
            add_to(self.hits, ref, hit)
            if rule.anchor is None:
                self._decisions.append((ref, hit))
                if rule.tag:
                    self._tag(hit, self.space.tag(rule.tag))
            for child, there in self.model.called(rule.anchor) if rule.anchor else ():
                below = (*stack, self.model.identities[ref])
                if isinstance(child, Anchor):
                    self._run(child, could & there, below)
                else:
                    self._unknown(Visit(child, RuleList.ETHER, self.view.direction, below), could & there)
            if rule.quick:
                self._live &= ~self.space.union(packets for _, packets in self._decisions[start:])

    def _matches(self, step: Step) -> Packets:
        space, asked = self.space, step.ref.rule.ether
        assert asked
        found = self.model.matches_frame(step, self.view, self._ip)
        found &= space.all if asked.type is None else space.among(self._kind, asked.type)
        for match, macs in zip((asked.src, asked.dst), self._macs, strict=True):
            if match and found.satisfiable():
                alike = space.union(
                    own & space.masked(mac, match.value & match.mask, match.mask)
                    for mac, own in macs.sets.items()
                )
                found &= ~alike if match.negated else alike
        return found

    def _tag(self, packets: Packets, tag: Value) -> None:
        self.view = self.view._replace(tag=self.view.tag.put(packets, tag))

    def _unknown(self, visit: Visit, packets: Packets) -> None:
        space, view, packets = self.space, self.view, packets & self._live
        for number, seen in enumerate((view.interface, view.src, view.dst, view.tag, *self._macs)):
            self.inputs[visit, number, space.family] = seen.only(packets)
        decided = packets & space.unknown("decides", visit)
        self._decisions.append((visit, decided))
        self._tag(decided, space.chosen((visit, "tag"), repr(visit), TAG_BITS))
        self._live &= ~(decided & space.unknown("quick", visit))


def lone_ether_walks(model: Model) -> list[EtherWalk]:
    """Inbound and outbound, for any frame on any interface that holds no IP of the other family."""
    space = model.space
    macs = space.whole(space.src_mac), space.whole(space.dst_mac)
    frames = ~space.among(space.ether_type, *(ETHER_TYPES[each] for each in Family if each != space.family))
    views = View.on_arrival(space), any_packet(model, Direction.OUT)
    return [EtherWalk(model, view, macs, frames, space.ether_type) for view in views]
