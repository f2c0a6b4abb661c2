"""Says what the translator can't do in P4's words, and where in the source it is."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from p4pf.engine.errors import RequestError, UnsupportedError, unsupported

_CALLS = {
    "resubmit": "resubmit_preserving_field_list()",
    "recirculate": "recirculate_preserving_field_list()",
    "generate_digest": "digest()",
}


def place_of(node: dict[str, Any]) -> str | None:
    found = node.get("source_info")
    return f"{found['filename']}:{found['line']}" if found else None


@contextmanager
def at(place: str | None) -> Iterator[None]:
    """Gives a refusal this place, unless it has a closer one."""
    try:
        yield
    except UnsupportedError as error:
        error.place = error.place or place
        raise


def of_primitive(op: str) -> RequestError:
    """p4c calls a method of an extern `_Type_method`, and an extern function by its own name."""
    if op.startswith("_"):
        return unsupported(f"the extern method {'.'.join(op[1:].rsplit('_', 1))}()")
    return unsupported(_CALLS.get(op, f"{op}()"))
