"""Keeps the generator from running ahead of the controller.

The switch starts plain flows by itself, and the controller hears of them later. A short trial would
therefore measure how many can wait, rather than a rate that lasts.
"""

import contextlib
import ctypes
import mmap
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

STEP_SECONDS = 0.05
LEAD_STEPS = 6
"""The lead is what the controller learns of in this many steps, lately or on average."""
LEAST_LEAD = 400


@contextlib.contextmanager
def backpressure(known: Callable[[], int]) -> Iterator[int]:
    """Yields the generator's `permit`. `known` counts the sessions that the controller has learned of."""
    done, first = threading.Event(), known()
    with open(os.memfd_create("permit"), "r+b") as file, ThreadPoolExecutor(1) as pool:
        file.truncate(8)
        permit = ctypes.c_uint64.from_buffer(mmap.mmap(file.fileno(), 8))
        permit.value = LEAST_LEAD

        def follow() -> None:
            counts = [0]
            while not done.wait(STEP_SECONDS):
                counts.append(known() - first)
                recent = counts[-1] - counts[-LEAD_STEPS - 1 :][0]
                mean = counts[-1] * LEAD_STEPS // len(counts)
                permit.value = max(permit.value, counts[-1] + max(recent, mean) + LEAST_LEAD)

        following = pool.submit(follow)
        try:
            yield file.fileno()
        finally:
            done.set()
        following.result()
