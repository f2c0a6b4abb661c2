"""Run p4c on the peer programs, optimize them as p4pf is, and write generated/. `make p4` calls this."""

import json
import sys

from p4pf.bench.peers import GENERATED, PROGRAMS, SOURCES, source_digest
from p4pf.p4src.generate import CompileError, compile_program, optimized

try:
    for name in PROGRAMS:
        program, p4info = compile_program(SOURCES / f"{name}.p4")
        (GENERATED / f"{name}.json").write_text(optimized(program))
        (GENERATED / f"{name}.p4info.txtpb").write_text(p4info)
except CompileError as error:
    sys.exit(str(error))
(GENERATED / "stamp.json").write_text(json.dumps({"sources_sha256": source_digest()}, indent=2) + "\n")
