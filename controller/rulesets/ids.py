"""Frees the ids of unloaded rules, and their tags, once no state uses them."""

from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass

from p4pf.compiler.evaluator import Configuration
from p4pf.compiler.rules import RuleSet
from p4pf.controller.rulesets.counters import RuleCounters
from p4pf.p4src.generated.layout import RULE_IDS

UsedIds = Callable[[], Awaitable[Collection[int]]]
_SPARE_IDS = 8192  # for sets of match rules, which take ids as packets find them


@dataclass(frozen=True)
class IdCollector:
    counters: RuleCounters
    used_ids: UsedIds
    used_tags: UsedIds

    async def make_room(self, config: Configuration, ruleset: RuleSet) -> None:
        wanted = sum(1 for each in ruleset.walk() for _ in each.all_rules())
        if (
            len(config.registry.taken) + wanted > RULE_IDS - _SPARE_IDS
            or 2 * wanted > config.registry.spare_tags
        ):
            await self.collect(config)

    async def collect_idle(self, config: Configuration) -> None:
        if len(config.registry.taken) > len(list(config.refs())) + 2 or config.registry.idle_tags():
            await self.collect(config)

    async def collect(self, config: Configuration) -> None:
        await self.counters.free(config, {*await self.used_ids(), *(ref.id for ref in config.refs())})
        if idle := config.registry.idle_tags():
            config.registry.free_tags(idle.difference(await self.used_tags()))
