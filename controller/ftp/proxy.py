"""Accepts redirected control connections, finds where each was going, and gives each an anchor."""

from __future__ import annotations

import asyncio
import contextlib
import itertools
import logging
import os
import socket
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from ipaddress import ip_address

from p4pf.compiler.network import Address
from p4pf.controller.control import Client, ControlError
from p4pf.controller.errors import ControllerError
from p4pf.controller.ftp.announcements import End
from p4pf.controller.ftp.openings import Anchors
from p4pf.controller.ftp.relay import MAX_LINE_BYTES, Relay, Stream, Timing

log = logging.getLogger(__name__)

ANCHOR = "ftp-proxy"
CONNECT_SECONDS = 60.0
RETRY_SECONDS = 5.0
FAREWELL_SECONDS = 20.0


@dataclass(frozen=True)
class Settings:
    listen: End
    source: Address | None = None
    max_sessions: int = 100
    max_client_sessions: int = 25
    port_20: bool = False
    timing: Timing = field(default_factory=Timing)


class _Unserved(Exception):
    """The message is fit for an FTP reply."""


class Proxy:
    def __init__(self, firewall: Client, settings: Settings) -> None:
        self._firewall = firewall
        self._settings = settings
        self._anchors = Anchors(firewall)
        self._sessions: dict[str, asyncio.Task[None]] = {}  # by anchor
        self._clients: Counter[Address] = Counter()
        self._numbers = itertools.count(1)
        self._prefix = ""

    async def serve(self, on_ready: Callable[[End], None]) -> None:
        """Runs until cancelled, and then takes its rules away."""
        self._server = server = await self._listen()
        own = End(self._settings.listen.address, server.sockets[0].getsockname()[1])
        # Only one proxy can listen here, so an anchor that is named after the place is ours, or left over.
        self._prefix = f"{ANCHOR}/{own.address}:{own.port}."
        try:
            await asyncio.to_thread(self._sweep)
            await server.start_serving()
            on_ready(own)
            while True:
                await asyncio.sleep(RETRY_SECONDS)
                await self._remove_orphans()
        finally:
            server.close()
            for task in self._sessions.values():
                task.cancel()
            # If the controller does not answer, the next proxy sweeps up.
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(FAREWELL_SECONDS):
                    await asyncio.gather(*self._sessions.values(), return_exceptions=True)
                    await self._remove_orphans()

    async def _listen(self) -> asyncio.Server:
        address, port = self._settings.listen
        family = socket.AF_INET if address.version == 4 else socket.AF_INET6
        try:
            listener = socket.create_server((str(address), port), family=family)
        except OSError as error:
            raise ControllerError(f"cannot listen on {address} port {port}: {_cause(error)}") from None
        # Clients send part of ABOR as urgent data, which would otherwise drop out of the line.
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_OOBINLINE, 1)
        return await asyncio.start_server(
            self._accept, sock=listener, limit=MAX_LINE_BYTES, start_serving=False
        )

    def _sweep(self) -> None:
        present = self._firewall.anchors(ANCHOR) if ANCHOR in self._firewall.anchors() else []
        for anchor in present:
            if anchor.startswith(self._prefix):
                self._firewall.remove_anchor(anchor)
        if ANCHOR not in self._firewall.anchors():
            log.warning(
                'the rule set has no `anchor "%s/*"`, so no data connection will be let through', ANCHOR
            )

    async def _remove_orphans(self) -> None:
        """Those of sessions that ended while the controller was away."""
        for anchor in self._anchors.loaded - self._sessions.keys():
            await self._remove(anchor)

    async def _remove(self, anchor: str) -> None:
        try:
            await self._anchors.remove(anchor)
        except ControlError as error:
            log.warning("cannot remove %s: %s", anchor, error)

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if not self._server.is_serving() or writer.get_extra_info("peername") is None:
            writer.close()
            return
        client, settings = Stream(reader, writer), self._settings
        address = client.end("peername").address
        if (
            len(self._sessions) >= settings.max_sessions
            or self._clients[address] >= settings.max_client_sessions
        ):
            writer.write(b"421 Too many FTP sessions.\r\n")
            writer.close()
            return
        anchor = f"{self._prefix}{next(self._numbers)}"
        self._clients[address] += 1
        self._sessions[anchor] = asyncio.create_task(self._session(client, anchor))
        self._sessions[anchor].add_done_callback(lambda _: self._forget(anchor, address))

    def _forget(self, anchor: str, address: Address) -> None:
        del self._sessions[anchor]
        self._clients -= Counter([address])

    async def _session(self, client: Stream, anchor: str) -> None:
        settings = self._settings
        with contextlib.closing(client.writer):
            try:
                server = await self._connect(await self._destination(client))
            except _Unserved as error:
                log.warning("%s: %s", client.end("peername").address, error)
                client.writer.write(f"421 {error}.\r\n".encode())
                return
            try:
                await Relay(client, server, self._anchors, anchor, settings.timing, settings.port_20).run()
            finally:
                server.writer.transport.abort()
                await self._remove(anchor)

    async def _destination(self, client: Stream) -> End:
        """Where the client was going. Without a redirection that is the proxy itself, which would loop."""
        peer, own = client.end("peername"), client.end("sockname")
        ends = [(str(end.address), end.port) for end in (peer, own)]
        try:
            state = await asyncio.to_thread(self._firewall.find_state, "tcp", *ends)
        except ControlError as error:
            log.warning("%s", error)
            raise _Unserved("The firewall does not answer") from None
        meant = own if state is None else End(ip_address(state["dst"]["address"]), state["dst"]["port"])
        if meant == own:
            raise _Unserved("This connection was not redirected by the firewall")
        return meant

    async def _connect(self, server: End) -> Stream:
        source = self._settings.source and (str(self._settings.source), 0)
        try:
            async with asyncio.timeout(CONNECT_SECONDS):
                opened = asyncio.open_connection(
                    str(server.address), server.port, local_addr=source, limit=MAX_LINE_BYTES
                )
                stream = Stream(*await opened)
        except OSError as error:
            raise _Unserved(f"Cannot reach {server.address}: {_cause(error)}") from None
        if stream.writer.get_extra_info("peername") is None:
            stream.writer.close()
            raise _Unserved(f"{server.address} hung up")
        return stream


def _cause(error: OSError) -> str:
    return os.strerror(error.errno) if error.errno else "no answer"
