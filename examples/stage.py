"""What the examples share: a lab, real programs, and checks."""

import argparse
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NoReturn

from p4pf.common.errors import SetupError, reported
from p4pf.common.tools import run_tool
from p4pf.controller.control import Client
from p4pf.topo.child import Child
from p4pf.topo.lab import Lab
from p4pf.topo.namespaces import isolated
from p4pf.topo.switch import TARGETS

EXAMPLES = Path(__file__).resolve().parent
FILES = EXAMPLES / "own-host"
PROGRAMS = EXAMPLES.parent / ".venv/programs"
SCRATCH = Path("/run/example")
SOCKET = Path("/run/p4pf/control.sock")
LAPTOP, INSIDE, OUTSIDE = "10.0.0.2", "10.0.0.1", "198.51.100.1"
REMOTE, REMOTE6 = "203.0.113.7", "2001:db8:ff::7"
CURL = ("curl", "-q", "--noproxy", "*", "-sS", "--globoff", "--max-time", "60")
CURL_REFUSED = 7
PATIENCE = 60.0

Result = subprocess.CompletedProcess[str]


def find_program(name: str) -> str | None:
    unpacked = (PROGRAMS / each for each in ("usr/sbin", "usr/bin", "bin"))
    folders = (os.environ.get("PATH", os.defpath), "/usr/sbin", *unpacked)
    return shutil.which(name, path=":".join(map(str, folders)))


def program(name: str) -> str:
    if path := find_program(name):
        return path
    raise SetupError(f"`{name}` is missing; `make setup` unpacks it")


def check(holds: object, claim: str) -> None:
    if not holds:
        raise SetupError(f"the example failed; it is not true that {claim}")
    print(f"   ok: {claim}", flush=True)


def soon(condition: Callable[[], object]) -> bool:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.05)
    return True


def show(prompt: str, output: str = "") -> None:
    print(f"   {prompt}", *(f"      {line}" for line in output.splitlines() if line), sep="\n")


class Stage:
    def __init__(self, lab: Lab) -> None:
        assert lab.firewall.firewall is not None
        self.lab = lab
        self.firewall = Client(lab.firewall.socket)
        self.children = [lab.firewall.firewall]

    def spawn(self, host: str, *command: str | Path) -> Child:
        self.children.append(self.lab.spawn(host, *command))
        return self.children[-1]

    def serve(self, host: str, port: int, *command: str | Path) -> Child:
        """Starts a server, and waits until it listens on a TCP port."""
        server = self.spawn(host, *command)

        def listening() -> bool:
            with self.lab.inside(host):
                return bool(run_tool("ss", "-Hltn", f"sport = {port}"))

        server.wait_ready(listening)
        return server

    def serve_web(self, host: str, port: int) -> Child:
        return self.serve(host, port, sys.executable, EXAMPLES / "web_server.py", str(port))

    def run(self, host: str, tool: Iterable[str], *arguments: str) -> Result:
        """Shows the command without the options in `tool`, which are the same each time."""
        name, *options = tool
        result = self.lab.run(host, program(name), *options, *arguments)
        show(f"{host}$ {name} {' '.join(arguments)}", result.stdout + result.stderr)
        return result

    def load(self, rules: str) -> None:
        show(f"fw# p4pfctl -f {rules}", self.lab.firewall.pfctl("-f", FILES / rules))


Script = Callable[[Stage], Iterable[Callable[[], None]]]


def perform(lab: Lab, script: Script) -> None:
    with lab:
        stage = Stage(lab)
        print(stage.children[0].ready_line)
        try:
            for number, step in enumerate(script(stage), 1):
                print(f"\n{number}. {step.__doc__}", flush=True)
                step()
        except SetupError:
            for child in stage.children:
                show(f"The output of {child.name}:", child.output)
            raise


def _on_own_host(rules: str, script: Script, target: str) -> int:
    # These mounts are private, and end with the example. The daemons' pid files and login records go there.
    for folder in ("/run", "/var/log"):
        run_tool("mount", "-t", "tmpfs", "-o", "mode=755", "tmpfs", folder)
    os.umask(0o022)
    SCRATCH.mkdir()
    if libraries := [*PROGRAMS.glob("usr/lib/*-linux-*"), *PROGRAMS.glob("lib/*-linux-*")]:
        searched = filter(None, (os.environ.get("LD_LIBRARY_PATH"), *libraries))
        os.environ["LD_LIBRARY_PATH"] = ":".join(map(str, searched))
    os.environ["P4PF_SOCKET"] = str(SOCKET)
    flags = ["--auth-dir", str(SCRATCH / "authpf")]
    perform(Lab(FILES / rules, FILES / "net.toml", target=target, socket=SOCKET, flags=flags), script)
    print("\nEvery check passed, and the lab is gone.")
    return 0


def launch(about: str | None, example: Callable[[str], int]) -> NoReturn:
    parser = argparse.ArgumentParser(description=about)
    parser.add_argument("--target", choices=("auto", *TARGETS), default="auto")
    target = parser.parse_args().target
    sys.exit(reported(lambda: isolated(lambda: example(target))))


def main(about: str | None, rules: str, script: Script) -> NoReturn:
    """For an example on the firewall's own host."""
    launch(about, lambda target: _on_own_host(rules, script, target))
