"""Service and protocol names: built in, or from the root."""

import pytest
from language_support import errors, listing, load

from p4pf.compiler import names
from p4pf.compiler.rules import Dialect


def port(name, **options):
    return load(f"block proto udp to port {name}", **options).rules[0].dst.port.low


@pytest.mark.parametrize(
    ("name", "modern", "classic"),
    [
        ("iscsi", 3260, 860),
        ("ripng", 2603, 521),
        ("webster", 2627, 765),
        ("bgpd", 2605, 2605),
        ("conserver", 3109, 3109),
        ("ospf6d", 2606, 2606),
        ("amt-redir-tls", 16995, 16995),
        ("802-11-iapp", 3517, 3517),
        ("tacas+", 49, 49),
    ],
)
def test_a_service_has_its_systems_port(name, modern, classic):
    assert (port(name), port(name, dialect=Dialect.CLASSIC)) == (modern, classic)


@pytest.mark.parametrize(("name", "number"), [("st2", 5), ("tp++", 39), ("PNNI", 102), ("crudp", 127)])
def test_protocols(name, number):
    assert load(f"block proto {name}").rules[0].protocol == number


@pytest.mark.parametrize("dialect", [Dialect.CLASSIC, Dialect.FREEBSD])
@pytest.mark.parametrize("protocol", ["tcp", "udp"])
def test_every_printed_name_reads_back(protocol, dialect):
    ports = " ".join(map(str, sorted(set(names.SERVICES[Dialect.MODERN].values()))))
    text, classic = f"block proto {protocol} to port {{ {ports} }}", {"dialect": dialect}
    printed = listing(text, **classic)
    assert any(line.endswith("port = domain") for line in printed)
    assert load("\n".join(printed), **classic).rules == load(text, **classic).rules
    # Nothing in such a listing tells its dialect.
    assert load("\n".join(printed)).rules == load(text, **classic).rules


def printed_ports(text, **options):
    return [line.rpartition(" ")[2] for line in listing(text, **options) if "port" in line]


def test_listings_have_the_names_of_their_system():
    text = "block proto { tcp udp } to port { 80 6667 514 8080 }"
    assert printed_ports(text, dialect=Dialect.CLASSIC)[:4] == ["www", "6667", "shell", "8080"]
    freebsd = ["http", "ircd", "shell", "8080", "http", "6667", "syslog", "8080"]
    assert printed_ports(text, dialect=Dialect.FREEBSD) == printed_ports(f"scrub\n{text}") == freebsd


def test_accounts_have_the_ids_of_their_system():
    rules = [load("block proto tcp user www group nobody", dialect=each).rules[0] for each in Dialect]
    assert [(rule.user.low, rule.group.low) for rule in rules] == [(67, 32767), (67, 32767), (80, 65534)]


def test_freebsd_lists_ipv6_first_on_loopback_but_translates_ipv4():
    ruleset = load("nat from self -> (dc0)\nrdr -> lo0\nblock from lo0\npass in divert-to lo0 port 1")
    assert {rule.family for rule in ruleset.nat_rules + ruleset.rdr_rules} == {4}
    assert [rule.family for rule in (ruleset.rules[0], *ruleset.rules[-2:])] == [6, 4, 4]


@pytest.fixture
def root(tmp_path):
    (tmp_path / "etc").mkdir()
    (tmp_path / "etc/services").write_bytes(
        b"ssh 2222/tcp secure # caf\xe9\r\nssh 22/tcp\napp 1/udp\napp 2/tcp\nlog\t3/udp beat\n"
        b"zip 6/ddp\nbroken\n80 81/tcp\n"
    )
    return tmp_path


def test_the_roots_services_decide(root):
    wanted = {"ssh": 2222, "secure": 2222, "app": 2, "beat": 3, "80": 80}
    assert {name: port(name, root=root) for name in wanted} == wanted
    for name in ("https", "zip", "broken"):
        assert "unknown port" in errors(f"block proto tcp to port {name}", root=root)[0].cause


def test_the_roots_services_are_printed_if_they_read_back(root):
    text = "scrub\nblock proto tcp to port { 2222 22 2 81 443 }\nblock proto udp to port { 1 3 }"
    assert printed_ports(text, root=root) == ["ssh", "22", "app", "81", "443", "1", "3"]


def test_the_roots_protocols_decide(root):
    (root / "etc/protocols").write_text("pfsync 249 PFSYNC\nmine 253 OURS\n")
    assert [each.protocol for each in load("block proto { pfsync OURS }", root=root).rules] == [249, 253]
    assert "unknown protocol" in errors("block proto gre", root=root)[0].cause


@pytest.mark.parametrize("name", ["protocols", "hosts"])
def test_a_list_that_cannot_be_read_is_not_passed_over(root, name):
    (root / "etc" / name).mkdir()
    assert "cannot read it" in errors("block proto tcp to localhost", root=root)[0].cause
