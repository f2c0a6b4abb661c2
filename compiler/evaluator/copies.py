"""Where `dup-to` sends its copies."""

from p4pf.compiler.addresses import Dynamic, Prefix
from p4pf.compiler.evaluator.address_sets import dynamic_prefixes
from p4pf.compiler.network import Network
from p4pf.compiler.rules import PoolAddress, Rule
from p4pf.compiler.topology import Hop
from p4pf.p4src.generated.layout import IFACE_NONE, IFACE_SELF


def copy_target(rule: Rule) -> PoolAddress | None:
    """None unless the rule's route is to one address, or to an interface's peer."""
    pool = rule.route.pool if rule.route else None
    if pool is None or len(pool.addresses) != 1:
        return None
    address = pool.addresses[0].address
    if isinstance(address, Prefix):
        return pool.addresses[0] if pool.type is None or address.value == address.last else None
    return pool.addresses[0] if isinstance(address, Dynamic) and "peer" in address.modifiers else None


def copy_hop(network: Network, rule: Rule, family: int) -> Hop | None:
    """The neighbor that gets a copy, if it has a route. No outbound rule sees the copy."""
    target = copy_target(rule)
    if target is None:
        return None
    found = (
        dynamic_prefixes(network, target.address) if isinstance(target.address, Dynamic) else [target.address]
    )
    address = next((each.value for each in found if isinstance(each, Prefix) and each.family == family), None)
    named = network.interface(target.interface or "")
    if address is None or (target.interface and named is None):
        return None
    iface, gateway = network.exit(family, address, named.id if named else IFACE_NONE)
    return None if iface in (IFACE_NONE, IFACE_SELF) else Hop(iface, family, gateway or address)
