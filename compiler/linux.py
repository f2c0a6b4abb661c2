"""A Linux machine's own network, or a namespace's, written as net.toml."""

import json
from collections.abc import Mapping
from itertools import accumulate

from p4pf.common import netlink
from p4pf.common.namespaces import network_of
from p4pf.compiler.network import MAX_INTERFACES, MAX_MTU, MIN_MTU, Network
from p4pf.compiler.network_file import FORMAT_VERSION, parse_network

NAME = "Linux's network"
"""For messages, in place of a file's."""


def this_network() -> Network:
    return parse_network(describe(), NAME)


def describe(
    namespace: str | None = None, ports: Mapping[str, int] | None = None, model: Network | None = None
) -> str:
    """`ports` are those of the guarded devices; by default, all that could be guarded get one.

    With a `model`, the namespace is the host behind that network's switch, and takes its groups.
    """
    with network_of(namespace):
        links, addresses, routes = netlink.links(), netlink.addresses(), netlink.routes()
        forwards = {link.number: netlink.forwards(link.name) for link in links}
    if ports is None:
        ports = {
            link.name: port
            for port, link in enumerate(links, 1)
            if link.can_be_guarded and port < MAX_INTERFACES
        }
    names = {link.number: "lo0" if link.is_loopback else link.name for link in links if link.name != "lo0"}
    numbered = {each.number for each in addresses}
    links = [
        link
        for link in links
        if link.number in names and (link.name in ports or link.is_bridge or link.number in numbered)
    ]
    # Bridges go first: without its bridge, a member would escape the rules that name that.
    links.sort(key=lambda link: (not link.is_loopback, not link.is_bridge, link.name not in ports))
    links = links[: MAX_INTERFACES - 1]
    names = {link.number: names[link.number] for link in links}

    tables: dict[str, Mapping[str, object]] = {"self": {"linux": True, "per_link": model is not None}}
    for link in links:
        own = [each for each in addresses if each.number == link.number]
        parent = names.get(link.parent or 0, "")
        is_tagged = link.name in ports and ports[link.name] == ports.get(parent)
        modelled = model and model.interface(names[link.number])
        members = [each.name for each in links if each.bridge == link.number and each.name in ports]
        tables[f"interfaces.{_quoted(names[link.number])}"] = {
            **({"parent": parent, "vlan": link.vlan} if is_tagged else {"port": ports.get(link.name)}),
            "members": members if link.is_bridge else None,
            "device": modelled.device if modelled and link.name in ports else None,
            "mac": link.mac.hex(":") if link.mac and any(link.mac) else None,
            "mtu": max(MIN_MTU, min(link.mtu, MAX_MTU)),
            "addresses": [each.own for each in own],
            "peer": [each.peer for each in own if each.peer] or None,
            "groups": [each for each in modelled.groups if each != "egress"] if modelled else _groups(link),
            "forwards": forwards.get(link.bridge or link.number, []),
        }
    tables["routes"] = _routes(routes.pop(netlink.MAIN), names)
    for number in _fitting(routes, len(addresses)):
        tables[f"routes.{number}"] = _routes(routes.pop(number), names)
    lines = [f"version = {FORMAT_VERSION}"]
    lines += [f"# Routing table {number} is left out: it has too many routes." for number in sorted(routes)]
    for name, table in tables.items():
        lines += [
            "",
            f"[{name}]",
            *(f"{key} = {_quoted(value)}" for key, value in table.items() if value is not None),
        ]
    return "\n".join(lines) + "\n"


def _routes(routes: netlink.Routes, names: Mapping[int, str]) -> dict[str, object]:
    return {
        _quoted(str(prefix)): [
            f"{gateway}%{names[index]}" if gateway else names[index]
            for index, gateway in hops
            if index in names
        ]
        or "lo0"
        for prefix, hops in routes.items()
        if not (prefix.version == 6 and prefix.is_link_local)
    }


def _fitting(tables: Mapping[int, netlink.Routes], addresses: int) -> list[int]:
    """The smallest tables, each whole. The pipeline repeats the machine's own addresses in every one."""
    numbers = sorted(tables, key=lambda number: (len(tables[number]), number))
    totals = accumulate(len(tables[number]) + addresses for number in numbers)
    return sorted(each for each, total in zip(numbers, totals, strict=True) if total <= netlink.MAX_ROUTES)


def _groups(link: netlink.Link) -> list[str] | None:
    return ["vlan"] if link.vlan else ["bridge"] if link.is_bridge else None


def _quoted(value: object) -> str:
    """JSON's strings, numbers, truths and lists are TOML's too."""
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
