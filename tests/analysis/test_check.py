"""`p4pf check`, as a user runs it."""

import io
import json
import random
import shlex
from ipaddress import IPv4Address, IPv6Address
from pathlib import Path
from xml.etree import ElementTree

import pytest
from analysis_support import NET_FILE

from p4pf.cli.main import main
from p4pf.compiler.analysis.policy import sets

GATEWAY = """\
web = "10.0.2.80"
table <staff> const { 10.0.0.2 10.0.0.3 }
block
match out on wan inet from 10.0.0.0/8 nat-to (wan)
antispoof quick for lan
pass in on lan from lan:network
pass out
pass in on wan inet proto tcp to (wan) port 80 rdr-to $web port 8080
"""
NET = NET_FILE.read_text()
PER_LINK = NET + "[self]\nper_link = true\n"
LINUX = """\
[self]
linux = true
[interfaces.lan]
port = 1
addresses = ["10.0.0.1/24"]
[interfaces.wan]
port = 2
addresses = ["198.51.100.1/24"]
forwards = []
[routes]
"10.0.0.0/24" = "lan"
"0.0.0.0/0" = "wan"
"""
WEB = "pass on lan proto tcp from 10.0.0.2 to 203.0.113.7 port 443"


def lines(text):
    return text.replace("; ", "\n") + "\n"


@pytest.fixture
def check(p4pf, capsys):
    """The exit status and the first verdict. Each refutation's `trace` command must tell the same story."""

    def run(rules, expectation, flags="", net=NET):
        status, out, err = p4pf(
            f"check a p --json --net n {flags}", False, a=lines(rules), p=f"expect {expectation}\n", n=net
        )
        assert status != 2, err
        [verdict] = json.loads(out)["expectations"]
        for each in verdict["refutations"]:
            main([*shlex.split(each["trace"])[1:], "--json"])
            traced = json.loads(capsys.readouterr().out)
            assert all(traced[key] == each[key] for key in ("packet", "passes", "treatment"))
        return status, verdict

    return run


@pytest.mark.parametrize(
    "expectation",
    [
        "pass on lan proto tcp from 10.0.0.2 to 203.0.113.0/24 port 443",
        "pass in on lan from lan:network to any",
        "pass on lan proto { tcp udp } from <staff> to ! <staff> port { domain > 1023 }",
        "pass on wan proto tcp from ! lan:network to (wan) port 80 reaches $web port 8080",
        "pass on egress inet proto tcp from 203.0.113.7 to wan port www reaches port 8000:8999",
        "block on wan from any to 10.0.0.0/24",
        "block on ! lan to inside:network",
        "block on wan proto tcp to port { 0:79 81:442 444:65535 }",
        "block on wan proto tcp flags A/A",
        "block from 127.0.0.1",
        "never out on wan proto { tcp udp } from 10.0.0.0/8",
        "never out on dmz proto tcp from 203.0.113.7 to $web port 80",
    ],
)
def test_proved(check, expectation):
    assert check(GATEWAY, expectation)[0] == 0


@pytest.mark.parametrize(
    ("rules", "expectation", "line", "packet"),
    [
        (GATEWAY, "block on wan proto tcp", 8, "to 198.51.100.1 port 80"),
        (GATEWAY, "pass on wan proto tcp to (wan) port 80 reaches $web", 5, "from 10.0.0.2"),
        (GATEWAY, "pass on wan proto tcp from 192.0.2.1 to (wan) port 80 reaches $web port 80", 8, "port 80"),
        (GATEWAY, "pass on lan proto udp from 10.0.0.0/23 to 203.0.113.7", 3, "from 10.0.1."),
        (
            GATEWAY,
            "never out on dmz proto tcp from ! lan:network to $web port 8080",
            7,
            "to 198.51.100.1 port 80",
        ),
        # An error makes no state, so nothing translates it.
        (GATEWAY, "never out on wan from 10.0.0.0/8", 7, "icmp-type unreach"),
        ("block in inet", "block on wan", None, "from 2001:db8:ff::7"),
        ("block in; pass in proto tcp to port 22 flags R/R no state", "block on wan", 2, "flags R"),
        ("block in; pass in tos 0x28", "block on wan", 2, "tos 0x28"),
        (
            "pass; pass in from 10.0.0.7 tag X; block out tagged X",
            "pass on lan from lan:network",
            3,
            "10.0.0.7",
        ),
        (
            "block; anchor on dmz {; pass quick proto udp to port 9; }",
            "block on { wan dmz }",
            3,
            "on dmz udp",
        ),
        ("pass in on lan inet route-to 10.0.2.2", "never out on dmz to 203.0.113.7", 1, "on lan"),
        ("set skip on lan; block in", "block to 10.0.2.2", None, "on lan"),
        ("rdr pass on wan proto tcp to port 80 -> 10.0.2.2; block in", "block on wan", 1, "port 80"),
        (
            "binat on wan from 10.0.0.0/24 -> 192.0.2.0/24; pass",
            "never out from 192.0.2.77 to 203.0.113.7",
            2,
            "",
        ),
        ("set reassemble no; pass; block proto udp to port 53", "block proto udp to port 53", 2, "fragment"),
        ("pass", "pass on lan proto udp from 10.0.0.2 to { 10.0.2.2 224.0.0.9 }", None, "to 224.0.0.9"),
        ("pass", "pass on lan from 169.254.0.9 to 203.0.113.7", None, "from 169.254.0.9"),
        (
            "pass in inet rdr-to 10.0.2.2",
            "pass on lan from 169.254.0.9 to 10.0.0.1",
            None,
            "from 169.254.0.9",
        ),
        ("table <e> const; pass in inet rdr-to <e>", WEB, 2, "port 443"),
        ("block out", "pass on self from 198.51.100.1 to 203.0.113.7", 1, "on self"),
        ("block; pass once; pass out", "block on wan", 2, "on wan"),
    ],
)
def test_refuted(check, rules, expectation, line, packet):
    status, verdict = check(rules, expectation)
    [found] = verdict["refutations"]
    assert (status, found["decided_by"] and found["decided_by"]["line"]) == (1, line)
    assert packet in found["packet"]


@pytest.mark.parametrize(
    ("rules", "expectation", "reason", "as_loaded"),
    [
        ("block probability 1%", WEB, "`probability` at a:1", 3),
        ("block in; pass in probability 99%", "block on wan", "`probability` at a:2", 3),
        ("block in; pass in once", WEB, "`once` at a:2", 3),
        ("block in quick once", "block on wan", "`once` at a:1", 3),
        ("block in; pass in max-pkt-rate 9/1", WEB, "`max-pkt-rate` at a:2", 3),
        ("pass in inet rdr-to { 10.0.2.2 10.0.2.3 }", f"{WEB} reaches 10.0.2.2", "a pool gives", 3),
        ("pass in inet rdr-to { 10.0.2.2 10.0.0.3 }; block out on lan", WEB, "a pool gives", 3),
        ("pass out inet nat-to 192.0.2.0/30 random", "never out proto udp from 192.0.2.3", "a pool gives", 3),
        ("pass in keep state (max 9)", WEB, "limits at a:1", 0),
        ("pass out keep state (max-src-conn-rate 9/1)", WEB, "limits at a:1", 0),
        ("table <bad> persist; block from <bad>", WEB, "if <bad> holds 10.0.0.2", 0),
        ("table <t> { 192.0.2.1 }; block from <t>", "block from 192.0.2.1", "<t> does not hold 192.0.2.1", 0),
        ("table <t> { 10.0.2.2 }; pass in inet rdr-to <t>", f"{WEB} reaches 10.0.2.2", "<t> changes", 0),
        ('block; anchor "x/*"', "block on wan", "loaded into x/*", 0),
        ('block; anchor "x" proto udp to port 9', "block on wan", "loaded into x", 0),
        ('rdr-anchor "x"; block', "block on wan to 10.0.0.2", "loaded into x", 0),
    ],
)
def test_what_the_packet_does_not_settle_is_never_proved(check, rules, expectation, reason, as_loaded):
    status, verdict = check(rules, expectation, "--strict")
    assert (status, verdict["result"]) == (3, "undecided") and reason in verdict["reason"]
    status, verdict = check(rules, expectation, "--as-loaded")
    assert (status, bool(verdict["assumptions"])) == (as_loaded, as_loaded == 0)


@pytest.mark.parametrize(
    ("rules", "expectation", "assumed"),
    [
        ("table <bad> persist; block from <bad>; pass proto udp to <x>", WEB, ["<bad> stays"]),
        ("table <t> persist { 192.0.2.1 }; block from <t>", "block from 192.0.2.1", ["<t> stays"]),
        ("table <t> { 10.0.0.2 }; block; pass from <t>", "block from 192.0.2.1", ["<t> stays"]),
        ("table <t> { 10.0.2.2 }; pass in inet rdr-to <t>", f"{WEB} reaches 10.0.2.2", ["<t> stays"]),
        (
            "block quick from <t>; pass in keep state (max-src-conn 9, overload <t>)",
            WEB,
            ["the limits at a:2", "<t> stays"],
        ),
        ('anchor "x/*"; anchor "y" on dmz; pass', WEB, ["anchor x/* stays"]),
        ('block; anchor "x" proto udp', "never out proto tcp", ["anchor x stays"]),
        ('rdr-anchor "x"; pass', WEB, ["anchor x stays"]),
        ('block; anchor "x" {; pass on lan; }', "block on wan", ["anchor x stays"]),
        (
            'block; anchor "x" {; table <t> { ::2 }; pass from <t>; }',
            "block from 10.0.0.2",
            ["<t> of anchor x stays", "anchor x stays"],
        ),
    ],
)
def test_a_proof_names_what_it_trusts(check, rules, expectation, assumed):
    status, verdict = check(rules, expectation)
    assert status == 0 and len(verdict["assumptions"]) == len(assumed)
    assert all(map(str.startswith, verdict["assumptions"], assumed))


@pytest.mark.parametrize(
    ("rules", "expectation"),
    [
        ("table <t> persist; block; pass from <t>", "block on wan"),
        ("block; pass from <t>", "never out on lan"),
        (
            "table <t> { ::2 }; block; pass from <t>; pass on lan keep state (max-src-conn 9, overload <t>)",
            "block on wan from 192.0.2.1",
        ),
        ('block; anchor "x"', "block on wan"),
        ('table <t> persist; block; anchor "x" from <t>', "block on wan"),
        ('block out; anchor "x" out on lan', "never out on wan proto tcp from 192.0.2.1"),
        ('block; anchor "x/*"; anchor "x" {; anchor "a" {; pass on lan; }; }', "block on wan"),
        ("table <t> persist; block; pass proto tcp from <t>", "pass on wan from <t> to 10.0.0.2"),
    ],
)
def test_what_is_there_to_be_filled_is_not_trusted(check, rules, expectation):
    assert check(rules, expectation)[0] == 3


@pytest.mark.parametrize(
    ("rules", "answered"),
    [
        ("block return", True),
        ("block; pass proto tcp to 10.0.0.2 port 22", True),
        ("block; pass in on wan inet proto tcp to (wan) rdr-to 10.0.0.2; pass out on lan", False),
        ("block", False),
    ],
)
def test_never_out_says_so_if_replies_may_leave_like_that(check, rules, answered):
    status, verdict = check(rules, "never out on wan from 10.0.0.0/24 to 203.0.113.7")
    packet = "replies don't count, such as those to: on wan tcp from 203.0.113.7 port 40000 to 10.0.0.2 "
    assert (status, [each.startswith(packet) for each in verdict["assumptions"]]) == (0, [True] * answered)


def test_a_surprising_refutation_says_what_to_do(check):
    leak = "never out on wan from 10.0.0.0/8"
    assert check(GATEWAY, leak)[1]["suggestion"].endswith("or pass --ignore strays")
    assert check(GATEWAY, leak, "--ignore strays")[1]["assumptions"] == ["strays don't count"]
    errors = "block out on wan inet proto icmp icmp-type { unreach squench redir timex paramprob }"
    assert check(GATEWAY + errors, leak)[0] == 0
    classic = "nat on wan inet from 10.0.0.0/8 -> (wan); pass"
    assert check(classic, leak)[1]["suggestion"].endswith("--ignore strays --ignore fragments")
    assert check("pass", leak)[1]["suggestion"] is None
    assert "`from`" in check(GATEWAY, "pass on wan inet proto tcp to (wan) port 80")[1]["suggestion"]
    assert check(GATEWAY, "pass on wan inet proto tcp to (wan) port 81")[1]["suggestion"] is None


@pytest.mark.parametrize(
    ("rules", "expectation"),
    [
        ("pass log probability 50%", WEB),
        ("pass in inet rdr-to { 10.0.2.2 10.0.2.3 }", f"{WEB} reaches 10.0.2.2/31"),
        ("table <bad> persist; block quick from <bad>; pass", "block from <bad>"),
        ('block in quick on wan; anchor "x"', "block on wan"),
        ("pass in keep state (max 9); block in on wan", "block on wan"),
        ("pass; block proto udp to port 53", "block proto udp to port 53"),
        ("block proto tcp user root", WEB),
        ("pass in inet to 169.254.169.254 rdr-to 10.0.2.2", "pass from 10.0.0.2 to 169.254.169.254"),
        ("pass in inet proto tcp rdr-to 10.0.2.2", "pass on wan proto tcp to (wan) reaches 10.0.2.2"),
    ],
)
def test_proved_whatever_happens(check, rules, expectation):
    for flags in ("", "--strict"):
        status, verdict = check(rules, expectation, flags)
        assert (status, verdict["assumptions"]) == (0, [])


def test_the_flags_of_diff(check):
    filled = 'block; anchor "x" {; pass on lan; }'
    assert [check(filled, "block on wan", f"--strict {each}")[0] for each in ("", "--fixed-anchors")] == [
        3,
        0,
    ]
    leak = "never out on wan from 10.0.0.0/8"
    assert check(GATEWAY, leak, "--ignore strays --ignore log")[0] == 0
    classic = "pass; block proto udp to port 53", "block proto udp to port 53"
    assert [check(*classic, f"--dialect classic {each}")[0] for each in ("", "--ignore fragments")] == [1, 0]
    assert check("x = wan; block on $x", "block on { $x wan }", "-D x=lan")[0] == 1
    found = check("block in; pass in proto udp; pass in proto tcp", "block on wan to ! self", "--limit 9")[1]
    assert {each["decided_by"]["line"] for each in found["refutations"]} == {2, 3}


def test_the_network_has_a_say(check):
    anywhere = "pass on lan proto tcp from 10.0.0.2"
    found = check("pass", anywhere, net=NET.replace('"0.0.0.0/0"', '"192.0.2.0/24"'))[1]["refutations"]
    assert "no route leads to 203.0.113.7" in found[0]["outcome"]
    assert check("pass", "pass on lan proto tcp", net=LINUX)[0] == 0
    assert check("pass", "block on wan to 10.0.0.2", net=LINUX)[0] == 0
    dhcp = "on lan proto udp from 0.0.0.0 to 255.255.255.255 port 67"
    assert [check("pass", f"pass {dhcp}", net=net)[0] for net in (NET, PER_LINK)] == [1, 0]
    assert [check("pass", f"block {dhcp}", net=net)[0] for net in (NET, PER_LINK)] == [0, 1]


def test_what_the_host_sends_counts_as_leaving(check):
    assert [check("block in", "never out on wan", net=net)[0] for net in (NET, PER_LINK)] == [0, 1]
    found = check("block; pass out to 224.0.0.9", "never out on dmz", net=PER_LINK)[1]["refutations"]
    assert "--link dmz on self" in found[0]["trace"]


def test_a_sockets_owner_is_not_known(check):
    rules = "block out proto tcp user root"
    status, verdict = check(rules, "pass on self proto tcp from 198.51.100.1 to 203.0.113.7", net=LINUX)
    assert status == 3 and "`user` at a:1" in verdict["reason"]
    assert check(rules, WEB, net=LINUX)[0] == 0
    assert check("block in; pass in proto tcp user root", "block on wan to (wan)", net=LINUX)[0] == 3


def test_each_path_of_a_multipath_route_counts(check):
    net = LINUX.replace('= "wan"', '= ["wan", "lte"]') + "[interfaces.lte]\nport = 3\n"
    status, verdict = check("block out on lte", WEB, net=net)
    assert status == 3 and "multipath" in verdict["reason"]
    assert check("block out on lan", WEB, net=net)[0] == 0


def test_running_out_of_time_proves_nothing(check, monkeypatch):
    def late(*_):
        raise TimeoutError("no answer in time")

    monkeypatch.setattr(sets.Sets, "passage", late)
    status, verdict = check("block", "block on wan")
    assert (status, verdict["reason"]) == (3, "no answer in time")


@pytest.mark.parametrize(
    ("policy", "cause"),
    [
        ("# nothing", "p: it has no expectation"),
        ("table <none> { }; expect block from <none>", "p:2: the set is empty"),
        ("expect never out from <staff> to ::2", "p:1: the set is empty"),
        ("expect block on lo0", "the set is empty"),
        ("expect never out on self", "the set is empty"),
        ("expect block from ! any", "the set is empty"),
        ("expect block inet6 proto icmp6 icmp6-type neighbrsol", "the set is empty"),
        ("expect pass proto tcp flags A/A", "none of these packets can open a connection"),
        ("expect pass proto udp to port 0", "none of these packets can open a connection"),
        ("expect block inet6 from 10.0.0.2", "differ in family"),
        ("expect pass to 10.0.0.1 reaches ::2", "other family"),
        ("expect pass to 10.0.0.1 reaches 10.0.0.2 port 80", "a port needs `proto tcp`"),
        ("expect block on wna", "did you mean `wan`"),
        ("expect block to (wna)", "did you mean `wan`"),
        ("expect block from <staf>", "did you mean `<staff>`"),
        ("expect block to $wbe", "did you mean `$web`"),
        ("table <staff> { ::2 }; expect block from <staff>", "<staff> is a table of a"),
        ("expect allow on wan", "an outcome (pass, block, never)"),
        ("expect pass out on wan", "as they arrive"),
        ("expect never on wan", "expected `out`"),
        ("expect block on wan reaches 10.0.0.2", "after `pass`, reaches"),
        ("expect block on wan keep state", "unexpected `keep`"),
        ("expect block flags S/SA", "flags need `proto tcp`"),
        ('expect block proto tcp from any os "Linux"', "`os` is not supported"),
        ("expect block on wan; block on wan", "p:2: expected `expect`"),
        ("exepct block on wan", "did you mean `expect`"),
    ],
)
def test_a_bad_policy_is_an_error(p4pf, policy, cause):
    status, out, err = p4pf("check a p --junit j", a=GATEWAY, p=lines(policy))
    assert (status, out) == (2, "") and cause in err
    assert cause in ElementTree.parse("j").find("*/*/error").text


def test_an_empty_table_makes_an_empty_set_only_if_it_stays_so(p4pf):
    files = {"a": "table <bad> persist\nblock from <bad>\n", "p": "expect block from <bad>\n"}
    assert "note: the set is empty until" in p4pf("check a p", **files)[1]
    status, _, err = p4pf("check a p --as-loaded")
    assert status == 2 and "<bad> is empty" in err


def test_text_and_junit_give_the_assumptions(p4pf):
    rules = lines('block quick from { <a> <b> }; anchor "x"; pass in keep state (max 9)')
    status, out, _ = p4pf("check a p --junit j", a=rules, p=f"expect {WEB}\n")
    assumed = [
        "assuming that <a>, <b> and anchor x stay as loaded",
        "assuming that the limits at a:3 are not reached",
    ]
    assert (status, [each.strip() for each in out.splitlines()[1:]]) == (
        0,
        [*assumed, "1 proved (1 with assumptions)"],
    )
    assert ElementTree.parse("j").find("*/*/system-out").text.splitlines() == assumed


def test_a_policy_has_its_own_macros_tables_and_includes(p4pf, monkeypatch):
    rules = 'x = wan\nblock on $x\nload anchor "z" from "z"\n'
    policy = '\ufeffy = "{ 22,\\\r\n 23 }"\r\n\r\ntable <t> file "t"\r\ninclude "q"\r\n'
    more = "expect block on $x proto tcp \\\n from { <t> # ours\n 192.0.2.1 } to port $y  # why"
    status, out, _ = p4pf(
        "check a p", a=rules, z="x = lan\npass on $x\n", p=policy, q=more, t="10.1.0.0/16\n"
    )
    assert (status, out) == (
        0,
        "q:1: proved: expect block on $x proto tcp from { <t> 192.0.2.1 } to port $y\n1 proved\n",
    )
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"expect block on lan")))
    assert p4pf("check a -")[0] == 1
    assert p4pf("check a p --strict --as-loaded")[0] == 2
    assert p4pf("check - -")[0] == p4pf("check a missing")[0] == p4pf("check a p --junit p")[0] == 2


def test_each_form_of_output(p4pf, capsys):
    name = "a 'b' <&\x01>.conf"
    Path(name).write_text(GATEWAY + "block in on lan probability 1%\n")
    Path("p").write_text(lines(f"expect block on dmz to <staff>; expect block on wan; expect {WEB}"))
    command = ["check", name, "p", "--net", str(NET_FILE)]
    assert main([*command, "--junit", "j"]) == 1
    out = capsys.readouterr().out.splitlines()
    assert (out[0], out[-1]) == (
        "p:1: proved: expect block on dmz to <staff>",
        "1 proved, 1 refuted, 1 undecided",
    )
    assert f"    decided by {name}:8" in out
    assert main(shlex.split(next(each for each in out if "p4pf trace" in each))[1:]) == 0
    suite = ElementTree.parse("j").find("testsuite")
    assert [suite.get(each) for each in ("tests", "failures", "errors")] == ["3", "1", "1"]
    assert [[each.tag for each in case] for case in suite] == [[], ["failure"], ["error"]]
    capsys.readouterr()
    main([*command, "--json"])
    found = json.loads(capsys.readouterr().out)
    assert (found["version"], found["result"]) == (1, "refuted")
    assert [each["result"] for each in found["expectations"]] == ["proved", "refuted", "undecided"]


def test_one_address_of_a_long_block_list_matters(p4pf):
    rng = random.Random(1)
    listed = [f"{IPv4Address(rng.randrange(11 << 24, 100 << 24))}" for _ in range(500)]
    listed += [f"{IPv6Address(0x24 << 120 | rng.getrandbits(120))}/{rng.choice([48, 128])}" for _ in listed]
    rules = 'table <bad> const file "FILE"\nblock quick from <bad>\nblock quick to <bad>\n' + GATEWAY
    files = {
        "a": rules.replace("FILE", "t"),
        "b": rules.replace("FILE", "u"),
        "t": "\n".join(listed),
        "u": "\n".join(listed[1:]),
    }
    policy = 'table <all> file "t"\nexpect block from <all>\nexpect never out to <all>\n'
    assert p4pf("check a p", p=policy + "expect pass on lan from <staff> to ! <all>\n", **files)[0] == 0
    for command, key in (("check b p", "expectations"), ("diff a b", "differences")):
        status, out, _ = p4pf(f"{command} --json")
        found = [each for item in json.loads(out)[key] for each in item.get("refutations", [item])]
        assert status == 1 and all(f" {listed[0]} " in each["packet"] + " " for each in found)
    dead = f"pass in on dmz from {listed[0]}\n"
    assert "a:12: never wins" in p4pf("lint a", a=files["a"] + dead)[1]
    assert "b:12:" not in p4pf("lint b", b=files["b"] + dead)[1]
