"""Print the table entries for a pf.conf as P4Runtime text, and their count by table.

The output is a WriteRequest in protobuf's text format, for an empty switch. The counts
are comments at its end. Routes and neighbors are not part of it. With --explain, it is
a listing for people: each entry with its lines of pf.conf, and what skipping saves.
"""

import argparse
import sys
from collections import Counter
from pathlib import Path

from google.protobuf import text_format

from p4pf.cli import explain
from p4pf.common import flags
from p4pf.compiler import linux
from p4pf.compiler.entries import Change, Entry
from p4pf.compiler.evaluator import Configuration
from p4pf.compiler.inputs import Inputs
from p4pf.compiler.rules import Dialect
from p4pf.compiler.tables import compile_image
from p4pf.compiler.text import decode
from p4pf.controller.rulesets import checks
from p4pf.controller.rulesets.live import Loader
from p4pf.controller.rulesets.sources import Source, enforceable, parse_net, read_text
from p4pf.controller.switch.encoding import message
from p4pf.controller.switch.pipeline import Pipeline


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-f", "--file", required=True, metavar="PF.CONF", help="the rule set, or - for standard input"
    )
    flags.add_net_flag(parser)
    flags.add_reading_flags(parser)
    parser.add_argument("--counts", action="store_true", help="print only the counts")
    parser.add_argument(
        "--explain",
        action="store_true",
        help="list the entries in words with their lines, then what skipping saves; with --counts, only that",
    )


def run(args: argparse.Namespace) -> int:
    image = compile_image(_configuration(args))
    if args.explain:
        for line in explain.lines(image, with_entries=not args.counts):
            print(line)
        return 0
    counts: Counter[str] = Counter()
    for entry in image.entries():
        counts[entry.table] += 1
        if not args.counts:
            print(_text(entry))
    for table, count in [*sorted(counts.items()), ("in all", counts.total())]:
        print(f"# {count:7}  {table}")
    return 0


def _configuration(args: argparse.Namespace) -> Configuration:
    net = parse_net(str(args.net or linux.NAME), read_text(args.net) if args.net else linux.describe())
    dialect = Dialect.named(args.dialect)
    if args.file == "-":
        source = Source(decode(sys.stdin.buffer.read()), dialect=dialect)
    else:
        source = Source(read_text(Path(args.file)), args.file, dialect=dialect)
    ruleset = source.parse(net.network, Inputs(args.root))
    for warning in enforceable(ruleset, net.network):
        print(warning, file=sys.stderr)
    return checks.loaded(checks.empty(net), source, ruleset, Loader(), 0.0).config


def _text(entry: Entry) -> str:
    request = message(Pipeline.builtin(), Change.MODIFY if entry.match is None else Change.INSERT, entry)
    return f"{text_format.MessageToString(request, as_one_line=True)}  # {entry.table}: {entry.action}"
