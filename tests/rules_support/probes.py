"""Test packets, as the evaluator takes them and as bytes, and their way through both passes."""

import struct
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import NamedTuple

from p4pf.compiler.evaluator import Descriptor, Outcome, effects, evaluate, scrub
from p4pf.compiler.network import Interface
from p4pf.compiler.rules import Direction, PoolType
from p4pf.p4src.generated.layout import Flag, FlowKind

TTL = 64
_MARTIANS = [
    ip_network(each) for each in ("0.0.0.0/8", "127.0.0.0/8", "240.0.0.0/4", "::/96", "::ffff:0:0/96")
]
_KINDS = {
    1: dict.fromkeys((0, 14, 16, 18), FlowKind.ANSWER) | dict.fromkeys((3, 4, 5, 11, 12), FlowKind.ERROR),
    58: {129: FlowKind.ANSWER} | dict.fromkeys((1, 2, 3, 4), FlowKind.ERROR),
}


def probe(network, on, src, dst, proto=6, sport=40000, dport=80, icmp=None, fragment=False, **fields):
    """An inbound packet. A TCP one is a SYN unless told otherwise. Port 0 would never reach the rules."""
    src, dst = ip_address(src), ip_address(dst)
    interface = network.interface(on).id
    fields = {"direction": Direction.IN, "received_on": interface, **fields}
    if fragment:
        fields |= {"kind": FlowKind.FRAGMENT, "tcp_flags": 0}
    elif proto in _KINDS:
        kind, code = icmp or (8 if proto == 1 else 128, 0)
        fields |= {"icmp_type": kind, "icmp_code": code, "kind": _KINDS[proto].get(kind, FlowKind.PLAIN)}
        fields |= {"sport": sport, "tcp_flags": 0}
    elif proto in (6, 17):
        fields |= {
            "sport": sport,
            "dport": dport or 1,
            "tcp_flags": fields.get("tcp_flags", 2) * (proto == 6),
        }
    else:
        fields |= {"tcp_flags": 0}
    return Descriptor(
        interface=interface, family=src.version, proto=proto, src=int(src), dst=int(dst), **fields
    )


def address(family, value):
    return IPv4Address(value) if family == 4 else IPv6Address(value)


def _checksum(data):
    return 0xFFFF - (int.from_bytes(data + bytes(len(data) % 2)) % 0xFFFF or 0xFFFF)


def ip_bytes(packet, serial=0, ttl=TTL):
    """The IP packet. It ends with `serial`, and only a fragment lacks DF."""
    size = 4 if packet.family == 4 else 16
    ends = packet.src.to_bytes(size) + packet.dst.to_bytes(size)
    body, proto = _transport(packet, ends, serial.to_bytes(8)), packet.proto
    fragment = packet.kind == FlowKind.FRAGMENT
    if packet.family == 6:
        if fragment:  # a first one, since no other has a protocol
            body, proto = struct.pack("!BBHI", proto, 0, 1, serial) + body, 44
        return struct.pack("!IHBB", 6 << 28 | packet.tos << 20, len(body), proto, ttl) + ends + body
    head = struct.pack("!BBHHHBB", 0x45, packet.tos, 20 + len(body), 1, 8 if fragment else 0x4000, ttl, proto)
    return head + _checksum(head + ends).to_bytes(2) + ends + body


def _transport(packet, ends, payload):
    if packet.kind == FlowKind.FRAGMENT or packet.proto not in (1, 6, 17, 58):
        return payload
    ports = struct.pack("!HH", packet.sport, packet.dport)
    if packet.proto == 6:
        before, after = ports + struct.pack("!IIBBH", 1000, 0, 0x50, packet.tcp_flags, 8192), bytes(2)
    elif packet.proto == 17:
        before, after = ports + (8 + len(payload)).to_bytes(2), b""
    else:
        before, after = bytes([packet.icmp_type, packet.icmp_code]), struct.pack("!HH", packet.sport, 1)
    after += payload
    pseudo = b"" if packet.proto == 1 else ends + struct.pack("!HH", packet.proto, len(before + after) + 2)
    return before + (_checksum(pseudo + before + after) or 0xFFFF).to_bytes(2) + after


def tagging_mac(tag):
    """The source that stands for an `ether` rule's tag, or for none."""
    return b"\x02\0" + tag.encode()[:4].ljust(4) if tag else b"\x02\0\0\0\xff\xff"


def frame(interface, ip, dst_mac=None, src_mac=tagging_mac(None)):  # noqa: B008
    tag = b"\x81\x00" + interface.vlan.to_bytes(2) if interface.vlan else b""
    return (dst_mac or interface.mac) + src_mac + tag + (b"\x86\xdd" if ip[0] >> 4 == 6 else b"\x08\x00") + ip


def is_forwardable(network, packet):
    """Whether the packet gets past the checks that come before and between the rules."""
    src, dst = address(packet.family, packet.src), address(packet.family, packet.dst)
    if packet.proto == 58 and packet.icmp_type in (*range(130, 138), 143):
        return False
    return not any(
        each.is_multicast or each.is_link_local or any(each in prefix for prefix in _MARTIANS)
        for each in (src, dst)
    )


def way_out(network, family, dst, rtable=0):
    """The interface that a destination is routed to; None if it is the firewall's own or has no route."""
    dst = address(family, dst)
    broadcasts = (each.network_address for each in network.addresses_of("self", "broadcast"))
    if network.owner(dst) or dst.is_loopback or dst.is_multicast or dst in broadcasts:
        return None
    route = network.route(dst, rtable)
    return route.interface if route and route.interface.port is not None else None


class Journey(NamedTuple):
    inbound: Outcome
    outbound: Outcome | None = None
    leaves_by: Interface | None = None

    @property
    def outcomes(self):
        return [each for each in self[:2] if each]

    @property
    def forwarded(self):
        return bool(self.outbound and self.outbound.passes)


def with_tos(packet, policy):
    return packet._replace(tos=policy.tos & 0xFC | packet.tos & 3) if Flag.SET_TOS in policy.flags else packet


def journey(configuration, packet, hooks=None, skip_steps=True):
    def one_pass(packet):
        packet = with_tos(packet, scrub(configuration, packet)[1])
        return evaluate(configuration, packet, hooks, skip_steps=skip_steps)

    inbound = one_pass(packet)
    interface = inbound.passes and way_out(
        configuration.network, packet.family, inbound.packet.dst, inbound.rtable
    )
    if not interface:
        return Journey(inbound)
    onward = with_tos(inbound.packet, inbound.policy)
    outbound = one_pass(
        onward._replace(direction=Direction.OUT, interface=interface.id, tag=inbound.policy.tag)
    )
    return Journey(inbound, outbound, interface)


def below_a_quick_anchor(outcome):
    """Whether a pass or block rule matched in an anchor inside a `quick` one."""
    quick = [ref.rule.anchor for ref in outcome.trail if ref.rule.anchor and ref.rule.quick]
    return any(
        ref.path.startswith(call.path + "/") and ref.path.count("/") > call.path.count("/") + call.wildcard
        for ref in outcome.trail
        if ref.rule.action.value in ("pass", "block")
        for call in quick
    )


def needs_judgement(outcome):
    """Whether the packet passes in a way that only the controller can set up."""
    rule, state = outcome.rule.rule, outcome.creates_state and outcome.rule.rule.state
    pools = [outcome.nat and outcome.nat.rule.nat, outcome.rdr and outcome.rdr.rule.rdr]
    return outcome.passes and bool(
        effects.steers(rule)
        or (state and (state.source_track or state.max_src_states or state.max_src_conn))
        or (state and state.kind.name == "SYNPROXY" and outcome.packet.proto == 6)
        or any(pool and (pool.sticky or pool.type is PoolType.LEAST_STATES) for pool in pools)
        or (outcome.rdr and outcome.packet.direction is Direction.OUT)
    )


def has_cause_to_punt(outcome):
    """A `match` rule that only scrubs, tags or sets options is no cause."""
    rules = [ref.rule for ref in outcome.trail]
    return (
        needs_judgement(outcome)
        or below_a_quick_anchor(outcome)
        or any(
            rule.nat
            or rule.rdr
            or rule.action.value.startswith("no ")
            or rule.once
            or rule.probability
            or rule.max_pkt_rate
            or (rule.action.value == "match" and (rule.quick or rule.log))
            for rule in rules
        )
    )
