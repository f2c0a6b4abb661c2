"""The manual's recipe for a new field of the session, run as written on a copy of the checkout."""

import re
import shutil
import sys

import pytest
from lab_support import ROOT, needs_root
from manual_support import follow

from p4pf.p4src.generate import COMPILER


@needs_root
@pytest.mark.slow(minutes=7)
@pytest.mark.timeout(900)
@pytest.mark.skipif(not shutil.which(COMPILER), reason=f"{COMPILER} is not on PATH")
def test_the_recipe(tmp_path, monkeypatch):
    checkout = tmp_path / "p4pf"
    shutil.copytree(ROOT, checkout, ignore=shutil.ignore_patterns(".*", "docs", "tests", "ptf-tests"))
    # The copy has no installation of its own: it comes first on the path of this one.
    (checkout / ".venv").symlink_to(sys.prefix)
    (checkout / "scripts/setup").write_text("#!/bin/sh\n")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))

    assert follow(ROOT / "docs/p4-program.md", checkout) == 2
    assert len(re.findall(r"^\+\+\+ ", (checkout / "field.patch").read_text(), re.MULTILINE)) <= 3
