"""The Internet checksum (RFC 1071), and its incremental update (RFC 1624).

2**16 is 1 modulo 0xFFFF, so the ones' complement sum of bytes is their value as one integer, modulo 0xFFFF.
"""


def total(data: bytes | bytearray) -> int:
    """The ones' complement sum, with both zeros as 0. Data with a right checksum in it totals 0."""
    return (int.from_bytes(data) << 8 * (len(data) & 1)) % 0xFFFF


def checksum(data: bytes | bytearray, pseudo: int = 0) -> int:
    """What belongs in the checksum field, which is zero in `data`. `pseudo` is the pseudo header's sum."""
    summed = (total(data) + pseudo) % 0xFFFF
    # Only a sum of nothing but zeros is +0, whose complement is 0xFFFF.
    return -summed % 0xFFFF if summed or pseudo or any(data) else 0xFFFF


def adjust(field: int, old: int, new: int) -> int:
    """The checksum after a value, of any whole number of aligned 16-bit words, went from `old` to `new`."""
    return field if old == new else (field + old - new) % 0xFFFF
