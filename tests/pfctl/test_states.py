"""Listing and killing states and source nodes."""

from dataclasses import replace

import pytest
from pfctl_support import end, state_of

from p4pf.compiler.evaluator.flow import Flow
from p4pf.controller.control import Client
from p4pf.controller.state.view import SourceNode
from p4pf.controller.switch.link import Count
from p4pf.p4src.generated.layout import Flag, Policy


@pytest.fixture
def held(controller):
    """One state translated outbound, one redirected inbound, and one of IPv6."""
    controller.load('pass out label "out"\npass in label "in"\n')
    out, inbound = (ref.id for ref in controller.rules.active.config.refs())
    wan = controller.rules.active.network.interface("wan").id
    policy, remote = Policy(Flag.STATE, rule=out, iface=wan), end("203.0.113.7", 80)
    flows = (Flow(4, 6, *src, *remote) for src in (end("10.0.0.2", 1234), end("198.51.100.1", 50001)))
    nat = state_of(0x55, "far", policy, *flows)
    remote = end("203.0.113.7", 999)
    flows = (Flow(4, 6, *remote, *dst) for dst in (end("198.51.100.1", 80), end("10.0.0.80", 8080)))
    rdr = state_of(2, "near", Policy(Flag.STATE | Flag.BOUND, rule=inbound, iface=wan), *flows)
    flow = Flow(6, 17, *end("2001:db8::2", 5), *end("2001:db8::7", 53))
    six = state_of(3, "far", policy._replace(iface=wan - 1), flow, flow)
    controller.states.held = [nat, rdr, six]
    return controller


def test_listing(held):
    assert held.out("-ss").splitlines() == [
        "all tcp 198.51.100.1:50001 (10.0.0.2:1234) -> 203.0.113.7:80       SYN_SENT:CLOSED",
        "wan tcp 10.0.0.80:8080 (198.51.100.1:80) <- 203.0.113.7:999       CLOSED:SYN_SENT",
        "all udp 2001:db8::2[5] -> 2001:db8::7[53]       SINGLE:NO_TRAFFIC",
    ]
    assert held.out("-vvss").splitlines()[1:4] == [
        "   [1000 + 500] wscale 7  [4294967295 + 10](+5) wscale 6",
        "   age 00:00:05, expires in 01:02:05, 3:2 pkts, 180:120 bytes, rule 0",
        "   id: 00000000000000ab creatorid: 00000007",
    ]


@pytest.mark.parametrize(
    ("arguments", "left", "message"),
    [
        (["-k", "203.0.113.7"], [0x55, 3], "killed 1 states from 1 sources and 0 destinations"),
        (["-k0.0.0.0/0", "-k203.0.113.7"], [2, 3], "killed 1 states from 1 sources and 1 destinations"),
        (["-k", "10/8"], [2, 3], "killed 1 states from 1 sources and 0 destinations"),
        (["-k", "::/0"], [0x55, 2], "killed 1 states from 1 sources and 0 destinations"),
        (["-k", "::/0", "-i", "wan"], [0x55, 2, 3], "killed 0 states from 1 sources and 0 destinations"),
        (["-k", "label", "-k", "out"], [2], "killed 2 states"),
        (["-k", "id", "-k", "00000000000000ab/00000007"], [2, 3], "killed 1 states"),
        (["-k", "id", "-k", "00000000000000ab/2"], [0x55, 2, 3], "killed 0 states"),
        (["-k", "nat", "-k", "10.0.0.2"], [2, 3], "killed 1 states"),
        (["-k", "nat", "-k", "198.51.100.1"], [0x55, 2, 3], "killed 0 states"),
        (["-k", "198.51.100.1"], [0x55, 2, 3], "killed 0 states from 1 sources and 0 destinations"),
        (["-Mk", "198.51.100.1"], [2, 3], "killed 1 states from 1 sources and 0 destinations"),
        (
            ["-k", "label", "-k", "x"],
            [0x55, 2, 3],
            "no rule that creates states has the label x\nkilled 0 states",
        ),
        (["-k", "key", "-k", "tcp 10.0.0.80:8080 <- 203.0.113.7:999"], [0x55, 3], "killed 1 states"),
        (["-k", "key", "-k", "udp 2001:db8::2[5] -> [2001:db8::7]:53"], [0x55, 2], "killed 1 states"),
        (["-Fs", "-Mi", "wan"], [3], "2 states cleared"),
        (
            ["-Fs", "-i", "wan"],
            [0x55, 3],
            "1 floating states are not bound to wan; -M ends those too\n1 states cleared",
        ),
        (["-Fs", "-i", "all"], [2], "2 states cleared"),
        (["-Fs"], [], "3 states cleared"),
    ],
)
def test_killing(held, arguments, left, message):
    assert held.run(*arguments) == (0, "", message + "\n")
    assert [state.slot for state in held.states.held] == left


@pytest.mark.parametrize(
    "keys", [["label"], ["id", "x"], ["key", "tcp a"], ["10.0.0.2/40"], [""], ["no.invalid"]]
)
def test_a_bad_key_kills_nothing(held, keys):
    code, _, err = held.run(*(word for key in keys for word in ("-k", key)))
    assert (code, err.count("\n"), len(held.states.held)) == (1, 1, 3)


def test_a_state_outlives_its_rule(held):
    rule = held.states.held[1].side.policy.rule
    held.load("block all\n")
    held.wait(held.rules.ids.collect())
    held.start()
    assert held.rules.active.rule_of(rule).rule.label == "in"
    assert held.run("-k", "label", "-k", "in")[2] == "killed 1 states\n"
    held.link.counters["rules"][2 * rule] = Count(1, 1)
    held.wait(held.rules.ids.collect())
    assert held.rules.active.rule_of(rule) is None and not held.link.counters["rules"]


def test_flush_all(held):
    held.load("set skip on lan\ntable <t> persist\nblock all\n")
    held.load("block all\n", "a")
    assert held.run("-a", "a", "-Fa")[2] == "rules cleared\n0 tables deleted.\n"
    assert len(held.states.held) == 3
    assert held.run("-Fa")[2].splitlines() == [
        "rules cleared",
        "1 tables deleted.",
        "3 states cleared",
        "source tracking entries cleared",
        "pf: statistics cleared",
        "pf: interface flags reset",
    ]
    assert held.out("-sr", "-sT", "-ss") == "" and "skip" not in held.out("-vsI")


def test_source_nodes(controller):
    node = SourceNode(4, 0x0A000002, None, None, 2, 1, 1.25, 10, 61, None)
    controller.states.nodes = [node, replace(node, address=0x0A000003, sticky_address=0x0A000050)]
    assert controller.out("-sS").splitlines() == [
        "10.0.0.2 ( states 2, connections 1, rate 1.2/10s )",
        "10.0.0.3 -> 10.0.0.80 ( states 2, connections 1, rate 1.2/10s )",
    ]
    assert (
        controller.run("-K10/8", "-K10.0.0.80")[2] == "killed 1 src nodes from 1 sources and 1 destinations\n"
    )
    assert controller.states.nodes == [node]


def test_python_api(held):
    client = Client(held.socket)
    assert client.load("block from $who\n", anchor="proxy/1", macros={"who": "10.0.0.2"}) == []
    assert client.add("users", ["10.0.0.2", "!10.0.0.3"], anchor="proxy/1") == 2
    assert client.delete("users", ["10.0.0.2"], anchor="proxy/1") == 1
    assert client.addresses("users", anchor="proxy/1") == ["!10.0.0.3"]
    assert [rule["text"] for rule in client.rules("proxy/1")] == ["block drop inet from 10.0.0.2 to any"]
    assert client.anchors("proxy") == ["proxy/1"]
    client.remove_anchor("proxy/1")
    assert client.anchors() == []
    state = client.find_state("tcp", ("203.0.113.7", 999), ("10.0.0.80", 8080))
    assert state["dst"] == {"address": "198.51.100.1", "port": 80}
    assert client.find_state("udp", ("203.0.113.7", 999), ("10.0.0.80", 8080)) is None
    assert client.kill_states(dst="203.0.113.0/24") == 1
    assert len(client.states()) == 2
