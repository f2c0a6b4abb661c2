"""dup-to: a copy of each packet, as the pass that asks for it has left it."""

from scapy.layers.inet import fragment
from scapy.layers.l2 import ARP, Ether

from harness import C6, D6, R6, WAN, C, D, R, V, reply, tcp, udp
from harness.sessions import SessionTest, ends

NAT = "match out on wan inet nat-to (wan)\n"


class CopyTest(SessionTest):
    def both(self, packet, count=2):
        self.send(packet)
        arrivals = self.collect(count)
        self.assertEqual(len(arrivals), count)
        self.assertIsNone(self.poll(0.02))
        return {each.interface: each.packet for each in arrivals}


class EachPassCopiesItsOwnView(CopyTest):
    def runTest(self):
        self.load(f"block all\n{NAT}pass in log on lan inet dup-to {D}\npass out on wan inet dup-to {V}")
        before = self.punts()
        for sent in (udp(C, R), tcp(C, R)):
            out = self.both(sent, 3)
            self.assertEqual((out["wan"].src, out["vlan10"]), (WAN, out["wan"]))
            self.assertEqual((ends(out["dmz"]), out["dmz"].ttl), (ends(sent), 63))
            back = self.both(reply(out["wan"]), 3)
            self.assertEqual((back["lan"].dst, back["dmz"], back["vlan10"]), (C, back["lan"], back["lan"]))
        self.assertEqual(self.punts(), before + 2)  # for the log
        self.assertEqual(len(self.states()), 4)


class TheClassicDialectAndIpv6(CopyTest):
    def runTest(self):
        self.load(f"block all\npass out on wan\npass in on lan dup-to (dmz {D6}) inet6 no state")
        out = self.both(udp(C6, R6))
        self.assertEqual(out["dmz"], out["wan"])
        self.load(f"block all\npass in on lan dup-to (dmz {D}) inet keep state")
        self.expect_dropped(udp(C, R), "match")


class CopiesLastAsLongAsTheirRule(CopyTest):
    rules = f"pass\npass in on lan dup-to {D}"

    def runTest(self):
        self.both(udp(C, R))
        for rules in (self.rules, f"block in on dmz\n{self.rules}"):
            self.load(rules)
            self.assertEqual(set(self.both(udp(C, R))), {"wan", "dmz"})
        self.load(f"pass\npass in on lan dup-to {V}")
        self.wait_until(lambda: self.expect_forwarded(udp(C, R)) and not self.collect(1, 0.02))


class ATargetThatGetsNothingIsNamed(CopyTest):
    def runTest(self):
        for target, warned in ((D, False), (WAN, True), ("(dmz:peer)", True)):
            rules = self.firewall.file_of(f"pass in on lan dup-to {target}\n")
            self.assertEqual("makes no copies" in self.firewall.pfctl("-f", rules)[2], warned)


class CopiesThatNeedTheController(CopyTest):
    def runTest(self):
        self.load("pass\npass in on lan inet dup-to 10.0.2.77")
        self.send(udp(C, R))
        frames = {}
        while len(frames) < 2:
            arrival = self.receive_frame()
            if arrival.ip or (ARP in arrival.packet and arrival.packet.pdst == "10.0.2.77"):
                frames[arrival.interface] = arrival
        ask, mac = frames["dmz"].packet, "02:00:00:00:03:77"
        self.send(
            Ether(src=mac, dst=ask.src) / ARP(op=2, hwsrc=mac, psrc=ask.pdst, hwdst=ask.src, pdst=ask.psrc),
            on="dmz",
        )
        late = self.poll(20)
        self.assertEqual((late.interface, late.frame[:6].hex(":"), late.ip), ("dmz", mac, frames["wan"].ip))

        def copied_by_the_switch():
            before = self.punts()
            return self.both(udp(C, R)) and self.punts() == before

        self.wait_until(copied_by_the_switch)
        for piece in fragment(udp(C, R, payload=bytes(2000)), 1200):
            self.send(piece)
        self.assertEqual(sorted(each.interface for each in self.collect(4)), ["dmz", "dmz", "wan", "wan"])
