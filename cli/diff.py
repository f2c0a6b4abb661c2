"""Prove that two rule sets treat every first packet alike, or show packets that they don't.

"Same" holds whatever is later put in run-time tables and empty anchors, unless you pass
--as-loaded. Each example can be given to `p4pf trace` as it is printed.

Exit status: 0 if they are the same, 1 if they differ, 2 on an error, 3 if it can't decide.
"""

import argparse
from collections.abc import Iterator, Sequence
from pathlib import Path

from p4pf.cli.analysis_flags import (
    UNDECIDED,
    add_common,
    add_time_limit,
    guarded,
    load_subject,
    positive,
    print_json,
)
from p4pf.compiler.analysis.account import Json, deciding_lines, journey_json, verdict_text
from p4pf.compiler.analysis.compare import Comparison, Ignore, Result, compare, unseen_changes
from p4pf.compiler.analysis.examples import Example
from p4pf.compiler.analysis.probes import format_probe
from p4pf.compiler.analysis.subject import OpenTables, Subject
from p4pf.compiler.analysis.treatment import Aspect
from p4pf.compiler.network_file import load_network
from p4pf.topo.errors import SetupError

_STATUS = {Result.SAME: 0, Result.DIFFERENT: 1, Result.UNDECIDED: UNDECIDED}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("first", metavar="A.conf", help="a rule set, or - for standard input")
    parser.add_argument("second", metavar="B.conf", help="another, in either dialect")
    add_common(parser, net_required=True)
    add_time_limit(parser)
    parser.add_argument("--root-a", type=Path, metavar="DIR", help="the root of A.conf, if it has its own")
    parser.add_argument(
        "--as-loaded", action="store_true", help="take tables and anchors to keep what the files put in them"
    )
    parser.add_argument(
        "--ignore",
        action="append",
        default=[],
        choices=[each.value for each in Ignore],
        help="disregard logging, fragments, or replies that have no state; may be repeated",
    )
    parser.add_argument(
        "--limit", type=positive, default=10, metavar="N", help="the most examples (default 10)"
    )


def run(args: argparse.Namespace) -> int:
    return guarded(args, _diff)


def _diff(args: argparse.Namespace) -> int:
    if args.first == args.second == "-":
        raise SetupError("only one rule set can come from standard input")
    network = load_network(args.net)
    subjects = load_subject(args, args.first, network, args.root_a), load_subject(args, args.second, network)
    found = compare(
        *subjects,
        tables=OpenTables.NONE if args.as_loaded else OpenTables.RUN_TIME,
        anchors=not args.as_loaded,
        ignore=frozenset(map(Ignore, args.ignore)),
        limit=args.limit,
    )
    differences = [_example_json(each, subjects) for each in found.examples]
    notes = list(unseen_changes(*subjects))
    if args.json:
        summary = {"result": found.result, "reason": found.doubt, "more": found.more, "notes": notes}
        print_json({**summary, "differences": differences})
    else:
        for number, difference in enumerate(differences, 1):
            print(*_example_lines(number, difference), "", sep="\n")
        print(*(f"note: {note}" for note in notes), _conclusion(found), sep="\n")
    return _STATUS[found.result]


def _example_json(example: Example, subjects: Sequence[Subject]) -> Json:
    sides = {
        name: {
            "file": subject.name,
            "outcomes": [
                {"chance": float(chance), **journey_json(journey, subject.configuration)}
                for chance, journey in outcomes
            ],
        }
        for name, subject, outcomes in zip("ab", subjects, example.outcomes, strict=True)
    }
    packet = format_probe(example.probe, subjects[0].network)
    return {"packet": packet, "given": example.given, "aspects": example.aspects, **sides}


def _example_lines(number: int, difference: Json) -> Iterator[str]:
    yield f"{number}. {difference['packet']}"
    if difference["given"]:
        yield f"   if {' and '.join(difference['given'])}"
    aspects = difference["aspects"]
    # Another verdict changes all the rest too, which goes without saying.
    shown = [] if Aspect.VERDICT in aspects else aspects
    for side in (difference["a"], difference["b"]):
        for outcome in side["outcomes"]:
            chance = f" in {outcome['chance'] * 100:.4g}% of cases" if outcome["chance"] < 1 else ""
            details = "".join(
                f"; {aspect}: {outcome['treatment'].get(aspect, _absent(aspect))}" for aspect in shown
            )
            yield f"   {side['file']}{chance}: {verdict_text(outcome)}{details}"
            yield from (f"     {line}" for line in deciding_lines(outcome))


def _absent(aspect: Aspect) -> str:
    fields = (Aspect.SOURCE, Aspect.SOURCE_PORT, Aspect.DESTINATION, Aspect.DESTINATION_PORT, Aspect.TOS)
    return "unchanged" if aspect in fields else "none"


def _conclusion(found: Comparison) -> str:
    if found.result is Result.SAME:
        return "same: they treat every first packet alike"
    if found.result is Result.UNDECIDED:
        return f"can't decide: {found.doubt}"
    count = len(found.examples)
    rest = (
        ", and there are more differences" if found.more else f"; besides, {found.doubt}" * bool(found.doubt)
    )
    return f"different: {count} example{'s' * (count > 1)}{rest}"
