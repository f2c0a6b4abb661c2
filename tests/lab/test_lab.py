"""`p4pf lab`, the Mininet switch class and the demo."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import pytest
from lab_support import FULL, GATEWAY_NET, GATEWAY_RULES, ROOT, TARGETS, Family, needs_root, p4pf, wait_until

from p4pf.topo.child import p4pf_command
from p4pf.topo.lab import Lab
from p4pf.topo.namespaces import private_network

pytestmark = needs_root
DEMO = [sys.executable, "-m", "examples.demo"]
LAB = p4pf_command("lab", "-f", str(GATEWAY_RULES), "--net", str(GATEWAY_NET), "--target", "embedded")

NET = """
interfaces.lan = { port = 0, addresses = ["10.0.0.1/24", "2001:db8:1::1/64"] }
interfaces.vlan10 = { parent = "lan", vlan = 10, addresses = ["10.0.10.1/24", "2001:db8:10::1/64"] }
interfaces.wan = { port = 7, mtu = 9000, addresses = ["198.51.100.1/24", "2001:db8:2::1/64"] }
interfaces.spare = { port = 8 }
hosts.one = { on = "lan", addresses = ["10.0.0.2/24", "2001:db8:1::2/64"] }
hosts.two = { on = "lan", addresses = ["10.0.0.3/24"] }
hosts.tagged = { on = "vlan10", addresses = ["10.0.10.2/24", "2001:db8:10::2/64"] }
hosts.outside = { on = "wan", addresses = ["198.51.100.2/24", "2001:db8:2::2/64"] }
"""

OWN_TOPOLOGY = """
import sys
from functools import partial
from pathlib import Path
from p4pf.topo.mininet_switch import P4pfSwitch
from mininet.net import Mininet

Mininet.inited = True  # keeps Mininet from raising this machine's limits
net = Mininet(controller=None)
firewall = net.addSwitch("s1", cls=P4pfSwitch, rules=sys.argv[1], net=sys.argv[2], target="embedded")
inside = net.addHost("h1", ip="10.0.0.2/24", defaultRoute="via 10.0.0.1")
outside = net.addHost("h2", ip="198.51.100.254/24")
net.addLink(inside, firewall, port2=1)
net.addLink(outside, firewall, port2=2)
net.start()
print(inside.cmd("ping -n -c 1 -w 60 198.51.100.254"), firewall.pfctl("-s", "states"))
net.stop()
"""


@pytest.mark.parametrize("target", TARGETS)
def test_hosts_on_shared_links_and_vlans_reach_each_other(target, tmp_path):
    (tmp_path / "net.toml").write_text(NET)
    (tmp_path / "pf.conf").write_text("block all\npass out\npass in on { lan vlan10 }\n")
    pings = [
        "one two",
        "two outside",
        "tagged one",
        "one 2001:db8:2::2",
        "tagged 2001:db8:2::2",
        "one 10.0.0.1",
    ]
    script = [line.replace(" ", " ping -n -c 1 -w 60 ") for line in pings]
    script += ["outside ip link show eth0", "p4pfctl -s rules", "exit", "one echo too late"]
    files = ("-f", tmp_path / "pf.conf", "--net", tmp_path / "net.toml")
    result = p4pf("lab", *files, "--target", target, stdin="\n".join(script))
    output = result.stdout + result.stderr
    assert result.returncode == 0, output
    assert result.stdout.startswith(f"ready: {target}")
    assert output.count("ping statistics") == len(pings), output
    assert " 0 received" not in output, output
    assert "mtu 9000" in output
    assert "pass in on vlan10" in output
    assert "too late" not in output


def test_switch_class_in_another_topology():
    script = [sys.executable, "-c", OWN_TOPOLOGY, GATEWAY_RULES, GATEWAY_NET]
    command = [sys.executable, "-m", "p4pf.topo.namespaces", *script]
    result = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert "bytes from 198.51.100.254" in result.stdout, result.stderr
    assert "198.51.100.1:" in result.stdout


@pytest.mark.parametrize("target", TARGETS)
def test_demo(target, tmp_path):
    family = Family()
    command = [*DEMO, "--target", target]
    (deep := tmp_path / ("too-long-for-a-socket" * 6)).mkdir()
    environment = {**family.environment, "TMPDIR": str(deep)}
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, env=environment, timeout=600)
    assert result.returncode == 0, result.stdout + result.stderr
    assert f"ready: {target}" in result.stdout
    assert result.stdout.count("ok: ") == 11
    assert not family.members()


@pytest.fixture
def scratch():
    """So short a TMPDIR that the folders of sockets go there too, which they would not in `tmp_path`."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        yield Path(folder)


@pytest.mark.parametrize(
    ("command", "cue", "number"),
    [
        ([*DEMO, "--target", "embedded"], "2. Download", signal.SIGINT),
        (LAB, "detached", signal.SIGTERM),
        (LAB, "detached", signal.SIGKILL),
    ],
    ids=["ctrl-c", "sigterm", "sigkill"],
)
@pytest.mark.slow
def test_nothing_is_left_behind(command, cue, number, scratch):
    family, links = Family(), socket.if_nameindex()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    environment = {**family.environment, "TMPDIR": str(scratch)}
    # A shell's background job, as these tests may be, would hand down that Ctrl-C is ignored.
    command = ["env", "--default-signal=INT", *command]
    with subprocess.Popen(
        command, **pipes, cwd=ROOT, text=True, env=environment, start_new_session=True
    ) as process:
        print(
            "laptop setsid -f nohup sleep 600 >/dev/null 2>&1; echo detached", file=process.stdin, flush=True
        )
        output = ""
        while cue not in output:
            line = process.stdout.readline()
            assert line, f"it ended before {cue!r}:\n{output}"
            output += line
        assert len(family.members()) > 8
        # A terminal sends Ctrl-C to the whole group; kill(1) reaches one process.
        (os.killpg if number == signal.SIGINT else os.kill)(process.pid, number)
        output += process.stdout.read()
    assert "Traceback" not in output, output
    if number == signal.SIGKILL:
        wait_until(lambda: not family.members())
    else:
        assert process.returncode == 128 + number, output
        assert not list(scratch.iterdir())
    # The namespaces have no names, so they and their links end with their last process.
    assert not family.members()
    assert socket.if_nameindex() == links


def real_rule_sets():
    """Those that load. The quick run takes one of each dialect."""
    corpus = os.environ.get("P4PF_CORPUS")
    if not corpus:
        return [pytest.param(None, marks=pytest.mark.skip(reason="P4PF_CORPUS is not set"))]
    roots = sorted(Path(corpus, "real").iterdir())
    chosen = [root for root in roots if root.name[:2] not in ("04", "15")]
    return [pytest.param(root, id=root.name) for root in chosen if FULL or root.name[:2] in ("03", "13")]


@pytest.mark.parametrize("target", TARGETS if FULL else TARGETS[:1])
@pytest.mark.parametrize("root", real_rule_sets())
@pytest.mark.slow
def test_real_rule_set_runs_in_a_lab_from_its_starter(root, target, tmp_path):
    rules, net = root / "etc/pf.conf", tmp_path / "net.toml"
    with private_network():
        net.write_text(p4pf("init", rules, "--root", root).stdout)
    with Lab(rules, net, target=target, flags=["--root", str(root)]) as lab:
        assert "block" in lab.firewall.pfctl("-s", "rules") or lab.firewall.pfctl("-s", "nat")
        # Whatever the rules make of the ping, the firewall must answer each host's ARP request.
        for host in lab.network.hosts:
            interface = lab.network.interface(host.on)
            gateway = str(interface.addresses[0].ip)
            lab.spawn(host.name, "ping", "-n", "-c", "100", gateway)
            neighbors = partial(lab.run, host.name, "ip", "neighbor", "show", gateway)
            wait_until(lambda: interface.mac.hex(":") in neighbors().stdout)  # noqa: B023
