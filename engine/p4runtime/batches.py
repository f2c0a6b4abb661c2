"""The updates of one Write, and their commands in the same order."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
from finsy.proto import p4r
from google.protobuf.message import DecodeError

from p4pf.common import protobuf
from p4pf.common.protobuf import Numbers, Split
from p4pf.common.table_entries import UPDATES
from p4pf.engine import native
from p4pf.engine.errors import invalid
from p4pf.engine.native import Op
from p4pf.engine.p4runtime.columns import Limbs
from p4pf.engine.p4runtime.labels import Labels
from p4pf.engine.planes import Memory

Updates = Sequence[p4r.Update] | Split
FEWEST = 32
"""Fewer updates of a kind cost less one by one."""
_SMALL_BYTES = 512
_MALFORMED = "the request is not a WriteRequest"
_SWAPS_MARK = np.array([op in (Op.INSERT, Op.MODIFY, Op.DELETE, Op.SET_DEFAULT, Op.SET_MARK) for op in Op])


def parse(data: bytes) -> tuple[p4r.WriteRequest, Updates]:
    """The updates of a large request stay as they came."""
    found = protobuf.split(data, UPDATES) if len(data) > _SMALL_BYTES else None
    try:
        if found is not None and len(found.starts) >= FEWEST:
            return p4r.WriteRequest.FromString(found.rest), found
        request = p4r.WriteRequest.FromString(data)
    except DecodeError:
        raise invalid(_MALFORMED) from None
    return request, request.updates


class Batch:
    def __init__(self, updates: Updates) -> None:
        self.size = len(updates.starts if isinstance(updates, Split) else updates)
        self._updates = updates
        self._sizes = np.zeros(self.size, np.int64)  # of each update's commands
        self._commands: dict[int, bytes | memoryview] = {}  # by the place of their first update

    def add(self, place: int, commands: bytes) -> None:
        self._sizes[place], self._commands[place] = len(commands), commands

    def add_rows(self, places: Numbers, commands: Limbs) -> None:
        self._sizes[places] = commands[0].nbytes
        gaps = (np.flatnonzero(np.diff(places) != 1) + 1).tolist()
        for start, end in pairwise([0, *gaps, len(places)]):
            self._commands[int(places[start])] = commands[start:end].data

    def remaining(self) -> list[tuple[int, p4r.Update]]:
        """Those that have no commands yet."""
        if not isinstance(updates := self._updates, Split):
            return list(enumerate(updates))
        places = np.flatnonzero(self._sizes == 0)
        bounds = zip(
            places.tolist(), updates.starts[places].tolist(), updates.ends[places].tolist(), strict=True
        )
        try:
            return [(place, p4r.Update.FromString(updates.data[start:end])) for place, start, end in bounds]
        except DecodeError:
            raise invalid(_MALFORMED) from None

    def run(self, memory: Memory, labels: Labels) -> Iterator[tuple[int, int]]:
        """Returns the place and the outcome of each update that failed."""
        answers = memory.execute(b"".join([self._commands[place] for place in sorted(self._commands)]))
        places = np.flatnonzero(self._sizes)
        starts, octets = (self._sizes.cumsum() - self._sizes)[places], np.frombuffer(answers, np.uint8)
        if labels:
            marks = starts[_SWAPS_MARK[octets[starts]]] + native.MARK_OFFSET
            labels.release(octets.view(np.uint32)[marks // 4])
        outcomes = octets[starts + native.OUTCOME_OFFSET]
        failed = np.flatnonzero(outcomes)
        return zip(places[failed].tolist(), outcomes[failed].tolist(), strict=True)
