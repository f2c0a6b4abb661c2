import pytest
from language_support import NETWORK, errors, load

from p4pf.compiler.diagnostics import ConfigError
from p4pf.compiler.load import parse_table_file
from p4pf.compiler.rules import Dialect
from p4pf.compiler.support import unsupported


def test_an_error_names_the_place_the_cause_and_the_way_out():
    assert [str(each) for each in errors("\n\tpass in on lan to port 22\nblcok all", name="pf.conf")] == [
        "pf.conf:2: a port needs `proto tcp` or `proto udp`\n"
        "     pass in on lan to port 22\n"
        "                       ^^^^^^^",
        "pf.conf:3: expected a rule, an option, a table or a macro, not `blcok`\n"
        "    blcok all\n"
        "    ^^^^^\n"
        "    did you mean `block`?",
    ]


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("pas\npass\nblock form any\npass to $nothing\nblock", [1, 3, 4]),
        ("table <t> {\n 10.0.0.256\n 10.0.0.2\n}\npas", [2, 5]),
        ("pass from { 10.0.0.1\npass proto tpc", [1, 2]),
        ("anchor a on {\npass\n}", [1]),
        ("anchor a proto tpc {\npas\npass\n}\nblock", [1, 2]),
        ("anchor a {\npass", [1]),
        ("pass\n}", [2]),
        ('a = "open\npas', [1, 2]),
        ('a = "open\nb = "lan"\npass on $b', [1]),
        ('a = \u201clan"\nb = "lan"\npass on $b', [1]),
        ("pass proto tpc \\\n to port 22", [1]),
        ("pass to port 22 \\\n keep state", [2]),
    ],
)
def test_every_error_is_reported_once(text, lines):
    assert [each.position.line for each in errors(text)] == lines


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("pass form any", "`from`"),
        ("pass in qiuck", "`quick`"),
        ("Pass in", "`pass`"),
        ("pass proto tpc", "`tcp`"),
        ("pass proto tcp to port htps", "`https`"),
        ("pass inet proto icmp icmp-type echo-req", "`echoreq`"),
        ("pass from lna:network", "`lan`"),
        ("pass from lan:netwrok", "`network`"),
        ("pass keep state (max-src-con 5)", "`max-src-conn`"),
        ("set timeout tcp.estabished 5", "`tcp.established`"),
        ("set block-polcy drop", "`block-policy`"),
        ('LAN_if = "lan"\npass on $lan_if', "`$LAN_if`"),
        ("pass on lan in", "the order is"),
        ("pass proto tcp port 22", "`to port 22`"),
        ("pass from !{ 10.0.0.1 }", "table"),
        ("pass from 10.0.0.1-10.0.0.5", "first - last"),
        ("pass from 10.0.0.0/255.0.0.0", "/24"),
        ("pass\nfrom any", "backslash"),
        ("ports = { 1 2 }", "quotes"),
        ('a = "1"\nb = "{ $a }"\npass proto tcp to port $b', '"{" $a $b "}"'),
        ('a = ""\nmatch in rdr-to $a', "`$a` is empty"),
        ("scrub in\nmatch out nat-to 192.0.2.1 least-states", "stdin:1 makes this a classic"),
        ("set require-order no\npass on rdomain 0\nnat -> (dc0)", "stdin:2 makes this a modern"),
        ("pass in tag A source limiter x", "max-src-states"),
        ("pass on lan:network", "no modifier"),
        ("pass\nscrub in", "require-order"),
    ],
)
def test_suggestions(text, wanted):
    (problem,) = errors(text)
    assert wanted in problem.suggestion


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("pass from 10.0.0.1 to ::1", "can match nothing"),
        ("pass from lan/64", "too long for an IPv4"),
        ("pass from { ::1\n::2 } \\ # more\n", "only as its last character"),
        ("pass from 10.1", "not an address"),
        ("pass from lan:network/8", "cannot take a prefix length"),
        ("pass from lan:peer", "has no address"),
        ("pass from 10.0.0.1 - ::1", "one family"),
        ("pass to urpf-failed", "only be a source"),
        ("pass proto tcp to port 9:5", "low to high"),
        ("scrub\npass proto tcp from any port 500:100", "low to high"),
        ("rdr proto tcp to port 9:5 -> 10.0.0.2", "low to high"),
        ("nat proto udp from any port { 1 9 <> 5 } -> 192.0.2.1", "low to high"),
        ("scrub proto tcp to port 5 >< 5", "low to high"),
        ("pass from 10.0.0.9 - 10.0.0.1", "low to high"),
        ("pass proto tcp user 9 >< 5", "low to high"),
        ("pass proto tcp group 9:5", "low to high"),
        ("pass proto tcp to port > 5:9", "cannot be used here"),
        ("pass proto tcp user > unknown", "= and !="),
        ("pass user root", "needs `proto tcp`"),
        ("pass proto icmp icmp-type 8", "needs `inet`"),
        ("pass proto tcp to port 1 fragment", "no ports"),
        ("pass probability 101%", "from 0 to 1"),
        ("pass keep state no state", "repeats"),
        ("pass keep state (if-bound, floating)", "contradicts"),
        ("pass keep state (overload <t>)", "needs `max-src-conn`"),
        ("pass keep state (source-track global, max-src-nodes 1)", "source-track global"),
        ("pass modulate state (sloppy)", "cannot go with"),
        ("block keep state", "only a pass rule"),
        ("block return-rst", "needs `proto tcp`"),
        ("block allow-opts", "only for pass"),
        ("match once", "only for pass and block"),
        ("match inet6 scrub (no-df)", "only for IPv4"),
        ("match nat-to 192.0.2.1", "needs a direction"),
        ("pass out no state nat-to 192.0.2.1", "keeps state"),
        ("match out nat-to lan", "both IPv4 and IPv6"),
        ("match out nat-to <t> bitmask", "one address or network"),
        ("match out nat-to 192.0.2.1 port 5 static-port", "cannot go with a port"),
        ("match in rdr-to 10.0.0.2 static-port", "only for source"),
        ("match in proto tcp to port 1:9 rdr-to 10.0.0.2 port 65530:*", "within 1 to 65535"),
        ("match in route-to 192.0.2.1", "a match rule cannot"),
        ("pass in route-to (dc0)", "next hop"),
        ("pass out af-to inet6 from ::1", "inbound"),
        ("pass af-to inet6 from ::1", "inbound"),
        ("scrub\npass af-to inet6 from ::1", "inbound"),
        ("scrub\npass out af-to inet6 from ::1", "inbound"),
        ("pass in af-to inet6 from 192.0.2.1", "of the family that it names"),
        ("pass in inet6 af-to inet6 from ::1", "other address family"),
        ("anchor a out nat-to 192.0.2.1", "cannot translate"),
        ('anchor "_x"', "kept for unnamed"),
        ('anchor "../x"', "above the main"),
        ("anchor", "needs a name"),
        ("anchor a {\nblock\n}\nanchor a {\n}", "already has rules"),
        ("anchor {\nset skip on lo\n}", "inside an anchor"),
        ("set skip on ! lan", "plain interface"),
        ("set syncookies adaptive (start 5%, end 9%)", "greater"),
        ("queue r on dc0 bandwidth 1M\nqueue d parent x bandwidth 1M default", "is the default"),
        ("queue r on dc0 bandwidth 1M\nqueue r parent r bandwidth 1M", "own ancestor"),
        ("scrub\nmatch nat-to 192.0.2.1", "needs a direction"),
        ("scrub\npass out no state nat-to 192.0.2.1", "keeps state"),
        ("scrub\nmatch out nat-to lan", "both IPv4 and IPv6"),
        ("nat from 10.0.0.1", "needs `-> address`"),
        ("nat -> { 192.0.2.1 192.0.2.2 } bitmask", "one address or network"),
        ("rdr proto tcp to port > 5 -> 10.0.0.2", "one destination port"),
        ("binat from 10.0.0.0/24 to any -> 192.0.2.1", "same size"),
        ("binat inet from 10.0.0.2 to any -> (inside:0)", "one address or network"),
        ("pass in route-to { (lan 10.0.0.2) (lan ::2) } inet", "one address family"),
        ("altq on lo0 priq queue a", "no link speed"),
        ("scrub in reassemble tcp", "both directions"),
        ("altq on dc0 priq bandwidth 1Mb queue a\nqueue a", "one default"),
        ("altq on dc0 hfsc bandwidth 1Mb queue a\nqueue a hfsc(realtime 81%)", "80%"),
        ("altq on dc0 hfsc bandwidth 1Mb queue a\nqueue a hfsc(realtime(90% 5 10%))", "80%"),
        ("altq on dc0 hfsc bandwidth 1Mb queue { a b }\nqueue a\nqueue b bandwidth 1%", "link shares"),
    ],
)
def test_refused_by_the_parser(text, cause):
    (problem,) = errors(text)
    assert cause in problem.cause


def test_a_given_dialect_refuses_the_other():
    assert "classic dialect" in errors("nat -> 192.0.2.1", dialect=Dialect.MODERN)[0].cause
    assert "modern dialect" in errors("pass in all route-to 10.0.0.2", dialect=Dialect.CLASSIC)[0].cause


def test_a_table_file_reports_each_bad_line():
    with pytest.raises(ConfigError) as caught:
        parse_table_file("10.0.0.1\n# no\n10.0.0.2 10.0.0.300\n10.0.0.0/33\n10.0.0.4, 10.0.0.5", NETWORK)
    assert [(each.position.line, each.position.column) for each in caught.value.diagnostics] == [
        (3, 10),
        (4, 1),
        (5, 1),
    ]


@pytest.mark.parametrize(
    ("text", "word"),
    [
        ('pass proto tcp from any os "Linux"', "os"),
        ("pass in af-to inet6 from ::1 to 64:ff9b::/80", "af-to"),
        ("scrub in\nblock proto ah", "proto ah"),
        ("pass on rdomain 1", "rdomain"),
        ("pass on ! rdomain 0", "rdomain"),
        ("rdr proto tcp -> 10.0.0.2 port 9:5", "low to high"),
        ("pass prio 1", "prio"),
        ("pass to route x", "route"),
        ("pass dup-to { 192.0.2.1 192.0.2.2 }", "dup-to"),
        ("pass in fastroute", "fastroute"),
        ("pass divert-packet port 1", "divert-packet"),
        ("pass out divert-reply", "divert-reply"),
        ("pass keep state (allow-related)", "allow-related"),
        ("pass max-pkt-size 99", "max-pkt-size"),
        ("match out nat-to 192.0.2.1 - 192.0.2.3", "range"),
        ("rdr -> 192.0.2.1 endpoint-independent", "endpoint-independent"),
        ("nat -> 192.0.2.1 map-e-portset 6/8/1", "map-e-portset"),
        ("anchor { \npass proto { tcp udp } prio 1\n}", "prio"),
        ("set limit table-entries 1\ntable <t> { ::1 ::2 }", "entries"),
    ],
)
def test_parsed_but_refused(text, word):
    (problem,) = unsupported(load(text), NETWORK)
    assert not problem.warning
    assert word in problem.cause
    assert problem.position.line == (2 if "\n" in text else 1)


@pytest.mark.parametrize(
    ("text", "word"),
    [
        ("pass dnpipe 1", "no effect"),
        ("pass keep state (pflow)\npass keep state (pflow)", "pflow"),
        ("pass set delay 5", "delay"),
        ("pass log (to pflog1)", "one log"),
        ('set fingerprints "/etc/pf.os"', "fingerprints"),
        ("scrub fragment crop", "crop"),
        ("nat -> 192.0.2.1\npass in rdr-to 10.0.0.2\npass out nat-to (dc0)", "translated again"),
        ("pass on lna", "`lna` is not an interface"),
    ],
)
def test_accepted_with_one_warning(text, word):
    (problem,) = unsupported(load(text), NETWORK)
    assert problem.warning
    assert word in problem.cause


def test_an_ordinary_rule_set_has_nothing_to_report():
    text = "set skip on lo\nblock log\nmatch out on egress from inside:network nat-to (egress:0)\npass on any"
    ruleset = load(text)
    assert [*ruleset.warnings, *unsupported(ruleset, NETWORK)] == []
