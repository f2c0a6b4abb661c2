"""Make or remove the firewall's own host: a network namespace behind the switch, as [self] describes it.

p4pf host up --net net.toml        before the switch starts, and again when net.toml changes
ip netns exec self /usr/sbin/sshd  run the firewall's daemons there
p4pf host down
"""

import argparse
import re

from p4pf.common.errors import SetupError
from p4pf.compiler.network_file import load_network
from p4pf.topo import own_host


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", choices=("up", "down"))
    parser.add_argument("--net", metavar="NET.TOML", help="the firewall's network; `up` needs it")
    parser.add_argument(
        "--namespace",
        type=_name,
        default="self",
        metavar="NAME",
        help="its name, or for `up` the path of one that exists (default: %(default)s)",
    )


def run(args: argparse.Namespace) -> int:
    if args.action == "down":
        own_host.remove(args.namespace)
    elif args.net is None:
        raise SetupError("`p4pf host up` needs --net")
    else:
        own_host.create(load_network(args.net), args.namespace)
    return 0


def _name(text: str) -> str:
    if not text.startswith("/") and not re.fullmatch(r"[A-Za-z][\w.-]*", text, re.ASCII):
        raise argparse.ArgumentTypeError(f"{text!r} is not a letter followed by letters, digits or _.-")
    return text
