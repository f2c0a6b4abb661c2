"""Addresses of network channels, and the rule that any which leaves this machine uses mutual TLS."""

from __future__ import annotations

import argparse
import ssl
from dataclasses import dataclass
from ipaddress import ip_address
from pathlib import Path
from typing import NamedTuple

from p4pf.controller.errors import ControllerError


class Endpoint(NamedTuple):
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> Endpoint:
        host, _, port = text.rpartition(":")
        if not host or not port.isdecimal() or int(port) > 65535:
            raise ControllerError(f"`{text}` is not an address and port such as 127.0.0.1:9559")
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
            raise ControllerError("mutual TLS needs all of --tls-cert, --tls-key and --tls-ca")
        tls = cls(*files)
        tls.context(server=True)
        return tls

    def context(self, *, server: bool) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER if server else ssl.PROTOCOL_TLS_CLIENT)
        context.verify_mode = ssl.CERT_REQUIRED
        try:
            context.load_cert_chain(self.cert, self.key, password="")
        except OSError as error:
            raise ControllerError(
                f"cannot use {self.cert} with the key {self.key}: {error.strerror}"
            ) from None
        try:
            context.load_verify_locations(self.ca)
        except OSError as error:
            raise ControllerError(
                f"cannot use {self.ca} as a certificate authority: {error.strerror}"
            ) from None
        return context


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("mutual TLS, which every channel beyond loopback needs")
    group.add_argument("--tls-cert", type=Path, metavar="FILE", help="our certificate, in PEM")
    group.add_argument("--tls-key", type=Path, metavar="FILE", help="its private key")
    group.add_argument(
        "--tls-ca", type=Path, metavar="FILE", help="the authority that signed both ends' certificates"
    )


def protection(endpoint: Endpoint, tls: Tls | None, what: str) -> Tls | None:
    """The TLS that a channel must use: none on loopback, and otherwise `tls`, which must be there."""
    if endpoint.is_loopback:
        return None
    if tls is None:
        raise ControllerError(
            f"{what} at {endpoint} is not on loopback, so it needs mutual TLS: "
            "give --tls-cert, --tls-key and --tls-ca"
        )
    return tls
