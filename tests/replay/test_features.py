"""Captures of packets that cross a bridge, change family, are copied, or meet `ether` rules."""

import pytest
from replay_support import (
    CLIENT,
    CLIENT6,
    ETHERNET,
    LAN_MAC,
    NET,
    PUBLIC,
    REMOTE,
    WAN_MAC,
    command,
    files,
    from_firewall,
    line_of,
    notes,
    pcap,
    replayed,
    tcp,
    to_firewall,
    udp,
)
from scapy.layers.inet import ICMP, IP
from scapy.layers.inet6 import ICMPv6EchoReply, ICMPv6EchoRequest, IPv6
from scapy.layers.l2 import Dot1Q, Ether

from p4pf.replay.capture import Capture

pytestmark = pytest.mark.slow

BRIDGE = f"""
[interfaces.left]
port = 1
[interfaces.right]
port = 2
[interfaces.attic]
port = 3
[interfaces.wan]
port = 4
mac = "{WAN_MAC}"
addresses = ["198.51.100.1/24"]
[interfaces.bridge0]
members = ["left", "right", "attic"]
mac = "{LAN_MAC}"
addresses = ["10.0.0.1/24"]
[routes]
"0.0.0.0/0" = "198.51.100.254"
"""
PAIR = BRIDGE.replace(', "attic"]', "]")
A, B, PEER = "02:aa:00:00:00:01", "02:bb:00:00:00:01", "10.0.0.3"
ONE_WAY = "block all\npass in on left\npass out on right\npass out on wan nat-to (wan)\n"
MAPPED = "64:ff9b::cb00:7107"
NAT64 = "block all\npass in on lan inet6 to 64:ff9b::/96 af-to inet from (wan)\n"


def paths(report):
    return [
        (each["verdict"], each["in"], each["out"], each["passed"], each["change"]) for each in report["flows"]
    ]


def exchange(framed=True):
    """A question and its answer, as the captures on `left` and `right` show them."""
    there, back = udp(CLIENT, 1000, PEER, 53, ttl=1), udp(PEER, 53, CLIENT, 1000, b"answer", ttl=1)
    if framed:
        there, back = Ether(src=A, dst=B) / there, Ether(src=B, dst=A) / back
    captures = {"left": [(0, there), (0.011, back)], "right": [(0.001, there), (0.01, back)]}
    return {name: pcap(frames, *[ETHERNET] * framed) for name, frames in captures.items()}


@pytest.mark.parametrize("framed", [True, False])
def test_a_bridged_flow_is_judged_once_on_its_members(tmp_path, framed):
    report = replayed(tmp_path, ONE_WAY, "-w", tmp_path / "out", net=BRIDGE, **exchange(framed))
    assert paths(report) == [("pass", "left", "right", 2, None)] and notes(report)["sent"] == 2
    with Capture(tmp_path / "out") as capture:
        first, second = capture
    assert (first.device, second.device, IP(first.data).ttl) == ("right", "left", 1)
    assert not framed or (first.src_mac.hex(":"), first.dst_mac.hex(":")) == (A, B)


def test_a_bridged_flow_that_the_new_rules_stop_is_a_change(tmp_path):
    report = replayed(tmp_path, "pass\nblock out on right\n", net=BRIDGE, **exchange())
    [flow] = report["flows"]
    assert (flow["change"], line_of(flow["blocked_by"])) == ("now blocked", 2)


def test_one_member_shows_both_directions_and_the_report_owns_up_to_the_guess(tmp_path):
    report = replayed(tmp_path, ONE_WAY, net=PAIR, left=exchange()["left"])
    assert paths(report) == [("pass", "left", "right", 2, None)]
    assert notes(report) == {"carried_back": 1, "side_guessed": 1}
    listed = PAIR + f'[hosts.a]\non = "left"\naddresses = ["{CLIENT}/24"]\n'
    report = replayed(tmp_path, ONE_WAY, net=listed, right=exchange()["right"])
    assert paths(report) == [("pass", "left", "right", 2, None)] and notes(report) == {"carried_back": 1}


@pytest.mark.parametrize("closed", ["right", "attic"])
def test_a_flood_passes_if_one_member_lets_it_out(tmp_path, closed):
    frame = Ether(src=A, dst="ff:ff:ff:ff:ff:ff") / Dot1Q(vlan=7) / udp("0.0.0.0", 68, "255.255.255.255", 67)
    report = replayed(tmp_path, f"pass\nblock out on {closed}\n", net=BRIDGE, left=pcap([frame], ETHERNET))
    assert paths(report) == [("pass", "left", ({"right", "attic"} - {closed}).pop(), 1, None)]


def test_a_routed_reply_finds_the_member_that_its_host_is_behind(tmp_path):
    attic = [(0, Ether(src=A, dst=LAN_MAC) / udp(CLIENT, 1000, REMOTE, 53))]
    wan = [(0.001, from_firewall(WAN_MAC, udp(PUBLIC, 55555, REMOTE, 53, ttl=63)))]
    wan += [(0.01, to_firewall(WAN_MAC, udp(REMOTE, 53, PUBLIC, 55555, b"answer")))]
    rules, out = ONE_WAY.replace("left", "attic"), tmp_path / "out"
    report = replayed(
        tmp_path, rules, "-w", out, net=BRIDGE, attic=pcap(attic, ETHERNET), wan=pcap(wan, ETHERNET)
    )
    assert paths(report) == [("pass", "attic", "wan", 2, None)]
    with Capture(out) as capture:
        assert [(each.device, each.dst_mac.hex(":")) for each in capture][1:] == [("attic", A)]


def test_a_bridge_is_not_a_place_to_capture(tmp_path):
    status, _, err = command(*files(tmp_path, "pass\n", BRIDGE, bridge0=exchange()["left"]))
    assert status == 2 and "members: left, right, attic" in err


def translated(kind):
    if kind == "tcp":
        out = tcp(CLIENT6, 1000, MAPPED, 80, "S", 7), tcp(PUBLIC, 55555, REMOTE, 80, "S", 7)
        back = tcp(REMOTE, 80, PUBLIC, 55555, "SA", 9, 8), tcp(MAPPED, 80, CLIENT6, 1000, "SA", 9, 8)
    else:
        echo, answer = ICMPv6EchoRequest(id=5, seq=1), ICMPv6EchoReply(id=5, seq=1)
        out = IPv6(src=CLIENT6, dst=MAPPED) / echo, IP(src=PUBLIC, dst=REMOTE) / ICMP(id=777, seq=1)
        back = (
            IP(src=REMOTE, dst=PUBLIC) / ICMP(type=0, id=777, seq=1),
            IPv6(src=MAPPED, dst=CLIENT6) / answer,
        )
    lan = [(0, to_firewall(LAN_MAC, out[0])), (0.011, from_firewall(LAN_MAC, back[1]))]
    wan = [(0.001, from_firewall(WAN_MAC, out[1])), (0.01, to_firewall(WAN_MAC, back[0]))]
    return {"lan": pcap(lan, ETHERNET), "wan": pcap(wan, ETHERNET)}


@pytest.mark.parametrize("kind", ["tcp", "icmp"])
@pytest.mark.parametrize("sides", [("lan", "wan"), ("lan",)])
def test_a_flow_is_followed_into_the_other_family(tmp_path, kind, sides):
    report = replayed(tmp_path, NAT64, **{side: translated(kind)[side] for side in sides})
    assert paths(report) == [("pass", "lan", "wan", 2, None)]
    after = report["flows"][0]["translated"]
    assert (after["src"], after["dst"]) == (PUBLIC, REMOTE)
    assert after["sport"] == 55555 or kind == "icmp" or len(sides) == 1


def test_a_copy_is_not_taken_for_its_packet(tmp_path):
    net = NET + '[interfaces.ids]\nport = 3\naddresses = ["10.0.2.1/24"]\n'
    packet, out = udp(CLIENT, 1000, REMOTE, 53), tmp_path / "out"
    wan = [(0.002, udp(PUBLIC, 55555, REMOTE, 53, ttl=63)), (0.01, udp(REMOTE, 53, PUBLIC, 55555, b"answer"))]
    rules = "block all\npass in on lan inet dup-to 10.0.2.2\npass out on wan inet nat-to (wan)\n"
    report = replayed(
        tmp_path,
        rules,
        "-w",
        out,
        net=net,
        lan=pcap([packet]),
        ids=pcap([(0.001, packet)]),
        wan=pcap(wan),
    )
    assert paths(report) == [("pass", "lan", "wan", 2, None)]
    with Capture(out) as capture:
        assert [each.device for each in capture][:2] == ["wan", "ids"]


def test_ether_rules_see_the_captured_addresses(tmp_path):
    rules = f"ether pass in from {A} tag KNOWN\nether block in from {B}\n"
    rules += "ether block out on wan l3 to 203.0.113.9\n"
    rules += "block all\npass in tagged KNOWN\npass out\n"
    senders = [(A, REMOTE), (B, REMOTE), ("02:cc:00:00:00:01", REMOTE), (A, "203.0.113.9")]
    frames = [
        Ether(src=mac, dst=LAN_MAC) / udp(CLIENT, 1000 + n, dst, 53) for n, (mac, dst) in enumerate(senders)
    ]
    for order in (frames, frames[::-1]):
        flows = sorted(
            replayed(tmp_path, rules, lan=pcap(order, ETHERNET))["flows"], key=lambda each: each["sport"]
        )
        assert [line_of(each["blocked_by"]) for each in flows] == [None, 2, 4, 3]
        assert line_of(flows[0]["rule_in"]) == 5
