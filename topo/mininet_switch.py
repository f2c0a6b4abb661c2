"""A p4pf firewall as a Mininet switch, for people who build their own topologies."""

import subprocess
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from os import PathLike
from pathlib import Path
from typing import Any

from p4pf.common.errors import SetupError
from p4pf.common.namespaces import network_of
from p4pf.common.serving import socket_folder
from p4pf.topo.child import Child, p4pf_command, pfctl_command
from p4pf.topo.links import make_silent
from p4pf.topo.mininet_api import Switch

AnyPath = str | PathLike[str]


def inside(node: Any) -> AbstractContextManager[None]:
    """Moves this thread to the network namespace of a Mininet node."""
    return network_of(f"/proc/{node.pid}/ns/net")


class P4pfSwitch(Switch):  # type: ignore[misc]
    """Runs `p4pf run` on the switch's links. Mininet's port numbers are the `port`s of net.toml.

    `flags` are more arguments for `p4pf run`, and `on_line` is called with each line that it prints.
    """

    def __init__(
        self,
        name: str,
        *,
        rules: AnyPath,
        net: AnyPath,
        target: str = "auto",
        socket: AnyPath | None = None,
        pcap: AnyPath | None = None,
        pipeline: AnyPath | None = None,
        flags: Sequence[str] = (),
        on_line: Callable[[str], None] | None = None,
        **params: Any,
    ) -> None:
        super().__init__(name, **{"dpid": "1", **params})
        self.firewall: Child | None = None
        self._folder = socket_folder()
        self.socket = Path(socket or Path(self._folder.name, "control.sock"))
        self._on_line = on_line
        options: dict[str, AnyPath | None] = {
            "-f": rules,
            "--net": net,
            "--target": target,
            "--socket": self.socket,
            "--journal": Path(self._folder.name, "journal"),
            "--pcap": pcap,
            "--pipeline": pipeline,
        }
        self.arguments = [str(word) for option in options.items() if option[1] for word in option]
        self.arguments += flags

    def start(self, controllers: object = None) -> None:
        """Returns once the rules are in force. Raises SetupError with what `p4pf run` printed."""
        ports = {port: intf for port, intf in self.intfs.items() if intf.link}
        devices = [f"--interface={port}@{intf.name}" for port, intf in ports.items()]
        with inside(self):
            for intf in ports.values():
                make_silent(intf.name)
            command = p4pf_command("run", *self.arguments, *devices)
            self.firewall = Child("the firewall", command, on_line=self._on_line)
        try:
            self.firewall.wait_ready()
        except SetupError as error:
            # Whoever listens to the output has seen the cause already.
            cause = "the firewall did not start" if self._on_line else self.firewall.output or str(error)
            raise SetupError(cause.removeprefix(SetupError.prefix)) from None

    def stop(self, deleteIntfs: bool = True) -> None:
        if self.firewall:
            self.firewall.stop()
        super().stop(deleteIntfs)

    def terminate(self) -> None:
        self.stop(deleteIntfs=False)
        self._folder.cleanup()
        super().terminate()

    def pfctl_command(self, *arguments: AnyPath) -> list[str]:
        """The command line of `p4pfctl`, aimed at this firewall."""
        return [*pfctl_command(self.socket), *map(str, arguments)]

    def pfctl(self, *arguments: AnyPath) -> str:
        """Runs `p4pfctl` and returns its standard output. Raises SetupError if it fails."""
        result = subprocess.run(self.pfctl_command(*arguments), capture_output=True, text=True, check=False)
        if result.returncode != 0:
            raise SetupError(result.stderr.strip())
        return result.stdout
