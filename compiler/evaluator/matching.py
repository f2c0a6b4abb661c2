"""Finding the rules of one list that match a packet."""

from p4pf.compiler.addresses import Dynamic, Special, TableRef
from p4pf.compiler.evaluator.configuration import Configuration
from p4pf.compiler.evaluator.hooks import Hooks, pool_members
from p4pf.compiler.evaluator.owners import accepts
from p4pf.compiler.evaluator.packet import ECN_BITS, Descriptor
from p4pf.compiler.evaluator.steps import AddressTest, Step
from p4pf.compiler.protocols import TCP, UDP
from p4pf.p4src.generated.layout import FlowKind


class Matcher:
    """`packet` and `tag` change as the walk goes on, and later rules see the change."""

    def __init__(
        self, configuration: Configuration, packet: Descriptor, hooks: Hooks, skip_steps: bool
    ) -> None:
        self.configuration = configuration
        self.packet = packet
        self.tag = packet.tag
        self.hooks = hooks
        self.skip_steps = skip_steps
        self.visited = 0

    def find(self, steps: list[Step], index: int) -> int:
        """The first matching rule from `index` on, or the length of the list."""
        direction, interface, family, proto, src, dst, sport, dport = self.packet[:8]
        interface_bit, count, visited = 1 << interface, len(steps), 0
        skip_steps, holds = self.skip_steps, self._holds
        while index < count:
            step = steps[index]
            visited += 1
            if not step.interfaces & interface_bit:
                failed = 0
            elif step.direction is not direction and step.direction is not None:
                failed = 1
            elif step.family and step.family != family:
                failed = 2
            elif step.proto and step.proto != proto:
                failed = 3
            elif (test := step.src) and (
                holds(step, test, src) if test[3] else test[0] <= src <= test[1]
            ) == test[2]:
                failed = 4
            elif step.sport is not None and not _within(step.sport, sport):
                failed = 5
            elif (test := step.dst) and (
                holds(step, test, dst) if test[3] else test[0] <= dst <= test[1]
            ) == test[2]:
                failed = 6
            elif step.dport is not None and not _within(step.dport, dport):
                failed = 7
            elif self._rest_matches(step):
                break
            else:
                index += 1
                continue
            index = step.skips[failed] if skip_steps else index + 1
        self.visited += visited
        return index

    def find_inbound_binat(self, steps: list[Step], index: int) -> int:
        """As `find`, for binat rules read backwards: from their destination, to their target."""
        packet = self.packet
        for number in range(index, len(steps)):
            step = steps[number]
            self.visited += 1
            if (
                step.interfaces >> packet.interface & 1
                and step.family in (0, packet.family)
                and step.proto in (0, packet.proto)
                and (step.dst is None or self._holds(step, step.dst, packet.src) != step.dst[2])
                and self._is_binat_target(step)
                and self._rest_matches(step)
            ):
                return number
        return len(steps)

    def _is_binat_target(self, step: Step) -> bool:
        pool, packet = step.ref.rule.nat, self.packet
        if pool is None:
            return True
        members = pool_members(self.configuration, step.ref, pool, packet.family)
        return any(each.value <= packet.dst <= each.prefix.last for each in members)

    def _holds(self, step: Step, test: AddressTest, value: int) -> bool:
        first, last, _, address = test
        configuration, family = self.configuration, self.packet.family
        if isinstance(address, TableRef):
            return configuration.table(step.ref.path, address.name).addresses.contains(family, value)
        if isinstance(address, Dynamic):
            return configuration.dynamic(address).contains(family, value)
        if address is Special.NO_ROUTE:
            return not configuration.routed().contains(family, value)
        if address is Special.URPF_FAILED:
            return not configuration.routed(self.packet.interface).contains(family, value)
        # No route has a label, so `route "label"` holds no address.
        return address is None and first <= value <= last

    def _owner_matches(self, step: Step) -> bool:
        return step.unowned if step.user is None else accepts(step.user, self.hooks.owner(self.packet))

    def _rest_matches(self, step: Step) -> bool:
        """The parameters that have no skip step. Those with side effects come last."""
        packet, rule = self.packet, step.ref.rule
        if not step.kinds >> packet.kind & 1 or not step.received_on >> packet.received_on & 1:
            return False
        flags = rule.flags
        if packet.proto == TCP and flags and flags.mask:
            fragment = packet.kind == FlowKind.FRAGMENT
            if fragment or packet.tcp_flags & flags.mask != flags.value:
                return False
        return (
            (
                self._owner_matches(step)
                if packet.proto in (TCP, UDP)
                else step.sport is None and step.dport is None
            )
            and rule.icmp_type in (None, packet.icmp_type)
            and rule.icmp_code in (None, packet.icmp_code)
            and (not rule.tos or rule.tos == packet.tos & ~ECN_BITS)
            and (rule.tagged is None or (step.tagged == self.tag) != rule.tagged.negated)
            and step.ref.id not in self.configuration.expired
            and (rule.probability is None or self.hooks.draw() < rule.probability)
            and (rule.max_pkt_rate is None or self.hooks.within_rate(step.ref))
        )


def _within(intervals: tuple[tuple[int, int], ...], port: int) -> bool:
    for first, last in intervals:
        if port <= last:
            return port >= first
    return False
