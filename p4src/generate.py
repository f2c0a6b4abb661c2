"""Make the codecs, run p4c and then the optimizer, and write p4src/generated/. `make p4` calls this."""

from __future__ import annotations

import hashlib
import json
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from p4pf.p4src import controls
from p4pf.p4src.layouts import Layout, LayoutError
from p4pf.p4src.optimizer import optimize

SOURCES = Path(__file__).parent
GENERATED = SOURCES / "generated"
COMPILER = "p4c-bm2-ss"


class CompileError(Exception):
    """p4c is missing, or refused the program."""


def source_digest() -> str:
    digest = hashlib.sha256()
    for path in sorted(SOURCES.rglob("*.p4")):
        digest.update(path.relative_to(SOURCES).as_posix().encode() + b"\0" + path.read_bytes() + b"\0")
    return digest.hexdigest()


def _with_lines(node: dict[str, Any]) -> dict[str, Any]:
    """Of a source position it keeps the file and the line, unless the file is one of p4c's own."""
    place = node.pop("source_info", None)
    if place and not Path(place["filename"]).is_absolute():
        node["source_info"] = {"filename": place["filename"], "line": place["line"]}
    return node


def _without_lines(node: dict[str, Any]) -> dict[str, Any]:
    node.pop("source_info", None)
    return node


def _p4c(folder: Path, *arguments: str, check: bool = True) -> subprocess.CompletedProcess[str]:
    if shutil.which(COMPILER) is None:
        raise CompileError(f"{COMPILER} is not on PATH; see https://github.com/p4lang/p4c#installing-p4c")
    result = subprocess.run(
        [COMPILER, *arguments], cwd=folder, capture_output=True, text=True, errors="replace", check=False
    )
    if check and result.returncode != 0:
        raise CompileError(result.stderr.strip() or f"{COMPILER} ended with status {result.returncode}")
    return result


def _p4c_version() -> str:
    result = _p4c(SOURCES, "--version")
    return result.stdout + result.stderr


def fingerprint(source: Path) -> bytes:
    """All that p4c's output depends on: its version, and the source with everything that it includes."""
    result = _p4c(source.parent, "-E", source.name, check=False)  # its status is 1 even if all went well
    return (_p4c_version() + source.name + result.stdout + result.stderr).encode()


def compile_program(source: Path) -> tuple[str, str]:
    """Return BMv2's JSON and the P4Info text for `source`, with no path of this machine in either."""
    with tempfile.TemporaryDirectory() as folder:
        program, p4info = Path(folder, "out.json"), Path(folder, "out.txtpb")
        # Some codes in layout.p4 are there for the controller alone, and p4c can't see that a
        # table's action sets what is read after a hit, or that a packet is either IPv4 or IPv6.
        quiet = "--Wdisable=unused", "--Wdisable=uninitialized-use", "--Wdisable=invalid-header"
        outputs = "--p4runtime-files", str(p4info), "-o", str(program)
        sys.stderr.write(_p4c(source.parent, *quiet, *outputs, source.name).stderr)
        tree = json.loads(program.read_text(), object_hook=_with_lines)
        tree["program"] = source.name
        controls.add_spans(tree, [source.parent])
        return json.dumps(tree, separators=(",", ":")) + "\n", p4info.read_text()


def optimized(program: str) -> str:
    """It has no source positions, for statements move, merge and vanish. Each still names its control."""
    controls.label(tree := json.loads(program))
    tree = optimize(json.loads(json.dumps(tree), object_hook=_without_lines))
    controls.thin_labels(tree)
    return json.dumps(tree, separators=(",", ":")) + "\n"


def main() -> int:
    try:
        for name, text in Layout(SOURCES).files().items():
            (GENERATED / name).write_text(text)
        digest = source_digest()
        program, p4info = compile_program(SOURCES / "p4pf.p4")
    except (LayoutError, CompileError) as error:
        print(error, file=sys.stderr)
        return 1
    stamp = {"sources_sha256": digest, "p4c": re.findall(r"\d+(?:\.\d+)+", _p4c_version())[0]}
    (GENERATED / "p4pf.json").write_text(program)
    (GENERATED / "p4pf.optimized.json").write_text(optimized(program))
    (GENERATED / "p4pf.p4info.txtpb").write_text(p4info)
    (GENERATED / "stamp.json").write_text(json.dumps(stamp, indent=2) + "\n")
    return 0


if __name__ == "__main__":
    sys.exit(main())
