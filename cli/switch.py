"""Start only the switch, in the foreground, and print a line starting `ready`.

It forwards nothing until `p4pf run --connect` programs it, and keeps forwarding
established flows if that controller stops.
"""

import argparse
import asyncio
import contextlib

from p4pf.cli.foreground import heed_signals, keep_alive, ready, until_stopped
from p4pf.cli.switch_flags import add_device_arguments, add_switch_arguments, default_address, switch_options
from p4pf.common import channels, flags
from p4pf.topo.switch import SwitchProcess


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--net", metavar="FILE", help="the net.toml that names the devices (default: guard this machine)"
    )
    flags.add_namespace_flag(parser)
    group = add_switch_arguments(parser)
    add_device_arguments(group, listen=default_address())
    group.add_argument("--seed", type=int, metavar="N", help="for tests: seed the engine's random numbers")
    channels.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    heed_signals(guards=args.net is None)
    with contextlib.suppress(KeyboardInterrupt), SwitchProcess(switch_options(args)) as switch:
        asyncio.run(until_stopped(_serve(switch)))
    return 0


async def _serve(switch: SwitchProcess) -> None:
    ready(str(switch), switch)
    await keep_alive(switch)
