"""The life of a switch that p4pf starts."""

import contextlib
import os
import shutil
import signal
import sys
from pathlib import Path

import pytest
from lab_support import GATEWAY_NET, GATEWAY_RULES, ROOT, TARGETS, Family, needs_root, wait_until
from scapy.all import rdpcap

from p4pf.topo.child import Child, p4pf_command
from p4pf.topo.lab import Lab
from p4pf.topo.links import run_tool
from p4pf.topo.switch import BMV2, Switch, SwitchOptions

pytestmark = needs_root

THRIFT_BUILD = f"""#!{sys.executable}
import signal, socket, sys
if "--help" in sys.argv:
    sys.exit(print("--thrift-port arg"))
value = lambda flag: sys.argv[sys.argv.index(flag) + 1]
grpc = socket.create_server(("127.0.0.1", int(value("--grpc-server-addr").split(":")[1])))
thrift = socket.create_server(("0.0.0.0", int(value("--thrift-port"))))
signal.pause()
"""


def listeners():
    return [line.split()[3] for line in run_tool("ss", "-Hltn").splitlines()]


def switch_of(child):
    (pid,) = Path(f"/proc/{child.process.pid}/task/{child.process.pid}/children").read_text().split()
    return int(pid)


@pytest.mark.parametrize("target", TARGETS)
def test_listens_on_loopback_and_dies_with_its_parent(devices, target):
    family = Family()
    command = p4pf_command("switch", "--net", str(GATEWAY_NET), "--target", target)
    with contextlib.ExitStack() as stack:
        child = Child("p4pf switch", command, environment=family.environment)
        stack.callback(child.stop)
        child.wait_ready()
        assert target in child.ready_line
        assert listeners()
        assert all("127.0.0.1" in address or "%lo" in address for address in listeners())
        assert len(family.members()) == 2
        child.process.kill()
        wait_until(lambda: not family.members())


def test_reports_the_death_of_its_switch(devices):
    child = Child("p4pf switch", p4pf_command("switch", "--net", str(GATEWAY_NET)))
    child.wait_ready()
    os.kill(switch_of(child), signal.SIGKILL)
    assert (
        child.wait() == "p4pf switch exited with status 1: p4pf: the switch was killed by signal 9 (Killed)"
    )


def test_thrift_port_is_tied_to_loopback(devices, tmp_path, monkeypatch):
    (tmp_path / BMV2).write_text(THRIFT_BUILD)
    (tmp_path / BMV2).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    with Switch(SwitchOptions({1: "eth1"})):
        assert sorted(address.rpartition(":")[0] for address in listeners()) == ["0.0.0.0%lo", "127.0.0.1"]


def ping(lab):
    return lab.run("laptop", "ping", "-n", "-c", "1", "-i", "0.3", "-w", "60", "203.0.113.7").returncode == 0


@pytest.mark.parametrize("target", TARGETS)
def test_run_restarts_a_dead_switch_with_a_given_pipeline_and_captures(target, tmp_path):
    for suffix in ("json", "p4info.txtpb"):
        shutil.copy(ROOT / f"p4src/generated/p4pf.{suffix}", tmp_path / f"mine.{suffix}")
    with Lab(GATEWAY_RULES, GATEWAY_NET, target=target, pipeline=tmp_path, pcap=tmp_path / "pcap") as lab:
        firewall = lab.firewall.firewall
        assert ping(lab)
        os.kill(switch_of(firewall), signal.SIGKILL)
        wait_until(lambda: "connected again" in firewall.output or not firewall.running)
        assert "killed by signal 9 (Killed); restarting it" in firewall.output
        assert ping(lab), firewall.output
    assert firewall.process.returncode == 0, firewall.output
    for capture, source in (("fw-eth1_in", "10.0.0.2"), ("fw-eth2_out", "198.51.100.1")):
        frames = rdpcap(str(tmp_path / f"pcap/{capture}.pcap"))
        assert {frame["IP"].src for frame in frames if "ICMP" in frame} == {source}
