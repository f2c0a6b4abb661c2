"""What trace, lint, check, diff and optimize have in common: their flags, their input and their failures."""

import argparse
import contextlib
import json
import signal
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from p4pf.common import flags
from p4pf.common.errors import SetupError, reported
from p4pf.compiler.analysis.compare import Ignore, exhausted
from p4pf.compiler.analysis.subject import Subject
from p4pf.compiler.diagnostics import ConfigError, Position
from p4pf.compiler.inputs import Inputs
from p4pf.compiler.linux import this_network
from p4pf.compiler.load import interface_uses, load_ruleset
from p4pf.compiler.network import Network
from p4pf.compiler.network_file import load_network, parse_network
from p4pf.compiler.rules import Dialect
from p4pf.compiler.text import decode

ERROR, UNDECIDED = 2, 3
JSON_VERSION = 1


def add_common(parser: argparse.ArgumentParser, *, infers: bool = False) -> None:
    inferred = ", if that has the interfaces which the rules name, or else one inferred as by `p4pf init`"
    flags.add_net_flag(parser, inferred * infers)
    parser.set_defaults(infers=infers)
    flags.add_reading_flags(parser)
    parser.add_argument(
        "-D",
        dest="macros",
        action="append",
        default=[],
        type=_macro,
        metavar="NAME=VALUE",
        help="define a macro",
    )
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def add_proof_flags(parser: argparse.ArgumentParser) -> None:
    text = "give up after this much processor time (default %(default)s)"
    parser.add_argument(
        "--time-limit", type=flags.number(1, 10**6), default=300, metavar="SECONDS", help=text
    )
    text = "take it that nothing reloads the named anchors which the files fill; far faster if they are many"
    parser.add_argument("--fixed-anchors", action="store_true", help=text)


def add_scope_flags(parser: argparse.ArgumentParser, as_loaded: str) -> None:
    parser.add_argument("--as-loaded", action="store_true", help=as_loaded)
    parser.add_argument(
        "--ignore",
        action="append",
        default=[],
        choices=[each.value for each in Ignore],
        help="disregard logging, fragments, or replies that have no state; may be repeated",
    )


def add_limit(parser: argparse.ArgumentParser, default: int, meaning: str) -> None:
    text = f"{meaning} (default {default})"
    parser.add_argument("--limit", type=flags.number(1, 10**6), default=default, metavar="N", help=text)


def _macro(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not name or not equals:
        raise argparse.ArgumentTypeError("expected NAME=VALUE")
    return name, value


def add_file(parser: argparse.ArgumentParser) -> None:
    """The rule set, given bare or, as to `p4pf run`, after -f."""
    files = parser.add_mutually_exclusive_group(required=True)
    files.add_argument("file", nargs="?", metavar="pf.conf", help="the rule set, or - for standard input")
    files.add_argument("-f", dest="flagged_file", metavar="FILE", help="the same")


def add_for_one_file(parser: argparse.ArgumentParser) -> None:
    add_file(parser)
    add_common(parser, infers=True)
    add_proof_flags(parser)


def guarded(command: Callable[[argparse.Namespace], int]) -> Callable[[argparse.Namespace], int]:
    """Status 1 is an answer here, so no failure may end with it."""

    def attempt(args: argparse.Namespace) -> int:
        try:
            with _time_limit(getattr(args, "time_limit", 0)):
                return command(args)
        except (MemoryError, TimeoutError) as error:
            print(f"p4pf: can't decide: {exhausted(error)}", file=sys.stderr)
            if args.json:
                print_json({"result": "undecided", "reason": exhausted(error)})
            return UNDECIDED
        except ConfigError as error:
            if args.json:
                errors = [{**place(each.position), "message": each.cause} for each in error.diagnostics]
                print_json({"result": "error", "errors": errors})
            raise

    return lambda args: reported(lambda: attempt(args), ERROR)


@contextlib.contextmanager
def _time_limit(seconds: int) -> Iterator[None]:
    """In processor time, so that a busy machine gives the same answer as an idle one."""

    def give_up(*_: object) -> None:
        raise TimeoutError(
            f"no answer within {seconds} s; --time-limit allows more, and --fixed-anchors asks less"
        )

    previous = signal.signal(signal.SIGPROF, give_up)
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, previous)


def check_root(root: Path | None) -> None:
    if root and not root.is_dir():
        raise SetupError(f"{root} is not a folder, so it can't be the root")


def load_subject(
    args: argparse.Namespace, file: str, network: Network | None = None, inputs: Inputs | None = None
) -> Subject:
    check_root(args.root)
    source = decode(sys.stdin.buffer.read()) if file == "-" else Path(file)
    dialect = Dialect.named(args.dialect)
    inputs, macros = inputs or Inputs(args.root), dict(args.macros)
    network = network or (load_network(args.net) if args.net else None)
    if network is None and not (args.infers and args.root):
        network = this_network()
        uses = interface_uses(source, inputs=inputs, macros=macros) if args.infers else ()
        named = {use.name for use in uses} - {"lo", "lo0", "egress", "self", "all", "any"}
        network = None if args.infers and not (named and all(map(network.knows, named))) else network
    guessed = network is None
    network = network or _infer(source, args.root, dialect, inputs, macros)
    subject = Subject.load(source, network, dialect=dialect, inputs=inputs, macros=macros, guessed=guessed)
    return replace(subject, anchors_stay=getattr(args, "fixed_anchors", False))


def warn(subject: Subject) -> None:
    """Prints the load's warnings, and one for each unknown interface that they pass over."""
    warnings = list(subject.warnings)
    for error in subject.unknown_interfaces:
        name = error.cause.split()[0]
        if not any(each.cause.startswith(name) for each in warnings):
            warnings.append(replace(error, warning=True))
    for warning in warnings:
        print(warning, file=sys.stderr)


def _infer(
    source: str | Path, root: Path | None, dialect: Dialect | None, inputs: Inputs, macros: dict[str, str]
) -> Network:
    from p4pf.cli.starter.complete import completed
    from p4pf.cli.starter.draft import Draft
    from p4pf.cli.starter.hints import find_hints
    from p4pf.cli.starter.system import read_system

    uses = interface_uses(source, inputs=inputs, macros=macros)
    system = read_system(root) if root else Draft()
    hints = find_hints(None, [use.name for use in uses])
    # With both families, a rule that names an interface expands to all that it can stand for.
    network = parse_network(completed(system, uses, replace(hints, ipv6=True)))
    try:
        load_ruleset(source, network, dialect=dialect, inputs=inputs, macros=macros)
    except ConfigError:
        return parse_network(completed(system, uses, hints))
    return network


def place(position: Position) -> dict[str, Any]:
    return {"file": position.file, "line": position.line}


def print_json(result: dict[str, Any]) -> None:
    print(json.dumps({"version": JSON_VERSION, **result}, indent=2))
