"""Failures that the controller reports in one line, and those of requests to it."""

from collections.abc import Iterator
from contextlib import contextmanager

from p4pf.common.errors import ReportedError


class ControllerError(ReportedError):
    """The message is the whole cause, fit to print."""


class LinkError(ControllerError):
    """The switch is gone, or no longer takes our orders."""


class FrozenError(LinkError):
    """The switch takes our packet-outs, and its pipeline answers none."""


class WriteError(ControllerError):
    """The switch refused some updates of a batch. The others, and earlier batches, took effect."""


class ControlError(ReportedError):
    """The firewall did not do what was asked, and changed nothing. The message is fit to print."""

    kind = "request"


class Unreachable(ControlError):
    """No firewall answers on the socket. If it went away in mid-request, the outcome is unknown."""


class LoadError(ControlError):
    """Rules, addresses or a network have errors. The message lists them as `file:line: cause`."""

    kind = "load"


class TableError(ControlError):
    """The table does not exist, or does not allow the change."""

    kind = "table"


class InputsNeeded(ControlError):
    """The text names a file or a host. Only the client looks those up, with its own privileges."""

    kind = "inputs"


@contextmanager
def first_cause() -> Iterator[None]:
    """Raise the error that ended a task group, rather than the group."""
    try:
        yield
    except ExceptionGroup as group:
        error: Exception = group
        while isinstance(error, ExceptionGroup):
            error = error.exceptions[0]
        raise error from None
