"""An 802.1Q trunk in user space, because a lab cannot count on the kernel's VLAN module."""

import contextlib
import fcntl
import os
import select
import socket
import struct
import threading

from p4pf.common.errors import SetupError

_ETH_P_ALL, _ETH_P_8021Q = 0x0003, 0x8100
_SOL_PACKET, _PACKET_AUXDATA, _VLAN_VALID = 263, 8, 0x10
_AUXDATA = struct.Struct("I12xH2x")
_PACKET_VNET_HDR = 15
_TUNSETIFF, _TAP_WITH_VIRTIO_HEADER = 0x400454CA, 0x5002
_TUNSETOFFLOAD, _CHECKSUMS_AND_TSO = 0x400454D0, 0x0F
# Before each frame, on both sides: what offloads have left undone.
_VIRTIO = struct.Struct("BBHHHH")
_TAG = struct.Struct("!HH")
_FRAME_BYTES = 1 << 17


class VlanRelay:
    """Makes the tap device `access`, whose frames travel on `trunk` with the tag `vlan`."""

    def __init__(self, trunk: str, access: str, vlan: int) -> None:
        self._vlan = vlan
        try:
            self._tap = os.open("/dev/net/tun", os.O_RDWR)
        except OSError as error:
            raise SetupError(f"a host on a VLAN needs /dev/net/tun: {error.strerror}") from None
        fcntl.ioctl(self._tap, _TUNSETIFF, struct.pack("16sH22x", access.encode(), _TAP_WITH_VIRTIO_HEADER))
        fcntl.ioctl(self._tap, _TUNSETOFFLOAD, _CHECKSUMS_AND_TSO)
        self._trunk = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0)
        self._trunk.setsockopt(_SOL_PACKET, _PACKET_AUXDATA, 1)
        self._trunk.setsockopt(_SOL_PACKET, _PACKET_VNET_HDR, 1)
        self._trunk.bind((trunk, _ETH_P_ALL))
        self._closing = os.eventfd(0)
        self._thread = threading.Thread(target=self._relay, name=f"VLAN {vlan}", daemon=True)
        self._thread.start()

    def close(self) -> None:
        os.eventfd_write(self._closing, 1)
        self._thread.join()
        self._trunk.close()
        os.close(self._tap)
        os.close(self._closing)

    def _relay(self) -> None:
        while True:
            readable, _, _ = select.select([self._tap, self._trunk.fileno(), self._closing], [], [])
            if self._closing in readable:
                return
            # A link that is down or full loses the frame, as a wire would.
            with contextlib.suppress(OSError):
                if self._tap in readable:
                    self._tag()
                if self._trunk.fileno() in readable:
                    self._untag()

    def _tag(self) -> None:
        data = os.read(self._tap, _FRAME_BYTES)
        flags, kind, _, step, sum_start, sum_offset = _VIRTIO.unpack_from(data)
        undone = _VIRTIO.pack(flags, kind, 0, step, sum_start + _TAG.size, sum_offset)
        frame = data[_VIRTIO.size :]
        self._trunk.send(undone + frame[:12] + _TAG.pack(_ETH_P_8021Q, self._vlan) + frame[12:])

    def _untag(self) -> None:
        # The kernel has already moved the tag out of the frame, into the ancillary data.
        frame, ancillary, _, sender = self._trunk.recvmsg(_FRAME_BYTES, socket.CMSG_SPACE(_AUXDATA.size))
        status, tag = _AUXDATA.unpack(ancillary[0][2])
        if sender[2] != socket.PACKET_OUTGOING and status & _VLAN_VALID and tag & 0xFFF == self._vlan:
            os.write(self._tap, frame)
