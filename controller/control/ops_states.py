"""Requests that list and kill states and source nodes."""

from __future__ import annotations

import asyncio
import ipaddress
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict

from p4pf.compiler import names
from p4pf.compiler.addresses import Family, format_ip
from p4pf.compiler.evaluator import Configuration, RuleList, RuleRef
from p4pf.controller.control.context import Call, Context
from p4pf.controller.control.protocol import Json
from p4pf.controller.errors import ControlError
from p4pf.controller.rulesets.live import within
from p4pf.controller.state.view import Endpoint, SourceNode, State

Test = Callable[[State], bool]


class StateOps:
    def __init__(self, firewall: Context) -> None:
        self._firewall = firewall
        self._states = firewall.states

    async def states(
        self, call: Call, *, interface: str | None = None, connection: Json | None = None
    ) -> list[Json]:
        tests = list(self._tests(interface, connection))
        found = await self._states.list((lambda state: all(test(state) for test in tests)) if tests else None)
        config, creator = self._firewall.rules.config, self._firewall.hostid
        return await asyncio.to_thread(
            lambda: [_describe(state, config) | {"creator": creator} for state in found]
        )

    async def sessions_known(self, call: Call) -> int:
        """How many sessions this connection to the switch has seen. It asks the switch nothing."""
        return self._states.store.added

    async def flush_states(self, call: Call, *, interface: str | None = None) -> int:
        return await (
            self._states.kill() if interface is None else self.kill_states(call, interface=interface)
        )

    async def kill_states(
        self,
        call: Call,
        *,
        interface: str | None = None,
        connection: Json | None = None,
        src: Sequence[str] | None = None,
        dst: Sequence[str] | None = None,
        nat: Sequence[str] | None = None,
        label: str | None = None,
        state_id: int | None = None,
    ) -> int:
        tests = list(self._tests(interface, connection))
        if src is not None or dst is not None:
            sources, destinations = _Networks(src), _Networks(dst)
            tests.append(lambda state: sources.hold(state.family, state.src.address))
            tests.append(lambda state: destinations.hold(state.family, state.dst.address))
        if nat is not None:
            pool = _Networks(nat)
            tests.append(
                lambda state: state.new_src != state.src and pool.hold(state.family, state.new_src.address)
            )
        if label is not None:
            rule_of = self._firewall.rules.rule_of
            tests.append(lambda state: (ref := rule_of(state.rule)) is not None and ref.rule.label == label)
        if state_id is not None:
            tests.append(lambda state: state.id == state_id)
        if not tests:
            raise ControlError("say which states to kill")
        return await self._states.kill(lambda state: all(test(state) for test in tests))

    async def sources(self, call: Call) -> list[Json]:
        return [self._describe_source(node) for node in self._states.sources()]

    async def kill_sources(
        self, call: Call, *, src: Sequence[str] | None = None, dst: Sequence[str] | None = None
    ) -> int:
        sources, targets = _Networks(src), _Networks(dst)
        return self._states.kill_sources(
            lambda node: (
                sources.hold(node.family, node.address)
                and targets.hold(node.family, node.sticky_address or 0)
            )
        )

    def _tests(self, interface: str | None, connection: Json | None) -> Iterator[Test]:
        if interface is not None:
            ids = self._firewall.interface_ids(interface)
            yield lambda state: state.iface in ids
        if connection is not None:
            yield _connection(**connection)

    def _describe_source(self, node: SourceNode) -> Json:
        family = Family(node.family)
        ref = None if node.rule is None else self._firewall.rules.rule_of(node.rule)
        return asdict(node) | {
            "address": format_ip(family, node.address),
            "sticky_address": None if node.sticky_address is None else format_ip(family, node.sticky_address),
            "rule": None if ref is None else ref.number,
        }


class _Networks:
    """None stands for any address."""

    def __init__(self, texts: Sequence[str] | None) -> None:
        try:
            networks = [ipaddress.ip_network(text, strict=False) for text in texts or ()]
        except ValueError as error:
            raise ControlError(str(error)) from None
        self._any = texts is None
        self._prefixes = [(each.version, int(each.netmask), int(each.network_address)) for each in networks]

    def hold(self, family: int, address: int) -> bool:
        return self._any or any(
            family == own and address & mask == value for own, mask, value in self._prefixes
        )


def _connection(
    protocol: str, src: tuple[str, int], dst: tuple[str, int], direction: str | None = None
) -> Test:
    number = int(protocol) if protocol.isdecimal() else names.protocol_number(protocol)
    if number is None:
        raise ControlError(f"unknown protocol {protocol}")
    try:
        addresses = [ipaddress.ip_address(address) for address, _ in (src, dst)]
    except ValueError as error:
        raise ControlError(str(error)) from None
    ends = Endpoint(int(addresses[0]), src[1]), Endpoint(int(addresses[1]), dst[1])
    return lambda state: (
        (state.proto, state.family) == (number, addresses[0].version)
        and direction in (None, state.direction)
        and ends in ((state.src, state.dst), (state.new_src, state.new_dst))
    )


def _caller(config: Configuration, ref: RuleRef) -> int | None:
    """The number of the main rule set's first rule that leads to a rule's anchor."""
    calls = config.main.calls if ref.path else ()
    return next(
        (own.number for own, call in calls if own.list is ref.list and within(ref.path, call.path)), None
    )


def _describe(state: State, config: Configuration) -> Json:
    family, ref = Family(state.family), config.registry.rule(state.rule)
    interface = config.network.by_id(state.iface)
    ends = {"src": state.src, "dst": state.dst, "new_src": state.new_src, "new_dst": state.new_dst}
    filters = ref is not None and ref.number >= 0 and ref.list is RuleList.FILTER
    return {
        "id": f"{state.id:016x}",
        "direction": state.direction,
        "interface": "self" if interface is None else interface.name,
        "bound": state.bound,
        "family": "inet" if family is Family.INET else "inet6",
        "protocol": names.protocol_name(state.proto) or str(state.proto),
        "protocol_number": state.proto,
        **{name: {"address": format_ip(family, end.address), "port": end.port} for name, end in ends.items()},
        "src_peer": state.src_peer._asdict(),
        "dst_peer": state.dst_peer._asdict(),
        "age": round(state.age, 3),
        "expires_in": round(state.expires_in, 3),
        "rule": ref.number if ref and filters else None,
        "anchor": ref.path if ref else None,
        "anchor_rule": _caller(config, ref) if ref else None,
        "label": ref.rule.label if ref else None,
        "sloppy": state.sloppy,
        "source_tracked": state.source_tracked,
        "details": state.details,
    }
