import pytest
from language_samples import CLASSIC, MODERN
from language_support import listing, load

from p4pf.compiler.printing import format_rule
from p4pf.compiler.rules import Dialect

CASES = [(Dialect.MODERN, *case) for case in MODERN] + [(Dialect.CLASSIC, *case) for case in CLASSIC]


@pytest.mark.parametrize(("dialect", "written", "printed"), CASES, ids=[case[1][:50] for case in CASES])
def test_prints_and_prints_back(dialect, written, printed):
    printed = written if printed == "=" else printed
    assert "\n".join(listing(written, dialect=dialect)) == printed
    assert "\n".join(listing(printed, dialect=dialect)) == printed


def test_modern_ports_can_be_named():
    (rule,) = load("block proto tcp to port 22").rules
    assert format_rule(rule, Dialect.MODERN, port_names=True).endswith("port = ssh")


def test_only_the_echo_of_a_file_shortens_a_pool():
    text = "match in rdr-to { 10.0.0.2 weight 3, 10.0.0.3 }\nmatch from 10.0.0.0/24 binat-to 192.0.2.0/24"
    assert [format_rule(rule, Dialect.MODERN).partition("-to ")[2] for rule in load(text).rules] == [
        "{ 10.0.0.2 weight 3, 10.0.0.3 } round-robin",
        "192.0.2.0/24 bitmask static-port",
        "10.0.0.0/24 bitmask",
    ]


def test_a_rule_with_both_translations_prints_both():
    line = "match in inet all nat-to 10.0.0.1 rdr-to 10.0.0.2"
    assert listing(line) == [line]
