"""Print a shorter rule set that treats every first packet as this one does.

Idle rules are dropped, runs of addresses are folded into tables, and rules are sorted for
longer skip steps or, with --counters, so that busy ones come first. Nothing is printed
unless `p4pf diff` proves it the same. What was changed goes to standard error.

Exit status: 0 with a proved result, 2 on an error, 3 if there is no proof.
"""

import argparse
import sys
from collections import Counter
from pathlib import Path

from p4pf.cli.analysis_flags import UNDECIDED, add_for_one_file, guarded, load_subject, print_json, warn
from p4pf.common.errors import SetupError
from p4pf.compiler.analysis.optimizer import optimize, read_counters
from p4pf.compiler.analysis.subject import Subject
from p4pf.compiler.evaluator import RuleRef
from p4pf.compiler.text import decode


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_for_one_file(parser)
    parser.add_argument(
        "--counters",
        metavar="FILE",
        help="the output of `p4pfctl -v -s rules --json`, or - for standard input",
    )


@guarded
def run(args: argparse.Namespace) -> int:
    file = args.file or args.flagged_file
    if file == args.counters == "-":
        raise SetupError("the rule set and the counters can't both come from standard input")
    warn(subject := load_subject(args, file))
    result = optimize(subject, _counters(args.counters, subject) if args.counters else None)
    if result.text is None:
        reason = result.proof.doubt or "the shorter rule set is not the same, which is a fault in p4pf"
        print(f"p4pf: nothing is printed, for want of a proof: {reason}", file=sys.stderr)
        if args.json:
            print_json({"result": "undecided", "reason": reason})
        return UNDECIDED
    (rules, fewer), (visits, fewer_visits) = result.rules, result.visited
    if args.json:
        figures = {
            "rules": {"before": rules, "after": fewer},
            "visited": {"before": round(visits, 2), "after": round(fewer_visits, 2)},
        }
        print_json({"result": "proved", **figures, "changes": result.changes, "text": result.text})
    else:
        sys.stdout.write(result.text)
        summary = f"{rules} rules to {fewer}; {visits:.1f} visited per packet to {fewer_visits:.1f}"
        print(*result.changes, f"proved the same: {summary}", sep="\n", file=sys.stderr)
    return 0


def _counters(file: str, subject: Subject) -> Counter[RuleRef]:
    data = sys.stdin.buffer.read() if file == "-" else Path(file).read_bytes()
    name = "stdin" if file == "-" else file
    counters, strangers = read_counters(decode(data), name, subject)
    if strangers:
        print(f"{name}: warning: {strangers} of its rules are not in {subject.name}", file=sys.stderr)
    if not counters:
        print(f"{name}: warning: every counter is zero, so no rule counts as busy", file=sys.stderr)
    return counters
