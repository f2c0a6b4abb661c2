"""`p4pf diff --net-a`."""

import json
import random

import pytest
from analysis_support import NET_FILE, ROUNDS, Generator, small_space, subject
from tiers import seeds

from p4pf.compiler.analysis.compare import compare
from p4pf.compiler.analysis.journey import follow
from p4pf.compiler.analysis.networks import aligned
from p4pf.compiler.network_file import parse_network

NET = NET_FILE.read_text()
RULES = "block\npass in on lan from lan:network\npass out on wan inet nat-to (wan)\n"
_SECTIONS = NET.split("\n\n")
REORDERED = "\n\n".join([_SECTIONS[3], _SECTIONS[2], _SECTIONS[1], *_SECTIONS[4:]])


def diff(p4pf, old, a=RULES, b=RULES):
    status, out, _ = p4pf("diff a b --net-a old --json", a=a, b=b, old=old)
    return status, json.loads(out)


@pytest.mark.parametrize(
    ("before", "after", "aspect"),
    [
        ('"198.51.100.1/24"', '"198.51.100.2/24"', "source"),
        ('= "198.51.100.254"', '= "198.51.100.253"', "next hop"),
        ("[routes]", '[routes]\n"192.0.2.0/24" = "10.0.2.2"', "verdict"),
        ('"10.0.0.1/24"', '"10.0.0.1/23"', "verdict"),
    ],
)
def test_each_example_is_true_on_its_network(p4pf, before, after, aspect):
    status, found = diff(p4pf, REORDERED.replace(before, after))
    assert status == 1 and any(aspect in each["aspects"] for each in found["differences"])
    for each in found["differences"]:
        for side, net in (("a", "old"), ("b", NET_FILE)):
            traced = json.loads(
                p4pf(f"trace -f {side} --json --net {net} {each[side]['packet']}", net=False)[1]
            )
            assert all(traced[key] == each[side]["outcomes"][0][key] for key in ("passes", "route"))


def test_the_order_of_net_toml_makes_no_difference(p4pf):
    status, found = diff(p4pf, REORDERED)
    assert (status, found["notes"]) == (0, [])


def test_a_renamed_interface_is_known_by_its_port(p4pf):
    old, rules = NET.replace("wan", "em0"), RULES.replace("wan", "em0")
    status, found = diff(p4pf, old, a=rules)
    assert (status, found["notes"][0]) == (0, "em0 is taken to have become wan, which has its port")
    [example] = diff(p4pf, old, a=rules, b=RULES + "pass in on wan inet proto udp to (wan)\n")[1][
        "differences"
    ]
    assert (example["a"]["packet"][:6], example["packet"][:6]) == ("on em0", "on wan")
    [example] = diff(p4pf, old, a=rules + "match out inet set prio 1\n")[1]["differences"]
    assert example["aspects"] == ["prio"]


@pytest.mark.parametrize(
    ("old", "change"),
    [
        (NET + "[interfaces.guest]\nport = 7\n", "interface guest is gone"),
        (NET.replace("port = 3", "port = 3\nmtu = 1400"), "`mtu` of dmz goes from 1400 to 1500"),
        (NET.replace("port = 3", "port = 7"), "`port` of dmz goes from 7 to 3"),
        (NET.replace("vlan = 10", "vlan = 11"), "`vlan` of vlan10 goes from 11 to 10"),
        (NET + "[self]\nport = 9\n", "`[self]` differs"),
        (NET.replace("00:01:80", "00:01:81"), "`[neighbors]` differs"),
    ],
    ids=lambda each: each[:12],
)
def test_what_no_packet_shows_is_a_change(p4pf, old, change):
    status, found = diff(p4pf, old)
    assert status == 1 and [each[: len(change)] for each in found["changes"]] == [change]


def test_a_change_that_the_rules_hide_is_the_same_until_an_anchor_is_filled(p4pf):
    old = NET.replace("[routes]", '[routes]\n"192.0.2.0/24" = "10.0.2.2"')
    assert diff(p4pf, old, "block\n", "block\n")[0] == 0
    status, found = diff(p4pf, old, *['block\nanchor "x"\n'] * 2)
    assert (status, found["differences"][0]["given"]) == (1, ["anchor x holds `pass quick`"])
    assert p4pf("diff a b --net-a missing")[0] == 2


@pytest.mark.parametrize("seed", seeds(6 * ROUNDS, quick=1))
def test_a_packet_that_fares_otherwise_is_never_missed(seed):
    generator, rng = Generator(seed), random.Random(seed)
    new = generator.load(generator.rule_set() + [{"last": "block quick to 10.0.0.3"}] * (seed % 2))
    route = rng.choice(['"10.0.0.3/32" = "10.0.2.2"', '"203.0.113.7/32" = "10.0.0.2"'])
    network = aligned(parse_network(REORDERED.replace("[routes]", f"[routes]\n{route}")), new.network)
    old = subject(new.text, network=network, dialect=new.ruleset.dialect)
    found = compare(old, new, limit=1)
    probes = [each.probe for each in found.examples] or list(small_space())
    differs = (
        follow(old.configuration, each).treatment != follow(new.configuration, each).treatment
        for each in probes
    )
    assert (any(differs), found.doubt) == (bool(found.examples), None)
