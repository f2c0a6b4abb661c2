"""`p4pf trace --tables`: the real pipeline agrees with the rules, and each step points at its P4 source."""

import io
import json
import random
import re
import sys
from collections import Counter

import pytest
from analysis_support import CORNERS, NET_FILE, NETWORK, ROUNDS, Generator, odd_packets, small_space, subject
from feature_support import Features, framed_packets
from finsy.proto import p4i, p4r
from gateway_support import Gateway

from p4pf.cli.main import main
from p4pf.cli.trace_tables import agrees, lines, unoptimized
from p4pf.compiler.analysis.journey import follow_on_wire
from p4pf.compiler.analysis.probes import format_probe, parse_probe
from p4pf.controller.net.packet import Packet
from p4pf.controller.rulesets.sources import Source
from p4pf.engine.watching import Lookup, Place
from p4pf.p4src.generate import GENERATED, SOURCES
from p4pf.p4src.generated.layout import FlowKind, Totals
from p4pf.replay.tracing.packets import packet_of
from p4pf.replay.tracing.steps import Steps
from p4pf.replay.tracing.tracer import tracer
from p4pf.replay.tracing.words import word

WEB = "on lan tcp from 10.0.0.2 to 203.0.113.7 port 80"
RULES = "block all\npass in on lan proto tcp to port $web\npass out\n"
ODD = [
    "on lan tcp from 2001:db8:1::2 to 2001:db8:ff::7 port 80",
    "on lan udp from 2001:db8:1::2 to 2001:db8:ff::7 port 80 ip-options tos 0x10",
    "on lan udp from 2001:db8:1::2 to 2001:db8:ff::7 fragment",
    "on lan icmp from 2001:db8:1::2 to 2001:db8:ff::7",
    "on lan icmp from 2001:db8:1::2 to 2001:db8:ff::7 icmp-type unreach",
    "on lan icmp from 2001:db8:1::2 to 2001:db8:ff::7 icmp-type routeradv",
    "on lan icmp from 2001:db8:1::2 to ff02::1 icmp-type neighbrsol",
    "on lan icmp from fe80::2 to ff02::1 icmp-type 130",
    "on lan proto 47 from 2001:db8:1::2 to 2001:db8:ff::7",
]


def test_a_packet_reads_back_as_the_words_that_made_it():
    for probe in (*odd_packets(random.Random(1), 300), *(parse_probe(each, NETWORK) for each in ODD)):
        wanted, packet = probe.packet, Packet(packet_of(probe))
        found = packet.descriptor(wanted.interface)
        if packet.is_icmp:
            found = found._replace(sport=0, dport=0)
        if wanted.kind == FlowKind.FRAGMENT:
            found = found._replace(proto=packet.fragment_proto)
        else:
            assert packet.checksum_ok
        assert (found, packet.has_options) == probe[:2]


@pytest.mark.parametrize(
    ("name", "width", "value", "text"),
    [
        ("possible", 2048, 0b1110101 | 1 << 2047, "bits{0,2,4-6,2047}"),
        ("possible", 2048, 0, "bits{}"),
        ("rules", 2048, (1 << 2048) // 3, "bits{0,2,4,6,8,10,12,14,16,18,20,22,... 1024 in all}"),
        ("dst", 128, 0x0A000002 << 96, "10.0.0.2"),
        ("dst", 128, 1, "::1"),
        ("dst", 32, 7, "7"),
        ("service", 24, 0x110035, "udp:53"),
        ("service", 24, 0x010304, "icmp:3.4"),
        ("uses", 16, 0x14, "service|shape"),
        ("uses", 16, 0x8000, "32768"),
        ("mac", 48, 0x020000000A0B, "02:00:00:00:0a:0b"),
        ("totals", 304, Totals(states=2).pack(), "{states=2}"),
        ("totals", 64, 5, "5"),
        ("mine", 512, (1 << 512) - 2, "0xffffffff...fffffffe"),
    ],
)
def test_a_value_is_shown_briefly(name, width, value, text):
    assert word(name, width, value, 4) == text


def test_an_entry_is_shown_with_its_masks_and_its_metadata():
    table = p4i.Table(preamble={"name": "pf.mine"})
    for number, kind in enumerate(("TERNARY", "RANGE", "OPTIONAL"), 1):
        table.match_fields.add(id=number, name=f"meta.k{number}", bitwidth=8, match_type=kind)
    entry = p4r.TableEntry(priority=3, metadata=b"pf.conf:12")
    entry.match.add(field_id=1, ternary={"value": b"\4", "mask": b"\6"})
    entry.match.add(field_id=2, range={"low": b"\1", "high": b"\x09"})
    step = Steps(p4i.P4Info(), 4).json(Lookup(Place("mine.p4", 7), table, [5, 6, 7], entry))
    run = {"port": 1, "interface": "lan", "command": None, "steps": [step], "outputs": []}
    way = {"verdict": "dropped", "reason": None, "interface": None, "agrees": True, "host_left_out": False}
    assert [" ".join(line.split()) for line in lines(way | {"runs": [run]})][2:6] == [
        "hit pf.mine mine.p4:7",
        "key k1=5, k2=6, k3=7",
        "entry k1=4&&&0x6, k2=1..9, k3=*, priority 3",
        "from pf.conf:12",
    ]


def source_of(loaded):
    return Source(loaded.text, dialect=loaded.ruleset.dialect)


def disagreements(cases, seen):
    """Each case is a rule set with its packets. All have one network."""
    first = cases[0][0]
    with tracer(source_of(first), first.inputs, first.network, unoptimized()) as firewall:
        gateway = Gateway(rig := firewall.rig)
        for loaded, probes in cases:
            gateway.wait(rig.firewall.manager.load(source_of(loaded), loaded.inputs))
            for probe in probes:
                gateway.wait(gateway.states.kill())
                gateway.let_pass(120)  # fragments and rate limits
                way, said = firewall.trace(probe), follow_on_wire(loaded.configuration, probe).treatment
                seen[way["verdict"]] += 1
                if not agrees(way, said):
                    yield (
                        loaded.text,
                        format_probe(probe, loaded.network),
                        way["verdict"],
                        way["reason"],
                        said,
                    )


@pytest.mark.slow
def test_the_pipeline_agrees_with_the_rules():
    space, cases, seen = list(small_space()), [], Counter()
    for seed in range(12 * ROUNDS):
        generator, rng = Generator(seed, wire=True), random.Random(seed)
        cases.append((generator.load(generator.rule_set()), [*rng.sample(space, 15), *odd_packets(rng, 15)]))
    for rules in ("pass", "pass allow-opts", "block return", "block\npass probability 1%", "pass\nmatch log"):
        cases.append((subject(rules), [parse_probe(each, NETWORK) for each in (WEB, *ODD)]))
    for hosted in (False, True):
        cases += [
            (loaded := each.subject(), [parse_probe(each.packet, loaded.network)])
            for each in CORNERS
            if each.hosted == hosted
        ]
        assert not (found := list(disagreements(cases, seen))), "\n".join(map(str, found))
        cases = []
    assert len(seen) == 4 and min(seen.values()) >= 5, seen


@pytest.fixture
def trace(tmp_path, capsys, monkeypatch):
    def run(rules, packet, *flags):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(rules.encode())))
        status = main(["trace", "-f", "-", "--net", str(NET_FILE), "-D", "web=80", *flags, *packet.split()])
        return status, *capsys.readouterr()

    return run


@pytest.mark.slow
def test_each_step_has_its_line_of_the_source(trace):
    status, out, _ = trace(RULES, WEB, "--tables", "--json")
    way = json.loads(out)["tables"]
    assert (status, way["verdict"], way["interface"], way["agrees"]) == (0, "forwarded", "wan", True)
    steps = [step for run in way["runs"] for step in run["steps"]]
    calls = {"lookup": "table {} ", "meter": "{}.execute_meter("}
    for step in steps:
        line = (SOURCES / step["file"]).read_text().splitlines()[step["line"] - 1]
        assert calls.get(step["op"], f"{{}}.{step['op']}(").format(step["name"].split(".")[-1]) in line
    service = next(step for step in steps if step["name"] == "pf.inbound.filter_in.group0.service")
    assert service["hit"] and service["key"][1] == {
        "name": "walk.service",
        "value": "0x60050",
        "text": "tcp:80",
    }
    (ends,) = (step for step in steps if (step["op"], step["name"]) == ("write", "slot_ends"))
    assert "src=10.0.0.2 sport=40000 dst=203.0.113.7 dport=80" in ends["text"]
    text = "\n".join(lines(way))
    origins = {step["name"]: step["entry"]["metadata"] for step in steps if step.get("entry")}
    assert origins["pf.inbound.filter_in.group0.service"] == "stdin:2"
    assert origins["pf.inbound.filter_in.group0.verdicts"] == "stdin:2"
    assert origins["pf.outbound.rules.filter_out.group0.verdicts"] == "stdin:3"
    assert re.search(r"group0.service .*\n +key .*\n +entry +service=tcp:80/24\n +from +stdin:2\n", text)
    assert re.search(r"hit +pf.route.routes +stages/route.p4:\d+\n +key .*next_hop=203.0.113.7\n", text)
    assert max(map(len, text.splitlines())) <= 100


@pytest.mark.slow
def test_a_punt_is_followed_by_the_controllers_runs(trace):
    status, out, _ = trace("pass in keep state (max-src-conn 5)\n", WEB, "--tables")
    assert status == 0
    told = (
        r"punt to the controller: \w+\n.*run \d: the controller sends a packet.*pipeline: forwarded by wan\n$"
    )
    assert re.search(told, out, re.DOTALL)


@pytest.mark.slow
def test_a_variant_gives_its_own_verdict(trace, tmp_path):
    program = json.loads((GENERATED / "p4pf.json").read_text())
    drop = {"op": "mark_to_drop", "parameters": [{"type": "header", "value": "standard_metadata"}]}
    egress = program["pipelines"][1]
    table = egress["tables"][0]
    action = next(each for each in program["actions"] if each["id"] == table["action_ids"][0])
    # In place of making copies, egress now drops whatever leaves by port 2.
    port = {"type": "field", "value": ["standard_metadata", "egress_port"]}
    test = {"op": "==", "left": port, "right": {"type": "hexstr", "value": "0x2"}}
    action["primitives"] = [drop]
    table |= {"base_default_next": None, "next_tables": dict.fromkeys(table["next_tables"])}
    branch = egress["conditionals"][0]
    branch |= {
        "expression": {"type": "expression", "value": test},
        "true_next": table["name"],
        "false_next": None,
    }
    egress |= {"init_table": branch["name"], "tables": [table], "conditionals": [branch]}
    (tmp_path / "mine.json").write_text(json.dumps(program))
    (tmp_path / "mine.p4info.txtpb").write_text((GENERATED / "p4pf.p4info.txtpb").read_text())
    status, out, _ = trace(RULES, WEB, "--tables", "--pipeline", str(tmp_path))
    assert status == 1 and "result: forwarded" in out
    assert out.endswith("pipeline: dropped\n  that differs from the result of the rules above\n")


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--pipeline", "mine.p4"], "--pipeline needs --tables"),
        (["--tables", "--user", "0"], "takes no --link or --user"),
        (["--tables", "--pipeline", "/nonexistent"], "does not exist"),
        (["--tables", "--pipeline", str(GENERATED / "p4pf.optimized.json")], "this JSON is optimized"),
    ],
)
def test_what_cannot_be_traced_is_refused(trace, flags, cause):
    status, out, err = trace(RULES, WEB, *flags)
    assert (status, out) == (2, "") and cause in err


@pytest.mark.slow
def test_the_pipeline_agrees_on_bridges_copies_families_tables_and_frames():
    cases, seen = [], Counter()
    for seed in range(16 * ROUNDS):
        generator = Features(seed, wire=True)
        # All cases share one firewall, and so one MAC address for its unlisted neighbors.
        probes = [
            each._replace(frame=each.frame._replace(next_mac=None)) for each in framed_packets(seed, 40)
        ]
        cases.append((generator.load(generator.rule_set()), probes))
    assert not (found := list(disagreements(cases, seen))), "\n".join(map(str, found))
    assert len(seen) == 4 and min(seen.values()) >= 5, seen
