"""Table files, which are read in bulk, against a model that takes one word at a time."""

import random
import re
from dataclasses import replace

import pytest
from language_support import NETWORK, load

from p4pf.compiler import limits
from p4pf.compiler.addresses import TableEntry
from p4pf.compiler.diagnostics import ConfigError
from p4pf.compiler.inputs import Inputs, Snapshot
from p4pf.compiler.load import load_ruleset, parse_addresses, parse_table_file
from p4pf.compiler.syntax import address_runs, address_words
from p4pf.compiler.syntax.hosts import HostError, Hosts
from p4pf.compiler.syntax.memory import Memory

PLAIN = [
    "10.1.2.3",
    "0.0.0.0",
    "255.255.255.255",
    "::",
    "::1",
    "2001:DB8::ff",
    "1:2:3:4:5:6:7:8",
    "::ffff:1.2.3.4",
]
LENGTHS = ["", "", "", "/0", "/8", "/31", "/32", "/024"]
ODD = [
    "!!::1",
    "! ::2",
    "self",
    "010.0.0.1",
    "10.1/16",
    "::1/128",
    "::3@lo0",
    "::4 weight 7",
    "::5\nweight\t9",
]
WRONG = [
    "!",
    "/",
    "/8",
    "!/8",
    "::1/",
    "::1/129",
    "::1/999",
    "::1/0008",
    "::1/8/8",
    "::1//8",
    "1.2.3.4/33",
    "1.2.3",
    "1.2.3.256",
    "1.2.3.4,",
    "::1;x",
    ":::",
    "8",
    "weight",
    "1.2.3.4/-1",
    "1.2.3.4!",
    "é",
    "\x00",
    "\x1c",
    "\x7f",
    "�",
]
GAPS = [" ", "\n", "\n", "\r\n", "\t", "\n\n", "\f", "# a ::9 \xe9\udc80 # ;\n", " ;b 1.1.1.1\r\n", "\n;\n"]


def random_text(rng, wrong):
    def word():
        if rng.random() < 0.15:
            return rng.choice(WRONG if wrong and rng.random() < 0.5 else ODD)
        return rng.choice(["", "", "!"]) + rng.choice(PLAIN) + rng.choice(LENGTHS)

    text = "".join(word() + rng.choice(GAPS) for _ in range(rng.randrange(30)))
    return rng.choice(["", "\ufeff", "#\n", ";\n"]) + text + rng.choice(["", "# end", word()])


def word_by_word(text):
    """The entries, and the line and column of each error."""
    words, entries, errors, hosts = [], [], [], Hosts(NETWORK, Inputs(resolver=lambda _: []))
    for number, line in enumerate(text.removeprefix("\ufeff").split("\n"), 1):
        content = re.split(r"#|(?<!\S);", line, flags=re.ASCII)[0]
        if stray := re.search(r"[^!-~\s]", content, re.ASCII):
            return [], [(number, stray.start() + 1)]
        words += [(found[0], (number, found.start() + 1)) for found in re.finditer(r"\S+", content)]
    while words:
        word, place = words.pop(0)
        following = words.pop(0)[0] if words and word in ("!", "weight") else ""
        if word == "weight":
            if entries and following.isdigit():
                entries[-1] = replace(entries[-1], weight=int(following))
            else:
                errors.append(place)
            continue
        bare = (word := word + following).lstrip("!")
        try:
            for host in hosts.lookup(bare):
                at, negated = host.address, (len(word) - len(bare)) % 2 == 1
                entries.append(TableEntry(at.family, at.value, at.length, negated, None, host.interface))
        except HostError:
            errors.append(place)
    return [] if errors else entries, errors


def in_bulk(text):
    try:
        return list(parse_table_file(text, NETWORK, inputs=Inputs(resolver=lambda _: []))), []
    except ConfigError as error:
        return [], [(each.position.line, each.position.column) for each in error.diagnostics]


@pytest.mark.parametrize("piece", [7, 50, address_words.PIECE])
def test_files_read_as_their_words_do(piece, monkeypatch):
    monkeypatch.setattr(address_words, "PIECE", piece)
    rng = random.Random(piece)
    for turn in range(200):
        text = random_text(rng, wrong=turn % 2)
        assert in_bulk(text) == word_by_word(text), text


def test_one_odd_word_leaves_the_others_to_be_read_in_bulk(monkeypatch):
    asked, lookup = [], Hosts.lookup
    monkeypatch.setattr(Hosts, "lookup", lambda hosts, text: asked.append(text) or lookup(hosts, text))
    lines = "".join(f"10.0.{n}.0/24 ; {n}\r\n!2001:db8::{n}\r\n" for n in range(200))
    entries = parse_table_file(f"{lines}10.1/16 ::1 weight 2\n{lines}", NETWORK)
    assert (len(entries), entries[401].weight, asked) == (802, 2, ["10.1/16"])


@pytest.mark.parametrize("seed", range(20))
def test_the_first_entry_for_a_prefix_stands_unless_it_is_negated_and_another_is_not(seed):
    rng = random.Random(seed)
    words = [rng.choice(["", "!"]) + f"::{rng.randrange(6)} weight {n + 1}" for n in range(10)]
    kept, contested = {}, {}
    for entry in parse_addresses(words, NETWORK):
        if kept.setdefault(entry.prefix, entry).negated != entry.negated:
            contested[str(entry.prefix)] = None
            kept[entry.prefix] = kept[entry.prefix] if entry.negated else entry
    ruleset = load(f"table <t> persist {{ {' '.join(words)} }}")
    assert list(ruleset.tables[0].entries) == list(kept.values())
    assert [each.cause.split()[0] for each in ruleset.warnings] == list(contested)


@pytest.mark.parametrize(
    ("text", "errors"),
    [
        ("::1 weight 2 ! ::2 ::3 ::4 # ::5", []),
        ("::1 ::2 ::3 ::4 ::5", [(None, None)]),
        ("localhost ::2 ::3\n::4", [(2, 1)]),
        ("::2 ::3 ::4\n localhost", [(2, 2)]),
    ],
)
def test_the_limit_counts_entries(text, errors, monkeypatch):
    monkeypatch.setattr(limits, "TABLE_ENTRIES", 4)
    assert in_bulk(text)[1] == errors


def outcome(text):
    try:
        ruleset = load(text)
    except ConfigError as error:
        return str(error)
    return [list(table.entries) for table in ruleset.tables], ruleset.rules, list(map(str, ruleset.warnings))


def test_runs_in_a_list_read_as_their_words_do(monkeypatch):
    gaps = [" ", ", ", ",", "\n", ",\n", "\r\n ,", " \\\n", ",\\\n\t", "# a, } ::9\n", "\n\n"]
    odd = [*ODD[:-1], "$m", "{ ::7 ::8 }", '"::6"', "::1 / 8", "::1 \\ # c\n", "# c \\\n::2\n::3", "::1\\\n2"]
    wrong = [*WRONG, ",", "::1 - ::2", "any", "}", "\npass\n", "$none", "::1!::2", "!=", "::1 # \r x\n"]
    rng, loaded = random.Random(1), 0
    for turn in range(500):
        words = (
            rng.choice(odd + wrong * (turn % 2))
            if rng.random() < 0.15
            else rng.choice(["", "!"]) + rng.choice(PLAIN) + rng.choice(LENGTHS)
            for _ in range(rng.randrange(15))
        )
        body = "".join(word + rng.choice(gaps) for word in words)
        text = f'm = "::a ::b"\ntable <t> {{ {body}::c }} persist {{ ::d ::e }}\npass from <t>\n'
        wanted = outcome(text)
        with monkeypatch.context() as patch:
            patch.setattr(address_runs, "SHORTEST", 0)
            assert outcome(text) == wanted, text
        loaded += not isinstance(wanted, str)
    assert loaded > 200


@pytest.mark.parametrize("gap", [", ", "\n", " \\\n"])
def test_a_long_list_is_read_in_bulk(gap, monkeypatch):
    asked, lookup = [], Hosts.lookup
    monkeypatch.setattr(Hosts, "lookup", lambda hosts, text: asked.append(text) or lookup(hosts, text))
    words = [f"10.{n >> 8}.{n & 255}.0/24" for n in range(5000)]
    (table,) = load(f"table <t> persist {{ {gap.join(words)} }}").tables
    assert ([str(each.prefix) for each in table.entries], asked) == (words, words[-1:])


def test_an_unchanged_file_is_not_read_again_unless_it_names_a_host():
    memory = Memory()

    def entries(text, address="::8"):
        inputs = Inputs.replay(Snapshot({"t": text}, {"host.example": [address]}))
        return load_ruleset('table <t> file "t"', NETWORK, inputs=inputs, memory=memory).tables[0].entries

    assert entries("::2 ::1") is entries("::2 ::1") is entries("::2 ::1")
    assert [each.value for each in entries("::2 ::3")] == [2, 3]
    assert [entries("host.example", address)[0].value for address in ("::8", "::9")] == [8, 9]
