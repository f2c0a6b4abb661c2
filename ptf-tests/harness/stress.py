"""Heavy traffic, and a look into the switch, for overload and crashes. P4PF_FULL=1 gives full sizes."""

import contextlib
import os
import queue
import threading
import time
from pathlib import Path

from harness.builders import raw_udp
from harness.frames import framed
from harness.sessions import SessionTest
from harness.standard_net import C, R
from p4pf.controller.state import pages

FULL = bool(os.environ.get("P4PF_FULL"))
PROBE = b"an established flow"


def resident_megabytes(child):
    """Of a process and its children."""
    pids = [child.process.pid]
    for pid in pids:
        for task in Path(f"/proc/{pid}/task").iterdir():
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):  # gRPC's threads come and go
                pids += map(int, (task / "children").read_text().split())
    return sum(int(Path(f"/proc/{pid}/statm").read_text().split()[1]) for pid in pids) * 4096 / 1e6


class Load(threading.Thread):
    """Sends bursts of `frames`, each followed by a probe of an established flow, until stopped or done.

    With no `rate`, a burst waits for the probe before it, which keeps the load within the switch's
    packet rate on any machine. Whatever else comes out and is `wanted` goes to `arrivals`.
    """

    BURST = 32

    def __init__(self, test, frames, rate=None, wanted=lambda arrival: False):
        super().__init__(daemon=True)
        self.test, self.frames, self.rate, self.wanted = test, iter(frames), rate, wanted
        self.probe = framed(test.firewall.network, raw_udp(C, R, 9, 9, PROBE))
        # The probe's flow gets its state first. A controller that is away must have seen it before.
        test.send(raw_udp(C, R, 9, 9, PROBE))
        while not test.receive_frame().frame.endswith(PROBE):
            pass
        self.sent = self.probes = self.answered = 0
        self.arrivals, self.stopping = queue.Queue(), False

    def run(self):
        ports, start = self.test.dataplane.ports, time.monotonic()
        while not self.stopping and (
            burst := [each for _, each in zip(range(self.BURST), self.frames, strict=False)]
        ):
            for port, frame in (*burst, self.probe):
                ports[0, port].socket.send(frame)
            self.sent, self.probes = self.sent + len(burst), self.probes + 1
            if self.rate is None:
                self._collect(time.monotonic() + 20, until_answered=True)
                if self.answered < self.probes:
                    break
            else:
                self._collect(start + self.sent / self.rate)
        self.seconds = time.monotonic() - start
        self._collect(time.monotonic() + 2, until_answered=True)

    def _collect(self, deadline, until_answered=False):
        while not (until_answered and self.answered >= self.probes):
            arrival = self.test.poll(max(0, deadline - time.monotonic()), link_control=True)
            if arrival is None:
                return
            if arrival.frame.endswith(PROBE):
                self.answered += 1
            elif self.wanted(arrival):
                self.arrivals.put(arrival)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *error):
        self.stopping = True
        self.join()

    @property
    def loss(self):
        return 1 - self.answered / self.probes


class StressTest(SessionTest):
    def report(self, text):
        if FULL:
            print(f"\n[{self.target}] {text}", flush=True)

    def holdings(self):
        """Stops the controller, and asks the switch itself for its count of states and its slots in use."""

        async def look(switch):
            slots = [each async for page in pages.read_all(switch) for each in pages.records(page)]
            return switch.polls.status.states, len(slots)

        self.firewall.controller.stop()
        return self.firewall.directly(look)
