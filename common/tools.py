"""Runs the system's network tools."""

import os
import shutil
import subprocess

from p4pf.common.errors import SetupError

_PACKAGES = {"ip": "iproute2", "nft": "nftables", "mnexec": "mininet", "ifconfig": "net-tools"}
_PACKAGES |= {"tc": "iproute2", "bridge": "iproute2", "systemctl": "systemd"}


def find_tool(name: str) -> str:
    # An ordinary user's PATH lacks sbin on Debian, and `su` keeps that PATH.
    if path := shutil.which(name, path=f"{os.environ.get('PATH', os.defpath)}:/usr/sbin:/sbin"):
        return path
    package = _PACKAGES.get(name, name)
    raise SetupError(f"`{name}` is not installed: apt-get install --no-install-recommends {package}")


def run_tool(name: str, *arguments: str, stdin: str = "") -> str:
    """Runs a program in this thread's network namespace, and returns its output."""
    result = subprocess.run(
        [find_tool(name), *arguments],
        input=stdin,
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
    if result.returncode != 0:
        cause = result.stderr.strip().partition("\n")[0]
        raise SetupError(f"`{name} {' '.join(arguments)}` failed: {cause}")
    return result.stdout
