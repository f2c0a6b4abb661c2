"""One run's options, streams and connection."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, Any

from p4pf.cli.pfctl.options import Options
from p4pf.controller.control import Client, ControlError
from p4pf.controller.control.protocol import Json
from p4pf.controller.errors import Unreachable


@dataclass
class Terminal:
    options: Options
    stdin: IO[bytes]
    out: IO[str]
    err: IO[str]

    @cached_property
    def root(self) -> Path | None:
        """That of `p4pf run`, unless told: a reload must read the files and names that the start did."""
        if self.options.root is not None:
            return Path(self.options.root)
        if self.offline or (root := self.client.request("context").get("root")) is None:
            return None
        if not Path(root).is_dir():
            raise ControlError(f"the firewall's root, {root}, is no folder here; give --root")
        return Path(root)

    @cached_property
    def offline(self) -> bool:
        """Whether -n has a network of its own to check against, or no firewall to ask."""
        if self.options.dry and self.options.net is None:
            with contextlib.suppress(Unreachable):
                self.client.request("context")
                return False
        return self.options.dry

    @cached_property
    def client(self) -> Client:
        return self._client(None)

    def submit(self, op: str, **args: Any) -> Json:
        """A request whose text may name files and hosts."""
        return self._client(self.root).submit(op, **args)

    def _client(self, root: Path | None) -> Client:
        return Client(self.options.socket, root=root, progress=self.say, warn=self.warn)

    def print(self, lines: Iterable[str]) -> None:
        self.out.writelines(f"{line}\n" for line in lines)

    def print_json(self, value: Any) -> None:
        self.print([json.dumps(value, indent=2)])

    def warn(self, message: str) -> None:
        self.out.flush()
        print(message, file=self.err, flush=True)

    def say(self, message: str) -> None:
        """Report what was done. Like pfctl, on standard error."""
        if not self.options.quiet:
            self.warn(message)

    def read(self, path: str) -> str:
        """The text of a file named on the command line."""
        from p4pf.compiler import limits
        from p4pf.compiler.inputs import Inputs
        from p4pf.compiler.text import decode

        try:
            if path != "-":
                return Inputs().read(path, rooted=False, pipe=True)
            data = self.stdin.read(limits.FILE_BYTES + 1)
        except OSError as error:
            raise ControlError(f"{path}: {error.strerror}") from None
        if len(data) > limits.FILE_BYTES:
            raise ControlError(f"stdin: larger than the limit of {limits.FILE_BYTES >> 20} MiB")
        return decode(data)

    @cached_property
    def source(self) -> dict[str, Any]:
        """The request arguments that carry the file given with -f."""
        path = self.options.file
        return {} if path is None else {"text": self.read(path), "file": None if path == "-" else path}

    @cached_property
    def net(self) -> dict[str, Any]:
        """Those that carry the file given with --net."""
        path = self.options.net
        return {} if path is None else {"net": {"file": path, "text": self.read(path)}}
