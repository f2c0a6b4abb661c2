"""A base class for tests of sessions, and a TCP connection that keeps its own sequence numbers."""

import json

from scapy.layers.inet import TCP

from harness.base_test import FirewallTest
from harness.builders import tcp

WRAP = 2**32


def ends(packet):
    return packet.src, packet.sport, packet.dst, packet.dport


class End:
    """One host's view of a connection."""

    def __init__(self, address, port, seq, window):
        self.address, self.port, self.seq, self.window = address, port, seq, window
        self.peer = self.ack = None

    def segment(self, flags="A", payload=b"", **fields):
        """The next segment. Nothing advances until `Connection.carry` has delivered it."""
        fields = {"seq": self.seq, "ack": self.ack or 0, "window": self.window, **fields}
        fields["seq"], fields["ack"] = fields["seq"] % WRAP, fields["ack"] % WRAP
        return tcp(self.address, self.peer[0], self.port, self.peer[1], flags, payload, **fields)


def _end_of(packet):
    segment = packet[TCP]
    return (segment.seq + len(segment.payload) + ("S" in segment.flags) + ("F" in segment.flags)) % WRAP


class Connection:
    """A handshake through the firewall. The server is whoever the SYN reaches."""

    def __init__(self, test, src, dst, sport=40000, dport=80, *, seq=1000, window=16384, options=((), ())):
        self.test = test
        self.client = End(src, sport, seq, window)
        self.client.peer = dst, dport
        self.server = End(None, None, 5000, window)
        self.syn = self.carry(self.client, "S", options=list(options[0]))
        self.server.address, self.server.port = self.syn.dst, self.syn.dport
        self.server.peer = self.syn.src, self.syn.sport
        self.syn_ack = self.carry(self.server, "SA", options=list(options[1]))
        self.carry(self.client)

    def carry(self, sender, flags="A", payload=b"", **fields):
        """Sends a segment that must arrive, and returns it as it did."""
        receiver = self.server if sender is self.client else self.client
        sent = sender.segment(flags, payload, **fields)
        out = self.test.expect_forwarded(sent)
        if receiver.peer is not None:
            self.test.assertEqual(ends(out), (*receiver.peer, receiver.address, receiver.port))
        self.test.assertEqual(bytes(out[TCP].payload), payload)
        sender.seq, receiver.ack = _end_of(sent), _end_of(out)
        return out

    def close(self):
        self.carry(self.client, "FA")
        self.carry(self.server, "FA")
        self.carry(self.client)


class SessionTest(FirewallTest):
    def states(self):
        return json.loads(self.pfctl("-s", "states", "--json"))

    def sources(self):
        return json.loads(self.pfctl("-s", "Sources", "--json"))

    def state_count(self):
        return self.firewall.info()["states"]["current"]

    def wait_for_states(self, count):
        self.wait_until(lambda: self.state_count() == count, f"{count} states")

    def limit_hits(self):
        return self.firewall.info()["limit_hits"]

    def punts(self):
        return sum(count["sent"] for count in self.firewall.info()["punts"].values())
