"""The files that a controller starts from, and how they differ from the rules it finds in force."""

from __future__ import annotations

import os
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from p4pf.compiler.diagnostics import ConfigError, Diagnostic
from p4pf.compiler.evaluator import AddressSet, Configuration, Registry, RuleList
from p4pf.compiler.inputs import Inputs
from p4pf.compiler.rules import Dialect, RuleSet
from p4pf.compiler.tables import compile_image
from p4pf.controller.rulesets.checks import loaded
from p4pf.controller.rulesets.live import Live, Loader, Net
from p4pf.controller.rulesets.sources import Source, enforceable, parse_net, read_text


@dataclass(frozen=True)
class Startup:
    file: Path
    net: Path
    root: Path | None = None
    dialect: Dialect | None = None
    journal: Path | None = None


class Files(NamedTuple):
    source: Source
    ruleset: RuleSet
    net: Net
    warnings: list[Diagnostic]

    def live(self, registry: Registry) -> Live:
        now = time.time()
        start = Live(Configuration(self.net.network, registry), self.net, since=now)
        return loaded(start, self.source, self.ruleset, Loader(os.geteuid(), os.getpid()), now)


# What `check` read. A pipe can be read only once, and a big rule set is slow to read twice.
_checked: dict[Startup, Files] = {}


def check(startup: Startup) -> Configuration:
    """Raise ConfigError unless the files would load. It needs no switch."""
    _checked.clear()
    files = read(startup)
    config = files.live(Registry()).config
    compile_image(config)
    _checked[startup] = files
    return config


def read(startup: Startup, ids: Mapping[str, int] | None = None) -> Files:
    if (files := _checked.pop(startup, None)) is not None:
        return files._replace(net=parse_net(files.net.file, files.net.text, ids))
    net = parse_net(str(startup.net), read_text(startup.net), ids)
    source = Source(read_text(startup.file), str(startup.file), dialect=startup.dialect)
    ruleset = source.parse(net.network, Inputs(startup.root))
    return Files(source, ruleset, net, enforceable(ruleset, net.network))


def differences(startup: Startup, live: Live) -> list[str]:
    """What to tell the user when the rules in force were kept, and the files say something else."""
    try:
        files = read(startup, live.net.ids)
    except ConfigError as error:
        return [f"{startup.file} differs from the live rules, which stay in force: it has errors\n{error}"]
    notes = []
    if not _holds(live.config, files.ruleset):
        notes.append(
            f"{startup.file} differs from the live rules, which stay in force; "
            f"`p4pfctl -f {startup.file}` loads it"
        )
    if files.net.network != live.net.network:
        notes.append(
            f"{startup.net} differs from the live network, which stays in force; "
            f"`p4pfctl --net {startup.net}` loads it"
        )
    return notes


def _holds(config: Configuration, wanted: RuleSet) -> bool:
    if replace(config.options, settings=()) != replace(wanted.options, settings=()):
        return False
    return all(_holds_rules(config, each) and _holds_tables(config, each) for each in wanted.walk())


def _holds_rules(config: Configuration, wanted: RuleSet) -> bool:
    anchor = config.anchors.get(wanted.path)
    held = {kind: tuple(ref.rule for ref in anchor.lists[kind]) if anchor else () for kind in RuleList}
    return all(rules == getattr(wanted, kind.value) for kind, rules in held.items())


def _holds_tables(config: Configuration, wanted: RuleSet) -> bool:
    """Only tables that the file fills count: the others are meant to change while running."""
    for table in wanted.tables:
        held = config.tables.get((wanted.path, table.name))
        if held and table.entries is not None and any(AddressSet(table.entries).since(held.addresses)):
            return False
    return True
