"""What a load must pass besides parsing. `p4pfctl -n` and the firewall share it, and so agree."""

from __future__ import annotations

from p4pf.compiler import limits
from p4pf.compiler.diagnostics import ConfigError, Diagnostic
from p4pf.compiler.evaluator import Configuration
from p4pf.compiler.host_rules import host_refusals
from p4pf.compiler.inputs import Inputs
from p4pf.compiler.rules import RuleSet
from p4pf.compiler.tables import compile_image
from p4pf.controller.rulesets.live import Live, Loader, Net
from p4pf.controller.rulesets.parts import PartialSource
from p4pf.controller.rulesets.sources import Source, enforceable


def empty(net: Net) -> Live:
    return Live(Configuration(net.network), net)


def loaded(
    live: Live,
    source: Source,
    ruleset: RuleSet,
    loader: Loader,
    now: float,
    keep_edits: bool = False,
    serial: int | None = None,
) -> Live:
    if isinstance(source, PartialSource):
        new = source.load_into(live, ruleset, loader, serial)
    else:
        new = live if source.tables_only else live.load_rules(ruleset, loader, serial)
    new = new.load_tables(ruleset, now, keep_edits)
    check_limits(new, source.name)
    return new


def check_host_rules(live: Live) -> None:
    """After a change of network: the rules that stay were checked against the old one."""
    if refused := host_refusals((ref.rule for ref in live.config.refs()), live.net.network):
        raise ConfigError(refused)


def table_entries(live: Live) -> int:
    return sum(len(table.addresses) for table in live.config.tables.values())


def table_room(live: Live) -> int:
    """How many more entries the tables may take."""
    return max(
        0, min(live.config.options.limits["table-entries"], limits.TABLE_ENTRIES) - table_entries(live)
    )


def check_limits(live: Live, name: str) -> None:
    config = live.config
    held = {
        "tables": len(live.ages),
        "table-entries": table_entries(live),
        "anchors": len(config.anchors) - 1,
    }
    if held["table-entries"] > limits.TABLE_ENTRIES:
        raise ConfigError.of_file(
            name, f"the tables would be over the limit of {limits.TABLE_ENTRIES:,} entries"
        )
    for what, count in held.items():
        if count > (limit := config.options.limits[what]):
            cause = f"{count} {what} are more than `set limit {what} {limit}` allows"
            hint = f"load the main rule set with `set limit {what} {count}` or more"
            raise ConfigError.of_file(name, cause, hint)


def rehearse(source: Source, net: Net, inputs: Inputs, listing: list[str] | None = None) -> list[Diagnostic]:
    """Do all that a new firewall does with a rule set, short of writing it. Returns the warnings."""
    ruleset = source.parse(net.network, inputs, listing)
    warnings = enforceable(ruleset, net.network)
    compile_image(loaded(empty(net), source, ruleset, Loader(), 0.0).config)
    return warnings
