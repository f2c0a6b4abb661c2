"""A whole rule set: rules, tables, anchors and options."""

import enum
from collections.abc import Iterator
from dataclasses import dataclass, field

from p4pf.compiler.diagnostics import Diagnostic, Position
from p4pf.compiler.model.addresses import Table
from p4pf.compiler.model.rule import Rule


class Dialect(enum.Enum):
    MODERN = "modern"
    CLASSIC = "classic"

    @classmethod
    def named(cls, name: str) -> "Dialect | None":
        return None if name == "auto" else cls(name)


DEFAULT_TIMEOUTS = {
    "tcp.first": 120,
    "tcp.opening": 30,
    "tcp.established": 86400,
    "tcp.closing": 900,
    "tcp.finwait": 45,
    "tcp.closed": 90,
    "tcp.tsdiff": 30,
    "udp.first": 60,
    "udp.single": 30,
    "udp.multiple": 60,
    "icmp.first": 20,
    "icmp.error": 10,
    "other.first": 60,
    "other.single": 30,
    "other.multiple": 60,
    "frag": 60,
    "interval": 10,
    "adaptive.start": 60000,
    "adaptive.end": 120000,
    "src.track": 0,
}
"""Seconds, but for the adaptive pair, which count states. In the order of `pfctl -s timeouts`."""

DEFAULT_LIMITS = {
    "states": 100000,
    "src-nodes": 10000,
    "frags": 65536,
    "tables": 1000,
    "table-entries": 1000000,
    "pktdelay-pkts": 10000,
    "anchors": 512,
}
"""In the order of `pfctl -s memory`."""


class Syncookies(enum.Enum):
    NEVER = "never"
    ALWAYS = "always"
    ADAPTIVE = "adaptive"


@dataclass(frozen=True, slots=True)
class Setting:
    """One `set` statement, or one item of its list, as written."""

    name: str
    """Such as "skip", "timeout tcp.first" or "limit states"."""
    value: str
    position: Position


@dataclass(frozen=True, slots=True)
class Options:
    """The values in effect. Block policy, state policy and state defaults are already in the rules."""

    timeouts: dict[str, int] = field(default_factory=DEFAULT_TIMEOUTS.copy)
    """Every timeout, after `set optimization`, with the adaptive pair following `set limit states`."""
    limits: dict[str, int] = field(default_factory=DEFAULT_LIMITS.copy)
    skip: tuple[str, ...] = ()
    """Interfaces and groups."""
    reassemble: bool = True
    """False by default in a classic rule set, where scrub rules choose what is reassembled."""
    reassemble_no_df: bool = False
    syncookies: Syncookies = Syncookies.NEVER
    syncookies_start: int = 25
    syncookies_end: int = 12
    """Percent of the state limit taken by half-open connections."""
    block_return: bool = False
    if_bound: bool = False
    """Also for states that no filter rule makes, such as those of `rdr pass`."""
    loginterface: str | None = None
    hostid: int | None = None
    debug: str | None = None
    settings: tuple[Setting, ...] = ()


@dataclass(frozen=True, slots=True)
class Macro:
    name: str
    value: str
    position: Position | None
    """None if it came from the command line."""
    uses: tuple[Position, ...] = ()


@dataclass(frozen=True, slots=True)
class Queue:
    """A `queue` or `altq` definition. Nothing is shaped, so it is only kept for printing."""

    name: str
    text: str
    position: Position


@dataclass(frozen=True, slots=True)
class RuleSet:
    """The main rule set or one anchor. A rule's number is its index in its list."""

    dialect: Dialect = Dialect.MODERN
    path: str = ""
    """The anchor's path, with no leading slash. Empty for the main rule set."""
    rules: tuple[Rule, ...] = ()
    """pass, block, match and anchor."""
    nat_rules: tuple[Rule, ...] = ()
    rdr_rules: tuple[Rule, ...] = ()
    binat_rules: tuple[Rule, ...] = ()
    scrub_rules: tuple[Rule, ...] = ()
    """Four classic lists, each with its `no` and anchor rules. The first match wins."""
    tables: tuple[Table, ...] = ()

    # The rest is set only on the rule set that a load returns.
    anchors: tuple["RuleSet", ...] = ()
    """Every anchor that the load fills, inline or by `load anchor`: a flat list, at any depth."""
    options: Options = field(default_factory=Options)
    queues: tuple[Queue, ...] = ()
    macros: tuple[Macro, ...] = ()
    warnings: tuple[Diagnostic, ...] = ()

    def all_rules(self) -> Iterator[Rule]:
        """The rules of every list, without those of anchors."""
        for rules in (self.scrub_rules, self.nat_rules, self.rdr_rules, self.binat_rules, self.rules):
            yield from rules

    def walk(self) -> Iterator["RuleSet"]:
        """This rule set, then its anchors."""
        yield self
        yield from self.anchors
