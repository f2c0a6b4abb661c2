"""Removes needless stores, and keeps few fields in metadata, which BMv2 clears for each packet."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from p4pf.p4src.optimizer.expressions import Expr, Json, apply, constant
from p4pf.p4src.optimizer.graph import (
    ASSIGNMENTS,
    Block,
    Branch,
    Control,
    Lookup,
    Node,
    Program,
    Statement,
    has_jumps,
)

_CLEARED = "scalars"
_SCRATCH = "scratch"  # a header that is never valid, so nothing clears or emits it


class Liveness:
    """Which variables may still be read at each point. The variables are all but the standard metadata."""

    def __init__(self, program: Program) -> None:
        tree = program.tree
        self.headers = {each["name"] for each in tree["headers"] if each["metadata"]} - {"standard_metadata"}
        self.overlaps: dict[Expr, set[Expr]] = defaultdict(set)  # what is live when a field is written
        self.bodies: list[tuple[list[Statement], set[Expr]]] = []  # each with what is live after it
        # BMv2 reads a key or hash input as zero, or leaves it out, unless its header is valid.
        self.needs_valid = program.named_in(e for each in tree["calculations"] for e in each["input"])
        self.used = set(self.needs_valid)

        cloned = program.named_in(element for each in tree["field_lists"] for element in each["elements"])
        after_ingress = self._control(program.egress, set()) | cloned
        self.at_start = self._parser(program, self._control(program.ingress, after_ingress))

    def is_variable(self, field: Expr | None) -> bool:
        return field is not None and field.value[0] in self.headers

    def _control(self, control: Control, at_end: set[Expr]) -> set[Expr]:
        before: dict[Node | None, set[Expr]] = {None: at_end}
        for node in reversed(control.nodes()):
            after = set[Expr]().union(*(before[each] for each in node.exits))
            if isinstance(node, Block):
                self.bodies.append((node.statements, after))
                before[node] = self._before(node.statements, after)
            elif isinstance(node, Branch):
                before[node] = after | set(node.condition.fields())
            elif isinstance(node, Lookup):
                self.needs_valid |= node.key
                before[node] = node.key.union(
                    *(self._lookup_action(node, index, before) for index in range(len(node.actions)))
                )
            self.used |= before[node]
        return before[control.entry]

    def _lookup_action(self, node: Lookup, index: int, before: dict[Node | None, set[Expr]]) -> set[Expr]:
        exits = dict(zip(node.source["next_tables"], node.exits, strict=False))
        name = node.source["actions"][index]
        following = [exits[name]] if name in exits else [exits["__HIT__"], exits["__MISS__"]]
        default = node.source.get("default_entry")
        after = set[Expr]().union(*(before[each] for each in following))
        # Without a default action, a miss runs nothing.
        return self._before(node.actions[index], after) | (
            set() if default else after | before[node.exits[-1]]
        )

    def _parser(self, program: Program, at_end: set[Expr]) -> set[Expr]:
        """An error may end the parser anywhere, so what ingress reads is live throughout."""
        before: dict[str | None, set[Expr]] = defaultdict(set)
        while True:
            earlier, bodies = dict(before), []
            for name, (state, statements) in program.states.items():
                following = (before[each["next_state"]] for each in state["transitions"])
                after = at_end.union(program.named_in(state["transition_key"]), *following)
                bodies.append((statements, after))
                before[name] = self._before(statements, after) | at_end
            if before == earlier:
                break
        # Only the parser's own variables may be moved or dropped, for the same reason.
        self.parser_bodies = bodies
        self.after_parser = at_end
        return before[program.tree["parsers"][0]["init_state"]]

    def _before(self, statements: list[Statement], after: set[Expr]) -> set[Expr]:
        live, certain = set(after), not has_jumps(statements)
        for statement in reversed(statements):
            if target := statement.target:
                self.overlaps[target] |= live | set(statement.reads())
                self.used.add(target)
                if certain:
                    live.discard(target)
            live.update(statement.reads())
        return live


def remove_stores(program: Program) -> None:
    liveness = Liveness(program)
    for statements, after in liveness.bodies:
        _shorten(statements, after, set(), liveness)
    for statements, after in liveness.parser_bodies:
        _shorten(statements, after, liveness.after_parser, liveness)


def _shorten(statements: list[Statement], after: set[Expr], kept: set[Expr], liveness: Liveness) -> None:
    """Drops each assignment that nothing reads, and moves one that is read once into its reader."""
    for index in reversed(range(len(statements))):
        statement = statements[index]
        if statement.op not in ASSIGNMENTS:
            continue
        target, value = statement.operands
        if not liveness.is_variable(target) or target in kept or target.mask < 0 or value.op == "lookahead":
            continue
        readers, overwritten = _readers(statements, index + 1, target) if value != target else ([], True)
        if (target in after and not overwritten) or len(readers) > 1:
            continue
        if readers:
            reader, between = statements[readers[0]], statements[index + 1 : readers[0]]
            if target in reader.hashed or reader.changes_headers or _disturbs(between, value):
                continue
            statements[readers[0]] = reader.substitute({target: apply("&", value, constant(target.mask))})
        del statements[index]


def _readers(statements: list[Statement], start: int, field: Expr) -> tuple[list[int], bool]:
    """A statement's index for each read of the field's present value, and whether a write ends that value."""
    readers: list[int] = []
    for index, statement in enumerate(statements[start:], start):
        readers += [index] * statement.reads().count(field)
        if statement.target == field:
            return readers, True
    return readers, False


def _disturbs(statements: Iterable[Statement], value: Expr) -> bool:
    return any(each.changes_headers or each.target in set(value.fields()) for each in statements)


def assign_places(program: Program) -> Json:
    """Only a variable that may be read before it is written needs clearing. The rest share places."""
    liveness = Liveness(program)
    variables = [
        each for each in program.fields.values() if liveness.is_variable(each) and each in liveness.used
    ]
    places: dict[str, list[list[Expr]]] = {_CLEARED: [], _SCRATCH: []}
    for variable in variables:
        header = _CLEARED if variable in liveness.at_start or variable in liveness.needs_valid else _SCRATCH
        shared = next((place for place in places[header] if _may_share(variable, place, liveness)), None)
        if shared is None:
            places[header].append([variable])
        else:
            shared.append(variable)

    tree = program.to_json()
    _replace_headers(tree, liveness.headers, places)
    names = {
        each.value: [header, _name(place)] for header in places for place in places[header] for each in place
    }
    renamed: Json = _rename(tree, names)
    return renamed


def _may_share(variable: Expr, place: list[Expr], liveness: Liveness) -> bool:
    return all(
        other.mask == variable.mask
        and liveness.at_start.isdisjoint((variable, other))
        and other not in liveness.overlaps[variable]
        and variable not in liveness.overlaps[other]
        for other in place
    )


def _name(place: list[Expr]) -> str:
    return ".".join(place[0].value).removeprefix(f"{_CLEARED}.")


def _replace_headers(tree: Json, old: set[str], places: dict[str, list[list[Expr]]]) -> None:
    types = {each["name"]: each for each in tree["header_types"]}
    declared = {(h["name"], f[0]): f[1:] for h in tree["headers"] for f in types[h["header_type"]]["fields"]}
    headers = [each for each in tree["headers"] if each["name"] not in old]
    types = {name: each for name, each in types.items() if any(h["header_type"] == name for h in headers)}
    for name, members in places.items():
        fields = [[_name(place), *declared[place[0].value]] for place in members]
        if padding := -sum(int(field[1]) for field in fields) % 8:
            fields.append(["_padding", padding, False])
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
