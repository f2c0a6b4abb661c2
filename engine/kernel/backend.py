"""The translator's back end for eBPF: which map, or which part of shared memory, holds each thing."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NoReturn

from p4pf.engine.errors import unsupported
from p4pf.engine.planes import CLONE_SESSION_SIZE, CLONE_SESSIONS
from p4pf.engine.translate.layout import Json, Layout, Lookup, Table
from p4pf.engine.translate.program import registers
from p4pf.engine.translate.refusals import at, place_of
from p4pf.engine.translate.values import limbs_for
from p4pf.engine.translate.wire import has_payload
from p4pf.p4src.optimizer import optimize
from p4pf.p4src.optimizer.program import UnsupportedError

_NAME = "kernel switch"
_MAX_METADATA_LIMBS = 1024
_LINE = 8  # limbs
_MAX_KEY_LIMBS = {Lookup.EXACT: 63, Lookup.PREFIX: 31, Lookup.LIST: 64}
_MAX_BUCKETS = 1 << 20  # that `@elastic` may ask of a hash map, which takes 16 bytes for each from the start
_MAX_ENTRIES = (1 << 31) - 1
_MAX_HEADER_BYTES = 30_000
_MAX_HASHED_BITS = 8 * 512


def fitted(layout: Layout) -> Layout:
    """p4c gives a large program more metadata than eBPF can reach. The optimizer removes most of it."""
    fields = (
        field for each in layout.headers.values() if each.metadata for field in each.type.fields.values()
    )
    if sum(limbs_for(field.width) for field in fields) <= _MAX_METADATA_LIMBS:
        return layout
    try:
        return Layout(optimize(layout.program))
    except UnsupportedError as error:
        raise unsupported(f"so much metadata in a program that can't be optimized ({error})", _NAME) from None


def map_name(table: Table) -> str:
    """A program may use only 64 maps, so tables of one shape share one."""
    return f"{table.lookup.name[0].lower()}{table.key_limbs}_{table.stride}"


class Kernel:
    # Where returns are hardened against speculation, each call takes as long as a hundred instructions.
    # A jump reaches no further than 32,767 of them.
    part_weight = 24_000

    def __init__(self, layout: Layout) -> None:
        _check(layout)
        self._layout = layout
        self.mapped: dict[str, list[Table]] = defaultdict(list)
        sizes = {}
        for table in layout.tables.values():
            sizes[table.slot] = table.stride * (table.capacity + 2 if table.lookup is Lookup.LIST else 1)
            if table.key and table.lookup is not Lookup.LIST:
                self.mapped[map_name(table)].append(table)
        for array in (*layout.meters.values(), *layout.counters.values()):
            sizes[array.slot] = array.size * array.cell_limbs
        self.offsets = [0] * layout.slots  # in limbs of shared memory
        self.sessions = 0
        for slot in sorted(sizes, key=sizes.__getitem__):
            self.offsets[slot] = self.sessions
            self.sessions += -(-sizes[slot] // _LINE) * _LINE

    def declarations(self) -> Iterator[str]:
        every = self._layout.registers.values()
        yield registers("registers", (each for each in every if each.variables))
        yield registers("small", (each for each in every if not (each.variables or each.large)))
        limbs = self.sessions + CLONE_SESSIONS * CLONE_SESSION_SIZE // 8
        yield f"SHARED({limbs});\n#include <tables.h>"
        for register in every:
            if register.large and not register.variables:
                name, size = register.member.partition("_")[0], 8 * limbs_for(register.width)
                yield f"MAP({name}, ARRAY, {register.size}, 4, {size}, BPF_F_MMAPABLE);"
                yield f"#define {register.member}(index) cell_in(&{name}, index)"
            else:
                yield f"#define {register.member}(index) shared.small.{register.member}[index]"
        yield f"#define OFFSET_SESSIONS {self.sessions}"
        yield from (f"#define OFFSET_{slot} {offset}" for slot, offset in enumerate(self.offsets))
        yield f"#define EGRESS_SHARES {int(_shares(self._layout, 'egress'))}"
        yield from self._lookups()

    def _lookups(self) -> Iterator[str]:
        for name, tables in self.mapped.items():
            first = tables[0]
            kind = "HASH" if first.lookup is Lookup.EXACT else "LPM_TRIE"
            # One more, since a full trie of an older kernel refuses even to replace an entry.
            entries = 1 + sum(table.capacity for table in tables)
            if first.lookup is Lookup.EXACT:
                declared = sum(
                    max(each.source["max_size"], len(each.source.get("entries", []))) for each in tables
                )
                entries = min(entries, max(_MAX_BUCKETS, 1 + declared))
            sizes = f"{min(entries, _MAX_ENTRIES)}, {8 + 8 * first.key_limbs}, {8 * first.stride}"
            yield f"MAP({name}, {kind}, {sizes}, BPF_F_NO_PREALLOC);"
            for table in tables:
                call = f"find_{table.lookup.name.lower()}(&{name}, {table.slot}, key, {table.key_limbs})"
                yield f"#define find_{table.slot}(key) {call}"
        for table in self._layout.tables.values():
            if table.lookup is Lookup.LIST:
                shape = f"{table.stride}, {table.capacity}"
                yield f"LIST({table.slot}, {table.key_limbs}, {table.range_limbs}, {shape})"
                call = f"find_listed({table.slot}, key, {table.key_limbs}, {shape})"
                yield f"#define find_{table.slot}(key) {call}"


def _check(layout: Layout) -> None:
    def refuse(feature: str, place: str | None = None) -> NoReturn:
        with at(place):
            raise unsupported(feature, _NAME)

    for table in layout.tables.values():
        if table.source.get("with_counters"):
            refuse(f"direct_counter (table {table.name})", place_of(table.source))
        if table.key_limbs > _MAX_KEY_LIMBS[table.lookup]:
            refuse(f"a key as wide as that of table {table.name}", place_of(table.source))
    for action in layout.actions.values():
        if action.loops:
            refuse("`for` loops", action.place(action.loops[0]))
    for name, header in layout.headers.items():
        width = sum(field.width for field in header.type.fields.values())
        if not header.metadata and width > 8 * _MAX_HEADER_BYTES:
            refuse(f"headers of more than {_MAX_HEADER_BYTES} bytes ({name})")
    for calculation in layout.program.get("calculations", []):
        users = (
            each for each in layout.program.get("checksums", []) if each["calculation"] == calculation["name"]
        )
        place = place_of(next(users, calculation))
        if has_payload(calculation):
            refuse("checksums `_with_payload`", place)
        fields = (item["value"] for item in calculation["input"] if item["type"] == "field")
        constants = (int(item.get("bitwidth", 0)) for item in calculation["input"])
        if sum(map(layout.width, fields)) + sum(constants) > _MAX_HASHED_BITS:
            refuse(f"hashes of more than {_MAX_HASHED_BITS} bits", place)
    if _names_shared(layout, layout.program["parsers"]):
        refuse("registers, counters, meters or random() in the parser")


def _shares(layout: Layout, control: str) -> bool:
    """Whether it uses anything that all cores share, and so needs the lock."""
    (source,) = (each for each in layout.program["pipelines"] if each["name"] == control)
    tables = [layout.tables[each["name"]] for each in source["tables"]]
    actions = [action for table in tables for action in table.actions.values()]
    actions += [layout.actions[call["action_id"]] for call in source.get("action_calls", [])]
    statements = [source["conditionals"], *(action.primitives for action in actions)]
    return any(table.key or table.data_limbs or len(table.actions) > 1 for table in tables) or _names_shared(
        layout, statements
    )


def _names_shared(layout: Layout, node: Json) -> bool:
    if isinstance(node, list):
        return any(_names_shared(layout, item) for item in node)
    if not isinstance(node, dict):
        return False
    if node.get("type") == "register" and layout.registers[node["value"][0]].variables:
        return False
    kinds = ("register", "register_array", "counter_array", "meter_array")
    is_random = node.get("op") == "modify_field_rng_uniform"
    return is_random or node.get("type") in kinds or _names_shared(layout, list(node.values()))
