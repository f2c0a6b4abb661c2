"""Each example from `p4pf diff` is treated differently by the switch. P4PF_ANALYSIS_ROUNDS=N tries more."""

import contextlib
import re
import sys
from ipaddress import ip_address

import check_policies
from analysis_support import NETWORK, ROUNDS, Generator, subject
from feature_support import BRIDGED, EDITS, GATEWAY
from scapy.layers.inet import ICMP, IP, TCP, UDP, IPOption_RR

from harness import C, FirewallTest, R, udp
from p4pf.compiler.analysis.compare import Ignore, compare
from p4pf.compiler.analysis.optimizer import optimize, read_counters
from p4pf.compiler.analysis.probes import format_probe, interface_name
from p4pf.compiler.analysis.treatment import Aspect, Fate

ICMP_ID = 7


def on_the_wire(probe):
    packet = probe.packet
    options = [IPOption_RR(routers=["0.0.0.0"])] if probe.ip_options else []
    src, dst = (str(ip_address(each)) for each in (packet.src, packet.dst))
    header = IP(src=src, dst=dst, proto=packet.proto, tos=packet.tos, options=options)
    ports = {"sport": packet.sport, "dport": packet.dport}
    if packet.proto == 6:
        return header / TCP(flags=packet.tcp_flags, options=[("MSS", 1460)], **ports)
    if packet.proto == 17:
        return header / UDP(**ports) / b"payload"
    if packet.proto == 1:
        return header / ICMP(type=packet.icmp_type, code=packet.icmp_code, id=ICMP_ID) / b"ping"
    return header / bytes(16)


def summary(arrival):
    """Without what NAT draws at random, which would make any two runs differ."""
    packet = arrival.packet
    found = [
        arrival.interface,
        arrival.frame[:6],
        packet.src,
        packet.dst,
        packet.proto,
        packet.ttl,
        packet.tos,
    ]
    if packet.proto in (6, 17):
        found += [min(packet.sport, 50001), packet.dport, getattr(packet.payload, "options", None)]
    return found + ([packet.payload.type, packet.payload.id == ICMP_ID] if packet.proto == 1 else [])


class RandomMutations(FirewallTest):
    slow = True

    def observe(self, probe, predicted):
        """What comes out, what is counted as dropped, and the states that are left."""
        self.pfctl("-F", "states")
        before = self.drops()
        self.send(on_the_wire(probe), interface_name(NETWORK, probe.packet.interface))
        fate, arrival = predicted[Aspect.VERDICT], None
        if fate == Fate.FORWARDED or Aspect.REPLY in predicted:
            arrival = self.poll(20)
            self.assertIsNotNone(arrival, f"nothing came out; drops: {self.drops() - before}")
        if fate == Fate.FORWARDED:
            self.assertEqual(arrival.interface, predicted[Aspect.INTERFACE])
        elif fate == Fate.DROPPED:
            self.wait_until(lambda: self.drops() - before, "a drop")
        else:
            # With no host behind it, the firewall answers a ping and drops the rest.
            seen = self.wait_until(lambda: self.poll() or self.drops() - before, "its end at the firewall")
            arrival = None if isinstance(seen, dict) else seen
        expected = sum(aspect in predicted for aspect in (Aspect.STATE_IN, Aspect.STATE_OUT))
        self.wait_until(lambda: len(self.states()) == expected, f"{expected} states")
        self.assertIsNone(self.poll())
        return arrival and summary(arrival), fate == Fate.DELIVERED and self.drops() - before, self.states()

    def states(self):
        return sorted(re.sub(r":\d+", "", line) for line in self.pfctl("-s", "states").splitlines())

    def runTest(self):
        tried = 0
        for seed in range(16 * ROUNDS):
            pair = Generator(seed, wire=True).pair()
            # The firewall's own packets can't be sent from a link.
            examples = compare(*pair, as_loaded=True, ignore=frozenset([Ignore.FRAGMENTS]), limit=4).examples
            examples = [each for each in examples if NETWORK.by_id(each.probe.packet.interface)]
            seen = []
            for side, loaded in enumerate(pair if examples else ()):
                self.load(loaded.text, "--dialect", loaded.ruleset.dialect.value)
                seen.append([])
                for example in examples:
                    with self.noting(f"seed {seed}:\n{loaded.text}{format_probe(example.probe, NETWORK)}"):
                        seen[-1].append(
                            self.observe(example.probe, example.outcomes[side][0].journey.treatment)
                        )
            for example, old, new in zip(examples, *seen, strict=True):
                self.assertNotEqual(
                    old, new, f"seed {seed}: {format_probe(example.probe, NETWORK)} {example.aspects}"
                )
                tried += 1
        print(f"{tried} examples", file=sys.stderr)
        self.assertGreaterEqual(tried, 12)

    @contextlib.contextmanager
    def noting(self, context):
        try:
            yield
        except AssertionError as error:
            self.fail(f"{error}\n{context}")


class BridgesCopiesAndFamilies(check_policies.Framed):
    slow = True

    def runTest(self):
        for old, new, _ in EDITS:
            pair = [subject(text, network=BRIDGED) for text in (GATEWAY, GATEWAY.replace(old, new))]
            for example in compare(*pair, as_loaded=True).examples:
                if None not in (said := [self.leaves_as(each, example.probe) for each in pair]):
                    break
            else:
                self.fail(f"no example of `{new}` can be sent")
            self.assertNotEqual(*said)
            for loaded, expected in zip(pair, said, strict=True):
                self.load(loaded.text)
                found = self.observe(example.probe, len(expected))
                self.assertEqual(found, expected, f"{new}: {format_probe(example.probe, BRIDGED)}")


class LiveCounters(FirewallTest):
    slow_on_bmv2 = True
    rules = "block all\n" + "".join(
        f"pass quick inet proto udp to port {port}\n" for port in range(7001, 7009)
    )

    def runTest(self):
        self.expect_forwarded(udp(C, R, dport=7008), to="wan")
        loaded = subject(self.rules)

        def counted():
            return read_counters(self.pfctl("-v", "-s", "rules", "--json"), "counters", loaded)[0]

        shorter = optimize(loaded, self.wait_until(counted, "the rule's counter")).text
        self.assertEqual(shorter.splitlines()[1], "pass quick inet proto udp to port 7008")
        self.load(shorter)
