"""Addresses as the pipeline holds them: IPv4 in the top 32 of 128 bits."""


def align(family: int, address: int) -> int:
    return address << 96 if family == 4 else address


def unalign(family: int, word: int) -> int:
    return word >> 96 if family == 4 else word
