"""What several commands take from their command line in the same way."""

import argparse
from collections.abc import Callable
from pathlib import Path


def add_reading_flags(parser: argparse.ArgumentParser, root: str = "") -> None:
    """How to read a rule set."""
    root = root or "resolve the rule set's absolute paths under DIR"
    parser.add_argument("--root", type=Path, metavar="DIR", help=root)
    dialects = ("auto", "modern", "classic", "freebsd")
    parser.add_argument("--dialect", choices=dialects, default="auto", help="of the rule set (default auto)")


def number(low: int, high: int) -> Callable[[str], int]:
    def convert(text: str) -> int:
        if not (text.isdecimal() and low <= int(text) <= high):
            raise argparse.ArgumentTypeError(f"{text!r} is not a number from {low} to {high}")
        return int(text)

    return convert


def add_net_flag(parser: argparse.ArgumentParser, proviso: str = "") -> None:
    meaning = f"interfaces and routes (default: this machine's network{proviso})"
    parser.add_argument("--net", type=Path, metavar="NET.TOML", help=meaning)


def add_namespace_flag(parser: argparse.ArgumentParser) -> None:
    meaning = "with `per_link`: the host's network namespace, by name or path (default: %(default)s)"
    parser.add_argument("--namespace", default="self", metavar="NAME", help=meaning)
