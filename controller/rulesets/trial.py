"""A load on trial: `p4pfctl --confirm`. What it replaced comes back, unless it is confirmed in time.

The journal never holds such a load, but what would be in force after going back. So a controller that
starts has the earlier rules without knowing of any trial. It only has to leave the edited files alone.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from pathlib import Path

from p4pf.compiler.diagnostics import ConfigError
from p4pf.compiler.evaluator.configuration import TableKey
from p4pf.compiler.inputs import Inputs
from p4pf.controller.errors import ControlError
from p4pf.controller.rulesets import files
from p4pf.controller.rulesets.files import Rules, Startup
from p4pf.controller.rulesets.live import Live, Net, Origin, Timer, Trial
from p4pf.controller.rulesets.sources import Source

_REMEMBERED = 32  # texts that went back


def gone_back(live: Live, wholly: bool = False) -> Live:
    """`wholly` also undoes the anchors that were loaded meanwhile, for when they don't fit the old rules."""
    if (trial := live.trial) is None:
        return live
    earlier, origin = trial.earlier, live.origin
    paths = {*live.config.anchors, *earlier.config.anchors} if wholly else trial.anchors
    back = live.with_those_of(earlier, paths, trial.tables)
    if not wholly:
        try:
            back.config.tree.check()
        except ConfigError:
            return gone_back(live, wholly=True)
    if origin and earlier.origin:
        rules, net = (earlier.origin if chosen else origin for chosen in ("" in paths, trial.net))
        origin = rules._replace(net=net.net)
    texts = [*live.unconfirmed, *trial.texts]
    texts += [files.digest(live.net.text)] if trial.net and live.net.text != earlier.net.text else []
    back = replace(back, trial=None, origin=origin, unconfirmed=tuple(dict.fromkeys(texts))[-_REMEMBERED:])
    return back.with_net(earlier.net) if trial.net else back


def confirmed(live: Live) -> Live:
    if live.trial is None or not live.trial.timer.left:
        raise ControlError("no load awaits confirmation; if its time ran out, the earlier rules are back")
    return _standing(replace(live, trial=None), live.trial.texts)


def _standing(live: Live, texts: Collection[str]) -> Live:
    if not live.unconfirmed:
        return live
    texts = {*texts, files.digest(live.net.text)}
    return replace(live, unconfirmed=tuple(each for each in live.unconfirmed if each not in texts))


@dataclass
class Load:
    """What one load means for the trial. Call it with what was live, and what the load makes of that."""

    source: Source | None
    net_text: str | None
    seconds: int | None
    warnings: list[str] = field(default_factory=list)

    def __call__(self, old: Live, new: Live) -> Live:
        # Without the files that it names: a block list's daily update must not make it another text.
        self.warnings = []
        texts = [files.digest(self.source.text)] if self.source else []
        if self.seconds is not None:
            return self._begin(old, new, texts, Timer(self.seconds))
        if (trial := old.trial) is None:
            return _standing(new, texts)
        anchors, tables = _changed(old, new)
        net = trial.net and self.net_text is not None
        if not (anchors & trial.anchors or tables & trial.tables or net):
            return _standing(new, texts)
        # A reload by a timer or a hook must not confirm the file that locks its author out.
        same = set(texts) <= set(trial.texts) if self.source else self.net_text == old.net.text
        if same or (self.source and self.source.tables_only):
            self.warnings.append(
                f"warning: this goes back in {trial.timer.left:.0f} s too, unless `p4pfctl --confirmed` comes"
            )
            return new
        rest = replace(trial, net=trial.net and not net)
        if "" in anchors & trial.anchors:
            rest = replace(rest, anchors=frozenset(), tables=frozenset(), texts=())
        rest = replace(rest, anchors=rest.anchors - anchors, tables=rest.tables - tables)
        goes_on = rest.anchors or rest.tables or rest.net
        what = "a part of an unconfirmed load" if goes_on else "an unconfirmed load"
        self.warnings.append(f"warning: this takes the place of {what}, and will not go back")
        new = replace(new, trial=rest if goes_on else None, unconfirmed=gone_back(old).unconfirmed)
        return _standing(new, texts)

    def _begin(self, old: Live, new: Live, texts: list[str], timer: Timer) -> Live:
        """A second trial goes back to where the first would have."""
        earlier, first = gone_back(old), old.trial
        whole = self.source and not (self.source.anchor or self.source.tables_only)
        if whole and new.origin and new.origin.hosts is not None and _came_from(earlier, new.origin):
            texts = []
        if first and first.anchors.isdisjoint(_changed(old, new)[0]):
            texts = [*first.texts, *texts]
        net = self.net_text is not None or bool(first and first.net)
        trial = Trial(earlier, timer, *_changed(earlier, new), net, tuple(texts))
        return replace(new, trial=trial, unconfirmed=earlier.unconfirmed)


def _came_from(live: Live, origin: Origin) -> bool:
    """Whether the main rule set is from the controller's own files, as they were for `origin`."""
    return live.origin is not None and live.origin.hosts is not None and live.origin.rules == origin.rules


def _changed(old: Live, new: Live) -> tuple[frozenset[str], frozenset[TableKey]]:
    was, now = old.config, new.config
    anchors = {
        path for path in {*was.anchors, *now.anchors} if was.anchors.get(path) is not now.anchors.get(path)
    }
    tables = (key for key in {*old.ages, *new.ages} if was.tables.get(key) is not now.tables.get(key))
    is_same = was.options is now.options and was.queues is now.queues
    return frozenset(anchors if is_same else {"", *anchors}), frozenset(tables)


def also_earlier(live: Live, key: TableKey, change: Callable[[Live], Live]) -> Live:
    """Make a change to a table in what it would go back to as well, so that a ban is not lost."""
    if (trial := live.trial) is not None and key in trial.tables:
        with contextlib.suppress(ControlError, ConfigError):  # as it would have failed there
            return replace(live, trial=replace(trial, earlier=change(trial.earlier)))
    return live


# The journal, and the start


def to_save(live: Live) -> tuple[Live, Net | None]:
    """With the earlier network apart: the next controller must know which one the switch's states are of."""
    if (trial := live.trial) is None:
        return live, None
    back = gone_back(live)
    return (back.with_net(live.net), back.net) if trial.net else (back, None)


def from_saved(live: Live, earlier: Net | None) -> Live:
    return live if earlier is None else replace(live, trial=Trial(live.with_net(earlier), Timer(0), net=True))


def vet_rules(kept: Live, startup: Startup, rules: Rules) -> None:
    """Raises ConfigError if a start is about to load what went back."""
    if not kept.unconfirmed or _came_from(kept, rules.origin):
        return
    texts = [rules.source.text]
    for name in {rule.position.file for each in rules.ruleset.walk() for rule in each.all_rules()}:
        with contextlib.suppress(OSError):
            texts.append(Inputs(startup.root).read(name))
    if any(files.digest(text) in kept.unconfirmed for text in texts):
        raise _unconfirmed("-f", startup.file)


def vet_net(kept: Live, path: Path, text: str) -> None:
    if files.digest(text) in kept.unconfirmed:
        raise _unconfirmed("--net", path)


def _unconfirmed(flag: str, path: Path) -> ConfigError:
    cause = f"it was loaded with --confirm, and never confirmed; change it, or run `p4pfctl {flag} {path}`"
    return ConfigError.of_file(path, cause)
