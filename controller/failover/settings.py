"""The flags of a firewall pair."""

from __future__ import annotations

import argparse
from dataclasses import dataclass
from ipaddress import ip_address

from p4pf.common.channels import Endpoint, Tls, protection
from p4pf.compiler.network import Address
from p4pf.controller.errors import ControllerError


@dataclass(frozen=True)
class PairSettings:
    listen: Endpoint
    peer: Endpoint
    timeout: float
    tls: Tls | None  # None only if both ends are on loopback
    shared: Address | None = None

    @classmethod
    def from_arguments(cls, arguments: argparse.Namespace, tls: Tls | None) -> PairSettings | None:
        if not (arguments.sync_listen or arguments.sync_peer):
            return None
        if not (arguments.sync_listen and arguments.sync_peer):
            raise ControllerError("a firewall pair needs both --sync-listen and --sync-peer")
        if not 0.2 <= arguments.sync_timeout <= 3600:
            raise ControllerError("--sync-timeout must be from 0.2 to 3600 seconds")
        listen, peer = Endpoint.parse(arguments.sync_listen), Endpoint.parse(arguments.sync_peer)
        if listen == peer:
            raise ControllerError("--sync-peer must be the other firewall's --sync-listen, not our own")
        needed = protection(listen, tls, "--sync-listen") or protection(peer, tls, "--sync-peer")
        return cls(listen, peer, arguments.sync_timeout, needed, arguments.sync_shared)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("failover").add_argument
    add(
        "--standby",
        action="store_true",
        help="wait for the switch's controller to end or, in a pair, for the peer to have been active",
    )
    add("--sync-listen", metavar="ADDRESS:PORT", help="where the other firewall of a pair fetches our states")
    add("--sync-peer", metavar="ADDRESS:PORT", help="the other firewall's --sync-listen")
    add(
        "--sync-shared",
        type=ip_address,
        metavar="ADDRESS",
        help="for firewalls that follow their hosts: the one that keepalived gives this address is active",
    )
    add(
        "--sync-timeout",
        type=float,
        default=3.0,
        metavar="SECONDS",
        help="silence that means it is dead (default 3)",
    )
