"""Rules that test what earlier ones translated: the switch does as the evaluator could have."""

import random
from collections import Counter

import pytest
from gateway_support import CLIENTS, LAN, REMOTE, WAN
from replay_support import ip, tcp, udp
from scapy.layers.inet import ICMP
from tiers import seeds

from p4pf.compiler.evaluator import FirstChoice, pool_members
from p4pf.compiler.evaluator.flow import Flow
from p4pf.compiler.evaluator.path import judge
from p4pf.compiler.rules import PoolType
from p4pf.controller.net.packet import Packet
from p4pf.p4src.generated.layout import IFACE_SELF, Flag, Kind

INSIDE, OUTSIDE = ["10.0.0.2", "10.0.0.3", "10.0.0.80"], ["203.0.113.7", "192.0.2.1", "192.0.2.2"]
PORTS = [80, 81, 2000, 2001]
TABLES = "table <t> { 192.0.2.1 10.0.0.80 }\ntable <wide> { 192.0.2.0/23 10/8 }\n"
SETS = [*INSIDE, *OUTSIDE, "10.0.0.0/24", "192.0.2.0/24", "(wan)", "<t>", "<wide>"]


def criteria(draw, ports):
    proto = draw.choice(["", "", "proto tcp", "proto udp", "proto { tcp udp }", "proto icmp"])

    def end():
        address = draw.choice(["", "", "! "]) + draw.choice(SETS) if draw.random() < 0.45 else "any"
        ported = "p" in proto[5:] and "icmp" not in proto and draw.random() < 0.4
        return address + (f" port {draw.choice(ports)}" if ported else "")

    kind = " icmp-type echoreq" * (proto == "proto icmp" and draw.random() < 0.5)
    return f"inet {proto} from {end()} to {end()}", kind, proto


def target(draw, purpose, proto):
    pools = ["192.0.2.1", "192.0.2.2", "(wan)", "192.0.2.0/24 bitmask", "{ 192.0.2.1 192.0.2.2 }", "<t>"]
    ports = ["", "", "static-port", "port 2000", "port 2000:2001"]
    if purpose == "rdr":
        pools, ports = (
            [*INSIDE, "10.0.0.0/24 bitmask", "{ 10.0.0.2 10.0.0.80 }"],
            ["", "port 81", "port 2000"],
        )
    pool, _, option = (chosen := draw.choice(pools)).partition(" bit")
    port = draw.choice(
        ports if "p" in proto[5:] and "icmp" not in proto else ports[: 1 + 2 * (purpose == "nat")]
    )
    return f"{pool} {port} bitmask" if option and port.startswith("port") else f"{chosen} {port}"


def rule_set(draw, classic):
    first, lines = [], []
    for _ in range(draw.randrange(3, 9)):
        way, purpose = draw.choice(["in", "out"]), draw.choice(["nat", "rdr"])
        translates = draw.random() < 0.55
        ports = [*PORTS, "80:81"] + ["> 1023", "!= 2000"] * (not (classic and translates))
        match, kind, proto = criteria(draw, ports)
        if classic and translates:
            words = draw.choice([purpose] * 4 + [f"{purpose} pass", f"no {purpose}"])
            to = "" if words.startswith("no") else f" -> {target(draw, purpose, proto)}"
            first.append((purpose, f"{words} {match}{to}"))
        elif translates:
            way = "in" if purpose == "rdr" else draw.choice([way, "out"])
            action = draw.choice(["match", "match", "pass"])
            lines.append(f"{action} {way} {match}{kind} {purpose}-to {target(draw, purpose, proto)}")
        else:
            action, quick = draw.choice(["pass", "block"]), draw.choice(["", "", "quick"])
            more = draw.choice(["", "", "", "tag A", "tagged A", "no state" * (action == "pass")])
            lines.append(f"{action} {way} {quick} {match}{kind} {more}")
    policy = draw.choice(["", "set state-policy if-bound\n"])
    return (
        policy + TABLES + "\n".join([*(line for _, line in sorted(first)), draw.choice(["pass", ""]), *lines])
    )


def packet(draw):
    link = draw.choice([LAN, WAN])
    near, far = (INSIDE, OUTSIDE) if link is LAN else (OUTSIDE, [*INSIDE, "198.51.100.1", "192.0.2.2"])
    src, dst, sport, dport = draw.choice(near), draw.choice(far), *draw.choices(PORTS, k=2)
    builds = [
        lambda: udp(src, sport, dst, dport),
        lambda: tcp(src, sport, dst, dport, "S"),
        lambda: ip(src, dst) / ICMP(id=sport),
    ]
    return link, bytes(draw.choice(builds)())


class Chance(FirstChoice):
    """Any choice that the rules allow, and by preference a port that the switch has chosen."""

    def __init__(self, config, draw, ports):
        super().__init__(config)
        self.config, self.lot, self.ports = config, draw, ports

    def begin(self, packet):
        pass

    def _address(self, ref, pool, family, old):
        if pool.type is not PoolType.ROUND_ROBIN:
            return super()._address(ref, pool, family, old)
        return self.lot.choice(pool_members(self.config, ref, pool, family)).value

    def nat(self, ref, pool, packet):
        address, port = super().nat(ref, pool, packet)
        if packet.is_request or (pool.ports and not pool.static_port):
            allowed = range(1, 65536) if packet.is_request else range(pool.ports[0], pool.ports[1] + 1)
            port = self.lot.choice(
                [*(each for each in self.ports if each in allowed), self.lot.choice(allowed)]
            )
        return address, port


def by_the_evaluator(config, hooks, link, packet):
    """What the packet leaves as, and its states."""
    ruling = judge(config, hooks, packet.descriptor(link.id))
    if not all(each.passes for each in ruling.passes):
        return None, []
    steps = zip(ruling.passes, ruling.leg, ruling.leg[1:], strict=False)
    states = [
        (each.policy._replace(iface=each.iface), *flows) for each, *flows in steps if each.creates_state
    ]
    return None if ruling.outbound.iface == IFACE_SELF else ruling.leg.after, states


@pytest.mark.parametrize("seed", seeds(8, quick=1))
@pytest.mark.parametrize("classic", [False, True])
def test_the_switch_does_as_the_evaluator(gateway, seed, classic):
    draw, seen = random.Random(seed), Counter()
    for _ in range(10):
        gateway.load(rules := rule_set(draw, classic))
        config = gateway.rig.firewall.rules.config
        for _ in range(25):
            link, data = packet(draw)
            gateway.let_pass(0.1)
            effects = gateway.rig.arrive(link, 4, data)
            sides = [state.side for state in gateway.listed()]
            sides = [side for side in sides if not side.after.answer]  # the firewall answers pings
            gateway.wait(gateway.states.kill())
            if ("punts", 2 * Kind.EVALUATE) in effects.runs[0]:
                seen["punted"] += 1
                continue
            sent = next(
                (Packet.parse(frame).flow for _, frame in effects.sent if frame[12:14] == b"\x08\0"), None
            )
            states = [
                (policy._replace(flags=policy.flags & ~Flag.TRANSLATES), before, after)
                for policy, _, before, after in sides
            ]
            hooks = Chance(config, random.Random(1), [side.after.sport for side in sides])
            possible = (by_the_evaluator(config, hooks, link, Packet(data)) for _ in range(500))
            local = ("punts", 2 * Kind.LOCAL) in effects.runs[0]
            assert (None if local else sent, states) in possible, f"{rules}\n{link.name} {Packet(data).flow}"
            seen["translated"] += any(side.before != side.after for side in sides)
    assert seen["translated"] > seen["punted"], seen


@pytest.mark.parametrize("action", ["match", "pass"])
def test_an_empty_pool_drops_though_another_follows(gateway, action):
    gateway.load(f"table <t> persist\npass\nmatch out inet nat-to <t>\n{action} out inet nat-to (wan)")
    assert not gateway.send(Flow(4, 17, CLIENTS[0], 9, REMOTE, 53))


def test_past_the_room_for_translated_tests_a_quick_rule_still_builds_on_a_match(gateway):
    tests = "".join(f"block in proto udp from 172.16.0.1 port {n} to 10.0.0.2\n" for n in range(1, 1200))
    gateway.load(
        "match in inet proto udp to port 53 rdr-to 10.0.0.2 port 5353\n"
        "pass in quick inet from 203.0.113.7 rdr-to 10.0.0.3\n" + tests
    )
    out = gateway.send(Flow(4, 17, REMOTE, 9, REMOTE + 1, 53), WAN)
    assert (out.dst, out.dport) == (CLIENTS[1], 5353)
