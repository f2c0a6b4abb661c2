"""The table compiler's parts, its limits, and what it keeps away from the controller."""

import random

import pytest
from finsy.proto import p4r
from google.protobuf import text_format
from hypothesis import given, settings
from hypothesis import strategies as st
from rules_support import NET, NETWORK, configure
from rules_support.probes import probe

from p4pf.cli.main import main
from p4pf.compiler.diagnostics import ConfigError
from p4pf.compiler.spans import merged
from p4pf.compiler.tables import compile_image, layout
from p4pf.compiler.tables.bitmaps import lpm_bitmaps
from p4pf.compiler.tables.numbering import place_in_order
from p4pf.controller.switch.pipeline import Pipeline
from p4pf.p4src.generated.layout import Kind

C, S, R, WAN = "10.0.0.2", "10.0.0.80", "203.0.113.7", "198.51.100.1"


def test_the_program_has_room_for_what_the_compiler_writes():
    tables = {name: Pipeline.builtin().table(name) for name in layout.SIZES}
    assert {name: table.size for name, table in tables.items()} == layout.SIZES
    assert {name: table.elastic_size for name, table in tables.items()} == layout.ELASTIC


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.lists(st.lists(st.tuples(st.integers(0, 63), st.integers(0, 63)), max_size=3).map(merged), unique=True)
)
def test_longest_match_gives_the_rules_that_accept_a_number(sets):
    entries = lpm_bitmaps({spans: 1 << bit for bit, spans in enumerate(sets)}, 6, [(0, 0)])
    for number in range(64):
        hits = [(length, bitmap) for value, length, bitmap in entries if (number ^ value) >> 6 - length == 0]
        wanted = sum(1 << bit for bit, spans in enumerate(sets) if any(a <= number <= b for a, b in spans))
        assert max(hits, default=(0, 0))[1] == wanted


@pytest.mark.parametrize("where", ["start", "end", "middle", "anywhere"])
def test_patches_find_room_and_seldom_move(where):
    rng, order, bits, moves = random.Random(0), [], {}, 0
    for item in range(300):
        places = {"start": 0, "end": item, "middle": item // 2, "anywhere": rng.randint(0, item)}
        order.insert(places[where], item)
        placed = place_in_order(bits, order)
        assert placed == sorted(set(placed))
        new = dict(zip(order, placed, strict=True))
        assert all(bits.get(each) == bit or bit not in bits.values() for each, bit in new.items())
        moves += sum(new[each] != bit for each, bit in bits.items())
        bits = new
    assert moves / 300 < (50 if where == "middle" else 10)


@pytest.mark.parametrize(
    ("rules", "on", "src", "dst", "fields"),
    [
        ("match in all scrub (no-df max-mss 1440)\nmatch set prio 5 set tos 0x10\npass", "lan", C, R, {}),
        ("block\npass in tag IN\npass out tagged IN", "lan", C, R, {}),
        ("pass modulate state", "lan", C, R, {"proto": 17}),
        ("match scrub (reassemble tcp)\npass", "lan", C, R, {"proto": 17}),
        ("match out inet nat-to (wan)\npass no state", "lan", C, R, {}),
        ("match out inet nat-to (wan)\nblock out\npass out proto udp", "lan", C, R, {}),
        (f"match in inet rdr-to {S}\nblock\npass in from {C} to {S}", "wan", R, WAN, {}),
        (f"rdr on wan inet -> {S}\nblock in quick from {R}\npass in to {S}", "wan", R, WAN, {}),
        ("pass in modulate state (max 50, tcp.first 5)", "lan", C, R, {}),
        ("block quick proto tcp\npass once", "lan", C, R, {}),
        ("pass probability 10%\nblock", "lan", C, R, {}),
    ],
)
def test_decided_without_the_controller(rig, rules, on, src, dst, fields):
    rig.load(configure(rules))
    assert rig.check(probe(NETWORK, on, src, dst, **fields))


@pytest.mark.parametrize(
    ("rules", "kind"),
    [
        ("pass in inet nat-to { 192.0.2.1 192.0.2.2 } sticky-address", Kind.EVALUATE),
        ("pass out inet rdr-to 10.0.2.2", Kind.EVALUATE),
        ("pass in keep state (source-track)", Kind.EVALUATE),
        ("pass in route-to 10.0.2.2", Kind.EVALUATE),
        ("pass in once\nblock", Kind.EVALUATE),
        ("match in log\nblock", Kind.EVALUATE),
        ("pass in synproxy state set prio 6", Kind.URGENT),
        ("match set prio 7\npass in keep state (max-src-states 5)", Kind.URGENT),
    ],
)
def test_left_to_the_controller(rig, rules, kind):
    rig.load(configure(rules))
    assert rig.send(NETWORK, probe(NETWORK, "lan", C, R)).kind is kind


def test_past_the_limits_on_marks_packets_are_punted_and_never_misjudged(rig):
    rules = [f"match in proto udp to port {n} set prio {n % 6}" for n in range(1, 101)]
    rules += [f"match in proto udp from port {n} set tos {4 * n}" for n in range(1, 61)]
    rig.load(configure("\n".join([*rules, "pass"])))
    packets = [probe(NETWORK, "lan", C, R, proto=17, sport=n % 60 + 1, dport=n) for n in range(1, 101)]
    assert {rig.check(packet, may_punt=True) for packet in packets} == {True, False}


def test_thousands_of_tagging_rules_need_no_marks(rig):
    rules = [f"pass in proto udp to port {n} tag T{n % 50} no state" for n in range(1, 2001)]
    rig.load(configure("\n".join(["block", *rules, "pass out tagged T7 no state"])))
    for port in (7, 8, 1957, 2000):
        assert rig.check(probe(NETWORK, "lan", C, R, proto=17, dport=port))


def test_a_small_rule_set_uses_one_group():
    tables = {entry.table for entry in compile_image(configure("block\npass proto tcp to port 22")).entries()}
    assert {table.split(".")[1] for table in tables if table.count(".") == 2} == {"group0"}


@pytest.mark.parametrize(
    ("limit", "value", "rules", "cause"),
    [
        (
            "GROUPS",
            1,
            "".join(f"block in proto udp to port {n}\n" for n in range(1, 2049)),
            "stdin:2048: .*don't fit",
        ),
        (
            "SIZES",
            layout.SIZES | {"filter_in.src_classes": 4},
            "table <t> { 1.1.1.1 2.2.2.2 3.3.3.3 }\nblock from <t>",
            "stdin:2: .*more than 2 prefixes",
        ),
        ("SCRUBS", 8, "scrub from ! 10.0.0.1 no-df", "stdin:1: the scrub rules need"),
    ],
    ids=["rules", "prefixes", "scrub"],
)
def test_too_much_is_refused_with_a_place(monkeypatch, limit, value, rules, cause):
    monkeypatch.setattr(layout, limit, value)
    with pytest.raises(ConfigError, match=cause):
        compile_image(configure(rules), layout.SIZES)


def test_compile_prints_a_write_request_and_counts(tmp_path, capsys):
    (tmp_path / "pf.conf").write_text("block\npass proto tcp to port 22\n")
    (tmp_path / "net.toml").write_text(NET)
    arguments = ["compile", "-f", str(tmp_path / "pf.conf"), "--net", str(tmp_path / "net.toml")]
    assert main(arguments) == 0
    output = capsys.readouterr().out
    request = text_format.Parse(output, p4r.WriteRequest())
    assert output.splitlines()[-1].split() == ["#", str(len(request.updates)), "in", "all"]
    assert request.updates[-1].entity.table_entry.is_default_action

    (tmp_path / "pf.conf").write_text("block\npass to port 22\n")
    assert main(arguments) == 1
    assert "pf.conf:2:" in capsys.readouterr().err

    (tmp_path / "pf.conf").write_text('set limit anchors 1\nanchor "a" {\npass\n}\nanchor "b" {\npass\n}\n')
    assert main(arguments) == 1
    assert "set limit anchors 1" in capsys.readouterr().err
