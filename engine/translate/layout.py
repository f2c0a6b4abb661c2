"""Where a program's headers, tables and arrays lie in memory.

The generated C and the P4Runtime server both work from this, so they cannot disagree.
"""

import enum
import itertools
import json
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from p4pf.engine.errors import invalid, unsupported
from p4pf.engine.translate.refusals import at, place_of
from p4pf.engine.translate.values import LIMB, limbs_for

Json = Any

ENTRY_HEAD = 3  # action, packets, bytes: see table.h
REPORT = "report_to"  # a port, which watching.py adds to the tables and primitives that it wants to hear of
JUMPS = ("_jump", "_jump_if_zero")
MAX_WIDTH = 1 << 16
MAX_SIZE = 1 << 28
_NESTING = 20_000  # p4c nests one level for each operand of a long `++` or `&&`
_LARGE_REGISTER = 1 << 24  # bytes


def allow_deep_expressions() -> None:
    sys.setrecursionlimit(max(sys.getrecursionlimit(), _NESTING))


def identifier(name: str) -> str:
    """No name from the JSON reaches the C compiler except through here."""
    return re.sub(r"[^A-Za-z0-9_]", "_", name)


def _bounded(number: Json, limit: int, what: str) -> int:
    if not isinstance(number, int) or not 0 <= number <= limit:
        raise invalid(f"{what} must be between 0 and {limit}, not {number!r}")
    return number


@dataclass(frozen=True)
class Field:
    member: str
    width: int  # the most it can hold, for a varbit
    signed: bool = False
    varbit: bool = False


@dataclass(frozen=True)
class HeaderType:
    struct: str
    fields: dict[str, Field]

    @property
    def fixed_bytes(self) -> int:
        return sum(field.width for field in self.fields.values() if not field.varbit) // 8

    @property
    def varbit(self) -> Field | None:
        return next((field for field in self.fields.values() if field.varbit), None)


@dataclass(frozen=True)
class Header:
    code: str
    type: HeaderType
    metadata: bool = False
    rivals: tuple[str, ...] = ()  # the code of the other members of its header union

    @property
    def validation(self) -> str:
        """C that makes it valid."""
        return " ".join([f"{self.code}.valid = 1;", *(f"{rival}.valid = 0;" for rival in self.rivals)])

    @property
    def valid(self) -> str:
        return "1" if self.metadata else f"{self.code}.valid"

    @property
    def size(self) -> str:
        """C for its length on the wire."""
        return (
            f"({self.type.fixed_bytes} + {self.code}.varbit_bytes)"
            if self.type.varbit
            else (str(self.type.fixed_bytes))
        )


@dataclass(frozen=True)
class Stack:
    """Its array has one spare element, where every index out of range lands."""

    code: str
    type: HeaderType
    size: int
    filled_in_order: bool
    """Only `extract(stack.next)` and `pop_front` change it, so no element is valid while `next` is 0."""
    rivals: tuple[str, ...] = ()
    """A stack of header unions is a stack for each member, and they move together. These are the others."""

    @property
    def next(self) -> str:
        return f"{self.code}_next"

    def element(self, index: str) -> Header:
        own, *rivals = (f"{code}[bounded({index}, {self.size})]" for code in (self.code, *self.rivals))
        return Header(own, self.type, rivals=tuple(rivals))


@dataclass(frozen=True)
class Action:
    name: str
    function: str
    params: tuple[tuple[int, int], ...]  # (first limb, width)
    primitives: Sequence[Json]

    @property
    def data_limbs(self) -> int:
        return sum(limbs_for(width) for _, width in self.params)

    @property
    def exits(self) -> bool:
        return bool(self.loops) or any(primitive["op"] == "exit" for primitive in self.primitives)

    @cached_property
    def loops(self) -> list[int]:
        """The steps that jump backwards."""
        jumps = ((index, step) for index, step in enumerate(self.primitives) if step["op"] in JUMPS)
        return [index for index, step in jumps if int(step["parameters"][-1]["value"], 16) <= index]

    def place(self, index: int) -> str:
        """Of a step. p4c gives a jump none, so it takes that of the step before it."""
        places = map(place_of, reversed(self.primitives[: index + 1]))
        return next(filter(None, places), f"action {self.name}")


@dataclass(frozen=True)
class KeyField:
    kind: str
    target: Json
    width: int
    position: int  # of its lowest bit in the key
    mask: int


class Lookup(enum.IntEnum):
    """Mirrors `enum lookup` in table.h."""

    EXACT = 0
    PREFIX = 1
    LIST = 2


@dataclass(frozen=True)
class Table:
    name: str
    slot: int
    lookup: Lookup
    key: tuple[KeyField, ...]
    actions: dict[int, Action]  # by JSON id; an entry stores 1 + the position here
    capacity: int
    source: Json

    @cached_property
    def key_limbs(self) -> int:
        # A prefix table keeps one bit spare, so that even /0 has a fixed bit above it.
        width = max((field.position + field.width for field in self.key), default=0)
        return limbs_for(width + (self.lookup is Lookup.PREFIX))

    @cached_property
    def identity_limbs(self) -> int:
        """The key, then a prefix's count of free bits, or a list entry's masks and priority."""
        extra = {Lookup.EXACT: 0, Lookup.PREFIX: 1, Lookup.LIST: self.key_limbs + 1}
        return self.key_limbs + extra[self.lookup]

    @cached_property
    def data_limbs(self) -> int:
        return max((action.data_limbs for action in self.actions.values()), default=0)

    @property
    def stride(self) -> int:
        return ENTRY_HEAD + self.identity_limbs + self.data_limbs

    @property
    def range_limbs(self) -> int:
        return sum(field.kind == "range" for field in self.key)

    def code_of(self, action_id: int) -> int:
        return 1 + list(self.actions).index(action_id)


@dataclass(frozen=True)
class Register:
    member: str  # also a macro of the back end, which gives a cell
    size: int
    width: int
    variables: bool  # the optimizer's: no packet reads what another has left there

    @property
    def large(self) -> bool:
        return 8 * limbs_for(self.width) * self.size > _LARGE_REGISTER

    @property
    def declaration(self) -> str:
        limbs = limbs_for(self.width)
        return f"{'' if limbs % 8 else 'LINE_ALIGNED '}u64 {self.member}[{self.size}][{limbs}];"

    def cell(self, position: int | str) -> str:
        return f"r->{self.member}[{position}]" if self.variables else f"{self.member}({position})"


@dataclass(frozen=True)
class Array:
    """A counter or meter array."""

    slot: int
    size: int
    cell_limbs: int
    counts_bytes: bool = False

    def cell(self, position: str) -> str:
        return f"(u64 *)OBJECT({self.slot}) + {position} * {self.cell_limbs}"


class Layout:
    """`slot` numbers index the pointers that the runtime hands to the program."""

    def __init__(self, program: Json) -> None:
        self.program = program
        self.slots = 0
        self.types = {t["name"]: _header_type(n, t) for n, t in enumerate(program["header_types"])}
        self.headers: dict[str, Header] = {}
        self.stacks: dict[str, Stack] = {}
        self.unions: dict[str, list[Header]] = {}
        self.union_stacks: dict[str, dict[str, Stack]] = {}  # by the name of the member
        self._place_headers()
        self.actions = {a["id"]: _action(n, a) for n, a in enumerate(program["actions"])}
        self.tables: dict[str, Table] = {}
        for source in (table for pipeline in program["pipelines"] for table in pipeline["tables"]):
            with at(place_of(source)):
                self.tables[source["name"]] = self._table(source)
        self.registers = {
            r["name"]: _register(n, r) for n, r in enumerate(program.get("register_arrays", []))
        }
        self.meters = {m["name"]: self._meter(m) for m in program.get("meter_arrays", [])}
        self.counters = {
            c["name"]: self._array(c, 2) for c in program.get("counter_arrays", []) if not c.get("is_direct")
        }

    def width(self, target: Json) -> int:
        header, name = target
        return 1 if name == "$valid$" else self.headers[header].type.fields[name].width

    def _place_headers(self) -> None:
        stacked: dict[int, str] = {}
        for number, source in enumerate(self.program.get("header_stacks", [])):
            code = f"p->s{number}_{identifier(source['name'])}"
            members = source["header_ids"]
            kind, in_order = self.types[source["header_type"]], self._is_filled_in_order(source["name"])
            self.stacks[source["name"]] = Stack(code, kind, len(members), in_order)
            stacked |= {member: f"{code}[{index}]" for index, member in enumerate(members)}
        for source in self.program.get("header_union_stacks", []):
            stacked |= self._place_union_stack(source)
        codes = {}
        for number, source in enumerate(self.program["headers"]):
            place = "p->meta." if source["metadata"] else "p->"
            codes[source["id"]] = stacked.get(source["id"], f"{place}h{number}_{identifier(source['name'])}")
        union_of = {
            member: each for each in self.program.get("header_unions", []) for member in each["header_ids"]
        }
        for source in self.program["headers"]:
            union = union_of.get(number := source["id"])
            rivals = tuple(codes[each] for each in union["header_ids"] if each != number) if union else ()
            header = Header(codes[number], self.types[source["header_type"]], source["metadata"], rivals)
            self.headers[source["name"]] = header
            if union:
                self.unions.setdefault(union["name"], []).append(header)

    def _place_union_stack(self, source: Json) -> dict[int, str]:
        """Returns the code of each of its headers, by id."""
        (kind,) = (
            each for each in self.program["header_union_types"] if each["name"] == source["union_type"]
        )
        unions = {each["id"]: each["header_ids"] for each in self.program["header_unions"]}
        rows = [unions[number] for number in source["header_union_ids"]]
        names = [f"{source['name']}.{member}" for member, _ in kind["headers"]]
        codes = [f"p->s{number}_{identifier(name)}" for number, name in enumerate(names, len(self.stacks))]
        members = self.union_stacks[source["name"]] = {}
        for (member, header_type), name, code in zip(kind["headers"], names, codes, strict=True):
            rivals = tuple(each for each in codes if each != code)
            self.stacks[name] = members[member] = Stack(
                code, self.types[header_type], len(rows), False, rivals
            )
        return {
            number: f"{code}[{index}]"
            for index, row in enumerate(rows)
            for number, code in zip(row, codes, strict=True)
        }

    def stacks_of(self, name: str) -> list[Stack]:
        return list(self.union_stacks[name].values()) if name in self.union_stacks else [self.stacks[name]]

    def _is_filled_in_order(self, stack: str) -> bool:
        states = (state for parser in self.program["parsers"] for state in parser["parse_states"])
        steps = [step for state in states for step in state["parser_ops"] if step["op"] != "verify"]
        others = [step for step in steps if step["parameters"][:1] != [{"type": "stack", "value": stack}]]
        others += [
            step for each in self.program["actions"] for step in each["primitives"] if step["op"] != "pop"
        ]
        return f'"{stack}' not in json.dumps(others)

    def runs(self, headers: Iterable[Header]) -> Iterator[tuple[str, Iterator[Header]]]:
        """Neighbors, each run with a C condition that is false only if all of it is invalid."""
        guards = {each.code: each.next for each in self.stacks.values() if each.filled_in_order}
        return itertools.groupby(headers, lambda header: guards.get(header.code.partition("[")[0], "1"))

    def _slot(self) -> int:
        self.slots += 1
        return self.slots - 1

    def _array(self, source: Json, cell_limbs: int, counts_bytes: bool = False) -> Array:
        size = _bounded(source["size"], MAX_SIZE, f"the size of {source['name']}")
        return Array(self._slot(), size, cell_limbs, counts_bytes)

    def _meter(self, source: Json) -> Array:
        if source.get("is_direct"):
            with at(place_of(source)):
                raise unsupported(f"direct_meter ({source['name']})")
        return self._array(source, 8, counts_bytes=source["type"] == "bytes")

    def _table(self, source: Json) -> Table:
        name = source["name"]
        if source["type"] != "simple":
            raise unsupported(f"action_profile or action_selector (table {name})")
        if source.get("support_timeout"):
            raise unsupported(f"support_timeout (table {name})")
        kinds = {field["match_type"] for field in source["key"]}
        if unknown := kinds - {"exact", "lpm", "ternary", "optional", "range"}:
            raise unsupported(f"the match kind {min(unknown)} (table {name})")
        lookup = (
            Lookup.LIST if kinds - {"exact", "lpm"} else Lookup.PREFIX if "lpm" in kinds else Lookup.EXACT
        )
        size = _bounded(source["max_size"], MAX_SIZE, f"the size of {name}")
        elastic = _bounded(source.get("elastic_size", 0), MAX_SIZE, f"the elastic size of {name}")
        capacity = max(size, elastic, len(source.get("entries", []))) if kinds else 0
        actions = {number: self.actions[number] for number in source["action_ids"]}
        return Table(name, self._slot(), lookup, self._key(source), actions, capacity, source)

    def _key(self, table: Json) -> tuple[KeyField, ...]:
        """Ranges lie lowest, a limb each; then the prefix, so that its free bits end the key; then the
        widest field, which is cheapest to copy if it starts on a limb."""

        def rank(item: tuple[int, Json]) -> tuple[int, int]:
            return {"range": 0, "lpm": 1}.get(item[1]["match_type"], 2), -self.width(item[1]["target"])

        placed, position = {}, 0
        for index, field in sorted(enumerate(table["key"]), key=rank):
            kind, width = field["match_type"], self.width(field["target"])
            if kind == "range" and width > LIMB:
                raise unsupported(f"range keys above {LIMB} bits (table {table['name']})")
            mask = (int(field["mask"], 16) if field.get("mask") else -1) & ((1 << width) - 1)
            placed[index] = KeyField(kind, field["target"], width, position, mask)
            position += LIMB if kind == "range" else width
        return tuple(placed[index] for index in sorted(placed))


def _header_type(number: int, source: Json) -> HeaderType:
    what = f"a field width in {source['name']}"
    fixed = sum(_bounded(field[1], MAX_WIDTH, what) for field in source["fields"] if field[1] != "*")
    fields = {}
    for index, (name, width, *rest) in enumerate(source["fields"]):
        member = f"f{index}_{identifier(name)}"
        if width == "*":
            fields[name] = Field(
                member, _bounded(8 * source["max_length"] - fixed, 1 << 20, what), varbit=True
            )
        else:
            fields[name] = Field(member, width, signed=bool(rest and rest[0]))
    return HeaderType(f"struct type{number}_{identifier(source['name'])}", fields)


def _register(number: int, source: Json) -> Register:
    name = source["name"]
    size = _bounded(source["size"], MAX_SIZE, f"the size of {name}")
    width = _bounded(source["bitwidth"], MAX_WIDTH, f"the width of {name}")
    return Register(f"r{number}_{identifier(name)}", size, width, name.startswith("variables."))


def _action(number: int, source: Json) -> Action:
    params, limb = [], 0
    for param in source["runtime_data"]:
        width = _bounded(param["bitwidth"], MAX_WIDTH, f"a parameter width of {source['name']}")
        params.append((limb, width))
        limb += limbs_for(width)
    function = f"action{number}_{identifier(source['name'])}"
    return Action(source["name"], function, tuple(params), source["primitives"])
