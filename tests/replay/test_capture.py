"""Reading capture files."""

import gzip
import io
import random
import shutil
import struct
import subprocess

import pytest
from replay_support import (
    CLIENT,
    CLIENT6,
    EPOCH,
    ETHERNET,
    LAN_MAC,
    RAW,
    REMOTE,
    REMOTE6,
    block,
    cooked,
    interface,
    packet_block,
    pcap,
    section,
    to_firewall,
    udp,
)
from scapy.layers.l2 import ARP, Dot1AD, Dot1Q
from scapy.utils import PcapNgWriter, wrpcap

from p4pf.replay.capture import Capture, CaptureError, Writer

V4, V6 = udp(CLIENT, 1000, REMOTE, 53, b"odd"), udp(CLIENT6, 1000, REMOTE6, 53)
PCAPNG = section() + interface(RAW) + packet_block(0, 1, V4) + packet_block(0, 2, V6)


@pytest.fixture
def read(tmp_path):
    def read(data):
        (tmp_path / "c").write_bytes(data)
        with Capture(tmp_path / "c") as read.capture:
            return list(read.capture)

    return read


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("nanoseconds", [False, True])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_pcap(read, order, nanoseconds, pack):
    frames = read(pack(pcap([(1.000002003, V4), (2, V6)], order=order, nanoseconds=nanoseconds)))
    assert [(each.time - EPOCH * 10**9, each.family, each.data) for each in frames] == [
        (1_000_002_003 if nanoseconds else 1_000_002_000, 4, bytes(V4)),
        (2 * 10**9, 6, bytes(V6)),
    ]
    assert not read.capture.cut


@pytest.mark.parametrize(
    ("link_type", "data", "wanted"),
    [
        (ETHERNET, to_firewall(LAN_MAC, V4), {"dst_mac": bytes.fromhex("020000000101"), "vlans": ()}),
        (ETHERNET, to_firewall(LAN_MAC, Dot1Q(vlan=10, prio=5) / V4), {"vlans": (10,)}),
        (ETHERNET, to_firewall(LAN_MAC, Dot1Q(vlan=0, prio=5) / V4), {"vlans": ()}),
        (ETHERNET, to_firewall(LAN_MAC, Dot1AD(vlan=7) / Dot1Q(vlan=10) / V4), {"vlans": (7, 10)}),
        (ETHERNET | 0x24000000, to_firewall(LAN_MAC, V4), {}),
        (113, cooked(V4), {"outbound": False, "src_mac": bytes.fromhex("020000000909")}),
        (113, cooked(V4, outgoing=True, hardware=772), {"outbound": True, "loopback": True}),
        (276, cooked(V4, version=2), {"outbound": False, "src_mac": bytes.fromhex("020000000909")}),
        (276, cooked(V4, outgoing=True, version=2), {"outbound": True, "loopback": False}),
        (228, V4, {"src_mac": None, "outbound": None}),
        (0, b"\2\0\0\0" + bytes(V4), {}),
        (108, b"\0\0\0\2" + bytes(V4), {}),
        (12, b"\0\0\0\2" + bytes(V4), {}),
        (12, V4, {}),
        (14, V4, {}),
    ],
    ids=lambda value: value if isinstance(value, int) else "",
)
def test_link_types(read, link_type, data, wanted):
    (frame,) = read(pcap([data], link_type))
    assert (frame.family, frame.data, frame.length) == (4, bytes(V4), len(V4))
    assert {name: getattr(frame, name) for name in wanted} == wanted


@pytest.mark.parametrize(
    ("link_type", "header"), [(12, b"\0\0\0\x18"), (0, b"\x1c\0\0\0"), (0, b"\0\0\0\x1e")]
)
def test_each_systems_number_for_ipv6(read, link_type, header):
    (frame,) = read(pcap([header + bytes(V6)], link_type))
    assert (frame.family, frame.data) == (6, bytes(V6))


def test_frames_without_ip(read):
    arp = ARP(hwsrc=LAN_MAC, psrc=CLIENT, pdst=REMOTE)
    assert [each.family for each in read(pcap([to_firewall(LAN_MAC, arp), b"", b"abc"], ETHERNET))] == [
        None
    ] * 3


def test_a_snap_length_keeps_the_true_length(read):
    (frame,) = read(pcap([to_firewall(LAN_MAC, V6)], ETHERNET, snap=20))
    assert (frame.data, frame.length) == (bytes(V6)[:6], len(V6))


@pytest.mark.parametrize("order", "<>")
def test_pcapng_with_several_interfaces_and_sections(read, order):
    other = "<>".replace(order, "")
    frames = read(
        section(order)
        + interface(ETHERNET, {2: b"eth1", 9: b"\x09"}, order)
        + interface(RAW, {2: b"tun0\0", 9: b"\x8a", 14: struct.pack(f"{order}q", 100)}, order)
        + block(4, bytes(4), order)
        + packet_block(1, 512, V4, {1: b"a comment", 2: struct.pack(f"{order}I", 2)}, order)
        + packet_block(0, EPOCH * 10**9 + 1, to_firewall(LAN_MAC, V6), None, order)
        + section(other)
        + interface(RAW, {2: b"eth0"}, other)
        + block(2, struct.pack(f"{other}HHIIII", 0, 9, 0, 7, len(V4), len(V4)) + bytes(V4), other)
        + block(3, struct.pack(f"{other}I", len(V4)) + bytes(V4), other)
    )
    assert [(each.time, each.device, each.outbound, each.data) for each in frames] == [
        (100_500_000_000, "tun0", True, bytes(V4)),
        (EPOCH * 10**9 + 1, "eth1", None, bytes(V6)),
        (7000, None, None, bytes(V4)),
        (7000, None, None, bytes(V4)),
    ]


def test_files_from_another_writer(read, tmp_path):
    frame = to_firewall(LAN_MAC, V4)
    frame.time = EPOCH + 0.5
    wrpcap(str(tmp_path / "old"), [frame], gz=True, nano=True)
    with PcapNgWriter(str(tmp_path / "new")) as writer:
        writer.write(frame)
    for name in ("old", "new"):
        (found,) = read((tmp_path / name).read_bytes())
        assert (found.time, found.data) == (EPOCH * 10**9 + 500_000_000, bytes(V4))


@pytest.mark.parametrize("data", [pcap([V4, V6]), PCAPNG], ids=["pcap", "pcapng"])
def test_a_cut_last_record(read, data):
    for missing in range(1, len(V6) + 16):
        assert [each.data for each in read(data[:-missing])] == [bytes(V4)]
        assert read.capture.cut


def test_a_cut_gzip_file(read):
    packets = [bytes(V4) + random.Random(number).randbytes(100) for number in range(200)]
    data = gzip.compress(pcap(packets))
    frames = read(data[: len(data) // 2])
    assert len(frames) > 80 and read.capture.cut
    assert [each.data for each in frames] == packets[: len(frames)]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"pass all\n", "is not a pcap or pcapng file"),
        (b"\x28\xb5\x2f\xfd....", "pipe it through `zstd -dc`"),
        (b"\x1f\x8bnonsense, and more", "the compressed data is damaged"),
        (pcap([V4], 127), r"link type 127 \(802.11 with radiotap\) is not supported"),
        (pcap([V4]) + b"\xff" * 40, "after packet 1: the file is damaged: a record claims 4294967295 bytes"),
        (section() + packet_block(0, 0, V4), "does not describe its interface 0"),
        (PCAPNG[:-1] + b"\1", "after packet 1: .* two lengths differ"),
        (section() + block(1, b""), "too short for its fields"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_errors_name_the_file_and_the_cause(read, data, cause):
    with pytest.raises(CaptureError, match=f"/c: .*{cause}"):
        read(data)


def test_damage_raises_nothing_else(read):
    chance, refused = random.Random(1), 0
    for _ in range(300):
        data = bytearray(chance.choice([PCAPNG, pcap([V4, V6]), gzip.compress(PCAPNG, mtime=0)]))
        for _ in range(chance.randint(1, 3)):
            data[chance.randrange(len(data))] = chance.choice([0, 1, 255, chance.randrange(256)])
        try:
            read(data)
        except CaptureError:
            refused += 1
    assert 50 < refused < 300


def written():
    file = io.BytesIO()
    writer = Writer(file, ["lan", "wan"])
    frame = bytes(to_firewall(LAN_MAC, V4))
    writer.write(EPOCH * 10**9 + 1, "wan", frame, len(frame) + 5, outbound=True)
    return file.getvalue()


def test_what_is_written_reads_back(read):
    (frame,) = read(written())
    assert (frame.time, frame.device, frame.outbound) == (EPOCH * 10**9 + 1, "wan", True)
    assert (frame.data, frame.length) == (bytes(V4), len(V4) + 5)


@pytest.mark.skipif(not shutil.which("tcpdump"), reason="tcpdump is not on PATH")
def test_tcpdump_reads_what_is_written():
    result = subprocess.run(
        ["tcpdump", "-nq", "-tt", "--nano", "-r", "-"], input=written(), capture_output=True
    )
    assert f"{EPOCH}.000000001 IP {CLIENT}.1000 > {REMOTE}.53" in result.stdout.decode(), result.stderr
