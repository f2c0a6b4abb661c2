"""Flags, and what p4pfctl does without a firewall."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from p4pf.cli.pfctl.main import run
from p4pf.cli.pfctl.options import parse

COMMAND = [sys.executable, "-c", "import sys; from p4pf.cli.pfctl.main import main; sys.exit(main())"]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("-sr", {"show": ["rules"]}),
        (
            "-ss -si -sI -sS -sT -st",
            {"show": ["states", "info", "Interfaces", "Sources", "Tables", "timeouts"]},
        ),
        ("-vvs state", {"show": ["states"], "verbose": 2}),
        ("-nf-", {"dry": True, "file": "-"}),
        ("-Fa -ef x", {"flush": ["all"], "enable": True, "file": "x"}),
        ("-t t -Tshow", {"table": "t", "command": "show"}),
        ("-t t -Ta 1.2.3.4 !10/8 -q", {"command": "add", "words": ["1.2.3.4", "!10/8"], "quiet": True}),
        ("-Tl -f x", {"command": "load", "loads": True}),
        ("-t t -Tr -f x", {"command": "replace", "loads": False}),
        ("-a * -sr", {"anchor": "", "recursive": True}),
        ("-a /x/y/* -sr", {"anchor": "/x/y/", "recursive": True}),
        ("-sr -R 3", {"rule": 3, "only_rules": False}),
        ("-vvR12 -ss", {"rule": 12, "verbose": 2}),
        ("-Rf 3", {"rule": None, "only_rules": True, "file": "3"}),
        ("-NR -fR3", {"rule": None, "only_rules": True, "file": "R3"}),
        ("-sR -sS", {"show": ["Running", "Sources"]}),
        ("-t t -Tres", {"command": "reset"}),
        ("-k a -k b", {"kill": ["a", "b"]}),
        ("-Da=b=c -D d= -f x -o none", {"macros": {"a": "b=c", "d": ""}}),
    ],
)
def test_flags(line, expected):
    options = parse(line.split())
    assert {name: getattr(options, name) for name in expected} == expected


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("", "nothing to do"),
        ("-y", "-y not recognized"),
        ("-s x", "Unknown show modifier 'x'"),
        ("-t t", "-t and -T go together"),
        ("-T show", "-t and -T go together"),
        ("-t t -T expire soon", "number of seconds"),
        ("-t t -T flush 1.2.3.4", "unknown command line argument: 1.2.3.4"),
        ("-sr extra", "unknown command line argument: extra"),
        ("-k a -k b -k c", "can only specify -k twice"),
        ("-D x -f y", "macro definition"),
        ("-si -R 1", "goes with -s rules"),
        ("-a x -Of y", "an anchor has none"),
        ("-Srss", "mutually exclusive"),
        ("-X x", "takes the token"),
        ("-E -d", "contradict"),
        ("-f x --confirm 0", "from 1 to 86400"),
        ("-f x --confirm 1m", "from 1 to 86400"),
        ("--confirm 5", "goes with -f or --net"),
        ("-t t -Ta -f x --confirm 5", "goes with -f or --net"),
        ("-f x --confirm 5 --confirmed", "by itself"),
        ("-Fa -f x --confirm 5", "takes back only a load"),
        ("-ef x --confirm 5", "takes back only a load"),
        ("--json -f x", "--json goes with"),
    ],
)
def test_usage_errors(line, cause):
    code, out, err = run(line.split())
    assert (code, out) == (1, "")
    assert cause in err and "usage: p4pfctl" in err


def test_help_and_version():
    assert run(["--help"])[1].startswith("usage: p4pfctl")
    assert re.fullmatch(r"p4pfctl \d+\.\d+\S*\n", run(["--version"])[1])


def test_no_firewall():
    code, _, err = run(["-sr"])
    assert (code, err) == (
        1,
        f"p4pfctl: {os.environ['P4PF_SOCKET']}: no firewall is running here; see `p4pf run`\n",
    )


def test_check_needs_no_firewall():
    assert run(["-nvf-", "-Dport=22"], "pass inet proto tcp to lo0:0 port $port\n")[:2] == (
        0,
        "pass inet proto tcp from any to 127.0.0.1 port = 22 flags S/SA\n",
    )


def test_check_prints_a_rule_that_it_refuses():
    code, out, err = run(["-nvf-"], 'block all\nblock in proto tcp from any os "Linux"\n')
    assert (code, len(out.splitlines())) == (1, 2)
    assert err.startswith("stdin:2: ")


def test_check_applies_limits():
    code, _, err = run(["-nf-"], "set limit tables 1\ntable <t> persist\ntable <u> persist\n")
    assert (code, err.split("\n")[0]) == (1, "stdin: 2 tables are more than `set limit tables 1` allows")


def test_check_reads_under_the_root(tmp_path):
    (tmp_path / "etc").mkdir()
    (tmp_path / "etc/more.conf").write_text("block all\n")
    assert run(["-nvf-", "--root", str(tmp_path)], 'include "/etc/more.conf"\n') == (
        0,
        "block drop all\n",
        "",
    )


def test_missing_file(tmp_path):
    assert run(["-nf", f"{tmp_path}/x"]) == (1, "", f"p4pfctl: {tmp_path}/x: No such file or directory\n")


def test_the_client_imports_neither_grpc_nor_the_parser():
    script = "import sys, p4pf.cli.pfctl.main as m; m.run({}); print(*sys.modules)"
    for arguments, heavy in ((["-sr"], ("grpc", "p4pf.compiler.load")), (["-nf-"], ("grpc", "finsy"))):
        modules = subprocess.check_output([sys.executable, "-c", script.format(arguments)], text=True).split()
        assert not set(heavy) & set(modules)


def test_a_closed_pipe_is_no_traceback():
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run([*COMMAND, "--help"], stdout=writing, stderr=subprocess.PIPE, check=False)
    os.close(writing)
    assert (done.returncode, done.stderr) == (141, b"")


def corpus(pattern):
    if "P4PF_CORPUS" not in os.environ:
        pytest.skip("P4PF_CORPUS is not set")
    folder = Path(os.environ["P4PF_CORPUS"], "pfctl")
    cases = sorted(folder.glob(pattern))
    assert cases
    return folder, cases


def check(folder, case, text):
    flags = ["--net", str(folder / "net.toml"), "--dialect", case.parent.name]
    return run([*flags, "-o", "none", "-nv", "-f", "-"], text)


@pytest.mark.parametrize(("dialect", "known"), [("modern", {"pf113"}), ("classic", set())])
def test_corpus_prints_as_pfctl(dialect, known, monkeypatch):
    folder, cases = corpus(f"{dialect}/pf[0-9]*.in")
    monkeypatch.chdir(folder / dialect)
    wrong = set()
    for case in cases:
        expected = case.with_suffix(".ok").read_text()
        if any(check(folder, case, text)[1] != expected for text in (case.read_bytes(), expected)):
            wrong.add(case.stem)
    assert wrong == known


def accepted(case):
    """Whether pfctl printed nothing but statements."""
    statement = r"(pass|block|match|anchor|altq|queue|set|table|nat|rdr|binat|scrub|\w+ =) |[ }]"
    return all(re.match(statement, line) for line in case.with_suffix(".ok").read_text().splitlines())


@pytest.mark.parametrize(("dialect", "known"), [("modern", set()), ("classic", {"pfail26"})])
def test_corpus_fails_as_pfctl(dialect, known, monkeypatch):
    folder, cases = corpus(f"{dialect}/pfail*.in")
    monkeypatch.chdir(folder / dialect)
    wrong = set()
    for case in cases:
        lines = set(re.findall(r"^stdin:(\d+):", case.with_suffix(".ok").read_text(), re.MULTILINE))
        code, _, err = check(folder, case, case.read_bytes())
        ours = set(re.findall(r"^stdin:(\d+): (?!warning)", err, re.MULTILINE))
        if (code != 1 or min(lines, key=int) not in ours) if lines else (code == 0) != accepted(case):
            wrong.add(case.stem)
    assert wrong == known
