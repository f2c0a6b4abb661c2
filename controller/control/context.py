"""What the requests of the control socket work on."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from p4pf.compiler.inputs import Inputs, Snapshot
from p4pf.controller.active_rules import ActiveRules
from p4pf.controller.control.questions import Answers, Asked
from p4pf.controller.errors import ControlError
from p4pf.controller.net.services import NetServices
from p4pf.controller.queues import Queues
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
    queues: Queues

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
    note: Callable[[str], None]
    """A remark on the outcome, which scripts get too."""


def inputs_of(files: Answers | dict[str, str] | None, hosts: dict[str, list[str]] | None) -> Inputs:
    """From a request's arguments. The server puts `Answers` there for a client that gives them."""
    if isinstance(files, dict):
        return Inputs.replay(Snapshot(files, hosts or {}))
    return Asked(files or Answers(rooted=False))
