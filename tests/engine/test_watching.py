"""What a watched switch reports of a frame."""

from pathlib import Path

import pytest
from engine_support import INSERT, sampler, update
from sampler_support import Ask, Op, answer_entry

from p4pf.engine import Switch
from p4pf.engine.watching import Access, Lookup, WatchedSwitch

SOURCE = (Path(__file__).parent / "sampler" / "sampler.p4").read_text().splitlines()


@pytest.fixture(scope="module")
def switch():
    with WatchedSwitch(seed=1) as started:
        started.load(*sampler())
        yield started


def steps(switch, kind, *arguments):
    switch.inject(1, Ask(*arguments).pack())
    return [step for step in switch.steps() if isinstance(step, kind)]


def test_a_lookup_has_its_key_its_entry_and_its_line(switch):
    entry = answer_entry(1, 1 << 100)
    switch.write([update(INSERT, table_entry=entry)])
    hit, miss = (steps(switch, Lookup, Op.TABLE, key)[-1] for key in (1, 2))
    assert (hit.key, hit.entry) == ([1], entry)
    assert (miss.key, miss.entry.is_default_action) == ([2], True)
    assert "table answers" in SOURCE[hit.place.line - 1]


def test_registers_are_reported_in_order_and_also_out_of_range(switch):
    steps(switch, Access, Op.REGISTER, 7, 0, 1 << 127)
    read, write = steps(switch, Access, Op.REGISTER, 7, 0, 5)
    # The sampler keeps its value from bit 203 on.
    assert [(each.verb, each.cell, each.value >> 203) for each in (read, write)] == [
        ("read", 7, 1 << 127),
        ("write", 7, 5),
    ]
    assert ".read(" in SOURCE[read.place.line - 1] and ".write(" in SOURCE[write.place.line - 1]
    assert [each.in_range for each in steps(switch, Access, Op.REGISTER, 100_000)] == [False, False]


def test_an_entry_that_matches_everything_is_told_from_the_others():
    with WatchedSwitch() as switch:
        switch.load(*sampler("choices"))
        for key, answer in ((0x7F, 1), (0xC0, 2)):
            switch.inject(1, bytes((2, 1, key, 0)))
            (lookup,) = switch.steps()  # the table that p4c makes of a `switch` is not the user's
            assert (lookup.key, lookup.entry.action.action.params[0].value) == ([1, key], bytes([answer]))
        switch.inject(1, bytes((3, 0, 0, 0)))
        assert [(each.entry.priority, list(each.entry.match)) for each in switch.steps()] == [(1, [])]


def test_watching_changes_no_frame(switch):
    with Switch(seed=1) as plain:
        plain.load(*sampler())
        for op in Op:
            frame = Ask(op, 3, 5, rest=bytes(range(128, 160))).pack()
            assert switch.inject(1, frame) == plain.inject(1, frame)
