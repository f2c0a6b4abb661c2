"""Queues as qdiscs on real devices."""

import contextlib
import json
import re
import subprocess

import pytest
from lab_support import needs_root, wait_until
from queue_support import HFSC, MODERN, SAMPLES, devices_of, send, tc, wanted
from rules_support import CORPUS, NO_CORPUS, parse
from rules_support.samples import real_roots, starter_net

from p4pf.common.tools import run_tool
from p4pf.compiler.network_file import parse_network
from p4pf.compiler.queues import placed, trees
from p4pf.compiler.support import unsupported
from p4pf.controller.queues import lay_out
from p4pf.topo.links import add_veth
from p4pf.topo.namespaces import private_network
from p4pf.topo.shaping import shaper as shaping
from p4pf.topo.shaping.shaper import Shaper

pytestmark = needs_root
PORTS = {1: "eth1", 2: "eth2"}
SLOW = "queue r on wan bandwidth 8K max 8K\nqueue a parent r bandwidth 4K qlimit 5\n"
SLOW += "queue d parent r bandwidth 4K default\n"


@pytest.fixture(autouse=True)
def links(tmp_path, monkeypatch):
    monkeypatch.setattr(shaping, "EARLIER", tmp_path / "earlier")
    with private_network():
        for port, name in PORTS.items():
            add_veth(name, f"far{port}")
        yield


@contextlib.contextmanager
def running(ports=PORTS):
    with (made := Shaper(lambda: ports)).shaping():
        yield made


def held(device="eth1"):
    lines = (tc(f"qdisc show dev {device}") + tc(f"class show dev {device}")).splitlines()
    return sorted(line.partition(" direct_packets_stat")[0] for line in lines)


def is_ours(device="eth1"):
    return " 7034: root" in tc(f"qdisc show dev {device}")


def test_each_scheduler_follows_the_last_and_counts_its_own_frames():
    before = held()
    with running() as shaper:
        for name, text in SAMPLES.items():
            assert shaper.shape(wanted(text))[1].discipline, name
            (ids,) = devices_of(text)[1].ids.values()
            start = shaper.counts()[1][1]
            for count, own in enumerate(ids.values(), 1):
                send("eth1", own, count, 100)

            def sent(start=start, ids=ids):
                now = shaper.counts()[1][1]
                return [(now[own].bytes - start[own].bytes) / 100 for own in ids.values()]

            wait_until(lambda sent=sent, ids=ids: sent() == list(range(1, len(ids) + 1)), 10)
    assert held() == before


def test_qlimit_holds_and_a_reload_keeps_what_waits():
    with running() as shaper:
        shaper.shape(wanted(SLOW))
        (ids,) = devices_of(SLOW)[1].ids.values()
        send("eth1", ids["a"], 40)
        full = shaper.counts()[1][1][ids["a"]]
        assert 3 <= full.qlength <= 5
        assert full.packets + full.dropped_packets + full.qlength == 40

        changed = SLOW.replace("8K", "9K") + "queue b parent r bandwidth 1K\n"
        assert shaper.shape(wanted(changed))[1].discipline
        after = shaper.counts()[1][1][ids["a"]]
        assert (after.dropped_packets, after.packets + after.qlength) == (
            full.dropped_packets,
            full.packets + full.qlength,
        )
        assert after.qlength and "9Kbit" in tc("class show dev eth1")


def test_any_change_in_place_gives_what_a_fresh_start_does():
    nested = MODERN + "queue x parent slow bandwidth 1M\nqueue y parent slow bandwidth 2M qlimit 7\n"
    moved = nested.replace(" default", "").replace("qlimit 7", "default")
    with running() as shaper:
        for text in (MODERN, nested, moved, MODERN.replace("min 1M", ""), HFSC, nested, MODERN):
            classes = wanted(text)[1]
            assert all(each.discipline for each in shaper.shape({1: classes, 2: classes}).values())
            assert held("eth1") == held("eth2")


@pytest.mark.parametrize(
    "earlier",
    [
        ["qdisc add dev eth1 root handle 5: pfifo limit 77"],
        ["qdisc add dev eth1 root tbf rate 3mbit burst 9000 limit 30000"],
        [
            "qdisc add dev eth1 root handle 1: htb default 20",
            "class add dev eth1 parent 1: classid 1:30 htb rate 5mbit",
            "class add dev eth1 parent 1:30 classid 1:20 htb rate 2mbit ceil 4mbit prio 3",
            "qdisc add dev eth1 parent 1:20 handle 9: bfifo limit 5000",
        ],
    ],
)
def test_the_earlier_qdisc_comes_back_even_after_a_crash(earlier):
    for line in earlier:
        tc(line)
    before = held()
    with running() as shaper:
        assert shaper.shape(wanted(MODERN))[1].discipline and is_ours()
    assert held() == before

    for again in ({}, wanted(HFSC)):
        with pytest.raises(RuntimeError), running() as shaper:
            shaper.shape(wanted(MODERN))
            raise RuntimeError
        assert is_ours()
        with running() as shaper:
            shaper.shape(again)
            assert is_ours() == bool(again)
        assert held() == before


@pytest.mark.parametrize("version", [1, 2])
def test_only_a_known_version_of_the_earlier_qdiscs_is_read(version, capsys):
    # `handle 5: pfifo limit 77`, as version 1 stores it on a little-endian machine.
    steps = [[36, 0x50000, 0xFFFFFFFF, "0a000100706669666f000000080002004d000000"]]
    tc("qdisc add dev eth1 root handle 5: pfifo limit 77")
    with running() as shaper:
        shaper.shape(wanted(MODERN))
        (file,) = shaping.EARLIER.iterdir()
        assert json.loads(file.read_text()) == {"version": 1, "steps": steps}
        file.write_text(json.dumps({"version": version, "steps": steps}))
    is_known = version == 1
    assert not is_ours() and ("limit 77p" in held()[0]) == is_known != file.exists()
    assert ("reads only version 1" in capsys.readouterr().err) != is_known


def test_a_qdisc_with_filters_is_left_alone():
    tc("qdisc add dev eth1 root handle 7000: htb")
    tc("filter add dev eth1 parent 7000: u32 match u32 0 0 classid 7000:1")
    before = held()
    with running() as shaper:
        discipline, (cause,) = shaper.shape(wanted(MODERN))[1]
        assert discipline is None and "htb qdisc that could not be put back" in cause
        assert held() == before
        tc("qdisc del dev eth1 root")
        wait_until(is_ours, 20)
        # The old refusal does not stick to another qdisc of the same handle.
        tc("qdisc replace dev eth1 root handle 7000: htb")
        wait_until(is_ours, 20)


def test_queues_come_back_to_a_device_that_lost_them():
    with running() as shaper:
        shaper.shape(wanted(MODERN))
        whole = held()
        tc("qdisc del dev eth1 root")
        wait_until(lambda: held() == whole, 20)
        run_tool("ip", "link", "del", "eth1")
        wait_until(lambda: shaper.counts()[0][1] == (None, ("its device is missing",)), 20)
        add_veth("eth1", "far1")
        wait_until(lambda: held() == whole, 20)
        run_tool("ip", "link", "set", "eth1", "mtu", "9000")
        wait_until(lambda: send("eth1", 1, 1, 9000) or shaper.counts()[1][1][1].bytes >= 9000, 20)


def test_a_device_may_have_any_name():
    run_tool("ip", "link", "add", "a#'b", "type", "veth", "peer", "name", "far")
    with running({1: "a#'b"}) as shaper:
        assert shaper.shape(wanted(MODERN))[1].discipline and is_ours("a#'b")


def test_rates_at_both_extremes_are_taken():
    text = "queue r on wan bandwidth 900G max 900G burst 999G for 99999999ms\n"
    text += "queue a parent r bandwidth 1 min 1 max 1 burst 9G for 99999999ms default qlimit 65535\n"
    with running() as shaper:
        assert shaper.shape(wanted(text + "queue b parent r bandwidth 800G\n"))[1].discipline


def test_no_queues_start_no_process(monkeypatch):
    tc("qdisc add dev eth1 root handle 5: pfifo")
    before = held()
    with monkeypatch.context() as patch:
        patch.setattr(subprocess, "Popen", None)
        with running() as shaper:
            assert shaper.shape({}) == {}
    assert held() == before


@pytest.mark.skipif(not CORPUS, reason=NO_CORPUS)
@pytest.mark.parametrize("root", real_roots(), ids=lambda root: root.name)
def test_published_rule_sets_get_their_queues(root):
    network = parse_network(starter_net(root))
    ruleset = parse('include "/etc/pf.conf"\n', network=network, root=root)
    assert all(each.warning and "shaped" not in each.cause for each in unsupported(ruleset, network))
    links = placed(ruleset.queues, network)
    assert {link.name for link in links} == set(trees(ruleset.queues))
    assert bool(links) == bool(re.search(r"^\s*queue ", (root / "etc/pf.conf").read_text(), re.MULTILINE))
    devices, _ = lay_out(links)
    for port in devices:
        add_veth(f"real{port}", f"peer{port}")
    with running({port: f"real{port}" for port in devices}) as shaper:
        outcomes = shaper.shape({port: each.classes for port, each in devices.items()})
        for port, device in devices.items():
            assert outcomes[port].discipline
            ids = [own for some in device.ids.values() for own in some.values()]
            for own in ids:
                send(f"real{port}", own, 1, 100)
            wait_until(
                lambda p=port, ids=ids: all(shaper.counts()[1][p][own].bytes == 100 for own in ids), 10
            )
