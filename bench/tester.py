"""Runs the generator against a subject, and accounts for the CPU time that the subject took."""

import json
import os
import random
import subprocess
import weakref
from dataclasses import dataclass
from pathlib import Path
from subprocess import PIPE
from typing import Any

from p4pf.bench import programs, wiring
from p4pf.bench.subjects import Subject
from p4pf.bench.traffic import Plan
from p4pf.common.errors import SetupError

KEEPS_UP = 0.97
"""The share of the offered rate that must be delivered. Without this, a deep queue would pass for speed."""


@dataclass(frozen=True)
class Trial:
    offered: float  # 0 in a closed loop
    sent: int
    received: int
    measured: int  # of those received, after the warm-up
    translated: int  # of those received, from the uplink's address
    flows: int
    strays: int  # duplicates, and packets of an earlier trial
    overruns: int  # lost in the tester's own ring
    flood_sent: int
    flood_measured: int
    send_seconds: float
    seconds: float  # from the end of the warm-up to the last arrival
    mean_us: float
    p50_us: float
    p99_us: float
    p999_us: float
    tester_cpu: float  # these four after the warm-up too
    switch_cpu: float  # all that the switch's core did, interrupts included
    controller_cpu: float
    machine_cpu: float  # all that every core did
    switch_speed: float = 0  # of the two cores, in the units of native/gauge.h, if asked for
    controller_speed: float = 0

    @property
    def rate(self) -> float:
        return self.measured / self.seconds if self.seconds > 0 else 0.0

    @property
    def per_cpu_second(self) -> float:
        return self.measured / self.machine_cpu

    @property
    def loss(self) -> float:
        return 1 - self.received / self.sent if self.sent else 0.0

    @property
    def lossless(self) -> bool:
        return self.received == self.sent and self.rate >= KEEPS_UP * self.offered

    @property
    def tester_limited(self) -> bool:
        """Whether the tester fell behind its schedule, or lost packets itself."""
        return self.overruns > 0 or self.sent < KEEPS_UP * self.offered * self.send_seconds

    def microseconds_each(self, cpu: float) -> float:
        return cpu / max(self.measured + self.flood_measured, 1) * 1e6


class Tester:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._generator = programs.build("generator", folder)
        self._files: weakref.WeakKeyDictionary[Plan, Path] = weakref.WeakKeyDictionary()
        self._random = random.Random(0)

    def _file(self, plan: Plan) -> Path:
        if plan not in self._files:
            self._files[plan] = self._folder / f"plan-{self._random.getrandbits(48):x}"
            self._files[plan].write_bytes(plan.encode())
        return self._files[plan]

    def play(self, subject: Subject, plan: Plan, **options: float) -> Trial:
        """The options are the generator's. Without `rate`, the subject sets the pace."""
        options = {"window": subject.window, "serial": self._random.getrandbits(32), **options}
        # Unsteered, the generator never leaves its core, so with a priority it would starve the rest.
        options["urgent"] = int(subject.bed is wiring.Bed.STEERED)
        size = len(plan.flows)
        if plan.fresh:
            options |= {"fresh": size, "first_flow": subject.flows_used // size * size}
        else:
            # A short trial on a slow subject gets through few of the flows, so the next goes on from there.
            options.setdefault("first_flow", subject.flows_replayed)
        command = [str(self._generator), str(self._file(plan)), *wiring.TESTER_DEVICES]
        command += [f"{name}={value}" for name, value in options.items()]
        with subject.entered():
            figures = _run(command, subject)
        trial = Trial(options.get("rate", 0), **figures)
        if plan.fresh:
            subject.flows_used += trial.flows + size
        else:
            subject.flows_replayed += trial.flows
        return trial


def _usage(subject: Subject) -> dict[str, float]:
    return {
        "machine_cpu": wiring.busy_seconds(),
        "switch_cpu": wiring.busy_seconds(subject.cores.switch),
        "controller_cpu": wiring.cpu_seconds(subject.controller_pid) if subject.controller_pid else 0.0,
    }


def _run(command: list[str], subject: Subject) -> dict[str, Any]:
    """The generator inherits this thread's core."""
    cores, figures, before = os.sched_getaffinity(0), {}, _usage(subject)
    os.sched_setaffinity(0, {subject.cores.tester})
    try:
        with subprocess.Popen(command, stdout=PIPE, stderr=PIPE, text=True) as generator:
            for line in generator.stdout or ():
                now = _usage(subject)
                if line.strip():
                    figures = json.loads(line)
                    figures |= {name: now[name] - before[name] for name in now}
                before = now
            complaint = generator.communicate()[1]
    finally:
        os.sched_setaffinity(0, cores)
    if generator.returncode != 0:
        raise SetupError(f"the traffic generator failed: {complaint.strip()}")
    return figures
