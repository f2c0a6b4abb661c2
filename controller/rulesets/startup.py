"""What a starting controller puts in force: its journal, with the files that were edited since."""

from __future__ import annotations

import asyncio
import os
import time
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from p4pf.compiler.diagnostics import ConfigError
from p4pf.compiler.evaluator import Configuration
from p4pf.compiler.tables import compile_image
from p4pf.controller.rulesets import checks, files, following, trial
from p4pf.controller.rulesets.files import Rules, Startup
from p4pf.controller.rulesets.journal import Saved
from p4pf.controller.rulesets.keeper import Keeper
from p4pf.controller.rulesets.live import Live, Loader, Origin

Veto = Callable[[Configuration], object]
"""It may refuse a configuration, by ConfigError."""


class Past(NamedTuple):
    """What earlier controllers left."""

    keeper: Keeper
    saved: Saved | None
    notes: list[str]


class Choice(NamedTuple):
    live: Live
    notes: list[str]
    refused: bool = False
    """Whether the files have errors."""


def no_veto(config: Configuration) -> None:
    pass


def _recall(startup: Startup) -> Past:
    keeper = Keeper(startup.journal, startup.spare_journal, startup.former_journal)
    notes: list[str] = []
    saved = keeper.recall(notes)
    if saved is not None and not saved.live.config.enabled:
        notes.append("the filter had been DISABLED with `p4pfctl -d`; this start enables it again")
        saved = saved._replace(live=saved.live.with_enabled(True, time.time()))
    return Past(keeper, saved, notes)


# What `check` found. Big rule sets and journals are slow to read twice.
_checked: dict[Startup, tuple[Past, Choice, bool]] = {}


def check(startup: Startup, veto: Veto = no_veto, *, soon: bool = True, fresh: bool = True) -> Configuration:
    """What a start would put in force, or ConfigError. It needs no switch.

    Unless the start comes `soon`, it reads the files again. `fresh` is whether the switch will be a new one.
    """

    def vet(config: Configuration) -> None:
        veto(config)
        compile_image(config)

    _checked.clear()
    past = _recall(startup)
    choice = _choose(startup, past.saved, vet, fresh)
    if soon:
        _checked[startup] = past, choice, fresh
    return choice.live.config


async def prepare(
    startup: Startup, instance: int, counted: Callable[[], Awaitable[Iterable[int]]] | None, veto: Veto
) -> tuple[Past, Choice]:
    """`counted` gives the rule ids that the switch has used, and is None for a switch with no rules."""

    def suffices(past: Past) -> bool:
        return counted is None or (past.saved is not None and past.saved.of(instance))

    checked = _checked.pop(startup, None)
    fresh = counted is None
    if checked and checked[2] == fresh and suffices(checked[0]) and not checked[0].keeper.overtaken():
        return checked[:2]
    past = await asyncio.to_thread(_recall, startup)
    foreign = await counted() if counted and not suffices(past) else ()
    return past, await asyncio.to_thread(_choose, startup, past.saved, veto, fresh, foreign)


def _choose(
    startup: Startup, saved: Saved | None, vet: Veto, fresh: bool, foreign: Iterable[int] = ()
) -> Choice:
    """`foreign` are rule ids that states may use although the journal does not know them."""
    if saved is not None:
        saved.live.config.registry.reserve(foreign)
        kept = trial.gone_back(saved.live)
        try:
            return resume(startup, kept, vet, fresh)
        except ConfigError as error:
            return refuse(startup, kept, error)
    net = startup.read_net()
    rules = files.read_rules(startup, net, net.text)
    live = replace(checks.empty(net), since=time.time())
    live.config.registry.reserve(foreign)
    live = _loaded(live, rules)
    vet(live.config)
    return Choice(live, [str(each) for each in rules.warnings])


def refuse(startup: Startup, kept: Live, cause: Exception) -> Choice:
    note = f"ERROR: {startup.file} and {startup.net_name} are NOT LOADED, and the live rules stay in force:"
    return Choice(kept, [f"{note}\n{cause}"], refused=True)


def resume(startup: Startup, kept: Live, vet: Veto, fresh: bool) -> Choice:
    """As `p4pfctl --net NET -f FILE`, both or neither, for those that have changed.

    A `fresh` switch is pf's reboot: a flush, or other files that were loaded meanwhile, do not outlast it.
    """
    net = startup.read_net(kept.net.ids)
    text, follows = net.text, net.network.per_link
    new_net = net.network != kept.net.network and (fresh or follows or _net_is_edited(startup, kept, text))
    live = kept.with_net(net) if new_net else kept
    notes = [f"{startup.net} has changed, and is loaded"] if new_net and not follows else []
    if net.network != live.net.network:
        notes.append(
            f"{startup.net} differs from the live network, which was loaded later and stays in force; "
            f"`p4pfctl --net {startup.net}` loads it"
        )

    rules = files.read_rules(startup, live.net, text)
    origin = kept.origin or _likely_origin(startup, kept, rules)
    # The same text means other rules once the addresses of its interfaces, hosts or services have changed.
    if (
        origin.rules != rules.origin.rules
        or (fresh and origin.hosts is None)
        or (
            origin.hosts is not None
            and (
                (new_net and not (follows and kept.net.network.per_link))
                or origin.hosts != rules.origin.hosts
                or not files.holds(live.config, rules.ruleset)
            )
        )
    ):
        if not rules.source.text and origin.rules != rules.origin.rules:
            # It would pass everything, and is what a full disk or a loss of power makes of a saved file.
            raise ConfigError.of_file(startup.file, "the file is empty")
        trial.vet_rules(kept, startup, rules)
        live = _loaded(live, rules)
        notes.append(f"{startup.file} is loaded: it, or something that it names, differs from the journal")
        notes += [*map(str, rules.warnings), *_kept_edits(live)]
    elif kept.origin is None and origin.hosts is not None:
        live = _loaded(live, rules._replace(source=replace(rules.source, tables_only=True)))
    else:
        live = replace(live, origin=origin._replace(net=rules.origin.net))
        if origin.hosts is not None:
            following.remember(live, rules.source, rules.inputs, is_current=False)
        if not files.holds(live.config, rules.ruleset, anchors=True):
            notes.append(
                f"{startup.file} differs from the live rules, which were loaded later and stay in force; "
                f"`p4pfctl -f {startup.file}` loads it"
            )
    if new_net:
        if startup.net and not follows:
            trial.vet_net(kept, startup.net, text)
        checks.check_host_rules(live)
    if live.config is not kept.config:
        vet(live.config)
    return Choice(live, notes)


def _loaded(live: Live, rules: Rules) -> Live:
    loader = Loader(os.geteuid(), os.getpid())
    live = checks.loaded(live, rules.source, rules.ruleset, loader, time.time(), keep_edits=True)
    following.remember(live, rules.source, rules.inputs)
    return replace(live, origin=rules.origin)


def _kept_edits(live: Live) -> list[str]:
    return [
        f"table <{name}>{path and f' of {path}'} keeps {len(edits)} changes that were made while running"
        for (path, name), edits in live.edits.items()
        if edits
    ]


# A journal of version 1 has no origin. It only names the files that its network and rules came from.


def _net_is_edited(startup: Startup, kept: Live, text: str) -> bool:
    if kept.origin is None:
        return Path(kept.net.file).name == Path(startup.net_name).name
    return files.digest(text) != kept.origin.net


def _likely_origin(startup: Startup, kept: Live, rules: Rules) -> Origin:
    if files.holds(kept.config, rules.ruleset, anchors=True):
        return rules.origin
    if any(Path(ref.rule.position.file).name == startup.file.name for ref in kept.config.main.refs()):
        return Origin()
    return rules.origin._replace(hosts=None)
