"""Proxy FTP for clients behind NAT. Run it on the firewall's own host, with these rules in pf.conf:

anchor "ftp-proxy/*"
pass in on lan inet proto tcp to port ftp divert-to 127.0.0.1 port 8021
pass out inet proto tcp from (self) to port ftp

A line starting `ready` on standard output says that it listens.
"""

import argparse
import asyncio
import contextlib
import logging
import signal
from ipaddress import ip_address
from pathlib import Path

from p4pf.common import flags
from p4pf.common.channels import Endpoint
from p4pf.common.errors import SetupError
from p4pf.controller.control import Client
from p4pf.controller.ftp.announcements import End
from p4pf.controller.ftp.proxy import Proxy, Settings
from p4pf.controller.ftp.relay import Timing

_CONTROL_SECONDS = 60.0


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--socket", type=Path, metavar="PATH", help="the firewall's control socket")
    add("--listen", type=_end, default="127.0.0.1:8021", metavar="ADDRESS:PORT", help="default %(default)s")
    add("--source", type=ip_address, metavar="ADDRESS", help="connect to servers from this address")
    add("--port-20", action="store_true", help="make active data connections reach clients from port 20")
    for flag, default, unit, meaning in (
        ("--max-sessions", Settings.max_sessions, "N", "most sessions at once"),
        ("--max-client-sessions", Settings.max_client_sessions, "N", "most sessions of one address"),
        ("--idle-timeout", int(Timing.idle), "SECONDS", "end a session that is silent for this long"),
        ("--data-timeout", int(Timing.opening), "SECONDS", "wait this long for an announced connection"),
    ):
        add(
            flag,
            type=flags.number(1, 10**7),
            default=default,
            metavar=unit,
            help=f"{meaning} (default {default})",
        )


def run(args: argparse.Namespace) -> int:
    if args.source and args.source.version != args.listen.address.version:
        raise SetupError("--source and --listen must be of one address family")
    logging.basicConfig(format="ftp-proxy: %(message)s")
    timing = Timing(args.idle_timeout, args.data_timeout)
    settings = Settings(
        args.listen, args.source, args.max_sessions, args.max_client_sessions, args.port_20, timing
    )
    asyncio.run(_serve(Proxy(Client(args.socket, timeout=_CONTROL_SECONDS), settings)))
    return 0


async def _serve(proxy: Proxy) -> None:
    def announce(own: End) -> None:
        print(f"ready: {Endpoint(str(own.address), own.port)}", flush=True)

    serving = asyncio.create_task(proxy.serve(announce))
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        # A second signal must not cut the clean-up short.
        asyncio.get_running_loop().add_signal_handler(
            number, lambda: serving.cancelling() or serving.cancel()
        )
    with contextlib.suppress(asyncio.CancelledError):
        await serving


def _end(text: str) -> End:
    try:
        host, port = Endpoint.parse(text)
        return End(ip_address(host), port)
    except (SetupError, ValueError):
        raise argparse.ArgumentTypeError(
            f"{text!r} is not an address and port such as 127.0.0.1:8021"
        ) from None
