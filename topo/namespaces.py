"""Private Linux namespaces, so that a lab touches nothing outside and leaves nothing behind.

`python -m p4pf.topo.namespaces COMMAND...` runs a command under `isolated`.
"""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NoReturn

from p4pf.common.errors import reported
from p4pf.common.namespaces import NEW_NETWORK, call, libc, returning
from p4pf.common.tools import run_tool
from p4pf.topo.tether import signal_on_parent_death

_NEW_MOUNTS, _NEW_PIDS = 0x00020000, 0x20000000
_MS_REC, _MS_SLAVE = 0x4000, 0x80000
_SI_KERNEL = 0x80
_RELAYED = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT}


@contextlib.contextmanager
def private_network() -> Iterator[None]:
    """Moves this thread, and what it starts, to a new network namespace that has only a loopback."""
    with returning():
        call(libc.unshare(NEW_NETWORK), "make a network namespace")
        run_tool("ip", "link", "set", "lo", "up")
        yield


@contextlib.contextmanager
def held_network() -> Iterator[str]:
    """Keeps a new network namespace alive with no thread in it, and yields its path."""
    with contextlib.ExitStack() as stack:
        with private_network():
            held = stack.enter_context(open("/proc/thread-self/ns/net", "rb"))
        yield f"{Path('/proc/self').resolve()}/fd/{held.fileno()}"


def isolated(main: Callable[[], int]) -> int:
    """Runs `main` with its own network, process table and temporary folder, and returns its status.

    However `main` ends, the kernel then kills every process it started, and their links and namespaces
    go with them. Its failures are reported there. This forks, so call it before starting any thread.
    """
    sys.stdout.flush()
    sys.stderr.flush()
    with tempfile.TemporaryDirectory(prefix="p4pf-") as folder, private_network():
        return _supervise(lambda: _enclose(folder, main))


def _enclose(folder: str, main: Callable[[], int]) -> int:
    # After this call a process can fork only once, so it is made in a process that does nothing else.
    call(libc.unshare(_NEW_PIDS | _NEW_MOUNTS), "make a process namespace")
    os.environ["TMPDIR"] = tempfile.tempdir = folder
    return _supervise(lambda: _init(main))


def _init(main: Callable[[], int]) -> int:
    call(libc.mount(b"none", b"/", None, _MS_REC | _MS_SLAVE, None), "detach the mounts")
    call(libc.mount(b"proc", b"/proc", b"proc", 0, None), "mount /proc")
    return _supervise(lambda: _unblocked(main))


def _unblocked(main: Callable[[], int]) -> int:
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    return main()


def _supervise(work: Callable[[], int]) -> int:
    """Runs `work` in a child, passes signals on to it, and reaps orphans until it ends."""
    awaited = {*_RELAYED, signal.SIGCHLD}
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
    try:
        if (child := os.fork()) == 0:
            _exit_with(work)
        while (status := _reap(child)) is None:
            received = signal.sigwaitinfo(awaited)
            # The terminal sends its keys to the whole process group, so the child has those already.
            typed = received.si_code == _SI_KERNEL and received.si_signo != signal.SIGHUP
            if received.si_signo in _RELAYED and not typed:
                os.kill(child, received.si_signo)
        return status if status >= 0 else 128 - status
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _reap(child: int) -> int | None:
    while (ended := os.waitpid(-1 if os.getpid() == 1 else child, os.WNOHANG))[0]:
        if ended[0] == child:
            return os.waitstatus_to_exitcode(ended[1])
    return None


def _exit_with(work: Callable[[], int]) -> NoReturn:
    status = 1
    try:
        signal_on_parent_death(signal.SIGKILL)
        status = reported(work)
    except SystemExit as request:
        status = request.code if isinstance(request.code, int) else 1
    except Exception:
        traceback.print_exc()
    finally:
        with contextlib.suppress(OSError):
            sys.stdout.flush()
        os._exit(status)


if __name__ == "__main__":
    sys.exit(reported(lambda: isolated(lambda: subprocess.call(sys.argv[1:]))))
