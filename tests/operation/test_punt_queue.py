from p4pf.controller.switch.punt_queue import PuntQueue
from p4pf.p4src.generated.layout import PUNT_HEADER_BYTES, RESERVED_CREDIT


def punt(iface, number=0, station=0, source=0):
    ethernet = bytes(6) + station.to_bytes(6) + b"\x08\x00"
    header = bytes([6, 0, iface]).ljust(PUNT_HEADER_BYTES, b"\0")
    return header + ethernet + number.to_bytes(12) + source.to_bytes(4)


def test_stations_take_turns_however_many_sources_they_make_up():
    queue = PuntQueue(200)
    for source in range(1000):
        queue.put(punt(1, source=source))
    queue.put(modest := punt(1, station=1))
    assert list(iter(queue.take, None))[1] == modest


def test_sources_behind_one_router_take_turns():
    queue = PuntQueue(200)
    for number in range(1000):
        queue.put(punt(1, number))
    queue.put(modest := punt(1, source=1))
    assert list(iter(queue.take, None))[1] == modest


def test_a_flooded_interface_loses_its_own_newest_and_delays_no_other():
    queue = PuntQueue(200)
    for number in range(1000):
        queue.put(punt(2, number))
    queue.put(punt(1))
    assert (queue.evicted, queue.credit()) == (601, RESERVED_CREDIT)
    assert list(iter(queue.take, None)) == [punt(2, 0), punt(1), *(punt(2, n) for n in range(1, 399))]
    assert not queue.filled.is_set()


def test_the_grant_shrinks_while_polls_are_slow_and_returns_when_the_flood_ends():
    queue, grants = PuntQueue(1024), []
    for flooding in [True] * 5 + [False] * 4:
        for _ in range(queue.credit() * flooding):
            queue.put(punt(2))
            queue.take()
        queue.adapt(slow=True)
        grants.append(queue.credit())
    assert grants == [608, 352, 224, 160, 160, 224, 352, 608, 1024]
