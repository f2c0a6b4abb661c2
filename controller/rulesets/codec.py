"""The rule model as JSON. A field that has its default value is left out."""

import dataclasses
import enum
import functools
from typing import Any

from p4pf.compiler import addresses, rules

_TYPES: dict[str, Any] = {
    name: kind
    for name, kind in (vars(addresses) | vars(rules)).items()
    if dataclasses.is_dataclass(kind) or isinstance(kind, enum.EnumType)
}
_PLAIN = frozenset((type(None), bool, int, str, float))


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
    fields = {
        name: encode(item)
        for name, default in _defaults(kind)
        if (item := getattr(value, name)) is not default
    }
    return {"@": kind.__name__, **fields}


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
    return _TYPES[data["@"]](**{name: decode(item) for name, item in data.items() if name != "@"})
