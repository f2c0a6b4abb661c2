"""The switch does what `p4pf check` says: with each refutation, and with samples of each proved set.

P4PF_ANALYSIS_ROUNDS=N tries more.
"""

import itertools
import random
import sys
from collections import Counter
from ipaddress import ip_address

import own_host
from analysis_support import ROUNDS, subject
from feature_support import BRIDGED, BRIDGED_NET, EXPECTATIONS, GATEWAY, framed_packets
from policy_support import HOSTED, NET, End, addresses, random_case
from scapy.layers.inet import ICMP, IP, TCP, UDP, IPOption_RR
from scapy.layers.inet6 import ICMPv6Unknown, IPv6, IPv6ExtHdrDestOpt, IPv6ExtHdrFragment
from scapy.layers.l2 import Ether

from harness import FirewallTest, udp
from p4pf.compiler.analysis import framing
from p4pf.compiler.analysis.journey import follow_on_wire
from p4pf.compiler.analysis.policy.proof import Result, check
from p4pf.compiler.analysis.policy.reader import read_policy
from p4pf.compiler.analysis.probes import format_mac, format_probe, interface_name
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


class Framed(FirewallTest):
    """Sends a probe in its frame, to a station behind the member that it names."""

    net = BRIDGED_NET

    def leaves_as(self, loaded, probe):
        """What the analysis says, in the words of `observe`. None if anybody would have to answer."""
        journey = follow_on_wire(loaded.configuration, probe)
        said, listed = journey.treatment, [str(each.address) for each in BRIDGED.neighbors]
        if (
            said[Aspect.VERDICT] not in ("forwarded", "dropped")
            or said.get(Aspect.NEXT_HOP, listed[0]) not in listed
        ):
            return None
        if Aspect.REPLY in said:
            return None
        ends = filter(None, (journey.end, *journey.copies))
        return sorted((interface_name(BRIDGED, each.interface), *map(str, addresses(each))) for each in ends)

    def observe(self, probe, count):
        self.pfctl("-F", "states")
        src, dst = map(format_mac, framing.macs(BRIDGED, probe))
        self.pfctl("-d")  # or an ether rule could keep the bridge from learning
        for member in probe.frame.members:
            hop = [dst] if framing.crosses(BRIDGED, probe) else ["02:00:00:00:01:02", "02:00:00:00:01:03"]
            for mac in hop:
                self.until_dropped(Ether(src=mac, dst=mac) / udp("10.0.0.8", "10.0.0.9"), member)
        self.pfctl("-e")
        frame = Ether(src=src, dst=dst) / marked(probe, 1)
        if count:
            self.send(frame, interface_name(BRIDGED, probe.packet.interface))
        else:
            self.until_dropped(frame, probe.packet.interface)
        found = []
        while arrival := self.poll(20 if len(found) < count else 0.02):
            found.append((arrival.interface, arrival.packet.src, arrival.packet.dst))
        return sorted(found)

    def until_dropped(self, frame, link):
        before = self.drops()
        self.send(frame, interface_name(BRIDGED, link))
        self.wait_until(lambda: self.drops() - before, "a drop")


class BridgesCopiesAndFamilies(Framed):
    slow = True
    rules = GATEWAY

    def runTest(self):
        loaded = subject(GATEWAY, network=BRIDGED)
        policy = read_policy("".join(f"expect {each}\n" for each in EXPECTATIONS), "policy", loaded)
        witnesses = [each.probe for verdict in check(policy) for each in verdict.refutations]
        tried = Counter()
        for probe in (*witnesses, *framed_packets(0, 120 * ROUNDS, odd=0)):
            if (said := self.leaves_as(loaded, probe)) is not None:
                self.assertEqual(self.observe(probe, len(said)), said, format_probe(probe, BRIDGED))
                tried["witness" if probe in witnesses else "out" if said else "dropped"] += 1
        print(dict(tried), file=sys.stderr)
        self.assertGreaterEqual(min(tried[each] for each in ("witness", "out", "dropped")), 5)
