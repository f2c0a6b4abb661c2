"""pf's semantics, case by case."""

import json
from ipaddress import ip_address

import pytest
from rules_support import NETWORK, configure, parse
from rules_support.probes import journey, probe

from p4pf.compiler.diagnostics import ConfigError
from p4pf.compiler.evaluator import (
    DEFAULT_RULE,
    Configuration,
    FirstChoice,
    Registry,
    RuleList,
    evaluate,
    scrub,
)
from p4pf.compiler.rules import Direction
from p4pf.p4src.generated.layout import Flag, RulesetOption

C, S, R, WAN = "10.0.0.2", "10.0.0.80", "203.0.113.7", "198.51.100.1"


def outgoing(**fields):
    return probe(NETWORK, "lan", C, R, **fields)


def incoming(dst=WAN, **fields):
    return probe(NETWORK, "wan", R, dst, **fields)


def on_wan(**fields):
    return outgoing(**fields)._replace(direction=Direction.OUT, interface=NETWORK.interface("wan").id)


def ends(outcome):
    packet = outcome.packet
    return str(ip_address(packet.src)), packet.sport, str(ip_address(packet.dst)), packet.dport


@pytest.mark.parametrize(
    ("rules", "fields", "number"),
    [
        ("block\npass\nblock proto udp", {}, 1),
        ("block\npass quick\nblock", {}, 1),
        ("block\nmatch quick\npass", {}, 0),
        ("block\npass", {"tcp_flags": 0x10}, 0),
        ("block\npass flags S/SA", {"proto": 17}, 1),
        ("block\npass inet proto icmp", {"proto": 1, "icmp": (0, 0)}, 0),
        ("block\npass inet proto icmp keep state (sloppy)", {"proto": 1, "icmp": (0, 0)}, 1),
        ("scrub all\nblock\npass inet proto icmp", {"proto": 1, "icmp": (0, 0)}, 1),
        ("block\npass proto udp to port != 1", {"proto": 17, "fragment": True}, 0),
        ("block\npass proto udp", {"proto": 17, "fragment": True}, 1),
        ("block\npass proto tcp flags S/SA", {"fragment": True}, 0),
        ("pass\nblock fragment", {}, 0),
        ("block\npass proto tcp user unknown", {}, 1),
        ("block\npass proto tcp user != root", {}, 1),
        ("block\npass proto tcp user >= 0", {}, 0),
        ("block\npass proto tcp group != unknown", {}, 0),
        ("block\npass tos lowdelay", {"tos": 0x12}, 1),
        ("block\npass from <undefined>", {}, 0),
        ("block\npass from ! <undefined>", {}, 1),
        ("table <t> { 10/8 !10.0.0/24 }\nblock\npass from <t>", {}, 0),
        ("block\npass from (lan)/16", {}, 1),
        ("block tag A\npass tagged A", {}, 1),
        ("block\npass tagged A\nmatch tag A", {}, 0),
        ("anchor quick {\nblock proto udp\n}\npass", {}, 1),
        ("block\npass probability 0%", {}, 0),
    ],
)
def test_deciding_rule(rules, fields, number):
    outcome = evaluate(configure(rules), outgoing(**fields))
    assert (outcome.rule.path, outcome.rule.number) == ("", number)


def test_the_default_rule_passes_without_state():
    outcome = evaluate(configure("block proto udp"), outgoing())
    assert (outcome.rule, outcome.policy.flags, outcome.policy.rule) == (DEFAULT_RULE, Flag.PASS, 1)


@pytest.mark.parametrize("fields", [{"proto": 1, "icmp": (3, 1)}, {"proto": 17, "fragment": True}])
def test_errors_and_fragments_create_no_state(fields):
    outcome = evaluate(configure("pass out nat-to (wan)"), on_wan(**fields))
    assert (outcome.passes, outcome.creates_state, outcome.nat, ends(outcome)[0]) == (True, False, None, C)


def test_a_skipped_interface_passes_and_keeps_the_tag():
    outcome = evaluate(configure("set skip on inside\nblock"), outgoing(tag=7))
    assert (outcome.policy.flags, outcome.policy.rule, outcome.policy.tag) == (Flag.PASS, 0, 7)


def test_a_quick_anchor_ends_the_walk_after_its_last_match():
    outcome = evaluate(configure('anchor "a" quick\npass', a="pass\nblock\nblock proto udp"), outgoing())
    assert (outcome.rule.path, outcome.rule.number, outcome.anchor.number) == ("a", 1, 0)


def test_a_wildcard_runs_direct_children_in_alphabetical_order():
    configuration = configure(
        'anchor "u/*"', u="block quick", u__b="pass", u__a="block", u__b__c="block quick"
    )
    assert [ref.path for ref in evaluate(configuration, outgoing()).trail] == ["", "u/a", "u/b"]


def test_anchors_in_a_loop_are_refused():
    with pytest.raises(ConfigError, match=r"stdin:1: anchors call each other in a loop"):
        configure('anchor "a"', a='anchor "/b"', b='anchor "/a"')


def test_anchors_that_multiply_are_refused():
    with pytest.raises(ConfigError, match="more than 120000 rules"):
        configure('anchor "a0"', **{f"a{n}": f'anchor "/a{n + 1}"\n' * 2 for n in range(40)})


def test_match_options_stick_and_later_values_win():
    rules = (
        "match scrub (no-df max-mss 1400 min-ttl 9) set prio 7\nmatch scrub (max-mss 1300)\npass set prio 1"
    )
    configuration = configure(rules)
    outcome = evaluate(configuration, outgoing())
    policy = outcome.policy
    assert policy.flags == Flag.PASS | Flag.STATE | Flag.NO_DF | Flag.SET_PRIO
    assert (policy.max_mss, policy.min_ttl, policy.prio) == (1300, 9, 1)
    assert [
        configuration.registry.rule(each).number for each in configuration.registry.members(policy.matches)
    ] == [0, 1]


def test_later_rules_see_a_match_rules_translation():
    nat, block = "match out on wan inet nat-to (wan)\n", f"block out on wan from {C}\n"
    outcome = evaluate(configure("pass\n" + nat + block), on_wan())
    assert (outcome.passes, outcome.managed, outcome.nat.number, ends(outcome)) == (
        True,
        True,
        1,
        (WAN, 50001, R, 80),
    )
    assert not evaluate(configure("pass\n" + block + nat), on_wan()).passes


def test_a_pass_rule_translates_only_if_it_wins():
    assert ends(evaluate(configure("pass out inet nat-to (wan)\npass out"), on_wan()))[0] == C


def test_nothing_is_translated_without_state():
    outcome = evaluate(configure("match out inet nat-to (wan)"), on_wan())
    assert (outcome.passes, outcome.managed, ends(outcome)[0]) == (True, False, C)


def test_an_empty_pool_drops():
    outcome = evaluate(
        configure("table <none> persist\npass\nmatch out inet nat-to <none> round-robin"), on_wan()
    )
    assert (outcome.passes, outcome.failed, outcome.rule.number) == (False, True, 1)


def test_each_log_sees_the_packet_as_translated_by_then():
    outcome = evaluate(configure(f"match in log\nmatch in log inet rdr-to {S}\nblock log"), incoming())
    assert [(each.rule.number, str(ip_address(each.packet.dst))) for each in outcome.logs] == [
        (0, WAN),
        (1, S),
        (2, S),
    ]


def test_log_matches_logs_each_later_match_once():
    outcome = evaluate(configure("block\nmatch log (matches)\nblock\npass proto udp\npass log"), outgoing())
    assert [each.rule.number for each in outcome.logs] == [1, 2, 4]


RDR = f"rdr on wan proto tcp to port 80 -> {S} port 8080\n"


@pytest.mark.parametrize(("rule", "passes"), [("to port 80", False), (f"to {S} port 8080", True)])
def test_classic_filter_sees_the_redirected_packet(rule, passes):
    assert evaluate(configure(f"{RDR}block in\npass in proto tcp {rule}"), incoming()).passes == passes


def test_classic_translation_creates_state_and_takes_the_first_match():
    outcome = evaluate(configure(f"{RDR}rdr on wan inet proto tcp -> {C}\npass no state"), incoming())
    assert (outcome.creates_state, outcome.rdr.list, ends(outcome)[2:]) == (True, RuleList.RDR, (S, 8080))


def test_rdr_pass_skips_the_filter():
    outcome = evaluate(configure(RDR.replace("rdr", "rdr pass") + "block"), incoming())
    assert (outcome.passes, outcome.creates_state, outcome.rule) == (True, True, DEFAULT_RULE)


def test_no_nat_and_nat_anchors():
    configuration = configure('no nat on wan proto udp\nnat-anchor "n"', n="nat on wan inet -> (wan)")
    assert [ends(evaluate(configuration, on_wan(proto=proto)))[0] for proto in (6, 17)] == [WAN, C]


def test_a_port_without_a_protocol_means_tcp_and_udp():
    configuration = configure("nat on wan inet to any port < 100 -> (wan)")
    assert [bool(evaluate(configuration, on_wan(proto=proto)).nat) for proto in (6, 17, 47)] == [
        True,
        True,
        False,
    ]


def test_binat_maps_networks_both_ways_before_nat():
    configuration = configure(
        "nat on wan inet -> (wan)\nbinat on wan from 10.0.0.0/24 to any -> 192.0.2.0/24"
    )
    assert ends(evaluate(configuration, on_wan())) == ("192.0.2.2", 40000, R, 80)
    assert ends(evaluate(configuration, incoming("192.0.2.80"))) == (R, 40000, S, 80)


def test_a_port_range_is_redirected_one_to_one():
    configuration = configure(f"rdr on wan proto tcp to port 2000:2999 -> {S} port 4000:*")
    assert ends(evaluate(configuration, incoming(dport=2017)))[3] == 4017


def test_classic_scrub_takes_the_first_match():
    configuration = configure("no scrub proto udp\nscrub in max-mss 1200\nscrub no-df")
    assert scrub(configuration, outgoing(proto=17))[0] is None
    policy = scrub(configuration, outgoing())[1]
    assert (policy.max_mss, policy.flags) == (1200, 0)
    assert RulesetOption.SCRUB | RulesetOption.REASSEMBLE in configuration.ruleset_options
    assert RulesetOption.SCRUB not in configure("scrub in all").ruleset_options


def test_a_tag_lasts_into_the_outbound_pass():
    configuration = configure("block\npass in proto tcp tag WEB\npass in proto udp\npass out tagged WEB")
    assert [journey(configuration, outgoing(proto=proto)).forwarded for proto in (6, 17)] == [True, False]


def test_chance_and_rates_are_asked_only_for_packets_that_match_otherwise():
    class Hooks(FirstChoice):
        asked = 0

        def within_rate(self, ref):
            self.asked += 1
            return False

    configuration = configure("block\npass proto udp max-pkt-rate 1/1")
    hooks = Hooks(configuration)
    assert not any(evaluate(configuration, outgoing(proto=proto), hooks).passes for proto in (6, 17))
    assert hooks.asked == 1


def test_skip_steps_jump_over_runs():
    configuration = configure(
        "".join(f"block on wan proto tcp to port {n}\n" for n in range(1, 101)) + "pass"
    )
    assert [evaluate(configuration, outgoing(), skip_steps=skip).visited for skip in (True, False)] == [
        2,
        101,
    ]


def test_tables_through_reloads():
    first = configure(
        "table <kept> { 10.0.0.2 }\ntable <saved> persist\ntable <lost> { 10.0.0.3 }\npass from <lost>"
    )
    second = first.load(parse("table <kept>\nblock from <kept>"))
    assert sorted(name for _, name in second.tables) == ["kept", "saved"]
    assert not evaluate(second, outgoing()).passes
    assert evaluate(first, outgoing()).passes


def test_ids_outlive_a_reload_until_collected():
    first = configure("match\npass")
    policy = evaluate(first, outgoing()).policy
    second = first.load(parse("block"))
    live = {ref.id for ref in second.refs()}
    assert second.registry.collect(live | {policy.rule, policy.matches}) == []
    assert len(second.registry.collect(live)) == 3
    assert second.registry.rule(policy.rule) is None


def test_ids_come_back_after_a_restart():
    text = "match tag A\npass"
    old = configure("pass tag B").load(parse(text))
    policy = evaluate(old, outgoing()).policy
    registry = Registry(json.loads(json.dumps(old.registry.dump())))
    assert (
        evaluate(Configuration(NETWORK, registry).load(parse(text), old.main.serial), outgoing()).policy
        == policy
    )
