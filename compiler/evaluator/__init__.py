"""What rules mean: the live configuration, and pf's walk over it for one packet in one direction."""

from p4pf.compiler.evaluator.address_sets import AddressSet
from p4pf.compiler.evaluator.anchors import Anchor
from p4pf.compiler.evaluator.configuration import Configuration, LiveTable
from p4pf.compiler.evaluator.hooks import FirstChoice, Hooks, pool_members, redirect_port
from p4pf.compiler.evaluator.packet import Descriptor, Logged, Outcome
from p4pf.compiler.evaluator.registry import DEFAULT_RULE, Registry, RuleList, RuleRef
from p4pf.compiler.evaluator.walk import evaluate, scrub

__all__ = [
    "DEFAULT_RULE",
    "AddressSet",
    "Anchor",
    "Configuration",
    "Descriptor",
    "FirstChoice",
    "Hooks",
    "LiveTable",
    "Logged",
    "Outcome",
    "Registry",
    "RuleList",
    "RuleRef",
    "evaluate",
    "pool_members",
    "redirect_port",
    "scrub",
]
