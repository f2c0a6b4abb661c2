"""A controller that dies, freezes, or has a standby."""

import itertools
import random
import signal
import threading
import time

from harness import C2, R2, WAN, C, R, raw_tcp, raw_udp
from harness.frames import framed
from harness.sessions import Connection
from harness.stress import FULL, Load, StressTest
from p4pf.topo.child import Child, p4pf_command

POOL = range(2000, 5000)


def gateway(extra=""):
    return f"""
        set timeout {{ udp.first 3000, udp.single 3000 }}
        block all
        pass in on lan
        pass out on wan inet nat-to (wan) modulate state
        pass out on wan inet proto udp to port 53 nat-to (wan) port {POOL[0]}:{POOL[-1]}
        block in on lan to {R2}
        {extra}"""


class CrashTest(StressTest):
    slow = True
    separate = fresh = True
    rules = gateway()

    def frame(self, packet):
        return framed(self.firewall.network, packet)

    def drained(self, load):
        return [load.arrivals.get() for _ in range(load.arrivals.qsize())]


class KilledAtRandomMoments(CrashTest):
    KILLS = 50 if FULL else 3

    def traffic(self):
        """Blocked packets, and new NAT flows up to `self.budget`. Each names itself in its payload."""
        blocked = [self.frame(raw_udp(*ends, 1, 1, b"blocked")) for ends in ((C, R2), (R, C), (R, WAN))]
        self.opened = 0
        for turn in itertools.count():
            time.sleep(0.0001)
            if self.opened < self.budget and turn % 8 == 0:
                self.opened += 1
            number = self.opened if turn % 8 == 0 else self.draw.randint(0, self.opened)
            yield (
                self.frame(raw_udp(C2, R, 10000 + number, 53, b"%05d" % number))
                if turn % 8 < 2
                else blocked[turn % 3]
            )

    def reload_until(self, stop):
        padding = "\n".join(f"pass in on dmz proto tcp from 192.0.2.{n} to port {n + 1}" for n in range(200))
        for rules in itertools.cycle((gateway(padding), gateway())):
            if stop.wait(0.02):
                return
            self.reloads += self.firewall.pfctl("-f", "-", stdin=rules)[0] == 0

    def runTest(self):
        self.draw, self.budget, stop = random.Random(5), 0, threading.Event()
        self.reloads, connection = 0, Connection(self, C, R)
        reloads = threading.Thread(target=self.reload_until, args=(stop,), daemon=True)
        reloads.start()
        self.addCleanup(stop.set)
        with Load(self, self.traffic(), wanted=lambda arrival: not arrival.is_link_control) as load:
            for _ in range(self.KILLS):
                self.wait_until(lambda done=self.reloads: self.reloads > done, "a reload", timeout=120)
                time.sleep(self.draw.uniform(0, 0.3))
                self.budget += (len(POOL) - 100) // 50
                time.sleep(self.draw.uniform(0, 0.08))
                self.firewall.kill_controller()
                self.firewall.start_controller()
            stop.set()
            reloads.join()
        self.assertEqual(load.loss, 0)
        self.assertNotIn("Traceback", self.firewall.log())

        pairs = set()
        for arrival in self.drained(load):
            self.assertEqual(arrival.flow[:2], (WAN, R), "a blocked packet passed")
            pairs.add((arrival.flow[2], arrival.ip[-5:]))
        self.assertGreater(len(pairs), 10)
        self.assertEqual(len({port for port, _ in pairs}), len(pairs), "a port was given out twice")
        self.assertEqual(len({flow for _, flow in pairs}), len(pairs), "a flow changed its port")
        self.report(
            f"{self.KILLS} kills: {load.probes} established packets, none lost; {len(pairs)} NAT flows"
        )

        self.pfctl("-k", C2)
        self.dataplane.flush()
        connection.carry(connection.server, "PA", b"still here")
        self.pfctl("-F", "states")
        ports = [
            each.flow[2] for each in self.exchange(raw_udp(C, R, 10000 + n, 53) for n in range(len(POOL)))
        ]
        self.assertEqual(sorted(ports), list(POOL))
        self.pfctl("-F", "states")
        self.assertEqual(self.holdings(), (0, 0))


class FrozenUnderHeavyPunting(CrashTest):
    rules = gateway("block in log on wan\npass out on wan inet proto udp to port 7 nat-to (wan) least-states")

    def serves_new_flows(self):
        """Whether a new flow gets through, once the packets that waited have."""
        while self.poll(timeout=1):
            pass
        self.send(raw_udp(C, R, next(self.ports), 8))
        arrival = self.poll(timeout=1)
        return arrival is not None and arrival.flow[3] == 8 and self.firewall.pfctl("-s", "info")[0] == 0

    def runTest(self):
        big, self.ports = bytes(1400), itertools.count(1)
        packets = [raw_udp(R, WAN, 1, 1, big), raw_udp(C, R2, 1, 1, big)]
        packets += [raw_tcp(C2, R, port, 80, payload=big) for port in range(1, 100)]
        connection, process = Connection(self, C, R), self.firewall.controller.process
        with Load(
            self, itertools.cycle(map(self.frame, packets)), wanted=lambda each: each.interface != "wan"
        ) as load:
            process.send_signal(signal.SIGSTOP)
            self.addCleanup(process.send_signal, signal.SIGCONT)
            start = time.monotonic()
            flood = [raw_udp(C2, R, port, 7, big) for port in range(1, 2000)] + packets[:1] * 2000
            load.frames = itertools.cycle(map(self.frame, flood))
            # Far more than any socket buffer holds.
            self.wait_until(lambda: load.sent > 12000 or not load.is_alive(), "the flood", timeout=300)
            time.sleep(max(0, 60 * FULL - (time.monotonic() - start)))
        self.assertEqual((load.loss, self.drained(load)), (0, []))
        self.assertGreater(load.sent, 12000)
        connection.carry(connection.server, "PA", b"while it is frozen")

        process.send_signal(signal.SIGCONT)
        # After a minute, gRPC may have given up on it. Then it connects again.
        self.wait_until(self.serves_new_flows, "the controller to thaw", timeout=120)
        self.assertGreater(self.drops()["congestion"], 0)
        self.assertIn("ESTABLISHED:ESTABLISHED", self.pfctl("-s", "states"))
        self.report(
            f"frozen for {time.monotonic() - start:.0f} s, {load.sent} packets: 0 of {load.probes} lost"
        )


class AStandbyControllerTakesOver(CrashTest):
    slow = False

    def second(self, *flags):
        firewall = self.firewall
        files = (
            "-f",
            firewall.rules_file,
            "--net",
            firewall.net_file,
            "--journal",
            firewall.directory / "journal",
        )
        child = Child(
            "the standby", p4pf_command(*map(str, ("run", *files, "--connect", firewall.address, *flags)))
        )
        self.addCleanup(child.stop)
        return child

    def runTest(self):
        rival = self.second("--socket", self.firewall.directory / "other.sock")
        standby = self.second("--socket", self.firewall.socket, "--standby")
        self.assertIn("has a controller", rival.wait())
        self.wait_until(lambda: "standing by" in standby.output, "the standby")
        connection = Connection(self, C, R)
        self.pfctl("-f", "-", stdin=gateway(f"block in from {C2}"))

        self.firewall.kill_controller()
        standby.wait_ready()
        connection.carry(connection.server, "PA", b"data")
        Connection(self, C, R, 40001)
        self.expect_dropped(raw_udp(C2, R, 1, 1), "match")
        self.assertEqual(len(self.states()), 4)
