"""Benchmarks against the kernel's firewalls and bare switches, and the SyFi sizing model."""
