"""The switch starts translated flows by itself, and keeps its counts true, with no controller at all."""

from scapy.layers.inet import TCP

from harness import C2, C6, R2, R6, WAN, WAN6, C, D, R, S, echo, raw_udp, reply, tcp, udp
from harness.sessions import Connection, SessionTest, ends

NAT = "block\npass in on lan\npass out on wan\nmatch out on wan from lan:network nat-to (wan)\n"


class NoPacketIsPunted(SessionTest):
    """Each case is rules, a packet, and the addresses that it leaves with."""

    cases = (
        (NAT, C, R, WAN, R),
        (NAT, C6, R6, WAN6, R6),
        ("pass\npass out on wan inet nat-to (wan) static-port", C, R, WAN, R),
        ("pass\npass out on wan inet nat-to 192.0.2.0/24 bitmask", C2, R, "192.0.2.3", R),
        ("pass\npass out on wan inet6 nat-to 2001:db8:7::/64 bitmask", C6, R6, "2001:db8:7::2", R6),
        ("pass\npass out on wan inet6 nat-to 2001:db8:7::/64 round-robin", C6, R6, "2001:db8:7::", R6),
        ("pass\npass out on wan inet nat-to 192.0.2.9/32 source-hash modulate state", C, R, "192.0.2.9", R),
        (f"pass\npass on wan from {S} binat-to 192.0.2.80", S, R, "192.0.2.80", R),
        (f"pass\npass on wan from {S} binat-to 192.0.2.80", R, "192.0.2.80", R, S),
        (
            f"pass\npass in on wan inet to (wan) rdr-to {D}\npass out on dmz inet nat-to (dmz)",
            R,
            WAN,
            "10.0.2.1",
            D,
        ),
        (f"pass\npass in on wan inet to (wan) rdr-to {D} nat-to 192.0.2.9", R, WAN, "192.0.2.9", D),
        ("match all scrub (reassemble tcp)\n" + NAT + "pass out keep state (max 100)", C, R, WAN, R),
        # Later rules that test what was translated.
        (NAT + "match out on wan from dmz:network nat-to 192.0.2.9", C, R, WAN, R),
        (NAT + "table <private> { 10/8 }\nblock out from <private>", C, R, WAN, R),
        (NAT + "block out\npass out on wan from (wan)", C, R, WAN, R),
        ("nat on wan inet from lan:network -> (wan)\nblock out from lan:network", C, R, WAN, R),
        (f"rdr on wan inet to (wan) -> {D}\nblock in\npass out\npass in on wan to {D}", R, WAN, R, D),
        (f"rdr pass on wan inet to (wan) -> {D}\nblock in\npass out", R, WAN, R, D),
        (f"binat on wan from {S} to any -> 192.0.2.80", R, "192.0.2.80", R, S),
    )

    def runTest(self):
        for rules, src, dst, *leaves_with in self.cases:
            for build in (tcp, udp, echo):
                if build is tcp or "round-robin" in rules:
                    self.load(rules)
                    self.pfctl("-F", "states")
                before = self.punts()
                out = self.expect_forwarded(build(src, dst))
                back = self.expect_forwarded(reply(out))
                self.assertEqual([out.src, out.dst, back.src, back.dst], [*leaves_with, dst, src], rules)
                self.assertEqual(self.punts(), before, rules)


class ATableThatComesToHoldThePoolBlocksItsFlows(SessionTest):
    rules = NAT + "table <banned> persist\nblock out from <banned>"

    def runTest(self):
        self.expect_forwarded(udp(C, R, 1))
        self.pfctl("-t", "banned", "-T", "add", WAN)
        self.expect_dropped(udp(C, R, 2), "match")
        self.pfctl("-t", "banned", "-T", "replace", C)
        self.expect_forwarded(udp(C, R, 2))


class BothTranslationsAreListed(SessionTest):
    rules = "pass in inet nat-to 192.0.2.1 port 1111\npass out inet nat-to 192.0.2.2 port 2222"

    def runTest(self):
        self.expect_forwarded(udp(C, R, 9, 53))
        self.assertEqual(
            [line.split("  ")[0] for line in self.pfctl("-ss").splitlines()],
            [
                f"all udp {R}:53 <- 192.0.2.1:1111 ({C}:9)",
                f"all udp 192.0.2.2:2222 (192.0.2.1:1111) -> {R}:53",
            ],
        )


class Alone(SessionTest):
    separate = fresh = True

    def opened(self, packets):
        """A last packet of an open flow shows when all have been through."""
        marker = udp(C2, R2, 9, 9)
        for each in (*packets, marker):
            self.send(each)
        arrivals = []
        while (packet := self.receive()).dst != R2:
            arrivals.append(packet)
        return arrivals

    def answered(self, packets):
        """The same from outside. The last packet takes their way, since one port may overtake another."""
        self.send(udp(C2, R2, 9, 9))
        for each in (*packets, reply(self.receive())):
            self.send(each)
        arrivals = []
        while (packet := self.receive()).dst != C2:
            arrivals.append(packet)
        return arrivals


class TheNextControllerFindsWhatOpenedWithoutOne(Alone):
    rules = NAT + f"pass out proto tcp modulate state\npass in on wan proto tcp to (wan) port 80 rdr-to {S}"

    def runTest(self):
        self.firewall.kill_controller()
        outs = [
            each
            for first in (0, 40, 80)
            for each in self.opened(udp(C, R, 1 + first + n, 53) for n in range(40))
        ]
        self.assertEqual(len({each.sport for each in outs}), 120)
        outbound, inbound = Connection(self, C, R), Connection(self, R, WAN)
        self.assertNotEqual(outbound.syn[TCP].seq, 1000)
        self.assertEqual(inbound.syn.dst, S)

        unused = next(port for port in range(50001, 65536) if port not in {each.sport for each in outs})
        strangers = udp(R2, WAN, 53, outs[0].sport), udp(R, WAN, 54, outs[0].sport), udp(R, WAN, 53, unused)
        self.assertEqual(
            [ends(each) for each in self.answered([*strangers, reply(outs[5])])], [(R, 53, C, 6)]
        )

        self.firewall.start_controller()
        listed = {each["new_src"]["port"] for each in self.states() if each["dst"]["port"] == 53}
        self.assertEqual(listed, {*range(1, 121), *(each.sport for each in outs)})
        outbound.carry(outbound.server, "PA", b"still there")
        self.assertIn("killed 242 states", self.firewall.pfctl("-k", C)[2])
        self.expect_dropped(reply(outs[5]), "match")
        inbound.carry(inbound.client, "PA", b"spared")


class LimitsStayTrue(Alone):
    clock = or_real_time = True
    rules = f"""set limit states 22
        set timeout {{ udp.first 2, adaptive.start 0, adaptive.end 0 }}
        set timeout {{ udp.single 100 }}
        {NAT}
        pass out on wan proto udp to port 2 keep state (max 3)
        pass out on wan proto udp to port 3 nat-to 192.0.2.1 port 7000:7003
        """

    def runTest(self):
        for _ in range(2):
            self.expect_forwarded(udp(C2, R2, 9, 9))
        self.firewall.kill_controller()
        self.let_pass(1.1)
        for turn in (100, 200):
            opened = [len(self.opened(udp(C, R, turn + n, port) for n in range(6))) for port in (2, 3, 1)]
            self.assertEqual(opened, [3, 4, 3])
            self.let_pass(2.1)
        self.firewall.start_controller()
        self.assertEqual(dict(+self.drops()), {"state-limit": 6, "translate": 4, "memory": 6})
        self.wait_for_states(2)


class AdaptiveTimeoutsStayTrue(Alone):
    clock = or_real_time = True
    rules = "set timeout { udp.first 8, udp.single 100, adaptive.start 2, adaptive.end 32 }\n" + NAT

    def runTest(self):
        self.firewall.kill_controller()
        outs = self.opened(raw_udp(C, R, port, 53) for port in range(1, 15))
        self.let_pass(1.2)
        self.assertEqual(self.answered([reply(outs[0])]), [])
        (out,) = self.opened([udp(C, R, 99, 53)])
        self.let_pass(1.2)
        self.assertEqual(len(self.answered([reply(out)])), 1)


class AFlowCrossesTwice(SessionTest):
    def runTest(self):
        steered = f"block\npass in on lan inet route-to {D} keep state (if-bound)\n"
        for rules, source in (
            (f"set state-policy if-bound\n{steered}pass on dmz\npass out on wan inet nat-to (wan)", WAN),
            (f"{steered}pass on dmz no state\npass out on wan", C),
        ):
            self.load(rules)
            self.pfctl("-F", "states")
            outs = []
            for _ in range(2):
                outs.append(self.expect_forwarded(self.expect_forwarded(udp(C, R), "dmz"), "wan", on="dmz"))
                self.assertEqual(ends(self.expect_forwarded(reply(outs[-1]), "lan")), ends(reply(udp(C, R))))
            self.assertEqual((outs[0].src, outs[0].sport), (source, outs[1].sport))
            self.pfctl("-i", "lan", "-F", "states")
            self.expect_dropped(reply(outs[0]), "match")


class ASecondBoundStateLeavesTheFirstItsReplies(SessionTest):
    rules = "set state-policy if-bound\nblock\npass in on { lan dmz }\npass out on wan"

    def runTest(self):
        for on in ("lan", "dmz", "lan", "dmz"):
            self.expect_forwarded(reply(self.expect_forwarded(udp(C, R), "wan", on=on)), "lan")
        self.assertEqual(
            [each["interface"] for each in self.states() if each["direction"] == "in"], ["lan", "dmz"]
        )
        self.pfctl("-i", "dmz", "-F", "states")
        self.expect_forwarded(reply(udp(C, R)), "lan")
