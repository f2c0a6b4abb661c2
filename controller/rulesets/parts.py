"""Loading only some parts of a file, as pfctl's -A, -N, -O, -R and -m do."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from p4pf.compiler.diagnostics import ConfigError
from p4pf.compiler.evaluator import Configuration, RuleList
from p4pf.compiler.inputs import Inputs
from p4pf.compiler.network import Network
from p4pf.compiler.rules import Options, RuleSet
from p4pf.compiler.syntax import settings
from p4pf.controller.rulesets.live import PARTS, Live, Loader
from p4pf.controller.rulesets.sources import Source


@dataclass(frozen=True)
class PartialSource(Source):
    """`parts` are among `PARTS`, "tables", "queues" and "options". `merge` adds to the old options."""

    tables_only: bool = True  # to the others, that is a load after which the file is not what is in force
    parts: frozenset[str] = frozenset()
    merge: bool = False

    @property
    def _lists(self) -> list[RuleList]:
        return [kind for part in self.parts for kind in PARTS.get(part, ())]

    def parse(self, network: Network, inputs: Inputs, listing: list[str] | None = None) -> RuleSet:
        """The other parts must parse, but need not be enforceable."""
        ignored: dict[str, Any] = {kind.value: () for kind in RuleList if kind not in self._lists}
        ignored |= {} if "tables" in self.parts else {"tables": ()}
        top, *below = (replace(each, **ignored) for each in super().parse(network, inputs, listing).walk())
        return replace(top, anchors=tuple(below))

    def load_into(self, live: Live, ruleset: RuleSet, loader: Loader, serial: int | None) -> Live:
        """The rules and the options. The tables are for the caller."""
        old = live.config
        # `echo "set ..." | pfctl -mf -` is not meant to leave the firewall without rules.
        if self._lists and (any(ruleset.all_rules()) or not self.merge):
            live = live.load_rules(self._completed(old, ruleset), loader, serial)
        options = self._options(old, live.config, ruleset)
        origin = live.origin
        if origin and not self.anchor:
            origin = origin._replace(hosts=None)
        is_kept = self.anchor or (self.merge and not ruleset.queues and not any(ruleset.all_rules()))
        queues = old.queues if is_kept or "queues" not in self.parts else ruleset.queues
        return replace(live, config=replace(live.config, options=options, queues=queues), origin=origin)

    def _options(self, old: Configuration, new: Configuration, ruleset: RuleSet) -> Options:
        if self.anchor or "options" not in self.parts:
            return old.options
        given = ruleset.options.settings
        renewed = {each.name for each in given} - {"skip"}
        kept = [each for each in old.options.settings if self.merge and each.name not in renewed]
        return settings.options([*kept, *given], new.main.dialect)

    def _completed(self, old: Configuration, ruleset: RuleSet) -> RuleSet:
        """With the lists in force in place of those that are not loaded."""
        filled = {each.path: each for each in ruleset.walk()}
        unnamed = f"{ruleset.path}/_".lstrip("/")
        for path in old.anchors:
            if path.startswith(unnamed):
                filled.setdefault(path, RuleSet(ruleset.dialect, path))
        top, *below = (self._with_old_lists(old, each) for each in filled.values())
        return replace(top, anchors=tuple(below))

    def _with_old_lists(self, old: Configuration, ruleset: RuleSet) -> RuleSet:
        if (anchor := old.anchors.get(ruleset.path)) is None:
            return ruleset
        kept: dict[str, Any] = {
            kind.value: tuple(ref.rule for ref in refs if ref.id not in old.expired)
            for kind, refs in anchor.lists.items()
            if kind not in self._lists
        }
        of_dialect = (rules for name, rules in kept.items() if name != RuleList.ETHER.value)
        if any(of_dialect) and anchor.dialect is not ruleset.dialect:
            cause = (
                f"it is {ruleset.dialect.value}, and the rules that would stay are {anchor.dialect.value}; "
                "load the whole file"
            )
            raise ConfigError.of_file(self.name, cause)
        return replace(ruleset, **kept)
