"""A small network, and short ways to load text against it."""

import os
from dataclasses import replace
from pathlib import Path

import pytest

from p4pf.compiler.addresses import Family
from p4pf.compiler.diagnostics import ConfigError
from p4pf.compiler.inputs import Inputs
from p4pf.compiler.load import load_ruleset
from p4pf.compiler.network_file import parse_network
from p4pf.compiler.printing import format_rule
from p4pf.compiler.rules import Action
from p4pf.compiler.support import unsupported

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


def _meaning(rule):
    """Without what can have no effect: the other family's ICMP code, and the options of `no scrub`."""
    if rule.block_return and rule.family:
        unused = {"icmp6_code" if rule.family is Family.INET else "icmp_code": 0}
        return replace(rule, block_return=replace(rule.block_return, **unused))
    return replace(rule, scrub=None) if rule.action is Action.NO_SCRUB else rule


def assert_loads_back(ruleset, network=NETWORK, **options):
    """Each rule that the firewall takes is printed as a line that means just that rule."""
    refused = {each.position for each in unsupported(ruleset, network) if not each.warning}
    for part in ruleset.walk():
        for rule in part.all_rules():
            if rule.position in refused or (rule.anchor and rule.anchor.inline):
                continue
            line = format_rule(rule, ruleset.dialect)
            try:
                again = load(line, network, dialect=ruleset.read_as, anchor=part.path, **options)
            except ConfigError as error:
                pytest.fail(f"a printed rule does not load: {error}")
            assert list(map(_meaning, again.all_rules())) == [_meaning(rule)], line
