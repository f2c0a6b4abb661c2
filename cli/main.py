"""The `p4pf` command.

To add a subcommand, list it in `COMMANDS` and write `cli/<name>.py` with `add_arguments(parser)` and
`run(args) -> int`. The module's docstring is its `--help`, and only the chosen module is imported.
"""

import argparse
import gc
import importlib
import io
import os
import signal
import sys
from collections.abc import Mapping, Sequence

from p4pf.common.errors import reported

COMMANDS = {
    "run": "start a switch and the controller, and enforce a pf.conf",
    "switch": "start only the switch",
    "service": "install the systemd units",
    "lab": "run a pf.conf under Mininet, with the hosts of net.toml",
    "host": "make or remove the firewall's own host, a network namespace",
    "ftp-proxy": "proxy FTP for clients behind NAT, on the firewall's own host",
    "auth": "hold the calling user's rules in force, as an SSH login",
    "log": "write the live log as a pflog capture, for `tcpdump -r -`",
    "top": "watch the busiest states and rules, and the reasons for drops",
    "replay": "run captures through a pf.conf, and report the verdicts",
    "compile": "print the table entries for a pf.conf",
    "init": "print a starter net.toml for a pf.conf, and write a starter policy",
    "net": "print this machine's network as a net.toml",
    "trace": "show what the rules do with one packet",
    "lint": "find rules that never win, and other mistakes",
    "check": "prove that a rule set does what a policy expects, or show where it doesn't",
    "diff": "prove that two rule sets treat packets alike, or show where they don't",
    "optimize": "print a shorter rule set, proved to mean the same",
    "completion": "print shell completion for p4pf and p4pfctl",
    "bench": "measure what each type of packet costs, and save a firewall profile",
    "profile": "derive a traffic profile from a capture or a description",
    "estimate": "predict the throughput of a firewall profile on a traffic profile",
}


def top_parser(filled: Mapping[str, argparse.ArgumentParser] | None = None) -> argparse.ArgumentParser:
    from importlib.metadata import version

    parser = argparse.ArgumentParser(
        prog="p4pf",
        description="OpenBSD's packet filter on a P4 switch.",
        epilog="`p4pf COMMAND --help` describes a command. `p4pfctl` controls a running firewall.",
    )
    named = f"p4pf {version('p4pf')}"
    parser.add_argument("--version", action="version", version=named, help="show the version and exit")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name, summary in COMMANDS.items():
        commands.add_parser(name, help=summary, parents=[filled[name]] if filled else [], add_help=not filled)
    return parser


def parser_of(name: str) -> argparse.ArgumentParser:
    module = importlib.import_module(f"p4pf.cli.{name.replace('-', '_')}")
    parser = argparse.ArgumentParser(
        prog=f"p4pf {name}", description=module.__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.set_defaults(run_command=module.run)
    module.add_arguments(parser)
    return parser


def _lasting_parser_of(name: str) -> argparse.ArgumentParser:
    """What is imported lives as long as the process. Searching it for cycles is a quarter of a start."""
    gc.disable()
    parser = parser_of(name)
    gc.freeze()
    gc.enable()
    return parser


def _dispatch(name: str, arguments: list[str], own_process: bool) -> int:
    from p4pf.topo import bmv2_flags

    parser = _lasting_parser_of(name) if own_process else parser_of(name)
    arguments = bmv2_flags.attached(arguments)
    args = parser.parse_args(arguments, argparse.Namespace(argv=arguments))
    return int(args.run_command(args))


def main(argv: Sequence[str] | None = None) -> int:
    # gRPC narrates every closed connection, which the controller reports better.
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    # numpy would start a thread for each core, for arithmetic that p4pf never does.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # A comment or a message from a file goes out with the bytes that it came with.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="surrogateescape")
    arguments = list(sys.argv[1:] if argv is None else argv)
    if not arguments or arguments[0] not in COMMANDS:
        parser = top_parser()
        parser.parse_args(arguments)
        parser.print_help(sys.stderr)
        return 2
    try:
        status = reported(lambda: _dispatch(arguments[0], arguments[1:], own_process=argv is None))
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader has what it wanted. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    return status
