"""net.toml's `members` and `[routes.N]`, and what rules may say of them."""

from ipaddress import ip_address

import pytest

from p4pf.compiler.diagnostics import ConfigError
from p4pf.compiler.load import load_ruleset
from p4pf.compiler.network import LOCAL, NO_ROUTE, Exit
from p4pf.compiler.network_file import parse_network
from p4pf.compiler.support import unsupported

TEXT = """\
[interfaces.a]
port = 1
mtu = 9000
[interfaces.b]
port = 2
mtu = 9000
[interfaces.wan]
port = 3
addresses = ["198.51.100.1/24"]
[interfaces.bridge0]
members = ["a", "b"]
addresses = ["10.0.0.1/24"]
[routes]
"0.0.0.0/0" = "198.51.100.254"
[routes.7]
"192.0.2.0/24" = "10.0.0.254"
[hosts.client]
on = "a"
"""
NETWORK = parse_network(TEXT)


def way(address, rtable=0):
    return NETWORK.exit(4, int(ip_address(address)), rtable=rtable)


def test_a_bridge_has_its_members_link():
    bridge = NETWORK.interface("bridge0")
    assert (bridge.mtu, way("10.0.0.9")) == (9000, Exit(bridge.id))
    assert [NETWORK.home(each.id) for each in NETWORK.bridges[bridge.id]] == [bridge.id] * 2


def test_a_table_has_its_own_routes_and_the_firewalls_addresses():
    assert way("192.0.2.1", 7) == Exit(NETWORK.interface("bridge0").id, int(ip_address("10.0.0.254")))
    assert [way(each, 7) for each in ("10.0.0.9", "203.0.113.1", "10.0.0.1")] == [NO_ROUTE, NO_ROUTE, LOCAL]
    assert way("192.0.2.1", 8) == NO_ROUTE


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ('"b"]', '"bb"]', 11, "no interface `bb`"),
        ("[routes]", '[interfaces.bridge1]\nmembers = ["a"]\n[routes]', 14, "already a member of bridge0"),
        ('"a", "b"', '"wan"', 11, "can't have addresses"),
        ('"a", "b"', '"bridge0"', 11, "has no `port`"),
        ('"a", "b"', "", 11, "at least one member"),
        ("port = 2\nmtu = 9000", "port = 2\nmtu = 1500", 11, "the same `mtu`"),
        ("port = 2", 'parent = "a"\nvlan = 5', 12, "is a VLAN interface"),
        ("members", "port = 9\nmembers", 11, "remove `port`"),
        ("members", "mtu = 9001\nmembers", 11, "larger than the 9000"),
        ('on = "a"', 'on = "bridge0"', 18, "name one of its members"),
        ("[routes]", '[interfaces.v]\nparent = "bridge0"\nvlan = 5\n[routes]', 14, "only untagged frames"),
        ("[routes]", '[neighbors]\n"10.0.0.5%a" = "02:00:00:00:00:05"\n[routes]', 14, "name the bridge"),
        ('"10.0.0.254"', '"a"', 16, "name the bridge"),
        ("routes.7", "routes.256", 15, "from 1 to 255"),
        ("routes.7", "routes.0", 15, "`[routes]` is table 0"),
    ],
)
def test_a_mistake_is_one_line_with_its_place(old, new, line, cause):
    with pytest.raises(ConfigError) as caught:
        parse_network(TEXT.replace(old, new))
    (message,) = str(caught.value).splitlines()
    assert message.startswith(f"net.toml:{line}: ") and cause in message


@pytest.mark.parametrize(
    ("rules", "is_warning", "cause"),
    [
        ("pass quick on bridge0\nblock on a", False, "stands for its members"),
        ("set skip on bridge0", True, "filtered unless they are skipped too"),
        ("pass in on a proto tcp synproxy state", True, "no connection across a bridge"),
        ("pass in rtable 8", True, "no routing table 8"),
        ("pass out rtable 7", True, "no effect outbound"),
        ("pass in dup-to { 10.0.0.2 10.0.0.3 }", False, "one address"),
        ("pass in inet6 to 64:ff9b::/80 af-to inet from (wan)", False, "/64, /96 or longer"),
        ("pass in inet af-to inet6 from (wan)", False, "needs an IPv6 prefix"),
        ("pass in on wan inet6 proto tcp af-to inet from (wan) synproxy state", False, "beside `synproxy"),
    ],
)
def test_what_a_load_says(rules, is_warning, cause):
    (said,) = unsupported(load_ruleset(rules, NETWORK), NETWORK)
    assert (said.warning, cause in said.cause) == (is_warning, True)
