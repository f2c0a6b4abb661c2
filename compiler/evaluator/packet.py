"""What goes into one pass of the rules, and what comes out."""

from typing import NamedTuple

from p4pf.compiler.evaluator.flow import Flow
from p4pf.compiler.evaluator.registry import RuleRef
from p4pf.compiler.protocols import ICMP_OF, ICMP_REQUESTS
from p4pf.compiler.rules import Direction
from p4pf.p4src.generated.layout import IFACE_NONE, FlowKind, Policy

ECN_BITS = 0x03
"""The part of the TOS byte that `tos` does not look at."""


class Descriptor(NamedTuple):
    """A packet as the rules see it. Interfaces are ids. An IPv4 address is a number below 2**32."""

    direction: Direction
    interface: int
    family: int
    proto: int
    src: int
    dst: int
    sport: int = 0
    dport: int = 0
    tcp_flags: int = 0
    icmp_type: int = 0
    icmp_code: int = 0
    tos: int = 0
    kind: int = FlowKind.PLAIN
    received_on: int = IFACE_NONE
    tag: int = 0

    @property
    def flow(self) -> Flow:
        _, _, family, proto, src, dst, sport, dport = self[:8]
        return Flow(family, proto, src, sport, dst, dport, self.kind == FlowKind.ANSWER)

    @property
    def is_request(self) -> bool:
        return self.proto == ICMP_OF[self.family] and self.icmp_type in ICMP_REQUESTS[self.family]

    def leaving(self, interface: int, flow: Flow, tag: int = 0) -> "Descriptor":
        """For the outbound pass."""
        family, proto, src, sport, dst, dport, _ = flow
        return Descriptor(Direction.OUT, interface, family, proto, src, dst, sport, dport, *self[8:-1], tag)


class Logged(NamedTuple):
    """A rule that logs, and the packet as translated by then."""

    rule: RuleRef
    anchor: RuleRef | None
    packet: Descriptor


class Outcome(NamedTuple):
    rule: RuleRef
    """The deciding rule. Its `route`, `divert`, `state` and `block_return` are the ones in effect."""
    anchor: RuleRef | None
    """The innermost anchor rule that led to it."""
    policy: Policy
    """Never has EVALUATE, TRANSLATES or an interface."""
    packet: Descriptor
    """As it leaves this pass: translated only if it passes with state."""
    passes: bool
    creates_state: bool = False
    managed: bool = False
    """It passes in a way that `policy` alone does not describe."""
    failed: bool = False
    """A pool had nothing to give, so `rule`, which asked, drops the packet."""
    matches: tuple[RuleRef, ...] = ()
    """The classic translation rule, then the match rules, that applied."""
    nat: RuleRef | None = None
    """The last rule to translate the source of `packet`."""
    rdr: RuleRef | None = None
    logs: tuple[Logged, ...] = ()
    once: tuple[RuleRef, ...] = ()
    """`once` rules that this packet used up."""
    trail: tuple[RuleRef, ...] = ()
    """Every rule that matched, anchor rules included, in order."""
    visited: int = 0
    rtable: int = 0
