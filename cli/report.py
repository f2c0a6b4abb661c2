"""Turns a command's failure into a message and an exit status."""

import os
import signal
import sys
from collections.abc import Callable


def reported(command: Callable[[], int], failure: int = 1) -> int:
    """Runs `command`. P4PF_DEBUG=1 lets exceptions through, for their tracebacks."""
    try:
        return command()
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:
        raise
    except Exception as error:
        if os.environ.get("P4PF_DEBUG"):
            raise
        print(_describe(error), file=sys.stderr)
        return failure


def _describe(error: Exception) -> str:
    from p4pf.compiler.diagnostics import ConfigError
    from p4pf.controller.errors import ControllerError
    from p4pf.topo.errors import SetupError

    if isinstance(error, ConfigError):
        return str(error)
    if isinstance(error, ControllerError | SetupError):
        return f"p4pf: {error}"
    if isinstance(error, OSError) and error.strerror:
        return f"p4pf: {error.filename}: {error.strerror}" if error.filename else f"p4pf: {error.strerror}"
    return f"p4pf: internal error: {error!r} (P4PF_DEBUG=1 shows where)"
