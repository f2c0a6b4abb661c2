"""The eBPF object of a program: the one that we ship, or one from clang. `make kernel` runs this module."""

import hashlib
import json
import lzma
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

from finsy.proto import p4i
from google.protobuf import text_format

from p4pf.engine import build
from p4pf.engine.errors import EngineError
from p4pf.engine.kernel.backend import Kernel
from p4pf.engine.planes import elastic_sizes, stretched
from p4pf.engine.translate.layout import Layout, allow_deep_expressions
from p4pf.engine.translate.program import translate
from p4pf.p4src import generated

_HERE = Path(__file__).parent
_GENERATED = Path(generated.__file__).parent
STOCK, STAMP = _GENERATED / "p4pf.bpf.o.xz", _GENERATED / "p4pf.bpf.json"
PROGRAM = _GENERATED / "p4pf.optimized.json"
_SHARED_HEADERS = ("externs.h", "pass.h", "v1model.h", "words.h")
_HEADERS = [*sorted(_HERE.glob("ebpf/*.h")), *(build.RUNTIME / name for name in _SHARED_HEADERS)]
_FLAGS = "-target bpf -mcpu=v3 -O2 -g -std=gnu11 -ffreestanding -fno-strict-aliasing -Wall -Wextra -c"
_OLDEST_CLANG = 19  # clang 14 overflows eBPF's stack


def _code_digest() -> bytes:
    code = (*sorted(_HERE.glob("*.py")), *sorted(_GENERATED.parent.glob("optimizer/*.py")), *_HEADERS)
    return hashlib.sha256(b"".join([build.TRANSLATOR.encode(), *map(Path.read_bytes, code)])).digest()


# Two processes agree on the layout of a program's maps if they have the same digest.
CODE_DIGEST = _code_digest()
# Read now, so that they suit the code that runs even if an upgrade replaces the files.
_STAMPED, _PACKED = json.loads(STAMP.read_text()), STOCK.read_bytes()


def clang() -> str:
    for name in ("clang", *(f"clang-{version}" for version in range(_OLDEST_CLANG, _OLDEST_CLANG + 10))):
        version = re.match(r"\d+", build.ask(name, "-dumpversion")) if shutil.which(name) else None
        if version and int(version[0]) >= _OLDEST_CLANG:
            return name
    raise EngineError(
        f"the kernel switch needs clang {_OLDEST_CLANG} or later for any program but p4pf's own: "
        f"apt-get install clang-{_OLDEST_CLANG}, or start the switch with --target embedded"
    )


def _stock_p4info() -> p4i.P4Info:
    text = (_GENERATED / "p4pf.p4info.txtpb").read_text()
    return text_format.Parse(text, p4i.P4Info(), allow_unknown_field=True)


def _digest(program: bytes, p4info: p4i.P4Info) -> str:
    sizes = "".join(f"\0{name}={size}" for name, size in sorted(elastic_sizes(p4info).items()))
    return hashlib.sha256(program + sizes.encode()).hexdigest()


def is_stock(program: bytes, p4info: p4i.P4Info) -> bool:
    return bool(_digest(program, p4info) == _STAMPED["program_sha256"])


def stock() -> bytes:
    return lzma.decompress(_PACKED)


def compiled(layout: Layout) -> Path:
    """The verifier needs the types that `-g` records. The paths that come with them are made relative."""
    if _code_digest() != CODE_DIGEST:
        raise EngineError("p4pf has been upgraded since the switch started: restart it")
    folders = {"ebpf": _HERE / "ebpf", "runtime": build.RUNTIME}
    command = [clang(), *_FLAGS.split(), "-fdebug-compilation-dir=."]
    for name, folder in folders.items():
        command += [f"-I{folder}", f"-fdebug-prefix-map={folder}={name}"]
    command += ["-idirafter", f"/usr/include/{sysconfig.get_config_var('MULTIARCH')}"]
    backend = Kernel(layout)
    return build.cached(
        command, CODE_DIGEST.hex() + json.dumps(layout.program), lambda: translate(layout, backend)
    )


def stamp(program: bytes) -> dict[str, str]:
    """Of what the object is made."""
    allow_deep_expressions()
    layout = stretched(program, p4info := _stock_p4info())
    source = [translate(layout, Kernel(layout)).encode(), _FLAGS.encode(), *map(Path.read_bytes, _HEADERS)]
    return {
        "program_sha256": _digest(program, p4info),
        "source_sha256": hashlib.sha256(b"\0".join(source)).hexdigest(),
    }


def main() -> int:
    program = PROGRAM.read_bytes()
    made_of = stamp(program)
    try:
        strip = build.ask(clang(), "-print-prog-name=llvm-objcopy")
        if not shutil.which(strip):
            raise EngineError(f"llvm-objcopy is not installed: apt-get install llvm-{_OLDEST_CLANG}")
        command = [strip, "--strip-debug", str(compiled(stretched(program, _stock_p4info()))), "-"]
    except EngineError as error:
        print(error, file=sys.stderr)
        return 1
    STOCK.write_bytes(lzma.compress(subprocess.check_output(command)))
    STAMP.write_text(json.dumps(made_of, indent=2) + "\n")
    return 0


if __name__ == "__main__":
    sys.exit(main())
