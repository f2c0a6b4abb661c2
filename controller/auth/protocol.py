"""What travels over the auth socket: one JSON object a line.

The request is `{"version", "ssh_client", "rules"}`. The answer is `{"error"}`, or `{"greeting"}` and, when
the login is over, `{"ended"}`. It lasts until the client stops writing, or is gone.
"""

from pathlib import Path

VERSION = 1
MAX_REQUEST_BYTES = 8192
DEFAULT_SOCKET = Path("/run/p4pf/control.sock.auth")


class Refused(Exception):
    """The message is fit for the user. `detail` is for the administrator."""

    def __init__(self, message: str, detail: str | None = None) -> None:
        super().__init__(message)
        self.detail = detail or message


def auth_socket_of(control_socket: Path) -> Path:
    return control_socket.with_name(control_socket.name + ".auth")
