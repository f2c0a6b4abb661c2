"""Rates, and the life of a source node."""

import tracemalloc
from types import SimpleNamespace

from p4pf.compiler.rules import Rate, State
from p4pf.controller.state.sources import NodeKey, Sources, Threshold

KEY = NodeKey("limit", 5, 4, 1)


def lingering(seconds):
    clock = SimpleNamespace(seconds=0.0)
    sources = Sources(clock)
    sources.linger = seconds
    return clock, sources


def test_a_burst_exceeds_a_rate_by_its_last_member():
    threshold = Threshold()
    verdicts = [threshold.exceeded_by_one_more(100 + step / 10, Rate(3, 10)) for step in range(4)]
    assert verdicts == [False, False, False, True]


def test_a_count_fades_linearly():
    assert [Threshold(8, 100).at(now, 10) for now in (100, 105, 110, 500)] == [8, 4, 0, 0]


def test_a_steady_stream_exceeds_a_rate_only_if_it_is_faster():
    for pause, exceeds in ((3, False), (1, True)):
        threshold = Threshold()
        assert (
            any(threshold.exceeded_by_one_more(now, Rate(5, 10)) for now in range(0, 300, pause)) is exceeds
        )


def test_a_node_lingers_after_its_last_state():
    clock, sources = lingering(10)
    sources.release(sources.hold(KEY, None))
    clock.seconds = 5
    sources.release(sources.hold(KEY, None))
    for clock.seconds, nodes in ((10, 1), (14.9, 1), (15, 0)):
        sources.expire()
        assert len(sources) == nodes


def test_a_node_with_a_state_stays():
    clock, sources = lingering(10)
    sources.release(sources.hold(KEY, None))
    node = sources.hold(KEY, None)
    clock.seconds = 100
    sources.expire()
    assert sources.get(KEY) is node
    sources.release(node)
    clock.seconds = 110
    sources.expire()
    assert len(sources) == 0


def test_a_source_that_comes_and_goes_takes_no_more_memory_for_it():
    clock, sources = lingering(86400)
    tracemalloc.start()
    for clock.seconds in range(10000):
        sources.release(sources.hold(KEY, None))
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 50_000


def test_limits_on_states_and_nodes():
    _, sources = lingering(0)
    state, other = State(max_src_states=1, max_src_nodes=1), KEY._replace(address=2)
    assert sources.admits(KEY, state)
    node = sources.hold(KEY, state)
    assert not sources.admits(KEY, state)
    assert not sources.admits(other, state)
    assert sources.hits == {"max-src-states": 1, "max-src-nodes": 1}
    sources.release(node)
    assert sources.admits(other, state)
