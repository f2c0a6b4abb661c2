"""The live rules, anchors and tables: changing them atomically, and remembering them across restarts."""

from p4pf.controller.rulesets.files import Startup
from p4pf.controller.rulesets.startup import check

__all__ = ["Startup", "check"]
