"""A register array with `cells` holds the variables of one packet. Here they become a header's fields."""

from typing import Any

from p4pf.engine.errors import invalid

Json = Any


def with_variables_as_fields(program: Json) -> Json:
    """The header is never valid, so nothing clears or emits it."""
    arrays = program.get("register_arrays", [])
    cells = {each["name"]: each["cells"] for each in arrays if "cells" in each}
    if not cells:
        return program
    program = _replace(program, cells)
    program["register_arrays"] = [each for each in arrays if each["name"] not in cells]
    for name, fields in cells.items():
        program["header_types"].append({"name": name, "fields": fields})
        program["headers"].append({"name": name, "id": None, "header_type": name, "metadata": False})
    return program


def _replace(node: Json, cells: dict[str, list[Json]]) -> Json:
    match node:
        case {"type": "register", "value": [name, index]} if name in cells:
            if index.get("type") != "hexstr":
                raise invalid(f"{name} holds variables, so an index into it must be a constant")
            return {"type": "field", "value": [name, cells[name][int(index["value"], 16)][0]]}
        case dict():
            return {key: _replace(value, cells) for key, value in node.items()}
        case list():
            return [_replace(item, cells) for item in node]
    return node
