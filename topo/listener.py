"""Where a switch serves P4Runtime.

The switch itself only ever listens on a Unix socket of mode 0600. A TCP port is ours, and leads to that.
"""

import contextlib
import os
import socket
import stat
from collections.abc import Iterator
from ipaddress import ip_address
from pathlib import Path
from typing import NamedTuple

from p4pf.common import peers, ports
from p4pf.common.channels import Endpoint, Tls, format_address, make_folder, parse_address
from p4pf.common.errors import SetupError
from p4pf.common.serving import Handler, gate, private_socket, serving


class Listener(NamedTuple):
    address: str  # as clients know it
    path: Path  # for the switch to bind


@contextlib.contextmanager
def listening(text: str | None, tls: Tls | None, desk: Handler) -> Iterator[Listener]:
    """Holds an address while switches come and go behind it. `desk` serves the socket beside it."""
    address = None if text is None else parse_address(text)
    with contextlib.ExitStack() as stack:
        if isinstance(address, Path):
            path = address
            make_folder(path.parent)
        else:
            path = stack.enter_context(private_socket())
        _vacate(path)
        places: list[Endpoint | Path] = [path]
        if isinstance(address, Endpoint):
            places.append(stack.enter_context(_gate(address, tls, path)))
        for place in places:
            stack.enter_context(serving(stack.enter_context(_bound(ports.status_socket(place))), desk))
        stack.callback(path.unlink, missing_ok=True)
        yield Listener(format_address(places[-1]), path)


def _gate(endpoint: Endpoint, tls: Tls | None, path: Path) -> contextlib.AbstractContextManager[Endpoint]:
    try:
        if ip_address(endpoint.host).is_loopback:
            return gate(endpoint, path)
    except ValueError:
        raise SetupError(f"`{endpoint}` is not an address and port such as 127.0.0.1:9559") from None
    if tls is None:
        raise SetupError(
            f"a switch listens on loopback only, not on {endpoint.host}, unless it has mutual TLS: "
            "give --tls-cert, --tls-key and --tls-ca"
        )
    context = tls.context(server=True)
    context.set_alpn_protocols(["h2"])
    return gate(endpoint, path, context)


def _vacate(path: Path) -> None:
    """Removes the socket of a switch that has died. gRPC would remove a live one too."""
    with contextlib.suppress(FileNotFoundError):
        if not stat.S_ISSOCK(path.lstat().st_mode):
            raise SetupError(f"cannot listen on {path}: it exists and is not a socket")
        if peers.servers(path):
            raise SetupError(f"cannot listen on {path}: Address already in use")
        path.unlink()


@contextlib.contextmanager
def _bound(name: str) -> Iterator[socket.socket]:
    with contextlib.ExitStack() as stack:
        listener = stack.enter_context(socket.socket(socket.AF_UNIX))
        if is_file := not name.startswith("\0"):
            _vacate(Path(name))
        os.fchmod(listener.fileno(), 0o600)
        try:
            listener.bind(name)
        except OSError as error:
            shown = name.replace("\0", "@")
            raise SetupError(f"cannot listen on {shown}: {error.strerror or error}") from None
        listener.listen()
        if is_file:
            stack.callback(Path(name).unlink, missing_ok=True)
        yield listener
