"""p4pf works when installed outside the checkout.

It borrows this environment's dependencies and build tools. P4PF_FULL=1 has pip fetch them.
"""

import shutil
import socket
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest
from lab_support import FULL, GATEWAY_NET, GATEWAY_RULES, ROOT, needs_root
from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import Ether

from p4pf.common import bpf
from p4pf.common.tools import find_tool
from p4pf.topo.child import Child
from p4pf.topo.links import add_veth
from p4pf.topo.namespaces import private_network

pytestmark = [
    needs_root,
    pytest.mark.slow,
    pytest.mark.skipif(not (ROOT / ".git").exists(), reason="not a git checkout"),
]
OFFLINE = () if FULL else ("--no-index", "--no-deps", "--no-build-isolation")
NET = """
interfaces.lan = { port = 1, device = "eth1", mac = "02:00:00:00:01:01", addresses = ["10.0.0.1/24"] }
interfaces.wan = { port = 2, device = "eth2", addresses = ["198.51.100.1/24"] }
neighbors."198.51.100.2" = "02:00:00:00:02:02"
"""


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, timeout=900, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout + result.stderr


def snapshot(folder):
    """A repository of the work tree as it is now, committed or not."""
    for name in run("git", "ls-files", "-z", "-co", "--exclude-standard", cwd=ROOT).split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    git = ("git", "-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false")
    for step in (("init",), ("add", "."), ("commit", "-m", "Snapshot")):
        run(*git, *step, cwd=folder)


@pytest.fixture(params=["wheel", "git"])
def commands(request, tmp_path, monkeypatch):
    """The bin folder of a new environment that holds p4pf, whose sources are then deleted."""
    source, home = tmp_path / "source", tmp_path / "venv"
    snapshot(source)
    monkeypatch.chdir(tmp_path)
    requirement = f"git+file://{source}"
    if request.param == "wheel":
        run(sys.executable, "-m", "build", *(() if FULL else ("--no-isolation",)), "-o", tmp_path, source)
        (requirement,) = tmp_path.glob("*.whl")
    venv.create(home, symlinks=True)
    (packages,) = home.glob("lib/*/site-packages")
    if not FULL:
        # Python does not read the .pth files of a folder added so, and the editable install is one.
        (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    pip = (sys.executable, "-m", "pip", "--python", home / "bin/python")
    run(*pip, "install", "--ignore-installed", *OFFLINE, requirement)
    shutil.rmtree(source)
    found = run(home / "bin/python", "-c", "import p4pf.compiler as module; print(module.__file__)")
    assert Path(found.strip()).is_relative_to(packages)
    assert not any((packages / name).exists() for name in ("compiler", "controller", "cli", "tests"))
    return home / "bin"


def forwarded(frame):
    with (
        socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as lan,
        socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as wan,
    ):
        lan.bind(("far1", 0))
        wan.bind(("far2", 0x0800))
        wan.settimeout(60)
        lan.send(bytes(frame))
        return Ether(wan.recv(2048))


def test_installed_commands_forward_packets(commands, tmp_path):
    forwards(commands, tmp_path, "embedded")
    if not bpf.obstacle():
        (tools := tmp_path / "no-compiler").mkdir()
        for name in ("ip", "nft", "ethtool"):
            (tools / name).symlink_to(find_tool(name))
        assert "kernel switch" in forwards(commands, tmp_path, "auto", PATH=str(tools))
    run(commands / "python", "-c", "import p4pf.topo.lab")
    if FULL:
        lab = (commands / "p4pf", "lab", "-f", GATEWAY_RULES, "--net", GATEWAY_NET)
        assert "bytes from" in run(*lab, input="laptop ping -n -c 1 -w 60 203.0.113.7\n")


def forwards(commands, tmp_path, target, **environment):
    (tmp_path / "net.toml").write_text(NET)
    (tmp_path / "pf.conf").write_text("pass\npass out on wan nat-to (wan)\n")
    with private_network():
        add_veth("eth1", "far1")
        add_veth("eth2", "far2")
        arguments = ["run", "-f", "pf.conf", "--net", "net.toml", "--target", target]
        firewall = Child(
            "p4pf run",
            [str(commands / "p4pf"), *arguments],
            environment={"XDG_STATE_HOME": str(tmp_path), **environment},
        )
        try:
            firewall.wait_ready()
            ethernet = Ether(src="02:00:00:00:01:02", dst="02:00:00:00:01:01")
            out = forwarded(ethernet / IP(src="10.0.0.2", dst="198.51.100.2") / UDP(sport=9, dport=9) / b"hi")
            assert (out[IP].src, out.load) == ("198.51.100.1", b"hi")
            assert "10.0.0.2:9" in run(commands / "p4pfctl", "-s", "states")
        finally:
            firewall.stop()
    return firewall.ready_line
