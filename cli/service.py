"""Install systemd units for this installation of p4pf, and enable them. It starts nothing.

    sudo p4pf service                      guard this machine with /etc/pf.conf, from before its network is up
    sudo p4pf service --net /etc/net.toml  a switch and a controller on the devices of a net.toml

`systemctl reload p4pf` then loads the rules again.
"""

import argparse
import os
import re
import sysconfig
from pathlib import Path

from p4pf.common.errors import SetupError
from p4pf.common.tools import run_tool
from p4pf.compiler.network_file import load_network
from p4pf.controller.rulesets.files import Startup, read_rules

_TEMPLATES = Path(__file__).with_name("units")
_GUARD = {"p4pf.service": "p4pf.service"}
_APART = {"p4pf.service": "p4pf-controller.service", "p4pf-switch.service": "p4pf-switch.service"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("-f", "--file", default="/etc/pf.conf", metavar="PF.CONF", help="the rule set (default %(default)s)")
    add("--net", metavar="NET.TOML", help="interfaces and routes (default: guard this machine)")
    add("--root", type=Path, default=Path("/"), metavar="DIR", help="install into this tree, as for an image")


def run(args: argparse.Namespace) -> int:
    files = {"RULES": args.file} | ({"NET": args.net} if args.net else {})
    paths = {name: os.path.abspath(path) for name, path in files.items()}
    for path in paths.values():
        if not (args.root / path.lstrip("/")).is_file():
            raise SetupError(f"there is no file {path}; write it first, or name another")
    words = {name: _word(path) for name, path in paths.items()}
    scripts = sysconfig.get_path("scripts")
    words |= {name: _word(f"{scripts}/{name.lower()}", is_program=True) for name in ("P4PF", "P4PFCTL")}
    network = load_network(args.root / paths["NET"].lstrip("/")) if args.net else None
    words["HOST"] = (
        f"ExecStartPre={words['P4PF']} host up --net {words['NET']}\n" if network and network.has_host else ""
    )
    if args.root == Path("/"):
        # A unit whose rules do not load would leave the next boot unfiltered.
        startup = Startup(Path(args.file), args.net and Path(args.net))
        net = startup.written_net()
        read_rules(startup, net, net.text)
    units, folder = _APART if args.net else _GUARD, args.root / "etc/systemd/system"
    if not args.net and (folder / "p4pf-switch.service").exists():
        raise SetupError(f"{folder}/p4pf-switch.service is for a net.toml; disable and delete it first")
    folder.mkdir(parents=True, exist_ok=True)
    for name, template in units.items():
        (folder / name).write_text(
            re.sub(r"@(\w+)@", lambda key: words[key[1]], (_TEMPLATES / template).read_text())
        )
        print(f"wrote {folder / name}")
    run_tool("systemctl", *([] if args.root == Path("/") else [f"--root={args.root}"]), "enable", *units)
    print("enabled; `systemctl start p4pf` starts it now")
    return 0


def _word(path: str, is_program: bool = False) -> str:
    """As one word of a unit's command line (systemd.service(5)). Variables are expanded only in arguments."""
    escaped = re.sub(r'[\x00-\x1f"\\]', lambda odd: f"\\x{ord(odd[0]):02x}", path).replace("%", "%%")
    return '"' + (escaped if is_program else escaped.replace("$", "$$")) + '"'
