"""Times the P4 controls inside BMv2, by a mark wherever the program passes from one to another."""

import itertools
import json
import os
import struct
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from p4pf.bench import programs
from p4pf.common.errors import SetupError
from p4pf.p4src import controls
from p4pf.p4src.controls import LABEL, Json

PARSER = "Parser and checksum"
_MARK = 0x70347066  # as in native/stopwatch.c
_HEAD, _LAP = struct.Struct("II"), struct.Struct("III")
_LAPS = 1 << 17
_JUMPS = ("_jump", "_jump_if_zero")
Lap = tuple[int, int, int]
"""The sites of two marks in a row, and the nanoseconds between them."""


class Site(NamedTuple):
    control: str | None  # that runs from here on
    alone: bool  # in an action of its own, which costs more than a statement in another


class Reading(NamedTuple):
    """Microseconds for a packet."""

    controls: dict[str, float]
    marks: float


def _typical(values: Sequence[int]) -> float:
    """The mean of the middle half, which leaves out interrupts and other threads."""
    quarter = len(values) // 4
    return fmean(sorted(values)[quarter : len(values) - quarter])


class Marked:
    """`program` is BMv2's JSON with the marks in it."""

    def __init__(self, program: bytes) -> None:
        self._tree = tree = json.loads(program)
        controls.label(tree)
        self._actions = {action["id"]: action for action in tree["actions"]}
        if not any(LABEL in each for action in tree["actions"] for each in action["primitives"]):
            raise SetupError("the program does not say where its controls are; give its .p4 file")
        self._sites = [Site(None, False)]  # a thread's first mark comes from site 0
        self._ids = itertools.count(max(self._ids_in_use()) + 1)
        for pipeline in tree["pipelines"]:
            self._mark_pipeline(pipeline)
        # Marks with nothing between them tell what a mark costs, under the same conditions as the others.
        ingress = tree["pipelines"][0]
        self._blanks = len(self._sites)
        ingress["init_table"] = self._call(ingress, None, ingress["init_table"], count=3)
        ingress["init_table"] = self._call(ingress, None, ingress["init_table"])
        self._start = len(self._sites)
        parser = tree["parsers"][0]
        first = next(each for each in parser["parse_states"] if each["name"] == parser["init_state"])
        first["parser_ops"].insert(0, {"op": "primitive", "parameters": [self._mark(PARSER, 0)]})
        self.program = json.dumps(tree, separators=(",", ":"))

    def _ids_in_use(self) -> Iterable[int]:
        yield from self._actions
        for pipeline in self._tree["pipelines"]:
            yield from (each["id"] for each in pipeline.setdefault("action_calls", []))

    def _mark(self, control: str | None, position: int, alone: bool = False) -> Json:
        """A jump to the next statement, which changes nothing."""
        site, divisor, following = (
            {"type": "hexstr", "value": hex(each)} for each in (len(self._sites), _MARK, position + 1)
        )
        self._sites.append(Site(control, alone))
        test = {"type": "expression", "value": {"op": "%", "left": site, "right": divisor}}
        return {"op": "_jump_if_zero", "parameters": [{"type": "expression", "value": test}, following]}

    def _call(self, pipeline: Json, control: str | None, following: str | None, count: int = 1) -> str:
        number = next(self._ids)
        head = {"name": f"stopwatch_{number}", "id": number}
        marks = [self._mark(control, at, alone=not at) for at in range(count)]
        self._tree["actions"].append(head | {"runtime_data": [], "primitives": marks})
        pipeline["action_calls"].append(head | {"action_id": number, "next_node": following})
        return f"stopwatch_{number}"

    def _mark_action(self, action: Json, current: str | None) -> str | None:
        """Returns the control that it ends in, if that is sure."""
        marked: list[Json] = []
        moved = []  # where each statement now starts
        jumps = [each["parameters"][-1] for each in action["primitives"] if each["op"] in _JUMPS]
        landings = {int(each["value"], 16) for each in jumps}
        for at, primitive in enumerate(action["primitives"]):
            moved.append(len(marked))
            # A jump may have passed over a mark.
            if primitive.get(LABEL, current) != current or (at in landings and len(marked) > at):
                current = primitive.get(LABEL, current)
                marked.append(self._mark(current, len(marked)))
            marked.append(primitive)
        moved.append(len(marked))
        for jump in jumps:
            jump["value"] = hex(moved[int(jump["value"], 16)])
        action["primitives"] = marked
        return None if len(moved) - 1 in landings else current

    def _mark_pipeline(self, pipeline: Json) -> None:
        starts: dict[str | None, str | None] = {}  # the control that each node starts in
        edges: list[tuple[Json, str, str | None]] = [(pipeline, "init_table", None)]  # and what each leaves
        for node in pipeline["conditionals"]:
            starts[node["name"]] = node.get(LABEL)
            edges += [(node, way, node.get(LABEL)) for way in ("true_next", "false_next")]
        for node in pipeline["action_calls"]:
            action = self._actions[node["action_id"]]
            starts[node["name"]] = next((each[LABEL] for each in action["primitives"] if LABEL in each), None)
            edges.append((node, "next_node", self._mark_action(action, starts[node["name"]])))
        for node in pipeline["tables"]:
            starts[node["name"]] = node.get(LABEL)
            ends = {self._mark_action(self._actions[each], node.get(LABEL)) for each in node["action_ids"]}
            end = ends.pop() if len(ends) == 1 else None
            edges += [(node["next_tables"], case, end) for case in node["next_tables"]]
        calls: dict[str | None, str] = {}
        for holder, key, current in edges:
            following = holder[key]
            if following is None or starts[following] not in (None, current):
                if following not in calls:
                    calls[following] = self._call(pipeline, starts.get(following), following)
                holder[key] = calls[following]

    def read(self, laps: Iterable[Lap]) -> Reading:
        """Each stretch between two marks counts with its typical time, as often as it ran."""
        stretches: defaultdict[tuple[int, int], list[int]] = defaultdict(list)
        for start, end, nanoseconds in laps:
            stretches[start, end].append(nanoseconds)
        blank = self._blanks
        blanks = {True: stretches[blank + 3, blank], False: stretches[blank + 1, blank + 2]}
        if not all(blanks.values()):
            raise SetupError("BMv2 made no marks: it must be linked to GMP as a shared library")
        packets, cost = len(blanks[True]), {alone: _typical(each) for alone, each in blanks.items()}
        spent: defaultdict[str, float] = defaultdict(float)
        marks: Counter[bool] = Counter()
        for (start, end), times in stretches.items():
            marks[alone := self._sites[end].alone] += len(times)
            # After `exit`, no mark ends the packet.
            if (control := self._sites[start].control) and end != self._start:
                spent[control] += (_typical(times) - cost[alone]) * len(times)
        return Reading(
            {control: max(0.0, total / packets / 1000) for control, total in spent.items()},
            sum(cost[alone] * count for alone, count in marks.items()) / packets / 1000,
        )


class Stopwatch:
    """The file in which a BMv2 that starts with `environment` keeps its latest laps."""

    def __init__(self, path: Path) -> None:
        self._path = path
        path.write_bytes(_HEAD.pack(0, _LAPS) + bytes(_LAPS * _LAP.size))
        library = programs.build("stopwatch", path.parent, library=True)
        # LD_PRELOAD can't hold a path with a space.
        searched = ":".join(filter(None, (str(library.parent), os.environ.get("LD_LIBRARY_PATH"))))
        self.environment = {
            "P4PF_STOPWATCH": str(path),
            "LD_PRELOAD": library.name,
            "LD_LIBRARY_PATH": searched,
        }

    def clear(self) -> None:
        with self._path.open("r+b") as file:
            file.write(_HEAD.pack(0, _LAPS))

    def laps(self) -> Iterable[Lap]:
        data = self._path.read_bytes()
        count = min(_HEAD.unpack_from(data)[0], _LAPS)
        return _LAP.iter_unpack(data[_HEAD.size :][: count * _LAP.size])
