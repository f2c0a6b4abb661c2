"""What P4Runtime can't do, and whoever started the switch does, on a socket beside it.

Each request is a line of JSON, and each answer a line with the status of the ports. A request may hold:

- `frozen`: the pipeline answers nothing, so the switch is to be restarted.
- `lease`: the ports are to send. Unless it is null, they are muted if the connection ends, or if no request
  follows within that many seconds.
- `links`: the host's devices are to be looked at again. The answer then has the port of each, by its name.
- `shape`: so many bytes of JSON follow the line, with the classes of each port that is to be shaped. The
  answer then has `shaped`, the outcome for each.
- `counts`: the answer has the `counts` of each class, by port, and `shaped` as it is now.
"""

from __future__ import annotations

import asyncio
import contextlib
import json
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from p4pf.common import peers
from p4pf.common.channels import Endpoint, parse_address
from p4pf.common.errors import SetupError
from p4pf.common.shaping import Class, Counts, Leaf, Outcome

ANSWER_SECONDS, HOOK_SECONDS = 2.0, 60.0
RENEW_SECONDS = 0.05
UP = "up"
_ANSWER_BYTES = 1 << 24
_NOBODY_THERE = OSError, ValueError, SetupError


class PortStatus(NamedTuple):
    """`health` is UP, or a few words on the fault. A device that is missing has no `mtu` and no `mac`."""

    device: str
    health: str
    mtu: int | None = None
    mac: bytes | None = None

    def health_for(self, mtu: int) -> str:
        """The health of an interface with this MTU on the port."""
        return f"MTU only {self.mtu}" if self.health == UP and (self.mtu or 0) < mtu else self.health


def status_socket(address: Endpoint | Path) -> str:
    """An abstract name, like a TCP port, belongs to one network namespace."""
    return f"{address}.ports" if isinstance(address, Path) else f"\0p4pf/{address}.ports"


def encode(ports: Mapping[int, PortStatus], **more: object) -> bytes:
    rows = {port: each._asdict() | {"mac": each.mac and each.mac.hex(":")} for port, each in ports.items()}
    return json.dumps({"version": 1, "ports": rows, **more}).encode() + b"\n"


def _decode(answer: Any) -> dict[int, PortStatus]:
    return {
        int(port): PortStatus(
            row["device"],
            row["health"],
            row["mtu"],
            row["mac"] and bytes.fromhex(row["mac"].replace(":", "")),
        )
        for port, row in answer["ports"].items()
    }


@contextlib.asynccontextmanager
async def _calling(address: str) -> AsyncIterator[Callable[..., Awaitable[Any]]]:
    place = status_socket(parse_address(address))
    reader, writer = await asyncio.open_unix_connection(place, limit=_ANSWER_BYTES)

    async def ask(attached: bytes = b"", **request: object) -> Any:
        writer.write(json.dumps(request).encode() + b"\n" + attached)
        return json.loads(await reader.readline())

    with contextlib.closing(writer):
        if not peers.is_trusted(writer.get_extra_info("socket")):
            raise PermissionError
        yield ask


async def port_status(address: str, **request: object) -> dict[int, PortStatus] | None:
    """Each port of the switch at `address`, by number. None if p4pf did not start it on this machine."""
    with contextlib.suppress(*_NOBODY_THERE):
        async with asyncio.timeout(ANSWER_SECONDS), _calling(address) as ask:
            return _decode(await ask(**request))
    return None


async def host_links(address: str) -> dict[str, int] | None:
    """None unless the switch is on this machine, and its host has a side of each link."""
    with contextlib.suppress(*_NOBODY_THERE):
        async with asyncio.timeout(HOOK_SECONDS), _calling(address) as ask:
            links: dict[str, int] | None = (await ask(links=True)).get("links")
            return links
    return None


async def shape(address: str, wanted: Mapping[int, Sequence[Class]]) -> dict[int, Outcome] | None:
    """All other ports lose their queues. None if p4pf did not start the switch on this machine."""
    attached = json.dumps(wanted).encode()
    with contextlib.suppress(*_NOBODY_THERE, KeyError):
        async with asyncio.timeout(HOOK_SECONDS if wanted else ANSWER_SECONDS), _calling(address) as ask:
            return _outcomes(await ask(attached, shape=len(attached)))
    return None


def decode_classes(attached: bytes) -> dict[int, list[Class]]:
    def decode(own: int, parent: int, name: str, leaf: Any, *rest: Any) -> Class:
        fields: list[Any] = [tuple(each) if isinstance(each, list) else each for each in rest]
        return Class(own, parent, name, leaf and Leaf(*leaf), *fields)

    return {int(port): [decode(*row) for row in rows] for port, rows in json.loads(attached).items()}


def _outcomes(answer: Any) -> dict[int, Outcome]:
    return {int(port): Outcome(kind, tuple(remarks)) for port, (kind, remarks) in answer["shaped"].items()}


async def queue_counts(address: str) -> dict[int, tuple[Outcome, dict[int, Counts]]]:
    with contextlib.suppress(*_NOBODY_THERE, KeyError):
        async with asyncio.timeout(HOOK_SECONDS), _calling(address) as ask:
            answer = await ask(counts=True)
            counts = {int(port): rows for port, rows in answer["counts"].items()}
            return {
                port: (outcome, {int(own): Counts(*row) for own, row in counts.get(port, {}).items()})
                for port, outcome in _outcomes(answer).items()
            }
    return {}


async def report_frozen(address: str) -> None:
    await port_status(address, frozen=True)


async def unmute(address: str) -> None:
    await port_status(address, lease=None)


async def hold_lease(address: str, seconds: Callable[[], float | None]) -> None:
    """Has the ports muted if this task ends, or stalls for `seconds()`, while that is not None."""
    with contextlib.suppress(*_NOBODY_THERE):
        async with _calling(address) as ask:
            while True:
                await ask(lease=seconds())
                await asyncio.sleep(RENEW_SECONDS)
