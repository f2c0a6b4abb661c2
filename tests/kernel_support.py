"""Plays to the kernel switch, over veths, what the engine was given. It also runs in a virtual machine."""

import contextlib
import json
import os
import socket
import struct
import sys
from pathlib import Path

from finsy.proto import p4r

from p4pf.engine.kernel import objects
from p4pf.engine.kernel.plane import KernelPlane
from p4pf.engine.p4runtime import batches
from p4pf.engine.p4runtime.device import Device
from p4pf.topo.links import add_veth

CPU = 255
_SOL_PACKET, _AUXDATA, _IGNORE_OUTGOING, _ALL, _TAGGED = 263, 8, 23, 3, 1 << 4


class Wired(KernelPlane):
    """A switch in this process, with sockets on its ports. A veth delivers before `send` returns."""

    def __init__(self, ports, seed):
        self.wires, self.punts = {}, []
        for port in ports:
            add_veth(f"port{port}", f"far{port}", 9000)
            wire = self.wires[port] = socket.socket(socket.AF_PACKET, socket.SOCK_RAW | socket.SOCK_NONBLOCK)
            for option in (_AUXDATA, _IGNORE_OUTGOING):
                wire.setsockopt(_SOL_PACKET, option, 1)
            wire.bind((f"far{port}", _ALL))
        super().__init__(CPU, {port: f"port{port}" for port in ports}, seed=seed)

    def deliver(self, port, frame, *more):
        self.punts.append((port, frame)) if port == CPU else super().deliver(port, frame, *more)

    def arrive(self, port, frame):
        """What comes out, by port."""
        self.packet_out(frame) if port == CPU else self.wires[port].send(frame)
        self.ring.empty()
        sent, self.punts = self.punts, []
        for number, wire in self.wires.items():
            with contextlib.suppress(BlockingIOError):
                while True:
                    frame, ((_, _, extra),), *_ = wire.recvmsg(1 << 16, 64)
                    status, tag, kind = struct.unpack("=I12xHH", extra)
                    tag = struct.pack("!HH", kind, tag) if status & _TAGGED else b""
                    sent.append((number, frame[:12] + tag + frame[12:]))
        return sent

    def stop(self):
        super().stop()
        for wire in self.wires.values():
            wire.close()


def by_port(frames):
    return [[port, frame.hex()] for port, frame in sorted(frames, key=lambda each: each[0])]


def play(recording, program=objects.PROGRAM):
    """Returns how many frames came out, all of them as from the engine. Call it in a private network."""
    switch, count = Wired(recording["ports"], recording["seed"]), 0
    with contextlib.ExitStack() as stack:
        stack.callback(switch.stop)
        device = Device(0, switch)
        config = p4r.ForwardingPipelineConfig.FromString(bytes.fromhex(recording["config"]))
        config.p4_device_config = program.read_bytes()
        device.load(config)
        shared = switch.hooks.program.shared
        shared.clock_is_set = True
        for number, (step, given, expected) in enumerate(recording["steps"]):
            if step == "clock":
                shared.clock = given
            elif step == "write":
                device.pipeline.write(batches.parse(bytes.fromhex(given))[1])
            elif step == "read":
                found = device.pipeline.read(p4r.Entity.FromString(bytes.fromhex(given)))
                assert [each.SerializeToString().hex() for each in found] == expected, f"step {number}"
            else:
                found = by_port(switch.arrive(given[0], bytes.fromhex(given[1])))
                assert found == expected, f"step {number}: {given} gave {found}, not {expected}"
                count += len(found)
    return count


if __name__ == "__main__":
    print(f"Linux {os.uname().release} passed {play(json.loads(Path(sys.argv[1]).read_text()))} frames")
