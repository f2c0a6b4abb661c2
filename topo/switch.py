"""Starts a switch of either kind as a child process."""

import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from p4pf.compiler.network import CPU_PORT
from p4pf.controller.channels import Endpoint, Tls, protection
from p4pf.topo.child import Child
from p4pf.topo.errors import SetupError
from p4pf.topo.listener import Listener, confine_to_loopback
from p4pf.topo.preflight import check_devices, check_privileges

BMV2 = "simple_switch_grpc"
TARGETS = ("bmv2", "embedded")
_THRIFT_SECONDS = 3.0


def available_targets() -> tuple[str, ...]:
    """The kinds of switch that this machine has, the preferred one first."""
    return TARGETS if shutil.which(BMV2) else ("embedded",)


def choose_target(target: str) -> str:
    if target == "auto":
        return available_targets()[0]
    if target not in available_targets():
        raise SetupError(f"BMv2's {BMV2} is not on PATH; install it, or use --target embedded")
    return target


@dataclass(frozen=True)
class SwitchOptions:
    """`devices` and `mtus` are by switch port. Only the engine takes `clock_file` and `seed`."""

    devices: Mapping[int, str]
    target: str = "auto"
    listen: str = "127.0.0.1:0"
    mtus: Mapping[int, int] = field(default_factory=dict)
    pcap: Path | None = None
    clock_file: Path | None = None
    seed: int | None = None
    tls: Tls | None = None  # used if `listen` is not on loopback


class Switch:
    """A switch with no program loaded. It keeps its address when it is launched again."""

    def __init__(self, options: SwitchOptions) -> None:
        self.options = options
        self.target = choose_target(options.target)
        self._listener = Listener.parse(options.listen, secure=options.tls is not None)
        self._child: Child | None = None
        self._may_have_thrift = False
        self._ready = False

    @property
    def address(self) -> str:
        return str(self._listener)

    @property
    def pid(self) -> int:
        assert self._child is not None
        return self._child.process.pid

    def __str__(self) -> str:
        kind = f"bmv2 ({BMV2})" if self.target == "bmv2" else "embedded engine"
        return f"{kind} at {self.address}"

    def __enter__(self) -> "Switch":
        try:
            self.launch()
            self.wait_ready()
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def launch(self) -> None:
        """Checks the machine and starts the process, from a thread that will outlive it."""
        check_privileges()
        check_devices(self.options.devices, self.options.mtus)
        self._listener = self._listener.claim()
        command = self._bmv2_command() if self.target == "bmv2" else self._engine_command()
        self._ready = False
        self._child = Child("the switch", command, on_line=self._relay, orphan_signal=signal.SIGKILL)

    def wait_ready(self) -> None:
        assert self._child is not None
        if self.target == "bmv2":
            self._child.wait_ready(self._listener.answers)
            self._confine(self._child)
        else:
            self._child.wait_ready()
        self._ready = True

    def wait(self) -> str:
        """Waits for the switch to die, and returns the cause."""
        assert self._child is not None
        return self._child.wait()

    def stop(self) -> None:
        self._ready = False
        if self._child:
            self._child.stop()

    def _relay(self, line: str) -> None:
        # BMv2 narrates its start and every P4Runtime session; only its last words matter.
        if self._ready and self.target != "bmv2":
            print(f"switch: {line}", file=sys.stderr)

    def _confine(self, child: Child) -> None:
        # Thrift starts just after gRPC, and --help lists it even if this target was built without it.
        deadline = time.monotonic() + _THRIFT_SECONDS
        while self._may_have_thrift and child.running and time.monotonic() < deadline:
            if confine_to_loopback(child.process.pid):
                return
            time.sleep(0.01)

    def _common_arguments(self) -> list[str]:
        ports = [word for port, device in self.options.devices.items() for word in ("-i", f"{port}@{device}")]
        if pcap := self.options.pcap:
            try:
                pcap.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise SetupError(f"cannot make the folder {pcap} for --pcap: {error.strerror}") from None
        return [*ports, "--device-id", "0", *(("--pcap", str(pcap)) if pcap else ())]

    def _server_arguments(self) -> list[str]:
        arguments = ["--grpc-server-addr", self.address, "--cpu-port", str(CPU_PORT)]
        if tls := protection(Endpoint.parse(self.address), self.options.tls, "the switch"):
            arguments += ["--grpc-server-ssl", "--grpc-server-with-client-auth"]
            for flag, path in (("cacert", tls.ca), ("cert", tls.cert), ("key", tls.key)):
                arguments += [f"--grpc-server-{flag}", str(path)]
        return arguments

    def _bmv2_command(self) -> list[str]:
        if self.options.clock_file:
            raise SetupError("BMv2 keeps its own clock; --clock-file needs --target embedded")
        usage = subprocess.run([BMV2, "--help"], capture_output=True, text=True, check=False).stdout
        self._may_have_thrift = "--thrift-port" in usage
        # The default port, 9090, would stop a second switch from starting.
        thrift = ["--thrift-port", str(Listener("0.0.0.0", 0).claim().port)] if self._may_have_thrift else []
        return [BMV2, "--no-p4", *self._common_arguments(), *thrift, "--", *self._server_arguments()]

    def _engine_command(self) -> list[str]:
        command = [sys.executable, "-P", "-m", "p4pf.engine"]
        command += self._common_arguments() + self._server_arguments()
        if self.options.clock_file:
            command += ["--clock-file", str(self.options.clock_file)]
        if self.options.seed is not None:
            command += ["--seed", str(self.options.seed)]
        return command
