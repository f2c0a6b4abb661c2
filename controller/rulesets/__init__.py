"""The live rules, anchors and tables: changing them atomically, and remembering them across a crash."""

from p4pf.controller.rulesets.manager import RuleManager
from p4pf.controller.rulesets.startup import Startup, check

__all__ = ["RuleManager", "Startup", "check"]
