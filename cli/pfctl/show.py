"""-s: what to ask the firewall for each modifier, and how to print the answer."""

from collections.abc import Callable
from typing import Any

from p4pf.cli.pfctl import formats
from p4pf.cli.pfctl.terminal import Terminal

_FORMATS: dict[str, Callable[[Any, int], formats.Lines]] = {
    "nat": formats.rules,
    "rules": formats.rules,
    "states": formats.states,
    "Sources": formats.sources,
    "info": formats.info,
    "labels": formats.labels,
    "timeouts": formats.timeouts,
    "memory": formats.memory,
    "Tables": formats.tables,
    "Anchors": formats.anchors,
    "Interfaces": formats.interfaces,
}
_ALL = {
    "nat": "TRANSLATION RULES:",
    "rules": "FILTER RULES:",
    "states": "STATES:",
    "Sources": "SOURCE TRACKING NODES:",
    "info": "INFO:",
    "labels": "LABEL COUNTERS:",
    "timeouts": "TIMEOUTS:",
    "memory": "LIMITS:",
    "Tables": "TABLES:",
}


def show(terminal: Terminal, what: str) -> None:
    if what == "all":
        _show_all(terminal)
    elif terminal.options.json:
        terminal.print_json(_fetch(terminal, what))
    elif what in _FORMATS:
        terminal.print(_FORMATS[what](_fetch(terminal, what), terminal.options.verbose))


def _show_all(terminal: Terminal) -> None:
    answers = {what: _fetch(terminal, what) for what in _ALL}
    if terminal.options.json:
        terminal.print_json({what.lower(): answer for what, answer in answers.items()})
        return
    gap: list[str] = []
    for what, answer in answers.items():
        if answer or what == "rules":
            terminal.print([*gap, _ALL[what], *_FORMATS[what](answer, terminal.options.verbose)])
            gap = [""]


def _fetch(terminal: Terminal, what: str) -> Any:
    options, request = terminal.options, terminal.client.request
    scope = {"anchor": options.anchor, "recursive": options.recursive}
    match what:
        case "rules" | "nat":
            return request("rules", part=what, counters=options.json or options.verbose > 0, **scope)
        case "labels":
            return request("labels", **scope)
        case "Tables":
            return request("tables", counters=options.json or options.verbose > 1, **scope)
        case "Anchors":
            return request(
                "anchors", anchor=options.anchor, recursive=options.recursive or options.verbose > 0
            )
        case "states":
            return request("states", interface=options.interface)
        case "Interfaces":
            return request(
                "interfaces", interface=options.interface, counters=options.json or options.verbose > 1
            )
        case "queue" | "osfp":
            return []  # neither is ever loaded
    return request(what.lower())
