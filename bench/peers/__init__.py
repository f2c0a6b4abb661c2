"""The small P4 programs that p4pf is compared with on BMv2, compiled in generated/."""

import hashlib
from pathlib import Path

SOURCES = Path(__file__).parent
GENERATED = SOURCES / "generated"
PROGRAMS = ("bare", "ternary")


def source_digest() -> str:
    return hashlib.sha256(b"\0".join(path.read_bytes() for path in sorted(SOURCES.glob("*.p4")))).hexdigest()
