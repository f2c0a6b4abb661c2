"""Which of two firewalls is active.

Only an active firewall listens. So one that can reach its peer stands by, and one that can't takes over.
If the sync link alone was cut, both are active until it heals; then the one that became so later yields.
While a standby would take over, the active switch sends only for as long as its controller renews a lease.
Firewalls that follow their hosts need none of that: both filter, and the shared address says which is active.
"""

from __future__ import annotations

import asyncio
import contextlib
import json
import logging
import ssl
from collections.abc import AsyncIterator, Callable
from typing import Any

from p4pf.common import peers, ports
from p4pf.compiler.network import Network
from p4pf.controller.active_rules import ActiveRules
from p4pf.controller.errors import ControllerError, LinkError, first_cause
from p4pf.controller.failover import messages
from p4pf.controller.failover.follower import Follower
from p4pf.controller.failover.leader import Leader
from p4pf.controller.failover.settings import PairSettings
from p4pf.controller.state.table import StateTable
from p4pf.controller.switch.datapath import Datapath
from p4pf.p4src.generated.layout import NEVER_SEEN

log = logging.getLogger(__name__)

RETRY_PAUSE = 0.5
PATIENCE = 30.0
MOST_STANDBYS = 4


class Pair:
    def __init__(
        self, switch: Datapath, rules: ActiveRules, states: StateTable, settings: PairSettings
    ) -> None:
        self._switch = switch
        self._rules = rules
        self._states = states
        self._settings = settings
        self._follower = Follower(switch, rules, states)
        self._leader: Leader | None = None
        self._client = settings.tls and settings.tls.context(server=False)

    def status(self) -> dict[str, Any]:
        if self._leader is not None:
            return {"role": "active", "standbys": self._leader.standbys, "sent": self._leader.sent}
        follower = self._follower
        return {
            "role": "standby",
            "in_sync": follower.complete,
            "received": follower.received,
            "refused": follower.refused,
        }

    def _trusts(self, writer: asyncio.StreamWriter) -> bool:
        """Without TLS the channel is on loopback, where any user may connect, or bind the peer's port."""
        return self._settings.tls is not None or peers.is_trusted(writer.get_extra_info("socket"))

    @contextlib.asynccontextmanager
    async def _call_peer(self) -> AsyncIterator[tuple[asyncio.StreamReader, float] | None]:
        """The peer's stream, and for how long it has been active. None if it is not."""
        peer = self._settings.peer
        with contextlib.ExitStack() as stack:
            try:
                async with asyncio.timeout(self._settings.timeout):
                    reader, writer = await asyncio.open_connection(*peer, ssl=self._client)
                    stack.callback(writer.transport.abort)
                    greeting: bytes | None = await reader.readline()
                # One that has hung up at once is known only by its listener.
                if not (
                    self._trusts(writer)
                    if greeting
                    else self._client or peers.are_trusted(peers.servers(peer))
                ):
                    greeting = None
            except ssl.SSLError as error:
                raise ControllerError(
                    f"no mutual TLS with the peer at {peer}: {error.reason or error}"
                ) from None
            except (OSError, ValueError):
                greeting = None
            yield None if greeting is None else (reader, _active_for(greeting, str(peer)))

    async def peer_is_active(self) -> bool:
        async with self._call_peer() as call:
            return call is not None

    async def stand_by(self, *, until_seen: bool) -> None:
        """Copy the peer's sessions, and return when it is dead. With `until_seen`, it must have lived."""
        self._switch.settings.copies_seen = NEVER_SEEN
        await self._switch.polls.fence()
        while True:
            try:
                async with self._call_peer() as call:
                    if call is None and not until_seen:
                        break
                    if call is not None:
                        until_seen = False
                        log.warning("standing by for the firewall at %s", self._settings.peer)
                        if await self._follower.follow(call[0], self._settings.timeout):
                            break
                        # A channel that was closed may have been closed by a live peer: ask again at once.
                        continue
            except ControllerError as error:
                # Something listens there, so taking over might make two active firewalls.
                if isinstance(error, LinkError):
                    raise
                log.warning("%s", error)
            await asyncio.sleep(RETRY_PAUSE)
        log.warning("the firewall at %s is gone: taking over", self._settings.peer)
        self._switch.settings.copies_seen = self._switch.clock.now

    async def lead(self, started: asyncio.Event, announce: Callable[[], None]) -> None:
        """Feed the standby. Raises LinkError, to start over as standby, if an older active peer turns up."""
        async with self._listening() as (leader, group):

            def lease() -> float | None:
                return self._settings.timeout if leader.is_followed else None

            group.create_task(ports.hold_lease(self._switch.link.address, lease))
            started.set()
            await self._watch_for_rival(leader, announce)

    async def take_turns(self) -> None:
        """Feed the peer while our host has the shared address, and otherwise copy its sessions."""
        moved = asyncio.Event()

        def leads(network: Network) -> bool:
            return self._settings.shared is not None and network.owner(self._settings.shared) is not None

        async def step_down(network: Network) -> None:
            """Before the flows of a lost address end here, or they would end on the peer too."""
            if leads(network) != is_active:
                moved.clear()
                turn.cancel()
                await asyncio.wait([turn])

        async def note_move() -> None:
            moved.set()

        self._rules.movers.insert(0, step_down)
        self._rules.listeners.append(note_move)
        async with asyncio.TaskGroup() as group:
            while True:
                is_active, self._leader = leads(self._rules.network), None
                log.warning("this firewall is the %s one of its pair", "active" if is_active else "standby")
                self._switch.settings.copies_seen = self._switch.clock.now if is_active else NEVER_SEEN
                await asyncio.wait([turn := group.create_task(self._turn(is_active))])
                await moved.wait()

    async def _turn(self, is_active: bool) -> None:
        said = ""
        while True:
            try:
                with first_cause():
                    if is_active:
                        async with self._listening():
                            await asyncio.Event().wait()
                    async with self._call_peer() as call:
                        if call is not None:
                            await self._follower.follow(call[0], self._settings.timeout)
            except LinkError:
                raise
            except ControllerError as error:
                if said != (said := str(error)):
                    log.warning("%s", error)
            await asyncio.sleep(RETRY_PAUSE)

    @contextlib.asynccontextmanager
    async def _listening(self) -> AsyncIterator[tuple[Leader, asyncio.TaskGroup]]:
        self._leader = leader = Leader(self._switch, self._rules, self._states.changes)
        listen, tls = self._settings.listen, self._settings.tls
        async with asyncio.TaskGroup() as group:

            async def serve(writer: asyncio.StreamWriter) -> None:
                try:
                    await leader.feed(writer, PATIENCE)
                finally:
                    writer.transport.abort()

            def accept(_: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
                if server.is_serving() and leader.standbys < MOST_STANDBYS and self._trusts(writer):
                    group.create_task(serve(writer))
                else:
                    writer.transport.abort()

            try:
                context = tls and tls.context(server=True)
                server = await asyncio.start_server(accept, *listen, ssl=context, start_serving=False)
            except OSError as error:
                raise ControllerError(f"cannot listen on {listen}: {error.strerror or error}") from None
            with contextlib.closing(server):
                await server.start_serving()
                yield leader, group

    async def _watch_for_rival(self, leader: Leader, announce: Callable[[], None]) -> None:
        joined = 0
        while True:
            await asyncio.sleep(2 * RETRY_PAUSE)
            if leader.joined != joined:
                # The newcomer may have been active until now, and have drawn our neighbors to itself.
                joined = leader.joined
                announce()
            if leader.standbys:
                continue
            try:
                async with self._call_peer() as call:
                    older = call is not None and call[1] > leader.active_for
            except ControllerError as error:
                log.warning("%s", error)
                continue
            if older:
                raise LinkError(f"the firewall at {self._settings.peer} has been active for longer")


def _active_for(greeting: bytes, peer: str) -> float:
    if not greeting:
        raise ControllerError(f"the peer at {peer} hung up at once; does it trust our certificate?")
    try:
        hello = json.loads(greeting)
        if hello["version"] == messages.VERSION:
            return float(hello["active_for"])
    except (ValueError, LookupError, TypeError):
        pass
    raise ControllerError(f"{peer} does not speak version {messages.VERSION} of the sync protocol")
