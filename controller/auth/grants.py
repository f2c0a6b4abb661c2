"""What a login puts in force: an anchor, an address in a table, and the states that follow from them."""

from __future__ import annotations

import asyncio
import string
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from p4pf.compiler.addresses import Family, TableEntry
from p4pf.compiler.network import Address
from p4pf.compiler.protocols import TCP
from p4pf.controller.auth.files import RootFiles
from p4pf.controller.auth.sshd import Connection
from p4pf.controller.rulesets.leftovers import with_login, without_logins
from p4pf.controller.rulesets.live import Loader
from p4pf.controller.rulesets.manager import RuleManager
from p4pf.controller.rulesets.sources import Source
from p4pf.controller.state.session import Side
from p4pf.controller.state.table import StateTable

_HARMLESS = frozenset((string.ascii_letters + string.digits + "._@-").encode())
_NAME_BYTES = 48  # leaves room for the process id in an anchor's name


def as_text(name: str) -> str:
    """A user name with %XX for every byte that could mean something to a rule, a label or a path."""
    data = name.encode(errors="surrogateescape")
    return "".join(chr(byte) if byte in _HARMLESS else f"%{byte:02X}" for byte in data)


@dataclass(frozen=True)
class Grant:
    user: str
    loader: Loader
    connection: Connection

    @property
    def address(self) -> Address:
        return self.connection.address

    @property
    def anchor(self) -> str:
        return f"authpf/{as_text(self.user)[:_NAME_BYTES]}({self.loader.pid})"

    @property
    def entry(self) -> TableEntry:
        family = Family(self.address.version)
        return TableEntry(family, int(self.address), family.bits)


class Grants:
    def __init__(self, rules: RuleManager, states: StateTable) -> None:
        self._rules = rules
        self._states = states

    async def read(self, grant: Grant, file: Path) -> tuple[Source, RootFiles]:
        """Does the slow and fallible part, files and host names, before anything changes."""
        inputs = RootFiles()
        macros = {"user_ip": str(grant.address), "user_id": f'"{as_text(grant.user)}"'}
        text = await asyncio.to_thread(inputs.read, str(file))
        source = Source(text, str(file), grant.anchor, macros, self._rules.active.config.main.dialect)
        await asyncio.to_thread(source.parse, self._rules.active.network, inputs)
        return source, inputs

    async def give(self, grant: Grant, source: Source, inputs: RootFiles) -> None:
        await self._rules.load(source, inputs, loader=grant.loader, also=partial(with_login, grant.entry))

    async def take_back(self, grants: Collection[Grant], successor: Grant | None = None) -> None:
        """SSH connections are spared, or their clients would never hear that the login is over."""
        if not grants:
            return
        entries = [grant.entry for grant in grants]
        # The rules first, or a killed state could be made again.
        await self._rules.change(partial(without_logins, [grant.anchor for grant in grants], entries))
        spared = [grant.connection for grant in (*grants, successor) if grant]
        await self._kill({(int(entry.family), entry.value) for entry in entries}, spared)

    async def sweep(self) -> None:
        """Kill the states of an earlier controller's logins. Their rules never came back."""
        if self._rules.live.logins:
            await self._kill(set(self._rules.live.logins), [])
        if not self._rules.adopted and "authpf" in self._rules.live.paths():
            # The journal may have missed a login. Then its states name a rule that we never heard of.
            await self._states.kill(lambda _, __, side: self._rules.active.rule_of(side.policy.rule) is None)

    async def _kill(self, addresses: set[tuple[int, int]], spared: list[Connection]) -> None:
        own = [each.ip for interface in self._rules.active.network.interfaces for each in interface.addresses]
        # The same two ports may lead to another machine too, and that connection must go.
        kept = {
            (int(each.address), each.port, int(server), each.server_port) for each in spared for server in own
        }
        await self._states.kill(lambda _, __, side: _is_revoked(addresses, kept, side))
        # Only now, so that after a crash the next controller knows whose states to kill.
        await self._rules.change(lambda live: replace(live, logins=live.logins - addresses))


def _is_revoked(addresses: set[tuple[int, int]], kept: set[tuple[int, int, int, int]], side: Side) -> bool:
    _, _, before, after = side
    if before.proto == TCP and (before.src, before.sport, after.dst, after.dport) in kept:
        return False
    return any((before.family, end) in addresses for end in (before.src, before.dst, after.src, after.dst))
