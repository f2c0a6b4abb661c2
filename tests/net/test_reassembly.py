"""Reassembly and fragmenting. The fragments that go in are built here, with none of the product's code."""

import random
import struct
import tracemalloc
from collections import Counter
from itertools import pairwise

import pytest
from scapy.layers.inet import IP, TCP, UDP, IPOption_Router_Alert, IPOption_RR, defragment
from scapy.layers.inet6 import IPv6, IPv6ExtHdrDestOpt, IPv6ExtHdrHopByHop, IPv6ExtHdrRouting, defragment6

from p4pf.controller.net.fragments import split
from p4pf.controller.net.packet import MalformedError, Packet
from p4pf.controller.net.reassembly import MAX_PIECES, Limits, Reassembler
from p4pf.p4src.generated.layout import Reason

both_families = pytest.mark.parametrize("family", [4, 6])


def piece(family, start, data, more=True, ident=1, tos=0):
    if family == 4:
        fields = 0x45, tos, 20 + len(data), ident, start // 8 | more << 13, 64, 17, 0, 1, 2
        return Packet(struct.pack("!BBHHHBBHII", *fields) + data)
    header = struct.pack("!IHBB", 6 << 28 | tos << 20, 8 + len(data), 44, 64) + bytes(range(32))
    return Packet(header + struct.pack("!BBHI", 17, 0, start | more, ident) + data)


class Cache(Reassembler):
    def __init__(self, fragments=10**6, memory=10**9, seconds=60):
        self.drops = Counter()
        super().__init__(Limits(fragments, memory, seconds), lambda reason, n: self.drops.update({reason: n}))

    def feed(self, *pieces, now=0, iface=1):
        """The data of each datagram that comes out."""
        return [Packet(out.ip).segment for each in pieces if (out := self.add(iface, each, now))]


@both_families
def test_any_cut_in_any_order_gives_the_datagram(family):
    rng, cache = random.Random(family), Cache()
    for ident in range(300):
        data = rng.randbytes(rng.randrange(100, 9000))
        cuts = [0, *sorted(rng.sample(range(8, len(data), 8), rng.randrange(1, 9))), len(data)]
        spans = pairwise(cuts)
        pieces = [piece(family, a, data[a:b], b < len(data), ident) for a, b in spans]
        rng.shuffle(pieces)
        *early, (ip, size) = (cache.add(1, each, 0) for each in pieces)
        whole = Packet(ip)
        assert not any(early)
        assert (whole.segment, whole.proto, whole.fragment) == (data, 17, False)
        assert size == (0xFFFF if family == 4 else max(each.length for each in pieces))
    assert (cache.fragments, cache.memory, +cache.drops) == (0, 0, {})


def test_where_ipv4_fragments_overlap_the_one_that_starts_first_wins():
    rng = random.Random(5)
    for _ in range(500):
        cache, blocks, out = Cache(), {}, []
        while len(blocks) < 12:
            assert not out
            start = rng.randrange(12)
            end = min(12, start + rng.randrange(1, 6))
            data = rng.randbytes(8 * (end - start))
            # Each block holds its bytes, and which fragment they are from.
            owner, block = blocks.get(start, (None, None))[1], start
            while owner and block < end and blocks.get(block, (None, None))[1] is owner:
                block += 1
            blocks |= {each: (data[8 * (each - start) :][:8], data) for each in range(block, end)}
            out = cache.feed(piece(4, 8 * start, data, more=end < 12))
        assert out == [b"".join(blocks[block][0] for block in range(12))]
        assert (cache.fragments, cache.memory) == (0, 0)


def test_an_ipv6_overlap_loses_the_datagram_and_its_later_fragments():
    cache = Cache()
    first, last = piece(6, 0, bytes(16)), piece(6, 16, bytes(8), more=False)
    assert cache.feed(first, piece(6, 8, bytes(8)), last, first, last) == []
    assert cache.drops == {Reason.FRAGMENT: 5}
    assert cache.feed(first, last, now=61) == [bytes(24)]


@both_families
@pytest.mark.parametrize(
    "pieces",
    [
        [(0, 16, True), (0, 16, True), (16, 8, False)],
        [(16, 8, False), (24, 8, False), (0, 16, True)],
        [(16, 8, False), (24, 8, True), (0, 16, True)],
        [(0, 16, True), (8, 8, False), (16, 8, False)],
    ],
    ids=["repeated", "two ends", "past the end", "end within"],
)
def test_a_misfit_costs_ipv4_one_fragment_and_ipv6_the_datagram(family, pieces):
    cache = Cache()
    out = cache.feed(*(piece(family, start, bytes(size), more) for start, size, more in pieces))
    assert (out, cache.drops[Reason.FRAGMENT]) == (([bytes(24)], 1) if family == 4 else ([], 3))


@both_families
@pytest.mark.parametrize(
    "pieces",
    [
        [(0, 12, True), (16, 8, False), (8, 8, True)],
        [(24, 8, True), (16, 8, False), (0, 16, True)],
        [(0, 65496, True), (65496, 100, False)],
        [(0, 8, True), (8, 0, False)],
    ],
    ids=["ragged", "early end", "too long", "empty"],
)
def test_impossible_fragments_are_counted_and_give_nothing(family, pieces):
    cache = Cache()
    assert cache.feed(*(piece(family, start, bytes(size), more) for start, size, more in pieces)) == []
    cache.expire(61)
    assert (cache.drops, cache.memory) == ({Reason.FRAGMENT: len(pieces)}, 0)


@both_families
def test_interfaces_and_time_keep_fragments_apart(family):
    cache = Cache(seconds=30)
    first, last = piece(family, 0, bytes(8)), piece(family, 8, b"x", more=False)
    assert cache.feed(first) + cache.feed(last, iface=2) + cache.feed(last, now=31) == []
    assert cache.feed(first, now=61) == [bytes(8) + b"x"]


@both_families
def test_a_congestion_mark_survives(family):
    cache = Cache()
    cache.add(1, piece(family, 0, bytes(8), tos=0x12), 0)
    assert Packet(cache.add(1, piece(family, 8, b"x", more=False, tos=0x13), 0).ip).tos == 0x13


def test_the_oldest_datagram_makes_room():
    cache = Cache(fragments=3)
    cache.feed(*(piece(4, 0, bytes(8), ident=ident) for ident in range(4)))
    assert (cache.fragments, cache.drops) == (3, {Reason.MEMORY: 1})
    assert cache.feed(*(piece(4, 8, bytes([n]), False, n) for n in (1, 0))) == [bytes(8) + b"\1"]


def test_one_datagram_has_a_limited_number_of_pieces():
    for count, made in ((MAX_PIECES, 1), (MAX_PIECES + 1, 0)):
        pieces = (piece(4, 8 * n, bytes(8), n < count - 1) for n in range(count))
        assert len(Cache().feed(*pieces)) == made


@pytest.mark.parametrize(("size", "each"), [(8, 1), (8, 500), (1400, 1), (1400, 30)])
def test_the_memory_limit_covers_what_python_really_uses(size, each):
    cache = Cache(memory=1 << 20)
    tracemalloc.start()
    try:
        for n in range(12000 if each == 500 else 3000):
            cache.add(1, piece(6, n % each * size, bytes(size), ident=n // each), 0)
        used, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert cache.drops[Reason.MEMORY]
    assert used <= 1 << 20


V6 = IPv6(src="2001:db8::1", dst="2001:db8::2")


@pytest.mark.parametrize(
    "header",
    [
        IP(src="10.0.0.1", dst="10.0.0.2"),
        IP(src="10.0.0.1", dst="10.0.0.2", options=[IPOption_Router_Alert()]),
        V6,
        V6 / IPv6ExtHdrHopByHop() / IPv6ExtHdrRouting(type=253) / IPv6ExtHdrDestOpt(),
    ],
)
def test_split_fragments_fit_and_scapy_joins_them(header):
    rng, layer = random.Random(6), type(header)
    for _ in range(8):
        ip = bytes(header / UDP(sport=1, dport=2) / rng.randbytes(rng.randrange(1501, 5000)))
        size = rng.randrange(500, 1500)
        fragments = split(Packet(ip), size)
        assert size - 8 < max(map(len, fragments)) <= size
        layers = [layer(each) for each in fragments]
        joined = defragment(layers)[0] if layer is IP else defragment6(layers)
        assert bytes(joined[UDP]) == bytes(layer(ip)[UDP])
        cache = Cache()
        assert [cache.add(1, Packet(each), 0) for each in fragments][-1].ip == ip


def test_later_fragments_carry_only_copied_options():
    header = IP(
        src="10.0.0.1", dst="10.0.0.2", options=[IPOption_RR(routers=["0.0.0.0"]), IPOption_Router_Alert()]
    )
    first, second = split(Packet(bytes(header / UDP() / bytes(1000))), 600)
    assert (first[20:32], second[20:24], second[0]) == (bytes(header)[20:], b"\x94\4\0\0", 0x46)


def test_a_fragment_can_be_cut_again():
    cut = [Packet(each) for each in split(piece(4, 800, bytes(1000)), 620)]
    assert [(each.fragment_offset, each.more_fragments) for each in cut] == [(800, True), (1400, True)]


def test_cutting_a_fragment_never_makes_a_first_one():
    last = Packet(split(piece(4, 65536 - 600, bytes(579)), 576)[-1])
    assert last.fragment_offset + last.length == 0xFFFF
    with pytest.raises(MalformedError):
        split(piece(4, 65536 - 552, bytes(579)), 576)


@pytest.mark.parametrize("header", [IP(src="10.0.0.1", dst="10.0.0.2"), V6])
@pytest.mark.parametrize("data", [0, 99])
def test_the_tcp_header_is_never_cut(header, data):
    ip = bytes(header / TCP(options=[("MSS", 1)] * 5) / bytes(data))
    assert bytes(ip[len(header) :][:40]) in split(Packet(ip), 28)[0]
