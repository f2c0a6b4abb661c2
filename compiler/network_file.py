"""Loads net.toml into a `Network`, reporting every mistake in it."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from ipaddress import ip_address, ip_interface, ip_network
from os import PathLike

from p4pf.compiler.diagnostics import ConfigError, Diagnostic, Position
from p4pf.compiler.network import (
    DEFAULT_MTU,
    MAX_INTERFACES,
    MAX_MTU,
    MAX_RTABLE,
    MIN_IPV6_MTU,
    MIN_MTU,
    NO_MAC,
    Address,
    Host,
    Interface,
    Neighbor,
    Network,
    OwnHost,
    Prefix,
    Route,
    default_mac,
    is_scoped,
)
from p4pf.compiler.network_bridges import bridged
from p4pf.compiler.network_values import (
    parse_address,
    parse_device,
    parse_family,
    parse_interface_address,
    parse_mac,
    parse_name,
    parse_prefix,
)
from p4pf.compiler.text import decode
from p4pf.compiler.toml_reader import Document, Section, suggestion
from p4pf.p4src.generated.layout import CPU_PORT, IFACE_SELF

FORMAT_VERSION = 1
MAX_FILE_BYTES = 1 << 20
_LOOPBACK_ADDRESSES = (ip_interface("127.0.0.1/8"), ip_interface("::1/128"))

Previous = Network | Mapping[str, int] | None


def load_network(path: str | PathLike[str]) -> Network:
    """Raises ConfigError."""
    try:
        with open(path, "rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise ConfigError.of_file(path, f"cannot read it: {error.strerror}") from None
    if len(data) > MAX_FILE_BYTES:
        raise ConfigError.of_file(path, f"larger than the limit of {MAX_FILE_BYTES} bytes")
    return parse_network(data, str(path))


def parse_network(text: str | bytes, file: str = "net.toml", previous: Previous = None) -> Network:
    """Interfaces keep the ids they have in `previous`. An empty text gives a network with only lo0."""
    document = Document(decode(text if isinstance(text, bytes) else text.encode(errors="replace")))
    top = document.parse()
    top.allow("version", "interfaces", "routes", "neighbors", "hosts", "self")
    if top.get("version", int) not in (None, FORMAT_VERSION):
        top.refuse("version", f"this p4pf reads version {FORMAT_VERSION} of net.toml")
    own = top.table("self")
    own.allow("port", "device", "mac", "per_link", "linux")
    linux, twins = bool(own.get("linux", bool)), bool(own.get("per_link", bool))
    interfaces = _interfaces(top.table("interfaces"), previous, linux)
    # A broken interface would make every route and host on it look wrong too.
    if not document.mistakes:
        network = _complete(top, interfaces, linux)
        if linux or twins:
            network = replace(network, per_link=True, guarded=not twins)
        elif "self" in top.values:
            network = replace(network, own_host=_own_host(own, network))
        if not document.mistakes:
            return network
    ordered = sorted(document.mistakes, key=lambda mistake: mistake[0] or 0)
    raise ConfigError(Diagnostic(Position(file, line), cause) for line, cause in ordered)


def _complete(top: Section, interfaces: tuple[Interface, ...], linux: bool) -> Network:
    """What `linux` has needs no checks, and lists its connected routes too."""
    links = Network(interfaces, () if linux else _connected(top.table("interfaces"), interfaces))
    main, others = _routes(top.table("routes"), links, linux)
    network = _with_egress(Network(interfaces, links.routes + main, other_routes=others))
    links = Network(network.interfaces, network.routes[: len(links.routes)])
    network = replace(network, neighbors=_neighbors(top.table("neighbors"), links, linux))
    return replace(network, hosts=_hosts(top.table("hosts"), network))


def _own_host(section: Section, network: Network) -> OwnHost:
    if "port" not in section.values:
        section.refuse(None, "the firewall's own host needs a `port`")
    link = Interface(
        name="self",
        id=IFACE_SELF,
        mac=default_mac("self"),
        port=section.number("port", 0, CPU_PORT - 1),
        device=section.one("device", parse_device),
        # Whatever arrives on any link must fit.
        mtu=max([DEFAULT_MTU, *(each.mtu for each in network.ports.values())]),
    )
    holders = {claim: each.name for each in network.interfaces for _, claim in _claims(each)}
    for key, claim in _claims(link):
        if claim in holders:
            section.refuse(key, f"{claim} already belongs to {holders[claim]}")
    return OwnHost(link, section.one("mac", parse_mac) or default_mac("host self"))


def _interfaces(table: Section, previous: Previous, linux: bool) -> tuple[Interface, ...]:
    if "lo0" not in table.values:
        table = replace(table, values={**table.values, "lo0": {}})
    if len(table.values) > MAX_INTERFACES:
        table.refuse(None, f"more than {MAX_INTERFACES} interfaces, counting lo0")
        return ()
    ids = _assign_ids(list(table.values), previous)
    sections = list(table.tables())
    plain = {section.name: _interface(section, ids[section.name], linux) for section in sections}
    interfaces = bridged(sections, [_inherit(section, plain) for section in sections], linux)
    if not linux:
        _check_distinct(sections, interfaces)
    return interfaces


def _assign_ids(names: list[str], previous: Previous) -> dict[str, int]:
    old = {each.name: each.id for each in previous.interfaces} if isinstance(previous, Network) else previous
    old = old or {}
    kept = {name: old[name] for name in names if name in old}
    # States may still carry the id of a removed interface, so those are handed out last.
    free = set(range(1, MAX_INTERFACES + 1)) - set(kept.values())
    fresh = iter(sorted(free, key=lambda number: (number in old.values(), number)))
    return {name: kept.get(name) or next(fresh) for name in names}


def _interface(section: Section, interface_id: int, linux: bool) -> Interface:
    keys = "port", "device", "mac", "mtu", "addresses", "peer", "groups", "parent", "vlan", "members"
    section.allow(*keys, *("forwards",) * linux)
    name = section.name
    if not linux:
        section.convert(name, name, parse_name)
    addresses = section.many("addresses", ip_interface if linux else parse_interface_address)
    return Interface(
        name=name,
        id=interface_id,
        mac=section.one("mac", parse_mac) or (NO_MAC if linux else default_mac(name)),
        port=section.number("port", 0, CPU_PORT - 1),
        device=section.one("device", parse_device),
        mtu=section.number("mtu", MIN_MTU, MAX_MTU) or DEFAULT_MTU,
        addresses=_LOOPBACK_ADDRESSES if name == "lo0" and "addresses" not in section.values else addresses,
        peers=section.many("peer", ip_address if linux else parse_address),
        groups=tuple(dict.fromkeys([*_automatic_groups(section), *section.many("groups", parse_name)])),
        parent=section.get("parent", str),
        vlan=section.number("vlan", 1, 4094),
        mac_is_set=linux or "mac" in section.values,
        forwards=section.many("forwards", parse_family) if "forwards" in section.values else (4, 6),
        members=section.many("members", str) if "members" in section.values else None,
    )


def _automatic_groups(section: Section) -> list[str]:
    """The kernel puts an interface in the group named after its driver: em0 in `em`."""
    groups = ["vlan"] if "vlan" in section.values else []
    driver = section.name.rstrip("0123456789")
    return [*groups, driver] if driver != section.name and "." not in driver else groups


def _inherit(section: Section, plain: dict[str, Interface]) -> Interface:
    """A VLAN interface takes its parent's port, and its MAC address and MTU unless it has its own."""
    interface, keys = plain[section.name], section.values
    if "parent" not in keys and "vlan" not in keys:
        if "device" in keys and "port" not in keys:
            section.refuse("device", "`device` needs a `port`")
        return interface
    if "parent" not in keys or "vlan" not in keys:
        section.refuse(None, "a VLAN interface needs both `parent` and `vlan`")
    for key in ("port", "device"):
        if key in keys:
            section.refuse(key, f"a VLAN interface uses its parent's {key}; remove `{key}`")
    if interface.parent is None:
        return interface
    parent = plain.get(interface.parent)
    if parent is None:
        section.refuse("parent", _unknown_interface(interface.parent, plain))
        return interface
    if parent.parent is not None:
        section.refuse("parent", f"{parent.name} is itself a VLAN interface; stacked tags are not supported")
    if "mtu" in keys and interface.mtu > parent.mtu:
        section.refuse("mtu", f"`mtu` is larger than the {parent.mtu} of {parent.name}")
    if "mac" not in keys:
        interface = replace(interface, mac=parent.mac, mac_is_set=parent.mac_is_set)
    return replace(interface, port=parent.port, mtu=interface.mtu if "mtu" in keys else parent.mtu)


def _unknown_interface(name: str, known: Iterable[str]) -> str:
    return f"there is no interface `{name}`{suggestion(name, list(known))}"


def _check_distinct(sections: list[Section], interfaces: tuple[Interface, ...]) -> None:
    holders: dict[str, str] = {}
    names = {each.name for each in interfaces}
    for section, interface in zip(sections, interfaces, strict=True):
        for key, claim in _claims(interface):
            if holders.setdefault(claim, interface.name) != interface.name:
                section.refuse(key, f"{claim} already belongs to {holders[claim]}")
        for group in interface.groups:
            if group in names and group not in _automatic_groups(section):
                section.refuse("groups", f"`{group}` is an interface, so it cannot be a group too")
        if interface.mtu < MIN_IPV6_MTU and any(own.version == 6 for own in interface.addresses):
            section.refuse("mtu", f"IPv6 needs an `mtu` of at least {MIN_IPV6_MTU}")


def _claims(interface: Interface) -> list[tuple[str, str]]:
    """What no two interfaces may share, each with its key."""
    claims = [("addresses", f"address {own.ip}") for own in interface.addresses if not is_scoped(own.ip)]
    if interface.vlan is not None:
        claims.append(("vlan", f"VLAN {interface.vlan} on {interface.parent}"))
    elif interface.port is not None and interface.parent is None:
        claims.append(("port", f"port {interface.port}"))
    if interface.device is not None:
        claims.append(("device", f"device {interface.device}"))
    return claims


def _connected(table: Section, interfaces: tuple[Interface, ...]) -> tuple[Route, ...]:
    routes: dict[Prefix, Route] = {}
    # A network that a portless interface shares is reached by the one that can carry packets.
    for interface in sorted(interfaces, key=lambda each: not each.carries):
        for prefix in interface.select("network"):
            holder = routes.setdefault(prefix, Route(prefix, interface)).interface
            if holder is not interface and interface.carries:
                cause = f"network {prefix} is already on {holder.name}"
                table.table(interface.name).refuse("addresses", cause)
    # Two uplinks from one provider may share a peer; the first gets the route.
    for interface in interfaces:
        for prefix in (ip_network(peer) for peer in interface.peers if not is_scoped(peer)):
            routes.setdefault(prefix, Route(prefix, interface))
    return tuple(routes.values())


def _locate(text: str, links: Network) -> tuple[Interface, Address]:
    """Finds the link of a neighbor written `address` or `address%interface`."""
    written, scoped, scope = text.partition("%")
    address = parse_address(written)
    if (owner := links.owner(address)) and (not is_scoped(address) or owner.name == scope):
        raise ValueError(f"{address} is the firewall's own address on {owner.name}")
    if scoped:
        if interface := links.interface(scope):
            return interface, address
        raise ValueError(_unknown_interface(scope, (each.name for each in links.interfaces)))
    if is_scoped(address):
        raise ValueError(f"{address} is link-local; name its interface, as in {address}%wan")
    if route := links.route(address):
        return route.interface, address
    raise ValueError(f"{address} is unreachable: it is on no interface's network")


def _routes(table: Section, links: Network, linux: bool) -> tuple[tuple[Route, ...], tuple[Route, ...]]:
    """Those of `[routes]`, and those of each `[routes.N]`."""
    numbered = [key for key, value in table.values.items() if key.isdecimal() and isinstance(value, dict)]
    plain = replace(table, values={key: value for key, value in table.values.items() if key not in numbered})
    others: list[Route] = []
    for key in numbered:
        if key in map(str, range(1, MAX_RTABLE + 1)):
            others += _static(table.table(key), links, linux, int(key))
        else:
            table.refuse(key, f"a routing table has a number from 1 to {MAX_RTABLE}; `[routes]` is table 0")
    return _static(plain, links, linux), tuple(others)


def _static(table: Section, links: Network, linux: bool, rtable: int = 0) -> tuple[Route, ...]:
    def next_hop(text: str) -> tuple[Interface, Address | None]:
        written, _, scope = text.partition("%")
        if interface := links.interface(text):
            return interface, None
        if linux and (interface := links.interface(scope)):
            return interface, ip_address(written)
        if text[:1].isalpha() and ":" not in text:
            raise ValueError(_unknown_interface(text, (each.name for each in links.interfaces)))
        return _locate(text, links)

    connected = () if rtable else links.routes
    routes = {route.prefix: route for route in connected}
    for key in table.values:
        prefix = table.convert(key, key, parse_prefix)
        if prefix is None or not (hops := table.many(key, next_hop)):
            if table.values[key] == []:
                table.refuse(key, f"{key} needs a gateway or an interface")
            continue
        interface, gateway = hops[0]
        if len(hops) > 1 and not linux:
            table.refuse(
                key, "only a host of its own shares a route among gateways; add it there, with `per_link`"
            )
        elif not linux and links.home(interface.id) != interface.id:
            table.refuse(key, f"{interface.name} is a member of a bridge; name the bridge")
        elif gateway is not None and gateway.version != prefix.version:
            table.refuse(key, f"{prefix} needs an IPv{prefix.version} gateway")
        elif prefix in routes:
            table.refuse(key, f"{prefix} is already reached through {routes[prefix].interface.name}")
        else:
            others = tuple(each.name for each, _ in hops[1:])
            routes[prefix] = Route(prefix, interface, gateway, others, rtable)
    return tuple(routes.values())[len(connected) :]


def _with_egress(network: Network) -> Network:
    outward = {name for route in network.routes if route.prefix.prefixlen == 0 for name in route.names} - {
        "lo0"
    }
    joining = (each for each in network.interfaces if each.name in outward and "egress" not in each.groups)
    return network.with_interfaces(replace(each, groups=(*each.groups, "egress")) for each in joining)


def _neighbors(table: Section, links: Network, linux: bool) -> tuple[Neighbor, ...]:
    neighbors: dict[tuple[Interface, Address], Neighbor] = {}
    for key in table.values:
        if isinstance(table.values[key], dict):
            table.refuse(key, 'put the address in quotes, as in "10.0.0.2" = "02:00:00:00:01:02"')
            continue
        place = table.convert(key, key, lambda text: _locate(text, links))
        mac = table.one(key, parse_mac)
        if place in neighbors:
            table.refuse(key, f"{key} is listed twice")
        elif place and not linux and links.home(place[0].id) != place[0].id:
            table.refuse(key, f"{place[0].name} is a member of a bridge; name the bridge")
        elif place and mac:
            neighbors[place] = Neighbor(*place, mac)
    return tuple(neighbors.values())


def _hosts(table: Section, network: Network) -> tuple[Host, ...]:
    hosts = []
    holders = {own.ip: each.name for each in network.interfaces for own in each.addresses}
    for section in table.tables():
        if (host := _host(section, network)) is None:
            continue
        for own in host.addresses:
            if own.ip in holders and not is_scoped(own.ip):
                section.refuse("addresses", f"address {own.ip} already belongs to {holders[own.ip]}")
            holders.setdefault(own.ip, host.name)
        hosts.append(host)
    return tuple(hosts)


def _host(section: Section, network: Network) -> Host | None:
    section.allow("on", "addresses", "mac")
    section.convert(section.name, section.name, parse_name)
    addresses = section.many("addresses", parse_interface_address)
    mac = section.one("mac", parse_mac)
    if "on" not in section.values:
        section.refuse(None, "a host needs `on`, the interface whose link it is on")
    if (on := section.get("on", str)) is None:
        return None
    interface = network.interface(on)
    if interface is None:
        section.refuse("on", _unknown_interface(on, (each.name for each in network.interfaces)))
    elif interface.members is not None:
        section.refuse("on", f"{on} is a bridge; name one of its members")
    elif interface.port is None:
        section.refuse("on", f"{on} has no `port`, so no host can be on it")
    # The firewall never asks for a listed neighbor, so the host must have the listed MAC address.
    own = {each.ip for each in addresses}
    link = interface and network.home(interface.id)
    listed = (each.mac for each in network.neighbors if each.interface.id == link and each.address in own)
    return Host(section.name, on, mac or next(listed, default_mac(f"host {section.name}")), addresses)
