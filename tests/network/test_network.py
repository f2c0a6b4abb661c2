from ipaddress import ip_address

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from p4pf.compiler.diagnostics import ConfigError
from p4pf.compiler.network_file import load_network, parse_network

TEXT = """\
[interfaces.em0]
port = 1
device = "eth1"
mtu = 9000
addresses = ["10.0.0.1/24", "10.0.0.9/24", "fe80::1/64", "2001:DB8:1::1/64"]
groups = ["inside"]

[interfaces.wan]
port = 2
addresses = ["198.51.100.1/24"]

[interfaces.vlan10]
parent = "em0"
vlan = 10
addresses = ["10.0.10.1/24"]

[interfaces.tun0]
addresses = ["10.8.0.1/32"]
peer = "10.8.0.2"

[routes]
"0.0.0.0/0" = "198.51.100.254"
"::/0" = "fe80::fe%wan"
"10.0.0.128/25" = "10.0.10.2"
"10.9.0.0/16" = "tun0"

[neighbors]
"198.51.100.254" = "02:00:00:00:02:fe"

[hosts.isp]
on = "wan"
addresses = ["198.51.100.254/24"]
"""
NETWORK = parse_network(TEXT)


@pytest.mark.parametrize(
    ("name", "members"),
    [
        ("egress", "wan"),
        ("em", "em0"),
        ("inside", "em0"),
        ("lo", "lo0"),
        ("vlan", "vlan10"),
        ("self", "em0 wan vlan10 tun0 lo0"),
        ("nothing", ""),
    ],
)
def test_members(name, members):
    assert [each.name for each in NETWORK.members(name)] == members.split()


@pytest.mark.parametrize(
    ("name", "modifier", "no_alias", "expected"),
    [
        ("em0", None, False, "10.0.0.1/32 10.0.0.9/32 fe80::1/128 2001:db8:1::1/128"),
        ("em0", None, True, "10.0.0.1/32 2001:db8:1::1/128"),
        ("em0", "network", False, "10.0.0.0/24 2001:db8:1::/64"),
        ("self", "broadcast", False, "10.0.0.255/32 198.51.100.255/32 10.0.10.255/32"),
        ("tun", "peer", False, "10.8.0.2/32"),
        ("lo0", "network", False, "127.0.0.0/8 ::1/128"),
    ],
)
def test_addresses_of(name, modifier, no_alias, expected):
    assert [str(each) for each in NETWORK.addresses_of(name, modifier, no_alias=no_alias)] == expected.split()


@pytest.mark.parametrize(
    ("address", "interface", "gateway"),
    [
        ("10.0.0.5", "em0", None),
        ("10.0.0.200", "vlan10", "10.0.10.2"),
        ("203.0.113.1", "wan", "198.51.100.254"),
        ("2001:db8:9::1", "wan", "fe80::fe"),
        ("10.8.0.2", "tun0", None),
        ("10.9.1.1", "tun0", None),
    ],
)
def test_longest_route_wins(address, interface, gateway):
    route = NETWORK.route(ip_address(address))
    assert route.interface is NETWORK.interface(interface)
    assert route.gateway == (gateway and ip_address(gateway))


def test_no_route():
    assert parse_network("").route(ip_address("10.0.0.1")) is None


def test_vlan_inherits_from_its_parent():
    parent, vlan = NETWORK.by_port(1), NETWORK.by_port(1, 10)
    assert (vlan.name, vlan.port, vlan.mac, vlan.mtu) == ("vlan10", 1, parent.mac, 9000)
    assert [each.name for each in NETWORK.ports.values()] == ["em0", "wan"]


def test_host_takes_the_mac_of_its_neighbor_entry():
    assert NETWORK.hosts[0].mac == bytes.fromhex("0200000002fe")


def test_ids_survive_a_reload_and_are_not_reused_at_once():
    after = parse_network("[interfaces.new]\n[interfaces.wan]\n", previous=NETWORK)
    assert after.interface("wan").id == NETWORK.interface("wan").id
    assert after.interface("wan").mac == NETWORK.interface("wan").mac
    assert NETWORK.by_id(after.interface("new").id) is None


@pytest.mark.parametrize(
    "data",
    [
        TEXT.replace("\n", "\r\n").encode(),
        TEXT.encode("utf-8-sig"),
        TEXT.replace(" = ", "\t=\t").rstrip().encode(),
        ("# caf\xe9\n" + TEXT).encode("latin-1"),
        ("# caf\xe9\n" + TEXT).encode(),
        TEXT.replace("DB8", "db8").encode(),
    ],
    ids=["crlf", "bom", "tabs", "latin-1", "utf-8", "lower-case"],
)
def test_editors_do_not_matter(data):
    assert parse_network(data) == NETWORK


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ("groups", "gruops", 6, "did you mean `groups`?"),
        ("[routes]", "[route]", 21, "did you mean `routes`?"),
        ("port = 2", "port = 1", 9, "port 1 already belongs to em0"),
        ("port = 2", "port = 255", 9, "between 0 and 254"),
        ("port = 2", 'port = "2"', 9, "whole number"),
        ("port = 2", "port = true", 9, "whole number"),
        ("port = 2", "port 2", 9, "not valid TOML"),
        ("port = 2", "port\xa0= 2", 9, "no-break space"),
        ('"eth1"', "\u201ceth1\u201d", 3, "left double quotation mark"),
        ("9000", "1000", 4, "IPv6 needs"),
        ('["inside"]', '["wan"]', 6, "cannot be a group"),
        ("100.1/24", "100.1", 10, "needs a prefix length"),
        ("100.1/24", "100.0/24", 10, "names a network"),
        ("10.0.10.1/24", "10.0.0.1/16", 15, "already belongs to em0"),
        ('parent = "em0"', 'parent = "emm0"', 13, "did you mean `em0`?"),
        ("vlan = 10\n", "", 12, "both `parent` and `vlan`"),
        ('0" = "198.51.100.254"', '0" = "192.0.2.1"', 22, "unreachable"),
        ('0" = "198.51.100.254"', '0" = "198.51.100.1"', 22, "own address"),
        ("fe80::fe%wan", "fe80::fe", 23, "name its interface"),
        ("fe80::fe%wan", "10.0.0.7", 23, "IPv6 gateway"),
        ("10.9.0.0/16", "10.9.0.1/16", 25, "host bits"),
        ("02:fe", "02", 28, "not a MAC address"),
        ('on = "wan"', 'on = "tun0"', 31, "has no `port`"),
        ("100.254/24", "100.1/24", 32, "already belongs to wan"),
    ],
)
def test_a_mistake_is_one_line_with_its_place(old, new, line, cause):
    with pytest.raises(ConfigError) as caught:
        parse_network(TEXT.replace(old, new))
    (message,) = str(caught.value).splitlines()
    assert message.startswith(f"net.toml:{line}: ")
    assert cause in message


def test_missing_file(tmp_path):
    with pytest.raises(ConfigError, match=r"absent\.toml: cannot read it: No such file"):
        load_network(tmp_path / "absent.toml")


PIECES = st.sampled_from([*TEXT.split(), "\n", "[", "{}", "[[hosts]]", "1.5", '""', "\0", "%", "-1"])


@settings(max_examples=300, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.sampled_from(TEXT.split()), PIECES), min_size=1, max_size=3))
def test_mutations_load_or_name_the_file(edits):
    text = TEXT
    for old, new in edits:
        text = text.replace(old, new, 1)
    try:
        assert parse_network(text).interface("lo0")
    except ConfigError as error:
        assert all(line.startswith("net.toml") for line in str(error).splitlines())
