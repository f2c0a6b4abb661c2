"""Builds captures, and replays them in this process."""

import contextlib
import io
import json
import struct

from scapy.layers.inet import IP, TCP, UDP
from scapy.layers.inet6 import IPv6
from scapy.layers.l2 import Ether

from p4pf.cli.main import main

NET = """
[interfaces.lan]
port = 1
device = "eth1"
mac = "02:00:00:00:01:01"
addresses = ["10.0.0.1/24", "2001:db8:1::1/64"]

[interfaces.wan]
port = 2
device = "eth2"
mac = "02:00:00:00:02:01"
addresses = ["198.51.100.1/24", "2001:db8:2::1/64"]

[interfaces.guest]
parent = "lan"
vlan = 10
addresses = ["10.0.10.1/24"]

[routes]
"0.0.0.0/0" = "198.51.100.254"
"::/0" = "2001:db8:2::fe"
"""
LAN_MAC, WAN_MAC, HOST_MAC = "02:00:00:00:01:01", "02:00:00:00:02:01", "02:00:00:00:09:09"
CLIENT, SERVER, REMOTE, PUBLIC = "10.0.0.2", "10.0.0.80", "203.0.113.7", "198.51.100.1"
CLIENT6, REMOTE6 = "2001:db8:1::2", "2001:db8:ff::7"
EPOCH = 1_700_000_000
ETHERNET, RAW = 1, 101


def ip(src, dst, **fields):
    return IPv6(src=src, dst=dst, **fields) if ":" in src else IP(src=src, dst=dst, **fields)


def udp(src, sport, dst, dport, data=b"data", **fields):
    return ip(src, dst, **fields) / UDP(sport=sport, dport=dport) / data


def tcp(src, sport, dst, dport, flags, seq=0, ack=0, data=b"", **fields):
    segment = TCP(sport=sport, dport=dport, flags=flags, seq=seq % 2**32, ack=ack % 2**32, **fields)
    return ip(src, dst) / segment / data


def to_firewall(mac, packet):
    return Ether(src=HOST_MAC, dst=mac) / packet


def from_firewall(mac, packet):
    return Ether(src=mac, dst=HOST_MAC) / packet


def pcap(frames, link_type=RAW, snap=1 << 18, order="<", nanoseconds=False):
    """`frames` are (seconds after EPOCH, packet) pairs, or bare packets a millisecond apart."""
    unit = 10**9 if nanoseconds else 10**6
    magic = 0xA1B23C4D if nanoseconds else 0xA1B2C3D4
    parts = [struct.pack(f"{order}IHHiIII", magic, 2, 4, 0, 0, snap, link_type)]
    for number, each in enumerate(frames):
        time, packet = each if isinstance(each, tuple) else (number / 1000, each)
        data, (seconds, fraction) = bytes(packet), divmod(round(time * unit), unit)
        kept = data[:snap]
        parts += [struct.pack(f"{order}IIII", EPOCH + seconds, fraction, len(kept), len(data)), kept]
    return b"".join(parts)


def block(kind, body, order="<"):
    body += bytes(-len(body) % 4)
    size = struct.pack(f"{order}I", 12 + len(body))
    return struct.pack(f"{order}I", kind) + size + body + size


def _options(options, order):
    return b"".join(
        struct.pack(f"{order}HH", code, len(value)) + value + bytes(-len(value) % 4)
        for code, value in (options or {}).items()
    )


def section(order="<"):
    return block(0x0A0D0D0A, struct.pack(f"{order}IHHq", 0x1A2B3C4D, 1, 0, -1), order)


def interface(link_type, options=None, order="<"):
    return block(1, struct.pack(f"{order}HHI", link_type, 0, 0) + _options(options, order), order)


def packet_block(number, ticks, packet, options=None, order="<"):
    data = bytes(packet)
    head = struct.pack(f"{order}IIIII", number, ticks >> 32, ticks & 0xFFFFFFFF, len(data), len(data))
    return block(6, head + data + bytes(-len(data) % 4) + _options(options, order), order)


def cooked(packet, outgoing=False, version=1, hardware=1):
    kind, way = 0x0800 if packet.version == 4 else 0x86DD, 4 * outgoing
    sender = bytes.fromhex(HOST_MAC.replace(":", ""))
    if version == 1:
        return struct.pack("!HHH8sH", way, hardware, 6, sender, kind) + bytes(packet)
    return struct.pack("!HHIHBB8s", kind, 0, 3, hardware, way, 6, sender) + bytes(packet)


def command(*arguments):
    """The exit status, standard output and standard error of `p4pf replay`."""
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        status = main(["replay", *map(str, arguments)])
    return status, out.getvalue(), err.getvalue()


def files(folder, rules, net=NET, **captures):
    """Writes everything down, and gives the arguments. The capture named `anywhere` gets no --on."""
    (folder / "pf.conf").write_text(rules)
    (folder / "net.toml").write_text(net)
    arguments = ["-f", folder / "pf.conf", "--net", folder / "net.toml"]
    for name, data in captures.items():
        path = folder / f"{name}.pcap"
        path.write_bytes(data)
        arguments = [path, *arguments] if name == "anywhere" else [*arguments, "--on", name, path]
    return arguments


def replayed(folder, rules, *flags, **inputs):
    status, out, err = command(*files(folder, rules, **inputs), "--json", *flags)
    assert status == 0, err
    return json.loads(out)


def notes(report):
    return {name: count for name, count in report["notes"].items() if count}


def line_of(rule):
    return rule and int(rule["source"].rpartition(":")[2])
