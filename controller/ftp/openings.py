"""The rules that let one data connection through, and the anchors that hold them.

Each `pass` is used up by the connection that it admits. The outbound one goes by a tag, because an earlier
`match ... nat-to` may have changed the source by then.
"""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from p4pf.compiler.network import Address
from p4pf.controller.control import Client
from p4pf.controller.ftp.announcements import End

TAG = "ftp-proxy"


@dataclass(frozen=True)
class Opening:
    """`source` connects to `announced`. That leads to `target`, which sees it come from `seen_as`."""

    source: Address
    announced: End
    target: End
    seen_as: Address
    source_port: int | None = None

    def rules(self, dialect: str) -> str:
        lines = self._classic() if dialect == "classic" else self._modern()
        return "".join(f"{line}\n" for line in lines)

    @property
    def _tcp(self) -> str:
        return "inet proto tcp" if self.source.version == 4 else "inet6 proto tcp"

    def _translations(self) -> tuple[str | None, str | None]:
        """The new destination and the new source, where they differ."""
        source = f"{self.seen_as} port {self.source_port}" if self.source_port else str(self.seen_as)
        changed = self.source_port or self.seen_as != self.source
        return _text(self.target) if self.target != self.announced else None, source if changed else None

    def _modern(self) -> list[str]:
        rdr, nat = self._translations()
        arriving = f"{self._tcp} from {self.source} to {_text(self.announced)}"
        leaving = f'{self._tcp} to {_text(self.target)} tagged "{TAG}"'
        return [
            f'pass in quick {arriving} once tag "{TAG}"' + (f" rdr-to {rdr}" if rdr else ""),
            f"pass out quick {leaving} once" + (f" nat-to {nat}" if nat else ""),
        ]

    def _classic(self) -> list[str]:
        rdr, nat = self._translations()
        between = f"{self._tcp} from {self.source} to {_text(self.target)}"
        lines = [f"nat {between} -> {nat}"] if nat else []
        lines += [f"rdr {self._tcp} from {self.source} to {_text(self.announced)} -> {rdr}"] if rdr else []
        lines += [f'pass in quick {between} once tag "{TAG}"']
        # A translation rule is never used up, so what it lets in afterwards must not reach the main rules.
        lines += [f"block in quick {between}"] if rdr else []
        return [*lines, f'pass out quick {self._tcp} to {_text(self.target)} tagged "{TAG}" once']


class Anchors:
    """Each holds at most one opening. Both changes raise ControlError.

    One thread makes every change, so a removal never overtakes a cancelled session's load.
    """

    def __init__(self, firewall: Client) -> None:
        self.loaded: set[str] = set()
        self._firewall = firewall
        self._worker = ThreadPoolExecutor(1)

    async def _in_turn(self, call: Callable[[], object]) -> None:
        await asyncio.get_running_loop().run_in_executor(self._worker, call)

    async def load(self, anchor: str, opening: Opening) -> None:
        self.loaded.add(anchor)
        firewall = self._firewall
        await self._in_turn(lambda: firewall.load(opening.rules(firewall.dialect()), anchor=anchor))

    async def remove(self, anchor: str) -> None:
        if anchor in self.loaded:
            await self._in_turn(lambda: self._firewall.remove_anchor(anchor))
            self.loaded.discard(anchor)


def _text(end: End) -> str:
    return f"{end.address} port {end.port}"
