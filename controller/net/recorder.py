"""Turns verdicts into log records."""

from __future__ import annotations

from collections.abc import Mapping

from p4pf.compiler.evaluator import Anchor, Configuration, RuleList, RuleRef
from p4pf.compiler.rules import Action, Direction
from p4pf.controller.net.logbook import Logbook
from p4pf.controller.net.packet import Packet
from p4pf.controller.net.pflog import NO_RULE, LogRecord
from p4pf.controller.net.ratelimit import Bucket
from p4pf.controller.switch.clock import Clock
from p4pf.controller.wire import Punt
from p4pf.p4src.generated.layout import Flag, Policy, Reason

_BY_STATE = (Reason.STATE_MISMATCH, Reason.BAD_TIMESTAMP)


class Recorder:
    def __init__(self, clock: Clock, logbook: Logbook, rate: int, config: Configuration) -> None:
        self._clock = clock
        self._logbook = logbook
        self._bucket = Bucket(rate)
        self._anchors: Mapping[str, Anchor] = {}
        self._callers: dict[tuple[str, RuleList], int] = {}
        self.configure(config)

    def configure(self, config: Configuration) -> None:
        self._config = config
        if config.anchors is self._anchors:
            return
        for path, anchor in config.anchors.items():
            if anchor is not self._anchors.get(path):
                for device in {ref.rule.log.interface for ref in anchor.refs() if ref.rule.log}:
                    self._logbook.add_device(device)
        self._anchors, self._callers = config.anchors, _callers(config)

    def copied(self, punt: Punt, packet: Packet) -> None:
        """Log each pass that asks for it, up to the first record of a drop."""
        # Routing, not the rules, drops for the reasons from NO_ROUTE on.
        reason = punt.reason if punt.reason < Reason.NO_ROUTE else Reason.NONE
        # The pipeline checks a packet against its states after both passes. In pf the first state drops it.
        by_inbound = punt.outbound == Policy() or (reason in _BY_STATE and Flag.STATE in punt.inbound.flags)
        for policy, direction, iface, dropped in (
            (punt.inbound, Direction.IN, punt.in_iface, reason if by_inbound else Reason.NONE),
            (punt.outbound, Direction.OUT, punt.out_iface, reason),
        ):
            if Flag.LOG in policy.flags:
                ref, passed = (
                    self._config.registry.rule(policy.rule),
                    Flag.PASS in policy.flags and not dropped,
                )
                self.record(ref, passed, dropped, direction, iface, packet)
                if not passed:
                    break

    def record(
        self,
        ref: RuleRef | None,
        passed: bool,
        reason: Reason,
        direction: Direction,
        iface: int,
        packet: Packet,
    ) -> None:
        """Write one record. A match or translation rule's has that rule's own action."""
        if not self._bucket.take(self._clock.seconds):
            self._logbook.counts["log-lost-rate"] += 1
            return
        interface = self._config.network.by_id(iface)
        name, port = (interface.name, interface.port or 0) if interface else ("?", 0)
        action = Action.PASS if passed else Action.BLOCK
        record = LogRecord(action, reason or Reason.MATCH, direction, name, port, packet.family, packet.ip)
        self._logbook.write(record if ref is None else self._attribute(record, ref))

    def _attribute(self, record: LogRecord, ref: RuleRef) -> LogRecord:
        rule = ref.rule
        if rule.action not in (Action.PASS, Action.BLOCK) and record.reason is Reason.MATCH:
            record = record._replace(action=rule.action)
        if rule.log:
            record = record._replace(device=rule.log.interface)
        if not ref.path:
            return record._replace(number=ref.number if ref.number >= 0 else NO_RULE)
        caller = self._callers.get((ref.path, ref.list), NO_RULE)
        return record._replace(number=caller, anchor=ref.path.rpartition("/")[2], number_in_anchor=ref.number)


def _callers(config: Configuration) -> dict[tuple[str, RuleList], int]:
    """For each anchor, the first rule of the main rule set that leads to it."""
    found: dict[tuple[str, RuleList], int] = {}
    for top, call in config.main.calls:
        calls = [call]
        while calls:
            for anchor in config.tree.called(calls.pop()):
                if (anchor.path, top.list) not in found:
                    found[anchor.path, top.list] = top.number
                    calls += [inner for ref, inner in anchor.calls if ref.list is top.list]
    return found
