"""Translates p4c's BMv2 JSON to C."""
