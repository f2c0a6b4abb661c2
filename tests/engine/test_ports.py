"""Frames over veth pairs, in a network namespace of their own."""

import contextlib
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
from engine_support import (
    DEADLINE,
    INSERT,
    MODIFY,
    Client,
    assign,
    field,
    number,
    process,
    program,
    sampler,
    update,
)
from finsy.proto import p4r
from offload_support import (
    ETH_P_ALL,
    PACKET_IGNORE_OUTGOING,
    PACKET_VNET_HDR,
    SOL_PACKET,
    Wire,
    cut,
    kernel_cuts,
    payload,
)
from sampler_support import Ask, Op, clone_session, ident, meter_entry
from scapy.layers.inet import IP, TCP, UDP, IPOption_Router_Alert
from scapy.layers.inet6 import IPv6, IPv6ExtHdrDestOpt, IPv6ExtHdrHopByHop, Jumbo
from scapy.layers.l2 import GRE, Dot1Q, Ether
from scapy.layers.sctp import SCTP
from scapy.layers.vxlan import VXLAN
from scapy.utils import RawPcapReader

CLONE_NEWNET = 0x40000000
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


@contextlib.contextmanager
def two_ports(host, port, end):
    if (setting := Path("/proc/sys/net/ipv6/conf/default/disable_ipv6")).exists():
        setting.write_text("1")
    for n in (1, 2):
        ip(f"link add {host}{n} mtu 9000 up type veth peer name {port}{n} mtu 9000")
        ip(f"link set {port}{n} up")
    with tempfile.TemporaryDirectory() as folder:
        address = f"unix:{folder}/p4runtime"
        with (
            process("embedded", address, "-i", f"1@{port}1", "-i", f"2@{port}2", "--pcap", folder) as engine,
            end(f"{host}1") as one,
            end(f"{host}2") as two,
        ):
            yield SimpleNamespace(engine=engine, address=address, one=one, two=two, captures=Path(folder))


@pytest.fixture(scope="module")
def lab(namespace):
    with two_ports("host", "port", wire) as lab:
        with Client(lab.address) as client:
            client.load(*sampler())
        yield lab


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
    data = os.urandom(size)
    reply = forwarded(lab, data)
    assert (reply.failure, reply.rest) == (1, data)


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
def test_super_packet_is_captured_as_segments(lab, headers, layer):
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


@pytest.fixture(scope="module")
def bench(namespace):
    """Another engine, whose wires keep super-packets whole, and whose program each test chooses."""
    with two_ports("far", "near", Wire) as bench, Client(bench.address) as bench.client:
        yield bench


def relay(*statements):
    """A program that sends all to port 2. `h` is the two MAC addresses, each in halves."""
    onward = assign(field("standard_metadata", "egress_spec"), number(2))
    return program([(name, 24) for name in "abcd"], [onward, *statements])


def stream(headers, size=2501, flags="ACPF", link=ETHER):
    return link / headers / TCP(seq=2**32 - 5, flags=flags, options=[("Timestamp", (1, 2))]) / payload(size)


WITH_OPTION = IP(src=V4.src, dst=V4.dst, options=IPOption_Router_Alert())


@pytest.mark.parametrize("headers", [V4, V6, Dot1Q(vlan=5) / V4, Dot1Q(vlan=5) / V6, WITH_OPTION])
@pytest.mark.parametrize("size", [1001, 3000, 65000])
def test_super_packet_leaves_whole_for_the_device_to_cut(bench, headers, size):
    bench.client.load(*relay())
    packet, before = stream(headers, size), counts(bench, "(?:received|sent)")
    frames = cut(packet, 1000)
    bench.one.put(packet, 1000)
    whole, step = bench.two.get()
    assert (len(whole), step) == (len(packet), 1000)
    with kernel_cuts("near2"):
        bench.one.put(packet, 1000)
        assert [bench.two.get() for _ in frames] == [(frame, 0) for frame in frames]
    expected = [before[0] + 2 * len(frames), *before[1:3], before[3] + 2 * len(frames)]
    eventually(lambda: counts(bench, "(?:received|sent)") == expected)
    for name in ("near1_in", "near2_out"):
        with RawPcapReader(str(bench.captures / f"{name}.pcap")) as reader:
            assert [frame for frame, _ in reader][-len(frames) :] == frames


@pytest.mark.parametrize(
    ("packet", "step", "told"),
    [
        (stream(V4), 1000, [(2, 1501)]),
        (stream(V6, 2000), 1000, [(1, 1000)]),
        (stream(V4, 1280), 10, [(127, 1270)]),
        (stream(V4), 0, [(0, 0)]),
        (stream(V4, 1281), 10, [(0, 0)] * 129),
        (stream(V4, flags="AU"), 1000, [(0, 0)] * 3),
        (stream(V6 / IPv6ExtHdrDestOpt()), 1000, [(0, 0)] * 3),
        (stream(V6, 65500), 8000, [(0, 0)] * 9),
    ],
)
def test_ingress_is_told_what_follows_the_first_segment_of_plain_tcp(bench, packet, step, told):
    tell = [
        assign(field("h", to), field("standard_metadata", name))
        for to, name in (("c", "deq_qdepth"), ("d", "enq_qdepth"))
    ]
    bench.client.load(*relay(*tell))
    bench.one.put(packet, step)
    frames = [bench.two.get()[0] for _ in told]
    assert [(int.from_bytes(frame[6:9]), int.from_bytes(frame[9:12])) for frame in frames] == told


def test_segments_above_the_mtu_are_counted_and_the_last_one_passes(bench):
    bench.client.load(*relay())
    ip("link set near2 mtu 1000")
    try:
        # The engine looks at its devices after each report, so it has by the second.
        before = [counts(bench, "send drops")[1] for _ in range(2)][-1]
        bench.one.put(stream(V4), 1000)
        assert bench.two.get() == (cut(stream(V4), 1000)[-1], 0)
        assert counts(bench, "send drops")[1] == before + 2
    finally:
        ip("link set near2 mtu 9000")


def asking(op, a, size=2501, b=0):
    """A super-packet whose MAC addresses are a question for the sampler."""
    start = Ask(op, a, b).pack()
    return stream(V6, size, link=Ether(dst=start[:6].hex(":"), src=start[6:12].hex(":")))


def test_counter_takes_all_segments_and_the_cpu_port_gets_them_one_by_one(bench):
    bench.client.load(*sampler())
    packet = asking(Op.COUNT, 2)
    bench.one.put(packet, 1000)
    # Egress writes the frame's length over a part of the source address.
    packet[IPv6].src = f"fd00:0:{len(packet):x}::1"
    frames = cut(packet, 1000)
    assert [bench.client.receive() for _ in frames] == frames
    (seen,) = bench.client.read(counter_entry=p4r.CounterEntry(counter_id=ident("seen"), index={"index": 2}))
    assert (seen.data.packet_count, seen.data.byte_count) == (3, sum(map(len, frames)))


def test_checksum_is_that_of_the_headers_that_leave(bench):
    bench.client.load(*sampler())
    packet = asking(Op.FORWARD, 2)
    with kernel_cuts("near2"):
        bench.one.put(packet, 1000)
        packet[IPv6].src, packet.dst = f"fd00:0:{len(packet):x}::1", "0d:01:00:00:00:02"
        assert [bench.two.get()[0] for _ in range(3)] == cut(packet, 1000)


def test_meter_is_charged_all_segments(bench):
    bench.client.load(*sampler())
    entry = meter_entry(1, cir=0, cburst=4, pir=0, pburst=4)
    assert bench.client.write([update(MODIFY, meter_entry=entry)]) == ["OK"]
    (before,) = counts(bench, "packet-in drops")
    bench.one.put(asking(Op.METER, 1), 1000)
    for _ in range(2):
        bench.one.put(Ask(Op.METER, 1).pack())
    assert [Ask.unpack(bench.client.receive()).answer for _ in range(2)] == [0, 2]
    # The colour was written over its IP header.
    assert counts(bench, "packet-in drops") == [before + 3]


def test_super_packet_whose_length_the_program_changed_is_dropped_and_counted(bench):
    bench.client.load(*sampler())
    assert bench.client.write([update(INSERT, packet_replication_engine_entry=clone_session(5))]) == ["OK"]
    (before,) = counts(bench, "packet-in drops")
    bench.one.put(asking(Op.HEADERS, 0, b=2), 1000)
    # Its clone is truncated, and it passes itself.
    bench.one.put(asking(Op.CLONE, 5, 1500), 1000)
    assert [len(Ether(bench.client.receive())[TCP].payload) for _ in range(2)] == [1000, 500]
    assert counts(bench, "packet-in drops") == [before + 3 + 2]

    truncate = {"op": "truncate", "parameters": [number(2000)]}
    bench.client.load(*relay(truncate))
    before = counts(bench, "send drops")[1]
    bench.one.put(stream(V4), 1000)
    bench.one.put(stream(V4, 10))
    assert bench.two.get() == (bytes(stream(V4, 10)), 0)
    assert counts(bench, "send drops")[1] == before + 3
