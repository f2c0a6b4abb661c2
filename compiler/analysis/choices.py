"""What pools and chance give the one packet that a journey follows."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

from p4pf.compiler.addresses import Prefix
from p4pf.compiler.analysis import treatment
from p4pf.compiler.analysis.treatment import Targets
from p4pf.compiler.evaluator import Configuration, Descriptor, RuleRef, redirect_port
from p4pf.compiler.evaluator.hooks import graft
from p4pf.compiler.protocols import TCP, UDP
from p4pf.compiler.rules import Direction, Pool
from p4pf.compiler.spans import Spans
from p4pf.p4src.generated.layout import FlowKind


class Choice(NamedTuple):
    """The `number`th time in one pass that a pool has had more than one thing to give for a field."""

    label: str
    direction: Direction
    field: str
    number: int


Chooser = Callable[[Choice, Spans], int]


def lowest(choice: Choice, spans: Spans) -> int:
    return spans[0][0]


class Choices:
    """In place of the controller's pools. They note which fields a pool was free to choose."""

    def __init__(
        self, configuration: Configuration, choose: Chooser, draws: Iterator[int], owner: int | None = None
    ) -> None:
        self._owner = owner
        self._configuration, self._choose, self._draws = configuration, choose, draws
        self._choices: Counter[tuple[Direction, str]] = Counter()
        self.entered: dict[Direction, Descriptor] = {}
        self.given: list[tuple[Direction, str, str | None, Prefix | None]] = []
        """For each field set, its pool's label, or the network that took its host part."""

    def begin(self, packet: Descriptor) -> None:
        self._packet = self.entered[packet.direction] = packet

    def nat(self, ref: RuleRef, pool: Pool, packet: Descriptor) -> tuple[int, int] | None:
        address, port = self._address(ref, pool, "src", packet), packet.sport
        if packet.kind != FlowKind.FRAGMENT:
            if pool.ports and not pool.static_port and packet.proto in (TCP, UDP):
                self.given.append(
                    (packet.direction, "sport", label := treatment.ports_label(pool.ports), None)
                )
                port = self._pick(label, "sport", (pool.ports,))
            elif packet.is_request:
                self.given.append((packet.direction, "sport", treatment.NEW_ICMP_ID, None))
        return None if address is None else (address, port)

    def rdr(self, ref: RuleRef, pool: Pool, packet: Descriptor) -> tuple[int, int] | None:
        address = self._address(ref, pool, "dst", packet)
        return None if address is None else (address, redirect_port(ref.rule, pool, packet))

    def next_hop(self, ref: RuleRef, pool: Pool) -> tuple[int, str | None] | None:
        if (targets := self._targets(ref, pool, "hop", self._packet.family)) is None:
            return None
        links = list(targets.by_interface.items())
        via, spans = links[self._pick(targets.label, "link", ((0, len(links) - 1),))]
        if targets.network:
            return graft(targets.network, self._packet.src), via
        return self._pick(targets.label, f"hop {via}", spans), via

    def draw(self) -> int:
        return next(self._draws, 0)

    def within_rate(self, ref: RuleRef) -> bool:
        return True

    def owner(self, packet: Descriptor) -> int | None:
        return self._owner

    def _targets(self, ref: RuleRef, pool: Pool, name: str, family: int) -> Targets | None:
        if targets := treatment.targets_of(self._configuration, ref, pool, family):
            self.given.append((self._packet.direction, name, targets.label, targets.network))
        return targets

    def _address(self, ref: RuleRef, pool: Pool, name: str, packet: Descriptor) -> int | None:
        if (targets := self._targets(ref, pool, name, packet.family)) is None:
            return None
        if targets.network:
            return graft(targets.network, getattr(packet, name))
        return self._pick(targets.label, name, targets.spans)

    def _pick(self, label: str | None, name: str, spans: Spans) -> int:
        if label is None:
            return spans[0][0]
        key = self._packet.direction, name
        self._choices[key] += 1
        return self._choose(Choice(label, *key, self._choices[key] - 1), spans)
