"""Loops and checksums of the payload, which the kernel switch refuses: see sampler/loops.p4."""

import json
import random
import struct

import pytest
from engine_support import CPU, sampler

from p4pf.controller.net.checksum import checksum
from p4pf.engine import EngineError, Switch
from p4pf.engine.kernel.backend import Kernel
from p4pf.engine.translate.layout import Layout

ASK = struct.Struct(">BHBBII")


@pytest.fixture(scope="module")
def switch():
    with Switch() as started:
        started.load(*sampler("loops"))
        yield started


@pytest.mark.parametrize(("count", "step"), [(0, 1), (5, 1), (10, 3), (2**32 - 1, 1), (2**20 * 7, 7)])
def test_loop_with_continue_and_break(switch, count, step):
    wanted = sum(i for i in range(0, min(count, 1000) if step == 1 else count, step) if i != 3)
    ((port, frame),) = switch.inject(1, ASK.pack(0, 0, 0, step, count, 0))
    assert (port, ASK.unpack(frame)[-1]) == (CPU, wanted % 2**32)


def test_loop_that_does_not_end_drops_the_packet(switch):
    assert switch.inject(1, ASK.pack(0, 0, 0, 0, 1, 0)) == []
    assert switch.inject(1, ASK.pack(0, 0, 0, 1, 1, 0))


@pytest.mark.parametrize("more", range(4))
def test_checksum_takes_in_the_payload(switch, more):
    rng = random.Random(more)
    for size in (0, 1, 2, 7, 1500):
        rest = rng.randbytes(more + size)
        good = checksum(b"\x09" + rest)
        for sent, wrong in ((good, 0), (good ^ 1, 1)):
            reply = ASK.pack(more, good, wrong, 9, 0, 0) + rest
            assert switch.inject(1, ASK.pack(more, sent, 0, 9, 0, 0) + rest) == [(CPU, reply)]


def test_the_kernel_refuses_both_with_their_lines():
    program = json.loads(sampler("loops")[0])
    with pytest.raises(EngineError, match=r"^loops.p4:2\d: the kernel switch does not support `for` loops$"):
        Kernel(Layout(program))
    for action in program["actions"]:
        action["primitives"] = []
    with pytest.raises(EngineError, match=r"^loops.p4:41: the kernel .* checksums `_with_payload`$"):
        Kernel(Layout(program))
