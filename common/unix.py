"""Unix sockets in the file system: their folders, and binding or reaching them."""

import contextlib
import errno
import os
import socket
import stat
from pathlib import Path

from p4pf.common.errors import SetupError


def make_folder(path: Path) -> None:
    """Whatever the umask, users must be able to reach the auth socket in it, and to replace none."""
    try:
        for folder in reversed((path, *path.parents)):
            if not folder.exists():
                folder.mkdir(mode=0o755, exist_ok=True)
                folder.chmod(0o755)
    except OSError as error:
        raise SetupError(f"cannot make the folder {path}: {error.strerror or error}") from None


def vacate(path: Path) -> None:
    """Remove the socket of a server that has died. Raise OSError if anything else is there."""
    with contextlib.suppress(FileNotFoundError), socket.socket(socket.AF_UNIX) as probe:
        if not stat.S_ISSOCK(path.lstat().st_mode):
            raise OSError(errno.ENOTSOCK, "it exists and is not a socket")
        probe.setblocking(False)
        try:
            with contextlib.suppress(BlockingIOError):  # alive, with a full backlog
                probe.connect(str(path))
        except ConnectionRefusedError:
            path.unlink()
        else:
            raise OSError(errno.EADDRINUSE, os.strerror(errno.EADDRINUSE))


def bind(name: str) -> socket.socket:
    """A socket for this user alone, or OSError. A name that starts with a zero byte is abstract."""
    if not name.startswith("\0"):
        make_folder(Path(name).parent)
        vacate(Path(name))
    with contextlib.ExitStack() as undo:
        listener = undo.enter_context(socket.socket(socket.AF_UNIX))
        # Linux gives the file the mode of the unbound socket, so it is never open to others.
        os.fchmod(listener.fileno(), 0o600)
        listener.bind(name)
        undo.pop_all()
    return listener


def connect(path: Path, if_absent: str) -> socket.socket:
    connection = socket.socket(socket.AF_UNIX)
    try:
        connection.connect(str(path))
    except OSError as error:
        connection.close()
        absent = isinstance(error, FileNotFoundError | ConnectionRefusedError)
        raise SetupError(if_absent if absent else f"{path}: {error.strerror or error}") from None
    return connection
