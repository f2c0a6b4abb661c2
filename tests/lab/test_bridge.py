"""Real hosts across a filtering bridge, be it the pipeline's or Linux's."""

import re
import select
import socket
import struct
from ipaddress import ip_address
from types import SimpleNamespace

import pytest
from lab_support import TARGETS, carries, needs_root, wait_until
from site_support import (
    ALL_WAYS,
    SLOW,
    Gateway,
    Machine,
    Site,
    connection,
    dnsmasq,
    needs,
    passing,
    talks,
    udhcpc,
)

from p4pf.controller.net.packet import ip_packet

pytestmark = [needs_root, SLOW]
FAR = "203.0.113.7"
UDP = socket.SOCK_DGRAM
NET = {
    "interfaces.wan": 'addresses = ["198.51.100.1/24"]',
    "interfaces.br0": 'members = ["a", "b", "c"]\naddresses = ["10.0.0.1/24", "2001:db8:1::1/64"]',
    "interfaces.br1": 'members = ["d", "e"]',
    "routes": '"0.0.0.0/0" = "198.51.100.254"',
}
LAST = {"a": 2, "b": 3, "c": 4, "d": 5, "e": 6}


def addresses(name):
    return f"10.0.0.{LAST[name]}", f"2001:db8:1::{LAST[name]}"


@pytest.fixture(scope="module", params=ALL_WAYS)
def built(request, tmp_path_factory):
    with Site(tmp_path_factory.mktemp("b")) as site:
        hosts = {name: Machine(site) for name in (*LAST, "wan")}
        gateway = Gateway(site, request.param, hosts, NET)
        for name in LAST:
            hosts[name].sh("ip a add {}/24 dev eth0; ip a add {}/64 dev eth0".format(*addresses(name)))
            hosts[name].sh("ip route add default via 10.0.0.1")
        hosts["wan"].sh(f"ip address add 198.51.100.254/24 dev eth0; ip address add {FAR} dev lo")
        gateway.start("block\n")
        yield SimpleNamespace(site=site, gateway=gateway, hosts=hosts, **hosts)


@pytest.fixture
def lab(built):
    with passing(built.site):
        yield built
        print(built.gateway.firewall.output)


def mac(machine):
    return machine.sh("ip -brief link show eth0").split()[2]


@pytest.mark.parametrize("pair", ["ab", "de"])
def test_a_transfer_crosses_with_state_and_another_port_is_blocked(lab, pair):
    near, far = (lab.hosts[name] for name in pair)
    lab.gateway.load(f"block\npass in on {pair[0]}\npass out on {pair[1]} proto tcp to port 80\n")
    for own, address in zip(*map(addresses, pair), strict=True):
        client, server, peer = connection(near, far, address, 80)
        assert peer == own and carries(client, server, 2 << 20) and carries(server, client, 2 << 20)
        assert mac(far) in near.sh(f"ip neighbor show {address}")
        near.listen(own, 80), far.listen(address, 81)
        assert (near.knock(address, 81), far.knock(own, 80)) == ("silent", "silent")
    assert f"{addresses(pair[1])[0]}:80" in lab.gateway.pfctl("-ss")


def test_each_member_has_its_own_rules_and_the_bridges_name_stands_for_all(lab):
    lab.gateway.load(
        "pass\nblock return out on c proto tcp to port 80\nblock return in on br0 proto tcp to port 81\n"
    )
    for name in "bce":
        lab.hosts[name].listen("::", 80), lab.hosts[name].listen("::", 81)
    for family in (0, 1):
        tried = [lab.a.knock(addresses(name)[family], port, 10) for name in "bc" for port in (80, 81)]
        assert tried == ["open", "refused", "refused", "refused"]
    assert lab.d.knock("10.0.0.6", 81, 10) == "open"
    assert lab.a.knock("10.0.0.6", 80) == "silent", "it is on the other bridge"


def test_it_is_no_hop_and_carries_fragments(lab):
    lab.gateway.load("pass\n")
    for near, far in ("ac", "de"):
        for address in addresses(far):
            assert "ttl=64" in lab.hosts[near].sh(f"ping -nc1 -W10 -t1 {address}")
            assert lab.hosts[near].pings(address, "-s4000", seconds=10)


def test_a_broadcast_meets_the_rules_of_each_member(lab):
    lab.gateway.load("pass no state\nblock out on c proto udp to port 7\n")
    sender = lab.a.socket(FAR, UDP)
    sender.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
    heard = {(name, port): lab.hosts[name].listen("0.0.0.0", port, UDP) for name in "bc" for port in (7, 8)}
    for port in (7, 8):
        sender.sendto(b"all", ("10.0.0.255", port))
    assert [heard[each].recv(9) for each in (("b", 7), ("b", 8), ("c", 8))] == [b"all"] * 3
    assert select.select(list(heard.values()), [], [], 0.3)[0] == []


def test_a_state_opens_no_other_member_to_a_broadcast(lab):
    lab.gateway.load("set state-policy if-bound\nblock\npass in on a\npass out on b\n")
    sender = lab.a.socket(FAR, UDP)
    sender.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
    opened, closed = (each.listen("0.0.0.0", 7, UDP) for each in (lab.b, lab.c))
    for _ in range(3):
        sender.sendto(b"all", ("10.0.0.255", 7))
        assert opened.recv(9) == b"all"
    assert select.select([closed], [], [], 0.3)[0] == []


def test_a_tagged_frame_meets_the_rules_and_keeps_its_tag(lab):
    lab.gateway.load("block\npass proto udp to port 2\n")
    header = bytes.fromhex((mac(lab.e) + mac(lab.d)).replace(":", "") + "8100a0070800")
    dump = lab.e.spawn("tcpdump", "-lnei", "eth0", "--immediate-mode", "udp")
    dump.wait_ready(lambda: "listening" in dump.output)
    with lab.d.inside(), socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as wire:
        for port in (1, 2):
            ends = (int(ip_address(each)) for each in ("10.7.0.1", "10.7.0.2"))
            wire.sendto(header + ip_packet(4, *ends, 17, struct.pack("!4H", 9, port, 8, 0)), ("eth0", 0))
    wait_until(lambda: "10.7.0.2.2:" in dump.output, 20)
    assert re.search(f"{mac(lab.d)} > {mac(lab.e)}.* vlan 7, p 5", dump.output)
    assert "10.7.0.2.1:" not in dump.output


@needs("dnsmasq", "busybox")
@pytest.mark.parametrize("pair", ["ab", "de"])
def test_dhcp_crosses(lab, pair):
    client, server = (lab.hosts[name] for name in pair)
    lab.site.callback(
        client.sh,
        f"ip -4 a flush eth0; ip a add {addresses(pair[0])[0]}/24 dev eth0; ip r add default via 10.0.0.1",
    )
    lab.gateway.load("block\npass inet proto udp to port { 67 68 }\npass inet proto icmp\n")
    dnsmasq(server, "--port=0", "--dhcp-range=10.0.0.100,10.0.0.100,1h")
    udhcpc(client, "eth0")
    wait_until(lambda: "10.0.0.100/24" in client.sh("ip address"), 60)
    assert server.pings("10.0.0.100", seconds=10)


def test_its_own_address_routes_with_nat(lab):
    lab.gateway.load("""
        match out on wan inet from br0:network nat-to (wan)
        block return
        pass in on { a b }
        pass out on wan
        pass in on wan inet proto tcp to (wan) port 80 rdr-to 10.0.0.4
        pass out on c proto tcp to port 80
    """)
    assert lab.a.pings("10.0.0.1", seconds=10) and lab.b.pings("2001:db8:1::1", seconds=10)
    for machine in (lab.a, lab.b):
        client, server, peer = connection(machine, lab.wan, FAR, 80)
        assert (
            peer == "198.51.100.1" and carries(client, server, 1 << 20) and carries(server, client, 1 << 20)
        )
    lab.wan.listen(FAR, 81)
    assert lab.c.knock(FAR, 81, 10) == "refused"
    assert talks(*connection(lab.wan, lab.c, "198.51.100.1", 80, "10.0.0.4")[:2])


def test_members_take_frames_for_any_address(lab):
    device = "a" if lab.gateway.way == "machine" else "wire1"
    assert " promiscuity 0 " not in lab.gateway.box.sh(f"ip -details link show dev {device}")


LAB = """
interfaces.left = { port = 1 }
interfaces.right = { port = 2 }
interfaces.wan = { port = 3, addresses = ["198.51.100.1/24"] }
interfaces.bridge0 = { members = ["left", "right"], addresses = [%s] }
hosts.one = { on = "left", addresses = ["10.0.0.2/24"] }
hosts.two = { on = "right", addresses = ["10.0.0.3/24"] }
hosts.three = { on = "right", addresses = ["10.0.0.4/24"] }
hosts.far = { on = "wan", addresses = ["198.51.100.2/24"] }
"""


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    ("own", "more"), [("", ""), ('"10.0.0.1/24"', ""), ('"10.0.0.1/24"', "self.per_link = true")]
)
def test_a_lab_puts_hosts_on_the_members(tmp_path, target, own, more):
    from p4pf.topo.lab import Lab

    (net := tmp_path / "net.toml").write_text(LAB % own + more)
    (rules := tmp_path / "pf.conf").write_text("pass\nblock out on right to 10.0.0.4\n")
    with Lab(rules, net, target=target) as lab:

        def pings(host, address, seconds="10"):
            return lab.run(host, "ping", "-nc1", "-W", seconds, address).returncode == 0

        assert pings("one", "10.0.0.3") and pings("two", "10.0.0.4") and not pings("one", "10.0.0.4", "1")
        assert pings("one", "198.51.100.2") == bool(own)
