"""Keeps the journal up to date as far as the disks allow. No change waits for room on them."""

from __future__ import annotations

import contextlib
import errno
import logging
import os
import threading
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from p4pf.controller.rulesets.journal import Journal, JournalError, Saved
from p4pf.controller.rulesets.records import Version

log = logging.getLogger(__name__)

RETRY_SECONDS = 1.0
COMPACTION_DELAY = 2.0  # seconds in which the change that made it due has the processor
_REST = 10  # times as long as a failed attempt took, so that retries leave the controller its time


class Keeper:
    """`spare` stands in while the journal can't be written. `former` is where older releases kept it.

    Both are removed whenever the journal is written, so one that exists is the newer.
    """

    def __init__(self, path: Path | None, spare: Path | None = None, former: Path | None = None) -> None:
        self.trouble: str | None = None  # why the journal lacks the latest change
        self.pause = RETRY_SECONDS  # before it is worth trying again
        self._journal = None if path is None else Journal(path)
        self._spare = None if spare is None else Journal(spare)
        self._places = [place for place in (spare, former, path) if place is not None]
        self._damaged: list[Path] = []
        self._saving = threading.Lock()  # a cancelled change leaves its thread running
        self._left = self._stamps()
        self._current: Journal | None = None  # the one that has the latest change
        self._compactor: threading.Timer | None = None

    def _stamps(self) -> set[tuple[int, int, int]]:
        found = set()
        for place in self._places:
            with contextlib.suppress(OSError):
                status = place.lstat()
                found.add((status.st_ino, status.st_size, status.st_mtime_ns))
        return found

    def overtaken(self) -> bool:
        """Whether another controller has saved something since we last looked."""
        with self._saving:
            return not self._stamps() <= self._left

    def recall(self, notes: list[str]) -> Saved | None:
        """The newest that can be read. It writes nothing, and adds to `notes` what is lost."""
        saved, whole = None, True
        for place in self._places:
            try:
                saved = Journal(place).read()
                damage = saved and not saved.complete and f"the journal {place} is damaged part way"
            except JournalError as error:
                damage = str(error)
            if damage:
                notes.append(f"{damage}: what can't be read is LOST, and the file is kept as {place}.damaged")
                self._damaged.append(place)
                whole = False
            elif (saved or place is self._places[-1]) and os.path.lexists(_behind(place)):
                notes.append(f"the journal {place} could not be written: the latest changes are LOST")
                whole = False
            if saved:
                return saved._replace(complete=whole)
        return None

    def prepare(self, version: Version) -> None:
        """Do the costly part of saving a large change, so that other changes need not wait for it.

        Call it in a thread, beside any `save`. What differs when the change is saved is encoded then.
        """
        if self._journal is not None:
            self._journal.prepare(version)
            if self._spare is not None and self.trouble is not None:
                self._spare.prepare(version)

    def save(self, version: Version, instance: int) -> None:
        if self._journal is None:
            return
        with self._saving:
            began, before = time.monotonic(), self.trouble
            self._keep_damaged()
            self.trouble = _attempt(self._journal, version, instance)
            if self.trouble is None:
                self._current = self._journal
                self._tidy(self._journal.path)
            else:
                spare = self._spare
                self._current = spare if spare and not _attempt(spare, version, instance) else None
                current = self._current and self._current.path
                for place in self._places:
                    _mark(place, behind=place is not current)
                self.pause = max(RETRY_SECONDS, _REST * (time.monotonic() - began))
            self._left = self._stamps()
            self._compact_soon(self._current)
            if self.trouble not in (None, before):
                log.warning("%s; changes are in force, but NOT SAVED until it can be", self.trouble)
            elif self.trouble != before:
                log.warning("the journal %s is written again: all is saved", self._journal.path)

    def _compact_soon(self, journal: Journal | None) -> None:
        if journal and journal.outgrown and not (self._compactor and self._compactor.is_alive()):
            self._compactor = threading.Timer(COMPACTION_DELAY, self._compact, [journal])
            self._compactor.daemon = True
            self._compactor.start()

    def _compact(self, journal: Journal) -> None:
        with contextlib.suppress(OSError):
            journal.compact(partial(self._turn, journal))

    @contextlib.contextmanager
    def _turn(self, journal: Journal) -> Iterator[None]:
        with self._saving:
            # One that is behind may name rules that have been freed since.
            if journal is not self._current or self._stamps() != self._left:
                raise OSError(errno.ESTALE, "the file is behind, or another controller has it")
            try:
                yield
            finally:
                self._left = self._stamps()

    def _tidy(self, current: Path) -> None:
        for place in self._places:
            if place is not current:
                with contextlib.suppress(OSError):
                    place.unlink()
            _mark(place, behind=False)

    def _keep_damaged(self) -> None:
        """By a second name, which takes no room, and leaves the first to a start that comes before a save."""
        while self._damaged:
            place = self._damaged.pop()
            kept = Path(f"{place}.damaged")
            with contextlib.suppress(OSError):
                kept.unlink(missing_ok=True)
                os.link(place, kept, follow_symlinks=False)


def _attempt(journal: Journal, version: Version, instance: int) -> str | None:
    """The cause, if it fails."""
    try:
        journal.write(version, instance)
    except JournalError as error:
        return str(error)
    return None


def _behind(place: Path) -> Path:
    """Says that `place` lacks the latest change. It is empty, so that even a full disk has room for it."""
    return Path(f"{place}.behind")


def _mark(place: Path, behind: bool) -> None:
    with contextlib.suppress(OSError):
        if behind:
            os.close(os.open(_behind(place), os.O_CREAT | os.O_EXCL, 0o600))
        else:
            _behind(place).unlink()
