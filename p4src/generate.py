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


def _without_places(node: object) -> object:
    if isinstance(node, dict):
        return {key: _without_places(value) for key, value in node.items() if key != "source_info"}
    if isinstance(node, list):
        return [_without_places(item) for item in node]
    return node


def compile_program(source: Path) -> tuple[str, str]:
    """Return BMv2's JSON and the P4Info text for `source`, with no path of this machine in either."""
    if shutil.which(COMPILER) is None:
        raise CompileError(f"{COMPILER} is not on PATH; see https://github.com/p4lang/p4c#installing-p4c")
    with tempfile.TemporaryDirectory() as folder:
        program, p4info = Path(folder, "out.json"), Path(folder, "out.txtpb")
        # Some codes in layout.p4 are there for the controller alone, and p4c can't see
        # that a table's action sets what is read after a hit.
        command = [
            COMPILER,
            "--Wdisable=unused",
            "--Wdisable=uninitialized-use",
            "--p4runtime-files",
            str(p4info),
            "-o",
            str(program),
            source.name,
        ]
        result = subprocess.run(command, cwd=source.parent, capture_output=True, text=True, check=False)
        if result.returncode != 0:
            raise CompileError(result.stderr.strip())
        sys.stderr.write(result.stderr)
        tree = json.loads(program.read_text())
        tree["program"] = source.name
        return json.dumps(_without_places(tree), separators=(",", ":")) + "\n", p4info.read_text()


def optimized(program: str) -> str:
    return json.dumps(optimize(json.loads(program)), separators=(",", ":")) + "\n"


def main() -> int:
    try:
        for name, text in Layout(SOURCES).files().items():
            (GENERATED / name).write_text(text)
        digest = source_digest()
        program, p4info = compile_program(SOURCES / "p4pf.p4")
    except (LayoutError, CompileError) as error:
        print(error, file=sys.stderr)
        return 1
    version = subprocess.check_output([COMPILER, "--version"], stderr=subprocess.STDOUT, text=True)
    stamp = {"sources_sha256": digest, "p4c": re.findall(r"\d+(?:\.\d+)+", version)[0]}
    (GENERATED / "p4pf.json").write_text(program)
    (GENERATED / "p4pf.optimized.json").write_text(optimized(program))
    (GENERATED / "p4pf.p4info.txtpb").write_text(p4info)
    (GENERATED / "stamp.json").write_text(json.dumps(stamp, indent=2) + "\n")
    return 0


if __name__ == "__main__":
    sys.exit(main())
