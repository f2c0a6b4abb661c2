"""Flows, their keys, and the records of slots."""

import random

import pytest

from p4pf.compiler.evaluator.flow import Flow, Leg
from p4pf.compiler.policy import Flag, Policy
from p4pf.controller.state.keys import cache_key, ends_of, from_key, key_of, with_ends
from p4pf.controller.state.record import Peer, PeerFlag, Phase, Record, Timeout
from p4pf.controller.state.session import Session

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
        assert with_ends(flow, ends_of(flow.reverse())) == flow.reverse()._replace(answer=flow.answer)


def test_only_the_two_directions_of_a_flow_share_a_cache_key():
    sharing = {}
    for flow in random_flows():
        assert cache_key(flow) == cache_key(flow.reverse())
        sharing.setdefault(cache_key(flow), set()).add(flow)
    for first, *others in sharing.values():
        assert others in ([], [first.reverse()])


def test_a_query_is_no_answer_to_another():
    ping = Flow(4, 1, src=1, sport=8, dst=2, dport=8)
    counter_ping = ping._replace(src=2, dst=1)
    assert key_of(counter_ping) != key_of(ping.reverse())
    assert cache_key(counter_ping) != cache_key(ping)


def sample_record():
    initiator = Peer(
        2**48 - 1, 2**47, 2**32 - 1, 7, 65535, PeerFlag.SEEN | PeerFlag.SCALES | 14, Phase.CLOSING
    )
    info = (65535, 9, 255, 2**48 - 2, 11, 12, STATE.pack(), 0)
    return Record(2**312 - 1, *info, 2**47, Timeout.TCP_CLOSING, initiator.pack(), Peer(3).pack(), 13, 14)


def test_a_record_survives_packing():
    record = sample_record()
    assert Record.parse(record.pack()) == record
    assert [peer.scale for peer in record.peers()] == [14, None]
    assert not record.empty
    assert record._replace(near=0).empty


def test_a_record_can_face_the_responder():
    record = sample_record()
    turned = record.facing(reverse=True)
    assert turned.peers() == record.peers()[::-1]
    assert (turned.initiator_offset, turned.initiator_stamp_offset) == (12, 14)
    assert (turned.near, Policy.unpack(turned.far).flags) == (0, STATE.flags | Flag.REVERSED)
    assert turned.facing(reverse=True) == record == record.facing(reverse=False)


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
