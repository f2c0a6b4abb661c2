"""trace, lint, diff and optimize, as a user runs them."""

import json
import subprocess
import sys

import pytest
from analysis_support import subject

from p4pf.compiler.analysis.lint import lint
from p4pf.compiler.analysis.optimizer import optimize

GATEWAY = """\
block return
match out on wan inet from lan:network nat-to (wan)
pass in on lan
pass out
pass in on wan inet proto tcp to (wan) port 8080 rdr-to 10.0.0.80 port 80
"""


def test_trace_shows_both_passes_the_route_and_the_translation(p4pf):
    status, out, _ = p4pf("trace -f a tcp from 10.0.0.2 to 203.0.113.7 port https", a=GATEWAY)
    assert status == 0
    assert "  wins     a:3  pass in on lan" in out and "  applies  a:2  match out" in out
    assert "route: out of wan, by way of 198.51.100.254" in out
    assert "becomes 198.51.100.1 port 50001 to 203.0.113.7 port 443" in out


def test_trace_json(p4pf):
    status, out, _ = p4pf("trace -f a --json tcp 203.0.113.7:999 wan:8080", a=GATEWAY)
    found = json.loads(out)
    assert (status, [each["winner"]["line"] for each in found["passes"]]) == (0, [5, 4])
    assert (found["treatment"]["destination"], found["route"]["interface"]) == ("10.0.0.80", "lan")
    status, out, _ = p4pf("trace -f a --json on wan tcp [2001:db8:ff::7]:999 [2001:db8:1::2]:22")
    assert (status, json.loads(out)["treatment"]) == (1, {"verdict": "dropped", "reply": "TCP reset"})


@pytest.mark.parametrize(
    ("packet", "cause"),
    [
        ("tcp from 10.0.0.2", "needs a protocol, a source and a destination"),
        ("tcp from 10.0.0.2 to 10.0.2.2", "needs a destination port"),
        ("udp from 10.0.0.2 to ::2 port 1", "one family"),
        ("icmp from 10.0.0.2 to 10.0.2.2 port 1", "`port` does not go with protocol icmp"),
        ("udp 10.0.0.2 10.0.2.2:70000", "from 0 to 65535"),
        ("proto ah from 10.0.0.2 to 10.0.2.2", "the rules see what follows it"),
        ("on wna icmp 10.0.0.2 10.0.2.2", "use one of: lan"),
        ("icmp 10.0.0.2 10.0.2.2 fragmnet", "did you mean `fragment`"),
    ],
)
def test_trace_refuses_a_bad_packet(p4pf, packet, cause):
    status, out, err = p4pf(f"trace -f a {packet}", a=GATEWAY)
    assert (status, out) == (2, "") and cause in err


@pytest.mark.parametrize(
    ("packet", "fate"),
    [
        ("tcp 10.0.0.2 203.0.113.7:0", "dropped (before the rules"),
        ("udp 10.0.0.2:0 203.0.113.7:53", "forwarded"),
        ("udp 10.0.0.2 240.0.0.1:53", "dropped (its destination"),
        ("udp 10.0.0.2 169.254.0.1:53", "dropped (its destination"),
        ("udp 10.0.0.2 203.0.113.7:99", "dropped (its destination"),
        ("udp 2001:db8:1::2 [::]:53", "dropped (its destination"),
        ("on lan udp 0.1.2.3 203.0.113.7:53", "dropped (its source"),
        ("on lan udp 169.254.0.1 10.0.0.1:53", "delivered"),
        ("on self udp 198.51.100.1 169.254.0.1:53", "forwarded"),
        ("on self udp 127.0.0.1 203.0.113.7:53", "dropped (its source"),
        ("on lan icmp 2001:db8:1::2 2001:db8:3::2 icmp-type routeradv", "dropped (neighbor"),
        ("on lan icmp 2001:db8:1::2 2001:db8:1::1 icmp-type 131", "dropped (before the rules"),
        ("on lan icmp fe80::2 ff02::1 icmp-type 131", "dropped (the firewall gets broadcasts"),
        ("on lan icmp fe80::2 ff02::1 icmp-type 130", "delivered to the firewall (before the rules"),
        ("on lan udp 0.0.0.0:68 255.255.255.255:67", "dropped (the firewall gets broadcasts"),
        ("on lan icmp fe80::2 ff02::1 icmp-type neighbrsol", "delivered to the firewall (before the rules"),
    ],
)
def test_trace_knows_what_the_pipeline_drops_by_itself(p4pf, packet, fate):
    rules = "pass\npass in inet proto udp to port 99 rdr-to 0.0.0.9\n"
    assert f"result: {fate}" in p4pf(f"trace -f a {packet}", a=rules)[1]


def test_diff_exit_codes_and_examples(p4pf):
    assert p4pf("diff a b", a=GATEWAY, b=GATEWAY + "pass out\n")[0] == 0
    status, out, _ = p4pf("diff a b --json", b=GATEWAY + "block in quick from 10.0.0.3\n")
    example = json.loads(out)["differences"][0]
    assert status == 1
    assert [p4pf(f"trace -f {name} {example['packet']}")[0] for name in "ab"] == [0, 1]
    assert "in on lan: b:6: block drop in quick inet from 10.0.0.3" in p4pf("diff a b")[1]
    assert p4pf("diff a b", b=GATEWAY.replace("on lan\n", "on lan once\n"))[0] == 3
    assert p4pf("diff a missing")[0] == 2
    status, out, _ = p4pf("diff a b --json", b="pass from $nobody\n")
    assert (status, json.loads(out)["errors"][0]["line"]) == (2, 1)


def test_lint_exit_codes(p4pf):
    assert p4pf("lint a", a=GATEWAY)[:2] == (0, "no findings\n")
    status, out, _ = p4pf("lint a --json", net=False, a="pass on em0\nblock\n")
    [finding] = json.loads(out)["findings"]
    assert (status, finding["check"], finding["related"]) == (1, "shadowed", [{"file": "a", "line": 2}])
    assert p4pf("lint a --ignore shadowed", net=False)[0] == 0


def test_nothing_is_concluded_from_guessed_addresses(p4pf):
    rules = "block in quick from 198.51.100.0/24\nblock in quick from 10.0.0.0/8\npass in from em0\n"
    rules += "".join(f"pass out inet from em0 to 192.0.2.{number}\n" for number in (1, 5, 9))
    assert p4pf("lint a", net=False, a=rules)[0] == 0
    assert sorted(p4pf("optimize a", net=False)[1].splitlines()) == sorted(rules.splitlines())


RDR = "rdr {} on wan proto tcp to 198.51.100.1 port 80 -> 10.0.0.80"
OVERLOAD = "pass in proto tcp to port 22 keep state (max-src-conn 3, overload <o>)"
UNBLOCKED = "unblocked-overload"


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        ("block quick from 10.0.0.0/8; pass from 10.0.0.2", [("shadowed", 2, [1])]),
        ("set skip on dmz; block on dmz", [("shadowed", 2, [1])]),
        ("block quick proto tcp to port 22; pass proto tcp to port { 22 80 }", [("partly-shadowed", 2, [1])]),
        ("block; pass proto tcp; pass proto tcp to port 22", [("redundant", 3, [2])]),
        ("pass out tagged TYPO", [("never-matches", 1, [])]),
        ("pass in on lan tag A; pass in; block out tagged A", []),
        ("table <t> persist { 10.0.0.0/8 }; block quick from <t>; pass from 10.0.0.2", []),
        ("table <t> const { 10.0.0.0/8 }; block quick from <t>; pass from 10.0.0.2", [("shadowed", 3, [2])]),
        ('pass to 10.0.0.2; anchor "a"; block to 10.0.0.2', []),
        ('x = "1"; table <t> { 10.0.0.2 }', [("unused-macro", 1, []), ("unused-table", 2, [])]),
        (RDR.format("") + "; block; pass to 198.51.100.1", [("blocked-redirect", 1, [2])]),
        (RDR.format("") + "; block out", [("blocked-redirect", 1, [2])]),
        (RDR.format("") + '; block; anchor "a"', []),
        (
            "table <bad> persist; " + RDR.format("pass") + "; block quick from <bad>",
            [("bypassed-block", 2, [3])],
        ),
        (RDR.format("pass") + "; block in", []),
        (OVERLOAD, [(UNBLOCKED, 1, [])]),
        (OVERLOAD + '; block to <o>; anchor "a"', [(UNBLOCKED, 1, [])]),
        ("block in; block in log from <o>; " + OVERLOAD, [(UNBLOCKED, 3, [2])]),
        ("block quick from <o>; " + OVERLOAD, []),
        ("block in; " + OVERLOAD.replace("to port", "from ! <o> to port"), []),
        (OVERLOAD + "; match in from <o> tag X; block out tagged X", []),
        (OVERLOAD + "; pass in inet proto tcp from <o> rdr-to 10.0.2.2", []),
        ("anchor {; block quick from <o>; }; " + OVERLOAD, []),
        ("anchor {; table <o> persist; block quick from <o>; }; " + OVERLOAD, [(UNBLOCKED, 5, [])]),
    ],
)
def test_findings(rules, expected):
    findings = lint(subject(rules.replace("; ", "\n")))
    assert [(f.check, f.position.line, [each.line for each in f.related]) for f in findings] == expected


def test_optimize_keeps_the_text_and_folds_around_what_must_stay():
    result = optimize(
        subject(
            'outside = "wan"\nblock in\npass in on lan proto tcp \\\n  to port 22  # covered below\n'
            "block in log quick from 192.0.2.1\nblock in log quick from 192.0.2.7\n"
            "pass in quick on $outside from 192.0.2.0/24\nblock in log quick from 192.0.2.9\n"
            "block in log quick from 198.18.0.0/15\n# Trusted.\npass in on lan"
        )
    )
    assert result.rules == (8, 5)
    assert "table <folded_1> const { 192.0.2.1 192.0.2.7 198.18.0.0/15 }\n" in result.text
    assert "on $outside" in result.text and "# Trusted.\npass in on lan\n" in result.text
    assert "port 22" not in result.text


def test_optimize_puts_busy_rules_first_but_not_past_a_rival(p4pf):
    lines = [f"pass in quick inet proto tcp from any to any port = {port} flags S/SA" for port in range(1, 9)]
    lines.insert(4, "block drop in quick inet proto tcp from 10.0.0.3 to any port = 8")
    rows = [{"number": n, "anchor": "", "text": text, "evaluations": 1} for n, text in enumerate(lines)]
    rows[-1]["evaluations"] = 1000
    status, out, err = p4pf("optimize a --counters c", a="\n".join(lines), c=json.dumps(rows))
    assert (status, out.splitlines()[:2]) == (0, [lines[4], lines[-1]]) and "proved the same" in err
    assert p4pf("optimize a --counters c", c='{"rules": 1}')[:2] == (2, "")


def test_the_commands_need_no_grpc():
    modules = ", ".join(f"p4pf.cli.{name}" for name in ("trace", "lint", "check", "diff", "optimize"))
    code = f"import sys, {modules}; sys.exit('grpc' in sys.modules or 'finsy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
