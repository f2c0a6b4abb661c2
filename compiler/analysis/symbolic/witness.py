"""Choosing, from a set of packets, one that looks like everyday traffic."""

from collections.abc import Callable, Iterator, Sequence
from ipaddress import ip_address

from p4pf.compiler import protocols, topology
from p4pf.compiler.analysis import framing
from p4pf.compiler.analysis.probes import CLIENT_PORT, Framing, Probe, make_probe
from p4pf.compiler.analysis.symbolic import frames
from p4pf.compiler.analysis.symbolic.cases import Packets
from p4pf.compiler.analysis.symbolic.model import Model
from p4pf.compiler.analysis.symbolic.space import Point, Value
from p4pf.compiler.evaluator import Descriptor
from p4pf.compiler.network import LOCAL
from p4pf.compiler.protocols import ACK, SYN, UDP
from p4pf.compiler.rules import Direction
from p4pf.compiler.spans import points

_REMOTE = {4: int(ip_address("203.0.113.7")), 6: int(ip_address("2001:db8:ff::7"))}


class Witnesses:
    def __init__(self, model: Model) -> None:
        self._model, self._space = model, model.space
        self._preferences = [*self._kinds(), *self._ways(), *self._addresses(), *self._details()]

    def narrow(self, packets: Packets) -> Packets:
        """The set must be `possible`."""
        hoped = self._space.real(self._preferred(packets, Packets.satisfiable))
        return (
            hoped if hoped.satisfiable() else self._space.real(self._preferred(packets, self._space.possible))
        )

    def _preferred(self, packets: Packets, is_left: Callable[[Packets], bool]) -> Packets:
        for preferred in self._preferences:
            if (narrower := packets & preferred) != packets and is_left(narrower):
                packets = narrower
        return packets

    def _kinds(self) -> Iterator[Packets]:
        space = self._space
        yield from (~space.fragment, ~space.ip_options, ~space.own)
        yield space.tcp & space.among(space.flags, SYN)
        yield space.among(space.proto, UDP)
        yield space.icmp & space.among(space.icmp_type, protocols.ICMP_ECHO[space.family])
        yield from (space.tcp, space.icmp, ~space.among(space.proto, 0))

    def _ways(self) -> Iterator[Packets]:
        model, space = self._model, self._space
        if model.network.bridges or space.has_macs:
            yield from (~frames.turned_back(model), frames.natural(model))
        if space.has_macs:
            yield from (~space.from_group, ~space.to_group)
            yield space.among(space.src_mac, framing.STRANGER)
            yield space.among(space.next_mac, framing.UNLISTED_HOP)
            yield space.among(space.dst_mac, framing.OTHER_STRANGER)

    def _addresses(self) -> Iterator[Packets]:
        space, network = self._space, self._model.subject.network
        yield from (space.within(end, topology.UNICAST[space.family]) for end in (space.src, space.dst))
        yield from (
            ~space.within(end, topology.UNFORWARDABLE[space.family]) for end in (space.src, space.dst)
        )
        yield (
            ~space.within(space.src, topology.by_family(*network.addresses_of("self"))[space.family])
            ^ space.own
        )
        yield self._behind_arrival(space.src)
        yield ~space.within(space.dst, self._model.exits[LOCAL])
        yield ~self._behind_arrival(space.dst)
        known = [own.ip for host in network.hosts for own in host.addresses]
        known += [each.address for each in network.neighbors]
        hosts = points(int(each) for each in known if each.version == space.family)
        connected = (own.network for each in network.interfaces for own in each.addresses if each.carries)
        nearby = topology.by_family(*connected)[space.family]
        for end in (space.src, space.dst):
            yield from (
                space.among(end, _REMOTE[space.family]),
                space.within(end, hosts),
                space.within(end, nearby),
            )
            yield space.within(Value(end.bits[-8:]), ((2, 254),))

    def _behind_arrival(self, address: Value) -> Packets:
        space, exits, home = self._space, self._model.exits, frames.home(self._model)
        return space.union(
            space.test(home, points([way.interface])) & space.within(address, spans)
            for way, spans in exits.items()
        )

    def _details(self) -> Iterator[Packets]:
        space = self._space
        yield from (space.among(space.dscp, 0), space.among(space.icmp_code, 0))
        yield from (space.among(space.flags, ACK), space.among(space.sport, CLIENT_PORT))
        yield from (space.among(space.dport, 80), ~space.among(space.sport, 0))


def probe_at(point: Point, *models: Model) -> Probe:
    """The models share a space."""
    space = models[0].space
    fields = (space.proto, space.src, space.dst, space.sport, space.dport, space.flags)
    numbers = map(point.number, (*fields, space.icmp_type, space.icmp_code))
    packet = Descriptor(Direction.IN, point.number(space.arrival), space.family, *numbers)
    packet = packet._replace(tos=point.number(space.dscp) << 2)
    probe = make_probe(packet, point.holds(space.fragment), point.holds(space.ip_options))
    return probe._replace(frame=_framing(point, packet.interface, models))


def _framing(point: Point, arrival: int, models: Sequence[Model]) -> Framing:
    space, network = models[0].space, models[0].network
    bridging = (each for each in models if framing.bridge_of(each.network, arrival))
    crosses = next((point.holds(frames.crossing(each)) for each in bridging), None)
    members = (
        member
        for bridge, value in space.members.items()
        if (member := point.number(value)) != bridge
        if any(each.network.home(member) == bridge for each in models)
    )
    found = Framing(crosses=crosses, members=tuple(members))
    if not space.has_macs:
        return found
    src, dst, hop = map(point.number, (space.src_mac, space.dst_mac, space.next_mac))
    found = found._replace(next_mac=None if hop == framing.UNLISTED_HOP else hop)
    return found._replace(src_mac=src, dst_mac=dst) if network.by_id(arrival) else found
