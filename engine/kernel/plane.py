"""The kernel switch, as its process sees it."""

import contextlib
import socket
from collections.abc import Mapping

from finsy.proto import p4r

from p4pf.common import bpf
from p4pf.common.errors import SetupError
from p4pf.engine.errors import EngineError
from p4pf.engine.kernel import abi, objects
from p4pf.engine.kernel.backend import fitted
from p4pf.engine.kernel.bell import Bell
from p4pf.engine.kernel.hooks import Hooks
from p4pf.engine.kernel.memory import KernelMemory
from p4pf.engine.kernel.program import Program
from p4pf.engine.kernel.ring import PacketIns, Ring
from p4pf.engine.planes import Plane
from p4pf.engine.translate.layout import Layout

_SNDBUFFORCE, _SEND_BUFFER = 32, 1 << 29  # see SEND_BUFFER in runtime/port.c
_ONWARD = 1 << 27  # MARK_ONWARD


def _sender(mark: int) -> socket.socket:
    """One for each port, so that a slow link holds up no other."""
    sender = socket.socket(socket.AF_PACKET, socket.SOCK_RAW | socket.SOCK_NONBLOCK, 0)
    sender.setsockopt(socket.SOL_SOCKET, socket.SO_MARK, mark)
    sender.setsockopt(socket.SOL_SOCKET, _SNDBUFFORCE, _SEND_BUFFER)
    return sender


class KernelPlane(Plane):
    def __init__(
        self,
        cpu_port: int,
        devices: Mapping[int, str],
        mark: int = 0,
        seed: int | None = None,
        guards: bool = False,
    ) -> None:
        if cause := bpf.obstacle():
            raise EngineError(cause)
        self._cpu_port, self._seed = cpu_port, seed
        self.hooks = Hooks(devices, guards)
        self.bell = Bell(self.hooks)
        self._packet_ins = PacketIns()
        self.ring: Ring | None = None
        self._senders = {port: _sender(mark) for port in (*devices, cpu_port)}
        self._priorities = dict.fromkeys(self._senders.values(), 0)
        self._send_drops = 0
        self._unused: Program | None = None

    def inherit(self) -> tuple[p4r.ForwardingPipelineConfig, Layout, KernelMemory] | None:
        """What a dead switch has left on the same ports. If nothing, it proves that our program loads."""
        if not (
            (number := self.hooks.left_behind()) and (found := Program.inherit(number, self.hooks.leaving()))
        ):
            self._unused = Program.load(objects.stock(), self.hooks.guards)
            self.hooks.rehearse(self._unused)
            return None
        program, config = found
        layout = self.lay_out(config)
        memory = KernelMemory(layout, program, self.bell, lambda: self._install(program))
        memory.inherit()
        return config, layout, memory

    def lay_out(self, config: p4r.ForwardingPipelineConfig) -> Layout:
        return fitted(super().lay_out(config))

    def prepare(self, config: p4r.ForwardingPipelineConfig, layout: Layout) -> KernelMemory:
        unused, self._unused = self._unused, None
        if objects.is_stock(config.p4_device_config, config.p4info):
            program = unused or Program.load(objects.stock(), self.hooks.guards)
        else:
            program = Program.load(objects.compiled(layout).read_bytes(), self.hooks.guards)
        if self._seed is not None:
            program.shared.random = self._seed
        program.remember(config)
        return KernelMemory(layout, program, self.bell, lambda: self._install(program))

    def _install(self, program: Program) -> None:
        program.shared.cpu_port = self._cpu_port
        with self.bell.turn:
            if self.ring:
                self.ring.close()
            self.ring = Ring(program, self.deliver)
            try:
                self.hooks.hold(program)
            except (OSError, SetupError) as error:
                raise EngineError(f"cannot attach the program: {error}") from None

    def deliver(self, port: int, frame: bytes, is_answer: bool, priority: int) -> None:
        if port == self._cpu_port:
            self._packet_ins.put(frame, is_answer)
            return
        try:
            if device := self.hooks.devices.get(port):
                self._sender(port, priority).sendto(frame, (device, 0))
            elif self.hooks.guards:
                mark = socket.SOL_SOCKET, socket.SO_MARK, (_ONWARD | port).to_bytes(4, "little")
                self._sender(self._cpu_port, priority).sendmsg([frame], [mark], 0, (self.hooks.loop, 0))
        except OSError:
            self._send_drops += 1

    def _sender(self, port: int, priority: int) -> socket.socket:
        sender = self._senders[port]
        if self._priorities[sender] != priority:
            sender.setsockopt(socket.SOL_SOCKET, socket.SO_PRIORITY, priority.to_bytes(4, "little"))
            self._priorities[sender] = priority
        return sender

    def ping(self) -> None:
        if program := self.hooks.program:
            self.bell.copy(program, abi.Request.LOAD, 0, b"")

    def packet_out(self, frame: bytes) -> None:
        with contextlib.suppress(EngineError):  # `ping` reports it
            self.bell.frame(self._cpu_port, frame)
        if self.ring:
            self.ring.empty()

    def listen(self, listener: int) -> None:
        self._packet_ins.listen(listener)

    def take(self, listener: int) -> list[bytes]:
        return self._packet_ins.take(listener)

    def attach_ports(self) -> list[str]:
        try:
            return self.hooks.mend()
        except (OSError, SetupError) as error:
            return [str(error)]

    def count(self, name: str) -> int:
        program = self.hooks.program
        return sum(getattr(context, name) for context in program.contexts) if program else 0

    def report(self) -> list[str]:
        packet_ins = self.count("packet_in_drops") + self._packet_ins.drops
        return [
            f"all ports: lock timeouts {self.count('lock_timeouts')}, unfit frames {self.count('unfit')}, "
            f"send drops {self._send_drops}",
            f"port {self._cpu_port} (cpu): packet-in drops {packet_ins}",
        ]

    def stop(self) -> None:
        with self.bell.turn:
            self.hooks.release()
        if self.ring:
            self.ring.close()
        self.bell.close()
        for sender in self._senders.values():
            sender.close()
