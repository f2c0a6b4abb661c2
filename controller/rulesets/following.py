"""The network of a firewall that follows its host, as pf follows its kernel."""

import asyncio
import logging
import time
from dataclasses import replace
from weakref import WeakKeyDictionary

from p4pf.compiler import linux
from p4pf.compiler.diagnostics import ConfigError, Diagnostic, Position
from p4pf.compiler.evaluator import Anchor
from p4pf.compiler.inputs import Inputs, Snapshot
from p4pf.compiler.network import Network
from p4pf.controller.net.host import Host
from p4pf.controller.rulesets import checks, files
from p4pf.controller.rulesets.live import Live, Loader
from p4pf.controller.rulesets.sources import Source, enforceable, parse_net

log = logging.getLogger(__name__)

# The loads that have copied the host's addresses, as into a table, and what they have copied them from.
_copies: WeakKeyDictionary[Anchor, tuple[Source, Snapshot, object]] = WeakKeyDictionary()


def remember(live: Live, source: Source, inputs: Inputs, is_current: bool = True) -> None:
    if (
        inputs.copies_addresses
        and not source.tables_only
        and (anchor := live.config.anchors.get(source.anchor))
    ):
        _copies[anchor] = source, inputs.snapshot, _addresses(live.net.network) if is_current else None


def _addresses(network: Network) -> object:
    return [(each.name, each.addresses, each.peers, each.groups) for each in network.interfaces]


async def in_step(live: Live, host: Host) -> Live:
    """With the host's network as it is now. `live` itself if it has that."""
    text = await host.describe(live.net.network)
    if text != live.net.text:
        live = live.with_net(parse_net(linux.NAME, text, live.net.ids))
    for anchor in list(live.config.anchors.values()):
        if anchor in _copies and _copies[anchor][2] != _addresses(live.net.network):
            try:
                live = await asyncio.to_thread(_copied_again, live, *_copies[anchor][:2])
            except ConfigError as error:
                log.warning("these keep the addresses that they had: %s", error)
    return live


def _copied_again(live: Live, source: Source, snapshot: Snapshot) -> Live:
    """Rules that come out the same keep their counters, and tables keep what was done to them."""
    ruleset = source.parse(live.net.network, inputs := Inputs.replay(snapshot))
    enforceable(ruleset, live.net.network)
    part = replace(source, tables_only=files.holds_rules(live.config, ruleset))
    loader = live.loaders.get(source.anchor, Loader())
    live = checks.loaded(live, part, ruleset, loader, time.time(), keep_edits=True)
    remember(live, source, inputs)
    return live


async def reloaded(live: Live, host: Host | None) -> tuple[Live, list[Diagnostic]]:
    """`live` has just been given a net.toml, of which such a firewall takes the groups."""
    file, wanted = live.net.file, live.net.network
    if host is not None and host.namespace is None:
        raise ConfigError.of_file(file, "this firewall guards its machine, and follows Linux's network")
    if host is None or not wanted.per_link:
        raise ConfigError.of_file(file, "restart the switch and the controller to change `per_link`")
    live = await in_step(live, host)
    return live, unheld(file, wanted, live.net.network)


def unheld(file: str, wanted: Network, held: Network) -> list[Diagnostic]:
    """A warning, if a reload gives the firewall an address that its host does not have."""
    theirs = {own for each in held.interfaces for own in each.addresses}
    if not wanted.has_host or all(own in theirs for each in wanted.links.values() for own in each.addresses):
        return []
    cause = "a reload does not give new addresses to the firewall's own host"
    return [Diagnostic(Position(file), cause, "run `p4pf host up` with this file", warning=True)]
