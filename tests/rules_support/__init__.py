"""Shared by the unit tests and the PTF tests of the rule compiler."""

import os
from pathlib import Path

from p4pf.compiler.entries import Block
from p4pf.compiler.evaluator import Configuration
from p4pf.compiler.inputs import Inputs
from p4pf.compiler.load import load_ruleset
from p4pf.compiler.network_file import parse_network

NET = (Path(__file__).parents[2] / "ptf-tests" / "harness" / "net.toml").read_text()
NETWORK = parse_network(NET)
CORPUS = Path(os.environ["P4PF_CORPUS"]) if os.environ.get("P4PF_CORPUS") else None
NO_CORPUS = "set P4PF_CORPUS to the folder of outside test data"
FULL = bool(os.environ.get("P4PF_FULL"))


def parse(text, anchor="", network=NETWORK, root=None):
    return load_ruleset(text, network, anchor=anchor, inputs=Inputs(root, lambda name: []))


def configure(text, network=NETWORK, root=None, **anchors):
    """Anchors are named as keywords, with `__` for a slash."""
    configuration = Configuration(network).load(parse(text, network=network, root=root))
    for path, rules in anchors.items():
        configuration = configuration.load(parse(rules, path.replace("__", "/"), network))
    return configuration


def one_by_one(updates):
    return [
        (change, one)
        for change, each in updates
        for one in (each.entries() if isinstance(each, Block) else [each])
    ]
