"""What the engine can't run, it names in P4's words, with the line. Its page lists each."""

import shutil
from pathlib import Path

import pytest
from finsy.proto import p4i
from google.protobuf import text_format

from p4pf.engine import EngineError, Switch
from p4pf.p4src.generate import COMPILER, compile_program

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which(COMPILER), reason="p4c is not on PATH")]

PAGE = (Path(__file__).parents[2] / "docs" / "engine.md").read_text()
LINES = {"declarations": 10, "ingress": 11, "egress": 13, "update": 15}
PLACES = {"parser": "parser state start"} | {part: f"mine.p4:{line}" for part, line in LINES.items()}
METER = "direct_meter<bit<16>>(MeterType.packets) m; action mark() { m.read(hdr.h.a); }"
PROGRAM = """#include <v1model.p4>
header h_t {{ bit<16> a; bit<32> b; bit<128> c; }}
struct H {{ h_t h; }}
struct M {{}}
parser P(packet_in packet, out H hdr, inout M meta, inout standard_metadata_t std) {{
    {parser}
    state start {{ packet.extract(hdr.h); transition select(hdr.h.a) {{ {case}: accept; }} }}
}}
control I(inout H hdr, inout M meta, inout standard_metadata_t std) {{
    {declarations}
    apply {{ {ingress} }}
}}
control E(inout H hdr, inout M meta, inout standard_metadata_t std) {{ apply {{ {egress} }} }}
control V(inout H hdr, inout M meta) {{ apply {{}} }}
control U(inout H hdr, inout M meta) {{ apply {{ {update} }} }}
control D(packet_out packet, in H hdr) {{ apply {{ packet.emit(hdr); }} }}
V1Switch(P(), V(), I(), E(), U(), D()) main;
"""


def table(more, key="hdr.h.a: exact", before="", action="NoAction"):
    text = f"{before} table t {{ key = {{ {key}; }} actions = {{ {action}; }} {more} }}"
    return {"declarations": text, "ingress": "t.apply();"}


@pytest.mark.parametrize(
    ("words", "parts"),
    [
        ("value_set", {"parser": "value_set<bit<16>>(4) known;", "case": "known"}),
        ("resubmit_preserving_field_list", {"ingress": "resubmit_preserving_field_list(0);"}),
        ("recirculate_preserving_field_list", {"egress": "recirculate_preserving_field_list(0);"}),
        ("digest", {"ingress": "digest(1, hdr.h.a);"}),
        ("assert", {"ingress": "assert(hdr.h.a == 1);"}),
        ("HashAlgorithm", {"ingress": "hash(hdr.h.a, HashAlgorithm.xor16, 16w0, { hdr.h.b }, 32w9);"}),
        (
            "_with_payload",
            {"update": "update_checksum_with_payload(true, { hdr.h.b }, hdr.h.a, HashAlgorithm.crc16);"},
        ),
        ("support_timeout", table("support_timeout = true;")),
        ("action_profile", table("implementation = p;", before="action_profile(4) p;")),
        ("direct_meter", table("meters = m;", before=METER, action="mark")),
        ("range", table("", key="hdr.h.c: range")),
    ],
)
def test_a_refusal_has_the_words_and_the_line(words, parts, tmp_path):
    source = tmp_path / "mine.p4"
    source.write_text(PROGRAM.format_map(dict.fromkeys(PLACES, "") | {"case": "default"} | parts))
    program, p4info = compile_program(source)
    with Switch() as switch, pytest.raises(EngineError) as refusal:
        switch.load(program.encode(), text_format.Parse(p4info, p4i.P4Info(), allow_unknown_field=True))
    place, _, cause = str(refusal.value).partition(": the embedded engine does not support ")
    assert place == PLACES[next(iter(parts))] and words in cause
    assert words in PAGE
