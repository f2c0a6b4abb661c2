"""What `-sr` and `-sn` print loads back as the same rules. The outside cases have this check too."""

import random

import pytest
from language_support import assert_loads_back, load

from p4pf.compiler.diagnostics import ConfigError
from p4pf.compiler.rules import Dialect

HOSTS = (
    *("any", "any", "10.0.0.2", "! 10/8", "0/0", "! ::/0", "fe80::1%lan", "::1.2.3.4", "lan:network", "<t>"),
    *("! <t>", "(dc0)", "(lan:0)/24", "(lan:network)/0", "10.0.0.1 - 10.0.0.1", "no-route", "{ ::1 self }"),
)
PORTS = ("", "", "port 80", "port != 8080", "port 591", "port 0", "port 7:7", "port 1:9", "port 5 <> 5")
POOLS = (
    *("192.0.2.1", "192.0.2.0/24", "(dc0)", "(dc0:0)", "(dc0:0)/24", "dc0", "<t>", "2001:db8::/64", "lan"),
    *("{ 192.0.2.1 192.0.2.2 }", "{ 192.0.2.1 weight 2, 192.0.2.8/30 }", "192.0.2.1 weight 3", "0/0"),
)
POOL_OPTIONS = (
    *("", "", "", "port 80", "port 9:5", "port 0", "port 0:9", "port 90:*", "port 50001:65535", "bitmask"),
    *("random sticky-address", "source-hash", "source-hash key", "least-states", "static-port"),
)
TEXTS = (
    *(
        "A",
        '"two  words"',
        '" a"',
        '"7"',
        '"-7"',
        '"a\\\\"',
        '"a\\"b"',
        "'a\\\"b'",
        '"a\\\\ b"',
        '"a\\\\\\ b"',
    ),
    *('"a\\b"', '"$if:$nr"', '"#"', '"é"', '"port"', '"source limiter"', '"a\tb"', '"{"', "source"),
)
OPTIONS = (
    *("flags any", "flags /SA", "no state", "modulate state", "synproxy state", "keep state (floating)"),
    *("keep state (max 10)", "keep state (max 10, adaptive.start 0)", "keep state (max 1, tcp.first 0)"),
    *("keep state (max 50, adaptive.start 0, adaptive.end 0)", "keep state (source-track)", "fragment"),
    *("keep state (max-src-conn-rate 2/7, overload <t> flush, src.track 3)", "keep state (max 0, sloppy)"),
    *("probability 0.333333333333", "probability 0", "probability 0.00000001%", "tos 0", "tos 3", "once"),
    *("set tos 0", "set prio (1, 1)", "set queue (a, b)", 'queue "a b"', 'queue "in"', "set delay 0"),
    *(
        "scrub (min-ttl 0)",
        "scrub (no-df set-tos 8)",
        "icmp-type 3 code 99",
        "icmp6-type 1 code 2",
        "rtable 0",
    ),
    *("user 5:9", "user www", "group != unknown", 'user "from"', "! received-on any", "max-pkt-rate 1/1"),
    *("allow-opts", "divert-to 8000", "divert-to 127.0.0.1 port 80", "dnpipe (1, 2)", "ridentifier 7"),
    *("label {text}", "label {text} label {text}", "tag {text}", "! tagged {text}"),
    *("nat-to {pool}", "rdr-to {pool}", "binat-to {pool}", "route-to {pool}", "reply-to 192.0.2.1@dc0"),
)
ACTIONS = (
    *("pass", "pass in", "pass out log (all) quick", "match", "match in", "match out", 'anchor "a/*" in'),
    *("block", "block return-rst(ttl 0)", "block return-icmp(1, 2)", "block return-icmp6(1)", "block return"),
    *(
        "pass in on rdomain 0",
        "pass in on ! lan",
        "pass in route-to dc0",
        "pass in reply-to (dc0 <t>) random",
    ),
    'anchor "a\\"b"',
)
CLASSIC_RULES = (
    *("nat {match} -> {pool}", "rdr pass log (all) {match} tag {text} -> {pool}", "binat {match} -> {pool}"),
    *("no nat {match} tagged {text}", "no binat {match}", "rdr-anchor a {match}", "no scrub {match} no-df"),
    *("scrub {match} no-df, set-tos 0 min-ttl 0", "no scrub in {match} fragment reassemble"),
    "no scrub {match} reassemble tcp",
)
POLICIES = ("", "", "set block-policy return\n", "set state-policy if-bound\n", "set state-defaults max 20\n")


def generate(rng):
    pick = rng.choice
    protocol = pick(("", "proto tcp", "proto tcp", "proto { udp tcp }", "proto icmp", "proto 58", "proto 57"))
    ports = PORTS if "tcp" in protocol else [""]
    match = f"{pick(('', '', 'inet', 'inet6'))} {protocol} from {pick(HOSTS)} {pick(ports)} to {pick(HOSTS)}"
    filtering = " ".join([pick(ACTIONS), "{match}", *rng.sample(OPTIONS, pick((1, 1, 2, 3)))])
    return pick(POLICIES) + (filtering if rng.random() < 0.8 else pick(CLASSIC_RULES)).format(
        match=f"{match} {pick(ports)}", pool=f"{pick(POOLS)} {pick(POOL_OPTIONS)}", text=pick(TEXTS)
    )


@pytest.mark.parametrize("dialect", Dialect)
def test_generated_rules(dialect):
    rng, loaded = random.Random(1), 0
    for _ in range(1500):
        text = generate(rng)
        try:
            ruleset = load(text, dialect=dialect)
        except ConfigError:
            continue
        loaded += 1
        try:
            assert_loads_back(ruleset)
        except BaseException as error:
            error.add_note(f"input: {text}")
            raise
    assert loaded > 300
