"""Requests to the attached program. It serves each on the caller's core, before the call returns."""

import contextlib
import socket
import threading

from p4pf.common.errors import SetupError
from p4pf.engine.errors import EngineError
from p4pf.engine.kernel import abi
from p4pf.engine.kernel.hooks import Hooks
from p4pf.engine.kernel.program import Program

_RING = bytes(14)
_MARK = 1 << 28  # MARK_BELL
_TRIES = 20
_PIECE = 8192  # bytes that are copied while packets wait: whole cells, and more than any default action


class Bell:
    """A frame on the loop, because some kernels can preempt a test run while it holds the lock."""

    def __init__(self, hooks: Hooks) -> None:
        self._hooks = hooks
        self._socket = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0)
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_MARK, _MARK)
        self.turn = threading.Lock()  # for one request, or for a change of program

    def close(self) -> None:
        self._socket.close()

    def frame(self, port: int, frame: bytes) -> None:
        """Runs a frame through the pipeline, if there is one. Whatever comes out is then in the ring."""
        with self.turn:
            if program := self._hooks.program:
                self._ask(program, abi.Request.FRAME, port, len(frame), frame)

    def copy(self, program: Program, request: abi.Request, address: int, data: bytes) -> bytes:
        """To or from shared memory, between two packets. Returns what both sides then hold."""
        with self.turn:
            if program is self._hooks.program:
                self._ask(program, request, address // 8, len(data) // 8, data)
                return program.mailbox[abi.FRAME : abi.FRAME + len(data)]
            place = slice(abi.MEMORY + address, abi.MEMORY + address + len(data))
            if request is abi.Request.STORE:
                program.memory[place] = data
            return program.memory[place]

    def _ask(self, program: Program, request: abi.Request, port: int, length: int, data: bytes) -> None:
        context = program.contexts[0]
        program.mailbox[abi.FRAME : abi.FRAME + len(data)] = data
        context.port, context.length, context.request = port, length, request
        for _ in range(_TRIES):
            with contextlib.suppress(OSError):
                self._socket.sendto(_RING, (self._hooks.loop, 0))
            if not context.request:
                return
            # The lock was not to be had, or someone has changed the loop.
            with contextlib.suppress(OSError, SetupError):
                self._hooks.mend(thoroughly=True)
        context.request = abi.Request.NONE
        raise EngineError("the program in the kernel does not answer")


class SharedMemory:
    """Each piece is copied between two packets. Addresses are in bytes."""

    def __init__(self, program: Program, bell: Bell) -> None:
        self._program = program
        self._bell = bell

    def load(self, address: int, size: int) -> bytes:
        return self._copy(abi.Request.LOAD, address, bytes(size))

    def store(self, address: int, data: bytes) -> None:
        self._copy(abi.Request.STORE, address, data)

    def outwait(self) -> None:
        """Returns when no packet uses what it looked up before the call, as it does only under the lock."""
        if self._program.shared.lock:
            self.store(0, b"")

    def _copy(self, request: abi.Request, address: int, data: bytes) -> bytes:
        return b"".join(
            self._bell.copy(self._program, request, address + start, data[start : start + _PIECE])
            for start in range(0, len(data) or 1, _PIECE)
        )
