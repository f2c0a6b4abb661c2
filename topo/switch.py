"""Starts a switch of any kind as a child process, and watches over it."""

import contextlib
import shutil
import signal
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import grpc

from p4pf.common import bpf, peers
from p4pf.common.channels import Tls, format_address
from p4pf.common.errors import SetupError
from p4pf.p4src.generated.layout import CPU_PORT
from p4pf.topo import bmv2_flags, desk
from p4pf.topo.bmv2 import Enclosure, widen_sockets
from p4pf.topo.bmv2_flags import BMV2 as BMV2
from p4pf.topo.child import Child
from p4pf.topo.devices import check_devices, check_privileges
from p4pf.topo.guard.keeper import Guard
from p4pf.topo.listener import listening
from p4pf.topo.ports import Ports
from p4pf.topo.shaping.shaper import Shaper

TARGETS = ("bmv2", "kernel", "embedded")
_NAMES = {"bmv2": f"bmv2 ({BMV2})", "kernel": "kernel switch", "embedded": "embedded engine"}
FROZEN_SECONDS = 5
_PROBE = "/p4.v1.P4Runtime/Capabilities"
_NO_SYSFS = "open: No such file or directory"  # BMv2, each time that it looks for a cable in our /sys
_TICK_SECONDS = 0.25
_MAX_DEATHS, _DEATHS_SECONDS = 5, 60


def _obstacle(target: str) -> str | None:
    if target == "bmv2":
        return None if shutil.which(BMV2) else f"BMv2's {BMV2} is not on PATH"
    cause = bpf.obstacle() if target == "kernel" else None
    return cause and f"the kernel switch can't run: {cause}"


def available_targets() -> tuple[str, ...]:
    """The kinds of switch that this machine has, the preferred one first."""
    return tuple(target for target in TARGETS if not _obstacle(target))


def choose_target(target: str, flags: Sequence[str] = ()) -> str:
    """`flags` are BMv2's, and so rule out the others."""
    if flags:
        if cause := _obstacle("bmv2") if target in ("auto", "bmv2") else f"the target is {target}":
            raise SetupError(f"{bmv2_flags.FLAG} needs BMv2, and {cause}")
        bmv2_flags.sort(flags)
        return "bmv2"
    if target == "auto":
        return available_targets()[0]
    if cause := _obstacle(target):
        raise SetupError(f"{cause}; {'install it, or ' if target == 'bmv2' else ''}use --target embedded")
    return target


@dataclass(frozen=True)
class SwitchOptions:
    """`devices` and `mtus` are by switch port. Only the engine takes `clock_file`, and BMv2 no `seed`."""

    devices: Mapping[int, str]
    target: str = "auto"
    listen: str | None = None  # by default, a Unix socket in a private folder
    mtus: Mapping[int, int] = field(default_factory=dict)
    pcap: Path | None = None
    clock_file: Path | None = None
    seed: int | None = None
    tls: Tls | None = None  # used if `listen` is not on loopback
    is_variant: bool = False  # the program will not be p4pf's own
    guard: Guard | None = None  # with no `devices`, it guards this machine
    bmv2_flags: Sequence[str] = ()
    environment: Mapping[str, str] = field(default_factory=dict)  # more of it, for the switch


class SwitchProcess(contextlib.ExitStack):
    """A context manager: a switch with no program loaded. It keeps its address when it is launched again.

    Enter and leave it in its devices' network namespace.
    They stay sealed if the block ends with any exception but KeyboardInterrupt.
    """

    def __init__(self, options: SwitchOptions) -> None:
        super().__init__()
        self.options = options
        self._guards_machine = options.guard is not None and not options.devices
        if self._guards_machine and (cause := _obstacle("kernel")):
            raise SetupError(f"cannot guard this machine, because {cause}")
        self.target = choose_target("kernel" if self._guards_machine else options.target, options.bmv2_flags)
        self._is_auto = options.target == "auto" and not self._guards_machine
        self._reasons = [
            cause for each in TARGETS[: TARGETS.index(self.target)] if (cause := _obstacle(each))
        ]
        wants_engine = options.pcap or options.clock_file or options.is_variant
        if self._is_auto and self.target == "kernel" and wants_engine:
            self._fall_back("the engine is better suited to --pcap, --clock-file and --pipeline")
        if self.target != "embedded" and options.clock_file:
            keeper = "BMv2" if self.target == "bmv2" else "the kernel"
            raise SetupError(f"{keeper} keeps its own clock; --clock-file needs --target embedded")
        self._hung = threading.Event()  # a controller says that the pipeline answers nothing
        self._ports = Ports(options.devices)
        self._shaper = Shaper(self._shapeable)
        if self.target == "bmv2":
            self._shaper.obstacle = "BMv2 can't tell Linux a frame's queue; use --target kernel or embedded"
        self._enclosure: Enclosure | None = None
        self._child: Child | None = None
        self._ready = False
        self._deaths: list[float] = []

    @property
    def address(self) -> str:
        return self._listener.address

    @property
    def local_address(self) -> str:
        """The switch's own Unix socket, whatever `address` is."""
        return format_address(self._listener.path)

    @property
    def pid(self) -> int:
        assert self._child is not None
        return self._child.process.pid

    def __str__(self) -> str:
        return f"{_NAMES[self.target]} at {self.address}"

    def __enter__(self) -> "SwitchProcess":
        options = self.options
        check_privileges()
        check_devices(options.devices, options.mtus)
        with contextlib.ExitStack() as stack:
            attend = partial(desk.attend, self._ports, options.guard, self._shaper, self._hung.set)
            self._listener = stack.enter_context(listening(options.listen, options.tls, attend))
            stack.enter_context(self._ports.claimed())
            self._make_captures()
            if self.target == "bmv2":
                self._enclosure = stack.enter_context(Enclosure(list(options.devices.values())))
            stack.enter_context(self._ports.sealed(self._enclosure.cables if self._enclosure else {}))
            if options.guard:
                stack.enter_context(options.guard.guarding())
            stack.enter_context(self._shaper.shaping())
            stack.callback(self.stop)
            self._start()
            self.push(stack.pop_all())
        return self

    def _shapeable(self) -> Mapping[int, str]:
        if self.options.guard and self._guards_machine:
            return {port: each.device for port, each in self.options.guard.status().items()}
        return self.options.devices

    def _fall_back(self, cause: str) -> None:
        self._reasons.append(cause)
        self.target = "embedded"

    def _start(self) -> None:
        if self.target != "kernel":
            bpf.evict(self.options.devices.values())
        self._launch()
        try:
            self.wait_ready()
        except SetupError as error:
            if self.options.bmv2_flags and self._child:
                said = "; ".join(self._child.output.partition("\nUsage:")[0].splitlines()[-3:])
                raise SetupError(f"BMv2 did not start with {bmv2_flags.FLAG}: {said or error}") from None
            if not self._is_auto or self.target != "kernel":
                raise
            self._fall_back(f"the kernel switch can't run: {str(error).rpartition('p4pf engine: ')[2]}")
            self._start()
            return
        if self._is_auto and self._reasons:
            print(f"p4pf: using the {_NAMES[self.target]}: {', and '.join(self._reasons)}", file=sys.stderr)

    def relaunch(self, cause: str) -> None:
        """Starts another process after `wait`, from a thread that will outlive it."""
        now = time.monotonic()
        self._deaths = [moment for moment in self._deaths if now - moment < _DEATHS_SECONDS] + [now]
        if len(self._deaths) >= _MAX_DEATHS:
            raise SetupError(f"{cause}; giving up after {_MAX_DEATHS} deaths in {_DEATHS_SECONDS} seconds")
        print(f"p4pf: {cause}; restarting it", file=sys.stderr)
        self._launch()

    def wait_ready(self) -> None:
        assert self._child is not None
        if self.target == "bmv2":
            self._child.wait_ready(lambda: peers.are_trusted(peers.servers(self._listener.path)))
        else:
            self._child.wait_ready()
        self._ready = True

    def wait(self) -> str:
        """Waits for the switch to die, or kills it once it has frozen, and returns the cause."""
        child = self._child
        assert child is not None
        with grpc.insecure_channel(self.local_address, [("grpc.enable_http_proxy", 0)]) as channel:
            call: grpc.UnaryUnaryMultiCallable[bytes, bytes] = channel.unary_unary(_PROBE)
            # Counted in turns, not by the clock, which also runs while we are suspended ourselves.
            answer, turns = call.future(b""), 0
            while not child.ends_within(_TICK_SECONDS):
                if self.target == "bmv2":
                    widen_sockets(child.process.pid)
                # BMv2's gRPC server answers whatever has become of its pipeline.
                if self._hung.is_set():
                    child.kill()
                    return "the switch is frozen: its pipeline does not answer the controller"
                if answer.done() and answer.code() == grpc.StatusCode.OK:
                    turns = 0
                elif (turns := turns + 1) * _TICK_SECONDS >= FROZEN_SECONDS:
                    child.kill()
                    return f"the switch is frozen: it has not answered for {FROZEN_SECONDS} seconds"
                if answer.done():
                    answer = call.future(b"")
        return child.wait()

    def stop(self) -> None:
        self._ready = False
        if self._child:
            self._child.stop()

    def _launch(self) -> None:
        self._ready = False
        self._hung.clear()
        with self._enclosure.entered() if self._enclosure else contextlib.nullcontext():
            # The umask makes its socket ours alone from the first moment.
            self._child = Child(
                "the switch",
                self._command(),
                on_line=self._relay,
                orphan_signal=signal.SIGKILL,
                environment=self.options.environment,
                umask=0o077,
            )

    def _relay(self, line: str) -> None:
        # BMv2 narrates its start and every P4Runtime session, which matters only to whoever gave it flags.
        if self._ready and (self.target != "bmv2" or self.options.bmv2_flags) and line != _NO_SYSFS:
            print(f"switch: {line}", file=sys.stderr)

    def _make_captures(self) -> None:
        """Here, so that they get the user's umask and not the switch's."""
        if pcap := self.options.pcap:
            try:
                pcap.mkdir(parents=True, exist_ok=True)
                for device in self.options.devices.values():
                    for way in ("in", "out"):
                        (pcap / f"{device}_{way}.pcap").touch()
            except OSError as error:
                raise SetupError(f"cannot make {error.filename} for --pcap: {error.strerror}") from None

    def _command(self) -> list[str]:
        options = self.options
        common = [word for port, device in options.devices.items() for word in ("-i", f"{port}@{device}")]
        common += ["--device-id", "0", *(("--pcap", str(options.pcap)) if options.pcap else ())]
        server = ["--grpc-server-addr", self.local_address, "--cpu-port", str(CPU_PORT)]
        if self.target == "bmv2":
            more = bmv2_flags.sort(options.bmv2_flags)
            return [BMV2, "--no-p4", *common, *more.general, "--", *server, *more.target]
        command = [sys.executable, "-P", "-m", "p4pf.engine", *common, *server]
        command += ["--await-devices", "--mark", str(bpf.MARK)]
        if self.target == "kernel":
            command += ["--kernel", *["--guard"] * self._guards_machine]
        if options.clock_file:
            command += ["--clock-file", str(options.clock_file)]
        if options.seed is not None:
            command += ["--seed", str(options.seed)]
        return command
