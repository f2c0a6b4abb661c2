"""One pass of the `ether` rules over one frame: the reference for compiler/tables/ether.py."""

from typing import NamedTuple

from p4pf.compiler.addresses import Dynamic, Endpoint, Prefix, TableRef
from p4pf.compiler.evaluator.anchors import Anchor
from p4pf.compiler.evaluator.configuration import Configuration
from p4pf.compiler.evaluator.criteria import interface_mask
from p4pf.compiler.evaluator.registry import RuleList, RuleRef
from p4pf.compiler.rules import Action, Direction


class Frame(NamedTuple):
    src_mac: int
    dst_mac: int
    type: int
    """The EtherType, behind at most one VLAN tag."""
    family: int = 0
    """4, 6, or 0 if the frame holds no IP packet."""
    src: int = 0
    dst: int = 0
    """Plain integers, as in a `Descriptor`."""
    tag: int = 0
    """Outbound, the one that the IP rules left."""


class FrameOutcome(NamedTuple):
    rule: RuleRef | None
    passes: bool
    tag: int
    """The frame's tag from here on: the last that a matching rule set, or else the one it came with."""
    queues: int = 0
    """The `Registry.queues_id` of the deciding rule's queue, if the frame passes."""
    trail: tuple[RuleRef, ...] = ()
    """Every rule that matched, anchor rules included."""


def evaluate_frame(
    configuration: Configuration, direction: Direction, interface: int, frame: Frame
) -> FrameOutcome:
    """The last match decides, unless `quick` ends the walk. With none, the frame passes."""
    walk = _Walk(configuration, direction, interface, frame)
    if configuration.enabled and configuration.filters(interface):
        walk.run(configuration.main)
    ref = walk.winner
    passes = ref is None or ref.rule.action is Action.ETHER_PASS
    queues = configuration.registry.queues_id(ref.rule.queues) if passes and ref and ref.rule.queues else 0
    return FrameOutcome(ref, passes, walk.tag if passes else frame.tag, queues, tuple(walk.trail))


class _Walk:
    def __init__(self, configuration: Configuration, direction: Direction, interface: int, frame: Frame):
        self.configuration = configuration
        self.direction = direction
        self.interface = interface
        self.frame = frame
        self.tag = frame.tag
        self.winner: RuleRef | None = None
        self.decisions = 0
        self.trail: list[RuleRef] = []

    def run(self, anchor: Anchor) -> bool:
        """True if `quick` ended the whole walk. A `quick` anchor ends it if a rule below it has matched."""
        for ref in filter(self._matches, anchor.lists[RuleList.ETHER]):
            rule, before = ref.rule, self.decisions
            self.trail.append(ref)
            if rule.anchor is None:
                self.winner = ref
                self.decisions += 1
                self.tag = self.configuration.registry.tag_id(rule.tag) if rule.tag else self.tag
            elif any(map(self.run, self.configuration.tree.called(rule.anchor))):
                return True
            if rule.quick and self.decisions > before:
                return True
        return False

    def _matches(self, ref: RuleRef) -> bool:
        rule, frame, configuration = ref.rule, self.frame, self.configuration
        assert rule.ether
        return (
            rule.direction in (None, self.direction)
            and rule.ether.type in (None, frame.type)
            and (rule.ether.src is None or rule.ether.src.matches(frame.src_mac))
            and (rule.ether.dst is None or rule.ether.dst.matches(frame.dst_mac))
            and bool(interface_mask(configuration.network, rule.interface) >> self.interface & 1)
            and self._holds(ref, rule.src, frame.src)
            and self._holds(ref, rule.dst, frame.dst)
            and (
                rule.tagged is None
                or (configuration.registry.tag_id(rule.tagged.name) == self.tag) != rule.tagged.negated
            )
        )

    def _holds(self, ref: RuleRef, endpoint: Endpoint, value: int) -> bool:
        """As in FreeBSD, `l3` asks nothing of a frame that is not IP."""
        address, family = endpoint.address, self.frame.family
        if family and isinstance(address, Prefix):
            found = address.value <= value <= address.last
        elif family and isinstance(address, TableRef):
            found = self.configuration.table(ref.path, address.name).addresses.contains(family, value)
        elif family and isinstance(address, Dynamic):
            found = self.configuration.dynamic(address).contains(family, value)
        else:
            return True
        return found != endpoint.negated
