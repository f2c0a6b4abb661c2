"""Classic scrub and translation rules beside `nat-to` and `rdr-to`, as FreeBSD 15 allows."""

import random
import re

import pytest
from rules_support import NETWORK, configure
from rules_support.generator import ROUTED_NET, Generator
from rules_support.probes import address, has_cause_to_punt, journey, probe

from p4pf.compiler.diagnostics import ConfigError
from p4pf.compiler.network_file import parse_network
from p4pf.compiler.rules import Dialect


def test_scrub_rules_go_with_nat_to():
    configuration = configure("scrub in set-tos 0x10\nblock\npass in\npass out tos 0x10 nat-to 198.51.100.7")
    way = journey(configuration, probe(NETWORK, "lan", "10.0.0.2", "203.0.113.7"))
    assert (way.forwarded, str(address(4, way.outcomes[-1].packet.src))) == (True, "198.51.100.7")


@pytest.mark.parametrize("rule", ["pass in nat-to 10.0.0.1", "match out rdr-to 10.0.0.2"])
def test_a_scrub_rule_never_tests_an_address_of_the_wrong_side(rule):
    for scrub in ("scrub in from 10.0.0.9", "scrub out on wan"):
        assert configure(f"{scrub}\n{rule}").main.dialect is Dialect.CLASSIC
    with pytest.raises(ConfigError, match=r"stdin:2: inbound `nat-to` .* at stdin:1"):
        configure(f"scrub from 10.0.0.9\n{rule}")


def test_binat_from_any_rewrites_only_the_source(rig):
    configuration = configure("binat on wan inet from any to 203.0.113.0/24 -> 10.0.2.0/24\npass")
    rig.load(configuration)
    for on, ends, wanted in [
        ("lan", ("10.0.0.9", "203.0.113.7"), ("10.0.2.9", "203.0.113.7")),
        ("wan", ("203.0.113.7", "10.0.2.9"), ("203.0.113.7", "10.0.2.9")),
    ]:
        packet = probe(NETWORK, on, *ends)
        last = journey(configuration, packet).outcomes[-1]
        assert (last.passes, str(address(4, last.packet.src)), str(address(4, last.packet.dst))) == (
            True,
            *wanted,
        )
        rig.check(packet)


@pytest.mark.parametrize("seed", range(3))
def test_the_switch_agrees_with_the_evaluator_on_both_ways_to_translate(rig, seed):
    rng, network = random.Random(seed), parse_network(ROUTED_NET)
    old, new = (Generator(rng, stateful=True, impure=True, classic=classic) for classic in (True, False))
    head = re.sub(r"scrub +(in |out )?", "scrub in ", old.ruleset(0))
    configuration = configure(head + "\n".join(new.rules(30)), network)
    assert configuration.main.dialect is Dialect.CLASSIC
    rig.load(configuration)
    for _ in range(120):
        packet = new.packet(network)
        rig.check(packet, may_punt=any(map(has_cause_to_punt, journey(configuration, packet).outcomes)))
