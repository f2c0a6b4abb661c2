"""What a modified program may hold, and the built-in one does not."""

import json

import pytest
from engine_support import CPU, assign, field, number, operation, program, sampler

from p4pf.engine import Switch
from p4pf.p4src.generate import optimized
from p4pf.p4src.optimizer.program import UnsupportedError


def tree_of(statements):
    text, p4info = program([("a", 8)], statements)
    sections = ("register_arrays", "field_lists", "calculations", "checksums", "header_stacks")
    return json.loads(text) | {section: [] for section in sections}, p4info


def test_a_lookahead_that_nothing_reads_can_still_fail():
    tree, p4info = tree_of([assign(field("h", "a"), field("standard_metadata", "parser_error"))])
    tree["header_types"].append({"name": "scalars_t", "id": 2, "fields": [["unread", 16]]})
    tree["headers"].append({"name": "scalars", "id": 2, "header_type": "scalars_t", "metadata": True})
    ahead = {"op": "set", "parameters": [field("scalars", "unread"), {"type": "lookahead", "value": [0, 16]}]}
    tree["parsers"][0]["parse_states"][0]["parser_ops"].append(ahead)
    with Switch() as switch:
        switch.load(optimized(json.dumps(tree)).encode(), p4info)
        assert switch.inject(1, b"abc") == [(CPU, b"\0bc")]
        assert switch.inject(1, b"ab") == [(CPU, b"\1b")]


def test_loops_are_refused():
    with pytest.raises(UnsupportedError, match="loops"):
        optimized(sampler("loops")[0].decode())


def test_a_variable_index_into_a_stack_is_refused():
    element = operation("dereference_header_stack", {"type": "header_stack", "value": "s"}, field("h", "a"))
    tree, _ = tree_of([assign(operation("access_field", element, 0), number(1))])
    with pytest.raises(UnsupportedError, match="variable index"):
        optimized(json.dumps(tree))
