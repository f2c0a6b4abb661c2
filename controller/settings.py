"""All that a controller is told on the command line."""

from __future__ import annotations

import argparse
import os
from dataclasses import dataclass, field
from pathlib import Path

from p4pf.common import channels, flags
from p4pf.common.channels import Endpoint, Tls, protection
from p4pf.compiler.evaluator import Configuration
from p4pf.compiler.rules import Dialect
from p4pf.controller.control.protocol import default_socket
from p4pf.controller.early import scope
from p4pf.controller.early import settings as early_settings
from p4pf.controller.early.settings import EarlySettings
from p4pf.controller.failover import settings as pair_settings
from p4pf.controller.failover.settings import PairSettings
from p4pf.controller.net import settings as net_settings
from p4pf.controller.net.settings import NetSettings
from p4pf.controller.rulesets.files import Startup, digest

METRICS_ENDPOINT = "127.0.0.1:9560"
AUTH_FOLDER = Path("/etc/authpf")


def add_controller_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("-f", "--file", type=Path, required=True, metavar="PF.CONF", help="the rule set")
    add("--net", type=Path, metavar="NET.TOML", help="interfaces and routes (default: guard this machine)")
    add("--socket", type=Path, metavar="PATH", help=f"for p4pfctl (default {default_socket()})")
    flags.add_namespace_flag(parser)
    flags.add_reading_flags(parser)
    add(
        "--journal",
        type=Path,
        metavar="FILE",
        help="where to keep the live rules, tables and anchors "
        f"(default: in {_state_folder()}, or SOCKET.journal for a socket outside /run)",
    )
    add("--seed", type=int, metavar="N", help="for tests only: make ports and sequence offsets predictable")
    add(
        "--metrics",
        nargs="?",
        const=METRICS_ENDPOINT,
        metavar="ADDRESS:PORT",
        help=f"serve Prometheus metrics (default {METRICS_ENDPOINT})",
    )
    for group in (net_settings, pair_settings, channels, early_settings):
        group.add_arguments(parser)
    add = parser.add_argument_group("logins (p4pf auth)").add_argument
    meaning = "the users' rule files (default %(default)s)"
    add("--auth-dir", type=Path, default=AUTH_FOLDER, metavar="DIR", help=meaning)
    add("--auth-socket", type=Path, metavar="PATH", help="for p4pf auth (default SOCKET.auth)")


def _state_folder() -> Path:
    if os.path.isabs(chosen := os.environ.get("XDG_STATE_HOME", "")):
        return Path(chosen, "p4pf")
    return Path("/var/lib/p4pf") if os.geteuid() == 0 else Path(os.path.expanduser("~/.local/state/p4pf"))


def _is_volatile(folder: Path) -> bool:
    tops = ("/run", os.environ.get("XDG_RUNTIME_DIR"))
    return any(Path(os.path.realpath(folder)).is_relative_to(os.path.realpath(top)) for top in tops if top)


def _journals(chosen: Path | None, socket: Path) -> tuple[Path, Path, Path | None]:
    """The journal, its spare, and its former place."""
    journal, former = chosen or Path(f"{socket}.journal"), None
    if chosen is None and (_is_volatile(socket.parent) or socket.parent == _state_folder()):
        # The socket is what tells one firewall from another. Its files may be moved, and its bans must stay.
        name = digest(os.path.realpath(socket))[:12]
        journal, former = _state_folder() / f"{socket.stem}-{name}.journal", journal
    return journal, Path(f"{socket}.spare-{digest(os.path.abspath(journal))[:12]}"), former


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
    auth_folder: Path = AUTH_FOLDER
    auth_socket: Path | None = None  # beside the control socket, unless given

    def veto(self, config: Configuration) -> None:
        """Raise ConfigError for rules that these settings rule out."""
        if self.early is not None:
            scope.entries(config, self.early)

    @classmethod
    def from_arguments(cls, arguments: argparse.Namespace) -> Settings:
        socket = arguments.socket or default_socket()
        dialect = Dialect.named(arguments.dialect)
        journals = _journals(arguments.journal, socket)
        tls = Tls.from_arguments(arguments)
        metrics = arguments.metrics and Endpoint.parse(arguments.metrics)
        if metrics:
            protection(metrics, tls, "--metrics")
        return cls(
            Startup(arguments.file, arguments.net, arguments.root, dialect, *journals, arguments.namespace),
            socket,
            NetSettings.from_arguments(arguments, socket),
            arguments.seed,
            arguments.standby,
            tls,
            metrics,
            PairSettings.from_arguments(arguments, tls),
            EarlySettings.from_arguments(arguments),
            arguments.auth_dir,
            arguments.auth_socket,
        )
