"""Gives orders to engine/sampler/passage.p4, and makes the packets that it translates."""

import json
import subprocess

from engine_support import INSERT, MODIFY, octets, sampler, update
from finsy.proto import p4r
from offload_support import payload
from scapy.layers.inet import IP, TCP, UDP, IPOption_Router_Alert
from scapy.layers.inet6 import IPv6, IPv6ExtHdrDestOpt
from scapy.layers.l2 import Dot1Q, Ether

PROGRAM, P4INFO = sampler("passage")
MAC, PUNT_BYTES = 0x020000000010, 5
V4, V6 = IP(src="10.0.0.1", dst="10.0.0.2"), IPv6(src="fd00::a00:1", dst="fd00::a00:2")


def with_options(count):
    return IP(src=V4.src, dst=V4.dst, options=[IPOption_Router_Alert()] * count)


# With five options, both headers have the same length.
TRANSLATIONS = {
    "4": (V4, V6),
    "6": (V6, V4),
    "4-option": (with_options(1), V6),
    "4-five-options": (with_options(5), V6),
    "4-ten-options": (with_options(10), V6),
    "6-extension": (V6 / IPv6ExtHdrDestOpt(), V4),
}
STREAM, DATAGRAM = TCP(flags="A") / payload(2501), UDP(sport=7, dport=7000) / payload(301)


def link(vlan=0, mac=MAC):
    ether = Ether(src="02:00:00:00:00:01", dst=mac.to_bytes(6).hex(":"))
    return ether / Dot1Q(vlan=vlan) if vlan else ether


def order(client, port, mac=MAC, **more):
    (table,), (action,) = P4INFO.tables, P4INFO.actions
    entry = p4r.TableEntry(table_id=table.preamble.id, is_default_action=True)
    entry.action.action.action_id = action.preamble.id
    for param in action.params:
        value = {"port": port, "mac": mac, **more}.get(param.name, 0)
        entry.action.action.params.add(param_id=param.id, value=octets(value))
    assert client.write([update(MODIFY, table_entry=entry)]) == ["OK"]


def write_session(client, number, ports, kind=INSERT):
    replicas = [{"egress_port": port, "instance": at + 1} for at, port in enumerate(ports)]
    entry = {"clone_session_entry": {"session_id": number, "replicas": replicas}}
    assert client.write([update(kind, packet_replication_engine_entry=entry)]) == ["OK"]


class Classes:
    """An HTB on a device. Its class 1 is the default, 2 is another, and 3 all but stands still."""

    MAJOR = 0x90340000

    def __init__(self, device, limit=1000):
        self.device = device
        self._tc("qdisc add", "root handle 9034: htb default 1")
        for minor, rate in ((1, "10gbit"), (2, "10gbit"), (3, "8bit")):
            self._tc("class add", f"parent 9034: classid 9034:{minor} htb rate {rate} quantum 1514")
            self._tc("qdisc add", f"parent 9034:{minor} handle {minor}: pfifo limit {limit}")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._tc("qdisc del", "root")

    def _tc(self, verb, words=""):
        return subprocess.check_output(["tc", "-s", "-j", *verb.split(), "dev", self.device, *words.split()])

    def counts(self, name="packets"):
        queues = {each["handle"]: each for each in json.loads(self._tc("qdisc show"))}
        return [queues[f"{minor}:"][name] for minor in (1, 2, 3)]
