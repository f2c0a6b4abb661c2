"""Bounds on what one load may hold. Each is checked before the work that it bounds is done."""

FILE_BYTES = 32 << 20
STATEMENT_WORDS = 1_000_000
MACRO_BYTES = 4 << 20
MACRO_DEPTH = 16
LIST_DEPTH = 32
INCLUDE_DEPTH = 16
ANCHOR_DEPTH = 64
FILES = 1000
RULES = 100_000
TABLE_ENTRIES = 1_000_000
ERRORS = 100
