"""Bounds on what one load may hold. Each is checked before the work that it bounds is done."""

FILE_BYTES = 256 << 20
"""One file, and all the files of a load together, counted each time they are read.

It has room for TABLE_ENTRIES of the longest IPv6 prefixes, with comments, beside RULES long rules.
"""
FILES = 1000
LINES = 5_000_000
STATEMENTS = 500_000
STATEMENT_WORDS = 1_000_000
MACRO_BYTES = 1 << 20
"""One macro's value. Values hold no macros, so there is no depth to bound."""
EXPANDED_BYTES = 32 << 20
"""All uses of macros together."""
MACRO_USES = 1_000_000
LIST_DEPTH = 32
INCLUDE_DEPTH = 16
ANCHOR_DEPTH = 64
RULES = 120_000
"""Combinations that the lists of all rules expand to. There are ids for twice as many."""
POOL_ADDRESSES = 1_000_000
"""The addresses of each rule's pools, summed over the expanded rules."""
NAMED_ADDRESSES = 1_000_000
"""The addresses that interface and host names stand for, summed over their uses."""
TABLE_ENTRIES = 2_000_000
QUEUES = 2000
ERRORS = 100
"""As many warnings are kept."""
