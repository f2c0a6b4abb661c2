"""The evaluator's hooks in a live firewall: real pools, real chance, real rates."""

from __future__ import annotations

from collections.abc import Callable, Container, Mapping
from typing import Any, TypeVar

from p4pf.compiler.evaluator import Descriptor, RuleRef, redirect_port
from p4pf.compiler.evaluator.flow import Flow
from p4pf.compiler.evaluator.members import Target
from p4pf.compiler.network import LOCAL
from p4pf.compiler.protocols import TCP, UDP
from p4pf.compiler.rules import Direction, Pool
from p4pf.controller.active_rules import ActiveRules
from p4pf.controller.net.host import Host
from p4pf.controller.state.pools import Pools
from p4pf.controller.state.ports import ICMP_IDS, Ports, Scope
from p4pf.controller.state.sources import Threshold
from p4pf.controller.switch.clock import Clock
from p4pf.p4src.generated.layout import FlowKind

T = TypeVar("T")


class Choices:
    def __init__(
        self,
        clock: Clock,
        rules: ActiveRules,
        pools: Pools,
        ports: Ports,
        draw: Callable[[], int],
        host: Host | None,
    ) -> None:
        self._host = host
        self._clock = clock
        self._rules = rules
        self._pools = pools
        self._ports = ports
        self._draw = draw
        self.reset((), {})
        self._rates: dict[int, tuple[RuleRef, Threshold]] = {}

    def reset(
        self,
        full: Container[Scope],
        rated: dict[int, bool],
        sender: int | None = None,
        made: Mapping[object, Any] | None = None,
    ) -> None:
        """Before each try at a packet. Its earlier ones found `full`, and counted for `rated`.

        `sender` is the user who has sent it, if the switch knows. An earlier try's choices are `made`.
        """
        self.made = dict(made or {})
        self._draws = 0
        self._sender = sender
        self._rated = rated
        self._full = full
        self.scope: Scope | None = None  # of the last port that was chosen

    def begin(self, packet: Descriptor) -> None:
        self._packet = packet

    def nat(self, ref: RuleRef, pool: Pool, packet: Descriptor) -> tuple[int, int] | None:
        flow = packet.flow
        ports = None if pool.static_port else pool.ports
        if flow.proto not in (TCP, UDP):
            ports = ICMP_IDS if packet.is_request else None
        config, maps = self._rules.config, pool.endpoint_independent and flow.proto == UDP
        low, high = ports or (flow.sport, flow.sport)
        for family, address, mapped in self._ports.mappings.of(self._packet.flow) if maps else ():
            fits = family == flow.family and low <= mapped <= high
            if fits and self._pools.members(config, ref, "nat", pool, family).find(address):
                return address, mapped
        propose = self._ports.propose_unmapped if maps else self._ports.propose
        for target in self._pools.targets(
            config, ref, "nat", pool, flow._replace(family=self._packet.family)
        ):
            # With no port to choose and no other address to try, a clash shows when the session is added.
            if packet.kind >= FlowKind.ERROR or (ports is None and pool.type is None and not maps):
                return target.address, flow.sport
            self.scope = scope = Scope.of(flow._replace(src=target.address), ports)
            if scope not in self._full and (port := propose(scope)) is not None:
                return target.address, port
        return None

    def rdr(self, ref: RuleRef, pool: Pool, packet: Descriptor) -> tuple[int, int] | None:
        # A nat-to may have come first, but sticky-address and source-hash are to tell clients apart.
        flow = packet.flow._replace(family=self._packet.family, src=self._packet.src)
        target = self._first(ref, "rdr", pool, flow)
        return target and (target.address, redirect_port(ref.rule, pool, packet))

    def next_hop(self, ref: RuleRef, pool: Pool) -> tuple[int, str | None] | None:
        return self._first(ref, "route", pool, self._packet.flow)

    def _first(self, ref: RuleRef, purpose: str, pool: Pool, flow: Flow) -> Target | None:
        targets = self._pools.targets(self._rules.config, ref, purpose, pool, flow)
        return self._once((ref.id, purpose, self._packet.direction), lambda: next(targets, None))

    def draw(self) -> int:
        self._draws += 1
        return self._once(self._draws, self._draw)

    def _once(self, key: object, choose: Callable[[], T]) -> T:
        if key not in self.made:
            self.made[key] = choose()
        chosen: T = self.made[key]
        return chosen

    def owner(self, packet: Descriptor) -> int | None:
        """As in pf, an inbound packet's socket is found by its tuple as translated so far."""
        if self._sender is not None or self._host is None:
            return self._sender
        flow = packet.flow if packet.direction is Direction.IN else self._packet.flow.reverse()
        link = self._rules.network.by_id(packet.interface)
        is_ours = self._rules.network.exit(flow.family, flow.dst) == LOCAL
        return self._host.owner(flow, link.name) if link and is_ours else None

    def within_rate(self, ref: RuleRef) -> bool:
        if ref.id not in self._rated:
            self._rated[ref.id] = self.count(ref)
        return self._rated[ref.id]

    def count(self, ref: RuleRef) -> bool:
        known, threshold = self._rates.get(ref.id, (None, Threshold()))
        if known is not ref:
            threshold = Threshold()
            self._rates[ref.id] = ref, threshold
        rate = ref.rule.max_pkt_rate
        return rate is None or not threshold.exceeded_by_one_more(self._clock.seconds, rate)
