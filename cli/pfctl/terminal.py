"""One run's options, streams and connection."""

from __future__ import annotations

import contextlib
import io
import json
import os
from collections.abc import Iterable, Iterator
from functools import cached_property

from p4pf.cli.pfctl.options import Options
from p4pf.controller.control import Client, ControlError
from p4pf.controller.control.protocol import Json
from p4pf.controller.errors import Unreachable

TYPE_CHECKING = False  # p4pfctl starts sooner without these
if TYPE_CHECKING:
    from typing import IO, Any

    from p4pf.cli.pfctl.progress import ProgressLine
    from p4pf.compiler.inputs import Inputs


class Terminal:
    def __init__(self, options: Options, stdin: IO[bytes], out: IO[str], err: IO[str]) -> None:
        self.options, self.stdin, self.out, self.err = options, stdin, out, err
        self._progress: ProgressLine | None = None

    @cached_property
    def root(self) -> str | None:
        """That of `p4pf run`, unless told: a reload must read the files and names that the start did."""
        if self.options.root is not None:
            return self.options.root
        if self.offline or (root := self.client.request("context").get("root")) is None:
            return None
        if not os.path.isdir(root):
            raise ControlError(f"the firewall's root, {root}, is no folder here; give --root")
        return str(root)

    @cached_property
    def offline(self) -> bool:
        """Whether -n has a network of its own to check against, or no firewall to ask."""
        if self.options.dry and self.options.net is None:
            with contextlib.suppress(Unreachable):
                self.client.request("context")
                return False
        return self.options.dry

    @cached_property
    def classic(self) -> bool:
        """Whether a flag in which the BSDs differ has FreeBSD's meaning."""
        dialect = self.options.told_dialect
        if dialect is None and not self.offline:
            dialect = self.client.request("context")["main_dialect"]
        return dialect not in (None, "modern")

    @property
    def dns(self) -> bool:
        return not (self.options.no_dns or (self.options.nat_or_no_dns and not self.classic))

    def inputs(self) -> Inputs:
        return self._client(self.root, self.dns).inputs()

    @cached_property
    def client(self) -> Client:
        return self._client(None, dns=False)

    def submit(self, op: str, **args: Any) -> Json:
        """A request whose text may name files and hosts."""
        rooted = True if self.options.root is not None else None
        return self.client.submit_with(self.inputs, rooted, op, args)

    def _client(self, root: str | None, dns: bool) -> Client:
        return Client(
            self.options.socket, root=root, progress=self._report, warn=self.warn, dns=dns, note=self.say
        )

    @contextlib.contextmanager
    def working(self, message: str) -> Iterator[None]:
        """Shows progress if the block takes long, but only to a person."""
        if self.options.quiet or not (isinstance(self.err, io.TextIOBase) and self.err.isatty()):
            yield
            return
        from p4pf.cli.pfctl.progress import ProgressLine

        try:
            with ProgressLine(self.err, message) as self._progress:
                yield
        finally:
            self._progress = None

    def _report(self, message: str) -> None:
        if self._progress:
            self._progress.message = message

    def _aside(self) -> contextlib.AbstractContextManager[None]:
        return self._progress.aside() if self._progress else contextlib.nullcontext()

    def print(self, lines: Iterable[str]) -> None:
        with self._aside():
            self.out.writelines(f"{line}\n" for line in lines)

    def print_json(self, value: Any) -> None:
        self.print([json.dumps(value, indent=2)])

    def warn(self, message: str) -> None:
        with self._aside():
            self.out.flush()
            print(message, file=self.err, flush=True)

    def say(self, message: str) -> None:
        """Report what was done. Like pfctl, on standard error."""
        if not self.options.quiet:
            self.warn(message)

    def read(self, path: str) -> str:
        """The text of a file named on the command line."""
        from p4pf.compiler import limits, reading

        try:
            if path != "-":
                return reading.read_file(path, pipe=True)
            data = self.stdin.read(limits.FILE_BYTES + 1)
        except OSError as error:
            raise ControlError(f"{path}: {error.strerror}") from None
        if len(data) > limits.FILE_BYTES:
            raise ControlError(f"stdin: {reading.TOO_LARGE}")
        return data.decode(*reading.ENCODING)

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
