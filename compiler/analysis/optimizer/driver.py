"""Drop, fold, reorder, and prove."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from p4pf.compiler.analysis.compare import Comparison, Result, compare
from p4pf.compiler.analysis.optimizer.folding import fold
from p4pf.compiler.analysis.optimizer.layout import pieces, spliced
from p4pf.compiler.analysis.optimizer.ordering import reorderings
from p4pf.compiler.analysis.optimizer.workload import Workload
from p4pf.compiler.analysis.subject import Subject
from p4pf.compiler.analysis.survey import Survey
from p4pf.compiler.evaluator import RuleRef

_LEAST_GAIN = 0.02
"""A new order must save this share of the visits to be worth its loss in familiarity."""


@dataclass(frozen=True)
class Optimized:
    text: str | None
    """None unless `proof` found it the same."""
    proof: Comparison
    changes: list[str]
    rules: tuple[int, int]
    visited: tuple[float, float]
    """Like `rules`: before and after."""


def optimize(subject: Subject, counters: Mapping[RuleRef, int] | None = None) -> Optimized:
    """Raises MemoryError if the decision diagrams grow too large."""
    workload = Workload(subject, counters)
    current = subject if subject.text.endswith("\n") else subject.rewritten(subject.text + "\n")
    text, changes = _drop(current)
    current = current.rewritten(text)
    for end in ("src", "dst"):
        text, remarks = fold(current, end)
        if remarks:
            current, changes = current.rewritten(text), changes + remarks

    unsorted = fewest = workload.visited(current)
    for text in set(reorderings(current, workload.load(current) if counters else {})) - {current.text}:
        candidate = current.rewritten(text)
        visited = workload.visited(candidate)
        if (visited, text) < (fewest, current.text) and visited < unsorted * (1 - _LEAST_GAIN):
            current, fewest = candidate, visited
    if fewest < unsorted:
        changes.append("put busy rules first" if counters else "sorted rules for longer skip steps")

    proof = compare(subject, current, limit=1)
    before, after = (sum(1 for _ in each.configuration.refs()) for each in (subject, current))
    proved = current.text if proof.result is Result.SAME else None
    return Optimized(proved, proof, changes, (before, after), (workload.visited(subject), fewest))


def _drop(subject: Subject) -> tuple[str, list[str]]:
    survey = Survey(subject)
    left = Counter(ref.path for ref in subject.configuration.refs())
    dropped = []
    for piece in sorted(pieces(subject), key=lambda each: any(map(survey.wins, each.rules))):
        path = piece.rules[0].path
        # An anchor with no rules would be an invitation to load some.
        last = path and left[path] == len(piece.rules)
        if not last and survey.judges(piece.rules) and survey.leave_out(piece.rules) is not None:
            left[path] -= len(piece.rules)
            dropped.append(piece)
    dropped.sort(key=lambda each: each.start)
    remarks = [
        f"dropped {each.rules[0].rule.position}, which "
        + ("is redundant" if any(map(survey.wins, each.rules)) else "never wins")
        for each in dropped
    ]
    return spliced(subject.text, ((each.start, each.end, "") for each in dropped)), remarks
