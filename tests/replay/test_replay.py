"""Made-up captures through the pipeline and the controller."""

import random
import struct

import pytest
from replay_support import (
    CLIENT,
    CLIENT6,
    EPOCH,
    ETHERNET,
    HOST_MAC,
    LAN_MAC,
    NET,
    PUBLIC,
    RAW,
    REMOTE,
    REMOTE6,
    SERVER,
    WAN_MAC,
    cooked,
    from_firewall,
    interface,
    ip,
    line_of,
    notes,
    packet_block,
    pcap,
    replayed,
    section,
    tcp,
    to_firewall,
    udp,
)
from scapy.layers.inet import ICMP, IP, TCP, fragment
from scapy.layers.inet6 import IPv6ExtHdrFragment, fragment6
from scapy.layers.l2 import ARP, Dot1Q, Ether

from p4pf.replay.capture import Capture

GATEWAY = f"""block log all
pass in on lan
pass in on wan proto tcp to {PUBLIC} port 80 rdr-to {SERVER} port 8080
pass out on lan
pass out on wan inet nat-to {PUBLIC} modulate state
pass out on wan inet6
"""
PORT = 55555
SHIFT_OUT, SHIFT_BACK, STAMP_OUT, STAMP_BACK = 0x90000000, 0x40000000, 0x50000000, 0x70000000
STEPS = [(0, "S", 0, 0, b""), (1, "SA", 0, 1, b""), (0, "A", 1, 1, b""), (0, "PA", 1, 1, b"GET")]
STEPS += [(1, "PA", 1, 4, b"hello"), (0, "FA", 4, 6, b""), (1, "FA", 6, 5, b""), (0, "A", 5, 7, b"")]


def connection(stamps=(0, 0)):
    """One translated and modulated connection, as (time, packet) on the LAN and on the WAN."""
    lan, wan = [], []
    for number, (back, flags, seq, ack, data) in enumerate(STEPS):
        for side, client, port, ours, theirs in (
            (lan, CLIENT, 1000, (1000, 100), (5000 + SHIFT_BACK, 200 + stamps[1])),
            (wan, PUBLIC, PORT, (1000 + SHIFT_OUT, 100 + stamps[0]), (5000, 200)),
        ):
            ends = (REMOTE, 80, client, port) if back else (client, port, REMOTE, 80)
            sender, receiver = (theirs, ours) if back else (ours, theirs)
            options = [("Timestamp", (sender[1], receiver[1] if number else 0))]
            packet = tcp(*ends, flags, sender[0] + seq, ack and receiver[0] + ack, data, options=options)
            sent = (side is lan) == bool(back)
            packet.ttl -= sent
            side.append((number / 100 + sent / 1000, packet))
    return lan, wan


def framed(packets, mac):
    return [(time, (from_firewall if each.ttl == 63 else to_firewall)(mac, each)) for time, each in packets]


def passed(path):
    with Capture(path) as capture:
        return list(capture)


def by_time(*captures):
    return sorted((each for capture in captures for each in capture), key=lambda each: each[0])


def captures_of_the_connection(stamps=(0, 0)):
    lan, wan = connection(stamps)
    blocks = [(time, 0, packet) for time, packet in lan] + [(time, 1, packet) for time, packet in wan]
    strangers = "02:00:00:00:07:07"
    return {
        "ethernet": {
            "lan": pcap(framed(lan, LAN_MAC), ETHERNET),
            "wan": pcap(framed(wan, WAN_MAC), ETHERNET),
        },
        "other MACs": {"lan": pcap(framed(lan, strangers), ETHERNET), "wan": pcap(wan)},
        "merged": {"anywhere": pcap(by_time(lan, wan))},
        "any": {"anywhere": pcap([(t, cooked(p, p.ttl == 63, 2)) for t, p in by_time(lan, wan)], 276)},
        "pcapng": {
            "anywhere": section()
            + interface(RAW, {2: b"eth1"})
            + interface(RAW, {2: b"eth2"})
            + b"".join(packet_block(number, round(t * 1e6), p) for t, number, p in by_time(blocks))
        },
    }


@pytest.mark.parametrize("kind", ["ethernet", "other MACs", "merged", "any", "pcapng"])
def test_ports_and_offsets_come_from_the_capture(tmp_path, kind):
    stamps = STAMP_OUT, STAMP_BACK
    rules = GATEWAY + "match all scrub (reassemble tcp)"
    inputs = captures_of_the_connection(stamps)[kind]
    report = replayed(tmp_path, rules, "-w", tmp_path / "out", "--fail-on", "changed", **inputs)
    (flow,) = report["flows"]
    assert (flow["verdict"], flow["passed"], flow["in"], flow["out"]) == ("pass", 8, "lan", "wan")
    assert flow["translated"] == {"src": PUBLIC, "sport": PORT, "dst": REMOTE, "dport": 80}
    assert (line_of(flow["rule_in"]), line_of(flow["rule_out"])) == (2, 5)
    assert notes(report) == {"sent": 8}
    sent = [bytes(packet) for _, packet in by_time(*connection(stamps)) if packet.ttl == 63]
    assert [frame.data for frame in passed(tmp_path / "out")] == sent


@pytest.mark.parametrize("name", ["lan", "anywhere", "wan"])
def test_one_side_is_enough(tmp_path, name):
    report = replayed(tmp_path, GATEWAY, **{name: pcap(connection()[name == "wan"])})
    (flow,) = report["flows"]
    assert (flow["verdict"], flow["passed"], flow["in"]) == ("pass", 8, "self" if name == "wan" else "lan")


def test_an_echo_is_no_sent_copy(tmp_path):
    lan = [udp(CLIENT, 7, REMOTE, 7), udp(REMOTE, 7, CLIENT, 7, ttl=63)]
    assert replayed(tmp_path, GATEWAY, lan=pcap(lan))["passed"] == 2


def test_errors_and_fragments_are_carried_back_through_nat(tmp_path):
    query = udp(CLIENT, 1000, REMOTE, 53)
    answer = fragment(udp(REMOTE, 53, CLIENT, 1000, bytes(2000)), 1000)
    error = ip("192.0.2.9", CLIENT) / ICMP(type=11) / bytes(query)
    report = replayed(tmp_path, GATEWAY, lan=pcap([query, *answer, error]))
    assert [(flow["passed"], flow["blocked"]) for flow in report["flows"]] == [(5, 0)]


def test_concurrent_flows_each_get_their_own_port(tmp_path):
    """All of one shape, to one server, and the live firewall blocked the first."""
    count = 20
    queries = [udp(CLIENT, 1000 + n, REMOTE, 53, b"q%02d" % n) for n in range(count)]
    wan = [(0.1, udp(PUBLIC, PORT + n, REMOTE, 53, b"q%02d" % n)) for n in reversed(range(1, count))]
    wan += [(0.2, udp(REMOTE, 53, PUBLIC, PORT + n)) for n in range(1, count)]
    first, *rest = replayed(tmp_path, GATEWAY, lan=pcap(queries), wan=pcap(wan))["flows"]
    assert first["change"] == "now passed"
    assert [(flow["translated"]["sport"], flow["passed"], flow["change"]) for flow in rest] == [
        (PORT + n, 2, None) for n in range(1, count)
    ]


def test_pool_addresses_come_from_the_capture_but_only_within_the_rules(tmp_path):
    rules = "pass\npass out on wan inet nat-to 192.0.2.0/28 port 6000:6999 random"
    lan = [udp(CLIENT, 1000, REMOTE, 53, b"one"), udp(CLIENT, 1001, REMOTE, 53, b"two")]
    wan = [(0.1, udp("192.0.2.9", 6500, REMOTE, 53, b"one")), (0.1, udp(PUBLIC, 7000, REMOTE, 53, b"two"))]
    inside, outside = (
        flow["translated"] for flow in replayed(tmp_path, rules, lan=pcap(lan), wan=pcap(wan))["flows"]
    )
    assert (inside["src"], inside["sport"]) == ("192.0.2.9", 6500)
    assert outside["src"].startswith("192.0.2.") and 6000 <= outside["sport"] <= 6999


def test_a_new_block_shows_as_a_change(tmp_path):
    rules = GATEWAY + "block out on wan proto tcp to port 80"
    (flow,) = replayed(tmp_path, rules, **captures_of_the_connection()["ethernet"])["flows"]
    assert (flow["verdict"], flow["blocked"], flow["change"]) == ("block", 8, "now blocked")
    assert line_of(flow["blocked_by"]) == 7


def test_timeouts_follow_the_captures_clock(tmp_path):
    rules = (
        "set timeout { udp.first 20 }\nset limit states 4\nset timeout { adaptive.start 0, adaptive.end 0 }\n"
    )
    lan = [(0, udp(CLIENT, port, REMOTE, 53)) for port in (1, 2, 3)] + [(9e6, udp(CLIENT, 4, REMOTE, 53))]
    anywhere = by_time(lan, [(19.9, udp(REMOTE, 53, CLIENT, 1)), (20.1, udp(REMOTE, 53, CLIENT, 2))])
    report = replayed(tmp_path, rules + "block\npass in on lan\npass out", anywhere=pcap(anywhere))
    assert [(flow["passed"], flow["reasons"]) for flow in report["flows"]] == [
        (2, {}),
        (1, {"match": 1}),
        (0, {"memory": 1}),
        (1, {}),
    ]


def test_an_overload_takes_effect_before_the_next_packet(tmp_path):
    rules = """table <bad> persist
    block quick from <bad>
    pass in on wan proto tcp keep state (max-src-conn-rate 1/10, overload <bad>)"""
    packets = [
        (0, packet)
        for port in (1, 2, 3)
        for packet in (
            tcp(REMOTE, port, SERVER, 22, "S", 10),
            tcp(SERVER, 22, REMOTE, port, "SA", 50, 11),
            tcp(REMOTE, port, SERVER, 22, "A", 11, 51),
        )
    ]
    flows = replayed(tmp_path, rules, anywhere=pcap(packets))["flows"]
    assert [(list(flow["reasons"]), line_of(flow["blocked_by"])) for flow in flows] == [
        ([], None),
        (["src-limit"], None),
        (["match"], 2),
    ]


@pytest.mark.slow
def test_a_burst_within_one_microsecond_loses_nothing(tmp_path):
    """More than any credit, meter or rate of the live firewall allows: NAT, logging, and new neighbors."""
    count, rules = 1100, f"pass in log\npass out log on wan inet nat-to {PUBLIC}"
    net = NET.replace("198.51.100.1/24", "198.51.100.1/16")
    model = bytes(udp(CLIENT, 1000, "198.51.0.0", 53, bytes(600)))
    packets = [(0, model[:18] + struct.pack("!H", n + 1) + model[20:]) for n in range(count)]
    outputs = "-w", tmp_path / "out", "--pflog", tmp_path / "log"
    report = replayed(tmp_path, rules, *outputs, net=net, lan=pcap(packets))
    assert (report["passed"], report["blocked"], report["logged"]) == (count, 0, 2 * count)
    assert len(passed(tmp_path / "out")) == count


def test_the_same_input_gives_the_same_bytes(tmp_path):
    rules = f"pass\nmatch scrub (random-id)\npass out log inet nat-to {PUBLIC}\n"
    rules += "block in proto udp to port 53 probability 50%"
    big = ip(CLIENT6, REMOTE6) / IPv6ExtHdrFragment(id=7) / udp(CLIENT6, 1, REMOTE6, 9, bytes(2000)).payload
    lan = pcap([*(udp(CLIENT, port, REMOTE, 53) for port in range(1, 41)), *fragment6(big, 1280)])

    def run(seed):
        flags = "--seed", seed, "-w", tmp_path / "out", "--pflog", tmp_path / "log"
        return replayed(tmp_path, rules, *flags, lan=lan), *(
            (tmp_path / n).read_bytes() for n in ("out", "log")
        )

    first = run(1)
    assert 5 < first[0]["blocked"] < 35 and first[0]["flows"][-1]["passed"] == 2
    assert first == run(1) != run(2)


def test_the_pflog_has_the_captures_stamps(tmp_path):
    probe = tcp(REMOTE, 1000, PUBLIC, 23, "S")
    replayed(tmp_path, GATEWAY, "--pflog", tmp_path / "log", wan=pcap([(5.25, probe)]))
    log = (tmp_path / "log").read_bytes()
    assert struct.unpack_from("<III", log, 20) == (117, EPOCH + 5, 250000)
    assert (log[42], log[44:48], log[104:]) == (1, b"wan\0", bytes(probe))


def test_fragments_share_their_datagrams_verdict(tmp_path):
    def pieces(port):
        return fragment(udp(CLIENT, 1000, REMOTE, port, bytes(2500), id=port), 1000)

    lan = [*reversed(pieces(53)), *pieces(69), *pieces(123)[:2]]
    flows = replayed(tmp_path, "pass\nblock proto udp to port 69", lan=pcap(lan))["flows"]
    assert [(flow["dport"], flow["passed"], flow["reasons"]) for flow in flows] == [
        (53, 3, {}),
        (69, 0, {"match": 3}),
        (123, 0, {"fragment": 2}),
    ]


@pytest.mark.parametrize("snap", [1 << 18, 96, 45])
@pytest.mark.parametrize("sized", [True, False], ids=["length", "no length"])
def test_a_capture_from_a_host_with_offloads(tmp_path, snap, sized):
    """Big segments with unfinished checksums. The upload fits only the scaled window."""
    size = 60_000 if sized else 100_000
    options = [("MSS", 1460), ("WScale", 7), ("NOP", None)]
    packets = [
        tcp(CLIENT, 1000, REMOTE, 80, "S", 0, options=options),
        tcp(REMOTE, 80, CLIENT, 1000, "SA", 0, 1, options=options),
        tcp(CLIENT, 1000, REMOTE, 80, "A", 1, 1),
        tcp(REMOTE, 80, CLIENT, 1000, "A", 1, 1, window=2000),
        *(tcp(CLIENT, 1000, REMOTE, 80, "PA", 1 + n * size, 1, b"x" * size, chksum=1) for n in range(2)),
        tcp(CLIENT, 1000, REMOTE, 80, "R", 1 + 2 * size),
    ]
    for each in packets[4:6]:
        each.flags, each.chksum, each.len = "DF", 0, None if sized else 0
    report = replayed(
        tmp_path, "block\npass from lan:network", "-w", tmp_path / "out", lan=pcap(packets, snap=snap)
    )
    assert (report["blocked"], report["notes"]["split"], report["notes"]["scale"]) == (0, 2, 2 * (snap == 45))
    frames = passed(tmp_path / "out")[4:-1]
    assert max(frame.length for frame in frames) == 1500
    assert sum(frame.length - 40 for frame in frames) == 2 * size
    assert sum(frame.data.count(b"x", 40) for frame in frames) == 2 * min(size, snap - 40)
    assert all(len(frame.data) == 40 + frame.data.count(b"x", 40) for frame in frames)
    assert [IP(frame.data)[TCP].seq for frame in frames[:2]] == [1, 1461]


@pytest.mark.parametrize(("flags", "reasons"), [((), {}), (("--keep-checksums",), {"ip-cksum": 1})])
def test_wrong_checksums(tmp_path, flags, reasons):
    lan = pcap([udp(CLIENT, 1, REMOTE, 53, chksum=1)])
    assert replayed(tmp_path, "pass", *flags, lan=lan)["reasons"] == reasons


def test_every_frame_is_accounted_for(tmp_path):
    query = udp(CLIENT, 1, REMOTE, 53)
    lan = [
        to_firewall(LAN_MAC, query),
        to_firewall(LAN_MAC, Dot1Q(vlan=10) / udp("10.0.10.2", 1, REMOTE, 53)),
        to_firewall(LAN_MAC, ip(CLIENT, "10.0.0.1") / ICMP()),
        from_firewall(LAN_MAC, ip("10.0.0.1", CLIENT) / ICMP(type=0)),
        to_firewall(LAN_MAC, udp(CLIENT, 2, REMOTE, 53, len=500)),
        to_firewall(LAN_MAC, Dot1Q(vlan=11) / query),
        to_firewall(LAN_MAC, ARP(hwsrc=HOST_MAC, psrc=CLIENT, pdst="10.0.0.1")),
        Ether(src=HOST_MAC, dst="02:00:00:00:08:08") / query,
    ]
    whole = (1, to_firewall(WAN_MAC, ip(REMOTE, CLIENT, proto=253)))
    wan = pcap([to_firewall(WAN_MAC, tcp(REMOTE, 1, PUBLIC, 80, "S")), whole], ETHERNET, snap=40)
    report = replayed(tmp_path, "pass\nblock in on guest", lan=pcap(lan, ETHERNET), wan=wan)
    assert [(flow["in"], flow["out"], flow["verdict"]) for flow in report["flows"]] == [
        ("lan", "wan", "pass"),
        ("guest", None, "block"),
        ("lan", "self", "pass"),
        ("wan", "lan", "pass"),
    ]
    assert report["reasons"] == {"match": 1, "short": 1}
    assert notes(report) == {"sent": 1, "unknown_vlan": 1, "not_ip": 1, "bystander": 1, "cut_short": 1}


def test_spoofed_packets_are_judged_where_they_were_captured(tmp_path):
    wan = pcap([udp(CLIENT, 1, SERVER, 53), udp(CLIENT, 1, PUBLIC, 53), udp(REMOTE, 1, SERVER, 53)])
    flows = replayed(tmp_path, "pass\nantispoof for lan", wan=wan)["flows"]
    assert [(flow["in"], flow["verdict"]) for flow in flows] == [("wan", "block")] * 2 + [("wan", "pass")]


def test_the_firewalls_own_host(tmp_path):
    packets = [
        udp(PUBLIC, 1000, REMOTE, 53, b"q"),
        udp(REMOTE, 53, PUBLIC, 1000),
        udp(REMOTE, 53, PUBLIC, 1001),
    ]
    inputs = {"net": NET + "[self]\nport = 9\n", "wan": pcap(packets)}
    flows = replayed(tmp_path, "block\npass out", "-w", tmp_path / "out", **inputs)["flows"]
    assert [(flow["in"], flow["passed"], flow["blocked"]) for flow in flows] == [
        ("self", 2, 0),
        ("wan", 0, 1),
    ]
    assert [frame.device for frame in passed(tmp_path / "out")] == ["wan", "self"]


@pytest.mark.parametrize("name", ["lan", "anywhere"])
def test_mangled_packets_all_get_a_verdict_or_a_note(tmp_path, caplog, name):
    chance, count = random.Random(1), 800
    query = udp(CLIENT, 1000, REMOTE, 53)
    models = [packet for _, packet in connection()[0]] + [query, udp(CLIENT6, 1, REMOTE6, 53)]
    models += [ip(REMOTE, CLIENT) / ICMP(type=3) / bytes(query), ip(CLIENT, "10.0.0.1") / ICMP()]
    models = [*map(bytes, models), *map(bytes, fragment(udp(REMOTE, 53, CLIENT, 1000, bytes(40)), 24))]
    records = [pcap([])]
    for number in range(count):
        data = bytearray(chance.choice(models))
        for _ in range(chance.randrange(3)):
            data[chance.randrange(len(data))] = chance.choice([0, 1, 6, 44, 255, chance.randrange(256)])
        kept = data[: chance.choice([None, None, None, chance.randrange(len(data))])]
        records += [struct.pack("<IIII", number // 10, 0, len(kept), len(data)), kept]
    report = replayed(tmp_path, GATEWAY, "-w", tmp_path / "out", **{name: b"".join(records)})
    skipped = ("sent", "not_ip", "unreadable", "bystander", "unplaced", "cut_short")
    assert report["packets"] + sum(report["notes"][note] for note in skipped) == count
    assert report["passed"] > 100 and not caplog.records
