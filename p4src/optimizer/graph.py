"""The program as a graph of statements, read from p4c's JSON and written back."""

from __future__ import annotations

import graphlib
import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from p4pf.p4src.optimizer.expressions import (
    ALL,
    Expr,
    Json,
    cheaper_opposite,
    from_json,
    ones,
    simplify,
    to_json,
)

ASSIGNMENTS = ("assign", "set")
SCALARS = "scalars"  # the metadata header in which p4c keeps most variables
_VALID = [["$valid$", 1]]  # every header has this field
_JUMPS = ("_jump", "_jump_if_zero")

# For each primitive that writes a field, which operand that is.
_WRITERS = {
    **dict.fromkeys(ASSIGNMENTS, 0),
    **{"register_read": 0, "modify_field_with_hash_based_offset": 0, "modify_field_rng_uniform": 0},
    "execute_meter": 2,
}
_READERS = ("register_write", "count", "verify", "clone_ingress_pkt_to_egress", *_JUMPS)
_HEADER_CHANGERS = ("add_header", "add_header_fast", "remove_header", "mark_to_drop", "extract", "extract_VL")


class UnknownPrimitiveError(Exception):
    """The optimizer can't tell what a primitive reads and writes."""


@dataclass(frozen=True)
class Statement:
    op: str
    operands: tuple[Expr, ...]
    hashed: frozenset[Expr] = frozenset()  # read through a named calculation

    @property
    def target(self) -> Expr | None:
        return self.operands[_WRITERS[self.op]] if self.op in _WRITERS else None

    @property
    def changes_headers(self) -> bool:
        return self.op in _HEADER_CHANGERS

    def fields(self) -> list[Expr]:
        return [*self.hashed, *(each for operand in self.operands for each in operand.fields())]

    def reads(self) -> list[Expr]:
        inputs = (operand for at, operand in enumerate(self.operands) if at != _WRITERS.get(self.op))
        return [*self.hashed, *(each for operand in inputs for each in operand.fields())]

    def substitute(self, known: Mapping[Expr, Expr]) -> Statement:
        # An assignment cuts the value to the field's width by itself.
        wanted = self.operands[0].mask if self.op in ASSIGNMENTS else ALL
        operands = (
            operand if at == _WRITERS.get(self.op) else simplify(operand.substitute(known), wanted)
            for at, operand in enumerate(self.operands)
        )
        return replace(self, operands=tuple(operands))

    def to_json(self) -> Json:
        parameters: list[Json] = []
        for operand in self.operands:
            node = to_json(operand)
            is_length = self.op == "extract_VL" and bool(parameters)
            if (node["type"] == "expression" and self.op != "verify") or is_length:
                node = {"type": "expression", "value": node}
            elif operand.op == "local":
                node["type"] = "runtime_data"
            parameters.append(node)
        return {"op": self.op, "parameters": parameters}


@dataclass(eq=False)
class Node:
    exits: list[Node | None] = field(default_factory=list, repr=False)  # None ends the control

    def bodies(self) -> list[list[Statement]]:
        return []

    def fields(self) -> set[Expr]:
        return {field for statements in self.bodies() for each in statements for field in each.fields()}


@dataclass(eq=False)
class Block(Node):
    """Statements in a row. p4c makes each block a P4 table without a key, and we a plain call."""

    statements: list[Statement] = field(default_factory=list)

    def bodies(self) -> list[list[Statement]]:
        return [self.statements]


@dataclass(eq=False, kw_only=True)
class Branch(Node):
    """Takes the first exit if the condition holds, and else the second."""

    condition: Expr

    def fields(self) -> set[Expr]:
        return set(self.condition.fields())


@dataclass(eq=False, kw_only=True)
class Lookup(Node):
    """A P4 table. Its exits follow `next_tables`, and the last is `base_default_next`."""

    source: Json
    key: set[Expr]
    actions: list[list[Statement]]

    def bodies(self) -> list[list[Statement]]:
        return self.actions

    def fields(self) -> set[Expr]:
        return super().fields() | self.key


def has_jumps(statements: Iterable[Statement]) -> bool:
    return any(statement.op in _JUMPS for statement in statements)


@dataclass
class Control:
    source: Json
    entry: Block

    def nodes(self) -> list[Node]:
        """What can be reached, each node before its exits."""
        exits: dict[Node, list[Node]] = {}
        waiting: list[Node] = [self.entry]
        while waiting:
            if (node := waiting.pop()) not in exits:
                exits[node] = [each for each in node.exits if each]
                waiting += exits[node]
        return list(graphlib.TopologicalSorter(exits).static_order())[::-1]

    def entrances(self) -> Counter[Node | None]:
        return Counter(each for node in self.nodes() for each in node.exits)


class Program:
    def __init__(self, tree: Json) -> None:
        self.tree = tree
        types = {each["name"]: each["fields"] for each in tree["header_types"]}
        self.fields: dict[tuple[str, ...], Expr] = {}
        for header in tree["headers"]:
            for name, width, *signed in types[header["header_type"]] + _VALID:
                mask = ALL if width == "*" or any(signed) else ones(width)
                self.fields[header["name"], name] = Expr("field", value=(header["name"], name), mask=mask)
        self.metadata = {each["name"] for each in tree["headers"] if each["metadata"]} - {"standard_metadata"}
        self.variables = {each for each in self.fields.values() if each.value[0] in self.metadata}
        self.cloned = self.named_in(element for each in tree["field_lists"] for element in each["elements"])
        self._hashed = {each["name"]: self.named_in(each["input"]) for each in tree["calculations"]}
        self.checksummed: set[Expr] = set()
        for each in tree["checksums"]:
            self.checksummed |= {self.fields[tuple(each["target"])], *self._hashed[each["calculation"]]}
            self.checksummed.update(from_json(each["if_cond"], self.fields).fields())
        self._actions = {action["id"]: action for action in tree["actions"]}
        self.ingress, self.egress = (self._control(source) for source in tree["pipelines"])
        self.first_state: str = tree["parsers"][0]["init_state"]
        self.states = {
            state["name"]: (state, self._statements(state["parser_ops"]))
            for state in tree["parsers"][0]["parse_states"]
        }

    def named_in(self, operands: Iterable[Json]) -> set[Expr]:
        return {self.fields[tuple(each["value"])] for each in operands if each["type"] == "field"}

    def parsed(self) -> set[Expr]:
        """The fields that the parser uses."""
        fields = {field for _, body in self.states.values() for each in body for field in each.fields()}
        return fields.union(*(self.named_in(state["transition_key"]) for state, _ in self.states.values()))

    def bodies(self) -> Iterator[list[Statement]]:
        """Every list of statements in the parser and in ingress."""
        yield from (statements for _, statements in self.states.values())
        for node in self.ingress.nodes():
            yield from node.bodies()

    def _statements(self, primitives: Iterable[Json], params: Iterable[Json] = ()) -> list[Statement]:
        statements = []
        masks = [ones(each["bitwidth"]) for each in params]
        for primitive in primitives:
            if primitive["op"] not in (*_WRITERS, *_READERS, *_HEADER_CHANGERS):
                raise UnknownPrimitiveError(f"the optimizer does not know the primitive {primitive['op']}")
            operands = tuple(from_json(each, self.fields, masks) for each in primitive["parameters"])
            hashed = [self._hashed[each.value] for each in operands if each.op == "calculation"]
            statements.append(Statement(primitive["op"], operands, frozenset().union(*hashed)).substitute({}))
        return statements

    def _control(self, source: Json) -> Control:
        nodes: dict[str | None, Node] = {}
        exits: dict[Node, list[str | None]] = {}
        for each in source["conditionals"]:
            node = nodes[each["name"]] = Branch(
                condition=simplify(from_json(each["expression"], self.fields))
            )
            exits[node] = [each["true_next"], each["false_next"]]
        for each in source["tables"]:
            table = nodes[each["name"]] = self._table(each)
            exits[table] = [*each["next_tables"].values(), each["base_default_next"]]
        for origin, names in exits.items():
            origin.exits = [nodes.get(name) for name in (names[:1] if isinstance(origin, Block) else names)]
        return Control(source, Block([nodes.get(source["init_table"])]))

    def _table(self, source: Json) -> Node:
        declared = [self._actions[each] for each in source["action_ids"]]
        actions = [self._statements(each["primitives"], each["runtime_data"]) for each in declared]
        made_by_p4c = source["name"].startswith("tbl_") and not source["key"] and len(actions) == 1
        if made_by_p4c and not source["default_entry"]["action_data"] and not has_jumps(actions[0]):
            return Block(statements=actions[0])
        key = {self.fields[tuple(part["target"])] for part in source["key"]}
        return Lookup(source=source, key=key, actions=actions)

    def to_json(self) -> Json:
        for state, statements in self.states.values():
            state["parser_ops"] = [_parser_operation(statement) for statement in statements]
        actions: dict[int, Json] = {}
        numbers = itertools.count(max(self._actions, default=0) + 1)
        for control in (self.ingress, self.egress):
            self._write(control, actions, numbers)
        self.tree["actions"] = sorted(actions.values(), key=lambda action: action["id"])
        return self.tree

    def _write(self, control: Control, actions: dict[int, Json], numbers: Iterator[int]) -> None:
        ids = {node: next(numbers) for node in control.nodes()}
        names: dict[Node | None, str | None] = {None: None}
        for node in reversed(ids):
            if isinstance(node, Block) and not node.statements:
                names[node] = names[node.exits[0]]
            else:
                names[node] = node.source["name"] if isinstance(node, Lookup) else f"node_{ids[node]}"
        tables, conditionals, calls = [], [], []
        for node, number in ids.items():
            head = {"name": names[node], "id": number}
            exits = [names[each] for each in node.exits]
            if isinstance(node, Branch):
                opposite = cheaper_opposite(node.condition)
                ways = dict(zip(("true_next", "false_next"), exits[:: -1 if opposite else 1], strict=True))
                conditionals.append({**head, "expression": to_json(opposite or node.condition), **ways})
            elif isinstance(node, Lookup):
                following = dict(zip(node.source["next_tables"], exits, strict=False))
                tables.append(
                    {**node.source, **head, "next_tables": following, "base_default_next": exits[-1]}
                )
                for action, statements in zip(node.source["action_ids"], node.actions, strict=True):
                    actions[action] = {
                        **self._actions[action],
                        "primitives": [s.to_json() for s in statements],
                    }
            elif isinstance(node, Block) and node.statements:
                actions[number] = {
                    **head,
                    "runtime_data": [],
                    "primitives": [s.to_json() for s in node.statements],
                }
                calls.append({**head, "action_id": number, "next_node": exits[0]})
        control.source.update(
            init_table=names[control.entry], tables=tables, conditionals=conditionals, action_calls=calls
        )


def _parser_operation(statement: Statement) -> Json:
    if statement.op in ("assign", "add_header_fast"):
        return {"op": "primitive", "parameters": [statement.to_json()]}
    return statement.to_json()
