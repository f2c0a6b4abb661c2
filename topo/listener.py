"""Where a switch serves P4Runtime.

The switch itself only ever listens on a Unix socket of mode 0600. A TCP port is ours, and leads to that.
"""

import contextlib
import time
from collections.abc import Iterator
from ipaddress import ip_address
from pathlib import Path
from typing import NamedTuple

from p4pf.common import ports, unix
from p4pf.common.channels import Endpoint, Tls, format_address, parse_address
from p4pf.common.errors import SetupError
from p4pf.common.serving import Handler, gate, private_socket, serving

_DYING_SECONDS = 3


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
            unix.make_folder(path.parent)
        else:
            path = stack.enter_context(private_socket())
        with _explained(path):
            _await_vacancy(path)  # gRPC would remove the socket of a live switch too
        places: list[Endpoint | Path] = [path]
        if isinstance(address, Endpoint):
            places.append(stack.enter_context(_gate(address, tls, path)))
        for name in map(ports.status_socket, places):
            with _explained(name):
                listener = stack.enter_context(unix.bind(name))
            if not name.startswith("\0"):
                stack.callback(Path(name).unlink, missing_ok=True)
            listener.listen()
            stack.enter_context(serving(listener, desk))
        stack.callback(path.unlink, missing_ok=True)
        yield Listener(format_address(places[-1]), path)


def _await_vacancy(path: Path) -> None:
    """A switch whose `p4pf switch` was killed keeps its socket while Linux takes back its memory."""
    for _ in range(_DYING_SECONDS * 20):
        with contextlib.suppress(OSError):
            return unix.vacate(path)
        try:
            unix.vacate(Path(ports.status_socket(path)))
        except OSError:
            break  # its `p4pf switch` lives
        time.sleep(0.05)
    return unix.vacate(path)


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


@contextlib.contextmanager
def _explained(place: object) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        shown = str(place).replace("\0", "@")
        raise SetupError(f"cannot listen on {shown}: {error.strerror or error}") from None
