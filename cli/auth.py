"""Hold the calling user's rules in force, for as long as this runs: authpf's job.

Make it an SSH forced command, or make p4pf-auth the user's login shell. The firewall loads the
user's rules into authpf/*, and adds the address of the SSH connection to <authpf_users>.
When the login ends, those go, and so do the address's states.
"""

import argparse
import contextlib
import json
import os
import signal
import socket
import sys
from pathlib import Path

from p4pf.common import unix
from p4pf.controller.auth import protocol
from p4pf.controller.errors import ControllerError

_ENDING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--socket",
        type=Path,
        metavar="PATH",
        help=f"the auth socket, or the control socket beside it (default {protocol.DEFAULT_SOCKET})",
    )
    parser.add_argument("--rules", type=Path, metavar="FILE", help="for root only: load these rules")


def run(args: argparse.Namespace) -> int:
    if "SSH_CLIENT" not in os.environ:
        raise ControllerError("SSH_CLIENT is not set; log in with ssh")
    rules = args.rules and str(args.rules.absolute())
    request = {"version": protocol.VERSION, "ssh_client": os.environ["SSH_CLIENT"], "rules": rules}
    with _connect(args.socket) as connection, connection.makefile("rb") as answers:
        with contextlib.suppress(BrokenPipeError):
            connection.sendall(json.dumps(request).encode() + b"\n")
        leaving = _leave_on_signals(connection)
        with contextlib.suppress(ConnectionError):
            for answer in map(json.loads, answers):
                if "error" in answer:
                    raise ControllerError(answer["error"])
                if "greeting" in answer:
                    print(answer["greeting"].rstrip(), flush=True)
                elif leaving:
                    return 0
                else:
                    raise ControllerError(f"you are logged out: {answer['ended']}")
    raise ControllerError("you are logged out: the firewall's controller stopped")


def shell() -> int:
    """`p4pf-auth`. A login shell is given the user's command as arguments, so it must heed none."""
    from p4pf.cli.main import main

    return main(["auth"])


def _connect(given: Path | None) -> socket.socket:
    path = given or Path(os.environ.get("P4PF_SOCKET") or protocol.DEFAULT_SOCKET)
    if os.path.exists(beside := protocol.auth_socket_of(path)):
        path = beside
    return unix.connect(path, f"{path}: no firewall is running here")


def _leave_on_signals(connection: socket.socket) -> list[int]:
    """Returns the signals received. The first asks for the logout and waits; a second does not wait."""
    received: list[int] = []

    def leave(number: int, _: object) -> None:
        if received:
            sys.exit(128 + number)
        received.append(number)
        with contextlib.suppress(OSError):
            connection.shutdown(socket.SHUT_WR)

    for number in _ENDING:
        signal.signal(number, leave)
    return received
