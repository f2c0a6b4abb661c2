"""The log file: one capture that outlasts restarts and rotation."""

from __future__ import annotations

import contextlib
import os
import stat
from pathlib import Path

from p4pf.controller.errors import ControllerError
from p4pf.controller.net.pflog import FILE_HEADER, RECORD_HEADER
from p4pf.controller.net.settings import MAX_SNAPLEN


class LogFile:
    """Every method may block on the disk, and raises ControllerError with the cause."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._descriptor: int | None = None

    def open(self) -> int:
        self.close()
        try:
            flags = os.O_RDWR | os.O_APPEND | os.O_CREAT | os.O_NONBLOCK
            self._descriptor = descriptor = os.open(self.path, flags, 0o600)
            os.ftruncate(descriptor, self._sound_length(descriptor))
        except (OSError, ValueError) as error:
            self.close()
            raise self._failure(error) from None
        self.append(b"")
        return descriptor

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
        return self.open()

    def _failure(self, error: Exception) -> ControllerError:
        return ControllerError(f"log file {self.path}: {getattr(error, 'strerror', None) or error}")

    @staticmethod
    def _sound_length(descriptor: int) -> int:
        """The length without a last record that a crash cut short."""
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode):
            raise ValueError("not a regular file; for a stream, use `p4pf log`")
        with open(descriptor, "rb", closefd=False) as file:
            if file.read(len(FILE_HEADER)) not in (b"", FILE_HEADER):
                raise ValueError("it holds something other than a p4pf log; move it away")
            end = file.tell()
            while len(header := file.read(RECORD_HEADER.size)) == RECORD_HEADER.size:
                kept = RECORD_HEADER.unpack(header)[2]
                if not 0 < kept <= 2 * MAX_SNAPLEN:
                    raise ValueError(f"it is damaged at byte {end}; move it away")
                if file.seek(kept, os.SEEK_CUR) > status.st_size:
                    break
                end += RECORD_HEADER.size + kept
        return end
