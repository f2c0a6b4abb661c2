"""Throwaway users, seen only in the mount namespace of a running example."""

import os
import stat
import sys
import tempfile
from pathlib import Path

from examples.stage import EXAMPLES, SCRATCH
from p4pf.common.tools import run_tool

_FIRST_UID = 61000


def add_users(*names: str) -> None:
    users = "".join(
        f"{name}:*:{uid}:{uid}::/:/bin/sh\n" for uid, name in enumerate(("sshd", *names), _FIRST_UID)
    )
    (SCRATCH / "passwd").write_text(f"root:*:0:0::/:/bin/sh\n{users}")
    run_tool("mount", "--bind", str(SCRATCH / "passwd"), "/etc/passwd")
    _show_installation()


def _show_installation() -> None:
    """The users must be able to run p4pf, even where Python or the clone lies in someone's closed home.

    Such a folder is covered with an open one that holds those parts and nothing else.
    """
    parts = {Path(each).resolve() for each in (sys.base_prefix, sys.prefix, tempfile.gettempdir())}
    parts |= {each for each in EXAMPLES.parent.iterdir() if each.is_dir()}
    closed = {up for part in parts for up in part.parents if not up.stat().st_mode & stat.S_IXOTH}
    hidden = sorted(part for part in parts if closed.intersection(part.parents))
    asides = {part: Path(tempfile.mkdtemp(dir=SCRATCH)) for part in hidden}
    for part, aside in asides.items():
        run_tool("mount", "--rbind", str(part), str(aside))
    for folder in closed:
        if not closed.intersection(folder.parents):
            run_tool("mount", "-t", "tmpfs", "-o", "mode=755", "tmpfs", str(folder))
    for part, aside in asides.items():
        os.makedirs(part, exist_ok=True)
        run_tool("mount", "--rbind", str(aside), str(part))
