"""A first policy for a rule set: what most gateways should do, as far as these rules are proved to."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from p4pf.compiler.addresses import Operator, format_ip
from p4pf.compiler.analysis.journey import follow_on_wire
from p4pf.compiler.analysis.policy.proof import Prover, Result, Verdict
from p4pf.compiler.analysis.policy.reader import read_policy
from p4pf.compiler.analysis.probes import format_probe, parse_probe
from p4pf.compiler.analysis.subject import Subject
from p4pf.compiler.diagnostics import ConfigError
from p4pf.compiler.network import Interface
from p4pf.compiler.protocols import TCP, UDP
from p4pf.compiler.rules import Action, Direction
from p4pf.compiler.spans import complement, points

_HEADER = """\
# A starter from `p4pf init`, for `p4pf check`. It says what the rules do today: keep what you
# mean them to do, and add the rest. What is undecided may be proved with --as-loaded."""
_REMOTES = ("203.0.113.7", "8.8.8.8")
"""Hosts on the Internet. Many rule sets block the first, which is kept for documentation."""
_PROTOCOLS = {TCP: "tcp", UDP: "udp"}
_MOST_LINKS, _MOST_SERVICES = 8, 20

_NARROWER = (("", ""), ("proto { tcp udp } ", ""), ("proto tcp ", " flags S/SA"))
"""Words for before and after the addresses."""


class Topic(NamedTuple):
    heading: str
    expectations: list[list[str]]
    """The wordings of each, the strongest first."""
    usual: bool = True
    """If not, one that is not proved is not worth a comment."""


def starter_policy(subject: Subject) -> str:
    """What is not proved stands as a comment, with the reason."""
    topics = list(_topics(subject))
    verdicts = _verdicts(subject, [text for each in topics for group in each.expectations for text in group])
    lines = [_HEADER]
    for heading, group, usual in topics:
        found = [line for wordings in group for line in _lines(subject, wordings, verdicts)]
        found = [line for line in found if usual or not line.startswith("#")]
        lines += ["", f"# {heading}", *found] if found else []
    return "\n".join(lines) + "\n"


def _verdicts(subject: Subject, wordings: Sequence[str]) -> dict[str, Verdict]:
    """Without those that can't be said of this network, such as by a name that is one of pf's words."""
    try:
        policy = read_policy("".join(f"expect {each}\n" for each in wordings), "policy", subject)
    except ConfigError as error:
        refused = {each.position.line for each in error.diagnostics}
        rest = [each for number, each in enumerate(wordings, 1) if number not in refused]
        return _verdicts(subject, rest) if 0 < len(rest) < len(wordings) else {}
    prover = Prover(policy)
    empty = prover.empty_sets()
    verdicts = prover.verdicts([each for each in policy.expectations if each not in empty])
    return {each.expectation.text.removeprefix("expect "): each for each in verdicts}


def _lines(subject: Subject, wordings: Sequence[str], verdicts: dict[str, Verdict]) -> list[str]:
    ranks = [Result.PROVED, Result.UNDECIDED, Result.REFUTED]
    judged = [verdicts[each] for each in wordings if each in verdicts]
    if (best := min(judged, key=lambda each: ranks.index(each.result), default=None)) is None:
        return []
    if best.refutations:
        why = f"Refuted by: {format_probe(best.refutations[0].probe, subject.network)}"
    elif best.doubt:
        why = f"Undecided: {best.doubt.reason}"
    else:
        return [best.expectation.text]
    # A file's name may hold anything, and a comment that ends in a backslash swallows the next line.
    return [f"# {''.join(filter(str.isprintable, why))}.", f"#{best.expectation.text}"]


def _topics(subject: Subject) -> Iterator[Topic]:
    links = list(subject.network.links.values())
    outside = [each for each in links if "egress" in each.groups][:_MOST_LINKS]
    inside = [each for each in links if each not in outside and each.select("network")][:_MOST_LINKS]
    pairs = [(out.name, each.name) for out in outside for each in inside]
    yield Topic("No link may claim to be the firewall's loopback.", [["block from 127.0.0.0/8"]])
    yield Topic("The outside can't reach the inside.", [_kept_out(*pair) for pair in pairs])
    for link in outside:
        yield Topic(f"What the firewall offers on {link.name}.", list(_services(subject, link)))
    yield Topic("The inside can reach the web.", [_browsing(each.name) for each in inside])
    apart = itertools.permutations((each.name for each in inside), 2)
    yield Topic("The inside networks are kept apart.", [_kept_out(*pair) for pair in apart], usual=False)
    leaks = (
        [f"never out on {out} inet {only}from {each}:network{opening}" for only, opening in _NARROWER]
        for out, each in pairs
    )
    yield Topic("Inside addresses don't leak.", list(leaks))


def _kept_out(link: str, other: str) -> list[str]:
    return [f"block on {link} {only}to {other}:network{opening}" for only, opening in _NARROWER]


def _browsing(link: str) -> list[str]:
    start = f"pass on {link} inet proto tcp from {link}:network to"
    return [
        f"{start} {remote} port {ports}" for ports in ("{ 80 443 }", "443") for remote in ("any", *_REMOTES)
    ]


def _services(subject: Subject, link: Interface) -> Iterator[list[str]]:
    """Each port that a rule names and a remote host gets through to, and then the other ports."""
    rules = (ref.rule for ref in subject.configuration.refs())
    named = {
        (rule.protocol, rule.dst.port.low)
        for rule in rules
        if rule.action is not Action.BLOCK and rule.direction is not Direction.OUT
        if rule.dst.port and rule.dst.port.operator is Operator.EQ
    }
    for number, protocol in _PROTOCOLS.items() if any(own.version == 4 for own in link.addresses) else ():
        ports = sorted(port for own, port in named if own == number)
        offered = {port: found for port in ports if (found := _offer(subject, link.name, protocol, port))}
        yield from list(offered.values())[:_MOST_SERVICES]
        rest = " ".join(f"{a}:{b}" if a < b else str(a) for a, b in complement(points(offered), 16))
        closed = (
            f"block on {link.name} inet proto {protocol} to ({link.name})"
            + f" port {{ {rest} }}" * bool(offered)
        )
        yield [closed, *[f"{closed} flags S/SA"] * (number == TCP)]


def _offer(subject: Subject, link: str, protocol: str, port: int) -> list[str]:
    for remote in _REMOTES:
        probe = parse_probe(f"on {link} inet {protocol} from {remote} to {link} port {port}", subject.network)
        journey = follow_on_wire(subject.configuration, probe)
        if end := journey.end:
            moved = (end.dst, end.dport) != (probe.packet.dst, port)
            target = f" reaches {format_ip(journey.family, end.dst)} port {end.dport}" * moved
            start = f"pass on {link} inet proto {protocol} from"
            wordings = [f"{start} {each} to ({link}) port {port}" for each in ("any", remote)]
            return list(dict.fromkeys(each + tail for tail in (target, "") for each in wordings))
    return []
