"""A Linux tap device, such as pflog0, on which logged packets appear to arrive."""

from __future__ import annotations

import contextlib
import errno
import fcntl
import os
import socket
import struct
from pathlib import Path

from p4pf.controller.errors import ControllerError

_TUNSETIFF, _SIOCSIFFLAGS = 0x400454CA, 0x8914
_TAP, _NO_PACKET_INFO, _EXCLUSIVE = 0x0002, 0x1000, 0x8000
_UP, _NO_ARP = 0x01, 0x80
_REQUEST = struct.Struct("16sH22x")


class LogDevice:
    """The device lasts as long as this is open, so not even a crash leaves it behind."""

    def __init__(self, name: str) -> None:
        try:
            with contextlib.ExitStack() as undo:
                self._descriptor = os.open("/dev/net/tun", os.O_RDWR | os.O_NONBLOCK)
                undo.callback(self.close)
                self._create(name)
                undo.pop_all()
        except OSError as error:
            cause = "the name is taken" if error.errno == errno.EBUSY else error.strerror
            raise ControllerError(f"no {name} device ({cause}); `p4pf log` still has the log") from None

    def _create(self, name: str) -> None:
        request = _REQUEST.pack(name.encode(), _TAP | _NO_PACKET_INFO | _EXCLUSIVE)
        fcntl.ioctl(self._descriptor, _TUNSETIFF, request)
        # Otherwise the host's own router solicitations would show up among the records.
        with contextlib.suppress(OSError):
            Path(f"/proc/sys/net/ipv6/conf/{name}/disable_ipv6").write_text("1")
        with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as control:
            fcntl.ioctl(control, _SIOCSIFFLAGS, _REQUEST.pack(name.encode(), _UP | _NO_ARP))

    def write(self, frame: bytes) -> bool:
        """False if the frame is lost, as when someone has set the device down."""
        try:
            os.write(self._descriptor, frame)
        except OSError:
            return False
        return True

    def close(self) -> None:
        os.close(self._descriptor)
