"""The switch does what `p4pf check` says: with each refutation, and with samples of each proved set.

P4PF_ANALYSIS_ROUNDS=N tries more.
"""

import itertools
import random
import sys
from collections import Counter
from ipaddress import ip_address

import own_host
from analysis_support import ROUNDS
from policy_support import HOSTED, NET, End, addresses, random_case
from scapy.layers.inet import ICMP, IP, TCP, UDP, IPOption_RR
from scapy.layers.inet6 import ICMPv6Unknown, IPv6, IPv6ExtHdrDestOpt, IPv6ExtHdrFragment

from harness import udp
from p4pf.compiler.analysis.journey import follow_on_wire
from p4pf.compiler.analysis.policy.proof import Result
from p4pf.compiler.analysis.probes import format_probe, interface_name
from p4pf.compiler.analysis.treatment import Aspect
from p4pf.p4src.generated.layout import FlowKind


def marked(probe, mark):
    """The packet, with a number in a field that no rule here changes. A fragment is a datagram's first."""
    packet, fragment = probe.packet, probe.packet.kind == FlowKind.FRAGMENT
    src, dst = map(str, addresses(packet))
    if packet.family == 4:
        options = [IPOption_RR(routers=["0.0.0.0"])] * probe.ip_options
        layers = [IP(src=src, dst=dst, id=mark, tos=packet.tos, flags=int(fragment), options=options)]
        layers[-1].proto = packet.proto
    else:
        layers = [IPv6(src=src, dst=dst, fl=mark, tc=packet.tos), *[IPv6ExtHdrDestOpt()] * probe.ip_options]
        layers += [IPv6ExtHdrFragment(m=1, id=mark)] * fragment
        layers[-1].nh = packet.proto
    ports = {"sport": packet.sport, "dport": 80 if fragment else packet.dport}
    body = bytes(udp(dst, src, payload=b"")).ljust(56, b"\0") if packet.kind == FlowKind.ERROR else bytes(24)
    icmp = {
        "type": (8 if packet.family == 4 else 128) if fragment else packet.icmp_type,
        "code": packet.icmp_code,
    }
    transports = {
        6: TCP(flags=2 if fragment else packet.tcp_flags, **ports) / bytes(4 * fragment),
        17: UDP(**ports) / body,
        1: ICMP(**icmp) / body,
        58: ICMPv6Unknown(msgbody=bytes(4) + body, **icmp),
    }
    whole = layers[0]
    for layer in (*layers[1:], transports.get(packet.proto, body)):
        whole /= layer
    return whole


class RandomPolicies(own_host.Hosted):
    net = NET
    slow = True

    def observe(self, probe):
        """How the packet ends up, or None once it is counted as dropped. Answers to it have no mark."""
        self.pfctl("-F", "states")
        mark, before = next(self.marks), self.drops()
        self.send(marked(probe, mark), interface_name(HOSTED, probe.packet.interface))

        def fate():
            while arrival := self.poll():
                out = arrival.packet
                if (out.id if out.version == 4 else out.fl) == mark:
                    port = next((out[each].dport for each in (TCP, UDP) if each in out), 0)
                    return [End(arrival.interface, ip_address(out.src), ip_address(out.dst), port)]
            return [None] * bool(self.drops() - before)

        return self.wait_until(fate, f"the end of {format_probe(probe, HOSTED)}")[0]

    def runTest(self):
        self.marks, tried = itertools.count(1000), Counter()
        for seed in range(12 * ROUNDS):
            loaded, verdicts = random_case(seed, wire=True)
            self.load(loaded.text, "--dialect", loaded.ruleset.dialect.value)
            for wish, verdict in verdicts:
                probes = [each.probe for each in verdict.refutations]
                probes += wish.samples(random.Random(seed), 6) if verdict.result is Result.PROVED else []
                for probe in probes:
                    said = follow_on_wire(loaded.configuration, probe)
                    if said.treatment[Aspect.VERDICT].startswith("held"):
                        continue
                    end = self.observe(probe)
                    context = f"seed {seed}:\n{loaded.text}{wish}\n{format_probe(probe, HOSTED)}: {end}"
                    self.assertTrue(wish.is_about(probe), context)
                    self.assertEqual(wish.is_broken(probe, end), verdict.result is Result.REFUTED, context)
                    way = said.end and interface_name(HOSTED, said.end.interface)
                    self.assertEqual(end and end.interface, way, context)
                    tried[f"{verdict.result} {wish.claim}"] += 1
        print(dict(tried), file=sys.stderr)
        self.assertEqual(len(tried), 6)
        self.assertGreaterEqual(min(tried.values()), 10)
