"""Load balancing over pools, and route-to and reply-to."""

from collections import Counter

from scapy.layers.l2 import Ether

from harness import C2, C6, D6, R2, R6, WAN, C, D, R, S, reply, udp
from harness.sessions import Connection, SessionTest

DMZ_MAC = "02:00:00:00:03:02"
POOL = "192.0.2.8/30"
ADDRESSES = [f"192.0.2.{n}" for n in range(8, 12)]


class PoolTest(SessionTest):
    def chosen(self, src, ports):
        return [self.expect_forwarded(udp(src, WAN, port), on="wan").dst for port in ports]

    def balance(self, target):
        self.load(
            f"table <servers> {{ {POOL} !192.0.2.9 }}\npass\npass in on wan inet to (wan) rdr-to {target}"
        )
        self.pfctl("-F", "states")


class RoundRobin(PoolTest):
    def runTest(self):
        self.balance(f"{{ {S} {D} }} round-robin")
        self.assertEqual(sorted(self.chosen(R, range(1, 3))), sorted([S, D]))
        self.balance(f"{POOL} round-robin")
        self.assertEqual(self.chosen(R, range(1, 9)), ADDRESSES * 2)
        self.balance(f"{{ {S} weight 3, {D} }} round-robin")
        self.assertEqual(Counter(self.chosen(R, range(1, 9))), {S: 6, D: 2})
        self.balance("<servers> round-robin")
        self.assertEqual(set(self.chosen(R, range(1, 7))), set(ADDRESSES) - {"192.0.2.9"})
        self.pfctl("-t", "servers", "-T", "replace", S)
        self.assertEqual(self.chosen(R, range(7, 9)), [S, S])


class Random(PoolTest):
    def runTest(self):
        self.balance(f"{POOL} random")
        chosen = self.chosen(R, range(1, 81))
        self.assertEqual(set(chosen), set(ADDRESSES))
        self.assertNotEqual(chosen[:-4], chosen[4:])


class SourceHash(PoolTest):
    def runTest(self):
        sources = [f"203.0.113.{n}" for n in range(1, 21)]
        runs = []
        for key in ("one", "one", "other"):
            self.balance(f'{POOL} source-hash "{key}"')
            runs.append([self.chosen(source, [len(runs) + 1])[0] for source in sources])
        self.assertEqual(runs[0], runs[1])
        self.assertNotEqual(runs[0], runs[2])
        self.assertGreater(len(set(runs[0])), 2)


class Bitmask(PoolTest):
    rules = "pass\npass out on wan inet nat-to 192.0.2.0/24 bitmask"

    def runTest(self):
        self.assertEqual(
            [self.expect_forwarded(udp(host, R)).src for host in (C, S)], ["192.0.2.2", "192.0.2.80"]
        )


class LeastStates(PoolTest):
    def runTest(self):
        self.balance(f"{{ {S} {D} }} least-states")
        self.assertEqual(Counter(self.chosen(R, range(1, 7))), {S: 3, D: 3})
        self.pfctl("-k", "0.0.0.0/0", "-k", D)
        self.assertEqual(self.chosen(R, range(7, 10)), [D] * 3)


class StickyAddress(PoolTest):
    def runTest(self):
        self.balance(f"{POOL} round-robin sticky-address")
        self.assertEqual(self.chosen(R, range(1, 4)), ADDRESSES[:1] * 3)
        self.assertEqual(self.chosen(R2, range(1, 4)), ADDRESSES[1:2] * 3)
        nodes = {(each["address"], each["sticky_address"], each["states"]) for each in self.sources()}
        self.assertEqual(nodes, {(R, ADDRESSES[0], 3), (R2, ADDRESSES[1], 3)})
        # It sticks only for as long as the source has states.
        self.pfctl("-k", R)
        self.assertEqual(self.chosen(R, [4]), ADDRESSES[2:3])


class StickyAddressTellsClientsApartBehindNat(PoolTest):
    def runTest(self):
        self.balance(f"{POOL} round-robin sticky-address nat-to (dmz)")
        self.assertEqual(self.chosen(R, range(1, 4)), ADDRESSES[:1] * 3)
        self.assertEqual(self.chosen(R2, range(1, 4)), ADDRESSES[1:2] * 3)


class RouteTo(SessionTest):
    def via_dmz(self, packet):
        self.send(packet)
        arrival = self.poll(timeout=20)
        self.assertEqual((arrival.interface, Ether(arrival.frame).dst), ("dmz", DMZ_MAC))
        return arrival.packet

    def runTest(self):
        cases = (
            (f"pass\npass in on lan from {C} route-to {D}", C, R),
            (f"pass\npass in on lan from {C6} route-to {D6}", C6, R6),
            (f"pass\npass out on wan from {C} route-to {D}", C, R),
            (f"pass\npass in on lan route-to (dmz {D}) from {C} to any", C, R),
            (f"pass no state\npass in on lan route-to (dmz {D}) from {C} to any no state", C, R),
        )
        for port, (rules, client, remote) in enumerate(cases, 1):
            self.load(rules)
            for _ in range(2):
                out = self.via_dmz(udp(client, remote, port))
            self.expect_forwarded(reply(out), to="lan", on="dmz")
            self.expect_forwarded(udp(C2, R, port), to="wan")


class ReplyTo(RouteTo):
    def runTest(self):
        dialects = (f"pass in on dmz reply-to {D}", f"pass in on dmz reply-to (dmz {D}) all")
        for port, rule in enumerate(dialects, 1):
            self.load(f"block all\npass out on lan\n{rule}")
            out = self.expect_forwarded(udp(R, S, port), to="lan", on="dmz")
            self.assertEqual(self.via_dmz(reply(out)).dst, R)


class RouteToSpreadsConnectionsAndTranslatesEach(SessionTest):
    rules = f"""pass
        match out on dmz inet nat-to (dmz)
        match out on wan inet nat-to (wan)
        pass in on lan inet route-to {{ {D} 198.51.100.254 }} round-robin"""

    def runTest(self):
        self.assertEqual({Connection(self, C, R, port).syn.src for port in (1, 2)}, {"10.0.2.1", WAN})
