"""Reads the JSON's operands and expressions inside one C function."""

from collections.abc import Sequence
from dataclasses import dataclass

from p4pf.engine.errors import invalid, unsupported
from p4pf.engine.translate import values
from p4pf.engine.translate.block import Block
from p4pf.engine.translate.layout import Field, Header, Json, Layout
from p4pf.engine.translate.values import Value

PARAMETERS = (
    "UNUSED struct context *restrict c, UNUSED struct phv *restrict p, UNUSED struct registers *restrict r"
)
_FIELDS = ("field", "stack_field", "union_stack_field", "access_field")


@dataclass(frozen=True)
class Place:
    header: Header
    field: Field

    @property
    def code(self) -> str:
        return f"{self.header.code}.{self.field.member}"

    @property
    def unsigned(self) -> Value:
        if self.field.varbit:
            raise unsupported("this use of a varbit: it can be assigned, hashed, and compared with == or !=")
        return values.array(self.code, self.field.width)


def _unwrap(node: Json) -> Json:
    while node.get("type") == "expression":
        node = node["value"]
    return node


class Scope:
    def __init__(self, layout: Layout, params: Sequence[tuple[int, int]] = ()) -> None:
        self.layout = layout
        self.block = Block()
        self.report_to = 0  # the statement in hand's REPORT
        self._params = params

    def function(self, name: str, extra: str = "") -> str:
        """One that eBPF inlines."""
        return self.block.function(f"HELPER void {name}({PARAMETERS}{extra})")

    def step(self, name: str, extra: str = "") -> str:
        """The same, with a result."""
        return self.block.function(f"HELPER u64 {name}({PARAMETERS}{extra})")

    def routine(self, name: str, extra: str = "") -> str:
        """One that eBPF's verifier checks once, by itself. It must return a number."""
        return self.block.function(f"ROUTINE u64 {name}({PARAMETERS}{extra})").replace(
            "{", "{\n    ENTER;", 1
        )

    def scalar(self, node: Json, width: int = values.LIMB) -> str:
        return self.block.scalar(self.value(node), width)

    def truth(self, node: Json) -> str:
        return self.block.condition(values.nonzero(self.value(node)))

    def assign(self, target: Json, value: Value) -> None:
        if target.get("type") == "register":
            self.block.store(*self.cell(*target["value"]), value)
        else:
            place = self.place(target)
            self.block.store(place.unsigned.code, place.field.width, value)

    def header(self, node: Json) -> Header:
        node = _unwrap(node)
        if node.get("op") == "dereference_header_stack":
            return self.layout.stacks[node["left"]["value"]].element(self.scalar(node["right"]))
        if node.get("type") not in ("header", "regular"):
            raise unsupported(f"{node.get('type') or node['op']} in place of a header")
        return self.layout.headers[node["value"]]

    def place(self, node: Json) -> Place:
        node = _unwrap(node)
        if node.get("op") == "access_field":
            header = self.header(node["left"])
            return Place(header, list(header.type.fields.values())[node["right"]])
        if (
            node.get("type") in ("field", "union_stack_field")
            and node["value"][0] in self.layout.union_stacks
        ):
            # `stack.last.member.field`, which p4c writes as a field with a dot in its name.
            member, name = ".".join(node["value"][1:]).split(".")
            return self.place({"type": "stack_field", "value": [f"{node['value'][0]}.{member}", name]})
        if node.get("type") == "stack_field":
            stack = self.layout.stacks[node["value"][0]]
            header = stack.element(f"{stack.next} - 1")
        elif node.get("type") == "field":
            header = self.layout.headers[node["value"][0]]
        else:
            raise unsupported(f"{node.get('type') or node['op']} in place of a field")
        name = node["value"][1]
        return Place(header, Field("valid", 1) if name == "$valid$" else header.type.fields[name])

    def value(self, node: Json) -> Value:
        node = _unwrap(node)
        match node.get("type") or node["op"]:
            case "hexstr":
                return values.constant(int(node["value"], 16))
            case "bool":
                return values.constant(int(bool(node["value"])))
            case "runtime_data" | "local":
                limb, width = self._params[node["value"]]
                return values.array(f"(data + {limb})", width)
            case kind if kind in _FIELDS:
                return self._read(self.place(node))
            case "register":
                return values.array(*self.cell(*node["value"]))
            case "valid":
                return values.word(self.header(node["right"]).valid, 1)
            case "valid_union" if (union := _unwrap(node["right"])).get("value") in self.layout.unions:
                return values.union(
                    [values.word(each.valid, 1) for each in self.layout.unions[union["value"]]]
                )
            case "==" | "!=" as op if all(self._is_varbit(node[side]) for side in ("left", "right")):
                same = self._same_varbits(self.place(node["left"]), self.place(node["right"]))
                return same if op == "==" else values.negate(same)
            case "size_stack" | "last_stack_index":
                size = values.word(self.layout.stacks_of(node["right"]["value"])[0].next, 32)
                return values.arithmetic("-", size, values.constant(int(node["op"] != "size_stack")))
            case "?":
                truth, yes, no = (self.value(node[part]) for part in ("cond", "left", "right"))
                return values.choose(values.nonzero(truth), yes, no)
            case kind if "op" not in node:
                raise unsupported(f"operands of type {kind}")
            case op if node.get("left") is None:
                return _unary(op, self.value(node["right"]))
            case op:
                return _binary(op, self.value(node["left"]), self.value(node["right"]))

    def cell(self, name: str, index: Json) -> tuple[str, int]:
        """C for a register's cell, and its width. An index out of range aborts BMv2, and here is any."""
        array, position = self.layout.registers[name], self.value(index)
        if not array.size:
            raise invalid(f"{name} has no cell")
        if position.is_constant and 0 <= position.low < array.size:
            cell = array.cell(position.low)
            return self.block.pointer(cell) if array.large else cell, array.width
        return self.block.pointer(array.cell(f"within({self.scalar(index, 32)}, {array.size})")), array.width

    def _is_varbit(self, node: Json) -> bool:
        """Without `place`, which may write C."""
        node = _unwrap(node)
        if node.get("op") == "access_field":
            stack = self.layout.stacks.get((_unwrap(node["left"]).get("left") or {}).get("value", ""))
            return stack is not None and list(stack.type.fields.values())[node["right"]].varbit
        return node.get("type") in _FIELDS and self.place(node).field.varbit

    def _same_varbits(self, left: Place, right: Place) -> Value:
        """The same length and the same bits. What lies beyond the length is left over from earlier."""
        size = self.block.bind(f"{left.header.code}.varbit_bytes")
        difference = f"{size} ^ {right.header.code}.varbit_bytes"
        for start in range(0, min(left.field.width, right.field.width) // 8, 8):
            used = self.block.bind(f"at_most({size} - at_most({size}, {start}), 8)")
            word = f"(load_be({left.code} + {start}, 8) ^ load_be({right.code} + {start}, 8))"
            difference = self.block.bind(
                f"({difference}) | pick(is_zero({used}), 0, {word} >> (64 - 8 * {used}) % 64)"
            )
        return values.word(f"is_zero({difference})", 1)

    def _read(self, place: Place) -> Value:
        if place.field.member == "valid":
            return values.word(place.header.valid, 1)
        return values.as_signed(place.unsigned, place.field.width) if place.field.signed else place.unsigned


def _unary(op: str, operand: Value) -> Value:
    match op:
        case "d2b" | "b2d":
            return values.nonzero(operand)
        case "not":
            return values.negate(values.nonzero(operand))
        case "~":
            return values.bitwise("^", operand, values.constant(-1))
        case "-":
            return values.arithmetic("-", values.constant(0), operand)
    raise unsupported(f"the operator {op}")


def _binary(op: str, left: Value, right: Value) -> Value:
    match op:
        case "&" | "|" | "^":
            return values.bitwise(op, left, right)
        case "+" | "-" | "*":
            return values.arithmetic(op, left, right)
        case "/" | "%":
            return values.divide(op, left, right)
        case "<<" | ">>":
            return values.shift(op, left, right)
        case "and" | "or":
            return values.bitwise("&" if op == "and" else "|", values.nonzero(left), values.nonzero(right))
        case "==":
            return values.equal(left, right)
        case "<":
            return values.less(left, right)
        case ">":
            return values.less(right, left)
        case "!=" | ">=" | "<=":
            return values.negate(_binary({"!=": "==", ">=": "<", "<=": ">"}[op], left, right))
        case "two_comp_mod" if right.is_constant:
            return values.as_signed(left, right.low)
        case "usat_cast" if right.is_constant:
            return values.clamp(left, 0, values.ones(right.low))
        case "sat_cast" if right.is_constant:
            return values.clamp(left, ~values.ones(right.low - 1), values.ones(right.low - 1))
    raise unsupported(f"the operator {op}")
