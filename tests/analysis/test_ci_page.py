"""The script in docs/analysis.md, run as it is printed."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from analysis_support import NET_FILE

PAGE = Path(__file__).parents[2] / "docs" / "analysis.md"
RULES = "block\npass in on lan\npass out\npass in on wan proto tcp {} to port 2222\n"


def test_it_stops_a_change_unless_that_is_intended(tmp_path):
    script = re.search(r"```sh\n(#!.*?)```", PAGE.read_text(), re.DOTALL)[1]
    shutil.copy(NET_FILE, tmp_path)
    (tmp_path / "pf.conf").write_text(RULES.format("from 192.0.2.0/24"))
    for command in ("init -q", "add ."):
        subprocess.run(["git", *command.split()], cwd=tmp_path, check=True)
    base = subprocess.check_output(["git", "write-tree"], cwd=tmp_path, text=True).strip()
    (tmp_path / "pf.conf").write_text(RULES.format(""))
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    for intended, status in (("no", 1), ("yes", 0)):
        environment = os.environ | {"PATH": path, "CHANGE_INTENDED": intended}
        done = subprocess.run(
            ["sh", "-c", script, "check-pf", base],
            cwd=tmp_path,
            env=environment,
            capture_output=True,
            text=True,
        )
        assert done.returncode == status, done.stdout + done.stderr
        assert "to 10.0.0.2 port 2222" in done.stdout
