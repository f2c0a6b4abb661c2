"""Show what the rules do with the first packet of a connection.

    p4pf trace -f pf.conf --net net.toml tcp from 10.0.0.2 to 203.0.113.7 port 80
    p4pf trace -f pf.conf --net net.toml on wan udp 203.0.113.7:53 198.51.100.1:5353

A packet is [on INTERFACE] PROTOCOL from ADDRESS [port N] to ADDRESS [port N], then any of:
flags SA, icmp-type NAME, code N, tos N, fragment, ip-options. It arrives on the interface
that leads to its source, unless you say; `on self` means that the firewall sends it.

On a bridge's member it is `bridged` or `routed`, as its destination suggests unless you say.
`via MEMBER` is where it leaves a bridge; without that, each member is shown. For `ether`
rules, from-mac, to-mac and next-mac give the MAC addresses of its two ends and its next hop.

--tables also runs the packet through the P4 program, with the controller's entries, and lists each
lookup and each access to a register, a counter or a meter. It needs a C compiler.

Exit status: 0 if it gets through, 1 if it is dropped, 2 on an error.
"""

import argparse
from pathlib import Path

from p4pf.cli.analysis_flags import add_common, guarded, load_subject, print_json, warn
from p4pf.common.errors import SetupError
from p4pf.compiler.accounts import id_of
from p4pf.compiler.analysis.account import journey_json, trace_lines
from p4pf.compiler.analysis.framing import crosses
from p4pf.compiler.analysis.journey import Journey, each_way
from p4pf.compiler.analysis.probes import Probe, format_probe, parse_probe
from p4pf.compiler.analysis.treatment import Aspect, Fate
from p4pf.compiler.name_lists import NameLists
from p4pf.compiler.network import Network
from p4pf.p4src.generated.layout import IFACE_NONE, IFACE_SELF


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-f", dest="file", required=True, metavar="pf.conf", help="the rule set, or - for standard input"
    )
    parser.add_argument("words", nargs="+", metavar="PACKET", help="the packet, in the words above")
    parser.add_argument(
        "--link", metavar="INTERFACE", help="with `on self`: the link that the host sends it on"
    )
    parser.add_argument(
        "--user", metavar="NAME", help="who owns its socket on the firewall, for `user` rules"
    )
    parser.add_argument("--tables", action="store_true", help="also show its way through the P4 program")
    text = "with --tables: a modified P4 program, as for `p4pf run`; the exit status is then its verdict"
    parser.add_argument("--pipeline", type=Path, metavar="PATH", help=text)
    add_common(parser)


def _link(name: str | None, probe: Probe, network: Network) -> int:
    if name is None:
        return IFACE_NONE
    if not network.per_link or probe.packet.interface != IFACE_SELF:
        raise SetupError("--link is for a packet `on self`, from a host that has a side of each link")
    if (link := network.interface(name)) is None or link.port is None:
        raise SetupError(f"--link: `{name}` is not an interface with a port")
    return link.id


def _owner(name: str | None) -> int | None:
    owner = int(name) if name and name.isdecimal() else id_of(name)
    if name is not None and owner is None:
        raise SetupError(f"--user: there is no user `{name}` here")
    return owner


def _is_dropped(journey: Journey) -> bool:
    return journey.treatment[Aspect.VERDICT] == Fate.DROPPED


def _spelled_out(probe: Probe, network: Network) -> Probe:
    return probe._replace(frame=probe.frame._replace(crosses=crosses(network, probe)))


@guarded
def run(args: argparse.Namespace) -> int:
    if args.pipeline and not args.tables:
        raise SetupError("--pipeline needs --tables: without that, no P4 program runs")
    if args.tables and (args.link or args.user):
        raise SetupError("--tables runs the pipeline without a host, so it takes no --link or --user")
    warn(subject := load_subject(args, args.file))
    lists = NameLists(subject.inputs, subject.ruleset.dialect)
    probe = parse_probe(" ".join(args.words), subject.network, lists)
    network, configuration = subject.network, subject.configuration
    ways = list(each_way(configuration, probe, _link(args.link, probe, network), _owner(args.user)))
    ways.sort(key=lambda way: _is_dropped(way[1]))
    (probe, journey), dropped = ways[0], _is_dropped(ways[0][1])
    account, *others = (
        {
            "packet": format_probe(_spelled_out(each, network), network),
            **journey_json(followed, configuration),
        }
        for each, followed in ways
    )
    lines = [f"packet: {account['packet']}", *trace_lines(account)]
    for other in others:
        lines += ["", f"or, by another member: {other['packet']}", *trace_lines(other)]
    if args.tables:
        from p4pf.cli import trace_tables  # it brings in P4Runtime, which is slow to import

        account["tables"] = way = trace_tables.follow(args, subject, probe, journey)
        lines += trace_tables.lines(way)
        if args.pipeline:
            dropped = way["verdict"] == Fate.DROPPED
    if args.json:
        print_json({"result": "dropped" if dropped else "passed", **account, "other_ways": others})
    else:
        print(*lines, sep="\n")
    return int(dropped)
