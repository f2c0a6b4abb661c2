"""Puts the translated parts together as one C file, which a back end's main.h completes."""

from collections.abc import Iterable
from typing import Protocol

from p4pf.engine.translate import primitives, wire
from p4pf.engine.translate.block import Block
from p4pf.engine.translate.controls import Control
from p4pf.engine.translate.layout import HeaderType, Layout, Register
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
    "deq_timedelta",
    "ingress_global_timestamp",
    "egress_global_timestamp",
    "mcast_grp",
    "egress_rid",
    "checksum_error",
    "parser_error",
    "priority",
)


class Backend(Protocol):
    """What differs between the engine and the kernel. Each has its own program.h, machine.h and main.h."""

    part_weight: int  # at which a function ends; see Block

    def declarations(self) -> Iterable[str]:
        """`struct registers`, and a macro for each register's cells and for each table's lookup."""


def translate(layout: Layout, backend: Backend) -> str:
    parts = [
        "#include <program.h>\n",
        *(_struct(header_type) for header_type in layout.types.values()),
        _phv(layout),
        *backend.declarations(),
        _standard_metadata(layout),
        _invalidate_headers(layout),
        _copy_headers(layout),
        _preserve_fields(layout),
        *primitives.actions(layout),
        Parser(layout).translate(backend.part_weight),
        Control(layout, "ingress").translate(backend.part_weight),
        Control(layout, "egress").translate(backend.part_weight),
        wire.checksums(layout),
        wire.deparser(layout),
        "#include <main.h>\n",
    ]
    return "\n".join(parts)


def registers(name: str, members: Iterable[Register]) -> str:
    """As members of one struct, they cannot alias. The small ones come first, where offsets are short."""
    block = Block()
    block.line("u64 never_empty;")
    for register in sorted(members, key=lambda each: each.size * each.width):
        block.line(register.declaration)
    return block.function(f"struct {name}").rstrip() + ";\n"


def _struct(header_type: HeaderType) -> str:
    members = ["u64 valid;"]
    for field in header_type.fields.values():
        if field.varbit:
            members += ["u64 varbit_bytes;", f"u8 {field.member}[{8 * limbs_for(field.width)}];"]
        else:
            members.append(f"u64 {field.member}[{limbs_for(field.width)}];")
    return f"{header_type.struct} {{\n    " + "\n    ".join(members) + "\n};\n"


def _phv(layout: Layout) -> str:
    """The packet header vector: every header and all metadata of one packet."""
    block = Block()
    block.line("struct pass pass;")
    block.line("struct {")
    for header in layout.headers.values():
        if header.metadata:
            block.line(f"    {header.type.struct} {header.code.removeprefix('p->meta.')};")
    block.line("} meta;")
    # The small ones lie together, so that a packet touches few cache lines.
    for header in sorted(layout.headers.values(), key=lambda each: each.type.fixed_bytes):
        if not header.metadata and not header.code.endswith("]"):
            block.line(f"{header.type.struct} {header.code.removeprefix('p->')};")
    for stack in layout.stacks.values():
        block.line(f"u64 {stack.next.removeprefix('p->')};")
        block.line(f"{stack.type.struct} {stack.code.removeprefix('p->')}[{stack.size + 1}];")
    return block.function("struct phv").rstrip() + ";\n"


def _standard_metadata(layout: Layout) -> str:
    header = layout.headers["standard_metadata"]
    return "".join(
        f"#define STD_{name}(p) ({header.code}.{header.type.fields[name].member}[0])\n"
        for name in _STANDARD_FIELDS
    )


def _invalidate_headers(layout: Layout) -> str:
    scope = Scope(layout)
    for guard, headers in layout.runs(each for each in layout.headers.values() if not each.metadata):
        with scope.block.nested(f"if ({guard})"):
            for header in headers:
                scope.block.line(f"{header.valid} = 0;")
    for stack in layout.stacks.values():
        scope.block.line(f"{stack.next} = 0;")
    return scope.function("invalidate_headers")


def _copy_headers(layout: Layout) -> str:
    scope = Scope(layout)
    scope.block.line("if (!original) return 0;")
    for header in layout.headers.values():
        if not header.metadata:
            source = f"original{header.code.removeprefix('p')}"
            scope.block.line(f"if ({source}.valid) COPY({header.code}, {source}); else {header.valid} = 0;")
            scope.block.line("BARRIER;")
    for stack in layout.stacks.values():
        scope.block.line(f"{stack.next} = original{stack.next.removeprefix('p')};")
    scope.block.line("return 0;")
    return scope.routine("copy_headers", ", const struct phv *original")


def _preserve_fields(layout: Layout) -> str:
    """Copies the fields that a clone keeps."""
    scope = Scope(layout)
    for field_list in layout.program.get("field_lists", []):
        with scope.block.nested(f"if (original->pass.clone_fields == {int(field_list['id'])})"):
            for element in field_list["elements"]:
                if element["type"] == "field":
                    code = scope.place(element).unsigned.code
                    scope.block.line(f"COPY({code}, original{code.removeprefix('p')});")
    return scope.function("preserve_fields", ", UNUSED const struct phv *original")
