"""Linux's bridges come, go and change under a firewall that follows its host."""

import os
import select
import socket
from ipaddress import ip_address
from types import SimpleNamespace

import pytest
from lab_support import carries, needs_kernel, needs_root, wait_until
from site_support import SLOW, WAYS, Gateway, Machine, Site, connection, passing, stopped, talks

pytestmark = [needs_root, SLOW]
BRIDGE = """
ip link add br0 up type bridge; ip link set dev a master br0; ip link set dev b master br0
ip address add 10.0.0.1/24 dev br0
"""


def build(site, way):
    a, b = Machine(site), Machine(site)
    gateway = Gateway(site, way, {"a": a, "b": b})
    a.sh("ip address add 10.0.0.2/24 dev eth0")
    b.sh("ip address add 10.0.0.3/24 dev eth0")
    gateway.sh(BRIDGE)
    return SimpleNamespace(site=site, a=a, b=b, gateway=gateway)


@pytest.fixture(scope="module", params=WAYS[:2])
def built(request, tmp_path_factory):
    with Site(tmp_path_factory.mktemp("g")) as site:
        made = build(site, request.param)
        made.gateway.start("block\n")
        yield made


@pytest.fixture
def lab(built):
    with passing(built.site):
        yield built
        print(built.gateway.firewall.output)
    built.gateway.wait_for(lambda net: set(net.interface("br0").members) == {"a", "b"})


@pytest.fixture
def fresh(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("g")) as site:
        yield build(site, "machine")


def plug_guest(lab):
    guest = Machine(lab.site)
    lab.gateway.plug("guest", guest, "eth0")
    lab.site.callback(lab.gateway.sh, "ip link delete guest")
    guest.sh("ip address add 10.0.0.9/24 dev eth0")
    return guest


def test_the_hosts_own_traffic_meets_the_rules_on_the_member(lab):
    lab.gateway.load("""
        block return
        pass in on a proto tcp to port 22
        pass in on b inet proto tcp to port 21 rdr-to 127.0.0.1 port 8021
        pass out on b proto tcp to port 80
    """)
    for machine, port in ((lab.gateway, 22), (lab.a, 80), (lab.b, 80), (lab.gateway, 8021)):
        machine.listen("127.0.0.1" if port == 8021 else "0.0.0.0", port)
    assert [each.knock("10.0.0.1", 22, 10) for each in (lab.a, lab.b)] == ["open", "refused"]
    assert [lab.gateway.knock(each, 80, 10) for each in ("10.0.0.2", "10.0.0.3")] == ["refused", "open"]
    assert lab.b.knock("10.0.0.1", 21, 10) == "open"


def test_nothing_proxies_or_diverts_what_linux_only_bridges(lab):
    lab.gateway.load("""
        set syncookies always
        pass
        pass in proto tcp to port 81 synproxy state
        pass in inet proto tcp to port 82 divert-to 127.0.0.1 port 8021
    """)
    lab.site.callback(lab.gateway.load, "block\n")
    lab.b.listen("10.0.0.3", 81), lab.gateway.listen("10.0.0.1", 81), lab.gateway.listen("127.0.0.1", 8021)
    assert talks(*connection(lab.a, lab.b, "10.0.0.3", 80)[:2])
    assert "syncookies sent 0 " in " ".join(lab.gateway.pfctl("-vsi").split())
    assert [lab.a.knock("10.0.0.3", port) for port in (81, 82)] == ["silent", "silent"]
    assert "8021" not in lab.gateway.pfctl("-ss")
    assert [lab.a.knock("10.0.0.1", port, 10) for port in (81, 82)] == ["open", "open"]


def test_a_tag_and_the_way_in_outlast_linuxs_bridging(lab):
    lab.gateway.load("""
        block return
        pass in on a
        pass in on a proto tcp to port 80 tag WEB
        pass out on b tagged WEB
        pass out on b proto tcp to port 81 received-on a
    """)
    for port in (80, 81, 82):
        lab.b.listen("10.0.0.3", port)
    assert [lab.a.knock("10.0.0.3", port, 10) for port in (80, 81, 82)] == ["open", "open", "refused"]
    assert lab.gateway.knock("10.0.0.3", 81, 10) == "refused"


@pytest.mark.parametrize("netfilter", [0, 1])
@pytest.mark.parametrize("is_guarded", [False, True])
def test_a_device_that_joins_is_closed_until_the_bridges_rules_hold(lab, netfilter, is_guarded):
    lab.gateway.load("pass\nblock in on br0 proto tcp to port 22\n")
    lab.gateway.run("sysctl", "-w", f"net.bridge.bridge-nf-call-iptables={netfilter}")
    for machine in (lab.gateway, lab.a):
        machine.listen("0.0.0.0", 22), machine.listen("0.0.0.0", 53)
        machine.sh("ip neighbor flush all")
    if is_guarded:
        guest = plug_guest(lab)
        lab.gateway.wait_for(lambda net: net.interface("guest"))
    with stopped(lab.gateway.firewall):
        guest = guest if is_guarded else plug_guest(lab)
        lab.gateway.sh("ip link set guest master br0")
        assert {guest.knock(each, 53) for each in ("10.0.0.1", "10.0.0.2")} == {"silent"}
        assert "lladdr" not in lab.a.sh("ip neighbor show 10.0.0.9")
    assert {guest.knock(each, 53, 20) for each in ("10.0.0.1", "10.0.0.2")} == {"open"}
    assert {guest.knock(each, 22) for each in ("10.0.0.1", "10.0.0.2")} == {"silent"}


def test_a_member_moves_to_an_empty_bridge_and_then_stands_alone(lab):
    lab.gateway.load("pass\nblock return in on br0\nblock return in on br1 proto tcp to port 22\n")
    lab.gateway.listen("0.0.0.0", 22), lab.gateway.listen("0.0.0.0", 53)
    guest = plug_guest(lab)
    guest.sh("ip address add 10.9.0.2/24 dev eth0")
    lab.gateway.sh(
        "ip link set guest master br0; ip link add br1 up type bridge; ip a add 10.9.0.1/24 dev br1"
    )
    lab.site.callback(lab.gateway.sh, "ip link delete br1")
    lab.gateway.wait_for(lambda net: net.interface("br1") and "guest" in net.interface("br0").members)
    assert guest.knock("10.0.0.1", 53, 10) == "refused"
    for change, members, answer in (
        ("ip link set guest master br1", ("guest",), "refused"),
        ("ip link set guest nomaster; ip a flush br1; ip a add 10.9.0.1/24 dev guest", (), "open"),
    ):
        lab.gateway.sh(change)
        lab.gateway.wait_for(lambda net, members=members: net.interface("br1").members == members)
        guest.sh("ip neighbor flush all")
        assert [guest.knock("10.9.0.1", port, 10) for port in (53, 22)] == ["open", answer]


def test_the_bridges_forwarding_switch_counts_for_its_members(lab):
    lab.gateway.sh("sysctl -qw net.ipv4.conf.br0.forwarding=0")
    lab.gateway.wait_for(lambda net: net.interface("a").forwards == (6,))
    lab.gateway.sh("sysctl -qw net.ipv4.conf.br0.forwarding=1 net.ipv4.conf.a.forwarding=0")
    lab.gateway.wait_for(lambda net: net.interface("a").forwards == (4, 6))


def test_linux_hears_the_spanning_tree(lab):
    lab.gateway.load("block\n")
    guest = plug_guest(lab)
    guest.sh("ip link add root up type bridge stp_state 1 priority 7; ip link set eth0 master root")
    lab.site.callback(lab.gateway.sh, "ip link set br0 type bridge stp_state 0")
    lab.gateway.sh("ip link set guest master br0; ip link set br0 type bridge stp_state 1")
    wait_until(lambda: "designated_root 0007." in lab.gateway.sh("ip -details link show guest"), 20)


UPPERS = {
    "macvlan": ("ip link add link br0 name upper up type macvlan", "eth0"),
    "vlan": ("ip link add link br0 name upper up type vlan id 7", "tagged"),
    "vlan on a member": ("ip link add link a name upper up type vlan id 7", "tagged"),
}


@pytest.mark.parametrize("kind", UPPERS)
def test_a_device_above_a_member_has_its_own_rules(lab, kind):
    command, device = UPPERS[kind]
    if lab.gateway.way != "machine" and kind == "vlan on a member":
        pytest.skip("net.toml names a twin's VLANs")
    if lab.gateway.run(*command.split()).returncode:
        pytest.skip("this kernel has no such devices")
    lab.site.callback(lab.gateway.sh, "ip link delete upper")
    lab.site.callback(lab.a.run, "ip", "address", "delete", "10.9.0.2/24", "dev", "eth0")
    if device == "tagged":
        lab.a.sh("ip link add link eth0 name tagged up type vlan id 7")
        lab.site.callback(lab.a.sh, "ip link delete tagged")
    lab.gateway.sh("sysctl -qw net.ipv4.conf.all.arp_ignore=1; ip address add 10.9.0.1/24 dev upper")
    lab.a.sh(f"ip address replace 10.9.0.2/24 dev {device}; ip neighbor flush all")
    lab.gateway.listen("0.0.0.0", 22)
    if lab.gateway.way != "machine":
        lab.gateway.load("pass\n")
        wait_until(lambda: "device upper can't be guarded" in lab.gateway.firewall.output, 20)
        assert lab.a.knock("10.9.0.1", 22) == "silent"
        return
    lab.gateway.wait_for(lambda net: net.owner(ip_address("10.9.0.1")))
    lab.gateway.load("pass\nblock return on upper proto tcp to port 22\n")
    assert [lab.a.knock(each, 22, 10) for each in ("10.0.0.1", "10.9.0.1")] == ["open", "refused"]
    lab.gateway.load("block\npass on upper proto tcp modulate state\n")
    for ends in ((lab.a, lab.gateway, "10.9.0.1"), (lab.gateway, lab.a, "10.9.0.2")):
        client, server, _ = connection(*ends, 80)
        assert carries(client, server, 1 << 18) and carries(server, client, 1 << 18)
    assert lab.a.knock("10.0.0.1", 22) == "silent"


def test_a_vlan_device_has_the_untagged_frames_of_its_access_ports(lab):
    if lab.gateway.way != "machine" or lab.gateway.run(*UPPERS["vlan"][0].split()).returncode:
        pytest.skip("it takes a guarded machine with VLAN devices")
    lab.site.callback(lab.gateway.sh, "ip link delete upper; ip link set br0 type bridge vlan_filtering 0")
    guest = plug_guest(lab)
    guest.sh("ip address add 10.9.0.2/24 dev eth0")
    lab.gateway.sh("""
        ip link set br0 type bridge vlan_filtering 1; ip link set guest master br0
        bridge vlan add dev br0 vid 7 self; bridge vlan add dev guest vid 7 pvid untagged
        ip address add 10.9.0.1/24 dev upper
    """)
    lab.gateway.wait_for(lambda net: net.owner(ip_address("10.9.0.1")))
    lab.gateway.load("pass\nblock return in on upper proto tcp to port 22\n")
    lab.gateway.listen("0.0.0.0", 22), lab.gateway.listen("0.0.0.0", 53)
    assert [guest.knock("10.9.0.1", port, 10) for port in (22, 53)] == ["refused", "open"]


def test_a_bond_is_a_member_in_place_of_its_own(lab):
    if lab.gateway.run("ip", "link", "add", "bond0", "up", "type", "bond").returncode:
        pytest.skip("this kernel has no bond devices")
    lab.site.callback(lab.gateway.sh, "ip link delete bond0")
    lab.gateway.load("block return\npass in on bond0 proto tcp to port 53\npass out\n")
    guest = plug_guest(lab)
    lab.gateway.sh("ip link set guest down; ip link set guest master bond0; ip link set bond0 master br0")
    lab.gateway.wait_for(lambda net: set(net.interface("br0").members) == {"a", "b", "bond0"})
    lab.a.listen("0.0.0.0", 22), lab.a.listen("0.0.0.0", 53)
    assert [guest.knock("10.0.0.2", port, 20) for port in (53, 22)] == ["open", "refused"]


def test_host_up_follows_net_toml(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("g")) as site:
        tables = {"interfaces.a": 'addresses = ["10.0.0.1/24"]'}
        gateway = Gateway(site, "embedded", {"a": Machine(site), "b": Machine(site)}, tables)
        routed = gateway.net.read_text()
        bridge = f"[interfaces.br0]\n{tables['interfaces.a']}\nmembers = "
        for members in (["a", "b"], ["b"], []):
            gateway.net.write_text(
                routed.replace(tables["interfaces.a"], "") + bridge + str(members) if members else routed
            )
            gateway.host_up()
            links = gateway.sh("ip -oneline link").splitlines()
            assert [each.split()[1][0] for each in links if "master br0" in each] == members
            assert any("br0:" in each for each in links) == bool(members)
            assert gateway.sh("ip -oneline address show to 10.0.0.1").split()[1::99] == [
                "br0" if members else "a"
            ]
        gateway.net.write_text(routed + '[routes.254]\n"0.0.0.0/0" = "10.0.0.9"\n')
        with pytest.raises(AssertionError, match="Linux keeps routing tables 254 and 255"):
            gateway.host_up()


@needs_kernel
def test_a_crash_keeps_the_members_filtered_and_a_stop_gives_all_back(fresh):
    gateway, rules = fresh.gateway, "block\npass on br0 proto tcp to port 80\n"
    listing = "ip -br link; tc qdisc; nft list ruleset; sysctl -ar route_localnet"
    fresh.b.listen("10.0.0.3", 22)
    wait_until(lambda: fresh.a.knock("10.0.0.3", 22) == "open", 20)
    before = gateway.sh(listing)
    gateway.start(rules)
    flow = connection(fresh.a, fresh.b, "10.0.0.3", 80)[:2]
    with passing(fresh.site):
        gateway.firewall.kill()
        guest = plug_guest(fresh)
        gateway.sh("ip link set guest master br0")
        assert talks(*flow) and talks(*connection(fresh.b, fresh.a, "10.0.0.2", 80)[:2])
        assert {each.knock("10.0.0.3", 22) for each in (fresh.a, guest)} == {"silent"}
        gateway.start(rules)
        assert talks(*flow) and talks(*connection(guest, fresh.a, "10.0.0.2", 80)[:2])
        gateway.firewall.stop()
    assert gateway.sh(listing) == before and fresh.a.knock("10.0.0.3", 22, 10) == "open"


@needs_kernel
@pytest.mark.parametrize("is_forgotten", [False, True])
def test_a_start_spares_the_connections_that_their_members_rules_allow(fresh, is_forgotten):
    gateway = fresh.gateway
    wait_until(lambda: fresh.a.pings("10.0.0.1") and fresh.b.pings("10.0.0.1"), 20)
    flows = {
        (name, port): connection(getattr(fresh, name), gateway, "10.0.0.1", port)[:2]
        for name in "ab"
        for port in (22, 23)
    }
    gateway.listen("10.0.0.1", 22), gateway.listen("10.0.0.1", 23)
    if is_forgotten:
        gateway.sh("ip neighbor flush all")
    gateway.start("block return\npass in proto tcp to port 22\npass in on b proto tcp to port 23\n")
    assert talks(*flows["a", 22]) and talks(*flows["b", 22])
    assert is_forgotten or talks(*flows["b", 23])
    flows["a", 23][0].send(b"?")
    with pytest.raises(ConnectionResetError):
        flows["a", 23][0].recv(1)


@needs_kernel
def test_frames_for_a_device_that_has_gone_reach_nobody_unfiltered(fresh):
    gateway, mac = fresh.gateway, "02:00:00:00:00:07"
    gateway.sh(f"ip link add link br0 name upper address {mac} up type macvlan")
    gateway.start("block\n")
    gateway.firewall.kill()
    gateway.sh("ip link delete upper")
    for machine, address in ((fresh.b, "10.0.0.3"), (gateway, "10.0.0.1")):
        machine.sh(f"ip link set dev {'br0' if machine is gateway else 'eth0'} address {mac}")
        fresh.a.sh(f"ip neighbor replace {address} lladdr {mac} dev eth0")
        server = machine.listen(address, 7, socket.SOCK_DGRAM)
        fresh.a.socket(address, socket.SOCK_DGRAM).sendto(b"?", (address, 7))
        assert select.select([server], [], [], 0.3)[0] == []
    gateway.sh("nft flush ruleset")
    fresh.a.socket(address, socket.SOCK_DGRAM).sendto(b"bare", (address, 7))
    assert server.recv(9) == b"bare", "so it was the fence that dropped them"


@needs_kernel
def test_without_nftables_bridge_family_a_bridge_is_closed(fresh, tmp_path, monkeypatch):
    real = fresh.gateway.sh("command -v nft").strip()
    (nft := tmp_path / "nft").write_text(f"""#!/bin/sh
        [ "$1" = -f ] && input=$(cat)
        case "$* $input" in *"bridge p4pf"*) echo "Error: Operation not supported" >&2; exit 1 ;; esac
        echo "$input" | {real} "$@"
    """)
    nft.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    fresh.gateway.run("sysctl", "-w", "net.bridge.bridge-nf-call-iptables=0")
    fresh.gateway.start("pass\n")
    assert "bridge br0 can't be guarded, and is closed" in fresh.gateway.firewall.output
    fresh.b.listen("0.0.0.0", 22), fresh.gateway.listen("0.0.0.0", 22)
    assert {fresh.a.knock(each, 22) for each in ("10.0.0.1", "10.0.0.3")} == {"silent"}
    fresh.gateway.firewall.stop()
    assert fresh.gateway.firewall.process.returncode == 0 and not fresh.gateway.sh("nft list ruleset")
