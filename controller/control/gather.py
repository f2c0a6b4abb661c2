"""A load's arguments as a source, and the client's own parse, which `-v` needs for its listing."""

from __future__ import annotations

from pathlib import Path

from p4pf.compiler.diagnostics import ConfigError
from p4pf.compiler.inputs import Inputs
from p4pf.compiler.rules import Dialect
from p4pf.controller.control.protocol import Json
from p4pf.controller.errors import LoadError
from p4pf.controller.rulesets.parts import PartialSource
from p4pf.controller.rulesets.sources import Source, parse_net


def source_of(args: Json, context: Json) -> Source:
    """An anchor speaks the main rule set's dialect, and the main rule set that of `p4pf run`, unless told."""
    anchor = args.get("anchor", "").strip("/")
    dialect = args.get("dialect") or context["dialect"]
    main = context["main_dialect"]
    # A classic rule set has FreeBSD's names unless `p4pf run` was told otherwise.
    if main == "classic" and context["dialect"] != "classic":
        main = "freebsd"
    if anchor and args.get("dialect") in (None, "auto"):
        dialect = main
    parts = args.get("parts")
    # Most rules read the same in both dialects, and a part must fit the rest.
    if parts and dialect == "auto" and main != "modern":
        dialect = main
    fields = args["text"], args.get("file"), anchor, args.get("macros", {}), Dialect.named(dialect)
    if parts:
        return PartialSource(*fields, parts=frozenset(parts), merge=args.get("merge", False))
    return Source(*fields, args.get("tables_only", False))


def gather(args: Json, context: Json, inputs: Inputs, listing: list[str]) -> Json:
    """The arguments that let the firewall repeat the parse without touching a file or the DNS."""
    net = args.get("net") or context["net"]
    try:
        network = parse_net(net["file"], net["text"], context["ids"]).network
        source_of(args, context).parse(network, inputs, listing)
    except ConfigError as error:
        raise LoadError(str(error)) from None
    # The main file already travels as "text".
    inputs.snapshot.files.pop(str(Path(args.get("file") or "")), None)
    return {"files": inputs.snapshot.files, "hosts": inputs.snapshot.hosts}
