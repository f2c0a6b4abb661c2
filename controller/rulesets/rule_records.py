"""The journal's record of one load into one anchor: its ids and rules.

Rules mostly differ in their addresses, ports and label. The rest is a *shape*, and a record has each once:

    {"rows": [[id, number, origin, line, column, length, shape, label, src, dst], ...],
     "origins": [[list, file], ...], "shapes": [fields, ...]}

Ids that are only held back are `{"ids": [...]}`. When some are freed, a later record has either those to
`"drop"` or those to `"keep"`. Versions 1 and 2 have a list of `[id, list, number, rule]` or `[id]`.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from operator import attrgetter
from typing import Any, NamedTuple

from p4pf.compiler.addresses import ANYWHERE, Endpoint, Family, Operator, PortMatch, Prefix
from p4pf.compiler.diagnostics import Position
from p4pf.compiler.evaluator import RuleList, RuleRef
from p4pf.compiler.rules import Rule
from p4pf.controller.rulesets import codec
from p4pf.controller.rulesets.codec import Text, dumps

_APART = ("position", "label", "src", "dst")
_shape_of = attrgetter(
    *(each.name for each in dataclasses.fields(Rule) if each.init and each.name not in _APART)
)
_OPERATORS = {operator: dumps(operator.value) for operator in Operator}
_ROWS_A_PIECE = 2000


class Load(NamedTuple):
    ids: list[int]
    rules: list[tuple[RuleList, int, Rule]]
    """One for each id, or none."""


def encode(refs: Sequence[RuleRef], old: Sequence[int] | None, ids: Sequence[int]) -> Any:
    if (
        old is not None
        and len(ids) < len(old)
        and len(gone := set(old).difference(ids)) == len(old) - len(ids)
    ):
        return {"drop": sorted(gone)} if len(gone) < len(ids) else {"keep": ids}
    if not refs:
        return {"ids": ids}
    origins: dict[tuple[RuleList, str], int] = {}
    shapes: dict[str, int] = {}
    return {
        "rows": _array(_rows(refs, origins, shapes)),
        "origins": [[kind.value, file] for kind, file in origins],
        "shapes": _array(shapes),
    }


def _array(items: Iterable[str]) -> Text:
    pieces, rest = Text([b"["]), iter(items)
    while piece := ",".join(islice(rest, _ROWS_A_PIECE)):
        pieces += [b"," * (len(pieces) > 1), piece.encode()]
    pieces.append(b"]")
    return pieces


def _rows(
    refs: Sequence[RuleRef], origins: dict[tuple[RuleList, str], int], shapes: dict[str, int]
) -> Iterator[str]:
    texts: dict[object, str] = {}
    kind = file = origin = None
    for ref in refs:
        rule, at = ref.rule, ref.rule.position
        if (known := rule.memo.get("journal")) is None:
            label = "null" if rule.label is None else dumps(rule.label)
            known = rule.memo["journal"] = _shape(rule, texts), f"{label},{_end(rule.src)},{_end(rule.dst)}"
        if ref.list is not kind or at.file is not file:
            kind, file = ref.list, at.file
            origin = origins.setdefault((kind, file), len(origins))
        shape = shapes.setdefault(known[0], len(shapes))
        yield (
            f"[{ref.id},{ref.number},{origin},{at.line or 0},{at.column or 0},{at.length},{shape},{known[1]}]"
        )


def _shape(rule: Rule, texts: dict[object, str]) -> str:
    # Pools that compare equal may still print differently.
    pools = (rule.nat or rule.rdr or rule.route) and repr((rule.nat, rule.rdr, rule.route))
    key = _shape_of(rule), pools
    if (text := texts.get(key)) is None:
        text = texts[key] = dumps(codec.encode_fields(rule, _APART))
    return text


def _end(end: Endpoint) -> str:
    """`[address, negated]`, then a port's operator, low, high and name, as far as it has them."""
    address, port = end.address, end.port
    if isinstance(address, Prefix):
        text = f"[{address.family._value_},{address.value},{address.length}]"
    else:
        text = "null" if address is ANYWHERE.address else dumps(codec.encode(address))
    negated = 1 if end.negated else 0
    if port is None:
        return f"[{text},{negated}]"
    high = "null" if port.high is None else port.high
    name = "" if port.name is None else f",{dumps(port.name)}"
    return f"[{text},{negated},{_OPERATORS[port.operator]},{port.low},{high}{name}]"


def merged(old: Any, change: Any) -> Any:
    """A load's record, after a later one."""
    if isinstance(change, list) or not {"keep", "drop"} & change.keys():
        return change
    named, keep = set(change.get("keep", change.get("drop"))), "keep" in change
    if "ids" in old:
        return {"ids": [own for own in old["ids"] if (own in named) == keep]}
    return old | {"rows": [row for row in old["rows"] if (row[0] in named) == keep]}


def decode(record: Any) -> Load:
    if isinstance(record, list):
        rows = record if all(len(row) > 1 for row in record) else []
        rules = [(RuleList(kind), number, codec.decode(rule)) for _, kind, number, rule in rows]
        return Load([row[0] for row in record], rules)
    if "ids" in record:
        return Load(record["ids"], [])
    origins = [(RuleList(kind), file) for kind, file in record["origins"]]
    shapes = [codec.decode_fields(shape) for shape in record["shapes"]]
    load = Load([], [])
    for own, number, origin, line, column, length, shape, label, src, dst in record["rows"]:
        kind, file = origins[origin]
        at = Position(file, line or None, column or None, length)
        rule = Rule(position=at, label=label, src=_endpoint(*src), dst=_endpoint(*dst), **shapes[shape])
        load.ids.append(own)
        load.rules.append((kind, number, rule))
    return load


def _endpoint(address: Any, negated: int, operator: str | None = None, *port: Any) -> Endpoint:
    if isinstance(address, list):
        address = Prefix(Family(address[0]), *address[1:])
    else:
        address = ANYWHERE.address if address is None else codec.decode(address)
    return Endpoint(
        address, bool(negated), None if operator is None else PortMatch(Operator(operator), *port)
    )
