"""Small servers, each on a thread of its own, that serve only root and this process's user."""

import asyncio
import contextlib
import fcntl
import os
import socket
import ssl
import tempfile
import threading
from collections.abc import Awaitable, Callable, Iterator
from pathlib import Path

from p4pf.common import peers
from p4pf.common.channels import Endpoint
from p4pf.common.errors import SetupError

Handler = Callable[[asyncio.StreamReader, asyncio.StreamWriter], Awaitable[None]]
_CHUNK_BYTES = 1 << 18
_TMPDIR_BYTES = 70  # a socket's path has at most 107, which leaves 22 for its name


@contextlib.contextmanager
def serving(listener: socket.socket, handler: Handler, tls: ssl.SSLContext | None = None) -> Iterator[None]:
    """With `tls`, a client's certificate vouches for it, and otherwise its user. Closes `listener`."""
    loop, stop = asyncio.new_event_loop(), asyncio.Event()

    async def attend(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer), contextlib.suppress(OSError, asyncio.CancelledError):
            if tls or peers.is_trusted(writer.get_extra_info("socket")):
                await handler(reader, writer)

    async def serve() -> None:
        with contextlib.closing(await asyncio.start_server(attend, sock=listener, ssl=tls)):
            await stop.wait()

    def run() -> None:
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            runner.run(serve())

    thread = threading.Thread(target=run, name="server", daemon=True)
    thread.start()
    try:
        yield
    finally:
        loop.call_soon_threadsafe(stop.set)
        thread.join()


def socket_folder() -> tempfile.TemporaryDirectory[str]:
    """A folder that no other user may enter, with a path short enough for sockets whatever TMPDIR is."""
    parent = None if len(os.fsencode(tempfile.gettempdir())) <= _TMPDIR_BYTES else "/tmp"
    return tempfile.TemporaryDirectory(prefix="p4pf-", dir=parent)


@contextlib.contextmanager
def private_socket() -> Iterator[Path]:
    """A place for a Unix socket, in a folder of its own."""
    with socket_folder() as folder, contextlib.ExitStack() as stack:
        stack.callback(os.close, held := os.open(folder, os.O_RDONLY))
        fcntl.flock(held, fcntl.LOCK_EX)  # systemd-tmpfiles clears old folders, unless they are locked
        yield Path(folder, "switch.sock")


@contextlib.contextmanager
def gate(endpoint: Endpoint, path: Path, tls: ssl.SSLContext | None = None) -> Iterator[Endpoint]:
    """A TCP port that leads to a Unix socket. gRPC's own listener could not tell one user from another."""

    async def relay(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        answers, requests = await asyncio.open_unix_connection(path)
        await asyncio.gather(_copy(reader, requests), _copy(answers, writer))

    family = socket.AF_INET6 if ":" in endpoint.host else socket.AF_INET
    try:
        listener = socket.create_server(endpoint, family=family, dualstack_ipv6=endpoint.host == "::")
    except OSError as error:
        raise SetupError(f"cannot listen on {endpoint}: {os.strerror(error.errno or 0)}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with serving(listener, relay, tls):
        yield Endpoint(endpoint.host, listener.getsockname()[1])


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with contextlib.closing(writer), contextlib.suppress(OSError):
        while data := await reader.read(_CHUNK_BYTES):
            writer.write(data)
            await writer.drain()
