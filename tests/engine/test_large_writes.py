"""A large write or read is taken by columns. That must not show in what it does, or in what is refused."""

import json
import random

import pytest
from engine_support import (
    ACTION,
    DELETE,
    INSERT,
    MODIFY,
    TABLE,
    octets,
    pack,
    program,
    sampler,
    unpack,
    update,
)
from finsy.proto import p4i, p4r
from google.protobuf.message import DecodeError

from p4pf.engine import Switch, WriteError
from p4pf.engine.errors import RequestError
from p4pf.engine.p4runtime.pipeline import Pipeline

SHAPES = {
    "exact": [("exact", 9), ("exact", 130), ("exact", 64)],
    "prefix": [("exact", 3), ("lpm", 136), ("exact", 62)],
    "short": [("lpm", 16)],
}
RESULT = 100
ALL = p4r.Entity(table_entry={"table_id": TABLE})
TEXTS = [b"", b"a", b"b", b"\xff\0", b"c" * 200]


def fields_of(shape):
    return [(f"k{index}", width) for index, (_, width) in enumerate(shape)] + [("result", RESULT)]


def source(shape, size, elastic=0):
    text, p4info = program(
        fields_of(shape), key=[(f"k{n}", kind) for n, (kind, _) in enumerate(shape)], size=size
    )
    p4info.tables[0].preamble.annotations.extend([f"@elastic({elastic})"] * bool(elastic))
    return text, p4info


def entry_of(shape, key, result, text=b""):
    """`key` has a value and a length for each field."""
    entry = p4r.TableEntry(table_id=TABLE, metadata=text)
    for number, ((kind, _), (value, length)) in enumerate(zip(shape, key, strict=True), 1):
        if kind == "exact":
            entry.match.add(field_id=number).exact.value = octets(value)
        elif length:
            entry.match.add(field_id=number, lpm={"value": octets(value), "prefix_len": length})
    entry.action.action.action_id = ACTION
    entry.action.action.params.add(param_id=1, value=octets(result))
    return entry


def random_key(rng, shape):
    lengths = [rng.randint(0, width) if kind == "lpm" else width for kind, width in shape]
    return [
        (rng.getrandbits(rng.choice([length, rng.randint(0, length)])) << width - length, length)
        for length, (_, width) in zip(lengths, shape, strict=True)
    ]


def spoil(rng, shape, change):
    """Makes an update unusual, which need not make it wrong."""
    entry = change.entity.table_entry
    call, match = entry.action.action, rng.choice(entry.match or [p4r.FieldMatch(field_id=1)])
    holder, width = rng.choice(
        [
            (call.params[0], RESULT),
            (match.exact if match.HasField("exact") else match.lpm, shape[match.field_id - 1][1]),
        ]
    )
    value = int.from_bytes(holder.value)
    rng.choice(
        [
            lambda: setattr(holder, "value", rng.choice([b"", bytes(rng.randrange(24)) + holder.value])),
            lambda: setattr(
                holder, "value", octets(value | 1 << width + rng.choice([0, rng.randrange(140)]))
            ),
            lambda: setattr(holder, "value", octets(value | 1 << rng.randrange(width))),
            lambda: setattr(match.lpm, "prefix_len", rng.choice([-1, 0, 1, 16, 17, 136, 137, 1 << 20])),
            lambda: setattr(match, "field_id", rng.randrange(5)),
            lambda: setattr(call, "action_id", rng.choice([0, ACTION + 1])),
            lambda: setattr(call.params[0], "param_id", 2),
            lambda: setattr(change, "type", rng.choice([0, 4, 257])),
            lambda: setattr(
                entry, rng.choice(["priority", "controller_metadata", "idle_timeout_ns", "table_id"]), 7
            ),
            lambda: setattr(entry, rng.choice(["is_const", "is_default_action"]), True),
            lambda: setattr(entry.counter_data, "packet_count", 5),
            lambda: entry.ClearField(rng.choice(["action", "match"])),
            lambda: entry.match.reverse(),
            lambda: entry.match.append(match),
            lambda: call.params.append(call.params[0]),
            lambda: call.params.pop(),
        ]
    )()


def random_request(rng, shape, keys):
    request, kinds = p4r.WriteRequest(), rng.choice([[INSERT], [MODIFY], [DELETE], [INSERT, MODIFY, DELETE]])
    texts = rng.sample(TEXTS, rng.choice([1, 2, 5]))
    for _ in range(200):
        entry = entry_of(shape, rng.choice(keys), rng.getrandbits(rng.randint(0, RESULT)), rng.choice(texts))
        if (kind := rng.choice(kinds)) == DELETE and len(texts) == 1:
            entry.ClearField("action")
        change = update(kind, table_entry=entry)
        if entry.HasField("action") and rng.random() < 0.25:
            spoil(rng, shape, change)
        request.updates.append(change)
    data = bytearray(request.SerializeToString())
    for _ in range(rng.choice([0, 0, 1, 2])):
        data[rng.randrange(len(data))] ^= 1 << rng.randrange(8)
    return bytes(data)


def errors_of(switch, updates):
    try:
        switch.write(updates)
    except WriteError as error:
        return [(each.canonical_code, each.message) for each in error.errors]
    return []


def listed(entities):
    return sorted(each.SerializeToString() for each in entities)


@pytest.mark.parametrize("name", SHAPES)
def test_columns_do_and_refuse_what_single_updates_do(name, monkeypatch):
    shape, rng, singly, plain = SHAPES[name], random.Random(name), [], Pipeline._command
    monkeypatch.setattr(Pipeline, "_command", lambda self, each: singly.append(self) or plain(self, each))
    by_columns, reference = Switch(), Switch()
    for switch in (by_columns, reference):
        switch.load(*source(shape, 150))
    pipeline, keys, codes = by_columns._device.pipeline, [random_key(rng, shape) for _ in range(400)], set()
    for _ in range(60):
        data = random_request(rng, shape, keys)
        try:
            errors = errors_of(reference, p4r.WriteRequest.FromString(data).updates)
        except DecodeError:
            with pytest.raises(RequestError, match="not a WriteRequest"):
                by_columns.write(data)
        else:
            assert errors_of(by_columns, data) == errors
            codes |= {code for code, _ in errors}
        held = reference.read(ALL)
        dumped = p4r.ReadResponse.FromString(b"".join(pipeline.responses([ALL]))).entities
        assert listed(by_columns.read(ALL)) == listed(held) == listed(dumped)
        held += reference.read(p4r.Entity(table_entry={"table_id": TABLE, "is_default_action": True}))
        labels = {(each.table_entry.metadata, each.table_entry.controller_metadata) for each in held}
        assert len(pipeline.labels) == len(labels - {(b"", 0)})
    assert len(codes) >= 7
    assert singly.count(pipeline) < len(singly) / 4


def test_an_action_for_the_default_only_is_refused_however_often():
    text, p4info = source(SHAPES["short"], 150)
    p4info.tables[0].action_refs[0].scope = p4i.ActionRef.DEFAULT_ONLY
    switch = Switch()
    switch.load(text, p4info)
    updates = [update(INSERT, table_entry=entry_of(SHAPES["short"], [(n, 16)], 1)) for n in range(99)]
    assert errors_of(switch, p4r.WriteRequest(updates=updates).SerializeToString()) == errors_of(
        switch, updates
    )
    assert not switch.read(ALL)


@pytest.mark.parametrize("kind", ["exact", "lpm"])
def test_an_elastic_table_grows_to_its_annotation_and_keeps_metadata(client, target, kind):
    shape, room = [(kind, 128)], 300 if target == "bmv2" else 5000
    client.load(*source(shape, 300, elastic=5000))

    def write(change, numbers, offset):
        entries = [entry_of(shape, [(n << 60, 80)], n + offset, b"%d" % (n % 3 + offset)) for n in numbers]
        return entries, client.write([update(change, table_entry=each) for each in entries])

    def result(number):
        return unpack(fields_of(shape), client.exchange(pack(fields_of(shape), {"k0": number << 60})))[
            "result"
        ]

    assert write(INSERT, range(room), 1)[1] == ["OK"] * room
    assert write(INSERT, [room], 1)[1] != ["OK"]
    assert write(DELETE, range(0, room, 2), 1)[1] == ["OK"] * (room // 2)
    changed, statuses = write(MODIFY, range(1, room, 2), 7)
    added, more = write(INSERT, range(room, room + 100), 9)
    assert set(statuses + more) == {"OK"}
    assert listed(client.read(table_entry=ALL.table_entry)) == listed(changed + added)
    assert [result(n) for n in (0, 1, room - 2, room - 1, room + 99)] == [0, 8, 0, room + 6, room + 108]


def test_metadata_follows_each_change_of_an_entry_or_the_default(client, target):
    shape = [("exact", 128)]
    client.load(*source(shape, 300, elastic=5000))
    entry, default = entry_of(shape, [(1, 0)], 1, b"first"), entry_of([], [], 2, b"default")
    entry.controller_metadata, default.is_default_action = (1 << 64) - 1, True
    client.write([update(INSERT, table_entry=entry), update(MODIFY, table_entry=default)])
    assert client.read(table_entry=ALL.table_entry) == [entry]
    assert client.read(table_entry={"table_id": TABLE, "is_default_action": True}) == [default]
    assert unpack(fields_of(shape), client.exchange(pack(fields_of(shape), {})))["result"] == 2
    if target != "bmv2":
        client.write(
            [update(MODIFY, table_entry={"table_id": TABLE, "match": entry.match, "metadata": b"2nd"})]
        )
        entry.metadata, entry.controller_metadata = b"2nd", 0
        assert client.read(table_entry={"table_id": TABLE, "metadata": b"2nd"}) == [entry]
        assert client.read(table_entry={"table_id": TABLE, "metadata": b"first"}) == []
    entry.metadata, entry.controller_metadata = b"", 0
    client.write([update(MODIFY, table_entry=entry)])
    assert client.read(table_entry=ALL.table_entry) == [entry]


def test_many_cells_of_a_counter_read_as_each_does_alone():
    rng, (text, p4info), switch = random.Random(1), sampler(), Switch()
    tree, counter = json.loads(text), p4info.counters[0].preamble
    next(each for each in tree["counter_arrays"] if each["name"] == counter.name)["size"] = 5000
    switch.load(json.dumps(tree).encode(), p4info)

    def cell(index, **more):
        return p4r.Entity(counter_entry={"counter_id": counter.id, "index": {"index": index}, **more})

    def read(wanted):
        return list(p4r.ReadResponse.FromString(b"".join(switch._device.pipeline.responses(wanted))).entities)

    indexes = [0, 4999, 0, *rng.sample(range(5000), 200)]
    counts = ({"packet_count": rng.getrandbits(rng.randrange(64)), "byte_count": -index} for index in indexes)
    switch.write(p4r.Update(type=MODIFY, entity=cell(index, data=next(counts))) for index in indexes)
    whole = p4r.Entity(counter_entry={"counter_id": counter.id})
    for wanted in ([whole], list(map(cell, indexes))):
        assert read(wanted) == [found for each in wanted for found in switch.read(each)]
    for outside in (-1, 5000):
        with pytest.raises(RequestError, match="outside an array"):
            read(list(map(cell, [*indexes, outside])))
