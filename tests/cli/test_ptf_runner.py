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


OWN_FILES = {
    "pf.conf": 'table <banned> file "lists/banned.txt"\nblock all\npass from 172.20.0.0/24 to ! <banned>\n',
    "lists/banned.txt": "192.0.2.66\n",
    "net.toml": """\
interfaces.em0 = { port = 4, device = "eth4", addresses = ["172.20.0.1/24"] }
interfaces.em1 = { port = 5, device = "eth5", addresses = ["192.0.2.1/24"] }
""",
    "helper.py": "raise SystemExit('no test is in here')\n",
    "my-test.py": """\
from harness import FirewallTest, reply, udp

class Named(FirewallTest):
    rules, net = "pf.conf", "net.toml"

    def runTest(self):
        out = self.expect_forwarded(udp("172.20.0.2", "192.0.2.7"), to="em1")
        self.expect_forwarded(reply(out), to="em0")
        self.expect_dropped(udp("172.20.0.2", "192.0.2.66"), "match")

class AsText(Named):
    rules = open("pf.conf", encoding="utf-8").read()

class FromTheCommandLine(FirewallTest):
    runTest = Named.runTest
""",
}


@pytest.fixture
def own(tmp_path):
    """As an editor on Windows saves them."""
    (tmp_path / "my work/lists").mkdir(parents=True)
    for name, text in OWN_FILES.items():
        (tmp_path / "my work" / name).write_text(text, "utf-8-sig", newline="\r\n")
    return tmp_path / "my work"


@isolated
def test_a_folder_with_its_own_rules_network_and_table(own):
    files = "-f", "my work/pf.conf", "--net", "my work/net.toml"
    assert run(own.parent, "my work", *files) == (0, "3 passed, 0 failed, 0 skipped")


@isolated
@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [("pf.conf", "pass sideways\n", "pf.conf:1:"), ("net.toml", "\n[interfaces\n", "net.toml:2:")],
)
def test_an_error_names_the_users_file(own, name, text, cause):
    (own / name).write_text(text)
    command = [SUITES / "run", "--target", "embedded", f"{own}/my-test.py.Named"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 1 and f"{own}/{cause}" in done.stdout, done.stdout


@isolated
def test_a_pipeline_is_checked_before_any_test(own):
    status, line = run(own, "my-test.py", "--pipeline", "nowhere.p4")
    assert (status, line) == (1, "ptf-tests/run: --pipeline: nowhere.p4 does not exist")
