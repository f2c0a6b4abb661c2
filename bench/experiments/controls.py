"""What each P4 control costs on BMv2, in one program or in two."""

import contextlib
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from p4pf.bench import rulesets, traffic, wiring
from p4pf.bench.experiments.stateful import ACTIVE
from p4pf.bench.experiments.stateless import FEW, random_ports
from p4pf.bench.run import CONTROLLER_GRACE, Run
from p4pf.bench.stopwatch import Marked, Stopwatch
from p4pf.bench.subjects import BMV2, Firewall
from p4pf.bench.traffic import TCP, UDP, Plan
from p4pf.controller.switch.pipeline import Pipeline
from p4pf.controller.switch.variants import with_program

OWN_TIME = "us in "
"""Before a control's name, the key of its time in a sample."""


class _Timed(NamedTuple):
    name: str
    firewall: Firewall
    marked: Marked
    stopwatch: Stopwatch


def _programs(run: Run) -> dict[str, Pipeline]:
    first = {"baseline": run.baseline} if run.baseline else {"built-in": Pipeline.builtin()}
    return first | ({"variant": run.setup.pipeline} if run.setup.pipeline else {})


@contextlib.contextmanager
def _timed(run: Run, name: str, pipeline: Pipeline) -> Iterator[_Timed]:
    marked = Marked(pipeline.program)
    stopwatch = Stopwatch(Path(tempfile.mkdtemp(dir=run.folder), "laps"))
    program = with_program(pipeline, marked.program)
    setup = replace(run.setup, pipeline=program, environment=stopwatch.environment)
    with run.firewall(BMV2, Firewall.conf, setup) as firewall:
        yield _Timed(name, firewall, marked, stopwatch)


def controls(run: Run) -> None:
    """BMv2's time in each P4 control. With --pipeline, that program's beside ours."""
    if not run.available(BMV2):
        run.note("The time in each control is skipped: it is measured on BMv2.")
        return
    works = (
        (f"{FEW} rules, no state", rulesets.paper_rules(FEW).pf(), None, random_ports()),
        (
            "Established TCP",
            rulesets.stateful(),
            traffic.openings(ACTIVE, TCP),
            traffic.established(ACTIVE, TCP),
        ),
        ("New UDP flow, NAT", rulesets.stateful(rules=FEW, nat=True), None, traffic.first_packets(UDP)),
    )
    with contextlib.ExitStack() as stack:
        everyone = [stack.enter_context(_timed(run, *each)) for each in _programs(run).items()]
        for work, conf, openings, plan in works:
            for each in everyone:
                run.turn(each.firewall)
                each.firewall.load_text(conf)
                if openings:
                    run.open_flows(each.firewall, openings)
                run.settle(each.firewall)
            for _ in range(run.effort.rounds):
                for each in everyone:
                    _measure(run, each, work, plan)


def _measure(run: Run, timed: _Timed, work: str, plan: Plan) -> None:
    pid = timed.firewall.switch_pid
    assert pid is not None
    timed.stopwatch.clear()
    before = wiring.cpu_seconds(pid)
    trial = run.saturate(timed.firewall, plan, seconds=2 * run.effort.trial, grace=CONTROLLER_GRACE)
    whole = (wiring.cpu_seconds(pid) - before) / trial.sent * 1e6
    if trial.loss > 0.01:
        run.note(f"The {timed.name} program dropped some of the traffic of `{work}`.")
    reading = timed.marked.read(timed.stopwatch.laps())
    own = {OWN_TIME + control: time for control, time in reading.controls.items()}
    sums = {"whole_us": whole - reading.marks, "program_us": sum(own.values()), "marks_us": reading.marks}
    run.record("controls", timed.name, work, **sums, **own)
