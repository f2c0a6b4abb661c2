"""The test bed: two veth pairs in a network namespace of their own, and who runs on which core."""

import contextlib
import os
import time
from dataclasses import dataclass
from pathlib import Path

from p4pf.topo.links import add_veth, run_tool

TESTER_DEVICES = ("tester1", "tester2")
PORTS = {1: "port1", 2: "port2"}
# For each port: the firewall's address, its neighbor's, and what lies behind that neighbor.
SIDES = {1: ("10.0.0.1/24", "10.0.0.2", "10.0.0.0/8"), 2: ("198.51.100.1/24", "198.51.100.2", "0.0.0.0/0")}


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


def pin(pid: int, core: int) -> None:
    for thread in os.listdir(f"/proc/{pid}/task"):
        with contextlib.suppress(ProcessLookupError):
            os.sched_setaffinity(int(thread), {core})


def idle_seconds(core: int) -> float:
    """Busy time is the rest: the kernel's own forwarding belongs to no process, and ticks only sample it."""
    row = next(line for line in Path("/proc/stat").read_text().splitlines() if line.startswith(f"cpu{core} "))
    return sum(map(int, row.split()[4:6])) / os.sysconf("SC_CLK_TCK")


def cpu_seconds(pid: int) -> float:
    return time.clock_gettime(~pid << 3 | 2)  # clock_getcpuclockid(3), which Python lacks


def memory(pid: int, peak: bool = False) -> int:
    """Resident bytes."""
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) << 10 for line in lines if line.startswith("VmHWM" if peak else "VmRSS"))


def connect(direct: bool, core: int) -> None:
    """Makes the pairs here, with `core` receiving: a veth would otherwise do that on the sender's core.

    With `direct`, the tester's two devices are the ends of one pair.
    """
    for pair in [TESTER_DEVICES] if direct else zip(TESTER_DEVICES, PORTS.values(), strict=True):
        add_veth(*pair)
    digits = f"{1 << core:0{(core // 32 + 1) * 8}x}"
    mask = ",".join(digits[at : at + 8] for at in range(0, len(digits), 8))
    devices = TESTER_DEVICES if direct else PORTS.values()
    writes = [f"echo {mask} >/sys/class/net/{device}/queues/rx-0/rps_cpus" for device in devices]
    run_tool("unshare", "--mount", "sh", "-ec", "; ".join(["mount -t sysfs sysfs /sys", *writes]))
