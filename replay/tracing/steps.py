"""Lookups and accesses as JSON values. Each number is there whole, and in words."""

from collections.abc import Iterator
from typing import Any

from finsy.proto import p4i, p4r

from p4pf.engine.watching import Access, Lookup
from p4pf.p4src.generated.layout import Kind, Reason
from p4pf.replay.tracing.words import word

Json = dict[str, Any]
_MEANINGS = {
    "drops": {each.value: each.label for each in Reason},
    "punts": {2 * each + refused: each.label + ", refused" * refused for each in Kind for refused in (0, 1)},
}


def _last(name: str) -> str:
    return name.rpartition(".")[2]


class Steps:
    def __init__(self, p4info: p4i.P4Info, family: int) -> None:
        self._actions = {action.preamble.id: action for action in p4info.actions}
        self._family = family

    def json(self, step: Lookup | Access) -> Json:
        file, line = step.place or (None, None)
        rest = self._lookup(step) if isinstance(step, Lookup) else self._access(step)
        return {**rest, "file": file, "line": line}

    def _value(self, name: str, width: int, value: int) -> Json:
        return {"value": f"{value:#x}", "text": word(_last(name), width, value, self._family)}

    def _access(self, access: Access) -> Json:
        found = {"op": access.verb, "name": access.array, "index": access.cell, "in_range": access.in_range}
        if access.width and access.in_range:
            return found | self._value(access.array, access.width, access.value)
        meaning = _MEANINGS.get(access.array, {}).get(access.cell)
        return found | ({"text": meaning} if meaning else {})

    def _lookup(self, lookup: Lookup) -> Json:
        return {
            "op": "lookup",
            "name": lookup.table.preamble.name,
            "key": [
                {"name": field.name, **self._value(field.name, field.bitwidth, value)}
                for field, value in zip(lookup.table.match_fields, lookup.key, strict=True)
            ],
            "hit": not lookup.entry.is_default_action,
            **self.entry(lookup.table, lookup.entry),
        }

    def entry(self, table: p4i.Table, entry: p4r.TableEntry) -> Json:
        call = entry.action.action
        action = self._actions.get(call.action_id, p4i.Action(preamble=p4i.Preamble(name="NoAction")))
        given = {each.param_id: int.from_bytes(each.value) for each in call.params}
        hit = {
            "match": list(self._matches(table, entry)),
            "priority": entry.priority or None,
            "metadata": entry.metadata.decode(errors="replace") or None,
        }
        return {
            "entry": None if entry.is_default_action else hit,
            "action": action.preamble.name,
            "params": [
                {"name": each.name, **self._value(each.name, each.bitwidth, given[each.id])}
                for each in action.params
            ],
        }

    def _matches(self, table: p4i.Table, entry: p4r.TableEntry) -> Iterator[Json]:
        given = {each.field_id: each for each in entry.match}
        for field in table.match_fields:
            kind = p4i.MatchField.MatchType.Name(field.match_type).lower()
            found = {"name": field.name, "kind": kind}
            if field.id not in given:
                yield found | {"text": "*"}
                continue
            match = getattr(given[field.id], kind)
            first = int.from_bytes(match.low if kind == "range" else match.value)
            found |= self._value(field.name, field.bitwidth, first)
            if kind == "lpm":
                yield found | {"prefix": match.prefix_len, "text": f"{found['text']}/{match.prefix_len}"}
            elif kind == "ternary":
                mask = f"{int.from_bytes(match.mask):#x}"
                yield found | {"mask": mask, "text": f"{found['text']}&&&{mask}"}
            elif kind == "range":
                high = int.from_bytes(match.high)
                yield found | {"high": f"{high:#x}", "text": f"{found['text']}..{high}"}
            else:
                yield found
