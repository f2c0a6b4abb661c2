"""One run's samples, and the JSON file that holds them."""

import json
import os
import statistics
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from p4pf.common.errors import SetupError

VERSION = 1
_KEPT = "Not measured in this run."
Sample = dict[str, Any]
"""`case`, `subject` and `x` say what was measured, and `load` is the load average. The rest are figures."""


def digits(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


class Figure(NamedTuple):
    """The median of repeated samples. `spread` is half their range, as a share of it."""

    value: float
    low: float
    high: float
    repeats: int

    @classmethod
    def of(cls, values: list[float]) -> "Figure":
        return cls(statistics.median(values), min(values), max(values), len(values))

    @property
    def spread(self) -> float:
        return (self.high - self.low) / 2 / self.value if self.value else 0.0


@dataclass
class Results:
    about: dict[str, Any] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=dict)  # of each experiment that finished
    notes: list[str] = field(default_factory=list)  # what was skipped or failed, and why
    samples: list[Sample] = field(default_factory=list)

    @classmethod
    def read(cls, path: Path) -> "Results":
        try:
            stored = json.loads(path.read_bytes())
            if stored.pop("version") == VERSION:
                return cls(**stored)
        except (ValueError, KeyError, TypeError, AttributeError):
            pass
        raise SetupError(f"{path}: not benchmark results of version {VERSION}")

    def write(self, path: Path) -> None:
        head = json.dumps({"version": VERSION, **vars(self), "samples": []}, indent=1).removesuffix("[]\n}")
        rows = ",\n".join(json.dumps(sample, separators=(",", ":")) for sample in self.samples)
        draft = path.with_suffix(".new")
        draft.write_text(f"{head}[\n{rows}\n]}}\n")
        os.replace(draft, path)

    def forget(self, experiment: str) -> None:
        self.samples[:] = [each for each in self.samples if each["experiment"] != experiment]
        self.notes[:] = [each for each in self.notes if not each.startswith(f"{experiment}: ")]
        self.seconds.pop(experiment, None)

    def keep(self, experiment: str, earlier: "Results") -> None:
        """Takes over an earlier run's samples, with a note that says so."""
        if experiment not in earlier.seconds and not earlier.is_kept(experiment):
            raise SetupError(f"the earlier results have no finished {experiment} to keep")
        self.samples += [each for each in earlier.samples if each["experiment"] == experiment]
        self.notes += [each for each in earlier.notes if each.startswith(f"{experiment}: ")]
        if not self.is_kept(experiment):
            about = earlier.about
            self.notes.append(
                f"{experiment}: {_KEPT} Its figures are an earlier run's, of p4pf as it was then, "
                f"on the targets {' and '.join(about['switches'])} ({about['cpu']}, Linux {about['linux']})."
            )

    def is_kept(self, experiment: str) -> bool:
        return any(each.startswith(f"{experiment}: {_KEPT}") for each in self.notes)

    def select(self, case: str, subject: str | None = None, x: Any = None) -> list[Sample]:
        return [
            each
            for each in self.samples
            if each["case"] == case and subject in (None, each["subject"]) and x in (None, each["x"])
        ]

    def values(self, key: str, case: str, subject: str, x: Any = None) -> list[float]:
        return [each[key] for each in self.select(case, subject, x) if key in each]

    def figure(self, key: str, case: str, subject: str, x: Any = None) -> Figure | None:
        values = self.values(key, case, subject, x)
        return Figure.of(values) if values else None

    def subjects(self, case: str) -> list[str]:
        return list(dict.fromkeys(each["subject"] for each in self.select(case)))

    def xs(self, case: str, subject: str | None = None) -> list[Any]:
        """Numbers in rising order, names in the order measured."""
        found = list(dict.fromkeys(each["x"] for each in self.select(case, subject)))
        return found if any(isinstance(x, str) for x in found) else sorted(found)
