"""What the controller knows of the cache may lag behind the switch, or reach it out of order."""

import pytest
from replay_support import NET
from scapy.layers.inet import IP, UDP

from p4pf.compiler.evaluator.flow import Flow, Leg
from p4pf.compiler.network_file import parse_network
from p4pf.compiler.policy import Flag, Policy
from p4pf.controller.rulesets import Startup
from p4pf.controller.state.record import Record
from p4pf.controller.state.session import Session
from p4pf.controller.wire import Op
from p4pf.replay.rig import Rig

LAN = parse_network(NET).interface("lan")


@pytest.fixture
def rig(tmp_path):
    (tmp_path / "pf.conf").write_text("pass\npass out proto udp to port 53 nat-to (wan)\n")
    (tmp_path / "net.toml").write_text(NET)
    with Rig(Startup(tmp_path / "pf.conf", tmp_path / "net.toml"), 1, None) as rig:
        rig.advance(0)
        yield rig


def send(rig, port):
    return rig.arrive(LAN, 4, bytes(IP(src="10.0.0.2", dst="203.0.113.7") / UDP(sport=999, dport=port))).sent


def test_a_late_answer_to_a_kill_does_not_bring_the_session_back(rig):
    states, switch = rig.firewall.states, rig.firewall.switch
    assert send(rig, 80)
    rig.advance(10**8)
    [session] = states.store.by_slot.values()
    created = states.store.created.copy()

    def kill_and_hear_of_it_early():
        states.installer.remove(session)
        states.store.forget(session)  # as a reading from later in the same bundle would

    rig.do(kill_and_hear_of_it_early)
    assert (states.store.by_slot, states.store.states, states.store.created) == ({}, {}, created)
    answers = []
    rig.do(lambda: answers.append(switch.commands.send(Op.READ, session.slot)))
    assert Record.parse(answers[0].result().body).empty


def test_a_session_that_has_left_another_slot_does_not_block_its_tuple(rig):
    flow = Flow(4, 17, 0x0A000002, 999, 0xCB007107, 53)
    near, far = (Policy(Flag.PASS | Flag.STATE, iface=iface).pack() for iface in (1, 2))
    rig.firewall.states.store.add(
        Session(Leg(flow, flow, flow), Record(generation=3, near=near, far=far), slot=5)
    )
    assert len(send(rig, 53)) == 1
    assert [each.managed for each in rig.firewall.states.store.by_slot.values()] == [True]
