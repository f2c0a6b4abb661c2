"""What the controller's link sends, as protobuf's own parser reads it."""

import asyncio
import random

import numpy as np
import pytest
from finsy.proto import p4r
from writes_support import PIPELINE, action_of, random_entry

from p4pf.compiler.entries import Block, Change, Entry
from p4pf.compiler.tables.layout import TABLES
from p4pf.controller.errors import WriteError
from p4pf.controller.switch.encoding import PIECE_BYTES, message
from p4pf.controller.switch.link import BATCH
from p4pf.controller.switch.pipeline import Pipeline
from p4pf.replay.link import DirectLink

CLASSES = "filter_in.src_classes"


class Recorder(DirectLink):
    def __init__(self, refused=None, pipeline=PIPELINE, elastic=False):
        super().__init__(None, pipeline)
        self.requests, self.updates, self._refused, self._elastic = [], [], refused, elastic

    async def is_elastic(self):
        return self._elastic

    async def submit(self, updates):
        first = len(self.updates)
        self.requests.append(updates)
        self.updates += p4r.WriteRequest.FromString(updates).updates
        return (
            {self._refused - first: p4r.Error(message="no")}
            if self._refused in range(first, len(self.updates))
            else {}
        )


def sent(updates, table):
    link = Recorder()
    asyncio.run(link.write(updates))
    return [(each.type, PIPELINE.decode(table, each.entity.table_entry)) for each in link.updates], link


def as_written(change, entry):
    return change, entry._replace(action="", params=(), origin="") if change is Change.DELETE else entry


def rows(values, width):
    return np.frombuffer(b"".join(each.to_bytes(width) for each in values), np.uint8).reshape(-1, width)


def classes(size, origin=""):
    action, _ = action_of(CLASSES)
    return Block(CLASSES, size, (1, (rows(range(size), 16), 128)), action, (1, 2, 3), origin)


@pytest.mark.parametrize("count", [1, 5, 90])
@pytest.mark.parametrize(
    "table", [CLASSES, "filter_in.group0.dst", "filter_in.group0.verdicts", "scrub_in.scrubs"]
)
def test_entries_arrive_in_order_and_without_wildcard_fields(table, count):
    rng = random.Random(count)
    updates = [(change, random_entry(rng, table)) for change in Change for _ in range(count)]
    found, link = sent(updates, table)
    assert found == [as_written(*each) for each in updates]
    for match in (match for each in link.updates for match in each.entity.table_entry.match):
        assert match.HasField("exact") or match.lpm.prefix_len or any(match.ternary.mask)


@pytest.mark.parametrize("change", Change)
def test_a_block_arrives_as_its_entries(change):
    rng = random.Random(1)
    entries = [random_entry(rng, CLASSES) for _ in range(700)]
    values, lengths = zip(*(each.match[1] for each in entries), strict=True)
    first, second, _ = zip(*(each.params for each in entries), strict=True)
    for prefixes, origin in [
        ((rows(values, 16), rows(lengths, 1)), [each.origin for each in entries]),
        ((list(values), list(lengths)), "pf.conf:3"),
        ((rows(values, 20)[::-1], rows(lengths, 2)[::-1]), ["same"] * 700),
        ((0, 0), ""),
    ]:
        block = Block(
            CLASSES, 700, (3, prefixes), entries[0].action, (rows(first, 16), list(second), 9), origin
        )
        assert sent([(change, block)], CLASSES)[0] == [as_written(change, each) for each in block.entries()]


def test_a_single_entry_is_as_short_as_protobuf_would_write_it():
    entry = Entry("ruleset", None, action_of("ruleset")[0], (0, 1 << 200), origin="pf.conf")
    link = sent([(Change.MODIFY, entry), (Change.INSERT, classes(0))], "ruleset")[1]
    request = message(PIPELINE, Change.MODIFY, entry)
    assert list(map(len, link.requests)) == [request.ByteSize()]
    assert PIPELINE.decode("ruleset", request.updates[0].entity.table_entry) == entry


def test_progress_counts_entries_and_requests_stay_small():
    link, counts = Recorder(), []
    asyncio.run(link.write([(Change.INSERT, classes(3000, "z" * 3000))], counts.append))
    assert counts == sorted(set(counts)) and counts[-1] == len(link.updates) == 3000
    assert max(map(len, link.requests)) <= 2 * PIECE_BYTES


def test_nothing_follows_a_batch_with_a_refusal_which_names_its_table():
    link, other = Recorder(refused=3), random_entry(random.Random(1), "filter_in.group0.verdicts")
    with pytest.raises(WriteError, match=r"refused an entry of filter_in\.group0\.verdicts: no"):
        asyncio.run(link.write([(Change.INSERT, each) for each in (classes(3), other, classes(10 * BATCH))]))
    assert len(link.requests) == 1


@pytest.mark.parametrize("elastic", [False, True])
def test_room_is_the_annotation_only_where_it_is_honored(elastic):
    pipeline = Pipeline(b"", str(PIPELINE.p4info))
    (table,) = (each for each in pipeline.p4info.tables if each.preamble.name.endswith(CLASSES))
    table.preamble.annotations[:] = ["@other(9)", "@elastic(4200001)"]
    room = asyncio.run(Recorder(pipeline=pipeline, elastic=elastic).room())
    assert list(room) == list(TABLES) and room[CLASSES] == (4_200_001 if elastic else table.size)
