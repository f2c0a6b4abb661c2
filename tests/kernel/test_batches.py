"""Many updates of a table reach the kernel in one call. They do there what they do in the engine."""

import contextlib
import random

import pytest
from finsy.proto import p4r
from kernel_support import Wired
from lab_support import needs_kernel, needs_root
from writes_support import PIPELINE, random_entry

from p4pf.common import bpf
from p4pf.compiler.entries import Change
from p4pf.controller.switch.encoding import encode
from p4pf.engine import Switch, WriteError
from p4pf.engine.p4runtime import batches
from p4pf.engine.p4runtime.device import Device
from p4pf.topo.namespaces import private_network

TABLES = ("filter_in.src_classes", "filter_in.group0.verdicts", "filter_in.group0.shape")


def refusals(write, updates):
    try:
        write(updates)
    except WriteError as error:
        return [each.canonical_code for each in error.errors]
    return []


def held(read):
    wanted = (p4r.Entity(table_entry={"table_id": PIPELINE.table_id(table)}) for table in TABLES)
    return sorted((each for table in wanted for each in read(table)), key=p4r.Entity.SerializeToString)


def random_updates(rng, table, pool, present):
    """Mostly ones that all work."""
    change = rng.choice([Change.INSERT, *Change])
    matches = [each for each in pool if (each in present) != (change is Change.INSERT)]
    matches = matches[: rng.choice([20, 100, 1000])] + rng.choices(pool, k=rng.choice([0, 0, 0, 3]))
    return [
        (change, random_entry(rng, table)._replace(match=each, origin=str(rng.randrange(9))))
        for each in matches
    ]


@needs_root
@needs_kernel
@pytest.mark.slow
def test_the_maps_and_their_copy_hold_what_the_engine_holds(monkeypatch):
    rng, engine, refused = random.Random(1), Switch(), set()
    engine.load(PIPELINE.program, PIPELINE.p4info)
    with private_network(), contextlib.ExitStack() as stack:
        stack.callback((plane := Wired([1], 1)).stop)
        device = Device(0, plane)
        device.load(p4r.ForwardingPipelineConfig(p4info=PIPELINE.p4info, p4_device_config=PIPELINE.program))
        for table in TABLES:
            pool = list(dict.fromkeys(random_entry(rng, table).match for _ in range(400)))
            for _ in range(25):
                wanted = p4r.Entity(table_entry={"table_id": PIPELINE.table_id(table)})
                present = {PIPELINE.decode(table, each.table_entry).match for each in engine.read(wanted)}
                pieces = encode(PIPELINE, random_updates(rng, table, pool, present), lambda: 4096)
                data = b"".join(piece.data for piece in pieces)
                codes = refusals(engine.write, data)
                assert refusals(device.pipeline.write, batches.parse(data)[1]) == codes
                refused.update(codes)
        expected = held(engine.read)
        assert held(device.pipeline.read) == expected and len(expected) > 100 and len(refused) >= 3
        assert len(device.pipeline.labels) == len({each.table_entry.metadata for each in expected})
        monkeypatch.setattr(bpf, "_BATCH", 16)
        device.pipeline._memory.inherit()  # as a process that takes over
        for each in expected:
            each.table_entry.ClearField("metadata")
        assert held(device.pipeline.read) == sorted(expected, key=p4r.Entity.SerializeToString)
