"""How `run` and `switch` stay in the foreground until a signal comes."""

import asyncio
import contextlib
import os
import re
import signal
import socket
from collections.abc import Coroutine
from typing import Any

from p4pf.topo.switch import SwitchProcess


def heed_signals(guards: bool) -> None:
    """A machine's guard outlives the login that started it, which its own rules may have cut off."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if guards:
        signal.signal(signal.SIGHUP, signal.SIG_IGN)


def ready(name: str, switch: SwitchProcess | None = None) -> None:
    """Tells whoever waits for the start: a script, or systemd (sd_notify(3))."""
    if switch and switch.options.guard:
        switch.options.guard.is_tentative = False
    print(f"ready: {name}", flush=True)
    if address := os.environ.get("NOTIFY_SOCKET"):
        with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
            manager.sendto(b"READY=1", re.sub("^@", "\0", address))


async def until_stopped(*jobs: Coroutine[Any, Any, None]) -> None:
    """Runs the jobs until a signal comes or one fails, then cancels them in order."""
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    tasks = [asyncio.create_task(job) for job in (*jobs, stop.wait())]
    done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    for task in tasks:
        task.cancel()
        await asyncio.wait([task])
    for task in done:
        task.result()


async def keep_alive(switch: SwitchProcess) -> None:
    """Restarts the switch when it dies or freezes."""
    try:
        while True:
            switch.relaunch(await asyncio.to_thread(switch.wait))
            await asyncio.to_thread(switch.wait_ready)
    finally:
        # This frees the waiting thread, which asyncio.run would otherwise wait for.
        switch.stop()
