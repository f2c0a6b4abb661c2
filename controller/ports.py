"""What lies behind a switch's ports. P4Runtime can't say, so whoever started the switch does, beside it."""

from __future__ import annotations

import asyncio
import contextlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from p4pf.controller import peers
from p4pf.controller.channels import Endpoint, parse_address
from p4pf.controller.errors import ControllerError

ANSWER_SECONDS = 2.0
UP = "up"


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


def encode(ports: Mapping[int, PortStatus]) -> bytes:
    rows = {port: each._asdict() | {"mac": each.mac and each.mac.hex(":")} for port, each in ports.items()}
    return json.dumps({"version": 1, "ports": rows}).encode()


def _decode(answer: bytes) -> dict[int, PortStatus]:
    return {
        int(port): PortStatus(
            row["device"],
            row["health"],
            row["mtu"],
            row["mac"] and bytes.fromhex(row["mac"].replace(":", "")),
        )
        for port, row in json.loads(answer)["ports"].items()
    }


async def port_status(address: str) -> dict[int, PortStatus] | None:
    """Each port of the switch at `address`, by number. None if p4pf did not start it on this machine."""
    with contextlib.suppress(OSError, ValueError, ControllerError):
        async with asyncio.timeout(ANSWER_SECONDS):
            reader, writer = await asyncio.open_unix_connection(status_socket(parse_address(address)))
            with contextlib.closing(writer):
                if peers.is_trusted(writer.get_extra_info("socket")):
                    return _decode(await reader.read())
    return None
