"""The gRPC listener."""

import contextlib
import os
import socket
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import grpc

from p4pf.common.channels import Endpoint
from p4pf.common.errors import SetupError
from p4pf.common.serving import gate, private_socket
from p4pf.engine.errors import EngineError
from p4pf.engine.p4runtime.device import Device
from p4pf.engine.p4runtime.service import Service
from p4pf.engine.p4runtime.streams import MAX_CLIENTS

_OPTIONS = (
    ("grpc.max_receive_message_length", 256 << 20),
    # Otherwise a second switch on the same port would start, and get half the connections.
    ("grpc.so_reuseport", 0),
    # Clients may ping as often as they like to find a dead switch.
    ("grpc.keepalive_permit_without_calls", 1),
    ("grpc.http2.max_ping_strikes", 0),
)


@dataclass(frozen=True)
class Tls:
    """PEM texts. With `client_authority`, every client must show a certificate that it signed."""

    key: bytes
    certificate: bytes
    client_authority: bytes | None


def check_address(address: str, tls: Tls | None) -> None:
    if address.startswith("unix:"):
        return
    host, _, port = address.rpartition(":")
    if not (host and port.isdecimal() and int(port) < 1 << 16):
        raise EngineError(f"{address}: expected HOST:PORT or unix:PATH")
    if not Endpoint.parse(address).is_loopback and not (tls and tls.client_authority):
        raise EngineError(f"{address} is not a loopback address, so it needs mutual TLS")


def _bind_failure(address: str, tls: Tls | None) -> str:
    """gRPC does not say why it could not listen, so this tries the address itself."""
    if address.startswith("unix:"):
        return "check the folder, and the length of the path"
    host, _, port = address.rpartition(":")
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        socket.create_server((host.strip("[]"), int(port)), family=family).close()
    except OSError as error:
        return os.strerror(error.errno) if error.errno and error.errno > 0 else str(error)
    return "check the key and the certificates" if tls else "gRPC refused the address"


class Server:
    def __init__(self, device: Device, address: str, tls: Tls | None = None) -> None:
        check_address(address, tls)
        # Each stream holds a worker for as long as it lasts.
        self._workers = ThreadPoolExecutor(2 * MAX_CLIENTS, thread_name_prefix="p4runtime")
        self._server = grpc.server(self._workers, [Service(device).handler()], options=_OPTIONS)
        with contextlib.ExitStack() as stack:
            if address.startswith("unix:") or (tls and tls.client_authority):
                self.address = self._listen(address, tls)
            else:
                path = stack.enter_context(private_socket())
                self._listen(f"unix:{path}", tls)
                try:
                    self.address = str(stack.enter_context(gate(Endpoint.parse(address), path)))
                except SetupError as error:
                    raise EngineError(str(error)) from None
            self._gate = stack.pop_all()

    def start(self) -> None:
        self._server.start()

    def _listen(self, address: str, tls: Tls | None) -> str:
        try:
            if tls is None:
                port = self._server.add_insecure_port(address)
            else:
                pair, authority = (tls.key, tls.certificate), tls.client_authority
                credentials = grpc.ssl_server_credentials([pair], authority, bool(authority))
                port = self._server.add_secure_port(address, credentials)
        except RuntimeError:
            raise EngineError(f"cannot listen on {address}: {_bind_failure(address, tls)}") from None
        if not address.startswith("unix:"):
            return f"{address.rpartition(':')[0]}:{port}"
        Path(address.removeprefix("unix:")).chmod(0o600)
        return address

    def stop(self) -> None:
        self._server.stop(None).wait()
        self._workers.shutdown(cancel_futures=True)
        self._gate.close()
