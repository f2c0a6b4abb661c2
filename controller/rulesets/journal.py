"""What the switch can't give back, kept on disk: rules, anchors, tables and counter ids.

Each line is a CRC-32 and a JSON record. The first is a header and the second holds everything; each
later one holds one change, so a small change beside a big table costs a short line. A torn last line is
a change that never reached the switch. When the changes outgrow the rest, a new file is written beside them,
and takes the place of the old one atomically.
"""

from __future__ import annotations

import contextlib
import errno
import os
import stat
from collections import deque
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import BinaryIO, NamedTuple

from p4pf.compiler.diagnostics import ConfigError
from p4pf.controller.errors import ControllerError
from p4pf.controller.rulesets.journal_files import Successor, append, line_of, parse_line
from p4pf.controller.rulesets.live import Live
from p4pf.controller.rulesets.records import Delta, Encoded, Replay, Version, difference, forget_written

VERSION = 3
_SLACK_BYTES = 1 << 20
_TAIL_BYTES = 1 << 18
_PREPARED = 4  # changes that may be on their way at once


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
        self._instance = self._size = self._due = 0
        self._generation = 0  # of the file
        self._prepared: deque[Encoded] = deque(maxlen=_PREPARED)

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
            return self._replay(parse_line(first), lines)
        except FileNotFoundError:
            return None
        except OSError as error:
            raise JournalError(f"cannot read the journal {self.path}: {error.strerror}") from None
        except (LookupError, TypeError, ValueError, ConfigError):
            raise JournalError(f"the journal {self.path} is damaged") from None

    def _replay(self, header: Delta, lines: list[bytes]) -> Saved:
        if header["version"] not in range(1, VERSION + 1):
            raise JournalError(f"the journal {self.path} has version {header['version']}, not {VERSION}")
        replay = Replay()
        for line in lines:
            try:
                record = parse_line(line)
            except ValueError:
                return Saved(header["instance"], replay.result(), complete=False)
            replay.add(record)
        return Saved(header["instance"], replay.result(), complete=True)

    def prepare(self, version: Version) -> None:
        """Encode what is large and new in it. Any thread may, at any time."""
        encoded = self._encoded()
        earlier = dict(encoded)
        difference(self._written, version, encoded)
        if new := {key: each for key, each in encoded.items() if earlier.get(key) is not each}:
            self._prepared.append(new)

    def _encoded(self) -> Encoded:
        return {key: each for encoded in self._prepared.copy() for key, each in encoded.copy().items()}

    def write(self, version: Version, instance: int) -> None:
        """Return once the disk holds `version`. After a failure, it holds what it did before."""
        old = self._written if instance == self._instance else None
        try:
            if old is None or not self._append(old, version):
                self._rewrite(version, instance)
        except OSError as error:
            raise JournalError(f"cannot write the journal {self.path}: {error.strerror}") from None
        self._written = version
        for encoded in self._prepared.copy():
            forget_written(encoded, version)

    def _append(self, old: Version, new: Version) -> bool:
        """False if the file is no longer the one that we wrote."""
        try:
            descriptor = os.open(self.path, os.O_WRONLY | os.O_APPEND | os.O_NOFOLLOW | os.O_NONBLOCK)
        except FileNotFoundError:
            return False
        try:
            if os.fstat(descriptor).st_size != self._size:
                return False
            if record := difference(old, new, self._encoded()):
                self._size = append(descriptor, line_of(record), self._size)
        finally:
            os.close(descriptor)
        return True

    def _rewrite(self, version: Version, instance: int) -> None:
        with contextlib.closing(Successor(self.path)) as successor:
            _begin(successor, version, instance, self._encoded())
            successor.take_over()
            self._written, self._instance = version, instance
            self._went_over(successor, successor.size)

    def _went_over(self, successor: Successor, first: int) -> None:
        self._size, self._due = successor.size, 2 * first + _SLACK_BYTES
        self._generation += 1
        successor.sync_folder()

    @property
    def outgrown(self) -> bool:
        return self._size > self._due

    def compact(self, turn: Callable[[], AbstractContextManager[object]]) -> None:
        """Replace the file by a shorter one, beside other writes. Raises OSError.

        `turn` keeps those out, never for long. It raises OSError unless the file is ours and up to date.
        """
        with contextlib.ExitStack() as stack:
            with turn():
                if self._written is None or not self.outgrown:
                    return None
                version, instance, generation, copied = (
                    self._written,
                    self._instance,
                    self._generation,
                    self._size,
                )
                # A disk with no room for a second copy may still take lines.
                self._due = self._size + max(_SLACK_BYTES, self._size // 4)
                # While it is open, the old file's blocks are not freed, which takes a while.
                old = stack.enter_context(open(self.path, "rb"))
                successor = stack.enter_context(contextlib.closing(Successor(self.path)))
            _begin(successor, version, instance, {})
            first = successor.size
            while True:
                with turn():
                    if generation != self._generation:
                        return None
                    if (size := self._size) - copied <= _TAIL_BYTES:
                        successor.add([_read(old, copied, size)])
                        successor.take_over()
                        return self._went_over(successor, first)
                successor.add([_read(old, copied, size)])
                copied = size


def _begin(successor: Successor, version: Version, instance: int, encoded: Encoded) -> None:
    # The header by itself, so that a full disk is found before the costly part.
    successor.add(line_of({"version": VERSION, "instance": instance}), sync=False)
    successor.add(line_of(difference(None, version, encoded)))


def _read(file: BinaryIO, start: int, end: int) -> bytes:
    data = os.pread(file.fileno(), end - start, start)
    if len(data) != end - start:
        raise OSError(errno.ESTALE, "the journal was cut short")
    return data
