"""Addresses of network channels, and the rule that any which leaves this machine uses mutual TLS."""

from __future__ import annotations

import argparse
import os
import ssl
from dataclasses import dataclass
from ipaddress import ip_address
from pathlib import Path
from typing import NamedTuple

from p4pf.common.errors import SetupError

_SOCKET_PATH_BYTES = 100  # Linux takes 107, and the socket for port status adds a suffix


class Endpoint(NamedTuple):
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> Endpoint:
        host, _, port = text.rpartition(":")
        if not host or not port.isdecimal() or int(port) > 65535:
            raise SetupError(f"`{text}` is not an address and port such as 127.0.0.1:9559")
        return cls("127.0.0.1" if host == "localhost" else host.strip("[]"), int(port))

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def is_loopback(self) -> bool:
        """A name could resolve to anything, so it never is."""
        try:
            return ip_address(self.host).is_loopback
        except ValueError:
            return False


def parse_address(text: str) -> Endpoint | Path:
    """A switch's address: HOST:PORT, or a Unix socket as `unix:PATH` or any path with a slash."""
    if not (text.startswith("unix:") or "/" in text):
        return Endpoint.parse(text)
    path = Path(os.path.abspath(text.removeprefix("unix:").removeprefix("//")))
    # gRPC reads the address as a URI.
    if len(bytes(path)) > _SOCKET_PATH_BYTES or set(str(path)) & set("%?#"):
        raise SetupError(
            f"{path}: a switch's socket needs a path of at most {_SOCKET_PATH_BYTES} bytes, without %, ? or #"
        )
    return path


def format_address(address: Endpoint | Path) -> str:
    return f"unix:{address}" if isinstance(address, Path) else str(address)


@dataclass(frozen=True)
class Tls:
    """Our certificate and key, and the authority that must have signed the other end's."""

    cert: Path
    key: Path
    ca: Path

    @classmethod
    def from_arguments(cls, arguments: argparse.Namespace) -> Tls | None:
        files = arguments.tls_cert, arguments.tls_key, arguments.tls_ca
        if not any(files):
            return None
        if not all(files):
            raise SetupError("mutual TLS needs all of --tls-cert, --tls-key and --tls-ca")
        tls = cls(*files)
        tls.context(server=True)
        return tls

    def context(self, *, server: bool) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER if server else ssl.PROTOCOL_TLS_CLIENT)
        context.verify_mode = ssl.CERT_REQUIRED
        try:
            context.load_cert_chain(self.cert, self.key, password="")
        except OSError as error:
            raise SetupError(f"cannot use {self.cert} with the key {self.key}: {error.strerror}") from None
        try:
            context.load_verify_locations(self.ca)
        except OSError as error:
            raise SetupError(f"cannot use {self.ca} as a certificate authority: {error.strerror}") from None
        return context


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("mutual TLS, which every channel beyond loopback needs")
    group.add_argument("--tls-cert", type=Path, metavar="FILE", help="our certificate, in PEM")
    group.add_argument("--tls-key", type=Path, metavar="FILE", help="its private key")
    group.add_argument(
        "--tls-ca", type=Path, metavar="FILE", help="the authority that signed both ends' certificates"
    )


def protection(endpoint: Endpoint | Path, tls: Tls | None, what: str) -> Tls | None:
    """The TLS that a channel must use: none on this machine, and otherwise `tls`, which must be there."""
    if isinstance(endpoint, Path) or endpoint.is_loopback:
        return None
    if tls is None:
        raise SetupError(
            f"{what} at {endpoint} is not on loopback, so it needs mutual TLS: "
            "give --tls-cert, --tls-key and --tls-ca"
        )
    return tls
