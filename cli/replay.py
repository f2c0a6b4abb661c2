"""Run captures through a rule set, offline and on their own clock, and report the verdicts.

  p4pf replay -f pf.conf --net net.toml --on lan lan.pcap --on wan wan.pcap
  p4pf replay -f pf.conf --net net.toml any.pcapng.gz    the routes tell where each packet came from
  p4pf replay -f pf.conf --net net.toml DIR              what `p4pf lab --pcap DIR` wrote

Exit status: 0 after a replay, 1 if --fail-on applies, 2 on an error. It is an error
if no packet was judged or, with --fail-on, if some that might have failed were not.
"""

import argparse
import contextlib
import sys
from collections.abc import Iterator
from pathlib import Path

from p4pf.cli.pipeline_flag import add_pipeline_argument
from p4pf.common import flags
from p4pf.common.errors import reported
from p4pf.compiler.rules import Dialect
from p4pf.controller.rulesets.files import Startup
from p4pf.controller.switch.variants import load_pipeline
from p4pf.replay import report, text
from p4pf.replay.capture import CaptureError
from p4pf.replay.job import Input, Job, Result, replay
from p4pf.replay.progress import Progress

FAILED, ERROR = 1, 2


def _most(value: str) -> int | None:
    if value != "all" and not value.isdecimal():
        raise argparse.ArgumentTypeError(f"{value!r} is neither a number nor `all`")
    return None if value == "all" else int(value)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("captures", nargs="*", metavar="CAPTURE", help="pcap or pcapng, gzipped or not; - is standard input")
    add("-f", "--file", type=Path, required=True, metavar="PF.CONF", help="the rule set")
    flags.add_net_flag(parser)
    flags.add_reading_flags(parser)
    add_pipeline_argument(parser)
    add(
        "--on",
        nargs="+",
        action="append",
        default=[],
        metavar=("IFACE", "CAPTURE"),
        help="captures that were taken on an interface; with none, those given elsewhere",
    )
    add("-w", "--write", type=Path, metavar="FILE", help="write the passed packets, as pcapng")
    add("--pflog", type=Path, metavar="FILE", help="write what `log` rules log, as a pflog capture")
    add("--json", action="store_true", help="report as JSON, with every rule and flow")
    add("--flows", type=_most, default=20, metavar="N", help="how many flows to list, or `all` (default 20)")
    add(
        "--fail-on",
        choices=("blocked", "changed"),
        help="exit 1 if any packet is blocked, or if any flow fares otherwise than the captures show",
    )
    add("--keep-checksums", action="store_true", help="take wrong checksums as real, not as offloaded")
    add("--seed", type=int, default=0, metavar="N", help="for `probability`, pools and ports (default 0)")
    add("-q", "--quiet", action="store_true", help="show no progress")


def _inputs(args: argparse.Namespace) -> Iterator[Input]:
    bare = []
    for first, *paths in args.on:
        name, _, joined = first.partition("=")
        yield from (Input(path, name) for path in filter(None, (joined, *paths)))
        if not (joined or paths):
            bare.append(name)
    if len(bare) > 1 or (bare and not args.captures):
        raise CaptureError(f"--on {bare[-1]} needs its capture: --on {bare[-1]} FILE")
    yield from (Input(path, bare[0] if bare else None) for path in args.captures)


def _replay(args: argparse.Namespace) -> Result:
    inputs = list(_inputs(args))
    if not inputs:
        raise CaptureError("name a capture to replay, or - for standard input")
    if "-" in map(str, (args.file, args.write, args.pflog)):
        raise CaptureError("only a capture can be `-`; -f, --write and --pflog need files")
    dialect = Dialect.named(args.dialect)
    startup = Startup(args.file, args.net, args.root, dialect, follows=False)
    seed, pipeline = args.seed % (1 << 64), load_pipeline(args.pipeline)
    job = Job(startup, inputs, args.write, args.pflog, args.keep_checksums, seed, pipeline)
    with contextlib.closing(Progress()) as progress:
        return replay(job, (lambda _: None) if args.quiet else progress)


def _run(args: argparse.Namespace) -> int:
    result = _replay(args)
    for warning in result.warnings:
        print(warning, file=sys.stderr)
    for line in report.json_lines(result) if args.json else text.lines(result, args.flows):
        print(line)
    return _status(result, args.fail_on)


def _status(result: Result, fail_on: str | None) -> int:
    tally = result.tally
    if not (tally.passed or tally.reasons):
        return _error("the captures hold no packet that the rules could judge")
    if fail_on is None:
        return 0
    if tally.reasons if fail_on == "blocked" else any(flow.change for flow in tally.flows):
        return FAILED
    gaps = list(result.gaps())
    if fail_on == "changed" and not result.comparable:
        gaps.append("no flow is captured from its start, on an interface that shows what the firewall sent")
    return _error("\n    ".join([f"--fail-on {fail_on} can't be decided:", *gaps])) if gaps else 0


def _error(cause: str) -> int:
    print(f"p4pf: {cause}", file=sys.stderr)
    return ERROR


def run(args: argparse.Namespace) -> int:
    return reported(lambda: _run(args), ERROR)
