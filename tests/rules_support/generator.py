"""Random rule sets and packets for the standard test network, drawn from so few values that they meet."""

from ipaddress import ip_network

from rules_support import NET
from rules_support.probes import probe, tagging_mac

# Without a default route, so that some addresses have none.
ROUTED_NET = NET.replace('"0.0.0.0/0"', '"203.0.113.0/24"').replace('"::/0"', '"2001:db8:99::/48"')
TABLES_NET = f"""{ROUTED_NET}
[routes.1]
"0.0.0.0/0" = "10.0.2.2"
"::/0" = "2001:db8:3::2"

[routes.2]
"203.0.113.0/25" = "10.0.10.2"
"""

INTERFACES = ("lan", "wan", "dmz", "vlan10")
HOSTS = {
    4: ["10.0.0.2", "10.0.0.3", "10.0.0.80", "10.0.2.2", "10.0.10.2", "192.0.2.9"]
    + [f"203.0.113.{n}" for n in (0, 7, 8, 127, 128, 255)],
    6: [
        "2001:db8:1::2",
        "2001:db8:1::3",
        "2001:db8:1::80",
        "2001:db8:3::2",
        "2001:db8:10::2",
        "2001:db8:77::9",
    ]
    + [f"2001:db8:99::{n}" for n in ("", "7", "8", "ffff")],
}
LENGTHS = {4: (1, 8, 16, 23, 24, 25, 29, 31, 32, 32), 6: (3, 32, 46, 48, 64, 125, 127, 128, 128)}
PORTS = (1, 22, 53, 79, 80, 81, 1023, 1024, 8080, 65535)
FLAGS = (0x02, 0x02, 0x02, 0x12, 0x10, 0x11, 0x18, 0x04, 0x14, 0x30, 0xC2, 0x50)
ICMP = {4: (0, 3, 8, 11, 13, 14, 40), 6: (1, 3, 128, 129, 200)}
TABLES = ("a", "b", "c")
TAGS = ("RED", "GREEN", "BLUE")


class Generator:
    """`stateful` adds states and options; `impure` adds what only the controller can do."""

    def __init__(self, rng, stateful=False, impure=False, classic=False):
        self.rng, self.stateful, self.impure, self.classic = rng, stateful, impure, classic
        self._anchors = 0

    def _some(self, chance, *choices):
        return self.rng.choice(choices) if self.rng.random() < chance else ""

    def prefix(self, family=None):
        family = family or self.rng.choice((4, 6))
        return ip_network((self.rng.choice(HOSTS[family]), self.rng.choice(LENGTHS[family])), strict=False)

    def table(self, name):
        prefixes = dict.fromkeys(self.prefix() for _ in range(self.rng.randrange(8)))
        entries = " ".join(f"{self._some(0.25, '!')}{prefix}" for prefix in prefixes)
        return f"table <{name}> persist {self._some(0.2, 'counters')} {{ {entries} }}"

    def _address(self, family, source):
        choices = [f"<{self.rng.choice(TABLES)}>"] * 3 + ["no-route", "(inside:network)", "(dmz:network)"]
        choices += ["urpf-failed"] if source else ["(self)"]
        if family:
            first, last = sorted(self.prefix(family).network_address for _ in range(2))
            choices += [self.prefix(family)] * 6 + [f"{first} - {last}"] * (0 < int(first) < int(last))
        return f"{self._some(0.25, '! ')}{self.rng.choice(choices)}" if self.rng.random() < 0.45 else "any"

    def _port(self):
        low, high = sorted(self.rng.sample(PORTS, 2))
        unary = [f"{sign} {low}" for sign in ("=", "=", "!=", "<", "<=", ">", ">=")]
        return "port " + self.rng.choice([*unary, f"{low}:{high}", f"{low} >< {high}", f"{low} <> {high}"])

    def _interface(self):
        return self._some(0.2, "! ") + self.rng.choice((*INTERFACES, "inside"))

    def _hosts(self, family, proto, ports=True):
        ports = ports and proto in ("tcp", "udp")
        words = [{4: "inet", 6: "inet6", None: ""}[family], proto and f"proto {proto}"]
        words += ["from", self._address(family, True), self._some(0.2 * ports, self._port())]
        return [*words, "to", self._address(family, False), self._some(0.5 * ports, self._port())]

    def _criteria(self, fragment=False):
        family = self.rng.choice((4, 4, 6, None))
        proto = self._some(
            0.6, "tcp", "tcp", "udp", "47", "icmp6" if family == 6 else "icmp" if family else "udp"
        )
        words = [self._some(0.35, f"on {self._interface()}"), *self._hosts(family, proto, not fragment)]
        if fragment:
            words.append("fragment")
        elif proto == "tcp":
            words.append(
                self._some(0.3, "flags S/SA", "flags A/A", "flags /SR", "flags FA/FPUA", "flags E/EW")
            )
        elif proto.startswith("icmp"):
            words.append(
                self._some(0.6, f"{proto}-type {self.rng.choice(ICMP[family])}{self._some(0.3, ' code 1')}")
            )
        elif proto == "udp":
            words.append(
                self._some(0.15, "user unknown", "user != unknown", "user != 7", "user > 7", "user 7")
            )
        words.append(self._some(0.08, "tos 0x10", "tos 0xb8"))
        words.append(self._some(0.2, f"{self._some(0.3, '! ')}tagged {self.rng.choice(TAGS)}"))
        return family, words

    def rule(self):
        action = self.rng.choice(["pass"] * 5 + ["block"] * 3 + ["match"] * (not self.classic))
        direction = self._some(0.7, "in", "out")
        quick = self._some(0.05 * self.impure if action == "match" else 0.2, "quick")
        log = self._some(0.1 * (self.impure if action == "match" else self.stateful), "log", "log (all)")
        fragment = self.rng.random() < 0.04
        family, criteria = self._criteria(fragment)
        words = [
            action,
            self._some(0.2 * self.stateful * (action == "block"), "return"),
            direction,
            log,
            quick,
        ]
        words += [*criteria, self._some(0.2, f"tag {self.rng.choice(TAGS)}")]
        if direction == "out" and not self.classic:
            words.append(
                self._some(0.15, f"{self._some(0.3, '! ')}received-on {self.rng.choice(INTERFACES)}")
            )
        if self.impure:
            words.append(
                self._some(0.05, "probability 50%", "max-pkt-rate 5/1", "once" * (action != "match"))
            )
        if action != "block":
            words += self._options(action, direction, family, fragment)
        return " ".join(filter(None, words))

    def _options(self, action, direction, family, fragment):
        words = [] if self.classic else [self._some(0.15, "set tos 0x10", "set tos 0xb8")]
        stateful = action == "pass" and self.stateful and not fragment and self.rng.random() < 0.7
        if self.stateful and not self.classic:
            words.append(self._some(0.2, "set prio 2", "set prio (6, 7)"))
            words.append(
                self._some(
                    0.3,
                    "scrub (random-id)" * (family != 6),
                    "scrub (max-mss 900)",
                    "scrub (min-ttl 70 max-mss 1400)",
                )
            )
        if stateful:
            managed = ("modulate state", "keep state (max 9)", "keep state (udp.first 5)") * self.impure
            words.append(
                self._some(0.4, "keep state (sloppy)", "keep state (if-bound)", "allow-opts", *managed)
            )
        elif action == "pass":
            words.append("no state")
        if self.impure and not self.classic and family and direction and (stateful or action == "match"):
            target = self.rng.choice(HOSTS[family][:5])
            words.append(
                self._some(0.5, f"nat-to {target}", f"rdr-to {target}", f"nat-to {target} static-port")
            )
        return words

    def _translation(self):
        family, proto = self.rng.choice((4, 4, 6)), self._some(0.6, "tcp", "udp")
        kind, target = self.rng.choice(("nat", "rdr", "rdr", "binat")), self.rng.choice(HOSTS[family][:5])
        no, on = self._some(0.2, "no"), f"on {self.rng.choice(INTERFACES)}"
        hosts = self._hosts(family, proto)
        if kind == "rdr" and proto:
            hosts[-1] = self._some(0.5, "port 22", "port 79:81")
        if kind == "binat":
            hosts = [f"from {self.rng.choice(HOSTS[family])} to any"]
        port = self._some(0.5 * bool(proto) * (kind == "rdr"), "port 80")
        tail = [] if no else [self._some(0.3, f"tag {self.rng.choice(TAGS)}"), "->", target, port]
        return " ".join(filter(None, [no, kind, "" if no else self._some(0.1, "pass"), on, *hosts, *tail]))

    def _scrub(self):
        no = self._some(0.3, "no")
        hosts = self._hosts(4, self._some(0.5, "tcp", "udp"), ports=False)
        hosts[3] = "any" if hosts[6] != "any" else hosts[3]
        options = "" if no else self.rng.choice(("set-tos 0x10", "set-tos 0xb8")) + " fragment no reassemble"
        return " ".join(
            [
                no,
                "scrub",
                self._some(0.5, "in", "out"),
                self._some(0.5, f"on {self._interface()}"),
                *hosts,
                options,
            ]
        )

    def rules(self, count, depth=0):
        lines = []
        for _ in range(count):
            if depth < 2 and self.rng.random() < 0.12:
                lines += [
                    self.call(f"n{self._anchors}") + " {",
                    *self.rules(self.rng.randint(1, 4), depth + 1),
                    "}",
                ]
            else:
                lines.append(self.rule())
        return lines

    def call(self, name):
        self._anchors += 1
        words = [f'anchor "{name}"', self._some(0.4, "in", "out"), self._some(0.3, "quick")]
        return " ".join(filter(None, words + (self._criteria()[1] if self.rng.random() < 0.5 else [])))

    def ruleset(self, count, calls=()):
        """`calls` names anchors to evaluate, which the rule set leaves empty."""
        lines = [
            "" if self.classic else "set reassemble no",
            self._some(0.15, "set skip on dmz", "set skip on inside"),
        ]
        lines += map(self.table, TABLES)
        if self.classic:
            lines += [self._scrub() for _ in range(3)]
            lines += [self._translation() for _ in range(6 * self.impure)]
        lines.append(self._some(0.6, "block", "pass no state", "pass no state"))
        for name in calls:
            lines += [*self.rules(count // (len(calls) + 1)), self.call(name)]
        return "\n".join(lines + self.rules(count // (len(calls) + 1))) + "\n"

    def packet(self, network):
        choice = self.rng.choice
        family = choice((4, 4, 6))
        return probe(
            network,
            choice(INTERFACES),
            *self.rng.sample(HOSTS[family], 2),
            proto=choice((6, 6, 6, 17, 17, 47, 1 if family == 4 else 58)),
            sport=choice(PORTS),
            dport=choice(PORTS),
            icmp=(choice(ICMP[family]), choice((0, 1))),
            fragment=self.rng.random() < 0.06,
            tcp_flags=choice(FLAGS),
            tos=choice((0, 0, 0x10, 0x11, 0xB8)),
        )


class GatewayGenerator(Generator):
    """For `TABLES_NET`. It adds `rtable`, queues, and tags that `ether` rules give."""

    def rule(self):
        queue = self._some(0.3, "set queue a", "set queue b", "set queue (a, b)")
        return f"{super().rule()} {queue} {self._some(0.3, 'rtable 0', 'rtable 1', 'rtable 2')}"

    def ruleset(self, count, calls=()):
        lines = super().ruleset(count, calls).split("\n")
        lines[2:2] = (f"ether pass in from {tagging_mac(tag).hex(':')} tag {tag}" for tag in (*TAGS, "OTHER"))
        return "\n".join(lines)

    def tagged_packet(self, configuration):
        packet, tag = self.packet(configuration.network), self._some(0.6, *TAGS, "OTHER")
        tagged = tag and configuration.filters(packet.interface)
        return packet._replace(tag=configuration.registry.tag_id(tag)) if tagged else packet
