"""Answers a controller's requests about the switch and its ports, which `common.ports` describes."""

import asyncio
import contextlib
import json
from collections.abc import Callable

from p4pf.common.ports import decode_classes, encode
from p4pf.topo.guard.keeper import Guard
from p4pf.topo.ports import Ports
from p4pf.topo.shaping.shaper import Shaper


async def attend(
    ports: Ports,
    guard: Guard | None,
    shaper: Shaper,
    on_frozen: Callable[[], None],
    reader: asyncio.StreamReader,
    writer: asyncio.StreamWriter,
) -> None:
    lease: float | None = None
    with contextlib.suppress(OSError, ValueError, EOFError):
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
            more: dict[str, object] = {}
            if guard and "links" in request:
                more["links"] = await asyncio.to_thread(guard.links)
            if "shape" in request:
                wanted = decode_classes(await reader.readexactly(request["shape"]))
                more["shaped"] = await asyncio.to_thread(shaper.shape, wanted)
            if "counts" in request:
                more["shaped"], more["counts"] = await asyncio.to_thread(shaper.counts)
            writer.write(encode((guard.status() if guard else {}) | ports.status(), **more))
    if lease is not None:
        ports.mute(True)
