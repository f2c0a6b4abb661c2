"""Reading nothing is no success, and --fail-on does not pass on what it never judged."""

import pytest
from replay_support import (
    CLIENT,
    ETHERNET,
    HOST_MAC,
    LAN_MAC,
    REMOTE,
    command,
    files,
    pcap,
    tcp,
    to_firewall,
    udp,
)
from scapy.layers.l2 import ARP, Dot1Q, Ether

from p4pf.cli.main import main

QUERY = udp(CLIENT, 1000, REMOTE, 53)
FRAME = bytes(to_firewall(LAN_MAC, QUERY))
WHO_HAS = to_firewall(LAN_MAC, ARP(hwsrc=HOST_MAC, psrc=CLIENT, pdst="10.0.0.1"))
PPPOE = bytes(Ether(src=HOST_MAC, dst=LAN_MAC, type=0x8864)) + b"\x11\0\0\1\0\x22\0\x21" + bytes(QUERY)
STRANGE_VLAN = to_firewall(LAN_MAC, Dot1Q(vlan=99) / QUERY)


def test_openbsds_link_type_12_is_judged(tmp_path):
    arguments = files(tmp_path, "block", lan=pcap([b"\0\0\0\2" + bytes(QUERY)], 12))
    status, out, _ = command(*arguments, "--fail-on", "blocked")
    assert status == 1 and out.startswith("Packets: 0 passed, 1 blocked")


@pytest.mark.parametrize(
    ("captures", "cause"),
    [
        ({"lan": b""}, "lan.pcap: is empty"),
        ({"lan": pcap([])}, "no packet that the rules could judge"),
        ({"lan": pcap([QUERY])[:-1]}, "no packet that the rules could judge"),
        ({"lan": pcap([WHO_HAS], ETHERNET)}, "no packet that the rules could judge"),
        ({"lan": pcap([FRAME], ETHERNET, snap=20)}, "lan.pcap: none of its packets"),
        ({"lan": pcap([QUERY]), "wan": b""}, "wan.pcap: is empty"),
        ({"lan": pcap([QUERY]), "wan": pcap([WHO_HAS, PPPOE], ETHERNET)}, "wan.pcap: none of its packets"),
    ],
)
def test_reading_nothing_is_an_error(tmp_path, captures, cause):
    status, _, err = command(*files(tmp_path, "pass", **captures))
    assert status == 2 and cause in err


@pytest.mark.parametrize(
    ("capture", "cause"),
    [
        (pcap([FRAME, FRAME], ETHERNET)[:-1], "lan.pcap is cut short"),
        (pcap([FRAME, PPPOE], ETHERNET), "PPPoE"),
        (pcap([FRAME, STRANGE_VLAN], ETHERNET), "their VLAN"),
        (pcap([QUERY, tcp(CLIENT, 1000, REMOTE, 23, "S")], snap=32), "snap length"),
        (pcap([QUERY, b"\x10" + bytes(QUERY)]), "link header"),
    ],
    ids=["cut", "pppoe", "vlan", "snap", "not ip"],
)
def test_fail_on_does_not_pass_on_a_part(tmp_path, capture, cause):
    status, out, err = command(*files(tmp_path, "pass", lan=capture), "--fail-on", "blocked")
    assert status == 2 and out.startswith("Packets: 1 passed") and cause in err


def test_a_failure_in_a_part_stands(tmp_path):
    arguments = files(tmp_path, "block", lan=pcap([FRAME, PPPOE], ETHERNET))
    assert command(*arguments, "--fail-on", "blocked")[0] == 1


def test_arp_and_an_idle_link_are_no_gaps(tmp_path):
    arguments = files(tmp_path, "pass", lan=pcap([WHO_HAS, FRAME], ETHERNET), wan=pcap([]))
    assert command(*arguments, "--fail-on", "blocked")[0] == 0


def test_changed_needs_something_to_compare_with(tmp_path):
    status, _, err = command(*files(tmp_path, "block", anywhere=pcap([QUERY])), "--fail-on", "changed")
    assert status == 2 and "what the firewall sent" in err


def test_no_profile_is_made_of_what_a_snap_length_left(tmp_path, capsys):
    (tmp_path / "c").write_bytes(pcap([QUERY, tcp(CLIENT, 1000, REMOTE, 23, "S")], snap=32))
    assert main(["profile", str(tmp_path / "c")]) != 0
    assert "cut short" in capsys.readouterr().err
