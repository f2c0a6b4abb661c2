"""A large change is written ahead in shares. Small ones come between any two, and no packet sees a mix."""

import random
from dataclasses import replace

import pytest
from rules_support import FULL, configure, one_by_one, parse
from rules_support.changes import (
    CALLS,
    ROUTED,
    assert_holds_exactly,
    entry,
    obeys,
    random_change,
    telling_packets,
    with_addresses,
    write_one_by_one,
)
from rules_support.generator import TABLES, Generator
from tiers import seeds

from p4pf.compiler.diagnostics import ConfigError
from p4pf.compiler.evaluator import AddressSet
from p4pf.compiler.rules import Direction
from p4pf.compiler.tables import Ahead, compile_image, layout, plan_change, plan_takeover, plans
from p4pf.compiler.tables.layout import NotSmall

BY_TABLE = "".join(
    f"block quick proto udp from <{name}>\nblock quick proto tcp to <{name}>\n" for name in TABLES
)


def small_change(generator):
    rng, name = generator.rng, generator.rng.choice(TABLES)
    if rng.random() < 0.25:
        anchor = parse("\n".join(generator.rules(2)), rng.choice(["first", "users/ann"]), ROUTED)
        return lambda configuration: configuration.load(anchor)
    add = [entry(generator.prefix(), rng.random() < 0.3) for _ in range(rng.randrange(3))]
    remove = [entry(generator.prefix()) for _ in range(rng.randrange(12))]
    return lambda configuration: with_addresses(configuration, name, add, remove)


def large_change(generator, configuration):
    rng = generator.rng
    if rng.random() < 0.3:
        configuration = configuration.load(parse(BY_TABLE + generator.ruleset(6, CALLS), network=ROUTED))
    for name in rng.sample(TABLES, 2):
        addresses = AddressSet(entry(generator.prefix(), rng.random() < 0.3) for _ in range(12))
        table = replace(configuration.tables["", name], addresses=addresses)
        configuration = configuration.with_table("", name, table)
    return configuration


class Scene:
    def __init__(self, rig, seed):
        self.rig, self.generator = rig, Generator(random.Random(seed), stateful=True)
        rig.load(configure(BY_TABLE + self.generator.ruleset(6, CALLS), ROUTED))
        self.future, self.packets = None, []

    def check(self):
        for packet in self.packets:
            assert obeys(self.rig, packet, self.rig.image.configuration)

    def carry_out(self, plan):
        old = self.rig.image.configuration
        packets = telling_packets(self.generator, old, plan.image.configuration)
        write_one_by_one(self.rig, plan, old, packets, self.generator.rng)
        self.rig.image, self.packets = plan.image, self.packets[:8] + packets

    def maybe_a_small_change(self):
        if self.generator.rng.random() < 0.4:
            change = small_change(self.generator)
            self.carry_out(plan_change(self.rig.image, change(self.rig.image.configuration), small=True))
            self.future = self.future and change(self.future)

    def shares(self, next_share, most=None):
        while most != 0 and (share := next_share(self.rig.image, 7)):
            self.rig.image, most = share[0], most and most - 1
            self.rig.write(share[1])
            self.check()
            self.maybe_a_small_change()

    def write_ahead(self, most=None):
        start = self.rig.image = plans.reserve(self.rig.image)
        self.future = wanted = large_change(self.generator, start.configuration)
        self.packets = telling_packets(self.generator, start.configuration, wanted)
        self.maybe_a_small_change()
        ahead = Ahead.of(start, wanted)
        self.rig.write(ahead.updates)
        self.shares(ahead.share, most)
        return ahead


@pytest.mark.parametrize("seed", seeds(40 if FULL else 3, quick=1))
def test_small_changes_come_between_the_shares(rig, seed):
    scene = Scene(rig, seed)
    for _ in range(3):
        ahead = scene.write_ahead()
        scene.carry_out(plan_change(rig.image, scene.future, ahead))
        scene.future = None
        scene.shares(plans.sweep)
        assert_holds_exactly(rig, rig.image)
        for side, fresh in compile_image(rig.image.configuration).classes.items():
            own, keys = rig.image.classes[side].classes, fresh.classes.prefixes.arrays()[0]
            assert own.prefixes.arrays()[0].tolist() == keys.tolist()
            assert sorted(map(repr, map(sorted_facts, own.facts.values()))) == sorted(
                map(repr, map(sorted_facts, fresh.classes.facts.values()))
            )


def sorted_facts(facts):
    return sorted(map(repr, facts))


@pytest.mark.parametrize("seed", seeds(12 if FULL else 2, quick=1))
def test_takeover_after_a_crash_among_the_shares(rig, seed):
    scene = Scene(rig, seed)
    scene.write_ahead(most=2 + seed)
    scene.carry_out(plan_takeover(rig.held(), random_change(scene.generator, rig.image.configuration)))
    assert_holds_exactly(rig, rig.image)


def test_a_change_to_many_prefixes_is_not_small(monkeypatch):
    monkeypatch.setattr(plans, "SMALL_PREFIXES", 3)
    image = compile_image(configure("table <t> { 10.0.0.1 10.0.0.2 10.0.0.3 }\nblock in from <t>"))
    one = plan_change(image, with_addresses(image.configuration, "t", [entry("11.0.0.0/8")]), small=True)
    assert len(one_by_one(one.steps[0])) == 1
    with pytest.raises(NotSmall):
        plan_change(image, with_addresses(image.configuration, "t", [entry("10.0.0.0/8")]), small=True)


@pytest.mark.parametrize("seed", seeds(24 if FULL else 4, quick=2))
def test_shelves_keep_the_verdicts_of_random_rules(rig, monkeypatch, seed):
    generator = Generator(random.Random(seed))
    configuration = configure(generator.ruleset(100, CALLS).replace(" quick", " quick" * (seed % 2)), ROUTED)
    atoms = min(len(each.base.atoms) for each in compile_image(configuration).classifiers.values())
    for size in range(max(2, atoms // 12), atoms):
        monkeypatch.setattr(layout, "GROUP_RULES", size)
        try:
            compile_image(configuration)
            break
        except ConfigError:
            continue
    rig.load(configuration)
    assert any(
        shelf.number for each in rig.image.classifiers.values() for shelf in each.base.arrangement.shelves
    )
    for turn in range(200):
        if turn % 50 == 49:
            rig.load(rig.image.configuration.load(parse("\n".join(generator.rules(3)), "first", ROUTED)))
        assert obeys(rig, generator.packet(ROUTED), rig.image.configuration)


@pytest.mark.parametrize(
    "rules",
    [
        [f"block in to 203.0.113.{n}" for n in range(200)],
        [f"block in {end} 10.0.{n}.0/24" for n in range(100) for end in ("from", "to")],
        [f"block in from 10.0.0.{a} to 10.0.2.{b}" for a in range(50) for b in range(4)],
        [f"block in proto udp to port {n}:{n + 3}" for n in range(1, 200)],
    ],
    ids=["destinations", "either end", "a product", "overlapping ranges"],
)
def test_more_rules_than_the_groups_hold_need_a_switch_that_grows(monkeypatch, rules):
    monkeypatch.setattr(layout, "GROUP_RULES", 8)
    configuration = configure("\n".join(rules))
    shelves = compile_image(configuration).classifiers[Direction.IN].base.arrangement.shelves
    assert len(rules) < sum(len(each.ranks) for each in shelves) <= 2 * len(rules)
    with pytest.raises(
        ConfigError, match=rf"stdin:{len(rules)}: the {len(rules) + 1} inbound rules don't fit"
    ):
        compile_image(configuration, layout.SIZES)


def test_rules_that_no_index_tells_apart_are_refused(monkeypatch):
    monkeypatch.setattr(layout, "GROUP_RULES", 8)
    with pytest.raises(ConfigError, match="more must differ in their addresses or destination ports"):
        compile_image(configure("".join(f"block in proto udp from port {n}\n" for n in range(1, 200))))
