"""The object that we ship, and what happens to a program that has none."""

import json
import re

import pytest
from engine_support import sampler

from p4pf.engine import EngineError
from p4pf.engine.kernel import objects
from p4pf.engine.kernel.backend import Kernel
from p4pf.engine.translate.layout import Layout


def test_the_shipped_object_is_made_of_todays_program_and_translator():
    assert objects.stamp(objects.PROGRAM.read_bytes()) == json.loads(objects.STAMP.read_text()), (
        "run `make kernel`"
    )


def test_it_claims_no_gpl_and_names_no_absolute_path():
    """Under any other licence, the verifier refuses the helpers that are for GPL programs only."""
    image = objects.stock()
    assert b"Apache-2.0\0" in image and b"GPL\0" not in image
    assert not re.findall(rb"\0/[\w/.-]+\.h\0", image.replace(b"/usr/include/", b""))


def test_another_program_without_clang_is_refused_with_the_package(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(EngineError, match="apt-get install clang-19"):
        objects.compiled(Layout(json.loads(sampler()[0])))


def test_direct_counters_are_refused_by_name():
    with pytest.raises(EngineError, match=r"kernel switch does not support direct_counter \(table answers\)"):
        Kernel(Layout(json.loads(sampler()[0])))
