"""A standby of today follows an active firewall of the first release, and takes over its sessions.

That firewall sent sync.jsonl, listed sync.states.jsonl, and then forwarded sync.packets.jsonl.
"""

import asyncio
from ipaddress import ip_address

import pytest
from stored_support import RELEASE, as_json, like, stored

from p4pf.controller.ethernet import link_header
from p4pf.controller.failover import messages
from p4pf.controller.failover.follower import Follower
from p4pf.controller.rulesets.files import Startup
from p4pf.controller.state.listing import describe
from p4pf.replay.rig import Rig

HELLO, *MESSAGES = stored("sync.jsonl")
PUTS = [each["put"] for each in MESSAGES if "put" in each]


def finished(rig, work):
    tasks = []
    rig.do(lambda: tasks.append(asyncio.ensure_future(work)))
    return tasks[0].result()


@pytest.fixture(scope="module")
def rig():
    with Rig(Startup(RELEASE / "sync.conf", RELEASE / "net.toml"), 2, None) as rig:
        yield rig


@pytest.fixture
def standby(rig):
    firewall = rig.firewall

    async def follow():
        await firewall.states.kill()
        reader = asyncio.StreamReader()
        reader.feed_data((RELEASE / "sync.jsonl").read_bytes().partition(b"\n")[2])
        reader.feed_eof()
        follower = Follower(firewall.switch, firewall.rules, firewall.states)
        await follower.follow(reader, 1)
        return follower

    follower = finished(rig, follow())
    assert (follower.complete, follower.received, follower.refused) == (True, len(PUTS), 0)
    return firewall


def test_the_version_is_the_same():
    assert HELLO["version"] == messages.VERSION


def test_every_state_arrives(rig, standby):
    def row(state):
        shown, (policy, _, before, _) = describe(state, standby.rules.config, 0), state.side
        ends = {name: shown[name] for name in ("src", "dst", "new_src", "new_dst")}
        ends = {name: [int(ip_address(end["address"])), end["port"]] for name, end in ends.items()}
        numbers = {"iface": policy.iface, "family": before.family, "proto": before.proto}
        return shown | ends | numbers | {"rule": standby.rules.rule_of(policy.rule).number}

    def order(row):
        return row["proto"], row["src"], row["dst"], row["direction"]

    known = sorted(stored("sync.states.jsonl"), key=order)
    assert like(known, sorted(finished(rig, standby.states.list(row)), key=order)) == known


def test_every_flow_goes_on_as_it_did_there(rig, standby):
    network = standby.rules.network
    for known in stored("sync.packets.jsonl"):
        packet = bytes.fromhex(known["packet"])
        sent = rig.arrive(network.interface(known["on"]), packet[0] >> 4, packet).sent
        left = [(network.by_port(port).name, frame[link_header(frame)[2] :].hex()) for port, frame in sent]
        assert left == [(known["leaves_by"], known["as"])], known["session"]


def test_an_old_standby_is_told_what_its_own_release_would_tell_it(standby):
    def lasting(put):
        """A copy's peers gain two flags, which say that their windows are stale."""
        peers = [[*peer[:5], peer[5] & ~0x30, peer[6]] for peer in put["peers"]]
        return put | {"age": 0, "peers": peers}

    sessions = standby.states.store.sessions()
    told = [
        as_json(messages.describe(standby.rules.config, each, standby.switch.clock.now)) for each in sessions
    ]
    assert {put["tuples"][0]: lasting(put) for put in told} == {
        put["tuples"][0]: lasting(put) for put in PUTS
    }
