"""The daemon that drives a switch over P4Runtime, and p4pfctl."""
