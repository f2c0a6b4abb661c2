"""What `diff` counts as a difference, and what it leaves open."""

from ipaddress import ip_address

import pytest
from analysis_support import NETWORK, subject

from p4pf.compiler.addresses import Family
from p4pf.compiler.analysis.compare import Ignore, Result, compare
from p4pf.compiler.analysis.subject import World
from p4pf.compiler.analysis.symbolic.model import Model
from p4pf.compiler.analysis.symbolic.space import Space
from p4pf.compiler.analysis.treatment import Aspect


def diff(first, second, **options):
    return compare(*(subject(text.replace("; ", "\n")) for text in (first, second)), **options)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("block; pass proto tcp to port 22", "pass quick proto tcp to port 22 label ssh; block"),
        (
            "block from { 10.0.0.2 2001:db8::/32 }",
            "table <t> const { 10.0.0.2 2001:db8::/32 }; block from <t>",
        ),
        ("block out on egress", "block out on egress inet; block out on egress inet6"),
        ("block proto udp to port 0; block proto ah; block out from 240.0.0.0/4 received-on lan", ""),
        ("block inet6 proto icmp6 icmp6-type neighbrsol", ""),
        (
            "block out inet6 proto icmp6 icmp6-type routeradv received-on lan",
            "",
        ),
        ("block out on inside", "block out on { lan vlan10 }"),
        ("block in from lan:network", "block in from { 10.0.0.0/24 2001:db8:1::/64 }"),
        ("match in on lan tag A; block out on egress tagged A", "block out on egress received-on lan"),
        ("block out on { lan wan dmz vlan10 }", "block out"),
        ("block in from 10.0.0.0/23", "block in from 10.0.0.0/24; block in from 10.0.1.0/24"),
        ("match in on lan tag A; block out tagged A", "block out received-on lan"),
        (
            "match out on wan inet nat-to 198.51.100.1; pass out",
            "pass out; pass out on wan inet nat-to wan",
        ),
        (
            "pass in proto tcp to 10.0.0.80 port 80:90 rdr-to 10.0.0.80 port 80:*",
            "pass in proto tcp to 10.0.0.80 port 80:90",
        ),
        ("anchor in {; block on wan; }", "block in on wan"),
        (
            'block; anchor "a/*"; pass proto tcp; pass proto udp',
            'block; anchor "a/*"; pass proto { udp tcp }',
        ),
        ('anchor "a" in on dmz; block out received-on lo0', 'anchor "a" in on dmz'),
        ("pass; block in probability 10%", "pass label x; block in probability 10%"),
    ],
)
def test_same(first, second):
    assert diff(first, second).result is Result.SAME


@pytest.mark.parametrize(
    ("first", "second", "aspect"),
    [
        ("block from 2001:db8:1::2", "block from 2001:db8:1::3", Aspect.VERDICT),
        ("block in inet6 proto icmp6 icmp6-type routeradv", "", Aspect.VERDICT),
        ("block", "block return", Aspect.REPLY),
        ("block", "block log", Aspect.LOG),
        ("pass in", "pass in keep state (max 10)", Aspect.STATE_IN),
        (
            'anchor "a" {; table <t> persist; pass in proto tcp keep state (max-src-conn 1 overload <t>); }',
            'anchor "a" {; pass in proto tcp keep state (max-src-conn 1 overload <t>); }',
            Aspect.STATE_IN,
        ),
        ("pass out", "pass out modulate state", Aspect.STATE_OUT),
        ("pass", "pass allow-opts", Aspect.VERDICT),
        (
            "pass out inet nat-to 198.51.100.1",
            "pass out inet nat-to 198.51.100.1 static-port",
            Aspect.SOURCE_PORT,
        ),
        (
            "pass out inet nat-to { 1.1.1.1 1.1.1.2 }",
            "pass out inet nat-to { 1.1.1.1 1.1.1.3 }",
            Aspect.SOURCE,
        ),
        (
            "pass in inet rdr-to 10.0.0.0/25 bitmask",
            "pass in inet rdr-to 10.0.0.0/26 bitmask",
            Aspect.DESTINATION,
        ),
        ("pass in on lan inet", "pass in on lan inet route-to 10.0.2.2", Aspect.INTERFACE),
        ("pass in on wan inet", "pass in on wan inet reply-to 198.51.100.254", Aspect.REPLY_TO_IN),
        ("match in scrub (max-mss 1400)", "match in scrub (max-mss 1440)", Aspect.MAX_MSS),
        ("set reassemble no", "set reassemble yes", Aspect.VERDICT),
        ("scrub in on wan all", "scrub on wan all", Aspect.VERDICT),
        ("block in probability 10%", "block in probability 20%", Aspect.VERDICT),
    ],
)
def test_different(first, second, aspect):
    found = diff(first, second, limit=2)
    assert found.result is Result.DIFFERENT
    assert any(aspect in each.aspects for each in found.examples)


def test_each_changed_line_gets_an_example():
    found = diff("block in; pass in proto tcp to port 22", "block in; pass in proto tcp to port 25")
    assert sorted(each.probe.packet.dport for each in found.examples) == [22, 25]
    assert not found.more


def test_a_migration_differs_only_for_strays():
    classic = """scrub in all
        nat on wan inet from 10.0.0.0/24 -> (wan)
        rdr on wan proto tcp to 198.51.100.1 port 8080 -> 10.0.0.80 port 80
        block; pass out; pass in on lan; pass in on wan proto tcp to 10.0.0.80 port 80"""
    modern = """match out on wan inet from 10.0.0.0/24 nat-to (wan)
        match in on wan proto tcp to 198.51.100.1 port 8080 rdr-to 10.0.0.80 port 80
        block; pass out; pass in on lan; pass in on wan proto tcp to 10.0.0.80 port 80"""
    assert diff(classic, modern).result is Result.DIFFERENT
    assert diff(classic, modern, ignore=frozenset([Ignore.STRAYS])).result is Result.SAME
    wrong = modern.replace("to 10.0.0.80 port 80\n", "to 10.0.0.80 port 81\n")
    assert diff(classic, wrong, ignore=frozenset([Ignore.STRAYS])).result is Result.DIFFERENT


@pytest.mark.parametrize(
    ("first", "second", "given"),
    [
        ("table <bad> persist; block in from <bad>", "", "<bad> holds "),
        ("table <t> persist { 10.0.0.2 }; block in from <t>", "block in from 10.0.0.2", "<t> "),
        ("table <t> persist { 10.0.0.2 }; pass in inet rdr-to <t>", "pass in inet rdr-to 10.0.0.2", "<t> "),
        ('block; anchor "a"', 'anchor "a"; block', "anchor a holds `pass`"),
        ('rdr-anchor "a/*"', "scrub-anchor b", "anchor "),
        ("table <t> { 10.0.0.2 }; block in from <t>", "block in from 10.0.0.2", "<t> "),
        ('anchor "a" {; block; }', "block", "anchor a holds"),
        ("block out on wan", "block out on egress", "the default route leads straight out of lan"),
        ("set skip on wan; block", "set skip on egress; block", "the default route"),
        ("block in from wan:network", "block in from egress:network", "the default route"),
        (
            "table <t> const { wan }; block from <t>",
            "table <t> const { egress }; block from <t>",
            "the default",
        ),
        ("pass out inet nat-to (wan)", "pass out inet nat-to 198.51.100.1", "wan is renumbered"),
        ("pass out inet nat-to (wan)", "pass out inet nat-to (wan:0)", "wan also has"),
        ("pass in inet to 8.8.8.8 route-to 198.51.100.254", "pass in inet to 8.8.8.8", "the default route"),
        ('anchor "a" in on dmz; block out from no-route', 'anchor "a" in on dmz', "there is no default"),
        (
            "block in on wan from urpf-failed to 10.0.0.9; block in on wan from ! 8.8.8.8",
            "block in on wan from ! 8.8.8.8",
            "the default",
        ),
        ("match out inet nat-to (wan); pass out inet", "pass out inet nat-to (wan)", "wan has no address"),
        ("block out on dmz to 10.0.0.2", "", "a route to 10.0.0.2 leads straight out of dmz"),
    ],
)
def test_a_difference_that_waits_for_run_time(first, second, given):
    assert diff(first, second, as_loaded=True).result is Result.SAME
    assert diff(first, second, limit=1).examples[0].given[0].startswith(given)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("block; pass in max-pkt-rate 10/1", "block; pass in max-pkt-rate 20/1"),
        ("block; pass in once", "block; pass in"),
        ("block in probability 50%", "block in; pass in no state probability 50%"),
    ],
)
def test_it_says_when_it_cannot_decide(first, second):
    found = diff(first, second)
    assert (found.result, found.examples) == (Result.UNDECIDED, []) and found.doubt


def test_routes_are_those_of_the_pipeline():
    for family in Family:
        exits = Model(Space(family), subject("pass"), World()).exits
        edges = {edge: way for way, spans in exits.items() for span in spans for edge in span}
        assert len(edges) > 20
        for address, way in edges.items():
            assert way == NETWORK.exit(family, address), ip_address(address)
