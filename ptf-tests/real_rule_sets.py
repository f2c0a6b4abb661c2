"""Rule sets that people run, under `p4pf init`'s network, against the evaluator.

Each needs a firewall of its own, so only two run unless P4PF_FULL=1.
"""

import random
from collections import Counter

from rules_support import CORPUS, FULL, NO_CORPUS, parse
from rules_support.probes import ip_bytes, journey
from rules_support.samples import aimed_packets, real_roots, starter_net

from harness.rule_checks import RulesTest, deciders, next_mac
from p4pf.compiler.evaluator import Configuration
from p4pf.compiler.network_file import parse_network
from p4pf.compiler.rules import StateKind

MARK = 0x7034_7066 << 32


def with_neighbors(net):
    """Every host and gateway gets a fixed MAC address, since nothing here answers ARP."""
    network = parse_network(net)
    known = {each.ip for host in network.hosts for each in host.addresses}
    known = {each for each in known if (route := network.route(each)) and not route.gateway}
    known |= {route.gateway for route in network.routes if route.gateway}
    known = sorted((each for each in known if not each.is_link_local), key=str)
    return net + "\n[neighbors]\n" + "".join(f'"{each}" = "02:00:00:00:fe:01"\n' for each in known)


class _Real:
    """Not a test itself, so that ptf does not run it."""

    root = None
    slow = True

    def setUp(self):
        if self.root is None:
            self.skipTest(NO_CORPUS)
        self.net = with_neighbors(starter_net(self.root))
        self.rules = 'include "/etc/pf.conf"\n'
        super().setUp()

    def runTest(self):
        network = self.firewall.network
        configuration = Configuration(network).load(parse(self.rules, network=network, root=self.root))
        hosts = [each.address for each in network.neighbors]
        packets = aimed_packets(random.Random(4), configuration, 120 if FULL else 50, hosts)
        counts, seen = self.rule_counts(), Counter()
        for serial, packet in enumerate(packets):
            way = journey(configuration, packet)
            if not _is_predictable(network, way):
                continue
            # An earlier packet's state must not let this one by.
            self.pfctl("-F", "states")
            self.assertEqual(self._fate(packet, MARK | serial), way.forwarded and way.leaves_by.name, packet)
            counts.update(deciders(way))
            self.wait_until(
                lambda: self.rule_counts() == counts, f"the rules {deciders(way)} to count {packet}"
            )
            seen[way.forwarded] += 1
        self.assertGreater(seen.total(), len(packets) // 4)

    def _fate(self, packet, serial):
        """The interface that the packet leaves by, or False once it is counted as blocked."""
        # Other reasons move late, when an answer to an earlier packet finds no neighbor.
        before = self.drops()["match"]
        self.send(ip_bytes(packet, serial), self.firewall.network.by_id(packet.interface).name)

        def settled():
            while arrival := self.poll():
                if arrival.ip.endswith(serial.to_bytes(8)) and not _quotes(arrival.ip, packet):
                    return [arrival.interface]
            return self.drops()["match"] > before and [False]

        return self.wait_until(settled, f"the fate of {packet}")[0]


def _quotes(ip, packet):
    """Whether it is an error that the firewall sent about the packet."""
    return len(ip) > len(ip_bytes(packet))


def _is_predictable(network, way):
    """Not if it ends at the firewall, waits for a neighbor or a handshake, or meets a limit or route-to."""
    rules = [ref.rule for outcome in way.outcomes for ref in outcome.trail]
    if any(rule.route or rule.divert or rule.max_pkt_rate or rule.probability for rule in rules):
        return False
    if any(
        rule.state and (rule.state.kind is StateKind.SYNPROXY or rule.state.source_track) for rule in rules
    ):
        return False
    if not way.inbound.passes:
        return True
    leaving = way.outbound and way.outbound.packet
    return bool(leaving and next_mac(network, leaving.family, leaving.dst))


for _root in real_roots() if CORPUS else [None]:
    _name = f"Real{_root.name[:2]}" if _root else "Real"
    if FULL or _name in ("Real", "Real06", "Real14"):
        globals()[_name] = type(_name, (_Real, RulesTest), {"root": _root, "__module__": __name__})
