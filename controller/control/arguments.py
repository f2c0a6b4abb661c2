"""The names that a request may carry. p4pfctl checks them too, before its first request."""

from p4pf.controller.errors import ControlError, TableError

_ANCHOR_BYTES = 63
_PATH_BYTES = 1023
_TABLE_BYTES = 31


def anchor_path(text: str) -> str:
    path = text.strip("/")
    names = path.split("/") if path else []
    if text and not path:
        # What "$parent/$child" leaves when neither is set. It must not stand for the main rule set.
        raise ControlError("anchor name must not be empty")
    if len(path) > _PATH_BYTES or any(len(name) > _ANCHOR_BYTES for name in names):
        raise ControlError(f"anchor name too long: at most {_ANCHOR_BYTES} characters between slashes")
    if not path.isprintable() or any(name in ("", ".", "..") or "*" in name or '"' in name for name in names):
        raise ControlError(f"invalid anchor name {path!r}")
    return path


def changeable_anchor(text: str) -> str:
    """An unnamed anchor is a part of the rule set that holds it, and changes only with that."""
    path = anchor_path(text)
    if "/_" in f"/{path}":
        raise ControlError("anchor names beginning with '_' cannot be modified; load the rule set above")
    return path


def table_key(anchor: str, name: str) -> tuple[str, str]:
    if len(name) > _TABLE_BYTES:
        raise TableError(f"table name too long: at most {_TABLE_BYTES} characters")
    if not name or not name.isprintable() or any(mark in name for mark in "<>"):
        raise TableError(f"invalid table name {name!r}; give it without < and >")
    return anchor_path(anchor), name
