"""The switch ends a state just when the listing says that it will."""

import pytest
from gateway_support import CLIENTS, REMOTE

from p4pf.compiler.evaluator.flow import Flow
from p4pf.compiler.inputs import Inputs
from p4pf.controller.rulesets.parts import PartialSource

OWN = "pass in keep state (udp.first 20)\n"


@pytest.mark.parametrize(
    ("rules", "flows", "seconds"),
    [
        ("pass", 3, [60, 60]),
        ("set timeout { adaptive.start 6, adaptive.end 14 }\npass", 3, [60, 60]),
        ("set timeout { adaptive.start 6, adaptive.end 14 }\npass", 5, [30, 30]),
        ("set timeout { adaptive.start 6, adaptive.end 14 }\npass", 8, [1, 1]),
        ("set timeout udp.first 0\npass", 1, [1, 1]),
        (OWN + "pass out", 1, [20, 60]),
        (OWN + "pass out no state", 1, [20]),
        ("pass in no state\npass out keep state (udp.first 100)", 1, [100]),
        (OWN + "pass out inet nat-to (wan)", 1, [20, 60]),
        ("pass in keep state (udp.first 100)\npass out inet nat-to (wan)", 1, [60, 60]),
        ("pass in inet nat-to (wan) keep state (udp.first 20)\npass out", 1, [20, 20]),
        ("set timeout { adaptive.start 6, adaptive.end 14 }\n" + OWN + "pass out", 5, [10, 30]),
        ("pass in keep state (adaptive.start 2, adaptive.end 10)\npass out", 4, [45, 60]),
        # pfctl gives a rule with `max` the pair 60% and 120% of that.
        ("pass in keep state (max 10)\npass out", 9, [30, 60]),
    ],
)
def test_a_state_lasts_as_long_as_is_listed(gateway, rules, flows, seconds):
    gateway.load(rules)
    for port in range(flows):
        assert gateway.send(Flow(4, 17, CLIENTS[0], 9, REMOTE, 1 + port))
    assert not gateway.states.store.sessions()
    listed = gateway.listed()
    assert [round(state.expires_in, 2) for state in listed] == seconds * flows
    gateway.let_pass(max(seconds) - 0.01)
    assert len(gateway.records()) == flows
    gateway.let_pass(0.06)
    assert gateway.records() == []


def test_any_number_of_rules_may_have_timeouts_of_their_own(gateway):
    gateway.load(
        "".join(f"pass in proto udp to port {n} keep state (udp.first {n})\n" for n in range(1, 301))
    )
    for port in range(1, 301):
        assert gateway.send(Flow(4, 17, CLIENTS[0], 9, REMOTE, port))
    gateway.load("block")
    gateway.let_pass(280)
    assert len(gateway.records()) == 20
    assert [round(state.expires_in) for state in gateway.listed()] == [*range(1, 21)]


def test_a_load_of_the_options_alone_changes_the_timeouts(gateway):
    gateway.load("pass")
    source = PartialSource("set timeout udp.first 7", None, parts=frozenset({"options"}))
    gateway.wait(gateway.rig.firewall.manager.load(source, Inputs(None)))
    assert gateway.send(Flow(4, 17, CLIENTS[0], 9, REMOTE, 1))
    gateway.let_pass(7.05)
    assert gateway.records() == []
