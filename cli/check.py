"""Prove that a rule set does what a policy file expects, or show a packet for which it doesn't.

    expect pass on lan proto tcp from lan:network to any port 443
    expect pass on wan proto tcp to (wan) port 80 reaches 10.0.2.80 port 8080
    expect block on guest to lan:network
    expect never out on wan from 10.0.0.0/8

The sets are in pf.conf's words, with its macros and tables, and are of packets that find no
state. A proof is for the given network, and names the tables, anchors and limits that it relies
on. `block` and `never out` must hold whatever goes into those that the files leave empty.

Exit status: 0 if all are proved, 1 if one is refuted, 2 on an error, 3 if it can't decide.
"""

import argparse
import sys
from pathlib import Path

from p4pf.cli.analysis_flags import (
    UNDECIDED,
    add_common,
    add_limit,
    add_proof_flags,
    add_scope_flags,
    guarded,
    load_subject,
    print_json,
    warn,
)
from p4pf.common.errors import SetupError
from p4pf.compiler.analysis.account import Json
from p4pf.compiler.analysis.compare import Ignore
from p4pf.compiler.analysis.policy.proof import Result, Trust, check
from p4pf.compiler.analysis.policy.reader import read_policy
from p4pf.compiler.analysis.policy.report import junit, overall, report_lines, verdict_json
from p4pf.compiler.diagnostics import ConfigError
from p4pf.compiler.inputs import Inputs
from p4pf.compiler.text import decode

_STATUS = {Result.PROVED: 0, Result.REFUTED: 1, Result.UNDECIDED: UNDECIDED}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="pf.conf", help="the rule set, or - for standard input")
    parser.add_argument("policy", metavar="POLICY", help="the expectations, or - for standard input")
    add_common(parser)
    parser.add_argument("--junit", type=Path, metavar="FILE", help="also write the result there as JUnit XML")
    add_proof_flags(parser)
    add_scope_flags(parser, "also trust the tables and anchors that the files leave empty")
    text = "trust no table that is not const, no named anchor and no limit, as `diff` does"
    parser.add_argument("--strict", action="store_true", help=text)
    add_limit(parser, 1, "the most packets for each refuted expectation")


@guarded
def run(args: argparse.Namespace) -> int:
    if args.junit and args.junit.is_file():
        read = (Path(each) for each in (args.file, args.policy, args.net) if each)
        if any(each.exists() and each.samefile(args.junit) for each in read):
            raise SetupError(f"--junit would overwrite {args.junit}")
    try:
        verdicts = _verdicts(args)
    except Exception as error:
        # The report of an earlier run must not stand for this one.
        if args.junit:
            args.junit.write_bytes(junit(args.policy, [], str(error) or repr(error)))
        raise
    if args.junit:
        args.junit.write_bytes(junit(args.policy, verdicts))
    if args.json:
        print_json({"result": overall(verdicts), "expectations": verdicts})
    else:
        print(*report_lines(verdicts), sep="\n")
    return _STATUS[overall(verdicts)]


def _verdicts(args: argparse.Namespace) -> list[Json]:
    if args.file == args.policy == "-":
        raise SetupError("only one file can come from standard input")
    if args.strict and args.as_loaded:
        raise SetupError("--strict and --as-loaded contradict each other")
    text = _read(args.policy)
    warn(subject := load_subject(args, args.file))
    policy = read_policy(text, "stdin" if args.policy == "-" else args.policy, subject)
    for warning in policy.warnings:
        print(warning, file=sys.stderr)
    trust = Trust.NOTHING if args.strict else Trust.ALL if args.as_loaded else Trust.FILES
    found = check(policy, trust=trust, ignore=frozenset(map(Ignore, args.ignore)), limit=args.limit)
    return [verdict_json(each, subject, _trace_command(args)) for each in found]


def _read(name: str) -> str:
    try:
        return decode(sys.stdin.buffer.read()) if name == "-" else Inputs().read(name, pipe=True)
    except OSError as error:
        raise ConfigError.of_file(name, f"cannot read it: {error.strerror}") from None


def _trace_command(args: argparse.Namespace) -> list[str]:
    given = [("-f", args.file), ("--net", args.net), ("--root", args.root)]
    given += [("--dialect", None if args.dialect == "auto" else args.dialect)]
    given += [("-D", f"{name}={value}") for name, value in args.macros]
    words = ["p4pf", "trace"]
    for flag, value in ((flag, str(value)) for flag, value in given if value):
        words += [f"{flag}={value}"] if value.startswith("-") and value != "-" else [flag, value]
    return words
