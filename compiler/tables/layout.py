"""The filter's P4 tables: names and capacities."""

from collections.abc import Mapping
from typing import NamedTuple

from p4pf.compiler.rules import Direction
from p4pf.p4src.generated.layout import TALLIED_ADDRESSES, Uses

GROUP_RULES = 2048
GROUPS = 8
SHELVES = 64
"""In each group, on a switch whose tables grow."""
MARKS = 1024
"""For rules; as many again stand for the tags that packets bring from the inbound pass."""
CLASSES = 2048
CONTEXTS = 4096
CUTS = 4096
INDEX_ENTRIES = 32768
SCRUBS = 4096
ETHER_ENTRIES = 4096
POOL_ENTRIES = 16384
TALLIED_RULES = 16384
TALLIES = ("tally_in", "tally_out")


class Stage(NamedTuple):
    """A P4 table in each group. It is named after the field of `Box` that it tests."""

    name: str
    uses: int
    width: int
    capacity: int
    """Entries for each bank and shelf."""


ADDRESS_WIDTH = 129
"""An aligned address, below a bit that is set for IPv6."""

SCOPE = Stage("scope", 0, 9, 512)
VALUE_STAGES = (
    Stage("dst", Uses.DST, ADDRESS_WIDTH, 4096),
    Stage("src", Uses.SRC, ADDRESS_WIDTH, 4096),
    Stage("service", Uses.SERVICE, 24, 8192),
    Stage("sport", Uses.SPORT, 16, 8192),
    Stage("shape", Uses.SHAPE, 16, 512),
    Stage("tos", Uses.TOS, 8, 128),
    Stage("received", Uses.RECEIVED, 8, 256),
)
CLASS_STAGES = (
    Stage("dst_class", Uses.DST_CLASS, 16, CLASSES),
    Stage("src_class", Uses.SRC_CLASS, 16, CLASSES),
    Stage("context", Uses.CONTEXT, 16, CLASSES),
)


def filter_table(direction: Direction, name: str) -> str:
    return f"filter_{direction.value}.{name}"


def scrub_table(direction: Direction) -> str:
    return f"scrub_{direction.value}.scrubs"


def ether_table(direction: Direction) -> str:
    return f"ether_{direction.value}.frames"


def pool_tables(direction: Direction, purpose: str) -> str:
    return f"{purpose}_{direction.value}.address"


def _capacities(shelves: int, prefixes: int) -> dict[str, int]:
    sizes = {"plan": 4 * 256, "contexts": 4 * CONTEXTS, "effects": 4 * CONTEXTS, "cuts": 4 * CUTS}
    sizes |= {"dst_classes": 2 * prefixes, "src_classes": 2 * prefixes}
    sizes |= {f"by_{stage}": 2 * INDEX_ENTRIES for stage in ("dst", "src", "service")}
    for group in ("marks", "patch", *(f"group{number}" for number in range(GROUPS))):
        sizes[f"{group}.scope"] = 4 * shelves * SCOPE.capacity
        for stage in VALUE_STAGES + CLASS_STAGES:
            sizes[f"{group}.{stage.name}"] = 2 * shelves * stage.capacity
        if group != "marks":
            sizes[f"{group}.verdicts"] = 2 * shelves * GROUP_RULES
    tables = {filter_table(direction, name): size for direction in Direction for name, size in sizes.items()}
    for tally in TALLIES:
        tables[f"{tally}.rule_tables"] = TALLIED_RULES
        tables |= dict.fromkeys((f"{tally}.sources", f"{tally}.destinations"), TALLIED_ADDRESSES)
    for direction, purpose in ((Direction.IN, "nat"), (Direction.IN, "rdr"), (Direction.OUT, "nat")):
        tables |= {
            f"{pool_tables(direction, purpose)}.{name}": 4 * POOL_ENTRIES for name in ("pools", "members")
        }
    tables |= {ether_table(direction): 4 * ETHER_ENTRIES for direction in Direction}
    return tables | {scrub_table(direction): 4 * SCRUBS for direction in Direction}


Room = Mapping[str, int]
"""The entries that each P4 table holds on some switch. Half of them are for a change."""
SIZES: Room = _capacities(1, 250_000)
"""As the P4 program declares them. These are BMv2's limits."""
ELASTIC: Room = _capacities(SHELVES, 2_100_000)

RULESET = "ruleset"
TABLES = (RULESET, *SIZES)
"""Every P4 table that the rule compiler fills."""


class NoRoom(Exception):
    """A change doesn't fit beside what is on the switch, so it takes a full load."""


class NotSmall(Exception):
    """A change takes too many writes to be made while others wait."""
