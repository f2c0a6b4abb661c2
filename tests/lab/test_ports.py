"""A switch among real Linux stacks: the seal, devices that come and go, offloads, and who may control it."""

import asyncio
import contextlib
import http.client
import json
import os
import select
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import grpc
import pytest
from lab_support import GATEWAY_NET, GATEWAY_RULES, TARGETS, carries, needs_root, p4pf, wait_until
from scapy.layers.inet import IP, UDP
from scapy.layers.inet6 import ICMPv6ND_RA, ICMPv6NDOptPrefixInfo, IPv6
from scapy.layers.l2 import ARP, Ether

from p4pf.cli.pfctl.main import run as run_pfctl
from p4pf.common.errors import SetupError
from p4pf.common.namespaces import network_of
from p4pf.common.ports import PortStatus, port_status
from p4pf.common.tools import run_tool
from p4pf.topo.child import Child, p4pf_command
from p4pf.topo.links import add_veth, set_sysctl
from p4pf.topo.namespaces import private_network

pytestmark = needs_root

NET = "".join(
    f'[interfaces.{name}]\nport = {n}\ndevice = "eth{n}"\nmac = "02:00:00:00:0{n}:01"\n'
    f'addresses = ["10.0.{n}.1/24", "fd00:{n}::1/64"]\n'
    for n, name in ((1, "lan"), (2, "wan"))
)
ADDRESS, NOBODY, MANAGEMENT = "127.0.0.1:9559", 65534, "192.0.2.1"
HTTP2_PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + bytes.fromhex("000000040000000000")
UDP_SEGMENT = 103


def ip(*commands):
    for command in commands:
        run_tool("ip", *command.split())


def start(stack, *arguments):
    child = Child("p4pf", p4pf_command(*map(str, arguments)))
    stack.callback(child.stop)
    return child


class Site:
    """`p4pf switch` and a controller, between two hosts in unnamed namespaces with their offloads on."""

    def __init__(self, stack, folder, target):
        self.stack, self.folder, self.hosts = stack, folder, {}
        (folder / "net.toml").write_text(NET)
        (folder / "pf.conf").write_text(
            "block all\npass in on lan\npass out on wan\npass proto udp to port 4789\n"
        )
        for n in (1, 2):
            with private_network():
                self.hosts[n] = os.open("/proc/thread-self/ns/net", os.O_RDONLY)
            stack.callback(os.close, self.hosts[n])
            self.plug(n)
        net = ("--net", folder / "net.toml")
        self.switch = start(stack, "switch", *net, "--target", target, "--listen", ADDRESS)
        self.switch.wait_ready()
        self.run = ("run", "-f", folder / "pf.conf", *net, "--socket", folder / "control", "--no-log-device")
        self.controller = start(stack, *self.run, "--connect", ADDRESS, "--metrics")
        self.controller.wait_ready()

    def on(self, n):
        return network_of(f"/proc/self/fd/{self.hosts[n]}")

    def plug(self, n):
        far = f"name eth0 address 02:00:00:00:0{n}:02 netns /proc/{os.getpid()}/fd/{self.hosts[n]}"
        ip(f"link add name eth{n} address 02:00:00:00:0{n}:03 up type veth peer {far}")
        with self.on(n):
            set_sysctl("ipv6/conf/eth0/accept_dad", 0)
            ip(
                "link set eth0 up",
                f"address add 10.0.{n}.2/24 dev eth0",
                f"address add fd00:{n}::2/64 dev eth0",
            )
            ip(f"route add default via 10.0.{n}.1", f"route add default via fd00:{n}::1")

    @contextlib.contextmanager
    def connection(self, server="10.0.2.2"):
        with self.on(2):
            listener = socket.create_server(
                (server, 0), family=socket.AF_INET6 if ":" in server else socket.AF_INET
            )
        with listener, self.on(1):
            client = socket.create_connection(listener.getsockname()[:2], timeout=20)
            accepted, _ = listener.accept()
        with client, accepted:
            accepted.settimeout(20)
            yield client, accepted

    def info(self, *flags):
        status, out, err = run_pfctl(["--socket", str(self.folder / "control"), "-si", *flags])
        assert status == 0, err
        return out

    def health(self):
        return [port["health"] for port in json.loads(self.info("--json"))["ports"]]


@pytest.fixture(scope="module", params=TARGETS)
def site(request, tmp_path_factory):
    with private_network(), contextlib.ExitStack() as stack:
        yield Site(stack, tmp_path_factory.mktemp("site"), request.param)


@pytest.mark.parametrize("server", ["10.0.2.2", "fd00:2::2"])
def test_tcp_between_neighbors_with_offloads(site, server):
    with site.connection(server) as (client, accepted):
        assert carries(client, accepted, 100_000) and carries(accepted, client, 100_000)


def test_super_packets_in_a_tunnel(site):
    for n in (1, 2):
        with site.on(n):
            try:
                ip(f"link add name vx up type vxlan id 5 dstport 4789 remote 10.0.{3 - n}.2 udpcsum dev eth0")
            except SetupError as error:
                pytest.skip(f"no VXLAN in this kernel: {error}")
            ip(f"address add 10.9.0.{n}/24 dev vx")
    with site.connection("10.9.0.2") as (client, accepted):
        assert carries(client, accepted, 100_000)
    assert segments(site, "10.9.0.2") == [b"end", b"one ", b"two "]


def segments(site, server):
    """What arrives of one UDP super-packet. TCP could hide a loss, by sending each segment again."""
    with site.on(2), socket.socket(type=socket.SOCK_DGRAM) as receiver:
        receiver.bind((server, 0))
        receiver.settimeout(20)
        with site.on(1), socket.socket(type=socket.SOCK_DGRAM) as sender:
            sender.setsockopt(socket.SOL_UDP, UDP_SEGMENT, 4)
            sender.sendto(b"one two end", receiver.getsockname())
        return sorted(receiver.recv(99) for _ in range(3))


def test_udp_super_packet(site):
    assert segments(site, "10.0.2.2") == [b"end", b"one ", b"two "]


def test_a_device_that_is_made_again_is_taken_back_with_its_states(site):
    with site.connection() as (client, accepted):
        ip("link delete eth2")
        wait_until(lambda: site.health() == ["up", "missing"], 20)
        assert ["wan", "(eth2)", "missing"] in [line.split() for line in site.info().splitlines()]
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", 9560, timeout=20)) as scraper:
            scraper.request("GET", "/metrics")
            metrics = scraper.getresponse().read().decode()
        assert 'p4pf_port_up{device="eth1",interface="lan"} 1' in metrics
        assert 'p4pf_port_up{device="eth2",interface="wan"} 0' in metrics
        site.plug(2)
        wait_until(lambda: site.health() == ["up", "up"], 20)
        assert " promiscuity 0 " not in run_tool("ip", "-details", "link", "show", "eth2")
        # Only its state lets the server speak first.
        assert carries(accepted, client, 100)


def test_port_status(site):
    for change, undo, health in (("mtu 1400", "mtu 1500", "MTU only 1400"), ("down", "up", "down")):
        ip(f"link set eth1 {change}")
        wait_until(lambda health=health: site.health()[0] == health, 20)
        ip(f"link set eth1 {undo}")
    wait_until(lambda: site.health() == ["up", "up"], 20)
    assert asyncio.run(port_status(ADDRESS))[1] == PortStatus(
        "eth1", "up", 1500, bytes.fromhex("020000000103")
    )
    assert asyncio.run(port_status("127.0.0.1:9558")) is None


def test_a_second_switch_leaves_the_devices_alone(site):
    seals = run_tool("nft", "list", "ruleset")
    result = p4pf(
        "switch", "--net", site.folder / "net.toml", "--listen", "127.0.0.1:0", "--pcap", "/dev/null/x"
    )
    assert result.stderr == "p4pf: device eth1 is a port of another p4pf switch\n"
    assert run_tool("nft", "list", "ruleset") == seals


@contextlib.contextmanager
def as_user(user):
    os.seteuid(user)
    try:
        yield
    finally:
        os.seteuid(0)


def is_served(user):
    with as_user(user):
        client = socket.socket()
    with client, contextlib.suppress(ConnectionError):
        client.settimeout(20)
        client.connect(("127.0.0.1", 9559))
        client.sendall(HTTP2_PREFACE)
        return bool(client.recv(1))
    return False


def test_loopback_serves_no_other_user(site):
    assert (is_served(0), is_served(NOBODY)) == (True, False)


def test_the_engine_by_itself_serves_no_other_user():
    with private_network(), contextlib.ExitStack() as stack:
        engine = Child("the engine", [sys.executable, "-m", "p4pf.engine"])
        stack.callback(engine.stop)
        engine.wait_ready()
        assert (is_served(0), is_served(NOBODY)) == (True, False)


# A process of its own, because gRPC's threads stay in the network namespace in which they were first needed.
ONLOOKER = f"""
import queue, time, grpc
from finsy.proto import p4r, p4r_grpc
requests = queue.SimpleQueue()
channel = grpc.insecure_channel({ADDRESS!r}, [("grpc.enable_http_proxy", 0)])
answers = p4r_grpc.P4RuntimeStub(channel).StreamChannel(iter(requests.get, None), timeout=120)
# The defaults of finsy and of p4runtime-shell, and the time of day.
for bid in (p4r.Uint128(low=10), p4r.Uint128(high=1), p4r.Uint128(high=time.time_ns())):
    requests.put(p4r.StreamMessageRequest(arbitration=p4r.MasterArbitrationUpdate(election_id=bid)))
    print(next(answers).arbitration.status.code, flush=True)
for answer in answers:
    print(answer.arbitration.status.code, flush=True)
"""


def test_a_client_that_looks_displaces_nobody(site):
    with contextlib.ExitStack() as stack:
        command = [sys.executable, "-c", ONLOOKER]
        onlooker = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE))
        stack.callback(onlooker.kill)
        codes = map(int, onlooker.stdout)
        assert [next(codes) for _ in range(3)] == [grpc.StatusCode.ALREADY_EXISTS.value[0]] * 3
        assert site.info().startswith("Status: Enabled")
        site.controller.kill()
        assert next(codes) == 0
        site.controller = start(site.stack, *site.run, "--connect", ADDRESS, "--metrics")
        site.controller.wait_ready()
        with site.connection() as (client, accepted):
            assert carries(client, accepted, 100)


IMPOSTOR = f"""
import os, signal, sys, grpc, concurrent.futures as futures
listen = grpc.stream_stream_rpc_method_handler(lambda requests, _: iter(list(requests)))
service = grpc.method_handlers_generic_handler("p4.v1.P4Runtime", dict(StreamChannel=listen))
server = grpc.server(futures.ThreadPoolExecutor(1), [service])
os.setuid({NOBODY})
server.add_insecure_port(sys.argv[1])
server.start()
print("ready", flush=True)
signal.pause()
"""


@pytest.mark.parametrize("address", ["127.0.0.1:9559", "unix:{}/switch.sock"])
def test_the_controller_refuses_another_users_switch(address):
    with private_network(), contextlib.ExitStack() as stack:
        public = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        public.chmod(0o777)
        impostor = Child("the impostor", [sys.executable, "-c", IMPOSTOR, address.format(public)])
        stack.callback(impostor.kill)
        impostor.wait_ready()
        result = p4pf("run", "-f", GATEWAY_RULES, "--net", GATEWAY_NET, "--connect", address.format(public))
    assert result.returncode == 1 and f"belongs to user {NOBODY}" in result.stderr


def leaks():
    """The ways in which this namespace's own stack can be reached through eth1, or speaks on it."""
    to_port, found = Ether(src="02:00:00:00:01:02", dst="02:00:00:00:01:03"), set()
    with contextlib.ExitStack() as stack:
        wire, behind = (
            stack.enter_context(socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0)) for _ in range(2)
        )
        wire.bind(("far1", 3))
        behind.bind(("far9", 3))
        local = stack.enter_context(socket.socket(socket.AF_INET6, socket.SOCK_DGRAM))
        local.bind(("::", 7777))
        outsider = IP(src="203.0.113.7") / UDP(dport=7777)
        for dst, name in ((MANAGEMENT, b"management"), ("192.0.2.2", b"routed")):
            outsider.dst = dst
            wire.send(bytes(to_port / outsider / name))
        wire.send(bytes(to_port / IPv6(src="fe80::2", dst="fe80::3") / UDP(dport=7777) / b"link-local"))
        wire.send(bytes(to_port / ARP(psrc="203.0.113.7", hwsrc=to_port.src, pdst=MANAGEMENT)))
        advert = ICMPv6ND_RA(routerlifetime=0) / ICMPv6NDOptPrefixInfo(prefix="2001:db8::", A=0)
        wire.send(bytes(to_port / IPv6(src="fe80::2", dst="ff02::1") / advert))
        local.sendto(b"spoken", ("ff02::2", 9, 0, socket.if_nametoindex("eth1")))
        while ready := select.select([wire, behind, local], [], [], 0.1)[0]:
            data = ready[0].recv(2000)
            found |= {
                name
                for name in ("management", "routed", "link-local", "spoken")
                if data.endswith(name.encode())
            }
            found |= {"arp"} if ready[0] is wire and data[12:14] == b"\x08\x06" else set()
    if "2001:db8::/64" in run_tool("ip", "-6", "route"):
        found.add("advertisement")
        ip("route delete 2001:db8::/64")
    return found


@pytest.mark.parametrize("target", TARGETS)
def test_a_port_is_sealed_until_a_clean_stop(target, tmp_path):
    def plug():
        add_veth("eth1", "far1")
        set_sysctl("ipv6/conf/eth1/disable_ipv6", 0)
        ip("link set eth1 address 02:00:00:00:01:03", "address add fe80::3/64 dev eth1 nodad")
        ip("route add 203.0.113.0/24 dev eth1")

    command = ("switch", "--net", GATEWAY_NET, "--target", target, "-i", "1@eth1")
    with private_network(), contextlib.ExitStack() as stack:
        set_sysctl("ipv4/ip_forward", 1)
        add_veth("eth9", "far9")
        ip(
            f"address add {MANAGEMENT}/24 dev eth9",
            "neighbor add 192.0.2.2 lladdr 02:00:00:00:09:02 dev eth9",
        )
        plug()
        switch = start(stack, *command)
        switch.wait_ready()
        assert leaks() == set()

        run_tool("nft", "flush", "ruleset")
        wait_until(lambda: run_tool("nft", "list", "ruleset"), 20)
        ip("link delete eth1")
        plug()
        wait_until(lambda: not leaks(), 20)
        switch.kill()
        assert leaks() == set()

        switch = start(stack, *command)
        switch.wait_ready()
        switch.stop()
        assert leaks() == {"management", "routed", "link-local", "arp", "advertisement", "spoken"}
        assert run_tool("nft", "list", "ruleset") == ""
        wait_until(lambda: len(socket.if_nameindex()) == 5, 20)
