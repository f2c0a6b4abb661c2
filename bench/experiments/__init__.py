"""The experiments by name. Those that the targets rest on come first."""

from collections.abc import Callable

from p4pf.bench.experiments import controls, linux, loads, sizing, stages, stateful, stateless
from p4pf.bench.run import Run

AGAINST_LINUX: dict[str, Callable[[Run], None]] = {
    "nat-flows": linux.nat_flows,
    "nat-stream": linux.nat_stream,
    "nat": linux.nat,
    "classbench": linux.classbench,
}
EXPERIMENTS: dict[str, Callable[[Run], None]] = {
    **AGAINST_LINUX,
    "loads": loads.loads,
    "load-scale": loads.load_scale,
    "tester": stateless.tester,
    "rules": stateless.rules,
    "states": stateful.states,
    "burst": stateful.burst,
    "listing": stateful.listing,
    "sizing": sizing.sizing,
    "idle": stateful.idle,
    "endurance": stateful.endurance,
    "controls": controls.controls,
    "stages": stages.stages,
    "rule-curve": stateless.rule_curve,
    "early-accept": stateless.early_accept,
    "offered-load": stateless.offered_load,
    "frames": stateful.frames,
    "skip-steps": stateless.skip_steps,
}
