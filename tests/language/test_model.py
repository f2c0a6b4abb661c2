"""What the loaded rule set holds, beyond what is printed."""

import json
import pickle
from dataclasses import asdict

import pytest
from language_support import NETWORK, errors, load

from p4pf.compiler.addresses import Family, Operator, PortMatch
from p4pf.compiler.diagnostics import ConfigError
from p4pf.compiler.inputs import Inputs, Snapshot
from p4pf.compiler.load import interface_uses, parse_addresses, parse_table_file
from p4pf.compiler.printing import format_table_entry
from p4pf.compiler.rules import Dialect, PoolType, ReturnKind, RouteKind, Syncookies


@pytest.mark.parametrize(
    ("text", "dialect"),
    [
        ("pass", Dialect.MODERN),
        ("pass in route-to 192.0.2.1", Dialect.MODERN),
        ("pass in on lan reply-to (dc0 192.0.2.1) proto tcp", Dialect.CLASSIC),
        ("scrub in\nmatch all", Dialect.CLASSIC),
        ('rule_ = "rdr-anchor x"\n$rule_', Dialect.CLASSIC),
        ("set require-order no", Dialect.CLASSIC),
        ("scrub in\nmatch out nat-to (dc0)", Dialect.CLASSIC),
        ("set keepcounters\nscrub in\nmatch out nat-to (dc0)", Dialect.CLASSIC),
        ("match out nat-to (dc0)\npass in route-to (dc0 192.0.2.1) all", Dialect.CLASSIC),
        ("set keepcounters\nmatch out nat-to (dc0)", Dialect.MODERN),
        ("set timeout sctp.first 5", Dialect.CLASSIC),
        ("pass label a label b", Dialect.CLASSIC),
        (
            "altq on dc0 priq bandwidth 1Mb queue a\nqueue a priq(default)\npass out queue a nat-to (dc0)",
            Dialect.MODERN,
        ),
    ],
)
def test_the_dialect_follows_the_syntax(text, dialect):
    assert load(text).dialect is dialect


def test_options_add_up():
    options = load(
        "set timeout tcp.first 1\nset optimization aggressive\nset timeout { tcp.closed 7 }\n"
        "set limit states 1000\nset skip on lo\nset skip on { lan lo }\nset reassemble yes no-df\n"
        "set syncookies adaptive (start 40%)"
    ).options
    wanted = {"tcp.first": 30, "tcp.closed": 7, "udp.first": 60, "adaptive.start": 600, "adaptive.end": 1200}
    assert {name: options.timeouts[name] for name in wanted} == wanted
    assert (options.skip, options.reassemble, options.reassemble_no_df) == (("lo", "lan"), True, True)
    assert (options.syncookies, options.syncookies_start, options.syncookies_end) == (
        Syncookies.ADAPTIVE,
        40,
        20,
    )
    assert not load("scrub in").options.reassemble


def test_policies_apply_to_the_rules_after_them():
    rules = load("block\npass\nset block-policy return\nset state-policy if-bound\nblock\npass").rules
    assert (rules[0].block_return, rules[2].block_return.kind) == (None, ReturnKind.RETURN)
    assert (rules[1].state.if_bound, rules[3].state.if_bound) == (False, True)


def test_binat_to_maps_a_network_host_for_host():
    out, back = load("match from 10.0.0.0/24 binat-to 192.0.2.0/24").rules
    assert (out.nat.type, back.rdr.type) == (PoolType.BITMASK, PoolType.BITMASK)
    assert load("match from 10.0.0.2 binat-to 192.0.2.2").rules[0].nat.type is None


def test_pool_ports():
    text = "match out nat-to 192.0.2.1\nmatch out nat-to 192.0.2.1 port 9:5\nmatch in rdr-to 10.0.0.2"
    default, backwards, kept = load(text).rules
    assert (default.nat.ports, backwards.nat.ports, kept.rdr.ports) == ((50001, 65535), (5, 9), None)


@pytest.mark.parametrize("operator", Operator)
@pytest.mark.parametrize(("low", "high"), [(0, 0), (0, 3), (5, 6), (9, 2), (65535, 65535)])
def test_port_intervals_hold_exactly_the_ports_that_compare(operator, low, high):
    def compares(port):
        return {
            "=": port == low,
            "!=": port != low,
            "<": port < low,
            "<=": port <= low,
            ">": port > low,
            ">=": port >= low,
            ":": low <= port <= high,
            "><": low < port < high,
            "<>": port < low or port > high,
        }[operator.value]

    intervals = PortMatch(operator, low, high).intervals()
    for port in [*range(12), 65534, 65535]:
        assert sum(first <= port <= last for first, last in intervals) == compares(port)


def test_anchor_paths_are_absolute():
    text = 'anchor a {\nanchor "../b/*"\nanchor "/c"\nanchor {\ntable <t>\nblock\n}\n}'
    ruleset = load(text, anchor="top")
    inner = {each.path: each for each in ruleset.anchors}
    calls = [(rule.anchor.path, rule.anchor.wildcard) for rule in inner["top/a"].rules]
    assert calls == [("top/b", True), ("c", False), ("top/a/_1", False)]
    assert [table.name for table in inner["top/a/_1"].tables] == ["t"]


def test_a_table_keeps_the_first_entry_of_a_prefix_and_tells_empty_from_unset():
    full, empty, unset = load("table <a> { 10/8 !10.0.0.0/8 !::1 }\ntable <b> {}\ntable <c> persist").tables
    assert [format_table_entry(entry) for entry in full.entries] == ["10.0.0.0/8", "!::1"]
    assert (empty.entries, unset.entries) == ((), None)


@pytest.mark.parametrize("entries", ["!::1 ::1", "::1 !::1"])
def test_a_plain_entry_beats_its_own_negation_with_a_warning(entries):
    ruleset = load(f"table <t> {{ {entries} }}")
    assert [format_table_entry(entry) for entry in ruleset.tables[0].entries] == ["::1"]
    assert "both with and without" in ruleset.warnings[0].cause


@pytest.mark.parametrize("dialect", [Dialect.CLASSIC, Dialect.FREEBSD])
@pytest.mark.parametrize("entries", ["!::1 ::1", "::1 !::1"])
def test_in_the_classic_dialect_the_first_entry_stands(entries, dialect):
    ruleset = load(f"table <t> {{ {entries} }}", dialect=dialect)
    assert [format_table_entry(entry) for entry in ruleset.tables[0].entries] == entries.split()[:1]
    assert ruleset.warnings == ()


def test_a_block_list_as_published():
    text = "; List 2027-01-01 - (c) Someone\n;\n192.0.2.0/24 ; SBL123 10.0.0.1\r\n::1\t;x # y\n10.0.0.2 # a;b"
    assert [format_table_entry(entry) for entry in parse_table_file(text, NETWORK)] == [
        "192.0.2.0/24",
        "::1",
        "10.0.0.2",
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("10.0.0.1;10.0.0.2", "not an address"),
        ("10.0.0.1; 10.0.0.2", "not an address"),
        ("; list\r10.0.0.1\r10.0.0.2\r", "carriage return"),
    ],
)
def test_a_semicolon_hides_no_address_unseen(text, cause):
    with pytest.raises(ConfigError, match=cause):
        parse_table_file(text, NETWORK)


def test_table_files_and_command_lines():
    wanted = ["10.0.0.0/8", "!10.1.0.0/16 weight 4", "198.51.100.1", "!2001:db8::/32"]
    text = "10.9.9.9/8 # all\n!10.1/16 weight 4\tdc0\n! 2001:DB8::/32"
    assert [format_table_entry(entry) for entry in parse_table_file(text, NETWORK)] == wanted
    words = text.replace("# all", "").split()
    assert [format_table_entry(entry) for entry in parse_addresses(words, NETWORK)] == wanted


def test_macros_from_the_command_line_win_and_uses_are_recorded():
    ruleset = load('a = "dc0"\nidle = "x"\nblock on $a from $a:network', macros={"a": "vlan10"})
    assert str(ruleset.rules[0].src.address) == "10.0.10.0/24"
    assert [(macro.name, len(macro.uses)) for macro in ruleset.macros] == [("a", 2), ("idle", 0)]


@pytest.fixture
def tree(tmp_path):
    files = {
        "pf.conf": 'x = "lan"\ninclude "/etc/more"\nanchor a\nload anchor a from "beside"',
        "more": 'table <t> file "/etc/list"\nblock on $x from { nas mirror.example }',
        "beside": "set limit states 5\nblock from <t>",
        "list": "192.0.2.0/24",
        "hosts": "10.0.0.7 NAS.lan nas # storage",
    }
    (tmp_path / "etc").mkdir()
    for name, text in files.items():
        (tmp_path / "etc" / name).write_text(text)
    return tmp_path


def test_a_load_can_be_repeated_from_its_snapshot_alone(tree):
    inputs = Inputs(tree, {"mirror.example": ["192.0.2.9"]}.get)
    first = load(tree / "etc/pf.conf", inputs=inputs)
    assert [str(rule.src.address) for rule in first.rules[:2]] == ["10.0.0.7", "192.0.2.9"]
    assert first.options.limits["states"] == 100000
    assert "no effect in an anchor" in first.warnings[0].cause
    for file in (tree / "etc").iterdir():
        file.unlink()
    stored = Snapshot(**json.loads(json.dumps(asdict(inputs.snapshot))))
    assert load(tree / "etc/pf.conf", inputs=Inputs.replay(stored)) == first
    assert pickle.loads(pickle.dumps(first)) == first


def test_a_loaded_anchor_does_not_see_the_macros_of_its_parent(tree):
    (tree / "etc/beside").write_text("block on $x")
    (problem,) = errors(tree / "etc/pf.conf", inputs=Inputs(tree, lambda name: ["192.0.2.9"]))
    assert str(problem.position) == f"{tree}/etc/beside:1"


def test_interfaces_are_found_without_a_network_and_despite_errors():
    text = "pas\nset skip on lo\npass on em0 from em1:network to { (wifi) www.example.org localhost self }"
    uses = interface_uses(text, inputs=Inputs(resolver=lambda name: []))
    assert [(use.name, use.role, use.modifiers) for use in uses] == [
        ("lo", "on", ()),
        ("em0", "on", ()),
        ("em1", "address", ("network",)),
        ("wifi", "dynamic", ()),
    ]


def pooled(pool):
    return [(str(each.address), each.interface) for each in pool.addresses]


@pytest.mark.parametrize("dialect", Dialect)
def test_af_to(dialect):
    text = "pass in to 64:ff9b::/96 af-to inet from dc0\npass in af-to inet6 from lan to 64:ff9b::/96"
    down, up = load(text, dialect=dialect).rules
    assert (down.family, down.af_to, down.rdr) == (Family.INET6, Family.INET, None)
    assert (up.family, up.af_to, up.rdr.ports) == (Family.INET, Family.INET6, None)
    assert down.nat.ports == up.nat.ports == (50001, 65535)
    assert pooled(down.nat) == [("198.51.100.1", None)] and pooled(up.rdr) == [("64:ff9b::/96", None)]
    assert ("2001:db8:1::1", None) in pooled(up.nat)
    assert {each.address.family for each in up.nat.addresses} == {Family.INET6}


@pytest.mark.parametrize(
    "text",
    [
        "nat on dc0 inet -> (dc0) port 2000:3000 endpoint-independent",
        "match out inet nat-to (dc0) port 2000:3000 sticky-address endpoint-independent",
        "scrub\npass out inet nat-to (dc0) port 2000:3000 endpoint-independent tag A",
    ],
)
def test_endpoint_independent(text):
    *_, rule = load(text).all_rules()
    assert (rule.nat.endpoint_independent, rule.nat.ports) == (True, (2000, 3000))


@pytest.mark.parametrize(
    ("text", "hop"),
    [
        ("pass all rtable 3 dup-to 10.0.0.9", ("10.0.0.9", None)),
        ("pass in all dup-to 10.0.0.9@lan rtable 3", ("10.0.0.9", "lan")),
        ("pass in on dc0 dup-to (lan 10.0.0.9) inet all rtable 3", ("10.0.0.9", "lan")),
        ("pass in dup-to lan all rtable 3", ("None", "lan")),
    ],
)
def test_dup_to_and_rtable(text, hop):
    (rule,) = load(text).rules
    assert (rule.route.kind, pooled(rule.route.pool), rule.rtable) == (RouteKind.DUP_TO, [hop], 3)
