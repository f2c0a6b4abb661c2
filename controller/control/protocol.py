"""What travels over the control socket: one JSON object a line.

A request is `{"version", "op", "args"}`. The answer is any number of `{"progress"}`, `{"warning"}` and
`{"items"}` lines, then one `{"result"}` or `{"error", "kind"}`. The items, joined, precede a list result.
"""

import json
import os
from pathlib import Path
from typing import Any

from p4pf.controller.errors import ControlError, InputsNeeded, LoadError, TableError

VERSION = 1
MAX_REQUEST_BYTES = 128 << 20

Json = dict[str, Any]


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
