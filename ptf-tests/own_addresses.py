"""No two firewalls share a MAC address unless net.toml says so."""

import re

from scapy.layers.l2 import ARP, Dot1Q, Ether

from harness import LAN, NET, C, FirewallTest, R, udp
from p4pf.common.tools import run_tool

DEVICE = "02:12:34:56:78:9a"


class TheDefaultMacAddressIsTheDevices(FirewallTest):
    slow = True
    rules, separate, fresh = "pass", True, True
    net = re.sub(r'(?m)^mac = "02:00:00:00:01:01"\n', "", NET)

    def runTest(self):
        self.firewall.controller.stop()
        run_tool("ip", "link", "set", self.firewall.devices[1], "address", DEVICE)
        self.firewall.start_controller()
        for link, own in ((Ether(), LAN), (Ether() / Dot1Q(vlan=10), "10.0.10.1")):
            link.src, link.dst = "02:00:00:00:aa:01", "ff:ff:ff:ff:ff:ff"
            self.send(link / ARP(hwsrc=link.src, psrc=own + "7", pdst=own), "lan")
            while (answer := Ether(self.receive_frame().frame)).dst != link.src:
                pass
            self.assertEqual((answer.src, answer.hwsrc), (DEVICE, DEVICE))
        self.expect_forwarded(Ether(src=link.src, dst=DEVICE) / udp(C, R), "wan", "lan")
        self.expect_dropped(udp(C, R), "not-for-us")
