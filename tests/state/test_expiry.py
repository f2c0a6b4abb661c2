"""The wheel, and adaptive timeouts."""

import asyncio
import random
import tracemalloc

import pytest
from pfctl_support import MemoryLink

from p4pf.compiler.evaluator.flow import Flow, Leg
from p4pf.compiler.rules import DEFAULT_TIMEOUTS
from p4pf.controller.state.session import Session
from p4pf.controller.state.timeouts import (
    DEFAULT_PROFILE,
    PROFILES,
    STEPS,
    Overrides,
    Timeouts,
    adaptive_steps,
)
from p4pf.controller.state.wheel import Wheel
from p4pf.p4src.generated.layout import Record, Timeout

SECOND = 1_000_000
DAY = 86400 * SECOND


def new_session(port=1):
    flow = Flow(4, 17, 1, port, 2, 53)
    return Session(Leg(flow, flow, flow), Record())


def test_the_wheel_gives_each_session_once_and_soon_after_its_deadline():
    draw, wheel, deadlines, taken = random.Random(1), Wheel(), {}, 0
    sessions = [new_session() for _ in range(50)]
    for now in range(0, 200 * SECOND, SECOND // 20):
        session = draw.choice(sessions)
        if draw.random() < 0.2:
            wheel.cancel(session)
            deadlines.pop(session, None)
        else:
            deadlines[session] = now + draw.randrange(draw.choice((SECOND, 5 * SECOND, DAY)))
            wheel.schedule(session, deadlines[session])
        for due in wheel.take(now, 100):
            assert deadlines.pop(due) < now
            taken += 1
        assert all(deadline > now - SECOND // 5 for deadline in deadlines.values())
    assert taken > 1000


def test_the_wheel_gives_no_more_than_it_is_asked_for():
    wheel = Wheel()
    for _ in range(5):
        wheel.schedule(new_session(), 0)
    assert [len(wheel.take(SECOND, 2)) for _ in range(4)] == [2, 2, 1, 0]


def test_the_wheel_keeps_nothing_for_connections_that_closed():
    wheel, session = Wheel(), new_session()
    tracemalloc.start()
    for second in range(10000):
        wheel.schedule(session, second * SECOND + DAY)
        wheel.cancel(session)
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 50_000


@pytest.mark.parametrize(
    ("states", "start", "end", "share"),
    [
        (6000, 6000, 12000, 1),
        (9000, 6000, 12000, 0.5),
        (11999, 6000, 12000, 1 / STEPS),
        (12000, 6000, 12000, 0),
        (50000, 6000, 12000, 0),
        (50000, 0, 0, 1),
    ],
)
def test_adaptive_scaling(states, start, end, share):
    assert adaptive_steps(states, start, end) == share * STEPS


@pytest.mark.parametrize(
    ("seconds", "states"),
    [(dict.fromkeys(DEFAULT_TIMEOUTS, 0), 0), (DEFAULT_TIMEOUTS, DEFAULT_TIMEOUTS["adaptive.end"])],
    ids=["set", "scaled"],
)
def test_timeouts_of_zero_leave_the_first_packet_a_second(seconds, states):
    timeouts = Timeouts(MemoryLink())
    timeouts.configure(seconds)
    timeouts.adapt(states, {})
    asyncio.run(timeouts.write())
    for timeout in Timeout:
        left = SECOND if timeout.label.endswith("-first") else 0
        assert timeouts.deadlines(Record(timeout=timeout, last_seen=DAY)) == (DAY + left, DAY + left)


def test_profiles_are_shared_run_out_and_come_back():
    timeouts = Timeouts(link=None)
    profiles = [(Overrides((("udp.first", seconds),)), Overrides()) for seconds in range(1, PROFILES + 1)]
    assert [timeouts.acquire(each) for each in profiles] == [*range(1, PROFILES), None]
    assert [timeouts.acquire(each) for each in (DEFAULT_PROFILE, profiles[6])] == [0, 7]
    timeouts.release(7)
    assert timeouts.acquire(profiles[-1]) is None
    timeouts.release(7)
    assert timeouts.acquire(profiles[-1]) == 7
