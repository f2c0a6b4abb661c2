"""A synchronous client of the control socket."""

from __future__ import annotations

import contextlib
import json
import os
import socket
import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import IO, Any

from p4pf.controller.control import protocol
from p4pf.controller.control.protocol import Json
from p4pf.controller.errors import ControlError, InputsNeeded, Unreachable

Progress = Callable[[str], None]

_BUSY_PAUSE = 0.01


def _log_warning(message: str) -> None:
    import logging  # only now, because it would slow down every start of p4pfctl

    logging.getLogger(__name__).warning("%s", message)


class Client:
    """Each call makes its own connection, so threads may share a client and it outlives a restart.

    Every method raises `ControlError`. `anchor` is a path such as "ftp-proxy/12"; "" is the main rule set.
    `warn` is told of a change that is in force, but that the firewall could not save.
    """

    def __init__(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        root: str | os.PathLike[str] | None = None,
        timeout: float | None = None,
        progress: Progress | None = None,
        warn: Progress = _log_warning,
    ) -> None:
        self.path = protocol.default_socket() if path is None else Path(path)
        self._root = None if root is None else Path(root)
        self._timeout = timeout
        self._progress = progress
        self._warn = warn

    # Rules

    def load(self, text: str, *, anchor: str = "", macros: Mapping[str, str] | None = None) -> list[str]:
        """Atomically replace an anchor's rules with pf.conf text. Returns the warnings."""
        return list(self.submit("load", text=text, anchor=anchor, macros=dict(macros or {}))["warnings"])

    def remove_anchor(self, anchor: str) -> None:
        """Remove an anchor with its tables and all anchors below it. States stay."""
        if not anchor.strip("/"):
            raise ControlError("the main rule set is no anchor")
        self.request("flush_rules", anchor=anchor, parts=["rules", "nat", "tables"], recursive=True)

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
        # The firewall asks for what the text names. It can't know that a root has its own service names.
        if op != "load" or self._root is None or "text" not in args or "files" in args:
            with contextlib.suppress(InputsNeeded):
                return dict(self.request(op, **args))
        # Only now, because the parser takes longer to import than most requests take.
        from p4pf.controller.control.gather import gather

        snapshot = gather(op, args, self.request("context"), self._root)
        return dict(self.request(op, **(args | snapshot)))

    def request(self, op: str, **args: Any) -> Any:
        """Send one request and return its result."""
        line = protocol.encode({"version": protocol.VERSION, "op": op, "args": args})
        if len(line) > protocol.MAX_REQUEST_BYTES:
            raise ControlError(
                f"the request is larger than the limit of {protocol.MAX_REQUEST_BYTES >> 20} MiB"
            )
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(self._timeout)
            try:
                self._connect(connection)
                # A firewall that refuses us hangs up without reading, but has said why.
                with contextlib.suppress(BrokenPipeError):
                    connection.sendall(line)
                with connection.makefile("rb") as lines:
                    return self._answer(lines)
            except (FileNotFoundError, ConnectionRefusedError):
                raise Unreachable(f"{self.path}: no firewall is running here; see `p4pf run`") from None
            except OSError as error:
                raise Unreachable(f"{self.path}: {error.strerror or error}") from None

    def _connect(self, connection: socket.socket) -> None:
        """With a timeout, a Unix socket does not wait for room in the listener's backlog."""
        deadline = time.monotonic() + (self._timeout or 0)
        while True:
            try:
                return connection.connect(str(self.path))
            except BlockingIOError:
                if time.monotonic() >= deadline:
                    raise TimeoutError("timed out") from None
                time.sleep(_BUSY_PAUSE)

    def _answer(self, lines: IO[bytes]) -> Any:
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
            items += message.get("items", ())
            if "progress" in message and self._progress is not None:
                self._progress(message["progress"])
            if "warning" in message:
                self._warn(message["warning"])
        raise Unreachable(f"{self.path}: the firewall closed the connection without an answer")
