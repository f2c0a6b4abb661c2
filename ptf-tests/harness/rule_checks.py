"""Comparing a running firewall with the rule evaluator."""

import json
from collections import Counter, defaultdict

from rules_support.probes import TTL, address, frame, ip_bytes, journey, with_tos

from harness.base_test import FirewallTest


class RulesTest(FirewallTest):
    maxDiff = 4000

    def rule_counts(self):
        """Packets by (anchor, rule number, "in" or "out"), for the rules that pass or block."""
        counts = Counter()
        rows = json.loads(self.pfctl("-a", "*", "-v", "-s", "rules", "--json"))
        while rows:
            row = rows.pop()
            rows += row.get("rules", [])
            if row["text"].startswith(("pass", "block")):
                for direction in ("in", "out"):
                    counts[row["anchor"], row["number"], direction] = row[f"packets_{direction}"]
        return +counts

    def check_stateless(self, configuration, packets, by_rule=True):
        """Each packet must meet the evaluator's rules and, if it passes, leave as exactly the expected bytes.

        With `by_rule`, packets go in batches that should all meet the same rules, so that the counters
        vouch for every single packet. Without, the counters are read once.
        """
        batches = defaultdict(list)
        for packet in packets:
            way = journey(configuration, packet)
            batches[deciders(way) if by_rule else None].append((packet, way))
        counts = self.rule_counts()
        for batch in batches.values():
            self._check_frames(configuration.network, batch)
            counts.update(key for _, way in batch for key in deciders(way))
            self.assertEqual(self.rule_counts(), counts, batch[0][0])

    def _check_frames(self, network, batch):
        expected, by_interface = [], defaultdict(list)
        for serial, (packet, way) in enumerate(batch):
            by_interface[network.by_id(packet.interface).name].append(ip_bytes(packet, serial))
            if way.forwarded:
                expected.append(_leaving(network, way, serial))
        arrivals = [each for on, packets in by_interface.items() for each in self.exchange(packets, on)]
        self.assertCountEqual([(each.interface, each.frame.hex()) for each in arrivals], expected)


def deciders(way):
    rules = zip((outcome.rule for outcome in way.outcomes), ("in", "out"), strict=False)
    return tuple((ref.path, ref.number, direction) for ref, direction in rules if ref.number >= 0)


def next_mac(network, family, dst):
    """The MAC address of the next hop, if net.toml gives it."""
    route = network.route(dst := address(family, dst))
    return next((each.mac for each in network.neighbors if each.address == (route.gateway or dst)), None)


def _leaving(network, way, serial):
    packet, link = with_tos(way.outbound.packet, way.outbound.policy), way.leaves_by
    mac = next_mac(network, packet.family, packet.dst)
    return link.name, frame(link, ip_bytes(packet, serial, TTL - 1), mac, link.mac).hex()
