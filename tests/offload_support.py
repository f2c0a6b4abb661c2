"""TCP super-packets, made and received through packet sockets."""

import contextlib
import socket
import struct

from scapy.layers.inet import IP, TCP, UDP
from scapy.layers.l2 import Ether

from p4pf.common.tools import run_tool
from p4pf.topo.links import disable_offloads

ETH_P_ALL, SOL_PACKET, PACKET_AUXDATA, PACKET_VNET_HDR, PACKET_IGNORE_OUTGOING = 3, 263, 8, 15, 23
SO_RCVBUFFORCE, VLAN_VALID = 33, 0x10
NEEDS_CSUM, GSO_TCPV4, GSO_TCPV6, TCP_SUM, UDP_SUM = 1, 1, 4, 16, 6
VIRTIO = struct.Struct("BBHHHH")


def payload(size):
    return (bytes(range(251)) * (size // 251 + 1))[:size]


def cut(packet, step):
    """The frames that a network card would make of a super-packet."""
    data, frames = bytes(packet[TCP].payload), []
    for index, at in enumerate(range(0, len(data), step)):
        segment = packet.copy()
        segment[TCP].remove_payload()
        segment[TCP].seq = (packet[TCP].seq + at) % 2**32
        segment[TCP].flags &= ~((0x80 if at else 0) | (0x09 if at + step < len(data) else 0))
        if IP in segment:
            segment[IP].id += index
        frames.append(bytes(segment / data[at : at + step]))
    return frames


def with_offloads(packet, step=0, unfinished=False):
    """Behind a virtio header. With a `step`, it is a super-packet whose segments have that much payload."""
    frame, undone = bytearray(bytes(packet)), bytes(VIRTIO.size)
    if step or unfinished:
        layer, field = (TCP, TCP_SUM) if TCP in packet else (UDP, UDP_SUM)
        start = len(frame) - len(packet[layer])
        # The sum of the pseudo-header is what the complete checksum lacks without it.
        whole = int.from_bytes(frame[start:] + bytes(len(frame[start:]) % 2))
        frame[start + field : start + field + 2] = (-whole % 0xFFFF).to_bytes(2)
        kind = step and (GSO_TCPV4 if IP in packet else GSO_TCPV6)
        undone = VIRTIO.pack(NEEDS_CSUM, kind, 0, step, start, field)
    return undone + frame


@contextlib.contextmanager
def kernel_cuts(device):
    """Meanwhile, the kernel does to what is sent on `device` what the sender left to the card."""
    disable_offloads(device)
    try:
        yield
    finally:
        run_tool("ethtool", "-K", device, "tx", "on", "tso", "on", "gso", "on")


class Wire(socket.socket):
    """The far end of a port's veth."""

    def __init__(self, device):
        super().__init__(socket.AF_PACKET, socket.SOCK_RAW)
        for option in (PACKET_AUXDATA, PACKET_VNET_HDR, PACKET_IGNORE_OUTGOING):
            self.setsockopt(SOL_PACKET, option, 1)
        self.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, 8 << 20)
        self.bind((device, ETH_P_ALL))
        self.settimeout(20)

    def put(self, packet, step=0, unfinished=False):
        self.send(with_offloads(packet, step, unfinished))

    def get(self):
        """The next frame with its VLAN tag, and its step if it is a super-packet."""
        data, ancillary, _, _ = self.recvmsg(1 << 17, socket.CMSG_SPACE(20))
        status, tag = struct.unpack("I12xH2x", ancillary[0][2])
        frame = data[VIRTIO.size :]
        if status & VLAN_VALID:
            frame = frame[:12] + struct.pack("!HH", 0x8100, tag) + frame[12:]
        return frame, VIRTIO.unpack_from(data)[3]

    def expect(self, layer):
        """The next frame that has this layer."""
        while layer not in (packet := Ether(self.get()[0])):
            pass
        return packet
