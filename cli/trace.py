"""Show what the rules do with the first packet of a connection.

    p4pf trace -f pf.conf --net net.toml tcp from 10.0.0.2 to 203.0.113.7 port 80
    p4pf trace -f pf.conf --net net.toml on wan udp 203.0.113.7:53 198.51.100.1:5353

A packet is [on INTERFACE] PROTOCOL from ADDRESS [port N] to ADDRESS [port N], then any of:
flags SA, icmp-type NAME, code N, tos N, fragment, ip-options. It arrives on the interface
that leads to its source, unless you say; `on self` means that the firewall sends it.

Exit status: 0 if it gets through, 1 if it is dropped, 2 on an error.
"""

import argparse

from p4pf.cli.analysis_flags import add_common, guarded, load_subject, print_json, warn
from p4pf.compiler.analysis.account import journey_json, trace_lines
from p4pf.compiler.analysis.journey import follow
from p4pf.compiler.analysis.probes import format_probe, parse_probe
from p4pf.compiler.analysis.treatment import Aspect, Fate
from p4pf.compiler.name_lists import NameLists


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-f", dest="file", required=True, metavar="pf.conf", help="the rule set, or - for standard input"
    )
    parser.add_argument("words", nargs="+", metavar="PACKET", help="the packet, in the words above")
    add_common(parser, net_required=True)


@guarded
def run(args: argparse.Namespace) -> int:
    warn(subject := load_subject(args, args.file))
    lists = NameLists(subject.inputs, subject.ruleset.dialect)
    probe = parse_probe(" ".join(args.words), subject.network, lists)
    journey = follow(subject.configuration, probe)
    packet, account = format_probe(probe, subject.network), journey_json(journey, subject.configuration)
    dropped = journey.treatment[Aspect.VERDICT] == Fate.DROPPED
    if args.json:
        print_json({"result": "dropped" if dropped else "passed", "packet": packet, **account})
    else:
        print(f"packet: {packet}", *trace_lines(account), sep="\n")
    return int(dropped)
