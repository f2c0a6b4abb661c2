"""Requests that list and kill states and source nodes."""

from __future__ import annotations

import ipaddress
from collections.abc import Iterator, Sequence
from dataclasses import asdict

from p4pf.compiler import names
from p4pf.compiler.addresses import Family, format_ip
from p4pf.compiler.evaluator.flow import Flow
from p4pf.compiler.rules import Action
from p4pf.controller.control.context import Call, Context
from p4pf.controller.control.protocol import Json
from p4pf.controller.errors import ControlError
from p4pf.controller.state import listing
from p4pf.controller.state.keys import clue_of
from p4pf.controller.state.session import Side
from p4pf.controller.state.table import Select
from p4pf.controller.state.view import SourceNode, State
from p4pf.controller.state.view import state_id as id_of
from p4pf.p4src.generated.layout import Flag, Record

_MOST_CLUES = 16


class StateOps:
    def __init__(self, firewall: Context) -> None:
        self._firewall = firewall
        self._states = firewall.states

    async def states(
        self,
        call: Call,
        *,
        interface: str | None = None,
        connection: Json | None = None,
        brief: bool = False,
        dialect: str | None = None,
    ) -> list[Json | str]:
        """`brief` gives only each state's "text". `dialect` is the pf whose meaning the others have."""
        firewall, select = self._firewall, _all(list(self._tests(interface, connection, dialect)))

        def show(state: State) -> Json | str:
            if brief:
                return listing.headline(state, firewall.rules.config)
            return listing.describe(state, firewall.rules.config, firewall.switch.clock.now) | creator

        creator = {"creator": firewall.hostid}
        return await self._states.list(show, select, _clues(connection))

    async def flush_states(
        self, call: Call, *, interface: str | None = None, dialect: str | None = None
    ) -> int:
        if interface is None:
            return await self._states.kill()
        return await self.kill_states(call, interface=interface, dialect=dialect)

    async def kill_states(
        self,
        call: Call,
        *,
        interface: str | None = None,
        connection: Json | None = None,
        src: Sequence[str] | None = None,
        dst: Sequence[str] | None = None,
        nat: Sequence[str] | None = None,
        gateway: Sequence[str] | None = None,
        label: str | None = None,
        state_id: int | None = None,
        creator: int = 0,
        dialect: str | None = None,
    ) -> int:
        tests = list(self._tests(None, connection, dialect))
        sources, destinations, inside = _Networks(src), _Networks(dst), _Networks(nat)
        if src is not None or dst is not None:
            tests.append(_between(sources, destinations, self._is_classic(dialect)))
        if nat is not None:
            tests.append(lambda _, __, side: inside.hold(_inner(side).family, _inner(side).src))
        if gateway is not None:
            tests.append(self._through(_Networks(gateway)))
        if label is not None:
            tests.append(self._labelled(label, call))
        if state_id is not None:
            ours = creator in (0, int(self._firewall.hostid, 16))
            tests.append(lambda *state: ours and id_of(*state) == state_id)
        spared: set[int] = set()
        if interface is not None:
            tests.append(self._on(interface, dialect, spared))
        if not tests:
            raise ControlError("say which states to kill")
        clues = sources.clues, destinations.clues, inside.clues, _clues(connection)
        killed = await self._states.kill(
            _all(tests), max(clues, key=lambda each: min(map(len, each), default=0))
        )
        if spared:
            call.note(f"{len(spared)} floating states are not bound to {interface}; -M ends those too")
        return killed

    async def sources(self, call: Call) -> list[Json]:
        return [self._describe_source(node) for node in self._states.sources()]

    async def kill_sources(
        self, call: Call, *, src: Sequence[str] | None = None, dst: Sequence[str] | None = None
    ) -> int:
        sources, targets = _Networks(src), _Networks(dst)
        return self._states.kill_sources(
            lambda node: (
                sources.hold(node.family, node.address)
                and targets.hold(self._sticky_family(node), node.sticky_address or 0)
            )
        )

    def _is_classic(self, dialect: str | None) -> bool:
        return (dialect or self._firewall.rules.config.main.dialect.value) != "modern"

    def _tests(self, interface: str | None, connection: Json | None, dialect: str | None) -> Iterator[Select]:
        if interface is not None:
            yield self._on(interface, dialect, set())
        if connection is not None:
            yield _connection(**connection)

    def _on(self, interface: str, dialect: str | None, spared: set[int]) -> Select:
        """OpenBSD has a floating state on `all`, and FreeBSD also on the interface where it began."""
        ids, classic = self._firewall.interface_ids(interface), self._is_classic(dialect)

        def select(slot: int, record: Record, side: Side) -> bool:
            bound = Flag.BOUND in side.policy.flags
            if interface == "all":
                return classic or not bound
            if side.policy.iface in ids and not (bound or classic):
                spared.add(id_of(slot, record, side))
                return False
            return side.policy.iface in ids

        return select

    def _through(self, gateways: _Networks) -> Select:
        """A session that follows the routes has the address of zeros for its gateway."""
        config = self._firewall.rules.config
        return lambda _, record, side: any(
            gateways.hold(side.before.family, hop) for hop in listing.gateways(record, config).values() or [0]
        )

    def _labelled(self, label: str, call: Call) -> Select:
        """On the rule that created the state, or on a `match` rule that applied to it."""
        registry = self._firewall.rules.config.registry
        rules = {
            own: ref.rule
            for own in registry.taken
            if (ref := registry.rule(own)) and label in listing.labels_of(ref.rule)
        }
        if all(rule.anchor or rule.action is Action.BLOCK for rule in rules.values()):
            call.note(f"no rule that creates states has the label {label}")
        return lambda _, __, side: (
            side.policy.rule in rules or any(own in rules for own in registry.members(side.policy.matches))
        )

    def _sticky_family(self, node: SourceNode) -> Family:
        ref = None if node.rule is None else self._firewall.rules.rule_of(node.rule)
        return (ref and ref.rule.af_to) or Family(node.family)

    def _describe_source(self, node: SourceNode) -> Json:
        family = Family(node.family)
        ref = None if node.rule is None else self._firewall.rules.rule_of(node.rule)
        new = self._sticky_family(node)
        return asdict(node) | {
            "address": format_ip(family, node.address),
            "sticky_address": None if node.sticky_address is None else format_ip(new, node.sticky_address),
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


def _inner(side: Side) -> Flow:
    """A state's tuple on the firewall's side of its interface."""
    return side.after if side.inbound else side.before


def _between(sources: _Networks, destinations: _Networks, classic: bool) -> Select:
    """OpenBSD goes by the tuple before translation, and FreeBSD by the one on the wire."""
    return lambda _, __, side: any(
        sources.hold(flow.family, flow.src) and destinations.hold(flow.family, flow.dst)
        for flow in ((side.before, side.after) if classic and not side.inbound else (side.before,))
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
    flow = addresses[0].version, number, *ends

    def select(_: int, __: Record, side: Side) -> bool:
        # A state of af-to stands for both passes.
        own = direction in (None, "in" if side.inbound else "out") or side.before.family != side.after.family
        return own and flow in (side.before[:6], side.after[:6])

    return select


def _clues(connection: Json | None) -> set[bytes]:
    if connection is None:
        return set()
    address = ipaddress.ip_address(connection["src"][0])
    return {clue_of(address.version, int(address))}


def _all(tests: list[Select]) -> Select | None:
    def select(slot: int, record: Record, side: Side) -> bool:
        return all(test(slot, record, side) for test in tests)

    return select if len(tests) > 1 else tests[0] if tests else None
