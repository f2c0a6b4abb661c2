"""The Linux stack that has a side of each link: this machine's, or a namespace's behind the switch."""

from __future__ import annotations

import asyncio
import contextlib
import socket
from collections.abc import Awaitable, Callable, Collection, Iterator

from p4pf.common import netlink, ports
from p4pf.common.namespaces import network_of
from p4pf.compiler import linux
from p4pf.compiler.evaluator.flow import Flow
from p4pf.compiler.network import Network
from p4pf.controller.errors import ControllerError
from p4pf.controller.net.sockets import Connection, Sockets

SETTLE_SECONDS = 0.02  # changes come in bursts


class Host:
    def __init__(self, namespace: str | None, switch: str) -> None:
        """`namespace` is None for our own. `switch` is that one's address."""
        self.namespace = namespace
        self._switch = switch

    async def describe(self, model: Network | None) -> str:
        """Its network as it is now. Whoever runs the switch first takes in any new device."""
        if (links := await ports.host_links(self._switch)) is None:
            raise ControllerError(
                f"the switch at {self._switch} has no host to follow: start it on this machine, "
                "with the controller's --net, or like the controller without one"
            )
        return await asyncio.to_thread(
            linux.describe, self.namespace, links, model if self.namespace else None
        )

    @contextlib.contextmanager
    def watching(self, groups: int, news: asyncio.Event) -> Iterator[Callable[[], Awaitable[None]]]:
        """Gives a way to wait for a change, or for anyone else to set `news`."""
        loop = asyncio.get_running_loop()

        def ring() -> None:
            netlink.hush(bell)
            news.set()

        async def changed() -> None:
            await news.wait()
            await asyncio.sleep(SETTLE_SECONDS)
            news.clear()

        with network_of(self.namespace):
            bell = netlink.bell(groups)
        with bell:
            loop.add_reader(bell, ring)
            try:
                yield changed
            finally:
                loop.remove_reader(bell)

    def neighbors(self, doubted: Collection[tuple[str, str]]) -> dict[tuple[str, str], bytes]:
        with network_of(self.namespace):
            return netlink.neighbors(doubted)

    def members(self) -> dict[tuple[str, str], set[str]]:
        """The members of bridges on which each neighbor has been seen, by its device and address."""
        with network_of(self.namespace):
            stations = netlink.stations()
            return {key: stations[mac] for key, mac in netlink.neighbors(()).items() if mac in stations}

    def owner(self, flow: Flow, device: str) -> int | None:
        with network_of(self.namespace), contextlib.closing(Sockets()) as sockets:
            return sockets.owner(flow, socket.if_nametoindex(device))

    def connections(self) -> list[Connection]:
        with network_of(self.namespace), contextlib.closing(Sockets()) as sockets:
            return list(sockets.connections())
