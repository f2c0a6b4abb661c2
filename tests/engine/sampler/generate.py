"""Runs p4c on each program here. The output is committed, so that the tests need no p4c."""

from pathlib import Path

from p4pf.p4src.generate import compile_program

for source in sorted(Path(__file__).parent.glob("*.p4")):
    for suffix, text in zip((".json", ".p4info.txtpb"), compile_program(source), strict=True):
        source.with_suffix(suffix).write_text(text)
