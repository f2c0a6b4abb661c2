"""The control socket: how requests become calls."""

from __future__ import annotations

import asyncio
import codecs
import contextlib
import inspect
import json
import logging
import os
from collections.abc import Awaitable, Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from p4pf.compiler.diagnostics import ConfigError
from p4pf.controller.control import protocol
from p4pf.controller.control.context import Call, Context
from p4pf.controller.control.listener import Listener, peer_of
from p4pf.controller.control.ops_rules import RuleOps
from p4pf.controller.control.ops_states import StateOps
from p4pf.controller.control.ops_status import StatusOps
from p4pf.controller.control.ops_tables import TableOps
from p4pf.controller.control.protocol import Json
from p4pf.controller.control.questions import Answers, Questions
from p4pf.controller.errors import ControlError, ControllerError, LoadError

log = logging.getLogger(__name__)

REQUEST_SECONDS = 60.0
_ITEMS_A_LINE = 200
_BYTES_A_PIECE = 1 << 20
_MALFORMED = "the request is not one of the control protocol"


class ControlServer:
    """Serves for as long as its `async with` block lasts."""

    def __init__(self, path: Path, firewall: Context) -> None:
        groups = (RuleOps(firewall), TableOps(firewall), StateOps(firewall), StatusOps(firewall))
        self._ops: dict[str, Callable[..., Awaitable[Any]]] = {
            name: method
            for group in groups
            for name, method in inspect.getmembers(group, inspect.iscoroutinefunction)
            if not name.startswith("_")
        }
        self._rules, self._queues = firewall.manager, firewall.queues
        self._listener = Listener(Path(path), self._serve)

    async def __aenter__(self) -> ControlServer:
        await self._listener.open(0o600, protocol.MAX_REQUEST_BYTES)
        return self

    async def __aexit__(self, *_: object) -> None:
        self._listener.close()
        await self._listener.hang_up()

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """A client that leaves early does not stop its request: a change is never left half made."""

        def send(message: Json) -> None:
            if not writer.is_closing():
                writer.write(protocol.encode(message))

        with contextlib.suppress(ConnectionError, TimeoutError):
            try:
                call = Call(
                    peer_of(writer),
                    lambda message: send({"progress": message}),
                    lambda message: send({"progress": message, "note": True}),
                )
                before = self._rules.live
                result = await self._dispatch(call, reader, send)
            except ControlError as error:
                send({"error": str(error), "kind": error.kind})
                return
            if self._rules.unsaved and self._rules.live is not before:
                send({"warning": f"the change is in force, but not saved yet: {self._rules.unsaved}"})
            old, new = before.config, self._rules.live.config
            is_load = isinstance(result, dict) and "warnings" in result
            if is_load and (new.queues is not old.queues or new.network is not old.network):
                for note in self._queues.disciplines():
                    call.note(note)
                for warning in self._queues.warnings():
                    send({"warning": warning})
            if isinstance(result, list | Iterator):
                # In pieces, so that a long listing never holds up the punts.
                rest = iter(result)
                while items := list(islice(rest, _ITEMS_A_LINE)):
                    send({"items": items})
                    await writer.drain()
                    await asyncio.sleep(0)
                result = []
            send({"result": result})

    async def _dispatch(self, call: Call, reader: asyncio.StreamReader, send: Callable[[Json], None]) -> Any:
        if call.peer.uid not in (0, os.geteuid()):
            raise ControlError("Permission denied: only the firewall's owner may control it")
        op, args, offer = await _read_request(reader)
        if op not in self._ops:
            raise ControlError(f"unknown request {op}")
        if offer is None:
            return await self._call(op, call, args)
        rooted = offer.get("root")
        answers = Answers(self._rules.startup.root is not None if rooted is None else bool(rooted))
        while True:
            try:
                return await self._call(op, call, args | {"files": answers})
            except Questions as error:
                questions = error.questions
            # The client may take its time: the request holds no lock and no thread meanwhile.
            send({"questions": questions})
            answers.add(questions, (await _receive(reader)).get("answers"))

    async def _call(self, op: str, call: Call, args: Json) -> Any:
        try:
            return await self._ops[op](call, **args)
        except ConfigError as error:
            raise LoadError(str(error)) from None
        except ControllerError as error:
            raise ControlError(str(error)) from None
        except ControlError:
            raise
        except Exception as error:
            # A malformed request, or a fault of ours. Neither may take the firewall down.
            log.exception("the request %s failed", op)
            raise ControlError(f"the request {op} failed: {type(error).__name__}: {error}") from None


async def _receive(reader: asyncio.StreamReader) -> Json:
    """A client's line, with its attachments in their places."""
    too_large = ControlError(f"the request is larger than {protocol.MAX_REQUEST_BYTES >> 20} MiB")
    try:
        line = await reader.readline()
    except ValueError:
        raise too_large from None
    try:
        message = dict(json.loads(line))
        attached = list(protocol.attachments(message))
        if len(line) + sum(abs(size) for _, _, size in attached) > protocol.MAX_REQUEST_BYTES:
            raise too_large
        for holder, key, size in attached:
            holder[key] = await _read_text(reader, size)
    except (ValueError, TypeError, RecursionError, EOFError):
        raise ControlError(_MALFORMED) from None
    return message


async def _read_text(reader: asyncio.StreamReader, size: int) -> str:
    """In pieces, so that it never holds up the punts."""
    encoding, errors = protocol.ATTACHMENT_ENCODING
    decoder, text = codecs.getincrementaldecoder(encoding)(errors), ""
    while size:
        data = await reader.readexactly(min(size, _BYTES_A_PIECE))
        size -= len(data)
        text += decoder.decode(data, final=not size)
    return text


async def _read_request(reader: asyncio.StreamReader) -> tuple[str, Json, Json | None]:
    async with asyncio.timeout(REQUEST_SECONDS):
        request = await _receive(reader)
    try:
        if request["version"] != protocol.VERSION:
            raise ControlError(f"this firewall speaks version {protocol.VERSION} of the control protocol")
        offer = dict(request["answers"]) if "answers" in request else None
        return str(request["op"]), dict(request["args"]), offer
    except (ValueError, LookupError, TypeError):
        raise ControlError(_MALFORMED) from None
