"""The analysis commands speak with the names of the rule set's root."""

import pytest
from analysis_support import NET_FILE

from p4pf.cli.main import main


@pytest.fixture
def p4pf(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "etc").mkdir()
    (tmp_path / "etc/services").write_text("ssh 2222/tcp\n")

    def run(line, rules):
        (tmp_path / "a").write_text(rules)
        return main([*line.split(), "--root", ".", "--net", str(NET_FILE)])

    return run


def test_trace(p4pf):
    assert p4pf("trace -f a tcp from 10.0.0.2 to 203.0.113.7 port ssh", "block proto tcp to port 2222") == 1


def test_optimize_writes_no_name_that_means_another_port(p4pf, capsys):
    rules = "".join(f"block proto tcp from 10.0.{n}.1 to port 22\n" for n in range(20))
    assert p4pf("optimize a --dialect classic", rules) == 0
    assert "from <folded_1> to any port = 22\n" in capsys.readouterr().out
