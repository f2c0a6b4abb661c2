"""Plans for the generator: which flows there are, and which packets each one sends."""

import random
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from ipaddress import IPv4Address
from typing import NamedTuple

ICMP, TCP, UDP = 1, 6, 17
FIN, SYN, ACK = 0x01, 0x02, 0x10
FCS = 4
"""Sizes count the Ethernet checksum, as in RFC 2544, though a veth carries none."""
FRAME = 128
BARE_SEGMENT = 54 + FCS
CLIENTS = int(IPv4Address("10.0.0.0"))
SERVER = int(IPv4Address("203.0.113.7"))
_PLAN_VERSION = 1


class Step(NamedTuple):
    size: int
    flags: int = 0
    reply: bool = False
    seq: int = 0
    ack: int = 0


Script = tuple[Step, ...]


class Flow(NamedTuple):
    src: int
    dst: int
    sport: int
    dport: int
    proto: int
    script: int = 0


@dataclass(frozen=True, eq=False)
class Plan:
    """The generator repeats the flows without end. If `fresh`, no two repetitions share a source."""

    flows: Sequence[Flow]
    scripts: Sequence[Script]
    fresh: bool = False

    def encode(self) -> bytes:
        starts = [0]
        for script in self.scripts:
            starts.append(starts[-1] + len(script))
        flows = (
            struct.pack("=IIHHIII", *flow[:5], starts[flow.script], len(self.scripts[flow.script]))
            for flow in self.flows
        )
        steps = (
            struct.pack("=IIHBB", step.seq, step.ack, step.size - FCS, step.flags, step.reply)
            for script in self.scripts
            for step in script
        )
        return b"".join([struct.pack("=III", _PLAN_VERSION, len(self.flows), starts[-1]), *flows, *steps])


def conversation(*segments: tuple[bool, int, int]) -> Script:
    """TCP segments, each as (reply, flags, frame size), numbered as two real hosts would."""
    position, steps = [1000, 5000], []
    for reply, flags, size in segments:
        steps.append(Step(size, flags, reply, position[reply], position[not reply] if flags & ACK else 0))
        position[reply] += size - BARE_SEGMENT + bool(flags & (SYN | FIN))
    return tuple(steps)


OPENING = ((False, SYN, BARE_SEGMENT), (True, SYN | ACK, BARE_SEGMENT), (False, ACK, BARE_SEGMENT))
CLOSING = ((False, FIN | ACK, BARE_SEGMENT), (True, FIN | ACK, BARE_SEGMENT), (False, ACK, BARE_SEGMENT))


def tcp_flow(packets: int, size: int) -> Script:
    """A handshake, data from the client with an ACK after every fourth segment, and the close."""
    rest = [(True, ACK, BARE_SEGMENT) if n % 5 == 4 else (False, ACK, size) for n in range(packets - 6)]
    return conversation(*OPENING, *rest, *CLOSING)[:packets]


def udp_flow(packets: int, size: int) -> Script:
    return (Step(size),) * packets


def http_flow(segments: int, size: int) -> Script:
    """A handshake, a request and its ACK, the answer's segments with an ACK each, and the close."""
    request = ((False, ACK, 256), (True, ACK, BARE_SEGMENT))
    answer = ((True, ACK, size), (False, ACK, BARE_SEGMENT)) * segments
    return conversation(*OPENING, *request, *answer, *CLOSING)


def flows(count: int, proto: int, network: int = 1) -> list[Flow]:
    """Distinct flows with random ports, from 10.`network`.0.0 on. A longer list starts with the shorter."""
    rng = random.Random(proto)
    first = CLIENTS + (network << 16)
    return [
        Flow(first + n, SERVER, rng.randrange(1024, 65536), rng.randrange(1024, 65536), proto)
        for n in range(count)
    ]


def openings(count: int, proto: int) -> Plan:
    """What makes the states that `established` uses."""
    script = conversation(*OPENING) if proto == TCP else (Step(FRAME), Step(FRAME, reply=True), Step(FRAME))
    return Plan(flows(count, proto), [script])


def established(count: int, proto: int, size: int = FRAME) -> Plan:
    """One data packet for each flow, in random order. Without states, it is traffic to random ports."""
    chosen = flows(count, proto)
    random.Random(count).shuffle(chosen)
    return Plan(chosen, [conversation(*OPENING, (False, ACK, size))[-1:]])


def mix(*kinds: tuple[int, int, Script]) -> Plan:
    """New flows without end. Each kind is its weight, its protocol and its script."""
    pattern = [(proto, index) for index, (weight, proto, _) in enumerate(kinds) for _ in range(weight)]
    chosen = flows(len(pattern) * 200, UDP, network=16)
    for place, flow in enumerate(chosen):
        proto, index = pattern[place % len(pattern)]
        chosen[place] = flow._replace(proto=proto, script=index)
    return Plan(chosen, [script for _, _, script in kinds], fresh=True)


def first_packets(proto: int) -> Plan:
    return mix((1, proto, tcp_flow(1, FRAME) if proto == TCP else udp_flow(1, FRAME)))
