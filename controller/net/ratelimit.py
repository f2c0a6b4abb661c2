"""Rate limits on the switch's clock."""


class Bucket:
    """Allows `rate` events a second, and up to a second's worth at once."""

    def __init__(self, rate: float) -> None:
        self._rate = rate
        self._tokens = rate
        self._filled = 0.0

    def take(self, now: float) -> bool:
        if now > self._filled:
            self._tokens = min(self._rate, self._tokens + (now - self._filled) * self._rate)
            self._filled = now
        if self._tokens < 1:
            return False
        self._tokens -= 1
        return True
