"""Gives each of a host's devices a port. One that has none carries no IP."""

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
from p4pf.common.tools import run_tool
from p4pf.topo import seal
from p4pf.topo.guard import hooks
from p4pf.topo.links import set_sysctl
from p4pf.topo.watch import watching

_TABLE = "inet p4pf"


class Guard(ABC):
    def __init__(self, namespace: str | None, ports: Sequence[int]) -> None:
        """`ports` are those to give out."""
        self._namespace = namespace
        self._free = list(ports)  # the longest unused first: the pipeline may know a newer one
        self._ports: dict[int, int] = {}  # by the device's index
        self._taken: dict[Link, int] = {}
        self._fence: tuple[set[int], str | None] | None = None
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

    def _give_back(self, index: int, port: int) -> None:
        hooks.detach(index)

    def _keep(self, index: int, port: int) -> None:
        self._free.remove(port)
        self._ports[index] = port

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
        for link in self._taken:
            self._open_loopback(link, False)
        for index, port in self._ports.items():
            self._give_back(index, port)
        run_tool("nft", "-f", "-", stdin=seal.removal(_TABLE))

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
        for link in wanted.values():
            try:
                if link.number not in self._ports and not self._free:
                    raise SetupError("the switch has no port left")
                if link.number not in self._ports:
                    self._keep(link.number, self._free[0])
                self._take(link, self._ports[link.number], links)
                taken[link] = self._ports[link.number]
            except (SetupError, OSError) as error:
                if link.number in dict(socket.if_nameindex()):
                    faults.append(f"device {link.name} can't be guarded, and carries no IP: {error}")
        self._admit({link.number for link in links if link.is_inner or link in taken})
        for link in links:
            if link in taken or link.number in self._ports:
                self._open_loopback(link, link in taken)
        gone = self._ports.keys() - {link.number for link in links}
        if programs := {each for index in gone for each in self._attached(self._ports[index])}:
            hooks.recall(programs)
        for index in self._ports.keys() - wanted.keys():
            self._free.append(port := self._ports.pop(index))
            self._give_back(index, port)
        self._taken = taken

    def _admit(self, devices: set[int]) -> None:
        """A device that appears is so closed from its first packet, also while this process is dead."""
        if self._fence != (devices, seal.listed(_TABLE)):
            known = ", ".join(map(str, devices))
            chains = "".join(
                f"chain {hook} {{\ntype filter hook {hook} priority -450\n{word} != {{ {known} }} drop\n}}\n"
                for hook, word in (("prerouting", "iif"), ("postrouting", "oif"))
            )
            run_tool("nft", "-f", "-", stdin=f"{seal.removal(_TABLE)}table {_TABLE} {{\n{chains}}}\n")
            self._fence = devices, seal.listed(_TABLE)

    def _open_loopback(self, link: Link, is_open: bool) -> None:
        """For `rdr-to 127.0.0.1`. The pipeline drops such addresses as they come from a link."""
        path = f"ipv4/conf/{link.name}/route_localnet"
        before = self._localnet.setdefault(link.number, netlink.is_on(path))
        set_sysctl(path, 1 if is_open else int(before))
