"""A session's phases, when the switch's answers are late, lost or out of order."""

from ipaddress import ip_address

import pytest
from replay_support import NET
from scapy.layers.inet import IP, UDP

from p4pf.compiler.evaluator.flow import Flow, Leg
from p4pf.compiler.network_file import parse_network
from p4pf.controller.rulesets import Startup
from p4pf.controller.state.record import is_empty
from p4pf.controller.state.session import Phase, Session
from p4pf.controller.wire import Answer
from p4pf.p4src.generated.layout import NO_SLOT, Flag, Op, Policy, Record, SessionFlag, Status, Timeout
from p4pf.replay.rig import Rig

LAN = parse_network(NET).interface("lan")
STATE = Policy(Flag.PASS | Flag.STATE, iface=1).pack()


@pytest.fixture
def rig(tmp_path):
    (tmp_path / "pf.conf").write_text("pass\npass out proto udp from lan:network to port 53 nat-to (wan)\n")
    (tmp_path / "net.toml").write_text(NET)
    with Rig(Startup(tmp_path / "pf.conf", tmp_path / "net.toml"), 1, None) as rig:
        rig.advance(0)
        yield rig


def send(rig, port):
    return rig.arrive(LAN, 4, bytes(IP(src="10.0.0.2", dst="203.0.113.7") / UDP(sport=999, dport=port))).sent


def session_to(port):
    flow = Flow(4, 17, 0x0A000002, 999, 0xCB007107, port)
    return Session(Leg(flow, flow, flow), Record(near=STATE, timeout=Timeout.UDP_FIRST))


def test_a_late_answer_to_a_kill_does_not_bring_the_session_back(rig):
    states, switch = rig.firewall.states, rig.firewall.switch
    assert send(rig, 80)
    rig.advance(10**8)
    [session] = states.store.sessions()
    created = states.store.created.copy()

    def kill_and_hear_of_it_early():
        states.lifecycle.end(session)
        states.store.forget(session)  # as a reading from later in the same bundle would

    rig.do(kill_and_hear_of_it_early)
    assert (states.store.sessions(), states.store.states, states.store.created) == ([], {}, created)
    answers = []
    rig.do(lambda: answers.append(switch.commands.send(Op.READ, session.slot)))
    assert is_empty(answers[0].result().record)


def test_a_slot_that_is_given_out_again_ends_the_session_that_was_thought_to_be_there(rig):
    store, stale = rig.firewall.states.store, session_to(80)
    stale.slot = 1
    store.add(stale)
    assert len(send(rig, 53)) == 1
    [session] = store.sessions()
    assert (session.slot, session.record.flags) == (1, SessionFlag.BY_CONTROLLER)
    assert set(store.by_key) == set(session.keys)


def test_steps_wait_in_order_and_an_ended_session_gives_everything_back(rig, caplog):
    states, session, done = rig.firewall.states, session_to(80), []
    session.claims = (lambda: done.append("claim"),)

    def start_and_end():
        states.lifecycle.start(session, lambda status: done.append((status, session.phase)))
        done.append(session.phase)
        states.lifecycle.end(session, lambda: done.append("ended"))
        states.lifecycle.after(session, lambda: 1 / 0)
        states.lifecycle.after(session, lambda: done.append(session.phase))

    rig.do(start_and_end)
    assert done == [Phase.STARTING, (Status.DONE, Phase.LIVE), Phase.ENDING, "claim", "ended"]
    assert "ZeroDivisionError" in caplog.text
    assert states.store.by_key == states.store.by_slot == {}

    new = session_to(81)
    rig.do(lambda: states.lifecycle.start(new, done.append))
    assert new.slot == session.slot
    assert new.record.generation != session.record.generation


def test_a_refusal_brings_the_session_that_has_the_key(rig):
    states, ours, statuses = rig.firewall.states, session_to(80), []
    assert send(rig, 80)
    assert not states.store.sessions()
    rig.do(lambda: states.lifecycle.start(ours, statuses.append))
    [theirs] = states.store.sessions()
    assert statuses == [Status.CONFLICT]
    assert theirs is not ours
    assert states.store.by_key == dict.fromkeys(ours.keys, theirs)


def test_an_expired_session_gives_way_to_a_plain_flow_with_its_replies(rig):
    states = rig.firewall.states
    assert send(rig, 53)
    [translated] = states.store.sessions()
    after = translated.forward.after
    packet = bytes(IP(src=str(ip_address(after.src)), dst="203.0.113.7") / UDP(sport=after.sport, dport=53))
    assert not rig.arrive(LAN, 4, packet).sent
    states.store.wheel.cancel(translated)  # as if expiry lagged behind
    rig.advance(100 * 10**9)
    assert states.store.holds(translated)
    assert rig.arrive(LAN, 4, packet).sent
    assert not states.store.holds(translated)


def test_a_refusal_is_not_believed_if_the_repeat_may_have_succeeded(rig, monkeypatch):
    states, commands, statuses = rig.firewall.states, rig.firewall.switch.commands, []
    real_send = commands.send

    def refused_and_then_carried_out(*arguments, **options):
        monkeypatch.setattr(commands, "send", real_send)
        first = real_send(*arguments, **options).get_loop().create_future()
        first.set_result(Answer(Status.LIMIT, 0, NO_SLOT, 0, 0, repeated=True))
        return first

    monkeypatch.setattr(commands, "send", refused_and_then_carried_out)
    rig.do(lambda: states.lifecycle.start(session_to(80), statuses.append))
    rig.advance(10**9)
    assert statuses == [Status.DONE]
    assert len(states.store.by_slot) == rig.firewall.switch.polls.status.states == 1
