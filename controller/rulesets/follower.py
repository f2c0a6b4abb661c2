"""Keeps the rules in step with the host's network."""

import asyncio
import contextlib
import logging
from functools import partial

from p4pf.common import netlink
from p4pf.common.errors import SetupError
from p4pf.compiler.diagnostics import ConfigError
from p4pf.controller.errors import ControllerError, LinkError
from p4pf.controller.net.host import Host
from p4pf.controller.rulesets import files, following
from p4pf.controller.rulesets import startup as starting
from p4pf.controller.rulesets.changes import Change
from p4pf.controller.rulesets.live import Live
from p4pf.controller.rulesets.manager import RuleManager

log = logging.getLogger(__name__)

RETRY_SECONDS = 1.0
FILE_PAUSES = (1, 2, 4, 8, 15, 30, 60, 180)  # seconds


async def run(manager: RuleManager) -> None:
    if (host := manager.host) is not None:
        async with asyncio.TaskGroup() as group:
            group.create_task(_follow(manager, host))
            group.create_task(_retry_file(manager, host))


async def _follow(manager: RuleManager, host: Host) -> None:
    news = asyncio.Event()
    news.set()
    with host.watching(netlink.LINKS | netlink.ADDRESSING | netlink.FILTERS, news) as changed:
        while True:
            await changed()
            try:
                # A large change that this overtakes looks at the host's network once more.
                await manager.make(Change(partial(following.in_step, host=host), lambda live: live))
            except LinkError:
                raise
            except (ConfigError, ControllerError, SetupError) as error:
                log.warning("the rules do not follow the host's network: %s", error)
                asyncio.get_running_loop().call_later(RETRY_SECONDS, news.set)


async def _retry_file(manager: RuleManager, host: Host) -> None:
    """At boot, a file may name hosts or devices that come only with the network. An edit is not loaded so."""
    refused = None
    for pause in (0, *FILE_PAUSES):
        await asyncio.sleep(pause)
        with contextlib.suppress(ConfigError, SetupError):
            text = files.text_of(manager.startup.file) if manager.files_refused else None
            if text is None or (refused := refused or text) != text or manager.live.trial:
                return
            await manager.make(Change(partial(_resumed, manager, host), None))
            manager.files_refused = False
            log.warning("%s loads now that the network is there", manager.startup.file)


async def _resumed(manager: RuleManager, host: Host, live: Live) -> Live:
    if not manager.files_refused or live.trial:
        raise ConfigError.of_file(manager.startup.file, "other rules have been loaded meanwhile")
    choice = await asyncio.to_thread(starting.resume, manager.startup, live, manager.veto, False)
    return await following.in_step(choice.live, host)
