"""Proofs hold through what changes at run time, and a name that the network lacks is never taken on trust."""

import json

import pytest
from analysis_support import NET_FILE

MOVED = NET_FILE.read_text().replace('"198.51.100.254"\n', '"lan"\n').replace('"2001:db8:2::fe"\n', '"lan"\n')


def lines(text):
    return text.replace("; ", "\n") + "\n"


@pytest.mark.parametrize(
    "rules",
    [
        "block in quick on wan from 192.0.2.0/24; block in quick on egress from 192.0.2.0/24",
        "pass in quick on wan no state; block in quick on egress from 192.0.2.0/24",
        "set skip on wan; block in quick on egress from 192.0.2.0/24",
        "set skip on egress; block in quick on wan from 192.0.2.0/24",
        "pass out quick received-on egress no state; block out received-on wan",
        "pass in quick from wan:network no state; block in from egress:network",
        "table <t> const { egress }; pass in quick to <t> no state; block in to wan",
        "antispoof quick for wan; antispoof quick for egress",
        "table <t> { 10.0.0.0/8 }; pass quick from <t> no state; block from 10.0.0.2",
        'anchor "a" {; block return in quick from 10.0.0.2; }; block in from 10.0.0.2',
        'block in quick from 10.0.0.2; anchor "a" {; pass out; }; block in',
        "rdr on wan proto tcp to port 80 -> 10.0.0.80; block out on lan",
    ],
)
def test_a_rule_that_a_change_would_need_is_kept(p4pf, rules):
    assert p4pf("lint a", a=lines(rules))[:2] == (0, "no findings\n")
    status, out, _ = p4pf("optimize a")
    assert (status, sorted(out.splitlines())) == (0, sorted(rules.split("; ")))


def test_a_rule_on_egress_can_still_be_dead(p4pf):
    status, out, _ = p4pf("optimize a", a=lines("block in quick on egress; pass in on egress from 192.0.2.1"))
    assert (status, out) == (0, "block in quick on egress\n")


def test_an_example_for_another_route_is_true_on_that_network(p4pf):
    status, out, _ = p4pf("diff a b --json", a="block in on wan\n", b="block in on egress\n")
    example = json.loads(out)["differences"][0]
    assert (status, example["given"]) == (1, ["the default route leads straight out of lan"])
    assert {p4pf(f"trace -f {name} --net n {example['packet']}", net=False, n=MOVED)[0] for name in "ab"} == {
        0,
        1,
    }
    assert p4pf("diff a b --as-loaded")[0] == 0


def test_however_many_anchors_there_are_each_may_be_reloaded(p4pf):
    anchors = "".join(f'anchor "n{port}" {{\npass proto udp to port {port}\n}}\n' for port in range(1, 6))
    short, guard = f"block\n{anchors}", "block proto tcp to port 22\n"
    assert p4pf("lint a", a=short + guard, b=short)[0] == 0
    assert guard in p4pf("optimize a")[1]
    assert p4pf("diff a b")[0] == 1
    assert p4pf("lint a --fixed-anchors")[0] == 1
    assert p4pf("optimize a --fixed-anchors")[:2] == (0, short)
    assert p4pf("diff a b --fixed-anchors")[0] == 0


MISSPELT = [
    "block on wna",
    "block on ! wna",
    "block on { lan wna }",
    "block out received-on wna",
    "set skip on { lo wna }",
    "set loginterface wna",
    "block from (wna:network)",
    "pass out inet nat-to (wna)",
    "pass in inet route-to (wna:peer)",
    "pass in route-to (wna 198.51.100.254) inet all",
    "pass in reply-to wna inet all",
    "table <t> persist { 198.51.100.254@wna }",
    "antispoof for wna",
    "antispoof for (wna)",
    "nat on wna inet all -> 192.0.2.1",
    "scrub on wna all",
    'anchor "x" on wna',
    'x = "wna"; anchor {; block on $x; }',
]


@pytest.mark.parametrize("rules", MISSPELT)
def test_an_unknown_interface_is_an_error_in_lint_and_named_by_the_rest(p4pf, rules):
    status, out, err = p4pf("lint a --json", a=lines(rules))
    assert (status, json.loads(out)["errors"][0]["message"]) == (
        2,
        "`wna` is not an interface or group in net.toml",
    )
    assert "did you mean `wan`" in err and "warning" not in err
    assert "warning: `wna` is not" in p4pf("trace -f a udp 10.0.0.2:1 10.0.2.2:1")[2]
    assert "`wna` is not" in p4pf("diff a a")[1]


def test_a_rule_for_an_unknown_interface_is_not_proved_idle(p4pf):
    assert p4pf("optimize a", a="block on wna\n")[:2] == (0, "block on wna\n")
    assert p4pf("diff a b", b="")[0] == 3
    assert p4pf("lint a", net=False)[0] == 0


def test_known_names_are_no_error(p4pf):
    rules = (
        "set skip on lo; set loginterface egress; block in on { any inside } from (self); block out on vlan"
    )
    assert p4pf("lint a --ignore redundant", a=lines(rules))[0] == 0


def test_a_next_hop_needs_one_interface(p4pf):
    status, _, err = p4pf("lint a", a="pass in route-to (inside 10.0.0.2) inet all\n")
    assert status == 2 and "`inside` is not one interface" in err
