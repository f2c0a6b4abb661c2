"""The papers' figures, drawn from one run."""

import io
from pathlib import Path
from statistics import median
from typing import NamedTuple

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter
from PIL import Image

from p4pf.bench import profile
from p4pf.bench.results import Results
from p4pf.bench.subjects import GUARD, KINDS

_RATE, _LOSSLESS = "thousand packets/s", "lossless, thousand packets/s"
_OFFERED = "offered, thousand packets/s"
_MOST_CONTROLS = 25


class Panel(NamedTuple):
    title: str
    case: str
    key: str
    x_label: str
    y_label: str
    log_x: bool = True
    log_y: bool = True

    @property
    def scale(self) -> float:
        return {"rate": 1e-3, "lossless": 1e-3, "loss": 100}.get(self.key, 1)


def _against_load(case: str, what: str) -> list[Panel]:
    return [
        Panel(f"{what}: throughput", case, "rate", _OFFERED, _RATE),
        Panel(f"{what}: median latency", case, "p50_us", _OFFERED, "µs"),
        Panel(f"{what}: loss", case, "loss", _OFFERED, "%", log_y=False),
    ]


FIGURES = {
    "rules": [
        Panel("Stateless rules", "rules", "lossless", "rules", _LOSSLESS),
        Panel("CPU time for a packet", "rules", "switch_us", "rules", "µs"),
    ],
    "offered-rules": _against_load("offered-rules", "100 rules"),
    "offered-states": _against_load("offered-states", "20,000 states"),
    "states": [
        Panel("Established flows", "states", "lossless", "flows", _LOSSLESS),
        Panel("Idle sessions", "idle", "lossless", "idle sessions", _LOSSLESS, log_x=False),
    ],
    "frames": [
        Panel("UDP", "frames-udp", "lossless", "frame, bytes", _LOSSLESS, log_x=False),
        Panel("TCP", "frames-tcp", "lossless", "frame, bytes", _LOSSLESS, log_x=False),
    ],
    "early-accept": [
        Panel("Throughput", "early", "rate", "probability of early accept", _RATE, log_x=False),
        Panel(
            "CPU time for a packet", "early", "switch_us", "probability of early accept", "µs", log_x=False
        ),
    ],
    "skip-steps": [
        Panel("Rules in four blocks", "skip-grouped", "rate", "rules", "thousand evaluations/s"),
        Panel("No two neighbors alike", "skip-scattered", "rate", "rules", "thousand evaluations/s"),
    ],
}
_PLOTTED = [name for name in KINDS if name not in ("cable", "masquerade", GUARD)]
_COLORS = dict(zip(_PLOTTED, ("C7", "C1", "C2", "C4", "C5", "C6", "C8", "C9", "k", "C0", "C3"), strict=True))


def _curve(axes: Axes, results: Results, panel: Panel, subject: str) -> None:
    xs, values, below, above = [], [], [], []
    for x in results.xs(panel.case, subject):
        if figure := results.figure(panel.key, panel.case, subject, x):
            offered = results.figure("offered", panel.case, subject, x)
            xs.append(offered.value / 1000 if offered else x)
            values.append(figure.value * panel.scale)
            below.append((figure.value - figure.low) * panel.scale)
            above.append((figure.high - figure.value) * panel.scale)
    color = _COLORS.get(subject)
    width = 2.2 if subject.startswith("p4pf") else 1.1
    axes.errorbar(
        xs, values, [below, above], label=subject, color=color, linewidth=width, marker=".", capsize=2
    )


def _panel(axes: Axes, results: Results, panel: Panel) -> None:
    for subject in results.subjects(panel.case):
        _curve(axes, results, panel, subject)
    axes.set(title=panel.title, xlabel=panel.x_label, ylabel=panel.y_label)
    if panel.log_x:
        axes.set_xscale("log")
    if panel.log_y:
        axes.set_yscale("log")
        low, high = axes.get_ylim()
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 500 * low else (1,)))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(
            FuncFormatter(lambda value, _: f"{value / 1000:g}k" if value >= 1e4 else f"{value:g}")
        )
        axis.set_minor_formatter(NullFormatter())
    axes.grid(alpha=0.3)


def _has_points(results: Results, panel: Panel) -> bool:
    """A logarithmic axis can't be drawn without a value above zero."""
    return any(each.get(panel.key, 0) > 0 or not panel.log_y for each in results.select(panel.case))


def _controls(results: Results) -> Figure:
    """A panel for each kind of packet, and in it a bar for each control of each program."""
    keys = dict(list(profile.control_keys(results).items())[:_MOST_CONTROLS])
    programs, works = results.subjects(profile.CASE), results.xs(profile.CASE)
    height = 1.2 + len(keys) * (0.12 + 0.07 * len(programs))
    figure = Figure(figsize=(3 * len(works) + 2, height), dpi=85, layout="constrained")
    panels = figure.subplots(1, len(works), sharex=True, sharey=True, squeeze=False)[0]
    for axes, work in zip(panels, works, strict=True):
        for at, program in enumerate(programs):
            values = [median(profile.times(results, key, program, work) or [0]) for key in keys]
            thickness = 0.8 / len(programs)
            places = [row - 0.4 + at * thickness for row in range(len(keys))]
            axes.barh(places, values, thickness, align="edge", label=program)
        axes.set(title=work, xlabel="µs a packet", ylim=(len(keys) - 0.5, -0.5))
        axes.set_yticks(range(len(keys)), list(keys.values()))
        axes.grid(axis="x", alpha=0.3)
    if len(programs) > 1:
        panels[-1].legend(loc="lower right", frameon=False)
    return figure


def draw(results: Results, folder: Path) -> list[Path]:
    paths = []
    if profile.control_keys(results):
        paths.append(folder / "controls.png")
        _save(_controls(results), paths[-1])
    for name, wanted in FIGURES.items():
        if not (panels := [panel for panel in wanted if _has_points(results, panel)]):
            continue
        figure = Figure(figsize=(3.8 * len(panels) + 1.7, 3.5), dpi=85, layout="constrained")
        legend: dict[str, Artist] = {}
        for axes, panel in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels, strict=True):
            _panel(axes, results, panel)
            handles, labels = axes.get_legend_handles_labels()
            legend |= dict(zip(labels, handles, strict=True))
        figure.legend(legend.values(), legend.keys(), loc="outside right center", frameon=False)
        paths.append(folder / f"{name}.png")
        _save(figure, paths[-1])
    return paths


def _save(figure: Figure, path: Path) -> None:
    """With a palette, which makes the file a third of the size."""
    drawn = io.BytesIO()
    figure.savefig(drawn, format="png")
    Image.open(drawn).convert("RGB").quantize(96, Image.Quantize.FASTOCTREE).save(path, optimize=True)
