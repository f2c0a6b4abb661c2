"""Answers a controller's requests about the switch and its ports, which `common.ports` describes."""

import asyncio
import contextlib
import json
from collections.abc import Callable

from p4pf.common.ports import encode
from p4pf.topo.guard.keeper import Guard
from p4pf.topo.ports import Ports


async def attend(
    ports: Ports,
    guard: Guard | None,
    on_frozen: Callable[[], None],
    reader: asyncio.StreamReader,
    writer: asyncio.StreamWriter,
) -> None:
    lease: float | None = None
    with contextlib.suppress(OSError, ValueError):
        while True:
            try:
                async with asyncio.timeout(lease):
                    request = json.loads(await reader.readline())
            except TimeoutError:
                # The connection stays, since the controller may yet wake up.
                ports.mute(True)
                lease = None
                continue
            if request.get("frozen"):
                on_frozen()
            if "lease" in request:
                lease = request["lease"]
                ports.mute(False, lease)
            links = {"links": await asyncio.to_thread(guard.links)} if guard and "links" in request else {}
            writer.write(encode((guard.status() if guard else {}) | ports.status(), **links))
    if lease is not None:
        ports.mute(True)
