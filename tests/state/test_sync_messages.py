"""A standby gets a session's family, table, queues and copies."""

import json

import pytest

from p4pf.compiler.evaluator import Configuration
from p4pf.compiler.evaluator.flow import Flow, Leg, Steer
from p4pf.compiler.network_file import parse_network
from p4pf.controller.failover import messages
from p4pf.controller.state.session import Session
from p4pf.p4src.generated.layout import Flag, Policy, Record

NETWORK = parse_network("[interfaces.lan]\nport = 1")
FOUR, SIX = Flow(4, 1, 1, 50001, 2, 8), Flow(6, 58, 1 << 120, 7, 2 << 120, 128)


@pytest.mark.parametrize(
    "leg", [Leg(SIX, FOUR, FOUR), Leg(FOUR, SIX, SIX), Leg(FOUR, FOUR, FOUR, Steer(2, rtable=7))]
)
def test_a_session_arrives_whole(leg):
    active, standby = Configuration(NETWORK), Configuration(NETWORK)
    standby.registry.queues_id(("other",))
    queues, flags = active.registry.queues_id(("bulk", "ack")), Flag.PASS | Flag.STATE | Flag.DUP
    state = Policy(flags, queues, rule=1, prio=7, ack_prio=5, iface=NETWORK.interface("lan").id)
    held = Session.found(1, Session(leg, Record(near=state.pack())).whole_record())
    copy = messages.rebuild(standby, json.loads(messages.line(messages.describe(active, held, 0))), 1)
    policy = Policy.unpack(copy.record.near)
    assert (copy.forward, policy._replace(queues=queues)) == (leg, state)
    assert standby.registry.queues[policy.queues] == ("bulk", "ack")
