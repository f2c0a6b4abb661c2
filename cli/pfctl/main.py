"""p4pfctl's entry points, and the order in which it acts on its flags."""

from __future__ import annotations

import io
import os
import sys
from collections.abc import Sequence

from p4pf.cli.pfctl.idle import ABSENT, idle_flags
from p4pf.cli.pfctl.load import LISTS, load, replaced_lists, vet_files
from p4pf.cli.pfctl.options import HELP, USAGE, Options, UsageError, parse
from p4pf.cli.pfctl.tables import table_command, vet_addresses
from p4pf.cli.pfctl.terminal import Terminal
from p4pf.controller.control import ControlError, LoadError, TableError
from p4pf.controller.control.arguments import anchor_path, changeable_anchor, table_key

# A ban's time goes mostly to imports, so those that it does not need are made where they are needed.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import IO

    from p4pf.cli.pfctl.kill import Victims

FAILED = 1
TABLE_FAILED = 255


def main() -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        code = _run(sys.argv[1:], sys.stdin.buffer if sys.stdin else io.BytesIO(), sys.stdout, sys.stderr)
        sys.stdout.flush()
    except BrokenPipeError:
        # As in `-sr | grep -q`. Python would flush, and complain, once more on its way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        return 130
    except OSError as error:
        print(f"p4pfctl: {error.strerror}", file=sys.stderr)
        return FAILED
    return code


def run(argv: Sequence[str], stdin: str | bytes = "") -> tuple[int, str, str]:
    """Run p4pfctl in this process. Returns its exit code, standard output and standard error."""
    out, err = io.StringIO(), io.StringIO()
    code = _run(argv, io.BytesIO(stdin.encode() if isinstance(stdin, str) else stdin), out, err)
    return code, out.getvalue(), err.getvalue()


def _run(argv: Sequence[str], stdin: IO[bytes], out: IO[str], err: IO[str]) -> int:
    try:
        terminal = Terminal(parse(argv), stdin, out, err)
    except UsageError as error:
        print(f"p4pfctl: {error}\n{USAGE}", file=err)
        return FAILED
    try:
        return _act(terminal)
    except LoadError as error:
        terminal.warn(str(error))
        return FAILED if terminal.options.loads else TABLE_FAILED
    except ControlError as error:
        terminal.warn(f"p4pfctl: {error}")
        return TABLE_FAILED if isinstance(error, TableError) else FAILED


def _act(terminal: Terminal) -> int:
    options = terminal.options
    if options.help or options.version:
        terminal.print([HELP if options.help else _version()])
        return 0
    _check_names(options)
    victims, changing = _victims(terminal), not options.dry
    if changing and options.clears:
        _vet(terminal, victims)
    for note in idle_flags(terminal):
        terminal.say(f"p4pfctl: {note}")
    if options.confirmed and changing:
        terminal.client.request("confirmed")
        terminal.say("confirmed")
    if options.token is not None and changing:
        _drop_reference(terminal, options.token)
    code = _switch(terminal, on=False) if options.disable and changing else 0
    for what in options.show:
        from p4pf.cli.pfctl.show import show

        code = code if show(terminal, what) else FAILED
    if changing:
        _clear(terminal)
        if victims:
            victims.kill(terminal)
    if options.loads:
        load(terminal)
    elif options.command is not None:
        code = table_command(terminal) or code
    if options.enable and changing:
        code = _switch(terminal, on=True) or code
    if options.take_reference and changing:
        terminal.say(f"pf enabled\nToken : {terminal.client.request('take_reference')}")
    return code


def _victims(terminal: Terminal) -> Victims | None:
    if not (terminal.options.kill or terminal.options.kill_sources):
        return None
    from p4pf.cli.pfctl.kill import Victims

    return Victims.of(terminal)


def _check_names(options: Options) -> None:
    changes_rules = options.loads or options.clears or options.enables
    options.anchor = (changeable_anchor if changes_rules else anchor_path)(options.anchor)
    if options.table is not None:
        table_key(options.anchor, options.table)


def _vet(terminal: Terminal, victims: Victims | None) -> None:
    """Find the mistakes of the later flags now, or `-F all -f typo.conf` would leave the firewall open."""
    options = terminal.options
    if options.interface is not None:
        terminal.client.request("interfaces", interface=options.interface)
    if victims and "connection" in victims.states:
        terminal.client.request("states", **victims.states)
    if options.loads:
        vet_files(terminal)
    elif options.command is not None:
        vet_addresses(terminal)


def _version() -> str:
    from importlib.metadata import version

    return f"p4pfctl {version('p4pf')}"


def _switch(terminal: Terminal, on: bool) -> int:
    if terminal.client.request("enable", on=on):
        terminal.say("pf enabled" if on else "pf disabled")
        return 0
    terminal.warn("p4pfctl: pf already enabled" if on else "p4pfctl: pf not enabled")
    return FAILED


def _drop_reference(terminal: Terminal, token: int) -> None:
    if left := terminal.client.request("drop_reference", token=token):
        terminal.say(
            f"disable request successful. {left} more pf enable reference(s) remaining, pf still enabled."
        )
    else:
        terminal.say("pf disabled")


def _clear(terminal: Terminal) -> None:
    options = terminal.options
    if options.zero:
        terminal.client.request("zero_rules", anchor=options.anchor, recursive=options.recursive)
        terminal.say("pf: rule counters cleared")
    for what in options.flush:
        _flush(terminal, what)


def _flush(terminal: Terminal, what: str) -> None:
    options, request, say = terminal.options, terminal.client.request, terminal.say
    everything = what == "all" and not options.anchor
    parts = {"all": [*LISTS, "tables"], "Tables": ["tables"], "queue": ["queues"]}
    parts |= {name: [name] for name in LISTS}
    if chosen := parts.get(what, []) + ["options"] * (everything or what == "Reset"):
        # A load replaces the rules at one instant. Flushed before it, they would leave a time with none.
        replaced = () if options.recursive else replaced_lists(terminal)
        now = [part for part in chosen if part not in replaced]
        result = request("flush_rules", anchor=options.anchor, recursive=options.recursive, parts=now)
        if what == "ethernet" or ("ethernet" in chosen and result.get("had_ether")):
            say("Ethernet rules cleared")
        if "rules" in chosen:
            say("rules cleared")
        if "nat" in chosen and result["dialect"] == "classic":
            say("nat cleared")
        elif what == "nat":
            say("p4pfctl: there are no `nat` or `rdr` rules: modern rules translate as they filter")
        if what == "queue" and options.anchor:
            say("p4pfctl: there are no queues in an anchor")
        elif what == "queue":
            say("altq cleared" if result["dialect"] == "classic" else "queues cleared")
        if "tables" in chosen:
            say(f"{result['tables']} tables deleted.")
    if everything or what == "states":
        from p4pf.cli.pfctl.kill import where

        say(f"{request('flush_states', **where(options))} states cleared")
    if everything or what == "Sources":
        request("kill_sources")
        say("source tracking entries cleared")
    if everything or what == "info":
        request("zero_info", **({"interface": options.interface} if options.interface else {}))
        say("pf: statistics cleared" + (f" for interface {options.interface}" if options.interface else ""))
    if what in ABSENT:
        say(f"p4pfctl: {ABSENT[what]}")
    if everything or what == "Reset":
        say("pf: interface flags reset")
