"""`ether` rules as FreeBSD's pfctl reads and prints them."""

import pytest
from language_support import assert_loads_back, errors, listing, load

from p4pf.compiler.rules import Dialect
from p4pf.compiler.syntax.memory import Memory

A, B = "02:00:00:00:00:0a", "02:00:00:00:00:0b"


@pytest.mark.parametrize("dialect", Dialect)
@pytest.mark.parametrize(
    ("text", "printed"),
    [
        ("ether block drop all", ["ether block l3 all"]),
        (
            "ether pass in quick on ! lan proto 2054 from 2:0:0:0:0:A to ! 1:0:5E:0:0:0/24",
            [f"ether pass in quick on ! lan proto 0x0806 from {A} to ! 01:00:5e:00:00:00/24 l3 all"],
        ),
        (f"ether pass from {A}&ff:ff:f0:00:00:00", [f"ether pass from {A}/20 l3 all"]),
        (f"ether pass to {A}&01:00:00:00:00:00", [f"ether pass to {A}&01:00:00:00:00:00 l3 all"]),
        (
            f"ether pass on {{ lan dc0 }} from {{ {A},\n{B} }}",
            [f"ether pass on {name} from {mac} l3 all" for name in ("lan", "dc0") for mac in (A, B)],
        ),
        (
            "ether pass l3 from { 10/8 2001:db8::1 } to { ! 10.0.0.1 <t> }",
            [
                "ether pass proto 0x0800 l3 from 10.0.0.0/8 to ! 10.0.0.1",
                "ether pass proto 0x0800 l3 from 10.0.0.0/8 to <t>",
                "ether pass proto 0x86dd l3 from 2001:db8::1 to <t>",
            ],
        ),
        ("ether pass l3 to 0.0.0.0/0", ["ether pass proto 0x0800 l3 all"]),
        (
            "ether pass l3 to (lan)",
            [f"ether pass proto {each} l3 from any to (lan)" for each in ("0x0800", "0x86dd")],
        ),
        (
            'ether pass dnpipe 2 ! tagged B tag A queue (q) ridentifier 7 label "$if"',
            ['ether pass l3 all label "$if" ridentifier 7 queue q tag A ! tagged B dnpipe 2'],
        ),
        ('ether anchor "a/*" in quick on lan', ['ether anchor "a/*" in quick on lan l3 all']),
        (
            "ether anchor l3 to <t> {\nether anchor b {\nether block\n}\n}",
            [
                "ether anchor l3 from any to <t> {",
                '  ether anchor "b" l3 all {',
                "    ether block l3 all",
                "  }",
                "}",
            ],
        ),
    ],
)
def test_prints_and_loads_back(text, printed, dialect):
    assert listing(text, dialect=dialect) == printed
    assert listing("\n".join(printed), dialect=dialect) == printed
    assert_loads_back(load(text, dialect=dialect))


def test_a_macro_holds_addresses():
    assert listing(f'one = {A}\nall_ = "{{" $one "{B}/40 }}"\nether block from $all_')[2:] == [
        f"ether block from {A} l3 all",
        f"ether block from {B}/40 l3 all",
    ]


def test_one_anchor_has_a_body_of_each_kind():
    text = "set require-order no\nether anchor a {\nether block\n}\nanchor a {\npass\n}\n"
    for each in (text, "set require-order no\nanchor a {\npass\n}\nether anchor a {\nether block\n}\n"):
        (anchor,) = load(each).anchors
        assert (len(anchor.ether_rules), len(anchor.rules)) == (1, 1)


def test_they_tell_the_dialect_unless_nat_to_does():
    assert load("ether pass\npass").read_as is Dialect.FREEBSD
    assert load("ether pass\nmatch out nat-to 192.0.2.1\nether block").read_as is Dialect.MODERN
    assert load("ether pass\nscrub in\nmatch out nat-to 192.0.2.1").read_as is Dialect.FREEBSD


def test_a_remembered_rule_is_refused_in_the_other_kind_of_braces():
    memory, start = Memory(), "set require-order no\nether pass\n"
    load(start + "ether anchor a {\nether block\n}\n", memory=memory)
    assert "inside an anchor's" in errors(start + "anchor a {\nether block\n}\n", memory=memory)[0].cause


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("ether pass on lan bridge-to dc0", 1, "`bridge-to` is not supported"),
        ("ether match", 1, "expected an action"),
        ("ether", 1, "expected an action"),
        ("ether block return", 1, "no answer"),
        ("ether pass log", 1, "unexpected `log`"),
        ("ether pass proto arp", 1, "not an EtherType"),
        ("ether pass proto 0", 1, "cannot be matched"),
        ("ether pass proto 0x10000", 1, "not from 0 to 65535"),
        ("ether pass from 10.0.0.1", 1, "not a MAC address"),
        (f"ether pass from {A}:00", 1, "not a MAC address"),
        (f"ether pass from {A}&", 1, "not a MAC address"),
        (f"ether pass from {A}/49", 1, "from 0 to 48"),
        ("ether pass l3 to port 80", 1, "`l3` takes only"),
        ("ether pass l3 to no-route", 1, "`l3` takes only"),
        ("ether pass l3 to ! 0.0.0.0/0", 1, "`l3` takes only"),
        ("ether pass l3 from 10.0.0.1 - 10.0.0.9", 1, "`l3` takes only"),
        ("ether pass proto 0x86dd l3 from 10.0.0.1", 1, "can match nothing"),
        ("ether pass queue (a, b)", 1, "one queue"),
        ("ether pass ! received-on lan", 1, "cannot test `received-on`"),
        ("ether anchor a tag X", 1, "unexpected `tag`"),
        ("ether anchor", 1, "needs a name"),
        ("ether anchor a {\npass\n}", 2, "inside an ether anchor's"),
        ("ether anchor a proto x {\nether pass\n}", 1, "not an EtherType"),
        ("ether anchor a {\nether pass\n}\nether anchor a {\n}", 4, "already has rules"),
        (f"ether pass from {{ {A}\nether block", 1, "never closed"),
        ("pass\nether pass", 2, "ether rules must come before filter rules"),
        ("ether pass\nset block-policy drop", 2, "options must come before ether rules"),
    ],
)
def test_refusals(text, line, cause):
    (error,) = errors(text)
    assert (error.position.line, cause in error.cause) == (line, True), error
