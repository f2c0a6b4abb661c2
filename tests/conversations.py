"""Seeded conversations, some of them damaged, that use most of the P4 program."""

import random
import struct
from ipaddress import ip_address

from rules_support import NETWORK

RULES = """
set timeout { udp.first 3, udp.single 2, tcp.opening 4 }
table <counted> counters { 10.0.0.0/24, 203.0.113.0/24 }
block return log
match in on lan proto tcp to port 23 scrub (reassemble tcp, max-mss 900, random-id, no-df, min-ttl 70)
match in proto udp to port 23 set tos 0x10 set prio (3, 6) tag MARKED
pass proto { icmp, icmp6 } allow-opts
pass proto { tcp, udp } to port 20:27
pass proto { tcp, udp } to port 21 no state
pass out on wan inet proto { tcp, udp } to port 22 nat-to (wan)
pass out on wan inet proto icmp nat-to (wan)
pass out tagged MARKED
pass in proto tcp to port 24 modulate state
pass in proto tcp to port 25 synproxy state
pass log (all) proto { tcp, udp } from <counted> to port 26 keep state (sloppy, if-bound)
pass in inet proto { tcp, udp } to port 27 rdr-to 10.0.2.2 port 20
"""
PAIRS = [
    ("10.0.0.2", "203.0.113.7"),
    ("10.0.0.3", "10.0.10.2"),
    ("203.0.113.7", "10.0.2.2"),
    ("10.0.0.2", "10.0.0.1"),
    ("2001:db8:1::2", "2001:db8:9::7"),
]
TCP_OPTIONS = ["", "0101080a0000100000000000", "020405b40303020101010402", "0101050a0000040000000500"]
CONVERSATIONS = 700


def packet(src, dst, proto, body):
    if len(src) == 16:
        return struct.pack("!IHBB", 6 << 28, len(body), proto, 64) + src + dst + body
    return struct.pack("!BBHHHBBH", 0x45, 0, 20 + len(body), 1, 0, 64, proto, 0) + src + dst + body


def with_checksum(ip):
    if ip[0] >> 4 != 4:
        return ip
    total = int.from_bytes(ip[:10] + ip[12 : 4 * (ip[0] & 15)]) % 0xFFFF
    return ip[:10] + (0xFFFF - (total or 0xFFFF)).to_bytes(2) + ip[12:]


def ends(ip):
    """Source, destination, protocol and payload."""
    return (
        (ip[12:16], ip[16:20], ip[9], ip[20:]) if ip[0] >> 4 == 4 else (ip[8:24], ip[24:40], ip[6], ip[40:])
    )


def segment(rng, ports, seq, ack, flags):
    options = bytes.fromhex(rng.choice(TCP_OPTIONS))
    head = struct.pack("!IIBBHI", seq % 2**32, ack % 2**32, 80 + 4 * len(options), flags, 5000, 0)
    return ports + head + options + bytes(0 if flags & 2 else rng.choice([0, 10, 1440]))


def opening(rng):
    src, dst = (ip_address(each).packed for each in rng.choice(PAIRS))
    ports = struct.pack("!HH", rng.randrange(1024, 1100), rng.randrange(19, 28))
    match rng.randrange(6):
        case 0:
            proto, kind = (1, 8) if len(src) == 4 else (58, 128)
            return packet(src, dst, proto, bytes([kind, 0, 0, 0]) + ports)
        case 1 | 2:
            return packet(src, dst, 17, ports + struct.pack("!HH", 12, 7) + b"data")
    return packet(src, dst, 6, segment(rng, ports, rng.getrandbits(32), 0, 0x02))


def answer(rng, ip):
    """What the receiver of a packet might send back."""
    src, dst, proto, body = ends(ip)
    ports = body[2:4] + body[:2]
    if rng.random() < 0.05:
        proto, kind = (1, 3) if len(src) == 4 else (58, 1)
        return packet(dst, src, proto, bytes([kind, 3]) + bytes(6) + ip[:60])
    if proto in (1, 58):
        return packet(dst, src, proto, bytes([0 if proto == 1 else 129]) + body[1:])
    if proto != 6 or len(body) < 20:
        return packet(dst, src, proto, ports + body[4:])
    seq, ack, offset, flags = struct.unpack_from("!IIBB", body, 4)
    end = seq + len(body) - (offset >> 4) * 4 + bool(flags & 3)
    mine = 0x12 if flags == 0x02 else rng.choice([0x10] * 6 + [0x11, 0x11, 0x14])
    return packet(dst, src, 6, segment(rng, ports, ack or 1000, end, mine))


def damaged(rng, ip):
    place = rng.randrange(1, min(len(ip), 80))
    return ip[:place] + bytes([rng.choice([0, 1, 44, 60, 255, rng.randrange(256)])]) + ip[place + 1 :]


def converse(rig, count=CONVERSATIONS):
    rng, clock = random.Random(1), 0
    for _ in range(count):
        ip = opening(rng)
        for _ in range(8):
            link = NETWORK.route(ip_address(ends(ip)[0])).interface
            clock += 3 * 10**9 if rng.random() < 0.01 else 10**6
            rig.advance(clock)
            effects = rig.arrive(
                link, ip[0] >> 4, with_checksum(damaged(rng, ip) if rng.random() < 0.1 else ip)
            )
            yield effects
            if not effects.sent:
                break
            frame = effects.sent[-1][1]
            ip = answer(rng, frame[18 if frame[12:14] == b"\x81\x00" else 14 :])
