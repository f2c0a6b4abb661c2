"""Keeps Python itself from holding up packets and small changes while a large change is made."""

import contextlib
import gc
import itertools
import sys
from collections.abc import Iterator

_SWITCH_SECONDS = 0.0002  # the event loop waits so long for the interpreter after each system call
_MANY_OBJECTS = 50_000
_THAW_EVERY = 200
_freezes = itertools.count(1)


@contextlib.contextmanager
def short_pauses() -> Iterator[None]:
    """A search for cycles would visit every rule, for up to a second. Rules have none, so they are exempt.

    That also exempts what little else is garbage just then, until one search in many takes in everything.
    """
    interval, collecting = sys.getswitchinterval(), gc.isenabled()
    sys.setswitchinterval(_SWITCH_SECONDS)
    gc.disable()
    try:
        yield
    finally:
        if gc.get_count()[0] > _MANY_OBJECTS:
            if next(_freezes) % _THAW_EVERY == 0:
                gc.unfreeze()
                gc.collect()
            gc.freeze()
        sys.setswitchinterval(interval)
        if collecting:
            gc.enable()
