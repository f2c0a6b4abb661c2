"""From pf.conf text to classes, and to qdiscs on real devices."""

import contextlib
import socket

from p4pf.common.shaping import HANDLE
from p4pf.common.tools import run_tool
from p4pf.compiler.load import load_ruleset
from p4pf.compiler.network_file import parse_network
from p4pf.compiler.queues import placed
from p4pf.controller.queues import lay_out

NET = """
[interfaces.wan]
port = 1
device = "eth1"
addresses = ["198.51.100.1/24"]
[interfaces.lan]
port = 2
device = "eth2"
addresses = ["10.0.0.1/24"]
groups = ["inside"]
[interfaces.guests]
parent = "lan"
vlan = 7
addresses = ["10.0.7.1/24"]
[interfaces.dmz]
port = 3
device = "eth3"
addresses = ["10.0.3.1/24"]
groups = ["inside"]
[routes]
"0.0.0.0/0" = "198.51.100.254"
"""
NETWORK = parse_network(NET)
MODERN = """
queue main on wan bandwidth 41M max 41M
queue slow parent main bandwidth 10M max 10M
queue fast parent main bandwidth 30M max 30M default
queue ping parent main bandwidth 1M min 1M
"""
CBQ = """
altq on wan cbq bandwidth 10Mb queue { std, web }
queue std bandwidth 20% cbq(default red)
queue web bandwidth 50% priority 3 cbq(borrow) { staff, guests }
queue staff bandwidth 60% cbq(borrow ecn)
queue guests bandwidth 1Mb qlimit 9
"""
PRIQ = """
altq on wan priq bandwidth 10Mb queue { low, high }
queue low priq(default codel)
queue high priority 15
"""
HFSC = """
altq on wan hfsc bandwidth 10Mb queue { a, b }
queue a bandwidth 40% hfsc(default realtime(40% 10 20%) upperlimit 90%)
queue b bandwidth 1Mb hfsc(linkshare(0b 10 1Mb))
"""
FAIRQ = """
altq on wan fairq bandwidth 10Mb queue { a, b }
queue a bandwidth 4Mb fairq(default buckets 64)
queue b bandwidth 1Mb priority 5
"""
CODEL = "altq on wan codelq(target 7 interval 70 ecn) bandwidth 10Mb qlimit 200\n"
FLOWS = "queue q on wan flows 100 quantum 300\n"
SAMPLES = {"modern": MODERN, "cbq": CBQ, "priq": PRIQ, "hfsc": HFSC, "fairq": FAIRQ, "codel": CODEL}
SAMPLES |= {"flows": FLOWS}


def devices_of(text, network=NETWORK):
    return lay_out(placed(load_ruleset(text, network).queues, network))[0]


def wanted(text):
    return {port: each.classes for port, each in devices_of(text).items()}


def tc(line):
    return run_tool("tc", *line.split())


def send(device, own, count, size=1000):
    """Frames of one class, as a switch sends them."""
    with socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0) as port:
        port.bind((device, 0))
        port.setsockopt(socket.SOL_SOCKET, socket.SO_PRIORITY, HANDLE << 16 | own)
        port.setsockopt(socket.SOL_SOCKET, 32, 1 << 24)  # SO_SNDBUFFORCE
        for _ in range(count):
            with contextlib.suppress(OSError):  # a full queue
                port.send(b"\2" * 12 + b"\x88\xb5" + bytes(size - 14))
