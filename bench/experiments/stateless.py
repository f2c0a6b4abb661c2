"""Experiments without state: the tester itself, rule counts, offered load, early accept and skip steps."""

import time

from p4pf.bench import traffic, wiring
from p4pf.bench.rulesets import paper_rules
from p4pf.bench.run import Run, costs
from p4pf.bench.subjects import BMV2, ENGINE, KERNEL, Firewall, Subject
from p4pf.bench.traffic import TCP, Plan
from p4pf.compiler.evaluator import Configuration, Descriptor, Registry, evaluate
from p4pf.compiler.load import load_ruleset
from p4pf.compiler.network_file import parse_network
from p4pf.compiler.rules import Direction

FEW, MANY = 100, 10_000
FILTERS = (KERNEL, ENGINE, "iptables", "nftables", "nftables-set", "bmv2-ternary", BMV2)
"""In the order of their turns: those that a target compares are neighbors."""
OFFERED_SHARES = (0.2, 0.5, 0.8, 0.95, 1.1, 1.3, 1.6)


def random_ports(size: int = traffic.FRAME) -> Plan:
    return traffic.established(50_000, TCP, size)


def tester(run: Run) -> None:
    """The tester on a bare cable, and the peers that filter nothing."""
    plan = random_ports()
    with run.subjects("cable", "router", "relay", "bmv2-bare") as subjects:
        for _ in range(run.effort.repeats):
            for subject in subjects:
                run.measure("unfiltered", subject, traffic.FRAME, plan)


def rules(run: Run) -> None:
    """Lossless rate with 100 and 10,000 rules."""
    plan, few, many = random_ports(), paper_rules(FEW), paper_rules(MANY)
    with (
        run.subjects(*FILTERS) as subjects,
        run.subjects(*run.firewalls, conf=few.pf()) as baselines,
        run.subjects("bmv2-bare") as unfiltered,
    ):
        for done in range(run.effort.slow_repeats):
            for subject in subjects:
                if done:
                    # Or the first load would be timed for removing the last one's rules.
                    run.turn(subject)
                    subject.load(paper_rules(1))
                run.load(subject, few)
                if not isinstance(subject, Firewall):
                    run.measure("rules", subject, FEW, plan)
                run.load(subject, many)
        for _ in range(run.effort.repeats):
            for subject in subjects:
                for baseline in (each for each in baselines if each.name == subject.name):
                    run.measure("rules", baseline, FEW, plan)
                run.measure("rules", subject, MANY, plan)
            for subject in unfiltered:
                run.measure("no-rules", subject, 0, plan)


def rule_curve(run: Run) -> None:
    """The same with 1, 10 and 1,000 rules."""
    plan = random_ports()
    with run.subjects(*FILTERS) as subjects:
        for count in (1, 10, 1000) if run.effort.thorough else (1, 1000):
            for subject in subjects:
                run.load(subject, paper_rules(count))
            for _ in range(run.effort.curve_repeats):
                for subject in subjects:
                    run.measure("rules", subject, count, plan)


def sweep_load(run: Run, case: str, subjects: list[Subject], plan: Plan) -> None:
    """Delivered rate, loss and latency, from a fifth of each subject's capacity to well past it."""
    capacities = [run.saturate(subject, plan).rate for subject in subjects]
    for _ in range(run.effort.curve_repeats):
        for share in OFFERED_SHARES[:: 1 if run.effort.thorough else 2]:
            for subject, capacity in zip(subjects, capacities, strict=True):
                trial = run.play(subject, plan, rate=share * capacity, seconds=3 * run.effort.trial)
                latency = {name: getattr(trial, name) for name in ("p50_us", "p99_us", "p999_us", "mean_us")}
                offered = trial.sent / trial.send_seconds if trial.send_seconds else 0
                run.record(
                    case, subject.name, share, offered=offered, rate=trial.rate, loss=trial.loss, **latency
                )


def offered_load(run: Run) -> None:
    """Throughput, latency and loss against offered load, with 100 rules and 256-byte frames."""
    with run.subjects(*FILTERS) as subjects:
        for subject in subjects:
            run.turn(subject)
            subject.load(paper_rules(FEW))
        sweep_load(run, "offered-rules", subjects, random_ports(256))


def early_accept(run: Run) -> None:
    """Throughput and CPU time against the probability of early accept, with 1,000 rules."""
    plan = random_ports()
    for name in run.firewalls:
        with run.firewall(name, paper_rules(1000).pf()) as firewall:
            for probability in (0.0, 0.95) + (0.5, 0.25, 0.75) * run.effort.thorough:
                if probability:
                    firewall.restart_controller(
                        ["--early-accept", "lan,wan", "--early-fixed", str(probability)]
                    )
                run.settle(firewall)
                for _ in range(run.effort.repeats):
                    run.record("early", name, probability, **costs(run.saturate(firewall, plan)))


def skip_steps(run: Run) -> None:
    """The controller's evaluator with and without skip steps."""
    network = parse_network(wiring.net_toml())
    lan = network.interface("lan")
    assert lan is not None
    packets = [
        Descriptor(Direction.IN, lan.id, 4, TCP, *flow[:4], traffic.ACK) for flow in traffic.flows(1000, TCP)
    ]
    for count in (10, 100, 1000, MANY):
        scattered = paper_rules(count).pf()
        for case, text in ("skip-scattered", scattered), ("skip-grouped", _grouped(scattered)):
            configuration = Configuration(network, Registry()).load(load_ruleset(text, network))
            evaluate(configuration, packets[0])
            for _ in range(run.effort.repeats):
                for skips in (True, False):
                    done, began = 0, time.process_time()
                    while (spent := time.process_time() - began) < run.effort.trial / 5 or not done:
                        for packet in packets[done % 1000 :][:10]:
                            evaluate(configuration, packet, skip_steps=skips)
                        done += 10
                    run.record(case, "skip steps" if skips else "every rule", count, rate=done / spent)


def _grouped(text: str) -> str:
    """The same rules as people order them: in four blocks, by direction and interface."""
    first, *lines = text.splitlines()
    blocks = ("in on wan", "out on wan", "out on lan", "in on lan")
    placed = (line.replace("block", f"block {blocks[4 * n // len(lines)]}") for n, line in enumerate(lines))
    return "\n".join([first, *placed, ""])
