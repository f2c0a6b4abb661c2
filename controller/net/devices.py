"""What the devices behind a switch's ports mean for a network: its MAC addresses, and whether it fits."""

from __future__ import annotations

import socket
from dataclasses import replace

from p4pf.common.ports import PortStatus
from p4pf.compiler.diagnostics import ConfigError, Diagnostic, Position
from p4pf.compiler.network import Interface, Network, default_mac
from p4pf.controller.switch.link import Link


class Devices:
    def __init__(self, link: Link) -> None:
        self._link = link
        self._ports: dict[int, PortStatus] | None = None
        # As first seen: neighbors remember them when a device is made again.
        self._macs: dict[int, bytes] = {}

    async def look(self) -> None:
        self._ports = await self._link.ports()
        for port, status in (self._ports or {}).items():
            if status.mac is not None:
                self._macs.setdefault(port, status.mac)

    def _mac_of(self, network: Network, interface: Interface) -> bytes:
        """The address that an interface has on the wire, which no other firewall's may have."""
        if interface.members and not interface.mac_is_set:
            interface = network.bridges[interface.id][0]
        port = interface.port
        if interface.mac_is_set or port is None:
            return interface.mac
        if self._ports and port in self._ports and not self._ports[port].device:
            return interface.mac  # a replay has no wire
        return self._macs.get(port) or default_mac(f"{socket.gethostname()} {self._link.address} {port}")

    def check(self, file: str, old: Network | None, new: Network) -> list[Diagnostic]:
        """Raises ConfigError if `new` does not describe the ports as they are. Returns the warnings."""
        known = self._ports
        if known is None:
            known = {port: PortStatus(each.device or "", "") for port, each in (old or new).ports.items()}
        found = []
        for port, interface in new.ports.items():
            status, before = known.get(port), old and old.ports.get(port)
            if status is None:
                cause = (
                    f"a running switch keeps its ports: restart it to attach {interface.name} to port {port}"
                )
                found.append(Diagnostic(Position(file), cause, warning=True))
            # A name that stays as it was, and is not the attached device's, has been replaced by `-i`.
            elif (
                old
                and status.device
                and interface.device not in (None, status.device, before and before.device)
            ):
                cause = f"{interface.name} is to be {interface.device}, but port {port} is {status.device}"
                found.append(Diagnostic(Position(file), cause, "restart the switch to change its devices"))
            elif status.mtu is not None and status.mtu < interface.mtu:
                cause = (
                    f"{interface.name} has an MTU of {interface.mtu}, but {status.device} only {status.mtu}"
                )
                way_out = f"run `ip link set {status.device} mtu {interface.mtu}`; restart BMv2 after that"
                found.append(Diagnostic(Position(file), cause, way_out))
        if not all(each.warning for each in found):
            raise ConfigError(found)
        return found

    def fitted(self, network: Network) -> Network:
        """The network with the MAC addresses that it has on the wire."""
        return network.with_interfaces(
            replace(each, mac=self._mac_of(network, each)) for each in network.interfaces
        )
