"""Parse a request's text on the client, to read the files and resolve the hosts that it names."""

from __future__ import annotations

from pathlib import Path

from p4pf.compiler.diagnostics import ConfigError
from p4pf.compiler.inputs import Inputs
from p4pf.compiler.rules import Dialect
from p4pf.controller.control.protocol import Json
from p4pf.controller.errors import LoadError
from p4pf.controller.rulesets.sources import Source, parse_entries, parse_net


def source_of(args: Json, context: Json) -> Source:
    """An anchor speaks the main rule set's dialect, and the main rule set that of `p4pf run`, unless told."""
    anchor = args.get("anchor", "").strip("/")
    dialect = args.get("dialect") or context["dialect"]
    if anchor and args.get("dialect") in (None, "auto"):
        dialect = context["main_dialect"]
    return Source(
        args["text"],
        args.get("file"),
        anchor,
        args.get("macros", {}),
        Dialect.named(dialect),
        args.get("tables_only", False),
    )


def gather(op: str, args: Json, context: Json, root: Path | None, listing: list[str] | None = None) -> Json:
    """The arguments that let the firewall repeat the parse without touching a file or the DNS."""
    inputs = Inputs(root)
    net = args.get("net") or context["net"]
    try:
        network = parse_net(net["file"], net["text"], context["ids"]).network
        if op == "load":
            source_of(args, context).parse(network, inputs, listing)
        else:
            parse_entries(args.get("words", ()), args.get("text"), args.get("file"), network, inputs)
    except ConfigError as error:
        raise LoadError(str(error)) from None
    # The main file already travels as "text".
    inputs.snapshot.files.pop(str(Path(args.get("file") or "")), None)
    return {"files": inputs.snapshot.files, "hosts": inputs.snapshot.hosts}
