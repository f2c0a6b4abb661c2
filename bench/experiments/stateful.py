"""Experiments with state: established flows, frame sizes, idle sessions, bursts, memory, and listings."""

import resource
import time
from ipaddress import IPv4Address

from p4pf.bench import rulesets, traffic, wiring
from p4pf.bench.experiments.stateless import sweep_load
from p4pf.bench.rulesets import SHORT_TIMEOUT
from p4pf.bench.run import CONTROLLER_GRACE, Run, costs
from p4pf.bench.search import highest_passing
from p4pf.bench.subjects import BMV2, ENGINE, KERNEL, STATES_PER_SESSION, Firewall, Subject
from p4pf.bench.tester import Trial
from p4pf.bench.traffic import TCP, UDP, Plan
from p4pf.common.errors import SetupError

FLOWS = 20_000
ACTIVE = 1000
MOST_IDLE = {KERNEL: 500_000, ENGINE: 500_000, BMV2: 100_000}
FRAME_SIZES = (64, 256, 512, 1024, 1518)
LISTED = 50_000
IN_A_ROW = 10_000_000
MOST_STATES = 1_000_000


def _keeps_state(subject: Subject) -> bool:
    return isinstance(subject, Firewall) or subject.name == "conntrack"


def states(run: Run) -> None:
    """Lossless rate with 1 to 25,000 established TCP flows, and offered load with 20,000."""
    counts = (1, 100, 1000, 5000, FLOWS, 25_000) if run.effort.thorough else (1, 1000, FLOWS, 25_000)
    openings = traffic.openings(counts[-1], TCP)
    names = "relay", ENGINE, KERNEL, "conntrack", BMV2, "bmv2-bare"
    with run.subjects(*names, conf=rulesets.stateful()) as subjects:
        stateful = [subject for subject in subjects if _keeps_state(subject)]
        for opened, count in zip((0, *counts), counts, strict=False):
            for subject in stateful:
                run.open_flows(subject, openings, opened, count)
            plan = traffic.established(count, TCP)
            for _ in range(run.effort.repeats if count == FLOWS else run.effort.curve_repeats):
                for subject in subjects if count == FLOWS else stateful:
                    run.measure("states", subject, count, plan)
            if count == FLOWS:
                sweep_load(run, "offered-states", stateful, plan)


def frames(run: Run) -> None:
    """Lossless rate against frame size, for established TCP and UDP flows."""
    with run.subjects(*run.firewalls, "router", "relay", "bmv2-bare", conf=rulesets.stateful()) as subjects:
        for case, proto in ("frames-udp", UDP), ("frames-tcp", TCP):
            stateful = [subject for subject in subjects if _keeps_state(subject)]
            for subject in stateful:
                run.open_flows(subject, traffic.openings(ACTIVE, proto))
            for _ in range(run.effort.curve_repeats):
                for size in FRAME_SIZES[:: 1 if run.effort.thorough else 2]:
                    for subject in subjects if proto == UDP else stateful:
                        run.measure(case, subject, size, traffic.established(ACTIVE, proto, size))


def idle(run: Run) -> None:
    """Lossless rate and memory with up to 500,000 idle sessions (100,000 on BMv2), and with none."""
    plan, conf = traffic.established(ACTIVE, UDP), rulesets.stateful()
    for name in run.firewalls:
        most = round(MOST_IDLE[name] * run.effort.idle_share)
        with run.firewall(name, conf) as empty, run.firewall(name, conf) as full:
            for firewall in (empty, full):
                run.open_flows(firewall, traffic.openings(ACTIVE, UDP))
            for wanted in (most // 5, most * 3 // 5, most) if run.effort.thorough else (most,):
                _fill(run, full, ACTIVE + wanted)
                memory = sum(wiring.memory(pid, peak=True) for pid in full.pids)
                run.record("memory", name, wanted, megabytes=memory / 1e6, sessions=full.sessions() - ACTIVE)
                for _ in range(run.effort.repeats if wanted == most else run.effort.curve_repeats):
                    run.measure("idle", full, wanted, plan)
                    if wanted == most:
                        run.measure("idle", empty, 0, plan)


def _fill(run: Run, firewall: Firewall, sessions: int) -> None:
    run.turn(firewall)
    plan = traffic.first_packets(UDP)
    for _ in range(5):
        if (missing := sessions - firewall.sessions()) > 0:
            run.say(f"  opening {missing:,} sessions on {firewall.name}")
            run.play(firewall, plan, flows=missing, seconds=600, grace=CONTROLLER_GRACE)
    if (opened := firewall.sessions()) < sessions:
        raise SetupError(f"{firewall.name} holds only {opened:,} of {sessions:,} sessions")


def burst(run: Run) -> None:
    """A burst of 20,000 new UDP flows into an empty firewall, beside as many packets of established flows."""
    for name in run.firewalls:
        for _ in range(run.effort.slow_repeats):
            _burst_once(run, name)


def _burst_once(run: Run, name: str) -> None:
    plan = Plan(traffic.flows(FLOWS, UDP), [traffic.udp_flow(1, traffic.FRAME)])
    # Enough streams that a lost packet holds up no other flow.
    whole = {"flows": FLOWS, "seconds": 600, "streams": 4096, "grace": CONTROLLER_GRACE}
    conf = rulesets.stateful()

    def lossless(rate: float) -> bool:
        with run.firewall(name, conf) as fresh:
            run.settle(fresh)
            trials[rate] = run.play(fresh, plan, rate=rate, **whole)
        return trials[rate].received == FLOWS

    with run.firewall(name, conf) as firewall:
        run.settle(firewall)
        new = run.saturate(firewall, plan, **whole)
        punts = sum(each["sent"] + each["refused"] for each in firewall.info()["punts"].values())
        # A flow's second packet changes its timeout, which is more work. Later ones don't.
        for _ in range(2 if new.loss else 1):
            run.open_flows(firewall, plan)
        old = run.saturate(firewall, plan, **whole)
    trials: dict[float, Trial] = {0.0: new}
    # Each trial needs a new firewall, hence the coarse search.
    clean = highest_passing(lossless, new.rate / 2, resolution=0.3, trials=4) if new.loss else 0.0
    best = trials[clean].rate if trials[clean].received == FLOWS else 0.0
    run.record("burst", name, "new", lossless=best, **costs(new), punts=punts)
    run.record("burst", name, "established", lossless=0 if old.loss else old.rate, **costs(old))


def listing(run: Run) -> None:
    """Time to list 100,000 states of NAT sessions, to kill one host's, and to kill a network with all."""
    count = round(LISTED * run.effort.idle_share)
    plan = traffic.established(count, UDP)
    # With the sessions that each must list, and leave.
    commands = {
        "-ss": (["-ss"], count, count),
        "-k host": (["-k", str(IPv4Address(plan.flows[0].src))], 0, count - 1),
        "-k network": (["-k", "10.0.0.0/8"], 0, 0),
    }
    for name in run.firewalls:
        with run.firewall(name, rulesets.stateful(nat=True)) as firewall:
            for _ in range(run.effort.slow_repeats):
                run.open_flows(firewall, plan)
                for x, (arguments, *expected) in commands.items():
                    before, began = _cpu_seconds(firewall), time.monotonic()
                    output = firewall.pfctl(*arguments)
                    seconds = time.monotonic() - began
                    switch, cpu = (new - old for new, old in zip(_cpu_seconds(firewall), before, strict=True))
                    listed, left = output.count(b" udp ") // STATES_PER_SESSION, firewall.sessions()
                    if [listed, left] != expected:
                        raise SetupError(f"{x} on {name} listed {listed:,} and left {left:,} of {count:,}")
                    run.record(
                        "listing", name, x, cpu=cpu, switch_cpu=switch, seconds=seconds, sessions=count
                    )


def _cpu_seconds(firewall: Firewall) -> tuple[float, float]:
    """The switch's, and the controller's together with that of every command that has ended."""
    switch, controller = map(wiring.cpu_seconds, firewall.pids)
    commands = resource.getrusage(resource.RUSAGE_CHILDREN)
    return switch, controller + commands.ru_utime + commands.ru_stime


def endurance(run: Run) -> None:
    """Memory over ten million NAT flows in a row, and with a million states. BMv2 is too slow for it."""
    plan, step = traffic.first_packets(UDP), round(IN_A_ROW * run.effort.idle_share / 10)
    limit = round(MOST_STATES * run.effort.idle_share)
    for name in run.available(KERNEL, ENGINE):
        with run.firewall(name, rulesets.stateful(SHORT_TIMEOUT, nat=True)) as firewall:
            for done in range(step, 11 * step, step):
                trial = run.translate(firewall, plan, flows=step, seconds=600)
                figures = {**_megabytes(firewall), "sessions": firewall.sessions(), "loss": trial.loss}
                run.record("endurance", name, done, **figures)
        with run.firewall(name, rulesets.stateful(nat=True, limit=limit)) as firewall:
            run.settle(firewall)
            empty = _megabytes(firewall)
            _fill(run, firewall, limit // STATES_PER_SESSION)
            full = _megabytes(firewall)
            run.record("capacity", name, 0, **empty)
            each = (sum(full.values()) - sum(empty.values())) * 1e6 / limit
            run.record("capacity", name, limit, **full, bytes_each=each)


def _megabytes(firewall: Firewall) -> dict[str, float]:
    switch, controller = (wiring.memory(pid) / 1e6 for pid in firewall.pids)
    return {"switch_mb": switch, "controller_mb": controller}
