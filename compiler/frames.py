"""What an `ether` rule asks of a frame's own header."""

from p4pf.compiler.addresses import Family
from p4pf.compiler.frozen import frozen

MAC_BITS = 48
WHOLE_MAC = (1 << MAC_BITS) - 1
ETHER_TYPES = {Family.INET: 0x0800, Family.INET6: 0x86DD}


@frozen()
class MacMatch:
    """As written: `value` may have bits outside the mask."""

    value: int
    mask: int = WHOLE_MAC
    negated: bool = False

    def matches(self, mac: int) -> bool:
        return bool((mac ^ self.value) & self.mask) == self.negated


@frozen()
class EtherMatch:
    """None matches anything."""

    type: int | None = None
    src: MacMatch | None = None
    dst: MacMatch | None = None
