"""Measure p4pf beside its peers, and write results.json, report.md and plots. Needs root.

With no names, every experiment runs. A name is an experiment, a row of the table of targets,
`linux`, for the first four experiments, or `profile`, for `controls` and `stages`.
"""

import argparse
import os
import shlex
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

from p4pf.bench import profile, report, targets
from p4pf.bench.experiments import AGAINST_LINUX, EXPERIMENTS
from p4pf.bench.results import Results
from p4pf.bench.run import EFFORTS, Run
from p4pf.bench.subjects import Setup
from p4pf.bench.suite import run_suite
from p4pf.common.errors import SetupError, reported
from p4pf.controller.switch.variants import load_pipeline
from p4pf.topo import bmv2_flags
from p4pf.topo.namespaces import isolated
from p4pf.topo.switch import TARGETS, choose_target

_ROWS = {target.name: [target.experiment] for target in targets.TARGETS}
_NAMES = _ROWS | {name: [name] for name in EXPERIMENTS} | {"linux": list(AGAINST_LINUX)}
_NAMES["profile"] = ["controls", "stages"]


def _parser() -> argparse.ArgumentParser:
    listing = "".join(f"  {name:14} {each.__doc__}\n" for name, each in EXPERIMENTS.items())
    parser = argparse.ArgumentParser(
        prog="python -m p4pf.bench",
        description=__doc__,
        epilog=f"experiments:\n{listing}\nrows:\n  {', '.join(_ROWS)}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME")
    add("--effort", choices=EFFORTS, default="quick", help="long repeats more, with longer trials")
    add(
        "--all-idle",
        action="store_true",
        help="idle, listing and endurance at full size, whatever the effort",
    )
    add("--target", choices=TARGETS, help="leave out the other switches")
    add("--pipeline", type=Path, metavar="PATH", help="measure a modified P4 program, as `p4pf run` takes it")
    add("--baseline", type=Path, metavar="PATH", help="what `controls` compares that with (default: ours)")
    bmv2_flags.add_argument(parser)
    add(
        "-o",
        "--output",
        type=Path,
        default=Path("bench-results"),
        metavar="DIR",
        help="default bench-results",
    )
    earlier = parser.add_mutually_exclusive_group().add_argument
    earlier(
        "--resume", action="store_true", help="keep DIR's results; run what is named, or else what they lack"
    )
    earlier(
        "--keep",
        choices=EXPERIMENTS,
        metavar="NAME",
        help="start anew, but for that experiment's results in DIR",
    )
    add("--render", type=Path, metavar="JSON", help="measure nothing: write the report and plots beside JSON")
    return parser


def _command(args: argparse.Namespace) -> str:
    valued = ("effort", "target", "pipeline", "baseline", "keep")
    words = [word for name in valued if (value := vars(args)[name]) for word in (f"--{name}", str(value))]
    words += ["--all-idle"] * args.all_idle + bmv2_flags.as_argument(args.bmv2_flags)
    return shlex.join(["python", "-m", "p4pf.bench", *args.names, *words])


def _changes(setup: Setup, earlier: Results, path: Path) -> dict[str, object]:
    """One report never mixes the figures of two programs."""
    program = setup.pipeline and setup.pipeline.digest.hex()
    changes = {"pipeline": program, "bmv2_flags": list(setup.bmv2_flags) or None}
    for key, value in changes.items():
        if earlier.samples and earlier.about.get(key) != value:
            raise SetupError(f"{path} differs in --{key.replace('_', '-')}; give the same, or another folder")
    return {key: value for key, value in changes.items() if value}


def _measure(args: argparse.Namespace) -> int:
    path = args.output / "results.json"
    switches = [choose_target(args.target)] if args.target else list(TARGETS)
    if args.bmv2_flags:
        choose_target(args.target or "auto", args.bmv2_flags)
    results = Results.read(path) if args.resume else Results()
    earlier = Results.read(path) if args.keep else results
    if args.keep:
        results.keep(args.keep, earlier)
    lacking = (name for name in EXPERIMENTS if name not in results.seconds and not results.is_kept(name))
    names = list(dict.fromkeys([each for name in args.names for each in _NAMES[name]] or lacking))
    if args.baseline and not (args.pipeline and "controls" in names):
        raise SetupError("--baseline needs --pipeline, and the experiment `controls`")
    variant, baseline = (each and load_pipeline(each) for each in (args.pipeline, args.baseline))
    setup = Setup(variant, args.bmv2_flags)
    results.about |= _changes(setup, earlier, path)
    args.output.mkdir(parents=True, exist_ok=True)
    effort = replace(EFFORTS[args.effort], idle_share=1) if args.all_idle else EFFORTS[args.effort]
    results.about.setdefault("commands", []).append(_command(args))
    if results.about.setdefault("switches", switches) != switches:
        raise SetupError(
            f"{path} is a run on {' and '.join(results.about['switches'])}; resume it on the same"
        )
    run_in = partial(Run, effort, switches, results=results, setup=setup, baseline=baseline)
    status = isolated(lambda: not run_suite(names, run_in, path))
    finished = Results.read(path)
    if finished.samples:
        report.write_report(finished, args.output)
        tables = (report.table(rows(finished)) for rows in (targets.rows, profile.rows))
        print(*filter(None, tables), *finished.notes, sep="\n")
        print(f"Results, report and plots are in {args.output}/")
    return status


def _render(path: Path) -> int:
    report.write_report(Results.read(path), path.parent)
    return 0


def main() -> int:
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    parser = _parser()
    args = parser.parse_args(bmv2_flags.attached(sys.argv[1:]))
    for name in args.names:
        if name not in _NAMES:
            parser.error(f"no experiment or row is named {name}; --help lists them")
    if args.render:
        return reported(lambda: _render(args.render))
    return reported(lambda: _measure(args))


if __name__ == "__main__":
    sys.exit(main())
