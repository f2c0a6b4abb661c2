"""Rules that differ only in one address become one rule with a table."""

import itertools
import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from ipaddress import ip_network

from p4pf.compiler.addresses import Address, Family, Prefix, Special, TableRef
from p4pf.compiler.analysis.optimizer.layout import Piece, Run, runs, spliced
from p4pf.compiler.analysis.overlap import members
from p4pf.compiler.analysis.subject import Subject
from p4pf.compiler.analysis.survey import has_memory
from p4pf.compiler.evaluator.anchors import pools_of
from p4pf.compiler.printing import format_rule
from p4pf.compiler.rules import Rule

FEWEST_ADDRESSES = 3
_MOST_LINES = 8
"""A folded statement is printed one rule a line. Past this, its lists read better."""
_ADDRESS = re.compile(r"[0-9A-Fa-f:.]*[:.][0-9A-Fa-f:.]+(?:/[0-9]+)?")

_Shape = tuple[Rule, ...]
"""A statement's rules with one address left open."""


@dataclass
class _Group:
    shape: _Shape
    indexes: list[int] = field(default_factory=list)
    addresses: dict[Prefix, None] = field(default_factory=dict)


def fold(subject: Subject, end: str) -> tuple[str, list[str]]:
    """The text with the `src` or the `dst` addresses folded, and a remark for each new table."""
    taken = {name for _, name in subject.configuration.tables}
    names = (name for number in itertools.count(1) if (name := f"folded_{number}") not in taken)
    edits, remarks = list[tuple[int, int, str]](), list[str]()
    for run in runs(subject):
        for group in _groups(run, [_shape(subject, piece, end) for piece in run.pieces]):
            name, (first, *rest) = next(names), (run.pieces[index] for index in group.indexes)
            line = subject.text[first.start : first.end]
            indent = line[: len(line) - len(line.lstrip())]
            rules = (_with_address(rule, end, TableRef(name)) for rule in group.shape)
            # Ports as numbers: the built-in names need not be those of the root's etc/services.
            texts = (format_rule(rule, subject.ruleset.dialect, port_names=False) for rule in rules)
            lines = [f"{indent}{text}\n" for text in texts]
            # Above the run, so that the definition does not keep its rules apart.
            edits.append((run.pieces[0].lead, run.pieces[0].lead, _definition(name, group, indent)))
            edits += [
                (first.start, first.end, "".join(lines)),
                *((each.start, each.end, "") for each in rest),
            ]
            count = sum(len(run.pieces[index].rules) for index in group.indexes)
            remarks.append(f"folded {count} rules into {len(lines)} with the table <{name}>")
    return spliced(subject.text, edits), remarks


def _definition(name: str, group: _Group, indent: str) -> str:
    text = f"table <{name}> const {{ {' '.join(map(str, sorted(group.addresses)))} }}"
    return (
        " \\\n".join(textwrap.wrap(text, 100, initial_indent=indent, subsequent_indent=indent + "    "))
        + "\n"
    )


def _groups(run: Run, shapes: list[tuple[_Shape, list[Prefix]] | None]) -> list[_Group]:
    """A statement moves up to the first of its shape that it can reach without passing one it depends on."""
    while True:
        groups, by_shape = list[_Group](), dict[_Shape, list[_Group]]()
        places = list(range(len(shapes)))
        for index, found in enumerate(shapes):
            if found is None:
                continue
            floor = max((places[each] for each in members(run.after[index])), default=-1)
            alike = by_shape.setdefault(found[0], [])
            group = next((each for each in alike if each.indexes[0] > floor), None)
            if group is None:
                groups.append(group := _Group(found[0]))
                alike.append(group)
            group.indexes.append(index)
            group.addresses |= dict.fromkeys(found[1])
            places[index] = group.indexes[0]
        small = [group for group in groups if len(group.addresses) < FEWEST_ADDRESSES]
        if all(len(group.indexes) == 1 for group in small):
            return [group for group in groups if len(group.addresses) >= FEWEST_ADDRESSES]
        # Those stay where they are after all, and others may have counted on their moving.
        for index in (index for group in small for index in group.indexes):
            shapes[index] = None


def _with_address(rule: Rule, end: str, address: Address) -> Rule:
    if end == "src":
        return replace(rule, src=replace(rule.src, address=address))
    return replace(rule, dst=replace(rule.dst, address=address))


def _shape(subject: Subject, piece: Piece, end: str) -> tuple[_Shape, list[Prefix]] | None:
    found: dict[Rule, dict[Prefix, None]] = {}
    for ref in piece.rules:
        endpoint = getattr(ref.rule, end)
        if endpoint.negated or not isinstance(endpoint.address, Prefix) or not _printable(subject, ref.rule):
            return None
        found.setdefault(_with_address(ref.rule, end, Special.ANY), {})[endpoint.address] = None
    addresses = dict.fromkeys(address for own in found.values() for address in own)
    for rule, own in found.items():
        if own.keys() != {address for address in addresses if address.family is rule.family}:
            return None
    literals = {each for ref in piece.rules for each in _literals(ref.rule)}
    # An address that came from an interface or a host name must be looked up again at the next load.
    if len(found) > _MOST_LINES or not literals <= set(_written(subject, piece)):
        return None
    return tuple(found), list(addresses)


def _printable(subject: Subject, rule: Rule) -> bool:
    """Whether the rule, printed in this file, means the same, and can be shared."""
    options = subject.ruleset.options
    defaults = any(each.name == "state-defaults" for each in options.settings)
    if rule.state and (defaults or (options.if_bound and not rule.state.if_bound)):
        return False
    # The length of its destination's prefix tells `af-to` where the IPv4 address is.
    return not (has_memory(rule) or rule.af_to) and not any(pool.maps_prefix for pool in pools_of(rule))


def _literals(rule: Rule) -> Iterator[Prefix]:
    found = [rule.src.address, rule.dst.address, rule.divert and rule.divert.address]
    found += [member.address for pool in pools_of(rule) for member in pool.addresses]
    return (each for each in found if isinstance(each, Prefix))


def _written(subject: Subject, piece: Piece) -> Iterator[Prefix]:
    """The addresses that stand in the statement, or in the macros it uses, as numbers."""
    text = re.sub("#.*", "", subject.text[piece.start : piece.end])
    used = set(re.findall(r"\$(\w+)", text))
    for word in _ADDRESS.findall(
        " ".join([text, *(m.value for m in subject.ruleset.macros if m.name in used)])
    ):
        try:
            network = ip_network(word, strict=False)
        except ValueError:
            continue
        yield Prefix(Family(network.version), int(network.network_address), network.prefixlen)
