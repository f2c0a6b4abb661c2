"""Anchor names and paths."""

from p4pf.compiler import limits
from p4pf.compiler.rules import AnchorCall
from p4pf.compiler.syntax.cursor import Cursor

_LONGEST_NAME = 63


def call(src: Cursor) -> AnchorCall:
    """Read a name, and resolve it from the anchor being filled."""
    name = src.name("an anchor name")
    if not name:
        raise src.error("an anchor name cannot be empty")
    base = src.context.scope.path
    path = base.split("/") if base and not name.startswith("/") else []
    steps = name.removeprefix("/").split("/")
    wildcard = steps[-1] == "*"
    for step in steps[:-1] if wildcard else steps:
        if step == "..":
            if not path:
                raise src.error("the anchor's path leads above the main rule set")
            path.pop()
        elif not step or step == "*":
            raise src.error("an anchor's path cannot have an empty part, and `*` can only end it")
        elif step.startswith("_"):
            raise src.error("anchor names that start with `_` are kept for unnamed anchors")
        else:
            path.append(src.short(step, "an anchor name", _LONGEST_NAME))
    if not path and not wildcard:
        raise src.error("the main rule set is not an anchor")
    if len(path) > limits.ANCHOR_DEPTH:
        raise src.error(f"anchors nest more than {limits.ANCHOR_DEPTH} deep")
    return AnchorCall("/".join(path), wildcard, name=name)
