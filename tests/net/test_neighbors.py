"""The neighbor cache against a switch that only records, on a clock that the test moves."""

from collections import Counter
from ipaddress import ip_address
from types import SimpleNamespace

import pytest
from scapy.layers.inet6 import ICMPv6ND_NA, ICMPv6ND_NS, ICMPv6NDOptDstLLAddr, ICMPv6NDOptSrcLLAddr, IPv6
from scapy.layers.l2 import ARP, Ether

from p4pf.compiler.network_file import parse_network
from p4pf.compiler.topology import Hop, Topology
from p4pf.controller.net import neighbors
from p4pf.p4src.generated.layout import Reason

NET = """
[interfaces.lan]
port = 1
mac = "02:00:00:00:01:01"
addresses = ["10.0.0.1/16", "2001:db8::1/64"]
[interfaces.wan]
port = 2
addresses = ["192.0.2.1/24"]
[neighbors]
"10.0.0.9" = "02:00:00:00:00:09"
"""
MAC, OTHER, OURS = "02:00:00:00:00:02", "02:00:00:00:00:03", "02:00:00:00:01:01"
HOST, HOST6 = "10.0.0.2", "2001:db8::2"


class Bench:
    """Stands in for the switch and the P4 table."""

    def __init__(self):
        self.seconds, self.sent, self.drops, self.entries, self.fates = 0.0, [], Counter(), {}, []
        self.clock = self.punts = self
        self.network = parse_network(NET)
        self.cache = neighbors.Neighbors(self, self, self, Counter())
        self.cache.configure(Topology(self.network))

    def transmit(self, link, frame):
        self.sent.append(frame)

    def count_drop(self, reason, packets=1):
        self.drops += Counter({reason: packets})

    def put(self, entry):
        self.entries[entry.match] = entry.params[0].to_bytes(6).hex(":")

    def remove(self, key):
        self.entries.pop(key[1], None)

    def hop(self, address, on="lan"):
        return Hop(self.network.interface(on).id, ip_address(address).version, int(ip_address(address)))

    def mac_of(self, address, on="lan"):
        iface, family, number = self.hop(address, on)
        return self.entries.get((iface, family, number << 96 if family == 4 else number))

    def receive(self, message, on="lan"):
        frame = bytes(Ether(src=MAC, dst=OURS) / message)
        self.cache.receive(SimpleNamespace(in_iface=self.network.interface(on).id, frame=frame))

    def deliver(self, address, size=100, source=1):
        packet = SimpleNamespace(
            size=size, source=source, send=self.fates.append, give_up=lambda: self.fates.append(None)
        )
        self.cache.deliver(self.hop(address), packet)

    def wait(self, seconds):
        for _ in range(seconds):
            self.seconds += 1
            self.cache.age()


@pytest.fixture
def bench():
    return Bench()


def claim(address, mac=MAC, **flags):
    if ":" not in address:
        return ARP(op=2, psrc=address, hwsrc=mac, pdst="10.0.0.1", hwdst=OURS)
    advertisement = ICMPv6ND_NA(tgt=address, **{"S": 1, "O": 1, **flags})
    return IPv6(src=address, dst="2001:db8::1", hlim=255) / advertisement / ICMPv6NDOptDstLLAddr(lladdr=mac)


def request(sender=HOST, target="10.0.0.1", **fields):
    return ARP(**{"psrc": sender, "hwsrc": MAC, "pdst": target, **fields})


def solicitation(src=HOST6, dst="ff02::1:ff00:1", hlim=255, option=None, **fields):
    message = IPv6(src=src, dst=dst, hlim=hlim) / ICMPv6ND_NS(**{"tgt": "2001:db8::1", **fields})
    return message / (ICMPv6NDOptSrcLLAddr(lladdr=MAC) if option is None else option)


@pytest.mark.parametrize("host", [HOST, HOST6])
def test_a_neighbor_stays_while_it_answers_and_goes_when_it_stops(bench, host):
    bench.deliver(host)
    bench.receive(claim(host))
    assert bench.fates == [bytes.fromhex(MAC.replace(":", ""))]
    questions = 0
    for _ in range(600):
        bench.sent.clear()
        bench.wait(1)
        assert bench.mac_of(host) == MAC
        if bench.sent:
            questions += 1
            bench.receive(claim(host))
    assert 7 <= questions <= 13
    bench.sent.clear()
    bench.wait(90)
    assert [Ether(frame).dst == MAC for frame in bench.sent] == [True] * 3 + [False] * 3
    assert bench.mac_of(host) is None


def test_a_silent_neighbor_loses_its_packets_and_one_sender_is_told(bench):
    for _ in range(neighbors.WAITING_PACKETS + 5):
        bench.deliver(HOST)
    assert (len(bench.sent), bench.drops) == (1, {Reason.NO_NEIGHBOR: 5})
    bench.wait(5)
    assert (len(bench.sent), bench.fates) == (3, [None])
    assert bench.drops == {Reason.NO_NEIGHBOR: neighbors.WAITING_PACKETS + 5}


def test_waiting_bytes_are_limited_and_given_back(bench):
    for _ in range(2):
        bench.drops.clear()
        for host in (HOST, HOST6):
            bench.deliver(host, size=neighbors.WAITING_BYTES)
        assert bench.drops == {Reason.NO_NEIGHBOR: 1}
        bench.wait(5)


def test_a_scan_is_bounded_and_a_real_host_still_resolves(bench):
    for number in range(5000):
        bench.deliver(str(ip_address("10.0.1.0") + number))
    assert len(bench.sent) == neighbors.QUESTION_RATE
    assert bench.drops == {Reason.NO_NEIGHBOR: 5000 - neighbors.UNRESOLVED_LIMIT}
    bench.deliver(HOST)
    bench.wait(1)
    assert HOST in {Ether(frame).pdst for frame in bench.sent[neighbors.QUESTION_RATE :]}


def test_a_crowded_link_does_not_evict_anothers_neighbors(bench, monkeypatch):
    monkeypatch.setattr(neighbors, "LEARNED_LIMIT", 10)
    bench.receive(request("192.0.2.2", "192.0.2.1"), on="wan")
    for number in range(30):
        bench.receive(request(f"10.0.1.{number}"))
    assert (len(bench.entries), bench.mac_of("192.0.2.2", "wan")) == (10 + 1, MAC)


def test_a_scan_does_not_hold_up_another_hosts_question(bench):
    for number in range(5000):
        bench.deliver(str(ip_address("10.0.1.0") + number))
    bench.deliver(HOST, source=2)
    assert Ether(bench.sent[-1]).pdst == HOST


def test_no_asker_uses_up_the_answers_of_others(bench):
    punt = SimpleNamespace(in_iface=bench.hop(HOST).iface, frame=bytes(Ether(src=MAC, dst=OURS) / request()))
    for _ in range(2000):
        bench.cache.receive(punt)
    assert (len(bench.sent), bench.drops) == (2000, {})


@pytest.mark.parametrize(
    "message",
    [
        claim(HOST),
        claim(HOST6),
        request(target="10.0.0.77"),
        request(target="192.0.2.1"),
        request("10.0.0.1"),
        request("10.0.255.255"),
        request(hwsrc="ff:ff:ff:ff:ff:ff"),
        request(op=3),
        request(hwtype=6, hwlen=6),
        solicitation(hlim=254),
        solicitation(code=1),
        solicitation(cksum=1),
        solicitation(tgt="ff02::1"),
        solicitation(src="::"),
        solicitation(src="::", dst="ff02::1", option=b""),
        solicitation(option=bytes(8)),
        solicitation(option=b"\1\2" + bytes(6)),
    ],
    ids=lambda message: message.summary(),
)
def test_an_invalid_or_unasked_message_changes_nothing(bench, message):
    bench.receive(message)
    assert (bench.sent, len(bench.entries), bench.drops.total()) == ([], 1, 1)


def test_a_probe_for_our_address_is_answered_but_teaches_nothing(bench):
    bench.receive(request("0.0.0.0"))
    bench.receive(solicitation(src="::", option=b""))
    arp, ndp = map(Ether, bench.sent)
    assert (arp.op, arp.dst, ndp[IPv6].dst, ndp.S, len(bench.entries)) == (2, MAC, "ff02::1", 0, 1)


def test_a_sender_from_another_network_is_not_learned(bench):
    bench.receive(request("192.0.2.2"))
    assert (len(bench.sent), len(bench.entries)) == (1, 1)


def test_a_static_neighbor_never_changes(bench):
    bench.receive(request("10.0.0.9"))
    bench.receive(claim("10.0.0.9"))
    bench.wait(200)
    assert (bench.mac_of("10.0.0.9"), len(bench.sent)) == ("02:00:00:00:00:09", 1)


def test_only_an_overriding_advertisement_moves_a_neighbor(bench):
    bench.receive(solicitation())
    bench.receive(claim(HOST6, OTHER, O=0))
    assert bench.mac_of(HOST6) == MAC
    bench.receive(claim(HOST6, OTHER, S=0))
    assert bench.mac_of(HOST6) == OTHER


def test_moving_an_interface_forgets_its_neighbors(bench):
    bench.receive(request())
    bench.cache.configure(Topology(parse_network(NET.replace("/24", "/25"), previous=bench.network)))
    assert bench.mac_of(HOST) == MAC
    bench.cache.configure(
        Topology(parse_network(NET.replace("port = 1", "port = 3"), previous=bench.network))
    )
    assert bench.mac_of(HOST) is None
