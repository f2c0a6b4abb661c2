"""All that a controller is told on the command line."""

from __future__ import annotations

import argparse
from dataclasses import dataclass, field
from pathlib import Path

from p4pf.compiler.rules import Dialect
from p4pf.controller import channels
from p4pf.controller.auth import settings as auth_settings
from p4pf.controller.auth.settings import AuthSettings
from p4pf.controller.channels import Endpoint, Tls, protection
from p4pf.controller.control.protocol import default_socket
from p4pf.controller.early import settings as early_settings
from p4pf.controller.early.settings import EarlySettings
from p4pf.controller.failover import settings as pair_settings
from p4pf.controller.failover.settings import PairSettings
from p4pf.controller.net import settings as net_settings
from p4pf.controller.net.settings import NetSettings
from p4pf.controller.rulesets import Startup

METRICS_ENDPOINT = "127.0.0.1:9560"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("-f", "--file", type=Path, required=True, metavar="PF.CONF", help="the rule set")
    add("--net", type=Path, required=True, metavar="NET.TOML", help="interfaces and routes")
    add("--socket", type=Path, metavar="PATH", help=f"for p4pfctl (default {default_socket()})")
    add("--root", type=Path, metavar="DIR", help="resolve the rule set's absolute paths under DIR")
    add(
        "--dialect",
        choices=("auto", "modern", "classic"),
        default="auto",
        help="of the rule set (default auto)",
    )
    add("--journal", type=Path, metavar="FILE", help="where to keep the live rules (default SOCKET.journal)")
    add("--seed", type=int, metavar="N", help="for tests only: make ports and sequence offsets predictable")
    add(
        "--metrics",
        nargs="?",
        const=METRICS_ENDPOINT,
        metavar="ADDRESS:PORT",
        help=f"serve Prometheus metrics (default {METRICS_ENDPOINT})",
    )
    for group in (net_settings, pair_settings, channels, early_settings, auth_settings):
        group.add_arguments(parser)


@dataclass(frozen=True)
class Settings:
    startup: Startup
    socket: Path = field(default_factory=default_socket)
    net: NetSettings = field(default_factory=NetSettings)
    seed: int | None = None
    standby: bool = False
    tls: Tls | None = None
    metrics: Endpoint | None = None
    pair: PairSettings | None = None
    early: EarlySettings | None = None
    auth: AuthSettings = field(default_factory=AuthSettings)

    @classmethod
    def from_arguments(cls, arguments: argparse.Namespace) -> Settings:
        socket = arguments.socket or default_socket()
        dialect = None if arguments.dialect == "auto" else Dialect(arguments.dialect)
        journal = arguments.journal or Path(f"{socket}.journal")
        tls = Tls.from_arguments(arguments)
        metrics = arguments.metrics and Endpoint.parse(arguments.metrics)
        if metrics:
            protection(metrics, tls, "--metrics")
        return cls(
            Startup(arguments.file, arguments.net, arguments.root, dialect, journal),
            socket,
            NetSettings.from_arguments(arguments, socket),
            arguments.seed,
            arguments.standby,
            tls,
            metrics,
            PairSettings.from_arguments(arguments, tls),
            EarlySettings.from_arguments(arguments),
            AuthSettings.from_arguments(arguments),
        )
