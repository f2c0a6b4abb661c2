"""`tether.py PARENT SIGNAL COMMAND...` runs COMMAND so that it gets SIGNAL when PARENT dies.

A script, because code that runs between fork and exec is unsafe in a process with gRPC's threads.
"""

import ctypes
import os
import signal
import sys

_PR_SET_PDEATHSIG = 1


def signal_on_parent_death(number: int) -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, number, 0, 0, 0)


def _main(parent: str, number: str, *command: str) -> None:
    signal_on_parent_death(int(number))
    if os.getppid() != int(parent):
        sys.exit("the parent process is gone")
    # Python ignores SIGPIPE, and an ignored signal stays ignored across exec.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    try:
        os.execvp(command[0], command)
    except OSError as error:
        sys.exit(f"cannot run {command[0]}: {error.strerror}")


if __name__ == "__main__":
    _main(*sys.argv[1:])
