"""The P4 tables that hold the network. A new one goes to their spare bank, unseen by packets."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from p4pf.compiler.aligned import align
from p4pf.compiler.entries import Entry
from p4pf.compiler.network import LOOPBACK, Interface, Network, Prefix, is_scoped
from p4pf.compiler.topology import Topology
from p4pf.controller.net.devices import Devices
from p4pf.controller.net.mirror import Mirror
from p4pf.controller.switch.link import Link
from p4pf.p4src.generated.layout import CPU_PORT, HOST_SIDE, IFACE_NONE, IFACE_SELF, NO_PORT

_ARRIVALS = ("interfaces", "member_ports")
_BANKS = (0, 1)
_LARGEST_PACKET = 65535


class RoutingTables:
    """Unless attached, no frame is taken."""

    def __init__(self, link: Link) -> None:
        self._mirror = Mirror(link, *_ARRIVALS, "routes", "own_addresses", "ways")
        self._banks: dict[int, set[Entry]] = {bank: set() for bank in _BANKS}
        self._networks: dict[int, Network] = {}  # of the banks that this controller has filled
        self.attached = False
        self.devices = Devices(link)

    async def read(self, bank: int) -> None:
        """Take up what the switch holds. `bank` is the one in force."""
        await self.devices.look()
        held = await self._mirror.read()
        self._banks = {own: {each for each in held if each.match and each.match[0] == own} for own in _BANKS}
        self._networks.clear()
        self.attached = any(each.table in _ARRIVALS for each in self._banks[bank])

    async def prepare(self, network: Network, bank: int) -> int:
        """The bank to put in force for `network`: `bank` if that has it already, or else the other."""
        if self._networks.get(bank) != network:
            entries = self._entries(network, bank)
            if set(self._shown(entries)) != set(self._shown(self._banks[bank])):
                bank ^= 1
                entries = self._entries(network, bank)
            self._banks[bank], self._networks[bank] = entries, network
            await self._write()
        return bank

    async def clear_spare(self, bank: int) -> None:
        """Empty the bank that is not `bank`, once no packet uses it."""
        spare = bank ^ 1
        if self._banks[spare]:
            self._banks[spare] = set()
            self._networks.pop(spare, None)
            await self._write()

    async def attach(self, attached: bool) -> None:
        """Have the switch take frames, or take none, as that of a standby firewall must."""
        self.attached = attached
        await self._write()

    def _shown(self, entries: Iterable[Entry]) -> Iterable[Entry]:
        return (each for each in entries if self.attached or each.table not in _ARRIVALS)

    async def _write(self) -> None:
        self._mirror.replace(each for entries in self._banks.values() for each in self._shown(entries))
        await self._mirror.flush()

    def topology(self, network: Network) -> Topology:
        return Topology(self.devices.fitted(network))

    def _entries(self, network: Network, bank: int) -> set[Entry]:
        return set(bank_entries(self.devices.fitted(network), bank))


def bank_entries(network: Network, bank: int = 0) -> Iterator[Entry]:
    topology = Topology(network)
    ways = {iface: _way_out(link) for iface, link in topology.links.items()}
    ways[IFACE_SELF] = IFACE_SELF, CPU_PORT, 0, 0, _LARGEST_PACKET
    for link in topology.links.values():
        yield from _arrivals(topology, link, bank)
        for family in (4, 6):
            yield Entry("routes", (bank, link.id, 0, family, (0, 0)), "connected", ways[link.id])
    for iface, family, address in () if network.per_link else topology.own:
        for each in [member.id for member in network.bridges.get(iface, ())] or [iface]:
            yield Entry("own_addresses", (bank, each, family, align(family, address)), "NoAction", ())
    hosted: dict[Prefix, tuple[int, ...]] = {}
    if host := network.own_host:
        yield from _arrivals(topology, host.link, bank)
        # Broadcast, multicast and link-local stay with the controller: to the host, all links are one.
        own = (each for each in (*LOOPBACK, *network.addresses_of("self")) if not is_scoped(each[0]))
        hosted = dict.fromkeys(own, _way_out(host.link))
    for rtable, exits in network.rtables.items():
        for prefix, (iface, gateway) in exits.items():
            first = align(prefix.version, int(prefix[0]))
            match = bank, IFACE_NONE, rtable, prefix.version, (first, prefix.prefixlen)
            if iface == IFACE_NONE:
                yield Entry("routes", match, "unreachable", ())
            elif gateway is None:
                yield Entry("routes", match, "connected", hosted.get(prefix, ways[iface]))
            else:
                yield Entry("routes", match, "gateway", (*ways[iface], align(prefix.version, gateway)))


def _arrivals(topology: Topology, link: Interface, bank: int) -> Iterator[Entry]:
    network, port, vlan, mac = topology.network, link.port, link.vlan or 0, int.from_bytes(link.mac)
    if port is None:
        return
    home = topology.links.get(network.home(link.id), link)
    sides = ((port, link.id), (port + HOST_SIDE, IFACE_SELF))
    forwards = sum(1 << family for family in home.forwards)
    if home is not link:
        yield Entry("ways", (bank, home.id, link.id), "leave", (port,))
    if home is not link and network.per_link:
        for side, iface in sides:
            yield Entry("member_ports", (bank, side), "join_host", (iface, home.id, link.id, forwards))
    elif home is not link:
        others = [each.id for each in network.bridges[home.id] if each.id != link.id]
        mac = int.from_bytes(home.mac) if topology.is_present(home) else 0
        peer = others[0] if len(others) == 1 else IFACE_NONE
        yield Entry("member_ports", (bank, port), "join", (link.id, home.id, mac, peer))
    elif network.per_link:
        for side, iface in sides:
            own = 0 if network.guarded or iface == IFACE_SELF else mac
            yield Entry("interfaces", (bank, side, vlan), "cross", (iface, own, link.id, forwards))
    else:
        yield Entry("interfaces", (bank, port, vlan), "arrive", (link.id, mac))


def _way_out(link: Interface) -> tuple[int, ...]:
    port = NO_PORT if link.port is None else link.port
    return link.id, port, link.vlan or 0, int.from_bytes(link.mac), link.mtu
