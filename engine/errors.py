"""What the engine raises."""

from collections.abc import Sequence

import grpc
from finsy.proto import p4r

from p4pf.common.errors import ReportedError


class EngineError(ReportedError):
    """A failure whose message is a one-line cause."""


class RequestError(EngineError):
    """A P4Runtime request, or one update of it, was refused."""

    def __init__(self, code: grpc.StatusCode, message: str) -> None:
        super().__init__(message)
        self.code = code


class UnsupportedError(RequestError):
    place: str | None = None  # in the P4 source

    def __str__(self) -> str:
        return (f"{self.place}: " if self.place else "") + super().__str__()


class WriteError(EngineError):
    """Some updates of a batch failed. `errors` has one item per update, with code 0 for those applied."""

    def __init__(self, errors: Sequence[p4r.Error]) -> None:
        failed = [(index, error) for index, error in enumerate(errors) if error.canonical_code]
        index, first = failed[0]
        super().__init__(f"{len(failed)} of {len(errors)} updates failed; update {index}: {first.message}")
        self.errors = errors


def invalid(message: str) -> RequestError:
    return RequestError(grpc.StatusCode.INVALID_ARGUMENT, message)


def denied(message: str) -> RequestError:
    return RequestError(grpc.StatusCode.PERMISSION_DENIED, message)


def unsupported(feature: str, switch: str = "embedded engine") -> RequestError:
    return UnsupportedError(grpc.StatusCode.UNIMPLEMENTED, f"the {switch} does not support {feature}")
