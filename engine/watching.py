"""An engine that tells what the last frame looked up, and which cells it touched.

Only a program that is marked here has any code for that, so no other pays for it.
"""

import json
from collections.abc import Iterator
from typing import NamedTuple

from finsy.proto import p4i, p4r

from p4pf.engine import native
from p4pf.engine.dataplane import Dataplane
from p4pf.engine.errors import EngineError
from p4pf.engine.p4runtime.matches import Matches
from p4pf.engine.switch import Switch
from p4pf.engine.translate.layout import REPORT, Json, Layout, Table
from p4pf.engine.translate.values import LIMB, ones

_FIRST_PORT = native.DROP_PORT + 1
# For each primitive: what it does, the kind of array, and which parameter names that.
_ACCESSES = {
    "register_read": ("read", "register", 1),
    "register_write": ("write", "register", 0),
    "count": ("count", "counter", 0),
    "execute_meter": ("meter", "meter", 0),
}


class Place(NamedTuple):
    file: str
    line: int


class Lookup(NamedTuple):
    place: Place | None  # of the table's declaration
    table: p4i.Table
    key: list[int]  # by match field
    entry: p4r.TableEntry  # as a Read gives it; after a miss, the default action


class Access(NamedTuple):
    place: Place | None
    verb: str  # read, write, count or meter
    array: str
    cell: int
    in_range: bool
    width: int  # of a register's cells; otherwise 0
    value: int  # what was read or written


def _place(source: Json) -> Place | None:
    found = source.get("source_info")
    return Place(found["filename"], found["line"]) if found else None


class _MarkingPlane(Dataplane):
    fast = False

    tables: dict[str, p4i.Table]  # those of P4Info. p4c makes others of plain statements and of `switch`
    layout: Layout
    sites: list[Json]  # by the port that each reports to

    def lay_out(self, config: p4r.ForwardingPipelineConfig) -> Layout:
        tree = json.loads(config.p4_device_config)
        tables = [each for control in tree["pipelines"] for each in control["tables"]]
        steps = [each for action in tree["actions"] for each in action["primitives"]]
        for state in (state for parser in tree["parsers"] for state in parser["parse_states"]):
            steps += [each["parameters"][0] for each in state["parser_ops"] if each["op"] == "primitive"]
        self.sites = [each for each in tables if each["name"] in self.tables]
        self.sites += [each for each in steps if each["op"] in _ACCESSES]
        for port, site in enumerate(self.sites, _FIRST_PORT):
            site[REPORT] = port
        self.layout = Layout(tree)
        if any(register.variables for register in self.layout.registers.values()):
            raise EngineError(
                "this JSON is optimized, and has lost its source lines and its register reads: "
                "give the P4 source, or the JSON as p4c wrote it"
            )
        return self.layout


class WatchedSwitch(Switch):
    """For one thread, and slow."""

    _plane = _MarkingPlane
    _dataplane: _MarkingPlane

    def load(self, program: bytes, p4info: p4i.P4Info, cookie: int = 0) -> None:
        self._dataplane.tables = {table.preamble.name: table for table in p4info.tables}
        self._reports: list[tuple[int, bytes]] = []
        super().load(program, p4info, cookie)

    def inject(self, port: int, frame: bytes) -> list[tuple[int, bytes]]:
        output = super().inject(port, frame)
        self._reports = [each for each in output if each[0] >= _FIRST_PORT]
        return [each for each in output if each[0] < _FIRST_PORT]

    def steps(self) -> Iterator[Lookup | Access]:
        """Those of the last frame, in order. Ask before the next write, since it reads the entries back."""
        plane = self._dataplane
        for port, report in self._reports:  # see `report` in program.h
            site = plane.sites[port - _FIRST_PORT]
            word, limbs = int.from_bytes(report[:8], "little"), int.from_bytes(report[8:], "little")
            if "op" in site:
                yield self._access(site, word, limbs)
            else:
                yield self._lookup(plane.layout.tables[site["name"]], bool(word), limbs)

    def _lookup(self, table: Table, hit: bool, limbs: int) -> Lookup:
        info = self._dataplane.tables[table.name]
        wanted = p4r.TableEntry(table_id=info.preamble.id, is_default_action=not hit)
        if hit:
            Matches(table, info.match_fields).decode(limbs >> LIMB * table.key_limbs, wanted)
        # An entry that matches everything has no match field, and so the Read finds the others too.
        found = (each.table_entry for each in self.read(p4r.Entity(table_entry=wanted)))
        entry = next(each for each in found if each.match == wanted.match)
        key = [limbs >> field.position & ones(field.width) for field in table.key]
        return Lookup(_place(table.source), info, key, entry)

    def _access(self, primitive: Json, index: int, value: int) -> Access:
        verb, kind, at = _ACCESSES[primitive["op"]]
        name, program = primitive["parameters"][at]["value"], self._dataplane.layout.program
        array = next(each for each in program[f"{kind}_arrays"] if each["name"] == name)
        width = array.get("bitwidth", 0)
        return Access(_place(primitive), verb, name, index, index < array["size"], width, value)
