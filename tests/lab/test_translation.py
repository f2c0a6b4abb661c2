"""Real programs through `af-to`, `rtable`, `dup-to` and endpoint-independent NAT.

pc - near - firewall - isp - server, with a second uplink to `other`.
"""

import random
import re
import socket
import sys
from ipaddress import ip_address
from types import SimpleNamespace

import pytest
from lab_support import CURL, carries, needs_root, wait_until
from site_support import ALL_WAYS, SLOW, Gateway, Machine, Site, connection, needs, passing, talks

pytestmark = [needs_root, SLOW]
PC6, FAR, FAR64, PC46 = "2001:db8:6::2", "203.0.113.7", "64:ff9b::cb00:7107", "100.64.0.46"
UDP = socket.SOCK_DGRAM
NET = {
    "interfaces.lan": 'addresses = ["10.0.0.1/24", "2001:db8:1::1/64"]',
    "interfaces.wan": 'addresses = ["198.51.100.1/24"]',
    "interfaces.wan2": 'addresses = ["192.0.2.1/24"]\nmtu = 1300',
    "routes": '"0.0.0.0/0" = "198.51.100.254"\n"2001:db8:6::/64" = "2001:db8:1::2"',
    "routes.7": '"0.0.0.0/0" = "192.0.2.254"',
}
FAMILIES = f"""
block
pass in on lan inet6 to 64:ff9b::/96 af-to inet from 198.51.100.1
pass in on lan inet6 to 64:ff9b::192.0.2.0/120 af-to inet from 192.0.2.1
pass in on wan inet to {PC46} af-to inet6 from 2001:db8:1::1 to {PC6}
pass out
"""
NAT = "match out on wan inet nat-to (wan)\nmatch out on wan2 inet nat-to (wan2)\n"
FORWARD = "sysctl -qw net.ipv4.ip_forward=1 net.ipv6.conf.all.forwarding=1"


@pytest.fixture(scope="module", params=ALL_WAYS)
def built(request, tmp_path_factory):
    with Site(tmp_path_factory.mktemp("t")) as site:
        pc, near, isp, server, other = (Machine(site) for _ in range(5))
        gateway = Gateway(site, request.param, {"lan": near, "wan": isp, "wan2": other}, NET)
        near.plug("eth1", pc, "eth0")
        isp.plug("eth1", server, "eth0")
        pc.sh(f"ip address add {PC6}/64 dev eth0; ip route add default via 2001:db8:6::1")
        near.sh(f"""{FORWARD}
            ip address add 2001:db8:6::1/64 dev eth1; ip address add 2001:db8:1::2/64 dev eth0
            ip address add 10.0.0.2/24 dev eth0
            ip route add default via 10.0.0.1; ip route add default via 2001:db8:1::1
        """)
        isp.sh(f"""{FORWARD}
            ip address add 198.51.100.254/24 dev eth0; ip address add 203.0.113.1/24 dev eth1
            ip route add default via 198.51.100.1
        """)
        server.sh(f"ip address add {FAR}/24 dev eth0; ip route add default via 203.0.113.1")
        other.sh(f"ip address add 192.0.2.254/24 dev eth0; ip address add {FAR} dev lo")
        gateway.start("block\n")
        yield SimpleNamespace(
            site=site, gateway=gateway, pc=pc, near=near, isp=isp, server=server, other=other
        )


@pytest.fixture
def lab(built):
    for machine in (built.pc, built.server, built.other):
        machine.sh("ip -4 route flush cache; ip -6 route flush cache")
    with passing(built.site):
        yield built
        print(built.gateway.firewall.output)


def narrow(lab, router, address, mtu):
    """The hosts' own links stay wide, so only ICMP can tell them."""
    router.sh(f"ip route add {address} dev eth1 mtu lock {mtu}")
    lab.site.callback(router.sh, f"ip route delete {address}")


def test_an_ipv6_only_host_fetches_a_file_from_an_ipv4_only_server(lab):
    lab.gateway.load(FAMILIES)
    folder, data = lab.site.folder, random.Random(1).randbytes(4 << 20)
    (folder / "file").write_bytes(data)
    # Unlike http.server's own, this server does not look up its name.
    script = """import functools, http.server as h, socketserver as s, sys
s.TCPServer.allow_reuse_address = True
s.TCPServer(("", 80), functools.partial(h.SimpleHTTPRequestHandler, directory=sys.argv[1])).serve_forever()"""
    web = lab.server.spawn(sys.executable, "-uc", script, folder)
    wait_until(lambda: lab.server.knock(FAR, 80) == "open", 30)
    done = lab.pc.run(*CURL, "--max-time", "60", "-o", folder / "copy", f"http://[{FAR64}]/file")
    assert done.returncode == 0, done.stderr
    assert (folder / "copy").read_bytes() == data and "198.51.100.1 " in web.output


def test_an_ipv4_only_host_reaches_an_ipv6_only_server(lab):
    lab.gateway.load(FAMILIES)
    client, server, peer = connection(lab.server, lab.pc, PC46, 80, PC6)
    assert peer == "2001:db8:1::1" and carries(client, server, 2 << 20) and carries(server, client, 2 << 20)


@pytest.mark.parametrize("size", [56, 1440, 4000])
def test_ping(lab, size):
    lab.gateway.load(FAMILIES)
    assert lab.pc.pings(FAR64, f"-s{size}", "-Mdont", seconds=10)
    assert lab.server.pings(PC46, f"-s{size}", "-Mdont", seconds=10)


@pytest.mark.parametrize("size", [1, 1400, 9000])
def test_a_datagram_arrives_whole(lab, size):
    lab.gateway.load(FAMILIES)
    data = random.Random(size).randbytes(size)
    for near, far, address, own in ((lab.pc, lab.server, FAR64, FAR), (lab.server, lab.pc, PC46, PC6)):
        server, client = far.listen(own, 7, UDP), near.socket(address, UDP)
        client.connect((address, 7))
        for _ in range(2):
            client.send(data)
            server.sendto(*server.recvfrom(1 << 16))
            assert client.recv(1 << 16) == data


def test_a_closed_port_says_so(lab):
    lab.gateway.load(FAMILIES)
    for machine, address in ((lab.pc, FAR64), (lab.server, PC46)):
        assert machine.knock(address, 9, 10) == "refused"
        client = machine.socket(address, UDP)
        client.connect((address, 9))
        client.send(b"anybody?")
        with pytest.raises(ConnectionRefusedError):
            client.recv(1)


@needs("traceroute")
@pytest.mark.parametrize("probes", ["-I", "-T", "--port=33434"])
def test_traceroute_sees_every_hop(lab, probes):
    lab.gateway.load(FAMILIES)
    for machine in (lab.near, lab.isp, lab.server, lab.pc, lab.gateway):
        machine.sh("sysctl -qw net.ipv4.icmp_ratelimit=0 net.ipv6.icmp.ratelimit=0")
    for machine, address in ((lab.pc, FAR64), (lab.server, PC46)):
        lines = machine.sh(f"traceroute -n -q1 -N1 -w5,0,0 -m6 {probes} {address}").splitlines()[1:]
        hops = [line.split()[1] for line in lines]
        assert len(hops) == 4 and "*" not in hops and ip_address(hops[-1]) == ip_address(address), lines


def test_path_mtu_discovery_of_a_narrow_ipv4_path(lab):
    lab.gateway.load(FAMILIES)
    narrow(lab, lab.isp, FAR, 1300)
    assert carries(*connection(lab.pc, lab.server, FAR64, 80, FAR)[:2], 1 << 20)
    assert "mtu 1320" in lab.pc.sh(f"ip route get {FAR64}")


def test_path_mtu_discovery_of_a_narrow_ipv6_path(lab):
    lab.gateway.load(FAMILIES)
    narrow(lab, lab.near, PC6, 1300)
    assert carries(*connection(lab.pc, lab.server, FAR64, 80, FAR)[1::-1], 1 << 20)
    assert "mtu 1280" in lab.server.sh("ip route get 198.51.100.1")


def test_path_mtu_discovery_of_the_firewalls_own_links(lab):
    lab.gateway.load(FAMILIES)
    assert carries(*connection(lab.pc, lab.other, "64:ff9b::192.0.2.254", 80, "192.0.2.254")[:2], 1 << 20)
    assert "mtu 1320" in lab.pc.sh("ip route get 64:ff9b::192.0.2.254")
    assert re.search(r"mtu ?= ?1480", lab.server.run("ping", "-nc1", "-W10", "-Mdo", "-s1472", PC46).stdout)


def test_rtable_picks_the_uplink(lab):
    lab.gateway.load(NAT + "block\npass out\npass in on lan\npass in on lan proto tcp to port 81 rtable 7\n")
    assert connection(lab.near, lab.server, FAR, 80)[2] == "198.51.100.1"
    client, server, peer = connection(lab.near, lab.other, FAR, 81)
    assert peer == "192.0.2.1" and carries(client, server, 1 << 20) and carries(server, client, 1 << 20)


def test_rtable_follows_linuxs_table(lab):
    if lab.gateway.is_alone:
        pytest.skip("it has no host")
    lab.gateway.load(NAT + "pass\npass in on lan rtable 9\n")
    lab.server.listen(FAR, 79)
    assert lab.near.knock(FAR, 79) != "open"
    lab.site.callback(lab.gateway.sh, "ip route flush table 9")
    for gateway, machine in (("192.0.2.254", lab.other), ("198.51.100.254", lab.server)):
        lab.gateway.sh(f"ip route replace default via {gateway} table 9")
        wanted = int(ip_address(gateway))
        lab.gateway.wait_for(
            lambda net, own=wanted: net.exit(4, int(ip_address(FAR)), rtable=9).gateway == own
        )
        assert talks(*connection(lab.near, machine, FAR, 80)[:2])
    lab.gateway.load(NAT + "pass\npass in on lan rtable 254\n")
    assert lab.near.knock(FAR, 79, 10) == "open"


@needs("tcpdump")
def test_tcpdump_sees_what_dup_to_copies(lab):
    lab.gateway.load("pass\npass in on lan proto tcp to port 80 dup-to 192.0.2.254\n")
    dump = lab.other.spawn("tcpdump", "-lnAQin", "-i", "eth0", "--immediate-mode", "tcp")
    dump.wait_ready(lambda: "listening" in dump.output)
    lab.other.sh(f"ip address delete {FAR}/32 dev lo")
    lab.site.callback(lab.other.sh, f"ip address add {FAR} dev lo")
    assert all(talks(*connection(lab.near, lab.server, FAR, port)[:2]) for port in (81, 80))
    wait_until(lambda: "hello" in dump.output, 20)
    assert f"> {FAR}.80: Flags [P.]" in dump.output and f"{FAR}.81" not in dump.output


@pytest.mark.parametrize("option", ["endpoint-independent", ""])
def test_one_port_serves_every_server_only_if_asked(lab, option):
    lab.gateway.load(f"pass\npass out on wan inet nat-to (wan) {option}\n")
    client, seen = lab.near.socket(FAR, UDP), set()
    for machine, address in ((lab.server, FAR), (lab.isp, "198.51.100.254")):
        for port in (3478, 3479):
            server = machine.listen(address, port, UDP)
            client.sendto(b"who am I?", (address, port))
            seen.add(peer := server.recvfrom(99)[1])
            server.sendto(b"you", peer)
            assert client.recvfrom(99) == (b"you", (address, port))
    assert {address for address, _ in seen} == {"198.51.100.1"} and (len(seen) == 1) == bool(option)
