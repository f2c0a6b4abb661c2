"""The switches beside Linux's masquerading and nftables, with the CPU time of every core counted."""

import os
from pathlib import Path

from p4pf.bench import rulesets, stream, traffic
from p4pf.bench.experiments.stateful import ACTIVE
from p4pf.bench.rulesets import SHORT_TIMEOUT
from p4pf.bench.run import CONTROLLER_GRACE, Run, costs
from p4pf.bench.subjects import BMV2, ENGINE, GUARD, KERNEL, Firewall, Masquerade, Subject
from p4pf.bench.tester import Trial
from p4pf.bench.traffic import UDP, Plan
from p4pf.bench.wiring import Bed
from p4pf.common.errors import SetupError

OPEN_FLOWS = 10_000
_CONNTRACK_MAX = 1 << 18  # the usual default
# In the order of their turns: those that a target compares are neighbors.
_TRANSLATORS = (KERNEL, "masquerade", ENGINE, BMV2)
_CLASSIFIERS = ("nftables-set", KERNEL, "nftables", ENGINE, BMV2, "bmv2-bare")


def _counted(run: Run) -> dict[str, float]:
    """A closed loop whose warm-up keeps the generator's start, and cold caches, out of the CPU time."""
    warmup = run.effort.counted / 5
    return {"warmup": warmup, "seconds": warmup + run.effort.counted}


def _record(run: Run, case: str, subject: Subject, x: float | str, trial: Trial) -> None:
    run.record(case, subject.name, x, per_cpu=trial.per_cpu_second, rate=trial.rate, loss=trial.loss)


def nat_flows(run: Run) -> None:
    """Packets for each CPU second, with 10,000 open NAT flows."""
    plan = traffic.established(OPEN_FLOWS, UDP)
    with run.subjects(GUARD, *_TRANSLATORS, conf=rulesets.stateful(nat=True), bed=Bed.PLAIN) as subjects:
        for subject in subjects:
            run.open_flows(subject, traffic.openings(OPEN_FLOWS, UDP))
        for _ in range(run.effort.rounds):
            for subject in subjects:
                _record(run, "nat-flows", subject, OPEN_FLOWS, run.translate(subject, plan, **_counted(run)))
        for subject in subjects:
            assert isinstance(subject, Firewall | Masquerade)
            run.turn(subject)
            if (held := subject.sessions()) != OPEN_FLOWS:
                raise SetupError(f"{subject.name} holds {held:,} sessions for {OPEN_FLOWS:,} flows")


def nat_stream(run: Run) -> None:
    """Bytes for each CPU second of one TCP stream through NAT, between Linux hosts."""
    if not run.has_tool("iperf3", "The TCP stream"):
        return
    with run.subjects(GUARD, *_TRANSLATORS, conf=rulesets.stateful(nat=True), bed=Bed.HOSTS) as subjects:
        for _ in range(run.effort.rounds):
            for subject in subjects:
                run.settle(subject)
                run.record("nat-stream", subject.name, 1, **stream.transfer(subject, run.effort.counted))


def nat(run: Run) -> None:
    """New NAT flows a second while old ones expire, beside Linux's masquerading and established packets."""
    # Live flows share no pair of ports, so Linux can keep each source port, and pf's range is never short.
    plan = Plan(traffic.flows(_CONNTRACK_MAX, UDP, 16), [traffic.udp_flow(1, traffic.FRAME)], fresh=True)
    with run.subjects(*_TRANSLATORS, conf=rulesets.stateful(SHORT_TIMEOUT, nat=True)) as subjects:
        peers = [subject for subject in subjects if isinstance(subject, Masquerade)]
        for peer in peers:
            peer.expire_after(SHORT_TIMEOUT)
        for _ in range(run.effort.repeats):
            for subject in subjects:
                _sustain(run, subject, "new", plan, 2 * run.effort.warmup)
                if isinstance(subject, Firewall) and subject.name == BMV2:
                    subject.pfctl("-F", "states")  # or the next trial would pay for their expiry
                    _sustain(run, subject, "established", traffic.established(ACTIVE, UDP), run.effort.warmup)
        if count := sum(peer.casualties() for peer in peers):
            run.remark(
                f"Linux refused or evicted {count:,} flows, so nf_conntrack_max may have changed its rate."
            )


def _sustain(run: Run, subject: Subject, x: str, plan: Plan, warmup: float) -> None:
    assert isinstance(subject, Firewall | Masquerade)
    trial = run.translate(subject, plan, warmup=warmup, seconds=warmup + run.effort.sustain)
    run.record(
        "nat", subject.name, x, per_cpu=trial.per_cpu_second, **costs(trial), sessions=subject.sessions()
    )


def classbench(run: Run) -> None:
    """Packets for each CPU second against ClassBench's fw1_10k, from $P4PF_CORPUS/classbench."""
    path = Path(os.environ.get("P4PF_CORPUS", ""), "classbench", "fw1_10k")
    if not path.is_file():
        run.note("ClassBench is skipped: $P4PF_CORPUS/classbench/fw1_10k does not exist.")
        return
    rules = rulesets.classbench(path)
    plan = rulesets.aimed_at(rules)
    with run.subjects(*_CLASSIFIERS, bed=Bed.PLAIN) as subjects:
        for subject in subjects:
            if subject.name != "bmv2-bare":
                run.load(subject, rules)
        for _ in range(run.effort.rounds):
            for subject in subjects:
                trial = run.saturate(subject, plan, **_counted(run), grace=CONTROLLER_GRACE)
                _record(run, "classbench", subject, path.name, trial)
