"""A load that repeats statements from memory gives just what a fresh parse gives."""

import dataclasses
import os
import random
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import language_samples
import pytest
from language_support import NET_TOML, NETWORK, load

from p4pf.compiler import limits
from p4pf.compiler.diagnostics import ConfigError
from p4pf.compiler.entry_lists import EntryList
from p4pf.compiler.inputs import Inputs
from p4pf.compiler.network_file import parse_network
from p4pf.compiler.rules import Dialect
from p4pf.compiler.syntax import context, filters, lexer, memory
from p4pf.compiler.syntax.memory import Memory

NETWORKS = [NETWORK, parse_network(NET_TOML.replace("10.0.1.1", "10.0.7.1"))]

# What gives a statement its meaning, and statements that depend on it.
DEPENDENT = [
    *(f'm = "{value}"' for value in ("10.0.0.1", "{ 10.0.0.2 10.0.0.3 }", "lan", "lan:network")),
    *('off = "#"', 'off = ""', "$off pass from $m", "block from $m to $m", "pass \\\n  from $m \\\n  to any"),
    *("set block-policy return", "set block-policy drop", "block", "block in  # why", "  block in"),
    *("set state-policy if-bound", "set state-defaults no-sync", "set state-defaults max 5", "pass"),
    *(
        "set reassemble no",
        "pass in proto tcp divert-packet port 7",
        "set require-order no",
        "set debug info",
    ),
    *('pass label "$nr"', 'pass proto { tcp udp } tag "T$nr"', 'pass on lan label "$if"'),
    *("match out inet nat-to { 10.0.0.1 10.0.0.2 }", "pass out inet nat-to { 10.0.0.3 10.0.0.4 }"),
    *("queue a on lan bandwidth 1M default", "queue b on dc0 bandwidth 1M default", "pass queue a"),
    *("pass from host.example", "pass proto tcp to port www", "pass proto mine", "pass from lan:network"),
    *("pass proto tcp synproxy state", "pass proto tcp user root", "antispoof for lan", "antispoof for em9"),
    *(
        'anchor "x"',
        'anchor "../y"',
        "anchor {\n pass\n anchor x\n}",
        "anchor k {\n block\n table <t> { ::1 }\n}",
    ),
    *("table <t> { 10/8 }", "table <t> persist", "table <u> { $m\n  !10.0.0.9 }", 'table <f> file "/list"'),
    *('include "/more"', 'load anchor z from "/more"', "pass from {\n 10.0.0.1 # one\n 10.0.0.2 }"),
    *("\\\n pass out", "# comment \\\npass in", 'pass label "a\nb"', "", "pass ridentifier 7"),
]
CLASSIC = ["scrub in all", "nat on lan inet all -> 10.0.0.1", "no rdr all", "nat-anchor n"]
BROKEN = ["pass from {", "}", "anchor {", "pass \\", 'pass label "', "pass from $none", "pas"]
ROOT = {
    "list": ["10.0.0.1\n", "10.0.0.2\n"],
    "more": ["block\npass from $m\n", 'm = "::1"\n\nblock\n', "set block-policy return\n"],
    "etc/services": ["www 80/tcp\n", "www 81/tcp\n"],
    "etc/protocols": ["mine 77\ntcp 6\nudp 17\n", "mine 78\ntcp 6\nudp 17\n"],
}


def whole(value):
    """With the fields that are not compared, too."""
    if isinstance(value, tuple | EntryList):
        return [whole(each) for each in value]
    if dataclasses.is_dataclass(value):
        return {
            each.name: whole(getattr(value, each.name)) for each in dataclasses.fields(value) if each.init
        }
    return value


def outcome(text, root, address="10.9.9.9", **options):
    inputs = Inputs(root, lambda name: [address])
    try:
        result = load(text, inputs=inputs, **options)
    except ConfigError as error:
        result = error.diagnostics
    named = {path: text for path, text in inputs.snapshot.files.items() if not path.startswith("--root")}
    return whole(result), list(named.items()), inputs.snapshot.hosts


def edit(chance, statements, choices):
    at = chance.randrange(len(statements) + 1)
    gone, statements[at : at + 1] = statements[at : at + 1], []
    kind = chance.choice(["insert", "insert", "change", "remove", "move"])
    if kind == "move":
        at = chance.randrange(len(statements) + 1)
    new = [chance.choice(choices)] if kind in ("insert", "change") else []
    statements[at:at] = new + (gone if kind in ("insert", "move") else [])


@pytest.fixture
def parsed(monkeypatch):
    """The filter rules that went through the grammar."""
    seen, real = [], filters.filter_rule
    monkeypatch.setattr(filters, "filter_rule", lambda src: (seen.append(src.words), real(src))[1])
    return seen


@pytest.mark.parametrize(
    "seed", [*range(4), *(pytest.param(n, marks=pytest.mark.slow) for n in range(4, 12))]
)
def test_random_edits(seed, tmp_path):
    chance, remembered, options = random.Random(seed), Memory(), {}
    samples = language_samples.CLASSIC if seed % 3 == 2 else language_samples.MODERN
    choices = [*DEPENDENT, *CLASSIC * (seed % 3), *(text for text, _ in chance.sample(samples, 12))]
    (tmp_path / "etc").mkdir()
    for name, texts in ROOT.items():
        (tmp_path / name).write_text(texts[0])
    statements, good = ['m = "10.0.0.1"', 'off = ""', *["set require-order no"] * (seed % 2)], 0
    for _ in range(90):
        before = statements.copy()
        edit(chance, statements, choices if chance.random() < 0.9 else BROKEN)
        if chance.random() < 0.1:
            name = chance.choice(list(ROOT))
            (tmp_path / name).write_text(chance.choice(ROOT[name]))
        if chance.random() < 0.2:
            options |= chance.choice(
                [
                    {"network": chance.choice(NETWORKS)},
                    {"name": chance.choice("ab")},
                    {"address": chance.choice(["10.9.9.9", "::9"])},
                    {"macros": chance.choice([{}, {"m": "10.0.0.8"}])},
                    {"dialect": chance.choice([None, None, None, *Dialect])},
                    {"anchor": chance.choice(["", "p/q"])},
                ]
            )
        text = chance.choice(["\n", "\r\n"]).join(statements) + chance.choice(["\n", ""])
        fresh = outcome(text, tmp_path, **options)
        assert outcome(text, tmp_path, memory=remembered, **options) == fresh, text
        good += isinstance(fresh[0], dict)
        if isinstance(fresh[0], list) and chance.random() < 0.9:
            statements = before
            options.pop("dialect", None)
    assert good > 10


def test_a_statement_after_each_thing_that_could_bear_on_it(tmp_path):
    remembered = Memory()
    for text in DEPENDENT:
        for before in ["", *DEPENDENT[:35], "nat on lan inet all -> 10.0.0.1"]:
            lines = f'm = "::2"\noff = ""\n{before}\n{text}\n'
            assert outcome(lines, tmp_path, memory=remembered) == outcome(lines, tmp_path), lines


@pytest.mark.slow
@pytest.mark.skipif(not os.environ.get("P4PF_CORPUS"), reason="P4PF_CORPUS does not name the outside data")
def test_random_edits_to_the_corpus():
    corpus, chance = Path(os.environ["P4PF_CORPUS"]), random.Random(1)
    network = parse_network((corpus / "pfctl/net.toml").read_text())
    files = sorted([*corpus.glob("pfctl/*/*.in"), *corpus.glob("real/*/etc/pf.conf")])
    assert files
    for path in files:
        lines, remembered = path.read_text(errors="surrogateescape").split("\n"), Memory()
        for _ in range(4):
            text, root = "\n".join(lines), path.parent.parent
            assert outcome(text, root, network=network, memory=remembered) == outcome(
                text, root, network=network
            )
            edit(chance, lines, [*lines, *DEPENDENT[:20]])


def test_only_what_differs_is_parsed_and_a_moved_rule_keeps_its_memo(parsed):
    lines = ['a = "10.0.0.1"', 'b = "10.0.0.2"', "table <t> { 10/8 }", "pass from $a", "pass from $b"]
    lines += ["block from {\n ::1 }", "block \\\n in", "anchor {\n pass out\n}", ""]
    remembered = Memory()
    first = load("\n".join(lines), memory=remembered)
    parsed.clear()
    lines[1] = '\nb = "10.0.0.3"'
    second = load("\n".join(lines), memory=remembered)
    assert parsed == [["pass", "from", "10.0.0.3", "\n"]]
    assert second.rules[0].position.line == first.rules[0].position.line + 1
    assert second.rules[0].memo is first.rules[0].memo is not second.rules[1].memo
    assert second.tables[0].entries is first.tables[0].entries
    assert dataclasses.replace(second.rules[0], quick=True).memo is not second.rules[0].memo


def test_a_path_leads_from_the_anchor_that_it_stands_in():
    remembered = Memory()
    for name in "ab":
        (inner,) = load(f"anchor {name} {{\n anchor x\n}}\n", memory=remembered).anchors
        assert inner.rules[0].anchor.path == f"{name}/x"


def test_a_typo_loses_nothing(parsed):
    remembered = Memory()
    load("pass in\n", memory=remembered)
    with pytest.raises(ConfigError):
        load("pass out\npas\n", memory=remembered)
    parsed.clear()
    load("pass in\npass out\n", memory=remembered)
    assert not parsed


@pytest.mark.parametrize(
    ("limit", "statement"),
    [
        ("STATEMENTS", "pass"),
        ("MACRO_USES", "pass from $m to $m"),
        ("EXPANDED_BYTES", "pass from $m"),
        (context.EXPANSIONS, "pass"),
        (context.EXPANSIONS, "pass from { $m ::2 }"),
        ("addresses from interface and host names", "pass from lan"),
        ("pool addresses after list expansion", "match out inet nat-to { 10.0.0.1 10.0.0.2 }"),
    ],
)
def test_remembered_statements_count_towards_the_limits(monkeypatch, limit, statement):
    if limit.isupper():
        monkeypatch.setattr(limits, limit, 7)
    else:
        monkeypatch.setitem(context._BUDGETS, limit, 7)
    remembered = Memory()
    load(f'm = "::1"\n{statement}\n', memory=remembered)
    text = 'm = "::1"\n' + f"{statement}\n" * 9
    fresh = outcome(text, None)
    assert isinstance(fresh[0], list) and outcome(text, None, memory=remembered) == fresh


@pytest.mark.parametrize("bound", ["MOST_LOADS", "MOST_WEIGHT"])
def test_the_oldest_loads_are_forgotten(monkeypatch, parsed, bound):
    monkeypatch.setattr(memory, bound, 2)
    remembered = Memory()
    for anchor in "ababcb":
        load("pass\n", anchor=anchor, memory=remembered)
    assert len(parsed) == 3
    load("pass\n", anchor="a", memory=remembered)
    assert len(parsed) == 4


def test_threads_share_a_memory():
    remembered = Memory()
    texts = ["\n" * n + "".join(f"pass from 10.0.0.{k}\n" for k in range(n, 150)) for n in range(8)]
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda text: outcome(text, None, memory=remembered), texts * 2))
    assert found == [outcome(text, None) for text in texts] * 2


def test_a_simple_line_is_split_as_any_other(monkeypatch):
    def lexed(text):
        warnings = []
        src = lexer.Lexer(
            lexer.Source("f", text), lexer.Macros({"m": text[:9]}), lambda *it: warnings.append(it)
        )
        try:
            src.read_first_line()
        except lexer.Problem as problem:
            return problem.diagnostic
        return src.span(0, max(len(src.words) - 2, 0)), src.words, src.spans, src.source.offset, warnings

    chance = random.Random(1)
    parts = [*"""a1 \t"'#{}/,<>=!-:$\\\n\xa0\f""", "  ", "pass", '"x y"', " $m", "->"]
    texts = ["".join(chance.choices(parts, k=chance.randrange(9))) for _ in range(6000)]
    quick = list(map(lexed, texts))
    monkeypatch.setattr(lexer, "_SIMPLE_BYTES", 0)
    assert list(map(lexed, texts)) == quick
