"""Files as editors and web pages leave them."""

import pytest
from language_support import NET_TOML, NETWORK, errors, load

from p4pf.compiler.diagnostics import ConfigError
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
    "bom": lambda text: text.encode("utf-8-sig"),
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


@pytest.mark.parametrize("mark", "\r\v\f\x1c\x85\u2028\u2029")
def test_only_a_line_feed_ends_a_comment(tmp_path, mark):
    (tmp_path / "list").write_bytes(f"10.0.0.1\n# was:{mark}10.0.0.2\n".encode())
    (tmp_path / "pf.conf").write_bytes(f'block all\n# was:{mark}pass all\ntable <t> file "/list"\n'.encode())
    ruleset = load(tmp_path / "pf.conf", root=tmp_path)
    assert (ruleset.rules, len(ruleset.tables[0].entries)) == (load("block all").rules, 1)
    assert [each.position.line for each in ruleset.warnings] == [2]


def test_a_macro_can_start_a_comment():
    assert load('off = "#"\n$off pass all\nblock all $off\n').rules == load("block all").rules
    assert "cut off" in errors('a = "lan # inside"\npass on $a proto tcp')[0].cause


@pytest.mark.parametrize(
    ("name", "data", "line", "cause"),
    [
        ("pf.conf", b'block\npass label "caf\xe9"\n', 2, "not UTF-8 (0xE9)"),
        ("pf.conf", b'block\nunused = "caf\xe9"\n', 2, "not UTF-8 (0xE9)"),
        ("pf.conf", b'block\nunused = "a\0"\n', 2, "control character"),
        ("pf.conf", b"block\npass\xa0in\n", 2, "not UTF-8 (0xA0)"),
        ("pf.conf", b"block\nblock\rpass\n", 2, "carriage return"),
        ("pf.conf", b"# rules\rblock in\rblock out\r", 1, "carriage return"),
        ("pf.conf", "block\n".encode("utf-16"), 1, "not UTF-8 (0xFF)"),
        ("pf.conf", "# rules\nblock\n".encode("utf-16-le"), 2, "control character"),
        ("more", b"\r\nblock \xff\r\n", 2, "not UTF-8 (0xFF)"),
        ("list", b"10.0.0.1\n10.0.0.2@\xe9\n", 2, "not UTF-8 (0xE9)"),
        ("list", "10.0.0.1\n10.0.0.2\u202810.0.0.3\n".encode(), 2, "line separator"),
        ("list", b"# bans\r10.0.0.1\r10.0.0.2\r", 1, "carriage return"),
        ("etc/hosts", b"10.0.0.1 db\n10.0.0.2 caf\xe9\n", 2, "not UTF-8 (0xE9)"),
        ("etc/hosts", b"10.0.0.1 a\r10.0.0.2 db\n", 1, "carriage return"),
    ],
)
def test_a_bad_byte_is_reported_with_its_line(tmp_path, name, data, line, cause):
    (tmp_path / "etc").mkdir()
    main = b'include "/more"\ntable <t> file "/list"\nblock to db\n'
    files = {"pf.conf": main, "more": b"", "list": b"", "etc/hosts": b"10.0.0.1 db # caf\xe9\r\n"}
    for path, content in (files | {name: data}).items():
        (tmp_path / path).write_bytes(content)
    first = errors(tmp_path / "pf.conf", root=tmp_path)[0]
    assert first.position.file.endswith(name) and first.position.line == line and cause in first.cause


@pytest.mark.parametrize("line", [b'device = "#caf\xe9"', b"port\xa0= 1", b"# was:\rport = 1"])
def test_a_bad_byte_in_net_toml_is_reported_with_its_line(line):
    with pytest.raises(ConfigError, match=r"^net.toml:2: (a byte that is not UTF-8|not valid TOML)"):
        parse_network(b"[interfaces.lan] # caf\xe9\n" + line + b"\n")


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
