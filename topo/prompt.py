"""Mininet's prompt, with a `p4pfctl` command."""

import os
import shlex
import subprocess
import sys

from p4pf.topo.lab import Lab
from p4pf.topo.mininet_api import CLI, setLogLevel


class _Prompt(CLI):  # type: ignore[misc]
    def run(self) -> None:
        if sys.stdin.isatty():
            super().run()
            return
        for line in sys.stdin:
            if self.onecmd(self.precmd(line)):
                return

    def do_p4pfctl(self, line: str) -> None:
        """Control the firewall. Usage: p4pfctl -s states"""
        try:
            arguments = shlex.split(line)
        except ValueError as error:
            print(f"p4pfctl: {error}", file=sys.stderr)
            return
        subprocess.run(self.mn.switches[0].pfctl_command(*arguments), stdin=self.stdin, check=False)


def interact(lab: Lab) -> None:
    """Takes commands from the terminal, or one a line from standard input, until `exit` or the end."""
    setLogLevel("output")
    if sys.stdin.isatty():
        _Prompt(lab.mininet)
        return
    # Mininet feeds its input to the running command, which would swallow the rest of a script.
    reader, writer = os.pipe()
    with open(reader) as idle, open(writer, "w"):
        _Prompt(lab.mininet, stdin=idle)
