"""docs/p4-tutorial.md, run as written. Each step is a test, because p4c alone takes a minute."""

import re
import shutil
import sys

import pytest
from lab_support import ROOT, needs_bmv2, needs_root
from manual_support import follow_text

from p4pf.bench import profile
from p4pf.bench.results import Results
from p4pf.controller.switch.variants import is_optimized, load_pipeline
from p4pf.p4src.generate import COMPILER

needs_p4c = pytest.mark.skipif(not shutil.which(COMPILER), reason=f"{COMPILER} is not on PATH")
pytestmark = [needs_root, needs_bmv2, needs_p4c, pytest.mark.slow(minutes=4)]
STEPS = re.split(r"^## \d\. ", (ROOT / "docs/p4-tutorial.md").read_text(), flags=re.MULTILINE)[1:]


class Student:
    def __init__(self, folder):
        self.folder, self._checked = folder, []
        shutil.copytree(ROOT / "p4src", folder / "p4src")
        (folder / "ptf-tests").symlink_to(ROOT / "ptf-tests")
        (folder / ".venv").symlink_to(sys.prefix)

    def reach(self, step):
        """Does the steps up to this one that are not yet done. Returns how many lines it checked."""
        for text in STEPS[len(self._checked) : step]:
            self._checked.append(follow_text(text, self.folder))
        return self._checked[step - 1]


@pytest.fixture(scope="module")
def student(tmp_path_factory):
    return Student(tmp_path_factory.mktemp("student"))


@pytest.mark.timeout(600)
def test_the_change_shows_in_a_trace(student):
    assert student.reach(2) == 3


@pytest.mark.timeout(600)
def test_their_own_ptf_file_tells_the_programs_apart(student):
    assert student.reach(3) == 3
    assert is_optimized(load_pipeline(student.folder / "mine"))


@pytest.mark.timeout(600)
def test_the_cost_is_compared(student):
    assert student.reach(len(STEPS)) == 3
    results = Results.read(student.folder / "cost/results.json")
    assert profile.rows(results)[3][0] == "Loops" and not results.notes
    report = (student.folder / "cost/report.md").read_text()
    assert re.findall(r"^#+ (.*)", report, re.MULTILINE)[1:] == [
        "Where a packet's time goes",
        "In each P4 control",
    ]
    assert "(controls.png)" in report and (student.folder / "cost/controls.png").exists()
