"""A run's report in Markdown: the prose of report.txt, with the run's tables and plots in their places.

A paragraph there introduces the tables and plots that follow it, and goes if the run has none of them.
So does a heading with nothing left under it.
"""

import re
import sys
import textwrap
from collections.abc import Callable, Iterator, Sequence
from importlib.util import find_spec
from itertools import chain
from pathlib import Path
from typing import Any

from p4pf.bench import profile, targets
from p4pf.bench.results import Figure, Results, digits
from p4pf.bench.sizing import validation
from p4pf.bench.subjects import FIREWALLS

Rows = list[list[str]]
_TEMPLATE = Path(__file__).with_name("report.txt")
_PLACE = re.compile(r"\{\{(\S+)\}\}")
_PLOT = re.compile(r"!\[.*\]\((.*)\)")


def table(rows: Sequence[Sequence[str]]) -> str:
    if len(rows) < 2:
        return ""
    return "".join(f"| {' | '.join(row)} |\n" for row in [rows[0], ["---"] * len(rows[0]), *rows[1:]])


def _shown(figure: Figure | None, scale: float = 1) -> str:
    if figure is None:
        return ""
    return digits(figure.value * scale) + (f" ±{figure.spread:.0%}" if figure.repeats > 1 else "")


def _label(x: Any) -> str:
    return x if isinstance(x, str) else f"{x:,.10g}"


def _grid(case: str, key: str, title: str, scale: float = 1) -> Callable[[Results], Rows]:
    """A row for each x, and a column for each subject."""

    def rows(results: Results) -> Rows:
        subjects = results.subjects(case)
        return [[title, *subjects]] + [
            [_label(x), *(_shown(results.figure(key, case, subject, x), scale) for subject in subjects)]
            for x in results.xs(case)
        ]

    return rows


def _detail(case: str, x: Any = None) -> Callable[[Results], Rows]:
    """Everything about one point, a row for each subject."""
    columns = {
        "lossless": ("Lossless, kpps", 1e-3),
        "rate": ("Closed loop, kpps", 1e-3),
        "switch_us": ("Switch CPU, µs a packet", 1),
        "controller_us": ("Controller CPU, µs a packet", 1),
        "p50_us": ("Median latency, µs", 1),
        "p99_us": ("99th percentile, µs", 1),
        "loss": ("Closed-loop loss, %", 100),
        "punts": ("Punts", 1),
    }

    def rows(results: Results) -> Rows:
        samples = results.select(case, None, x)
        keys = [key for key in columns if any(each.get(key, 0) >= 1e-4 for each in samples)]
        if all(
            each.get("controller_us", 0) < each["switch_us"] / 10 for each in samples if "switch_us" in each
        ):
            keys = [key for key in keys if key != "controller_us"]
        points = list(dict.fromkeys((each["subject"], each["x"]) for each in samples))
        several = len({at for _, at in points}) > 1
        return [["", *(columns[key][0] for key in keys)]] + [
            [f"{subject}, {at}" if several else subject]
            + [_shown(results.figure(key, case, subject, at), columns[key][1]) for key in keys]
            for subject, at in points
        ]

    return rows


def _columns(case: str, title: str, **columns: str) -> Callable[[Results], Rows]:
    """A row for each subject and x, and a column for each of those figures."""

    def rows(results: Results) -> Rows:
        return [["", title, *columns.values()]] + [
            [subject, _label(x), *(_shown(results.figure(key, case, subject, x)) for key in columns)]
            for subject in results.subjects(case)
            for x in results.xs(case, subject)
        ]

    return rows


def _beside(case: str, unit: str, scale: float, *peers: str, x: Any = None) -> Callable[[Results], Rows]:
    """A row for each subject, with its work for each CPU second as a ratio to each peer's."""

    def ratio(results: Results, subject: str, peer: str) -> str:
        found = targets.quotient(*(results.values("per_cpu", case, each, x) for each in (subject, peer)))
        if found is None or subject == peer:
            return ""
        return f"{digits(found[0])}x" + (f" ±{found[1]:.0%}" if found[1] else "")

    def rows(results: Results) -> Rows:
        header = [
            "",
            f"{unit} a second",
            "For each CPU second",
            *(f"The same, against {peer}" for peer in peers),
        ]
        return [header] + [
            [
                subject,
                *(_shown(results.figure(key, case, subject, x), scale) for key in ("rate", "per_cpu")),
                *(ratio(results, subject, peer) for peer in peers),
            ]
            for subject in results.subjects(case)
            if results.values("per_cpu", case, subject, x)
        ]

    return rows


def _scale(results: Results) -> Rows:
    rows = [["", "", "As above", "Ten times that", "Ratio"]]
    for subject in results.subjects("scale-10"):
        for x in results.xs("scale-10", subject):
            key, name = (
                ("megabytes", "more memory at the peak, MB") if x == "memory" else ("seconds", f"{x}, s")
            )
            one, ten = (results.figure(key, f"scale-{times}", subject, x) for times in (1, 10))
            if one and ten:
                rows.append([subject, name, _shown(one), _shown(ten), f"{ten.value / one.value:.1f}"])
    return rows


def _checks(results: Results) -> Rows:
    header = ["Firewall", "Traffic", "Measured, kpps", "One CPU", "Two resources", "Without the gauge"]
    unscaled = validation.without_gauge(results)
    return [[*header, "Bottleneck"]] + [
        [
            firewall,
            each.name + (" + flood" if each.flood else ""),
            _shown(each.measured, 1e-3),
            f"{each.paper_error:+.1%}",
            f"{each.error:+.1%}" + (f" ±{each.error_noise:.1%}" if each.measured.repeats > 1 else ""),
            f"{blind.error:+.1%}",
            each.bottleneck,
        ]
        for firewall in FIREWALLS
        for each, blind in zip(
            validation.checks(results, firewall), validation.checks(unscaled, firewall), strict=True
        )
    ]


def _code(text: str) -> str:
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"`{text}`" if fence == "`" else f"{fence} {text} {fence}"


def _machine(results: Results) -> str:
    fresh = [each["load"] for each in results.samples if not results.is_kept(each["experiment"])]
    about, loads = results.about, Figure.of(fresh or [0])
    commands = ", then ".join(map(_code, about["commands"]))
    seconds = sum(results.seconds.values())
    took = f"{seconds:.0f} seconds" if seconds < 120 else f"{seconds / 60:.0f} minutes"
    used = " ".join({"bmv2" if each["case"] == profile.CASE else each["subject"] for each in results.samples})
    tools = (each for each in ("BMv2", "iptables", "nftables") if each.lower() in used)
    *versions, last = (f"{each} {about[each.lower()]}" for each in ("Linux", "Python", *tools))
    return _paragraph(
        f"{commands} took {took} on {about['cpus']} {'virtual ' * about['virtual']}cores",
        f"({about['cpu']}), with {', '.join(versions)} and {last}. The load average, which counts the",
        f"benchmark itself, had a median of {loads.value:.1f} and a peak of {loads.high:.1f}.",
        *results.notes,
    )


def _headroom(results: Results) -> str:
    searched = [each for each in results.samples if "tester_limited" in each and each["subject"] != "cable"]
    cable = results.figure("lossless", "unfiltered", "cable")
    if not searched or cable is None or not cable.value:
        return ""
    fastest = max(searched, key=lambda each: each["lossless"])
    limited = [each["subject"] for each in searched if each["tester_limited"]]
    names = f" ({', '.join(sorted(set(limited)))})" if limited else ""
    return _paragraph(
        f"The fastest single result ({fastest['subject']}) is {fastest['lossless'] / cable.value:.0%} of the",
        f"cable's. The tester fell behind its schedule in the deciding trial of {len(limited)} of",
        f"{len(searched)} searches{names}.",
    )


def _sizing_source(results: Results) -> str:
    notes = (each.removeprefix("sizing: ") for each in results.notes if each.startswith("sizing: "))
    return _paragraph(*notes, "This is the calibration:") if results.select("fit") else ""


def _paragraph(*parts: str) -> str:
    return textwrap.fill(" ".join(parts), 110, break_on_hyphens=False) + "\n"


_MEMORY = {"switch_mb": "Switch, MB", "controller_mb": "Controller, MB"}
_TABLES: dict[str, Callable[[Results], Rows]] = {
    "targets": targets.rows,
    "nat-flows": _beside("nat-flows", "Thousand packets", 1e-3, "masquerade"),
    "nat-stream": _beside("nat-stream", "MB", 1e-6, "masquerade"),
    "nat-new": _beside("nat", "Thousand flows", 1e-3, "masquerade", x="new"),
    "classbench": _beside("classbench", "Thousand packets", 1e-3, "nftables", "nftables-set"),
    "unfiltered": _detail("unfiltered"),
    "rules": _grid("rules", "lossless", "Rules (kpps)", 1e-3),
    "many-rules": _detail("rules", 10_000),
    "changes": _grid("changes", "seconds", "Seconds"),
    "small-changes": _grid("small-changes", "seconds", "Milliseconds", 1e3),
    "scale": _scale,
    "established": _detail("states", 20_000),
    "idle": _grid("idle", "lossless", "Idle sessions (kpps)", 1e-3),
    "memory": _grid("memory", "megabytes", "Idle sessions (peak MB)"),
    "burst": _detail("burst"),
    "nat": _detail("nat"),
    "endurance": _columns("endurance", "Flows so far", **_MEMORY, sessions="Sessions", loss="Share lost"),
    "capacity": _columns("capacity", "States", **_MEMORY, bytes_each="Bytes a state"),
    "listing": _columns(
        "listing",
        "Command",
        sessions="Sessions",
        cpu="Controller and p4pfctl, CPU s",
        switch_cpu="Switch, CPU s",
        seconds="Wall time, s",
    ),
    "packet-types": _grid("fit", "rate", "Calibration (kpps)", 1e-3),
    "controls": profile.rows,
    "stages": _grid("stages", "switch_us", "Work (µs a packet)"),
    "profile": _grid("profile", "share", "Part (% of samples)", 100),
    "sizing": _checks,
}
_TEXTS = {"machine": _machine, "headroom": _headroom, "sizing-source": _sizing_source}


def _section(name: str, results: Results) -> str:
    return (_TEXTS[name](results) if name in _TEXTS else table(_TABLES[name](results))).rstrip()


def _draw(results: Results, folder: Path) -> list[Path]:
    if find_spec("matplotlib") is None:
        print("No plots: they need matplotlib (pip install 'p4pf[bench]').", file=sys.stderr)
        return []
    from p4pf.bench import plots

    return plots.draw(results, folder)


def _filled(block: str, results: Results, drawn: set[str]) -> str | None:
    """What the run has for a block of the template, which may be nothing. None for prose."""
    if place := _PLACE.fullmatch(block):
        return _section(place[1], results)
    if plot := _PLOT.fullmatch(block):
        return block if plot[1] in drawn else ""
    return None


def _blocks(results: Results, drawn: set[str]) -> Iterator[str]:
    headings: list[list[str]] = []  # by level: what is not yet shown of each, and of the prose right under it
    prose: list[str] = []  # that waits for a table or a plot
    after_place = False
    for block in _TEMPLATE.read_text().strip().split("\n\n"):
        filled = _filled(block, results, drawn)
        if after_place and filled is None:
            prose = []
        after_place = filled is not None
        if filled:
            yield from chain(*headings, prose, [filled])
            headings, prose = [[] for _ in headings], []
        elif level := len(block) - len(block.lstrip("#")):
            if prose:
                headings[-1] += prose
            headings, prose = [*headings[: level - 1], [block]], []
        elif filled is None:
            prose.append(block)


def write_report(results: Results, folder: Path) -> None:
    drawn = {path.name for path in _draw(results, folder)}
    report = folder / "report.md"
    _, heading, by_hand = (report.read_text() if report.exists() else "").partition("\n## Other measurements")
    report.write_text("\n\n".join(_blocks(results, drawn)) + "\n" + heading + by_hand)
