"""The test bed: two veth pairs in a network namespace of their own, and who runs on which core."""

import contextlib
import enum
import os
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from p4pf.common.namespaces import network_of
from p4pf.common.tools import run_tool
from p4pf.topo.links import add_veth, disable_offloads, link_to, set_sysctl

TESTER_DEVICES = ("tester1", "tester2")
PORTS = {1: "port1", 2: "port2"}
# For each port: the firewall's address, its neighbor's, and what lies behind that neighbor.
SIDES = {1: ("10.0.0.1/24", "10.0.0.2", "10.0.0.0/8"), 2: ("198.51.100.1/24", "198.51.100.2", "0.0.0.0/0")}


class Bed(enum.Enum):
    STEERED = enum.auto()  # the ports receive on the subject's core, so that it alone limits the rate
    PLAIN = enum.auto()  # as veths come: a frame is received on the core that sends it
    HOSTS = enum.auto()  # the same, with a Linux host on each port in place of the tester


def mac(port: int, neighbor: bool = False) -> str:
    return f"02:00:00:00:{port:02}:{1 + neighbor:02}"


def net_toml() -> str:
    interfaces = "".join(
        f'[interfaces.{name}]\nport = {port}\ndevice = "{PORTS[port]}"\nmac = "{mac(port)}"\n'
        f'addresses = ["{SIDES[port][0]}"]\n'
        for port, name in ((1, "lan"), (2, "wan"))
    )
    routes = "".join(f'"{behind}" = "{neighbor}"\n' for _, neighbor, behind in SIDES.values())
    neighbors = "".join(f'"{side[1]}" = "{mac(port, True)}"\n' for port, side in SIDES.items())
    return f"{interfaces}[routes]\n{routes}[neighbors]\n{neighbors}"


@dataclass(frozen=True)
class Cores:
    """On a machine with two, the controller gets what the tester leaves of its core."""

    tester: int
    switch: int
    controller: int

    @classmethod
    def choose(cls) -> "Cores":
        usable = sorted(os.sched_getaffinity(0))
        return cls(usable[0], usable[-1], usable[len(usable) // 2] if len(usable) > 2 else usable[0])


def pin(pid: int, *cores: int) -> None:
    for thread in os.listdir(f"/proc/{pid}/task"):
        with contextlib.suppress(ProcessLookupError):
            os.sched_setaffinity(int(thread), cores)


def busy_seconds(core: int | None = None) -> float:
    """A clock that runs while that core is not idle, or else the sum of every core's.

    The kernel's forwarding belongs to no process, and /proc/stat's other columns only sample it at ticks.
    Idle time is measured, and stops for interrupts and softirqs.
    """
    rows = dict(re.findall(r"^cpu(\d*) +(.*)$", Path("/proc/stat").read_text(), re.MULTILINE))
    cores, row = (len(rows) - 1, rows[""]) if core is None else (1, rows[str(core)])
    return cores * time.monotonic() - sum(map(int, row.split()[3:5])) / os.sysconf("SC_CLK_TCK")


def cpu_seconds(pid: int) -> float:
    return time.clock_gettime(~pid << 3 | 2)  # clock_getcpuclockid(3), which Python lacks


def memory(pid: int, peak: bool = False) -> int:
    """Resident bytes, and those of the BPF maps that the process has open, which the kernel holds."""
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    resident = next(int(line.split()[1]) for line in lines if line.startswith("VmHWM" if peak else "VmRSS"))
    maps = {}
    for file in Path(f"/proc/{pid}/fdinfo").iterdir():
        with contextlib.suppress(FileNotFoundError):
            fields = dict(re.findall(r"^(\w+):\s+(\d+)$", file.read_text(), re.MULTILINE))
            if "map_type" in fields:
                maps[fields["map_id"]] = int(fields["memlock"])
    return (resident << 10) + sum(maps.values())


def connect_hosts(hosts: Sequence[str], offloads: bool) -> None:
    """Makes each port here, with its peer in one of those namespaces as the port's neighbor.

    The second host has no route to the first, so only a translated connection works.
    """
    for (port, device), host in zip(PORTS.items(), hosts, strict=True):
        gateway, _, length = SIDES[port][0].partition("/")
        link_to(host, device, "eth0")
        _bring_up(device, offloads)
        with network_of(host):
            run_tool("ip", "link", "set", "eth0", "address", mac(port, True))
            _bring_up("eth0", offloads)
            run_tool("ip", "address", "add", f"{SIDES[port][1]}/{length}", "dev", "eth0")
            run_tool("ip", "neighbor", "add", gateway, "lladdr", mac(port), "dev", "eth0")
            if port == 1:
                run_tool("ip", "route", "add", SIDES[2][1], "via", gateway)


def _bring_up(device: str, offloads: bool) -> None:
    set_sysctl(f"ipv6/conf/{device}/disable_ipv6", 1)
    if not offloads:
        disable_offloads(device)
    run_tool("ip", "link", "set", device, "up")


def connect(direct: bool, core: int | None) -> None:
    """Makes the pairs here, with `core` receiving, or else the sender's core.

    With `direct`, the tester's two devices are the ends of one pair.
    """
    for pair in [TESTER_DEVICES] if direct else zip(TESTER_DEVICES, PORTS.values(), strict=True):
        add_veth(*pair)
    if core is None:
        return
    digits = f"{1 << core:0{(core // 32 + 1) * 8}x}"
    mask = ",".join(digits[at : at + 8] for at in range(0, len(digits), 8))
    devices = TESTER_DEVICES if direct else PORTS.values()
    writes = [f"echo {mask} >/sys/class/net/{device}/queues/rx-0/rps_cpus" for device in devices]
    run_tool("unshare", "--mount", "sh", "-ec", "; ".join(["mount -t sysfs sysfs /sys", *writes]))
