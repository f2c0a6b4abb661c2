"""`--bmv2-flags`: BMv2's own flags, for every command that starts it."""

import argparse
import re
import shlex
import subprocess
from collections.abc import Sequence
from typing import NamedTuple

from p4pf.common.errors import SetupError

BMV2 = "simple_switch_grpc"
FLAG = "--bmv2-flags"
_OPTION = re.compile(r"^  (?:(-\w) \[ )?(--[\w-]+)(?: \])?( arg)?", re.MULTILINE)
_OURS = re.compile(r"--(interface|pcap|use-files|device-id|no-p4|cpu-port|drop-port|grpc-server-.*)")
_ENDS_AT_ONCE = ("--help", "--version", "--json-version")


class Flags(NamedTuple):
    """BMv2 wants the two kinds apart, with `--` between them."""

    general: list[str]
    target: list[str]


def _words(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error).lower()) from None


def add_argument(parser: "argparse._ActionsContainer") -> None:
    meaning = f"more flags for {BMV2}, such as '--log-console -L debug'"
    parser.add_argument(FLAG, type=_words, action="extend", default=[], metavar="FLAGS", help=meaning)


def attached(arguments: Sequence[str]) -> list[str]:
    """A command line in which argparse won't take the flag's value for another of our own flags."""
    words = iter(arguments)
    return [f"{word}={value}" if word == FLAG and (value := next(words, "")) else word for word in words]


def as_argument(words: Sequence[str]) -> list[str]:
    """For a child's command line."""
    return [f"{FLAG}={shlex.join(words)}"] if words else []


def sort(words: Sequence[str]) -> Flags:
    """Checks them against BMv2's `--help`, because it does not say which flag it refuses."""
    flags = Flags([], [])
    if not words:
        return flags
    usage = subprocess.run([BMV2, "--help"], capture_output=True, text=True, check=False).stdout
    general, _, target = usage.partition("\nTarget options:")
    known = {
        spelling: (name, bool(value), kind)
        for text, kind in ((general, flags.general), (target, flags.target))
        for short, name, value in _OPTION.findall(text)
        for spelling in filter(None, (short, name))
    }
    rest, seen = (word for word in words if word != "--"), set()
    for word in rest:
        spelling = word.partition("=")[0] if word.startswith("--") else word[:2]
        if spelling not in known:
            raise SetupError(f"{FLAG}: this BMv2 has no flag `{word}`; `{BMV2} --help` lists them")
        name, has_value, kind = known[spelling]
        if _OURS.fullmatch(name):
            raise SetupError(f"{FLAG}: {name} is p4pf's to set")
        if name in _ENDS_AT_ONCE:
            raise SetupError(f"{FLAG}: {name} would start no switch; run `{BMV2} {name}` itself")
        if name in seen:
            raise SetupError(f"{FLAG}: {name} is given twice")
        seen.add(name)
        kind.append(word)
        if has_value and word == spelling:
            if (value := next(rest, None)) is None:
                raise SetupError(f"{FLAG}: {word} needs a value")
            kind.append(value)
    return flags
