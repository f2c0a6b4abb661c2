"""The journal's bytes: checksummed lines, and the file that is to take the journal's place."""

from __future__ import annotations

import contextlib
import json
import os
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from p4pf.controller.rulesets.codec import pieces_of

_BATCH_BYTES = 1 << 20


def line_of(record: Any) -> list[bytes]:
    """In pieces, so that a long line is never copied."""
    pieces, checksum = pieces_of(record), 0
    for piece in pieces:
        checksum = zlib.crc32(piece, checksum)
    return [b"%08x " % checksum, *pieces, b"\n"]


def parse_line(line: bytes) -> dict[str, Any]:
    if int(line[:8], 16) != zlib.crc32(memoryview(line)[9:]):
        raise ValueError("wrong checksum")
    return dict(json.loads(line[9:]))


def append(descriptor: int, pieces: Iterable[bytes], size: int, sync: bool = True) -> int:
    """Returns the new size. A failure cuts the file back to `size`, so that it leaves no half line."""
    end = size
    try:
        for batch in _batches(pieces):
            left = memoryview(batch)
            while left:
                left = left[os.write(descriptor, left) :]
            end += len(batch)
        if sync:
            os.fdatasync(descriptor)
    except OSError:
        os.ftruncate(descriptor, size)
        raise
    return end


def _batches(pieces: Iterable[bytes]) -> Iterator[bytearray]:
    batch = bytearray()
    for piece in pieces:
        batch += piece
        if len(batch) >= _BATCH_BYTES:
            yield batch
            batch = bytearray()
    yield batch


class Successor:
    """A new file beside the journal. `close` removes it, unless it has taken the journal's place."""

    def __init__(self, path: Path) -> None:
        prefix = f".{path.name}.new-"
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        for left in path.parent.iterdir():
            if left.name.startswith(prefix) and left.lstat().st_uid == os.geteuid():
                left.unlink()  # by a crash
        self.size = 0
        self._path = path
        self._descriptor, self._name = tempfile.mkstemp(prefix=prefix, dir=path.parent)

    def add(self, pieces: Iterable[bytes], sync: bool = True) -> None:
        self.size = append(self._descriptor, pieces, self.size, sync)

    def take_over(self) -> None:
        """`sync_folder` must follow."""
        os.replace(self._name, self._path)

    def sync_folder(self) -> None:
        """Otherwise a loss of power could bring back the old file, without the lines added to this one."""
        folder = os.open(self._path.parent, os.O_RDONLY | os.O_DIRECTORY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)

    def close(self) -> None:
        with contextlib.suppress(OSError):
            os.unlink(self._name)
        os.close(self._descriptor)
