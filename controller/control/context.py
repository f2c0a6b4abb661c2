"""What the requests of the control socket work on."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from p4pf.compiler.inputs import Inputs, Snapshot
from p4pf.controller.active_rules import ActiveRules
from p4pf.controller.errors import ControlError, InputsNeeded
from p4pf.controller.net.services import NetServices
from p4pf.controller.rulesets.live import Loader
from p4pf.controller.rulesets.manager import RuleManager
from p4pf.controller.state.table import StateTable
from p4pf.controller.switch.datapath import Datapath


@dataclass(frozen=True)
class Context:
    switch: Datapath
    manager: RuleManager
    rules: ActiveRules
    states: StateTable
    net: NetServices
    extras: Callable[[], dict[str, Any]]

    @property
    def hostid(self) -> str:
        return f"{self.rules.options.hostid or self.switch.link.instance:08x}"

    def interface_ids(self, name: str) -> set[int]:
        if not self.rules.network.knows(name):
            raise ControlError(f"no interface or group is named {name}")
        return {interface.id for interface in self.rules.network.members(name)}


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
