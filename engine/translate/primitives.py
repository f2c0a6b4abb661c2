"""The statements that actions, and some parser states, are made of."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from p4pf.engine.errors import invalid
from p4pf.engine.translate import values, wire
from p4pf.engine.translate.layout import JUMPS, REPORT, Action, Array, Header, Json, Layout, Register, Stack
from p4pf.engine.translate.refusals import at, of_primitive
from p4pf.engine.translate.scope import Scope
from p4pf.engine.translate.values import limbs_for

MOST_TURNS = 1 << 20  # of all the loops in one call of an action


def actions(layout: Layout) -> Iterator[str]:
    """p4c copies an action for each table that uses it. The C compiler is spared the copies."""
    originals: dict[str, str] = {}
    for source in layout.actions.values():
        scope = _action(layout, source)
        original = originals.setdefault(scope.function(""), source.function)
        if original == source.function:
            yield scope.function(original, ", UNUSED const u64 *restrict data")
        else:
            yield f"#define {source.function} {original}\n"


def weight(layout: Layout, action: Action) -> int:
    return _action(layout, action).block.weight


def _action(layout: Layout, source: Action) -> Scope:
    scope = Scope(layout, source.params)
    end = len(source.primitives)
    if source.loops:
        scope.block.line("u64 turns = 0;")
    for index, primitive in enumerate(source.primitives):
        scope.block.label(f"step{index}")
        with at(source.place(index)):
            if index in source.loops:
                _count_turn(scope)
            if primitive["op"] in JUMPS:
                _jump(scope, primitive["parameters"], end)
            else:
                statement(scope, primitive)
    scope.block.label(f"step{end}")
    return scope


def _count_turn(scope: Scope) -> None:
    """A loop that does not end would stop the switch."""
    with scope.block.nested(f"if (++turns > {MOST_TURNS})"):
        _mark_to_drop(scope)
        scope.block.line("p->pass.exited = 1;")
        scope.block.line("return;")


def _jump(scope: Scope, parameters: list[Json], end: int) -> None:
    *condition, offset = parameters
    target = max(int(offset["value"], 16), 0)
    with scope.block.nested():
        guard = f"if (!{scope.truth(condition[0])}) " if condition else ""
        scope.block.line(f"{guard}goto step{min(target, end)};")


def statement(scope: Scope, primitive: Json) -> None:
    if primitive["op"] not in _PRIMITIVES:
        raise of_primitive(primitive["op"])
    scope.report_to = int(primitive.get(REPORT, 0))
    with scope.block.nested():
        _PRIMITIVES[primitive["op"]](scope, *primitive["parameters"])


def assign(scope: Scope, target: Json, source: Json) -> None:
    if target.get("type") == "register" or not scope.place(target).field.varbit:
        scope.assign(target, scope.value(source))
        return
    to, origin = scope.place(target), scope.place(source)
    if not origin.field.varbit or origin.field.width > to.field.width:
        raise invalid("a varbit is assigned from a field that does not fit it")
    size = f"{origin.header.code}.varbit_bytes"
    scope.block.line(f"{to.header.code}.varbit_bytes = {size};")
    scope.block.line(f"COPY_VARBIT({to.code}, {origin.code}, {size}, {origin.field.width // 8});")


def _add_header(scope: Scope, node: Json) -> None:
    header = scope.header(node)
    with scope.block.nested(f"if (!{header.valid})"):
        scope.block.line(f"CLEAR({header.code});")
        scope.block.line(header.validation)
        scope.block.line(f"p->pass.length += {header.type.fixed_bytes};")


def _remove_header(scope: Scope, node: Json) -> None:
    header = scope.header(node)
    scope.block.line(f"p->pass.length -= pick({header.valid}, {header.size}, 0);")
    scope.block.line(f"{header.code}.valid = 0;")


def _copy_header(scope: Scope, to: Header, origin: Header) -> None:
    if to.code != origin.code:
        scope.block.line(f"if ({origin.valid}) COPY({to.code}, {origin.code}); else {to.code}.valid = 0;")
        if to.rivals:
            scope.block.line(f"if ({to.valid}) {{ {to.validation} }}")


def _assign_union(scope: Scope, target: Json, source: Json) -> None:
    for to, origin in zip(*(scope.layout.unions[node["value"]] for node in (target, source)), strict=True):
        _copy_header(scope, to, origin)


def _assign_stack(scope: Scope, target: Json, source: Json) -> None:
    for to, origin in zip(*(scope.layout.stacks_of(node["value"]) for node in (target, source)), strict=True):
        if (to.type, to.size) != (origin.type, origin.size):
            raise invalid("a header stack is assigned from one of another type")
        scope.block.line(f"COPY({to.code}, {origin.code});")
        scope.block.line(f"{to.next} = {origin.next};")


def _shift_stacks(scope: Scope, node: Json, amount: Json, push: bool) -> None:
    for stack in scope.layout.stacks_of(node["value"]):
        _shift_stack(scope, stack, amount, push)


def _shift_stack(scope: Scope, stack: Stack, amount: Json, push: bool) -> None:
    count = min(max(int(amount["value"], 16), 0), stack.size)
    kept = stack.size - count
    to, origin = (count, 0) if push else (0, count)
    for index in reversed(range(kept)) if push else range(kept):
        scope.block.line(f"COPY({stack.code}[{to + index}], {stack.code}[{origin + index}]);")
    for index in range(count) if push else range(kept, stack.size):
        scope.block.line(f"{stack.code}[{index}].valid = 0;")
    if push:
        scope.block.line(f"{stack.next} = at_most({stack.next} + {count}, {stack.size});")
    else:
        scope.block.line(f"{stack.next} -= at_most({stack.next}, {count});")


@contextmanager
def _cell(scope: Scope, array: Array | Register, index: Json) -> Iterator[str]:
    """Points `cell` at an element. As on BMv2, an index out of range does nothing."""
    position = scope.block.bind(scope.scalar(index, 32))
    with scope.block.nested(f"if (less({position}, {array.size}))"):
        place = f"within({position}, {max(array.size, 1)})"
        scope.block.line(f"UNUSED u64 *cell = {array.cell(place)};")
        yield position
        if scope.report_to:
            limbs = limbs_for(array.width) if isinstance(array, Register) else 0
            scope.block.line(f"report(c, {scope.report_to}, {position}, cell, {limbs}, NULL, 0);")
    if scope.report_to:
        scope.block.line(f"else report(c, {scope.report_to}, {position}, NULL, 0, NULL, 0);")


def _register_read(scope: Scope, target: Json, name: Json, index: Json) -> None:
    register = scope.layout.registers[name["value"]]
    with _cell(scope, register, index):
        scope.assign(target, values.array("cell", register.width))


def _register_write(scope: Scope, name: Json, index: Json, source: Json) -> None:
    register = scope.layout.registers[name["value"]]
    with _cell(scope, register, index):
        scope.block.store("cell", register.width, scope.value(source))


def _count(scope: Scope, name: Json, index: Json) -> None:
    counter = scope.layout.counters[name["value"]]
    with _cell(scope, counter, index) as position:
        scope.block.line("count_packet(cell, c);")
        scope.block.line(f"note_count(c, {counter.slot}, {position});")


def _execute_meter(scope: Scope, name: Json, index: Json, target: Json) -> None:
    meter = scope.layout.meters[name["value"]]
    with _cell(scope, meter, index):
        cost = "c->wire_length" if meter.counts_bytes else "c->segments"
        colour = scope.block.bind(f"meter_colour((struct meter *)cell, c->now, {cost})")
        scope.assign(target, values.word(colour, 2))


def _hash(scope: Scope, target: Json, base: Json, calculation: Json, size: Json) -> None:
    result = wire.calculate(scope, calculation["value"])
    scope.assign(target, values.word(f"{scope.scalar(base)} + reduce({result}, {scope.scalar(size)})"))


def _random(scope: Scope, target: Json, low: Json, high: Json) -> None:
    drawn = scope.block.bind(f"random_between(&RANDOM_STATE, {scope.scalar(low)}, {scope.scalar(high)})")
    scope.assign(target, values.word(drawn))


def _clone(scope: Scope, session: Json, field_list: Json | None = None) -> None:
    scope.block.line(f"p->pass.clone_session = CLONE_REQUESTED | {scope.scalar(session, 15)};")
    scope.block.line(f"p->pass.clone_fields = {scope.scalar(field_list) if field_list else 0};")


def _truncate(scope: Scope, length: Json) -> None:
    scope.block.line(f"p->pass.limit = at_most(p->pass.limit, {scope.scalar(length)});")


def _mark_to_drop(scope: Scope, _header: Json = None) -> None:
    scope.block.line("STD_egress_spec(p) = DROP_PORT;")
    scope.block.line("STD_mcast_grp(p) = 0;")


_PRIMITIVES: dict[str, Callable[..., None]] = {
    "assign": assign,
    "assign_VL": assign,
    "modify_field": assign,
    "add_header": _add_header,
    "add_header_fast": lambda scope, node: scope.block.line(scope.header(node).validation),
    "remove_header": _remove_header,
    "assign_header": lambda scope, to, origin: _copy_header(scope, scope.header(to), scope.header(origin)),
    "assign_union": _assign_union,
    "assign_header_stack": _assign_stack,
    "assign_union_stack": _assign_stack,
    "push": lambda scope, stack, count: _shift_stacks(scope, stack, count, push=True),
    "pop": lambda scope, stack, count: _shift_stacks(scope, stack, count, push=False),
    "register_read": _register_read,
    "register_write": _register_write,
    "count": _count,
    "execute_meter": _execute_meter,
    "modify_field_with_hash_based_offset": _hash,
    "modify_field_rng_uniform": _random,
    "clone_ingress_pkt_to_egress": _clone,
    "clone_egress_pkt_to_egress": _clone,
    "truncate": _truncate,
    "mark_to_drop": _mark_to_drop,
    "drop": _mark_to_drop,
    "exit": lambda scope: scope.block.line("p->pass.exited = 1;"),
    # BMv2 prints these only when asked to log, and they change no packet.
    "log_msg": lambda scope, message, arguments: None,
}
