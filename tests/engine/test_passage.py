"""How frames leave both switches' ports: in another family, as copies, and by a qdisc's classes."""

import contextlib
import os
import signal
import tempfile
from types import SimpleNamespace

import pytest
from engine_support import CPU, TARGETS, Client, process
from lab_support import needs_root
from offload_support import Wire, cut, kernel_cuts, payload
from passage_support import (
    DATAGRAM,
    MAC,
    P4INFO,
    PROGRAM,
    PUNT_BYTES,
    STREAM,
    TRANSLATIONS,
    V4,
    V6,
    Classes,
    link,
    order,
    write_session,
)
from scapy.layers.inet import IP, TCP, UDP

from p4pf.topo.links import add_veth
from p4pf.topo.namespaces import private_network

pytestmark = needs_root
PORTS = 1, 2, 4
TO_CPU, TO_FOUR, TO_BOTH = 1, 2, 3


@pytest.fixture(scope="module", params=TARGETS[:2])
def lab(request):
    with private_network(), tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        for port in PORTS:
            add_veth(f"port{port}", f"far{port}", 9000)
        address, ports = f"unix:{folder}/p4runtime", [f"-i{port}@port{port}" for port in PORTS]
        switch = stack.enter_context(process(request.param, address, *ports, prefix=["env"]))
        client = stack.enter_context(Client(address))
        client.load(PROGRAM, P4INFO)
        for number, replicas in {TO_CPU: [CPU], TO_FOUR: [4], TO_BOTH: [2, 4]}.items():
            write_session(client, number, replicas)
        one, two, four = (stack.enter_context(Wire(f"far{port}")) for port in PORTS)
        yield SimpleNamespace(target=request.param, switch=switch, client=client, one=one, two=two, four=four)


@contextlib.contextmanager
def in_kernel_alone(lab):
    if lab.target == "kernel":
        lab.switch.send_signal(signal.SIGSTOP)
        os.waitpid(lab.switch.pid, os.WUNTRACED)
    try:
        yield
    finally:
        lab.switch.send_signal(signal.SIGCONT)


def forms(link, headers):
    """Packets, each with how it is sent."""
    return [
        (link / headers / DATAGRAM, {}),
        (link / headers / DATAGRAM, {"unfinished": True}),
        (link / headers / STREAM, {"unfinished": True}),
        (link / headers / STREAM, {"step": 1000}),
    ]


def wire_frames(link, old, new):
    """What the forms become. An extension header has a super-packet cut up first, so its ids are equal."""
    *singles, (whole, _) = forms(link, new)
    segments = cut(whole, 1000)
    if old.payload:
        segments = [bytes(link / new / type(link)(each)[TCP]) for each in segments]
    return [*(bytes(packet) for packet, _ in singles), *segments]


@pytest.mark.parametrize(("tag_in", "tag_out"), [(0, 0), (5, 0), (0, 6), (5, 6)])
@pytest.mark.parametrize("case", TRANSLATIONS)
def test_packet_leaves_in_the_other_family(lab, case, tag_in, tag_out):
    old, new = TRANSLATIONS[case]
    order(lab.client, 2, translate=1, vlan=tag_out)
    expected = wire_frames(link(tag_out), old, new)
    with kernel_cuts("port2"), in_kernel_alone(lab):
        for packet, how in forms(link(tag_in), old):
            lab.one.put(packet, **how)
        assert [lab.two.get()[0] for _ in expected] == expected


@pytest.mark.parametrize("tag", [0, 5])
@pytest.mark.parametrize("case", TRANSLATIONS)
def test_packet_is_punted_in_the_other_family(lab, case, tag):
    old, new = TRANSLATIONS[case]
    order(lab.client, CPU, translate=1, vlan=tag)
    for packet, how in forms(link(tag), old):
        lab.one.put(packet, **how)
    expected = wire_frames(link(tag), old, new)
    assert [lab.client.receive()[PUNT_BYTES:] for _ in expected] == expected


@pytest.mark.parametrize(("old", "new", "size"), [(V4, V6, 2501), (V6, V4, 2501), (V4, V6, 65495)])
def test_super_packet_stays_whole(lab, old, new, size):
    order(lab.client, 2, translate=1)
    stream = TCP(flags="A") / payload(size)
    lab.one.put(link() / old / stream, 1000)
    if size < 65000:
        frame, step = lab.two.get()
        assert (len(frame), step) == (len(link() / new / stream), 1000)
    else:  # Linux may cut up what is too long for the device
        data = b""
        while len(data) < size:
            data += lab.two.get()[0][len(link() / new / TCP()) :]
        assert data == payload(size)


@pytest.mark.parametrize("case", ["4", "6", "4-option"])
def test_copies_have_the_family_and_tag_of_their_originals(lab, case):
    old, new = TRANSLATIONS[case]
    order(lab.client, 2, translate=1, vlan=6, flood=TO_FOUR, copies=1, session=TO_CPU)
    with kernel_cuts("port2"), kernel_cuts("port4"):
        for packet, how in forms(link(5, 1), old):
            lab.one.put(packet, **how)
        expected = wire_frames(link(6), old, new)
        assert [lab.two.get()[0] for _ in expected] == expected
        assert [lab.four.get()[0] for _ in expected] == wire_frames(link(5, 1), old, old)
        assert [lab.client.receive()[PUNT_BYTES:] for _ in expected] == wire_frames(
            link(6, MAC + 1), old, new
        )


def test_copies_follow_their_original_and_need_no_process(lab):
    with kernel_cuts("port2"), kernel_cuts("port4"):
        order(lab.client, 2, translate=1, copies=1, session=TO_BOTH)
        with in_kernel_alone(lab):
            lab.one.put(link(5) / V4 / STREAM, 1000)
            first, second = (cut(link(0, mac) / V6 / STREAM, 1000) for mac in (MAC, MAC + 1))
            assert [lab.two.get()[0] for _ in range(6)] == first + second
            assert [lab.four.get()[0] for _ in range(3)] == second
        order(lab.client, 511, flood=TO_BOTH)
        with in_kernel_alone(lab):
            lab.one.put(request := link() / (b"who has" * 7))
            assert [lab.two.get()[0], lab.four.get()[0]] == [bytes(request)] * 2


def numbered(number, tos=0, size=4):
    return link() / IP(src=V4.src, dst=V4.dst, tos=tos) / UDP() / number.to_bytes(size)


@pytest.mark.parametrize("way", ["port", "packet-out", "ring"])
def test_priority_names_a_class_and_is_not_inherited(lab, way):
    """The program takes a second tag for payload, which the kernel switch leaves to its process."""
    send = lab.client.send if way == "packet-out" else lab.one.put
    with Classes("port2") as classes:
        for priority, counts in [
            (Classes.MAJOR + 2, [0, 1, 0]),
            (0, [1, 1, 0]),
            (Classes.MAJOR + 2, [1, 2, 0]),
        ]:
            order(lab.client, 2, priority=priority, vlan=6)
            send(bytes(link(5) / link(7).payload / V4 if way == "ring" else numbered(0)))
            lab.two.get()
            assert classes.counts() == counts


def test_copy_has_no_class(lab):
    order(lab.client, 2, priority=Classes.MAJOR + 2, copies=1, session=TO_BOTH)
    with Classes("port2") as classes:
        lab.one.put(numbered(0))
        assert lab.two.get() != lab.two.get() == lab.four.get()
        assert classes.counts() == [1, 1, 0]


@pytest.mark.parametrize("way", ["port", "packet-out"])
def test_full_class_holds_up_no_other_and_drops_each_frame_once(lab, way):
    """The slow class holds more than an ordinary send buffer would."""
    send = lab.client.send if way == "packet-out" else lab.one.put
    order(lab.client, 2, priority=Classes.MAJOR)
    slow, rounds, each = bytes(numbered(0, 3, 8000)), 60, 50
    with Classes("port2", limit=2500) as classes:
        for turn in range(rounds):
            quick = [bytes(numbered(turn, tos)) for tos in (1, 2)]
            for frame in (*[slow] * (each - 1), quick[0], slow, quick[1]):
                send(frame)
            arrived = iter(lambda: lab.two.get()[0], None)
            assert [next(frame for frame in arrived if frame != slow) for _ in quick] == quick
        counts = [classes.counts(name)[2] for name in ("packets", "qlen", "drops")]
    assert (counts[1], sum(counts)) == (2500, rounds * each)
