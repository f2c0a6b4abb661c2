"""Floods, churn and malformed frames: established flows, p4pfctl, urgent traffic and the log go on."""

import contextlib
import itertools
import os
import queue
import random
import time
from unittest import mock

from scapy.layers.inet import ICMP, IP, TCP, IPOption_RR, fragment
from scapy.layers.inet6 import ICMPv6DestUnreach, ICMPv6ND_NS, IPv6, IPv6ExtHdrDestOpt, fragment6
from scapy.layers.l2 import ARP, Ether

from harness import C2, C6, LAN, R2, R6, WAN, C, D, R, S, V, echo, raw_tcp, raw_udp, reply, tcp, udp
from harness.frames import framed
from harness.stress import FULL, Load, StressTest, resident_megabytes
from harness.wire_checks import checksum

MAC = "02:00:00:00:01:02"
# With least-states, the controller starts each flow of the flood.
GATEWAY_RULES = f"""
    set timeout frag 2
    brief = "keep state (tcp.first 3, udp.first 3, udp.single 3, tcp.opening 3)"
    block log all
    pass in on lan
    pass out
    match out on wan inet nat-to (wan)
    pass in on wan inet proto {{ tcp udp }} to (wan) port 80 rdr-to {D} least-states $brief
    pass out on dmz $brief
    pass in on wan inet proto tcp to (wan) port 22 set prio 6 rdr-to {S}
    """


def spoofed(number):
    return f"203.0.{number % 113}.{1 + number % 251}", 1024 + number % 64000


class Floods(StressTest):
    slow = True
    rules = GATEWAY_RULES
    fresh = True

    def frames(self, count, *kinds):
        """Made beforehand, so that sending is quick. No tuple comes back before its state has expired."""
        made = (kinds[n % len(kinds)](*spoofed(n)) for n in range(count))
        return itertools.cycle([framed(self.firewall.network, each, "wan") for each in made])

    @staticmethod
    def syn(src, port):
        return raw_tcp(src, WAN, port, 80)

    @staticmethod
    def datagram(src, port):
        return raw_udp(src, WAN, port, 80)

    @staticmethod
    def blocked(src, port):
        return raw_udp(src, WAN, port, 81)

    @staticmethod
    def fragment(src, port):
        data = raw_udp(src, WAN, port, 80, bytes(24))
        head = data[:4] + port.to_bytes(2) + b"\x20\x00" + data[8:10] + bytes(2) + data[12:20]
        return head[:10] + checksum(head).to_bytes(2) + head[12:] + data[20:]

    def sessions(self):
        return self.firewall.info()["states"]["inserts"] // 2

    def sustainable_rate(self, frames):
        """New sessions a second, with the controller saturated and expiring as many as it starts."""
        # Well over what it can do. A flood at full speed would take its processor, and understate it.
        with Load(self, frames, rate=3000):
            time.sleep(5)
            before, start = self.sessions(), time.monotonic()
            time.sleep(5)
            return (self.sessions() - before) / (time.monotonic() - start)

    def carried(self, load, packet, to):
        """What comes out on `to` within three tries, as a host would make them."""
        for _ in range(3):
            self.send(packet)
            with contextlib.suppress(queue.Empty):
                while True:
                    arrival = load.arrivals.get(timeout=3 if FULL else 10)
                    if arrival.interface == to and arrival.packet[TCP].flags == packet[TCP].flags:
                        return arrival.packet
        return self.fail(f"the flood shuts out {packet.summary()}")

    def converse(self, load, syn, server_side, client_side):
        """A handshake, and a greeting from the server."""
        syn_ack = self.carried(load, reply(self.carried(load, syn, server_side)), client_side)
        ack = self.carried(load, reply(syn_ack), server_side)
        greeting = self.carried(load, reply(ack, flags="PA", payload=b"SSH-2.0"), client_side)
        self.assertEqual(bytes(greeting[TCP].payload), b"SSH-2.0")

    def endure(self, name, frames, rate, seconds):
        def is_ours(arrival):
            return arrival.interface != "dmz" and not arrival.is_link_control

        start, slowest, sizes, before = time.monotonic(), 0, [], self.drops()
        with Load(self, frames, rate, is_ours) as load:
            self.wait_until(lambda: (self.drops() - before)["congestion"], "the controller to be overloaded")
            while time.monotonic() - start < seconds or not sizes:
                logged, asked = self.firewall.info()["net"]["log-records"], time.monotonic()
                self.pfctl("-s", "info")
                slowest = max(slowest, time.monotonic() - asked)
                port = next(self.ports)
                self.converse(load, tcp(R, WAN, port, 22), "lan", "wan")
                self.converse(load, tcp(C2, R, port), "wan", "lan")
                self.send(udp(R, WAN, port, 81))
                self.wait_until(
                    lambda logged=logged: self.firewall.info()["net"]["log-records"] > logged, "the log"
                )
                sizes.append(resident_megabytes(self.firewall.controller))
                time.sleep(1 if FULL else 0)
        middle = sizes[len(sizes) // 2]
        self.report(
            f"{name}: {load.sent / load.seconds:.0f} packets/s for {load.seconds:.0f} s, established loss "
            f"{load.loss:.2%} of {load.probes}, slowest -s info {slowest:.2f} s, "
            f"{middle:.0f} then {sizes[-1]:.0f} MB"
        )
        self.assertLess(load.loss, 0.01)
        if FULL:
            self.assertLess(sizes[-1], middle * 1.05)

    def runTest(self):
        self.ports = itertools.count(30000)
        count = 150_000 if FULL else 12_000
        sessions, rate = self.frames(count, self.syn, self.datagram), None
        if FULL:
            sustainable = self.sustainable_rate(sessions)
            rate = min(10 * sustainable, float(os.environ.get("P4PF_FLOOD_LIMIT", "inf")))
            self.report(f"sustainable: {sustainable:.0f} new sessions/s")
            self.dataplane.flush()
        self.endure("new sessions", sessions, rate, 60 * FULL)
        mixture = self.frames(count, self.syn, self.fragment, self.blocked)
        self.endure("SYNs, fragments and logged blocks", mixture, rate, 20 * FULL)

        for source in (R, C, C2):
            self.pfctl("-k", source)
        self.wait_until(lambda: self.state_count() == 0, "the flood's states to expire", timeout=120)
        self.dataplane.flush()
        self.assertEqual(len(self.exchange(raw_tcp(R2, WAN, port, 80) for port in range(1, 200))), 199)


class AFullStateTableKeepsRoomForUrgentTraffic(StressTest):
    rules = """
        set limit states 200
        set timeout { adaptive.start 0, adaptive.end 0 }
        pass
        pass in on wan proto tcp to port 22 set prio 7
        """

    def runTest(self):
        self.assertEqual(len(self.exchange(raw_udp(R, S, port, 53) for port in range(1, 151))), 99)
        self.expect_dropped(tcp(R, S, dport=80), "memory")
        self.expect_forwarded(tcp(R, S, dport=22))
        self.assertEqual(self.state_count(), 200)


class ChurnLeavesNothingBehind(StressTest):
    slow = True
    separate = fresh = True
    rules = f"""
        set timeout {{ udp.first 1, tcp.first 1 }}
        pass
        pass out on wan inet from {C2} nat-to (wan) port 2000:2999 sticky-address \\
            keep state (max-src-states 5000)
        """

    def churn(self, first, count):
        def packet(n):
            build = raw_tcp if n % 2 else raw_udp
            return framed(
                self.firewall.network, build(C if n % 10 else C2, R, 1024 + n % 60000, 10 + n // 60000), "lan"
            )

        for start in range(first, first + count, 500):
            with Load(self, map(packet, range(start, start + 500))) as load:
                load.join()
            self.wait_until(lambda: self.state_count() < 12000, "expiry to keep up", timeout=120)
        self.wait_until(lambda: self.state_count() == 0, "every state to expire", timeout=120)
        self.dataplane.flush()
        return resident_megabytes(self.firewall.controller), resident_megabytes(self.firewall.switch)

    def runTest(self):
        count = (100_000 if self.target == "bmv2" else 1_000_000) if FULL else 4000
        start = time.monotonic()
        warm, after = self.churn(0, count // 4), self.churn(count // 4, count - count // 4)
        info = self.firewall.info()
        self.assertGreater(info["states"]["inserts"], 2 * 0.95 * count)
        self.assertEqual((info["source_nodes"], self.states()), (0, []))
        self.assertLess(after[0], warm[0] + 15)
        # The switch takes memory for a page of its index (64 MB) when it is first used, and keeps it.
        self.assertLess(after[1], warm[1] + 15 + 64)
        self.report(
            f"{info['states']['inserts'] // 2} sessions in {time.monotonic() - start:.0f} s; "
            "after a quarter and after "
            f"all, controller {warm[0]:.0f} and {after[0]:.0f} MB, switch {warm[1]:.0f} and {after[1]:.0f} MB"
        )
        self.load(self.rules.replace("udp.first 1", "udp.first 600"))
        ports = {each.flow[2] for each in self.exchange(raw_udp(C2, R, port, 10) for port in range(1, 1001))}
        self.assertEqual(ports, set(range(2000, 3000)))
        self.pfctl("-F", "states")
        self.assertEqual(self.holdings(), (0, 0))


def _samples():
    options = [("MSS", 1460), ("SAckOK", b""), ("Timestamp", (1, 2)), ("WScale", 7), ("SAck", (1, 2, 3, 4))]
    for client, remote in ((C, R), (C6, R6), (V, R)):
        for build in (tcp, udp, echo):
            yield from (build(client, remote), reply(build(client, remote)), build(client, remote, ttl=1))
        yield from (tcp(client, remote, options=options), tcp(client, remote, flags="A", options=options))
    yield from (echo(C, LAN), tcp(R, WAN, dport=22), tcp(R, WAN, dport=80), tcp(R, WAN, dport=80, flags="A"))
    yield IP(src=C, dst=R, options=[IPOption_RR()]) / udp(C, R).payload
    yield IP(src=R, dst=WAN) / ICMP(type=3, code=4) / bytes(tcp(WAN, R))
    yield IPv6(src=R6, dst=C6) / ICMPv6DestUnreach() / bytes(udp(C6, R6))
    yield IPv6(src=C6, dst=R6) / IPv6ExtHdrDestOpt() / udp(C6, R6).payload
    yield IPv6(src=C6, dst="ff02::1:ff00:1", hlim=255) / ICMPv6ND_NS(tgt="2001:db8:1::1")
    yield from fragment(udp(C, R, payload=bytes(100)), 48)
    yield from fragment6(udp(C6, R6, payload=bytes(200)), 160)


def mutated_frames(network, seed):
    draw = random.Random(seed)
    samples = [framed(network, each) for each in _samples()]
    samples.append((1, bytes(Ether(src=MAC, dst="ff:ff:ff:ff:ff:ff") / ARP(hwsrc=MAC, psrc=C, pdst=LAN))))
    while True:
        port, frame = draw.choice(samples)
        data = bytearray(frame)
        for _ in range(draw.choice((0, 1, 1, 2, 4, 12))):
            at = draw.randrange(12, len(data))
            data[at] = draw.choice((0, 1, 255, draw.randrange(256), data[at] ^ 1 << draw.randrange(8)))
        if draw.random() < 0.15:
            data = data[: draw.randrange(14, len(data) + 1)] + draw.randbytes(
                draw.choice((0, 0, 1, 40, 1200))
            )
        # A wrong header checksum would stop most of them at the door.
        size = 4 * (data[14] & 15) if len(data) > 14 else 0
        if data[12:14] == b"\x08\x00" and 20 <= size <= len(data) - 14 and draw.random() < 0.95:
            data[24:26] = bytes(2)
            data[24:26] = checksum(bytes(data[14 : 14 + size])).to_bytes(2)
        yield port, bytes(data)


class MutatedFramesCrashNothing(StressTest):
    slow = True
    separate = fresh = True
    rules = f"""
        set timeout {{ udp.first 2, tcp.first 2, icmp.first 2, other.first 2, frag 1 }}
        match all scrub (no-df random-id max-mss 1000 min-ttl 1 reassemble tcp)
        block return log all
        pass in on {{ lan vlan10 }} allow-opts
        pass out modulate state allow-opts
        pass out on wan inet nat-to (wan) static-port modulate state allow-opts
        pass in on wan inet proto tcp to port 80 rdr-to {S} synproxy state
        pass in on wan inet proto tcp to port 22 rdr-to {S} keep state (max-src-conn 3)
        pass quick proto udp from {C} port 9 to {R} port 9
        """

    def setUp(self):
        with mock.patch.dict(os.environ, P4PF_ENGINE_SANITIZE="1"):
            super().setUp()

    def runTest(self):
        count = 1_000_000 if FULL else 10_000
        with Load(self, itertools.islice(mutated_frames(self.firewall.network, seed=1), count)) as load:
            load.join()
        self.assertEqual((load.sent, load.loss), (count, 0))
        self.assertTrue(self.firewall.running)
        drops, punts = self.drops(), self.firewall.info()["punts"]
        self.assertTrue(
            all(drops[reason] for reason in ("short", "normalize", "ip-cksum", "state-mismatch", "match"))
        )
        self.assertTrue(
            all(punts[kind]["sent"] for kind in ("evaluate", "fragment", "reply", "neighbor", "related"))
        )
        self.firewall.switch.stop()
        for complaint in ("Traceback", "Sanitizer", "runtime error"):
            self.assertNotIn(complaint, self.firewall.log())
        self.report(f"{count} frames in {load.seconds:.0f} s; drops {dict(+drops)}")
