"""Prove that two rule sets behave alike, or show the packets and settings in which they don't.

"Same" holds whatever later becomes of the routes, interface addresses, tables and anchors,
unless you pass --as-loaded. A note names whatever else differs and was not judged. Each
example can be given to `p4pf trace` as it is printed.

With --net-a, A.conf runs on another network, and both networks are taken to stay as they are.

Exit status: 0 if they are the same, 1 if they differ, 2 on an error, 3 if it can't decide.
"""

import argparse
from collections.abc import Iterator, Sequence
from pathlib import Path

from p4pf.cli.analysis_flags import (
    UNDECIDED,
    add_common,
    add_limit,
    add_proof_flags,
    add_scope_flags,
    check_root,
    guarded,
    load_subject,
    print_json,
    warn,
)
from p4pf.common.errors import SetupError
from p4pf.compiler.analysis.account import Json, deciding_lines, journey_json, verdict_text
from p4pf.compiler.analysis.compare import Comparison, Ignore, Result, compare
from p4pf.compiler.analysis.examples import Example
from p4pf.compiler.analysis.networks import aligned
from p4pf.compiler.analysis.own_files import OwnFiles
from p4pf.compiler.analysis.probes import format_probe
from p4pf.compiler.analysis.subject import Subject
from p4pf.compiler.analysis.treatment import COPY_ENDS, ENDS, Aspect
from p4pf.compiler.linux import this_network
from p4pf.compiler.network_file import load_network

_YES_OR_NO = (Aspect.BRIDGED, Aspect.MAPPING)
_STATUS = {Result.SAME: 0, Result.DIFFERENT: 1, Result.UNDECIDED: UNDECIDED}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("first", metavar="A.conf", help="a rule set, or - for standard input")
    parser.add_argument("second", metavar="B.conf", help="another, in either dialect")
    add_common(parser)
    add_proof_flags(parser)
    parser.add_argument("--root-a", type=Path, metavar="DIR", help="the root of A.conf, if it has its own")
    parser.add_argument(
        "--net-a", type=Path, metavar="NET.TOML", help="the network of A.conf, if it has its own"
    )
    add_scope_flags(parser, "take the network, tables and anchors to stay as the files have them")
    add_limit(parser, 10, "the most examples")


@guarded
def run(args: argparse.Namespace) -> int:
    if args.first == args.second == "-":
        raise SetupError("only one rule set can come from standard input")
    check_root(args.root_a)
    network = load_network(args.net) if args.net else this_network()
    old_network = aligned(load_network(args.net_a), network) if args.net_a else network
    inputs = OwnFiles(args.first, args.root_a or args.root), OwnFiles(args.second, args.root)
    subjects = (
        load_subject(args, args.first, old_network, inputs[0]),
        load_subject(args, args.second, network, inputs[1]),
    )
    for subject in subjects:
        warn(subject)
    found = compare(
        *subjects,
        as_loaded=args.as_loaded,
        ignore=frozenset(map(Ignore, args.ignore)),
        limit=args.limit,
    )
    differences = [_example_json(each, subjects) for each in found.examples]
    notes = [*found.notes, *inputs[0].shared_with(inputs[1])]
    if args.json:
        summary = {"result": found.result, "reason": found.doubt, "more": found.more, "notes": notes}
        print_json({**summary, "changes": found.changes, "differences": differences})
    else:
        for number, difference in enumerate(differences, 1):
            print(*_example_lines(number, difference), "", sep="\n")
        for change in found.changes:
            print(f"change: {change}")
        print(*(f"note: {note}" for note in notes), _conclusion(found, bool(notes)), sep="\n")
    return _STATUS[found.result]


def _example_json(example: Example, subjects: Sequence[Subject]) -> Json:
    sides = {
        name: {
            "file": subject.name,
            "packet": format_probe(example.probe, subject.network),
            "outcomes": [
                {"chance": float(chance), **journey_json(journey, subject.configuration)}
                for chance, journey in outcomes
            ],
        }
        for name, subject, outcomes in zip("ab", subjects, example.outcomes, strict=True)
    }
    return {"packet": sides["b"]["packet"], "given": example.given, "aspects": example.aspects, **sides}


def _example_lines(number: int, difference: Json) -> Iterator[str]:
    yield f"{number}. {difference['packet']}"
    if difference["a"]["packet"] != difference["packet"]:
        yield f"   on the first network: {difference['a']['packet']}"
    if difference["given"]:
        yield f"   if {' and '.join(difference['given'])}"
    aspects = difference["aspects"]
    # Another verdict changes all the rest too, which goes without saying.
    shown = [] if Aspect.VERDICT in aspects else aspects
    alike = difference["a"]["file"] == difference["b"]["file"]
    for letter in "ab":
        side = difference[letter]
        name = side["file"] + f" ({letter.upper()})" * alike
        for outcome in side["outcomes"]:
            chance = f" in {outcome['chance'] * 100:.4g}% of cases" if outcome["chance"] < 1 else ""
            details = "".join(
                f"; {aspect}: {outcome['treatment'].get(aspect, _absent(aspect))}" for aspect in shown
            )
            yield f"   {name}{chance}: {verdict_text(outcome)}{details}"
            yield from (f"     {line}" for line in deciding_lines(outcome))


def _absent(aspect: Aspect) -> str:
    return (
        "unchanged" if aspect in (*ENDS, *COPY_ENDS, Aspect.TOS) else "no" if aspect in _YES_OR_NO else "none"
    )


def _conclusion(found: Comparison, noted: bool) -> str:
    if found.result is Result.SAME:
        return "same: they treat every first packet alike" + ", and the notes say what was left out" * noted
    if found.result is Result.UNDECIDED:
        return f"can't decide: {found.doubt}"
    counts = {"example": len(found.examples), "change": len(found.changes)}
    listed = " and ".join(f"{count} {word}{'s' * (count > 1)}" for word, count in counts.items() if count)
    rest = (
        ", and there are more differences" if found.more else f"; besides, {found.doubt}" * bool(found.doubt)
    )
    return f"different: {listed}{rest}"
