"""Watch the busiest states and rules of a running firewall, and why it drops packets.

Rates are over the time since the last refresh. Ctrl-C ends it.
"""

import argparse
import contextlib
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from rich.console import Console, Group, RenderableType
from rich.filesize import decimal
from rich.live import Live
from rich.table import Table
from rich.text import Text

from p4pf.controller.control.client import Client
from p4pf.controller.control.protocol import Json
from p4pf.controller.errors import ControllerError

# Listing reads every slot, so it gets at most this share of the controller's time.
_BUSY_SHARE = 0.25


class Row(NamedTuple):
    cells: tuple[str, ...]
    packets: int
    octets: int = 0


@dataclass(frozen=True)
class Sample:
    time: float
    info: Json
    states: dict[str, Row]
    rules: dict[str, Row]
    drops: dict[str, Row]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--socket", type=Path, metavar="PATH", help="the firewall's control socket")
    parser.add_argument(
        "--interval", type=float, default=1.0, metavar="SECONDS", help="between refreshes (default 1)"
    )
    parser.add_argument("--once", action="store_true", help="print one view and exit")


def _end(end: Json) -> str:
    return f"[{end['address']}]:{end['port']}" if ":" in end["address"] else f"{end['address']}:{end['port']}"


def _state(state: Json) -> Row:
    ends = [_end(state[name]) for name in ("src", "dst", "new_src", "new_dst")]
    becomes = " ".join(new for old, new in zip(ends[:2], ends[2:], strict=True) if new != old)
    first, second = state["src_peer"], state["dst_peer"]
    cells = (f"{state['direction']} {state['interface']}", state["protocol"], *ends[:2], becomes)
    return Row(cells, first["packets"] + second["packets"], first["bytes"] + second["bytes"])


def _flat(rules: Iterable[Json]) -> Iterator[tuple[str, Row]]:
    for rule in rules:
        if "packets" in rule:
            name = f"{rule['anchor']}@{rule['number']}"
            yield name, Row((name, rule["text"]), rule["packets"], rule["bytes"])
        yield from _flat(rule.get("rules", ()))


def _sample(client: Client) -> Sample:
    info, states = client.request("info"), client.states()
    rules = [client.request("rules", recursive=True, counters=True, part=part) for part in ("nat", "rules")]
    return Sample(
        time.monotonic(),
        info,
        {state["id"]: _state(state) for state in states},
        {f"{part} {name}": row for part, listed in enumerate(rules) for name, row in _flat(listed)},
        {reason: Row((reason,), count) for reason, count in info["drops"].items()},
    )


def _table(
    title: str, heads: tuple[str, ...], old: dict[str, Row], new: dict[str, Row], seconds: float, most: int
) -> Table:
    def rates(key: str) -> tuple[float, float]:
        row, before = new[key], old.get(key, Row((), 0))
        return max(0, row.octets - before.octets) / seconds, max(0, row.packets - before.packets) / seconds

    table = Table(title=title, title_justify="left", title_style="bold", box=None, header_style="reverse")
    for head in heads:
        table.add_column(head, no_wrap=True, max_width=70)
    sized = any(row.octets for row in new.values())
    for head in ("packets/s", "packets", *(("bytes/s", "bytes") if sized else ())):
        table.add_column(head, justify="right", no_wrap=True)
    busy = sorted(
        (key for key in new if new[key].packets), key=lambda key: (rates(key), new[key].packets), reverse=True
    )
    for key in busy[:most]:
        row, (octets, packets) = new[key], rates(key)
        sizes = (decimal(round(octets)), decimal(row.octets)) if sized else ()
        table.add_row(*map(Text, row.cells), f"{packets:,.0f}", f"{row.packets:,}", *sizes)
    return table


def _headline(info: Json) -> Text:
    states = info["states"]
    words = [
        "Enabled" if info["enabled"] else "DISABLED",
        f"{states['current']:,} states",
        f"{states['half_open']:,} half-open",
    ]
    if pair := info.get("failover"):
        words.append(pair["role"])
    if early := info.get("early_accept"):
        words.append(
            f"EARLY ACCEPT {early['probability']:.2f}, about {early['estimated_missed']:,} violations missed"
        )
    return Text(", ".join(words), style="bold")


def _view(old: Sample, new: Sample, height: int) -> RenderableType:
    seconds, room = new.time - old.time, max(8, height - 10)
    heads = ("state", "proto", "source", "destination", "translated to")
    return Group(
        _headline(new.info),
        _table("\nStates", heads, old.states, new.states, seconds, room // 2),
        _table("\nRules", ("rule", "text"), old.rules, new.rules, seconds, room // 4),
        _table("\nDrops", ("reason",), old.drops, new.drops, seconds, room // 4),
    )


def _views(client: Client, interval: float, console: Console) -> Iterator[RenderableType]:
    old, pause = _sample(client), min(interval, 0.5)
    while True:
        time.sleep(pause)
        start = time.monotonic()
        new = _sample(client)
        yield _view(old, new, console.height)
        old, pause = new, max(interval, (new.time - start) / _BUSY_SHARE)


def run(args: argparse.Namespace) -> int:
    if not 0 < args.interval <= 3600:
        raise ControllerError("--interval must be above 0 and at most 3600 seconds")
    console = Console()
    views = _views(Client(args.socket), args.interval, console)
    with contextlib.suppress(KeyboardInterrupt):
        first = next(views)
        if args.once or not console.is_terminal:
            Console(width=max(console.width, 160) if not console.is_terminal else None).print(first)
            return 0
        with Live(first, console=console, screen=True, auto_refresh=False) as live:
            for view in views:
                live.update(view, refresh=True)
    return 0
