"""Files as editors and web pages leave them."""

import pytest
from language_support import NET_TOML, NETWORK, errors, load

from p4pf.compiler.network_file import parse_network

RULES = """# café
nets = "{ 2001:db8::a, \\
  10.0.0.0/8 }"
table <t> file "/list"
pass in \\
  from $nets to <t>
"""
TABLE = "# café\n2001:db8::b 192.0.2.0/24\n"

SAVED_AS = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 without bom": lambda text: text.encode("utf-16-be"),
    "latin-1": lambda text: text.encode("latin-1"),
    "bom and latin-1": lambda text: b"\xef\xbb\xbf" + text.encode("latin-1"),
    "tabs": lambda text: text.replace(" ", "\t").encode(),
    "no final newline": lambda text: text.rstrip().encode(),
    "upper-case ipv6": lambda text: text.replace("db8", "DB8").replace("::a", "::A").encode(),
    "trailing spaces": lambda text: text.replace("\n", " \t\n").encode(),
}


def meaning(folder, save):
    (folder / "pf.conf").write_bytes(save(RULES))
    (folder / "list").write_bytes(save(TABLE))
    ruleset = load(folder / "pf.conf", root=folder)
    return ruleset.rules, ruleset.tables[0].entries, parse_network(save("# café" + NET_TOML))


@pytest.mark.parametrize("form", SAVED_AS)
def test_the_same_as_a_clean_file(tmp_path, form):
    rules, entries, network = meaning(tmp_path, str.encode)
    assert (len(rules), len(entries), network) == (2, 2, NETWORK)
    assert meaning(tmp_path, SAVED_AS[form]) == (rules, entries, network)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a = \u201clan\u201d", "smart quote"),
        ("pass label \u2018x\u2019", "smart quote"),
        ('a = "lan\u201d', "smart quote"),
        ('a = "lan\u201d\nb = "dc0"', "smart quote"),
        ("pass\u00a0in", "no-break space"),
        ('a = "{ lan\u00a0dc0 }"\npass on $a', "no-break space"),
        ("pass in\u200b", "zero width space"),
        ("pass allow\u2013opts", "dash"),
        ("pass \\ # why", "backslash"),
        ("pass\0", "control character"),
    ],
)
def test_the_cause_is_named(text, cause):
    (problem,) = errors(text)
    assert cause in problem.cause


def test_a_space_after_a_backslash_continues_the_line_with_a_warning():
    ruleset = load("block \\ \n on lan")
    assert ruleset.rules == load("block on lan").rules
    assert "space after the backslash" in ruleset.warnings[0].cause


def test_a_comment_that_swallows_a_rule_is_pointed_out():
    ruleset = load("# off \\\nblock\n# off \\\n# too")
    assert ruleset.rules == ()
    assert [each.position.line for each in ruleset.warnings] == [2]
