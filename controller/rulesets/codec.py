"""The rule model as JSON. A field that has its default value is left out."""

import dataclasses
import enum
import functools
import json
from collections.abc import Container
from typing import Any

from p4pf.compiler import addresses, frames, queues, rules

_TYPES: dict[str, Any] = {
    name: kind
    for name, kind in (vars(addresses) | vars(frames) | vars(queues) | vars(rules)).items()
    if dataclasses.is_dataclass(kind) or isinstance(kind, enum.EnumType)
}
_PLAIN = frozenset((type(None), bool, int, str, float))
_PIECE = 1 << 20

dumps = json.JSONEncoder(separators=(",", ":")).encode


@functools.cache
def _defaults(kind: type) -> list[tuple[str, Any]]:
    # A position's source text only serves diagnostics, and would be most of the journal.
    return [(each.name, each.default) for each in dataclasses.fields(kind) if each.repr]


def encode(value: Any) -> Any:
    kind: type = type(value)
    if kind in _PLAIN:
        return value
    if isinstance(value, enum.Enum):
        return {"@": kind.__name__, "=": value.value}
    if isinstance(value, tuple):
        return [encode(item) for item in value]
    if isinstance(value, bytes):
        return {"@": "bytes", "=": value.hex()}
    if isinstance(value, dict):
        return {"@": "dict", "=": {key: encode(item) for key, item in value.items()}}
    return {"@": kind.__name__, **encode_fields(value)}


def encode_fields(value: Any, but: Container[str] = ()) -> dict[str, Any]:
    kind: type = type(value)
    return {
        name: encode(item)
        for name, default in _defaults(kind)
        if (item := getattr(value, name)) is not default and name not in but
    }


def decode(data: Any) -> Any:
    """Raises LookupError, TypeError or ValueError on what `encode` did not write."""
    if isinstance(data, list):
        return tuple(decode(item) for item in data)
    if not isinstance(data, dict):
        return data
    if data["@"] == "bytes":
        return bytes.fromhex(data["="])
    if data["@"] == "dict":
        return {key: decode(item) for key, item in dict(data["="]).items()}
    if "=" in data:
        return _TYPES[data["@"]](data["="])
    return _TYPES[data["@"]](**decode_fields(data))


def decode_fields(data: dict[str, Any]) -> dict[str, Any]:
    return {name: decode(item) for name, item in data.items() if name != "@"}


class Text(list[bytes]):
    """A value that is JSON already, in pieces."""


def pieces_of(value: Any, comma: str = ",") -> Text:
    """JSON values, which may hold `Text`, as JSON. No step takes long enough to hold up other threads."""
    if isinstance(value, Text):
        return value
    pieces = Text()
    if isinstance(value, dict) and value:
        for key, item in value.items():
            pieces += [f"{comma if pieces else '{'}{dumps(key)}:".encode(), *pieces_of(item, comma)]
        pieces.append(b"}")
    elif isinstance(value, list | tuple) and value and not isinstance(value[0], int | float):
        for item in value:
            pieces += [comma.encode() if pieces else b"[", *pieces_of(item, comma)]
        pieces.append(b"]")
    elif isinstance(value, str):
        parts = (dumps(value[at : at + _PIECE])[1:-1].encode() for at in range(0, len(value), _PIECE))
        pieces += [b'"', *parts, b'"']
    else:
        pieces.append(dumps(value).encode())
    return pieces
