"""Start a switch and the controller, in the foreground, and enforce a pf.conf.

A line starting `ready` on standard output says that the rules are in force.
Without --net, the rules guard this machine: its own traffic, and what it routes.
With --connect, start only the controller, on a switch that already runs.
"""

import argparse
import asyncio
import contextlib
import dataclasses
import gc
from collections.abc import Coroutine
from typing import Any

from p4pf.cli.foreground import heed_signals, keep_alive, ready, until_stopped
from p4pf.cli.pipeline_flag import add_pipeline_argument
from p4pf.cli.switch_flags import add_device_arguments, add_switch_arguments, default_address, switch_options
from p4pf.common.errors import SetupError
from p4pf.controller import daemon
from p4pf.controller.settings import Settings, add_controller_arguments
from p4pf.controller.switch.variants import load_pipeline
from p4pf.topo.switch import SwitchProcess

# Rules and sessions are many small objects with no cycles, which Python's default of 700 keeps walking.
_OBJECTS_PER_COLLECTION = 50_000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_controller_arguments(parser)
    add_pipeline_argument(parser)
    parser.add_argument(
        "--connect",
        nargs="?",
        const=default_address(),
        metavar="ADDRESS",
        help="control the switch that listens at unix:PATH or HOST:PORT (default: %(const)s)",
    )
    add_device_arguments(add_switch_arguments(parser), listen=None)


def run(args: argparse.Namespace) -> int:
    if args.connect and (args.pcap or args.devices or args.listen or args.bmv2_flags):
        raise SetupError(
            "--connect starts no switch; give --pcap, --listen, --interface and --bmv2-flags to `p4pf switch`"
        )
    settings = Settings.from_arguments(args)
    network = daemon.check(settings, new_switch=not args.connect)
    pipeline = load_pipeline(args.pipeline)

    def serve(address: str, name: str, switch: SwitchProcess | None = None) -> Coroutine[Any, Any, None]:
        return daemon.serve(settings, address, pipeline, lambda: ready(name, switch))

    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    heed_signals(guards=args.net is None)
    with contextlib.suppress(KeyboardInterrupt):
        if args.connect:
            asyncio.run(until_stopped(serve(args.connect, f"the switch at {args.connect}")))
        else:
            options = dataclasses.replace(switch_options(args, network), is_variant=bool(args.pipeline))
            with SwitchProcess(options) as switch:
                asyncio.run(
                    until_stopped(serve(switch.local_address, str(switch), switch), keep_alive(switch))
                )
    return 0
