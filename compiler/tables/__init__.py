"""From a configuration to P4 table entries, and from one set of entries to the next."""

from p4pf.compiler.tables.image import Image, compile_image
from p4pf.compiler.tables.layout import TABLES
from p4pf.compiler.tables.plans import Ahead, Plan, plan_change, plan_takeover

__all__ = ["TABLES", "Ahead", "Image", "Plan", "compile_image", "plan_change", "plan_takeover"]
