"""Puts the translated parts together as one C file, which v1model.h completes."""

from p4pf.engine.translate import primitives, wire
from p4pf.engine.translate.block import Block
from p4pf.engine.translate.controls import Control
from p4pf.engine.translate.layout import HeaderType, Layout
from p4pf.engine.translate.parser import Parser
from p4pf.engine.translate.scope import Scope
from p4pf.engine.translate.values import limbs_for

_STANDARD_FIELDS = (
    "ingress_port",
    "egress_spec",
    "egress_port",
    "instance_type",
    "packet_length",
    "enq_timestamp",
    "enq_qdepth",
    "deq_qdepth",
    "ingress_global_timestamp",
    "egress_global_timestamp",
    "mcast_grp",
    "egress_rid",
    "checksum_error",
    "parser_error",
    "priority",
)


def translate(layout: Layout) -> str:
    parts = [
        '#include "program.h"\n',
        *(_struct(header_type) for header_type in layout.types.values()),
        _phv(layout),
        _registers(layout),
        _standard_metadata(layout),
        _invalidate_headers(layout),
        _preserve_fields(layout),
        *primitives.actions(layout),
        Parser(layout).translate(),
        Control(layout, "ingress").translate(),
        Control(layout, "egress").translate(),
        wire.checksums(layout),
        wire.deparser(layout),
        '#include "v1model.h"\n',
    ]
    return "\n".join(parts)


def _struct(header_type: HeaderType) -> str:
    members = ["u64 valid;"]
    for field in header_type.fields.values():
        if field.varbit:
            members += ["u64 varbit_bytes;", f"u8 {field.member}[{max(1, field.width // 8)}];"]
        else:
            members.append(f"u64 {field.member}[{limbs_for(field.width)}];")
    return f"{header_type.struct} {{\n    " + "\n    ".join(members) + "\n};\n"


def _phv(layout: Layout) -> str:
    """The packet header vector: every header and all metadata of one packet."""
    block = Block()
    block.line("struct pass pass;")
    for stack in layout.stacks.values():
        block.line(f"{stack.type.struct} {stack.code.removeprefix('p->')}[{stack.size + 1}];")
        block.line(f"u64 {stack.next.removeprefix('p->')};")
    for header in layout.headers.values():
        if not header.metadata and not header.code.endswith("]"):
            block.line(f"{header.type.struct} {header.code.removeprefix('p->')};")
    block.line("struct {")
    for header in layout.headers.values():
        if header.metadata:
            block.line(f"    {header.type.struct} {header.code.removeprefix('p->meta.')};")
    block.line("} meta;")
    return block.function("struct phv").rstrip() + ";\n"


def _registers(layout: Layout) -> str:
    """As members of one struct, they cannot alias. The small ones come first, where offsets are short."""
    block = Block()
    for array in sorted(layout.registers.values(), key=lambda each: each.size * each.width):
        limbs = limbs_for(array.width)
        block.line(f"{'' if limbs % 8 else 'LINE_ALIGNED '}u64 {array.member}[{array.size}][{limbs}];")
    return block.function("struct registers").rstrip() + ";\n"


def _standard_metadata(layout: Layout) -> str:
    header = layout.headers["standard_metadata"]
    return "".join(
        f"#define STD_{name}(p) ({header.code}.{header.type.fields[name].member}[0])\n"
        for name in _STANDARD_FIELDS
    )


def _invalidate_headers(layout: Layout) -> str:
    scope = Scope(layout)
    for header in layout.headers.values():
        if not header.metadata:
            scope.block.line(f"{header.valid} = 0;")
    for stack in layout.stacks.values():
        scope.block.line(f"{stack.next} = 0;")
    return scope.function("invalidate_headers")


def _preserve_fields(layout: Layout) -> str:
    """Copies the fields that a clone keeps."""
    scope = Scope(layout)
    for field_list in layout.program.get("field_lists", []):
        with scope.block.nested(f"if (original->pass.clone_fields == {int(field_list['id'])})"):
            for element in field_list["elements"]:
                if element["type"] == "field":
                    code = scope.place(element).unsigned.code
                    scope.block.line(f"memcpy({code}, original{code.removeprefix('p')}, sizeof {code});")
    return scope.function("preserve_fields", ", UNUSED const struct phv *original")
