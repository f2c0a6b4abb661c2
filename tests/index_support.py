"""Flows that the index puts where a test wants them, given a secret that hides nothing."""

from p4pf.controller.state.keys import from_key, key_of

SECRET = 1 << 256 | 1  # the hash's first step then adds a key's first bits to its last 64
ROOM = 16  # keys in a bucket
_WORD = 1 << 64
_UNMIX = pow(0x9E3779B97F4A7C15, -1, _WORD)


def placed(flow, bucket, mark):
    """`flow`, an IPv6 one, with the end of its destination and its port chosen for that bucket and mark."""
    mixed = (bucket << 45 | mark << 1) * _UNMIX % _WORD
    key = key_of(flow)
    return from_key(key // _WORD * _WORD | ((mixed ^ mixed >> 32) - (key >> 256)) % _WORD)
