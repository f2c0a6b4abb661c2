"""A lab with two firewalls on the same links, one standing by for the other."""

from typing import Any

from p4pf.compiler.network import Interface
from p4pf.topo.lab import FIREWALL, Lab
from p4pf.topo.links import make_silent
from p4pf.topo.mininet_switch import AnyPath, P4pfSwitch

STANDBY = f"{FIREWALL}2"
# Both run in the lab's own network namespace, so its loopback is their sync link.
_FIRST, _SECOND = "127.0.0.1:9561", "127.0.0.1:9562"


class PairLab(Lab):
    """`firewall` starts as the active one, and `standby` as the other. Both get the same options."""

    def __init__(self, rules: AnyPath, net: AnyPath, flags: tuple[str, ...] = (), **options: Any) -> None:
        super().__init__(
            rules, net, flags=(*flags, "--sync-listen", _FIRST, "--sync-peer", _SECOND), **options
        )
        second = ("--standby", "--no-log-device", "--sync-listen", _SECOND, "--sync-peer", _FIRST)
        self._standby_options = {**self._options, "flags": (*flags, *second)}

    @property
    def standby(self) -> P4pfSwitch:
        if STANDBY not in self.mininet:
            self.mininet.addSwitch(STANDBY, cls=P4pfSwitch, **self._standby_options)
        switch: P4pfSwitch = self.mininet[STANDBY]
        return switch

    def _wire(self, interface: Interface) -> None:
        segment = self._segment(interface)
        for firewall in (self.firewall, self.standby):
            near, far = f"{firewall.name}-eth{interface.port}", f"{firewall.name}-wire{interface.port}"
            self.mininet.addLink(firewall, segment, port1=interface.port, intfName1=near, intfName2=far)
            make_silent(near, interface.mtu)
            segment.attach(far)
