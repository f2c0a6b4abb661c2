"""The tuple that names one direction of a flow, and what becomes of it on its way through."""

from typing import NamedTuple

from p4pf.compiler.protocols import ICMP, ICMP6
from p4pf.p4src.generated.layout import IFACE_NONE


class Flow(NamedTuple):
    family: int
    proto: int
    src: int
    sport: int
    dst: int
    dport: int
    answer: bool = False  # of an ICMP query. It keeps a query from passing as the reply to another.

    @property
    def is_icmp(self) -> bool:
        return self.proto in (ICMP, ICMP6)

    def reverse(self) -> "Flow":
        family, proto, src, sport, dst, dport, answer = self
        return Flow(family, proto, dst, dport, src, sport, not answer and self.is_icmp)


class Steer(NamedTuple):
    """Where route-to or reply-to sends a packet: to an address, on a given interface or by the routes.

    Under `rtable` alone, the address is the packet's own destination.
    """

    address: int
    via: int = IFACE_NONE
    rtable: int = 0


class Leg(NamedTuple):
    """One direction of a session: its tuple on arrival, between the two passes, and on leaving."""

    before: Flow
    middle: Flow
    after: Flow
    steer: Steer | None = None

    @property
    def changes_family(self) -> bool:
        return self.before.family != self.after.family

    def route(self) -> Steer:
        return self.steer or Steer(self.after.dst)
