"""The flags of early accept."""

from __future__ import annotations

import argparse
from dataclasses import dataclass
from functools import partial

from p4pf.controller.errors import ControllerError

# Some packets must always run the rules, or nothing would tell how many violations are missed.
HIGHEST = 0.95


@dataclass(frozen=True)
class EarlySettings:
    pairs: tuple[tuple[str, str], ...]
    capacity: float | None = None
    least: float = 0.0
    most: float = 0.75
    fixed: float | None = None
    exempt: str | None = None

    @classmethod
    def from_arguments(cls, arguments: argparse.Namespace) -> EarlySettings | None:
        options = {
            name: value
            for name in ("capacity", "least", "most", "fixed", "exempt")
            if (value := getattr(arguments, f"early_{name}")) is not None
        }
        if not arguments.early_accept:
            if options:
                raise ControllerError("early accept is off: name its interfaces with --early-accept IF,IF")
            return None
        settings = cls(tuple(arguments.early_accept), **options)
        if settings.fixed is None and not (settings.capacity and settings.capacity > 0):
            raise ControllerError("--early-accept needs --early-capacity, to tell load by, or --early-fixed")
        if settings.least > settings.most:
            raise ControllerError("--early-min is above --early-max")
        return settings


def _pair(text: str) -> tuple[str, str]:
    names = text.split(",")
    if len(names) != 2 or not all(names):
        raise argparse.ArgumentTypeError(f"`{text}` is not two interfaces, such as lan,dmz")
    return names[0], names[1]


def _probability(text: str) -> float:
    try:
        if 0 <= (value := float(text)) <= HIGHEST:
            return value
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"`{text}` is not a probability from 0 to {HIGHEST}")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("early accept, which lets blocked packets through under load")
    add, add_probability = group.add_argument, partial(group.add_argument, type=_probability, metavar="P")
    add(
        "--early-accept",
        type=_pair,
        action="append",
        metavar="IF,IF",
        help="turn it on between these two, both ways",
    )
    add(
        "--early-capacity", type=float, metavar="PPS", help="the packet rate at which the switch is saturated"
    )
    add_probability("--early-min", dest="early_least", help="from half load on (default 0)")
    add_probability("--early-max", dest="early_most", help="at full load (default 0.75)")
    add_probability("--early-fixed", help="for experiments: always this probability")
    add("--early-exempt", metavar="TABLE", help="packets from or to this table always run the rules")
