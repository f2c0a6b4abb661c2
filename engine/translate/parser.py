"""The parser: a label for each state."""

from p4pf.engine.errors import invalid, unsupported
from p4pf.engine.translate import primitives, values, wire
from p4pf.engine.translate.layout import Header, Json, Layout
from p4pf.engine.translate.parts import Parts
from p4pf.engine.translate.refusals import at, place_of
from p4pf.engine.translate.scope import Scope
from p4pf.engine.translate.values import LIMB, Value


class Parser:
    """`p->pass.parsed` counts the bytes consumed, and never passes the frame's length.

    `parse` returns a place below PARSED to go on from, or else PARSED plus the parser error.
    """

    def __init__(self, layout: Layout) -> None:
        (source,) = layout.program["parsers"]
        self._layout = layout
        self._errors = {name: int(code) for name, code in layout.program["errors"]}
        self._states = {state["name"]: state for state in source["parse_states"]}
        self._parts = Parts(layout, source["init_state"], self._successors)

    def translate(self, part_weight: int) -> str:
        short, timeout = self._errors["PacketTooShort"], self._errors["ParserTimeout"]
        names = f"PARSED = {self._parts.end}, PACKET_TOO_SHORT = {short}, PARSER_TIMEOUT = {timeout}"
        return f"enum {{ {names} }};\n" + self._parts.translate("parse", part_weight, self._state)

    def _successors(self, name: str) -> list[str | None]:
        """The first transition is taken for the most common, and so comes next."""
        return [transition["next_state"] for transition in self._states[name]["transitions"]]

    def _state(self, scope: Scope, name: str) -> None:
        self._scope, self._block = scope, scope.block
        state = self._states[name]
        # p4c records no line for a state, nor for most of what it does.
        with at(f"parser state {name}"):
            for operation in state["parser_ops"]:
                with self._block.nested():
                    self._operation(operation["op"], operation["parameters"])
            with self._block.nested():
                self._select(state)

    def _goto(self, state: str | None) -> str:
        return f"return PARSED + {self._errors['NoError']};" if state is None else self._parts.goto(state)

    def _fail_if(self, condition: str, error: str) -> None:
        self._block.line(f"if ({condition}) return PARSED + {self._errors[error]};")

    def _need(self, size: str | int) -> str:
        """Checks that this many more bytes exist, and returns a C pointer to them."""
        self._fail_if(f"less(READABLE(c) - p->pass.parsed, {size})", "PacketTooShort")
        name = self._block.name()
        self._block.line(f"UNUSED const u8 *{name} = FRAME_AT(p->pass.parsed);")
        return name

    def _whole_bytes(self, bits: Json) -> str:
        count = self._block.bind(self._scope.scalar(bits))
        self._fail_if(f"{count} % 8", "ParserInvalidArgument")
        return f"{count} / 8"

    def _operation(self, op: str, parameters: list[Json]) -> None:
        match op, parameters:
            case "extract" | "extract_VL", [target, *length] if target["type"] in ("stack", "union_stack"):
                path = [target["value"]] if target["type"] == "stack" else target["value"]
                stack = self._layout.stacks[".".join(path)]
                self._fail_if(f"{stack.next} >= {stack.size}", "StackOutOfBounds")
                self._extract(stack.element(stack.next), length)
                for each in self._layout.stacks_of(path[0]):
                    self._block.line(f"{each.next}++;")
            case "extract" | "extract_VL", [target, *length]:
                self._extract(self._scope.header(target), length)
            case "set", [target, source] if source["type"] == "lookahead":
                self._scope.assign(target, self._lookahead(source)[0])
            case "set", [target, source]:
                primitives.assign(self._scope, target, source)
            case "verify", [condition, error]:
                self._block.line(
                    f"if (!{self._scope.truth(condition)}) return PARSED + {self._scope.scalar(error, 32)};"
                )
            case "advance", [bits]:
                size = self._whole_bytes(bits)
                self._need(size)
                self._block.line(f"p->pass.parsed += {size};")
            case "primitive", [primitive]:
                with at(place_of(primitive)):
                    primitives.statement(self._scope, primitive)
            case _:
                raise unsupported(f"the parser operation {op}")

    def _extract(self, header: Header, length: list[Json]) -> None:
        varbit = header.type.varbit
        if bool(varbit) != bool(length) or sum(field.width for field in header.type.fields.values()) % 8:
            raise invalid("an extracted header needs whole bytes, and a length just when it has a varbit")
        extra = self._whole_bytes(length[0]) if varbit else "0"
        start = self._need(f"{header.type.fixed_bytes} + {extra}")
        if varbit:
            self._fail_if(f"{extra} > {varbit.width // 8}", "HeaderTooShort")
        offset = 0
        for field in header.type.fields.values():
            target = f"{header.code}.{field.member}"
            if not field.varbit:
                if wire.is_bulky(field, offset):
                    self._block.weight += field.width // 16
                    self._block.line(f"load_limbs({target}, {start} + {offset // 8}, {field.width // 8});")
                else:
                    self._block.store(target, field.width, _load(start, offset, field.width))
                offset += field.width
                continue
            if offset % 8:
                raise unsupported("a varbit that does not start on a byte")
            self._block.line(f"{header.code}.varbit_bytes = {extra};")
            self._block.line(f"COPY_VARBIT({target}, {start} + {offset // 8}, {extra}, {field.width // 8});")
            self._block.line(f"{start} = FRAME_AT(p->pass.parsed + {extra});")
        self._block.line(header.validation)
        self._block.line(f"p->pass.parsed += {header.size};")

    def _lookahead(self, node: Json) -> tuple[Value, int]:
        offset, width = (int(number) for number in node["value"])
        if offset < 0:
            raise invalid("a lookahead has a negative offset")
        return _load(self._need(-(-(offset + width) // 8)), offset, width), width

    def _key_part(self, node: Json) -> tuple[Value, int]:
        if node["type"] == "lookahead":
            value, width = self._lookahead(node)
        else:
            width = self._scope.place(node).field.width
            value = values.truncate(self._scope.value(node), width)
        return value, -(-width // 8) * 8

    def _select(self, state: Json) -> None:
        key = values.concatenate([self._key_part(node) for node in state["transition_key"]])
        if key.limbs > 1:
            key = values.array(self._block.limbs(key, key.limbs), key.magnitude)
        else:
            key = values.word(self._block.bind(self._block.scalar(key)), key.magnitude)
        otherwise = None
        for transition in state["transitions"]:
            if "default" in (transition.get("type"), transition.get("value")):
                otherwise = transition["next_state"]
                break
            if transition.get("type") == "parse_vset":
                raise unsupported(f"value_set ({transition['value']})")
            mask = values.constant(int(transition["mask"], 16) if transition.get("mask") else -1)
            wanted = values.constant(int(transition["value"], 16) & mask.low)
            matches = self._block.condition(values.equal(values.bitwise("&", key, mask), wanted))
            self._block.line(f"if ({matches}) {self._goto(transition['next_state'])}")
        self._block.line(self._goto(otherwise))


def _load(pointer: str, offset: int, width: int) -> Value:
    """A big-endian bit field, read without touching any byte outside it."""
    first, end = offset // 8, -(-(offset + width) // 8)
    chunks: list[Value] = []
    for stop in range(end, first, -8):
        size = min(8, stop - first)
        chunk = values.word(f"load_be({pointer} + {stop - size}, {size})", 8 * size)
        chunks.append(values.shifted(chunk, LIMB * len(chunks)))
    return values.truncate(values.shifted(values.union(chunks), offset + width - 8 * end), width)
