"""Compiles the generator, the relay and the stopwatch."""

import os
import subprocess
from pathlib import Path

from p4pf.common.errors import SetupError
from p4pf.engine import EngineError
from p4pf.engine.build import WERROR_VARIABLE, compiler

_SOURCES = Path(__file__).parent / "native"


def build(name: str, folder: Path, library: bool = False) -> Path:
    program = folder / (f"{name}.so" if library else name)
    if program.exists():
        return program
    flags = ["-std=gnu11", "-D_GNU_SOURCE", "-O2", "-pthread", "-Wall", "-Wextra"]
    flags += ["-shared", "-fPIC"] * library
    if os.environ.get(WERROR_VARIABLE, "0") not in ("", "0"):
        flags.append("-Werror")
    try:
        command = [*compiler(), *flags, "-o", str(program), str(_SOURCES / f"{name}.c"), "-ldl"]
    except EngineError:
        raise SetupError(
            "the traffic generator needs a C compiler: install gcc or clang, or set CC"
        ) from None
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise SetupError(f"cannot compile the {name}: {result.stderr.strip()}")
    return program
