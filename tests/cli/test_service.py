import subprocess
from pathlib import Path

import pytest
from site_support import environment, needs

from p4pf.cli.main import main

pytestmark = needs("systemctl", "systemd-analyze")


@pytest.fixture
def root(tmp_path, monkeypatch):
    for name in ("PATH", "LD_LIBRARY_PATH"):
        monkeypatch.setenv(name, environment()[name])
    (tmp_path / "etc").mkdir()
    for name in ("pf.conf", "net.toml", 'a 100% "odd" $name'):
        (tmp_path / "etc" / name).touch()
    return tmp_path


def install(root, *arguments):
    assert main(["service", "--root", str(root), *arguments]) == 0
    units = sorted((root / "etc/systemd/system").glob("*.service"))
    verified = subprocess.run(["systemd-analyze", "verify", *units], capture_output=True, text=True)
    assert verified.returncode == 0 and "p4pf" not in verified.stderr, verified.stderr
    wanted = (root / "etc/systemd/system/multi-user.target.wants").iterdir()
    assert sorted(each.name for each in wanted) == [each.name for each in units]
    return {each.name: settings(each) for each in units}


def settings(unit):
    lines = unit.read_text().replace("\\\n", "").splitlines()
    return dict(line.split("=", 1) for line in lines if "=" in line and not line.startswith("#"))


def test_the_guard_is_ready_before_the_network(root):
    (unit,) = install(root).values()
    assert (unit["Type"], unit["Wants"], unit["DefaultDependencies"]) == (
        "notify",
        "network-pre.target",
        "no",
    )
    assert "network-pre.target" in unit["Before"].split()
    program, *arguments = unit["ExecReload"].split()
    assert Path(program.strip('"')).is_file() and program.endswith('/p4pfctl"')
    assert arguments == ["-f", '"/etc/pf.conf"'] and "--net" not in unit["ExecStart"]


def test_a_net_toml_gets_a_switch_and_a_controller(root, capsys):
    assert "ExecStartPre" not in install(root, "--net", "/etc/net.toml")["p4pf-switch.service"]
    (root / "etc/net.toml").write_text("self.per_link = true")
    units = install(root, "--net", "/etc/net.toml")
    assert units["p4pf-switch.service"]["ExecStartPre"].endswith('host up --net "/etc/net.toml"')
    assert '--net "/etc/net.toml"' in units["p4pf-switch.service"]["ExecStart"]
    assert "--connect" in units["p4pf.service"]["ExecStart"]
    assert main(["service", "--root", str(root)]) == 1
    assert "p4pf-switch.service is for a net.toml" in capsys.readouterr().err


def test_a_path_stays_one_word(root):
    (unit,) = install(root, "-f", '/etc/a 100% "odd" $name').values()
    assert unit["ExecReload"].endswith(r' -f "/etc/a 100%% \x22odd\x22 $$name"')


def test_a_missing_file_installs_nothing(root, capsys):
    assert main(["service", "--root", str(root), "-f", "/etc/typo.conf"]) == 1
    assert "there is no file /etc/typo.conf" in capsys.readouterr().err
    assert not (root / "etc/systemd").exists()
