"""The kinds of change that the manager makes: an edit of what is live, and a load."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace

from p4pf.compiler.diagnostics import Diagnostic
from p4pf.compiler.evaluator import RuleRef
from p4pf.compiler.inputs import Inputs
from p4pf.compiler.network import Network
from p4pf.compiler.queues import misdirected
from p4pf.compiler.rules import RuleSet
from p4pf.compiler.tables.origins import LABELLED_RULES
from p4pf.compiler.tables.plans import SMALL_PREFIXES
from p4pf.controller.rulesets import checks, files, following, trial
from p4pf.controller.rulesets.files import Startup
from p4pf.controller.rulesets.ids import IdCollector
from p4pf.controller.rulesets.live import Live, Loader
from p4pf.controller.rulesets.order import Edit, Turn
from p4pf.controller.rulesets.parts import PartialSource
from p4pf.controller.rulesets.progress import Progress
from p4pf.controller.rulesets.sources import Source, enforceable

SMALL_TEXT = 1 << 16
_SMALL_RULES = 512

Make = Callable[[Live], Awaitable[Live]]


def in_thread(edit: Edit) -> Make:
    return lambda live: asyncio.to_thread(edit, live)


class Change:
    draft: int | None = None
    """The registry's draft, if the last `make` has opened one."""

    def __init__(self, make: Make, again: Edit | None) -> None:
        """`again` is for an earlier change that this one overtakes. Without it, this one waits its turn."""
        self._make, self._again = make, again

    @property
    def bars_loads(self) -> bool:
        """Whether it alters what a later load means, so that none may overtake it."""
        return False

    async def may_overtake(self, live: Live, turn: Turn) -> bool:
        return self._again is not None

    async def make(self, live: Live, progress: Progress) -> Live:
        return await self._make(live)

    def again(self, after: Live) -> Edit:
        assert self._again is not None
        return self._again


@dataclass
class Load(Change):
    """Rules, a network or both, and `also`."""

    startup: Startup
    ids: IdCollector
    source: Source | None
    inputs: Inputs
    net_text: str | None
    with_net: Callable[[Live], Awaitable[tuple[Live, list[Diagnostic]]]]
    loader: Loader
    also: Edit
    on_trial: trial.Load | None
    warnings: list[Diagnostic] = field(default_factory=list)
    _parsed: tuple[Network, RuleSet, list[Diagnostic]] | None = None

    @property
    def bars_loads(self) -> bool:
        return self.net_text is not None or self._begins_trial

    @property
    def _begins_trial(self) -> bool:
        return bool(self.on_trial and self.on_trial.seconds is not None)

    async def may_overtake(self, live: Live, turn: Turn) -> bool:
        source = self.source
        if source is None or not source.anchor or len(source.text) > SMALL_TEXT or self.net_text is not None:
            return False
        # The parts that it leaves alone must be those of the earlier loads.
        if isinstance(source, PartialSource) or self._concerns_trial(live) or turn.loads_barred:
            return False
        parts = list((await self._parse(source, live.net.network))[0].walk())
        rules = sum(1 for each in parts for _ in each.all_rules())
        entries = sum(len(table.entries or ()) for each in parts for table in each.tables)
        return rules <= _SMALL_RULES and entries <= SMALL_PREFIXES

    def _concerns_trial(self, live: Live) -> bool:
        return live.trial is not None or self._begins_trial

    async def _parse(self, source: Source, network: Network) -> tuple[RuleSet, list[Diagnostic]]:
        def parse() -> tuple[Network, RuleSet, list[Diagnostic]]:
            ruleset = source.parse(network, self.inputs)
            return network, ruleset, enforceable(ruleset, network)

        if self._parsed is None or self._parsed[0] is not network:
            self._parsed = await asyncio.to_thread(parse)
        return self._parsed[1:]

    async def make(self, live: Live, progress: Progress) -> Live:
        new, self.warnings = await self.with_net(live)
        ruleset = None
        if self.source is not None:
            progress(f"parsing {self.source.name}")
            ruleset, warnings = await self._parse(self.source, new.net.network)
            self.warnings += warnings
            if self.source.anchor:  # its queues are those in force
                rules = (rule for each in ruleset.walk() for rule in each.all_rules())
                named = ((rule.position, name) for rule in rules for name in rule.queues)
                vain = dict.fromkeys(misdirected(live.config.queues, named))
                self.warnings += [Diagnostic(position, cause, warning=True) for position, cause in vain]
            progress("compiling")
            await self.ids.make_room(ruleset)
            # After a trial, the earlier rules come back with their own ids.
            same = [] if self._concerns_trial(live) or self.source.tables_only else _unchanged(live, ruleset)
            self.draft = live.config.registry.draft(await self.ids.counters.never_used(live.config, same))
        return await asyncio.to_thread(self._loaded, live, new, ruleset)

    def _loaded(self, old: Live, live: Live, ruleset: RuleSet | None) -> Live:
        source = self.source
        if source is not None and ruleset is not None:
            live = checks.loaded(live, source, ruleset, self.loader, time.time(), serial=self.draft)
            following.remember(live, source, self.inputs)
        if self.net_text is not None:
            checks.check_host_rules(live)
        origin = files.origin_after(self.startup, live.origin, source, self.inputs, self.net_text)
        live = self.also(replace(live, origin=origin))
        return self.on_trial(old, live) if self.on_trial else live

    def again(self, after: Live) -> Edit:
        assert self._parsed is not None and self.source is not None
        source, ruleset, now = self.source, self._parsed[1], time.time()

        def graft(live: Live) -> Live:
            if not source.tables_only:
                unnamed = (path for path in live.config.anchors if path.startswith(f"{ruleset.path}/_"))
                live = live.with_rules_of(after, {*unnamed, *(each.path for each in ruleset.walk())})
            live = live.load_tables(ruleset, now)
            live.config.tree.check()
            checks.check_limits(live, source.name)
            return self.also(live)

        return graft


def _unchanged(live: Live, ruleset: RuleSet) -> list[RuleRef]:
    """The live rules that a load has again, as far as the parser remembers them."""
    found: list[RuleRef] = []
    for each in ruleset.walk():
        anchor = live.config.anchors.get(each.path)
        if anchor is not None:
            memos = {id(rule.memo) for rule in each.all_rules()}
            found += [ref for ref in anchor.refs() if id(ref.rule.memo) in memos and not ref.rule.once]
    # A small rule set is written anew in any case.
    return found if len(found) > LABELLED_RULES // 2 else []
