"""Frees the ids of unloaded rules, and their tags, once no state uses them. Changes go on meanwhile."""

import asyncio
from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass, field

from p4pf.compiler.rules import RuleSet
from p4pf.controller.rulesets.counters import RuleCounters
from p4pf.controller.rulesets.live import Live
from p4pf.controller.rulesets.order import Order
from p4pf.p4src.generated.layout import RULE_IDS

UsedIds = Callable[[], Awaitable[Collection[int]]]
_SPARE_IDS = 8192  # for sets of match rules, which take ids as packets find them


@dataclass(frozen=True)
class IdCollector:
    counters: RuleCounters
    used_ids: UsedIds
    used_tags: UsedIds
    lives: Callable[[], list[Live]]
    """What is in force, and what is just coming into force."""
    order: Order
    _busy: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def make_room(self, ruleset: RuleSet) -> None:
        registry = self.lives()[0].config.registry
        wanted = sum(1 for each in ruleset.walk() for _ in each.all_rules())
        if registry.count + wanted > RULE_IDS - _SPARE_IDS or 2 * wanted > registry.spare_tags:
            await self.collect()

    async def collect_idle(self) -> None:
        config = self.lives()[0].config
        if config.registry.count > len(config.by_id) + 2 or config.registry.idle_tags():
            await self.collect()

    async def collect(self) -> None:
        async with self._busy:
            lives = self.lives()
            # The rules from before a trial keep their ids, and so their counters and states.
            configs = [
                each.config
                for live in lives
                for each in (live, *([live.trial.earlier] if live.trial else []))
            ]
            registry = configs[0].registry
            serial = self.order.earliest_serial
            coming = set() if serial is None else registry.ids_from(serial)
            unloaded = registry.unneeded(coming.union(*(each.by_id for each in configs)))
            await self.counters.free(registry, unloaded.difference(await self.used_ids()))
            if idle := registry.idle_tags():
                idle.difference_update(await self.used_tags())
                registry.free_tags(idle & registry.idle_tags())
