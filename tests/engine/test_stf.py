"""p4c's own v1model cases. P4PF_P4C_SAMPLES names its testdata/p4_16_samples; P4PF_STF_CASES=300 runs all."""

import contextlib
import os
import random
import shutil
from pathlib import Path

import pytest
from finsy.proto import p4i
from google.protobuf import text_format
from stf_support import faults

from p4pf.engine import EngineError
from p4pf.p4src.generate import COMPILER, CompileError, compile_program, optimized
from p4pf.p4src.optimizer.program import UnsupportedError

REFUSED = {"ipv6-switch-ml-bmv2": "multicast groups", "v1model-special-ops-bmv2": "resubmit"}


@pytest.mark.slow
def test_no_case_goes_wrong():
    if not (os.environ.get("P4PF_P4C_SAMPLES") and shutil.which(COMPILER)):
        pytest.skip("P4PF_P4C_SAMPLES does not name p4c's samples, or p4c is not on PATH")
    cases = sorted(Path(os.environ["P4PF_P4C_SAMPLES"]).glob("*-bmv2.stf"))
    random.Random(1).shuffle(cases)
    ran = 0
    for case in cases[: int(os.environ.get("P4PF_STF_CASES", "10"))]:
        try:
            program, text = compile_program(case.with_suffix(".p4"))
        except CompileError:
            continue  # it is for another architecture, or needs a plugin
        p4info = text_format.Parse(text, p4i.P4Info(), allow_unknown_field=True)
        if case.stem in REFUSED:
            with pytest.raises(EngineError, match=REFUSED[case.stem]):
                faults(program.encode(), p4info, case.read_text())
        else:
            assert faults(program.encode(), p4info, case.read_text()) == [], case.name
            with contextlib.suppress(UnsupportedError):
                assert faults(optimized(program).encode(), p4info, case.read_text()) == [], case.name
            ran += 1
    assert ran
