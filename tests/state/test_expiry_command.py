"""The switch frees a slot only if the session is over by its own last-seen time."""

import pytest

from p4pf.compiler.network import CPU_PORT
from p4pf.compiler.pipeline import Pipeline
from p4pf.compiler.policy import Flag, Policy
from p4pf.controller import wire
from p4pf.controller.state.record import CACHE_SLOTS, NEVER_SEEN, Record, Timeout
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
