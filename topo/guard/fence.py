"""Closes a device from its first packet until it is guarded, also while this process is dead."""

import contextlib
from collections.abc import Collection

from p4pf.common.errors import SetupError
from p4pf.common.tools import run_tool
from p4pf.topo import seal

_UNSEEN = 0x70347067  # MARK_UNSEEN


class Fence:
    """An nftables table. The family `inet` closes devices to IP, and `bridge` members to any frame."""

    def __init__(self, family: str) -> None:
        self._table = f"{family} p4pf"
        self._onward = ("forward",) if family == "bridge" else ("input", "forward")
        self._built: tuple[str, str | None] | None = None  # as we wrote it, and as Linux lists it

    def admit(self, devices: Collection[int], has_members: bool) -> None:
        known = ", ".join(map(str, sorted(devices)))
        rules = {
            hook: f"{word} != {{ {known} }} drop" if known else "drop"
            for hook, word in (("prerouting", "iif"), ("postrouting", "oif"))
        }
        if has_members:
            rules |= dict.fromkeys(self._onward, f"meta mark {_UNSEEN} drop")
        chains = "".join(
            f"chain {hook} {{\ntype filter hook {hook} priority -450\n{rule}\n}}\n"
            for hook, rule in rules.items()
        )
        if self._built != (chains, seal.listed(self._table)):
            run_tool(
                "nft", "-f", "-", stdin=f"{seal.removal(self._table)}table {self._table} {{\n{chains}}}\n"
            )
            self._built = chains, seal.listed(self._table)

    def remove(self) -> None:
        # A kernel may lack the family.
        with contextlib.nullcontext() if self._built else contextlib.suppress(SetupError):
            run_tool("nft", "-f", "-", stdin=seal.removal(self._table))
