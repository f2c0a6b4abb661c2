"""The kernel switch: runs the translated program as eBPF at tc."""
