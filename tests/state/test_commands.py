"""Commands come alone or in bundles, and free a slot only if the session is over by its last-seen time."""

import pytest

from p4pf.compiler.network import CPU_PORT
from p4pf.compiler.policy import Flag, Policy
from p4pf.controller import wire
from p4pf.controller.state.record import CACHE_SLOTS, NEVER_SEEN, Record, Timeout
from p4pf.controller.switch.pipeline import Pipeline
from p4pf.controller.wire import Op, Status
from p4pf.engine import Switch

STATE = Policy(Flag.PASS | Flag.STATE, iface=1).pack()
HELD = Record(key=1, generation=7, near=STATE, last_seen=5000, timeout=Timeout.UDP_FIRST)


@pytest.fixture
def switch():
    with Switch() as switch:
        switch.load(Pipeline.builtin().program, Pipeline.builtin().p4info)
        poll = wire.Poll(settled=True, state_limit=10, ordinary_limit=10)
        switch.inject(CPU_PORT, wire.command_header(Op.POLL, 0, 0, 0) + poll.pack())
        yield switch


def status(switch, op, record, overdue=0):
    header = wire.command_header(op, 0, CACHE_SLOTS, record.generation, overdue)
    [(_, answer)] = switch.inject(CPU_PORT, header + record.pack())
    return wire.Answer.parse(answer).status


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
    assert status(switch, Op.WRITE, HELD) is Status.DONE
    answered = status(switch, Op.EXPIRE, HELD._replace(**as_read), overdue)
    killed = status(switch, Op.KILL, HELD)
    assert (answered, killed) == (expected, Status.GONE if expected is Status.DONE else Status.DONE)


@pytest.mark.parametrize("count", range(1, wire.BUNDLE + 1))
def test_a_bundle_runs_in_order_and_answers_each_command(switch, count):
    steps = [
        (Op.KILL, 7, Status.GONE),
        (Op.WRITE, 7, Status.DONE),
        (Op.KILL, 8, Status.GONE),
        (Op.KILL, 7, Status.DONE),
        (Op.WRITE, 7, Status.GONE),
        (Op.WRITE, 8, Status.DONE),
        (Op.EXPIRE, 8, Status.DONE),
        (Op.UPDATE, 8, Status.GONE),
    ][:count]
    orders = [
        wire.command_header(op, serial, CACHE_SLOTS, generation) + HELD._replace(generation=generation).pack()
        for serial, (op, generation, _) in enumerate(steps)
    ]
    [(_, message)] = switch.inject(CPU_PORT, wire.bundle(orders))
    answers = [wire.Answer.parse(message, place) for place in range(count)]
    assert [(each.serial, each.status) for each in answers] == list(enumerate(each[2] for each in steps))
