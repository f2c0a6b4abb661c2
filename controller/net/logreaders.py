"""The Unix socket from which `p4pf log` reads a live capture."""

from __future__ import annotations

import asyncio
import contextlib
import os
import socket
import stat
from collections.abc import AsyncIterator
from pathlib import Path
from typing import cast

from p4pf.controller.errors import ControllerError
from p4pf.controller.net.pflog import FILE_HEADER

BACKLOG_BYTES = 1 << 20  # for each reader


class _Reader(asyncio.Protocol):
    def __init__(self, readers: set[asyncio.Transport]) -> None:
        self._readers = readers

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._transport.write(FILE_HEADER)
        self._readers.add(self._transport)

    def connection_lost(self, exc: Exception | None) -> None:
        self._readers.discard(self._transport)


class LogReaders:
    def __init__(self) -> None:
        self._readers: set[asyncio.Transport] = set()

    def __len__(self) -> int:
        return len(self._readers)

    def write(self, record: bytes) -> int:
        """Returns how many readers were too far behind to be given the record."""
        missed = 0
        for reader in self._readers:
            if reader.get_write_buffer_size() > BACKLOG_BYTES:
                missed += 1
            elif not reader.is_closing():
                reader.write(record)
        return missed

    @contextlib.asynccontextmanager
    async def listening(self, path: Path) -> AsyncIterator[None]:
        loop = asyncio.get_running_loop()
        server = await loop.create_unix_server(lambda: _Reader(self._readers), sock=_bind(path))
        try:
            yield
        finally:
            server.close()
            path.unlink(missing_ok=True)
            for reader in self._readers:
                reader.abort()


def _bind(path: Path) -> socket.socket:
    listener = socket.socket(socket.AF_UNIX)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if _is_abandoned(path):
            path.unlink()
        # Linux gives the file the socket's own mode, so it is never open to others, even briefly.
        os.fchmod(listener.fileno(), 0o600)
        listener.bind(str(path))
    except OSError as error:
        listener.close()
        raise ControllerError(f"log socket {path}: {error.strerror or error}") from None
    return listener


def _is_abandoned(path: Path) -> bool:
    if not path.exists() or not stat.S_ISSOCK(path.lstat().st_mode):
        return False
    with socket.socket(socket.AF_UNIX) as probe:
        probe.setblocking(False)
        try:
            probe.connect(str(path))
        except ConnectionRefusedError:
            return True
    return False
