"""The highest rate that loses nothing, found as in RFC 2544: up after a clean trial, down after a loss."""

import math
from collections.abc import Callable

_FIRST_STRIDE = 1.08


def highest_passing(
    passes: Callable[[float], bool], guess: float, resolution: float = 0.025, trials: int = 9
) -> float:
    """Returns a rate at which a trial passed, or 0 if none did.

    It strides away from `guess`, further each time, until it has a pass and a failure, then halves the gap.
    """
    low, high, rate = 0.0, math.inf, guess
    stride = max(_FIRST_STRIDE, (1 + resolution) ** 2)
    for _ in range(trials):
        if passes(rate):
            low = rate
        else:
            high = rate
        if low and high < math.inf:
            if high / low <= 1 + resolution + 1e-9:
                break
            rate = math.sqrt(low * high)
        else:
            rate = low * stride if low else high / stride
            stride = min(stride**2, 2.0)
    return low
