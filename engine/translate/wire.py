"""Fields to bytes: the deparser, hashes and checksums."""

from collections.abc import Sequence

from p4pf.engine.errors import unsupported
from p4pf.engine.translate import values
from p4pf.engine.translate.block import Block
from p4pf.engine.translate.layout import Field, Json, Layout
from p4pf.engine.translate.refusals import at, place_of
from p4pf.engine.translate.scope import Place, Scope
from p4pf.engine.translate.values import Value

Part = Place | tuple[Value, int]
_ALGORITHMS = ("crc16", "crc32", "csum16", "identity")


def _width(part: Part) -> int:
    return part.field.width if isinstance(part, Place) else part[1]


def is_bulky(field: Field, offset: int) -> bool:
    """Whether a loop moves it. Spelled out, such fields would take much of the C compiler's time."""
    return not field.varbit and field.width > 384 and not field.width % 8 and not offset % 8


def _write(block: Block, parts: Sequence[Part]) -> None:
    """Appends to the bytes at `out`."""
    fixed: list[tuple[Value, int]] = []
    for part in parts:
        if not isinstance(part, Place):
            fixed.append(part)
        elif is_bulky(part.field, sum(width for _, width in fixed)):
            block.serialize("out", fixed)
            block.line(f"out = append_limbs(out, {part.code}, {part.field.width // 8});")
            fixed = []
        elif not part.field.varbit:
            fixed.append((part.unsigned, part.field.width))
        elif sum(width for _, width in fixed) % 8:
            raise unsupported("a varbit that does not start on a byte")
        else:
            block.serialize("out", fixed)
            most = part.field.width // 8
            size = block.bind(f"bounded({part.header.code}.varbit_bytes, {most})")
            block.line(f"COPY_VARBIT(out, {part.code}, {size}, {most});")
            block.line(f"out += {size};")
            fixed = []
    block.serialize("out", fixed)


def deparser(layout: Layout) -> str:
    (source,) = layout.program["deparsers"]
    for primitive in source.get("primitives", []):
        with at(place_of(primitive)):
            raise unsupported("statements other than emit() in the deparser")
    headers = [layout.headers[name] for name in source["order"]]
    emit = Scope(layout)
    emit.block.line("c->written = 0;")
    for guard, run in layout.runs(headers):
        with emit.block.nested(f"if ({guard})"):
            for header in run:
                with emit.block.nested(f"if ({header.valid})"):
                    emit.block.line("u8 *out = OUTPUT_AT(c->written);")
                    _write(emit.block, [Place(header, field) for field in header.type.fields.values()])
                    emit.block.line(f"c->written += {header.size};")
                emit.block.line("BARRIER;")
    emit.block.line("return 0;")
    most = sum(field.width for header in headers for field in header.type.fields.values()) // 8
    return f"#define MOST_HEADER_BYTES {most}\n" + emit.routine("deparse")


def _calculation(layout: Layout, name: str) -> Json:
    return {item["name"]: item for item in layout.program["calculations"]}[name]


def calculate(scope: Scope, name: str) -> str:
    """Emits a named hash and returns the C variable that holds it."""
    source = _calculation(scope.layout, name)
    if source["algo"] not in _ALGORITHMS:
        raise unsupported(f"HashAlgorithm.{source['algo']}")
    if not has_payload(source):
        return _hash(scope, source["algo"], _runs(scope, source["input"]))
    if source["algo"] != "csum16":
        raise unsupported(f"a checksum `_with_payload` by HashAlgorithm.{source['algo']}, only by csum16")
    runs = _runs(scope, source["input"][:-1])
    fields = _hash(scope, "csum16", runs)
    size = " + ".join(f"{valid} * {_size(parts)}" for valid, parts in runs) or "0"
    payload = "FRAME_AT(p->pass.parsed), c->length - p->pass.parsed"
    return scope.block.bind(f"extend_csum16({fields}, {size}, {payload})")


def has_payload(calculation: Json) -> bool:
    return any(item["type"] == "payload" for item in calculation["input"])


def _size(parts: Sequence[Part]) -> str:
    """C for their number of bytes."""
    varbits = [part for part in parts if isinstance(part, Place) and part.field.varbit]
    fixed = sum(map(_width, parts)) - sum(map(_width, varbits))
    return f"({' + '.join([str(-(-fixed // 8)), *(f'{each.header.code}.varbit_bytes' for each in varbits)])})"


def _hash(scope: Scope, algorithm: str, runs: Sequence[tuple[str, list[Part]]]) -> str:
    block, result = scope.block, scope.block.name()
    block.line(f"u64 {result} = 0;")
    if algorithm == "csum16" and all(_is_summable(parts) for _, parts in runs):
        for valid, parts in runs:
            with block.nested(f"if ({valid})"):
                block.line(f"{result} += {_sum(block, parts)};")
        return block.bind(f"finish_csum16({result})")
    with block.nested():
        size = sum(_width(part) for _, parts in runs for part in parts) // 8 + 1
        block.line(f"u8 *input = (u8 *){block.array(size // 8 + 2)}, *out = input;")
        for valid, parts in runs:
            with block.nested(f"if ({valid})"):
                _write(block, parts)
        block.line(f"{result} = hash_{algorithm}(input, (u64)(out - input));")
    return result


def _is_summable(parts: Sequence[Part]) -> bool:
    has_varbit = any(isinstance(part, Place) and part.field.varbit for part in parts)
    return not has_varbit and not sum(map(_width, parts)) % 16


def _sum(block: Block, parts: Sequence[Part]) -> str:
    """Modulo 0xffff, a number and the sum of its 32-bit pieces are the same."""
    whole = values.concatenate([(p.unsigned, _width(p)) if isinstance(p, Place) else p for p in parts])
    pieces = [values.shifted(whole, -offset) for offset in range(0, sum(map(_width, parts)), 32)]
    return " + ".join(block.scalar(piece, 32) for piece in pieces) or "0"


def _runs(scope: Scope, inputs: Sequence[Json]) -> list[tuple[str, list[Part]]]:
    """Groups the inputs by the validity they depend on, since BMv2 leaves out an invalid header's fields."""
    runs: list[tuple[str, list[Part]]] = []
    for item in inputs:
        part: Part
        if item["type"] == "hexstr":
            valid, part = "1", (scope.value(item), int(item["bitwidth"]))
        elif item["type"] == "field":
            part = scope.place(item)
            valid = part.header.valid
            if part.field.member == "valid":
                part = (scope.value(item), 1)
        else:
            raise unsupported(f"{item['type']} as the input of a hash or checksum")
        if runs and runs[-1][0] == valid:
            runs[-1][1].append(part)
        else:
            runs.append((valid, [part]))
    if any(sum(map(_width, parts)) % 8 for _, parts in runs[:-1]):
        raise unsupported("a hash whose input changes header in the middle of a byte")
    return runs


def checksums(layout: Layout) -> str:
    verify, update = Scope(layout), Scope(layout)
    for source in layout.program.get("checksums", []):
        with at(place_of(source)):
            _checksum(verify, update, source)
    verify.block.line("return 0;")
    return verify.step("checksum_error") + update.function("update_checksums")


def _checksum(verify: Scope, update: Scope, source: Json) -> None:
    if source["type"] != "generic":
        raise unsupported(f"checksums of type {source['type']}")
    target = {"type": "field", "value": source["target"]}
    condition = source.get("if_cond") or {"type": "bool", "value": True}
    if source.get("verify", True):
        # A super-packet's own checksum has not been computed yet.
        whole = "c->segments == 1 && " * has_payload(_calculation(verify.layout, source["calculation"]))
        with verify.block.nested(
            f"if ({whole}{verify.place(target).header.valid} && {verify.truth(condition)})"
        ):
            result = calculate(verify, source["calculation"])
            verify.block.line(f"if ({result} != {verify.scalar(target)}) return 1;")
    if source.get("update", True):
        with update.block.nested(f"if ({update.truth(condition)})"):
            update.assign(target, values.word(calculate(update, source["calculation"])))
