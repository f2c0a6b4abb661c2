"""Everything a load takes from the outside world, recorded so that the load can be repeated."""

import contextlib
import errno
import os
import socket
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from p4pf.compiler.diagnostics import ConfigError
from p4pf.compiler.reading import read_file
from p4pf.compiler.text import rows

ROOT_LISTS = ("etc/hosts", "etc/protocols", "etc/services")

Resolver = Callable[[str], Sequence[str]]
"""Host name to addresses; empty if the name is unknown."""


def root_key(name: str) -> str:
    """Keeps one of the root's lists apart from the paths that rules name, which may be this machine's."""
    return f"--root/{name}"


def system_resolver(name: str) -> list[str]:
    try:
        found = socket.getaddrinfo(name, None, type=socket.SOCK_STREAM)
    except (OSError, ValueError):
        return []
    return list(dict.fromkeys(str(info[4][0]) for info in found))


@dataclass(frozen=True, slots=True)
class Snapshot:
    """The files and host names that a load used. Plain strings throughout, so it fits in JSON."""

    files: dict[str, str] = field(default_factory=dict)
    hosts: dict[str, list[str]] = field(default_factory=dict)


class Inputs:
    """Reads files and resolves host names, once each, and keeps the answers in `snapshot`."""

    def __init__(self, root: str | Path | None = None, resolver: Resolver = system_resolver) -> None:
        self.snapshot = Snapshot()
        self._root = None if root is None else Path(root)
        self._resolver = resolver
        self._sealed = False
        self.copies_addresses = False
        """Whether the load took addresses that a followed host has now."""

    @property
    def lacking(self) -> bool:
        """Whether some answers were made up, so that the result is only good for finding the questions."""
        return False

    def collecting(self) -> contextlib.AbstractContextManager[None]:
        """Around a parse. Only within it may answers be made up, and then it ends with an exception."""
        return contextlib.nullcontext()

    @classmethod
    def replay(cls, snapshot: Snapshot) -> "Inputs":
        """Inputs that answer from a snapshot alone, touching neither disk nor DNS."""
        inputs = cls()
        inputs.snapshot = snapshot
        inputs._sealed = True
        return inputs

    def read(self, path: str, *, rooted: bool = True, pipe: bool = False) -> str:
        """A file's text, or OSError. Unless `rooted` is false, an absolute path lies under the root."""
        if path not in self.snapshot.files:
            if self._sealed:
                raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path)
            self.snapshot.files[path] = read_file(self._locate(path) if rooted else path, pipe=pipe)
        return self.snapshot.files[path]

    def read_from_root(self, name: str) -> str | None:
        """One of the root's own lists, or None without a root or that file. Raises ConfigError."""
        key = root_key(name)
        if key not in self.snapshot.files and self._root is not None:
            try:
                self.snapshot.files[key] = read_file(str(self._root / name))
            except FileNotFoundError:
                return None
            except OSError as error:
                raise ConfigError.of_file(self._root / name, f"cannot read it: {error.strerror}") from None
        return self.snapshot.files.get(key)

    def root_lists(self) -> list[object]:
        """All of them. One that can't be read equals nothing, and is an error only once it is needed."""
        texts: list[object] = []
        for name in ROOT_LISTS:
            try:
                texts.append(self.read_from_root(name))
            except ConfigError:
                texts.append(object())
        return texts

    def resolve(self, name: str) -> list[str]:
        """A host's addresses, from the root's etc/hosts or else the resolver."""
        if name not in self.snapshot.hosts:
            if self._sealed:
                return []
            self.snapshot.hosts[name] = self._hosts.get(name.lower()) or list(self._resolver(name))
        return self.snapshot.hosts[name]

    def in_hosts_file(self, name: str) -> bool:
        return name.lower() in self._hosts

    def _locate(self, path: str) -> str:
        if self._root is None or not path.startswith("/") or path == os.devnull:
            return path
        return str(self._root / os.path.normpath(path).lstrip("/"))

    @cached_property
    def _hosts(self) -> dict[str, list[str]]:
        listed: dict[str, list[str]] = {}
        for address, *names in rows(self.read_from_root("etc/hosts") or "", "etc/hosts"):
            for name in names:
                listed.setdefault(name.lower(), []).append(address)
        return {"localhost": ["127.0.0.1", "::1"]} | listed
