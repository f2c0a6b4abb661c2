"""TCP options that no sound host sends: after the end mark, with wrong lengths, or twice."""

import random

from scapy.layers.inet import TCP

from harness import C6, R6, C, R, ip
from harness.sessions import WRAP, Connection, SessionTest

STRICT = "block all\npass in on lan\npass out on wan\n"
# What may stand before an option, and not hide it: an end mark, and options of length 0 and 1.
DECOYS = (b"\0", b"\0\0\0", b"\x63\0", b"\x63\1\1", b"\2\3\5", b"\3\2")


def with_options(packet, options):
    """Scapy would mend them."""
    options += bytes(-len(options) % 4)
    segment = packet[TCP].copy()
    segment.dataofs = 5 + len(options) // 4
    segment.remove_payload()
    return bytes(ip(packet.src, packet.dst) / segment / (options + bytes(packet[TCP].payload)))


def mss(value, length=4):
    return bytes([2, length]) + value.to_bytes(2) + bytes(length - 4)


class OptionsTest(SessionTest):
    def options_after(self, packet, options):
        out = self.expect_forwarded(with_options(packet, options))
        return out.original[len(ip(packet.src, packet.dst)) + 20 :][: len(options)]


class EveryMssIsLowered(OptionsTest):
    rules = "pass flags any no state\npass out proto tcp to port 80 flags any no state scrub (max-mss 1300)"

    def runTest(self):
        draw = random.Random(1)
        rows = [[value] * 10 for value in (1301, 65535)] + [[decoy, 1460] for decoy in DECOYS]
        rows += [draw.choices([*DECOYS, 0, 536, 1299, 1300, 1301, 65535], k=7) for _ in range(12)]
        for row in rows:
            length = draw.choice([4, 5]) if len(row) < 10 else 4
            sent, lowered = (
                b"".join(each if each in DECOYS else mss(min(each, most), length) for each in row)
                for most in (65535, 1300)
            )
            header, flags = ip(*draw.choice([(C, R), (C6, R6)])), draw.choice(["S", "A"])
            self.assertEqual(self.options_after(header / TCP(dport=80, flags=flags), sent), lowered)
            self.assertEqual(self.options_after(header / TCP(dport=81, flags=flags), sent), sent)
        # One that claims more than there is, and one with too little to read.
        self.assertEqual(self.options_after(ip(C, R) / TCP(), b"\2\x09\x05\xb4"), b"\2\x09\x05\x14")
        self.assertEqual(self.options_after(ip(C, R) / TCP(), b"\1\2\4\xff"), b"\1\2\4\xff")


class NothingHidesAWindowScale(OptionsTest):
    rules = STRICT

    def runTest(self):
        for port, decoy in enumerate(DECOYS, 40000):
            out, back = ip(C, R) / TCP(sport=port, dport=80), ip(R, C) / TCP(sport=80, dport=port)
            for packet, flags, seq, ack, options in (
                (out, "S", 1, 0, decoy + b"\3\3\7"),
                (back, "SA", 9, 2, b"\3\3\7"),
                (out, "A", 2, 10, b""),
            ):
                packet[TCP].flags, packet.seq, packet.ack, packet.window = flags, seq, ack, 1000
                self.expect_forwarded(with_options(packet, options))
            back[TCP].flags, back.seq = "A", 10 + (1000 << 7)
            self.expect_dropped(back / b"x", "state-mismatch")
            back.seq -= 1
            self.expect_forwarded(back / b"x")


class TheProxyReadsOptionsAsTheSwitchDoes(OptionsTest):
    rules = "pass in proto tcp synproxy state"

    def runTest(self):
        for port, decoy in enumerate(DECOYS, 40000):
            syn = with_options(ip(C, R) / TCP(sport=port), mss(900) + decoy + mss(1000, 5))
            self.assertEqual(self.expect_forwarded(syn, "lan")[TCP].options, [("MSS", 1000)])


class AnOptionComesTwiceOnlyIfItIsNotRewritten(OptionsTest):
    def runTest(self):
        sack, stamp = b"\5\x0a" + bytes(8), b"\x08\x0a" + bytes(8)
        for port, (word, option, reason) in enumerate(
            (("modulate state", sack, "normalize"), ("scrub (reassemble tcp)", stamp, "bad-timestamp")), 40000
        ):
            self.load(f"{STRICT}pass out on wan proto tcp to port 81 {word}")
            plain, rewritten = (Connection(self, C, R, port, dport).server for dport in (80, 81))
            self.assertEqual(self.options_after(plain.segment(), option * 2), option * 2)
            self.expect_dropped(with_options(rewritten.segment(), option * 2), reason)


class WholeSackBlocksAreModulatedAnywhere(OptionsTest):
    rules = STRICT + "pass out on wan modulate state"

    def runTest(self):
        connection = Connection(self, C, R)

        def sack(offset):
            return b"\0\5\x0d" + b"".join(((edge + offset) % WRAP).to_bytes(4) for edge in (7, 9)) + b"odd"

        segment = connection.server.segment()
        self.assertEqual(self.options_after(segment, sack(connection.syn.seq - 1000)), sack(0))
