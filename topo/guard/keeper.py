"""Gives each of a host's devices a port. One that has none carries no IP, unless it is a bridge."""

import contextlib
import socket
import sys
import threading
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence

from p4pf.common import netlink
from p4pf.common.errors import SetupError
from p4pf.common.namespaces import network_of
from p4pf.common.netlink import Link
from p4pf.common.ports import UP, PortStatus
from p4pf.topo.guard import hooks
from p4pf.topo.guard.fence import Fence
from p4pf.topo.links import set_sysctl
from p4pf.topo.watch import watching


class Guard(ABC):
    def __init__(self, namespace: str | None, ports: Sequence[int]) -> None:
        """`ports` are those to give out."""
        self._namespace = namespace
        self._free = list(ports)  # the longest unused first: the pipeline may know a newer one
        self._ports: dict[int, int] = {}  # by the device's index
        self._taken: dict[Link, int] = {}
        self._homes: dict[int, int | None] = {}  # the bridge that each was in when it got its port
        self._bridges: list[Link] = []
        self._ip_fence, self._bridge_fence = Fence("inet"), Fence("bridge")
        self._localnet: dict[int, int] = {}  # what each device's sysctl was
        self._said: set[str] = set()
        self._mending = threading.Lock()
        self._is_mended = self._is_watched = False
        self.is_tentative = False
        """Nothing was guarded before, and no rules are in force yet: a failure gives the devices back."""

    @abstractmethod
    def _prepare(self, links: list[Link]) -> dict[int, int] | None:
        """Returns the ports of the devices that need no `_take`, or None if it is too early to take any."""

    @abstractmethod
    def _take(self, link: Link, port: int, links: list[Link]) -> None: ...

    @abstractmethod
    def _attached(self, port: int) -> Collection[int]:
        """The ids of the programs on the device that has this port."""

    def _settle(self, links: list[Link]) -> None:  # noqa: B027
        """After the devices are taken and fenced."""

    def _give_back(self, index: int, port: int) -> None:
        hooks.detach(index)

    def _keep(self, index: int, port: int, bridge: int | None) -> None:
        self._free.remove(port)
        self._ports[index], self._homes[index] = port, bridge

    def _let_go(self, index: int) -> None:
        del self._homes[index]
        self._free.append(port := self._ports.pop(index))
        self._give_back(index, port)

    def links(self) -> dict[str, int]:
        """The port of each guarded device, as of now."""
        self._mend()
        return {link.name: port for link, port in self._taken.items()}

    def status(self) -> dict[int, PortStatus]:
        return {
            port: PortStatus(link.name, UP if link.is_up else "down", link.mtu, link.mac)
            for link, port in self._taken.items()
        }

    @contextlib.contextmanager
    def guarding(self) -> Iterator[None]:
        """Only a clean stop gives the devices back: the end of the block, or KeyboardInterrupt."""
        is_clean = False
        try:
            groups = netlink.LINKS | netlink.FILTERS
            with watching(groups, self._mend, lambda: self._is_mended, self._namespace):
                self._is_watched = True
                yield
            is_clean = True
        except KeyboardInterrupt:
            is_clean = True
            raise
        finally:
            with self._mending, network_of(self._namespace):
                self._is_watched = False
                if is_clean or self.is_tentative:
                    self._release()

    def _release(self) -> None:
        for link in (*self._taken, *self._bridges):
            self._open_loopback(link, False)
        for index, port in self._ports.items():
            self._give_back(index, port)
        self._ip_fence.remove()
        self._bridge_fence.remove()

    def _mend(self) -> None:
        with self._mending:
            faults: list[str] = []
            try:
                with network_of(self._namespace):
                    if self._is_watched:
                        self._mend_all(faults)
            except (SetupError, OSError) as error:
                faults.append(str(error))
            self._is_mended = not faults
            for fault in set(faults) - self._said:
                with contextlib.suppress(OSError):
                    print(f"p4pf: {fault}", file=sys.stderr)
            self._said = set(faults)

    def _mend_all(self, faults: list[str]) -> None:
        links = netlink.links()
        if (given := self._prepare(links)) is None:
            return
        taken = {link: given[link.number] for link in links if link.number in given}
        wanted = {link.number: link for link in links if link.can_be_guarded and link.number not in given}
        # With a new port, a device that has changed its bridge is closed until the rules know of that.
        moved = {
            index for index, link in wanted.items() if self._homes.get(index, link.bridge) != link.bridge
        }
        if moved:
            staying = (self._ports.keys() | given.keys()) - moved
            self._admit(links, [link for link in links if link.number in staying], [])
            for index in moved:
                self._let_go(index)
        for link in wanted.values():
            try:
                if link.number not in self._ports and not self._free:
                    raise SetupError("the switch has no port left")
                if link.number not in self._ports:
                    self._keep(link.number, self._free[0], link.bridge)
                self._take(link, self._ports[link.number], links)
                taken[link] = self._ports[link.number]
            except (SetupError, OSError) as error:
                if link.number in dict(socket.if_nameindex()):
                    faults.append(f"device {link.name} can't be guarded, and carries no IP: {error}")
        admitted = self._admit(links, taken, faults)
        self._bridges = [link for link in links if link.is_bridge]
        for link in links:
            if link in taken or link.is_bridge or link.number in self._ports:
                self._open_loopback(link, link in admitted and not link.bridge)
        gone = self._ports.keys() - {link.number for link in links}
        if programs := {each for index in gone for each in self._attached(self._ports[index])}:
            hooks.recall(programs)
        for index in self._ports.keys() - wanted.keys():
            self._let_go(index)
        self._taken = {link: port for link, port in taken.items() if link in admitted}
        self._settle(links)

    def _admit(self, links: list[Link], taken: Collection[Link], faults: list[str]) -> set[Link]:
        """Opens the fences to those of `taken` that can be opened, and to the bridges. Returns all these."""
        bridges = {link.number: link for link in links if link.is_bridge}
        members = {link for link in taken if link.bridge in bridges}
        try:
            self._bridge_fence.admit([link.number for link in members], bool(members))
        except SetupError as error:
            cause = "that takes nftables' bridge family (CONFIG_NF_TABLES_BRIDGE)"
            faults += [
                f"bridge {each.name} can't be guarded, and is closed: {cause}: {error}"
                for each in bridges.values()
            ]
            bridges, members = {}, set()
        # With br_netfilter, bridged packets meet this fence too, as their bridge's.
        own = {*bridges.values(), *(link for link in taken if not link.bridge)}
        self._ip_fence.admit([link.number for link in links if link.is_inner or link in own], bool(members))
        return own | members

    def _open_loopback(self, link: Link, is_open: bool) -> None:
        """For `rdr-to 127.0.0.1`. The pipeline drops such addresses as they come from a link."""
        path = f"ipv4/conf/{link.name}/route_localnet"
        before = self._localnet.setdefault(link.number, netlink.is_on(path))
        set_sysctl(path, 1 if is_open else int(before))
