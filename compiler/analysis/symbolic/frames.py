"""The frames around a set of packets: what `framing` says of one."""

from p4pf.compiler.analysis import framing
from p4pf.compiler.analysis.symbolic.cases import Cases, Packets
from p4pf.compiler.analysis.symbolic.model import Model
from p4pf.compiler.analysis.symbolic.space import Value
from p4pf.compiler.frames import MAC_BITS
from p4pf.compiler.network import LOCAL
from p4pf.compiler.spans import points


def on_bridge(model: Model, bridge: int) -> Packets:
    return model.space.among(model.space.arrival, *(each.id for each in model.network.bridges[bridge]))


def crossing(model: Model) -> Packets:
    """Those that arrive on a member, and are not for the bridge's own MAC address."""
    space, network = model.space, model.network
    return space.union(
        on_bridge(model, each.id) & (space.crosses if framing.may_route(network, each) else space.all)
        for each in network.interfaces
        if each.members
    )


def home(model: Model) -> Cases[Value]:
    """The interface that each arrives on, with a bridge in place of its members."""
    space = model.space
    found = space.whole(space.arrival)
    for bridge in model.network.bridges:
        found = found.put(on_bridge(model, bridge), space.constant(8, bridge))
    return found


def turned_back(model: Model) -> Packets:
    """Those whose destination is behind the member that they arrive on."""
    space = model.space
    return space.union(
        space.among(space.arrival, each.id)
        & (space.among(space.member(bridge), each.id) if members[1:] else space.all)
        for bridge, members in model.network.bridges.items()
        for each in members
    )


def leaving_by(model: Model, interface: Cases[Value]) -> Cases[Value]:
    """With members in place of bridges."""
    space, network = model.space, model.network
    for bridge, members in network.bridges.items():
        rest = space.test(interface, points([bridge]))
        for each in members:
            named = rest & space.among(space.member(bridge), each.id)
            interface, rest = interface.put(named, space.constant(8, each.id)), rest & ~named
        for each in members:
            first = rest & ~space.among(space.arrival, each.id) if members[1:] else rest
            interface, rest = interface.put(first, space.constant(8, each.id)), rest & ~first
    return interface


def taken(model: Model) -> Packets:
    """Those whose interface takes a frame with such MAC addresses."""
    space, network = model.space, model.network
    refused, crosses = space.none, crossing(model)
    for link in network.links if space.has_macs else ():
        own, wrong = framing.own_mac(network, link), space.none
        member = framing.bridge_of(network, link) is not None
        if framing.is_only_mac(network, link):
            wrong = ~space.among(space.dst_mac, own) & (~crosses if member else ~space.to_group)
        if member:
            wrong |= space.among(space.src_mac, 0, own) | space.from_group
            wrong |= crosses & space.within(space.dst_mac, framing.RESERVED)
        refused |= wrong & space.among(space.arrival, link)
    return ~refused


def naturally_crossing(model: Model) -> Packets:
    space, network = model.space, model.network
    found = space.none
    for bridge in (each for each in network.interfaces if each.members):
        ways = (spans for way, spans in model.exits.items() if framing.stays_on_link(bridge, way))
        near = space.union(space.within(space.dst, spans) for spans in ways)
        found |= on_bridge(model, bridge.id) & (
            near | _for_many(model) & space.within(space.dst, model.exits[LOCAL])
        )
    return found


def natural(model: Model) -> Packets:
    """Those that are addressed as an honest sender would, to wherever else their destination may be."""
    space, network, crosses = model.space, model.network, crossing(model)
    found = crosses.equiv(naturally_crossing(model)) & ~(crosses & turned_back(model))
    if not space.has_macs:
        return found
    found &= space.own | space.to_group.equiv(_for_many(model)) & ~space.from_group
    for link in (each for each in network.links.values() if _is_known(model, each.id)):
        own = space.among(space.dst_mac, framing.own_mac(network, link.id))
        found &= ~space.among(space.arrival, link.id) | space.to_group | own ^ crosses
    return found


def macs_on_leaving(
    model: Model, interface: Cases[Value], hops: Cases[Value], bridged: Packets
) -> tuple[Cases[Value], Cases[Value]]:
    space, network = model.space, model.network
    src, dst = Cases[Value](), space.whole(space.next_mac)
    for link in network.links:
        own = space.constant(MAC_BITS, framing.own_mac(network, link))
        own = own if _is_known(model, link) else space.chosen(("mac", network.home(link)), "mac", MAC_BITS)
        src = src.put(space.test(interface, points([link])), own)
    for hop, mac in framing.neighbors(network).items() if not model.world.network else ():
        if hop.family == space.family:
            links = [hop.iface, *(each.id for each in network.bridges.get(hop.iface, ()))]
            there = space.test(interface, points(links)) & space.test(hops, points([hop.address]))
            dst = dst.put(there, space.constant(MAC_BITS, mac))
    return src.put(bridged, space.src_mac), dst.put(bridged, space.dst_mac)


def _is_known(model: Model, link: int) -> bool:
    found = model.network.by_id(model.network.home(link))
    return found is not None and found.mac_is_set


def _for_many(model: Model) -> Packets:
    return model.space.within(model.space.dst, framing.topology_of(model.network).crowds[model.space.family])
