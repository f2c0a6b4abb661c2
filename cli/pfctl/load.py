"""-f and --net: load rules or a network, or with -n only check them."""

from __future__ import annotations

from p4pf.cli.pfctl.terminal import Terminal
from p4pf.controller.control.protocol import Json
from p4pf.controller.errors import LoadError

_OFFLINE = {"net": {"file": "net.toml", "text": ""}, "ids": {}, "dialect": "auto", "main_dialect": "auto"}


def load(terminal: Terminal) -> None:
    args = _arguments(terminal)
    for warning in _check(terminal, args) if terminal.offline else _send(terminal, args):
        terminal.warn(warning)


def vet_files(terminal: Terminal) -> None:
    """Raises what `load` would for the files alone. Limits are not tried: a flush may yet make room."""
    from p4pf.compiler.diagnostics import ConfigError
    from p4pf.compiler.inputs import Inputs
    from p4pf.controller.control.gather import source_of
    from p4pf.controller.rulesets.sources import enforceable, parse_net

    args, context = _arguments(terminal), terminal.client.request("context")
    try:
        network = parse_net(**args.get("net", context["net"]), ids=context["ids"]).network
        if "text" in args:
            ruleset = source_of(args, context).parse(network, Inputs(terminal.root))
            if not args["tables_only"]:
                enforceable(ruleset, network)
    except ConfigError as error:
        raise LoadError(str(error)) from None


def _arguments(terminal: Terminal) -> Json:
    options = terminal.options
    return {
        **terminal.source,
        **terminal.net,
        "anchor": options.anchor,
        "macros": options.macros,
        "dialect": options.dialect,
        "tables_only": options.command == "load",
        "dry": options.dry,
    }


def _send(terminal: Terminal, args: Json) -> list[str]:
    if terminal.options.verbose and "text" in args:
        from p4pf.controller.control.gather import gather

        listing: list[str] = []
        try:
            args = args | gather("load", args, terminal.client.request("context"), terminal.root, listing)
        finally:
            terminal.print(listing)
    return list(terminal.submit("load", **args)["warnings"])


def _check(terminal: Terminal, args: Json) -> list[str]:
    """Do all that a newly started firewall would do with the request, short of writing to a switch."""
    from p4pf.compiler.diagnostics import ConfigError
    from p4pf.compiler.inputs import Inputs
    from p4pf.controller.control.gather import source_of
    from p4pf.controller.rulesets.checks import rehearse
    from p4pf.controller.rulesets.sources import parse_net

    listing: list[str] = []
    try:
        net = parse_net(**args.get("net", _OFFLINE["net"]))
        if "text" not in args:
            return []
        inputs = Inputs(terminal.root)
        warnings = rehearse(
            source_of(args, _OFFLINE), net, inputs, listing if terminal.options.verbose else None
        )
    except ConfigError as error:
        raise LoadError(str(error)) from None
    finally:
        terminal.print(listing)
    return [str(warning) for warning in warnings]
