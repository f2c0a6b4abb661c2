"""The life of a switch that p4pf starts."""

import contextlib
import ctypes
import os
import shutil
import signal
import sys
from pathlib import Path

import grpc
import pytest
from finsy.proto import p4r, p4r_grpc
from lab_support import GATEWAY_NET, GATEWAY_RULES, ROOT, TARGETS, Family, needs_root, wait_until
from scapy.layers.inet import ICMP, IP
from scapy.utils import rdpcap

from p4pf.common import peers
from p4pf.common.errors import SetupError
from p4pf.common.namespaces import network_of
from p4pf.common.tools import run_tool
from p4pf.topo.child import Child, p4pf_command
from p4pf.topo.lab import Lab
from p4pf.topo.links import add_veth
from p4pf.topo.switch import BMV2, SwitchOptions, SwitchProcess, available_targets

pytestmark = needs_root

PTRACE_SEIZE, PTRACE_INTERRUPT, WALL = 0x4206, 0x4207, 0x40000000
THRIFT_BUILD = f"""#!{sys.executable}
import signal, socket, sys
thrift = socket.create_server(("0.0.0.0", 9090))
grpc = socket.socket(socket.AF_UNIX)
grpc.bind(sys.argv[sys.argv.index("--grpc-server-addr") + 1].removeprefix("unix:"))
grpc.listen()
signal.pause()
"""


def listeners():
    return [line.split()[3] for line in run_tool("ss", "-Hltn").splitlines()]


def switch_of(child):
    (pid,) = Path(f"/proc/{child.process.pid}/task/{child.process.pid}/children").read_text().split()
    return int(pid)


@pytest.mark.parametrize("target", TARGETS)
def test_listens_on_a_private_socket_and_dies_with_its_parent(devices, target):
    family = Family()
    command = p4pf_command("switch", "--net", str(GATEWAY_NET), "--target", target)
    with contextlib.ExitStack() as stack:
        child = Child("p4pf switch", command, environment=family.environment)
        stack.callback(child.stop)
        child.wait_ready()
        assert target in child.ready_line
        assert listeners() == []
        path = Path(os.environ["P4PF_SOCKET"]).with_name("switch.sock")
        assert child.ready_line.endswith(f" unix:{path}")
        assert path.is_socket() and not path.stat().st_mode & 0o077
        wait_until(lambda: len(family.members()) == 2)
        child.process.kill()
        wait_until(lambda: not family.members())


def test_reports_the_death_of_its_switch_and_restarts_it(devices):
    with contextlib.ExitStack() as stack:
        child = Child("p4pf switch", p4pf_command("switch", "--net", str(GATEWAY_NET)))
        stack.callback(child.stop)
        child.wait_ready()
        os.kill(switch_of(child), signal.SIGKILL)
        wait_until(lambda: "p4pf: the switch was killed by signal 9 (Killed); restarting it" in child.output)
        wait_until(lambda: peers.servers(Path(child.ready_line.partition("unix:")[2])))
    assert child.process.returncode == 0


def test_thrift_port_is_out_of_reach(devices, tmp_path, monkeypatch):
    (tmp_path / BMV2).write_text(THRIFT_BUILD)
    (tmp_path / BMV2).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    with SwitchProcess(SwitchOptions({1: "eth1"})) as switch:
        assert listeners() == []
        with network_of(f"/proc/{switch.pid}/ns/net"):
            assert listeners() == ["0.0.0.0:9090"]


def test_giving_up_on_a_switch_is_no_clean_stop(devices, tmp_path, monkeypatch):
    (tmp_path / BMV2).write_text(THRIFT_BUILD)
    (tmp_path / BMV2).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    with (
        pytest.raises(SetupError, match="giving up after 5 deaths"),
        SwitchProcess(SwitchOptions({1: "eth1"})) as switch,
    ):
        for _ in range(5):
            os.kill(switch.pid, signal.SIGKILL)
            switch.relaunch(switch.wait())
    assert "p4pf-eth1" in run_tool("nft", "list", "tables")


def hang_forwarder(pid):
    """Stops the engine's forwarding thread alone, as a debugger would. The caller must reap it."""
    tasks = Path(f"/proc/{pid}/task").iterdir()
    (thread,) = [int(task.name) for task in tasks if (task / "comm").read_text() == "forwarder\n"]
    for request in (PTRACE_SEIZE, PTRACE_INTERRUPT):
        assert ctypes.CDLL(None).ptrace(request, thread, None, None) == 0
    return thread


@pytest.mark.slow
def test_a_frozen_switch_is_restarted(devices, tmp_path):
    # All cases at once, because each takes seconds of waiting.
    run = ("run", "-f", GATEWAY_RULES, "--no-log-device")
    cases = [(run, "embedded"), *((("switch",), target) for target in reversed(available_targets()))]
    add_veth("eth4", "far4")
    with contextlib.ExitStack() as stack:
        children = []
        for number, (command, target) in enumerate(cases, 1):
            own = (
                "--net",
                GATEWAY_NET,
                "--target",
                target,
                "-i",
                f"1@eth{number}",
                "--listen",
                tmp_path / str(number),
            )
            children.append(Child("p4pf", p4pf_command(*map(str, (*command, *own)))))
            stack.callback(children[-1].stop)
        for child in children:
            child.wait_ready()
        hung = hang_forwarder(switch_of(children[1]))
        for child in (children[0], *children[2:]):
            os.kill(switch_of(child), signal.SIGSTOP)
        run_tool("ip", "link", "delete", "eth1")  # a missing device must not keep the others down
        wait_until(lambda: os.WIFSIGNALED(os.waitpid(hung, os.WNOHANG | WALL)[1]), 30)
        for number, child in enumerate(children, 1):
            wait_until(lambda child=child: "frozen" in child.output, 30)
            with grpc.insecure_channel(
                f"unix:{tmp_path}/{number}", [("grpc.max_reconnect_backoff_ms", 100)]
            ) as channel:
                p4r_grpc.P4RuntimeStub(channel).Capabilities(
                    p4r.CapabilitiesRequest(), 60, wait_for_ready=True
                )
        wait_until(lambda: "connected again" in children[0].output)


def ping(lab):
    return lab.run("laptop", "ping", "-n", "-c", "1", "-i", "0.3", "-w", "60", "203.0.113.7").returncode == 0


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.slow
def test_run_restarts_a_dead_switch_with_a_given_pipeline_and_captures(target, tmp_path):
    # The kernel switch would need clang, and minutes, for any other. tests/kernel has that.
    program = "optimized.json" if target == "kernel" else "json"
    for suffix, copy in ((program, "json"), ("p4info.txtpb",) * 2):
        shutil.copy(ROOT / f"p4src/generated/p4pf.{suffix}", tmp_path / f"mine.{copy}")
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
        assert {frame[IP].src for frame in frames if ICMP in frame} == {source}
