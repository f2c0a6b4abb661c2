"""The sessions that a change of network leaves with an address that their packets may no longer carry."""

from __future__ import annotations

from collections.abc import Callable

from p4pf.compiler.evaluator import Configuration, Descriptor
from p4pf.compiler.evaluator.flow import Leg, Steer
from p4pf.compiler.evaluator.hooks import FirstChoice
from p4pf.compiler.evaluator.walk import evaluate
from p4pf.compiler.network import Network
from p4pf.compiler.protocols import SYN
from p4pf.compiler.rules import Direction
from p4pf.compiler.topology import Topology, to_address
from p4pf.controller.state.keys import from_key, is_hosted
from p4pf.p4src.generated.layout import IFACE_NONE, Policy, Record


def stranded_between(before: Network, after: Network) -> Callable[[Leg], bool] | None:
    """Tells the sessions that use an address which the firewall has lost, and those whose NAT address was
    that of an interface they may leave by, and no longer is. None if there can be neither."""
    old, new = Topology(before), Topology(after)
    lost = {hop[1:] for hop in old.own} - {hop[1:] for hop in new.own}
    if not lost and old.own <= new.own and _paths(before) == _paths(after):
        return None

    def stranded(leg: Leg) -> bool:
        family = leg.after.family
        if any(
            (flow.family, end) in lost for flow in (leg.before, leg.after) for end in (flow.src, flow.dst)
        ):
            return True
        if leg.after.src == leg.before.src:
            return False
        was, now = (_ways_out(each, family, leg.route()) for each in (before, after))
        held, holds = (
            any((way, family, leg.after.src) in each.own for way in ways)
            for each, ways in ((old, was), (new, now))
        )
        return held and not holds and IFACE_NONE not in now

    return stranded


def missed_translation(before: Network, config: Configuration, since: int) -> Callable[[Record], bool] | None:
    """Linux routes by a new network a moment before the rules know of it. This tells the sessions that have
    left untranslated from `since` on, and would now be translated. None if there can be none."""
    if not config.network.per_link or _named(before) == _named(config.network):
        return None

    def missed(record: Record) -> bool:
        if record.created < since or record.forward_onward or not is_hosted(record.forward_key):
            return False
        flow, state = from_key(record.forward_key), Policy.unpack(record.far)
        family, proto, src, sport, dst, dport, _ = flow
        first = Descriptor(
            Direction.OUT, state.iface, family, proto, src, dst, sport, dport, SYN, tag=state.tag
        )
        first = first._replace(icmp_type=dport if flow.is_icmp else 0)
        return evaluate(config, first, FirstChoice(config)).packet.src != src

    return missed


def _named(network: Network) -> object:
    return [(each.addresses, each.groups) for each in network.interfaces if each.addresses]


def _paths(network: Network) -> object:
    routes = (*network.routes, *network.other_routes)
    return network.links.keys(), {(route.rtable, route.prefix): route.names for route in routes}


def _ways_out(network: Network, family: int, steer: Steer) -> list[int]:
    route = None if steer.via else network.route(to_address(family, steer.address), steer.rtable)
    others = map(network.interface, route.others if route else ())
    return [network.exit(family, *steer).interface, *(each.id for each in others if each)]
