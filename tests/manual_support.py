"""Runs the examples of a page of the manual."""

import os
import re
import subprocess
import sys
from pathlib import Path

BLOCK = re.compile(r"^```(\w+) ?(\S*)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def shell(script, folder):
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    command = ["bash", "-ec", f'sudo() {{ "$@"; }}\n{script}']
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, "timeout": 600}
    result = subprocess.run(
        command, cwd=folder, env={**os.environ, "PATH": path}, stdin=subprocess.DEVNULL, **options
    )
    assert result.returncode == 0, result.stdout
    return result.stdout


def play(transcript, folder):
    """`$ ` lines are commands, and `mininet> ` lines their input. Others must be in the output, in order."""
    script, expected = [], []
    for line in transcript.splitlines():
        prompt, _, text = line.partition(" ")
        if prompt == "$":
            script.append([text])
        elif prompt == "mininet>":
            script[-1].append(text)
        else:
            expected.append(".*".join(re.escape(part.strip()) for part in line.split("...")))
    commands = (
        f"{first} <<'END'\n" + "\n".join([*rest, "END"]) if rest else first for first, *rest in script
    )
    output = shell("\n".join(commands), folder)
    lines = iter(output.splitlines())
    for pattern in expected:
        assert any(re.search(pattern, line) for line in lines), f"{pattern!r} is not in:\n{output}"
    return len(expected)


def follow(page, folder):
    return follow_text(page.read_text(), folder)


def follow_text(markdown, folder):
    checked = 0
    for kind, name, text in BLOCK.findall(markdown):
        if name:
            (folder / name).write_text(text)
        elif kind == "console":
            checked += play(text, folder)
    return checked
