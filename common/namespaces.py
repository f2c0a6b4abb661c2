"""Moves a thread between network namespaces."""

import contextlib
import ctypes
import os
from collections.abc import Iterator

from p4pf.common.errors import SetupError

NEW_NETWORK = 0x40000000
libc = ctypes.CDLL(None, use_errno=True)


def call(result: int, what: str) -> None:
    if result != 0:
        cause = os.strerror(ctypes.get_errno())
        raise SetupError(f"cannot {what} ({cause}): this needs root; use sudo, or a privileged container")


@contextlib.contextmanager
def returning() -> Iterator[None]:
    with open("/proc/thread-self/ns/net", "rb") as home:
        try:
            yield
        finally:
            if not os.path.samestat(os.fstat(home.fileno()), os.stat("/proc/thread-self/ns/net")):
                call(libc.setns(home.fileno(), NEW_NETWORK), "leave a network namespace")


@contextlib.contextmanager
def network_of(path: str | None) -> Iterator[None]:
    """Moves this thread to an existing network namespace, if any. A socket made meanwhile stays there."""
    if path is None:
        yield
        return
    with returning(), open(path, "rb") as namespace:
        call(libc.setns(namespace.fileno(), NEW_NETWORK), "enter a network namespace")
        yield


def path_of(name: str) -> str:
    """`name` is one of `ip netns`, or a path already."""
    return os.path.join("/run/netns", name)


def existing_host(name: str) -> str:
    if not os.path.exists(path := path_of(name)):
        raise SetupError(f"`per_link` needs the host's network namespace, {name}: run `p4pf host up` first")
    return path
