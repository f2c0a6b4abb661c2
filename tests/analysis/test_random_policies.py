"""`check` against the evaluator, and large tables against small ones."""

import random
import re
from collections import Counter

import pytest
from analysis_support import ROUNDS, Generator
from policy_support import HOSTED, End, addresses, random_case
from tiers import seeds

from p4pf.compiler.analysis.compare import compare
from p4pf.compiler.analysis.journey import follow, follow_on_wire
from p4pf.compiler.analysis.lint import lint
from p4pf.compiler.analysis.policy.proof import Result, Trust, check
from p4pf.compiler.analysis.policy.reader import read_policy
from p4pf.compiler.analysis.probes import format_probe, interface_name, parse_probe
from p4pf.compiler.analysis.symbolic import large_tables


def end_of(loaded, probe):
    end = follow_on_wire(loaded.configuration, probe).end
    return end and End(interface_name(HOSTED, end.interface), *addresses(end), end.dport)


@pytest.mark.parametrize("seed", seeds(18 * ROUNDS, quick=3))
def test_refutations_are_true_and_no_sample_breaks_a_proof(seed):
    loaded, verdicts = random_case(seed)
    for wish, verdict in verdicts:
        context = f"{loaded.text}{wish}\n"
        assert verdict.result is not Result.UNDECIDED or "a pool gives" in verdict.doubt.reason, context
        for each in verdict.refutations:
            probe = parse_probe(format_probe(each.probe, HOSTED), HOSTED)
            assert wish.is_about(probe) and wish.is_broken(probe, end_of(loaded, probe)), context
        for probe in wish.samples(random.Random(seed), 40) if verdict.result is Result.PROVED else ():
            assert not wish.is_broken(probe, end_of(loaded, probe)), context + format_probe(probe, HOSTED)


@pytest.mark.slow
@pytest.mark.parametrize("seed", [each for each in range(9 * ROUNDS) if each % 3 != 2])
@pytest.mark.parametrize("trust", [Trust.NOTHING, Trust.FILES])
def test_a_proof_survives_all_that_it_does_not_assume(seed, trust):
    loaded, verdicts = random_case(seed)
    generator, rng, wishes = Generator(seed), random.Random(seed), [wish for wish, _ in verdicts]
    call = f'anchor "x" {rng.choice(["in on dmz", "out on lan", "proto udp", "from <t>"])}'
    text = loaded.text.replace(" const", "") + call
    policy = read_policy("\n".join(map(str, wishes)), "policy", loaded.rewritten(text + "\n"))
    found = check(policy, trust=trust)
    for _ in range(4):
        rules = generator.load([generator.filter_rule() for _ in range(3)]).text
        table = generator.table()["table"]
        for wish, verdict in zip(wishes, found, strict=True):
            assumed = " ".join(verdict.assumptions)
            filled = text if "<t>" in assumed else re.sub("table .*", table, text)
            filled += "\n" if "anchor x" in assumed else f" {{\n{rules}}}\n"
            later = loaded.rewritten(filled)
            for probe in wish.samples(rng, 20) if verdict.result is Result.PROVED else ():
                assert not wish.is_broken(probe, end_of(later, probe)), f"{filled}{wish}"


@pytest.mark.slow
def test_the_policies_get_both_answers_for_each_claim():
    found = Counter(
        (wish.claim, verdict.result) for seed in range(6) for wish, verdict in random_case(seed)[1]
    )
    assert all(found[claim, result] for claim, _ in list(found) for result in (Result.PROVED, Result.REFUTED))


@pytest.mark.parametrize("seed", seeds(12 * ROUNDS, quick=2))
def test_it_makes_no_difference_which_tables_count_as_large(seed, monkeypatch):
    generator, rng = Generator(seed), random.Random(seed)
    rules = generator.rule_set()
    rules += [generator.filter_rule() | {end: f"{end} {rng.choice(['', '!'])} <t>"} for end in ("from", "to")]
    hosts = [f"{net}.{host}" for net in ("10.0.0", "10.0.2", "203.0.113") for host in range(2, 12)]
    first, second = (
        generator.load([rules[0], {"table": f"table <t> const {{ {' '.join(listed)} }}"}, *rules[2:]])
        for listed in (sorted(rng.sample(hosts, 28)), sorted(rng.sample(hosts, 28)))
    )

    def answers():
        found = compare(first, second, limit=3)
        for each in found.examples:
            assert (
                len({str(follow(side.configuration, each.probe).treatment) for side in (first, second)}) == 2
                or each.given
            )
        checked = [verdict.result for _, verdict in random_case(seed)[1]]
        return found.result, found.doubt, found.notes, lint(first), checked

    exact = answers()
    monkeypatch.setattr(large_tables, "LARGE", 0)
    assert answers() == exact
