"""Commands come alone or in bundles, are safe to repeat, and keep the index and the totals right."""

import random

import pytest
from index_support import ROOM, SECRET, placed

from p4pf.compiler.evaluator.flow import Flow
from p4pf.controller import wire
from p4pf.controller.state.keys import key_of
from p4pf.controller.switch.pipeline import Pipeline
from p4pf.engine import Switch
from p4pf.p4src.generated.layout import (
    BUNDLE,
    CPU_PORT,
    NEVER_SEEN,
    NO_SLOT,
    Command,
    Flag,
    Op,
    Policy,
    Poll,
    Record,
    SessionFlag,
    Status,
    Timeout,
)

STATE = Policy(Flag.PASS | Flag.STATE, iface=1).pack()
FLOW = Flow(6, 17, 1, 1000, 2, 53)
LIMIT = 40


def record_for(forward, reply):
    record = Record(key_of(forward), key_of(reply), flags=SessionFlag.BY_CONTROLLER, near=STATE)
    return record._replace(last_seen=5000, timeout=Timeout.UDP_FIRST)


HELD = record_for(FLOW, FLOW.reverse())


@pytest.fixture
def switch():
    with Switch() as switch:
        switch.load(Pipeline.builtin().program, Pipeline.builtin().p4info)
        ask(switch, Op.POLL, Poll(secret=SECRET, settled=True, state_limit=LIMIT, ordinary_limit=LIMIT))
        yield switch


def ask(switch, op, body, slot=NO_SLOT, generation=0, overdue=0):
    command = Command(op, slot=slot, generation=generation, now=overdue)
    [(_, answer)] = switch.inject(CPU_PORT, wire.order(command, body.pack()))
    return wire.Answer.parse(answer)


def totals(switch):
    return Poll.unpack(ask(switch, Op.POLL, Poll()).body)


@pytest.mark.parametrize(
    ("as_read", "overdue", "expected"),
    [
        ({}, 0, Status.DONE),
        ({"last_seen": 4000}, 1000, Status.DONE),
        ({"last_seen": 4000}, 999, Status.ALIVE),
        ({"last_seen": 4000, "timeout": Timeout.UDP_SINGLE}, 9000, Status.ALIVE),
        ({"last_seen": 4000, "far": STATE}, 9000, Status.ALIVE),
        ({"last_seen": NEVER_SEEN}, 10**12, Status.ALIVE),
    ],
)
def test_packets_since_the_reading_count_unless_they_are_too_old(switch, as_read, overdue, expected):
    written = ask(switch, Op.WRITE, HELD)
    record, place = written.record, (written.slot, written.record.generation)
    assert (written.status, record) == (Status.DONE, HELD._replace(generation=record.generation))
    answered = ask(switch, Op.EXPIRE, record._replace(**as_read), *place, overdue).status
    killed = ask(switch, Op.KILL, record, *place).status
    assert (answered, killed) == (expected, Status.GONE if expected is Status.DONE else Status.DONE)


@pytest.mark.parametrize("count", range(1, BUNDLE + 1))
def test_a_bundle_runs_in_order_and_answers_each_command(switch, count):
    steps = [
        (Op.KILL, 1, Status.GONE),
        (Op.WRITE, 1, Status.DONE),
        (Op.KILL, 2, Status.GONE),
        (Op.KILL, 1, Status.DONE),
        (Op.KILL, 1, Status.GONE),
        (Op.WRITE, 2, Status.DONE),
        (Op.EXPIRE, 2, Status.DONE),
        (Op.UPDATE, 2, Status.GONE),
    ][:count]
    orders = [
        wire.order(
            Command(op, Status.DONE, serial, 1, generation), HELD._replace(generation=generation).pack()
        )
        for serial, (op, generation, _) in enumerate(steps)
    ]
    [(_, message)] = switch.inject(CPU_PORT, wire.bundle(orders))
    answers = [wire.Answer.parse(message, place) for place in range(count)]
    assert [(each.serial, each.status) for each in answers] == list(enumerate(each[2] for each in steps))


def test_a_repeated_write_changes_nothing_even_with_another_secret(switch):
    first = ask(switch, Op.WRITE, HELD)
    ask(switch, Op.POLL, Poll(secret=12345 << 250 | 1))
    again = ask(switch, Op.WRITE, HELD._replace(last_seen=1))
    assert (again.status, again.slot, again.record) == (Status.DONE, first.slot, first.record)
    assert (totals(switch).states, totals(switch).inserts) == (1, 1)


def test_crowded_buckets_agree_with_a_dictionary(switch):
    draw, held, seen = random.Random(1), {}, set()
    places = {placed(FLOW, bucket, mark): bucket for bucket in range(6) for mark in range(1, 60)}
    flows = list(places)

    def owner(flow):
        return next((slot for slot, (pair, _) in held.items() if flow in pair), NO_SLOT)

    def is_full(flow):
        return sum(places[each] == places[flow] for pair, _ in held.values() for each in pair) >= ROOM

    for _ in range(3000):
        if held and draw.random() < 0.2:
            slot = draw.choice(list(held))
            _, record = held.pop(slot)
            answer = ask(switch, Op.KILL, record, slot, record.generation)
            assert (answer.status, answer.record) == (Status.DONE, record)
            continue
        # A flow from an endpoint to itself is its own reply.
        pair = draw.choices(flows, k=2) if draw.random() < 0.9 else [draw.choice(flows)] * 2
        answer, rival = ask(switch, Op.WRITE, record_for(*pair)), owner(pair[0]) or owner(pair[1])
        if rival:
            expected = Status.DONE if held[rival][0] == pair else Status.CONFLICT
            assert (answer.status, answer.slot, answer.record) == (expected, rival, held[rival][1])
        elif any(map(is_full, pair)) or len(held) == LIMIT:
            expected = Status.CONFLICT if any(map(is_full, pair)) else Status.LIMIT
            assert (answer.status, answer.slot) == (expected, NO_SLOT)
            seen.add(expected)
        else:
            assert answer.status is Status.DONE
            assert answer.slot not in held
            held[answer.slot] = pair, answer.record
    assert seen == {Status.CONFLICT, Status.LIMIT}
    assert (totals(switch).states, totals(switch).last_slot) == (len(held), LIMIT)
    assert ask(switch, Op.SCAN, Record()).body == sum(1 << slot for slot in held)
