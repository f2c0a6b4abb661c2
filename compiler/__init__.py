"""From pf.conf text to a rule set, its evaluation, and P4 table entries."""
