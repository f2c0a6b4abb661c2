"""Random packets under random rule sets: a linear walk, the evaluator and the switch agree.

Frames are compared byte for byte with a model, so the two switches also agree with each other.
P4PF_FULL=1 sends 100,000 packets.
"""

import random
from itertools import islice

from rules_support import FULL, configure, parse
from rules_support.generator import ROUTED_NET, Generator
from rules_support.linear import LinearWalk
from rules_support.probes import journey

from harness.net_reload import load_net
from harness.rule_checks import RulesTest
from p4pf.compiler.network_file import parse_network

RULE_SETS, PACKETS = (100, 1000) if FULL else (4, 250)


def _unanswered(generator, configuration):
    """All but the packets that pass in and then have no route: the firewall answers those."""
    while True:
        packet = generator.packet(configuration.network)
        way = journey(configuration, packet)
        if way.outbound or not way.inbound.passes:
            yield packet


class RandomRules(RulesTest):
    slow = True

    def runTest(self):
        load_net(self, ROUTED_NET)
        network = parse_network(ROUTED_NET)
        forwarded = 0
        for seed in range(RULE_SETS):
            generator = Generator(random.Random(1000 + seed))
            text = generator.ruleset(40)
            self.load(text)
            configuration = configure(text, network)
            packets = list(islice(_unanswered(generator, configuration), PACKETS))
            linear = LinearWalk(parse(text, network=network), network)
            for packet in packets:
                way = journey(configuration, packet)
                forwarded += way.forwarded
                for each in way.outcomes:
                    passes, winner, *_ = linear.run(
                        each.packet, configuration.registry.tag_name(each.packet.tag)
                    )
                    self.assertEqual(
                        (each.passes, each.rule.path, each.rule.number), (passes, *(winner or ("", -1)))
                    )
            self.check_stateless(configuration, packets)
        self.assertTrue(0.1 < forwarded / (RULE_SETS * PACKETS) < 0.9, forwarded)
