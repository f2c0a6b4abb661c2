"""Experiments with state: established flows, frame sizes, idle sessions, and new sessions."""

from p4pf.bench import rulesets, traffic, wiring
from p4pf.bench.backpressure import backpressure
from p4pf.bench.experiments.stateless import sweep_load
from p4pf.bench.run import CONTROLLER_GRACE, Run, costs
from p4pf.bench.search import highest_passing
from p4pf.bench.subjects import BMV2, ENGINE, Firewall, PeerProgram, Subject
from p4pf.bench.tester import Trial
from p4pf.bench.traffic import TCP, UDP, Plan
from p4pf.common.errors import SetupError
from p4pf.compiler.entries import Entry

FLOWS = 20_000
ACTIVE = 1000
MOST_IDLE = {ENGINE: 500_000, BMV2: 100_000}
FRAME_SIZES = (64, 256, 512, 1024, 1518)
SHORT_TIMEOUT = 1
_STATES_PER_SESSION = 2


def _keeps_state(subject: Subject) -> bool:
    return isinstance(subject, Firewall) or subject.name == "conntrack"


def states(run: Run) -> None:
    """Lossless rate with 1 to 25,000 established TCP flows, and offered load with 20,000."""
    counts = (1, 100, 1000, 5000, FLOWS, 25_000) if run.effort.thorough else (1, 1000, FLOWS, 25_000)
    openings = traffic.openings(counts[-1], TCP)
    with run.subjects("relay", ENGINE, "conntrack", BMV2, "bmv2-bare", conf=rulesets.stateful()) as subjects:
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
    with run.subjects(ENGINE, BMV2, "kernel", "relay", "bmv2-bare", conf=rulesets.stateful()) as subjects:
        for case, proto in ("frames-udp", UDP), ("frames-tcp", TCP):
            stateful = [subject for subject in subjects if _keeps_state(subject)]
            for subject in stateful:
                run.open_flows(subject, traffic.openings(ACTIVE, proto))
            for _ in range(run.effort.curve_repeats):
                for size in FRAME_SIZES[:: 1 if run.effort.thorough else 2]:
                    for subject in subjects if proto == UDP else stateful:
                        run.measure(case, subject, size, traffic.established(ACTIVE, proto, size))


def _sessions(firewall: Firewall) -> int:
    return int(firewall.info()["states"]["current"]) // _STATES_PER_SESSION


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
                memory = sum(map(wiring.peak_memory, full.pids))
                run.record("memory", name, wanted, megabytes=memory / 1e6, sessions=_sessions(full) - ACTIVE)
                for _ in range(run.effort.repeats if wanted == most else run.effort.curve_repeats):
                    run.measure("idle", full, wanted, plan)
                    if wanted == most:
                        run.measure("idle", empty, 0, plan)


def _fill(run: Run, firewall: Firewall, sessions: int) -> None:
    run.turn(firewall)
    plan = traffic.first_packets(UDP)
    for _ in range(5):
        if (missing := sessions - _sessions(firewall)) > 0:
            run.say(f"  opening {missing:,} sessions on {firewall.name}")
            with backpressure(firewall.sessions_known) as permit:
                run.play(firewall, plan, flows=missing, seconds=600, grace=CONTROLLER_GRACE, permit=permit)
    run.settle(firewall)
    if (opened := _sessions(firewall)) < sessions:
        raise SetupError(f"{firewall.name} holds only {opened:,} of {sessions:,} sessions")


def burst(run: Run) -> None:
    """A burst of 20,000 new UDP flows into an empty firewall, beside as many packets of established flows."""
    for name in run.firewalls:
        for _ in range(run.effort.slow_repeats):
            _burst_once(run, name)


def _burst_once(run: Run, name: str) -> None:
    plan = Plan(traffic.flows(FLOWS, UDP), [traffic.udp_flow(1, traffic.FRAME)])
    # Enough streams that a packet which waits for the controller holds up no other flow.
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
        # A flow's second packet changes its timeout, which the controller hears of. Later ones don't.
        for _ in range(2 if new.loss else 1):
            run.open_flows(firewall, plan)
        old = run.saturate(firewall, plan, **whole)
    trials: dict[float, Trial] = {0.0: new}
    # Each trial needs a new firewall, hence the coarse search.
    clean = highest_passing(lossless, new.rate / 2, resolution=0.3, trials=4) if new.loss else 0.0
    best = trials[clean].rate if trials[clean].received == FLOWS else 0.0
    run.record("burst", name, "new", lossless=best, **costs(new), punts=punts)
    run.record("burst", name, "established", lossless=0 if old.loss else old.rate, **costs(old))


def nat(run: Run) -> None:
    """New NAT sessions a second, with old ones expiring as fast, and BMv2's batched entry writes a second."""
    plan, conf = traffic.first_packets(UDP), rulesets.stateful(2 * SHORT_TIMEOUT, nat=True)
    entries = [
        Entry("flows", (*flow[:2], UDP, *flow[2:4]), "forward", (2,)) for flow in traffic.flows(10_000, UDP)
    ]
    warmup, seconds = 2 * run.effort.warmup, 2 * run.effort.warmup + run.effort.sustain
    with run.subjects(ENGINE, BMV2, "bmv2-exact", conf=conf) as subjects:
        for _ in range(run.effort.slow_repeats):
            for subject in subjects:
                run.turn(subject)
                if isinstance(subject, PeerProgram):
                    run.record(
                        "writes", subject.name, len(entries), rate=len(entries) / subject.write(entries)
                    )
                    continue
                assert isinstance(subject, Firewall)
                trial = run.saturate(subject, plan, warmup=warmup, seconds=seconds, grace=CONTROLLER_GRACE)
                run.record("nat", subject.name, "udp", **costs(trial), sessions=_sessions(subject))
                run.settle(subject)


def session_rules(run: Run) -> None:
    """New UDP sessions a second against the number of rules."""
    plan = traffic.first_packets(UDP)
    for name in run.firewalls:
        with run.firewall(name, rulesets.stateful(SHORT_TIMEOUT)) as firewall:
            for count in (1, 100, 1000, 10_000) if run.effort.thorough else (1, 1000):
                firewall.load_text(rulesets.stateful(SHORT_TIMEOUT, count))
                for _ in range(run.effort.curve_repeats):
                    run.record("session-rules", name, count, **costs(run.sustain(firewall, plan)))
                    run.settle(firewall)
