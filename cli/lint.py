"""Find mistakes in a rule set: rules that never win or change nothing, tables and macros
that are unused or undefined, redirects that no rule lets through, `rdr pass` rules
that bypass a block list, and `overload` tables that no rule blocks.

A finding about a rule holds whatever later becomes of the routes, interface addresses,
tables and anchors. An interface or a group that --net lacks is an error.

Exit status: 0 if there are no findings, 1 if there are, 2 on an error, 3 if it can't decide.
"""

import argparse
from dataclasses import replace

from p4pf.cli.analysis_flags import add_for_one_file, guarded, load_subject, place, print_json, warn
from p4pf.compiler.analysis.lint import Check, lint
from p4pf.compiler.diagnostics import Diagnostic


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_for_one_file(parser)
    checks = [each.value for each in Check]
    parser.add_argument(
        "--ignore",
        action="append",
        default=[],
        choices=checks,
        metavar="CHECK",
        help=f"leave out one kind of finding; may be repeated ({', '.join(checks)})",
    )


@guarded
def run(args: argparse.Namespace) -> int:
    subject = load_subject(args, args.file or args.flagged_file)
    if not subject.unknown_interfaces:
        warn(subject)
    findings = [each for each in lint(subject) if each.check not in args.ignore]
    if args.json:
        listed = [
            {
                "check": each.check,
                **place(each.position),
                "message": each.message,
                "suggestion": each.suggestion,
                "related": list(map(place, each.related)),
            }
            for each in findings
        ]
        print_json({"result": "findings" if findings else "clean", "findings": listed})
    else:
        for each in findings:
            print(
                Diagnostic(
                    replace(each.position, column=None), f"{each.message} [{each.check}]", each.suggestion
                )
            )
        print(f"{len(findings) or 'no'} finding{'s' * (len(findings) != 1)}")
    return int(bool(findings))
