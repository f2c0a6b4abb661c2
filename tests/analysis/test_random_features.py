"""The diagrams against the evaluator, on rule sets that bridge, copy, queue and change family."""

from dataclasses import replace

import pytest
from analysis_support import ROUNDS, only
from feature_support import BRIDGED, Features, framed_packets
from tiers import seeds

from p4pf.compiler.addresses import Family, format_ip
from p4pf.compiler.analysis.compare import Result, compare
from p4pf.compiler.analysis.journey import follow, follow_on_wire
from p4pf.compiler.analysis.lint import Check, lint
from p4pf.compiler.analysis.optimizer import optimize
from p4pf.compiler.analysis.policy.proof import check
from p4pf.compiler.analysis.policy.reader import read_policy
from p4pf.compiler.analysis.policy.sets import breaks
from p4pf.compiler.analysis.probes import format_probe, parse_probe
from p4pf.compiler.analysis.subject import World
from p4pf.compiler.analysis.symbolic import frames
from p4pf.compiler.analysis.symbolic.model import Model
from p4pf.compiler.analysis.symbolic.passage import Passage
from p4pf.compiler.analysis.symbolic.space import Point, Space, Value
from p4pf.compiler.analysis.treatment import COPY_ENDS, ENDS, Aspect
from p4pf.compiler.topology import Hop


def just(space, probe):
    frame = probe.frame
    found = only(space, probe) & (space.crosses if frame.crosses else ~space.crosses)
    for value, mac in zip((space.src_mac, space.dst_mac, space.next_mac), frame, strict=False):
        found &= space.among(value, mac)
    [member] = frame.members
    return found & space.among(space.member(BRIDGED.home(member)), member)


def worded(aspect, value, point, packet):
    if isinstance(value, Hop):
        return f"to {format_ip(Family(value.family), value.address)} on {BRIDGED.by_id(value.iface).name}"
    if not isinstance(value, Value):
        return "yes" if value is True else str(value)[1:-1] if aspect is Aspect.PRIO else str(value)
    number, width = point.number(value), len(value.bits)
    ends = (packet.src, packet.sport, packet.dst, packet.dport)
    before = dict(zip((*ENDS, *COPY_ENDS), ends * 2, strict=True)) | {Aspect.TOS: packet.tos >> 2}
    if value.label or number == before.get(aspect):
        return value.label
    if aspect is Aspect.INTERFACE:
        return BRIDGED.by_id(number).name
    if width < 32:
        return str(number) if width == 16 else f"0x{number << 2:02x}"
    return format_ip(Family.INET if width == 32 else Family.INET6, number)


@pytest.mark.parametrize("seed", seeds(16 * ROUNDS, quick=2))
@pytest.mark.parametrize("family", Family)
def test_the_diagrams_give_each_frame_the_evaluators_treatment(seed, family):
    generator = Features(seed)
    subject = generator.load(generator.rule_set(), network=replace(BRIDGED, per_link=seed % 3 == 2))
    model = Model(space := Space(family, [subject]), subject, World())
    arrivals, on_wire = space.arrivals(BRIDGED) & frames.taken(model), seed % 2
    passage = Passage(model, arrivals, on_wire)
    for probe in framed_packets(seed, 70, [family]):
        point = Point(just(space, probe))
        journey = (follow_on_wire if on_wire else follow)(subject.configuration, probe)
        context = f"{subject.text}{format_probe(probe, BRIDGED)}"
        if not point.holds(arrivals):
            assert journey.treatment[Aspect.VERDICT] == "dropped", context
            continue
        found = {
            aspect: text
            for aspect, cases in passage.aspects.items()
            for value, packets in cases.sets.items()
            if point.holds(packets) and (text := worded(aspect, value, point, probe.packet))
        }
        assert found == journey.treatment, context
        assert sum(point.holds(each.packets) for each in passage.copies) == len(journey.copies), context


def assert_alike(first, second, seed):
    for probe in framed_packets(seed, 200):
        old, new = (follow(each.configuration, probe).treatment for each in (first, second))
        assert old == new, f"{first.text}\n{second.text}{format_probe(probe, BRIDGED)}"


@pytest.mark.parametrize("seed", seeds(8 * ROUNDS, quick=1))
def test_a_mutation_has_true_examples_or_changes_no_frame(seed):
    first, second = Features(seed).pair()
    found = compare(first, second)
    assert found.result is not Result.UNDECIDED, f"{first.text}\n{second.text}{found.doubt}"
    for example in found.examples:
        probe = parse_probe(format_probe(example.probe, BRIDGED), BRIDGED)
        old, new = (follow(each.configuration, probe).treatment for each in (first, second))
        assert probe == example.probe and (example.given or old != new)
    if not found.examples:
        assert_alike(first, second, seed)


@pytest.mark.parametrize("seed", seeds(4 * ROUNDS, quick=1))
def test_what_lint_calls_idle_can_go_and_optimize_changes_no_frame(seed):
    generator = Features(seed)
    subject = generator.load(generator.rule_set() + [generator.filter_rule() for _ in range(5)])
    idle = (Check.SHADOWED, Check.REDUNDANT, Check.NEVER_MATCHES)
    gone = {each.position.line for each in lint(subject) if each.check in idle}
    lines = enumerate(subject.text.splitlines(keepends=True), 1)
    shorter = subject.rewritten(
        "".join(line for number, line in lines if number not in gone or "{\n" in line)
    )
    assert compare(subject, shorter).result is Result.SAME, f"{subject.text}{gone}"
    assert_alike(subject, shorter, seed)
    result = optimize(subject)
    assert result.text, f"{subject.text}{result.proof}"
    assert_alike(subject, subject.rewritten(result.text), seed)


@pytest.mark.parametrize("seed", seeds(5 * ROUNDS, quick=1))
def test_no_frame_breaks_a_proof(seed):
    generator = Features(seed)
    subject = generator.load([*generator.rule_set(), {"body": "block out on ! lan inet from 10.0.0.0/24"}])
    sets = [
        f"on {link} {proto} {ends}"
        for link in ("lan", "wan", "dmz")
        for proto in ("proto udp", "proto tcp")
        for ends in ("from 10.0.0.2", "to 203.0.113.7", "from 198.51.100.1", "to 2001:db8:ff::/48")
    ]
    text = "".join(f"expect {claim} {each}\n" for claim in ("block", "never out") for each in sets)
    verdicts = check(read_policy(text, "policy", subject))
    assert not [each.doubt for each in verdicts if each.doubt], subject.text
    proved = [each.expectation for each in verdicts if not each.refutations]
    for probe in framed_packets(seed, 150):
        journey = follow_on_wire(subject.configuration, probe)
        broken = [each.text for each in proved if breaks(each, subject.configuration, probe, journey)]
        assert not broken, f"{subject.text}{format_probe(probe, BRIDGED)}"
