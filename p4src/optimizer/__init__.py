"""Rewrites p4c's JSON so that BMv2, which interprets it operator by operator, has less to do.

The P4 tables, actions and externs that a controller sees stay as they are, and so does every result.
"""

from p4pf.p4src.optimizer import flow, places, stores, words
from p4pf.p4src.optimizer.expressions import Json
from p4pf.p4src.optimizer.program import Program

# Each round feeds the next: a folded constant decides a branch, and that joins two blocks.
_ROUNDS = 4


def optimize(tree: Json) -> Json:
    """Return a faster equivalent of a v1model program. `tree` is used up."""
    program = Program(tree)
    places.clear_variables(program)
    flow.join_blocks(program.egress)
    flow.join_blocks(program.ingress)
    words.pack_words(program)
    for _ in range(_ROUNDS):
        stores.remove_stores(program)
        flow.propagate(program.ingress)
        flow.merge_branches(program.ingress)
        flow.join_blocks(program.ingress)
    stores.remove_stores(program)
    return places.assign_places(program)
