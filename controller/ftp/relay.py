"""One control connection: relayed a line at a time, with an opening for each data connection announced."""

from __future__ import annotations

import asyncio
import contextlib
import logging
import re
import socket
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from ipaddress import ip_address
from typing import NamedTuple

from p4pf.compiler.network import Address
from p4pf.controller.control import ControlError
from p4pf.controller.ftp import announcements
from p4pf.controller.ftp.announcements import BadAnnouncement, End
from p4pf.controller.ftp.openings import Anchors, Opening

log = logging.getLogger(__name__)

MAX_LINE_BYTES = 8192
_REPLY = re.compile(rb"(\d{3})([ -]|\r?\n)")
# Servers skip Telnet's commands (RFC 854), so one must not hide a verb from us.
_TELNET = re.compile(rb"\xff[\xfb-\xfe].|\xff[\xf0-\xfa]")
_ASKED_BY = {b"227": b"PASV", b"229": b"EPSV"}
_TRANSFER_OVER = (b"226", b"425", b"426")
# These would hide the announcements, or make them in a form that is not checked.
_UNSUPPORTED = (b"AUTH", b"LPRT", b"LPSV")


class Stream(NamedTuple):
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter

    def end(self, which: str) -> End:
        address, port = self.writer.get_extra_info(which)[:2]
        return End(ip_address(address.partition("%")[0]), port)

    async def send(self, line: bytes) -> None:
        self.writer.write(line)
        await self.writer.drain()


@dataclass(frozen=True)
class Timing:
    idle: float = 86400.0
    opening: float = 60.0  # how long an announced connection may take to come


class Relay:
    def __init__(
        self, client: Stream, server: Stream, anchors: Anchors, anchor: str, timing: Timing, port_20: bool
    ) -> None:
        self._client, self._server = client, server
        self._client_address = client.end("peername").address
        self._server_address = server.end("peername").address
        self._own_address = server.end("sockname").address
        self._anchors, self._anchor, self._timing, self._port_20 = anchors, anchor, timing, port_20
        self._asked: bytes | None = None  # a PASV or EPSV that awaits its reply
        self._long_reply: bytes | None = None  # the code of the reply whose last line is yet to come
        self._changing = asyncio.Lock()
        self._expiry: asyncio.Task[None] | None = None
        self._held: socket.socket | None = None
        self._starting = False  # announced, and no transfer has begun since

    async def run(self) -> None:
        """Returns when the server hangs up, or all is silent for too long. The caller empties the anchor."""
        commands = asyncio.create_task(self._commands())
        try:
            with contextlib.suppress(OSError):
                async with asyncio.timeout(self._timing.idle) as self._deadline:
                    await self._pump(self._server, self._reply)
        finally:
            tasks = [task for task in (commands, self._expiry) if task]
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
            self._hold(None)

    async def _commands(self) -> None:
        with contextlib.suppress(OSError):
            if await self._pump(self._client, self._command):
                # A client may stop writing and still read its replies, but not for ever.
                self._server.writer.write_eof()
                self._timing = Timing(min(self._timing.idle, self._timing.opening), self._timing.opening)
                self._extend()
                return
        self._server.writer.transport.abort()

    async def _pump(self, stream: Stream, handle: Callable[[bytes], Awaitable[None]]) -> bool:
        """Returns whether the stream ended in good order."""
        while True:
            try:
                line = await stream.reader.readuntil(b"\n")
            except asyncio.IncompleteReadError:
                return True
            except asyncio.LimitOverrunError:
                await self._client.send(b"421 A line is longer than %d bytes.\r\n" % MAX_LINE_BYTES)
                return False
            self._extend()
            await handle(line)

    def _extend(self) -> None:
        if not self._deadline.expired():
            self._deadline.reschedule(asyncio.get_running_loop().time() + self._timing.idle)

    async def _command(self, line: bytes) -> None:
        verb, argument = [*_TELNET.sub(b"", line).strip().split(None, 1), b"", b""][:2]
        verb = verb.upper()
        if b"\r" in line.rstrip(b"\r\n") or b"\0" in line:
            # Some servers would read two commands where we see one.
            await self._client.send(b"500 A command may not hold CR or NUL.\r\n")
        elif verb in _UNSUPPORTED:
            await self._client.send(b"502 The firewall's proxy does not support %s.\r\n" % verb)
        elif verb in (b"PORT", b"EPRT"):
            await self._guarded(b"501", self._active(verb, argument))
        else:
            if verb in _ASKED_BY.values():
                self._asked = verb
            await self._server.send(line)

    async def _reply(self, line: bytes) -> None:
        code = self._final_code(line)
        if self._asked and code and _ASKED_BY.get(code) == self._asked:
            self._asked = None
            await self._guarded(b"425", self._passive(code, line))
            return
        if code and code.startswith(b"1"):
            self._starting = False
        # A client may announce the next connection before it has heard the end of the last.
        elif code in _TRANSFER_OVER and not self._starting:
            await self._shut()
        await self._client.send(line)

    def _final_code(self, line: bytes) -> bytes | None:
        """The reply's code, on its last line. Lines before that are free text, such as file names."""
        match = _REPLY.match(line)
        if match is None or self._long_reply not in (None, match[1]):
            return None
        self._long_reply = match[1] if match[2] == b"-" else None
        return None if self._long_reply else match[1]

    async def _guarded(self, refusal: bytes, step: Awaitable[None]) -> None:
        try:
            await step
        except BadAnnouncement as error:
            log.warning("%s to %s: refused: %s", self._client_address, self._server_address, error)
            await self._client.send(b"%s The firewall refuses: %s.\r\n" % (refusal, str(error).encode()))
        except ControlError as error:
            log.warning("%s to %s: %s", self._client_address, self._server_address, error)
            await self._client.send(b"425 The firewall cannot open the data connection.\r\n")

    async def _active(self, verb: bytes, argument: bytes) -> None:
        client = End(self._client_address, announcements.active_port(verb, argument, self._client_address))
        announced = End(self._own_address, self._hold(self._own_address))
        server = self._server_address
        await self._open(Opening(server, announced, client, server, 20 if self._port_20 else None))
        await self._server.send(announcements.active_command(verb, announced))

    async def _passive(self, code: bytes, line: bytes) -> None:
        server = End(self._server_address, announcements.passive_port(line, self._server_address))
        # Servers expect the data connection to come from where the control connection does.
        await self._open(Opening(self._client_address, server, server, self._own_address))
        await self._client.send(announcements.passive_reply(code, server))

    def _hold(self, address: Address | None) -> int:
        """Reserve a port in place of the last, so that no other session or daemon has it. Nothing listens."""
        previous, self._held = self._held, None
        with previous or contextlib.nullcontext():
            if address is None:
                return 0
            self._held = socket.socket(socket.AF_INET if address.version == 4 else socket.AF_INET6)
            self._held.bind((str(address), 0))
            return int(self._held.getsockname()[1])

    async def _open(self, opening: Opening) -> None:
        # At once, or the end of the last transfer, heard meanwhile, would shut this opening.
        self._starting = True
        async with self._changing:
            await self._anchors.load(self._anchor, opening)
            if self._expiry:
                self._expiry.cancel()
            self._expiry = asyncio.create_task(self._expire())

    async def _expire(self) -> None:
        await asyncio.sleep(self._timing.opening)
        while not await self._shut():
            await asyncio.sleep(self._timing.opening)

    async def _shut(self) -> bool:
        try:
            async with self._changing:
                await self._anchors.remove(self._anchor)
        except ControlError as error:
            log.warning("%s", error)
            return False
        return True
