"""The files that say who may log in, and with which rules. Only those that root alone can change count."""

from __future__ import annotations

import errno
import grp
import os
import pwd
import stat
from dataclasses import dataclass
from pathlib import Path

from p4pf.compiler.inputs import Inputs
from p4pf.controller.auth.protocol import Refused

RULES = "authpf.rules"
_MOST_LINKS = 40


class RootFiles(Inputs):
    """The same demand holds for whatever a rule file includes, or fills a table from."""

    def read(self, path: str, *, rooted: bool = True, pipe: bool = False) -> str:
        if path not in self.snapshot.files:
            _require_root(path)
        return super().read(path, rooted=rooted)


def _require_root(path: str) -> None:
    """Follow the path as the kernel would: whoever owns any step of it, links included, chooses the file."""
    here, steps, links = Path("/"), list(Path(path).absolute().parts), 0
    while steps:
        step = here / steps.pop(0)
        status = step.lstat()
        is_link = stat.S_ISLNK(status.st_mode)
        # In a sticky folder, others can add entries but not replace root's.
        shielded = is_link or (stat.S_ISDIR(status.st_mode) and status.st_mode & stat.S_ISVTX)
        if status.st_uid != 0 or (status.st_mode & 0o022 and not shielded):
            raise PermissionError(
                errno.EPERM, f"{step} must belong to root, and be writable by nobody else", path
            )
        if not is_link:
            here = step
        elif (links := links + 1) > _MOST_LINKS:
            raise OSError(errno.ELOOP, os.strerror(errno.ELOOP), path)
        else:
            steps[:0] = step.readlink().parts


@dataclass(frozen=True)
class User:
    name: str
    group: str | None = None
    groups: tuple[str, ...] = ()

    @classmethod
    def of(cls, uid: int) -> User:
        try:
            account = pwd.getpwuid(uid)
        except KeyError:
            raise Refused(f"user {uid} has no account on the firewall") from None
        groups = map(_group_name, os.getgrouplist(account.pw_name, account.pw_gid))
        return cls(account.pw_name, _group_name(account.pw_gid), tuple(filter(None, groups)))


def _group_name(gid: int) -> str | None:
    try:
        return grp.getgrgid(gid).gr_name
    except KeyError:
        return None


@dataclass(frozen=True)
class Folder:
    """Laid out as authpf's /etc/authpf. Its methods raise Refused, or OSError for a file they can't trust."""

    path: Path

    def admit(self, user: User) -> None:
        if banned := self._entry("banned", user.name):
            raise Refused(f"you are banned\n{_text(banned)}".strip(), "the user is banned")
        allow = self.path / "authpf.allow"
        if os.path.lexists(allow) and not any(_names(line, user) for line in _text(allow).split("\n")):
            raise Refused("you are not among the users who may log in", f"the user is not in {allow}")

    def rules(self, user: User) -> Path:
        for folder in (self._entry("users", user.name), self._entry("groups", user.group), self.path):
            if folder and os.path.lexists(folder / RULES):
                return folder / RULES
        raise Refused("there are no rules for you", f"{self.path} has no {RULES} for the user")

    def message(self, user: User) -> str:
        for folder in (self._entry("users", user.name), self.path):
            if folder and os.path.lexists(folder / "authpf.message"):
                return _text(folder / "authpf.message")
        return ""

    def _entry(self, kind: str, name: str | None) -> Path | None:
        """A name is compared with what is there, and never made into a path."""
        folder = self.path / kind
        if not os.path.lexists(folder):
            return None
        # Whoever could delete an entry would lift a ban, or fall back on other rules.
        _require_root(str(folder))
        entry = next((each for each in folder.iterdir() if each.name == name), None)
        if entry is not None:
            _require_root(str(entry))
        return entry


def _text(path: Path) -> str:
    return RootFiles().read(str(path))


def _names(line: str, user: User) -> bool:
    word = line.strip(" \t\r")
    if word.startswith("%"):
        return word[1:] in user.groups
    return word in ("*", user.name) and not word.startswith("#")
