import subprocess
import sys

import pytest

from p4pf.cli.main import COMMANDS, main
from p4pf.common.errors import reported


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_help(name, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([name, "--help"])
    assert capsys.readouterr().out.startswith(f"usage: p4pf {name} ")


def test_version(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capsys.readouterr().out.startswith("p4pf 0.")


def test_no_command_lists_them(capsys):
    assert main([]) == 2
    listing = capsys.readouterr().err
    assert all(name in listing for name in COMMANDS)


def test_start_up_imports_no_subcommand():
    script = "import sys, p4pf.cli.main; print(*sorted(m for m in sys.modules if m.startswith('p4pf.')))"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert loaded == ["p4pf.cli", "p4pf.cli.main", "p4pf.common", "p4pf.common.errors"]


def test_a_bug_is_one_line_unless_debugging(capsys, monkeypatch):
    monkeypatch.delenv("P4PF_DEBUG", raising=False)
    assert reported(lambda: 1 // 0) == 1
    assert capsys.readouterr().err.startswith("p4pf: internal error: ZeroDivisionError")
    monkeypatch.setenv("P4PF_DEBUG", "1")
    with pytest.raises(ZeroDivisionError):
        reported(lambda: 1 // 0)
