"""Versions of one network: which interface became which, and what differs that no first packet shows."""

from collections.abc import Iterator
from dataclasses import fields, replace

from p4pf.compiler.analysis.definitions import Remark
from p4pf.compiler.analysis.probes import interface_name
from p4pf.compiler.diagnostics import ConfigError
from p4pf.compiler.network import MAX_INTERFACES, Interface, Network, Route

_THROUGH_PACKETS = ("addresses", "peers", "groups")
_NOT_COMPARED = ("name", "id", "parent", "mac_is_set", "members", *_THROUGH_PACKETS)
"""Any other field of `Interface` is compared by its value. A VLAN interface has its parent's `port`."""


def aligned(old: Network, new: Network) -> Network:
    """`old` with the ids of `new`. Interfaces pair up by name or, failing that, by port and VLAN."""
    taken = {each.id for each in new.interfaces}
    spare = (number for number in range(1, MAX_INTERFACES + 1) if number not in taken)
    newcomers = {(each.port, each.vlan): each for each in new.links.values() if not old.interface(each.name)}
    moved: dict[int, Interface] = {}
    for each in old.interfaces:
        twin = new.interface(each.name) or newcomers.pop((each.port, each.vlan), None)
        if (number := twin.id if twin else next(spare, None)) is None:
            raise ConfigError.of_file(
                "--net-a", f"the two networks have over {MAX_INTERFACES} interfaces in all"
            )
        moved[each.id] = replace(each, id=number)
    return replace(
        old,
        interfaces=tuple(moved.values()),
        routes=tuple(replace(each, interface=moved[each.interface.id]) for each in old.routes),
        other_routes=tuple(replace(each, interface=moved[each.interface.id]) for each in old.other_routes),
        neighbors=tuple(replace(each, interface=moved[each.interface.id]) for each in old.neighbors),
    )


def alike(old: Network, new: Network) -> bool:
    """But for the order of things, and for the hosts, which only labs read."""
    return old is new or (
        (set(old.interfaces), {*old.routes, *old.other_routes}, _host(old))
        == (set(new.interfaces), {*new.routes, *new.other_routes}, _host(new))
    )


def other_paths(network: Network) -> Iterator[Network]:
    """The network as it is for the flows that take the second path of each multipath route, and so on."""

    def turned(route: Route, turn: int) -> Route:
        link = network.interface(route.names[turn % len(route.names)]) or route.interface
        return replace(route, interface=link, others=tuple(name for name in route.names if name != link.name))

    tables = network.routes, network.other_routes
    for turn in range(1, max((len(route.names) for routes in tables for route in routes), default=1)):
        main, others = (tuple(turned(route, turn) for route in routes) for routes in tables)
        yield replace(network, routes=main, other_routes=others)


def differences(old: Network, new: Network) -> Iterator[Remark]:
    for network, other, verb in ((old, new, "is gone"), (new, old, "is new")):
        for each in network.interfaces:
            if not other.by_id(each.id):
                unseen = ": the packets that arrive on it are not compared" * (each.port is not None)
                yield Remark(f"interface {each.name} {verb}{unseen}", counts=bool(unseen))
    for each in old.interfaces:
        if twin := new.by_id(each.id):
            yield from _interface(each, twin)
    for bridge in sorted(old.bridges.keys() | new.bridges.keys()):
        before, after = (each.bridges.get(bridge, ()) for each in (old, new))
        if {each.id for each in before} != {each.id for each in after}:
            name = interface_name(new if bridge in new.bridges else old, bridge)
            lists = [", ".join(each.name for each in members) or "none" for members in (before, after)]
            yield Remark(f"`members` of {name} goes from {lists[0]} to {lists[1]}", counts=True)
    for table in sorted({each.rtable for each in (*old.other_routes, *new.other_routes)}):
        if _table(old, table) != _table(new, table):
            yield Remark(f"routing table {table} differs", counts=True)
    if _host(old) != _host(new):
        yield Remark("`[self]` differs: the firewall's own host is attached in another way", counts=True)
    if _neighbors(old) != _neighbors(new):
        yield Remark("`[neighbors]` differs", counts=True)
    if _multipath(old) != _multipath(new):
        yield Remark("multipath routes differ, and only the first path of each is compared", counts=True)


def _interface(old: Interface, new: Interface) -> Iterator[Remark]:
    if old.name != new.name:
        yield Remark(f"{old.name} is taken to have become {new.name}, which has its port")
    for name in (each.name for each in fields(Interface) if each.name not in _NOT_COMPARED):
        before, after = _shown(old, name), _shown(new, name)
        if before != after:
            yield Remark(f"`{name}` of {new.name} goes from {before} to {after}", counts=True)
    if changed := [name for name in _THROUGH_PACKETS if set(getattr(old, name)) != set(getattr(new, name))]:
        yield Remark(
            f"{new.name} has other {' and '.join(changed)}: only what these rules make of that is compared"
        )


def _shown(interface: Interface, name: str) -> str:
    if name == "mac":
        return interface.mac.hex(":") if interface.mac_is_set else "none"
    if name == "forwards":
        return " and ".join(f"IPv{family}" for family in sorted(interface.forwards)) or "none"
    value = getattr(interface, name)
    return "none" if value is None else str(value)


def _host(network: Network) -> object:
    return network.own_host, network.per_link, network.guarded


def _table(network: Network, number: int) -> object:
    routes = (each for each in network.other_routes if each.rtable == number)
    return {(each.prefix, each.interface.id, each.gateway, frozenset(each.others)) for each in routes}


def _neighbors(network: Network) -> object:
    return {(each.interface.id, each.address, each.mac) for each in network.neighbors}


def _multipath(network: Network) -> object:
    return {each.prefix: set(each.others) for each in network.routes if each.others}
