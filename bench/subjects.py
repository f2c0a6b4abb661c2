"""What gets measured: p4pf on each switch, and its peers. Each has a test bed to itself."""

import asyncio
import contextlib
import multiprocessing
import re
import subprocess
import time
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from p4pf.bench import peers, programs, rulesets, wiring
from p4pf.bench.rulesets import Rules
from p4pf.bench.wiring import PORTS, Bed, Cores
from p4pf.common.errors import SetupError
from p4pf.common.namespaces import network_of
from p4pf.common.serving import socket_folder
from p4pf.common.tools import find_tool, run_tool
from p4pf.compiler.entries import Change, Entry, Update
from p4pf.controller.control.client import Client
from p4pf.controller.switch.grpc_link import GrpcLink
from p4pf.controller.switch.pipeline import Pipeline
from p4pf.controller.switch.variants import save_pipeline
from p4pf.topo.child import Child, p4pf_command, pfctl_command
from p4pf.topo.links import set_sysctl
from p4pf.topo.namespaces import held_network
from p4pf.topo.switch import SwitchOptions, SwitchProcess

FIREWALLS = KERNEL, ENGINE, BMV2 = "p4pf-kernel", "p4pf-embedded", "p4pf-bmv2"
GUARD = "p4pf-guard"
# BMv2 drops what does not fit an egress queue of 64.
_BMV2_WINDOW = 60
STATES_PER_SESSION = 2


@dataclass(frozen=True)
class Setup:
    """What the user changes about the subjects."""

    pipeline: Pipeline | None = None  # for p4pf, in place of the built-in one
    bmv2_flags: Sequence[str] = ()  # for every BMv2, so that the peers compare
    environment: Mapping[str, str] = field(default_factory=dict)  # of the switch


class Subject:
    """Bare, it is a cable from one of the tester's devices to the other."""

    window = 256
    direct = True

    def __init__(self, name: str, cores: Cores, folder: Path, bed: Bed, setup: Setup) -> None:
        self.name, self.cores, self.programs, self.bed, self.setup = name, cores, folder, bed, setup
        self.switch_pid: int | None = None
        self.controller_pid: int | None = None
        self.flows_used = self.flows_replayed = 0
        self._cleanup = contextlib.ExitStack()
        self.folder = Path(self._cleanup.enter_context(socket_folder()))
        self._namespace = self._cleanup.enter_context(held_network())  # no frame can leave it
        self.hosts = [self._cleanup.enter_context(held_network()) for _ in PORTS if bed is Bed.HOSTS]

    def entered(self) -> contextlib.AbstractContextManager[None]:
        return network_of(self._namespace)

    def start(self) -> None:
        with self.entered():
            if self.hosts:
                # BMv2 forwards neither super-packets nor unfinished checksums.
                wiring.connect_hosts(self.hosts, offloads=SWITCHES.get(self.name) != "bmv2")
            else:
                wiring.connect(self.direct, self.cores.switch if self.bed is Bed.STEERED else None)
            self._start()
        for pid, core in (self.switch_pid, self.cores.switch), (self.controller_pid, self.cores.controller):
            if pid:
                wiring.pin(pid, core)

    def _start(self) -> None:
        pass

    def stop(self) -> None:
        with self.entered():  # where a switch's devices are, to unseal them
            self._cleanup.close()

    @property
    def pids(self) -> list[int]:
        return [pid for pid in (self.switch_pid, self.controller_pid) if pid]

    def load(self, rules: Rules) -> float:
        """Puts stateless rules in force, and returns the seconds that took."""
        raise SetupError(f"{self.name} takes no rules")

    def _timed(self, command: Sequence[str], text: str) -> float:
        file = self.folder / "rules"
        file.write_text(text)
        with self.entered():
            began = time.monotonic()
            result = subprocess.run([*command, str(file)], capture_output=True, text=True, check=False)
        if result.returncode != 0:
            raise SetupError(f"{self.name} refused its rules: {result.stderr.strip()[:300]}")
        return time.monotonic() - began

    def _child(self, name: str, command: Sequence[str]) -> int:
        child = Child(name, command)
        self._cleanup.callback(child.kill)
        child.wait_ready()
        return child.process.pid


class Relay(Subject):
    direct = False

    def _start(self) -> None:
        relay = programs.build("relay", self.programs)
        self.switch_pid = self._child("the relay", [str(relay), *PORTS.values()])


class Router(Subject):
    direct = False

    def _start(self) -> None:
        set_sysctl("ipv4/ip_forward", 1)
        for port, (address, neighbor, behind) in wiring.SIDES.items():
            device = PORTS[port]
            for scope in ("all", device):
                set_sysctl(f"ipv4/conf/{scope}/rp_filter", 0)
            run_tool("ip", "link", "set", device, "address", wiring.mac(port))
            run_tool("ip", "address", "add", address, "dev", device)
            run_tool("ip", "neighbor", "add", neighbor, "lladdr", wiring.mac(port, True), "dev", device)
            run_tool("ip", "route", "add", behind, "via", neighbor)


class Iptables(Router):
    def load(self, rules: Rules) -> float:
        # The legacy back end is the faster one, and the other would be nftables again.
        return self._timed([find_tool("iptables-legacy-restore")], rules.iptables())


class Nftables(Router):
    def load(self, rules: Rules) -> float:
        return self.load_text(rules.nftables_set() if self.name == "nftables-set" else rules.nftables())

    def load_text(self, text: str) -> float:
        return self._timed([find_tool("nft"), "-f"], text)


class Conntrack(Router):
    def _start(self) -> None:
        super()._start()
        rules = ["ct state established accept", "ct state new accept"]
        self._timed([find_tool("nft"), "-f"], rulesets.nft_table(rules, "drop"))
        # Like pf, it must have seen the handshake.
        set_sysctl("netfilter/nf_conntrack_tcp_loose", 0)


class Masquerade(Router):
    """Linux's NAT, with no filter rule."""

    def _start(self) -> None:
        super()._start()
        self._timed([find_tool("nft"), "-f"], rulesets.NFT_MASQUERADE)
        self.expire_after(rulesets.LONG_TIMEOUT)

    def expire_after(self, seconds: int) -> None:
        with self.entered():
            for name in ("udp_timeout", "udp_timeout_stream"):
                set_sysctl(f"netfilter/nf_conntrack_{name}", seconds)

    def _statistics(self, *names: str) -> list[int]:
        """Those columns of conntrack's, for one core after another."""
        with self.entered():
            lines = Path("/proc/thread-self/net/stat/nf_conntrack").read_text().splitlines()
        header, *rows = map(str.split, lines)
        return [int(row[header.index(name)], 16) for row in rows for name in names]

    def sessions(self) -> int:
        return self._statistics("entries")[0]

    def casualties(self) -> int:
        """Flows refused or evicted so far. The table's size is the machine's setting, which we leave be."""
        return sum(self._statistics("drop", "early_drop", "insert_failed"))


class OnSwitch(Subject):
    direct = False

    def _start_switch(self) -> None:
        target = SWITCHES[self.name]
        flags = self.setup.bmv2_flags if target == "bmv2" else ()
        options = SwitchOptions(PORTS, target, bmv2_flags=flags, environment=self.setup.environment)
        switch = self._cleanup.enter_context(SwitchProcess(options))
        self.address, self.switch_pid = switch.address, switch.pid
        if target == "bmv2":
            self.window = _BMV2_WINDOW


class PeerProgram(OnSwitch):
    """BMv2 with one of the programs in bench/peers."""

    def _start(self) -> None:
        self._start_switch()
        self.write([])

    def load(self, rules: Rules) -> float:
        return self.write(rules.ternary())

    def write(self, entries: Iterable[Entry]) -> float:
        """Replaces all entries, and returns the seconds that the batched writes took."""
        updates = [(Change.MODIFY if each.match is None else Change.INSERT, each) for each in entries]
        # gRPC may connect from a thread that an earlier call left in another namespace, hence a new process.
        with self.entered(), ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
            return pool.submit(_install, self.name.removeprefix("bmv2-"), self.address, updates).result()


def _install(program: str, address: str, updates: Sequence[Update]) -> float:
    async def install() -> float:
        files = (peers.GENERATED / f"{program}.{suffix}" for suffix in ("json", "p4info.txtpb"))
        link = GrpcLink(address, Pipeline.load(*files))
        try:
            await link.connect(60, lambda: None)
            await link.set_pipeline()
            began = time.monotonic()
            await link.write(updates)
            return time.monotonic() - began
        finally:
            await link.close()

    return asyncio.run(install())


class Firewall(OnSwitch):
    """p4pf, with the switch and the controller started apart so that each can be pinned."""

    conf = "pass no state\n"

    def _start(self) -> None:
        self._start_switch()
        self._controller = self._cleanup.enter_context(contextlib.ExitStack())
        self._socket = str(self.folder / "socket")
        (self.folder / "net.toml").write_text(wiring.net_toml())
        (self.folder / "pf.conf").write_text(self.conf)
        self.restart_controller([])

    def _pipeline_flags(self) -> list[str]:
        pipeline = self.setup.pipeline
        return ["--pipeline", str(save_pipeline(pipeline, self.folder))] if pipeline else []

    def restart_controller(self, flags: Sequence[str]) -> None:
        """The new one takes up the rules that the switch has."""
        self._controller.close()
        files = ["-f", str(self.folder / "pf.conf"), "--net", str(self.folder / "net.toml")]
        rest = ["--socket", self._socket, "--no-log-device", "--connect", self.address, *flags]
        with self.entered():
            child = Child("the controller", p4pf_command("run", *files, *rest, *self._pipeline_flags()))
        self._controller.callback(child.kill)
        child.wait_ready()
        self.controller_pid = child.process.pid
        wiring.pin(self.controller_pid, self.cores.controller)

    def load(self, rules: Rules) -> float:
        return self.load_text(rules.pf())

    def load_text(self, text: str, *flags: str) -> float:
        return self._timed([*pfctl_command(self._socket), *flags, "-f"], text)

    def pfctl(self, *arguments: str) -> bytes:
        command = [*pfctl_command(self._socket), *arguments]
        return subprocess.run(command, capture_output=True, check=True).stdout

    def sessions(self) -> int:
        return int(self.info()["states"]["current"]) // STATES_PER_SESSION

    def info(self) -> dict[str, Any]:
        return dict(Client(self._socket, timeout=120).request("info"))


class Guard(Router, Firewall):
    """p4pf without net.toml, on a Linux router."""

    def _start(self) -> None:
        Router._start(self)
        self._socket = str(self.folder / "socket")
        names = "".join(f'{name} = "{PORTS[port]}"\n' for name, port in (("lan", 1), ("wan", 2)))
        (self.folder / "pf.conf").write_text(names + re.sub(r"\b(lan|wan)\b", r"$\1", self.conf))
        command = p4pf_command("run", "-f", str(self.folder / "pf.conf"), "--socket", self._socket)
        child = Child("the guard", [*command, "--no-log-device", *self._pipeline_flags()])
        self._cleanup.callback(child.stop)
        child.wait_ready()
        self.controller_pid = child.process.pid


KINDS: dict[str, type[Subject]] = {
    "cable": Subject,
    "router": Router,
    "iptables": Iptables,
    "nftables": Nftables,
    "nftables-set": Nftables,
    "conntrack": Conntrack,
    "masquerade": Masquerade,
    "relay": Relay,
    "bmv2-bare": PeerProgram,
    "bmv2-ternary": PeerProgram,
    **dict.fromkeys(FIREWALLS, Firewall),
    GUARD: Guard,
}
SWITCHES = {
    **{name: name.removeprefix("p4pf-") for name in FIREWALLS},
    GUARD: "kernel",
    "relay": "embedded",
    "bmv2-bare": "bmv2",
    "bmv2-ternary": "bmv2",
}
"""The kind of switch that a subject runs on, or is the yardstick of."""
TOOLS = {
    "iptables": "iptables-legacy-restore",
    "nftables": "nft",
    "nftables-set": "nft",
    "conntrack": "nft",
    "masquerade": "nft",
}
