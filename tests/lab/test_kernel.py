"""What only the kernel switch promises: it outlives its process, and runs on all cores."""

import asyncio
import contextlib
import ctypes
import errno
import json
import mmap
import os
import random
import select
import signal
import socket
import struct
import subprocess
import sys
import time

import pytest
from engine_support import Client
from lab_support import needs_kernel, needs_root, p4pf, wait_until
from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import Ether

from p4pf.cli.pfctl.main import run as run_pfctl
from p4pf.common import bpf
from p4pf.common.errors import SetupError
from p4pf.common.ports import hold_lease, port_status
from p4pf.common.tools import run_tool
from p4pf.controller.switch.pipeline import Pipeline
from p4pf.engine.kernel import abi
from p4pf.topo import switch
from p4pf.topo.child import Child, p4pf_command
from p4pf.topo.links import add_veth
from p4pf.topo.namespaces import private_network

pytestmark = [needs_root, needs_kernel]

FIREWALL, STATION = "02:00:00:00:00:01", "02:00:00:00:00:02"
NET = (
    "".join(
        f'[interfaces.{name}]\nport = {n}\ndevice = "eth{n}"\nmac = "{FIREWALL}"\n'
        f'mtu = 9000\naddresses = ["10.0.{n}.1/24"]\n'
        for n, name in ((1, "lan"), (2, "wan"))
    )
    + f'[neighbors]\n"10.0.1.2" = "{STATION}"\n"10.0.2.2" = "{STATION}"\n'
)
LIMIT = 3000
RULES = f"""
scrub in on lan proto udp min-ttl 70
nat on wan -> 10.0.2.1
block all
pass out on wan
pass in on lan proto udp to port 53 label open
pass in on lan proto udp to port 54 keep state (max {LIMIT})
pass in on lan proto udp to port 55 keep state (max-src-states 9)
"""
_IPV4, _RCVBUFFORCE = 0x0800, 33
# Sends the frames on standard input from one core, once the other sender is ready too.
SENDER = """
import os, socket, sys
os.sched_setaffinity(0, [int(sys.argv[1])])
wire = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
wire.bind(("far1", 0))
frames = [bytes.fromhex(each) for each in sys.stdin.readline().split()] * int(sys.argv[2])
print(flush=True)
sys.stdin.read()
for frame in frames:
    wire.send(frame)
"""


def datagram(src, dst, sport, dport):
    frame = Ether(src=STATION, dst=FIREWALL) / IP(src=src, dst=dst) / UDP(sport=sport, dport=dport, chksum=0)
    return bytes(frame)


def outward(sport, dport=53):
    return _OUTWARD[:34] + struct.pack("!HH", sport, dport) + _OUTWARD[38:]


_OUTWARD = datagram("10.0.1.2", "10.0.2.2", 1, 1)


class Gateway:
    def __init__(self, stack, folder):
        self.stack, self.folder, self.wires = stack, folder, {}
        (folder / "pf.conf").write_text(RULES)
        (folder / "net.toml").write_text(NET)
        for n in (1, 2):
            add_veth(f"eth{n}", f"far{n}", 9000)
            wire = self.wires[n] = stack.enter_context(socket.socket(socket.AF_PACKET, socket.SOCK_RAW))
            wire.setsockopt(socket.SOL_SOCKET, _RCVBUFFORCE, 1 << 25)
            wire.bind((f"far{n}", _IPV4))
            wire.setblocking(False)
        self.files = ("-f", folder / "pf.conf", "--net", folder / "net.toml", "--no-log-device")
        self.files += (
            "--socket",
            folder / "control",
            "--journal",
            folder / "journal",
            "--listen",
            f"unix:{folder}/switch",
        )

    def start(self, target="kernel"):
        self.child = Child("p4pf", p4pf_command("run", *map(str, self.files), "--target", target))
        self.stack.callback(self.child.stop)
        self.child.wait_ready()

    def crash(self):
        """The switch's process dies with its parent."""
        with open(f"/proc/{self.child.process.pid}/task/{self.child.process.pid}/children") as children:
            (number,) = children.read().split()
        with open(os.pidfd_open(int(number)), "rb") as ended:
            self.child.kill()
            assert select.select([ended], [], [], 20)[0]

    def pfctl(self, *arguments):
        status, out, err = run_pfctl(["--socket", str(self.folder / "control"), *arguments])
        assert status == 0, err
        return out

    def show(self, what):
        return json.loads(self.pfctl("-v", "-s", what, "--json"))

    def arrived(self, n):
        frames = []
        with contextlib.suppress(BlockingIOError):
            while True:
                frames.append(self.wires[n].recv(10_000))
        return frames

    def passes(self, n, frame):
        """The kernel switch has forwarded a frame by the time that it is sent."""
        self.wires[n].send(frame)
        return [Ether(each) for each in self.arrived(3 - n)]

    def flood(self, shares, repeats=1):
        with contextlib.ExitStack() as stack:
            senders = []
            for core, frames in zip(sorted(os.sched_getaffinity(0)), shares, strict=False):
                command = [sys.executable, "-c", SENDER, str(core), str(repeats)]
                pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
                senders.append(stack.enter_context(subprocess.Popen(command, **pipes)))
                print(*map(bytes.hex, frames), file=senders[-1].stdin, flush=True)
                senders[-1].stdout.readline()
            for sender in senders:
                sender.stdin.close()
        assert [sender.returncode for sender in senders] == [0] * len(shares)


@pytest.fixture
def gateway(tmp_path):
    with private_network(), contextlib.ExitStack() as stack:
        made = Gateway(stack, tmp_path)
        made.start()
        yield made


def programs():
    return {bpf.attached(number) for number, _ in socket.if_nameindex()} - {0}


def loops():
    return [name for _, name in socket.if_nameindex() if name.startswith(bpf.LOOP_PREFIX)]


def test_it_filters_on_after_a_crash_and_the_next_process_loses_nothing(gateway):
    (first,), before = gateway.passes(1, outward(1000)), programs()
    gateway.crash()
    (second,) = gateway.passes(1, outward(1001))
    assert (second[IP].src, second.ttl) == ("10.0.2.1", 69) and second.sport != first.sport
    assert not gateway.passes(1, outward(1002, 99))
    assert not gateway.passes(2, datagram("10.0.2.2", "10.0.2.1", 99, first.sport))

    gateway.start()
    assert programs() == before
    for inside, outside in ((1000, first.sport), (1001, second.sport)):
        (reply,) = gateway.passes(2, datagram("10.0.2.2", "10.0.2.1", 53, outside))
        assert (reply[IP].dst, reply.dport) == ("10.0.1.2", inside)
    assert len(gateway.show("states")) == 4
    # It knows the tables' entries well enough to replace them.
    (gateway.folder / "pf.conf").write_text(RULES.replace("port 53", "port 99").replace("70", "80"))
    gateway.pfctl("-f", str(gateway.folder / "pf.conf"))
    assert [each.ttl for each in gateway.passes(1, outward(1003, 99))] == [79]
    assert not gateway.passes(1, outward(1004))

    gateway.child.stop()
    assert not programs() and not loops() and not gateway.passes(1, outward(1000))


def test_jumbo_frames_pass_directly_and_by_the_controller(gateway):
    data = random.Random(1).randbytes(9000 - 28)
    for port in (53, 55):
        packet = IP(src="10.0.1.2", dst="10.0.2.2") / UDP(sport=1000, dport=port) / data
        gateway.wires[1].send(bytes(Ether(src=STATION, dst=FIREWALL) / packet))
        (frame,) = wait_until(lambda: gateway.arrived(2), 20)
        assert (frame[26:30], frame[42:]) == (bytes([10, 0, 2, 1]), data)
    assert gateway.show("info")["punts"]["evaluate"]["sent"] == 1


def test_a_cards_sum_of_the_whole_packet_stays_true(gateway):
    """No veth has such a sum. A test run can give a packet one, and fails if it ends up wrong."""
    frame, redirected, with_sum = outward(1000), 7, 1 << 2
    context = struct.pack("=36xII", *[socket.if_nametoindex("eth1")] * 2)
    places = [ctypes.cast(each, ctypes.c_void_p).value for each in (frame, context)]
    shape = struct.Struct("=QQ8xI4xQ8xI4xI8xI8x")
    options = shape.pack(shape.size, places[0], len(frame), places[1], len(context), 0, with_sum)
    options = ctypes.create_string_buffer(options)
    program = bpf.library().bpf_prog_get_fd_by_id(*programs())
    result = bpf.library().bpf_prog_test_run_opts(program, options)
    os.close(program)
    if result == -errno.EINVAL:
        pytest.skip("this kernel's test runs have no such sums")
    assert (result, shape.unpack_from(options)[5]) == (0, redirected)


@pytest.mark.slow
def test_a_lease_mutes_it_even_when_every_process_is_dead(gateway):
    def ask(**request):
        return asyncio.run(port_status(f"unix:{gateway.folder}/switch", **request))[1].health

    ask(lease=60)  # and the connection ends
    wait_until(lambda: ask() == "muted", 20)
    assert not gateway.passes(1, outward(1000))
    assert ask(lease=None) == "up" and gateway.passes(1, outward(1000))

    async def die_with_a_lease():
        holding = asyncio.create_task(hold_lease(f"unix:{gateway.folder}/switch", lambda: 0.5))
        await asyncio.sleep(0.2)
        gateway.crash()
        holding.cancel()

    asyncio.run(die_with_a_lease())
    wait_until(lambda: not gateway.passes(1, outward(1000)), 20)
    gateway.start()
    assert gateway.passes(1, outward(1000))


@pytest.mark.slow
def test_a_clean_stop_detaches_it_although_the_switch_was_killed(tmp_path):
    with private_network():
        add_veth("eth1", "far1")
        with switch.SwitchProcess(switch.SwitchOptions({1: "eth1"}, "kernel")) as started:
            with Client(started.address) as client:
                client.load(Pipeline.builtin().program, Pipeline.builtin().p4info)
                held = len(os.listdir(f"/proc/{started.pid}/fd"))
                # The maps of a program that is replaced are let go at once.
                client.load(Pipeline.builtin().program, Pipeline.builtin().p4info)
                assert len(os.listdir(f"/proc/{started.pid}/fd")) < held + 5
            os.kill(started.pid, signal.SIGKILL)
            started.wait()
            assert programs() and "PROMISC" in run_tool("ip", "link", "show", "eth1")
        assert not programs() and not loops() and "PROMISC" not in run_tool("ip", "link", "show", "eth1")


@pytest.mark.slow
def test_another_kind_of_switch_removes_what_a_crash_has_left(gateway):
    gateway.crash()
    assert programs() and loops()
    gateway.start("embedded")
    assert not programs() and not loops()


@pytest.mark.slow
def test_it_puts_back_a_filter_or_a_loop_that_someone_removes(gateway):
    run_tool("tc", "qdisc", "delete", "dev", "eth1", "clsact")
    run_tool("ip", "link", "delete", loops()[0])
    wait_until(lambda: gateway.passes(1, outward(1000)), 20)
    run_tool("ip", "link", "set", loops()[0], "down")
    assert len(gateway.show("states")) == 2


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="it takes two cores")
def test_two_cores_lose_no_update_share_no_port_and_keep_limits(gateway):
    gateway.flood([[outward(port, 54) for port in range(first, 9000, 2)] for first in (1000, 1001)])
    ports = [frame[34:36] for frame in gateway.arrived(2)]
    assert len(ports) == len(set(ports)) == LIMIT

    gateway.pfctl("-F", "states")
    gateway.flood([[outward(1000)]] * 2, 50_000)
    # A virtual core can be taken away for longer than the other waits.
    passed = 100_000 - timeouts()
    assert [each["src_peer"]["packets"] for each in gateway.show("states")] == [passed] * 2
    assert [each["packets"] for each in gateway.show("rules") if "open" in each["text"]] == [passed]


@contextlib.contextmanager
def memory(name):
    found = bpf.open_map(*programs(), name)
    try:
        yield mmap.mmap(found.descriptor, found.entries * found.value_size), found
    finally:
        os.close(found.descriptor)


def timeouts():
    with memory("cores") as (cores, shape):
        starts = range(shape.value_size, len(cores), shape.value_size)
        return sum(abi.Context.from_buffer_copy(cores, start).lock_timeouts for start in starts)


@pytest.mark.slow
def test_a_packet_that_cannot_have_the_lock_is_dropped_and_counted(gateway):
    with memory("bss") as (shared, _):
        lock = abi.Shared.lock.offset
        # The controller's polls take the lock too, and one may be letting go of it.
        while not timeouts():
            shared[lock] = 1
            time.sleep(0.01)
            passed = gateway.passes(1, outward(1000))
        shared[lock] = 0
    assert (passed, timeouts()) == ([], 1)
    wait_until(lambda: "lock" in gateway.child.output, 20)
    assert gateway.passes(1, outward(1000))


@pytest.mark.slow
def test_auto_takes_the_engine_if_the_program_does_not_load_and_says_why(monkeypatch, tmp_path, capsys):
    (tmp_path / "sitecustomize.py").write_text(
        "from p4pf.engine.kernel import objects\nobjects.stock = lambda: b'no object'\n"
    )
    monkeypatch.setattr(switch, "BMV2", "no-such-switch")
    with private_network():
        add_veth("eth1", "far1")
        with switch.SwitchProcess(switch.SwitchOptions({1: "eth1"})) as started:
            assert started.target == "kernel"
        monkeypatch.setenv("PYTHONPATH", str(tmp_path))
        with switch.SwitchProcess(switch.SwitchOptions({1: "eth1"})) as started:
            assert started.target == "embedded" and not loops()
        with pytest.raises(SetupError, match="libbpf cannot read the program"):
            switch.SwitchProcess(switch.SwitchOptions({1: "eth1"}, "kernel")).__enter__()
    said = capsys.readouterr().err.splitlines()
    assert said[0] == "p4pf: using the kernel switch: BMv2's no-such-switch is not on PATH"
    assert "using the embedded engine" in said[1] and "can't run: libbpf cannot read the program" in said[1]


def test_a_clock_file_is_refused(tmp_path):
    flag = "--clock-file"
    (tmp_path / "net.toml").write_text(NET)
    result = p4pf("switch", "--net", tmp_path / "net.toml", "--target", "kernel", flag, tmp_path / "x")
    assert result.returncode == 1 and flag in result.stderr and "--target embedded" in result.stderr
