"""Frames over veth pairs, in a network namespace of their own."""

import ctypes
import fcntl
import os
import re
import signal
import socket
import struct
import subprocess
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from engine_support import DEADLINE, Client, process, sampler
from sampler_support import Ask, Op
from scapy.layers.inet import IP, TCP, UDP
from scapy.layers.inet6 import IPv6, IPv6ExtHdrDestOpt, IPv6ExtHdrHopByHop, Jumbo
from scapy.layers.l2 import GRE, Dot1Q, Ether
from scapy.layers.sctp import SCTP
from scapy.layers.vxlan import VXLAN
from scapy.utils import RawPcapReader

CLONE_NEWNET = 0x40000000
ETH_P_ALL, SOL_PACKET, PACKET_VNET_HDR, PACKET_IGNORE_OUTGOING = 3, 263, 15, 23
TUNSETIFF, TAP_WITH_VIRTIO_HEADER = 0x400454CA, 0x5002
PACKET_SOCKETS = Path("/proc/thread-self/net/packet")


@pytest.fixture(scope="module")
def namespace():
    """Moves this thread, and so the processes and sockets that it makes."""
    libc = ctypes.CDLL(None)
    with open("/proc/thread-self/ns/net") as original:
        if libc.unshare(CLONE_NEWNET):
            pytest.skip("a network namespace needs root")
        yield
        assert libc.setns(original.fileno(), CLONE_NEWNET) == 0


def ip(command):
    subprocess.run(["ip", *command.split()], check=True)


def wire(device):
    end = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
    end.setsockopt(SOL_PACKET, PACKET_IGNORE_OUTGOING, 1)
    end.bind((device, ETH_P_ALL))
    end.settimeout(DEADLINE)
    return end


@pytest.fixture(scope="module")
def lab(namespace):
    if (setting := Path("/proc/sys/net/ipv6/conf/default/disable_ipv6")).exists():
        setting.write_text("1")
    for n in (1, 2):
        ip(f"link add host{n} mtu 9000 up type veth peer name port{n} mtu 9000")
        ip(f"link set port{n} up")
    with tempfile.TemporaryDirectory() as folder:
        address = f"unix:{folder}/p4runtime"
        with (
            process("embedded", address, "-i", "1@port1", "-i", "2@port2", "--pcap", folder) as engine,
            wire("host1") as one,
            wire("host2") as two,
        ):
            with Client(address) as client:
                client.load(*sampler())
            yield SimpleNamespace(engine=engine, address=address, one=one, two=two, captures=Path(folder))


def forwarded(lab, rest=b""):
    lab.one.send(Ask(Op.FORWARD, 2, rest=rest).pack())
    return Ask.unpack(lab.two.recv(1 << 16))


def counts(lab, name):
    """The named figure for port 1, port 2 and the CPU port, where they have it."""
    lab.engine.send_signal(signal.SIGUSR1)
    report = "".join(lab.engine.stdout.readline() for _ in range(3))
    return [int(count) for count in re.findall(rf"{name} (\d+)", report)]


def eventually(condition):
    deadline = time.monotonic() + DEADLINE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize("size", [0, 1486, *range(1940, 2030, 6), 8986])
def test_frame_of_any_size_crosses_intact(lab, size):
    payload = os.urandom(size)
    reply = forwarded(lab, payload)
    assert (reply.failure, reply.rest) == (1, payload)


@pytest.mark.parametrize("size", [40, 5000])
@pytest.mark.parametrize("tag", ["8100e00a", "81000000", "88a80005"])
def test_vlan_tag_that_the_kernel_strips_is_put_back(lab, tag, size):
    frame = bytes([Op.COUNT, *range(11)]) + bytes.fromhex(tag) + b"\x08\x00" + bytes(size)
    with Client(lab.address, election_id=int(tag, 16) + size) as client:
        while not client.is_primary:
            client.is_primary = client.next_standing()
        lab.one.send(frame)
        assert Ask.unpack(client.receive())._replace(length=0) == Ask.unpack(frame)


ETHER = Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02")
V4, V6 = IP(src="10.0.0.1", dst="10.0.0.2"), IPv6(src="fd00::1", dst="fd00::2")


def taken_in(lab, packet, layer, field, gso_type=0, gso_size=0):
    """What the pipeline gets when the checksum at `field` of `layer`, and the cutting, are left undone."""
    frame, start = bytearray(bytes(packet)), len(packet) - len(packet[layer])
    # The sum of the pseudo-header is what the complete checksum lacks without it.
    whole = int.from_bytes(frame[start:] + bytes(len(frame[start:]) % 2))
    frame[start + field : start + field + 2] = (-whole % 0xFFFF).to_bytes(2)
    with wire("host1") as sender, RawPcapReader(str(lab.captures / "port1_in.pcap")) as reader:
        reader.f.seek(0, os.SEEK_END)
        sender.setsockopt(SOL_PACKET, PACKET_VNET_HDR, 1)
        sender.send(struct.pack("BBHHHH", 1, gso_type, 0, gso_size, start, field) + frame)
        forwarded(lab)
        return [frame for frame, _ in reader][:-1]


@pytest.mark.parametrize(
    ("packet", "layer", "field"),
    [
        (V4 / TCP() / b"odd", TCP, 16),
        (Dot1Q(vlan=5) / V6 / UDP() / bytes(range(250)) / bytes(3000), UDP, 6),
        (V4 / SCTP() / b"data", SCTP, 8),
        (V4 / UDP() / VXLAN() / ETHER / V6 / TCP(), TCP, 16),
        (V4 / GRE() / V4 / UDP(), UDP, 6),
    ],
)
def test_partial_checksum_is_finished(lab, packet, layer, field):
    assert taken_in(lab, ETHER / packet, layer, field) == [bytes(ETHER / packet)]


@pytest.mark.parametrize("headers", [V4, Dot1Q(vlan=5) / V4, V6, V6 / IPv6ExtHdrDestOpt()])
@pytest.mark.parametrize("layer", [TCP, UDP])
def test_super_packet_is_cut_into_segments(lab, headers, layer):
    def packet(index, payload, flags):
        made = (
            ETHER
            / headers
            / (TCP(seq=(1000 * index - 5) % 2**32, flags=flags) if layer is TCP else UDP())
            / payload
        )
        if IP in made:
            made[IP].id = 7 + index
        return made

    data = (bytes(range(251)) * 10)[:2501]
    undone = (6, 5) if layer is UDP else (16, 1 if IP in headers else 4)
    expected = [packet(n, data[1000 * n :][:1000], flags) for n, flags in enumerate(("AC", "A", "APF"))]
    assert taken_in(lab, packet(0, data, "ACPF"), layer, *undone, 1000) == list(map(bytes, expected))


@pytest.mark.parametrize("options", [[], [IPv6ExtHdrHopByHop(options=[Jumbo(jumboplen=160_028)])]])
def test_big_tcp_is_cut_into_segments(lab, options):
    ip("link set host1 gso_max_size 500000")
    data, big = (bytes(range(251)) * 640)[:160_000], ETHER / V6
    big[IPv6].plen = 0
    for option in options:
        big /= option
    segments = [ETHER / V6 / TCP(seq=at, flags="A") / data[at:][:8000] for at in range(0, len(data), 8000)]
    big /= TCP(flags="A", chksum=0) / data
    assert taken_in(lab, big, TCP, 16, 4, 8000) == list(map(bytes, segments))


def test_frames_that_leave_a_port_are_not_taken_for_input(lab):
    with wire("port1") as inside:
        inside.send(Ask(Op.FORWARD, 2, rest=b"outgoing").pack())
    assert Ask.unpack(lab.one.recv(100)).rest == b"outgoing"
    assert forwarded(lab, b"marker").rest == b"marker"


def test_frame_above_the_mtu_is_counted_and_the_next_one_passes(lab):
    ip("link set port2 mtu 1500")
    lab.one.send(Ask(Op.FORWARD, 2, rest=bytes(3000)).pack())
    assert forwarded(lab, b"marker").rest == b"marker"
    ip("link set port2 mtu 9000")
    assert counts(lab, "send drops") == [0, 1]


def test_port_works_again_and_the_thread_sleeps_after_its_link_was_down(lab):
    ip("link set port1 down")
    tasks = Path(f"/proc/{lab.engine.pid}/task").iterdir()
    (forwarder,) = [task for task in tasks if (task / "comm").read_text() == "forwarder\n"]
    eventually(lambda: "(sleeping)" in (forwarder / "status").read_text())
    ip("link set port1 up")
    eventually(lambda: b"state UP" in subprocess.check_output(["ip", "link", "show", "host1"]))
    assert forwarded(lab, b"back").rest == b"back"


def test_captures_hold_what_came_and_went(lab):
    sent = forwarded(lab, b"captured")
    for name, expected in [("port1_in", Ask(Op.FORWARD, 2, rest=b"captured")), ("port2_out", sent)]:
        with RawPcapReader(str(lab.captures / f"{name}.pcap")) as reader:
            assert [frame for frame, _ in reader][-1] == expected.pack()


def test_client_that_reads_nothing_does_not_stall_forwarding(lab):
    with Client(lab.address, election_id=1 << 40):
        (before,) = counts(lab, "packet-in drops")
        for _ in range(200):
            for _ in range(100):
                lab.one.send(Ask(Op.ECHO, rest=bytes(8000)).pack())
            assert forwarded(lab, b"alive").rest == b"alive"
            if counts(lab, "packet-in drops") > [before]:
                return
    pytest.fail("the packet-in queue never filled")


def test_ring_overflow_is_counted(lab):
    before = counts(lab, "received")[0]
    lab.engine.send_signal(signal.SIGSTOP)
    os.waitpid(lab.engine.pid, os.WUNTRACED)
    for _ in range(5000):
        lab.one.send(Ask(Op.FORWARD, 0).pack())
    lab.engine.send_signal(signal.SIGCONT)
    drops = counts(lab, "receive drops")[0]
    assert drops > 0
    eventually(lambda: counts(lab, "received")[0] - before == 5000 - drops)


def await_port1():
    eventually(
        lambda: re.search(rb" 0003 +%d +1 " % socket.if_nametoindex("port1"), PACKET_SOCKETS.read_bytes())
    )


def test_ring_is_made_anew_after_a_super_packet_that_the_kernel_cannot_describe(lab):
    ip("link set port1 down")
    ip("link set port1 name aside")
    try:
        with open("/dev/net/tun", "r+b", buffering=0) as tap:
            fcntl.ioctl(tap, TUNSETIFF, struct.pack("16sH", b"port1", TAP_WITH_VIRTIO_HEADER))
            ip("link set port1 up")
            await_port1()
            unfragmented = struct.pack("BBHHHH", 1, 3, 42, 1400, 34, 6) + bytes(
                ETHER / V4 / UDP() / bytes(3000)
            )
            eventually(lambda: tap.write(unfragmented) and counts(lab, "ring resets"))
            for rest in (b"small", bytes(5000)):
                tap.write(bytes(10) + Ask(Op.FORWARD, 2, rest=rest).pack())
                assert Ask.unpack(lab.two.recv(1 << 16)).rest == rest
    finally:
        ip("link set aside name port1 up")
    await_port1()
