"""Real rule sets. Each finding listed here was checked against the text of its rule set."""

import json
from pathlib import Path

import pytest
from analysis_support import NET_FILE, ROUNDS, classbench, corpus

from p4pf.cli.main import main

long = pytest.mark.skipif(ROUNDS == 1, reason="takes long; set P4PF_ANALYSIS_ROUNDS to 2 or more")

FINDINGS = {
    "01": ["10 unused-table", "11 unused-table", "47 unblocked-overload"],
    # localhost lies in lo0:network, which line 21 blocks with quick.
    "02": ["10 unused-macro", "13 unused-table", "31 shadowed"],
    "03": [],
    # Line 31 is `pass in quick`.
    "05": ["6 unused-macro", "7 unused-macro", *(f"{line} shadowed" for line in range(33, 37))],
    "06": [
        # It is not quick, and the anchor that comes next blocks everything.
        "84 shadowed",
        # FPU/SFRAUP is a case of F/SFRA, and U/SFRAU of /SFRA.
        "block:12 redundant",
        "block:15 shadowed",
        "block:26 undefined-table",
        # Rules that keep state, for the replies to echo, timestamp and mask requests.
        *(f"icmp:{line} never-matches" for line in (41, 48, 49, 52, 53, 81)),
    ],
    "07": ["9 unused-table", "42 undefined-table", "43 undefined-table"],
    "13": [],
    "14": ["135 undefined-queue", "137 undefined-queue"],
    "17": [],
    "18": ["9 unused-macro", "10 unused-macro"],
    "19": ["15 unused-table"],
}


def run(capsys, command, number):
    [root] = corpus("real").glob(f"{number}-*")
    flags = ["--json", *["--fixed-anchors"] * (number == "06")]
    status = main([command, str(root / "etc/pf.conf"), "--root", str(root), *flags])
    return status, json.loads(capsys.readouterr().out)


@pytest.mark.parametrize(
    "number", [pytest.param(n, marks=[pytest.mark.slow] * (n == "06")) for n in FINDINGS]
)
def test_lint(capsys, number):
    status, found = run(capsys, "lint", number)
    places = [
        f"{Path(each['file']).suffix[1:]}:{each['line']} {each['check']}".removeprefix("conf:")
        for each in found["findings"]
    ]
    assert (status, places) == (int(bool(places)), FINDINGS[number])


def test_lint_suggests_the_table_that_was_meant(capsys):
    assert run(capsys, "lint", "07")[1]["findings"][1]["suggestion"] == "did you mean `<private_nets>`?"


@pytest.mark.parametrize("number", ["04", "15"])
def test_a_rule_set_that_does_not_load_is_an_error(capsys, number):
    status, found = run(capsys, "lint", number)
    assert (status, found["result"]) == (2, "error")


@pytest.mark.parametrize("number", [pytest.param(n, marks=[long] * (n == "06")) for n in FINDINGS])
def test_optimize_is_proved(capsys, number):
    status, found = run(capsys, "optimize", number)
    assert (status, found["result"]) == (0, "proved")
    assert found["rules"]["after"] <= found["rules"]["before"]
    assert found["visited"]["after"] <= found["visited"]["before"]


BREAKS = {
    "01": ("block in log", "pass in log", 2),
    "03": ("block return out quick on egress inet6", "block return out quick on $lan inet6", 12),
    "14": ("nat on $ext_if from $localnet", "nat on $ext_if proto tcp from $localnet", 10),
}
"""A line's words, what they become, and the line of an expectation that then fails."""


@pytest.mark.parametrize("number", BREAKS)
def test_a_policy_is_proved_and_catches_a_broken_line(capsys, tmp_path, number):
    [root] = corpus("real").glob(f"{number}-*")
    rules, (words, broken, line) = (root / "etc/pf.conf").read_text(), BREAKS[number]
    assert rules.count(words) == 1 and main(["init", str(root / "etc/pf.conf"), "--root", str(root)]) == 0
    (tmp_path / "net.toml").write_text(capsys.readouterr().out)
    policy = Path(__file__).with_name("policies") / f"{number}.policy"

    def check(text):
        (tmp_path / "pf.conf").write_text(text)
        flags = ["--net", str(tmp_path / "net.toml"), "--root", str(root), "--json"]
        status = main(["check", str(tmp_path / "pf.conf"), str(policy), *flags])
        return status, {
            each["line"]: each["result"] for each in json.loads(capsys.readouterr().out)["expectations"]
        }

    status, found = check(rules)
    assert (status, list(found.values())) == (0, ["proved"] * 10)
    status, found = check(rules.replace(words, broken))
    assert (status, found[line]) == (1, "refuted")


@long
@pytest.mark.parametrize("name", ["acl1_1k", "fw1_1k"])
def test_optimize_is_proved_on_classbench(capsys, tmp_path, name):
    (tmp_path / name).write_text(classbench(name))
    status = main(["optimize", str(tmp_path / name), "--net", str(NET_FILE), "--json"])
    found = json.loads(capsys.readouterr().out)
    assert (status, found["result"]) == (0, "proved")
    assert found["rules"]["after"] < found["rules"]["before"] * 0.7
