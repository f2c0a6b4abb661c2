"""The script and the policy in docs/analysis.md, run as they are printed."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from analysis_support import NET_FILE

PAGE = (Path(__file__).parents[2] / "docs" / "analysis.md").read_text()
RULES = """\
block
match out on wan from lan:network nat-to (wan)
pass in on lan
pass out
pass in on wan inet proto tcp to (wan) port 80 rdr-to 10.0.2.80 port 8080
"""


@pytest.mark.slow
def test_it_stops_a_change_unless_that_is_intended_and_within_the_policy(tmp_path):
    script = re.search(r"```sh\n(#!.*?)```", PAGE, re.DOTALL)[1]
    shutil.copy(NET_FILE, tmp_path)
    (tmp_path / "policy").write_text(re.search(r"```text policy\n(.*?)```", PAGE, re.DOTALL)[1])
    (tmp_path / "pf.conf").write_text(RULES)
    for command in ("init -q", "add ."):
        subprocess.run(["git", *command.split()], cwd=tmp_path, check=True)
    base = subprocess.check_output(["git", "write-tree"], cwd=tmp_path, text=True).strip()
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    refutation = re.search(r"```\n(policy:3: .*?)```", PAGE, re.DOTALL)[1]
    for link, intended, status, shown in (
        ("dmz", "no", 1, "to 203.0.113.7 port 22"),
        ("dmz", "yes", 0, "5 proved"),
        ("wan", "yes", 1, refutation),
    ):
        (tmp_path / "pf.conf").write_text(f"{RULES}pass in on {link} proto tcp to port 22\n")
        done = subprocess.run(
            ["sh", "-c", script, "check-pf", base],
            cwd=tmp_path,
            env=os.environ | {"PATH": path, "CHANGE_INTENDED": intended},
            capture_output=True,
            text=True,
        )
        assert done.returncode == status, done.stdout + done.stderr
        assert shown in done.stdout.replace(" --root .", "")
