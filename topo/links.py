"""Makes Linux devices fit to be switch ports."""

import contextlib
from pathlib import Path

from p4pf.common.tools import run_tool

_OFFLOADS_OFF = ("tx", "off", "tso", "off", "gso", "off", "gro", "off")


def set_sysctl(path: str, value: int) -> None:
    """Sets a value under /proc/sys/net, unless the kernel lacks the feature."""
    with contextlib.suppress(FileNotFoundError):
        Path("/proc/sys/net", path).write_text(str(value))


def disable_offloads(device: str) -> None:
    """The kernel then finishes checksums and cuts super-packets before the device gets them."""
    run_tool("ethtool", "-K", device, *_OFFLOADS_OFF)


def make_silent(device: str, mtu: int | None = None) -> None:
    """Brings a device up to carry frames only: the kernel sends nothing of its own on it."""
    set_sysctl(f"ipv6/conf/{device}/disable_ipv6", 1)
    run_tool("ip", "link", "set", "dev", device, *(("mtu", str(mtu)) if mtu else ()), "up")


def link_to(namespace: str, name: str, peer: str) -> None:
    """Makes a veth whose peer is in another network namespace, given by its name or path."""
    run_tool("ip", "link", "add", "name", name, "type", "veth", "peer", "name", peer, "netns", namespace)


def add_veth(name: str, peer: str, mtu: int | None = None) -> None:
    run_tool("ip", "link", "add", "name", name, "type", "veth", "peer", "name", peer)
    make_silent(name, mtu)
    make_silent(peer, mtu)
