"""Tells on standard error how far the captures have been read."""

from __future__ import annotations

import sys
import time
from collections.abc import Sequence

from p4pf.replay.capture import Capture

TERMINAL_SECONDS = 0.25
LOG_SECONDS = 10.0
_ERASE = "\r\x1b[K"


class Progress:
    """A terminal gets one line that is rewritten, and anything else a new line now and then."""

    def __init__(self) -> None:
        self._terminal = sys.stderr.isatty()
        self._pause = TERMINAL_SECONDS if self._terminal else LOG_SECONDS
        self._due = time.monotonic() + self._pause
        self._shown = False

    def __call__(self, captures: Sequence[Capture]) -> None:
        if (now := time.monotonic()) < self._due:
            return
        self._due, self._shown = now + self._pause, True
        read = sum(capture.position for capture in captures)
        line = f"read {sum(capture.frames for capture in captures):,} frames, {read / 1e6:,.1f} MB"
        sizes = [capture.size for capture in captures]
        if None not in sizes and (size := sum(filter(None, sizes))):
            line += f" ({min(read / size, 1):.0%})"
        sys.stderr.write(f"{_ERASE}{line}" if self._terminal else f"{line}\n")
        sys.stderr.flush()

    def close(self) -> None:
        if self._terminal and self._shown:
            sys.stderr.write(_ERASE)
            sys.stderr.flush()
