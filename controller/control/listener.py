"""A Unix socket that serves each connection in a task of its own."""

from __future__ import annotations

import asyncio
import contextlib
import logging
import os
import socket
import stat
import struct
from collections.abc import Callable, Coroutine
from pathlib import Path

from p4pf.common.channels import make_folder
from p4pf.controller.errors import ControllerError
from p4pf.controller.rulesets.live import Loader

log = logging.getLogger(__name__)

RETRY_SECONDS = 1.0

Serve = Callable[[asyncio.StreamReader, asyncio.StreamWriter], Coroutine[None, None, None]]


def ensure_free(path: Path) -> None:
    """Remove the socket of a controller that has died. Raise ControllerError if anything else is there."""
    try:
        if not stat.S_ISSOCK(path.lstat().st_mode):
            raise ControllerError(f"{path} exists and is not a socket; choose another with --socket")
        with socket.socket(socket.AF_UNIX) as probe:
            probe.settimeout(1)
            try:
                probe.connect(str(path))
            except ConnectionRefusedError:
                path.unlink()
                return
            except (BlockingIOError, TimeoutError):
                pass  # alive, with a full backlog
    except FileNotFoundError:
        return
    except OSError as error:
        raise ControllerError(f"cannot use the socket {path}: {error.strerror or error}") from None
    raise ControllerError(f"another firewall is running on {path}; choose another with --socket")


def _bind(path: Path, mode: int) -> socket.socket:
    ensure_free(path)
    make_folder(path.parent)
    listener = socket.socket(socket.AF_UNIX)
    try:
        # Linux gives the file the mode of the unbound socket, so it is never open to others.
        os.fchmod(listener.fileno(), 0o600)
        listener.bind(str(path))
        path.chmod(mode)
    except OSError as error:
        listener.close()
        raise ControllerError(f"cannot listen on {path}: {error.strerror or error}") from None
    return listener


def peer_of(writer: asyncio.StreamWriter) -> Loader:
    credentials = struct.Struct("iII")
    data = writer.get_extra_info("socket").getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, credentials.size)
    pid, uid, _ = credentials.unpack(data)
    return Loader(uid, pid)


class Listener:
    """It accepts by itself: asyncio's server can hand over a connection, or lose one, after it is closed."""

    def __init__(self, path: Path, serve: Serve) -> None:
        self._path = path
        self._serve = serve
        self._connections: set[asyncio.Task[None]] = set()

    async def open(self, mode: int, longest_line: int) -> None:
        self._socket = _bind(self._path, mode)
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
