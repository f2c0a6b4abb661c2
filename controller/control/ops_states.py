"""Requests that list and kill states and source nodes."""

from __future__ import annotations

import ipaddress
from collections.abc import Iterator, Sequence
from dataclasses import asdict

from p4pf.compiler import names
from p4pf.compiler.addresses import Family, format_ip
from p4pf.controller.control.context import Call, Context
from p4pf.controller.control.protocol import Json
from p4pf.controller.errors import ControlError
from p4pf.controller.state import listing
from p4pf.controller.state.keys import clue_of
from p4pf.controller.state.session import Side
from p4pf.controller.state.table import Select
from p4pf.controller.state.view import SourceNode, State
from p4pf.controller.state.view import state_id as id_of
from p4pf.p4src.generated.layout import Record

_MOST_CLUES = 16


class StateOps:
    def __init__(self, firewall: Context) -> None:
        self._firewall = firewall
        self._states = firewall.states

    async def states(
        self, call: Call, *, interface: str | None = None, connection: Json | None = None, brief: bool = False
    ) -> list[Json | str]:
        """`brief` gives only each state's "text"."""
        firewall, select = self._firewall, _all(list(self._tests(interface, connection)))

        def show(state: State) -> Json | str:
            if brief:
                return listing.headline(state, firewall.rules.config)
            return listing.describe(state, firewall.rules.config, firewall.switch.clock.now) | creator

        creator = {"creator": firewall.hostid}
        return await self._states.list(show, select, _clues(connection))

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
        sources, destinations, pool = _Networks(src), _Networks(dst), _Networks(nat)
        rule_of = self._firewall.rules.rule_of
        if src is not None:
            tests.append(lambda _, __, side: sources.hold(side.before.family, side.before.src))
        if dst is not None:
            tests.append(lambda _, __, side: destinations.hold(side.before.family, side.before.dst))
        if nat is not None:
            tests.append(lambda _, __, side: side.after[2:4] != side.before[2:4])
            tests.append(lambda _, __, side: pool.hold(side.after.family, side.after.src))
        if label is not None:
            tests.append(
                lambda _, __, side: (ref := rule_of(side.policy.rule)) is not None and ref.rule.label == label
            )
        if state_id is not None:
            tests.append(lambda *state: id_of(*state) == state_id)
        if not tests:
            raise ControlError("say which states to kill")
        clues = sources.clues, destinations.clues, pool.clues, _clues(connection)
        return await self._states.kill(
            _all(tests), max(clues, key=lambda each: min(map(len, each), default=0))
        )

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

    def _tests(self, interface: str | None, connection: Json | None) -> Iterator[Select]:
        if interface is not None:
            ids = self._firewall.interface_ids(interface)
            yield lambda _, __, side: side.policy.iface in ids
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
        clues = {clue_of(each.version, int(each.network_address), each.prefixlen) for each in networks}
        self.clues = clues if len(clues) <= _MOST_CLUES else set()

    def hold(self, family: int, address: int) -> bool:
        return self._any or any(
            family == own and address & mask == value for own, mask, value in self._prefixes
        )


def _connection(
    protocol: str, src: tuple[str, int], dst: tuple[str, int], direction: str | None = None
) -> Select:
    number = int(protocol) if protocol.isdecimal() else names.protocol_number(protocol)
    if number is None:
        raise ControlError(f"unknown protocol {protocol}")
    try:
        addresses = [ipaddress.ip_address(address) for address, _ in (src, dst)]
    except ValueError as error:
        raise ControlError(str(error)) from None
    ends = int(addresses[0]), src[1], int(addresses[1]), dst[1]
    return lambda _, __, side: (
        side.before[:2] == (addresses[0].version, number)
        and direction in (None, "in" if side.inbound else "out")
        and ends in (side.before[2:6], side.after[2:6])
    )


def _clues(connection: Json | None) -> set[bytes]:
    if connection is None:
        return set()
    address = ipaddress.ip_address(connection["src"][0])
    return {clue_of(address.version, int(address))}


def _all(tests: list[Select]) -> Select | None:
    def select(slot: int, record: Record, side: Side) -> bool:
        return all(test(slot, record, side) for test in tests)

    return select if len(tests) > 1 else tests[0] if tests else None
