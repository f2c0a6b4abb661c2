"""The diagrams against the evaluator, on random rule sets. P4PF_ANALYSIS_ROUNDS=N runs N times as many."""

import random
from dataclasses import replace

import pytest
from analysis_support import CORNERS, NET_FILE, NETWORK, ROUNDS, Generator, odd_packets, only, small_space
from tiers import seeds

from p4pf.compiler.addresses import Family, format_ip
from p4pf.compiler.analysis.compare import Result, compare
from p4pf.compiler.analysis.journey import follow
from p4pf.compiler.analysis.lint import Check, lint
from p4pf.compiler.analysis.optimizer import optimize
from p4pf.compiler.analysis.probes import format_probe, parse_probe
from p4pf.compiler.analysis.subject import World
from p4pf.compiler.analysis.symbolic.model import Model
from p4pf.compiler.analysis.symbolic.passage import Passage
from p4pf.compiler.analysis.symbolic.space import Point, Space, Value
from p4pf.compiler.analysis.treatment import Aspect
from p4pf.compiler.evaluator import Configuration
from p4pf.compiler.network_file import parse_network
from p4pf.p4src.generated.layout import FlowKind

EVERY_PACKET = list(small_space())


def assert_alike(first, second, probes):
    for probe in probes:
        old, new = (follow(each, probe).treatment for each in (first, second))
        assert old == new, format_probe(probe, NETWORK)


def worded(aspect, value, point, packet):
    """A symbolic value as `follow` words it, which leaves out a field that is unchanged."""
    if not isinstance(value, Value):
        return "yes" if value is True else str(value)[1:-1] if aspect is Aspect.PRIO else str(value)
    number = point.number(value)
    if value.label:
        return value.label
    if aspect is Aspect.INTERFACE:
        return NETWORK.by_id(number).name
    before = {Aspect.SOURCE: packet.src, Aspect.DESTINATION: packet.dst, Aspect.TOS: packet.tos >> 2}
    before |= {Aspect.SOURCE_PORT: packet.sport, Aspect.DESTINATION_PORT: packet.dport}
    if number == before.get(aspect):
        return None
    return {32: format_ip(Family.INET, number), 16: str(number), 6: f"0x{number << 2:02x}"}[len(value.bits)]


@pytest.mark.parametrize("seed", seeds(20 * ROUNDS, quick=6))
def test_the_diagrams_give_each_packet_the_evaluators_treatment(seed):
    generator, rng = Generator(seed), random.Random(seed)
    assert_diagrams_agree(
        generator.load(generator.rule_set()), [*odd_packets(rng, 40), *rng.sample(EVERY_PACKET, 20)]
    )


@pytest.mark.parametrize("corner", CORNERS, ids=lambda corner: corner.name)
def test_trace_and_the_diagrams_follow_the_controller(corner):
    """ptf-tests/trace_corners.py sends the same packets through the firewall."""
    loaded, rng = corner.subject(), random.Random(corner.name)
    probe = parse_probe(corner.packet, loaded.network)
    found = follow(loaded.configuration, probe).treatment
    assert {aspect: found.get(aspect) for aspect in corner.expected} == corner.expected
    # The diagrams leave out the firewall's own fragments.
    if not (probe.packet.interface == 255 and probe.packet.kind == FlowKind.FRAGMENT):
        assert_diagrams_agree(loaded, [probe, *odd_packets(rng, 60), *rng.sample(EVERY_PACKET, 30)])


def assert_diagrams_agree(subject, probes):
    space = Space(Family.INET)
    arrivals = space.arrivals(NETWORK)
    passage = Passage(Model(space, subject, World()), arrivals)
    lucky = space.all
    for key, unknown in space.unknowns.items():
        lucky &= unknown if key[0] == "chance" else space.all
    for probe in probes:
        point = Point(only(space, probe) & lucky)

        def choose(choice, spans, point=point):
            return point.number(space.values[choice])

        journey = follow(subject.configuration, probe, choose)
        if not point.holds(arrivals):
            assert journey.cause.startswith("before the rules")
            continue
        found = {
            aspect: text
            for aspect, cases in passage.aspects.items()
            for value, packets in cases.sets.items()
            if point.holds(packets) and (text := worded(aspect, value, point, probe.packet))
        }
        assert found == journey.treatment, f"{subject.text}{format_probe(probe, NETWORK)}"


@pytest.mark.parametrize("seed", seeds(20 * ROUNDS, quick=6))
def test_a_mutation_has_true_examples_or_changes_no_packet(seed):
    first, second = Generator(seed).pair()
    found = compare(first, second)
    assert found.result is not Result.UNDECIDED, f"{first.text}\n{second.text}"
    for example in found.examples:
        probe = parse_probe(format_probe(example.probe, NETWORK), NETWORK)
        assert probe == example.probe
        if not example.given:
            assert (
                follow(first.configuration, probe).treatment != follow(second.configuration, probe).treatment
            )
    if found.result is Result.SAME and first.text != second.text:
        probes = [*EVERY_PACKET, *odd_packets(random.Random(seed), 150)]
        assert_alike(first.configuration, second.configuration, probes)


OTHER_NETWORKS = [
    parse_network(NET_FILE.read_text().replace(old, new))
    for old, new in (
        ('"0.0.0.0/0" = "198.51.100.254"', '"0.0.0.0/0" = "10.0.2.2"'),
        ('"0.0.0.0/0" = "198.51.100.254"', '"10.0.0.2/31" = "dmz"'),
        ('"198.51.100.1/24"', '"10.0.0.9/32", "198.51.100.9/24"'),
    )
]


@pytest.mark.parametrize("seed", seeds(8 * ROUNDS, quick=2))
def test_what_is_proved_holds_on_other_networks(seed):
    generator, rng = Generator(seed), random.Random(seed)
    rules = generator.rule_set() + [generator.filter_rule() for _ in range(4)]
    moving = {
        "on wan": "on egress",
        "on ! wan": "on ! egress",
        "to 10.0.0.0/24": "to (wan)",
        "to <t>": "to no-route",
    }
    moved = [rule | {part: moving[text] for part, text in rule.items() if text in moving} for rule in rules]
    first = generator.load(rules + moved[-4:])
    others = [first.rewritten(optimize(first).text), generator.load(rules)]
    for second in (each for each in others if compare(first, each, limit=1).result is Result.SAME):
        for network in OTHER_NETWORKS:
            old, new = (each.configuration.with_network(network) for each in (first, second))
            assert_alike(old, new, rng.sample(EVERY_PACKET, 100))


def test_mutations_give_both_answers():
    results = [compare(*Generator(seed).pair(), limit=1).result for seed in range(12)]
    assert results.count(Result.SAME) >= 2 and results.count(Result.DIFFERENT) >= 2


def without(subject, lines):
    def kept(rules):
        return tuple(rule for rule in rules if rule.position.line not in lines)

    def pruned(ruleset):
        lists = ("rules", "nat_rules", "rdr_rules", "binat_rules", "scrub_rules")
        return replace(ruleset, **{name: kept(getattr(ruleset, name)) for name in lists})

    ruleset = replace(pruned(subject.ruleset), anchors=tuple(map(pruned, subject.ruleset.anchors)))
    return replace(subject, ruleset=ruleset, configuration=Configuration(NETWORK).load(ruleset))


@pytest.mark.parametrize("seed", seeds(10 * ROUNDS, quick=3))
def test_what_lint_calls_idle_can_go_alone_or_together(seed):
    generator = Generator(seed)
    subject = generator.load(generator.rule_set() + [generator.filter_rule() for _ in range(6)])
    idle = (Check.SHADOWED, Check.REDUNDANT, Check.NEVER_MATCHES)
    lines = [each.position.line for each in lint(subject) if each.check in idle]
    for gone in [*([line] for line in lines[:3]), lines]:
        assert compare(subject, without(subject, gone)).result is Result.SAME, f"{subject.text}{gone}"


@pytest.mark.parametrize("seed", seeds(8 * ROUNDS, quick=2))
def test_optimize_is_proved_and_changes_no_packet(seed):
    generator, rng = Generator(seed), random.Random(seed)
    rules = generator.rule_set()
    for rule in (generator.filter_rule() for _ in range(3)):
        for host in ("10.0.0.2", "10.0.2.2", "203.0.113.7"):
            rules.insert(len(rules) - rng.randrange(2), rule | {"from": f"from {host}"})
    subject = generator.load(rules)
    result = optimize(subject)
    assert result.text, f"{subject.text}{result.proof}"
    probes = [*rng.sample(EVERY_PACKET, 100), *odd_packets(rng, 50)]
    assert_alike(subject.configuration, subject.rewritten(result.text).configuration, probes)
