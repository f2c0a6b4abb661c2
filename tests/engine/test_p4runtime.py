"""The P4Runtime server. What is not marked `by_the_specification` also holds on BMv2."""

import contextlib
import queue
import tempfile

import grpc
import pytest
from engine_support import DEADLINE, DELETE, INSERT, MODIFY, Client, process, sampler, update
from finsy.proto import U128, p4r, rpc_code
from sampler_support import Ask, Op, answer_entry, ident

ECHO = Ask(Op.ECHO).pack()


@pytest.fixture(autouse=True)
def loaded(client):
    client.load(*sampler(), cookie=42)


@pytest.fixture
def strict(target):
    if target == "bmv2":
        pytest.skip("BMv2 departs from the specification here")


by_the_specification = pytest.mark.usefixtures("strict")


def refusal(call, *arguments):
    with pytest.raises(grpc.RpcError) as caught:
        call(*arguments)
    return caught.value.code().name


def test_capabilities_name_a_version(client):
    assert client.stub.Capabilities(p4r.CapabilitiesRequest()).p4runtime_api_version.startswith("1.")


def test_pipeline_is_read_back_in_the_parts_asked_for(client):
    def get(kind):
        request = p4r.GetForwardingPipelineConfigRequest(response_type=kind)
        config = client.stub.GetForwardingPipelineConfig(request).config
        return config.cookie.cookie, len(config.p4info.tables), config.p4_device_config

    assert get("COOKIE_ONLY") == (42, 0, b"")
    assert get("P4INFO_AND_COOKIE") == (42, 3, b"")
    assert get("ALL") == (42, 3, client.fitted(sampler()[0]))


def test_setting_the_pipeline_wipes_tables_and_registers(client):
    client.write([update(INSERT, table_entry=answer_entry(1, 5))])
    client.exchange(Ask(Op.REGISTER, answer=5).pack())
    client.load(*sampler())
    assert client.read(table_entry=p4r.TableEntry(table_id=ident("answers"))) == []
    assert Ask.unpack(client.exchange(Ask(Op.REGISTER).pack())).answer == 0


def test_batch_goes_on_after_each_error(client, target):
    too_wide = "INVALID_ARGUMENT" if target == "bmv2" else "OUT_OF_RANGE"
    without_match, without_parameter, prioritized = (answer_entry(2, 5) for _ in range(3))
    without_match.ClearField("match")
    without_parameter.action.action.ClearField("params")
    prioritized.priority = 1
    cases = [
        (INSERT, answer_entry(1, 5), "OK"),
        (INSERT, answer_entry(1, 6), "ALREADY_EXISTS"),
        (MODIFY, answer_entry(2, 6), "NOT_FOUND"),
        (DELETE, answer_entry(2), "NOT_FOUND"),
        (INSERT, answer_entry(1 << 32, 5), too_wide),
        (INSERT, answer_entry(2, 1 << 128), too_wide),
        (INSERT, without_match, "INVALID_ARGUMENT"),
        (INSERT, without_parameter, "INVALID_ARGUMENT"),
        (INSERT, prioritized, "INVALID_ARGUMENT"),
        (INSERT, answer_entry(None, 5), "INVALID_ARGUMENT"),
        (MODIFY, answer_entry(None, 5, "constants"), "PERMISSION_DENIED"),
        (INSERT, answer_entry(3, 5), "OK"),
    ]
    assert client.write([update(kind, table_entry=entry) for kind, entry, _ in cases]) == [
        c[2] for c in cases
    ]
    listed = client.read(table_entry=p4r.TableEntry(table_id=ident("answers")))
    assert listed == [answer_entry(1, 5), answer_entry(3, 5)]
    assert client.read(table_entry=answer_entry(3)) == [answer_entry(3, 5)]


def test_full_table_refuses_until_an_entry_is_deleted(client):
    statuses = client.write([update(INSERT, table_entry=answer_entry(key, 1)) for key in range(5)])
    assert [status == "OK" for status in statuses] == [True] * 4 + [False]
    swap = [update(DELETE, table_entry=answer_entry(0)), update(INSERT, table_entry=answer_entry(4, 1))]
    assert client.write(swap) == ["OK", "OK"]


def test_registers_cannot_be_read(client):
    entity = p4r.Entity(register_entry=p4r.RegisterEntry(register_id=ident("cells")))
    assert refusal(list, client.stub.Read(p4r.ReadRequest(entities=[entity]))) == "UNIMPLEMENTED"


def test_packet_outs_are_answered_in_order(client):
    for start in range(0, 600, 30):
        for serial in range(start, start + 30):
            client.send(Ask(Op.ECHO, serial).pack())
        assert [Ask.unpack(client.receive()).a for _ in range(30)] == list(range(start, start + 30))


def test_backup_reads_but_does_not_write_or_send(client, address):
    with Client(address, election_id=5) as backup:
        assert not backup.is_primary
        assert refusal(backup.write, [update(INSERT, table_entry=answer_entry(1, 5))]) == "PERMISSION_DENIED"
        assert refusal(backup.load, *sampler()) == "PERMISSION_DENIED"
        backup.send(Ask(Op.ECHO, 1).pack())
        assert len(backup.read(table_entry=answer_entry(None))) == 1
        assert Ask.unpack(client.exchange(Ask(Op.ECHO, 2).pack())).a == 2


def test_higher_election_id_takes_over_until_it_leaves(client, address):
    with Client(address, election_id=1 << 64) as usurper:
        assert usurper.is_primary
        assert not client.next_standing()
        assert refusal(client.write, [update(INSERT, table_entry=answer_entry(1, 5))]) == "PERMISSION_DENIED"
        assert usurper.write([update(INSERT, table_entry=answer_entry(1, 6))]) == ["OK"]
        assert Ask.unpack(usurper.exchange(ECHO)).op == Op.ECHO
    assert client.next_standing()
    assert Ask.unpack(client.exchange(Ask(Op.TABLE, 1).pack())).answer == 6


def test_election_id_in_use_is_refused(address):
    assert refusal(Client, address, 10) == "INVALID_ARGUMENT"


@contextlib.contextmanager
def bare_stream(client):
    """Yields a function that sends a message, if given one, and returns the next response."""
    requests = queue.SimpleQueue()
    responses = client.stub.StreamChannel(iter(requests.get, None), timeout=DEADLINE)

    def exchange(**message):
        if message:
            requests.put(p4r.StreamMessageRequest(**message))
        return next(responses)

    try:
        yield exchange
    finally:
        requests.put(None)
        with contextlib.suppress(grpc.RpcError):
            list(responses)


def test_a_switch_without_a_primary_or_a_pipeline():
    with (
        tempfile.TemporaryDirectory() as folder,
        process("embedded", place := f"unix:{folder}/s"),
        Client(place, election_id=0) as client,
        bare_stream(client) as first,
        bare_stream(client) as second,
    ):
        answer = client.stub.GetForwardingPipelineConfig(p4r.GetForwardingPipelineConfigRequest())
        assert client.is_primary and not answer.HasField("config")
        assert refusal(client.write, []) == "FAILED_PRECONDITION"
        # An unset id is not 0, so it clashes with nobody's, and gives no right to write.
        for stream in (first, second):
            assert stream(arbitration={}).arbitration.status.code == rpc_code.ALREADY_EXISTS
        assert refusal(client.stub.Write, p4r.WriteRequest()) == "PERMISSION_DENIED"
        client._requests.put(None)
        for stream in (first, second):
            assert stream().arbitration.status.code == rpc_code.NOT_FOUND
        assert first(arbitration={}).arbitration.status.code == rpc_code.NOT_FOUND
        assert refusal(client.stub.Write, p4r.WriteRequest()) == "PERMISSION_DENIED"
        for bid in (1 << 64, 2 << 64):
            assert first(arbitration={"election_id": U128.encode(bid)}).arbitration.status.code == rpc_code.OK
            assert U128.decode(second().arbitration.election_id) == bid


@by_the_specification
@pytest.mark.parametrize(
    ("updates", "code"),
    [
        ([{"device_id": 7}], "NOT_FOUND"),
        ([{"role": {"name": "acl"}}], "UNIMPLEMENTED"),
        ([{"role": {"config": {"type_url": "x"}}}], "INVALID_ARGUMENT"),
        ([{}, {"device_id": 7}], "FAILED_PRECONDITION"),
        ([{}, {"role": {"name": "acl"}}], "FAILED_PRECONDITION"),
    ],
)
def test_a_bad_arbitration_ends_the_stream(client, updates, code):
    with bare_stream(client) as stream:
        assert refusal(lambda: [stream(arbitration=each) for each in updates]) == code


@by_the_specification
def test_stream_messages_that_are_dropped_are_reported(client):
    def error(response):
        return response.error.WhichOneof("details"), response.error.canonical_code

    with bare_stream(client) as stream:
        stream(arbitration={})
        assert error(stream(packet={"payload": ECHO})) == ("packet_out", rpc_code.PERMISSION_DENIED)
        assert error(stream(digest_ack={})) == ("digest_list_ack", rpc_code.UNIMPLEMENTED)
    client._requests.put(p4r.StreamMessageRequest(packet={"payload": ECHO, "metadata": [{"metadata_id": 1}]}))
    assert error(next(client.stream)) == ("packet_out", rpc_code.INVALID_ARGUMENT)


@by_the_specification
def test_requests_name_no_role_and_an_action(client):
    own = {"election_id": client.election_id}
    assert refusal(client.stub.Write, p4r.WriteRequest(role="acl", **own)) == "NOT_FOUND"
    assert refusal(list, client.stub.Read(p4r.ReadRequest(role="acl"))) == "NOT_FOUND"
    for more, code in [
        ({"role": "acl"}, "NOT_FOUND"),
        ({}, "INVALID_ARGUMENT"),
        ({"action": "VERIFY_AND_COMMIT"}, "INVALID_ARGUMENT"),
    ]:
        request = p4r.SetForwardingPipelineConfigRequest(**own, **more)
        assert refusal(client.stub.SetForwardingPipelineConfig, request) == code


@by_the_specification
def test_malformed_entries(client):
    padded, empty, wrong_kind, empty_value, constant, idling = (answer_entry(2, 5) for _ in range(6))
    padded.match[0].exact.value = bytes(9) + b"\2"
    empty.match[0].exact.value = b""
    wrong_kind.match[0].lpm.value = b"\2"
    empty_value.action.action.params[0].value = b""
    constant.is_const = True
    idling.idle_timeout_ns = 1
    entries = (empty, wrong_kind, empty_value, constant, idling, padded)
    statuses = client.write([update(INSERT, table_entry=entry) for entry in entries])
    assert statuses == ["OUT_OF_RANGE", *["INVALID_ARGUMENT"] * 3, "UNIMPLEMENTED", "OK"]


@by_the_specification
def test_what_a_modification_leaves_out_stays(client):
    client.write([update(INSERT, table_entry=answer_entry(1, 5))])
    assert client.write([update(MODIFY, table_entry=answer_entry(key)) for key in (1, 2)]) == [
        "OK",
        "NOT_FOUND",
    ]
    assert client.read(table_entry=answer_entry(1)) == [answer_entry(1, 5)]
    cell = {"counter_id": sampler()[1].counters[0].preamble.id, "index": {"index": 1}}
    client.write([update(MODIFY, counter_entry=cell | data) for data in ({"data": {"packet_count": 3}}, {})])
    assert client.read(counter_entry=cell)[0].data.packet_count == 3
    if client.has_direct_counters:
        own = {"table_entry": answer_entry(1)}
        changes = ({"data": {"packet_count": 4}}, {})
        client.write([update(MODIFY, direct_counter_entry=own | data) for data in changes])
        assert client.read(direct_counter_entry=own)[0].data.packet_count == 4
        missing = {"table_entry": answer_entry(2)}
        assert refusal(lambda: client.read(direct_counter_entry=missing)) == "NOT_FOUND"


@by_the_specification
def test_a_read_is_filtered(client):
    def read(**filters):
        return client.read(table_entry=p4r.TableEntry(table_id=ident("constants"), **filters))

    first, _, marking = entries = read()
    assert all(entry.is_const for entry in entries)
    assert read(priority=first.priority) == read(match=first.match) == [first]
    assert read(action={"action": {"action_id": ident("mark")}}) == [marking]
    assert read(metadata=b"x") == []
