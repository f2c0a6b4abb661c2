"""`p4pfctl --net` changes routes, addresses and rules at one instant, and ends the flows that it strands."""

import itertools
import threading

from harness import D6, DMZ, GATEWAY, GATEWAY6, NET, WAN, C, D, R, raw_udp, reply, udp
from harness.frames import framed
from harness.net_reload import load_net
from harness.sessions import SessionTest

# Enough routes that writing them takes a while.
PADDING = "".join(f'"172.20.{n >> 8}.{n & 255}/32" = "{D}"\n' for n in range(300))
BY_WAN = NET.replace("[routes]\n", f"[routes]\n{PADDING}")
BY_DMZ = NET.replace("[routes]\n", f'[routes]\n{PADDING}"203.0.113.0/24" = "{D}"\n')


def rules_for(name, port):
    """Only with the other's routes would port 1 or 3 leave by dmz, or 2 or 4 by wan. 3 and 4 are punted."""
    other = "dmz" if name == "wan" else "wan"
    return f"""block
        pass in on lan no state
        pass out on {name} proto udp to port {port} no state
        pass out on {name} proto udp to port {port + 2} probability 100% max-pkt-rate 100000/1 no state
        pass out on {other} proto udp to port {{ {port} {port + 2} }} no state
        pass out proto udp to port 9 no state"""


class ReloadTest(SessionTest):
    def switch_to(self, net, rules):
        self.firewall.net_file.write_text(net)
        self.load(rules, "--net", self.firewall.net_file)

    def under_traffic(self, ports, first, *later):
        """Loads each configuration while datagrams flow. Returns the rounds sent, and what came out."""
        self.addCleanup(self.switch_to, NET, "block")
        self.switch_to(*first)
        frames = [framed(self.firewall.network, raw_udp(C, R, 5, port)) for port in ports]
        done, sent = threading.Event(), itertools.count()

        def send():
            while not done.wait(0.004):
                for port, frame in frames:
                    self.dataplane.send(0, port, frame)
                next(sent)

        sender = threading.Thread(target=send)
        sender.start()
        arrivals = []
        try:
            for configuration in later:
                arrivals.append(self.poll(20))
                self.switch_to(*configuration)
        finally:
            done.set()
            sender.join()
        return next(sent), [*arrivals, *iter(lambda: self.poll(0.3), None)]


class IsAtomic(ReloadTest):
    slow_on_bmv2 = True

    def runTest(self):
        both = (BY_WAN, rules_for("wan", 1)), (BY_DMZ, rules_for("dmz", 2))
        rounds, arrivals = self.under_traffic((1, 2, 3, 4, 9), *both * 3, both[0])
        seen = [(each.interface, each.flow[3]) for each in arrivals]
        self.assertEqual(set(seen), {("wan", 1), ("wan", 3), ("wan", 9), ("dmz", 2), ("dmz", 4), ("dmz", 9)})
        self.assertEqual(sum(port == 9 for _, port in seen), rounds)


class NoFlowLeavesWithTheOldUplinksAddress(ReloadTest):
    def runTest(self):
        rules = "pass\npass out on wan nat-to (wan)\npass out on dmz nat-to (dmz)\n"
        slow_to_clear = rules + "".join(f"block to 172.21.{n >> 8}.{n & 255}\n" for n in range(300))
        _, arrivals = self.under_traffic(
            (1,), (BY_WAN, slow_to_clear), (BY_DMZ, slow_to_clear), (BY_WAN, rules)
        )
        self.assertEqual({(each.interface, each.flow[0]) for each in arrivals}, {("wan", WAN), ("dmz", DMZ)})


class EndsFlowsOfALostAddress(SessionTest):
    rules = f"""pass
        pass out on egress inet nat-to (egress)
        pass out on wan proto udp to port 8 nat-to 198.51.100.77
        pass in on wan inet proto udp to (wan) port 53 rdr-to {D}"""

    def runTest(self):
        self.assertEqual(self.expect_forwarded(udp(C, R), "wan").src, WAN)
        served = self.expect_forwarded(udp(R, WAN, dport=53), "dmz")
        others = [self.expect_forwarded(each) for each in (udp(C, R, dport=8), udp(C, D))]
        kept = [state["id"] for state in self.states()][-4:]

        load_net(self, moved := NET.replace(f'"{WAN}/24"', '"198.51.100.9/24"'))
        self.assertEqual([state["id"] for state in self.states()], kept)
        self.assertEqual(self.expect_forwarded(udp(C, R), "wan").src, "198.51.100.9")
        self.assertEqual(self.expect_forwarded(reply(served), "wan").src, "198.51.100.9")
        for each in others:
            self.expect_forwarded(reply(each), "lan")

        # The address stays, but no longer on the uplink.
        for gateway, new in ((GATEWAY, D), (GATEWAY6, D6)):
            moved = moved.replace(f'/0" = "{gateway}"', f'/0" = "{new}"')
        load_net(self, moved)
        self.assertEqual(self.expect_forwarded(udp(C, R), "dmz").src, "10.0.2.1")
