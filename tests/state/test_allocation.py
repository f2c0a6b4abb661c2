"""The switch and the controller both start translated flows, beside a model of what must then be true."""

import os
import random
import subprocess
import sys
from collections import Counter
from functools import partial
from ipaddress import ip_address

import pytest
from gateway_support import CLIENTS, LAN, REMOTE, WAN, datagram
from replay_support import NET
from tiers import seeds

from p4pf.compiler.evaluator.flow import Flow
from p4pf.controller.net.packet import Packet
from p4pf.controller.state.session import leg_of
from p4pf.p4src.generated.layout import CPU_PORT, SWEPT, Op, Policy, SessionFlag

TIMEOUT = 10


def rules(first_port, ports):
    """One pool for both: the controller starts the first client's flows, and the switch the others'."""
    pool = f"nat-to (wan) port {first_port}:{first_port + ports - 1}"
    return f"""set timeout {{ udp.first {TIMEOUT}, udp.single {TIMEOUT}, udp.multiple {TIMEOUT} }}
        block
        pass in on lan
        pass out on wan inet {pool}
        pass out on wan inet from 10.0.0.2 {pool} keep state (max-src-states 1000)
        """


@pytest.mark.parametrize("seed", seeds(6, quick=2))
def test_no_reply_tuple_is_shared_and_no_slot_leaks(gateway, seed):
    draw, rig = random.Random(seed), gateway.rig
    live, seen, happened = {}, {}, Counter()  # what each flow leaves as, and when it last sent
    address, allowed = "198.51.100.1", range(2000, 2040)
    gateway.load(rules(allowed[0], len(allowed)))

    def fresh():
        return Flow(4, 17, draw.choice(CLIENTS), draw.randrange(1, 60), REMOTE, draw.choice((53, 54)))

    def note(flow, out):
        rivals = {each.sport for each in live.values() if each.dport == flow.dport}
        if flow in live:
            assert out == live[flow]
        elif out is None:
            assert rivals >= set(allowed), "dropped while a port was free"
            happened["full"] += 1
            return
        else:
            assert (out.src, out.sport in allowed, out.sport in rivals) == (
                int(ip_address(address)),
                True,
                False,
            )
        live[flow], seen[flow] = out, gateway.now

    def race():
        """The switch gives out a port after the controller has chosen one, and before it hears of that."""
        link, ours, theirs = rig.firewall.switch.link, fresh()._replace(src=CLIENTS[0]), []
        deliver = link.send

        def intrude(payload):
            if payload[0] == Op.WRITE and not theirs:
                theirs.extend(fresh()._replace(src=CLIENTS[1], dport=ours.dport) for _ in range(5))
                for flow in theirs:
                    link.receive(LAN.port, LAN.mac + bytes(6) + b"\x08\0" + datagram(flow))
            deliver(payload)

        link.send = intrude
        sent = {
            Packet.parse(frame).flow
            for port, frame in rig.arrive(LAN, 4, datagram(ours)).sent
            if port != CPU_PORT
        }
        del link.send
        outs = {flow: (found := rig.session_of(flow)) and found.forward.after for flow in (ours, *theirs)}
        assert sent == set(outs.values()) - {None}
        for flow in sorted(outs, key=lambda flow: outs[flow] is None):
            note(flow, outs[flow])
        happened["race"] += bool(theirs)

    for _ in range(1200):
        lot = draw.random()
        if lot < 0.7:
            note(flow := fresh(), gateway.send(flow))
        elif lot < 0.8:
            race()
        elif lot < 0.9 and live:
            flow = draw.choice(list(live))
            assert gateway.send(live[flow].reverse(), WAN) == flow.reverse()
            seen[flow] = gateway.now
        elif lot < 0.96:
            gateway.let_pass(draw.choice((0.25, 0.5, 4)))
            # As in pf, an expired state holds its port until it is purged.
            for first in range(0, rig.firewall.switch.polls.status.last_slot + 1, SWEPT):
                rig.do(partial(rig.firewall.switch.commands.send, Op.SWEEP, first))
            live = {flow: out for flow, out in live.items() if gateway.now - seen[flow] < TIMEOUT}
        elif lot < 0.97:
            client = draw.choice(CLIENTS)
            gateway.wait(gateway.states.kill(lambda _, __, side, client=client: side.before.src == client))
            live = {flow: out for flow, out in live.items() if flow.src != client}
        elif lot < 0.98:
            allowed = range(first := draw.randrange(1990, 2020), first + draw.choice((1, 7, 40, 70)))
            moves = draw.random() < 0.3
            address = f"198.51.100.{3 - int(address[-1])}" if moves else address
            gateway.load(rules(allowed[0], len(allowed)), NET.replace("198.51.100.1/", f"{address}/"))
            live = {} if moves else live
        else:
            records, status = gateway.records(), rig.firewall.switch.polls.status
            assert {leg.before: leg.after for leg in map(leg_of, records)} == live
            assert (len(records), status.states) == (len(live), 2 * len(live))
            ours = {each.generation for each in records if each.flags & SessionFlag.BY_CONTROLLER}
            assert {each.record.generation for each in gateway.states.store.sessions()} == ours
            by_rule = Counter(Policy.unpack(word).rule for each in records for word in (each.near, each.far))
            counts = gateway.wait(gateway.states.rule_states(rig.firewall.rules.config.registry.taken))
            assert {own: each.current for own, each in counts.items() if each.current} == by_rule
            assert status.last_slot <= 2 * 100 + 1, "slots are not used again"
            happened["both"] += 0 < len(ours) < len(records)

    gateway.let_pass(TIMEOUT)
    assert (gateway.records(), gateway.states.store.by_key, len(gateway.states.nodes)) == ([], {}, 0)
    assert all(happened[each] for each in ("full", "race", "both")), happened


def test_a_full_range_is_searched_once_and_a_killed_flows_port_is_found_at_once(gateway):
    gateway.load(rules(2000, 300))
    flows = [Flow(4, 17, CLIENTS[1], port, REMOTE, 53) for port in range(1, 304)]
    ports = [gateway.send(flow).sport for flow in flows[:300]]
    assert sorted(ports) == list(range(2000, 2300))
    link, ops = gateway.rig.firewall.switch.link, Counter()
    deliver = link.send
    link.send = lambda payload: (ops.update(payload[:1]), deliver(payload))
    assert [gateway.send(flow) for flow in flows[300:]] == [None] * 3
    assert ops[Op.PORTS] == 19
    gateway.wait(gateway.states.kill(lambda _, __, side: side.before.sport == 7))
    assert gateway.send(flows[300]).sport == ports[6]


def test_ports_follow_from_siphash_and_a_secret(gateway):
    gateway.load(rules(1, 65535))
    gateway.rig.firewall.switch.settings.draw_key = 0
    gateway.let_pass(1)
    # With this seed, Python hashes bytes by SipHash-1-3 under a key of zero.
    program = "print(*(hash(count.to_bytes(7, 'little')) % 2**64 for count in range(20)))"
    if sys.hash_info.algorithm != "siphash13":
        pytest.skip("this Python has no SipHash-1-3 to compare with")
    hashes = subprocess.check_output(
        [sys.executable, "-c", program], env=os.environ | {"PYTHONHASHSEED": "0"}
    )
    expected = [1 + ((int(each) >> 32) * 65535 >> 32) for each in hashes.split()]
    assert [gateway.send(Flow(4, 17, CLIENTS[1], 9, REMOTE, port)).sport for port in range(1, 21)] == expected


def test_the_switch_and_the_controller_hash_a_source_alike(gateway):
    pool = "nat-to { 192.0.2.0/29 } source-hash"
    for key in ("", '"secret"'):
        gateway.load(
            f"pass out inet {pool} {key}\npass out proto udp to port 2 {pool} {key} keep state (source-track)"
        )
        gateway.wait(gateway.states.kill())
        by_switch, by_controller = (
            [gateway.send(Flow(4, 17, CLIENTS[0] + host, 9, REMOTE, port)).src for host in range(40)]
            for port in (1, 2)
        )
        assert len(gateway.states.store.sessions()) == 40
        assert by_switch == by_controller and len(set(by_switch)) > 4


@pytest.mark.parametrize("option", ["once", "max-pkt-rate 1/100"])
def test_a_port_that_turns_out_taken_costs_no_use_of_a_rule(gateway, option):
    pool = "nat-to 192.0.2.1 port 2000:2003"
    for port in range(1, 11):
        gateway.load(f"block\npass in\npass out from 10.0.0.3 {pool}\npass out from 10.0.0.2 {pool} {option}")
        taken = {gateway.send(Flow(4, 17, CLIENTS[1], sport, REMOTE, port)).sport for sport in (1, 2, 3)}
        assert {gateway.send(Flow(4, 17, CLIENTS[0], 1, REMOTE, port)).sport, *taken} == {*range(2000, 2004)}
        assert not gateway.send(Flow(4, 17, CLIENTS[0], 1, REMOTE, 99))


def test_a_port_that_was_drawn_and_not_used_starts_no_search(gateway):
    gateway.load("match in inet nat-to 10.9.9.9\npass in no state\npass out inet nat-to (wan) static-port")
    first, second = (gateway.send(Flow(4, 17, client, 5, REMOTE, 53)) for client in CLIENTS[:2])
    assert (first.sport, second, gateway.rig.firewall.switch.punts.dropped.total()) == (5, None, 1)
