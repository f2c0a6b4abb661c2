"""A packet's journey as JSON values, and as lines to read."""

from collections.abc import Iterable, Iterator
from typing import Any

from p4pf.compiler.addresses import Family, format_ip
from p4pf.compiler.analysis.journey import EtherSide, Journey, Side
from p4pf.compiler.analysis.probes import format_mac, interface_name
from p4pf.compiler.analysis.treatment import YES, Aspect
from p4pf.compiler.evaluator import DEFAULT_RULE, Configuration, Descriptor, RuleRef
from p4pf.compiler.network import LOCAL
from p4pf.compiler.printing import format_rule
from p4pf.compiler.protocols import TCP, UDP
from p4pf.compiler.rules import Direction
from p4pf.p4src.generated.layout import FlowKind

Json = dict[str, Any]
_DIRECTIONS = {Direction.IN: "inbound", Direction.OUT: "outbound"}


def journey_json(journey: Journey, configuration: Configuration) -> Json:
    route: Json | None = None
    if journey.exit is not None:
        gateway = None if journey.exit.gateway is None else format_ip(journey.family, journey.exit.gateway)
        name = interface_name(configuration.network, journey.exit.interface)
        route = {"interface": name, "gateway": gateway, "local": journey.exit == LOCAL}
        route |= {"bridged": journey.bridged, "rtable": journey.rtable}
    return {
        "passes": [_side_json(side, configuration) for side in journey.sides],
        "ether": [_ether_json(side, configuration) for side in journey.frames],
        "route": route,
        "treatment": {aspect.value: text for aspect, text in journey.treatment.items()},
        "cause": journey.cause,
    }


def _side_json(side: Side, configuration: Configuration) -> Json:
    outcome = side.outcome
    translated = {"before": _ends(side.packet), "after": _ends(outcome.packet)}
    return {
        "direction": _DIRECTIONS[side.packet.direction],
        "interface": interface_name(configuration.network, side.packet.interface),
        "skipped": side.skipped,
        "matched": [rule_json(ref, configuration) for ref in filter(None, (side.scrub, *outcome.trail))],
        "applied": [rule_json(ref, configuration) for ref in filter(None, (side.scrub, *outcome.matches))],
        "winner": None if outcome.rule is DEFAULT_RULE else rule_json(outcome.rule, configuration),
        "bypassed": any(ref.rule.nat_pass for ref in outcome.matches),
        "verdict": "pass" if outcome.passes else "block",
        "state": outcome.creates_state,
        "tag": configuration.registry.tag_name(outcome.policy.tag),
        "translation": translated if outcome.nat or outcome.rdr else None,
        "visited": outcome.visited,
    }


def _ether_json(side: EtherSide, configuration: Configuration) -> Json:
    outcome = side.outcome
    return {
        "direction": _DIRECTIONS[side.direction],
        "interface": interface_name(configuration.network, side.interface),
        "from": format_mac(side.frame.src_mac),
        "to": format_mac(side.frame.dst_mac),
        "matched": [rule_json(ref, configuration) for ref in outcome.trail],
        "winner": outcome.rule and rule_json(outcome.rule, configuration),
        "verdict": "pass" if outcome.passes else "block",
        "tag": configuration.registry.tag_name(outcome.tag),
    }


def rule_json(ref: RuleRef, configuration: Configuration) -> Json:
    # An example of `diff` may suppose a rule in an anchor that the files leave empty.
    anchor = configuration.anchors.get(ref.path, configuration.main)
    position, text = ref.rule.position, format_rule(ref.rule, anchor.dialect)
    return {
        "file": position.file,
        "line": position.line,
        "anchor": ref.path,
        "number": ref.number,
        "text": text,
    }


def _ends(packet: Descriptor) -> str:
    ports = packet.proto in (TCP, UDP) and packet.kind != FlowKind.FRAGMENT
    return " to ".join(
        format_ip(Family(packet.family), address) + (f" port {port}" if ports else "")
        for address, port in ((packet.src, packet.sport), (packet.dst, packet.dport))
    )


def _where(rule: Json) -> str:
    return f"{rule['file']}:{rule['line']}"


def _no_winner(side: Json) -> str:
    if side.get("skipped"):
        return "not filtered: `set skip`"
    return (
        "the filter rules are skipped"
        if side.get("bypassed")
        else "no rule decides, and the default is to pass"
    )


def trace_lines(journey: Json) -> Iterator[str]:
    """Everything that happened."""
    width = max((len(_where(rule)) for side in _sides(journey) for rule in side["matched"]), default=0)
    for side in _sides(journey, ["inbound"]):
        yield from _side_lines(side, width)
    if journey["route"]:
        yield _route_line(journey["route"])
    for side in _sides(journey, ["outbound"]):
        yield from _side_lines(side, width)
    yield f"result: {verdict_text(journey)}"
    for name, text in journey["treatment"].items():
        if name != Aspect.VERDICT:
            yield f"  {name}" if text == YES else f"  {name}: {text}"


def _sides(journey: Json, directions: Iterable[str] = ("inbound", "outbound")) -> Iterator[Json]:
    """The passes of both kinds of rule, in the packet's order."""
    for direction in directions:
        kinds = ("ether", "passes") if direction == "inbound" else ("passes", "ether")
        yield from (side for kind in kinds for side in journey[kind] if side["direction"] == direction)


def _route_line(route: Json) -> str:
    if route["bridged"]:
        return f"route: none, the frame crosses {route['interface']}"
    way = f"by way of {route['gateway']}" if route["gateway"] else "directly"
    where = "to the firewall itself" if route["local"] else f"out of {route['interface']}, {way}"
    return "route" + f" in table {route['rtable']}" * bool(route["rtable"]) + f": {where}"


def _side_lines(side: Json, width: int) -> Iterator[str]:
    heading = f"{side['direction']} on {side['interface']}"
    if "from" in side:
        yield f"ether {heading}, from {side['from']} to {side['to']}: {side['verdict']}"
    else:
        yield f"{heading}: {side['verdict']}" + (", with state" * side["state"])
    for rule in side["matched"]:
        role = (
            "wins" if rule == side["winner"] else "applies" if rule in side.get("applied", ()) else "matches"
        )
        yield f"  {role:7}  {_where(rule):{width}}  {rule['text']}"
    if side["winner"] is None:
        yield f"  {_no_winner(side)}"
    if side["tag"]:
        yield f"  tag: {side['tag']}"
    if side.get("translation"):
        yield f"  translation: {side['translation']['before']} becomes {side['translation']['after']}"


def deciding_lines(journey: Json) -> Iterator[str]:
    """Only the rules that had an effect."""
    for side in _sides(journey):
        heading = f"{side['direction'].removesuffix('bound')} on {side['interface']}:"
        for rule in side["matched"] if "from" in side else filter(None, (*side["applied"], side["winner"])):
            yield f"{heading} {_where(rule)}: {rule['text']}"
        if side["winner"] is None and "from" not in side:
            yield f"{heading} {_no_winner(side)}"


def verdict_text(journey: Json) -> str:
    return str(journey["treatment"][Aspect.VERDICT]) + (f" ({journey['cause']})" if journey["cause"] else "")
