"""Print a starter net.toml that covers every interface and group that a rule set names.

With --root, addresses, VLANs, bridges, groups and routes come from that tree's etc/hostname.*,
etc/mygate and etc/rc.conf. The rest is made up, and marked so. Each network gets a
host, ready for `p4pf lab`.

With --policy, it also writes a starter policy for `p4pf check`, which holds for the rules on
that network. With --net too, it writes only the policy, for the network that you have.
"""

import argparse
import sys
from dataclasses import replace
from pathlib import Path

from p4pf.cli.starter.complete import completed
from p4pf.cli.starter.draft import Draft
from p4pf.cli.starter.hints import Hints, find_hints
from p4pf.cli.starter.policy import starter_policy
from p4pf.cli.starter.system import read_system
from p4pf.common import flags
from p4pf.common.errors import SetupError
from p4pf.compiler.analysis.subject import Subject
from p4pf.compiler.diagnostics import ConfigError
from p4pf.compiler.inputs import Inputs
from p4pf.compiler.load import interface_uses, load_ruleset
from p4pf.compiler.network_file import load_network, parse_network
from p4pf.compiler.rules import Dialect, RuleSet
from p4pf.compiler.text import decode


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="pf.conf", help="the rule set, or - for standard input")
    flags.add_reading_flags(parser, root="a copy of the firewall's file tree")
    parser.add_argument("--policy", type=Path, metavar="FILE", help="write a starter policy to this new file")
    parser.add_argument(
        "--net", type=Path, metavar="NET.TOML", help="with --policy: the network, if you have one"
    )


def run(args: argparse.Namespace) -> int:
    if args.root and not args.root.is_dir():
        raise SetupError(f"--root: {args.root} is not a folder")
    if args.net and not args.policy:
        raise SetupError("--net leaves nothing to write but a policy; name its file with --policy")
    if args.policy and args.policy.exists():
        raise SetupError(f"--policy: {args.policy} exists; remove it, or name another file")
    source = decode(sys.stdin.buffer.read()) if args.file == "-" else Path(args.file)
    dialect = Dialect.named(args.dialect)
    inputs = Inputs(args.root)
    if args.net:
        network = load_network(args.net)
    else:
        text, outcome = infer(source, args.root, dialect, inputs)
        print(text, end="")
        if isinstance(outcome, ConfigError):
            print(f"p4pf: the rules do not load with this net.toml:\n{outcome}", file=sys.stderr)
            return 1
        network = parse_network(text)
    if args.policy:
        policy = starter_policy(Subject.load(source, network, dialect=dialect, inputs=inputs))
        with args.policy.open("x", encoding="utf-8") as file:
            file.write(policy)
    return 0


def infer(
    source: str | Path, root: Path | None, dialect: Dialect | None, inputs: Inputs
) -> tuple[str, RuleSet | ConfigError]:
    """The text of a starter net.toml, and what loading the rules with it gives."""
    uses = interface_uses(source, inputs=inputs)
    system = read_system(root) if root else Draft()

    def first_that_loads(hints: Hints) -> tuple[str, RuleSet | ConfigError]:
        failures = []
        for ipv6 in (hints.ipv6, not hints.ipv6):
            text = completed(system, uses, replace(hints, ipv6=ipv6))
            try:
                return text, load_ruleset(source, parse_network(text), dialect=dialect, inputs=inputs)
            except ConfigError as error:
                failures.append((text, error))
        return failures[0]

    # Rules can be read only against a network, so a first guess leads to a better one. Some rule sets
    # need IPv6 addresses, and some are refused if there are any.
    names = [use.name for use in uses]
    text, outcome = first_that_loads(find_hints(None, names))
    if isinstance(outcome, RuleSet):
        better, second = first_that_loads(find_hints(outcome, names))
        if isinstance(second, RuleSet):
            return better, second
    return text, outcome
