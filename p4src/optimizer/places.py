"""Gives each variable the cheapest place that BMv2 lets it have.

A write to a field allocates twice and makes a copy in bytes, and all metadata is cleared that way for every
packet. A write to a register cell does neither. Ingress is one thread, so it can keep its variables in cells.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from p4pf.p4src.controls import LABEL
from p4pf.p4src.optimizer.bits import reads
from p4pf.p4src.optimizer.expressions import ZERO, Expr, Json, apply, constant, leaf, ones
from p4pf.p4src.optimizer.graph import Block, Lookup, Node, Statement, assign, in_order, reachable
from p4pf.p4src.optimizer.liveness import Liveness
from p4pf.p4src.optimizer.program import Program

_CLEARED = "scalars"  # the metadata that is left
_SCRATCH = "scratch"  # a header that is made valid, and is neither cleared nor emitted


def clear_variables(program: Program) -> None:
    """Spells out the clearing that ingress relies on, so that the other passes can remove most of it."""
    in_parser = {each.target for state in program.states.values() for each in state.statements}
    liveness = Liveness(program)
    needed = liveness.after_parser.keys() - _passed_on(program, liveness)
    program.ingress.statements[:0] = _clearing(each for each in needed if each not in in_parser)


def _passed_on(program: Program, liveness: Liveness) -> set[Expr]:
    """What a clone must find cleared. Egress writes its other variables before it reads them."""
    return program.cloned.union(program.checksummed, liveness.before[program.egress])


def _clearing(variables: Iterable[Expr]) -> list[Statement]:
    return [assign(each, ZERO) for each in in_order(variables)]


def assign_places(program: Program) -> Json:
    liveness = Liveness(program)
    cleared = _passed_on(program, liveness)
    first = program.start.statements
    first[:0] = _clearing(liveness.before[program.start].keys() - cleared)

    cells = _fit_for_cells(program)
    _copy_keys(program, cells)
    _move_to_cells(program, in_order(cells))

    used = program.parsed().union(program.shared(), *(node.fields() for node in reachable(program.ingress)))
    headers = {_CLEARED: in_order(cleared), _SCRATCH: in_order(used - cleared)}
    if headers[_SCRATCH]:
        first.insert(0, Statement("add_header_fast", (leaf("header", _SCRATCH, 0),)))
    tree = program.to_json()
    _replace_headers(tree, program.metadata, headers)
    renamed: Json = _rename(tree, {f.value: [name, _name(f)] for name in headers for f in headers[name]})
    return renamed


def _fit_for_cells(program: Program) -> set[Expr]:
    """All that may be, but those that are only ever a key."""
    used: set[Expr] = set()
    for node in reachable(program.ingress):
        used.update(field for each in node.inputs if each.args for field in reads(each))
        for each in node.statements:
            used.update(each.reads(), each.operands[:1] if each.operands[-1] == ZERO else ())
    # BMv2 reads the parser before it knows of any register.
    return set(in_order(used)) - program.pinned() - program.parsed()


def _copy_keys(program: Program, cells: set[Expr]) -> None:
    """A key must be a field. Any other value gets a copy before a lookup, unless the last one still holds."""
    nodes = reachable(program.ingress)
    copies: dict[tuple[Expr, int], Expr] = {}  # by value and width
    held: dict[Node | None, set[tuple[Expr, int]]] = {program.ingress: set()}
    preludes: dict[Node | None, Node] = {}
    for node in nodes:
        current = {
            key for key in held[node] if not any(each.disturbs(reads(key[0])) for each in node.statements)
        }
        if isinstance(node, Lookup):
            preludes[node] = Block([node])
            for at, part in enumerate(node.source["key"]):
                key = value, mask = node.inputs[at], program.named[tuple(part["target"])].mask
                if value in cells or value.op not in ("variable", "field") or value.mask != mask:
                    copy = leaf("variable", (_SCRATCH, f"key.{len(copies)}"), mask)
                    node.inputs[at] = copies.setdefault(key, copy)
                    if key not in current:
                        preludes[node].statements.append(assign(copies[key], value, node.source.get(LABEL)))
                    current.add(key)
        for following in node.exits:
            held[following] = held.get(following, current) & current
    for node in nodes:
        prelude = preludes.get(node.exits[0])
        if isinstance(node, Block) and prelude:
            node.statements += prelude.statements
        else:
            node.exits = [preludes.get(each, each) for each in node.exits]


def _move_to_cells(program: Program, variables: list[Expr]) -> None:
    """There is an array for each width, so that a cell cuts what is written to it as the field did."""
    sizes: Counter[int] = Counter()
    places = {}
    for each in variables:
        width = each.mask.bit_length()
        array = leaf("register_array", f"variables.{width}", ones(width))
        places[each] = apply("register", array, constant(sizes[width]))
        sizes[width] += 1
    arrays = program.tree["register_arrays"]
    for width, size in sorted(sizes.items()):
        arrays.append({"name": f"variables.{width}", "id": len(arrays), "size": size, "bitwidth": width})
    for node in reachable(program.ingress):
        node.inputs = [each.substitute(places) for each in node.inputs]
        node.statements = [
            replace(each, operands=tuple(operand.substitute(places) for operand in each.operands))
            for each in node.statements
        ]


def _name(field: Expr) -> str:
    return ".".join(field.value).removeprefix(f"{_CLEARED}.").removeprefix(f"{_SCRATCH}.")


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
                {"name": name, "id": None, "header_type": name, "metadata": name == _CLEARED, "pi_omit": True}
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
