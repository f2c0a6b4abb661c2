"""Queues, as Linux's qdiscs on a switch's devices."""
