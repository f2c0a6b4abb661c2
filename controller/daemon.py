"""The controller's life: it connects to the switch, and again whenever the switch comes back."""

from __future__ import annotations

import asyncio
import contextlib
import logging
import random
from collections.abc import Callable, Coroutine
from typing import Any

import grpc

from p4pf.common import ports
from p4pf.common.channels import parse_address, protection
from p4pf.common.errors import SetupError
from p4pf.common.unix import make_folder
from p4pf.compiler.network import Network
from p4pf.controller import firewall
from p4pf.controller.auth.protocol import auth_socket_of
from p4pf.controller.auth.server import AuthServer
from p4pf.controller.control.context import Context
from p4pf.controller.control.listener import ensure_free
from p4pf.controller.control.server import ControlServer
from p4pf.controller.errors import ControllerError, FrozenError, LinkError
from p4pf.controller.net.logbook import Logbook
from p4pf.controller.rulesets import startup
from p4pf.controller.rulesets.manager import RuleManager
from p4pf.controller.settings import Settings
from p4pf.controller.state.allocator import Allocator
from p4pf.controller.switch.grpc_link import GrpcLink
from p4pf.controller.switch.pipeline import Pipeline

log = logging.getLogger(__name__)

CONNECT_SECONDS = 10.0
RECONNECT_PAUSE = 0.5
# A controller that has just died may keep its place at the switch for a moment.
RIVAL_SECONDS = 3.0


def check(settings: Settings, *, new_switch: bool = True) -> Network:
    """Raise what would stop the controller, before any switch is started. Returns the network to come."""
    config = startup.check(settings.startup, settings.veto, soon=not settings.standby, fresh=new_switch)
    settings.veto(config)
    if settings.pair and config.network.per_link != (settings.pair.shared is not None):
        raise ControllerError("a pair needs --sync-shared if it follows its hosts, and takes it only then")
    if not settings.standby or settings.pair:
        ensure_free(settings.socket)
    return config.network


def _credentials(settings: Settings, address: str) -> grpc.ChannelCredentials | None:
    tls = protection(parse_address(address), settings.tls, "the switch")
    if tls is None:
        return None
    return grpc.ssl_channel_credentials(tls.ca.read_bytes(), tls.key.read_bytes(), tls.cert.read_bytes())


class _Daemon:
    def __init__(
        self, settings: Settings, on_ready: Callable[[], None], lifetime: contextlib.AsyncExitStack
    ) -> None:
        self._settings = settings
        self._on_ready = on_ready
        self._lifetime = lifetime
        self._entropy = random.SystemRandom() if settings.seed is None else random.Random(settings.seed)
        self._logbook: Logbook | None = None
        self._rules: RuleManager | None = None

    @property
    def has_served(self) -> bool:
        return self._rules is not None

    async def _become_primary(self, link: GrpcLink) -> None:
        may_wait = self.has_served or (self._settings.standby and not self._settings.pair)
        try:
            async with asyncio.timeout(None) as limit:

                def on_standby() -> None:
                    if may_wait:
                        log.warning("standing by: the switch at %s has a controller", link.address)
                    else:
                        limit.reschedule(asyncio.get_running_loop().time() + RIVAL_SECONDS)

                await link.connect(CONNECT_SECONDS, on_standby)
        except TimeoutError:
            raise ControllerError(
                f"the switch at {link.address} has a controller; --standby waits for it to end"
            ) from None

    async def _open_outlets(self) -> Logbook:
        """The log and the metrics, which a standby controller must leave to the primary until now."""
        settings = self._settings
        if self._logbook is None:
            make_folder(settings.socket.parent)  # before the log's socket or the journal makes it
            self._logbook = await self._lifetime.enter_async_context(Logbook(settings.net).opened())
            if settings.metrics is not None:
                from p4pf.controller import metrics

                tls = protection(settings.metrics, settings.tls, "--metrics")
                self._lifetime.enter_context(metrics.serving(settings.metrics, tls, settings.socket))
        return self._logbook

    async def serve(self, link: GrpcLink) -> None:
        await self._become_primary(link)
        logbook, settings = await self._open_outlets(), self._settings
        auth_socket = settings.auth_socket or auth_socket_of(settings.socket)
        async with (
            firewall.running(link, settings, logbook, Allocator(self._entropy), self._rules) as live,
            ControlServer(
                settings.socket,
                Context(
                    live.switch, live.manager, live.rules, live.states, live.net, live.status, live.queues
                ),
            ),
            AuthServer(auth_socket, settings.auth_folder, live.manager, live.states),
        ):
            for note in live.manager.notes:
                log.warning("%s", note)
            if self.has_served:
                log.warning("connected again, with the rules in force")
            else:
                self._on_ready()
            self._rules = live.manager
            await asyncio.Event().wait()


async def _cancellable(work: Coroutine[Any, Any, None]) -> None:
    """A task group that is cancelled as one of its tasks fails raises only the failure. Keep the former."""
    task = asyncio.create_task(work)
    try:
        await asyncio.wait([task])
    finally:
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)
    task.result()


async def serve(settings: Settings, address: str, pipeline: Pipeline, on_ready: Callable[[], None]) -> None:
    """Run until cancelled. `on_ready` is called once, when the rules are first in force."""
    credentials = _credentials(settings, address)
    async with contextlib.AsyncExitStack() as lifetime:
        daemon = _Daemon(settings, on_ready, lifetime)
        while True:
            link = GrpcLink(address, pipeline, credentials)
            try:
                await _cancellable(daemon.serve(link))
            except (ControllerError, SetupError) as error:
                if isinstance(error, FrozenError):
                    await ports.report_frozen(address)
                # A firewall that has run once never gives up: without it, nothing new gets through.
                if not (daemon.has_served or (settings.standby and isinstance(error, LinkError))):
                    raise
                log.warning("%s; connecting again", error)
            finally:
                await link.close()
            await asyncio.sleep(RECONNECT_PAUSE)
