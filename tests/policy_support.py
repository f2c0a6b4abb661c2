"""Random policies, with their meaning worked out apart from the parser and the diagrams."""

import random
import re
from ipaddress import ip_address, ip_network
from typing import NamedTuple

from analysis_support import NET_FILE, Generator, subject

from p4pf.compiler.analysis.policy.proof import check
from p4pf.compiler.analysis.policy.reader import read_policy
from p4pf.compiler.analysis.probes import interface_name, make_probe
from p4pf.compiler.evaluator import Descriptor
from p4pf.compiler.network_file import parse_network
from p4pf.compiler.rules import Direction
from p4pf.p4src.generated.layout import IFACE_SELF, FlowKind

_SUBNETS = {
    "10.0.0.": 1,
    "198.51.100.": 2,
    "10.0.2.": 3,
    "10.0.10.": 10,
    "203.0.113.": "ff",
    "192.0.2.": "ee",
}
_MORE = [f"{net}{host}" for net in list(_SUBNETS)[:4] for host in range(2, 10)]


def in_ipv6(text):
    """The same words for the network's other family."""
    for net, number in _SUBNETS.items():
        text = text.replace(net, f"2001:db8:{number}::")
    text = re.sub(r"/(24|31)\b", lambda length: f"/{int(length[1]) + 96}", text)
    return re.sub(r"\b(inet|icmp)\b", r"\g<1>6", text)


NET = NET_FILE.read_text()
NET += "".join(
    f'"{each}" = "02:00:00:00:99:99"\n' for each in (*_MORE, *map(in_ipv6, _MORE)) if f'"{each}"' not in NET
)
NET += "[self]\nport = 9\n"
HOSTED = parse_network(NET)

_ENDS = ["10.0.0.2", "10.0.0.3", "10.0.2.2", "203.0.113.7", "10.0.0.0/24", "203.0.113.0/24", "198.51.100.1"]
_SAMPLED = [*(each for each in _ENDS if "/" not in each), "10.0.0.9", "10.0.2.9", "203.0.113.9", "192.0.2.1"]
_NUMBERS = {"tcp": 6, "udp": 17, "icmp": 1, "icmp6": 58}


class End(NamedTuple):
    """How a packet that gets through ends up."""

    interface: str
    src: object
    dst: object
    dport: int


class Wish(NamedTuple):
    """An expectation. An empty list stands for any."""

    claim: str
    family: int
    on: list
    protos: list
    sources: list
    targets: list
    ports: list
    reaches: str | None

    def __str__(self):
        def listed(word, items):
            return f" {word} {{ {' '.join(map(str, items))} }}" if items else ""

        head = f"expect {self.claim}{listed('on', self.on)} inet{'6' * (self.family == 6)}"
        ends = listed("from", self.sources) + (listed("to", self.targets) or " to any")
        ends += listed("port", self.ports)
        return head + listed("proto", self.protos) + ends + f" reaches {self.reaches}" * bool(self.reaches)

    def names(self, packet, end):
        ends = ((self.sources, end.src), (self.targets, end.dst))
        return (
            packet.family == self.family
            and (end.interface in self.on if self.on else end.interface != "self")
            and (not self.protos or packet.proto in [_NUMBERS[each] for each in self.protos])
            and all(not nets or any(address in ip_network(each) for each in nets) for nets, address in ends)
            and (not self.ports or end.dport in self.ports or packet.kind == FlowKind.FRAGMENT)
        )

    def is_about(self, probe):
        packet = probe.packet
        start = End(interface_name(HOSTED, packet.interface), *addresses(packet), packet.dport)
        opens = packet.kind == FlowKind.PLAIN and not probe.ip_options and packet.tcp_flags & 0x17 in (0, 2)
        return self.claim == "never out" or (self.names(packet, start) and (opens or self.claim == "block"))

    def is_broken(self, probe, end):
        """`end` is None for a packet that does not get through."""
        if self.claim == "never out":
            return end is not None and self.names(probe.packet, end)
        if self.claim == "block":
            return end is not None
        return end is None or (self.reaches is not None and end.dst != ip_address(self.reaches))

    def samples(self, rng, count):
        """Packets of the set, of every kind. None is from the firewall's address, unless it sends it."""
        hosts = [ip_address(each if self.family == 4 else in_ipv6(each)) for each in _SAMPLED]
        found, icmp = [], (1, [8, 8, 0, 3]) if self.family == 4 else (58, [128, 128, 129, 1])
        for _ in range(200 * count):
            on, src, dst = rng.choice(["lan", "wan", "dmz", "self"]), rng.choice(hosts), rng.choice(hosts)
            if (on == "self") != bool(HOSTED.owner(src)) or (on == "self" and HOSTED.owner(dst)):
                continue
            interface = IFACE_SELF if on == "self" else HOSTED.interface(on).id
            proto = rng.choice([6, 6, 17, 17, icmp[0], 47])
            packet = Descriptor(
                Direction.IN, interface, self.family, proto, int(src), int(dst), 40000
            )._replace(
                dport=rng.choice([79, 80, 81, 82]),
                tcp_flags=rng.choice([2, 2, 2, 16, 18, 4]),
                icmp_type=rng.choice(icmp[1]),
                tos=rng.choice([0, 0, 0x10]),
            )
            probe = make_probe(packet, rng.random() < 0.1, rng.random() < 0.1)
            found += [probe] * self.is_about(probe)
            if len(found) == count:
                break
        return found


def addresses(packet):
    return (ip_address(each.to_bytes(4 if packet.family == 4 else 16)) for each in (packet.src, packet.dst))


def _wish(rng, family):
    def some(chance, choices):
        chosen = rng.sample(choices, rng.choice([1, 1, 2])) if rng.random() < chance else []
        return [in_ipv6(each) if family == 6 and isinstance(each, str) else each for each in chosen]

    claim = rng.choice(["pass", "pass", "block", "block", "never out"])
    protos = some(0.8, ["tcp", "udp", "icmp"])
    ports = some(0.6 * bool(protos and set(protos) <= {"tcp", "udp"}), [79, 80, 81])
    sources, targets = some(0.8, _ENDS[:-1]), some(0.8, _ENDS)
    reaches = next(iter(some(0.3 * (claim == "pass"), _ENDS[:3])), None)
    return Wish(claim, family, some(0.9, ["lan", "wan", "dmz"]), protos, sources, targets, ports, reaches)


def random_case(seed, wire=False, count=10):
    """A rule set, and each of a policy's expectations with its verdict. Every third is in IPv6."""
    generator, rng, family = Generator(seed, wire), random.Random(seed), 6 if seed % 3 == 2 else 4
    rules = generator.rule_set() + [generator.filter_rule() for _ in range(3)]
    if rng.random() < 0.5:
        rules.insert(next(n for n, rule in enumerate(rules) if "direction" in rule), {"action": "block in"})
    first = generator.load(rules)
    text = first.text if family == 4 else in_ipv6(first.text).replace("scrub (no-df)", "")
    loaded = subject(text, network=HOSTED, dialect=first.ruleset.dialect)
    wishes = [_wish(rng, family) for _ in range(count)]
    policy = read_policy("".join(f"{each}\n" for each in wishes), "policy", loaded)
    return loaded, list(zip(wishes, check(policy, limit=2), strict=True))
