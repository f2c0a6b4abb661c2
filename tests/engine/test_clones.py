"""Clones on all three switches: see sampler/passage.p4."""

import struct

import pytest
from engine_support import CPU, DELETE
from passage_support import DATAGRAM, MAC, P4INFO, PROGRAM, PUNT_BYTES, V4, V6, link, order, write_session

from p4pf.p4src.generate import optimized

ONE, TWO, MANY = 1, 2, 767
FULL = [3 if rid % 15 else CPU for rid in range(1, 256)]  # BMv2 queues only 64 frames for a port
PACKET = link(mac=1) / V4 / DATAGRAM


@pytest.fixture(scope="module", params=["plain", "optimized"])
def switch(client, request):
    client.load(PROGRAM if request.param == "plain" else optimized(PROGRAM.decode()).encode(), P4INFO)
    sessions = {ONE: [CPU], TWO: [CPU] * 2, MANY: FULL}
    for number, ports in sessions.items():
        write_session(client, number, ports)
    yield client
    for number, ports in sessions.items():  # BMv2 would keep their replicas for the next program
        write_session(client, number, ports, DELETE)


def outputs(switch, count, port=CPU, **orders):
    """Each as the fields of `punt_t`, and the frame."""
    order(switch, port, **orders)
    switch.send(bytes(PACKET))
    frames = [switch.receive() for _ in range(count)]
    order(switch, CPU, mac=7)
    assert switch.exchange(bytes(PACKET))[PUNT_BYTES:] == bytes(link(mac=7) / V4 / DATAGRAM)
    return sorted((*struct.unpack_from("!BBBH", frame), frame[PUNT_BYTES:]) for frame in frames)


def left(generation):
    return bytes(link(9, MAC + generation) / V6 / DATAGRAM)


def test_clone_has_the_headers_and_listed_fields_that_egress_left_and_can_be_cloned(switch):
    assert outputs(switch, 3, translate=1, vlan=9, copies=2, session=ONE) == [
        (0, 2, 1, 0, left(0)),
        (2, 0, 0, 1, left(2)),
        (2, 1, 0, 1, left(1)),
    ]


def test_each_replica_starts_from_its_original_and_has_its_own_clones(switch):
    expected = [(2, 2 - depth, 0, rid, left(depth)) for depth in (1, 2, 2) for rid in (1, 2)]
    assert outputs(switch, 7, translate=1, vlan=9, copies=2, session=TWO)[1:] == sorted(expected)


def test_packet_that_egress_drops_is_still_cloned(switch):
    assert outputs(switch, 1, port=3, translate=1, vlan=9, copies=1, session=ONE) == [(2, 0, 0, 1, left(1))]


def test_unknown_session_makes_no_clone(switch):
    assert outputs(switch, 1, translate=1, vlan=9, copies=1, session=9) == [(0, 1, 1, 0, left(0))]


def test_clones_from_both_ends_and_a_full_session(switch):
    assert outputs(switch, 19, translate=1, vlan=9, flood=MANY, copies=1, session=ONE) == [
        (0, 1, 1, 0, left(0)),
        *((1, 0, 0, rid, bytes(PACKET)) for rid in range(15, 256, 15)),
        (2, 0, 0, 1, left(1)),
    ]


def test_clones_of_clones_end_after_four(switch, target):
    if target == "bmv2":
        pytest.skip("BMv2 has no limit")
    assert [each[1] for each in outputs(switch, 5, copies=200, session=ONE)] == [200, 196, 197, 198, 199]
