"""A net.toml in the making, and its text."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from ipaddress import ip_network

from p4pf.compiler.network import Address, InterfaceAddress, Prefix

DEFAULT_ROUTES: dict[int, Prefix] = {4: ip_network("0.0.0.0/0"), 6: ip_network("::/0")}


@dataclass
class DraftInterface:
    name: str
    origin: str | None = None
    """The system file that describes it."""
    addresses: list[InterfaceAddress] = field(default_factory=list)
    leased: set[int] = field(default_factory=set)
    """The IP versions whose address comes from DHCP or the like, and so must be made up."""
    guessed: bool = False
    peers: list[Address] = field(default_factory=list)
    groups: list[str] = field(default_factory=list)
    mac: bytes | None = None
    mtu: int | None = None
    parent: str | None = None
    vlan: int | None = None
    port: int | None = None
    members: list[str] = field(default_factory=list)

    def reaches(self, address: Address) -> bool:
        return address in self.peers or any(address in own.network for own in self.addresses)

    def has(self, version: int) -> bool:
        return any(own.version == version and not own.is_link_local for own in self.addresses)


@dataclass
class Draft:
    interfaces: dict[str, DraftInterface] = field(default_factory=dict)
    routes: dict[Prefix, str] = field(default_factory=dict)
    tables: dict[int, dict[Prefix, str]] = field(default_factory=dict)
    """The routes of the other routing tables."""
    hosts: dict[str, tuple[str, list[InterfaceAddress]]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def interface(self, name: str) -> DraftInterface:
        return self.interfaces.setdefault(name, DraftInterface(name))

    def all_routes(self) -> dict[int, dict[Prefix, str]]:
        return {0: self.routes} | self.tables

    def home(self, interface: DraftInterface) -> DraftInterface:
        """Its bridge, or itself."""
        return next((each for each in self.interfaces.values() if interface.name in each.members), interface)

    def text(self) -> str:
        lines = [
            "# A starter from `p4pf init`. Check each port and device, and whatever is marked as a guess."
        ]
        lines += ["# " + "".join(filter(str.isprintable, note)) for note in self.notes]
        for interface in self.interfaces.values():
            lines += ["", *_interface_lines(interface)]
        for number, routes in sorted(self.all_routes().items()):
            title = f"[routes.{number}]" if number else "[routes]"
            lines += (
                ["", title, *(_pair(str(prefix), hop) for prefix, hop in routes.items())] if routes else []
            )
        if self.hosts:
            lines += ["", "# Only labs read the hosts."]
        for name, (on, addresses) in self.hosts.items():
            lines += ["", f"[hosts.{name}]", _pair("on", on), _pair("addresses", list(map(str, addresses)))]
        return "\n".join(lines) + "\n"


def _interface_lines(interface: DraftInterface) -> Iterator[str]:
    yield f"[interfaces.{_key(interface.name)}]" + (
        f"  # from {interface.origin}" if interface.origin else ""
    )
    values = {
        "port": interface.port,
        "device": interface.port and f"eth{interface.port}",
        "members": interface.members,
        "parent": interface.parent,
        "vlan": interface.vlan,
        "mac": interface.mac and interface.mac.hex(":"),
        "mtu": interface.mtu,
        "addresses": list(map(str, interface.addresses)),
        "peer": list(map(str, interface.peers)),
        "groups": interface.groups,
    }
    for key, value in values.items():
        if value:
            yield _pair(key, value) + ("  # a guess" if key == "addresses" and interface.guessed else "")


def _key(text: str) -> str:
    return text if re.fullmatch(r"[A-Za-z0-9_-]+", text) else json.dumps(text)


def _pair(key: str, value: object) -> str:
    return f"{_key(key)} = {json.dumps(value)}"
