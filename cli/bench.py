"""Measure what each type of packet costs p4pf here, and save a firewall profile for `p4pf estimate`.

The types are TCP SYNs, other TCP packets, first UDP packets, and later ones. It starts a firewall of
its own in a private network namespace, so it needs root, and touches no running one. Keep the machine
idle meanwhile. To compare with other firewalls, or for the cost of each P4 control, see
`python -m p4pf.bench --help`.
"""

import argparse
import os
import tempfile
from pathlib import Path

from p4pf.bench.experiments import sizing
from p4pf.bench.results import Results
from p4pf.bench.run import EFFORTS, Run
from p4pf.bench.sizing.profiles import number
from p4pf.bench.sizing.validation import fit
from p4pf.bench.subjects import Setup
from p4pf.bench.suite import describe_machine
from p4pf.cli.pipeline_flag import add_pipeline_argument
from p4pf.common.errors import SetupError
from p4pf.controller.switch.variants import load_pipeline
from p4pf.topo import bmv2_flags
from p4pf.topo.namespaces import isolated
from p4pf.topo.switch import TARGETS, choose_target


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "-o", "--output", type=Path, default=Path("firewall.json"), metavar="FILE", help="default %(default)s"
    )
    add("--target", choices=("auto", *TARGETS), default="auto", help="the kind of switch")
    add("--rules", type=int, default=100, metavar="N", help="rules that a first packet meets (default 100)")
    add(
        "--effort", choices=EFFORTS, default="quick", help="how long and how often to measure (default quick)"
    )
    add_pipeline_argument(parser)
    bmv2_flags.add_argument(parser)


def _measure(args: argparse.Namespace, target: str, setup: Setup) -> int:
    name, results = f"p4pf-{target}", Results({**describe_machine(), "rules": args.rules})
    with tempfile.TemporaryDirectory() as folder:
        bench = Run(EFFORTS[args.effort], [target], Path(folder), results, setup)
        for _ in range(bench.effort.repeats):
            with bench.firewall(name, sizing.conf(args.rules)) as firewall:
                sizing.calibrate(bench, firewall)
    profile = fit(results, name)
    assert profile is not None
    args.output.write_text(profile.dump())
    print(f"{'type':10}{'packets/s':>12}{'noise':>8}{'switch us':>12}{'controller us':>15}")
    for kind, cost in profile.costs.items():
        figure = results.figure("rate", "fit", name, kind)
        noise = f"{figure.spread:.1%}" if figure and figure.repeats > 1 else ""
        print(f"{kind:10}{cost.rate:12,.0f}{noise:>8}{cost.switch_us:12.2f}{cost.controller_us:15.2f}")
    print(f"saved {args.output}")
    return 0


def run(args: argparse.Namespace) -> int:
    target = choose_target(args.target, args.bmv2_flags)
    number(args.rules, "--rules", most=10_000)
    if args.output.is_dir() or not os.access(args.output.parent, os.W_OK):
        raise SetupError(f"{args.output}: cannot write a file there")
    setup = Setup(args.pipeline and load_pipeline(args.pipeline), args.bmv2_flags)
    return isolated(lambda: _measure(args, target, setup))
