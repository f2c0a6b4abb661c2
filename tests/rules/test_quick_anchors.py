"""When `quick` on an anchor ends the walk, in the evaluator, the tables, the diagrams and the linear walk."""

import random

import pytest
from analysis_support import subject
from rules_support import FULL, NETWORK
from rules_support.linear import LinearWalk
from rules_support.probes import below_a_quick_anchor, probe

from p4pf.compiler.addresses import Family
from p4pf.compiler.analysis.subject import World
from p4pf.compiler.analysis.symbolic.model import Model, View
from p4pf.compiler.analysis.symbolic.space import Space
from p4pf.compiler.analysis.symbolic.walk import Walk
from p4pf.compiler.evaluator import evaluate
from p4pf.compiler.rules import Dialect

PORTS = range(1, 7)


def load(text, dialect):
    # The first rule's anchor is never entered. It only fills the children of "w".
    return subject(text.replace("; ", "\n").replace("FILL", 'anchor "w" on lo0') + "\n", dialect=dialect)


def packet(port):
    return probe(NETWORK, "lan", "10.0.0.2", "203.0.113.7", proto=17, dport=port)


def assert_all_agree(loaded, rig):
    configuration, space = loaded.configuration, Space(Family.INET)
    rig.load(configuration)
    arriving = (
        space.among(space.arrival, packet(1).interface) & space.among(space.proto, 17) & ~space.fragment
    )
    walk = Walk(Model(space, loaded, World()), View.on_arrival(space), arriving).run()
    for port in PORTS:
        outcome = evaluate(configuration, packet(port))
        winner = LinearWalk(loaded.ruleset, NETWORK).run(packet(port))[1]
        assert (outcome.rule.path, outcome.rule.number) == (winner or ("", -1)), loaded.text
        assert (arriving & space.among(space.dport, port)).imp(walk.deciders[outcome.rule]).valid(), (
            loaded.text
        )
        rig.check(
            packet(port), may_punt=loaded.ruleset.dialect is Dialect.MODERN and below_a_quick_anchor(outcome)
        )


@pytest.mark.parametrize(
    ("text", "modern", "classic"),
    [
        ('anchor "a" in quick {; anchor "b" {; pass; }; }; block in', "", "a/b"),
        ('anchor "a" in quick {; anchor "b" {; block; }; }; pass in', "", "a/b"),
        ('anchor "a" in quick {; pass; anchor "b" {; pass; }; }; block in', "", "a/b"),
        ('anchor "a" in quick {; anchor "b" {; block; }; pass; }; block in', "a", "a"),
        ('anchor "a" in quick {; anchor "b" {; block; }; }; pass in proto tcp', "a/b", "a/b"),
        ('anchor "a" in {; anchor "b" quick {; pass; }; block; }; block in', "a/b", "a/b"),
        (
            'FILL {; anchor "a" {; pass; }; anchor "b" {; block; }; }; anchor "w/*" in quick; block in',
            "w/a",
            "w/b",
        ),
        (
            'FILL {; anchor "a" {; pass proto tcp; }; anchor "b" {; pass; }; }; anchor "w/*" in quick; block',
            "w/b",
            "w/b",
        ),
        ('FILL {; anchor "a" {; anchor "x" {; pass; }; }; }; anchor "w/*" in quick; block in', "", "w/a/x"),
    ],
)
def test_the_anchor_whose_rule_decides(rig, text, modern, classic):
    for dialect, path in ((Dialect.MODERN, modern), (Dialect.CLASSIC, classic)):
        loaded = load(text, dialect)
        assert evaluate(loaded.configuration, packet(1)).rule.path == path
        assert_all_agree(loaded, rig)


def random_rules(rng, depth):
    for _ in range(rng.randint(1, 3)):
        low = rng.choice(PORTS)
        ports = f"proto udp to port {low}:{low + rng.randint(1, 3)}"
        if depth and rng.random() < 0.5:
            quick = rng.choice(["quick", ""])
            yield f'anchor "n{rng.getrandbits(32)}" in {quick} {rng.choice([ports, ""])} {{'
            yield from (*random_rules(rng, depth - 1), "}")
        else:
            actions = ["block in", "pass in", "match in"]
            action = rng.choice(actions)
            yield f"{action} {ports} " + (
                "" if action == "block in" else rng.choice(["", "tag A", "set tos 0x10"])
            )


@pytest.mark.parametrize("dialect", Dialect)
def test_random_nests(rig, dialect):
    for seed in range(300 if FULL else 15):
        rng = random.Random(seed)
        children = (line for name in "abc" for line in (f'anchor "{name}" {{', *random_rules(rng, 1), "}"))
        lines = [
            "FILL {",
            *children,
            "}",
            *random_rules(rng, 3),
            'anchor "w/*" in quick',
            *random_rules(rng, 1),
        ]
        assert_all_agree(load("; ".join(lines), dialect), rig)
