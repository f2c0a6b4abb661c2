"""The real P4 program on the embedded engine, with no controller, rigged to show what the filter decides.

Every link has an MTU that nothing fits, so a packet that passes goes to the CPU port with both its policies,
and leaves no state. What is dropped shows in the rule counters.
"""

from finsy.proto import p4r

from p4pf.compiler.entries import Change, size_of
from p4pf.compiler.evaluator import FirstChoice
from p4pf.compiler.tables import TABLES, plan_change, plan_takeover
from p4pf.controller import wire
from p4pf.controller.net.routing import bank_entries
from p4pf.controller.switch.encoding import encode
from p4pf.controller.switch.pipeline import Pipeline
from p4pf.engine import Switch
from p4pf.p4src.generated.layout import Command, Flag, Kind, Op, Poll
from rules_support.probes import frame, ip_bytes, journey, needs_judgement, tagging_mac

CPU = 255
PUNTED = "punted"
_POLL = wire.order(Command(Op.POLL), Poll((1 << 256) - 1, settled=True).pack())


class _Unlucky(FirstChoice):
    def draw(self):
        return 2**32 - 1


class Rig:
    def __init__(self, pipeline=None, switch=None):
        self.pipeline = pipeline or Pipeline.builtin()
        self.switch = switch or Switch()
        self.switch.load(self.pipeline.program, self.pipeline.p4info)
        self.image = None
        self._routes = []

    def write(self, updates):
        for piece in encode(self.pipeline, updates, lambda: 4096):
            self.switch.write(piece.data)

    def held(self):
        wanted = [("ruleset", True), *((table, False) for table in TABLES)]
        return [
            self.pipeline.decode(table, found.table_entry)
            for table, default in wanted
            for found in self.switch.read(
                p4r.Entity(
                    table_entry={"table_id": self.pipeline.table_id(table), "is_default_action": default}
                )
            )
        ]

    def plan(self, configuration):
        if self.image is None:
            return plan_takeover(self.held(), configuration)
        return plan_change(self.image, configuration)

    def load(self, configuration):
        """Returns the number of writes."""
        if self.image is None or configuration.network is not self.image.configuration.network:
            self.route(configuration.network)
        plan = self.plan(configuration)
        for step in (*plan.steps, plan.leftovers):
            self.write(step)
        self.image = plan.image
        return sum(size_of(update) for step in plan.steps for update in step)

    def route(self, network, bank=0):
        self.write([(Change.DELETE, entry) for entry in self._routes])
        entries = {(entry.table, entry.match): entry for entry in bank_entries(network, bank)}
        self._routes = [
            each._replace(params=(*each.params[:4], 1, *each.params[5:])) if len(each.params) > 4 else each
            for each in entries.values()
        ]
        self.write([(Change.INSERT, entry) for entry in self._routes])

    def count(self, counter, index):
        entry = {"counter_id": self.pipeline.counter_id(counter), "index": {"index": index}}
        return self.switch.read(p4r.Entity(counter_entry=entry))[0].counter_entry.data.packet_count

    def send(self, network, packet):
        """The punt that a packet causes, if any."""
        interface = network.by_id(packet.interface)
        self.switch.inject(CPU, _POLL)
        source = tagging_mac(packet.tag and self.image.configuration.registry.tag_name(packet.tag))
        out = self.switch.inject(interface.port, frame(interface, ip_bytes(packet), src_mac=source))
        return next((wire.Punt.parse(data) for port, data in out if port == CPU), None)

    def follows(self, packet, *configurations):
        """The configurations under which the evaluator does as the switch did, or PUNTED."""
        expected = [journey(each, packet) for each in configurations]
        cells = [
            [2 * each.policy.rule + out for out, each in enumerate(way.outcomes) if each.policy.rule]
            for way in expected
        ]
        before = {cell: self.count("rules", cell) for each in cells for cell in each}
        punt = self.send(configurations[0].network, packet)
        if punt and punt.kind in (Kind.EVALUATE, Kind.URGENT):
            return PUNTED
        moved = {cell for cell, count in before.items() if self.count("rules", cell) > count}
        local = punt and punt.kind is Kind.LOCAL
        return [
            configuration
            for configuration, way, own in zip(configurations, expected, cells, strict=True)
            if (local or moved == set(own))
            and _policies_agree(way, punt)
            and _is_certain(configuration, packet, way)
        ]

    def check(self, packet, may_punt=False):
        """Returns whether the switch decided alone."""
        configuration = self.image.configuration
        found = self.follows(packet, configuration)
        if found == PUNTED:
            assert may_punt, f"punted: {packet}"
            return False
        assert found, (
            f"{packet}\n{journey(configuration, packet)}\n{self.send(configuration.network, packet)}"
        )
        return True


def _policies_agree(way, punt):
    if punt is None:
        # Only no-df lets a packet past the MTU, and the state limit of 0 then stops it.
        last = way.outcomes[-1]
        return Flag.REPLY not in last.policy.flags and (
            not last.passes or any(e.creates_state for e in way.outcomes)
        )
    seen = (
        each._replace(flags=each.flags & ~Flag.TRANSLATES, iface=0) for each in (punt.inbound, punt.outbound)
    )
    return all(outcome.policy == policy for outcome, policy in zip(way.outcomes, seen, strict=False))


def _is_certain(configuration, packet, way):
    """Whether the data plane can do all that the evaluator did."""
    other = journey(configuration, packet, _Unlucky(configuration))
    return [each.policy for each in other.outcomes] == [each.policy for each in way.outcomes] and not any(
        needs_judgement(outcome)
        or outcome.once
        or any(ref.rule.max_pkt_rate for ref in outcome.trail)
        or any(logged.rule is not outcome.rule for logged in outcome.logs)
        for outcome in way.outcomes
    )
