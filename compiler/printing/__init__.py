"""Rules as text, in the form that pfctl prints."""

from p4pf.compiler.printing.addresses import format_address, format_table_entry
from p4pf.compiler.printing.rules import format_rule, format_rules

__all__ = ["format_address", "format_rule", "format_rules", "format_table_entry"]
