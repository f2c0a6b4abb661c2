"""One packet's way through the real pipeline, for `p4pf trace --tables`."""
