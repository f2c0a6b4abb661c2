"""Failures that the controller reports in one line."""

from collections.abc import Iterator
from contextlib import contextmanager


class ControllerError(Exception):
    """The message is the whole cause, fit to print."""


class LinkError(ControllerError):
    """The switch is gone, or no longer takes our orders."""


class FrozenError(LinkError):
    """The switch takes our packet-outs, and its pipeline answers none."""


class WriteError(ControllerError):
    """The switch refused some updates of a batch. The others, and earlier batches, took effect."""

    def __init__(self, message: str, failed: dict[int, int]) -> None:
        super().__init__(message)
        self.failed = failed  # position in the write -> gRPC status code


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
