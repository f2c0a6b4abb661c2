"""-t and -T."""

from p4pf.cli.pfctl import formats
from p4pf.cli.pfctl.terminal import Terminal
from p4pf.controller.control.protocol import Json

NO_MATCH = 2


def vet_addresses(terminal: Terminal) -> None:
    """Raises what the command would for its addresses."""
    from p4pf.controller.control.gather import gather

    if terminal.options.command != "expire":
        args = {"words": terminal.options.words, **terminal.source}
        gather("table", args, terminal.client.request("context"), terminal.root)


def table_command(terminal: Terminal) -> int:
    options = terminal.options
    table = {"name": options.table, "anchor": options.anchor}
    if options.command == "show":
        listed = terminal.client.request("addresses", counters=options.json or options.verbose > 0, **table)
        if options.json:
            terminal.print_json(listed)
        else:
            terminal.print(formats.addresses(listed, options.verbose))
        return 0
    operands = {"seconds": int(options.words[0])} if options.command == "expire" else {"words": options.words}
    result = terminal.submit(
        "table",
        command=options.command,
        dry=options.dry,
        feedback=options.verbose > 0,
        **table,
        **operands,
        **terminal.source,
    )
    whole = not options.words and options.file is None
    for message in ["1 table created"] * result["created"] + _summary(options.command, result, whole):
        terminal.say(message + (" (dummy)." if options.dry else "."))
    terminal.print(formats.feedback(result["feedback"], options.verbose))
    return NO_MATCH if options.command == "test" and result["matched"] < result["given"] else 0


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
        "kill": "{killed} table deleted",
        "zero": "1 table/stats cleared" if whole else "{cleared}/{given} addresses cleared",
    }
    return [templates[str(command)].format_map(result)]
