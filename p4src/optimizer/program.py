"""Reads p4c's JSON into a graph, and writes the graph back."""

import itertools
import json
from collections.abc import Iterable, Iterator
from typing import Any

from p4pf.p4src.controls import LABEL
from p4pf.p4src.optimizer import graph
from p4pf.p4src.optimizer.bits import reads, simplify
from p4pf.p4src.optimizer.expressions import (
    ALL,
    ZERO,
    Expr,
    Json,
    apply,
    constant,
    from_json,
    is_better_negated,
    leaf,
    negated,
    ones,
    to_json,
)
from p4pf.p4src.optimizer.graph import ASSIGNMENTS, Block, Branch, Lookup, Node, Statement, assign, reachable

_ONLY_INTO_FIELDS = ("lookahead", "stack_field")
_VALID = [["$valid$", 1]]  # every header has this field


class UnsupportedError(Exception):
    """The optimizer can't tell what some part of the program reads and writes."""


def _check(tree: Json) -> None:
    """These use fields where no statement shows it."""
    found = {
        "direct meters": any(each["is_direct"] for each in tree.get("meter_arrays", ())),
        "action profiles": any(each.get("action_profiles") for each in tree["pipelines"]),
        "header unions": tree.get("header_unions"),
        "statements in the deparser": any(each.get("primitives") for each in tree.get("deparsers", ())),
        "a variable index into a header stack": '"dereference_header_stack"' in json.dumps(tree),
    }
    for what in filter(found.get, found):
        raise UnsupportedError(f"the optimizer does not know {what}")


class Program:
    def __init__(self, tree: Json) -> None:
        _check(tree)
        self.tree = tree
        self.arrays = {each["name"]: each for each in tree["register_arrays"]}
        self.named: dict[Any, Expr] = {
            name: leaf("register_array", name, ones(each["bitwidth"])) for name, each in self.arrays.items()
        }
        self.metadata = {each["name"] for each in tree["headers"] if each["metadata"]} - {"standard_metadata"}
        types = {each["name"]: each["fields"] for each in tree["header_types"]}
        for header in tree["headers"]:
            kind = "variable" if header["name"] in self.metadata else "field"
            for name, width, *signed in types[header["header_type"]] + _VALID:
                mask = ALL if width == "*" or any(signed) else ones(width)
                self.named[header["name"], name] = leaf(kind, (header["name"], name), mask)
        self.cloned = self.named_in(element for each in tree["field_lists"] for element in each["elements"])
        self._hashed = {each["name"]: self.named_in(each["input"]) for each in tree["calculations"]}
        self.checksummed: set[Expr] = set()
        for each in tree["checksums"]:
            self.checksummed |= {self.named[tuple(each["target"])], *self._hashed[each["calculation"]]}
            self.checksummed.update(reads(from_json(each["if_cond"], self.named)))
        self._actions = {action["id"]: action for action in tree["actions"]}
        self.ingress, self.egress = map(self._control, tree["pipelines"])
        (parser,) = tree["parsers"]
        self.states = {each["name"]: self._state(each) for each in parser["parse_states"]}
        for each in parser["parse_states"]:
            self.states[each["name"]].exits = [
                self.states.get(way["next_state"]) for way in each["transitions"]
            ]
        self.start = self.states[parser["init_state"]]

    def named_in(self, operands: Iterable[Json]) -> set[Expr]:
        return {self.named[tuple(each["value"])] for each in operands if each["type"] == "field"}

    def shared(self) -> set[Expr]:
        """What is used after ingress, or by a checksum."""
        return self.cloned.union(self.checksummed, *(node.fields() for node in reachable(self.egress)))

    def parsed(self) -> set[Expr]:
        return {each for state in self.states.values() for each in state.fields()}

    def pinned(self) -> set[Expr]:
        """What must stay a field of its own."""
        fields = self.shared().union(*(state.inputs for state in self.states.values()))
        for node in (*self.states.values(), *reachable(self.ingress)):
            for each in node.statements:
                fields |= each.hashed
                if each.target and (each.op not in ASSIGNMENTS or each.operands[1].op in _ONLY_INTO_FIELDS):
                    fields.add(each.target)
        return fields | {each for each in self.named.values() if each.mask < 0 or each.op != "variable"}

    def _state(self, source: Json) -> Node:
        statements = [self._statement(each, self.named) for each in source["parser_ops"]]
        return Node([], statements, list(self.named_in(source["transition_key"])))

    def _statement(self, primitive: Json, named: dict[Any, Expr]) -> Statement:
        if primitive["op"] not in (*graph.WRITERS, *graph.READERS, *graph.HEADER_CHANGERS):
            raise UnsupportedError(f"the optimizer does not know the primitive {primitive['op']}")
        operands = tuple(from_json(each, named) for each in primitive["parameters"])
        control = primitive.get(LABEL)
        if primitive["op"] == "register_read":
            # BMv2 aborts on an operand that is out of range. P4 leaves the value of such a read open.
            target, array, index = operands
            in_range = apply("<", index, constant(self.arrays[array.value]["size"]))
            cell = apply("register", array, apply("?", in_range, index, ZERO))
            return assign(target, cell, control).rewritten()
        hashed = [self._hashed[each.value] for each in operands if each.op == "calculation"]
        return Statement(primitive["op"], operands, frozenset().union(*hashed), control).rewritten()

    def _control(self, source: Json) -> Block:
        places: dict[str | None, Node] = {
            each["name"]: Block() for each in source["conditionals"] + source["tables"]
        }
        for each in source["conditionals"]:
            exits = [places.get(each[way]) for way in ("true_next", "false_next")]
            test = simplify(from_json(each["expression"], self.named))
            places[each["name"]].exits = [Branch(exits, inputs=[test], control=each.get(LABEL))]
        for each in source["tables"]:
            following = {case: places.get(name) for case, name in each["next_tables"].items()}
            places[each["name"]].exits = [self._table(each, following)]
        return Block([places.get(source["init_table"])])

    def _table(self, source: Json, following: dict[str, Node | None]) -> Node:
        actions = source["action_ids"]
        made_by_p4c = source["name"].startswith("tbl_") and not source["key"] and len(actions) == 1
        if made_by_p4c and not source["default_entry"]["action_data"]:
            return self._body(actions[0], following[source["actions"][0]])
        if "__HIT__" in following:
            ends = [Node([following["__HIT__"], following["__MISS__"]])] * len(actions)
        else:
            ends = [Node([following[name]]) for name in source["actions"]]
        key = [self.named[tuple(part["target"])] for part in source["key"]]
        return Lookup(list(map(self._body, actions, ends)), inputs=key, source=source, ends=ends)

    def _body(self, number: int, end: Node | None) -> Node:
        action = self._actions[number]
        params = enumerate(action["runtime_data"])
        named = self.named | {at: leaf("local", (number, at), ones(each["bitwidth"])) for at, each in params}
        steps: dict[int, Node] = {len(action["primitives"]): Block([end])}
        for at, primitive in reversed(list(enumerate(action["primitives"]))):
            match self._statement(primitive, named):
                case Statement("_jump" | "_jump_if_zero", (*_, to)) if to.value <= at:
                    raise UnsupportedError("the optimizer does not know loops")
                case Statement("_jump", (to,)):
                    steps[at] = steps[to.value]
                case Statement("_jump_if_zero", (value, to)):
                    test = simplify(apply("==", value, ZERO))
                    exits: list[Node | None] = [steps[to.value], steps[at + 1]]
                    steps[at] = Branch(exits, inputs=[test], control=primitive.get(LABEL))
                case statement:
                    steps[at] = Block([steps[at + 1]], [statement])
        return steps[0]

    def to_json(self) -> Json:
        for state in self.tree["parsers"][0]["parse_states"]:
            state["parser_ops"] = list(map(_parser_operation, self.states[state["name"]].statements))
        numbers = itertools.count(max(self._actions, default=0) + 1)
        controls = zip(self.tree["pipelines"], (self.ingress, self.egress), strict=True)
        actions = {each["id"]: each for control in controls for each in self._write(*control, numbers)}
        self.tree["actions"] = [actions[number] for number in sorted(actions)]
        return self.tree

    def _write(self, source: Json, entry: Node, numbers: Iterator[int]) -> Iterator[Json]:
        """Fills in a pipeline, and yields its actions."""
        source.update(tables=[], conditionals=[], action_calls=[])
        nodes = reachable(entry)
        bodies = {
            each: list(map(reachable, each.exits, each.ends)) for each in nodes if isinstance(each, Lookup)
        }
        inside = {node for actions in bodies.values() for body in actions for node in body}
        ids = {node: next(numbers) for node in nodes if node not in inside}
        names: dict[Node | None, str | None] = {None: None}
        for node in reversed(ids):
            if isinstance(node, Block) and not node.statements:
                names[node] = names[node.exits[0]]
            else:
                names[node] = node.source["name"] if isinstance(node, Lookup) else f"node_{ids[node]}"
        source["init_table"] = names[entry]
        for node, number in ids.items():
            head = {"name": names[node], "id": number}
            if isinstance(node, Lookup):
                source["tables"].append(node.source | head | _ways_out(node, names))
                for action, body in zip(node.source["action_ids"], bodies[node], strict=True):
                    yield self._actions[action] | {"primitives": _primitives(body)}
            elif isinstance(node, Branch):
                test, (yes, no) = node.inputs[0], node.exits
                if is_better_negated(test):
                    test, yes, no = negated(test), no, yes
                ways = {"expression": to_json(test), "true_next": names[yes], "false_next": names[no]}
                source["conditionals"].append(head | ways | _labelled(node.control))
            elif node.statements:
                source["action_calls"].append(head | {"action_id": number, "next_node": names[node.exits[0]]})
                yield head | {"runtime_data": [], "primitives": list(map(_primitive, node.statements))}


def _ways_out(table: Lookup, names: dict[Node | None, str | None]) -> Json:
    following = [names[each] for end in dict.fromkeys(table.ends) for each in end.exits]
    cases = ("__HIT__", "__MISS__") if "__HIT__" in table.source["next_tables"] else table.source["actions"]
    key = zip(table.source["key"], table.inputs, strict=True)
    return {
        "key": [part | {"target": list(field.value)} for part, field in key],
        "next_tables": dict(zip(cases, following, strict=True)),
        "base_default_next": None,  # for a table without a default action, which p4c never makes
    }


def _primitives(body: list[Node]) -> list[Json]:
    steps: list[tuple[Statement, Node | None]] = []  # each with where it jumps to
    starts: dict[Node | None, int] = {}
    for node, following in itertools.pairwise(body):
        steps += [(each, None) for each in node.statements]
        if isinstance(node, Branch):
            steps.append((Statement("_jump_if_zero", (apply("b2d", node.inputs[0]),)), node.exits[1]))
        if node.exits[0] is not following:
            steps.append((Statement("_jump", ()), node.exits[0]))
        starts[following] = len(steps)
    return [_primitive(each, *([constant(starts[to])] if to else [])) for each, to in steps]


def _primitive(statement: Statement, *more: Expr) -> Json:
    parameters: list[Json] = []
    for operand in (*statement.operands, *more):
        node = to_json(operand)
        is_length = statement.op == "extract_VL" and bool(parameters)
        if (node["type"] == "expression" and statement.op != "verify") or is_length:
            node = {"type": "expression", "value": node}
        elif operand.op == "stack_field" and statement.op == "set":
            node = {"type": "expression", "value": node}  # BMv2's parser takes it in no other form
        elif operand.op == "local":
            node["type"] = "runtime_data"
        parameters.append(node)
    return {"op": statement.op, "parameters": parameters} | _labelled(statement.control)


def _labelled(control: str | None) -> Json:
    return {LABEL: control} if control else {}


def _parser_operation(statement: Statement) -> Json:
    if statement.op in ("assign", "add_header_fast"):
        return {"op": "primitive", "parameters": [_primitive(statement)]}
    return _primitive(statement)
