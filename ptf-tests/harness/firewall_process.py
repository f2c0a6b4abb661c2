"""A running firewall with a veth on each port, and PTF's data plane on the far ends."""

import asyncio
import itertools
import json
import socket
import struct
from pathlib import Path

import ptf
from ptf.dataplane import DataPlane

from harness.options import OPTIONS
from p4pf.cli.pfctl.main import run as run_pfctl
from p4pf.common.serving import socket_folder
from p4pf.common.tools import run_tool
from p4pf.compiler.network_file import parse_network
from p4pf.controller.switch.datapath import Datapath
from p4pf.controller.switch.grpc_link import GrpcLink
from p4pf.controller.switch.variants import load_pipeline
from p4pf.topo import bmv2_flags
from p4pf.topo.child import Child, p4pf_command
from p4pf.topo.links import add_veth, disable_offloads

_SO_RCVBUFFORCE = 33
_numbers = itertools.count()


class _DataPlane(DataPlane):
    def start(self):
        # A shared firewall outlives its tests, and must not keep ptf from exiting.
        self.daemon = True
        super().start()


class Firewall:
    """`p4pf run`, or with `separate`, `p4pf switch` and `p4pf run --connect`."""

    def __init__(self, target, net, flags=(), clock=False, separate=False):
        self.target, self.flags, self.separate = target, flags, separate
        self.network = parse_network(net)
        self._folder = socket_folder()
        self.directory = Path(self._folder.name)
        self.socket = self.directory / "control.sock"
        self._rules = self.rules_file = self.directory / "pf.conf"
        self.net_file = self.directory / "net.toml"
        self.net_file.write_text(net)
        self.address = f"unix:{self.directory}/switch.sock"
        self.controller = self.switch = None
        self._children = []
        self._clock_file = self.directory / "clock" if clock else None
        self._microseconds = 0
        if clock:
            self._clock_file.touch()
            self.advance(1)
        self._wire(next(_numbers))

    def _wire(self, number):
        self.dataplane = _DataPlane({**ptf.config, "qlen": 1 << 20, "socket_recv_size": 1 << 14})
        self.devices = {port: f"sw{number}p{port}" for port in self.network.ports}
        for port, device in self.devices.items():
            add_veth(device, f"ptf{number}p{port}", self.network.ports[port].mtu)
            # PTF's sockets must get wire frames.
            disable_offloads(device)
            if not (interface := self.network.ports[port]).mac_is_set:
                run_tool("ip", "link", "set", device, "address", interface.mac.hex(":"))
            self.dataplane.port_add(f"ptf{number}p{port}", 0, port)
            self.dataplane.ports[0, port].socket.setsockopt(socket.SOL_SOCKET, _SO_RCVBUFFORCE, 1 << 25)

    def start(self, rules):
        """`rules` is text, or a Path."""
        self.file_of(rules)
        if self.separate:
            self.start_switch()
        self.start_controller()

    def file_of(self, rules):
        """A user's own file is read where it is, so that errors name it and it finds the files beside it."""
        if isinstance(rules, Path):
            self._rules = rules
        else:
            self._rules = self.rules_file
            self.rules_file.write_text(rules)
        return self._rules

    def start_switch(self):
        self.switch = self._spawn("the switch", "switch", "--net", self.net_file, *self._switch_flags())

    def start_controller(self, *flags):
        files = ["-f", self._rules, "--net", self.net_file, "--journal", self.directory / "journal"]
        switch = ["--connect", self.address] if self.separate else self._switch_flags()
        files += ["--pipeline", OPTIONS.pipeline] if OPTIONS.pipeline else []
        arguments = ["run", *files, "--socket", self.socket, *switch, *self.flags, *flags]
        self.controller = self._spawn("the controller", *arguments)

    def kill_controller(self):
        self.controller.kill()

    def kill_switch(self):
        self.switch.kill()

    def _switch_flags(self):
        flags = [
            "--target",
            self.target,
            "--listen",
            self.address,
            *bmv2_flags.as_argument(OPTIONS.bmv2_flags),
        ]
        flags += [f"--interface={port}@{device}" for port, device in self.devices.items()]
        return flags + (["--clock-file", self._clock_file] if self._clock_file else [])

    def _spawn(self, name, *arguments):
        child = Child(name, p4pf_command(*map(str, arguments)), environment={"P4PF_DEBUG": "1"})
        self._children.append(child)
        child.wait_ready()
        return child

    @property
    def running(self):
        return self.controller.running and (not self.separate or self.switch.running)

    def advance(self, seconds):
        """Moves the engine's clock, which otherwise stands still."""
        self._microseconds += round(seconds * 1e6)
        with self._clock_file.open("r+b") as file:
            file.write(struct.pack("<Q", self._microseconds))

    def pfctl(self, *arguments, stdin=""):
        """Returns p4pfctl's exit status, output and error output."""
        return run_pfctl(["--socket", str(self.socket), *map(str, arguments)], stdin=stdin)

    def directly(self, work):
        """Awaits `work(datapath)` on a connection of its own, while no controller runs."""

        async def connected():
            link = GrpcLink(self.address, load_pipeline(OPTIONS.pipeline))
            await link.connect(20, lambda: None)
            if not await link.find_pipeline():
                await link.set_pipeline()
            switch = Datapath(link)
            running = asyncio.create_task(switch.run())
            result = await work(switch)
            running.cancel()
            await link.close()
            return result

        return asyncio.run(connected())

    def info(self):
        status, out, err = self.pfctl("-s", "info", "--json")
        assert status == 0, err
        return json.loads(out)

    def log(self):
        return "\n".join(f"--- {child.name}\n{child.output}" for child in self._children)

    def stop(self):
        for child in reversed(self._children):
            child.stop()
        self.dataplane.kill()
        for device in self.devices.values():
            run_tool("ip", "link", "delete", device)
        self._folder.cleanup()
