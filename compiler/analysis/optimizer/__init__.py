"""Shortening a rule set. It edits the text, so macros, comments and interface names stay as written."""

from p4pf.compiler.analysis.optimizer.driver import Optimized, optimize
from p4pf.compiler.analysis.optimizer.workload import read_counters

__all__ = ["Optimized", "optimize", "read_counters"]
