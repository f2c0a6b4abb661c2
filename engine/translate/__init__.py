"""Translates p4c's BMv2 JSON to C, which compiles for this machine or as eBPF."""
