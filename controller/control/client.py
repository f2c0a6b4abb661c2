"""A synchronous client of the control socket."""

from __future__ import annotations

import contextlib
import json
import os
import socket
import time
from collections.abc import Callable, Iterable, Mapping
from functools import cache

from p4pf.controller.control import protocol
from p4pf.controller.control.protocol import Json
from p4pf.controller.errors import ControlError, Unreachable

TYPE_CHECKING = False  # p4pfctl starts sooner without these
if TYPE_CHECKING:
    from typing import IO, Any

    from p4pf.compiler.inputs import Inputs

Progress = Callable[[str], None]

_BUSY_PAUSE = 0.01


def _log_warning(message: str) -> None:
    import logging  # only now, because it would slow down every start of p4pfctl

    logging.getLogger(__name__).warning("%s", message)


def _encoded(message: Json) -> list[bytes]:
    pieces = protocol.with_attachments(message)
    if sum(map(len, pieces)) > protocol.MAX_REQUEST_BYTES:
        raise ControlError(f"the request is larger than the limit of {protocol.MAX_REQUEST_BYTES >> 20} MiB")
    return pieces


def _send(connection: socket.socket, pieces: list[bytes]) -> None:
    # A firewall that refuses us hangs up without reading, but has said why.
    with contextlib.suppress(BrokenPipeError):
        for piece in pieces:
            connection.sendall(piece)


class Client:
    """Each call makes its own connection, so threads may share a client and it outlives a restart.

    Every method raises `ControlError`. `anchor` is a path such as "ftp-proxy/12"; "" is the main rule set.
    `warn` is told of a change that is in force, but that the firewall could not save.
    Without `dns`, a host name is an error. `note`, or else `progress`, gets remarks on an outcome.
    """

    def __init__(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        root: str | os.PathLike[str] | None = None,
        timeout: float | None = None,
        progress: Progress | None = None,
        warn: Progress = _log_warning,
        dns: bool = True,
        note: Progress | None = None,
    ) -> None:
        self.path = protocol.default_address() if path is None else os.fspath(path)
        self._root = root
        self._timeout = timeout
        self._progress = progress
        self._note = note or progress
        self._warn = warn
        self._dns = dns

    # Rules

    def load(self, text: str, *, anchor: str = "", macros: Mapping[str, str] | None = None) -> list[str]:
        """Atomically replace an anchor's rules with pf.conf text. Returns the warnings."""
        return list(self.submit("load", text=text, anchor=anchor, macros=dict(macros or {}))["warnings"])

    def remove_anchor(self, anchor: str) -> None:
        """Remove an anchor with its tables and all anchors below it. States stay."""
        if not anchor.strip("/"):
            raise ControlError("the main rule set is no anchor")
        self.request(
            "flush_rules", anchor=anchor, parts=["ethernet", "rules", "nat", "tables"], recursive=True
        )

    def anchors(self, parent: str = "") -> list[str]:
        """The paths of the anchors directly below `parent`."""
        return list(self.request("anchors", anchor=parent))

    def rules(self, anchor: str = "") -> list[Json]:
        return list(self.request("rules", anchor=anchor, counters=True))

    def dialect(self) -> str:
        """That of the main rule set, which anchors must speak too: "modern" or "classic"."""
        return str(self.request("context")["main_dialect"])

    # Tables

    def add(self, table: str, addresses: Iterable[str], *, anchor: str = "") -> int:
        """Returns how many addresses were new. Creates the table if need be."""
        return int(self._change_table("add", table, addresses, anchor)["added"])

    def delete(self, table: str, addresses: Iterable[str], *, anchor: str = "") -> int:
        """Returns how many addresses were there."""
        return int(self._change_table("delete", table, addresses, anchor)["deleted"])

    def replace(self, table: str, addresses: Iterable[str], *, anchor: str = "") -> None:
        self._change_table("replace", table, addresses, anchor)

    def addresses(self, table: str, *, anchor: str = "") -> list[str]:
        entries = self.request("addresses", name=table, anchor=anchor)
        return ["!" * entry["negated"] + entry["address"] for entry in entries]

    def _change_table(self, command: str, table: str, addresses: Iterable[str], anchor: str) -> Json:
        words = [addresses] if isinstance(addresses, str) else list(addresses)
        return self.submit("table", command=command, name=table, anchor=anchor, words=words)

    # States

    def states(self) -> list[Json]:
        return list(self.request("states"))

    def find_state(self, protocol: str, src: tuple[str, int], dst: tuple[str, int]) -> Json | None:
        """The state of a connection, given its ends as seen on either side of a translation.

        A proxy passes the peer and the local address of an accepted socket, and reads from the
        answer's "dst" where the client meant to go.
        """
        found = self.request("states", connection={"protocol": protocol, "src": src, "dst": dst})
        found.sort(key=lambda state: state["dst"] == state["new_dst"] and state["src"] == state["new_src"])
        return found[0] if found else None

    def kill_states(self, src: str | None = None, dst: str | None = None) -> int:
        """Kill the states opened from `src` to `dst`: addresses or networks, or None for any."""
        if src is None and dst is None:
            raise ControlError("give a source or a destination")
        sources, destinations = (None if side is None else [side] for side in (src, dst))
        return int(self.request("kill_states", src=sources, dst=destinations))

    # The protocol

    def submit(self, op: str, **args: Any) -> Json:
        """`request`, for text that may name files and hosts."""
        return self.submit_with(self.inputs, self._root is not None, op, args)

    def submit_with(self, inputs: Callable[[], Inputs], rooted: bool | None, op: str, args: Json) -> Json:
        """`inputs` is called only if the firewall asks. `rooted` is None if they have the firewall's root."""
        if "files" in args:
            return dict(self.request(op, **args))
        return dict(self._exchange({"op": op, "args": args, "answers": {"root": rooted}}, cache(inputs)))

    def inputs(self) -> Inputs:
        """Reads the files and resolves the hosts that one text names."""
        from p4pf.compiler.inputs import Inputs

        root = None if self._root is None else os.fspath(self._root)
        return Inputs(root) if self._dns else Inputs(root, lambda _: ())

    def request(self, op: str, **args: Any) -> Any:
        """Send one request and return its result."""
        return self._exchange({"op": op, "args": args}, None)

    def _exchange(self, request: Json, inputs: Callable[[], Inputs] | None) -> Any:
        pieces = _encoded({"version": protocol.VERSION, **request})
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(self._timeout)

            def reply(questions: Json) -> None:
                from p4pf.controller.control.questions import answer

                _send(connection, _encoded({"answers": answer(questions, inputs()) if inputs else None}))

            try:
                self._connect(connection)
                _send(connection, pieces)
                with connection.makefile("rb") as lines:
                    return self._answer(lines, reply)
            except (FileNotFoundError, ConnectionRefusedError):
                raise Unreachable(f"{self.path}: no firewall is running here; see `p4pf run`") from None
            except OSError as error:
                raise Unreachable(f"{self.path}: {error.strerror or error}") from None

    def _connect(self, connection: socket.socket) -> None:
        """With a timeout, a Unix socket does not wait for room in the listener's backlog."""
        deadline = time.monotonic() + (self._timeout or 0)
        while True:
            try:
                return connection.connect(self.path)
            except BlockingIOError:
                if time.monotonic() >= deadline:
                    raise TimeoutError("timed out") from None
                time.sleep(_BUSY_PAUSE)

    def _answer(self, lines: IO[bytes], reply: Callable[[Json], None]) -> Any:
        items: list[Any] = []
        for line in lines:
            try:
                message = dict(json.loads(line))
            except (ValueError, TypeError):
                break
            if "error" in message:
                raise protocol.ERRORS.get(message.get("kind", ""), ControlError)(message["error"])
            if "result" in message:
                return items + message["result"] if items else message["result"]
            if "questions" in message:
                reply(message["questions"])
            items += message.get("items", ())
            if "progress" in message and (tell := self._note if message.get("note") else self._progress):
                tell(message["progress"])
            if "warning" in message:
                self._warn(message["warning"])
        raise Unreachable(f"{self.path}: the firewall closed the connection without an answer")
