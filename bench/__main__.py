"""Measure p4pf beside its peers, and write results.json, report.md and plots. Needs root.

With no names, every experiment runs. A name is an experiment, a row of the table of targets,
or `linux`, for the first four experiments.
"""

import argparse
import os
import shlex
import sys
from dataclasses import replace
from pathlib import Path

from p4pf.bench import report, targets
from p4pf.bench.experiments import AGAINST_LINUX, EXPERIMENTS
from p4pf.bench.results import Results
from p4pf.bench.run import EFFORTS
from p4pf.bench.suite import run_suite
from p4pf.common.errors import SetupError, reported
from p4pf.topo.namespaces import isolated
from p4pf.topo.switch import TARGETS, choose_target

_ROWS = {target.name: [target.experiment] for target in targets.TARGETS}
_NAMES = _ROWS | {name: [name] for name in EXPERIMENTS} | {"linux": list(AGAINST_LINUX)}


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


def _measure(args: argparse.Namespace) -> int:
    path = args.output / "results.json"
    switches = [choose_target(args.target)] if args.target else list(TARGETS)
    results = Results.read(path) if args.resume else Results()
    if args.keep:
        results.keep(args.keep, Results.read(path))
    lacking = (name for name in EXPERIMENTS if name not in results.seconds and not results.is_kept(name))
    names = list(dict.fromkeys([each for name in args.names for each in _NAMES[name]] or lacking))
    args.output.mkdir(parents=True, exist_ok=True)
    words = [*args.names, "--effort", args.effort, *(("--target", args.target) if args.target else ())]
    words += ["--all-idle"] * args.all_idle + ["--keep", args.keep] * bool(args.keep)
    effort = replace(EFFORTS[args.effort], idle_share=1) if args.all_idle else EFFORTS[args.effort]
    results.about.setdefault("commands", []).append(shlex.join(["python", "-m", "p4pf.bench", *words]))
    if results.about.setdefault("switches", switches) != switches:
        raise SetupError(
            f"{path} is a run on {' and '.join(results.about['switches'])}; resume it on the same"
        )
    status = isolated(lambda: not run_suite(names, effort, switches, results, path))
    finished = Results.read(path)
    if finished.samples:
        report.write_report(finished, args.output)
        print(report.table(targets.rows(finished, measured_only=True)), *finished.notes, sep="\n")
        print(f"Results, report and plots are in {args.output}/")
    return status


def _render(path: Path) -> int:
    report.write_report(Results.read(path), path.parent)
    return 0


def main() -> int:
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    parser = _parser()
    args = parser.parse_args()
    for name in args.names:
        if name not in _NAMES:
            parser.error(f"no experiment or row is named {name}; --help lists them")
    if args.render:
        return reported(lambda: _render(args.render))
    return reported(lambda: _measure(args))


if __name__ == "__main__":
    sys.exit(main())
