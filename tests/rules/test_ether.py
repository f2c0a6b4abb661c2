"""`ether` rules: the walk says what FreeBSD would, and the entries say what the walk does."""

import random
from ipaddress import ip_address

import pytest
from rules_support import FULL, NET, NETWORK, configure, one_by_one, parse
from rules_support.frames import EtherGenerator
from tiers import seeds

from p4pf.compiler.aligned import align
from p4pf.compiler.diagnostics import ConfigError
from p4pf.compiler.evaluator.ether import Frame, evaluate_frame
from p4pf.compiler.network_file import parse_network
from p4pf.compiler.rules import Direction
from p4pf.compiler.tables import compile_image, layout, plan_change
from p4pf.compiler.tables.ether import EtherTables
from p4pf.p4src.generated.layout import EtherVerdict

IN, OUT = Direction
LAN = NETWORK.interface("lan").id
A, B = "02:00:00:00:00:0a", "02:00:00:00:00:0b"
IPV4 = Frame(
    0x02000000000A, 0x02000000000B, 0x0800, 4, int(ip_address("10.0.0.2")), int(ip_address("10.9.9.9"))
)
ARP = Frame(0x02000000000A, 0xFFFFFFFFFFFF, 0x0806)


def mac(number):
    return (0x020000000000 + number).to_bytes(6).hex(":")


def looked_up(entries, direction, interface, frame):
    ends = (align(frame.family, frame.src), align(frame.family, frame.dst))
    values = (interface, frame.src_mac, frame.dst_mac, frame.type, frame.tag, *ends)
    table = layout.ether_table(direction)
    found = [
        each
        for each in entries
        if each.table == table
        and all(own & mask == value for own, (value, mask) in zip(values, each.match, strict=True))
    ]
    assert len({each.priority for each in found}) == len(found), "entries that overlap differ in priority"
    return EtherVerdict.unpack(max(found, key=lambda each: each.priority).params[0] if found else 0)


def assert_agree(configuration, entries, direction, interface, frame):
    outcome = evaluate_frame(configuration, direction, interface, frame)
    tag = outcome.tag if direction is IN else 0
    wanted = EtherVerdict(
        int(not outcome.passes), outcome.rule.id if outcome.rule else 0, tag, outcome.queues
    )
    assert looked_up(entries, direction, interface, frame) == wanted, (direction, interface, frame)
    return outcome


@pytest.mark.parametrize(
    ("text", "frame", "passes", "line", "tag"),
    [
        ("ether block out", IPV4, True, None, None),
        (f"ether block; ether pass from {A}; ether block from {B}", IPV4, True, 2, None),
        (f"ether block quick to {B}; ether pass", IPV4, False, 1, None),
        (f"ether block from ! {B}", IPV4, False, 1, None),
        ("ether block from 02:00:00:ff:ff:ff/24", IPV4, False, 1, None),
        ("ether block to 01:00:00:00:00:00&01:00:00:00:00:00", ARP, False, 1, None),
        ("ether block to 01:00:00:00:00:00&01:00:00:00:00:00", IPV4, True, None, None),
        ("ether block on ! inside", IPV4, True, None, None),
        ("ether block tag X; ether pass", IPV4, True, 2, "X"),
        ("ether pass tag X; ether pass tag Y; ether block tagged X", IPV4, True, 2, "Y"),
        ("ether pass proto 0x0806 tag X; ether block ! tagged X", IPV4, False, 2, None),
        ("ether block l3 from ! 10.0.0.3", IPV4, False, 1, None),
        ("ether block l3 from ! 10.0.0.3", ARP, True, None, None),
        ("ether block l3 from ! 2001:db8::1", IPV4, True, None, None),
        ("ether block l3 from (lan:network)", IPV4, False, 1, None),
        ("ether block l3 from (lan:network)", ARP, True, None, None),
        ("ether block l3 to <empty>", IPV4, True, None, None),
        ("ether block l3 to <empty>", ARP, False, 1, None),
        ("ether anchor quick {; ether block proto 0x0806; }; ether pass", ARP, False, 2, None),
        ("ether anchor quick {; ether block proto 0x0806; }; ether pass", IPV4, True, 4, None),
        (
            "ether anchor a {; ether anchor c {; ether pass; }; ether anchor b {; ether block; }; };"
            ' ether anchor "a/*"',
            ARP,
            True,
            3,
            None,
        ),
    ],
)
def test_what_a_rule_set_means(text, frame, passes, line, tag):
    configuration = configure(text.replace("; ", "\n"))
    outcome = assert_agree(configuration, EtherTables().revised(configuration).entries, IN, LAN, frame)
    assert (outcome.passes, outcome.rule and outcome.rule.rule.position.line) == (passes, line)
    assert configuration.registry.tag_name(outcome.tag) == tag


def test_skipping_and_disabling_turn_them_off():
    assert evaluate_frame(configure("set skip on lan\nether block"), IN, LAN, ARP).passes
    assert evaluate_frame(configure("ether block").with_enabled(False), IN, LAN, ARP).passes


def test_a_bridge_stands_for_its_members():
    ports = "".join(f"[interfaces.m{port}]\nport = {port}\n" for port in (4, 5))
    network = parse_network(f'{NET}\n{ports}[interfaces.br0]\nmembers = ["m4", "m5"]\n')
    configuration = configure("ether block on br0", network)
    entries = EtherTables().revised(configuration).entries
    for name, passes in (("m4", False), ("m5", False), ("lan", True)):
        assert assert_agree(configuration, entries, IN, network.interface(name).id, ARP).passes == passes


@pytest.mark.parametrize("seed", seeds(600 if FULL else 60, quick=12))
def test_entries_agree_with_the_walk(seed):
    generator = EtherGenerator(random.Random(seed))
    configuration = configure(
        generator.ruleset(3 + seed % 10), w__1=generator.lines(2), w__2=generator.lines(2)
    )
    entries = EtherTables().revised(configuration).entries
    for _ in range(100):
        direction = generator.rng.choice((IN, OUT))
        interface = generator.rng.choice(NETWORK.interfaces).id
        if configuration.filters(interface):
            assert_agree(
                configuration, entries, direction, interface, generator.frame(configuration, direction)
            )


PORTAL = "ether pass in quick proto 0x0806\nether pass in on lan tag CAPTIVE\n"


@pytest.mark.parametrize(
    "lines",
    [
        ["ether pass in on lan from {0} tag KNOWN"],
        ["ether pass in quick from {0} l3 from 10.0.0.0/8 tag KNOWN", "ether pass out quick to {0}"],
        ['ether anchor "u{1}" in {{\nether pass from {0} tag KNOWN\n}}'],
    ],
)
def test_a_portal_takes_an_entry_for_each_client(lines):
    clients = "".join(line.format(mac(number), number) + "\n" for number in range(2000) for line in lines)
    configuration = configure(f"{PORTAL}{clients}ether block in tagged CAPTIVE\n")
    entries = EtherTables().revised(configuration).entries
    assert len(entries) <= 2000 * len(lines) + 2002
    for number, passes in ((0, True), (1999, True), (2000, False)):
        frame = IPV4._replace(src_mac=0x020000000000 + number)
        assert assert_agree(configuration, entries, IN, LAN, frame).passes == passes


def test_lists_of_sources_and_of_destinations_do_not_multiply():
    lines = (f"ether pass in {side} {mac(number)}\n" for side in ("from", "to") for number in range(2000))
    assert len(EtherTables().revised(configure("ether block in\n" + "".join(lines))).entries) == 4001


def ether_writes(plan):
    return [each for step in plan.steps for _, each in one_by_one(step) if each.table.startswith("ether_")]


def test_a_login_writes_only_its_own_entries():
    def login(number):
        return f"ether pass in from {mac(number)} tag KNOWN"

    old = configure(PORTAL + 'ether anchor "u/*"\n', **{f"u__{n}": login(n) for n in range(0, 100, 2)})
    plan = plan_change(compile_image(old), old.load(parse(login(51), "u/51")))
    assert [each.origin for each in ether_writes(plan)] == ["stdin:1"] * 2


def test_only_what_l3_names_is_followed():
    old = configure(
        "table <t> persist\ntable <u> persist\nether block in l3 from <t> to (dmz)\nblock from <u>"
    )
    image, frame = compile_image(old), IPV4._replace(dst=int(ip_address("10.0.2.1")))
    filled = configure("table <t> { 10.0.0.2 }").tables["", "t"]
    assert not ether_writes(plan_change(image, old.with_table("", "u", filled)))
    new = old.with_table("", "t", filled)
    moved = new.with_network(parse_network(NET.replace("10.0.2.1/24", "10.0.2.9/24")))
    for configuration, passes in ((old, True), (new, False), (moved, True)):
        image = plan_change(image, configuration).image
        assert assert_agree(configuration, image.ether.entries, IN, LAN, frame).passes == passes


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "lines", "cause"),
    [
        ("".join(f"ether block in from {mac(n)}\n" for n in range(5000)), [4096], "more than 4096 entries"),
        (
            f"table <t> {{ {' '.join(f'::{n}' for n in range(5000))} }}\nether block l3 to <t>",
            [2],
            "more than 4096 entries",
        ),
        (
            "".join(f"ether block in from {mac(n)}&{mac(n)}\n" for n in range(2**12, 2**13)),
            range(1, 4096),
            "too many ways",
        ),
    ],
    ids=["rules", "table", "masks"],
)
def test_too_much_is_refused_at_a_line(text, lines, cause):
    with pytest.raises(ConfigError, match=cause) as caught:
        compile_image(configure(text))
    assert caught.value.diagnostics[0].position.line in lines
