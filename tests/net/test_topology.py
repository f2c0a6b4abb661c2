"""Which way an address lies."""

from ipaddress import ip_address

import pytest

from p4pf.compiler.network import NO_ROUTE, Exit
from p4pf.compiler.network_file import parse_network
from p4pf.compiler.topology import Topology
from p4pf.p4src.generated.layout import IFACE_NONE, IFACE_SELF

NETWORK = parse_network("""
[interfaces.lan]
port = 1
addresses = ["10.0.0.1/24", "fe80::1/64"]
[interfaces.wan]
port = 2
addresses = ["192.0.2.1/24", "2001:db8::1/64"]
[interfaces.tun0]
addresses = ["10.8.0.1/24"]
[routes]
"0.0.0.0/0" = "192.0.2.254"
"224.1.0.0/16" = "lan"
""")
LAN, WAN = (NETWORK.interface(name).id for name in ("lan", "wan"))


def number(text):
    return ip_address(text).version, int(ip_address(text))


@pytest.mark.parametrize(
    ("expected", "addresses"),
    [
        (LAN, "10.0.0.2"),
        (WAN, "203.0.113.7 2001:db8::2"),
        (IFACE_SELF, "10.0.0.1 10.8.0.1 10.0.0.255 127.9.9.9 224.1.0.1 255.255.255.255 ::1 fe80::2 ff02::1"),
        (IFACE_NONE, "10.8.0.2 2001:db8:9::1"),
    ],
)
def test_egress(expected, addresses):
    assert {NETWORK.exit(*number(each)).interface for each in addresses.split()} == {expected}


def test_route_to_takes_the_named_interface_if_it_has_a_port():
    assert NETWORK.exit(*number("203.0.113.7"), LAN) == Exit(LAN)
    assert NETWORK.exit(*number("203.0.113.7"), NETWORK.interface("tun0").id) == NO_ROUTE


def test_an_interface_with_only_a_link_local_address_borrows_one():
    assert Topology(NETWORK).source(LAN, *number("2001:db8:9::1")) == number("2001:db8::1")[1]
