"""Results of compilers, kept by content in the user's cache."""

import contextlib
import fcntl
import hashlib
import os
import tempfile
from collections.abc import Callable
from pathlib import Path


def private_folder(name: str) -> Path | None:
    """What is in it gets run, so it must be this user's alone. sudo may leave HOME as another's."""
    user = os.geteuid()
    home = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))
    for directory in (home / "p4pf" / name, Path(tempfile.gettempdir(), f"p4pf-{user}-{name}")):
        try:
            nearest = next(parent for parent in directory.absolute().parents if parent.exists())
            if nearest.stat().st_uid not in (user, 0):
                continue
            directory.mkdir(mode=0o700, parents=True, exist_ok=True)
            status = directory.lstat()
        except OSError:
            continue
        if status.st_uid == user and not status.st_mode & 0o022 and os.access(directory, os.W_OK):
            return directory
    return None


def fill(path: Path, make: Callable[[], object], kept: int) -> None:
    """Calls `make` unless `path` exists. Whoever gets the lock first makes it, and the others wait."""
    with path.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not path.exists():
            make()
            _evict(path.parent, path.suffix, kept)


def _evict(directory: Path, suffix: str, kept: int) -> None:
    """Every use rewrites a result's lock file, so the oldest locks mark the least recently used."""
    try:
        locks = sorted(directory.glob("*.lock"), key=lambda path: path.stat().st_mtime)
    except FileNotFoundError:
        return  # another process is evicting
    for lock in locks[:-kept]:
        lock.with_suffix(suffix).unlink(missing_ok=True)
        lock.unlink(missing_ok=True)


def remembered(name: str, key: bytes, make: Callable[[], str], kept: int) -> str:
    """What `make` gave for this key before. Where nothing can be kept, it is called each time."""
    if (folder := private_folder(name)) is None:
        return make()
    path, made = folder / f"{hashlib.sha256(key).hexdigest()[:32]}.txt", []

    def store() -> None:
        made.append(make())
        with tempfile.TemporaryDirectory(dir=folder) as scratch, open(f"{scratch}/draft", "w") as draft:
            draft.write(made[0])
            draft.flush()
            os.fsync(draft.fileno())
            os.replace(draft.name, path)

    with contextlib.suppress(OSError):
        fill(path, store, kept)
        return made[0] if made else path.read_text()
    return made[0] if made else make()
