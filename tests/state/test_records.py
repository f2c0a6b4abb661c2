"""Flows, their keys, and the records of slots."""

import random

import pytest

from p4pf.compiler.evaluator.flow import Flow, Leg, Steer
from p4pf.controller.state.keys import from_key, key_of
from p4pf.controller.state.record import facing, is_empty, peers, scale
from p4pf.controller.state.session import Session
from p4pf.p4src.generated.layout import Flag, Peer, PeerFlag, PeerPhase, Policy, Record, Timeout

STATE = Policy(Flag.PASS | Flag.STATE, rule=5, iface=1)


def random_flows(count=500):
    """From few values, so that ends are often equal."""
    draw = random.Random(1)
    for _ in range(count):
        family = draw.choice((4, 6))
        addresses = (0, 1, 2**31, 2 ** (32 if family == 4 else 128) - 1)
        proto = draw.choice((6, 17, 47, 1 if family == 4 else 58))
        src, dst = draw.choices(addresses, k=2)
        sport, dport = draw.choices((0, 8, 65535), k=2)
        yield Flow(family, proto, src, sport, dst, dport, proto in (1, 58) and draw.random() < 0.5)


def test_a_key_gives_back_its_flow():
    for flow in random_flows():
        assert from_key(key_of(flow)) == flow
        assert flow.reverse().reverse() == flow


def test_a_query_is_no_answer_to_another():
    ping = Flow(4, 1, src=1, sport=8, dst=2, dport=8)
    counter_ping = ping._replace(src=2, dst=1)
    assert key_of(counter_ping) != key_of(ping.reverse())


def sample_record():
    initiator = Peer(
        2**48 - 1, 2**47, 2**32 - 1, 7, 65535, PeerFlag.SEEN | PeerFlag.SCALES, 14, PeerPhase.CLOSING
    )
    ends, info = (2**312 - 1, 4, 5, 6, 7), (2**32 - 1, 9, 2**48 - 2, 11, 12, 13, 14, STATE.pack(), 0)
    return Record(*ends, *info, 2**47, Timeout.TCP_CLOSING, initiator.pack(), Peer(3).pack())


def test_a_record_survives_packing():
    record = sample_record()
    assert Record.unpack(record.pack()) == record
    assert [scale(peer) for peer in peers(record)] == [14, None]
    assert not is_empty(record)
    assert is_empty(record._replace(near=0))


@pytest.mark.parametrize("steers", [(None, None), (Steer(9, 2), None), (None, Steer(9))])
@pytest.mark.parametrize("change", [{}, {"src": 3, "sport": 50001}])
def test_a_record_holds_the_whole_session(change, steers):
    before = Flow(4, 17, 1, 1000, 2, 53)
    leg = Leg(before, before, before._replace(**change), steers[0])
    found = Session.found(5, Session(leg, Record(near=STATE.pack()), steers[1]).whole_record())
    assert (found.forward, found.reply_steer, found.slot) == (leg, steers[1], 5)


def test_a_record_can_face_the_responder():
    record = sample_record()
    turned = facing(record, reverse=True)
    assert peers(turned) == peers(record)[::-1]
    assert (turned.initiator_offset, turned.initiator_stamp_offset) == (12, 14)
    assert (turned.near, Policy.unpack(turned.far).flags) == (0, STATE.flags | Flag.REVERSED)
    assert facing(turned, reverse=True) == record == facing(record, reverse=False)


@pytest.mark.parametrize("by_reply", [False, True])
def test_each_state_is_seen_from_the_packet_that_created_it(by_reply):
    before = Flow(4, 17, 1, 1000, 2, 53)
    after = before._replace(src=3, sport=50001)
    near = STATE._replace(flags=STATE.flags | Flag.REVERSED) if by_reply else STATE
    session = Session(Leg(before, before, after), Record(near=near.pack(), far=STATE.pack()))
    first = before.reverse() if by_reply else before
    sides = [(side.inbound, side.before, side.after) for side in session.sides()]
    assert sides == [(not by_reply, first, first), (False, before, after)]
    assert session.keys == (key_of(before), key_of(after.reverse()))
