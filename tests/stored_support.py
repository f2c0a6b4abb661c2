"""Files that release c9b7e5e wrote, or read. They are never made again: users hold others like them."""

import json
from pathlib import Path

RELEASE = Path(__file__).parent / "stored" / "c9b7e5e"


def stored(name):
    text = (RELEASE / name).read_text()
    return list(map(json.loads, text.splitlines())) if name.endswith(".jsonl") else json.loads(text)


def as_json(value):
    return json.loads(json.dumps(value, default=lambda it: it.hex(":") if isinstance(it, bytes) else str(it)))


def like(old, new):
    """`new` without the keys that it has gained since `old`, at any depth."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: like(old[key], new[key]) for key in old if key in new}
    if isinstance(old, list) and isinstance(new, list):
        return [*map(like, old, new), *new[len(old) :]]
    return new


def shape(value):
    """Keys, lengths and types, without the values."""
    if isinstance(value, dict):
        return {key: shape(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(shape, value))
    return float if type(value) is int else type(value)
