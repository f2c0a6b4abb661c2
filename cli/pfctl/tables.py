"""-t and -T."""

import contextlib

from p4pf.cli.pfctl.terminal import Terminal
from p4pf.controller.control.protocol import Json
from p4pf.controller.errors import TableError

NO_MATCH = 2


def vet_addresses(terminal: Terminal) -> None:
    """Raises what the command would for its addresses."""
    if terminal.options.command != "expire":
        # A test changes nothing, and reads its addresses before it looks at the table.
        with contextlib.suppress(TableError):
            words = terminal.options.words
            terminal.submit(
                "table", command="test", name=terminal.options.table, words=words, **terminal.source
            )


def table_command(terminal: Terminal) -> int:
    options = terminal.options
    table = {"name": options.table, "anchor": options.anchor}
    if options.command == "show":
        _show(terminal, table)
        return 0
    operands = {"seconds": int(options.words[0])} if options.command == "expire" else {"words": options.words}
    args = {"dry": options.dry, "feedback": options.verbose > 0, **table, **operands, **terminal.source}
    with terminal.working(f"working on <{options.table}>"):
        result = terminal.submit("table", command=options.command, **args)
    whole = not options.words and options.file is None
    for message in ["1 table created"] * result["created"] + _summary(options.command, result, whole):
        terminal.say(message + (" (dummy)." if options.dry else "."))
    if marks := result["feedback"]:
        from p4pf.cli.pfctl import formats, naming

        terminal.print(
            formats.feedback(naming.of_entries(marks) if options.host_names else marks, options.verbose)
        )
    return NO_MATCH if options.command == "test" and result["matched"] < result["given"] else 0


def _show(terminal: Terminal, table: Json) -> None:
    from p4pf.cli.pfctl import formats, naming

    options = terminal.options
    listed = terminal.client.request("addresses", counters=options.json or options.verbose > 0, **table)
    if options.json:
        terminal.print_json(listed)
    else:
        listed = naming.of_entries(listed) if options.host_names else listed
        terminal.print(formats.addresses(listed, options.verbose))


def _summary(command: str | None, result: Json, whole: bool) -> list[str]:
    if command == "replace":
        changes = [f"{result[how]} addresses {how}" for how in ("added", "deleted", "changed") if result[how]]
        return changes or ["no changes"]
    templates = {
        "add": "{added}/{given} addresses added",
        "delete": "{deleted}/{given} addresses deleted",
        "expire": "{deleted}/{given} addresses expired",
        "test": "{matched}/{given} addresses match",
        "flush": "{deleted} addresses deleted",
        "reset": "{cleared} stats cleared",
        "kill": "{killed} table deleted",
        "zero": "1 table/stats cleared" if whole else "{cleared}/{given} addresses cleared",
    }
    return [templates[str(command)].format_map(result)]
