"""The Unix socket from which `p4pf log` reads a live capture."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import AsyncIterator
from pathlib import Path
from typing import cast

from p4pf.common import unix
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
        try:
            bound = unix.bind(str(path))
        except OSError as error:
            raise ControllerError(f"log socket {path}: {error.strerror or error}") from None
        server = await asyncio.get_running_loop().create_unix_server(
            lambda: _Reader(self._readers), sock=bound
        )
        try:
            yield
        finally:
            server.close()
            path.unlink(missing_ok=True)
            for reader in self._readers:
                reader.abort()
