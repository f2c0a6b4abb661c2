"""The parameters of a rule that mean the same for every packet, worked out once."""

from p4pf.compiler.addresses import AddressRange, Endpoint, Family, Prefix
from p4pf.compiler.network import Network
from p4pf.compiler.rules import Dialect, InterfaceMatch, Rule
from p4pf.p4src.generated.layout import FlowKind

EVERY_INTERFACE = (1 << 256) - 1
EVERY_KIND = 0b1111
_LITERAL = (Prefix, AddressRange)


def interface_mask(network: Network, match: InterfaceMatch | None, *, with_members: bool = True) -> int:
    """A bit for each interface id that matches. A bridge stands for its members, since no frame is on it."""
    if match is None:
        return EVERY_INTERFACE
    if match.name == "any":
        members = tuple(each for each in network.interfaces if "lo" not in each.groups)
    else:
        members = network.members(match.name)
    if with_members:
        members += tuple(member for each in members for member in network.bridges.get(each.id, ()))
    mask = sum({1 << each.id for each in members})
    return mask ^ EVERY_INTERFACE if match.negated else mask


def family_of(rule: Rule) -> Family | None:
    for address in (rule.src.address, rule.dst.address):
        if isinstance(address, _LITERAL):
            return address.family
    return rule.family


def bounds(endpoint: Endpoint) -> tuple[int, int] | None:
    """The first and last address of a literal."""
    address = endpoint.address
    if isinstance(address, Prefix):
        return address.value, address.last
    return (address.first, address.last) if isinstance(address, AddressRange) else None


def kinds_of(rule: Rule, dialect: Dialect) -> int:
    """A bit for each `FlowKind` of packet that the rule can match."""
    kinds = 1 << FlowKind.FRAGMENT if rule.fragment else EVERY_KIND
    if rule.src.port or rule.dst.port or rule.icmp_type is not None or rule.user or rule.group:
        kinds &= ~(1 << FlowKind.FRAGMENT)
    if dialect is Dialect.MODERN and rule.state and not rule.state.sloppy:
        # A reply must not create the state that its query would have.
        kinds &= ~(1 << FlowKind.ANSWER)
    return kinds
