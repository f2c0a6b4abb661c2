"""What travels over the control socket: one JSON object a line.

A request is `{"version", "op", "args"}`. The answer is any number of `{"progress"}`, `{"warning"}` and
`{"items"}` lines, then one `{"result"}` or `{"error", "kind"}`. The items, joined, precede a list result.
Progress with `"note": true` is a remark on the outcome.

A request may have `"answers": {"root": true, false or null}`, where null means the firewall's own. The
firewall may then send `{"questions"}` about files and hosts, and the client replies with `{"answers"}`.
In a client's line, `{"attached": N}` stands for a text that follows the line, as N bytes of UTF-8.
"""

from __future__ import annotations

import json
import os

from p4pf.controller.errors import ControlError, InputsNeeded, LoadError, TableError

TYPE_CHECKING = False  # p4pfctl starts sooner without `typing` and `pathlib`
if TYPE_CHECKING:
    from collections.abc import Iterator
    from pathlib import Path
    from typing import Any

VERSION = 1
MAX_REQUEST_BYTES = 384 << 20
ATTACHMENT_ENCODING = "utf-8", "surrogatepass"
_LONG_TEXT = 1 << 18

Json = dict[str, "Any"]


ERRORS = {error.kind: error for error in (ControlError, LoadError, TableError, InputsNeeded)}


def default_address() -> str:
    """$P4PF_SOCKET, or else a path in a directory that only the calling user can write to."""
    if chosen := os.environ.get("P4PF_SOCKET"):
        return chosen
    if os.geteuid() == 0:
        return "/run/p4pf/control.sock"
    if runtime := os.environ.get("XDG_RUNTIME_DIR"):
        return os.path.join(runtime, "p4pf", "control.sock")
    return os.path.expanduser("~/.local/state/p4pf/control.sock")


def default_socket() -> Path:
    from pathlib import Path

    return Path(default_address())


def with_attachments(message: Json) -> list[bytes]:
    """A client's line, then its long texts. Escaping those for JSON would hold up both sides."""
    attached: list[bytes] = []

    def detach(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: detach(item) for key, item in value.items()}
        if isinstance(value, str) and len(value) > _LONG_TEXT:
            attached.append(value.encode(*ATTACHMENT_ENCODING))
            return {"attached": len(attached[-1])}
        return value

    return [encode(detach(message)), *attached]


def attachments(message: Json) -> Iterator[tuple[Json, str, int]]:
    """Where each text that follows the line belongs, and its size."""
    for key, value in message.items():
        if isinstance(value, dict) and isinstance(size := value.get("attached"), int):
            yield message, key, size
        elif isinstance(value, dict):
            yield from attachments(value)


def encode(message: Json) -> bytes:
    return json.dumps(message, separators=(",", ":")).encode() + b"\n"
