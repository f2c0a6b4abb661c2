"""One line on a terminal that tells how a slow change is getting on."""

from __future__ import annotations

import contextlib
import io
import os
import threading
import time
from collections.abc import Iterator

PATIENCE = 1.0
"""Seconds before the line appears."""
_TICK = 0.2


class ProgressLine:
    """Shown while its `with` block lasts. Set `message` at any time."""

    def __init__(self, stream: io.TextIOBase, message: str) -> None:
        self.message = message
        self._stream = stream
        self._width = 0  # of what the terminal shows
        self._drawing = threading.Lock()
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._run, args=[time.monotonic()], daemon=True)

    def __enter__(self) -> ProgressLine:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._thread.join()
        self._draw("")

    @contextlib.contextmanager
    def aside(self) -> Iterator[None]:
        """For other output."""
        with self._drawing:
            self._draw("")
            yield

    def _run(self, began: float) -> None:
        pause = PATIENCE
        while not self._done.wait(pause):
            pause = _TICK
            with self._drawing:
                self._draw(f"p4pfctl: {time.monotonic() - began:.0f} s, {self.message}")

    def _draw(self, text: str) -> None:
        """With spaces and carriage returns, which any terminal knows. A line that wrapped would stay."""
        if not (text or self._width):
            return
        # A terminal that has gone is no reason to give up the change.
        with contextlib.suppress(OSError):
            room = (os.get_terminal_size(self._stream.fileno()).columns or 80) - 1
            text = "".join(each if " " <= each <= "~" else "?" for each in text[:room])
            self._stream.write(f"\r{text:{self._width}}" + "\r" * (not text))
            self._stream.flush()
            self._width = len(text)
