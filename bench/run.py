"""What experiments are written with: subjects that take turns, the standard measurements, and the record."""

import contextlib
import os
import signal
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from p4pf.bench import wiring
from p4pf.bench.results import Results
from p4pf.bench.rulesets import Rules
from p4pf.bench.search import highest_passing
from p4pf.bench.subjects import FIREWALLS, KINDS, SWITCHES, TOOLS, Firewall, Setup, Subject
from p4pf.bench.tester import Tester, Trial
from p4pf.bench.traffic import Plan
from p4pf.bench.wiring import Bed
from p4pf.common.errors import SetupError
from p4pf.common.tools import find_tool
from p4pf.controller.switch.pipeline import Pipeline
from p4pf.topo.switch import available_targets

CONTROLLER_GRACE = 1.0
"""Seconds to wait for a packet that may have gone to the controller."""
_SUSTAIN = 2.45
"""Seconds in which short-lived sessions are all replaced, twice over."""
_SETTLE_STEP, _SETTLED_SHARE, _SETTLE_LIMIT = 0.1, 0.08, 60


@dataclass(frozen=True)
class Effort:
    trial: float  # seconds of one trial at a fixed rate
    repeats: int  # of what the targets rest on
    slow_repeats: int  # of those among them that take many seconds each time
    curve_repeats: int  # of the other points
    resolution: float  # of the search
    warmup: float  # seconds before a rate with new sessions counts, longer than those sessions last
    sustain: float  # seconds for which it then counts
    idle_share: float  # of the sessions and flows in `idle`, `listing` and `endurance`
    counted: float  # seconds of a trial that counts every core's time, which Linux gives in hundredths
    rounds: int  # of those trials
    load_share: float = 1  # of the rules and addresses in `loads` and `load-scale`
    thorough: bool = False  # adds slow points that no target rests on


EFFORTS = {
    "smoke": Effort(0.05, 1, 1, 1, 0.3, 0.1, 0.1, 0.002, 0.2, 1, load_share=0.03),
    "quick": Effort(0.1, 3, 1, 1, 0.04, 1.25, _SUSTAIN, 0.1, 1, 7),
    "long": Effort(0.2, 9, 5, 2, 0.02, 1.25, 2 * _SUSTAIN, 1.0, 2, 15, thorough=True),
}


class Run:
    """Only the subject under test runs: the processes of the others are stopped until their turn."""

    def __init__(
        self,
        effort: Effort,
        targets: Sequence[str],
        folder: Path,
        results: Results,
        setup: Setup | None = None,
        baseline: Pipeline | None = None,
    ) -> None:
        """`baseline` is what `controls` compares the setup's program with, if not the built-in one."""
        self.setup, self.baseline = setup or Setup(), baseline
        self.effort, self.results, self.folder = effort, results, folder
        self.targets, self._startable = targets, available_targets()
        self.cores = wiring.Cores.choose()
        self.experiment = ""
        self.on_record: Callable[[], None] = lambda: None
        self._tester = Tester(folder)
        self._active: Subject | None = None
        self._began = time.monotonic()

    # The record

    def say(self, text: str) -> None:
        minutes, seconds = divmod(int(time.monotonic() - self._began), 60)
        print(f"{minutes:2}:{seconds:02} {text}", file=sys.stderr, flush=True)

    def note(self, text: str) -> None:
        """The first experiment to say it gives its name, so that running that again removes the note."""
        if not any(each.endswith(text) for each in self.results.notes):
            self.remark(text)

    def remark(self, text: str) -> None:
        """A note that belongs to this experiment, whatever others have said."""
        self.results.notes.append(f"{self.experiment}: {text}")
        self.say(text)

    def record(self, case: str, subject: str, x: float | str, **figures: float) -> None:
        figures = {name: float(f"{value:.5g}") for name, value in figures.items()}
        where = {"experiment": self.experiment, "case": case, "subject": subject, "x": x}
        self.results.samples.append({**where, "load": round(os.getloadavg()[0], 2), **figures})
        shown = " ".join(f"{name}={value:g}" for name, value in list(figures.items())[:5])
        self.say(f"  {case} {x} {subject}: {shown}")
        self.on_record()

    # Subjects

    def available(self, *names: str) -> list[str]:
        return [name for name in names if self._can_run(name)]

    @property
    def firewalls(self) -> list[str]:
        return self.available(*FIREWALLS)

    def _can_run(self, name: str) -> bool:
        if target := SWITCHES.get(name):
            if target in self.targets and target not in self._startable:
                self.note(f"Everything on the target {target} is skipped: this machine can't run it.")
            return target in self.targets and target in self._startable
        return name not in TOOLS or self.has_tool(TOOLS[name], name)

    def has_tool(self, tool: str, user: str) -> bool:
        try:
            return bool(find_tool(tool))
        except SetupError:
            self.note(f"{user} is skipped: {tool} is not installed.")
            return False

    @contextlib.contextmanager
    def subject(
        self, name: str, conf: str | None = None, bed: Bed = Bed.STEERED, setup: Setup | None = None
    ) -> Iterator[Subject]:
        subject = KINDS[name](name, self.cores, self.folder, bed, setup or self.setup)
        if conf is not None and isinstance(subject, Firewall):
            subject.conf = conf
        try:
            self.turn(subject)
            subject.start()
            yield subject
        finally:
            self.turn(subject)
            self._active = None
            subject.stop()

    @contextlib.contextmanager
    def subjects(
        self, *names: str, conf: str | None = None, bed: Bed = Bed.STEERED
    ) -> Iterator[list[Subject]]:
        with contextlib.ExitStack() as stack:
            yield [stack.enter_context(self.subject(name, conf, bed)) for name in self.available(*names)]

    @contextlib.contextmanager
    def firewall(self, name: str, conf: str, setup: Setup | None = None) -> Iterator[Firewall]:
        with self.subject(name, conf, setup=setup) as subject:
            assert isinstance(subject, Firewall)
            yield subject

    def turn(self, subject: Subject) -> None:
        if subject is not self._active:
            _signal(reversed(self._active.pids) if self._active else (), signal.SIGSTOP)
            _signal(subject.pids, signal.SIGCONT)
            self._active = subject

    def settle(self, subject: Subject, after: float = 0) -> None:
        """Waits until the controller is idle."""
        self.turn(subject)
        time.sleep(after)
        deadline = time.monotonic() + _SETTLE_LIMIT
        while subject.controller_pid and time.monotonic() < deadline:
            before = wiring.cpu_seconds(subject.controller_pid)
            time.sleep(_SETTLE_STEP)
            if wiring.cpu_seconds(subject.controller_pid) - before < _SETTLED_SHARE * _SETTLE_STEP:
                return

    # Measurements

    @property
    def gauged(self) -> dict[str, Any]:
        """Options for a trial that is to report the cores' speeds."""
        return {"switch_core": self.cores.switch, "controller_core": self.cores.controller}

    def play(self, subject: Subject, plan: Plan, **options: float) -> Trial:
        self.turn(subject)
        options = {"seconds": self.effort.trial, "grace": 0.05, **options}
        return self._tester.play(subject, plan, **options)

    def open_flows(self, subject: Subject, plan: Plan, first: int = 0, last: int | None = None) -> None:
        """Plays some of the plan's flows to their end."""
        count = (len(plan.flows) if last is None else last) - first
        trial = self.play(
            subject, plan, first_flow=first, flows=count, seconds=600, streams=128, grace=5 * CONTROLLER_GRACE
        )
        if trial.received != trial.sent:
            self.note(
                f"{subject.name} lost {trial.sent - trial.received} packets while opening {count} flows."
            )
        self.settle(subject)

    def saturate(self, subject: Subject, plan: Plan, **options: float) -> Trial:
        """A closed loop, which keeps the subject busy without overrunning it."""
        trial = self.play(subject, plan, **options)
        if not trial.measured:
            raise SetupError(f"{subject.name} forwarded nothing of {trial.sent} packets")
        return trial

    def translate(self, subject: Subject, plan: Plan, **options: float) -> Trial:
        """The same, where every packet must leave from the uplink's address."""
        trial = self.saturate(subject, plan, grace=CONTROLLER_GRACE, **options)
        if trial.translated != trial.received:
            raise SetupError(
                f"{subject.name} translated only {trial.translated:,} of {trial.received:,} packets"
            )
        return trial

    def load(self, subject: Subject, rules: Rules) -> None:
        self.turn(subject)
        subject.load(rules)
        self.settle(subject)

    def measure(self, case: str, subject: Subject, x: float | str, plan: Plan) -> None:
        """Records the closed-loop rate with its CPU time, and the highest lossless rate."""
        peak = self.saturate(subject, plan)
        trials: dict[float, Trial] = {}

        def passes(rate: float) -> bool:
            trials[rate] = self.play(subject, plan, rate=rate)
            return trials[rate].lossless

        lossless = highest_passing(passes, peak.rate * 0.98, self.effort.resolution)
        above = min((rate for rate in trials if rate > lossless), default=None)
        latency = {"p50_us": trials[lossless].p50_us, "p99_us": trials[lossless].p99_us} if lossless else {}
        limited = above is not None and trials[above].tester_limited
        self.record(
            case, subject.name, x, lossless=lossless, **costs(peak), **latency, tester_limited=limited
        )

    def sustain(self, firewall: Firewall, plan: Plan, brief: bool = False, **options: float) -> Trial:
        """A closed loop of new flows, which expire as they start."""
        warmup, counted = self.effort.warmup, self.effort.sustain / (3 if brief else 1)
        options |= {"warmup": warmup, "seconds": warmup + counted, "grace": CONTROLLER_GRACE}
        self.turn(firewall)
        return self.saturate(firewall, plan, **options)


def costs(trial: Trial) -> dict[str, float]:
    speeds = {"switch_speed": trial.switch_speed, "controller_speed": trial.controller_speed}
    return {
        "rate": trial.rate,
        "switch_us": trial.microseconds_each(trial.switch_cpu),
        "controller_us": trial.microseconds_each(trial.controller_cpu),
        "loss": trial.loss,
        "tester_us": trial.microseconds_each(trial.tester_cpu),
        **(speeds if all(speeds.values()) else {}),
    }


def _signal(pids: Iterable[int], number: int) -> None:
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)
