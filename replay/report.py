"""A replay's result as JSON values."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterator
from typing import Any

from p4pf.compiler.evaluator import DEFAULT_RULE, Configuration, RuleList, RuleRef
from p4pf.compiler.evaluator.flow import Flow
from p4pf.compiler.names import protocol_name
from p4pf.compiler.printing import format_rule
from p4pf.compiler.protocols import TCP, UDP
from p4pf.compiler.topology import to_address
from p4pf.p4src.generated.layout import Reason
from p4pf.replay.job import Result
from p4pf.replay.notes import Note
from p4pf.replay.tally import FlowCount, RuleCount

FORMAT = 1

Json = dict[str, Any]


def summary(result: Result) -> Json:
    """Everything but the flows, of which there may be too many to hold twice."""
    tally = result.tally
    verdicts = Counter(count.verdict for count in tally.flows)
    return {
        "format": FORMAT,
        "captures": [
            {"file": capture.name, "on": on and on.name, "frames": capture.frames, "cut": capture.cut}
            for capture, on, _ in result.sources
        ],
        "packets": tally.passed + tally.reasons.total(),
        "passed": tally.passed,
        "blocked": tally.reasons.total(),
        "reasons": _reasons(tally.reasons),
        "logged": result.logged,
        "flow_counts": {
            **{verdict: verdicts[verdict] for verdict in ("pass", "block", "mixed")},
            "midstream": sum(count.midstream for count in tally.flows),
            "changed": sum(count.change is not None for count in tally.flows),
        },
        "notes": {note.name.lower(): result.notes[note] for note in Note},
        "rules": [_rule(result.config, ref, tally.rules.get(ref, RuleCount())) for ref in _listed(result)],
    }


def json_lines(result: Result) -> Iterator[str]:
    """One JSON object, with a line for each flow."""
    yield json.dumps(summary(result), indent=2).removesuffix("\n}") + ',\n  "flows": ['
    flows = result.tally.flows
    for count in flows:
        yield f"    {json.dumps(flow(count))}{'' if count is flows[-1] else ','}"
    yield "  ]\n}"


def _reasons(reasons: Counter[Reason]) -> dict[str, int]:
    return {reason.label: count for reason, count in reasons.most_common()}


def _listed(result: Result) -> list[RuleRef]:
    """Every rule that can count packets."""
    refs = [ref for ref in result.config.refs() if ref.rule.anchor is None and ref.list is not RuleList.SCRUB]
    return list(dict.fromkeys([*refs, *result.tally.rules]))


def _rule(config: Configuration, ref: RuleRef, count: RuleCount) -> Json:
    default = ref is DEFAULT_RULE
    return _named(ref) | {
        "text": "no rule matched: pass"
        if default
        else format_rule(ref.rule, config.anchors[ref.path].dialect),
        "label": ref.rule.label,
        "flows": count.flows,
        "packets": count.packets,
        "bytes": count.octets,
        "blocked": count.blocked,
    }


def _ends(flow: Flow) -> Json:
    ports = flow.proto in (TCP, UDP)
    return {
        "src": str(to_address(flow.family, flow.src)),
        "sport": flow.sport if ports else None,
        "dst": str(to_address(flow.family, flow.dst)),
        "dport": flow.dport if ports else None,
    }


def _named(ref: RuleRef) -> Json:
    if ref is DEFAULT_RULE:
        return {"source": "default", "anchor": ref.path, "number": None}
    return {"source": str(ref.rule.position), "anchor": ref.path, "number": ref.number}


def flow(count: FlowCount) -> Json:
    translated = count.leaves_as if count.leaves_as != count.flow else None
    return {
        "verdict": count.verdict,
        "proto": protocol_name(count.flow.proto),
        **_ends(count.flow),
        "translated": translated and _ends(translated),
        "in": count.came,
        "out": count.went,
        "rule_in": count.inbound and _named(count.inbound),
        "rule_out": count.outbound and _named(count.outbound),
        "blocked_by": count.blocked_by and _named(count.blocked_by),
        "passed": count.passed,
        "blocked": count.blocked,
        "reasons": _reasons(count.reasons or Counter()),
        "bytes": count.octets,
        "first": count.first / 1e9,
        "last": count.last / 1e9,
        "midstream": count.midstream,
        "change": count.change and count.change.value,
    }
