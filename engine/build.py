"""Compiles C to shared libraries or eBPF objects, cached by content."""

import functools
import hashlib
import os
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

from p4pf.common import cache
from p4pf.engine.errors import EngineError

RUNTIME = Path(__file__).parent / "runtime"
# Read now, so that it is the code that runs even if an upgrade replaces the files.
TRANSLATOR = "".join(
    path.read_text()
    for path in (*sorted(RUNTIME.parent.glob("translate/*.py")), RUNTIME.parent / "memory.py")
)
SANITIZE_VARIABLE = "P4PF_ENGINE_SANITIZE"
WERROR_VARIABLE = "P4PF_ENGINE_WERROR"
_CACHE_FORMAT = 1
_KEPT_LIBRARIES = 200
_FLAGS = (
    "-std=gnu11",
    "-D_GNU_SOURCE",
    "-Wall",
    "-Wextra",
    "-shared",
    "-fPIC",
    "-fvisibility=hidden",
    "-pthread",
)
OPTIMIZATION = "-O2"
_SANITIZE_FLAGS = ("-O1", "-g1", "-DSANITIZE", "-fsanitize=address,undefined", "-fno-sanitize-recover=all")


def sanitizing() -> bool:
    return os.environ.get(SANITIZE_VARIABLE, "0") not in ("", "0")


def compiler() -> list[str]:
    named = shlex.split(os.environ.get("CC", ""))
    for command in [named] if named else [["cc"], ["gcc"], ["clang"]]:
        if shutil.which(command[0]):
            return command
    wanted = f"CC names {named[0]}, which is not on PATH" if named else "install gcc or clang, or set CC"
    raise EngineError(f"the embedded engine needs a C compiler: {wanted}")


def sanitizer_library() -> str:
    """What Python must have preloaded before it can load sanitized code."""
    path = ask(*compiler(), "-print-file-name=libasan.so")
    if not os.path.isabs(path):
        raise EngineError("the C compiler has no AddressSanitizer: install gcc's libasan")
    return path


def runtime_library() -> Path:
    return _build("".join(f'#include "{path.name}"\n' for path in sorted(RUNTIME.glob("*.c"))))


def program_library(source: str, translate: Callable[[], str] | None = None, *, fast: bool = True) -> Path:
    """`source` is C, or else the JSON that `translate` turns into C if the library is not in the cache.

    Code that need not be `fast` compiles several times sooner.
    """
    return _build(TRANSLATOR + source, translate, fast) if translate else _build(source)


@functools.cache
def ask(*command: str) -> str:
    try:
        return subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip()
    except OSError as error:
        raise EngineError(f"cannot run the C compiler {command[0]}: {error.strerror}") from None


def _cache_directory() -> Path:
    if directory := cache.private_folder(f"engine-v{_CACHE_FORMAT}"):
        return directory
    raise EngineError("the embedded engine has no private folder to compile in: set XDG_CACHE_HOME")


def _build(source: str, translate: Callable[[], str] | None = None, fast: bool = True) -> Path:
    flags = _SANITIZE_FLAGS if sanitizing() else [OPTIMIZATION if fast else "-O0"]
    return cached([*compiler(), *_FLAGS, *flags, f"-I{RUNTIME}"], source, translate)


def cached(command: list[str], source: str, translate: Callable[[], str] | None = None) -> Path:
    """What the compiler makes of `source`, or of what `translate` gives for it."""
    # A newer compiler's new warning must not stop a user's switch, so only the tests make warnings fatal.
    command = [*command, *(["-Werror"] if os.environ.get(WERROR_VARIABLE) else [])]
    flags = [word for word in command if not word.startswith("-I")]
    digest = hashlib.sha256(repr((flags, ask(command[0], "--version"), os.uname().machine, source)).encode())
    for path in sorted(RUNTIME.glob("*.[ch]")):
        digest.update(path.read_bytes())
    library = _cache_directory() / f"{digest.hexdigest()[:32]}.so"
    try:
        cache.fill(
            library, lambda: _compile(command, translate() if translate else source, library), _KEPT_LIBRARIES
        )
    except OSError as error:
        raise EngineError(f"cannot compile in {library.parent}: {error.strerror}") from None
    return library


def _compile(command: list[str], source: str, library: Path) -> None:
    with tempfile.TemporaryDirectory(dir=library.parent) as scratch:
        built = Path(scratch, library.name)
        arguments = [*command, "-o", str(built), "-x", "c", "-"]
        environment = {name: value for name, value in os.environ.items() if name != "LD_PRELOAD"}
        result = subprocess.run(arguments, input=source, capture_output=True, text=True, env=environment)
        if result.returncode or not built.exists():
            lines = result.stderr.splitlines() or [f"exit status {result.returncode}"]
            cause = next((line for line in lines if "error" in line), lines[-1])
            raise EngineError(f"the C compiler failed: {cause}")
        with built.open("rb") as file:
            os.fsync(file.fileno())
        built.replace(library)
