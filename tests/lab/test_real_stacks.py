"""Linux's own TCP/IP through NAT. P4PF_FULL=1 makes the transfers 100 MB."""

import json
import re
import runpy
import socket
import sys

import pytest
from lab_support import CURL, FULL, QUICK_TARGETS, WEB_SERVER, carries, needs_root

from p4pf.common.tools import run_tool
from p4pf.topo.lab import Lab
from p4pf.topo.links import disable_offloads, set_sysctl

pytestmark = needs_root
content = runpy.run_path(str(WEB_SERVER))["content"]

# client -- lan [firewall] wan -- router -- (a narrow link) -- server
NET = """
interfaces.lan = { port = 1, addresses = ["10.0.0.1/24", "2001:db8:1::1/64"] }
interfaces.wan = { port = 2, mtu = 1400, addresses = ["198.51.100.1/24", "2001:db8:2::1/64"] }
interfaces.guests = { parent = "lan", vlan = 7, addresses = ["10.0.7.1/24", "2001:db8:7::1/64"] }
routes = { "0.0.0.0/0" = "198.51.100.254", "::/0" = "2001:db8:2::fe" }
hosts.client = { on = "lan", addresses = ["10.0.0.2/24", "2001:db8:1::2/64"] }
hosts.guest = { on = "guests", addresses = ["10.0.7.2/24", "2001:db8:7::2/64"] }
hosts.router = { on = "wan", addresses = ["198.51.100.254/24", "2001:db8:2::fe/64"] }
"""
RULES = """
block all
pass in on { lan guests } modulate state
pass out on wan inet nat-to 198.51.100.1 modulate state
pass out on wan inet6 nat-to 2001:db8:2::1 modulate state
"""
PATHS = {
    4: ["10.0.0.1", "198.51.100.254", "203.0.113.7"],
    6: ["2001:db8:1::1", "2001:db8:2::fe", "2001:db8:ff::7"],
}
PUBLIC = {4: "198.51.100.1", 6: "2001:db8:2::1"}
NARROW_MTU = 1300
LOSS = """
table inet loss {
    chain lossy {
        type filter hook prerouting priority 0
        meta l4proto tcp counter numgen random mod 100 == 0 counter drop
    }
}
"""


def add_server(lab):
    lab.mininet.addHost("server", ip=None)
    lab.mininet.addLink("router", "server", intfName1="eth1", intfName2="eth0")
    for host, device, last, mtu in (("router", "eth1", 1, NARROW_MTU), ("server", "eth0", 7, 1500)):
        with lab.inside(host):
            # Single segments, so that the narrow link loses and refuses them one by one.
            disable_offloads(device)
            run_tool("ip", "link", "set", device, "mtu", str(mtu))
            run_tool("ip", "address", "add", f"203.0.113.{last}/24", "dev", device)
            run_tool("ip", "address", "add", f"2001:db8:ff::{last}/64", "dev", device, "nodad")
            set_sysctl("ipv4/icmp_ratelimit", 0)
            set_sysctl("ipv6/icmp/ratelimit", 0)
    with lab.inside("server"):
        # It announces a full-size MSS, so a sender has to find the narrow link for itself.
        for gateway in ("203.0.113.1", "2001:db8:ff::1"):
            run_tool(
                "ip", "route", "add", "default", "via", gateway, "mtu", str(NARROW_MTU), "advmss", "1440"
            )
    with lab.inside("router"):
        set_sysctl("ipv4/ip_forward", 1)
        set_sysctl("ipv6/conf/all/forwarding", 1)
        # With no way back to the LAN, only translated traffic can work.
        for family in ("-4", "-6"):
            run_tool("ip", family, "route", "delete", "default")


@pytest.fixture(scope="module", params=QUICK_TARGETS)
def lab(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stacks")
    (folder / "pf.conf").write_text(RULES)
    (folder / "net.toml").write_text(NET)
    with Lab(folder / "pf.conf", folder / "net.toml", target=request.param) as lab:
        lab.target = request.param
        add_server(lab)
        lab.spawn("server", sys.executable, WEB_SERVER, "80").wait_ready()
        for path in PATHS.values():
            assert lab.run("client", "ping", "-n", "-c", "1", "-w", "60", path[-1]).returncode == 0
        yield lab


def url(family, path):
    server = PATHS[family][-1]
    return f"http://{server if family == 4 else f'[{server}]'}{path}"


def mismatches(lab):
    return json.loads(lab.firewall.pfctl("-s", "info", "--json"))["drops"].get("state-mismatch", 0)


@pytest.mark.parametrize("family", [4, 6])
@pytest.mark.parametrize("method", ["default", "icmp"])
def test_traceroute(lab, family, method):
    options = ("-n", "-q", "1", "-N", "1", "-w", "20,0,0", "-m", "3", "-M", method)
    result = lab.run("client", "traceroute", *options, PATHS[family][-1])
    assert [line.split()[1] for line in result.stdout.splitlines()[1:]] == PATHS[family], result.stdout


@pytest.mark.parametrize("family", [4, 6])
def test_path_mtu_discovery(lab, family):
    """The firewall reports its own narrower link, then translates the router's report of the next."""
    firewall, router, server = PATHS[family]
    headers = 28 if family == 4 else 48

    def ping(size):
        return lab.run(
            "client", "ping", "-n", "-c", "1", "-W", "20", "-M", "do", "-s", str(size - headers), server
        )

    lab.run("client", "ip", f"-{family}", "route", "flush", "cache")
    assert re.search(rf"From {firewall} .*mtu ?= ?1400", ping(1500).stdout)
    assert re.search(rf"From {router} .*mtu ?= ?{NARROW_MTU}", ping(1400).stdout)
    assert ping(NARROW_MTU).returncode == 0


@pytest.mark.parametrize("family", [4, 6])
def test_tcp_finds_the_path_mtu_through_modulated_state(lab, family):
    """Linux heeds an error only if the sequence number that it quotes is the sender's own."""
    lab.run("client", "ip", f"-{family}", "route", "flush", "cache")
    result = lab.run("client", *CURL, "-m", "60", "-H", f"Padding: {'x' * 20000}", url(family, "/"))
    assert result.stdout.strip() == PUBLIC[family], result.stderr
    assert f"mtu {NARROW_MTU}" in lab.run("client", "ip", "route", "get", PATHS[family][-1]).stdout


def traffic(lab, host):
    """The bytes and packets that a host has received. Linux counts a super-packet once."""
    (link,) = json.loads(lab.run(host, "ip", "-json", "-statistics", "link", "show", "eth0").stdout)
    return link["stats64"]["rx"]["bytes"], link["stats64"]["rx"]["packets"]


@pytest.mark.parametrize("family", [4, 6])
@pytest.mark.parametrize("host", ["client", "guest"])
def test_super_packets_cross_both_ways(lab, family, host):
    """The host on a VLAN has its tags taken off and put on."""
    kind = socket.AF_INET if family == 4 else socket.AF_INET6
    with lab.inside("router"):
        listener = socket.create_server((PATHS[family][1], 0), family=kind)
    with listener, lab.inside(host):
        near = socket.create_connection(listener.getsockname()[:2], timeout=20)
        far, peer = listener.accept()
    with near, far:
        far.settimeout(20)
        assert peer[0] == PUBLIC[family]
        for sender, receiver, name in ((near, far, "router"), (far, near, host)):
            before = traffic(lab, name)
            assert carries(sender, receiver, 200_000)
            size, packets = (now - then for now, then in zip(traffic(lab, name), before, strict=True))
            assert (size / packets > 1500) == (lab.target != "bmv2")


@pytest.mark.parametrize("family", [4, 6])
@pytest.mark.slow
def test_transfer_over_a_lossy_link(lab, family, tmp_path):
    size = 100_000_000 if FULL else 2_000_000
    (tmp_path / "loss.nft").write_text(LOSS)
    before = mismatches(lab)
    with lab.inside("router"):
        run_tool("nft", "-f", str(tmp_path / "loss.nft"))
        try:
            download = (*CURL, "-m", "3000", "-o", tmp_path / "data", url(family, f"/bytes/{size}"))
            result = lab.run("client", *download, timeout=3100)
            seen, lost = map(int, re.findall(r"packets (\d+)", run_tool("nft", "list", "ruleset")))
        finally:
            run_tool("nft", "delete", "table", "inet", "loss")
    mismatched = mismatches(lab) - before
    print(f"IPv{family}: {seen} packets, {lost} lost on the link, {mismatched} state mismatches")
    assert result.returncode == 0, result.stderr
    assert (tmp_path / "data").read_bytes() == content(size)
    assert lost > 0
    assert mismatched < seen / 10_000
