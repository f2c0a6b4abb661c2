"""A Unix socket that serves each connection in a task of its own."""

from __future__ import annotations

import asyncio
import contextlib
import errno
import logging
import socket
from collections.abc import Callable, Coroutine
from pathlib import Path

from p4pf.common import peers, unix
from p4pf.controller.errors import ControllerError
from p4pf.controller.rulesets.live import Loader

log = logging.getLogger(__name__)

RETRY_SECONDS = 1.0

Serve = Callable[[asyncio.StreamReader, asyncio.StreamWriter], Coroutine[None, None, None]]


def ensure_free(path: Path) -> None:
    """Remove the socket of a controller that has died. Raise ControllerError if anything else is there."""
    try:
        unix.vacate(path)
    except OSError as error:
        taken = {
            errno.ENOTSOCK: f"{path} exists and is not a socket",
            errno.EADDRINUSE: f"another firewall is running on {path}",
        }
        if error.errno in taken:
            raise ControllerError(f"{taken[error.errno]}; choose another with --socket") from None
        raise ControllerError(f"cannot use the socket {path}: {error.strerror or error}") from None


def peer_of(writer: asyncio.StreamWriter) -> Loader:
    pid, uid = peers.unix_peer(writer.get_extra_info("socket"))
    return Loader(uid, pid)


class Listener:
    """It accepts by itself: asyncio's server can hand over a connection, or lose one, after it is closed."""

    def __init__(self, path: Path, serve: Serve) -> None:
        self._path = path
        self._serve = serve
        self._connections: set[asyncio.Task[None]] = set()

    async def open(self, mode: int, longest_line: int) -> None:
        ensure_free(self._path)
        try:
            self._socket = unix.bind(str(self._path))
            self._path.chmod(mode)
        except OSError as error:
            raise ControllerError(f"cannot listen on {self._path}: {error.strerror or error}") from None
        self._inode = self._path.stat().st_ino
        self._longest_line = longest_line
        self._loop = asyncio.get_running_loop()
        self._socket.setblocking(False)
        self._socket.listen(socket.SOMAXCONN)
        self._watch()

    def _watch(self) -> None:
        if self._socket.fileno() >= 0:
            self._loop.add_reader(self._socket, self._accept)

    def _accept(self) -> None:
        try:
            connection, _ = self._socket.accept()
        except (BlockingIOError, ConnectionAbortedError):
            return
        except OSError as error:
            log.warning("cannot accept a connection on %s: %s", self._path, error.strerror)
            self._loop.remove_reader(self._socket)
            self._loop.call_later(RETRY_SECONDS, self._watch)
            return
        task = self._loop.create_task(self._attend(connection))
        self._connections.add(task)
        task.add_done_callback(self._connections.discard)

    async def _attend(self, connection: socket.socket) -> None:
        reader, writer = await asyncio.open_unix_connection(sock=connection, limit=self._longest_line)
        with contextlib.closing(writer):
            await self._serve(reader, writer)

    def close(self) -> None:
        """Takes no more connections. Leaves the file alone if another server has made it anew."""
        with contextlib.suppress(OSError):
            if self._path.stat().st_ino == self._inode:
                self._path.unlink()
        self._loop.remove_reader(self._socket)
        self._socket.close()

    async def hang_up(self) -> None:
        try:
            await asyncio.sleep(0)  # a task that is cancelled before its first step would close nothing
        finally:
            for task in self._connections:
                task.cancel()
        await asyncio.gather(*self._connections, return_exceptions=True)
