"""The gRPC listener."""

import ipaddress
import os
import socket
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import grpc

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
    if not _is_loopback(host) and not (tls and tls.client_authority):
        raise EngineError(f"{address} is not a loopback address, so it needs mutual TLS")


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"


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
        try:
            port = self._listen(address, tls)
        except RuntimeError:
            raise EngineError(f"cannot listen on {address}: {_bind_failure(address, tls)}") from None
        self.address = address if address.startswith("unix:") else f"{address.rpartition(':')[0]}:{port}"
        self._server.start()

    def _listen(self, address: str, tls: Tls | None) -> int:
        if tls is None:
            return self._server.add_insecure_port(address)
        pair = (tls.key, tls.certificate)
        credentials = grpc.ssl_server_credentials([pair], tls.client_authority, bool(tls.client_authority))
        return self._server.add_secure_port(address, credentials)

    def stop(self) -> None:
        self._server.stop(None).wait()
        self._workers.shutdown(cancel_futures=True)
