"""The files that a controller starts from, and whether they have changed since they were last loaded."""

from __future__ import annotations

import contextlib
import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from p4pf.common.namespaces import existing_host
from p4pf.compiler import linux
from p4pf.compiler.diagnostics import ConfigError, Diagnostic
from p4pf.compiler.evaluator import Configuration, RuleList
from p4pf.compiler.inputs import Inputs
from p4pf.compiler.rules import Dialect, RuleSet
from p4pf.controller.rulesets.codec import pieces_of
from p4pf.controller.rulesets.live import Net, Origin
from p4pf.controller.rulesets.sources import Source, enforceable, parse_net, read_text

# A pipe can be read only once. A second try would find it empty, and an empty rule set passes everything.
_piped: dict[Path, str] = {}


@dataclass(frozen=True)
class Startup:
    file: Path
    net: Path | None
    """None guards this machine."""
    root: Path | None = None
    dialect: Dialect | None = None
    journal: Path | None = None
    spare_journal: Path | None = None
    former_journal: Path | None = None
    namespace: str = "self"
    """Of the host, if the network has `per_link`."""
    follows: bool = True
    """If not, as in a replay, the pipeline routes in the place of such a host."""

    @property
    def net_name(self) -> str:
        return str(self.net or linux.NAME)

    def written_rules(self) -> tuple[Source, Inputs]:
        return Source(text_of(self.file), str(self.file), dialect=self.dialect), Inputs(self.root)

    def written_net(self, ids: Mapping[str, int] | None = None) -> Net:
        """net.toml as it stands, or this machine's network."""
        return parse_net(self.net_name, text_of(self.net) if self.net else linux.describe(), ids)

    def read_net(self, ids: Mapping[str, int] | None = None) -> Net:
        """Where the firewall follows its host, the host's network. Only the switch knows its true ports."""
        net = self.written_net(ids)
        if not self.follows:
            return replace(net, network=replace(net.network, per_link=False, guarded=False))
        if self.net is None or not net.network.per_link:
            return net
        if net.network.guarded:
            cause = "it is a saved copy of a machine's network, for checking rules"
            raise ConfigError.of_file(self.net, f"{cause}; to guard that machine, leave out --net")
        ports = {each.name: each.port or 0 for each in net.network.links.values()}
        return parse_net(linux.NAME, linux.describe(existing_host(self.namespace), ports, net.network), ids)


class Rules(NamedTuple):
    """The rule set of `Startup.file`, as it reads now."""

    source: Source
    ruleset: RuleSet
    warnings: list[Diagnostic]
    origin: Origin
    inputs: Inputs


def text_of(path: Path) -> str:
    if path in _piped:
        return _piped[path]
    text = read_text(path)
    if not path.is_file():
        _piped[path] = text
    return text


def read_rules(startup: Startup, net: Net, net_text: str) -> Rules:
    source, inputs = startup.written_rules()
    ruleset = source.parse(net.network, inputs)
    origin = Origin(_of_texts(startup, source, inputs), digest(net_text), _of_hosts(inputs))
    return Rules(source, ruleset, enforceable(ruleset, net.network), origin, inputs)


def digest(value: object) -> str:
    """Of its JSON text, which is made in pieces: a table's file may be long."""
    state = hashlib.blake2s(digest_size=16)
    for piece in pieces_of(value, ", "):
        state.update(piece)
    return state.hexdigest()


def _of_texts(startup: Startup, source: Source, inputs: Inputs) -> str:
    named = [text for path, text in inputs.snapshot.files.items() if Path(path) != Path(source.name)]
    return digest([startup.dialect and startup.dialect.value, source.text, *named])


def _of_hosts(inputs: Inputs) -> str:
    return digest(sorted((name, sorted(found)) for name, found in inputs.snapshot.hosts.items()))


def origin_after(
    startup: Startup, origin: Origin | None, source: Source | None, inputs: Inputs, net_text: str | None
) -> Origin | None:
    """After a client's load. Our own files are known by their text: its paths may mean nothing here."""
    main = source if source and not (source.anchor or source.tables_only) else None
    if main and _reads(startup.file, main.text):
        hosts = None if main.macros else _of_hosts(inputs)
        origin = Origin(_of_texts(startup, main, inputs), origin.net if origin else "", hosts)
    elif main and origin:
        origin = origin._replace(hosts=None)
    if origin and net_text is not None and startup.net and _reads(startup.net, net_text):
        origin = origin._replace(net=digest(net_text))
    return origin


def _reads(path: Path, text: str) -> bool:
    with contextlib.suppress(ConfigError):
        return (path in _piped or path.is_file()) and text_of(path) == text
    return False


def holds(config: Configuration, wanted: RuleSet, anchors: bool = False) -> bool:
    """Whether the main rule set, and with `anchors` those that it fills, have these rules and options."""
    if replace(config.options, settings=()) != replace(wanted.options, settings=()):
        return False
    if config.queues != wanted.queues:
        return False
    return all(holds_rules(config, each) for each in (wanted.walk() if anchors else [wanted]))


def holds_rules(config: Configuration, wanted: RuleSet) -> bool:
    anchor = config.anchors.get(wanted.path)
    held = {kind: tuple(ref.rule for ref in anchor.lists[kind]) if anchor else () for kind in RuleList}
    return all(rules == getattr(wanted, kind.value) for kind, rules in held.items())
