"""Where a set of packets is bound: by the routing tables, unless a rule or a bridge has taken the choice."""

from collections.abc import Iterator

from p4pf.compiler import topology
from p4pf.compiler.analysis.symbolic.cases import Cases, Packets
from p4pf.compiler.analysis.symbolic.model import Model
from p4pf.compiler.analysis.symbolic.space import Value
from p4pf.compiler.network import LOCAL, NO_ROUTE


class Routes:
    def __init__(self, model: Model) -> None:
        self._model, self._space = model, model.space
        self.steered = model.space.none
        """Where a rule has taken the choice of the way out from the destination."""
        self.tables: Cases[int] = Cases()
        """For those that `rtable` takes out of table 0."""
        self._target: Cases[Value] = Cases()
        self._via: Cases[Value | None] = model.space.whole(None)

    @property
    def looked_up(self) -> Packets:
        return self._via.sets.get(None, self._space.none)

    def steer(self, packets: Packets, target: Cases[Value], via: Value | None) -> None:
        self.steered |= packets
        self._target = self._target.replace(packets, target)
        self._via = self._via.put(packets, via)

    def bridge(self, packets: Packets, bridges: Cases[Value]) -> None:
        for bridge, own in bridges.only(packets).sets.items():
            self._via = self._via.put(own, bridge)

    def follow_destination(self, dst: Cases[Value]) -> None:
        """In another table than 0, a next hop that is the packet's own destination changes with that."""
        steered = self.steered & self._space.union(self.tables.sets.values()) & self.looked_up
        if steered.satisfiable():
            self.steered &= ~steered | self._space.disagreement(self._target.only(steered), dst, True)

    def targets(self, dst: Cases[Value]) -> Cases[Value]:
        return dst.replace(self.steered, self._target)

    def without_table(self) -> Packets:
        model, space = self._model, self._space
        if model.world.network:
            return space.union(own & space.unknown("no table", n) for n, own in self.tables.sets.items())
        return space.union(own for n, own in self.tables.sets.items() if n not in model.network.rtables)

    def find(self, dst: Cases[Value]) -> tuple[Cases[Value], Cases[Value]]:
        """As `lookup`, for wherever the packets are bound now."""
        targets, rest = self.targets(dst), self.looked_up
        interface, hops = self.lookup(targets.only(rest))
        for table, packets in self.tables.only(rest).sets.items():
            ways, gateways = self.lookup(targets.only(packets), table)
            interface, hops = interface.replace(packets, ways), hops.replace(packets, gateways)
        for via, packets in self._via.sets.items():
            if via is not None:
                interface, hops = interface.put(packets, via), hops.replace(packets, targets)
        return interface, hops

    def lookup(self, addresses: Cases[Value], table: int = 0) -> tuple[Cases[Value], Cases[Value]]:
        """The interface and the next hop that the routes give."""
        if self._model.world.network:
            # Whatever the routes are, one address has one next hop, so it can stand for it.
            return Cases(self._any_routes(addresses, table)), addresses
        space, hops, interfaces = self._space, addresses, []
        for way, spans in self._model.exits_of(table).items():
            packets = space.test(addresses, spans)
            interfaces.append((space.constant(8, way.interface), packets))
            if way.gateway is not None:
                hops = hops.put(packets, space.constant(space.family.bits, way.gateway))
        return Cases(interfaces), hops

    def _any_routes(self, addresses: Cases[Value], table: int) -> Iterator[tuple[Value, Packets]]:
        space = self._space
        links = [each.id for each in self._model.network.interfaces if each.carries]
        for address, packets in addresses.sets.items():
            # The diagrams are far smaller with `exit`, whose variables come first.
            usual = address is space.dst and not table
            way = space.exit if usual else space.chosen(("route", address, table), "route", 8)
            if table:
                missing = space.unknown("no table", table)
                yield space.constant(8, NO_ROUTE.interface), packets & missing
                packets &= ~missing
            local = space.within(address, topology.ALWAYS_LOCAL[space.family])
            local |= space.among(way, LOCAL.interface)
            yield space.constant(8, LOCAL.interface), packets & local
            yield space.constant(8, NO_ROUTE.interface), packets & ~local & ~space.among(way, *links)
            yield from (
                (space.constant(8, link), packets & ~local & space.among(way, link)) for link in links
            )
