"""Fills in whatever the rule set names and the system files do not say."""

import contextlib
import copy
import itertools
import re
from collections.abc import Iterator, Sequence
from ipaddress import ip_address, ip_interface, ip_network

from p4pf.cli.starter.draft import DEFAULT_ROUTES, Draft, DraftInterface
from p4pf.cli.starter.hints import Hints
from p4pf.compiler.network import Address, InterfaceAddress, Prefix, is_scoped
from p4pf.compiler.network_values import parse_interface_address, parse_name
from p4pf.compiler.syntax.context import InterfaceUse

# A name without a number is a group. For these, the kernel's own, one member stands in.
_DRIVERS = re.compile(r"bridge|carp|enc|epair|gif|gre|lagg|pflog|pfsync|ppp|pppoe|s?vlan|tap|tun|vether|wg")
_PORTLESS = re.compile(r"(lo|pflog|pfsync|pflow|enc|carp)\d+")
_HOST_PORT = re.compile(r"(vether|vport)\d+")  # by these, OpenBSD itself is on a bridge
_BUILT_IN = ("self", "any", "all", "egress", "lo", "lo0")
_OUTSIDE = {4: ip_network("198.51.100.0/24"), 6: ip_network("2001:db8:ffff::/64")}
_REMOTE = {4: ip_interface("203.0.113.7/32"), 6: ip_interface("2001:db8:fffe::7/128")}


def completed(system: Draft, uses: Sequence[InterfaceUse], hints: Hints) -> str:
    draft = copy.deepcopy(system)
    _settle_bridges(draft, uses)
    for name in dict.fromkeys(use.name for use in uses):
        _cover(draft, name)
    _settle_vlans(draft)
    _drop_clashes(draft)
    outside = _choose_outside(draft, hints)
    if all(each is outside for each in _linked(draft)) and len(outside.members) < 2:
        draft.interface("lan" if outside.name != "lan" else "lan0")
    for interface in draft.interfaces.values():
        interface.groups = [each for each in interface.groups if each not in draft.interfaces]
    _assign_addresses(draft, uses, hints, outside)
    _settle_routes(draft, hints, outside)
    _assign_ports(draft)
    _add_hosts(draft, hints, outside)
    return draft.text()


def _answers_to(interface: DraftInterface, name: str) -> bool:
    automatic = (interface.name, interface.name.rstrip("0123456789"), "vlan" if interface.vlan else None)
    return name in automatic or name in interface.groups


def _cover(draft: Draft, name: str) -> None:
    if name in _BUILT_IN or any(_answers_to(each, name) for each in draft.interfaces.values()):
        return
    try:
        draft.interface(parse_name(f"{name}0" if _DRIVERS.fullmatch(name) else name))
    except ValueError as error:
        draft.notes.append(str(error))


def _settle_bridges(draft: Draft, uses: Sequence[InterfaceUse]) -> None:
    named = {each.name: each.members for each in draft.interfaces.values() if each.members}
    taken = set(named)
    for bridge in map(draft.interface, named):
        bridge.members, bridge.parent, bridge.vlan = [], None, None
        for name in named[bridge.name]:
            if name in taken or _PORTLESS.fullmatch(name):
                continue
            taken.add(name)
            member = draft.interface(name)
            if _HOST_PORT.fullmatch(name):
                draft.notes.append(
                    f"{name} is a name for {bridge.name} here, so its rules apply on every member"
                )
                bridge.groups += [name, *member.groups]
                del draft.interfaces[name]
            elif any(use.role == "address" and _answers_to(member, use.name) for use in uses):
                cause = "the rules use its addresses, and only the bridge can have any"
                draft.notes.append(f"left {name} out of {bridge.name}: {cause}")
                continue
            else:
                bridge.members.append(name)
            _hand_over(draft, member, bridge)
        for name in bridge.members:
            draft.interface(name).mtu = bridge.mtu


def _hand_over(draft: Draft, member: DraftInterface, bridge: DraftInterface) -> None:
    bridge.addresses += [each for each in member.addresses if each not in bridge.addresses]
    bridge.leased |= member.leased
    bridge.mtu = bridge.mtu or member.mtu
    member.addresses, member.leased, member.peers = [], set(), []
    member.origin = member.origin or bridge.origin
    for routes in draft.all_routes().values():
        for prefix, gateway in routes.items():
            if gateway.endswith(f"%{member.name}"):
                routes[prefix] = gateway.removesuffix(member.name) + bridge.name


def _settle_vlans(draft: Draft) -> None:
    tags = set()
    for interface in list(draft.interfaces.values()):
        dotted = re.fullmatch(r"([^.]+)\.([1-9]\d{0,3})", interface.name)
        if dotted and not interface.parent and int(dotted[2]) < 4095:
            interface.parent, interface.vlan = dotted[1], int(dotted[2])
        parent = draft.interface(interface.parent) if interface.parent and interface.vlan else None
        # Any other VLAN, stacked, repeated or to do with a bridge, stands on a port of its own.
        if (
            parent
            and not (parent.vlan or parent.members)
            and draft.home(parent) is parent
            and draft.home(interface) is interface
            and parent in _linked(draft)
            and (parent.name, interface.vlan) not in tags
        ):
            tags.add((parent.name, interface.vlan))
            parent.origin = parent.origin or interface.origin
            if interface.mtu and interface.mtu > (parent.mtu or 1500):
                parent.mtu = interface.mtu
        else:
            interface.parent = interface.vlan = None


def _linked(draft: Draft) -> list[DraftInterface]:
    return [each for each in draft.interfaces.values() if not _PORTLESS.fullmatch(each.name)]


def _link_of(draft: Draft, gateway: str) -> DraftInterface | None:
    address, _, scope = gateway.partition("%")
    if scope or is_scoped(ip_address(address)):
        return draft.interfaces.get(scope)
    return next((each for each in _linked(draft) if each.reaches(ip_address(address))), None)


def _choose_outside(draft: Draft, hints: Hints) -> DraftInterface:
    linked = _linked(draft)
    candidates = itertools.chain(
        (
            _link_of(draft, draft.routes[prefix])
            for prefix in DEFAULT_ROUTES.values()
            if prefix in draft.routes
        ),
        (each for each in linked if 4 in each.leased),
        (each for name in hints.outside for each in linked if _answers_to(each, name)),
        (each for each in linked if len(each.members) == len(linked) - 1 > 1),
    )
    return draft.home(next(filter(None, candidates), None) or draft.interface("wan"))


def _assign_addresses(
    draft: Draft, uses: Sequence[InterfaceUse], hints: Hints, outside: DraftInterface
) -> None:
    for interface in [outside, *(each for each in draft.interfaces.values() if each is not outside)]:
        own_uses = [use for use in uses if _answers_to(interface, use.name)]
        resolved = any(use.role == "address" for use in own_uses)
        versions = set(interface.leased)
        described = interface.origin or _PORTLESS.fullmatch(interface.name)
        if draft.home(interface) is not interface:
            continue
        is_uplink = interface is outside and not interface.members
        if not interface.addresses and (resolved or is_uplink or not described):
            versions |= {4, 6} if hints.ipv6 and not interface.origin else {4}
        for version in sorted(versions):
            if interface.name != "lo0" and not interface.has(version):
                networks = _candidate_networks(draft, interface, version, hints, outside)
                _make_up_address(draft, interface, networks, hints)
        if any("peer" in use.modifiers for use in own_uses) and not interface.peers:
            interface.peers += [each.ip for each in _neighbors(draft, interface)]


def _candidate_networks(
    draft: Draft, interface: DraftInterface, version: int, hints: Hints, outside: DraftInterface
) -> Iterator[Prefix]:
    if interface is outside:
        yield _OUTSIDE[version]
    if version == 4 and interface.name not in hints.outside:
        unplaced = [outside.name, None]
        yield from (network for name, network in hints.networks if name == interface.name)
        placed = {
            network for name, network in hints.networks if name in draft.interfaces and name not in unplaced
        }
        yield from (network for _, network in hints.networks if network not in placed)
    for number in itertools.count(1):
        yield ip_network(
            f"10.{number // 256}.{number % 256}.0/24" if version == 4 else f"2001:db8:{number}::/64"
        )


def _make_up_address(
    draft: Draft, interface: DraftInterface, networks: Iterator[Prefix], hints: Hints
) -> None:
    # A supernet such as 10.0.0.0/8 leaves room: the longer prefix wins.
    taken = [own.network for each in draft.interfaces.values() for own in each.addresses]
    network = next(each for each in networks if not any(other.network_address in each for other in taken))
    address = next((each for each in network.hosts() if each not in hints.machines), network[1])
    interface.addresses.append(ip_interface((address, network.prefixlen)))
    interface.guessed = True


def _own_addresses(draft: Draft) -> set[Address]:
    return {own.ip for each in draft.interfaces.values() for own in each.addresses}


def _neighbors(draft: Draft, interface: DraftInterface) -> list[InterfaceAddress]:
    """An address for another machine on the interface's link, in each family that has room for one."""
    taken = _own_addresses(draft) | {own.ip for _, addresses in draft.hosts.values() for own in addresses}
    found = {peer.version: ip_interface(peer) for peer in interface.peers}
    for own in interface.addresses:
        if not is_scoped(own.ip) and (free := next((a for a in own.network.hosts() if a not in taken), None)):
            found.setdefault(own.version, ip_interface((free, own.network.prefixlen)))
    return list(found.values())


def _settle_routes(draft: Draft, hints: Hints, outside: DraftInterface) -> None:
    connected = {own.network for each in draft.interfaces.values() for own in each.addresses}
    connected |= {ip_network(peer) for each in draft.interfaces.values() for peer in each.peers}
    for number, routes in draft.all_routes().items():
        for prefix, gateway in list(routes.items()):
            own = ip_address(gateway.partition("%")[0]) in _own_addresses(draft)
            if own or (prefix in connected and not number) or not _link_of(draft, gateway):
                draft.notes.append(f"left out the route to {prefix} through {gateway}: no interface fits it")
                del routes[prefix]
    _guess_default(draft, draft.routes, outside, "")
    for number, name in hints.tables.items():
        if not draft.tables.setdefault(number, {}):
            link = next((each for each in _linked(draft) if each.name == name), outside)
            _guess_default(draft, draft.tables[number], draft.home(link), f" of table {number}")


def _guess_default(draft: Draft, routes: dict[Prefix, str], link: DraftInterface, whose: str) -> None:
    for neighbor in _neighbors(draft, link):
        if DEFAULT_ROUTES[neighbor.version] not in routes:
            routes[DEFAULT_ROUTES[neighbor.version]] = str(neighbor.ip)
            draft.notes.append(f"The default route{whose} through {neighbor.ip} on {link.name} is a guess.")


def _drop_clashes(draft: Draft) -> None:
    """BSD lets interfaces share an address or a network, and net.toml does not."""
    linked = _linked(draft)
    holders: dict[Address | Prefix, str] = {}
    for interface in sorted(draft.interfaces.values(), key=lambda each: each not in linked):
        for own in [each for each in interface.addresses if not is_scoped(each.ip)]:
            claims: list[Address | Prefix] = [own.ip, own.network] if interface in linked else [own.ip]
            if others := {holders.get(claim, interface.name) for claim in claims} - {interface.name}:
                draft.notes.append(f"left {own} off {interface.name}: it clashes with {min(others)}")
                interface.addresses.remove(own)
            else:
                holders |= dict.fromkeys(claims, interface.name)


def _assign_ports(draft: Draft) -> None:
    for port, interface in enumerate(
        (each for each in _linked(draft) if not (each.parent or each.members)), 1
    ):
        interface.port = port


def _add_hosts(draft: Draft, hints: Hints, outside: DraftInterface) -> None:
    for gateway in dict.fromkeys(each for routes in draft.all_routes().values() for each in routes.values()):
        link, address = _link_of(draft, gateway), ip_address(gateway.partition("%")[0])
        assert link is not None
        _place(draft, "internet" if link is outside else f"{link.name}_router", link, address)
    if "internet" in draft.hosts:
        addresses = draft.hosts["internet"][1]
        remotes = (_REMOTE[version] for version in sorted({each.version for each in addresses}))
        addresses += [each for each in remotes if not _link_of(draft, str(each.ip))]
    for number, machine in enumerate(dict.fromkeys(hints.machines), 1):
        if link := _link_of(draft, str(machine)):
            _place(draft, f"server{number}", link, machine)
    for interface in _linked(draft):
        for neighbor in _neighbors(draft, interface) if interface is not outside else ():
            _place(draft, f"{interface.name}_host", interface, neighbor.ip)
    for bridge in (each for each in _linked(draft) if each.members):
        _add_member_hosts(draft, bridge, hints)


def _add_member_hosts(draft: Draft, bridge: DraftInterface, hints: Hints) -> None:
    """Moves a bridge's hosts to its members, and gives each of those one."""
    members = sorted(bridge.members, key=lambda name: name not in hints.outside)
    for name, (on, addresses) in draft.hosts.items():
        if on == bridge.name:
            draft.hosts[name] = members[0 if name == "internet" else -1], addresses
    made_up = ip_interface(f"172.31.{list(draft.interfaces).index(bridge.name) % 256}.1/24")
    for name in (each for each in members if all(on != each for on, _ in draft.hosts.values())):
        link = DraftInterface(name, addresses=bridge.addresses or [made_up])
        for neighbor in _neighbors(draft, link):
            _place(draft, f"{name}_host", link, neighbor.ip)


def _place(draft: Draft, name: str, link: DraftInterface, address: Address) -> None:
    taken = _own_addresses(draft) | {own.ip for _, addresses in draft.hosts.values() for own in addresses}
    if address in taken or address.is_loopback:
        return
    lengths = (own.network.prefixlen for own in link.addresses if address in own.network)
    length = 64 if is_scoped(address) else next(lengths, address.max_prefixlen)
    name = re.sub(r"\W", "_", name) if len(name) <= 15 else f"host{list(draft.interfaces).index(link.name)}"
    # A network's own address, or its broadcast address, gets no host.
    with contextlib.suppress(ValueError):
        own = parse_interface_address(f"{address}/{length}")
        draft.hosts.setdefault(name, (link.name, []))[1].append(own)
