"""Frames that change family, device or class on devices that the switch shares with Linux."""

import contextlib
import fcntl
import socket
import struct
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest
from engine_support import TARGETS, Client, process
from lab_support import needs_root
from offload_support import VIRTIO, Wire, cut, kernel_cuts, with_offloads
from passage_support import (
    DATAGRAM,
    MAC,
    P4INFO,
    PROGRAM,
    STREAM,
    V4,
    V6,
    Classes,
    link,
    order,
    write_session,
)
from scapy.layers.inet import IP, UDP

from p4pf.common import bpf
from p4pf.common.tools import run_tool
from p4pf.topo.namespaces import private_network

pytestmark = [needs_root, *TARGETS[1].marks]
ONE, TWO, TUNNEL, HOST_SIDE, BY_PORT = 1, 2, 4, 256, 1 << 30
TUNSETIFF, TUN_WITH_VIRTIO_HEADER = 0x400454CA, 0x5001
FAMILIES = [(V4, V6), (V6, V4)]


def ip(command):
    run_tool("ip", *command.split())


def guard(devices):
    programs = [bpf.attached(socket.if_nametoindex(name)) for name in reversed(bpf.loop_names(bpf.GUARDED))]
    guarded = bpf.open_map(programs[0], "guarded")
    for port, name in devices.items():
        device = socket.if_nametoindex(name)
        value = struct.pack("=IHH", device, port, port == TUNNEL).ljust(guarded.value_size, b"\0")
        for key in (device, BY_PORT | port):
            bpf.check(bpf.library().bpf_map_update_elem(guarded.descriptor, struct.pack("=I", key), value, 0))
        for hook, number in zip((bpf.INGRESS, bpf.EGRESS), programs, strict=True):
            with bpf.opened(number) as program:
                bpf.attach(device, hook, program)


@pytest.fixture(scope="module")
def lab():
    """Linux has the packets' destinations, and sends nothing of its own accord."""
    with private_network(), tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        for setting, value in {"ipv6/conf/default/addr_gen_mode": 1, "ipv4/conf/all/rp_filter": 0}.items():
            Path("/proc/sys/net", setting).write_text(str(value))
        tunnel = stack.enter_context(open("/dev/net/tun", "r+b", buffering=0))
        fcntl.ioctl(tunnel, TUNSETIFF, struct.pack("16sH", b"tunnel", TUN_WITH_VIRTIO_HEADER))
        ip("link set tunnel mtu 9000 up")
        for number in (ONE, TWO):
            ip(f"link add port{number} address {link().dst} type veth peer name far{number}")
            for name in (f"port{number}", f"far{number}"):
                ip(f"link set {name} mtu 9000 up")
        ip("link set lo up")
        for packet in (V4, V6):
            ip(f"address add {packet.dst} dev lo")
        address = f"unix:{folder}/p4runtime"
        stack.enter_context(process("kernel", address, "--guard", prefix=["env"]))
        client = stack.enter_context(Client(address))
        client.load(PROGRAM, P4INFO)
        write_session(client, 1, [TUNNEL, HOST_SIDE + TWO])
        guard({ONE: "port1", TWO: "port2", TUNNEL: "tunnel"})
        listener = stack.enter_context(socket.socket(socket.AF_INET6, socket.SOCK_DGRAM))
        listener.bind(("::", DATAGRAM.dport))
        listener.settimeout(20)
        one, two, inside = (stack.enter_context(Wire(name)) for name in ("far1", "far2", "port1"))
        yield SimpleNamespace(
            client=client, tunnel=tunnel, listener=listener, one=one, two=two, inside=inside
        )


def send(lab, source, packet, **how):
    """`inside` stands for Linux, sending on the first device."""
    if source == "tunnel":
        lab.tunnel.write(with_offloads(packet, **how))
    else:
        getattr(lab, source).put(link() / packet, **how)


def received(lab):
    data, (sender, *_) = lab.listener.recvfrom(9000)
    return data, sender.removeprefix("::ffff:")


@pytest.mark.parametrize("unfinished", [False, True])
@pytest.mark.parametrize(("old", "new"), FAMILIES)
@pytest.mark.parametrize("to", [ONE, TWO, TUNNEL])
@pytest.mark.parametrize("source", ["one", "inside", "tunnel"])
def test_linux_receives_the_other_family(lab, source, to, old, new, unfinished):
    order(lab.client, HOST_SIDE + to, translate=1)
    send(lab, source, old / DATAGRAM, unfinished=unfinished)
    assert received(lab) == (DATAGRAM.load, new.src)


@pytest.mark.parametrize(("old", "new"), FAMILIES)
@pytest.mark.parametrize("to", [ONE, TUNNEL])
@pytest.mark.parametrize("source", ["one", "inside", "tunnel"])
def test_super_packet_leaves_in_the_other_family(lab, source, to, old, new):
    order(lab.client, to, translate=1)
    expected = [frame[14:] for frame in cut(link() / new / STREAM, 1000)]
    with kernel_cuts("port1"):
        send(lab, source, old / STREAM, step=1000)
        frames = [
            lab.one.get()[0][14:] if to == ONE else lab.tunnel.read(9000)[VIRTIO.size :] for _ in expected
        ]
    assert frames == expected


def test_copies_reach_a_device_without_a_header_and_linux(lab):
    order(lab.client, 3, mac=MAC - 1, translate=1, copies=1, session=1)
    send(lab, "one", V4 / DATAGRAM, unfinished=True)
    assert lab.tunnel.read(9000)[VIRTIO.size :] == bytes(V6 / DATAGRAM)
    assert received(lab) == (DATAGRAM.load, V6.src)


@pytest.mark.parametrize(
    ("to", "own", "given", "counts"),
    [
        (ONE, 0, 2, [0, 1, 0]),
        (ONE, 3, 2, [0, 1, 0]),
        (ONE, 2, 0, [0, 1, 0]),
        (TWO, 0, 2, [0, 1, 0]),
        (TWO, 2, 0, [1, 0, 0]),
    ],
)
def test_linuxs_own_priority_holds_only_on_its_own_device(lab, to, own, given, counts):
    order(lab.client, to, priority=given and Classes.MAJOR + given)
    lab.inside.setsockopt(
        socket.SOL_SOCKET, socket.SO_PRIORITY, struct.pack("=I", own and Classes.MAJOR + own)
    )
    with Classes(f"port{to}") as classes:
        send(lab, "inside", V4 / DATAGRAM)
        (lab.one if to == ONE else lab.two).expect(UDP)
        assert classes.counts() == counts


def test_packet_out_has_its_class(lab):
    with Classes("port2") as classes:
        for priority, counts in [(Classes.MAJOR + 2, [0, 1, 0]), (0, [1, 1, 0])]:
            order(lab.client, TWO, priority=priority)
            lab.client.send(bytes(link() / V4 / DATAGRAM))
            lab.two.expect(IP)
            assert classes.counts() == counts
