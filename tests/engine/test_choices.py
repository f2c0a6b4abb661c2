"""`switch`, const entries, header unions and varbits, on each switch: see sampler/choices.p4."""

import enum
import json

import pytest
from engine_support import DELETE, INSERT, MODIFY, field, operation, sampler, update
from finsy.proto import p4r

from p4pf.engine import Switch

Op = enum.IntEnum("Op", "SWITCH EXACT LPM TERNARY RANGE VARBITS UNION UNIONS", start=0)


@pytest.fixture(scope="module")
def ask(client):
    client.load(*sampler("choices"))

    def exchange(op, a, b=0, rest=b""):
        reply = client.exchange(bytes((op, a, b, 0)) + rest)
        return reply[3], reply[4:].hex()

    return exchange


@pytest.mark.parametrize(
    ("op", "answers"),
    [
        (Op.SWITCH, {(0, 1): 12, (1, 1): 12, (254, 1): 255, (255, 2): 12, (0, 0): 9}),
        (Op.EXACT, {(0, 0): 1, (1, 2): 2, (2, 1): 0}),
        (Op.LPM, {(1, 0x7F): 1, (1, 0xC0): 2, (1, 0xC1): 3, (2, 0xC1): 0}),
        (Op.TERNARY, {(3, 5): 1, (3, 6): 2, (1, 6): 3}),
        (Op.RANGE, {(9, 0): 3, (10, 0): 1, (15, 0): 2, (30, 0): 2, (31, 0): 3}),
    ],
)
def test_the_entry_that_p4_prefers_wins(ask, op, answers):
    assert {key: ask(op, *key)[0] for key in answers} == answers


def entries_of(client, name):
    (table,) = (each for each in sampler("choices")[1].tables if each.preamble.alias == name)
    found = client.read(table_entry=p4r.TableEntry(table_id=table.preamble.id))
    return sorted(found, key=lambda entry: entry.action.action.params[0].value)


def test_const_entries_read_back_as_specified(ask, client, target):
    if target == "bmv2":
        pytest.skip("BMv2 numbers the priorities in its own way")

    def shown(name):
        entries = entries_of(client, name)
        assert all(entry.is_const for entry in entries)
        return [(entry.priority, *entry.match) for entry in entries]

    def match(number, **kind):
        return p4r.FieldMatch(field_id=number, **kind)

    one = match(1, exact={"value": b"\1"})
    assert shown("by_prefix") == [
        (0, one),
        (0, one, match(2, lpm={"value": b"\x80", "prefix_len": 1})),
        (0, one, match(2, lpm={"value": b"\xc1", "prefix_len": 8})),
    ]
    assert shown("by_mask") == [
        (3, match(1, ternary={"value": b"\1", "mask": b"\1"}), match(2, optional={"value": b"\5"})),
        (2, match(1, ternary={"value": b"\2", "mask": b"\2"})),
        (1,),
    ]
    assert shown("by_range") == [
        (2, match(1, range={"low": b"\x0a", "high": b"\x14"})),
        (3, match(1, range={"low": b"\x0f", "high": b"\x1e"})),
        (1,),
    ]


def test_const_entries_cannot_be_written(ask, client, target):
    if target == "bmv2":
        pytest.skip("BMv2 refuses with other codes than the specification's")
    entry = entries_of(client, "by_value")[1]
    entry.is_const = False
    entry.action.action.params[0].value = b"\7"
    writes = [update(kind, table_entry=entry) for kind in (INSERT, MODIFY, DELETE)]
    assert client.write(writes) == ["PERMISSION_DENIED"] * 3
    assert ask(Op.EXACT, 1, 2)[0] == 2


@pytest.mark.parametrize("size", [0, 1, 7, 8, 9, 16, 20])
def test_varbits_are_equal_if_all_their_bytes_are(ask, size):
    ask(Op.VARBITS, 20, 20, bytes(range(40)))  # leaves different bytes behind the shorter values
    data = bytes(range(100, 100 + size))
    assert ask(Op.VARBITS, size, size, data + data + b"tail")[0] == 1
    for place in range(size):
        other = data[:place] + b"\1" + data[place + 1 :]
        assert ask(Op.VARBITS, size, size, data + other)[0] == 2


def test_varbits_of_two_lengths_differ(ask, target):
    assert ask(Op.VARBITS, 1, 2, b"\5\5\0")[0] == 2
    assert ask(Op.VARBITS, 1, 2, b"\0\0\0")[0] == (1 if target == "bmv2" else 2)


@pytest.mark.parametrize(("a", "valid", "after"), [(0, 1, "07"), (1, 1, "beef"), (2, 0, ""), (3, 3, "0707")])
def test_a_union_has_at_most_one_valid_header(ask, a, valid, after):
    assert ask(Op.UNION, a, rest=b"\x07\xff") == (valid, after + "ff")


@pytest.mark.parametrize(("a", "after"), [(0, "01023301"), (1, "023301"), (2, "beef010233"), (3, "01aa01")])
def test_a_stack_of_unions(ask, target, a, after):
    if target == "bmv2" and a == 1:
        pytest.skip("on BMv2, what pop_front removes from a stack of unions comes back at its end")
    assert ask(Op.UNIONS, a, rest=bytes.fromhex("01023301ff")) == (1, after + "ff")


def test_a_stack_of_unions_fills_up(ask):
    assert ask(Op.UNIONS, 0, rest=bytes.fromhex("010101020000")) == (2, "010101020000")


def test_last_of_a_stack_of_unions():
    """BMv2 can't load what p4c writes for `hdr.many.last.short.value`, so it is not in the program."""
    text, p4info = sampler("choices")
    tree = json.loads(text)
    (state,) = (each for each in tree["parsers"][0]["parse_states"] if each["name"] == "short")
    index = operation("last_stack_index", None, {"type": "header_union_stack", "value": "many"})
    for name, source in (("a", index), ("b", field("many", "short.value"))):
        state["parser_ops"].append({"op": "set", "parameters": [field("ask", name), source]})
    with Switch() as switch:
        switch.load(json.dumps(tree).encode(), p4info)
        ((_, reply),) = switch.inject(1, bytes((Op.UNIONS, 0, 0, 0, 1, 0xFF)))
    assert reply[1:3] == b"\0\1"
