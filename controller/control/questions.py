"""The files and hosts that a request's text names. The firewall asks, and the client looks them up.

The controller opens no file and resolves no name for a client: it may see more than the client may. Nor
does it wait for one in the middle of a parse. A parse that lacks something goes on, to find what else it
lacks, and its result is thrown away. The next one has the answers, and repeats most statements from memory.

Questions are `{"lists": [name], "files": {path: rooted}, "hosts": [name]}`. Answers have the same keys, each
with an object. A file is its text, or `[errno, cause]`. One of the root's lists is its text, null if there
is none, or `[file, cause]`.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from p4pf.compiler.diagnostics import ConfigError
from p4pf.compiler.inputs import ROOT_LISTS, Inputs, root_key
from p4pf.controller.control.protocol import Json
from p4pf.controller.errors import ControlError, InputsNeeded, LoadError

_STAND_INS = ["192.0.2.1", "2001:db8::1"]


@dataclass
class Answers:
    """What one client has said so far. `rooted`: whether it has a root, with lists of names."""

    rooted: bool
    lists: Json = field(default_factory=dict)
    files: Json = field(default_factory=dict)
    hosts: Json = field(default_factory=dict)

    def add(self, questions: Json, answers: Any) -> None:
        try:
            for kind, asked in questions.items():
                getattr(self, kind).update({name: answers[kind][name] for name in asked})
        except (LookupError, TypeError):
            raise ControlError("the client did not answer what it was asked") from None


class Questions(InputsNeeded):
    def __init__(self, questions: Json) -> None:
        names = [name for asked in questions.values() for name in asked]
        super().__init__(f"the request lacks what it takes to read {names[0]}")
        self.questions = questions


class Asked(Inputs):
    """The firewall's part. Raises `Questions` for what the answers lack."""

    def __init__(self, answers: Answers) -> None:
        super().__init__()
        self._answers = answers
        self._files: dict[str, bool] = {}
        self._names: dict[str, None] = {}
        self._collecting = False

    @property
    def lacking(self) -> bool:
        return bool(self._files or self._names)

    @contextlib.contextmanager
    def collecting(self) -> Iterator[None]:
        self._collecting = True
        try:
            yield
        finally:
            self._collecting = False
            self._ask()

    def _ask(self) -> None:
        if self.lacking and not self._collecting:
            raise Questions({"files": self._files, "hosts": list(self._names)})

    def read(self, path: str, *, rooted: bool = True, pipe: bool = False) -> str:
        if path not in self.snapshot.files:
            if path not in self._answers.files:
                self._files.setdefault(path, rooted)
                self._ask()
                return ""
            if not isinstance(found := self._answers.files[path], str):
                raise OSError(*found)
            self.snapshot.files[path] = found
        return self.snapshot.files[path]

    def read_from_root(self, name: str) -> str | None:
        if not self._answers.rooted:
            return None
        if name not in self._answers.lists:
            raise Questions({"lists": list(ROOT_LISTS)})
        if isinstance(found := self._answers.lists[name], list):
            raise ConfigError.of_file(*found)
        return None if found is None else self.snapshot.files.setdefault(root_key(name), found)

    def resolve(self, name: str) -> list[str]:
        if name not in self._answers.hosts:
            self._names[name] = None
            self._ask()
            return _STAND_INS
        return self.snapshot.hosts.setdefault(name, self._answers.hosts[name])


def answer(questions: Json, inputs: Inputs) -> Json:
    """The client's part."""
    answers: Json = {"lists": {}, "files": {}}
    for name in ROOT_LISTS if questions.get("lists") else ():
        try:
            answers["lists"][name] = inputs.read_from_root(name)
        except ConfigError as error:
            answers["lists"][name] = [error.diagnostics[0].position.file, error.diagnostics[0].cause]
    for path, rooted in questions.get("files", {}).items():
        try:
            answers["files"][path] = inputs.read(path, rooted=rooted)
        except OSError as error:
            answers["files"][path] = [error.errno, error.strerror]
    try:
        return answers | {"hosts": {name: inputs.resolve(name) for name in questions.get("hosts", ())}}
    except ConfigError as error:
        raise LoadError(str(error)) from None
