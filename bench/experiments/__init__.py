"""The experiments by name. Those that the targets rest on come first."""

from collections.abc import Callable

from p4pf.bench.experiments import sizing, stages, stateful, stateless
from p4pf.bench.run import Run

EXPERIMENTS: dict[str, Callable[[Run], None]] = {
    "tester": stateless.tester,
    "rules": stateless.rules,
    "classbench": stateless.classbench,
    "states": stateful.states,
    "burst": stateful.burst,
    "nat": stateful.nat,
    "listing": stateful.listing,
    "sizing": sizing.sizing,
    "idle": stateful.idle,
    "endurance": stateful.endurance,
    "stages": stages.stages,
    "rule-curve": stateless.rule_curve,
    "port-rules": stateless.port_rules,
    "early-accept": stateless.early_accept,
    "offered-load": stateless.offered_load,
    "frames": stateful.frames,
    "session-rules": stateful.session_rules,
    "skip-steps": stateless.skip_steps,
}
