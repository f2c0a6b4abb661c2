"""Linux's own network as a net.toml, and what rules mean on it."""

import subprocess
from ipaddress import ip_address

import pytest
from lab_support import needs_root

from p4pf.common import netlink
from p4pf.compiler import linux
from p4pf.compiler.diagnostics import ConfigError
from p4pf.compiler.host_rules import host_refusals
from p4pf.compiler.load import load_ruleset
from p4pf.compiler.network import LOCAL, NO_MAC, NO_ROUTE
from p4pf.compiler.network_file import parse_network
from p4pf.compiler.printing import format_rule
from p4pf.compiler.rules import Dialect
from p4pf.topo.guard import uppers
from p4pf.topo.namespaces import private_network

ODDITIES = """
link add 6in4.x up type veth peer name b"ad
link add lan up mtu 60000 type veth peer name member
link add br0 up type bridge
link set member up master br0
link set b"ad up
tuntap add ppp0 mode tun
link set ppp0 up
address add 10.0.0.0/24 dev lan
address add 10.0.0.0/24 dev br0 metric 5
address add 192.0.2.1/24 dev 6in4.x
address add 100.64.0.2 peer 100.64.0.1 dev ppp0
address add 2001:db8::1/64 dev lan nodad
route add default via 10.0.0.9 dev lan metric 200
route add default metric 100 nexthop via 192.0.2.9 nexthop dev ppp0
route add blackhole 198.18.0.0/15
route add 203.0.113.0/24 via inet6 fe80::9 dev lan
route add 172.16.0.0/12 dev lan table 7
route add ::/0 via fe80::1 dev lan
"""
MACHINE = """
self.linux = true
interfaces.lan = { port = 1, addresses = ["10.0.0.1/24", "fe80::1/64"] }
interfaces.wan = { port = 2 }
"""


@needs_root
def test_whatever_linux_allows_can_be_read_back():
    with private_network():
        for line in ODDITIES.strip().splitlines():
            subprocess.run(["ip", *line.split()], check=True)
        subprocess.run(
            ["sysctl", "-qw", "net.ipv4.ip_forward=1", "net.ipv6.conf.all.forwarding=0"], check=True
        )
        network = linux.this_network()

    def way(address):
        return network.exit(ip_address(address).version, int(ip_address(address)))

    assert network.guarded and {each.name for each in network.links.values()} == {
        "6in4.x",
        'b"ad',
        "lan",
        "member",
        "ppp0",
    }
    assert {each.name for each in network.members("egress")} == {"6in4.x", "ppp0", "lan"}
    assert network.route(ip_address("172.16.0.1")).names == ("6in4.x", "ppp0")
    assert (
        network.route(ip_address("10.0.0.7")).names
        == network.route(ip_address("203.0.113.1")).names
        == ("lan",)
    )
    assert (way("198.18.0.1"), way("100.64.0.2"), way("10.0.0.255")) == (NO_ROUTE, LOCAL, LOCAL)
    assert way("2001:db8:9::1").gateway == int(ip_address("fe80::1"))
    ppp = network.interface("ppp0")
    assert (ppp.mac, ppp.peers, ppp.forwards) == (NO_MAC, (ip_address("100.64.0.1"),), (4,))


def described(commands):
    with private_network():
        subprocess.run(["ip", "-batch", "-"], input=commands, text=True, check=True)
        subprocess.run(
            ["sysctl", "-qw", "net.ipv4.ip_forward=0", "net.ipv4.conf.br0.forwarding=1"], check=True
        )
        return linux.describe()


BRIDGES = """
link add br0 up type bridge
link add empty up type bridge
link add name a up master br0 type veth peer name b
link add link br0 name upper up type macvlan
link set dev b up
address add 10.0.0.1/24 dev br0
"""


@needs_root
def test_a_bridges_members_have_the_ports():
    network = parse_network(described(BRIDGES))
    assert {each.name for each in network.links.values()} == {"a", "b", "upper"}
    assert {each.name: each.members for each in network.members("bridge")} == {"br0": ("a",), "empty": ()}
    assert [4 in network.interface(name).forwards for name in "ab"] == [True, False]
    assert network.exit(4, int(ip_address("10.0.0.2"))).interface == network.interface("br0").id


@needs_root
def test_each_table_keeps_its_number(monkeypatch):
    monkeypatch.setattr(netlink, "MAX_ROUTES", 40)
    text = described(
        BRIDGES
        + """
        route add default via 10.0.0.7 table 7
        route add default via 10.0.0.8 table 7 metric 9
        route add throw 172.16.0.0/12 table 7
        route add unreachable 198.18.0.0/15 table 7
        route add blackhole 2001:db8::/32 table 7
        route add ::/0 via fe80::7 dev br0 table 7
        route add default via 10.0.0.253 table default
        route add default via 10.0.0.9 table 263
        """
        + "".join(f"route add 192.0.2.{last} dev b table 9\n" for last in range(50))
    )
    network = parse_network(text)

    def way(address, table):
        return network.exit(ip_address(address).version, int(ip_address(address)), rtable=table)

    assert set(network.rtables) == {0, 7, 253, 254} and "table 9 is left out" in text
    gateways = [way(*each).gateway for each in (("8.0.0.1", 7), ("8.0.0.1", 253), ("2001:db9::1", 7))]
    assert list(map(ip_address, gateways)) == list(map(ip_address, ("10.0.0.7", "10.0.0.253", "fe80::7")))
    assert {way(each, 7) for each in ("172.16.0.1", "198.18.0.1", "2001:db8::1")} == {NO_ROUTE}
    assert (way("8.0.0.1", 0), way("192.0.2.1", 9), way("10.0.0.1", 7)) == (NO_ROUTE, NO_ROUTE, LOCAL)


@pytest.mark.parametrize(
    ("kind", "parent", "vlan", "filters", "claimed"),
    [
        ("macvlan", 1, None, False, {(2, 0, b"upper!"), (3, 0, b"upper!")}),
        ("vlan", 1, 5, False, {(2, 5, b"upper!"), (3, 5, b"upper!")}),
        ("vlan", 1, 5, True, {(2, 5, b"upper!"), (3, 5, b"upper!"), (3, 0, b"upper!")}),
        ("vlan", 1, 1, True, set()),
        ("macvlan", 1, None, True, {(2, 1, b"upper!"), (3, 1, b"upper!"), (2, 0, b"upper!")}),
        ("vlan", 2, 5, False, {(2, 5, b"")}),
        ("vlan", 4, 5, False, set()),
        ("gretap", 1, None, False, set()),
    ],
)
def test_the_frames_of_a_device_above_a_member(monkeypatch, kind, parent, vlan, filters, claimed):
    vlans = {
        "PVID": [("br0", 1), ("trunk", 1), ("access", 5)],
        "Egress Untagged": [("br0", 1), ("access", 5)],
    }
    monkeypatch.setattr(uppers, "_vlans", vlans.get)
    plain = netlink.Link("plain", 4, 1, "veth", b"plain!", 1500, True, False, None, None)
    links = [
        plain._replace(name="br0", number=1, kind="bridge", filters_vlans=filters),
        plain._replace(name="trunk", number=2, bridge=1),
        plain._replace(name="access", number=3, bridge=1),
        plain,
        plain._replace(name="upper", number=5, kind=kind, mac=b"upper!", parent=parent, vlan=vlan),
    ]
    assert set(uppers.claims(links[-1], links)) == claimed


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("pass from lan:network to wan", "pass from (lan:network) to (wan)"),
        ("block from ! self to egress:broadcast", "block from ! (self) to (egress:broadcast)"),
        ("pass from wg0:network to lan/16", "pass from (wg0:network) to (lan)/16"),
        ("match out inet nat-to wan:0", "match out inet nat-to (wan:0)"),
        ("pass from eth0.5:network to ppp0", "pass from (eth0.5:network) to (ppp0)"),
        ("pass inet from 10.0.0.5 binat-to lan", "pass inet from 10.0.0.5 binat-to 10.0.0.1"),
        ("match out inet nat-to lan:network bitmask", "match out inet nat-to 10.0.0.0/24 bitmask"),
        ("pass in inet proto tcp divert-to lan:0 port 9", "pass in inet proto tcp divert-to 10.0.0.1 port 9"),
        ("antispoof for wan", "block in on ! wan from (wan:network)\nblock in on wan from (wan)"),
    ],
)
def test_names_follow_the_host(text, meant):
    one, other = (load_ruleset(each, parse_network(MACHINE)).rules for each in (text, meant))
    assert [format_rule(each, Dialect.MODERN) for each in one] == [
        format_rule(each, Dialect.MODERN) for each in other
    ]


@pytest.mark.parametrize(
    ("owner", "guarded", "behind_a_switch"),
    [
        ("user _pbuild", None, None),
        ("user != _pbuild group _nosuch", None, None),
        ("user root", None, "cannot see a socket's owner"),
        ("user >= 1000", None, "cannot see a socket's owner"),
        ("user unknown", None, "cannot see a socket's owner"),
        ("user > _pbuild", "no user `_pbuild`", "cannot see a socket's owner"),
        ("group root", "does not tell a socket's group", "does not tell a socket's group"),
    ],
)
def test_an_owner_is_enforced_or_refused(owner, guarded, behind_a_switch):
    for own, cause in (
        ("linux = true", guarded),
        ("per_link = true", behind_a_switch),
        ("port = 9", behind_a_switch),
    ):
        network = parse_network(MACHINE.replace("linux = true", own))
        refusals = host_refusals(load_ruleset(f"block out proto tcp {owner}", network).rules, network)
        assert cause in refusals[0].cause if cause else refusals == []


@pytest.mark.parametrize(
    ("rule", "refused"),
    [
        ("in nat-to (lan)", True),
        ("out rdr-to 127.0.0.1", True),
        ("in nat-to 192.0.2.9", False),
        ("out nat-to (lan)", False),
        ("in rdr-to 127.0.0.1", False),
    ],
)
def test_a_translation_that_linux_could_not_route_is_refused(rule, refused):
    network = parse_network(MACHINE)
    assert bool(host_refusals(load_ruleset(f"pass {rule}", network).rules, network)) == refused


def test_only_linux_has_multipath_routes():
    with pytest.raises(ConfigError, match="only a host of its own shares a route"):
        parse_network(
            MACHINE.replace("self.linux = true", "") + 'routes."0.0.0.0/0" = ["10.0.0.8", "10.0.0.9"]'
        )
