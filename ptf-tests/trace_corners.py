"""Where a packet's treatment turns on a detail of the controller, the firewall does what `trace` says."""

import sys
from pathlib import Path

import diff_examples
import own_host
from scapy.layers.inet import ICMP
from scapy.layers.l2 import Ether

from harness import reply
from p4pf.compiler.analysis.journey import follow
from p4pf.compiler.analysis.probes import interface_name, parse_probe
from p4pf.compiler.analysis.treatment import Aspect, Fate

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from analysis_support import CORNERS

DMZ_HOST = "02:00:00:00:03:02"
CODES = {"ICMP net-unr": 0, "ICMP port-unr": 3}


class Corners(own_host.Hosted):
    slow = True

    def count(self, name):
        return self.firewall.info()["net"][name]

    def runTest(self):
        for corner in CORNERS:
            with self.subTest(corner.name):
                loaded = corner.subject()
                self.load(loaded.text)
                self.pfctl("-F", "states")
                probe = parse_probe(corner.packet, loaded.network)
                on, logged = interface_name(loaded.network, probe.packet.interface), self.count("log-records")
                said = follow(loaded.configuration, probe).treatment
                self.check(diff_examples.on_the_wire(probe), on, said)
                self.assertEqual(self.count("log-records") - logged, int(Aspect.LOG in said))
                self.assertIsNone(self.poll(0.1))

    def check(self, packet, on, said):
        if said[Aspect.VERDICT] == Fate.REASSEMBLED:
            waiting, packet.frag, packet.flags = self.count("fragments"), 1, "MF"
            packet.id = waiting
            self.send(packet / bytes(-len(packet.payload) % 8), on)
            self.wait_until(lambda: self.count("fragments") > waiting, "the fragment to be held")
        elif said[Aspect.VERDICT] == Fate.DROPPED:
            self.expect_dropped(packet, on=on, answered=Aspect.REPLY in said)
            if Aspect.REPLY in said:
                error = self.receive(on)[ICMP]
                self.assertEqual((error.type, error.code), (3, CODES[said[Aspect.REPLY]]))
        elif on == "dmz":
            out = self.expect_forwarded(packet, said[Aspect.INTERFACE], on)
            self.expect_forwarded(reply(out), "dmz" if Aspect.REPLY_TO_IN in said else "wan")
        else:
            self.send(packet, on)
            arrival = self.poll(20)
            self.assertEqual((arrival.interface, Ether(arrival.frame).dst), ("dmz", DMZ_HOST))
