"""A session's phases, when the switch's answers are late, lost or out of order."""

import secrets
from ipaddress import ip_address

import pytest
from index_support import SECRET, placed
from replay_support import NET
from scapy.layers.inet import IP, UDP
from scapy.layers.inet6 import IPv6

from p4pf.compiler.evaluator.flow import Flow, Leg
from p4pf.compiler.network_file import parse_network
from p4pf.controller.rulesets.files import Startup
from p4pf.controller.state.session import Phase, Session
from p4pf.controller.switch.polls import PipelineSettings
from p4pf.controller.wire import Answer
from p4pf.p4src.generated.layout import NO_SLOT, Flag, Op, Policy, Poll, Record, SessionFlag, Status, Timeout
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


def expire_unswept(rig):
    """The clock stands still, so no sweep falls due."""
    rig.do(lambda: rig.firewall.switch.commands.send(Op.TIMEOUTS))


def started(rig, port):
    session = session_to(port)
    rig.do(lambda: rig.firewall.states.lifecycle.start(session, lambda *_: None))
    return session


def test_a_late_answer_to_a_kill_does_not_bring_the_session_back(rig):
    states, session = rig.firewall.states, started(rig, 80)

    def kill_and_hear_of_it_early():
        states.lifecycle.end(session)
        states.store.forget(session)  # as a later reading would

    rig.do(kill_and_hear_of_it_early)
    assert (states.store.sessions(), rig.session_of(session.forward.before)) == ([], None)


def test_a_slot_that_is_given_out_again_ends_the_session_that_was_thought_to_be_there(rig):
    store, stale = rig.firewall.states.store, session_to(80)
    stale.slot = 1
    store.hold(stale)
    assert len(send(rig, 53)) == 1
    [session] = store.sessions()
    assert (session.slot, session.record.flags) == (1, SessionFlag.BY_CONTROLLER)
    assert set(store.by_key) == set(session.keys)


def test_the_controller_hears_of_the_end_of_its_own_sessions_and_keeps_no_others(rig):
    store, ours = rig.firewall.states.store, started(rig, 80)
    assert send(rig, 81)
    rig.advance(10**9)
    assert store.sessions() == [ours]
    rig.advance(100 * 10**9)
    assert (store.sessions(), store.by_key, rig.firewall.switch.polls.status.states) == ([], {}, 0)


def test_steps_wait_in_order_and_an_ended_session_gives_everything_back(rig, caplog):
    states, session, done = rig.firewall.states, session_to(80), []
    session.claims = (lambda: done.append("claim"),)

    def start_and_end():
        states.lifecycle.start(session, lambda status, _: done.append((status, session.phase)))
        done.append(session.phase)
        states.lifecycle.end(session, lambda: done.append("ended"))
        states.lifecycle.after(session, lambda: 1 / 0)
        states.lifecycle.after(session, lambda: done.append(session.phase))

    rig.do(start_and_end)
    assert done == [Phase.STARTING, (Status.DONE, Phase.LIVE), Phase.ENDING, "claim", "ended"]
    assert "ZeroDivisionError" in caplog.text
    assert states.store.by_key == states.store.pages == {}

    new = session_to(81)
    rig.do(lambda: states.lifecycle.start(new, lambda *_: None))
    assert new.slot == session.slot
    assert new.record.generation != session.record.generation


def test_a_refusal_brings_the_session_that_has_the_key(rig):
    states, ours, statuses = rig.firewall.states, session_to(80), []
    assert send(rig, 80)
    assert not states.store.sessions()
    rig.do(lambda: states.lifecycle.start(ours, lambda *answer: statuses.append(answer)))
    [(status, theirs)] = statuses
    assert (status, theirs.keys, theirs.slot) == (Status.CONFLICT, ours.keys, 1)
    assert not states.store.sessions()


def test_an_expired_session_gives_way_to_a_plain_flow_with_its_replies(rig):
    assert send(rig, 53)
    [translated] = rig.firewall.states.store.sessions()
    after = translated.forward.after
    packet = bytes(IP(src=str(ip_address(after.src)), dst="203.0.113.7") / UDP(sport=after.sport, dport=53))
    assert not rig.arrive(LAN, 4, packet).sent
    expire_unswept(rig)
    assert rig.session_of(translated.forward.before)
    assert rig.arrive(LAN, 4, packet).sent
    assert not rig.session_of(translated.forward.before)


def test_a_refusal_is_not_believed_if_the_repeat_may_have_succeeded(rig, monkeypatch):
    states, commands, statuses = rig.firewall.states, rig.firewall.switch.commands, []
    real_send = commands.send

    def refused_and_then_carried_out(*arguments, then, **options):
        monkeypatch.setattr(commands, "send", real_send)
        first = real_send(*arguments, **options).get_loop().create_future()
        first.set_result(Answer(Status.LIMIT, 0, NO_SLOT, 0, b"", repeated=True))
        first.add_done_callback(lambda done: then(done.result()))
        return first

    monkeypatch.setattr(commands, "send", refused_and_then_carried_out)
    rig.do(lambda: states.lifecycle.start(session_to(80), lambda status, _: statuses.append(status)))
    rig.advance(10**9)
    assert statuses == [Status.DONE]
    assert len(states.store.sessions()) == rig.firewall.switch.polls.status.states == 1


def test_readings_that_a_lost_message_held_back_harm_no_newer_session(rig, monkeypatch):
    states, link, lost = rig.firewall.states, rig.firewall.switch.link, []
    first, second = started(rig, 80), started(rig, 81)
    deliver = link.send
    monkeypatch.setattr(link, "send", lambda payload: deliver(payload) if lost else lost.append(payload))
    rig.do(lambda: rig.firewall.switch.commands.send(Op.PAGE, then=states.store.absorb_page))
    rig.do(lambda: states.lifecycle.end(second))
    new = session_to(81)
    rig.do(lambda: states.lifecycle.start(new, lambda *_: None))
    assert new.slot == second.slot
    rig.do(lambda: deliver(lost[0]))
    assert states.store.sessions() == [first, new]
    assert states.store.by_key == {key: each for each in (first, new) for key in each.keys}


def test_a_takeover_by_the_other_end_leaves_a_shared_bucket_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(secrets, "randbits", lambda bits: SECRET)
    lan, wan = (parse_network(NET).interface(name) for name in ("lan", "wan"))
    ends = Flow(6, 17, int(ip_address("2001:db8:1::2")), 0, int(ip_address("2001:db8:ff::7")), 0)
    flow = placed(placed(ends, 5, 1).reverse(), 5, 2).reverse()
    (tmp_path / "pf.conf").write_text("pass\n")
    (tmp_path / "net.toml").write_text(NET)

    def passes(interface, flow):
        ip = IPv6(src=str(ip_address(flow.src)), dst=str(ip_address(flow.dst)))
        return bool(rig.arrive(interface, 6, bytes(ip / UDP(sport=flow.sport, dport=flow.dport))).sent)

    with Rig(Startup(tmp_path / "pf.conf", tmp_path / "net.toml"), 1, None) as rig:
        rig.advance(0)
        assert passes(lan, flow)
        expire_unswept(rig)
        assert passes(wan, flow.reverse())
        session = rig.session_of(flow)
        assert (session.forward.before, session.slot) == (flow.reverse(), 1)
        rig.do(lambda: rig.firewall.switch.commands.send(Op.KILL, 1, session.record.generation))
        assert not rig.session_of(flow) and not rig.session_of(flow.reverse())
        assert passes(lan, flow)
        rig.advance(10**8)
        assert rig.firewall.switch.polls.status.inserts == 6


def test_a_limit_below_the_reserve_can_be_sent():
    assert Poll.unpack(PipelineSettings(500, urgent_reserve=1000).as_poll(0, 1).pack()).ordinary_limit == 0
