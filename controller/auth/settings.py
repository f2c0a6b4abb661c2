"""The flags of `p4pf run` that concern logins."""

from __future__ import annotations

import argparse
from dataclasses import dataclass
from pathlib import Path

DEFAULT_FOLDER = Path("/etc/authpf")


@dataclass(frozen=True, slots=True)
class AuthSettings:
    folder: Path = DEFAULT_FOLDER
    socket: Path | None = None  # beside the control socket, unless given

    @classmethod
    def from_arguments(cls, arguments: argparse.Namespace) -> AuthSettings:
        return cls(arguments.auth_dir, arguments.auth_socket)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("logins (p4pf auth)")
    group.add_argument(
        "--auth-dir",
        type=Path,
        default=DEFAULT_FOLDER,
        metavar="DIR",
        help="the users' rule files (default %(default)s)",
    )
    group.add_argument("--auth-socket", type=Path, metavar="PATH", help="for p4pf auth (default SOCKET.auth)")
