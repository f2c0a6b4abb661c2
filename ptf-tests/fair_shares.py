"""One host that floods the firewall leaves the others their turn."""

import contextlib
import itertools
import queue
import struct
import time
from functools import partial
from ipaddress import ip_address

from harness import C2, LAN, C, R, raw_tcp, raw_udp
from harness.frames import framed
from harness.stress import FULL, Load, StressTest

REQUESTS = 35
FLOODER, OTHER = bytes.fromhex("020000000102"), bytes.fromhex("020000000103")


def who_has_the_gateway(mac, address):
    message = struct.pack("!HHBBH", 1, 0x0800, 6, 4, 1) + mac + ip_address(address).packed + bytes(6)
    return 1, b"\xff" * 6 + mac + b"\x08\x06" + message + ip_address(LAN).packed


def is_tcp(arrival):
    return arrival.frame[12:14] == b"\x08\0" and arrival.frame[23] == 6


class Shares(StressTest):
    slow = fresh = True
    rules = "set timeout udp.first 2\nblock\npass in on lan\npass out on wan nat-to (wan) least-states"

    def overloaded(self, load, before):
        return (self.drops() - before)["congestion"] > 500

    def served(self, name, flood, requests, wanted, tries=1):
        """Each of `requests` is a port, a frame, and a test of its answer. All must be answered."""
        for rate in (1000, 10_000) if FULL else (None,):
            before = self.drops()
            with Load(self, flood, rate, wanted) as load:
                if rate == 1000:
                    time.sleep(1)
                else:
                    self.wait_until(partial(self.overloaded, load, before), "overload")
                results = [self.ask(load, *each, tries) for each in itertools.islice(requests, REQUESTS)]
            self.report(
                f"{name} at {rate}/s: {sum(first for first, _ in results)} of {REQUESTS} at the first try, "
                f"the slowest in {max(wait for _, wait in results):.3f} s"
            )

    def ask(self, load, port, frame, answers, tries):
        time.sleep(0.1 if FULL else 0)
        start = time.monotonic()
        for attempt in range(tries):
            self.dataplane.send(0, port, frame)
            with contextlib.suppress(queue.Empty):
                while not answers(load.arrivals.get(timeout=10 if attempt == tries - 1 else 2)):
                    pass
                return attempt == 0, time.monotonic() - start
        return self.fail(f"no answer to {frame.hex()}; drops: {+self.drops()}")


class ArpFlood(Shares):
    def runTest(self):
        flood = itertools.cycle([who_has_the_gateway(FLOODER, f"10.0.0.{n}") for n in range(100, 200)])
        requests = itertools.repeat((*who_has_the_gateway(OTHER, C2), bool))
        self.served("ARP", flood, requests, lambda arrival: arrival.frame[:6] == OTHER)


class FloodOfNewFlows(Shares):
    """The controller starts each."""

    def flows(self, sources):
        return itertools.cycle(zip(itertools.cycle(sources), range(1024, 9024), itertools.repeat(7)))

    def runTest(self):
        network = self.firewall.network
        requests = (
            (*framed(network, raw_tcp(C2, R, 5, port)), lambda arrival, port=port: arrival.flow[3] == port)
            for port in itertools.count(1024)
        )
        port, frame = framed(network, raw_udp(C, R, 1, 1))
        for name, sources in (
            ("one source", [C]),
            ("made-up sources", [f"10.7.{n % 50}.{n % 251}" for n in range(8000)]),
        ):
            flood = ((port, frame[:14] + raw_udp(src, R, *ports)) for src, *ports in self.flows(sources))
            # BMv2's own queues overflow silently, so there a SYN may need its retransmissions.
            self.served(name, flood, requests, is_tcp, tries=3 if self.target == "bmv2" else 1)


class FloodOfFlowsThatTheSwitchStarts(FloodOfNewFlows):
    rules = "set limit states 1000000\n" + Shares.rules.removesuffix(" least-states")
    serials = itertools.count()

    def flows(self, sources):
        return (
            (src, 1024 + n // 500 % 64000, 1 + n % 500)
            for src, n in zip(itertools.cycle(sources), self.serials)
        )

    def overloaded(self, load, before):
        return load.sent > 2000

    def runTest(self):
        super().runTest()
        self.assertEqual((+self.drops(), self.firewall.info()["punts"]["evaluate"]["sent"]), ({}, 0))
