"""Seals a device from Linux's own stack with an nftables table, which outlives the process that made it.

Packet sockets get a frame before the ingress hook. Everything else gets it after: IP and ARP, and any bridge
or VLAN device on top. The egress hook stops what the stack would send or route.
"""

import contextlib
import re

from p4pf.common.bpf import MARK
from p4pf.common.errors import SetupError
from p4pf.common.tools import run_tool

_FIRST, _LAST = -(1 << 31), (1 << 31) - 1


def seal(device: str, cable: str | None, muted: bool) -> None:
    """Replaces any earlier seal in one step. With `cable`, frames cross between the two devices.

    Not even the switch can send on a `muted` device.
    """
    chains = _chains("port", device, cable, muted) + (_chains("cable", cable, device) if cable else "")
    try:
        run_tool("nft", "-f", "-", stdin=f"{removal(_table(device))}table {_table(device)} {{\n{chains}}}\n")
    except SetupError as error:
        raise SetupError(
            f"cannot seal {device}, which takes root and nftables on Linux 5.16 or later: {error}"
        ) from None


def unseal(device: str) -> None:
    run_tool("nft", "-f", "-", stdin=removal(_table(device)))


def listing(device: str) -> str | None:
    """The seal as the kernel has it now."""
    return listed(_table(device))


def listed(table: str) -> str | None:
    with contextlib.suppress(SetupError):
        return run_tool("nft", f"list table {table}")
    return None


def _table(device: str) -> str:
    return "netdev p4pf-" + re.sub(r"[^\w.-]", lambda odd: f"/{ord(odd[0]):x}/", device, flags=re.ASCII)


def removal(table: str) -> str:
    # Adding it first makes the deletion succeed whether or not it was there.
    return f"add table {table}\ndelete table {table}\n"


def _chains(name: str, device: str, onward: str | None, muted: bool = False) -> str:
    arriving = f'meta mark set {MARK} fwd to "{onward}"' if onward else ""
    leaving = "" if muted else f"meta mark {MARK} meta mark set 0 accept"
    return "".join(
        f'chain {name}-{hook} {{\ntype filter hook {hook} device "{device}" priority {priority}\n'
        f"policy drop\n{rule}\n}}\n"
        for hook, priority, rule in (("ingress", _FIRST, arriving), ("egress", _LAST, leaving))
    )
