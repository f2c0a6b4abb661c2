"""What Linux has in this thread's network namespace: links, addresses, routes and neighbors."""

import contextlib
import os
import socket
from collections.abc import Callable, Collection, Iterable, Iterator
from ipaddress import IPv4Network, IPv6Network, ip_network
from pathlib import Path
from typing import Any, NamedTuple

from p4pf.common.errors import SetupError

MAX_ROUTES = 8192
MAIN = 254  # the routing table; the one after it lists the machine's own addresses
_TRIES = 50
# Groups of news.
LINKS, NEIGHBORS, FILTERS = 1, 1 << 2, 1 << 3
# Addresses, routes, forwarding and next hops.
ADDRESSING = 1 << 4 | 1 << 6 | 1 << 8 | 1 << 10 | 1 << 23 | 1 << 24 | 1 << 31
NETFILTER, TABLES = 12, 1 << 6  # another protocol, and its group for nftables

_ETHERNET, _LOOPBACK, _LOWER_UP = 1, 772, 1 << 16
# PPP, raw IP, IP in IP, SIT, GRE; tun and WireGuard.
_HEADERLESS = (512, 519, 768, 769, 776, 778, 823, 0xFFFE)
_UNICAST, _DEAD = 1, 1
_FAMILIES = {socket.AF_INET: "0.0.0.0", socket.AF_INET6: "::"}
_KNOWN, _SURE, _USE = 0xDE, 0xC2, 1  # states with a MAC address, those not to be probed; a flag to probe


class Link(NamedTuple):
    name: str
    number: int
    type: int
    kind: str | None
    mac: bytes | None  # None unless it has an Ethernet header
    mtu: int
    is_up: bool  # and has a carrier
    is_member: bool  # of a bond or the like, which is the interface in its place
    parent: int | None
    vlan: int | None
    bridge: int | None = None  # that it is a member of
    filters_vlans: bool = False

    @property
    def is_inner(self) -> bool:
        """Whether its packets stay on the machine, or cross another device that is the interface."""
        return self.type == _LOOPBACK or self.kind in ("ifb", "vrf")

    @property
    def is_loopback(self) -> bool:
        return self.type == _LOOPBACK

    @property
    def is_bridge(self) -> bool:
        return self.kind == "bridge" and self._is_interface

    @property
    def is_macvlan(self) -> bool:
        return self.kind in ("macvlan", "macvtap")

    @property
    def can_be_guarded(self) -> bool:
        """A bridge's members are, in its place."""
        return self.kind != "bridge" and self._is_interface

    @property
    def _is_interface(self) -> bool:
        is_log = self.kind == "tun" and self.name.startswith("pflog")
        # No rule could name one that is not UTF-8.
        is_apart = (
            is_log or self.name.startswith(("p4pf~", "p4pf+")) or "\N{REPLACEMENT CHARACTER}" in self.name
        )
        return self.type in (_ETHERNET, *_HEADERLESS) and not (self.is_inner or self.is_member or is_apart)


class Address(NamedTuple):
    number: int
    own: str  # with its prefix length
    peer: str | None


Hop = tuple[int, str | None]
"""A link's index, and the gateway on it."""
Routes = dict[IPv4Network | IPv6Network, list[Hop]]


@contextlib.contextmanager
def _asking() -> Iterator[Any]:
    # It takes a third of a second to import, and few commands need it.
    from pyroute2 import IPRoute, NetlinkError

    try:
        with IPRoute(groups=0) as linux:
            yield linux
    except (NetlinkError, OSError) as error:
        raise SetupError(f"cannot read the network from Linux: {error}") from None


def _dump(ask: Callable[..., Iterable[Any]], **chosen: int) -> list[Any]:
    """Linux breaks off a list if it changes meanwhile."""
    from pyroute2.netlink.exceptions import NetlinkDumpInterrupted

    for _ in range(_TRIES):
        with contextlib.suppress(NetlinkDumpInterrupted):
            return list(ask("dump", **chosen))
    raise SetupError("cannot read the network from Linux: it keeps changing")


def links() -> list[Link]:
    with _asking() as linux:
        return [_link(each) for each in _dump(linux.link)]


def _link(message: Any) -> Link:
    kind, master = message.get(("linkinfo", "kind")), message.get(("linkinfo", "slave_kind"))
    is_ethernet = message["ifi_type"] == _ETHERNET
    return Link(
        name=os.fsencode(message.get("ifname")).decode(errors="replace"),
        number=message["index"],
        type=message["ifi_type"],
        kind=kind,
        mac=bytes.fromhex(message.get("address").replace(":", "")) if is_ethernet else None,
        mtu=message.get("mtu"),
        is_up=bool(message["flags"] & _LOWER_UP),
        is_member=master not in (None, "vrf", "bridge"),
        parent=message.get("link") if kind != "veth" and message.get("link_netnsid") is None else None,
        vlan=message.get(("linkinfo", "data", "vlan_id")) if kind == "vlan" else None,
        bridge=message.get("master") if master == "bridge" else None,
        filters_vlans=kind == "bridge" and bool(message.get(("linkinfo", "data", "br_vlan_filtering"))),
    )


def addresses() -> list[Address]:
    found = []
    with _asking() as linux:
        for message in (each for each in _dump(linux.addr) if each["family"] in _FAMILIES):
            far = message.get("address")
            own = message.get("local") or far
            found.append(
                Address(message["index"], f"{own}/{message['prefixlen']}", None if far == own else far)
            )
    return found


def routes() -> dict[int, Routes]:
    """The paths of each prefix's best route, in each table up to MAIN. One that sends nothing on has none.

    Another table than MAIN is read only until it has more than MAX_ROUTES.
    """
    tables: dict[int, Routes] = {MAIN: {}}
    metrics: dict[tuple[int, IPv4Network | IPv6Network], int] = {}
    with _asking() as linux:
        for family, default in _FAMILIES.items():
            for message in _dump(linux.route, family=family):
                paths = [each for each in message.get("multipath") or [message] if not each["flags"] & _DEAD]
                number = message.get("RTA_TABLE")
                if not paths or message["src_len"] or message["tos"] or not 0 < number <= MAIN:
                    continue
                if len(table := tables.setdefault(number, {})) > MAX_ROUTES:
                    continue
                prefix = ip_network(f"{message.get('dst') or default}/{message['dst_len']}")
                metric = message.get("priority") or 0
                if prefix not in table or metric < metrics[number, prefix]:
                    metrics[number, prefix] = metric
                    paths = paths if message["type"] == _UNICAST else []
                    table[prefix] = [(each.get("oif"), each.get("gateway")) for each in paths]
    if len(tables[MAIN]) > MAX_ROUTES:
        raise SetupError(f"the main routing table has more than {MAX_ROUTES} routes")
    return tables


def forwards(name: str) -> list[str]:
    """The families that Linux routes on when they arrive by this device."""
    switches = {"inet": [f"ipv4/conf/{name}/forwarding"]}
    switches["inet6"] = ["ipv6/conf/all/forwarding", f"ipv6/conf/{name}/force_forwarding"]
    return [family for family, paths in switches.items() if any(map(is_on, paths))]


def is_on(path: str) -> bool:
    with contextlib.suppress(OSError):
        return Path("/proc/sys/net", path).read_text().strip() != "0"
    return False


def neighbors(doubted: Collection[tuple[str, str]]) -> dict[tuple[str, str], bytes]:
    """Each MAC address that Linux knows, by device and address. It also asks the link about `doubted`."""
    names = dict(socket.if_nameindex())
    known, sure = {}, set()
    with _asking() as linux:
        for message in _dump(linux.neigh):
            key = names.get(message["ifindex"], ""), message.get("dst")
            if message["state"] & _KNOWN and len(mac := (message.get("lladdr") or "").split(":")) == 6:
                known[key] = bytes.fromhex("".join(mac))
            if message["state"] & _SURE:
                sure.add(key)
        for index, name in names.items():
            for address in (each for device, each in doubted if device == name and (name, each) not in sure):
                linux.neigh("replace", ifindex=index, dst=address, flags=_USE, state=0)
    return known


def stations() -> dict[bytes, set[str]]:
    """The members on which Linux's bridges have learned each MAC address."""
    names = dict(socket.if_nameindex())
    found: dict[bytes, set[str]] = {}
    with _asking() as linux:
        for message in _dump(linux.neigh, family=socket.AF_BRIDGE):
            if message.get("master"):
                mac = bytes.fromhex(message.get("lladdr").replace(":", ""))
                found.setdefault(mac, set()).add(names.get(message["ifindex"], ""))
    return found


def bell(groups: int, protocol: int = socket.NETLINK_ROUTE) -> socket.socket:
    """Readable after a change. The news only says when to look, so it does no harm if some is lost."""
    with contextlib.ExitStack() as stack:
        made = stack.enter_context(socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, protocol))
        made.setblocking(False)
        made.bind((0, groups))
        stack.pop_all()
    return made


def hush(rung: socket.socket) -> None:
    with contextlib.suppress(OSError):
        while rung.recv(1):
            pass
