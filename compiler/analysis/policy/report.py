"""Verdicts as JSON values, and from those as lines to read and as JUnit XML."""

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from xml.etree import ElementTree

from p4pf.compiler.addresses import Special, format_ip
from p4pf.compiler.analysis.account import Json, deciding_lines, journey_json, rule_json, verdict_text
from p4pf.compiler.analysis.compare import Ignore
from p4pf.compiler.analysis.journey import Journey
from p4pf.compiler.analysis.policy.doubts import STAYS
from p4pf.compiler.analysis.policy.proof import Refutation, Result, Verdict
from p4pf.compiler.analysis.policy.reader import Claim, Expectation
from p4pf.compiler.analysis.policy.sets import without_transport
from p4pf.compiler.analysis.probes import format_probe, interface_name
from p4pf.compiler.analysis.subject import Subject
from p4pf.compiler.analysis.treatment import COPY, Aspect
from p4pf.compiler.evaluator import DEFAULT_RULE, RuleRef
from p4pf.compiler.evaluator.effects import copies
from p4pf.compiler.protocols import TCP, UDP
from p4pf.compiler.rules import Action
from p4pf.p4src.generated.layout import IFACE_SELF, FlowKind

_IN_PIECES = "fragments show no ports, flags or ICMP type, and these are not reassembled"
_ODD = {
    Ignore.STRAYS: "strays (ICMP errors and replies, and TCP but for a SYN, that belong to no state)",
    Ignore.FRAGMENTS: "fragments that are not reassembled",
}


def verdict_json(verdict: Verdict, subject: Subject, trace: Sequence[str]) -> Json:
    """`trace` is the command that takes a packet's words."""
    expectation, doubt = verdict.expectation, None if verdict.refutations else verdict.doubt
    return {
        "file": expectation.position.file,
        "line": expectation.position.line,
        "text": expectation.text,
        "result": verdict.result,
        "refutations": [_refutation_json(each, expectation, subject, trace) for each in verdict.refutations],
        "reason": doubt and doubt.reason,
        "suggestion": doubt.suggestion if doubt else _way_out(verdict),
        "suspect": doubt and doubt.probe and format_probe(doubt.probe, subject.network),
        "notes": verdict.notes if verdict.result is Result.PROVED else [],
        "assumptions": list(dict.fromkeys(verdict.assumptions)) if verdict.result is Result.PROVED else [],
    }


def _way_out(verdict: Verdict) -> str | None:
    """For the refutations that surprise."""
    if verdict.only:
        kinds = " and ".join(_ODD[each] for each in verdict.only)
        return f"only {kinds} break it: block them, or pass --ignore {' --ignore '.join(verdict.only)}"
    expectation = verdict.expectation
    if expectation.claim is Claim.PASS and all(
        each.src.address is Special.ANY for each in expectation.members
    ):
        deciders = (_decider(each.journey, Claim.PASS) for each in verdict.refutations)
        rules = (each.rule for each in deciders if each and each.rule.action is Action.BLOCK)
        if any(each.src.address is not Special.ANY for each in rules):
            return "the set has every source; if these are meant to be blocked, leave them out with `from`"
    return None


def _refutation_json(
    found: Refutation, expectation: Expectation, subject: Subject, trace: Sequence[str]
) -> Json:
    packet, decider = format_probe(found.probe, subject.network), _decider(found.journey, expectation.claim)
    link = ["--link", interface_name(subject.network, found.link)] if found.link else []
    account = journey_json(found.journey, subject.configuration)
    fragment = found.probe.packet.kind == FlowKind.FRAGMENT
    hidden = fragment and any(without_transport(each) != each for each in expectation.members)
    return {
        "packet": packet,
        "outcome": verdict_text(account) + _end(found, subject) + f"; {_IN_PIECES}" * hidden,
        "decided_by": decider and rule_json(decider, subject.configuration),
        "trace": shlex.join([*trace, *link, *packet.split()]),
        **account,
    }


def _decider(journey: Journey, claim: Claim) -> RuleRef | None:
    """The rule that blocks or misdirects the packet, or else that lets it in or, for `never out`, out."""
    outcomes = [side.outcome for side in journey.sides]
    ranked = [each.rule for each in outcomes if not each.passes]
    ranked += [each.outcome.rule for each in journey.frames if each.outcome.rule and not each.outcome.passes]
    ranked += [each.rule for each in outcomes if claim is Claim.NEVER_OUT and copies(each.rule.rule)]
    if journey.cause:
        return next(iter(ranked), None)
    if claim is Claim.PASS:
        ranked += [each.rdr for each in reversed(outcomes) if each.rdr]
    for outcome in reversed(outcomes) if claim is Claim.NEVER_OUT else outcomes:
        ranked += [outcome.rule, *(each for each in outcome.matches if each.rule.nat_pass)]
    return next((each for each in ranked if each is not DEFAULT_RULE), None)


def _end(found: Refutation, subject: Subject) -> str:
    journey, end = found.journey, found.journey.end
    if end is None:
        return ""
    way = "" if end.interface == IFACE_SELF else f" out of {interface_name(subject.network, end.interface)}"
    source = journey.treatment.get(Aspect.SOURCE) or format_ip(journey.family, end.src)
    target = journey.treatment.get(Aspect.DESTINATION) or format_ip(journey.family, end.dst)
    has_port = end.proto in (TCP, UDP) and end.kind != FlowKind.FRAGMENT
    copied = (journey.treatment[each] for each in COPY.values() if each in journey.treatment)
    also = "".join(f", with a copy {each}" for each in copied)
    return f"{way}, from {source} to {target}" + f" port {end.dport}" * has_port + also


def overall(verdicts: Sequence[Json]) -> Result:
    results = {each["result"] for each in verdicts}
    return next((each for each in (Result.REFUTED, Result.UNDECIDED) if each in results), Result.PROVED)


def report_lines(verdicts: Sequence[Json]) -> Iterator[str]:
    for each in verdicts:
        word = "can't decide" if each["result"] is Result.UNDECIDED else each["result"]
        yield _printable(f"{each['file']}:{each['line']}: {word}: {each['text']}")
        yield from (f"    {line}" for line in _details(each))
    counts = Counter(each["result"] for each in verdicts)
    assuming = sum(bool(each["assumptions"]) for each in verdicts)
    remarks = {Result.PROVED: f" ({assuming} with assumptions)" * bool(assuming)}
    yield ", ".join(f"{counts[each]} {each}{remarks.get(each, '')}" for each in Result if counts[each])


def _details(verdict: Json) -> Iterator[str]:
    for each in verdict["refutations"]:
        rule = each["decided_by"]
        yield f"packet: {each['packet']}"
        yield f"is {each['outcome']}"
        yield f"decided by {rule['file']}:{rule['line']}" if rule else "decided by no rule"
        yield from (f"  {line}" for line in deciding_lines(each))
        yield each["trace"]
    yield from filter(None, (verdict["reason"], verdict["suspect"] and f"packet: {verdict['suspect']}"))
    yield from filter(None, [verdict["suggestion"]])
    yield from (f"assuming that {each}" for each in _gathered(verdict["assumptions"]))
    yield from (f"note: {note}" for note in verdict["notes"])


def _gathered(assumptions: Sequence[str]) -> list[str]:
    """With the tables and anchors on one line."""
    names = [each.removesuffix(STAYS) for each in assumptions if each.endswith(STAYS)]
    if len(names) < 2:
        return list(assumptions)
    rest = (each for each in assumptions if not each.endswith(STAYS))
    return [f"{', '.join(names[:-1])} and {names[-1]} stay as loaded", *rest]


def junit(policy: str, verdicts: Sequence[Json], error: str | None = None) -> bytes:
    """What is undecided is an error: a viewer would show a skipped test as no cause for alarm."""
    root = ElementTree.Element("testsuites", name="p4pf check")
    suite = _element(root, "testsuite", name=policy)
    for each in verdicts:
        place = {"classname": policy, "file": each["file"], "line": str(each["line"])}
        case = _element(suite, "testcase", name=f"{each['file']}:{each['line']}: {each['text']}", **place)
        details = list(_details(each))
        if each["result"] is Result.REFUTED:
            first = each["refutations"][0]
            _element(
                case, "failure", details, type="refuted", message=f"{first['packet']} is {first['outcome']}"
            )
        elif each["result"] is Result.UNDECIDED:
            _element(case, "error", details, type="undecided", message=each["reason"])
        elif details:
            _element(case, "system-out", details)
    if error is not None:
        case, lines = _element(suite, "testcase", name=policy, classname=policy), error.split("\n")
        _element(case, "error", lines, type="error", message=lines[0])
    counts = {"tests": "testcase", "failures": "*/failure", "errors": "*/error"}
    for element in (root, suite):
        element.attrib |= {name: str(len(suite.findall(path))) for name, path in counts.items()}
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)) + b"\n"


def _element(
    parent: ElementTree.Element, tag: str, lines: Sequence[str] = (), **values: str
) -> ElementTree.Element:
    element = ElementTree.SubElement(parent, tag, {name: _printable(text) for name, text in values.items()})
    element.text = "\n".join(map(_printable, lines)) or None
    return element


def _printable(text: str) -> str:
    """XML has no way to write most control characters, nor a byte of a name that is not UTF-8."""
    return "".join(each if each.isprintable() else "\ufffd" for each in text)
