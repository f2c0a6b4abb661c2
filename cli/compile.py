"""Print the table entries for a pf.conf as P4Runtime text, and their count by table.

The output is a WriteRequest in protobuf's text format, for an empty switch. The counts
are comments at its end. Routes and neighbors are not part of it.
"""

import argparse
import sys
from collections import Counter
from pathlib import Path

from finsy.proto import p4r
from google.protobuf import text_format

from p4pf.common import flags
from p4pf.compiler.entries import Entry
from p4pf.compiler.evaluator import Configuration
from p4pf.compiler.inputs import Inputs
from p4pf.compiler.rules import Dialect
from p4pf.compiler.tables import compile_image
from p4pf.compiler.text import decode
from p4pf.controller.rulesets import checks
from p4pf.controller.rulesets.live import Loader
from p4pf.controller.rulesets.sources import Source, enforceable, parse_net, read_text
from p4pf.controller.switch.pipeline import Pipeline


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-f", "--file", required=True, metavar="PF.CONF", help="the rule set, or - for standard input"
    )
    parser.add_argument("--net", type=Path, required=True, metavar="NET.TOML", help="interfaces and routes")
    flags.add_reading_flags(parser)
    parser.add_argument("--counts", action="store_true", help="print only the counts")


def run(args: argparse.Namespace) -> int:
    counts: Counter[str] = Counter()
    for entry in compile_image(_configuration(args)).entries():
        counts[entry.table] += 1
        if not args.counts:
            print(_text(entry))
    for table, count in [*sorted(counts.items()), ("in all", counts.total())]:
        print(f"# {count:7}  {table}")
    return 0


def _configuration(args: argparse.Namespace) -> Configuration:
    net = parse_net(str(args.net), read_text(args.net))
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
    request = p4r.WriteRequest()
    update = request.updates.add()
    update.type = p4r.Update.MODIFY if entry.match is None else p4r.Update.INSERT
    Pipeline.builtin().encode(entry, update.entity.table_entry)
    return f"{text_format.MessageToString(request, as_one_line=True)}  # {entry.table}: {entry.action}"
