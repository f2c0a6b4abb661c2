"""Random inserts, changes and deletes against a dictionary that is searched entry by entry."""

import random

import pytest
from engine_support import ACTION, DELETE, INSERT, MODIFY, TABLE, octets, pack, program, unpack, update
from finsy.proto import p4r

SHAPES = {
    "exact": [("exact", 9), ("exact", 130), ("exact", 1)],
    "prefix": [("lpm", 128)],
    "short prefix": [("lpm", 8)],
    "exact and prefix": [("exact", 3), ("lpm", 136), ("exact", 7)],
    "list": [("ternary", 70), ("range", 16), ("exact", 2), ("optional", 5), ("lpm", 16), ("range", 64)],
}
RESULT = 100


def nearby(rng, bases, width):
    """Close to one of a few values, so that prefixes nest and probes hit."""
    return (rng.choice(bases) ^ rng.getrandbits(3) << rng.randrange(width)) % (1 << width)


def random_match(rng, kind, width, bases):
    """(value, mask), or a range's ends."""
    value, full = nearby(rng, bases, width), (1 << width) - 1
    if kind == "range":
        return rng.choice([(0, full), tuple(sorted([value, rng.getrandbits(width)]))])
    masks = {
        "exact": full,
        "lpm": full ^ full >> rng.randint(0, width),
        "ternary": rng.choice([0, rng.getrandbits(width)]),
        "optional": rng.choice([0, full]),
    }
    return value & masks[kind], masks[kind]


def table_entry(shape, identity, result):
    matches, priority = identity
    entry = p4r.TableEntry(table_id=TABLE, priority=priority)
    for index, ((kind, width), (value, mask)) in enumerate(zip(shape, matches, strict=True), 1):
        if kind == "range" and (value, mask) != (0, (1 << width) - 1):
            entry.match.add(field_id=index, range={"low": octets(value), "high": octets(mask)})
        elif kind != "range" and mask:
            more = {"lpm": {"prefix_len": mask.bit_count()}, "ternary": {"mask": octets(mask)}}.get(kind, {})
            entry.match.add(field_id=index, **{kind: {"value": octets(value), **more}})
    entry.action.action.action_id = ACTION
    entry.action.action.params.add(param_id=1, value=octets(result))
    return entry


def look_up(shape, model, key):
    hits = [
        (priority, sum(mask.bit_count() for _, mask in matches), result)
        for (matches, priority), result in model.items()
        if all(
            a <= value <= b if kind == "range" else value & b == a
            for (kind, _), (a, b), value in zip(shape, matches, key, strict=True)
        )
    ]
    return max(hits)[2] if hits else 0


def random_updates(rng, shape, bases, model, priorities, deleting):
    """Changes the model, and returns the same updates with the status each should get."""
    for _ in range(80):
        kind = rng.choice(
            [DELETE, DELETE, DELETE, MODIFY] if deleting else [INSERT, INSERT, INSERT, MODIFY, DELETE]
        )
        if model and rng.random() < (0.1 if kind == INSERT else 0.9):
            identity = rng.choice(list(model))
        else:
            identity = (tuple(random_match(rng, *part, bases) for part in shape), next(priorities, 0))
        result, status = rng.getrandbits(RESULT) | 1, "OK"
        if (kind == INSERT) == (identity in model):
            status = "ALREADY_EXISTS" if kind == INSERT else "NOT_FOUND"
        elif kind == DELETE:
            del model[identity]
        else:
            model[identity] = result
        yield update(kind, table_entry=table_entry(shape, identity, result)), status


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[pytest.mark.slow] * (name not in ("exact and prefix", "list")))
        for name in SHAPES
    ],
)
def test_table_agrees_with_a_plain_model(client, name):
    shape, rng, model = SHAPES[name], random.Random(name), {}
    fields = [(f"k{index}", width) for index, (_, width) in enumerate(shape)] + [("result", RESULT)]
    client.load(
        *program(fields, key=[(f"k{index}", kind) for index, (kind, _) in enumerate(shape)], size=340)
    )
    bases = [rng.getrandbits(200) for _ in range(2)]
    priorities = iter(rng.sample(range(1, 10_000), 2000) if name == "list" else [])
    hits = 0
    for deleting in [False] * 5 + [True] * 4 + [False] * 3:
        updates, statuses = zip(*random_updates(rng, shape, bases, model, priorities, deleting), strict=True)
        assert client.write(updates) == list(statuses)
        keys = [[nearby(rng, bases, width) for _, width in shape] for _ in range(60)]
        keys += [[part[0] for part in matches] for matches, _ in model]
        for key in keys:
            client.send(pack(fields, {f"k{index}": value for index, value in enumerate(key)}))
            expected = look_up(shape, model, key)
            assert unpack(fields, client.receive())["result"] == expected
            hits += bool(expected)
    assert hits > 100
    listed = client.read(table_entry=p4r.TableEntry(table_id=TABLE))
    expected = [table_entry(shape, *item) for item in model.items()]
    assert sorted(map(str, listed)) == sorted(map(str, expected))
