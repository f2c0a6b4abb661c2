"""The short way for established TCP connections passes, rewrites and stores just what the long way does."""

import random
import secrets
import struct
from ipaddress import ip_address

import pytest
from rules_support import NET, NETWORK

from p4pf.controller.net.checksum import checksum
from p4pf.controller.rulesets.files import Startup
from p4pf.controller.switch.pipeline import Pipeline
from p4pf.engine import build
from p4pf.p4src.generate import GENERATED
from p4pf.p4src.generated.layout import Op
from p4pf.replay.rig import Rig

RULES = """
pass
pass proto tcp to port 21 modulate state
pass proto tcp to port 22 keep state (sloppy)
pass out on wan proto tcp to port 23 nat-to (wan)
pass in on lan proto tcp to port 24 no state
pass out on lan proto tcp from port 24 no state
"""
CLIENT, SERVER = ip_address("10.0.0.2").packed, ip_address("203.0.113.7").packed
SYN, ACK = 0x02, 0x10
CONNECTIONS, SEGMENTS = 60, 60
# Only the short way looks at SYN, FIN, RST and ACK together.
STEADY_FLAGS = b'["tcp","flags"]},"right":{"type":"hexstr","value":"0x17"}'


class End:
    def __init__(self, rng, address, port):
        self.address, self.port, self.peer, self.peer_port = address, port, None, None
        self.seq, self.ack = rng.choice([rng.getrandbits(32), 2**32 - 3000]), 0
        self.options = rng.choice([b"", *(bytes([1, 3, 3, shift]) for shift in (0, 2, 7, 14))])

    def segment(self, flags, window, length=0, seq_error=0, ack_error=0):
        options = self.options if flags & SYN else b""
        numbers = (self.seq + seq_error) % 2**32, (self.ack + ack_error) % 2**32
        tcp = struct.pack(
            "!HHIIBBHI", self.port, self.peer_port, *numbers, 80 + 4 * len(options), flags, window, 0
        )
        ip = struct.pack("!BBHIBB", 0x45, 0, 40 + len(options) + length, 0, 64, 6)
        ends = self.address + self.peer
        return ip + checksum(ip + ends).to_bytes(2) + ends + tcp + options + bytes(length)

    def hear(self, frame, length):
        self.peer = frame[26:30]
        self.peer_port, seq = struct.unpack_from("!H2xI", frame, 34)
        self.ack = seq + length


def error(rng):
    """Mostly none, and otherwise at or near the edge of some window."""
    edge = rng.choice([0, 1000, 4000, 65535, 67035, 128_000, 2 * 67035, 1 << 31])
    return rng.choice([1, -1]) * edge + rng.randint(-1, 1) if rng.random() < 0.2 else 0


def segments(rng):
    yield 0, SYN, 1000
    yield 1, SYN | ACK, 1000
    yield 0, ACK, 1000
    for _ in range(SEGMENTS):
        flags = rng.choice([0x11, 0x14, 0x02]) if rng.random() < 0.01 else rng.choice([ACK, 0x18])
        window = rng.choice([0, 1, 1000, 1000, 1000, rng.getrandbits(16)])
        yield rng.randrange(2), flags, window, rng.choice([0, 1, 1000]), error(rng), error(rng)


def records(rig):
    answers = []
    slots = [rig.firewall.switch.polls.status.last_slot]
    rig.do(lambda: answers.extend(rig.firewall.switch.commands.send(Op.READ, slot) for slot in slots))
    return [each.result().body for each in answers]


def converse(rig):
    rng, clock = random.Random(1), 0
    for number in range(CONNECTIONS):
        ends = End(rng, CLIENT, 2000 + number), End(rng, SERVER, 20 + number % 5)
        ends[0].peer, ends[0].peer_port = SERVER, ends[1].port
        for side, flags, *rest in segments(rng):
            rig.advance(clock := clock + 60_000_000)
            sender, receiver = ends[side], ends[1 - side]
            link = NETWORK.route(ip_address(sender.address)).interface
            effects = rig.arrive(link, 4, sender.segment(flags, *rest))
            yield effects, records(rig)
            if effects.sent and not any(rest[2:]):
                length = 1 if flags & SYN else sum(rest[1:2])
                sender.seq += length
                receiver.hear(effects.sent[-1][1], length)


@pytest.mark.slow
def test_both_ways_agree(tmp_path, monkeypatch):
    (tmp_path / "pf.conf").write_text(RULES)
    (tmp_path / "net.toml").write_text(NET)
    program, p4info = Pipeline.builtin().program, (GENERATED / "p4pf.p4info.txtpb").read_text()
    assert program.count(STEADY_FLAGS) == 1
    # It never sees the ACK that it wants, so every packet takes the long way.
    never = program.replace(STEADY_FLAGS, STEADY_FLAGS.replace(b"0x17", b"0x07"))
    runs = []
    # The one that only serves for comparison compiles five times as fast with -Og.
    for each, level in ((program, build.OPTIMIZATION), (never, "-Og")):
        monkeypatch.setattr(build, "OPTIMIZATION", level)
        monkeypatch.setattr(Pipeline, "builtin", lambda each=each: Pipeline(each, p4info))
        monkeypatch.setattr(secrets, "randbits", random.Random(1).getrandbits)
        with Rig(Startup(tmp_path / "pf.conf", tmp_path / "net.toml"), 1, None) as rig:
            runs.append(list(converse(rig)))
    passed = sum(bool(effects.sent) for effects, _ in runs[0])
    assert len(runs[0]) / 2 < passed < len(runs[0]) - 200
    for number, (short, long) in enumerate(zip(*runs, strict=True)):
        assert short == long, f"packet {number}"
