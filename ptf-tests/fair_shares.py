"""One host that floods the controller leaves the others their turn."""

import itertools
import queue
import struct
import time
from ipaddress import ip_address

from harness import C2, LAN, C, R, raw_tcp, raw_udp
from harness.frames import framed
from harness.stress import FULL, Load, StressTest

TRIES = 35
FLOODER, OTHER = bytes.fromhex("020000000102"), bytes.fromhex("020000000103")


def who_has_the_gateway(mac, address):
    message = struct.pack("!HHBBH", 1, 0x0800, 6, 4, 1) + mac + ip_address(address).packed + bytes(6)
    return 1, b"\xff" * 6 + mac + b"\x08\x06" + message + ip_address(LAN).packed


class Shares(StressTest):
    rules = "set timeout udp.first 2\nblock\npass in on lan\npass out on wan nat-to (wan)"

    def served(self, name, flood, requests, wanted):
        """Each request is sent once, during the flood, and must be answered."""
        for rate in (1000, 10_000) if FULL else (None,):
            before, waits = self.drops(), []
            with Load(self, flood, rate, wanted) as load:
                if rate == 1000:
                    time.sleep(1)
                else:
                    self.wait_until(
                        lambda before=before: (self.drops() - before)["congestion"] > 500, "overload"
                    )
                for port, frame in itertools.islice(requests, TRIES):
                    start = time.monotonic()
                    self.dataplane.send(0, port, frame)
                    try:
                        load.arrivals.get(timeout=10)
                    except queue.Empty:
                        self.fail(
                            f"{name}: no answer to request {len(waits) + 1}; drops: {self.drops() - before}"
                        )
                    waits.append(time.monotonic() - start)
                    time.sleep(0.1 if FULL else 0)
            self.report(f"{name} at {rate}/s: {len(waits)} of {TRIES}, the slowest in {max(waits):.2f} s")


class ArpFlood(Shares):
    def runTest(self):
        flood = itertools.cycle([who_has_the_gateway(FLOODER, f"10.0.0.{n}") for n in range(100, 200)])
        requests = itertools.repeat(who_has_the_gateway(OTHER, C2))
        self.served("ARP", flood, requests, lambda arrival: arrival.frame[:6] == OTHER)


class FloodOfNewFlows(Shares):
    def runTest(self):
        network = self.firewall.network
        requests = (framed(network, raw_tcp(C2, R, port, 80)) for port in itertools.count(1024))
        port, frame = framed(network, raw_udp(C, R, 1, 1))
        for name, sources in (
            ("one source", [C]),
            ("made-up sources", [f"10.7.{n % 50}.{n % 251}" for n in range(8000)]),
        ):
            flows = zip(itertools.cycle(sources), range(1024, 9024), strict=False)
            flood = itertools.cycle(
                [(port, frame[:14] + raw_udp(*flow[:1], R, flow[1], 7)) for flow in flows]
            )
            self.served(
                name,
                flood,
                requests,
                lambda arrival: arrival.frame[12:14] == b"\x08\0" and arrival.frame[23] == 6,
            )
