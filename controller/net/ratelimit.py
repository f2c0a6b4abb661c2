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


class SharedBucket:
    """A Bucket with a tenth more that only a sender's first event of a second may use, so that a flood
    from one sender leaves something for the others."""

    def __init__(self, rate: float) -> None:
        self._common, self._reserve = Bucket(rate), Bucket(rate // 10)
        self._second = 0
        self._served: set[int] = set()

    def take(self, now: float, sender: int) -> bool:
        if int(now) != self._second:
            self._second, self._served = int(now), set()
        allowed = self._common.take(now) or (sender not in self._served and self._reserve.take(now))
        if allowed:
            self._served.add(sender)
        return allowed
