"""What travels over the control socket: one JSON object a line.

A request is `{"version", "op", "args"}`. The answer is any number of `{"progress"}`, `{"warning"}` and
`{"items"}` lines, then one `{"result"}` or `{"error", "kind"}`. The items, joined, precede a list result.
"""

import json
import os
from pathlib import Path
from typing import Any

VERSION = 1
MAX_REQUEST_BYTES = 128 << 20

Json = dict[str, Any]


class ControlError(Exception):
    """The firewall did not do what was asked, and changed nothing. The message is fit to print."""

    kind = "request"


class Unreachable(ControlError):
    """No firewall answers on the socket. If it went away in mid-request, the outcome is unknown."""


class LoadError(ControlError):
    """Rules, addresses or a network have errors. The message lists them as `file:line: cause`."""

    kind = "load"


class TableError(ControlError):
    """The table does not exist, or does not allow the change."""

    kind = "table"


class InputsNeeded(ControlError):
    """The text names a file or a host. The client looks those up, with its own privileges, and asks again."""

    kind = "inputs"


ERRORS = {error.kind: error for error in (ControlError, LoadError, TableError, InputsNeeded)}


def default_socket() -> Path:
    """$P4PF_SOCKET, or else a path in a directory that only the calling user can write to."""
    if chosen := os.environ.get("P4PF_SOCKET"):
        return Path(chosen)
    if os.geteuid() == 0:
        return Path("/run/p4pf/control.sock")
    if runtime := os.environ.get("XDG_RUNTIME_DIR"):
        return Path(runtime, "p4pf", "control.sock")
    return Path(os.path.expanduser("~"), ".local", "state", "p4pf", "control.sock")


def encode(message: Json) -> bytes:
    return json.dumps(message, separators=(",", ":")).encode() + b"\n"
