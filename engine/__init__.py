"""The embedded switch: runs p4c's BMv2 JSON as compiled C, behind P4Runtime."""

from p4pf.engine.errors import EngineError, WriteError
from p4pf.engine.switch import Switch

__all__ = ["EngineError", "Switch", "WriteError"]
