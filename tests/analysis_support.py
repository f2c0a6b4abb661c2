"""A small network, random rule sets over a small space of addresses and ports, and every packet in it."""

import itertools
import os
import random
from ipaddress import ip_address, ip_network
from pathlib import Path
from typing import NamedTuple

import pytest

from p4pf.compiler.analysis.probes import make_probe
from p4pf.compiler.analysis.subject import Subject
from p4pf.compiler.analysis.treatment import Aspect, Fate
from p4pf.compiler.evaluator import Descriptor
from p4pf.compiler.inputs import Inputs
from p4pf.compiler.network_file import parse_network
from p4pf.compiler.rules import Dialect, Direction
from p4pf.p4src.generated.layout import FlowKind

NET_FILE = Path(__file__).parents[1] / "ptf-tests" / "harness" / "net.toml"
NETWORK = parse_network(NET_FILE.read_text())
ROUNDS = int(os.environ.get("P4PF_ANALYSIS_ROUNDS", "1"))


def subject(text, name="pf.conf", network=NETWORK, **options):
    return Subject.load(text, network, name=name, inputs=Inputs(None, lambda name: []), **options)


def corpus(part):
    if not os.environ.get("P4PF_CORPUS"):
        pytest.skip("P4PF_CORPUS does not name the outside test data")
    return Path(os.environ["P4PF_CORPUS"]) / part


HOSTS = ["10.0.0.2", "10.0.0.3", "10.0.2.2", "203.0.113.7"]
ADDRESSES = [*HOSTS, "10.0.0.0/24", "! 10.0.0.2", "<t>", "! <t>", "{ 10.0.0.3 203.0.113.7 }"]
PORTS = ["80", "81", "80:81", "!= 80", "> 80"]
TABLES = ["10.0.0.2 10.0.2.2", "10.0.0.0/24 !10.0.0.3", "203.0.113.7"]


class Generator:
    """A rule is a dict of parts, so that a mutation can draw one part again. With `wire`, each part is one
    whose effect shows in the first packet or in the list of states."""

    def __init__(self, seed, wire=False):
        self.random, self.wire = random.Random(seed), wire
        self.classic = self.random.random() < 0.35

    def maybe(self, chance, *choices):
        return self.random.choice(choices) if self.random.random() < chance else ""

    def matching(self):
        proto = self.maybe(0.55, "tcp", "udp", "{ tcp udp }", "icmp")
        ports = 0.5 if proto not in ("", "icmp") else 0
        return {
            "on": self.maybe(0.45, "on lan", "on wan", "on dmz", "on ! wan"),
            "proto": f"inet proto {proto}" if proto else "inet",
            "from": f"from {self.maybe(0.4, *ADDRESSES) or 'any'}",
            "to": f"to {self.maybe(0.4, *ADDRESSES) or 'any'}",
            "port": self.maybe(ports, *(f"port {each}" for each in PORTS)),
        }

    def filter_rule(self):
        action = self.random.choice(["pass"] * 4 + ["block", "block", "block return"] + ["match"] * 2)
        action = "pass" if self.classic and action == "match" else action
        direction = self.maybe(0.7, "in", "out")
        head = {"action": action, "direction": direction, "log": "" if self.wire else self.maybe(0.1, "log")}
        head["quick"] = self.maybe(0.25 * (action != "match"), "quick")
        parts = head | self.matching()
        parts["tags"] = self.maybe(0.25, "tag A", "tag B", "tagged A", "! tagged A", "tagged B tag A")
        if action.startswith("block"):
            return parts
        effects = ["set tos 0x10", "tos 0x10", "scrub (max-mss 1000)", "scrub (min-ttl 99)"]
        effects += [] if self.wire else ["scrub (no-df)", "set prio 3", "scrub (reassemble tcp)"]
        if action == "pass":
            effects += ["no state"] + ["flags any", "keep state (sloppy)", "allow-opts"] * (not self.wire)
        if not self.classic and direction == "in":
            effects += ["rdr-to 10.0.2.2"] * 2 + ["rdr-to 10.0.0.3"]
            if parts["port"]:
                effects += ["rdr-to 10.0.2.2 port 81", "rdr-to 10.0.0.3 port 80:81"] * 2
            effects += ["route-to 10.0.2.2"] * (action == "pass")
            effects += [] if self.wire else ["rdr-to 10.0.0.2/31 bitmask", "rdr-to { 10.0.0.2 10.0.2.2 }"]
        if not self.classic and direction == "out":
            effects += ["nat-to 198.51.100.1", "nat-to 198.51.100.9 static-port"] * 2
        parts["effect"] = self.maybe(0.9 if action == "match" else 0.35, *effects)
        return parts

    def translation(self):
        kind = self.random.choice(["nat", "rdr"])
        parts = self.matching()
        parts["port"] = parts["port"] and self.random.choice(["port 80", "port 81", "port 80:81"])
        if self.random.random() < 0.15:
            return {"action": f"no {kind}"} | parts
        targets = ["198.51.100.1", "198.51.100.9 static-port"] if kind == "nat" else ["10.0.2.2", "10.0.0.3"]
        target = self.random.choice(targets + ["10.0.2.2 port 81"] * (kind == "rdr" and bool(parts["port"])))
        tail = {"tags": self.maybe(0.2, "tag A"), "target": f"-> {target}"}
        return {"action": f"{kind} {self.maybe(0.25, 'pass')}"} | parts | tail

    def anchor(self):
        head = {
            "action": "anchor",
            "direction": self.maybe(0.5, "in", "out"),
            "quick": self.maybe(0.3, "quick"),
        }
        head |= {"on": self.matching()["on"], "to": self.maybe(0.3, "to 10.0.2.2", "from <t>")}
        body = "\n".join(_line(self.filter_rule()) for _ in range(self.random.randint(1, 3)))
        return head | {"body": f"{{\n{body}\n}}"}

    def rule_set(self):
        rules = [{"skip": self.maybe(0.15, "set skip on dmz", "set skip on lan")}, self.table()]
        if self.classic:
            scrubs = ["scrub in all", "scrub out on wan all max-mss 900", "scrub in on lan all set-tos 0x10"]
            rules += [{"scrub": self.maybe(0.5, *scrubs)}]
            rules += [self.translation() for _ in range(self.random.randint(1, 3))]
            binat = "binat on wan from 10.0.0.2 to any -> 198.51.100.9"
            rules += [{"binat": self.maybe(0.2, binat)}]
        count = self.random.randint(2, 4 if self.wire else 7)
        return rules + [
            self.anchor() if self.random.random() < 0.12 else self.filter_rule() for _ in range(count)
        ]

    def table(self):
        return {"table": f"table <t> const {{ {self.random.choice(TABLES)} }}"}

    def mutated(self, rules):
        """With one rule dropped, two swapped, or one changed in whole or in part."""
        rules = list(rules)
        if self.wire and self.random.random() < 0.6:
            # Most other mutations change nothing, and give the switch nothing to do.
            rules[-self.random.randint(1, 2)] = self.filter_rule()
            return rules
        index = self.random.randrange(1, len(rules))
        rule, how = rules[index], self.random.random()
        if "table" in rule:
            rules[index] = self.table()
        elif how < 0.25 or "action" not in rule:
            del rules[index]
        elif how < 0.5 and "direction" in rule and "direction" in rules[index - 1]:
            rules[index - 1 : index + 1] = rule, rules[index - 1]
        else:
            names = [name for name in ("on", "from", "to") if name in rule and "body" not in rule] or ["on"]
            name = self.random.choice(names)
            rules[index] = rule | {name: self.matching()[name]}
        return rules

    def load(self, rules, name="pf.conf"):
        text = "".join(f"{line}\n" for line in map(_line, rules) if line)
        return subject(text, name, dialect=Dialect.CLASSIC if self.classic else Dialect.MODERN)

    def pair(self):
        rules = self.rule_set()
        return self.load(rules, "a.conf"), self.load(self.mutated(rules), "b.conf")


def _line(parts):
    return " ".join(filter(None, parts.values()))


def small_space():
    """One packet from each class that the generator's rules can tell apart, but for rare header fields."""
    sources = [*HOSTS, "10.0.0.9", "192.0.2.1"]
    destinations = [*sources, "10.0.0.1", "198.51.100.9"]
    headers = [{"proto": 6, "tcp_flags": 2, "dport": port} for port in (79, 80, 81, 82)]
    headers += [{"proto": 17, "dport": port} for port in (79, 80, 81, 82)]
    headers += [{"proto": 1, "icmp_type": 8}, {"proto": 47}]
    interfaces = [NETWORK.interface(name).id for name in ("lan", "wan", "dmz")]
    for interface, src, dst, header in itertools.product(interfaces, sources, destinations, headers):
        ends = {"src": int(ip_address(src)), "dst": int(ip_address(dst)), "sport": 40000}
        yield make_probe(Descriptor(Direction.IN, interface, 4, **ends, **header))


def odd_packets(rng, count):
    """With the rare fields too: flags, fragments, options, tos, ICMP replies and errors, own packets."""
    addresses = [*HOSTS, "10.0.0.9", "10.0.0.1", "10.0.0.255", "198.51.100.9", "224.0.0.5", "0.0.0.0"]
    addresses += ["0.1.2.3", "169.254.0.9", "240.0.0.9", "127.0.0.1"]
    for _ in range(count):
        src, dst = (int(ip_address(rng.choice(addresses))) for _ in range(2))
        interface = rng.choice([255, *(each.id for each in NETWORK.interfaces if each.port)])
        packet = Descriptor(Direction.IN, interface, 4, rng.choice([6, 6, 17, 1, 47]), src, dst, 40000)
        packet = packet._replace(
            dport=rng.choice([0, 79, 80, 80, 81, 81, 82]),
            tcp_flags=rng.choice([2, 2, 16, 18, 4]),
            icmp_type=rng.choice([8, 0, 3, 9]),
            tos=rng.choice([0, 0x10]),
        )
        yield make_probe(packet, interface != 255 and rng.random() < 0.1, rng.random() < 0.1)


def only(space, probe):
    packet = probe.packet
    fields = {space.arrival: packet.interface, space.proto: packet.proto, space.dscp: packet.tos >> 2}
    fields |= {
        space.src: packet.src,
        space.sport: packet.sport,
        space.dst: packet.dst,
        space.dport: packet.dport,
    }
    fields |= {space.flags: packet.tcp_flags, space.icmp_type: packet.icmp_type}
    found = space.fragment if packet.kind == FlowKind.FRAGMENT else ~space.fragment
    found &= space.ip_options if probe.ip_options else ~space.ip_options
    for value, number in fields.items():
        found &= space.among(value, number)
    return found


class Corner(NamedTuple):
    """A packet whose treatment turns on a detail of the controller. `hosted` gives the firewall a host."""

    name: str
    rules: str
    packet: str
    expected: dict
    hosted: bool = False

    def subject(self):
        network = parse_network(NET_FILE.read_text() + "[self]\nport = 9\n") if self.hosted else NETWORK
        return subject(self.rules.replace("; ", "\n"), network=network)


_OUT = "on lan udp from 10.0.0.2 to 203.0.113.7 port 53"
_FRAGMENT = "on lan udp from 10.0.0.2 to 203.0.113.7 fragment"
_BOUND = "pass; pass in on dmz reply-to 10.0.2.2 keep state (if-bound)"
_SILENT = {Aspect.VERDICT: Fate.DROPPED, Aspect.REPLY: None}
_HELD = {Aspect.VERDICT: Fate.REASSEMBLED, Aspect.LOG: None}
CORNERS = [
    Corner(
        "bound reply-to, routed elsewhere",
        _BOUND,
        "on dmz udp from 203.0.113.7 to 10.0.0.2 port 53",
        {Aspect.REPLY_TO_IN: None},
    ),
    Corner(
        "bound reply-to, routed back",
        _BOUND,
        "on dmz udp from 10.0.2.9 to 10.0.0.2 port 53",
        {Aspect.REPLY_TO_IN: "10.0.2.2"},
    ),
    Corner("route-to no interface", "pass in route-to (gone0 10.0.2.2) all", _OUT, _SILENT),
    Corner("reply-to no interface", "pass in reply-to (gone0 10.0.2.2) all", _OUT, _SILENT),
    Corner(
        "empty route in", "table <e> persist; pass in log route-to <e>", _OUT, _SILENT | {Aspect.LOG: "yes"}
    ),
    Corner(
        "empty route out", "table <e> persist; pass out log route-to <e>", _OUT, _SILENT | {Aspect.LOG: None}
    ),
    Corner(
        "bitmask route after nat",
        "nat on wan inet all -> 198.51.100.9; pass out on wan route-to (dmz 10.0.2.0/24) bitmask inet all",
        _OUT,
        {Aspect.INTERFACE: "dmz", Aspect.NEXT_HOP: "10.0.2.2"},
    ),
    Corner("to a reserved address", "block return", "on lan udp from 10.0.0.2 to 240.0.0.9 port 53", _SILENT),
    Corner(
        "reset with no route",
        "pass in route-to lo0 inet proto tcp all flags any",
        "on lan tcp from 10.0.0.2 to 203.0.113.7 port 80 flags R",
        {Aspect.REPLY: "ICMP net-unr"},
    ),
    Corner(
        "own packet",
        "block return",
        "on self udp from 198.51.100.1 to 203.0.113.7 port 53",
        {Aspect.REPLY: "ICMP port-unr"},
        hosted=True,
    ),
    Corner(
        "own fragment",
        "scrub out all",
        "on self udp from 198.51.100.1 to 203.0.113.7 fragment",
        _HELD,
        hosted=True,
    ),
    Corner("unlucky fragment", "scrub out all; block in probability 99%", _FRAGMENT, _HELD),
    Corner("fragment with options", "scrub out all; pass in log", f"{_FRAGMENT} ip-options", _HELD),
]


def classbench(name):
    """A ClassBench file as `quick` rules. It has no actions, so a seeded draw passes half of them."""
    rng, lines = random.Random(name), ["block all"]
    for line in corpus(f"classbench/{name}").read_text().splitlines():
        src, dst, sports, dports, proto = line[1:].split("\t")[:5]
        number, mask = (int(each, 16) for each in proto.split("/"))
        words = [rng.choice(["pass", "block"]), "quick inet", f"proto {number}" if mask else ""]
        for word, prefix, ports in (("from", src, sports), ("to", dst, dports)):
            low, high = ports.split(" : ")
            words += [word, str(ip_network(prefix, strict=False))]
            if mask and number in (6, 17) and (low, high) != ("0", "65535"):
                words.append(f"port {low}" if low == high else f"port {low}:{high}")
        lines.append(" ".join(filter(None, words)))
    return "\n".join(lines) + "\n"
