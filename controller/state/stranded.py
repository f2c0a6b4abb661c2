"""The sessions that a change of network leaves with an address that their packets may no longer carry."""

from __future__ import annotations

from collections.abc import Callable

from p4pf.compiler.evaluator.flow import Leg
from p4pf.compiler.network import Network
from p4pf.compiler.topology import Topology
from p4pf.p4src.generated.layout import IFACE_NONE


def stranded_between(before: Network, after: Network) -> Callable[[Leg], bool]:
    """Tells the sessions that use an address which the firewall has lost, and those whose NAT address was
    that of the interface they leave by, and no longer is."""
    old, new = Topology(before), Topology(after)
    lost = {hop[1:] for hop in old.own} - {hop[1:] for hop in new.own}

    def stranded(leg: Leg) -> bool:
        family = leg.before.family
        if any((family, end) in lost for flow in (leg.before, leg.after) for end in (flow.src, flow.dst)):
            return True
        if leg.after.src == leg.before.src:
            return False
        was, now = (each.exit(family, *leg.route()).interface for each in (before, after))
        held, holds = (was, family, leg.after.src) in old.own, (now, family, leg.after.src) in new.own
        return held and not holds and now != IFACE_NONE

    return stranded
