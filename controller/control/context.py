"""What the requests of the control socket work on."""

from __future__ import annotations

import builtins
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from p4pf.compiler.inputs import Inputs, Snapshot
from p4pf.controller.errors import ControlError, InputsNeeded
from p4pf.controller.rulesets import RuleManager
from p4pf.controller.rulesets.live import Loader
from p4pf.controller.state.view import SourceNode, State

if TYPE_CHECKING:
    from p4pf.controller.switch.datapath import Datapath


class States(Protocol):
    async def list(self, select: Callable[[State], bool] | None = None) -> builtins.list[State]: ...
    async def kill(self, select: Callable[[State], bool]) -> int: ...
    async def flush(self) -> int: ...
    def sources(self) -> builtins.list[SourceNode]: ...
    def kill_sources(self, select: Callable[[SourceNode], bool]) -> int: ...
    async def rule_states(self) -> Mapping[int, tuple[int, int]]: ...
    async def info(self) -> Any: ...
    def sessions_known(self) -> int: ...
    def zero(self) -> None: ...


class NetStats(Protocol):
    def stats(self) -> Mapping[str, int]: ...


@dataclass(frozen=True)
class Firewall:
    switch: Datapath
    rules: RuleManager
    states: States
    net: NetStats
    extras: Callable[[], dict[str, Any]]

    @property
    def hostid(self) -> str:
        return f"{self.rules.active.options.hostid or self.switch.link.instance:08x}"

    def interface_ids(self, name: str) -> set[int]:
        if not self.rules.active.network.knows(name):
            raise ControlError(f"no interface or group is named {name}")
        return {interface.id for interface in self.rules.active.network.members(name)}


class Call(NamedTuple):
    peer: Loader
    progress: Callable[[str], None]


class _Unanswered(Inputs):
    """The controller opens no file and resolves no name for a client: it may see more than the client may."""

    def read(self, path: str, *, rooted: bool = True, pipe: bool = False) -> str:
        if path not in self.snapshot.files:
            raise InputsNeeded(f"the request lacks the file {path}")
        return self.snapshot.files[path]

    def resolve(self, name: str) -> list[str]:
        raise InputsNeeded(f"the request lacks the addresses of {name}")


def inputs_of(files: dict[str, str] | None, hosts: dict[str, list[str]] | None) -> Inputs:
    return _Unanswered() if files is None else Inputs.replay(Snapshot(files, hosts or {}))
