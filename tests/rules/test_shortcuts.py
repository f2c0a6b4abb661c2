"""What the switch skips (groups, stages, the search for a session) changes no verdict."""

import random

import pytest
from rules_support import NETWORK, configure
from rules_support.generator import ROUTED_NET, Generator
from rules_support.probes import probe

from p4pf.compiler.network_file import parse_network
from p4pf.compiler.rules import Direction
from p4pf.compiler.tables import compile_image, index, layout
from p4pf.compiler.tables.layout import VALUE_STAGES
from p4pf.p4src.generated.layout import Part, RulesetOption

C, R = "10.0.0.2", "203.0.113.7"


@pytest.fixture
def small_groups(monkeypatch):
    monkeypatch.setattr(layout, "GROUP_RULES", 8)


def index_of(configuration):
    return next(iter(compile_image(configuration).classifiers[Direction.IN].base.arrangement.indexes), None)


@pytest.mark.parametrize(
    ("part", "rule", "packet"),
    [
        (Part.BY_DST, "to 203.0.113.{}", lambda n: {"src": C, "dst": f"203.0.113.{n}"}),
        (Part.BY_SRC, "from 10.0.0.{}", lambda n: {"src": f"10.0.0.{n}", "dst": R}),
        (Part.BY_DST, "to 2001:db8:9::{}", lambda n: {"src": "2001:db8:1::2", "dst": f"2001:db8:9::{n}"}),
        (Part.BY_SERVICE, "proto tcp to port {}", lambda n: {"src": C, "dst": R, "dport": n}),
    ],
)
def test_the_index_is_on_what_tells_the_rules_apart(rig, small_groups, part, rule, packet):
    numbers = random.Random(1).sample(range(2, 90), 60)
    configuration = configure("\n".join(["pass no state", *(f"block {rule.format(n)}" for n in numbers)]))
    assert index_of(configuration).part == part
    assert max(map(int.bit_count, index_of(configuration).lookups.results)) == 2
    rig.load(configuration)
    for number in range(2, 92):
        assert rig.check(probe(NETWORK, "lan", **packet(number)))


def test_no_index_where_every_group_has_a_rule_for_any_value(small_groups):
    rules = (f"block to 203.0.113.{n}\nblock from 10.0.0.{n}" for n in range(2, 30))
    assert index_of(configure("\n".join(rules))) is None


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("stage", ["dst", "src", "service"])
def test_any_index_keeps_the_verdicts_of_random_rules(rig, monkeypatch, seed, stage):
    network, generator = parse_network(ROUTED_NET), Generator(random.Random(seed))
    configuration = configure(generator.ruleset(10), network)
    atoms = max(len(each.base.atoms) for each in compile_image(configuration).classifiers.values())
    monkeypatch.setattr(layout, "GROUP_RULES", -(-atoms // 8))
    monkeypatch.setattr(index, "STAGES", [each for each in index.STAGES if each.name == stage])
    monkeypatch.setattr(index, "_LEAST_SKIPPED", -1)
    rig.load(configuration)
    assert all(each.base.arrangement.indexes for each in rig.image.classifiers.values())
    for _ in range(100):
        rig.check(generator.packet(network))


def test_an_entry_names_only_the_stages_that_its_rules_test():
    image = compile_image(configure(f"pass no state\nblock from {C} to {R}\nblock to 203.0.113.9"))
    codes = {stage.name: stage.uses for stage in VALUE_STAGES}
    named = {
        entry.match[2][0] >> 96: entry.params[1] & (codes["dst"] | codes["src"])
        for entry in image.entries()
        if entry.table == "filter_in.group0.dst"
    }
    assert named == {0: 0, 0xCB007107: codes["dst"] | codes["src"], 0xCB007109: codes["dst"]}


@pytest.mark.parametrize(
    ("rules", "stateless"),
    [
        ("block return\npass proto tcp no state", True),
        ("block\npass out proto udp", False),
        ("pass no state probability 50%", False),
        ("pass in no state once", False),
        ("match out inet nat-to (wan)\npass no state", False),
    ],
)
def test_sessions_are_sought_if_any_rule_may_need_one(rules, stateless):
    options = RulesetOption(compile_image(configure(rules)).switch_entry().params[1])
    assert (RulesetOption.STATELESS in options) == stateless
