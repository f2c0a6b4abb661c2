"""What each v1model feature does to a packet. Every test here also holds on BMv2."""

import random
import struct
import zlib

import pytest
from engine_support import DELETE, INSERT, MODIFY, sampler, update
from finsy.proto import p4r
from sampler_support import Ask, Op, answer_entry, clone_session, ident, meter_entry


@pytest.fixture(scope="module")
def ask(client):
    client.load(*sampler())
    return lambda *args, **fields: Ask.unpack(client.exchange(Ask(*args, **fields).pack()))


def checksum(data):
    total = sum(struct.unpack(f">{(len(data) + 1) // 2}H", data + b"\0" * (len(data) % 2)))
    return 0xFFFF - (total % 0xFFFF or (0xFFFF if total else 0))


def crc16(data):
    crc = 0
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (0xA001 if crc & 1 else 0)
    return crc


def test_payload_of_the_largest_size_passes_unchanged(ask):
    payload = random.Random(1).randbytes(66_000)
    assert ask(Op.ECHO, rest=payload).rest == payload


def test_frame_too_short_for_its_first_header_passes_unparsed(ask, client):
    assert client.exchange(b"short") == b"short"


def test_parser_loop_skips_what_it_advances_over(ask):
    reply = ask(Op.WALK, rest=b"\x05\x03x\x06\x02\x00end")
    assert (reply.failure, reply.answer, reply.rest) == (0, 2, b"\x00end")


@pytest.mark.parametrize(
    ("op", "a", "rest", "failure"),
    [
        (Op.WALK, 0, b"\x05\x09x", 1),
        (Op.WALK, 0, b"\x05\x01x", 5),
        (Op.STACK, 0, b"\x00\x01\x00", 1),
        (Op.STACK, 0, bytes(8), 2),
        (Op.VARBIT, 72, bytes(20), 3),
        (Op.VARBIT, 12, bytes(20), 4),
        (Op.VARBIT, 64, bytes(9), 1),
    ],
)
def test_parser_error_is_reported_and_the_rest_is_kept(ask, op, a, rest, failure):
    reply = ask(op, a, rest=rest)
    assert (reply.failure, reply.rest) == (failure, rest)


@pytest.mark.parametrize(("a", "after"), [(0, "000100028003"), (1, "000900010002"), (2, "00028003")])
def test_header_stack(ask, a, after):
    assert ask(Op.STACK, a, rest=bytes.fromhex("000100028003ff")).rest.hex() == after + "ff"


@pytest.mark.parametrize("size", [0, 1, 3, 8])
def test_checksum_over_a_varbit_is_verified_and_updated(ask, size):
    data = bytes(range(200, 200 + size))
    good = checksum(b"\xff\xff\x12\x34" + data).to_bytes(2) + data + b"tail"
    for sent, wrong in [(good, 0), (b"\x00\x01" + good[2:], 1)]:
        reply = ask(Op.VARBIT, 8 * size, 0xFFFF1234, rest=sent)
        assert (reply.answer, reply.rest) == (wrong, good)


def test_hashes(ask):
    rng = random.Random(2)
    for _ in range(20):
        a, b, wide = rng.getrandbits(32), rng.getrandbits(32), rng.getrandbits(128)
        data = wide.to_bytes(16) + a.to_bytes(4)
        assert struct.unpack(">IHHQ", ask(Op.HASH, a, b, wide).answer.to_bytes(16)) == (
            zlib.crc32(data + b"\x01"),
            5 + crc16(data) % 1000,
            checksum(a.to_bytes(4) + b.to_bytes(4)[1:]),
            ((a & 0xFFF) << 32 | b) << 4,
        )


def test_register_keeps_each_cell(ask):
    values = {0: 1 << 127 | 1, 1: 2**128 - 1, 99_999: 5}
    assert [ask(Op.REGISTER, index, answer=value).answer for index, value in values.items()] == [0] * 3
    assert [ask(Op.REGISTER, index).answer for index in values] == list(values.values())


def test_register_ignores_an_index_out_of_range(ask, target):
    if target == "bmv2":
        pytest.skip("a release build of BMv2 checks no register index, and crashes")
    held = [ask(Op.REGISTER, index, answer=7).answer for index in (0, 99_999)]
    assert ask(Op.REGISTER, 100_000, answer=6).answer == ask(Op.REGISTER, 100_000).answer == 0
    assert [
        ask(Op.REGISTER, index, answer=old).answer for index, old in zip((0, 99_999), held, strict=True)
    ] == [7, 7]


def test_counter_is_counted_read_and_reset(ask, client):
    for index in (2, 2, 3, 4):
        ask(Op.COUNT, index, rest=b"xy")
    everything = p4r.CounterEntry(counter_id=ident("seen"))
    counts = [
        (e.index.index, e.data.packet_count, e.data.byte_count) for e in client.read(counter_entry=everything)
    ]
    assert counts[1:] == [(1, 0, 0), (2, 2, 60), (3, 1, 30)]
    one = p4r.CounterEntry(counter_id=ident("seen"), index={"index": 2}, data={"packet_count": 9})
    assert client.write([update(MODIFY, counter_entry=one)]) == ["OK"]
    assert client.read(counter_entry=one) == [one]


def test_meter_is_green_until_configured_then_spends_its_bursts(ask, client):
    assert {ask(Op.METER, 1).answer for _ in range(10)} == {0}
    entry = meter_entry(1, cir=0, cburst=2, pir=0, pburst=3)
    assert client.write([update(MODIFY, meter_entry=entry)]) == ["OK"]
    assert [ask(Op.METER, 1).answer for _ in range(5)] == [0, 0, 1, 2, 2]
    assert client.read(meter_entry=meter_entry(1)) == [entry]
    assert client.write([update(MODIFY, meter_entry=meter_entry(1))]) == ["OK"]
    assert ask(Op.METER, 1).answer == 0


def test_clone_is_the_original_frame_with_only_preserved_metadata(ask, client):
    session = clone_session(5, instance=3)
    statuses = client.write([update(INSERT, packet_replication_engine_entry=session)] * 2)
    assert statuses == ["OK", "ALREADY_EXISTS"]
    clone = ask(Op.CLONE, 5, 77, rest=b"payload")
    assert (clone.b, clone.answer, clone.length, clone.rest) == (77, 77 << 96 | 3, 35, b"pa")
    original = Ask.unpack(client.receive())
    assert (original.b, original.rest) == (0, b"payload")
    assert client.read(packet_replication_engine_entry=clone_session(0)) == [session]
    assert client.write([update(DELETE, packet_replication_engine_entry=session)] * 2) == ["OK", "NOT_FOUND"]
    assert ask(Op.CLONE, 5, 77, rest=b"payload").rest == b"payload"


def test_hit_miss_and_direct_counter(ask, client):
    assert client.write([update(INSERT, table_entry=answer_entry(1, 1 << 100))]) == ["OK"]
    assert [(r.answer, r.b) for r in (ask(Op.TABLE, 1), ask(Op.TABLE, 2))] == [(1 << 100, 1), (7, 2)]
    assert client.write([update(MODIFY, table_entry=answer_entry(1, 8))]) == ["OK"]
    assert ask(Op.TABLE, 1).answer == 8
    if not client.has_direct_counters:
        return
    counter = p4r.DirectCounterEntry(table_entry=answer_entry(1))
    (found,) = client.read(direct_counter_entry=counter)
    assert (found.data.packet_count, found.data.byte_count) == (2, 56)
    counter.data.packet_count = 40
    assert client.write([update(MODIFY, direct_counter_entry=counter)]) == ["OK"]
    (found,) = client.read(table_entry=p4r.TableEntry(table_id=ident("answers"), counter_data={}))
    assert found.counter_data == counter.data


def test_default_action_is_changed_read_and_reset(ask, client):
    changed, bare = answer_entry(None, 99, "setting"), answer_entry(None, None, "setting")
    assert client.write([update(MODIFY, table_entry=changed)]) == ["OK"]
    assert ask(Op.ECHO).answer == 99
    assert [entry.action for entry in client.read(table_entry=bare)] == [changed.action]
    assert client.write([update(MODIFY, table_entry=bare)]) == ["OK"]
    assert ask(Op.ECHO, answer=5).answer == 0


def test_first_const_entry_wins_and_action_run_branches(ask):
    replies = [ask(Op.CONSTANT, a, b) for a, b in [(0x11, 9), (0x11, 100), (0x12, 100), (0x12, 10)]]
    assert [(reply.answer, reply.a) for reply in replies] == [(2, 0x11), (3, 0x11), (1, 0xFF), (4, 0x12)]


def test_random_covers_its_range_with_both_ends(ask):
    assert {ask(Op.RANDOM, 3, 5).a for _ in range(100)} == {3, 4, 5}


def test_dropped_packet_does_not_come_out(ask, client):
    client.send(Ask(Op.FORWARD, 0).pack())
    assert ask(Op.EXIT).op == Op.EXIT


@pytest.mark.parametrize(
    ("a", "b", "rest", "length"),
    [(1, 0, b"abab", 30), (0, 0, b"ab", 30), (1, 1, b"", 28), (0, 1, b"ab", 30), (3, 2, b"ab\x80\x02", 32)],
)
def test_headers_are_copied_added_and_removed(ask, a, b, rest, length):
    reply = ask(Op.HEADERS, a, b, rest=b"ab")
    assert (reply.rest, reply.length) == (rest, length)


def test_exit_ends_ingress_but_not_egress(ask):
    assert [(r.answer, r.length) for r in (ask(Op.EXIT, 1), ask(Op.EXIT, 0))] == [(0, 28), (1, 28)]


def test_condition_inside_an_action_on_signed_values(ask):
    assert ask(Op.BRANCH, 0xFFFFFFFF, 0).answer == 1
    assert ask(Op.BRANCH, 0xFFFFFF00, 0x80000000).answer == 0xFFFFFFF0
