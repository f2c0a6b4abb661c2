"""A Mininet network built from net.toml: the firewall, a link for each port, and the hosts."""

import contextlib
import subprocess
from collections.abc import Callable
from typing import Any, Self

from p4pf.common.errors import SetupError
from p4pf.common.tools import find_tool, run_tool
from p4pf.compiler.network import Host, Interface
from p4pf.compiler.network_file import load_network
from p4pf.topo import own_host, twins
from p4pf.topo.child import Child
from p4pf.topo.links import make_silent, set_sysctl
from p4pf.topo.mininet_api import Mininet, Switch
from p4pf.topo.mininet_switch import AnyPath, P4pfSwitch, inside
from p4pf.topo.namespaces import private_network
from p4pf.topo.vlan import VlanRelay

FIREWALL, SELF = "fw", "self"
HOST_DEVICE = "eth0"


class _Segment(Switch):  # type: ignore[misc]
    """A Linux bridge that joins the hosts of one interface."""

    def __init__(self, name: str, *, device: str, mtu: int, **params: Any) -> None:
        super().__init__(name, dpid="1", **params)
        self._device, self._mtu = device, mtu
        run_tool("ip", "link", "add", "name", device, "type", "bridge", "mcast_snooping", "0")
        make_silent(device, mtu)

    def attach(self, member: str) -> None:
        make_silent(member, self._mtu)
        run_tool("ip", "link", "set", "dev", member, "master", self._device)

    def start(self, controllers: object = None) -> None:
        """A bridge forwards from the moment it is made."""


class Lab(contextlib.ExitStack):
    """A context manager. While it is open, the calling thread is in the lab's own network namespace.

    `options` go to `P4pfSwitch`. `mininet` is the network and `firewall` the switch.
    """

    def __init__(self, rules: AnyPath, net: AnyPath, **options: Any) -> None:
        super().__init__()
        self.network = load_network(net)
        self._options = {"rules": rules, "net": net, **options}
        if any(host.name == FIREWALL for host in self.network.hosts):
            raise SetupError(f"{net}: `{FIREWALL}` is the firewall's name in a lab; rename that host")
        for tool in ("mnexec", "ip", "ifconfig", "ethtool", "nft"):
            find_tool(tool)

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as undo:
            undo.callback(self.close)
            self.enter_context(private_network())
            self._build()
            self.mininet.start()
            undo.pop_all()
        return self

    def inside(self, host: str) -> contextlib.AbstractContextManager[None]:
        """Moves this thread to a host's network, to make sockets or run programs there."""
        return inside(self.mininet[host])

    def run(self, host: str, *command: AnyPath, timeout: float = 120) -> subprocess.CompletedProcess[str]:
        """Runs a program on a host, to its end."""
        with self.inside(host):
            return subprocess.run(
                command,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                timeout=timeout,
                check=False,
            )

    def spawn(self, host: str, *command: AnyPath, on_line: Callable[[str], None] | None = None) -> Child:
        """Starts a program on a host. It is stopped when the lab closes."""
        with self.inside(host):
            child = Child(f"{command[0]} on {host}", [str(word) for word in command], on_line=on_line)
        self.callback(child.stop)
        return child

    def _build(self) -> None:
        # Otherwise a bridge would check and reassemble the IP packets that cross it.
        for family in ("iptables", "ip6tables", "arptables"):
            set_sysctl(f"bridge/bridge-nf-call-{family}", 0)
        set_sysctl("ipv6/conf/default/disable_ipv6", 1)
        # Otherwise Mininet raises limits for the whole machine, and never puts them back.
        Mininet.inited = True
        self.mininet = Mininet(controller=None, build=False)
        self.callback(self._end_nodes)
        self.firewall: P4pfSwitch = self.mininet.addSwitch(FIREWALL, cls=P4pfSwitch, **self._options)
        for host in self.network.hosts:
            with inside(self.mininet.addHost(host.name, ip=None)):
                # Addresses must be usable at once, and a lab has no duplicates to detect.
                set_sysctl("ipv6/conf/default/accept_dad", 0)
        stack = self.network.own_host
        for interface in self.network.ports.values():
            if stack and interface is stack.link:
                self._plug(interface, self.mininet.addHost(interface.name, ip=None), own_host.DEVICE)
            else:
                self._wire(interface)
        self.mininet.build()
        if self.network.per_link:
            namespace = f"/proc/{self.mininet.addHost(SELF, ip=None).pid}/ns/net"
            twins.create(self.network, namespace)
            self.firewall.arguments += ["--namespace", namespace]
        if stack:
            with self.inside(stack.link.name):
                own_host.configure(self.network)
        for host in self.network.hosts:
            self._configure(host)

    def _end_nodes(self) -> None:
        # Links need no deleting: they go with their namespaces.
        for node in (*self.mininet.switches, *self.mininet.hosts):
            node.terminate()

    def _hosts_on(self, interface: Interface) -> list[Host]:
        return [host for host in self.network.hosts if host.on == interface.name]

    def _wire(self, interface: Interface) -> None:
        children = [each for each in self.network.interfaces if each.parent == interface.name]
        vlans = [each for each in children if self._hosts_on(each)]
        hosts = self._hosts_on(interface)
        trunk = f"wire{interface.port}"
        if len(hosts) == 1 and not vlans:
            self._plug(interface, self.mininet[hosts[0].name], HOST_DEVICE)
            return
        segment = self._segment(interface)
        self._plug(interface, segment, trunk)
        segment.attach(trunk)
        for vlan in vlans:
            assert vlan.vlan is not None
            access = f"{trunk}.{vlan.vlan}"
            self.callback(VlanRelay(trunk, access, vlan.vlan).close)
            self._segment(vlan).attach(access)

    def _plug(self, interface: Interface, node: Any, device: str) -> None:
        name = f"{FIREWALL}-eth{interface.port}"
        self.mininet.addLink(self.firewall, node, port1=interface.port, intfName1=name, intfName2=device)
        # A lab's links reach no other firewall, so its MAC addresses may be the same each time.
        run_tool("ip", "link", "set", "dev", name, "address", interface.mac.hex(":"))
        make_silent(name, interface.mtu)

    def _segment(self, interface: Interface) -> Any:
        device = f"bridge{interface.id}"
        segment = self.mininet.addSwitch(f"_{interface.name}", cls=_Segment, device=device, mtu=interface.mtu)
        for host in self._hosts_on(interface):
            member = f"host{self.network.hosts.index(host)}"
            self.mininet.addLink(segment, host.name, intfName1=member, intfName2=HOST_DEVICE)
            segment.attach(member)
        return segment

    def _configure(self, host: Host) -> None:
        link = self.network.interface(host.on)
        interface = link and self.network.by_id(self.network.home(link.id))
        assert interface is not None
        device = ("dev", HOST_DEVICE)
        with self.inside(host.name):
            run_tool("ip", "link", "set", *device, "address", host.mac.hex(":"), "mtu", str(interface.mtu))
            for own in host.addresses:
                run_tool("ip", "address", "add", str(own), *device)
            first_of_family = {own.version: own.ip for own in reversed(host.addresses)}
            for gateway in filter(None, map(interface.source_for, first_of_family.values())):
                run_tool("ip", "route", "add", "default", "via", str(gateway), *device, "onlink")
        self.mininet[host.name].defaultIntf().updateAddr()
