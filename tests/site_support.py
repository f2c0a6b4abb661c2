"""Machines in network namespaces, with no route out, and a firewall that follows one of them."""

import contextlib
import os
import signal
import socket
import subprocess
from ipaddress import ip_address
from socket import SOCK_STREAM

import pytest
from lab_support import needs_bmv2, needs_kernel, wait_until

from examples.stage import PROGRAMS, find_program
from p4pf.common.namespaces import network_of
from p4pf.compiler.network_file import parse_network
from p4pf.topo import twins
from p4pf.topo.child import Child, p4pf_command, pfctl_command
from p4pf.topo.links import link_to
from p4pf.topo.namespaces import held_network

SLOW = pytest.mark.slow
# "machine" is `p4pf run` without --net. The others are switches with `per_link`.
WAYS = [
    pytest.param("machine", marks=[needs_kernel]),
    pytest.param("embedded", marks=[SLOW]),
    pytest.param("kernel", marks=[needs_kernel, SLOW]),
    pytest.param("bmv2", marks=[needs_bmv2, SLOW]),
]
# And switches that route and bridge by a net.toml, with no host.
ALL_WAYS = [*WAYS, *(pytest.param(f"{each.values[0]}-alone", marks=each.marks) for each in WAYS[1:])]
LEASE = """#!/bin/sh
case $1 in
deconfig) ip -4 address flush dev $interface ;;
bound) ip address add $ip/$mask dev $interface; ip route replace default via $router
       echo $dns >$0.$interface ;;
esac
"""
_LIBRARIES = ":".join(map(str, [*PROGRAMS.glob("usr/lib/*-linux-*"), *PROGRAMS.glob("lib/*-linux-*")]))


def needs(*programs):
    missing = [name for name in programs if not find_program(name)]
    return pytest.mark.skipif(bool(missing), reason=f"`make setup` has not unpacked {', '.join(missing)}")


def environment():
    folders = [os.environ["PATH"], "/usr/sbin", *(PROGRAMS / each for each in ("usr/sbin", "usr/bin", "bin"))]
    return {**os.environ, "PATH": ":".join(map(str, folders)), "LD_LIBRARY_PATH": _LIBRARIES}


class Machine:
    def __init__(self, site):
        self.site = site
        self.path = site.enter_context(held_network())
        self.sh("sysctl -qw net.ipv6.conf.default.accept_dad=0 net.ipv6.conf.all.accept_dad=0")

    def inside(self):
        return network_of(self.path)

    def run(self, *command, stdin=""):
        with self.inside():
            words = list(map(str, command))
            return subprocess.run(
                words, input=stdin, capture_output=True, text=True, timeout=120, env=environment()
            )

    def sh(self, script):
        done = self.run("sh", "-ec", script)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def spawn(self, *command):
        with self.inside():
            child = Child(str(command[0]), list(map(str, command)), environment=environment())
        self.site.callback(lambda: print(f"== {child.name}\n{child.output}"))
        self.site.callback(child.stop)
        return child

    def plug(self, device, other, peer):
        with self.inside():
            link_to(other.path, device, peer)
        self.sh(f"ip link set dev {device} up")
        other.sh(f"ip link set {peer} up")

    def socket(self, address, kind=SOCK_STREAM):
        with self.inside():
            made = socket.socket(
                socket.AF_INET6 if ip_address(address).version == 6 else socket.AF_INET, kind
            )
        made.settimeout(20)
        return self.site.enter_context(made)

    def listen(self, address, port, kind=SOCK_STREAM):
        made = self.socket(address, kind)
        made.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        made.bind((address, port))
        if kind == SOCK_STREAM:
            made.listen(64)
        return made

    def connect(self, address, port, source=None, seconds=20):
        made = self.socket(address)
        if source:
            made.bind((source, 0))
        made.settimeout(seconds)
        made.connect((address, port))
        made.settimeout(20)
        return made

    def knock(self, address, port, seconds=0.5, source=None):
        try:
            self.connect(address, port, source, seconds).close()
        except ConnectionRefusedError:
            return "refused"
        except OSError:
            return "silent"
        return "open"

    def pings(self, address, *options, seconds=5):
        return self.run("ping", "-nc1", "-W", seconds, *options, address).returncode == 0


class Gateway(Machine):
    """The host that the firewall follows. With `per_link`, its links end on `box`, where the switch runs."""

    def __init__(self, site, way, links, tables=None):
        """`links` has the machine at the other end of each device. There it is eth0, unless that is taken.

        `tables` has more of net.toml, by the name of its table. A guarded machine is set up to match.
        """
        super().__init__(site)
        self.way, self.box = way, self if way == "machine" else Machine(site)
        self.folder = site.folder / f"gateway{len(os.listdir(site.folder))}"
        self.folder.mkdir()
        self.control, self.rules = self.folder / "s", self.folder / "pf.conf"
        self.arguments = ["-f", self.rules, "--socket", self.control]
        self.is_alone = way.endswith("-alone")
        net, tables = "" if self.is_alone else "[self]\nper_link = true\n", dict(tables or {})
        is_described = bool(tables)
        for port, (name, other) in enumerate(links.items(), 1):
            peer = f"eth{other.sh('ip -o link').count('eth') // 2}"
            self.box.plug(name if self.box is self else f"wire{port}", other, peer)
            net += f'[interfaces.{name}]\nport = {port}\ndevice = "wire{port}"\n'
            net += tables.pop(f"interfaces.{name}", "") + "\n"
        net += "".join(f"[{name}]\n{text}\n" for name, text in tables.items())
        if self.box is self:
            self.sh("sysctl -qw net.ipv4.ip_forward=1 net.ipv6.conf.all.forwarding=1")
            with self.inside():
                commands = list(twins._commands(parse_network(net), {})) if is_described else ()
            self.sh("\n".join(f"ip {each}" for each in commands))
            return
        self.net = self.folder / "net.toml"
        self.net.write_text(net)
        self.arguments += ["--net", self.net, "--target", way.removesuffix("-alone")]
        if not self.is_alone:
            self.host_up()
            self.arguments += ["--namespace", self.path]

    def host_up(self):
        done = self.box.run(*p4pf_command("host", "up", "--net", self.net, "--namespace", self.path))
        assert done.returncode == 0, done.stderr

    def start(self, rules, *more):
        self.rules.write_text(rules)
        self.firewall = self.box.spawn(*p4pf_command("run", *self.arguments, *more))
        self.firewall.wait_ready()

    def start_apart(self, rules):
        """So that `firewall` is the controller alone, where the switch does not outlive its process."""
        address = f"unix:{self.folder}/p4"
        self.apart = () if self.box is self else ("--connect", address)
        if self.apart:
            self.box.spawn(*p4pf_command("switch", *self.arguments[4:], "--listen", address)).wait_ready()
        self.start(rules, *self.apart)

    def pfctl(self, *arguments, stdin=""):
        done = self.box.run(*pfctl_command(self.control), *arguments, stdin=stdin)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def load(self, rules):
        self.pfctl("-F", "states", "-f", "-", stdin=rules)

    def network(self):
        from p4pf.controller.control import Client

        return parse_network(Client(self.control).request("context")["net"]["text"])

    def wait_for(self, condition):
        """Until the firewall's own view of the network meets it."""
        wait_until(lambda: condition(self.network()), 30)


class Site(contextlib.ExitStack):
    def __init__(self, folder=None):
        super().__init__()
        self.folder = folder


@contextlib.contextmanager
def passing(site):
    """What is made on the site meanwhile ends with the block."""
    lasting = site.pop_all()
    try:
        yield
    finally:
        site.close()
        site.push(lasting)


@contextlib.contextmanager
def stopped(child):
    os.kill(child.process.pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(child.process.pid, signal.SIGCONT)


def dnsmasq(machine, *options):
    quiet = "--conf-file=/dev/null --no-resolv --no-hosts --no-ping --leasefile-ro --dhcp-authoritative"
    server = machine.spawn("dnsmasq", "--no-daemon", *quiet.split(), *options)
    server.wait_ready(lambda: "started" in server.output)
    return server


def udhcpc(machine, device):
    if not (script := machine.site.folder / "lease").exists():
        script.write_text(LEASE)
        script.chmod(0o755)
    return machine.spawn("busybox", "udhcpc", "-f", "-i", device, "-s", script, "-T1", "-A1")


def connection(client, server, address, port, to=None):
    """Both ends of a new connection to `address`, and the source that the server sees."""
    listener = server.listen(to or address, port)
    near = client.connect(address, port)
    far, peer = listener.accept()
    listener.close()
    server.site.enter_context(far).settimeout(20)
    return near, far, peer[0]


def talks(one, other):
    """Whether a little data goes each way."""
    for sender, receiver in ((one, other), (other, one)):
        sender.sendall(b"hello")
        if receiver.recv(99) != b"hello":
            return False
    return True
