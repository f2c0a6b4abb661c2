"""The gateway of docs/gateway.md, from real programs."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
from ipaddress import ip_address

import pytest
from lab_support import CURL, ROOT, WEB_SERVER, carries, needs_kernel, needs_root, wait_until
from manual_support import BLOCK, play
from site_support import SLOW, WAYS, Gateway, Machine, Site, dnsmasq, environment, needs, talks, udhcpc

from p4pf.topo.child import p4pf_command

pytestmark = needs_root
BLOCKS = BLOCK.findall((ROOT / "docs/gateway.md").read_text())
FILES = {name: text for _, name, text in BLOCKS if name}
FAR, FAR6 = "203.0.113.7", "2001:db8:ff::7"
SSHD = """mount -t tmpfs tmpfs /run; mkdir /run/sshd
printf 'root:*:0:0::/:/bin/sh\\nsshd:*:61000:61000::/:/bin/false\\n' >/run/passwd
mount --bind /run/passwd /etc/passwd
sshd=$(command -v sshd) helpers=
for part in Session Auth; do
    helper=${sshd%/sbin/sshd}/lib/openssh/sshd-$(echo $part | tr SA sa)
    [ ! -e $helper ] || helpers="$helpers -o Sshd${part}Path=$helper"
done
exec $sshd -D -e -f /dev/null -h $0 -o AuthorizedKeysFile=$0.pub -o StrictModes=no -o PidFile=none $helpers
"""


@pytest.fixture
def site(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("g")) as made:
        yield made


class Home:
    def __init__(self, site, way):
        self.site, self.pc, self.isp = site, Machine(site), Machine(site)
        self.gateway = Gateway(site, way, {"lan": self.pc, "wan": self.isp})
        self.key = site.folder / "key"
        self.isp.sh(f"""
            ip address add 198.51.100.254/24 dev eth0; ip address add 2001:db8:f::fe/64 dev eth0
            ip address add {FAR} dev lo; ip address add {FAR6} dev lo
            ip route add 2001:db8:1::/64 via 2001:db8:f::1
            ssh-keygen -q -t ed25519 -N '' -f {self.key}
        """)
        self.gateway.sh("""
            ip address add 10.0.0.1/24 dev lan; ip address add 2001:db8:1::1/64 dev lan
            ip address add 2001:db8:f::1/64 dev wan; ip route add default via 2001:db8:f::fe
        """)
        self.isp.spawn(sys.executable, WEB_SERVER, "80")
        # Its sessions end with its process namespace.
        sshd = self.gateway.spawn(
            "unshare", "--mount", "--pid", "--fork", "--kill-child", "sh", "-ec", SSHD, self.key
        )
        site.callback(sshd.kill)

    def ssh(self, machine, address):
        options = "StrictHostKeyChecking=no UserKnownHostsFile=/dev/null BatchMode=yes LogLevel=error"
        options += " ConnectTimeout=20 KexAlgorithms=curve25519-sha256"
        command = ["ssh", "-F", "/dev/null", "-i", self.key, *(f"-o{each}" for each in options.split())]
        with machine.inside():
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            login = subprocess.Popen([*command, f"root@{address}", "cat"], env=environment(), **pipes)
        self.site.enter_context(login)
        self.site.callback(login.kill)
        return login

    def lease(self, address):
        return dnsmasq(self.isp, "--port=0", f"--dhcp-range={address},{address},1h")

    def vpn(self, machine, *options):
        return machine.spawn("openvpn", "--dev", "tun0", "--cipher", "none", "--auth", "none", *options)

    def seen_as(self, address, machine=None):
        """The address that the web server sees."""
        host = f"[{address}]" if ":" in address else address
        page = (machine or self.pc).run(*CURL, "--max-time", "3", f"http://{host}/").stdout
        return next(iter(re.findall(r"198\.51\.100\.\d+|2001:db8:1:[0-9a-f:]+", page)), None)


def echoes(login):
    login.stdin.write(b"x" * 3000 + b"\n")
    login.stdin.flush()
    return len(login.stdout.readline()) == 3001


@needs("dnsmasq", "sshd", "ssh", "busybox", "openvpn", "drill")
@pytest.mark.parametrize("way", WAYS)
def test_a_home_gateway(site, way, monkeypatch):
    home = Home(site, way)
    pc, isp, gateway = home.pc, home.isp, home.gateway
    gateway.start_apart(FILES["pf.conf"])
    first = home.lease("198.51.100.10")
    uplink = udhcpc(gateway, "wan")
    inside = "--dhcp-range=10.0.0.100,10.0.0.100,1h --dhcp-range=2001:db8:1::,ra-only --enable-ra"
    dnsmasq(gateway, "--interface=lan", *inside.split(), f"--host-record=www.example,{FAR},{FAR6}")
    udhcpc(pc, "eth0")
    pc.sh("ip link set eth0 down; ip link set eth0 up")  # so that it asks for a router now

    wait_until(lambda: home.seen_as(FAR) == "198.51.100.10", 60)
    assert wait_until(lambda: home.seen_as(FAR6), 60) in pc.sh("ip -6 address")
    resolver = (site.folder / "lease.eth0").read_text().strip()
    assert FAR in pc.sh(f"drill www.example @{resolver}")

    first.stop()
    home.lease("198.51.100.20")
    os.kill(uplink.process.pid, signal.SIGUSR1)  # renew
    wait_until(lambda: home.seen_as(FAR) == "198.51.100.20", 60)
    assert "198.51.100.10:" not in gateway.pfctl("-ss")

    home.vpn(gateway, "--ifconfig", "10.8.0.1", "10.8.0.2")
    home.vpn(
        isp,
        "--ifconfig",
        "10.8.0.2",
        "10.8.0.1",
        "--remote",
        "198.51.100.20",
        "--route",
        "10.0.0.0",
        "255.255.255.0",
    )
    wait_until(lambda: isp.pings("10.0.0.100", seconds=1), 60)
    assert isp.pings("10.0.0.100", "-s3000")
    listener = pc.listen("10.0.0.100", 8080)
    tunneled = isp.connect("10.0.0.100", 8080), site.enter_context(listener.accept()[0])
    assert carries(*tunneled, 1 << 18) and carries(*tunneled[::-1], 1 << 18)
    assert "10.8.0.2" in gateway.pfctl("-ss")

    login = home.ssh(pc, "10.0.0.1")
    assert echoes(login)
    outside = "198.51.100.20", "2001:db8:f::1", "2001:db8:1::1"
    assert [isp.knock(each, 22, 10) for each in outside] == ["refused"] * 3

    if way == "machine":
        monkeypatch.setenv("P4PF_SOCKET", str(gateway.control))
        with gateway.inside():
            assert sum(play(text, gateway.folder) for kind, _, text in BLOCKS if kind == "console") >= 2

    listener = isp.listen(FAR, 8080)
    flow = pc.connect(FAR, 8080), site.enter_context(listener.accept()[0])
    gateway.firewall.kill()
    for machine in (pc, isp, gateway):
        machine.sh("ip neighbor flush all")
    assert [isp.knock(each, 22) for each in outside] == ["silent"] * 3
    assert echoes(login) and echoes(home.ssh(pc, "10.0.0.1")) and talks(*flow) and talks(*tunneled)
    assert home.seen_as(FAR) == "198.51.100.20"

    gateway.start(FILES["pf.conf"], *gateway.apart)
    assert echoes(login) and talks(*flow) and talks(*tunneled)
    assert isp.knock(outside[0], 22, 10) == "refused"


@needs_kernel
@needs("sshd", "ssh")
def test_a_start_spares_the_logins_that_the_rules_allow_and_a_stop_gives_all_back(site):
    home = Home(site, "machine")
    gateway = home.gateway
    home.pc.sh("ip address add 10.0.0.2/24 dev eth0; ip address add 2001:db8:1::2/64 dev eth0")
    wait_until(lambda: home.pc.knock("10.0.0.1", 22) == "open", 30)
    inside = [home.ssh(home.pc, each) for each in ("10.0.0.1", "2001:db8:1::1")]
    outside = home.ssh(home.isp, "2001:db8:f::1")
    listener = home.isp.listen(FAR6, 8080)
    outgoing = gateway.connect(FAR6, 8080), site.enter_context(listener.accept()[0])
    assert all(map(echoes, (*inside, outside)))
    before = gateway.sh("ip -br link; tc qdisc; nft list ruleset; sysctl -ar route_localnet")

    notices = site.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
    notices.bind(str(site.folder / "notify"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NOTIFY_SOCKET", notices.getsockname())
        gateway.start(
            "block return\npass out\npass in on lan proto tcp to port ssh modulate state (max-src-conn 9)\n"
        )
    notices.settimeout(20)
    assert notices.recv(99) == b"READY=1"
    assert all(map(echoes, inside * 3)) and carries(*outgoing, 1 << 20) and carries(*outgoing[::-1], 1 << 20)
    assert not echoes(outside)

    second = gateway.run(*p4pf_command("run", "-f", gateway.rules, "--socket", site.folder / "other"))
    assert second.returncode == 1 and "another p4pf guards this machine" in second.stderr
    assert home.isp.knock("2001:db8:f::1", 22, 10) == "refused"

    gateway.pfctl("-F", "states", "-f", "-", "--confirm", "1", stdin="block\n")
    os.kill(gateway.firewall.process.pid, signal.SIGHUP)
    wait_until(lambda: home.pc.knock("10.0.0.1", 22) == "open", 20)

    gateway.firewall.stop()
    assert gateway.sh("ip -br link; tc qdisc; nft list ruleset; sysctl -ar route_localnet") == before
    assert home.isp.knock("2001:db8:f::1", 22, 10) == "open"


@needs_kernel
@SLOW
def test_a_file_that_needs_the_network_is_loaded_once_that_is_there(site):
    gateway = Gateway(site, "machine", {"lan": Machine(site)})
    gateway.start("block\n")
    gateway.firewall.stop()
    gateway.start("block\npass on lan inet from 10.0.0.2 binat-to lan\n")
    assert "nat-to" not in gateway.pfctl("-sr") and "NOT LOADED" in gateway.pfctl("-si")
    for address in ("10.0.0.1", "10.0.0.9"):
        gateway.sh(f"ip -4 address flush dev lan; ip address add {address}/24 dev lan")
        wait_until(lambda address=address: f"nat-to {address}" in gateway.pfctl("-sr"), 30)
    assert "NOT LOADED" not in gateway.pfctl("-si")


@needs_kernel
@SLOW
def test_a_monitor_moves_the_route(site):
    pc, far = Machine(site), Machine(site)
    gateway = Gateway(site, "machine", {"lan": pc, "wan": far, "wan2": far})
    pc.sh("ip address add 10.0.0.2/24 dev eth0; ip route add default via 10.0.0.1")
    far.sh(f"ip a add 198.51.100.254/24 dev eth0; ip a add 192.0.2.254/24 dev eth1; ip a add {FAR} dev lo")
    gateway.sh(
        "ip a add 10.0.0.1/24 dev lan; ip a add 198.51.100.1/24 dev wan; ip a add 192.0.2.1/24 dev wan2"
    )
    gateway.start(FILES["uplinks.conf"])
    gateway.spawn("sh", "-c", FILES["monitor.sh"])
    listener = far.listen(FAR, 80)
    for state, uplink, address in (("up", "wan", "198.51.100.1"), ("down", "wan2", "192.0.2.1")) * 2:
        far.sh(f"ip link set eth0 {state}")
        gateway.wait_for(lambda net, name=uplink: net.members("egress") == (net.interface(name),))
        pc.connect(FAR, 80)
        connection, peer = listener.accept()
        connection.close()
        assert peer[0] == address


@needs_kernel
@SLOW
def test_a_bridge(site):
    guest, server = Machine(site), Machine(site)
    gateway = Gateway(site, "machine", {"guests": guest, "servers": server})
    gateway.sh(
        "ip link add br0 up type bridge; ip link set guests master br0; ip link set servers master br0"
    )
    guest.sh("ip address add 10.0.0.2/24 dev eth0")
    server.sh("ip address add 10.0.0.3/24 dev eth0")
    gateway.start(FILES["bridge.conf"])
    server.listen("10.0.0.3", 80), server.listen("10.0.0.3", 22), guest.listen("10.0.0.2", 80)
    assert guest.knock("10.0.0.3", 80, 10) == "open"
    assert guest.knock("10.0.0.3", 22) == server.knock("10.0.0.2", 80) == "silent"


@needs("keepalived", "openssl")
@pytest.mark.parametrize("way", [pytest.param(*each.values, marks=[*each.marks, SLOW]) for each in WAYS])
def test_a_pair_keeps_its_states_there_and_back(site, way):
    pc, far, folder = Machine(site), Machine(site), site.folder
    pair = [Gateway(site, way, {"lan": pc, "wan": far}) for _ in range(2)]
    for machine, address in ((pc, "10.0.0.2"), (far, "198.51.100.254")):
        machine.sh(f"""
            ip link add br0 up type bridge; ip link set eth0 master br0; ip link set eth1 master br0
            ip address add {address}/24 dev br0
        """)
    pc.sh("ip route add default via 10.0.0.1")
    far.sh(f"ip address add {FAR} dev lo")
    # With `per_link`, the controllers are not on the hosts, and need a link of their own.
    ends = ["10.0.0.251", "10.0.0.252"] if way == "machine" else ["10.99.0.1", "10.99.0.2"]
    if way != "machine":
        pair[0].box.plug("sync", pair[1].box, "sync")
    names = ",".join(f"IP:{each}" for each in ends)
    pc.sh(f"""cd {folder}; openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 \\
              -subj /CN=pair -addext subjectAltName={names} -keyout key -out cert""")
    (folder / "keepalived.conf").write_text(FILES["keepalived.conf"])
    for number, gateway in enumerate(pair):
        gateway.sh(f"""
            ip address add 10.0.0.25{number + 1}/24 dev lan; ip address add 198.51.100.{number + 2}/24 dev wan
            ip route add default via 198.51.100.254
        """)
        if way != "machine":
            gateway.box.sh(f"ip address add {ends[number]}/24 dev sync")
        flags = (
            f"--sync-shared 10.0.0.1 --sync-listen {ends[number]}:9561 --sync-peer {ends[1 - number]}:9561"
        )
        flags += f" --tls-cert {folder}/cert --tls-key {folder}/key --tls-ca {folder}/cert"
        gateway.start(FILES["pair.conf"], *flags.split())

    def keepalived(gateway):
        script = f"mount -t tmpfs tmpfs /run; exec keepalived -nlGP -f {folder}/keepalived.conf"
        return gateway.spawn("unshare", "--mount", "sh", "-ec", script)

    def copies(gateway):
        return gateway.pfctl("-ss").count(f"{FAR}:80")

    running = keepalived(pair[0])
    pair[0].wait_for(lambda net: net.owner(ip_address("10.0.0.1")))
    listener, flows = far.listen(FAR, 80), []
    for active, standby in (pair, pair[::-1], pair):
        flows.append((pc.connect(FAR, 80), site.enter_context(listener.accept()[0])))
        assert all(carries(*each, 1 << 20) for flow in flows for each in (flow, flow[::-1]))
        assert failover(active)["role"] == "active"
        wait_until(lambda standby=standby: copies(standby) == 2 * len(flows) and in_sync(standby), 30)
        following = keepalived(standby)
        wait_until(lambda following=following: "BACKUP" in following.output, 30)
        running.stop()
        standby.wait_for(lambda net: net.owner(ip_address("10.0.0.1")))
        running = following
    assert all(talks(*flow) for flow in flows)


def in_sync(gateway):
    return failover(gateway).get("in_sync")


def failover(gateway):
    return json.loads(gateway.pfctl("-si", "--json"))["failover"]
