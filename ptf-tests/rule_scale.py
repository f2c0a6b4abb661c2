"""Large rule sets, tables and networks. P4PF_FULL=1 runs them at full size."""

import random
from ipaddress import IPv4Network

from rules_support import CORPUS, FULL, NETWORK, NO_CORPUS, configure
from rules_support.probes import probe, way_out
from rules_support.samples import aimed_packets, classbench, many_interfaces, random_prefixes

from harness.rule_checks import RulesTest, next_mac
from p4pf.compiler.network_file import parse_network


class _Scale(RulesTest):
    def check(self, configuration, packets):
        network = configuration.network
        routed = [
            each
            for each in packets
            if way_out(network, each.family, each.dst) and next_mac(network, each.family, each.dst)
        ]
        self.assertGreater(len(routed), len(packets) // 2)
        punts = self.firewall.info()["punts"]
        self.check_stateless(configuration, routed, by_rule=False)
        self.assertEqual(self.firewall.info()["punts"], punts)


class ClassBench(_Scale):
    def runTest(self):
        if not CORPUS:
            self.skipTest(NO_CORPUS)
        for name in ("acl1_1k", "fw1_1k", "acl1_10k", "fw1_10k") if FULL else ("fw1_1k",):
            text = classbench(name)
            self.load(text)
            configuration = configure(text)
            self.check(configuration, aimed_packets(random.Random(2), configuration, 5000 if FULL else 300))


class LargeTable(_Scale):
    def runTest(self):
        rng = random.Random(3)
        prefixes = random_prefixes(rng, 200_000 if FULL else 3000)
        path = self.firewall.directory / "prefixes"
        path.write_text("".join(f"{'!' * (n % 9 == 0)}{each}\n" for n, each in enumerate(prefixes)))
        text = f'table <big> file "{path}"\npass no state\nblock in from <big>\n'
        self.load(text)
        edges = [
            edge + step
            for each in rng.sample(prefixes, 1000 if FULL else 100)
            for edge, step in ((each[0], -1), (each[0], 0), (each[-1], 0), (each[-1], 1))
            if edge + step not in IPv4Network("127.0.0.0/8")
        ]
        self.check(configure(text), [probe(NETWORK, "wan", src, "10.0.0.2") for src in edges])


class ManyInterfaces(_Scale):
    slow = True
    net, rules = many_interfaces(24)

    def runTest(self):
        network = parse_network(self.net)
        numbers = range(1, 25)
        packets = [
            probe(network, f"em{a}", f"10.1.{a}.2", f"10.1.{b}.2") for a in numbers for b in numbers if a != b
        ]
        packets += [probe(network, f"em{a}", f"10.1.{a % 24 + 1}.9", f"10.1.{a}.2") for a in numbers]
        self.check(configure(self.rules, network), packets)
