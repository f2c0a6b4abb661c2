"""The controller's life: its flags, and connecting to the switch again whenever it comes back."""

from __future__ import annotations

import argparse
import asyncio
import contextlib
import logging
import random
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from p4pf.compiler.network import Network
from p4pf.compiler.pipeline import Pipeline, PipelineError
from p4pf.compiler.rules import Dialect
from p4pf.controller import firewall, rulesets
from p4pf.controller.control.protocol import default_socket
from p4pf.controller.control.server import ControlServer, ensure_free
from p4pf.controller.errors import ControllerError, LinkError
from p4pf.controller.link import Link
from p4pf.controller.net import settings as net_settings
from p4pf.controller.net.logbook import Logbook
from p4pf.controller.net.settings import NetSettings
from p4pf.controller.rulesets import RuleManager, Startup

log = logging.getLogger(__name__)

CONNECT_SECONDS = 10.0
RECONNECT_PAUSE = 0.2


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-f", "--file", type=Path, required=True, metavar="PF.CONF", help="the rule set")
    parser.add_argument("--net", type=Path, required=True, metavar="NET.TOML", help="interfaces and routes")
    parser.add_argument(
        "--socket", type=Path, metavar="PATH", help=f"for p4pfctl (default {default_socket()})"
    )
    parser.add_argument(
        "--root", type=Path, metavar="DIR", help="resolve the rule set's absolute paths under DIR"
    )
    parser.add_argument(
        "--dialect",
        choices=("auto", "modern", "classic"),
        default="auto",
        help="of the rule set (default auto)",
    )
    parser.add_argument(
        "--journal", type=Path, metavar="FILE", help="where to keep the live rules (default SOCKET.journal)"
    )
    parser.add_argument(
        "--seed", type=int, metavar="N", help="for tests only: make ports and sequence offsets predictable"
    )
    net_settings.add_arguments(parser)


@dataclass(frozen=True)
class Settings:
    startup: Startup
    socket: Path
    net: NetSettings
    seed: int | None = None

    @classmethod
    def from_arguments(cls, arguments: argparse.Namespace) -> Settings:
        socket = arguments.socket or default_socket()
        dialect = None if arguments.dialect == "auto" else Dialect(arguments.dialect)
        journal = arguments.journal or Path(f"{socket}.journal")
        startup = Startup(arguments.file, arguments.net, arguments.root, dialect, journal)
        return cls(startup, socket, NetSettings.from_arguments(arguments, socket), arguments.seed)


def check(settings: Settings) -> Network:
    """Raise what would stop the controller, before any switch is started."""
    network = rulesets.check(settings.startup)
    ensure_free(settings.socket)
    return network


async def serve(settings: Settings, address: str, pipeline: Pipeline, on_ready: Callable[[], None]) -> None:
    """Run until cancelled. `on_ready` is called once, when the rules are first in force."""
    entropy = random.SystemRandom() if settings.seed is None else random.Random(settings.seed)
    rules: RuleManager | None = None
    async with Logbook(settings.net).opened() as logbook:
        while True:
            try:
                async with contextlib.AsyncExitStack() as stack:
                    link = Link(address, pipeline)
                    stack.push_async_callback(link.close)
                    await link.connect(
                        CONNECT_SECONDS, lambda: log.warning("standing by: the switch has a controller")
                    )
                    running = firewall.running(link, settings.startup, settings.net, logbook, entropy, rules)
                    live = await stack.enter_async_context(running)
                    await stack.enter_async_context(
                        ControlServer(settings.socket, live.switch, live.rules, live.states, live.net)
                    )
                    for note in live.rules.notes:
                        log.warning("%s", note)
                    if rules is None:
                        on_ready()
                    else:
                        log.warning("the switch is back, with the rules in force")
                    rules = live.rules
                    await asyncio.Event().wait()
            except PipelineError as error:
                raise ControllerError(str(error)) from None
            except LinkError as error:
                if rules is None:
                    raise
                log.warning("%s; reconnecting", error)
                await asyncio.sleep(RECONNECT_PAUSE)
