"""The commands on bridges, af-to, dup-to, routing tables, queues, mappings and `ether` rules."""

import json
import shlex

import pytest
from analysis_support import subject
from feature_support import BRIDGED, BRIDGED_NET, EDITS, EXPECTATIONS, GATEWAY

from p4pf.compiler.analysis.compare import Result, compare
from p4pf.compiler.analysis.lint import lint
from p4pf.compiler.analysis.optimizer import optimize

QUEUES = """\
queue root on wan bandwidth 10M
queue std parent root bandwidth 5M default
queue web parent root bandwidth 4M
queue acks parent root bandwidth 1M
"""


@pytest.fixture
def run(p4pf):
    return lambda line, **files: p4pf(f"{line} --net n", False, **{"a": GATEWAY, "n": BRIDGED_NET} | files)


def loaded(text):
    return subject(text.replace("; ", "\n") + "\n", network=BRIDGED)


def test_trace_takes_the_natural_way_and_shows_each_member(run):
    status, out, _ = run("trace -f a on lan udp 10.0.0.2 10.0.0.3:53")
    assert (
        status == 0
        and "port 53 bridged via wifi\n" in out
        and "route: none, the frame crosses bridge0" in out
    )
    assert (
        "or, by another member: on lan udp from 10.0.0.2 port 40000 to 10.0.0.3 port 53 bridged via attic"
        in out
    )
    assert run("trace -f a on lan udp 10.0.0.2 10.0.0.3:53 via attic")[0] == 1
    assert "port 53 routed\n" in run("trace -f a on lan udp 10.0.0.2 203.0.113.7:53")[1]
    found = json.loads(
        run("trace -f a --json on lan udp 10.0.0.2 203.0.113.7:53 to-mac 02:00:00:00:01:03")[1]
    )
    assert found["route"]["bridged"] and len(found["other_ways"]) == 1


@pytest.mark.parametrize(
    ("packet", "line"),
    [
        ("on lan tcp 10.0.0.2 8.8.8.8:81", "route in table 1: out of dmz, by way of 10.0.2.2"),
        ("on lan tcp 10.0.0.2 192.0.2.1:81", "no route in table 1 leads to 192.0.2.1"),
        ("on lan tcp 2001:db8:1::2 [64:ff9b::808:808]:80", "  destination: 8.8.8.8"),
        ("on attic udp 10.0.0.2 8.8.8.8:53", "  inbound copy: to 10.0.2.2 on dmz"),
        (
            "on wifi udp 10.0.0.3 8.8.8.8:53",
            "ether inbound on wifi, from 02:00:00:00:01:03 to 02:00:00:00:01:01",
        ),
        ("on attic udp 10.0.0.2 8.8.8.8:53 from-mac 6:0:0:0:0:7", "wins     a:2  ether block"),
        ("on wan udp 8.8.8.8 10.0.0.2:53 to-mac 6:0:0:0:0:7", "for another MAC address than the firewall's"),
    ],
)
def test_trace_says(run, packet, line):
    assert line in run(f"trace -f a {packet}")[1]


def test_af_to_leaves_what_has_no_counterpart(run):
    rules = "pass in inet af-to inet6 from 2001:db8:3::1 to 2001:db8:3::2\n"
    assert "has no counterpart" in run("trace -f a on wan proto 44 from 8.8.8.8 to 192.0.2.1", a=rules)[1]
    for proto, status in ((44, 0), (47, 1)):
        policy = f"expect block on wan inet proto {proto} to 192.0.2.1\n"
        assert run("check --ignore fragments a p", a=rules, p=policy)[0] == status


@pytest.mark.parametrize(
    ("packet", "cause"),
    [
        ("udp 10.0.0.2 8.8.8.8:53", "name it with `on`: lan, wifi, attic"),
        ("on wan udp 8.8.8.8 10.0.0.2:53 bridged", "arrives on a bridge's member"),
        ("on lan udp 10.0.0.2 8.8.8.8:53 bridged routed", "either"),
        ("on lan udp 10.0.0.2 8.8.8.8:53 via wan", "not a bridge's member"),
        ("on lan udp 10.0.0.2 8.8.8.8:53 via wifi,attic", "one member of each bridge"),
        ("on lan udp 10.0.0.2 8.8.8.8:53 from-mac 1:2:3", "not a MAC address"),
    ],
)
def test_trace_refuses(run, packet, cause):
    status, _, err = run(f"trace -f a {packet}")
    assert status == 2 and cause in err


def test_trace_names_the_queue(run):
    rules = QUEUES + "pass in set queue std\npass out set queue (web, acks)\n"
    assert (
        "  queue: web, acks\n  queue of replies: std\n"
        in run("trace -f a on dmz udp 10.0.2.2 8.8.8.8:53", a=rules)[1]
    )


def test_check_decides_and_each_witness_can_be_traced(run, p4pf):
    found = json.loads(run("check a p --json", p="".join(f"expect {each}\n" for each in EXPECTATIONS))[1])
    assert [each["result"] for each in found["expectations"]] == list(EXPECTATIONS.values())
    for refutation in (each for verdict in found["expectations"] for each in verdict["refutations"]):
        traced = json.loads(p4pf(" ".join([*shlex.split(refutation["trace"])[1:], "--json"]), False)[1])
        assert (traced["treatment"], traced["other_ways"]) == (refutation["treatment"], [])


@pytest.mark.parametrize(
    ("rules", "expectation", "status"),
    [
        ("set skip on bridge0\nblock\n", "block on lan", 0),
        ("pass in inet6 af-to inet from 10.9.9.9\nblock out\n", "never out on wan from 10.0.0.0/8", 1),
        ('block\nanchor "x" in inet6\n', "never out on wan from 10.0.0.0/8", 3),
        ('ether anchor "portal"\nblock\n', "block on lan", 0),
        ('ether anchor "portal"\nblock\npass tagged PAID\n', "block on lan", 3),
        ('ether block\nether anchor "portal"\n', "block on lan", 3),
        ("ether block out on wan to 02:00:00:00:02:fe\n", "never out on wan to 8.8.8.8", 0),
        ("ether block out on wan to 02:00:00:00:02:fe\n", "never out on wan to 198.51.100.9", 1),
        ("pass\n", "pass on dmz to 2001:db8:ff::7 reaches 192.0.2.7", 2),
        ("pass\n", "pass on lan via wan", 2),
    ],
)
def test_check_exits_with(run, rules, expectation, status):
    assert run("check a p", a=rules, p=f"expect {expectation}\n")[0] == status


@pytest.mark.parametrize(("old", "new", "aspect"), EDITS)
def test_diff_shows(old, new, aspect):
    found = compare(loaded(GATEWAY), loaded(GATEWAY.replace(old, new)), limit=1)
    assert aspect in found.examples[0].aspects


@pytest.mark.parametrize(
    ("first", "second", "result"),
    [
        ("block on bridge0", "block on { lan wifi attic }", Result.SAME),
        ("set skip on bridge0; block", "set skip on { lan wifi attic }; block", Result.DIFFERENT),
        ("pass in rtable 0", "pass in", Result.SAME),
        ("match in rtable 1; pass in no state", "pass in no state rtable 1", Result.SAME),
        (
            "pass in set queue a; pass out set queue c",
            "pass in set queue b; pass out set queue c",
            Result.DIFFERENT,
        ),
        ("ether block proto 0x0806", "pass no state", Result.DIFFERENT),
        ("ether block out on lan; block out on lan", "block out on lan", Result.DIFFERENT),
        ("ether pass in tag A; block tagged A", "ether pass in tag B; block tagged B", Result.SAME),
        (
            "pass in inet6 af-to inet from (wan)",
            "pass in to 2000::/32 af-to inet from (wan)",
            Result.DIFFERENT,
        ),
    ],
)
def test_diff_decides(first, second, result):
    assert compare(loaded(first), loaded(second)).result is result


@pytest.mark.parametrize(
    ("old", "new", "change", "example"),
    [
        (
            '"0.0.0.0/1" = "10.0.2.2"',
            '"0.0.0.0/1" = "10.0.2.3"',
            "routing table 1 differs",
            "next hop: 10.0.2.3",
        ),
        ('"wifi", "attic"]', '"attic"]', "goes from lan, wifi, attic to lan, attic", "bridged"),
    ],
)
def test_diff_sees_other_tables_and_members(run, old, new, change, example):
    status, out, _ = run("diff a a --net-a old", old=BRIDGED_NET, n=BRIDGED_NET.replace(old, new))
    assert status == 1 and change in out and example in out


@pytest.mark.parametrize(
    ("rules", "findings"),
    [
        (GATEWAY, []),
        (QUEUES + "pass out set queue web", ["4 unused-queue"]),
        (
            QUEUES + "pass out on dmz set queue web; pass in set queue acks",
            ["5 undefined-queue"],
        ),
        (
            "altq on wan priq bandwidth 1Mb queue a; queue a priq(default); pass queue b",
            ["3 undefined-queue"],
        ),
        ("pass in rtable 7", ["1 undefined-rtable"]),
        (
            "ether block on lan; ether pass on bridge0; ether block tagged X",
            ["1 shadowed", "3 never-matches"],
        ),
        ("ether pass tag A; ether pass; block tagged A", []),
        ("ether pass in on lan tag A; block in; pass in tagged A", []),
        ("ether block out tagged A; pass out tag A no state", []),
        ("pass in inet; pass in on lan inet dup-to 10.0.2.2", []),
        ("set skip on bridge0; block on lan", []),
        ("block on lan; pass on { lan wifi attic } no state", ["1 shadowed"]),
    ],
)
def test_lint(rules, findings):
    found = [f"{each.position.line} {each.check}" for each in lint(loaded(rules))]
    assert found == ["None unused-rtable"] * ("rtable 1" not in rules) + findings


def test_optimize_keeps_what_af_to_and_ether_rules_mean():
    rules = "".join(f"ether block from 02:00:00:00:00:0{n} l3 from 10.0.0.{n}\n" for n in (3, 1, 2))
    rules += "".join(f"pass in to 2001:db8:{n}::/48 af-to inet from 198.51.100.1\n" for n in "abc")
    assert sorted(optimize(subject(rules, network=BRIDGED)).text.splitlines()) == sorted(rules.splitlines())
