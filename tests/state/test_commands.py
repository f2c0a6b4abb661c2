"""Commands are safe to repeat, and keep the index and the totals right."""

import random

import pytest
from index_support import ROOM, SECRET, placed

from p4pf.compiler.evaluator.flow import Flow
from p4pf.controller import wire
from p4pf.controller.state import pages
from p4pf.controller.state.keys import key_of
from p4pf.controller.switch.pipeline import Pipeline
from p4pf.engine import Switch
from p4pf.p4src.generated.layout import (
    CPU_PORT,
    NEVER_SEEN,
    NO_SLOT,
    PAGE,
    Command,
    Flag,
    Op,
    Policy,
    Poll,
    Record,
    RuleStates,
    SessionFlag,
    Status,
    Timeout,
    Timeouts,
)

STATE = Policy(Flag.PASS | Flag.STATE, rule=2, iface=1).pack()
FLOW = Flow(6, 17, 1, 1000, 2, 53)
LIMIT = 40
SETTINGS = Poll(secret=SECRET, settled=True, state_limit=LIMIT, ordinary_limit=LIMIT, copies_seen=7000)


def record_for(forward, reply):
    record = Record(
        key_of(forward), key_of(forward), key_of(reply), flags=SessionFlag.BY_CONTROLLER, near=STATE
    )
    return record._replace(last_seen=5000, timeout=Timeout.UDP_FIRST)


HELD = record_for(FLOW, FLOW.reverse())


@pytest.fixture
def switch():
    with Switch() as switch:
        switch.load(Pipeline.builtin().program, Pipeline.builtin().p4info)
        ask(switch, Op.POLL, SETTINGS)
        ask(switch, Op.TIMEOUTS, Timeouts(seconds=10 << 32 * Timeout.UDP_FIRST))
        yield switch


def ask(switch, op, body=0, slot=NO_SLOT, generation=0, **more):
    command = Command(op, slot=slot, generation=generation, **more)
    [(_, answer)] = switch.inject(
        CPU_PORT, wire.order(command, body if isinstance(body, int) else body.pack())
    )
    return wire.Answer.parse(answer)


def slots(switch, page=0):
    return [slot for slot, _ in pages.records(ask(switch, Op.PAGE, slot=page))]


def write(switch, port, **more):
    record = record_for(FLOW._replace(dport=port), FLOW._replace(sport=port).reverse())
    return ask(switch, Op.WRITE, record, **more)


def totals(switch):
    return Poll.unpack(ask(switch, Op.POLL, Poll()).body)


@pytest.mark.parametrize(
    ("last_seen", "settings", "end"),
    [
        (5000, {}, 10_005_000),
        (NEVER_SEEN, {}, 10_007_000),
        (5000, {"adaptive_slope": 1 << 31}, 5_005_000),
        (5000, {"adaptive_slope": 1 << 31, "adaptive_start": 1}, 10_005_000),
        (5000, {"adaptive_slope": 1 << 33}, 1_005_000),
    ],
)
def test_a_sweep_frees_a_session_when_it_expires_and_no_sooner(switch, last_seen, settings, end):
    written = ask(switch, Op.WRITE, HELD._replace(last_seen=last_seen))
    assert written.record == HELD._replace(generation=1, last_seen=last_seen)
    ask(switch, Op.POLL, SETTINGS._replace(**settings))
    for now, left in ((end - 1, [written.slot]), (end, [])):
        switch.set_clock(now)
        ask(switch, Op.SWEEP)
        assert (slots(switch), totals(switch).states) == (left, len(left))


def test_a_kill_in_bulk_spares_what_started_after_the_reading(switch):
    first, second, third = (write(switch, port) for port in (1, 2, 3))
    mask, newest = 1 << first.slot | 1 << third.slot, third.record.generation
    ask(switch, Op.SWEEP, mask, generation=newest)
    assert slots(switch) == [second.slot]
    assert {write(switch, port).slot for port in (4, 5)} == {first.slot, third.slot}
    ask(switch, Op.SWEEP, mask, generation=newest)
    assert len(slots(switch)) == 3


def test_a_command_for_another_generation_does_nothing(switch):
    steps = [
        (Op.KILL, 1, Status.GONE),
        (Op.WRITE, 1, Status.DONE),
        (Op.KILL, 2, Status.GONE),
        (Op.KILL, 1, Status.DONE),
        (Op.KILL, 1, Status.GONE),
        (Op.WRITE, 2, Status.DONE),
        (Op.UPDATE, 1, Status.GONE),
        (Op.KILL, 2, Status.DONE),
        (Op.UPDATE, 2, Status.GONE),
    ]
    assert [(op, each, ask(switch, op, HELD, 1, each).status) for op, each, _ in steps] == steps


def test_the_switch_counts_each_rules_states_and_holds_its_max(switch):
    def counts(clear=0):
        return RuleStates.unpack(ask(switch, Op.STATES, clear << 128).body >> 128)

    answers = [write(switch, port, near_max=2) for port in (1, 2, 3)]
    assert [each.status for each in answers] == [Status.DONE, Status.DONE, Status.MAX]
    ask(switch, Op.KILL, 0, answers[0].slot, answers[0].record.generation)
    assert counts(RuleStates(created=3).pack()) == RuleStates(created=2, current=1)
    assert write(switch, 3, near_max=2).status is Status.DONE
    assert (counts(), totals(switch).over_max) == (RuleStates(created=1, current=2), 1)


def test_a_change_marks_its_page_until_that_is_read(switch):
    ask(switch, Op.POLL, SETTINGS._replace(ordinary_limit=1000))
    last = [write(switch, port) for port in range(2 * PAGE)][-1]
    assert [ask(switch, Op.CHANGES, mask).body for mask in (0b010, 0b111, 0b111)] == [0b111, 0b101, 0]
    ask(switch, Op.KILL, 0, last.slot, last.record.generation)
    assert ask(switch, Op.CHANGES).body == 0b100


def test_ports_says_which_keys_are_taken(switch):
    for port in (1000, 1003, 1015, 1016):
        write(switch, port)
    assert ask(switch, Op.PORTS, key_of(FLOW.reverse())).body == 1 << 15 | 1 << 3 | 1


@pytest.mark.parametrize("op", [each for each in Op if Op.POLL < each < Op.ANSWER])
def test_an_index_out_of_range_harms_nothing(switch, op):
    write(switch, 1)
    for slot in (1 << 20, (1 << 32) - 1):
        ask(switch, op, slot=slot)
    assert slots(switch) == [1]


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

    def is_full(pair):
        keys = [*pair, *(each for other, _ in held.values() for each in other)]
        return any(sum(places[each] == places[flow] for each in keys) > ROOM for flow in pair)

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
        elif is_full(pair) or len(held) == LIMIT:
            expected = Status.CONFLICT if is_full(pair) else Status.LIMIT
            assert (answer.status, answer.slot) == (expected, NO_SLOT)
            seen.add(expected)
        else:
            assert answer.status is Status.DONE
            assert answer.slot not in held
            held[answer.slot] = pair, answer.record
    assert seen == {Status.CONFLICT, Status.LIMIT}
    assert (totals(switch).states, totals(switch).last_slot) == (len(held), LIMIT)
    assert slots(switch) == sorted(held)
