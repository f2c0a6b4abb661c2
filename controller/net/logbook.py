"""Hands each log record to the file, the readers and a device. None of them can hold up the firewall."""

from __future__ import annotations

import asyncio
import contextlib
import logging
import signal
import time
from collections import Counter
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor

from p4pf.controller.errors import ControllerError
from p4pf.controller.net.logdevice import LogDevice
from p4pf.controller.net.logfile import LogFile
from p4pf.controller.net.logreaders import LogReaders
from p4pf.controller.net.pflog import LogRecord
from p4pf.controller.net.settings import NetSettings

log = logging.getLogger(__name__)

FILE_BACKLOG_BYTES = 4 << 20
COUNTS = ("log-records", "log-lost-rate", "log-lost-file", "log-lost-readers", "log-lost-device")


class Logbook:
    """Use it inside `async with logbook.opened()`. It needs no switch, so readers outlast a lost one."""

    def __init__(self, settings: NetSettings) -> None:
        self.counts: Counter[str] = Counter(dict.fromkeys(COUNTS, 0))
        self.readers = LogReaders()
        self._settings = settings
        self._file = None if settings.log_file is None else LogFile(settings.log_file)
        self._disk = ThreadPoolExecutor(1, "log-file")  # one thread keeps the file's operations in order
        self._backlog: list[bytes] = []
        self._backlog_bytes = 0
        self._written = asyncio.Event()
        self._complaint = ""
        self._devices: dict[str, LogDevice | ControllerError | None] = {}

    @contextlib.asynccontextmanager
    async def opened(self) -> AsyncIterator[Logbook]:
        async with contextlib.AsyncExitStack() as stack:
            if self._settings.log_socket is not None:
                await stack.enter_async_context(self.readers.listening(self._settings.log_socket))
            if self._file is not None:
                await self._append(self._file, [])
                stack.callback(self._close_file, self._file)
                loop = asyncio.get_running_loop()
                # Any write, even of nothing, lets go of a file that was rotated and starts the new one.
                loop.add_signal_handler(signal.SIGHUP, self._written.set)
                stack.callback(loop.remove_signal_handler, signal.SIGHUP)
                stack.callback(asyncio.create_task(self._write_file(self._file)).cancel)
            stack.callback(self._close_devices)
            self.add_device("pflog0")
            yield self

    def add_device(self, name: str) -> None:
        """Create a device, or try again to."""
        if self._settings.log_devices and not isinstance(self._devices.get(name), LogDevice):
            try:
                self._devices[name] = LogDevice(name)
            except ControllerError as error:
                self._devices[name] = error  # worth saying only once something is logged

    def write(self, record: LogRecord) -> None:
        self.counts["log-records"] += 1
        data = record.as_pcap(time.time_ns() // 1000, self._settings.log_snaplen)
        self.counts["log-lost-readers"] += self.readers.write(data)
        self._write_device(record)
        if self._backlog_bytes > FILE_BACKLOG_BYTES:
            self.counts["log-lost-file"] += 1
        elif self._file is not None:
            self._backlog.append(data)
            self._backlog_bytes += len(data)
            self._written.set()

    def _write_device(self, record: LogRecord) -> None:
        device = self._devices.get(record.device)
        if isinstance(device, ControllerError):
            log.warning("%s", device)
            self._devices[record.device] = None
        elif device is not None and not device.write(record.as_frame()):
            self.counts["log-lost-device"] += 1

    async def _write_file(self, file: LogFile) -> None:
        while True:
            await self._written.wait()
            self._written.clear()
            records, self._backlog, self._backlog_bytes = self._backlog, [], 0
            await self._append(file, records)

    async def _append(self, file: LogFile, records: list[bytes]) -> None:
        try:
            await asyncio.shield(asyncio.wrap_future(self._disk.submit(file.append, b"".join(records))))
            self._complaint = ""
        except ControllerError as error:
            self.counts["log-lost-file"] += len(records)
            if str(error) != self._complaint:
                self._complaint = str(error)
                log.warning("%s; records are being lost", error)

    def _close_file(self, file: LogFile) -> None:
        if self._backlog:
            self._disk.submit(file.append, b"".join(self._backlog))
        self._disk.submit(file.close)
        self._disk.shutdown()

    def _close_devices(self) -> None:
        for device in self._devices.values():
            if isinstance(device, LogDevice):
                device.close()
        self._devices.clear()
