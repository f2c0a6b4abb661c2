"""One list of rules, written out for each firewall."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Network
from pathlib import Path
from typing import NamedTuple

from p4pf.bench import traffic
from p4pf.bench.traffic import TCP, UDP, Flow, Plan
from p4pf.compiler.entries import Entry

ANY_PORT = (0, 65535)
LONG_TIMEOUT = 86400
SHORT_TIMEOUT = 1
"""Seconds for which a flow lasts, where old ones are to expire."""
# No router forwards these, or the firewall itself has an address there.
_UNROUTED = [
    IPv4Network(each) for each in ("0.0.0.0/8", "10.0.0.0/8", "127.0.0.0/8", "169.254.0.0/16", "224.0.0.0/3")
] + [IPv4Network("198.51.100.0/24")]


class Rule(NamedTuple):
    src: IPv4Network
    dst: IPv4Network
    proto: int  # 0 for any
    sports: tuple[int, int] = ANY_PORT
    dports: tuple[int, int] = ANY_PORT


@dataclass(frozen=True)
class Rules:
    """With `allows`, the first match passes a packet and the rest is blocked. Without, the reverse."""

    rules: Sequence[Rule]
    allows: bool = False

    def pf(self, state: str = "no state") -> str:
        """A block list applies on the way in and again on the way out, as in the pf paper."""
        if self.allows:
            lines = [f"pass in quick {_pf_match(rule)} {state}" for rule in self.rules]
            return "\n".join(["block in", f"pass out {state}", *lines, ""])
        return "\n".join([f"pass {state}", *(f"block {_pf_match(rule)}" for rule in self.rules), ""])

    def iptables(self) -> str:
        verdict, policy = ("ACCEPT", "DROP") if self.allows else ("DROP", "ACCEPT")
        lines = [f"-A FORWARD {_iptables_match(rule)} -j {verdict}" for rule in self.rules]
        return "\n".join(["*filter", f":FORWARD {policy} [0:0]", *lines, "COMMIT", ""])

    def nftables(self) -> str:
        verdict, policy = ("accept", "drop") if self.allows else ("drop", "accept")
        return nft_table([f"{_nft_match(rule)} {verdict}" for rule in self.rules], policy)

    def nftables_set(self) -> str:
        """A verdict map by protocol, then hashed sets. All rules have one verdict, so any order will do."""
        verdict, policy = ("accept", "drop") if self.allows else ("drop", "accept")
        lookups = {
            proto: list(_nft_lookups([rule for rule in self.rules if rule.proto == proto], verdict))
            for proto in sorted({rule.proto for rule in self.rules})
        }
        for_any = lookups.pop(0, [])
        chains = ["\n".join([f"chain proto{proto} {{", *lines, "}"]) for proto, lines in lookups.items()]
        jumps = ", ".join(f"{proto} : jump proto{proto}" for proto in lookups)
        return nft_table([f"ip protocol vmap {{ {jumps} }}"] * bool(jumps) + for_any, policy, chains)

    def ternary(self) -> Iterator[Entry]:
        yield Entry("rules", None, "deny" if self.allows else "allow")
        for place, rule in enumerate(self.rules):
            networks = ((int(each[0]), int(each.netmask)) for each in (rule.src, rule.dst))
            match = (*networks, (rule.proto, 255 if rule.proto else 0), rule.sports, rule.dports)
            yield Entry("rules", match, "allow" if self.allows else "deny", priority=len(self.rules) - place)


NFT_MASQUERADE = """table ip bench {
chain postrouting { type nat hook postrouting priority srcnat; oif port2 masquerade; }
}
"""


def nft_table(lines: Sequence[str], policy: str = "accept", chains: Sequence[str] = ()) -> str:
    hook = f"type filter hook forward priority 0; policy {policy};"
    return "\n".join(
        ["flush ruleset", "table ip bench {", *chains, "chain forward {", hook, *lines, "}", "}", ""]
    )


def _ports(word: str, ports: tuple[int, int], dash: str) -> str:
    low, high = ports
    return "" if ports == ANY_PORT else f" {word} {low}" + (f"{dash}{high}" if high != low else "")


def _pf_match(rule: Rule) -> str:
    proto = f" proto {rule.proto}" if rule.proto else ""
    sports, dports = (_ports("port", each, ":") for each in (rule.sports, rule.dports))
    return f"inet{proto} from {rule.src}{sports} to {rule.dst}{dports}"


def _iptables_match(rule: Rule) -> str:
    ports = _ports("--sport", rule.sports, ":") + _ports("--dport", rule.dports, ":")
    return f"-s {rule.src} -d {rule.dst} -p {rule.proto}{ports}"


def _nft_match(rule: Rule) -> str:
    proto = f" ip protocol {rule.proto}" if rule.proto else ""
    ports = _ports("th sport", rule.sports, "-") + _ports("th dport", rule.dports, "-")
    return f"ip saddr {rule.src} ip daddr {rule.dst}{proto}{ports}"


def _nft_lookups(rules: Sequence[Rule], verdict: str) -> Iterator[str]:
    """One rule for each shape, the commonest first. A shape has its prefix lengths and port ranges."""
    shapes: dict[tuple[str, str], list[str]] = {}
    for rule in rules:
        keys, ranges = {}, ""
        for field, network in ("ip saddr", rule.src), ("ip daddr", rule.dst):
            if network.prefixlen:
                keys[field + f" & {network.netmask}" * (network.prefixlen < 32)] = str(network[0])
        for field, ports in ("th sport", rule.sports), ("th dport", rule.dports):
            if ports[0] == ports[1]:
                keys[field] = str(ports[0])
            else:
                ranges += _ports(field, ports, "-")
        shapes.setdefault((ranges, " . ".join(keys)), []).append(" . ".join(keys.values()))
    for (ranges, fields), members in sorted(shapes.items(), key=lambda shape: -len(shape[1])):
        lookup = f" {fields} == {{ {', '.join(dict.fromkeys(members))} }}" if fields else ""
        yield f"{ranges}{lookup} {verdict}"


def paper_rules(count: int, variant: int = 0) -> Rules:
    """Rules that a linear walk must all try: none matches the traffic, and neighbors share no address."""
    rng = random.Random(count + (variant << 32))

    def host() -> IPv4Network:
        return IPv4Network(int(IPv4Address("172.16.0.0")) + rng.getrandbits(20))

    def port() -> tuple[int, int]:
        number = rng.randrange(1024, 65536)
        return number, number

    return Rules([Rule(host(), host(), TCP, port(), port()) for _ in range(count)])


def classbench(path: Path) -> Rules:
    """The five-tuples of a ClassBench file. Each rule passes, so that every packet can be counted."""
    rules: dict[Rule, None] = {}
    for line in path.read_text().splitlines():
        src, dst, *ports, protocol = line.lstrip("@").split("\t")[:5]
        proto = int(protocol.split("/")[0], 16)
        spans = [(int(low), int(high)) for low, high in (each.split(":") for each in ports)]
        networks = IPv4Network(src, strict=False), IPv4Network(dst, strict=False)
        rules[Rule(*networks, proto, *(spans if proto in (TCP, UDP) else ()))] = None
    return Rules(list(rules), allows=True)


def aimed_at(rules: Rules, each: int = 3) -> Plan:
    """As many packets from inside every rule, but for rules that cover no routable address."""
    rng = random.Random(1)

    def address(network: IPv4Network) -> int | None:
        draws = (network[rng.randrange(network.num_addresses)] for _ in range(20))
        return next((int(draw) for draw in draws if not any(draw in bad for bad in _UNROUTED)), None)

    flows = []
    for rule in rules.rules:
        for _ in range(each):
            src, dst = address(rule.src), address(rule.dst)
            if src is not None and dst is not None:
                sport, dport = (rng.randint(max(low, 1), max(high, 1)) for low, high in rule[3:])
                flows.append(Flow(src, dst, sport, dport, rule.proto or rng.choice((TCP, UDP))))
    rng.shuffle(flows)
    return Plan(flows, traffic.established(1, TCP).scripts)


def stateful(timeout: int = LONG_TIMEOUT, rules: int = 0, nat: bool = False, limit: int = 1_500_000) -> str:
    """A pf.conf that keeps state for everything, with room for it, and one timeout throughout."""
    names = ["tcp.first", "tcp.opening", "tcp.established", "tcp.closing", "tcp.finwait", "tcp.closed"]
    names += ["udp.first", "udp.single", "udp.multiple"]
    timeouts = ", ".join(f"{name} {timeout}" for name in names)
    interval = min(timeout, 10)  # pf's default, unless flows are shorter
    return (
        f"set limit states {limit}\n"
        f"set timeout {{ {timeouts}, interval {interval}, adaptive.start 0, adaptive.end 0 }}\n"
        + paper_rules(rules).pf("keep state")
        + ("match out on wan inet nat-to (wan)\n" if nat else "")
    )
