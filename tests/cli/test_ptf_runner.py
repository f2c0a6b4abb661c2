"""ptf-tests/run runs the file that it is given."""

import subprocess

import pytest
from run_ptf import SUITES, locate
from tiers import can_isolate

SUITE = """\
import pathlib, unittest
import beside

class Mine(unittest.TestCase):
    def runTest(self):
        self.assertTrue(pathlib.Path(__file__).with_name("beside.py").exists() and {})
"""
isolated = pytest.mark.skipif(not can_isolate(), reason="PTF makes network namespaces, which needs root")


def run(folder, *specs):
    command = [SUITES / "run", "--target", "embedded", *specs]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    return done.returncode, (done.stdout or done.stderr).splitlines()[-1]


def test_what_a_spec_means(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert locate("forwarding.Mine") == (SUITES / "forwarding.py", ".Mine")
    for spec in ("forwarding.py", "./forwarding", f"{tmp_path}/forwarding.py"):
        assert locate(spec) == (tmp_path / "forwarding.py", "")
    for spec in ("forwarding.py.Mine", "./forwarding.Mine"):
        assert locate(spec) == (tmp_path / "forwarding.py", ".Mine")


@isolated
def test_files_with_the_name_of_a_suite_or_a_module(tmp_path):
    (tmp_path / "beside.py").touch()
    (tmp_path / "forwarding.py").write_text(SUITE.format(False))
    (tmp_path / "random.py").write_text(SUITE.format(True))
    assert run(tmp_path, tmp_path / "forwarding.py", "random.py.Mine") == (1, "1 passed, 1 failed, 0 skipped")


@isolated
def test_a_file_without_tests_fails(tmp_path):
    (tmp_path / "forwarding.py").touch()
    assert run(tmp_path, "forwarding.py") == (1, "0 passed, 1 failed, 0 skipped")


def test_a_missing_file_is_not_taken_for_the_suite(tmp_path):
    status, line = run(tmp_path, tmp_path / "forwarding.py")
    assert status == 2 and f"no file {tmp_path}/forwarding.py" in line
