"""Tells whoever waits for a slow change what it is doing."""

import asyncio
import contextlib
from collections.abc import Callable, Iterator

Progress = Callable[[str], None]
PROGRESS_SECONDS = 1.0


def silent(message: str) -> None:
    """The progress report of a change that nobody watches."""


@contextlib.contextmanager
def paced(progress: Progress) -> Iterator[Progress]:
    """Takes any number of messages, and each second passes on the latest, if it is news."""
    latest = passed = ""
    timer: asyncio.TimerHandle

    def note(message: str) -> None:
        nonlocal latest
        latest = message

    def tick() -> None:
        nonlocal timer, passed
        timer = loop.call_later(PROGRESS_SECONDS, tick)
        if latest != passed:
            progress(passed := latest)

    loop = asyncio.get_running_loop()
    timer = loop.call_later(PROGRESS_SECONDS, tick)
    try:
        yield note
    finally:
        timer.cancel()
