"""Failures that a user can act on, and how a command turns any failure into a message and an exit status."""

import os
import sys
from collections.abc import Callable


class ReportedError(Exception):
    """Its text is a cause fit to print, with the way out where there is one."""

    prefix = "p4pf: "


class SetupError(ReportedError):
    """A switch, a lab or a channel can't be set up."""


def reported(command: Callable[[], int], failure: int = 1) -> int:
    """Runs `command`. P4PF_DEBUG=1 lets exceptions through, for their tracebacks."""
    try:
        return command()
    except KeyboardInterrupt:
        return 130  # as a shell reports SIGINT
    except BrokenPipeError:
        raise
    except Exception as error:
        if os.environ.get("P4PF_DEBUG"):
            raise
        print(_describe(error), file=sys.stderr)
        return failure


def _describe(error: Exception) -> str:
    if isinstance(error, ReportedError):
        return f"{error.prefix}{error}"
    if isinstance(error, OSError) and error.strerror:
        return f"p4pf: {error.filename}: {error.strerror}" if error.filename else f"p4pf: {error.strerror}"
    return f"p4pf: internal error: {error!r} (P4PF_DEBUG=1 shows where)"
