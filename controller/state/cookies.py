"""`set syncookies`: answer a SYN without keeping anything, and recognize the ACK that follows."""

from __future__ import annotations

import hashlib
import hmac
import random

from p4pf.compiler.evaluator.flow import Flow
from p4pf.compiler.rules import Options, Syncookies
from p4pf.controller.state.keys import key_of
from p4pf.p4src.generated.layout import KEY_BYTES

# A cookie is 29 bits of a keyed hash, and 3 that pick the client's MSS from this list.
MSS_CHOICES = (216, 536, 1200, 1360, 1400, 1440, 1452, 1460)
# A cookie holds for the period it was made in and the next.
PERIOD = 15


class Cookies:
    def __init__(self, entropy: random.Random) -> None:
        self._secret = entropy.randbytes(32)
        self._last_sent = -float("inf")
        self.active = False

    def follow(self, options: Options, half_open: int) -> bool:
        """Switch on or off with the share of half-open states. True if that finds a new flood."""
        was, limit = self.active, options.limits["states"]
        if options.syncookies is not Syncookies.ADAPTIVE:
            self.active = options.syncookies is Syncookies.ALWAYS
            return False
        if was:
            self.active = half_open * 100 >= limit * options.syncookies_end
        else:
            self.active = half_open * 100 > limit * options.syncookies_start
        return self.active and not was

    def expected(self, now: float) -> bool:
        """Whether an ACK with no state could hold a cookie."""
        return self.active or now - self._last_sent < 2 * PERIOD

    def make(self, flow: Flow, client_seq: int, mss: int, now: float) -> tuple[int, int]:
        """Our initial sequence number, and the MSS that it stands for."""
        self._last_sent = now
        choice = max(0, sum(size <= mss for size in MSS_CHOICES) - 1)
        return self._cookie(flow, client_seq, choice, int(now // PERIOD)), MSS_CHOICES[choice]

    def check(self, flow: Flow, client_seq: int, cookie: int, now: float) -> int | None:
        """The client's MSS, if the cookie is ours."""
        for period in (int(now // PERIOD), int(now // PERIOD) - 1):
            wanted = self._cookie(flow, client_seq, cookie & 7, period)
            if hmac.compare_digest(wanted.to_bytes(4), cookie.to_bytes(4)):
                return MSS_CHOICES[cookie & 7]
        return None

    def _cookie(self, flow: Flow, client_seq: int, choice: int, period: int) -> int:
        message = (
            key_of(flow).to_bytes(KEY_BYTES)
            + client_seq.to_bytes(4)
            + bytes([choice])
            + period.to_bytes(8, signed=True)
        )
        return (
            int.from_bytes(hashlib.blake2s(message, key=self._secret, digest_size=4).digest()) & ~7 | choice
        )
