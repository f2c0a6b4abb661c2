"""Failures that the controller reports in one line."""


class ControllerError(Exception):
    """The message is the whole cause, fit to print."""


class LinkError(ControllerError):
    """The switch is gone, or no longer takes our orders."""


class WriteError(ControllerError):
    """The switch refused some updates of a batch. The others, and earlier batches, took effect."""

    def __init__(self, message: str, failed: dict[int, int]) -> None:
        super().__init__(message)
        self.failed = failed  # position in the write -> gRPC status code
