"""Random rule sets with bridges, af-to, dup-to, routing tables, queues, mappings and `ether` rules."""

import random
from ipaddress import ip_address

from analysis_support import Generator, subject

from p4pf.compiler.analysis.probes import Framing, make_probe
from p4pf.compiler.evaluator import Descriptor
from p4pf.compiler.network_file import parse_network
from p4pf.compiler.rules import Dialect, Direction

BRIDGED_NET = """
[interfaces.lan]
port = 1
[interfaces.wan]
port = 2
mac = "02:00:00:00:02:01"
addresses = ["198.51.100.1/24", "2001:db8:2::1/64"]
[interfaces.dmz]
port = 3
mac = "02:00:00:00:03:01"
addresses = ["10.0.2.1/24", "2001:db8:3::1/64"]
[interfaces.wifi]
port = 4
[interfaces.attic]
port = 5
[interfaces.bridge0]
members = ["lan", "wifi", "attic"]
mac = "02:00:00:00:01:01"
addresses = ["10.0.0.1/24", "2001:db8:1::1/64"]
[routes]
"0.0.0.0/0" = "198.51.100.254"
"::/0" = "2001:db8:2::fe"
[routes.1]
"0.0.0.0/1" = "10.0.2.2"
"203.0.113.0/24" = "10.0.0.3"
"::/0" = "2001:db8:3::2"
[neighbors]
"10.0.0.2" = "02:00:00:00:01:02"
"10.0.0.3" = "02:00:00:00:01:03"
"198.51.100.254" = "02:00:00:00:02:fe"
"2001:db8:2::fe" = "02:00:00:00:02:fe"
"10.0.2.2" = "02:00:00:00:03:02"
"2001:db8:3::2" = "02:00:00:00:03:02"
"""
BRIDGED = parse_network(BRIDGED_NET)
MEMBERS = [each.id for each in BRIDGED.bridges[BRIDGED.interface("bridge0").id]]
MACS = ["02:00:00:00:01:02", "02:00:00:00:01:03", "02:00:00:00:02:fe", "06:00:00:00:00:07"]
HOSTS = {
    4: ["10.0.0.2", "10.0.0.3", "10.0.0.9", "10.0.2.2", "203.0.113.7", "192.0.2.1"],
    6: ["2001:db8:1::2", "2001:db8:3::2", "2001:db8:ff::7", "64:ff9b::203.0.113.7", "64:ff9b::10.0.0.3"],
}
ODD_HOSTS = {
    4: ["10.0.0.1", "10.0.0.255", "224.0.0.5", "0.0.0.0", "169.254.0.9", "198.51.100.1"],
    6: ["64:ff9b::10.0.0.1", "64:ff9b::169.254.0.9", "2001:db8:1::1", "ff02::1", "fe80::9"],
}
_NAT64 = "inet6 {} to 64:ff9b::/96"


class Features(Generator):
    """With `wire`, each part is one that the switch shows without a shaper."""

    def matching(self):
        on = self.maybe(0.45, "on lan", "on wan", "on dmz", "on ! wan", "on wifi", "on ! bridge0")
        return super().matching() | {"on": on}

    def filter_rule(self):
        rule = super().filter_rule()
        action, direction = rule["action"], rule["direction"]
        if action.startswith("block") or self.random.random() < 0.45:
            return rule
        effects = [] if self.wire else ["queue one", "queue (one, two)", "queue two"]
        effects += ["rtable 1", "rtable 1", "rtable 0", "rtable 7"] * (direction != "out")
        if action == "pass" and not self.classic:
            effects += ["dup-to 10.0.2.2", "dup-to 10.0.0.3", "route-to 10.0.0.3", "synproxy state"][
                : 4 - self.wire
            ]
            effects += ["route-to 10.0.2.2 rtable 1", "rdr-to 10.0.0.3 dup-to 10.0.2.2"] * (direction == "in")
        if not self.classic and direction == "out":
            effects += ["nat-to 198.51.100.1 endpoint-independent", "rdr-to 10.0.2.2"][: 2 - self.wire]
        effect = self.maybe(1, *effects or ["tag A"])
        tcp = {"proto": "inet proto tcp"} if effect == "synproxy state" else {}
        return rule | {"effect": effect, "tags": rule["tags"] * (effect != "tag A")} | tcp

    def family_rule(self):
        proto, table = self.maybe(0.3, "proto tcp", "proto udp"), self.maybe(0.3, "rtable 1")
        pools = ["198.51.100.1", "(wan)"] + ["{ 198.51.100.1 198.51.100.9 }"] * (not self.wire)
        to_ipv6 = [
            "2001:db8:2::1 to 2001:db8:ff::/96",
            "2001:db8:2::1 to 2001:db8:1::2",
            "2001:db8:2::1 to 2001:db8:3::/64",
        ]
        host, ends = self.random.choice(HOSTS[4]), self.random.choice(to_ipv6)
        text = self.random.choice(
            [
                f"{_NAT64.format(proto)} af-to inet from {self.random.choice(pools)}",
                f"inet {proto} to {host} af-to inet6 from {ends}",
            ]
        )
        return {"action": "pass in", "on": self.matching()["on"], "body": f"{text} {table}"}

    def ether_rule(self):
        action = self.random.choice(["pass", "pass", "block"])
        macs = [*MACS, f"! {MACS[0]}", "02:00:00:00:01:00/40"]
        options = ["tag A", "tag B", "tagged A", "! tagged B"] + ["queue two"] * (not self.wire)
        return {
            "ether": f"ether {action} {self.maybe(0.8, 'in', 'out')} {self.maybe(0.2, 'quick')}",
            "on": self.maybe(0.5, "on lan", "on wan", "on bridge0"),
            "type": self.maybe(0.2, "proto 0x0800", "proto 0x0806"),
            "macs": f"from {self.maybe(0.6, *macs) or 'any'} to {self.maybe(0.4, *macs) or 'any'}",
            "l3": self.maybe(0.25, "l3 from <t>", "l3 to 10.0.2.2", "l3 from ! 10.0.0.2"),
            "options": self.maybe(0.6, *options),
        }

    def rule_set(self):
        rules = super().rule_set()
        ether = [self.ether_rule() for _ in range(self.random.choice([0, 0, 1, 2, 4]))]
        if len(ether) == 4:
            body = "\n".join(" ".join(each.values()) for each in ether[1:3])
            ether[1:3] = [{"body": f"ether anchor {self.maybe(0.5, 'quick')} {{\n{body}\n}}"}]
        families = [self.family_rule() for _ in range(0 if self.classic else self.random.randint(0, 2))]
        return [*rules[:2], *ether, *rules[2:], *families]

    def load(self, rules, name="pf.conf", network=BRIDGED):
        text = "".join(f"{line}\n" for rule in rules if (line := " ".join(filter(None, rule.values()))))
        return subject(text, name, network, dialect=Dialect.CLASSIC if self.classic else Dialect.MODERN)


def framed_packets(seed, count, families=(4, 4, 6), odd=0.15):
    """On every link, bridged or routed, and with the member that each leaves by."""
    rng = random.Random(seed)
    macs = [int(each.replace(":", ""), 16) for each in MACS]
    for _ in range(count):
        family, link = rng.choice(families), rng.choice(list(BRIDGED.links))
        src, dst = (rng.choice((ODD_HOSTS if rng.random() < odd else HOSTS)[family]) for _ in range(2))
        proto = rng.choice([6, 6, 17, 17, 1 if family == 4 else 58, 47])
        packet = Descriptor(
            Direction.IN, link, family, proto, int(ip_address(src)), int(ip_address(dst)), 40000
        )
        types = [8, 8, 8, 0, 3, 13] if family == 4 else [128, 128, 128, 129, 1]
        packet = packet._replace(
            dport=rng.choice([79, 80, 81]), tcp_flags=rng.choice([2, 2, 2, 16]), icmp_type=rng.choice(types)
        )
        crosses = rng.random() < 0.5 if link in MEMBERS else None
        own = int.from_bytes(BRIDGED.by_id(BRIDGED.home(link)).mac)
        sender, other = rng.sample(macs, 2)
        member = rng.choice([each for each in MEMBERS if each != link or not crosses])
        # A next hop that has sent the frame itself is behind the member that it came by.
        member = link if crosses is False and sender in macs[:2] else member
        frame = Framing(sender, other if crosses else own, macs[-1], crosses, (member,))
        yield make_probe(packet, rng.random() < odd / 2, rng.random() < odd / 2)._replace(frame=frame)


GATEWAY = """\
ether pass in on wifi from 02:00:00:00:01:03 tag PAID
ether block in on attic from ! 02:00:00:00:01:00/40
block
pass in on lan
pass in on wifi tagged PAID
pass in on attic inet proto udp dup-to 10.0.2.2
pass in on lan inet proto tcp to port 81 rtable 1
pass in on lan inet6 to 64:ff9b::/96 af-to inet from (wan)
pass out on { lan wifi dmz }
pass out on wan inet nat-to (wan)
pass out on wan inet6
"""
EXPECTATIONS = {
    "pass on lan proto udp to 203.0.113.7": "proved",
    "pass on lan proto udp to 10.0.0.3": "refuted",
    "pass on lan proto udp to 10.0.0.3 via wifi": "proved",
    "pass on lan proto udp from 0.0.0.0 to 255.255.255.255 port 67 via wifi": "proved",
    "pass on wifi proto udp to 203.0.113.7": "refuted",
    "pass on wifi proto udp to 203.0.113.7 from-mac 02:00:00:00:01:03": "proved",
    "pass on lan proto tcp to 64:ff9b::203.0.113.7 port 80 reaches 203.0.113.7 port 80": "proved",
    "pass on lan proto icmp6 to 64:ff9b::203.0.113.7 icmp6-type echoreq reaches 203.0.113.7": "proved",
    "pass on lan proto tcp to 64:ff9b::203.0.113.7 reaches 203.0.113.8": "refuted",
    "pass on lan proto tcp to 64:ff9b::10.0.0.1": "refuted",
    "pass on lan proto tcp to 192.0.2.1 port 81": "refuted",
    "block on wan": "proved",
    "block on attic proto tcp": "proved",
    "block on attic from-mac 06:00:00:00:00:07": "proved",
    "block on bridge0 proto tcp to 10.0.0.3": "refuted",
    "block on lan proto udp from 169.254.0.9 to 203.0.113.7": "refuted",
    "never out on attic inet6": "proved",
    "never out on attic inet proto udp": "refuted",
    "never out on wan proto { tcp udp } from 10.0.0.0/8": "proved",
    "never out on dmz proto udp to 203.0.113.7": "refuted",
    "never out on dmz proto tcp to 8.8.8.8 port 80": "proved",
    "never out on dmz proto tcp to 8.8.8.8 port 81": "refuted",
}
EDITS = [
    (" dup-to 10.0.2.2", "", "inbound copy"),
    (" rtable 1", "", "leaves by"),
    ("from (wan)\n", "from 198.51.100.9\n", "source"),
    ("02:00:00:00:01:03 tag", "02:00:00:00:01:02 tag", "verdict"),
    ("{ lan wifi dmz }", "{ lan dmz }", "verdict"),
]
"""Words of `GATEWAY`, what they become, and what then differs."""
