"""A thread that puts something right whenever Linux reports a change."""

import contextlib
import os
import select
import threading
import time
from collections.abc import Callable, Iterator

from p4pf.common import netlink
from p4pf.common.errors import SetupError
from p4pf.common.namespaces import network_of

_PAUSE_SECONDS, _RETRY_SECONDS = 0.05, 0.5


@contextlib.contextmanager
def watching(
    groups: int, mend: Callable[[], object], is_mended: Callable[[], bool], namespace: str | None = None
) -> Iterator[None]:
    """Calls `mend` after news of those groups or of nftables, and again and again until `is_mended`."""
    with contextlib.ExitStack() as stack:
        try:
            with network_of(namespace):
                bells = [stack.enter_context(netlink.bell(groups))]
                bells.append(stack.enter_context(netlink.bell(netlink.TABLES, netlink.NETFILTER)))
        except PermissionError:
            raise SetupError("a switch needs root to seal its devices; use sudo") from None
        stack.callback(os.close, closing := os.eventfd(0))

        def watch() -> None:
            watched = [closing, *(bell.fileno() for bell in bells)]
            while closing not in (news := select.select(watched, [], [], _RETRY_SECONDS)[0]):
                for bell in bells:
                    netlink.hush(bell)
                if news or not is_mended():
                    mend()
                time.sleep(_PAUSE_SECONDS)

        thread = threading.Thread(target=watch, name="watch", daemon=True)
        thread.start()
        stack.callback(thread.join)
        stack.callback(os.eventfd_write, closing, 1)
        yield
