"""Changes to a live rule set: few writes, and no packet sees half of one."""

import random
import sys

import pytest
from rules_support import FULL, NETWORK, configure, one_by_one, parse
from rules_support.changes import (
    CALLS,
    ROUTED,
    assert_holds_exactly,
    entry,
    random_change,
    telling_packets,
    with_addresses,
    write_one_by_one,
)
from rules_support.generator import ROUTED_NET, Generator
from rules_support.probes import journey, probe
from rules_support.rig import PUNTED
from tiers import seeds

from p4pf.compiler.entries import Change
from p4pf.compiler.evaluator import AddressSet, LiveTable
from p4pf.compiler.network_file import parse_network
from p4pf.compiler.tables import compile_image, plan_change, plan_takeover, tags
from p4pf.compiler.tables.boxes import boxes_of
from p4pf.compiler.tables.flatten import flatten
from p4pf.compiler.tables.layout import RULESET
from p4pf.compiler.tables.tallies import COUNTER


@pytest.mark.parametrize("seed", seeds(30 if FULL else 4, quick=1))
def test_no_packet_sees_half_a_change(rig, seed):
    generator = Generator(random.Random(seed), stateful=True)
    old = configure(generator.ruleset(12, CALLS), ROUTED)
    rig.load(old)
    for _ in range(10):
        new = random_change(generator, old)
        plan = rig.plan(new)
        assert write_one_by_one(rig, plan, old, telling_packets(generator, old, new), generator.rng) is new
        rig.image, old = plan.image, new
    assert_holds_exactly(rig, rig.image)


@pytest.mark.parametrize("seed", seeds(15 if FULL else 2, quick=1))
def test_takeover_after_a_crash_in_mid_change(rig, seed):
    generator = Generator(random.Random(seed), stateful=True)
    old = configure(generator.ruleset(8, CALLS), ROUTED)
    rig.load(old)
    for _ in range(4):
        broken = rig.plan(random_change(generator, old))
        stop = generator.rng.randrange(writes(broken))
        in_force = write_one_by_one(rig, broken, old, [], generator.rng, stop)
        new = random_change(generator, in_force)
        plan = plan_takeover(rig.held(), new)
        write_one_by_one(rig, plan, in_force, telling_packets(generator, in_force, new), generator.rng)
        assert_holds_exactly(rig, plan.image)
        rig.image, old = plan.image, new


def test_addresses_follow_the_network(rig):
    old = configure("block\npass from (lan:network) no state\nblock in quick from urpf-failed")
    rig.load(old)
    moved = ROUTED_NET.replace("10.0.0.1/24", "10.0.0.1/22").replace("10.0.2.", "10.0.20.")
    rig.load(old.with_network(parse_network(moved, previous=NETWORK)))
    packet = probe(NETWORK, "lan", "10.0.1.9", "203.0.113.7")
    assert not journey(old, packet).forwarded
    assert journey(rig.image.configuration, packet).forwarded
    rig.check(packet)


@pytest.fixture(scope="module")
def large():
    rules = [f"block in proto udp from 172.16.{n >> 8}.{n & 255} to port {n + 1}" for n in range(10_000)]
    rules[5000:5000] = ['anchor "users/*"', "block quick from <bad>"]
    return compile_image(configure("\n".join(["table <bad> { 192.0.2.1 }", "pass no state", *rules])))


def writes(plan):
    return sum(len(one_by_one(step)) for step in plan.steps)


@pytest.mark.slow
def test_one_address_beside_ten_thousand_rules(large):
    plan = plan_change(large, with_addresses(large.configuration, "bad", [entry("192.0.2.2")]))
    assert [each.table for step in plan.steps for _, each in step] == [
        "filter_in.src_classes",
        "filter_out.src_classes",
        RULESET,
    ]


@pytest.mark.slow
def test_a_small_anchor_beside_ten_thousand_rules(large):
    text = "pass in quick from 172.16.0.0/12\npass in proto tcp to port 22 tag SSH"
    loaded = plan_change(large, large.configuration.load(parse(text, "users/ann")))
    assert writes(loaded) < 40
    flushed = plan_change(loaded.image, loaded.image.configuration.flush("users/ann"))
    assert writes(flushed) < 40
    assert flushed.image.bank_updates(Change.INSERT) == large.bank_updates(Change.INSERT)


def test_an_anchor_compiles_few_other_rules_beside_one_whose_tag_lasts(monkeypatch):
    rules = "".join(f"pass in proto udp to port {n}\n" for n in range(1, 301))
    image = compile_image(
        configure(f'{rules}pass in tag SEEN\n{rules}anchor "users/*"\npass out tagged SEEN')
    )
    seen = []
    for module in (sys.modules[flatten.__module__], tags):
        monkeypatch.setattr(module, "boxes_of", lambda *given: seen.append(given) or boxes_of(*given))
    plan_change(image, image.configuration.load(parse("pass in from 192.0.2.1", "users/ann")))
    assert 0 < len(seen) < 20


def test_a_reload_leaves_an_unchanged_table_alone():
    text = "table <t> { 192.0.2.0/24 ! 192.0.2.7 }\nblock from <t>\n"
    image = compile_image(configure(text))
    plan = plan_change(image, image.configuration.load(parse(text + "block proto udp")))
    assert not any(each.table.endswith("_classes") for step in plan.steps for _, each in step)


def test_many_anchors_come_and_go_in_any_order(rig):
    rng = random.Random(1)
    configuration = configure('block\npass out no state\nanchor "users/*"')
    rig.load(configuration)
    bank = rig.image.version.bank
    for n in rng.sample(range(120), 120):
        rule = f"pass in proto tcp from 10.0.0.{n + 2} to port >= {n + 1} no state"
        configuration = configuration.load(parse(rule, f"users/u{n:03}"))
        rig.load(configuration)
        rig.check(probe(NETWORK, "lan", f"10.0.0.{rng.randrange(120) + 2}", "203.0.113.7", dport=100))
    assert rig.image.version.bank == bank
    assert_holds_exactly(rig, rig.image)


def test_an_anchor_too_big_to_patch_in_takes_a_full_load(rig):
    configuration = configure('block\nanchor "big"')
    rig.load(configuration)
    bank = rig.image.version.bank
    rules = "".join(f"pass in proto udp to port {n} no state\n" for n in range(1, 2500))
    rig.load(configuration.load(parse(rules, "big")))
    assert rig.image.version.bank != bank
    for port in (1, 2048, 2499, 2500):
        rig.check(probe(NETWORK, "lan", "10.0.0.2", "203.0.113.7", proto=17, dport=port))


def test_a_used_up_once_rule_stops_punting(rig):
    configuration = configure("block\npass in proto tcp once")
    rig.load(configuration)
    packet = probe(NETWORK, "lan", "10.0.0.2", "203.0.113.7")
    assert rig.follows(packet, configuration) == PUNTED
    rig.load(configuration.expire(ref.id for ref in journey(configuration, packet).inbound.once))
    assert rig.check(packet)


def test_addresses_keep_their_counters_through_changes_and_takeover(rig):
    configuration = configure("table <t> counters { 10.0.0.2 10.0.0.3 }\nblock in from <t>")
    rig.load(configuration)
    slots = rig.image.tallies.slots_of("", "t")
    slot = slots[entry("10.0.0.3").prefix]
    before = rig.count(COUNTER, 4 * slot)
    rig.check(probe(NETWORK, "lan", "10.0.0.3", "203.0.113.7"))
    assert rig.count(COUNTER, 4 * slot) == before + 1

    changed = with_addresses(configuration, "t", [entry("10.0.0.4")], [entry("10.0.0.2")])
    for plan in (rig.plan(changed), plan_takeover(rig.held(), changed)):
        now = plan.image.tallies.slots_of("", "t")
        assert now[entry("10.0.0.3").prefix] == slot
        assert list(plan.new_slots) == [now[entry("10.0.0.4").prefix]]


def test_a_table_made_in_an_anchor_hides_the_main_one(rig):
    configuration = configure('table <t> { 10.0.0.2 }\nanchor "a"', a="block from <t>")
    rig.load(configuration)
    rig.load(configuration.with_table("a", "t", LiveTable(AddressSet([entry("10.0.0.3")]), persist=True)))
    for host, passes in (("10.0.0.2", True), ("10.0.0.3", False)):
        packet = probe(NETWORK, "lan", host, "203.0.113.7")
        assert journey(rig.image.configuration, packet).inbound.passes == passes
        rig.check(packet)
