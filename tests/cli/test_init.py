import os
import random
import socket
from ipaddress import ip_address
from pathlib import Path

import pytest

from p4pf.cli.main import main
from p4pf.cli.pfctl.main import run as pfctl
from p4pf.compiler.network_file import parse_network

CORPUS = os.environ.get("P4PF_CORPUS")
OPENBSD = {
    "hostname.em0": "inet autoconf\ninet6 autoconf\nlladdr 02:11:22:33:44:55\n",
    "hostname.em1": "inet 192.168.1.1 255.255.255.0 192.168.1.255 group lan  # inside\n"
    "inet alias 192.168.1.9 0xffffffff\ninet6 2001:db8:7::1 64\n!route -q add -net 10.9.0.0/16 192.168.1.7\n",
    "hostname.em1.orig": "inet 172.16.0.1 255.255.0.0\n",
    "hostname.vlan5": 'description "guest inet 6"\nparent em2 vnetid 5\ninet 10.0.5.1/24\n',
    "hostname.carp0": "inet 192.168.1.254 255.255.255.0 NONE vhid 1 carpdev em1 pass hunter2\n",
    "hostname.gif0": "tunnel 192.0.2.1 192.0.2.2\ninet 10.8.0.1 255.255.255.255\ndest 10.8.0.2\n",
}
RC_CONF = """
lan_address=10.1.0.1
ifconfig_igb0_name="ext0"
ifconfig_ext0="inet 192.0.2.10 netmask 255.255.255.248 mtu 1492"  # the uplink
ifconfig_ext0_ipv6="inet6 2001:db8:9::2 prefixlen 64"
ifconfig_igb1="inet ${lan_address}/24"
ifconfig_igb1_alias0='inet 10.1.0.53/32'
vlans_igb1="20 guests"
ifconfig_igb1_20="inet 10.20.0.1/24"
create_args_guests="vlan 30"
ifconfig_guests="10.30.0.1/24"
defaultrouter="192.0.2.9"
ipv6_defaultrouter="fe80::1%ext0"
static_routes="office"
route_office="-net 10.50.0.0/16 10.1.0.7"
"""


@pytest.fixture(autouse=True)
def no_dns(monkeypatch):
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: [])


@pytest.fixture
def init(tmp_path, capsys):
    def run(rules, files=None):
        (tmp_path / "etc").mkdir(exist_ok=True)
        for name, text in {"pf.conf": rules, **(files or {})}.items():
            (tmp_path / "etc" / name).write_text(text)
        status = main(["init", str(tmp_path / "etc/pf.conf"), "--root", str(tmp_path)])
        run.text, errors = capsys.readouterr()
        assert status == 0, errors
        return parse_network(run.text)

    return run


def addresses(network, name):
    return [str(own) for own in network.interface(name).addresses]


def next_hop(network, address):
    route = network.route(ip_address(address))
    return route.interface.name, str(route.gateway)


def test_guesses_follow_the_rules(init):
    network = init("""
        ext_if = "em3"
        pass in on em1 from 192.168.7.0/24
        pass in on $ext_if proto tcp to port 80 rdr-to 172.16.4.80
        pass on { em2 tun } to (ppp0:peer)
    """)
    assert [each.name for each in network.members("egress")] == ["em3"]
    assert addresses(network, "em1") == ["192.168.7.1/24"]
    assert addresses(network, "em2") == ["172.16.4.1/24"]
    assert "172.16.4.80/24" in [str(own) for host in network.hosts for own in host.addresses]
    assert [each.name for each in network.members("tun")] == ["tun0"]
    assert network.addresses_of("ppp0", "peer")
    assert {host.on for host in network.hosts} == {each.name for each in network.ports.values()}


def test_rules_that_name_no_interface_get_two(init):
    assert [each.name for each in init("pass").ports.values()] == ["wan", "lan"]


@pytest.mark.parametrize(
    ("rules", "versions"),
    [
        ("pass on em0", {4}),
        ("pass on em0 inet6", {4, 6}),
        ("pass inet6 from em0", {4, 6}),
        ("pass inet6\npass proto icmp from em0 icmp-type echoreq", {4}),
    ],
)
def test_ipv6_only_where_it_helps(init, rules, versions):
    assert {own.version for own in init(rules).interface("em0").addresses} == versions


def test_openbsd_files(init):
    network = init("pass on { lan egress vlan }", OPENBSD)
    assert [each.name for each in network.members("egress")] == ["em0"]
    assert network.interface("em0").mac.hex(":") == "02:11:22:33:44:55"
    assert [own.version for own in network.interface("em0").addresses] == [4, 6]
    assert [each.name for each in network.members("lan")] == ["em1"]
    assert addresses(network, "em1") == ["192.168.1.1/24", "192.168.1.9/32", "2001:db8:7::1/64"]
    assert (network.interface("vlan5").parent, network.interface("vlan5").vlan) == ("em2", 5)
    assert addresses(network, "em2") == []
    assert network.interface("carp0").port is None
    assert network.interface("gif0").peers == (ip_address("10.8.0.2"),)
    assert next_hop(network, "10.9.1.1") == ("em1", "192.168.1.7")
    assert "hunter2" not in init.text


def test_mygate(init):
    network = init("pass", {"hostname.em0": "inet 192.0.2.2 255.255.255.0\n", "mygate": "192.0.2.99\n"})
    assert next_hop(network, "203.0.113.7") == ("em0", "192.0.2.99")


def test_rc_conf(init):
    network = init("nat on ext0 inet from igb1:network -> (ext0)", {"rc.conf": RC_CONF})
    assert [each.name for each in network.ports.values()] == ["ext0", "igb1"]
    assert addresses(network, "ext0") == ["192.0.2.10/29", "2001:db8:9::2/64"]
    assert network.interface("ext0").mtu == 1492
    assert addresses(network, "igb1") == ["10.1.0.1/24", "10.1.0.53/32"]
    assert [(each.name, each.vlan) for each in network.members("vlan")] == [("igb1.20", 20), ("guests", 30)]
    assert addresses(network, "guests") == ["10.30.0.1/24"]
    assert next_hop(network, "203.0.113.7") == ("ext0", "192.0.2.9")
    assert next_hop(network, "2001:db8:5::1") == ("ext0", "fe80::1")
    assert next_hop(network, "10.50.0.1") == ("igb1", "10.1.0.7")


def test_routing_tables_are_read_or_guessed(init):
    files = {
        "hostname.em0": "inet 192.0.2.2/24\n!route -T1 add default 192.0.2.7\n"
        "!route -n -T 2 add default 192.0.2.8\n",
        "rc.conf": 'static_routes="x"\nroute_x="default 192.0.2.9 -fib 3"\n',
        "mygate": "192.0.2.1\n",
    }
    network = init("pass in rtable 1\npass out on em1 rtable 4", files)
    routes = [network.route(ip_address("203.0.113.7"), table) for table in range(5)]
    assert [str(each.gateway) for each in routes[:4]] == [f"192.0.2.{last}" for last in (1, 7, 8, 9)]
    assert routes[4].interface.name == "em1" and "route of table 4" in init.text


def members(network):
    return {network.by_id(key).name: [each.name for each in own] for key, own in network.bridges.items()}


def test_a_bridge_without_addresses_gets_none(init):
    files = {"hostname.bridge0": "add em0\nadd em1 -learn em0\nup\n", "hostname.em0": "mtu 9000 up\n"}
    network = init('ext_if = "em1"\nblock in on $ext_if', files)
    assert members(network) == {"bridge0": ["em0", "em1"]}
    assert [each.name for each in network.ports.values()] == ["em0", "em1"]
    assert not network.addresses_of("bridge0") and network.interface("em1").mtu == 9000
    assert {host.on for host in network.hosts} == {"em0", "em1"}
    assert len({host.addresses[0].network for host in network.hosts}) == 1


@pytest.mark.parametrize(("bridge", "own"), [("veb0", "vport0"), ("bridge0", "vether0")])
def test_a_bridge_takes_the_place_of_its_host_port(init, bridge, own):
    files = {
        "hostname.em0": "inet autoconf\n",
        f"hostname.{own}": "inet 192.168.1.1 255.255.255.0\n",
        f"hostname.{bridge}": f"add {own}\nadd em1\nadd vlan5\n",
        "hostname.vlan5": "parent em2 vnetid 5\n",
    }
    network = init(f"pass in on {own} from {own}:network", files)
    assert members(network) == {bridge: ["em1", "vlan5"]}
    assert network.members(own) == (network.interface(bridge),)
    assert addresses(network, bridge) == ["192.168.1.1/24"]


def test_a_members_addresses_go_to_its_bridge_unless_the_rules_use_them(init):
    files = {
        "rc.conf": 'ifconfig_bridge0="addm igb0 stp igb0 addm igb1 addm igb2 up"\n'
        'ifconfig_igb1="inet 192.0.2.10/24"\ndefaultrouter="192.0.2.9"\nipv6_defaultrouter="fe80::1%igb1"\n'
    }
    network = init('ext_if = "igb1"\npass on $ext_if', files)
    assert members(network) == {"bridge0": ["igb0", "igb1", "igb2"]}
    assert next_hop(network, "203.0.113.7") == ("bridge0", "192.0.2.9")
    assert next_hop(network, "2001:db8:5::1") == ("bridge0", "fe80::1")
    assert [host.on for host in network.hosts if host.name == "internet"] == ["igb1"]
    assert members(init("pass to igb1", files)) == {"bridge0": ["igb0", "igb2"]}
    assert "left igb1 out of bridge0" in init.text


@pytest.mark.slow
def test_damaged_system_files_still_give_a_valid_network(init):
    rng = random.Random(1)
    files = {**OPENBSD, "rc.conf": RC_CONF, "hostname.veb0": "add em1 add vlan5 add vport0 add em3\n"}
    words = " ".join(files.values()).replace('"', " ").split()
    for _ in range(100):
        damaged = dict(files)
        for name in rng.sample(sorted(files), 3):
            for _ in range(3):
                damaged[name] = damaged[name].replace(rng.choice(words), rng.choice(words), 1)
        assert init("pass", damaged).members("egress")


def test_broken_rules_are_reported_with_their_line(tmp_path, capsys):
    (tmp_path / "pf.conf").write_text("pass on em0\nblok all\n")
    assert main(["init", str(tmp_path / "pf.conf")]) == 1
    assert f"{tmp_path}/pf.conf:2: " in capsys.readouterr().err


GATEWAY = """\
block
match out on wan inet from lan:network nat-to (wan)
pass in on lan
pass out
pass in on wan proto tcp to (wan) port 80 rdr-to 10.0.9.80 port 8080
pass in on guest to ! lan:network
"""


def starter_policy(tmp_path, capsys, rules, *flags):
    """Its lines, once `check` has proved it."""
    net, policy = tmp_path / "net.toml", tmp_path / "policy"
    assert main(["init", str(rules), "--policy", str(policy), *flags]) == 0
    net.write_text(capsys.readouterr().out)
    assert main(["check", str(rules), str(policy), "--net", str(net), *flags]) == 0
    capsys.readouterr()
    return policy.read_text().splitlines()


def test_the_starter_policy_holds_and_catches_a_break(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (rules := Path("pf.conf")).write_text(GATEWAY)
    assert set(starter_policy(tmp_path, capsys, rules)) > {
        "expect block on wan to lan:network",
        "expect block on guest to lan:network",
        "expect pass on wan inet proto tcp from any to (wan) port 80 reaches 10.0.9.80 port 8080",
        "expect block on wan inet proto tcp to (wan) port { 0:79 81:65535 }",
        "expect pass on lan inet proto tcp from lan:network to any port { 80 443 }",
        "#expect never out on wan inet from guest:network",
    }
    again = ["init", "pf.conf", "--net", "net.toml", "--policy"]
    assert (main([*again, "other"]), Path("other").read_text()) == (0, Path("policy").read_text())
    rules.write_text(GATEWAY.replace(" to ! lan:network", ""))
    assert main([*again, "policy"]) == 1 and "exists" in capsys.readouterr().err
    assert main(["check", "pf.conf", "policy", "--net", "net.toml"]) == 1


@pytest.mark.parametrize(
    "rules", ["", "pass", 'block\nanchor "x"', "block probability 9%", "nat all -> 192.0.2.1"]
)
def test_any_rules_get_a_policy_that_holds(tmp_path, capsys, rules):
    (tmp_path / "pf.conf").write_text(rules)
    assert starter_policy(tmp_path, capsys, tmp_path / "pf.conf")


@pytest.mark.slow
@pytest.mark.skipif(not CORPUS, reason="P4PF_CORPUS is not set")
@pytest.mark.parametrize("number", ["01", "02", "03", "05", "06", "07", "13", "14", "17", "19"])
def test_real_rule_sets_get_a_policy_that_holds(tmp_path, capsys, number):
    [root] = Path(CORPUS, "real").glob(f"{number}-*")
    assert starter_policy(tmp_path, capsys, root / "etc/pf.conf", "--root", str(root))


@pytest.mark.skipif(not CORPUS, reason="P4PF_CORPUS is not set")
def test_real_rule_sets_load_with_their_starter(tmp_path, capsys):
    refused = []
    for root in sorted(Path(CORPUS, "real").iterdir()):
        rules = str(root / "etc/pf.conf")
        main(["init", rules, "--root", str(root)])
        (tmp_path / "net.toml").write_text(capsys.readouterr().out)
        if pfctl(["-nf", rules, "--root", str(root), "--net", str(tmp_path / "net.toml")])[0]:
            refused.append(root.name[:2])
    assert refused == ["04", "15"]
