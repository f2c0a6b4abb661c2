"""A replay's result for people to read."""

from __future__ import annotations

import heapq
from collections.abc import Iterator, Sequence

from p4pf.replay import report
from p4pf.replay.job import Result
from p4pf.replay.notes import Note
from p4pf.replay.report import Json
from p4pf.replay.tally import FlowCount


def lines(result: Result, most_flows: int | None) -> Iterator[str]:
    summary = report.summary(result)
    yield from _totals(summary)
    yield from _rules(summary["rules"])
    yield from _flows(result.tally.flows, most_flows)
    remarks = [f"{note.value}: {result.notes[note]}" for note in Note if result.notes[note]]
    if midstream := summary["flow_counts"]["midstream"]:
        remarks.append(f"TCP flows whose SYN is not in the captures (midstream): {midstream}")
    if remarks:
        yield from ("", *remarks)


def _totals(summary: Json) -> Iterator[str]:
    reasons = ", ".join(f"{reason} {count}" for reason, count in summary["reasons"].items())
    because = f" ({reasons})" if reasons else ""
    yield f"Packets: {summary['passed']} passed, {summary['blocked']} blocked{because}"
    flows = summary["flow_counts"]
    mixed = f", {flows['mixed']} partly blocked" if flows["mixed"] else ""
    changed = f"; {flows['changed']} not as in the captures" if flows["changed"] else ""
    yield f"Flows:   {flows['pass']} passed, {flows['block']} blocked{mixed}{changed}"


def _table(head: Sequence[str], rows: Sequence[Sequence[str | int]]) -> Iterator[str]:
    if not rows:
        return
    widths = [max(len(str(row[column])) for row in (head, *rows)) for column in range(len(head))]
    aligns = [">" if isinstance(cell, int) else "<" for cell in rows[0]]
    yield ""
    for row in (head, *rows):
        cells = (f"{cell:{align}{width}}" for cell, align, width in zip(row, aligns, widths, strict=True))
        yield "  ".join(cells).rstrip()


def _rules(rules: Sequence[Json]) -> Iterator[str]:
    columns = ("flows", "packets", "blocked", "bytes", "source", "text")
    used = [[rule[column] for column in columns] for rule in rules if rule["packets"]]
    yield from _table(("Flows", "Packets", "Blocked", "Bytes", "Source", "Rule"), used)
    if used and len(used) < len(rules):
        yield f"Rules that counted no packet: {len(rules) - len(used)}"


def _interest(count: FlowCount) -> tuple[bool, bool, int]:
    return count.change is None, not count.blocked, -(count.passed + count.blocked)


def _flows(flows: Sequence[FlowCount], most: int | None) -> Iterator[str]:
    chosen = heapq.nsmallest(len(flows) if most is None else most, flows, _interest)
    rows = [_flow_row(report.flow(count)) for count in chosen]
    yield from _table(("Verdict", "Passed", "Blocked", "Path", "Flow", "Why"), rows)
    if len(chosen) < len(flows):
        yield f"Flows not listed: {len(flows) - len(chosen)} (see --flows all)"


def _end(address: str, port: int | None) -> str:
    if port is None:
        return address
    return f"{address}[{port}]" if ":" in address else f"{address}:{port}"


def _flow_row(flow: Json) -> tuple[str | int, ...]:
    after = flow["translated"] or flow
    ends = []
    for address, port in (("src", "sport"), ("dst", "dport")):
        old, new = _end(flow[address], flow[port]), _end(after[address], after[port])
        ends.append(old if old == new else f"{old} ({new})")
    rules = [flow["blocked_by"]] if flow["blocked_by"] else filter(None, (flow["rule_in"], flow["rule_out"]))
    why = list(dict.fromkeys(rule["source"] for rule in rules))
    why += [reason for reason in flow["reasons"] if reason != "match"]
    why += filter(None, ("midstream" * flow["midstream"], flow["change"]))
    path = " > ".join(filter(None, (flow["in"], flow["out"])))
    described = f"{flow['proto']} {' -> '.join(ends)}"
    return flow["verdict"], flow["passed"], flow["blocked"], path, described, ", ".join(why)
