"""Run a pf.conf under Mininet, with the hosts of net.toml, and give a Mininet prompt.

The lab has no route to the real network, and leaves nothing behind. At the prompt,
`HOST COMMAND` runs a command on a host and `p4pfctl ...` controls the firewall.
Commands may also come from standard input, one a line.
"""

import argparse
import os
import signal
import sys
from functools import partial

from p4pf.cli.pipeline_flag import add_pipeline_argument
from p4pf.cli.switch_flags import add_switch_arguments
from p4pf.controller import daemon
from p4pf.controller.settings import Settings, add_controller_arguments
from p4pf.topo.namespaces import isolated
from p4pf.topo.switch import choose_target


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_controller_arguments(parser)
    add_pipeline_argument(parser)
    add_switch_arguments(parser)


def run(args: argparse.Namespace) -> int:
    settings = Settings.from_arguments(args)
    daemon.check(settings)
    choose_target(args.target, args.bmv2_flags)
    return isolated(lambda: _session(args, settings))


def _session(args: argparse.Namespace, settings: Settings) -> int:
    # Importing Mininet fails where it is absent, and `--help` should work there too.
    from p4pf.topo.lab import Lab
    from p4pf.topo.prompt import interact

    # The prompt swallows KeyboardInterrupt, so these signals must raise something else.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    os.environ["P4PF_SOCKET"] = str(settings.socket)
    relay = partial(print, file=sys.stderr)
    lab = Lab(args.file, args.net, socket=settings.socket, flags=args.argv, on_line=relay)
    with lab:
        assert lab.firewall.firewall is not None
        hosts = ", ".join(host.name for host in lab.mininet.hosts) or f"none; add [hosts] to {args.net}"
        print(f"{lab.firewall.firewall.ready_line}\nhosts: {hosts}", flush=True)
        interact(lab)
    return 0
