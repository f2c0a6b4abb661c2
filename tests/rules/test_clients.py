"""The real program on each switch, as a plain P4Runtime client reads it."""

import tempfile

import grpc
import pytest
from engine_support import DELETE, MODIFY, TARGETS, Client, process, update
from finsy.proto import p4r
from google.protobuf import text_format
from rules_support import NET
from rules_support.labelled import CLASSIC, MODERN

from p4pf.cli.main import main
from p4pf.controller.switch.pipeline import Pipeline
from p4pf.p4src.generated.layout import COUNTER_CELLS

pytestmark = pytest.mark.slow
PIPELINE = Pipeline.builtin()


@pytest.fixture(scope="module", params=TARGETS)
def target(request):
    return request.param


@pytest.fixture(scope="module")
def client(target):
    """Its channel has gRPC's default limit of 4 MB."""
    with (
        tempfile.TemporaryDirectory() as folder,
        process(target, address := f"unix:{folder}/p4runtime"),
        Client(address) as connected,
    ):
        connected.load(PIPELINE.program, PIPELINE.p4info)
        yield connected


def labels(entries):
    names = {each.preamble.id: each.preamble.name for each in PIPELINE.p4info.tables}
    return {PIPELINE.decode(names[each.table_id], each) for each in entries}


@pytest.mark.parametrize("rules", [MODERN, CLASSIC], ids=["modern", "classic"])
def test_what_compile_prints_loads_and_reads_back_with_its_metadata(client, tmp_path, capsys, rules):
    (file := tmp_path / 'my "é".conf').write_text(rules)
    (tmp_path / "net.toml").write_text(NET)
    assert main(["compile", "-f", str(file), "--net", str(tmp_path / "net.toml")]) == 0
    updates = text_format.Parse(capsys.readouterr().out, p4r.WriteRequest()).updates
    assert set(client.write(updates)) == {"OK"}
    written = [each.entity.table_entry for each in updates[:-1]]
    tables = {each.table_id for each in written}
    found = labels(entry for each in tables for entry in client.read(table_entry={"table_id": each}))
    client.write([update(DELETE, table_entry=each) for each in written])
    assert found == labels(written)
    assert {f"{file}:3", "set skip"} < {each.origin for each in found}


def fill(client, counter, cells, packets, octets):
    data = p4r.CounterData(packet_count=packets, byte_count=octets)
    for first in range(0, cells, 16384):
        indexes = range(first, min(cells, first + 16384))
        entries = ({"counter_id": counter, "index": {"index": each}, "data": data} for each in indexes)
        assert set(client.write([update(MODIFY, counter_entry=each) for each in entries])) == {"OK"}


def test_each_counter_can_be_read_whole(client):
    for counter in PIPELINE.p4info.counters:
        assert counter.size <= COUNTER_CELLS
        assert len(client.read(counter_entry={"counter_id": counter.preamble.id})) == counter.size


def read_filled(client, name, cells, packets, octets):
    fill(client, counter := PIPELINE.counter_id(name), cells, packets, octets)
    found = client.read(counter_entry={"counter_id": counter})
    assert len(found) == COUNTER_CELLS
    assert sum((each.data.packet_count, each.data.byte_count) == (packets, octets) for each in found) == cells


def test_large_counts_can_be_read_whole_and_only_bmv2_has_a_bound(client, target):
    largest = 2**63 - 1
    if target != "bmv2":
        read_filled(client, "rules", COUNTER_CELLS, largest, largest)
        return
    read_filled(client, "addresses", 90_000, largest, largest)
    read_filled(client, "rules", COUNTER_CELLS, 2**35 - 1, 2**49 - 1)
    with pytest.raises(grpc.RpcError, match="RESOURCE_EXHAUSTED"):
        read_filled(client, "rules", COUNTER_CELLS, 2**35, 2**49 - 1)
