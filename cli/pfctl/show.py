"""-s: what to ask the firewall for each modifier, and how to print the answer."""

from collections.abc import Callable
from typing import Any

from p4pf.cli.pfctl import formats
from p4pf.cli.pfctl.terminal import Terminal

# Each modifier's layout, and its heading if `-s all` includes it.
_SECTIONS: dict[str, tuple[Callable[[Any, int], formats.Lines], str]] = {
    "nat": (formats.rules, "TRANSLATION RULES:"),
    "rules": (formats.rules, "FILTER RULES:"),
    "states": (formats.states, "STATES:"),
    "Sources": (formats.sources, "SOURCE TRACKING NODES:"),
    "info": (formats.info, "INFO:"),
    "labels": (formats.labels, "LABEL COUNTERS:"),
    "timeouts": (formats.timeouts, "TIMEOUTS:"),
    "memory": (formats.memory, "LIMITS:"),
    "Tables": (formats.tables, "TABLES:"),
    "Anchors": (formats.anchors, ""),
    "Interfaces": (formats.interfaces, ""),
}


def show(terminal: Terminal, what: str) -> None:
    if what == "all":
        _show_all(terminal)
    elif terminal.options.json:
        terminal.print_json(_fetch(terminal, what))
    elif what in _SECTIONS:
        lines, _ = _SECTIONS[what]
        terminal.print(lines(_fetch(terminal, what), terminal.options.verbose))


def _show_all(terminal: Terminal) -> None:
    answers = {what: _fetch(terminal, what) for what, (_, heading) in _SECTIONS.items() if heading}
    if terminal.options.json:
        terminal.print_json({what.lower(): answer for what, answer in answers.items()})
        return
    gap: list[str] = []
    for what, answer in answers.items():
        if answer or what == "rules":
            lines, heading = _SECTIONS[what]
            terminal.print([*gap, heading, *lines(answer, terminal.options.verbose)])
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
            return request("states", interface=options.interface, brief=not (options.json or options.verbose))
        case "Interfaces":
            return request(
                "interfaces", interface=options.interface, counters=options.json or options.verbose > 1
            )
        case "queue" | "osfp":
            return []  # neither is ever loaded
    return request(what.lower())
