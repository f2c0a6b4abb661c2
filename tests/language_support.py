"""A small network, and short ways to load text against it."""

import os
from pathlib import Path

import pytest

from p4pf.compiler.diagnostics import ConfigError
from p4pf.compiler.inputs import Inputs
from p4pf.compiler.load import load_ruleset
from p4pf.compiler.network_file import parse_network

NET_TOML = """
[interfaces.lan]
port = 1
addresses = ["10.0.0.1/24", "10.0.1.1/24", "2001:db8:1::1/64"]
groups = ["inside"]

[interfaces.dc0]
port = 2
mtu = 1400
addresses = ["198.51.100.1/24"]

[interfaces.vlan10]
parent = "lan"
vlan = 10
addresses = ["10.0.10.1/24"]

[routes]
"0.0.0.0/0" = "198.51.100.254"

[neighbors]
"198.51.100.254" = "02:00:00:00:02:fe"

[hosts.client]
on = "lan"
addresses = ["10.0.0.2/24"]
"""
NETWORK = parse_network(NET_TOML)


def load(source, network=NETWORK, root=None, **options):
    options.setdefault("inputs", Inputs(root, lambda name: []))
    return load_ruleset(source, network, **options)


def listing(source, **options):
    lines = []
    load(source, listing=lines, **options)
    return lines


def errors(source, **options):
    with pytest.raises(ConfigError) as caught:
        load(source, **options)
    return caught.value.diagnostics


def corpus(part):
    if not os.environ.get("P4PF_CORPUS"):
        pytest.skip("P4PF_CORPUS does not name the outside test data", allow_module_level=True)
    return Path(os.environ["P4PF_CORPUS"]) / part
