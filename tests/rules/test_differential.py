"""A linear walk, the evaluator and the tables on the engine agree, packet by packet."""

import random

import pytest
from rules_support import FULL, configure, parse
from rules_support.generator import ROUTED_NET, TABLES_NET, GatewayGenerator, Generator
from rules_support.linear import LinearWalk
from rules_support.probes import below_a_quick_anchor, has_cause_to_punt, journey
from tiers import seeds

from p4pf.compiler.evaluator import Configuration
from p4pf.compiler.load import load_ruleset
from p4pf.compiler.network_file import parse_network
from p4pf.compiler.rules import Dialect
from p4pf.p4src.generated.layout import Flag

NETWORK = parse_network(ROUTED_NET)
SEEDS = seeds(80 if FULL else 12, quick=4)


@pytest.mark.parametrize("seed", SEEDS)
def test_evaluator_agrees_with_a_linear_walk(seed):
    generator = Generator(random.Random(seed))
    text = generator.ruleset(40)
    configuration, linear = configure(text, NETWORK), LinearWalk(parse(text, network=NETWORK), NETWORK)
    for _ in range(150):
        packet = generator.packet(NETWORK)
        way, slow = (journey(configuration, packet, skip_steps=skip) for skip in (True, False))
        for outcome, unskipped in zip(way.outcomes, slow.outcomes, strict=True):
            assert (outcome.trail, outcome.policy) == (unskipped.trail, unskipped.policy)
            passes, winner, tag, tos = linear.run(
                outcome.packet, configuration.registry.tag_name(outcome.packet.tag)
            )
            assert (outcome.passes, outcome.rule.path, outcome.rule.number) == (passes, *(winner or ("", -1)))
            if passes:
                assert configuration.registry.tag_name(outcome.policy.tag) == tag
                assert (outcome.policy.tos if Flag.SET_TOS in outcome.policy.flags else None) == tos


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("classic", [False, True])
def test_tables_decide_plain_rules_alone(rig, seed, classic):
    generator = Generator(random.Random(seed), stateful=True, classic=classic)
    configuration = configure(generator.ruleset(30), NETWORK)
    rig.load(configuration)
    for _ in range(120):
        packet = generator.packet(NETWORK)
        rig.check(packet, may_punt=any(map(below_a_quick_anchor, journey(configuration, packet).outcomes)))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("classic", [False, True])
def test_tables_punt_what_they_cannot_decide(rig, seed, classic):
    generator = Generator(random.Random(seed), stateful=True, impure=True, classic=classic)
    configuration = configure(generator.ruleset(30), NETWORK)
    rig.load(configuration)
    for _ in range(120):
        packet = generator.packet(NETWORK)
        rig.check(packet, may_punt=any(map(has_cause_to_punt, journey(configuration, packet).outcomes)))


@pytest.mark.parametrize("seed", seeds(80 if FULL else 8, quick=1))
@pytest.mark.parametrize("impure", [False, True])
@pytest.mark.parametrize("dialect", [Dialect.MODERN, Dialect.FREEBSD])
def test_tables_with_routing_tables_queues_and_arriving_tags(rig, seed, impure, dialect):
    generator = GatewayGenerator(random.Random(seed), True, impure, classic=dialect is Dialect.FREEBSD)
    network, cause = parse_network(TABLES_NET), has_cause_to_punt if impure else below_a_quick_anchor
    configuration = Configuration(network).load(load_ruleset(generator.ruleset(30), network, dialect=dialect))
    rig.load(configuration)
    for _ in range(120):
        packet = generator.tagged_packet(configuration)
        rig.check(packet, may_punt=any(map(cause, journey(configuration, packet).outcomes)))
