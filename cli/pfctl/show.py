"""-s: what to ask the firewall for each modifier, and how to print the answer."""

from collections.abc import Callable
from typing import Any

from p4pf.cli.pfctl import formats, naming, queues
from p4pf.cli.pfctl.idle import ABSENT
from p4pf.cli.pfctl.kill import where
from p4pf.cli.pfctl.terminal import Terminal

# Each modifier's layout, and its heading if `-s all` includes it.
_SECTIONS: dict[str, tuple[Callable[[Any, int], formats.Lines], str]] = {
    "ethernet": (formats.rules, "ETH RULES:"),
    "nat": (formats.rules, "TRANSLATION RULES:"),
    "rules": (formats.rules, "FILTER RULES:"),
    "queue": (queues.lines, "QUEUES:"),
    "states": (formats.states, "STATES:"),
    "Sources": (formats.sources, "SOURCE TRACKING NODES:"),
    "info": (formats.info, "INFO:"),
    "labels": (formats.labels, "LABEL COUNTERS:"),
    "timeouts": (formats.timeouts, "TIMEOUTS:"),
    "memory": (formats.memory, "LIMITS:"),
    "Tables": (formats.tables, "TABLES:"),
    "Anchors": (formats.anchors, ""),
    "Interfaces": (formats.interfaces, ""),
    "Running": (formats.running, ""),
    "creatorids": (formats.creators, ""),
}


def show(terminal: Terminal, what: str) -> bool:
    """False only for `-s Running` with the filter disabled."""
    if what == "all":
        _show_all(terminal)
        return True
    answer = _fetch(terminal, what)
    if terminal.options.json:
        terminal.print_json(answer)
    elif what == "queue":
        queues.show(terminal, answer)
    elif what in ABSENT:
        terminal.say(f"p4pfctl: {ABSENT[what]}")
    else:
        terminal.print(_lines(terminal, what, answer))
    return what != "Running" or bool(answer["enabled"])


def _lines(terminal: Terminal, what: str, answer: Any) -> formats.Lines:
    options = terminal.options
    if what in ("rules", "nat", "ethernet"):
        return formats.rules(answer, options.verbose, options.debug, stateless=what == "ethernet")
    if what == "Tables":
        return formats.tables(answer, options.verbose, options.debug, options.recursive)
    return _SECTIONS[what][0](answer, options.verbose)


def _show_all(terminal: Terminal) -> None:
    answers = {what: _fetch(terminal, what) for what, (_, heading) in _SECTIONS.items() if heading}
    if terminal.options.json:
        terminal.print_json({what.lower(): answer for what, answer in answers.items()})
        return
    gap: list[str] = []
    for what, answer in answers.items():
        if answer or what == "rules":
            heading = "ALTQ:" if what == "queue" and answer[0]["scheduler"] else _SECTIONS[what][1]
            terminal.print([*gap, heading, *_lines(terminal, what, answer)])
            gap = [""]


def _fetch(terminal: Terminal, what: str) -> Any:
    options, request = terminal.options, terminal.client.request
    scope = {"anchor": options.anchor, "recursive": options.recursive}
    match what:
        case "rules" | "nat" | "ethernet":
            scope |= {"other_ports": True} if options.other_ports else {}
            listed = request("rules", part=what, counters=options.json or options.verbose > 0, **scope)
            return [each for each in listed if options.rule in (None, each["number"])]
        case "labels":
            return [
                each
                for each in request("labels", **scope)
                if options.rule is None or (each["number"], each["anchor"]) == (options.rule, options.anchor)
            ]
        case "Tables":
            return request("tables", counters=options.json or options.verbose > 1, **scope)
        case "Anchors":
            return request(
                "anchors", anchor=options.anchor, recursive=options.recursive or options.verbose > 0
            )
        case "queue":
            return queues.fetch(terminal)
        case "states":
            return _states(terminal)
        case "info" if options.verbose:
            return request("info") | {"checksum": request("checksum")}
        case "Running":
            return {"enabled": request("info")["enabled"]}
        case "creatorids":
            status = request("info")
            return [status["hostid"]] if status["states"]["current"] else []
        case "Interfaces":
            return request(
                "interfaces", interface=options.interface, counters=options.json or options.verbose > 1
            )
    return [] if what in ABSENT else request(what.lower())


def _states(terminal: Terminal) -> list[Any]:
    """Only the lines, unless more is to be shown."""
    options = terminal.options
    whole, ports = bool(options.json or options.verbose), options.other_ports and not terminal.classic
    brief = not (whole or ports or options.host_names) and options.rule is None
    listed = list(terminal.client.request("states", brief=brief, **where(options)))
    if brief:
        return listed
    listed = [each for each in listed if options.rule in (None, each["rule"])]
    if ports or options.host_names:
        listed = naming.of_states(listed, options.host_names, ports)
    return listed if whole else [each["text"] for each in listed]
