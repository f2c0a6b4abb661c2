"""A learning bridge, with the rules on its members."""

import itertools

from scapy.layers.inet import ICMP, IP, TCP, fragment
from scapy.layers.inet6 import ICMPv6ND_NS, IPv6
from scapy.layers.l2 import ARP, LLC, SNAP, Dot1Q, Dot3, Ether

from harness import R, echo, raw_udp, reply, tcp, udp
from harness.sessions import SessionTest

OURS, OUR_MAC, EVERYONE = "10.0.0.1", "02:00:00:00:00:01", "ff:ff:ff:ff:ff:ff"
NET = f"""
interfaces.a.port = 1
interfaces.b.port = 2
interfaces.c.port = 3
interfaces.left.port = 4
interfaces.right.port = 5
interfaces.wan = {{ port = 6, addresses = ["198.51.100.1/24"] }}
interfaces.bridge0 = {{ members = ["a", "b", "c"], mac = "{OUR_MAC}", addresses = ["{OURS}/24"] }}
interfaces.bridge1.members = ["left", "right"]
routes."0.0.0.0/0" = "198.51.100.254"
neighbors."198.51.100.254" = "02:00:00:00:02:fe"
"""
_numbers = itertools.count(2)


class Station:
    """No bridge has seen it yet."""

    def __init__(self, on):
        number = next(_numbers)
        self.on, self.mac, self.ip = on, f"02:00:00:00:aa:{number:02x}", f"10.0.0.{number}"

    def to(self, other, payload):
        return Ether(src=self.mac, dst=getattr(other, "mac", other)) / payload


class BridgeTest(SessionTest):
    net = NET
    rules = "pass"

    def frames(self, count):
        """The next frames by port name, but for the firewall's own ARP and NDP. No more may follow."""
        found = []
        while arrival := self.poll(0.03 if len(found) >= count else 20, link_control=True):
            ours = arrival.frame[6:12].hex(":") == OUR_MAC or arrival.interface == "wan"
            if not (ours and arrival.is_link_control):
                found.append((arrival.interface, arrival.frame))
        return sorted(found, key=lambda each: each[0] or "")

    def crosses(self, sender, frame, *members):
        """It leaves by just these, as it came."""
        self.send(frame, sender.on)
        self.assertEqual(self.frames(len(members)), [(each, bytes(frame)) for each in members])

    def meet(self, *members):
        """Stations that have each announced themselves."""
        stations = list(map(Station, members))
        for each in stations:
            hello = each.to(EVERYONE, ARP(hwsrc=each.mac, psrc=each.ip, pdst="10.0.0.250"))
            bridge = "abc" if len(each.on) == 1 else ("left", "right")
            self.crosses(each, hello, *(other for other in bridge if other != each.on))
        return stations


class LearnsAndFloods(BridgeTest):
    def runTest(self):
        a, b, c = map(Station, "abc")
        self.crosses(a, a.to(b, udp(a.ip, b.ip, ttl=1)), "b", "c")
        before = self.punts()
        self.crosses(b, b.to(a, udp(b.ip, a.ip, 7000, 40000)), "a")
        self.crosses(a, a.to(b, udp(a.ip, b.ip)), "b")
        self.crosses(c, c.to(a, udp("169.254.1.1", "240.0.0.1")), "a")
        self.assertEqual(self.punts(), before)
        self.crosses(a, a.to(EVERYONE, udp("0.0.0.0", "255.255.255.255", 68, 67)), "b", "c")
        self.expect_dropped(Station("a").to(a, udp(c.ip, a.ip)), "not-for-us", on="a")
        b.on = "c"
        self.crosses(b, b.to(a, udp(b.ip, a.ip, 7000, 40000)), "a")
        self.crosses(a, a.to(b, udp(a.ip, b.ip)), "c")


class RulesApplyOnTheMembers(BridgeTest):
    rules = """
        block all
        pass in on left proto tcp to port 80
        pass out on right
        block return in proto tcp to port 23
    """

    def runTest(self):
        left, right = Station("left"), Station("right")
        before = self.punts()
        for port, (client, server) in enumerate(((left.ip, right.ip), ("fe80::1", "fe80::2")), 1):
            syn = tcp(client, server, port)
            self.crosses(left, left.to(right, syn), "right")
            self.crosses(right, right.to(left, reply(syn)), "left")
            self.expect_dropped(
                right.to(left, reply(syn, flags="A", seq=1 << 30, payload=b"x")), "state-mismatch", on="right"
            )
            self.expect_dropped(right.to(left, tcp(server, client)), "match", on="right")
        self.assertEqual((self.punts(), len(self.states())), (before, 4))

        self.send(left.to(right, tcp(left.ip, right.ip, dport=23)), "left")
        [(on, frame)] = self.frames(1)
        reset = Ether(frame)
        self.assertEqual((on, reset.src, reset.dst, reset[TCP].flags), ("left", right.mac, left.mac, "RA"))

        self.load("block all\npass on bridge1 keep state (source-track)")
        self.crosses(right, right.to(left, udp(right.ip, left.ip)), "left")
        self.expect_dropped(Station("a").to(left, udp(right.ip, left.ip, 9)), "match", on="a")


class AFloodMeetsEachMembersRules(BridgeTest):
    def runTest(self):
        a = Station("a")
        for port, (blocked, open_) in enumerate(("bc", "cb"), 1):
            self.load(f"pass\nblock out on {blocked}")
            for _ in range(2):
                self.crosses(a, a.to(EVERYONE, udp(a.ip, "10.0.0.255", port)), open_)


class ABlockingMemberGetsNoCopyByAnothersState(BridgeTest):
    def runTest(self):
        a = Station("a")
        frame = a.to(EVERYONE, udp(a.ip, "10.0.0.255"))
        self.load("pass in\nblock out\npass out on b no state")
        self.crosses(a, frame, "b")
        self.load("pass in\nblock out\npass out on b")
        self.crosses(a, frame, "b")


class FloodsGoOnUnderAState(BridgeTest):
    def runTest(self):
        a, b, silent = map(Station, "abc")
        self.load("set state-policy if-bound\nblock all\npass proto udp")
        for _ in range(3):
            self.crosses(a, a.to(EVERYONE, udp(a.ip, "10.0.0.255")), "b", "c")

        syn = tcp(a.ip, silent.ip)
        self.load("block all\npass proto tcp to port 80")
        self.crosses(a, a.to(silent, syn), "b", "c")
        self.crosses(b, b.to(a, reply(syn)), "a")
        self.crosses(a, a.to(silent, reply(reply(syn))), "b", "c")
        self.load("block all\npass proto tcp to port 80\nblock out on c")
        self.crosses(a, a.to(silent, reply(reply(syn))), "b")


class ADisabledFilterFloodsAll(BridgeTest):
    rules = "pass keep state (source-track)"

    def runTest(self):
        a = Station("a")
        self.crosses(a, a.to(EVERYONE, udp(a.ip, "10.0.0.255", 1)), "b", "c")
        self.load("block all")
        self.pfctl("-d")
        self.addCleanup(self.pfctl, "-e")
        for port in (1, 2):
            self.crosses(a, a.to(EVERYONE, udp(a.ip, "10.0.0.255", port)), "b", "c")


class TagsAndOtherProtocols(BridgeTest):
    rules = "block all\npass proto udp to port 7000"

    def runTest(self):
        left, right = self.meet("left", "right")

        def tagged(dport):
            return left.to(right, Dot1Q(vlan=77, prio=5, dei=1) / udp(left.ip, right.ip, dport=dport))

        for frame in (
            tagged(7000),
            left.to("33:33:ff:00:00:02", IPv6(src="::", dst="ff02::1:ff00:2") / ICMPv6ND_NS(tgt="fe80::2")),
            Ether(src=left.mac, dst=right.mac, type=0x88B5) / bytes(50),
            Dot3(src=left.mac, dst="01:80:c2:00:00:00") / LLC(dsap=0x42, ssap=0x42) / bytes(43),
        ):
            self.send(bytes(frame), "left")
            self.assertEqual([each for _, each in self.frames(1)], [bytes(frame)])
        self.expect_dropped(tagged(7001), "match", on="left")
        hidden = udp(left.ip, right.ip)
        self.expect_dropped(left.to(right, Dot1Q(vlan=1) / Dot1Q(vlan=2) / hidden), "not-ip", on="left")
        self.expect_dropped(
            bytes(Dot3(src=left.mac, dst=right.mac) / LLC() / SNAP() / hidden), "not-ip", on="left"
        )
        self.expect_dropped(left.to("01:80:c2:00:00:0e", hidden), "not-for-us", on="left")
        self.expect_dropped(Ether(src=EVERYONE, dst=right.mac) / hidden, "bad-address", on="left")

        pieces = [
            left.to(right, each) for each in fragment(udp(left.ip, right.ip, payload=bytes(2000)), 1480)
        ]
        for piece in pieces:
            self.send(piece, "left")
        self.assertEqual(self.frames(2), [("right", bytes(each)) for each in pieces])


class TheBridgeRoutesToo(BridgeTest):
    rules = """
        block all
        pass in on { a wan }
        pass out on wan nat-to (wan)
        pass out on b
        pass out on a proto icmp
    """

    def asked_for(self, station):
        """Answers the firewall's ARP request, which every member must get."""
        asked = set()
        while len(asked) < 3:
            arrival = self.receive_frame()
            if ARP in arrival.packet and arrival.packet.pdst == station.ip:
                asked.add(arrival.interface)
        answer = ARP(op=2, hwsrc=station.mac, psrc=station.ip, hwdst=OUR_MAC, pdst=OURS)
        self.send(station.to(OUR_MAC, answer), station.on)

    def runTest(self):
        a, b, c = map(Station, "abc")
        self.send(a.to(EVERYONE, ARP(hwsrc=a.mac, psrc=a.ip, pdst=OURS)), "a")
        while (answer := self.receive_frame()).frame[:6].hex(":") != a.mac:
            self.assertNotEqual(answer.frame[6:12].hex(":"), a.mac)
        self.assertEqual((answer.interface, answer.packet.hwsrc), ("a", OUR_MAC))
        self.assertEqual(self.expect_forwarded(a.to(OUR_MAC, echo(a.ip, OURS)), on="a", to="a")[ICMP].type, 0)

        out = self.expect_forwarded(a.to(OUR_MAC, udp(a.ip, R)), on="a", to="wan")
        self.assertEqual((out.src, out.ttl), ("198.51.100.1", 63))
        self.send(reply(out))
        [(on, frame)] = self.frames(1)
        self.assertEqual(
            (on, Ether(frame).src, Ether(frame).dst, Ether(frame)[IP].dst), ("a", OUR_MAC, a.mac, a.ip)
        )
        self.expect_dropped(b.to(OUR_MAC, udp(b.ip, R)), "match", on="b")

        self.send(udp(R, b.ip))
        self.asked_for(b)
        self.assertEqual(self.receive("b").dst, b.ip)
        before = self.drops()
        self.send(udp(R, c.ip))
        self.asked_for(c)
        self.wait_until(lambda: (self.drops() - before)["match"], "c's rules to block it")
        self.assertEqual(self.frames(0), [])

        # Each server's own member decides, and a second look at the rules takes no second turn.
        self.load(
            f"block all\npass out on b\npass in on wan rdr-to {{ {b.ip} {c.ip} }} keep state (source-track)"
        )
        got = self.exchange([udp(R, "198.51.100.1", port) for port in range(1, 5)], window=1)
        self.assertEqual([(each.interface, each.packet.dst) for each in got], [("b", b.ip)] * 2)


class DivertsToItsOwnHost(BridgeTest):
    net = NET + "self.port = 9\n"
    rules = "pass\npass in on left inet proto udp divert-to 127.0.0.1 port 8021"
    slow = True

    def runTest(self):
        left, right = self.meet("left", "right")
        for _ in range(2):
            self.send(left.to(right, udp(left.ip, right.ip)), "left")
            [(on, frame)] = self.frames(1)
            self.assertEqual((on, Ether(frame)[IP].dst, Ether(frame).dport), ("self", "127.0.0.1", 8021))


class ABlockedFrameMovesNoStation(BridgeTest):
    def runTest(self):
        a, b = self.meet("a", "b")
        self.load(f"ether block in on c from {a.mac}\npass")
        self.expect_dropped(a.to(b, udp(a.ip, b.ip)), "match", on="c")
        self.crosses(b, b.to(a, udp(b.ip, a.ip)), "a")


class StationsAge(BridgeTest):
    clock = True

    def runTest(self):
        a, b = self.meet("a", "b")
        self.let_pass(239)
        self.crosses(a, a.to(b, udp(a.ip, b.ip)), "b")
        self.let_pass(2)
        self.crosses(a, a.to(b, udp(a.ip, b.ip)), "b", "c")


class AMacFloodPushesNoHostOut(BridgeTest):
    rules = "pass no state\nblock in on c"
    slow = fresh = True

    def runTest(self):
        a, b = self.meet("a", "b")
        tail = bytes.fromhex("0800") + raw_udp("10.0.0.9", a.ip, 1, 1)
        # As many as the table holds, and half as many again. BMv2 would take minutes for that.
        count = 8000 if self.target == "bmv2" else 100_000
        frames = [
            bytes.fromhex(a.mac.replace(":", "")) + (6 << 40 | number).to_bytes(6) + tail
            for number in range(count)
        ]
        self.assertEqual(self.exchange(frames, on="c", window=1000 if self.target != "bmv2" else 48), [])
        self.crosses(a, a.to(b, udp(a.ip, b.ip)), "b")
        self.crosses(b, b.to(a, udp(b.ip, a.ip)), "a")
        for late in self.meet(*"b" * 5):
            self.crosses(a, a.to(late, udp(a.ip, late.ip)), "b")
