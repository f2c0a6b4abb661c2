"""The in-process switch, and what only the embedded engine promises."""

import json
import random
import threading

import pytest
from engine_support import (
    ACTION,
    CPU,
    INSERT,
    MODIFY,
    TABLE,
    Client,
    assign,
    compiled,
    field,
    number,
    octets,
    operation,
    program,
    sampler,
    update,
)
from finsy.proto import p4r
from sampler_support import Ask, Op, answer_entry, meter_entry

import p4pf.p4src
from p4pf.engine import EngineError, Switch, WriteError, memory


@pytest.fixture
def switch():
    with Switch(seed=1) as started:
        started.load(*sampler())
        yield started


def ask(switch, *arguments):
    ((port, frame),) = switch.inject(1, Ask(*arguments).pack())
    assert port == CPU
    return Ask.unpack(frame)


def test_only_a_program_that_is_not_in_the_cache_is_translated(switch, monkeypatch):
    def refuse(_layout):
        raise EngineError("translated")

    monkeypatch.setattr(memory, "translate", refuse)
    text, p4info = sampler()
    switch.load(text, p4info)
    with pytest.raises(EngineError, match="translated"):
        switch.load(json.dumps(json.loads(text) | {"program": "another.p4"}).encode(), p4info)


def test_clock_moves_only_when_set(switch):
    assert ask(switch, Op.CLOCK).answer == 0
    switch.set_clock((1 << 48) + 5)
    assert ask(switch, Op.CLOCK).answer == 5


def test_counted_names_the_cells_of_the_last_frame_only(switch):
    ask(switch, Op.COUNT, 2)
    assert switch.counted()[-1:] == [("seen", 2)]
    ask(switch, Op.COUNT, 4)  # out of range
    assert {("seen", 2), ("seen", 4)}.isdisjoint(switch.counted())


def test_meter_refills_on_the_injected_clock(switch):
    switch.write([update(MODIFY, meter_entry=meter_entry(0, cir=1, cburst=1, pir=3, pburst=2))])
    colours = []
    for now in (0, 0, 0, 333_333, 333_334, 1_000_000, 1_000_000, 10**12, 10**12, 10**12):
        switch.set_clock(now)
        colours.append(ask(switch, Op.METER).answer)
    assert colours == [0, 1, 2, 2, 1, 0, 1, 0, 1, 2]


def test_seed_decides_the_random_numbers():
    def draws(seed):
        with Switch(seed=seed) as switch:
            switch.load(*sampler())
            return [ask(switch, Op.RANDOM, 0, 2**32 - 1).a for _ in range(4)]

    assert draws(1) == draws(1) != draws(2)
    assert draws(None) != draws(None)


def test_two_switches_share_no_state(switch):
    with Switch() as other:
        other.load(*sampler())
        ask(switch, Op.REGISTER, 0, 0, 9)
        assert (ask(other, Op.REGISTER).answer, ask(switch, Op.REGISTER).answer) == (0, 9)


def test_write_error_has_a_status_for_each_update(switch):
    with pytest.raises(
        WriteError, match="1 of 2 updates failed; update 1: the entry already exists"
    ) as caught:
        switch.write([update(INSERT, table_entry=answer_entry(1, 5))] * 2)
    assert [error.canonical_code for error in caught.value.errors] == [0, 6]


def test_long_table_is_read_whole():
    entries = [p4r.TableEntry(table_id=TABLE, action={"action": {"action_id": ACTION}}) for _ in range(5000)]
    for key, entry in enumerate(entries):
        entry.match.add(field_id=1).exact.value = octets(key)
        entry.action.action.params.add(param_id=1, value=b"\1")
    with Switch() as switch:
        switch.load(*program([("k", 16), ("result", 8)], key=[("k", "exact")], size=5000))
        switch.write(update(INSERT, table_entry=entry) for entry in entries)
        with Client(switch.serve()) as client:
            assert client.read(table_entry=p4r.TableEntry(table_id=TABLE)) == entries


def test_only_the_counter_of_a_const_entry_can_be_written():
    text, p4info = program([("k", 8), ("result", 8)], key=[("k", "exact")])
    tree = json.loads(text)
    action = {"action_id": 1, "action_data": ["0x5"]}
    constant = {"match_key": [{"match_type": "exact", "key": "0x1"}], "action_entry": action, "priority": 1}
    tree["pipelines"][0]["tables"][1]["entries"] = [constant]
    entry = p4r.TableEntry(table_id=TABLE, counter_data={"packet_count": 7})
    entry.match.add(field_id=1).exact.value = b"\1"
    with Switch() as switch:
        switch.load(json.dumps(tree).encode(), p4info)
        switch.write([update(MODIFY, table_entry=entry)])
        assert switch.inject(1, b"\1\0") == [(CPU, b"\1\5")]
        (found,) = (each.table_entry for each in switch.read(p4r.Entity(table_entry=entry)))
        assert found.counter_data.packet_count == 8
        entry.action.CopyFrom(found.action)
        with pytest.raises(WriteError, match="has const entries"):
            switch.write([update(MODIFY, table_entry=entry)])


def test_p4info_may_list_a_table_that_p4c_dropped_only_if_it_has_no_key():
    text, p4info = program([("k", 8)])
    table = p4info.tables.add(preamble={"id": TABLE, "name": "unused"})
    with Switch() as switch:
        switch.load(text, p4info)
        table.match_fields.add(id=1, name="k", bitwidth=8, match_type="EXACT")
        with pytest.raises(EngineError, match="P4Info has the table unused, and the JSON does not"):
            switch.load(text, p4info)


def test_served_switch_sends_packet_ins_and_keeps_what_packet_outs_emit(switch):
    with Client(switch.serve()) as client:
        punted = ask(switch, Op.ECHO, 7)
        assert Ask.unpack(client.receive()) == punted
        client.send(Ask(Op.FORWARD, 3).pack())
        client.exchange(Ask(Op.ECHO).pack())
        assert [(port, Ask.unpack(frame).failure) for port, frame in switch.drain()] == [(3, CPU)]
        assert switch.drain() == []


def test_no_packet_sees_half_of_a_modified_entry(switch):
    values = [1 << 127 | 1, 1 << 126 | 2]
    switch.write([update(INSERT, table_entry=answer_entry(1, values[0]))])
    flips = [update(MODIFY, table_entry=answer_entry(1, value)) for value in values * 50]
    writer = threading.Thread(target=lambda: [switch.write(flips) for _ in range(50)])
    writer.start()
    seen = {ask(switch, Op.TABLE, 1).answer for _ in range(3000)}
    writer.join()
    assert seen <= set(values)


@pytest.mark.parametrize(
    ("statement", "named"),
    [
        ({"op": "recirculate", "parameters": []}, "action run: .* recirculate_preserving_field_list"),
        (assign(field("h", "a"), operation("valid_union", None, number(1))), "the operator valid_union"),
        (assign(field("h", "a"), operation("<<", number(1), field("h", "a"))), "shift counts"),
        (assign(field("h", "missing"), number(1)), "not p4c's v1model JSON"),
    ],
)
def test_refused_program_is_named_and_the_old_one_stays(switch, statement, named):
    with pytest.raises(EngineError, match=named):
        switch.load(*program([("a", 32)], [statement]))
    assert ask(switch, Op.TABLE).answer == 7


@pytest.mark.parametrize("text", [b"", b"[]", b"{}", b"\xff", b'{"header_types": 5}'])
def test_text_that_is_not_a_program_gets_a_cause(switch, text):
    with pytest.raises(EngineError, match="not p4c's v1model JSON"):
        switch.load(text, sampler()[1])


def test_odd_names_do_not_reach_the_compiler():
    source, p4info = program([('a */ "b"\n#error', 8)])
    with Switch() as switch:
        switch.load(source.replace(b'"run"', json.dumps("int main(); é").encode()), p4info)
        assert switch.inject(1, b"xy") == [(CPU, b"xy")]


@pytest.mark.slow(minutes=3)
@pytest.mark.timeout(600)
def test_firewall_program_compiles_without_warnings_and_forwards_no_noise():
    rng = random.Random(3)
    with Switch() as switch:
        switch.load(*compiled(f"{p4pf.p4src.__path__[0]}/generated/p4pf"))
        output = [switch.inject(1, rng.randbytes(rng.randint(1, 200))) for _ in range(200)]
        assert {port for frames in output for port, _ in frames} <= {CPU}
