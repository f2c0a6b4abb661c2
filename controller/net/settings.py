"""The flags of `p4pf run` that concern replies, fragments and the log."""

from __future__ import annotations

import argparse
from dataclasses import dataclass
from pathlib import Path

from p4pf.common import flags

MAX_SNAPLEN = 65535
ASSUMED_MAC = bytes.fromhex("02000000ffff")


def log_socket_of(control_socket: Path) -> Path:
    return control_socket.with_name(control_socket.name + ".log")


@dataclass(frozen=True, slots=True)
class NetSettings:
    log_file: Path | None = None
    log_socket: Path | None = None
    log_devices: bool = True
    log_snaplen: int = 256
    log_rate: int = 2000
    reply_rate: int = 200
    fragment_memory: int = 32  # MiB
    assumed_mac: bytes | None = None  # for links on which nobody answers ARP or NDP

    @classmethod
    def from_arguments(cls, arguments: argparse.Namespace, control_socket: Path) -> NetSettings:
        """A flag fills the field that has its name."""
        given = {name: value for name, value in vars(arguments).items() if name in cls.__slots__}
        return cls(log_socket=log_socket_of(control_socket), **given)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("log, replies and fragments").add_argument
    add("--log-file", type=Path, metavar="FILE", help="append the log to FILE, as a pflog capture")
    add("--no-log-device", dest="log_devices", action="store_false", help="don't create the pflog0 device")
    add(
        "--assume-neighbors",
        dest="assumed_mac",
        action="store_const",
        const=ASSUMED_MAC,
        help=f"for tests: send no ARP or NDP, and take every unlisted neighbor to be {ASSUMED_MAC.hex(':')}",
    )
    usual = NetSettings()
    for flag, default, low, high, unit, meaning in (
        ("--log-snaplen", usual.log_snaplen, 64, MAX_SNAPLEN, "BYTES", "how much of each packet to log"),
        ("--log-rate", usual.log_rate, 1, 10**6, "N", "most log records a second"),
        ("--reply-rate", usual.reply_rate, 0, 10**6, "N", "most resets, and ICMP errors of a kind, a second"),
        ("--fragment-memory", usual.fragment_memory, 1, 4096, "MIB", "most memory for waiting fragments"),
    ):
        number = flags.number(low, high)
        add(flag, type=number, default=default, metavar=unit, help=f"{meaning} (default {default})")
