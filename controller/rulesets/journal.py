"""What the switch can't give back, kept on disk: rules, anchors, tables and counter ids.

Each line is a CRC-32 and a JSON record. The first is a header and the second holds everything; each
later one holds one change, so a small change beside a big table costs a short line. A torn last line is
a change that never reached the switch. When the changes outgrow the rest, the file is replaced atomically.
"""

from __future__ import annotations

import contextlib
import json
import os
import stat
import tempfile
import zlib
from pathlib import Path
from typing import NamedTuple

from p4pf.compiler.diagnostics import ConfigError
from p4pf.controller.errors import ControllerError
from p4pf.controller.rulesets.live import Live
from p4pf.controller.rulesets.records import Delta, Replay, Version, difference

VERSION = 2
_SLACK_BYTES = 1 << 20


class JournalError(ControllerError):
    """The journal can't be written, or can't be trusted."""


class Saved(NamedTuple):
    instance: int
    """Of the pipeline that these rules were written to."""
    live: Live
    complete: bool
    """False if later changes are known to be missing."""

    def of(self, instance: int) -> bool:
        """Whether it tells all that this installation of the pipeline was given."""
        return self.complete and self.instance == instance


class Journal:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._written: Version | None = None  # None until we have written the file
        self._instance = self._first = self._size = 0

    def read(self) -> Saved | None:
        """None if there is no journal."""
        try:
            with open(os.open(self.path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
                status = os.fstat(file.fileno())
                if (
                    status.st_uid != os.geteuid()
                    or status.st_mode & 0o022
                    or not stat.S_ISREG(status.st_mode)
                ):
                    raise JournalError(f"the journal {self.path} could have been written by another user")
                first, *lines, _torn = file.read().split(b"\n")
            return self._replay(_parse(first), lines)
        except FileNotFoundError:
            return None
        except OSError as error:
            raise JournalError(f"cannot read the journal {self.path}: {error.strerror}") from None
        except (LookupError, TypeError, ValueError, ConfigError):
            raise JournalError(f"the journal {self.path} is damaged") from None

    def _replay(self, header: Delta, lines: list[bytes]) -> Saved:
        if header["version"] not in (1, VERSION):
            raise JournalError(f"the journal {self.path} has version {header['version']}, not {VERSION}")
        replay = Replay()
        for line in lines:
            try:
                record = _parse(line)
            except ValueError:
                return Saved(header["instance"], replay.result(), complete=False)
            replay.add(record)
        return Saved(header["instance"], replay.result(), complete=True)

    def write(self, version: Version, instance: int) -> None:
        """Return once the disk holds `version`. After a failure, it holds what it did before."""
        old = self._written if instance == self._instance else None
        try:
            if old is None or not (self._compacted(version) or self._append(old, version)):
                self._rewrite(version, instance)
        except OSError as error:
            raise JournalError(f"cannot write the journal {self.path}: {error.strerror}") from None
        self._written = version

    def _compacted(self, version: Version) -> bool:
        """A disk with no room for a second copy may still take a line."""
        if self._size > 2 * self._first + _SLACK_BYTES:
            with contextlib.suppress(OSError):
                self._rewrite(version, self._instance)
                return True
        return False

    def _append(self, old: Version, new: Version) -> bool:
        """False if the file is no longer the one that we wrote."""
        try:
            descriptor = os.open(self.path, os.O_WRONLY | os.O_APPEND | os.O_NOFOLLOW | os.O_NONBLOCK)
        except FileNotFoundError:
            return False
        try:
            if os.fstat(descriptor).st_size != self._size:
                return False
            if record := difference(old, new):
                self._size += _write(descriptor, _line(record), self._size)
        finally:
            os.close(descriptor)
        return True

    def _rewrite(self, version: Version, instance: int) -> None:
        prefix = f".{self.path.name}.new-"
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        for left in self.path.parent.iterdir():
            if left.name.startswith(prefix) and left.lstat().st_uid == os.geteuid():
                left.unlink()  # by a crash or a full disk
        descriptor, name = tempfile.mkstemp(prefix=prefix, dir=self.path.parent)
        try:
            # The header by itself, so that a full disk is found before the costly part.
            size = _write(descriptor, _line({"version": VERSION, "instance": instance}), 0, sync=False)
            size += _write(descriptor, _line(difference(None, version)), 0)
        finally:
            os.close(descriptor)
        os.replace(name, self.path)
        self._written, self._instance, self._first, self._size = version, instance, size, size
        # Otherwise a loss of power could bring back the old file, without the lines added to this one.
        folder = os.open(self.path.parent, os.O_RDONLY | os.O_DIRECTORY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def _write(descriptor: int, data: bytes, fallback_size: int, sync: bool = True) -> int:
    """Write it all, or else cut the file back, which leaves no half line and gives the room back."""
    left = memoryview(data)
    try:
        while left:
            left = left[os.write(descriptor, left) :]
        if sync:
            os.fdatasync(descriptor)
    except OSError:
        os.ftruncate(descriptor, fallback_size)
        raise
    return len(data)


def _line(record: Delta) -> bytes:
    text = json.dumps(record, separators=(",", ":")).encode()
    return b"%08x %s\n" % (zlib.crc32(text), text)


def _parse(line: bytes) -> Delta:
    if int(line[:8], 16) != zlib.crc32(line[9:]):
        raise ValueError("wrong checksum")
    return dict(json.loads(line[9:]))
