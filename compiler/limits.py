"""Bounds on what one load may hold. Each is checked before the work that it bounds is done."""

FILE_BYTES = 32 << 20
"""One file, and all the files of a load together, counted each time they are read."""
FILES = 1000
LINES = 2_000_000
STATEMENTS = 200_000
STATEMENT_WORDS = 1_000_000
MACRO_BYTES = 1 << 20
"""One macro's value. Values hold no macros, so there is no depth to bound."""
EXPANDED_BYTES = 8 << 20
"""All uses of macros together."""
MACRO_USES = 500_000
LIST_DEPTH = 32
INCLUDE_DEPTH = 16
ANCHOR_DEPTH = 64
RULES = 100_000
"""Combinations that the lists of all rules expand to."""
POOL_ADDRESSES = 1_000_000
"""The addresses of each rule's pools, summed over the expanded rules."""
NAMED_ADDRESSES = 1_000_000
"""The addresses that interface and host names stand for, summed over their uses."""
TABLE_ENTRIES = 1_000_000
QUEUES = 2000
ERRORS = 100
"""As many warnings are kept."""
