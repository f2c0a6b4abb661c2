"""The log file: one capture that outlasts restarts and rotation."""

from __future__ import annotations

import contextlib
import itertools
import logging
import os
import re
import stat
from pathlib import Path

from p4pf.controller.errors import ControllerError
from p4pf.controller.net.pflog import FILE_HEADER, RECORD_HEADER
from p4pf.controller.net.settings import MAX_SNAPLEN

log = logging.getLogger(__name__)

_LONGEST_RECORD = RECORD_HEADER.size + 64 + MAX_SNAPLEN
# After pcap's 16 bytes, pflog's header has its own length, and 44 bytes on the ids of no user and no process.
_RECORD_START = re.compile(rb"(?=.{16}\x3d.{43}\xff{8})", re.DOTALL)
_TAIL_BYTES = 3 * _LONGEST_RECORD  # holds a whole record, between two that are cut


class LogFile:
    """Every method may block on the disk, and raises ControllerError with the cause."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._descriptor: int | None = None

    def close(self) -> None:
        if self._descriptor is not None:
            descriptor, self._descriptor = self._descriptor, None
            with contextlib.suppress(OSError):
                os.close(descriptor)

    def append(self, records: bytes) -> None:
        """Write all of them or none, since nothing after half a record could be read."""
        descriptor = self._current()
        size = os.fstat(descriptor).st_size
        data = memoryview(records if size else FILE_HEADER + records)
        try:
            while data:
                data = data[os.write(descriptor, data) :]
        except OSError as error:
            with contextlib.suppress(OSError):
                os.ftruncate(descriptor, size)
            raise self._failure(error) from None

    def _current(self) -> int:
        """The file that has our path now, which after a rotation is a new one."""
        with contextlib.suppress(OSError):
            if self._descriptor is not None and os.path.samestat(
                os.stat(self.path), os.fstat(self._descriptor)
            ):
                return self._descriptor
        try:
            descriptor = self._open()
            if (length := _sound_length(descriptor)) is None:
                self._set_aside()
                return self._open()
            os.ftruncate(descriptor, length)
        except (OSError, ValueError) as error:
            self.close()
            raise self._failure(error) from None
        return descriptor

    def _open(self) -> int:
        self.close()
        self._descriptor = os.open(self.path, os.O_RDWR | os.O_APPEND | os.O_CREAT | os.O_NONBLOCK, 0o600)
        return self._descriptor

    def _set_aside(self) -> None:
        file = self.path.resolve()
        names = (f"{file}.damaged.{number}" for number in itertools.count(1))
        kept = file.rename(next(name for name in names if not os.path.lexists(name)))
        log.warning("log file %s is damaged: it is now %s, and a new one begins", self.path, kept)

    def _failure(self, error: Exception) -> ControllerError:
        return ControllerError(f"log file {self.path}: {getattr(error, 'strerror', None) or error}")


def _sound_length(descriptor: int) -> int | None:
    """The length without a last record that a crash cut short, or None if the end is damaged."""
    status = os.fstat(descriptor)
    if not stat.S_ISREG(status.st_mode):
        raise ValueError("not a regular file; for a stream, use `p4pf log`")
    header = os.pread(descriptor, len(FILE_HEADER), 0)
    if header != FILE_HEADER:
        # A loss of power leaves zeros, or nothing, in place of what was written last.
        if not FILE_HEADER.startswith(header.rstrip(b"\0")):
            raise ValueError("it holds something other than a p4pf log; move it away")
        return None if header else 0
    first = max(len(FILE_HEADER), status.st_size - _TAIL_BYTES)
    tail = os.pread(descriptor, status.st_size - first, first)
    if first == len(FILE_HEADER):
        starts = [0]
    else:
        starts = [found.start() for found in _RECORD_START.finditer(tail) if found.start() < _LONGEST_RECORD]
    # A logged packet may look like a record, so try each start, and cut as little as any of them allows.
    seen: set[int] = set()
    ends = [end for start in starts if (end := _follow(tail, start, seen)) is not None]
    return first + max(ends) if ends else None


def _follow(tail: bytes, place: int, seen: set[int]) -> int | None:
    """Where the whole records from `place` on end. None if they lead to damage, or to a place in `seen`."""
    while place not in seen:
        seen.add(place)
        if len(tail) - place < RECORD_HEADER.size:
            return place
        size = RECORD_HEADER.size + int(RECORD_HEADER.unpack_from(tail, place)[2])
        if not RECORD_HEADER.size < size <= _LONGEST_RECORD:
            break
        if place + size > len(tail):
            return place
        if not _RECORD_START.match(tail, place):
            break
        place += size
    return None
