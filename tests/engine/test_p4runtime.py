"""The P4Runtime server. Every test here also holds on BMv2."""

import grpc
import pytest
from engine_support import DELETE, INSERT, MODIFY, Client, sampler, update
from finsy.proto import p4r
from sampler_support import Ask, Op, answer_entry, ident

ECHO = Ask(Op.ECHO).pack()


@pytest.fixture(autouse=True)
def loaded(client):
    client.load(*sampler(), cookie=42)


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


def test_batch_goes_on_after_each_error(client):
    without_match, without_parameter, prioritized = (answer_entry(2, 5) for _ in range(3))
    without_match.ClearField("match")
    without_parameter.action.action.ClearField("params")
    prioritized.priority = 1
    cases = [
        (INSERT, answer_entry(1, 5), "OK"),
        (INSERT, answer_entry(1, 6), "ALREADY_EXISTS"),
        (MODIFY, answer_entry(2, 6), "NOT_FOUND"),
        (DELETE, answer_entry(2), "NOT_FOUND"),
        (INSERT, answer_entry(1 << 32, 5), "INVALID_ARGUMENT"),
        (INSERT, answer_entry(2, 1 << 128), "INVALID_ARGUMENT"),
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
