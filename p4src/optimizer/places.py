"""Gives each variable the cheapest place that BMv2 lets it have.

A write to a field allocates twice and makes a copy in bytes, and all metadata is cleared that way for every
packet. A write to a register cell does neither. Ingress is one thread, so it can keep its
variables in the cells of one array.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from p4pf.p4src.optimizer.expressions import ZERO, Expr, Json, apply, constant, possible_bits, simplify
from p4pf.p4src.optimizer.graph import ASSIGNMENTS, SCALARS, Block, Branch, Lookup, Node, Program, Statement
from p4pf.p4src.optimizer.liveness import Liveness

_CELLS = "variables"  # a register array
_SCRATCH = "scratch"  # a header that is made valid, and is neither cleared nor emitted


def clear_variables(program: Program) -> None:
    """Spells out the clearing that ingress relies on, so that the other passes can remove most of it."""
    liveness = Liveness(program)
    in_parser = {each.target for _, statements in program.states.values() for each in statements}
    needed = liveness.after_parser - liveness.after_ingress - in_parser
    program.ingress.entry.statements[:0] = _clearing(program, needed)


def _clearing(program: Program, fields: set[Expr]) -> list[Statement]:
    return [Statement("assign", (each, ZERO)) for each in _in_order(fields & program.variables)]


def _in_order(fields: set[Expr]) -> list[Expr]:
    return sorted(fields, key=lambda each: each.value)


def assign_places(program: Program) -> Json:
    liveness = Liveness(program)
    in_egress = {field for node in program.egress.nodes() for field in node.fields()}
    cleared = (in_egress | liveness.after_ingress | program.checksummed) & program.variables
    first = program.states[program.first_state][1]
    first[:0] = _clearing(program, liveness.at_start - cleared)

    cells = _in_order(_fit_for_cells(program) - cleared)
    _copy_keys(program, set(cells))
    places = {each: Expr("register", (constant(at),), _CELLS, each.mask) for at, each in enumerate(cells)}
    _move_to_cells(program, places)

    used = program.parsed().union(*(node.fields() for node in program.ingress.nodes()))
    scratch = {each for each in used if each.value[0] in (*program.metadata, _SCRATCH)} - cleared
    if scratch:
        first.insert(0, Statement("add_header_fast", (Expr("header", value=_SCRATCH),)))
    tree = program.to_json()
    if cells:
        _declare_cells(tree, cells)
    headers = {SCALARS: _in_order(cleared), _SCRATCH: _in_order(scratch)}
    _replace_headers(tree, program.metadata, headers)
    renamed: Json = _rename(tree, {f.value: [name, _name(f)] for name in headers for f in headers[name]})
    return renamed


def _fit_for_cells(program: Program) -> set[Expr]:
    """Those that some expression reads or that get cleared, and that no primitive needs as a field."""
    read = {field for node in program.ingress.nodes() if isinstance(node, Branch) for field in node.fields()}
    # BMv2 reads the parser before it knows of any register.
    needed_as_field: set[Expr | None] = {*program.parsed()}
    for statements in program.bodies():
        for each in statements:
            read.update(each.reads())
            if each.op in ASSIGNMENTS and each.operands[1] == ZERO:
                read.add(each.operands[0])
            needed_as_field |= each.hashed
            if each.op not in (*ASSIGNMENTS, "register_read"):
                needed_as_field.add(each.target)
    return {each for each in read & program.variables if each.mask >= 0 and each not in needed_as_field}


def _copy_of(variable: Expr) -> Expr:
    return replace(variable, value=(_SCRATCH, f"key.{_name(variable)}"))


def _copy_keys(program: Program, cells: set[Expr]) -> None:
    """A key must be a field. So a cell gets a copy just before a lookup, unless the last one still holds."""

    def copies(variables: set[Expr]) -> list[Statement]:
        return [Statement("assign", (_copy_of(each), each)) for each in _in_order(variables)]

    nodes = program.ingress.nodes()
    held: dict[Node | None, set[Expr]] = {program.ingress.entry: set()}
    preludes: dict[Node | None, Node] = {}
    for node in nodes:
        current = held[node]
        if isinstance(node, Lookup):
            preludes[node] = Block([node], copies(node.key & cells - current))
            current = current | node.key
            node.key = {_copy_of(each) if each in cells else each for each in node.key}
            for part in node.source["key"]:
                if (field := program.fields[tuple(part["target"])]) in cells:
                    part["target"] = list(_copy_of(field).value)
        current = current - {each.target for statements in node.bodies() for each in statements}
        for following in node.exits:
            held[following] = held.get(following, current) & current
    for node in nodes:
        prelude = preludes.get(node.exits[0])
        if isinstance(node, Block) and isinstance(prelude, Block):
            node.statements += prelude.statements
        else:
            node.exits = [preludes.get(each, each) for each in node.exits]


def _move_to_cells(program: Program, places: dict[Expr, Expr]) -> None:
    arrays = {each["name"]: each for each in program.tree["register_arrays"]}

    def moved(statement: Statement) -> Statement:
        op, operands = statement.op, statement.operands
        if (target := statement.target) and target in places:
            value = _cell_of(arrays[operands[1].value], operands[2]) if op == "register_read" else operands[1]
            # The array is as wide as its widest variable, so it cuts nothing off.
            if possible_bits(value) & ~target.mask:
                value = apply("&", value, constant(target.mask))
            op, operands = "assign", (target, value)
        return replace(statement, op=op, operands=tuple(each.substitute(places) for each in operands))

    for statements in program.bodies():
        statements[:] = map(moved, statements)
    for node in program.ingress.nodes():
        if isinstance(node, Branch):
            node.condition = node.condition.substitute(places)


def _cell_of(array: Json, index: Expr) -> Expr:
    """BMv2 aborts on an operand that is out of range. P4 leaves the value of such a read open."""
    if not 0 <= possible_bits(index) < array["size"]:
        index = simplify(apply("?", apply("<", index, constant(array["size"])), index, ZERO))
    return Expr("register", (index,), array["name"], (1 << array["bitwidth"]) - 1)


def _name(field: Expr) -> str:
    return ".".join(field.value).removeprefix(f"{SCALARS}.").removeprefix(f"{_SCRATCH}.")


def _declare_cells(tree: Json, cells: list[Expr]) -> None:
    """BMv2 ignores `cells`. It tells the embedded engine that these are variables, and how wide."""
    listed = [[_name(each), each.mask.bit_length()] for each in cells]
    width = max(each.mask for each in cells).bit_length()
    arrays = tree["register_arrays"]
    arrays.append({"name": _CELLS, "id": len(arrays), "size": len(cells), "bitwidth": width, "cells": listed})


def _replace_headers(tree: Json, old: set[str], new: dict[str, list[Expr]]) -> None:
    types = {each["name"]: each for each in tree["header_types"]}
    declared = {(h["name"], f[0]): f[1:] for h in tree["headers"] for f in types[h["header_type"]]["fields"]}
    headers = [each for each in tree["headers"] if each["name"] not in old]
    types = {name: each for name, each in types.items() if any(h["header_type"] == name for h in headers)}
    for name, members in new.items():
        fields = [[_name(f), *declared.get(f.value, [f.mask.bit_length(), False])] for f in members]
        if padding := -sum(int(field[1]) for field in fields) % 8:
            fields.append(["_padding", padding, False])
        if fields:
            types[name] = {"name": name, "fields": fields}
            headers.append(
                {"name": name, "id": None, "header_type": name, "metadata": name == SCALARS, "pi_omit": True}
            )
    # BMv2 takes a header's id for its position.
    positions = {header["id"]: position for position, header in enumerate(headers)}
    for stack in tree["header_stacks"]:
        stack["header_ids"] = [positions[each] for each in stack["header_ids"]]
    tree["headers"] = [{**each, "id": position} for position, each in enumerate(headers)]
    tree["header_types"] = [{**each, "id": position} for position, each in enumerate(types.values())]


def _rename(node: Any, names: dict[tuple[str, ...], list[str]]) -> Any:
    if isinstance(node, dict):
        return {key: _rename(value, names) for key, value in node.items()}
    if not isinstance(node, list):
        return node
    if all(isinstance(item, str) for item in node):
        return names.get(tuple(node), node)
    return [_rename(item, names) for item in node]
