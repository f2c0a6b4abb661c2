"""-f and --net: load rules or a network, or with -n only check them."""

from __future__ import annotations

from p4pf.cli.pfctl.terminal import Terminal
from p4pf.controller.control.protocol import Json
from p4pf.controller.errors import ControlError, LoadError

LISTS = ("ethernet", "rules", "nat", "queues")
_OFFLINE = {"dialect": "auto", "main_dialect": "auto"}


def load(terminal: Terminal) -> None:
    args, seconds = _arguments(terminal), terminal.options.confirm
    with terminal.working("checking" if terminal.options.dry else "loading"):
        warnings = _check(terminal, args) if terminal.offline else _send(terminal, args)
    for warning in warnings:
        terminal.warn(warning)
    if seconds is not None and not terminal.options.dry:
        terminal.say(
            f"going back in {seconds} s, unless `p4pfctl --confirmed` comes; try a NEW connection first"
        )


def vet_files(terminal: Terminal) -> None:
    """Raises what `load` would for the files alone. Limits are not tried: a flush may yet make room."""
    from p4pf.compiler.diagnostics import ConfigError
    from p4pf.controller.control.gather import source_of
    from p4pf.controller.rulesets.sources import enforceable, parse_net

    args, context = _arguments(terminal), terminal.client.request("context")
    try:
        network = parse_net(**args.get("net", context["net"]), ids=context["ids"]).network
        if "text" in args:
            ruleset = source_of(args, context).parse(network, terminal.inputs())
            if terminal.options.nat_or_no_dns and not terminal.classic and ruleset.dialect.value == "classic":
                raise ControlError("-N differs between the BSDs, and this file is classic; give --dialect")
            if not args["tables_only"]:
                enforceable(ruleset, network)
    except ConfigError as error:
        raise LoadError(str(error)) from None


def _arguments(terminal: Terminal) -> Json:
    options, parts = terminal.options, _parts(terminal)
    return {
        **terminal.source,
        **terminal.net,
        "anchor": options.anchor,
        "macros": options.macros,
        "dialect": options.dialect,
        "tables_only": options.command == "load" and not parts,
        "dry": options.dry,
        **({"parts": parts, "merge": options.merge} if parts else {}),
        **({} if options.confirm is None else {"confirm": options.confirm}),
    }


def replaced_lists(terminal: Terminal) -> set[str]:
    """Those of `LISTS` that the command is sure to load."""
    options = terminal.options
    if options.file is None or options.command is not None or options.merge:
        return set()
    return set(LISTS).intersection(_parts(terminal) or LISTS)


def _parts(terminal: Terminal) -> list[str]:
    """Those of the file that FreeBSD's flags choose; none for a plain load."""
    options = terminal.options
    chosen = {"rules": options.only_rules, "options": options.only_options, "queues": options.only_queues}
    chosen["nat"] = options.nat_or_no_dns and terminal.classic
    if not any(chosen.values()):
        return [*chosen, "ethernet", "tables"] if options.merge and options.command is None else []
    return [part for part, given in chosen.items() if given] + ["tables"] * (options.command == "load")


def _send(terminal: Terminal, args: Json) -> list[str]:
    if terminal.options.nat_or_no_dns and not terminal.classic:
        vet_files(terminal)
    if terminal.options.verbose and "text" in args:
        from p4pf.controller.control.gather import gather

        listing: list[str] = []
        try:
            args = args | gather(args, terminal.client.request("context"), terminal.inputs(), listing)
        finally:
            terminal.print(listing)
    op = "bounded_load" if "parts" in args or "confirm" in args else "load"
    return list(terminal.submit(op, **args)["warnings"])


def _check(terminal: Terminal, args: Json) -> list[str]:
    """Do all that a newly started firewall would do with the request, short of writing to a switch."""
    from p4pf.compiler import linux
    from p4pf.compiler.diagnostics import ConfigError
    from p4pf.controller.control.gather import source_of
    from p4pf.controller.rulesets.checks import rehearse
    from p4pf.controller.rulesets.sources import parse_net

    listing: list[str] = []
    try:
        net = parse_net(**args["net"]) if "net" in args else parse_net(linux.NAME, linux.describe())
        if "text" not in args:
            return []
        inputs = terminal.inputs()
        warnings = rehearse(
            source_of(args, _OFFLINE), net, inputs, listing if terminal.options.verbose else None
        )
    except ConfigError as error:
        raise LoadError(str(error)) from None
    finally:
        terminal.print(listing)
    return [str(warning) for warning in warnings]
