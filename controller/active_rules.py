"""The rules in force, for all who go by them. Only the rule manager changes them on the switch."""

import asyncio
from collections.abc import Awaitable, Callable, Container

from p4pf.compiler.addresses import Family, TableEntry
from p4pf.compiler.evaluator import Configuration, RuleRef
from p4pf.compiler.evaluator.configuration import TableKey
from p4pf.compiler.network import Network
from p4pf.compiler.rules import Options

MAX_PENDING_OVERLOADS = 65536


class ActiveRules:
    def __init__(self, config: Configuration) -> None:
        self.config = config
        self.logins: Container[tuple[int, int]] = ()  # each with its family
        self.former_network: Network | None = None  # of the states that the switch may hold at the start
        # Awaited just before another network comes into force, while no punt is served.
        self.movers: list[Callable[[Network], Awaitable[None]]] = []
        self.watchers: list[Callable[[], None]] = []  # told of each change before any punt that follows it
        self.listeners: list[Callable[[], Awaitable[None]]] = []  # awaited after each change
        # What packets have asked for, and the switch has yet to get.
        self.spent: set[int] = set()
        self.overloads: dict[TableKey, set[TableEntry]] = {}
        self.pending = asyncio.Event()

    @property
    def network(self) -> Network:
        return self.config.network

    @property
    def options(self) -> Options:
        return self.config.options

    def rule_of(self, counter_id: int) -> RuleRef | None:
        """A loaded rule, or an unloaded one that a state still uses."""
        return self.config.registry.rule(counter_id)

    def publish(self, config: Configuration) -> None:
        self.spent -= config.expired
        self.config = config.expire(self.spent) if self.spent else config

    def retire(self, rule_id: int) -> None:
        """Use up a `once` rule. The evaluator, which alone matches such rules, skips it from now on."""
        self.spent.add(rule_id)
        self.config = self.config.expire({rule_id})
        self.pending.set()

    def overload(self, rule_id: int, table: str, family: int, address: int) -> None:
        """Have an address added to the table that a rule's `overload` names."""
        ref = self.rule_of(rule_id)
        waiting = self.overloads.setdefault(self.config.table_key(ref.path if ref else "", table), set())
        if len(waiting) < MAX_PENDING_OVERLOADS:
            waiting.add(TableEntry(Family(family), address, Family(family).bits))
            self.pending.set()
