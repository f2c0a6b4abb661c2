"""Large changes are encoded beforehand, and compaction runs beside other changes."""

import hashlib
import json
import threading
from dataclasses import replace

import language_samples
import pytest
from lab_support import wait_until
from language_support import NET_TOML

from p4pf.compiler.diagnostics import ConfigError
from p4pf.compiler.evaluator import RuleList
from p4pf.compiler.inputs import Inputs
from p4pf.controller.rulesets import checks, codec, files, journal, keeper, rule_records, table_records
from p4pf.controller.rulesets.commands import TableCommand
from p4pf.controller.rulesets.journal import Journal
from p4pf.controller.rulesets.keeper import Keeper
from p4pf.controller.rulesets.live import Loader
from p4pf.controller.rulesets.records import Version
from p4pf.controller.rulesets.sources import Source, parse_entries, parse_net

NET = parse_net("net.toml", NET_TOML)
MANY = "".join(f"block from 10.0.{n >> 8}.{n & 255}\n" for n in range(600))


def loaded(live, text, anchor="", serial=None):
    source = Source(text, anchor=anchor)
    return checks.loaded(
        live, source, source.parse(NET.network, Inputs(None, lambda _: [])), Loader(), 0, serial=serial
    )


def added(live, table, *words):
    return TableCommand("add", ("", table), parse_entries(words, None, None, NET.network, Inputs()))(live)


def contents(live):
    """`repr` has the fields that are not compared."""
    rules = [(ref.id, ref.path, ref.list, ref.number, repr(ref.rule)) for ref in live.config.refs()]
    tables = {key: set(table.addresses) for key, table in live.config.tables.items()}
    return rules, tables, live.config.registry.taken


class Kept:
    def __init__(self, path):
        self.path, self.keeper = path, Keeper(path)
        self.live = self.save(checks.empty(NET))

    def save(self, live):
        self.keeper.save(Version.of(live), 1)
        self.live = live
        return live

    def holds(self, live):
        saved = Journal(self.path).read()
        return saved.complete and contents(saved.live) == contents(live)


@pytest.fixture
def kept(tmp_path):
    return Kept(tmp_path / "journal")


@pytest.mark.parametrize("samples", [language_samples.MODERN, language_samples.CLASSIC])
def test_every_kind_of_rule_comes_back(kept, samples):
    live = kept.live
    pools = "match out inet nat-to { 10.0.0.1 10.0.0.2 }\n" * 2
    for number, text in enumerate([pools, 'pass label "\\"é"', *(text for text, _ in samples)]):
        try:
            live = loaded(live, text, f"a{number}")
        except ConfigError:
            continue
    assert len(live.config.anchors) > 0.9 * len(samples)
    assert kept.holds(kept.save(live))


@pytest.mark.parametrize(
    "value", ["", 'é"\n\udc80😀' * 3, [None, "text", ""], [], [("host", ["::1", "::2"])]]
)
def test_digests_are_those_that_earlier_journals_hold(value, monkeypatch):
    monkeypatch.setattr(codec, "_PIECE", 2)
    assert files.digest(value) == hashlib.blake2s(json.dumps(value).encode(), digest_size=16).hexdigest()


def test_what_was_prepared_is_not_encoded_again(kept, monkeypatch):
    def large(live):
        return added(loaded(live, MANY), "big", *(f"10.1.{n >> 8}.{n & 255}" for n in range(5000)))

    new = large(kept.live)
    kept.keeper.prepare(Version.of(new))
    encoded, real = [], table_records.encode
    monkeypatch.setattr(rule_records, "encode", None)
    monkeypatch.setattr(table_records, "encode", lambda *it: encoded.append(it[::2]) or real(*it))
    assert kept.holds(kept.save(added(new, "bans", "192.0.2.1")))
    assert ("tables", ("", "bans")) in encoded and ("tables", ("", "big")) not in encoded


def test_what_was_prepared_is_not_used_once_it_is_wrong(kept):
    registry, words = kept.live.config.registry, [f"10.1.{n >> 8}.{n & 255}" for n in range(5000)]
    before = kept.save(added(kept.live, "big", "192.0.2.1"))
    draft = registry.draft()
    filled = added(before, "big", *words)
    kept.keeper.prepare(Version.of(loaded(filled, MANY, serial=draft), draft))
    registry.discard(draft)
    kept.save(added(before, "big", "192.0.2.2"))
    assert kept.holds(kept.save(loaded(filled, MANY.replace("block", "pass"))))


@pytest.mark.parametrize("flushed", [RuleList.NAT, RuleList.FILTER])
def test_freeing_some_ids_of_a_load_is_a_short_line(kept, flushed):
    live = kept.save(loaded(kept.live, "nat on lan inet all -> 10.0.0.1\n" + MANY))
    live = kept.save(replace(live, config=live.config.flush("", [flushed])))
    size = kept.path.stat().st_size
    assert live.config.registry.collect(ref.id for ref in live.config.refs())
    assert kept.holds(kept.save(live))
    assert kept.path.stat().st_size - size < 100


@pytest.fixture
def compacting(kept, monkeypatch):
    """A compaction has written its first record, and goes on when this is called."""
    begun, go, real = threading.Event(), threading.Event(), journal._begin

    def slow(*arguments):
        real(*arguments)
        if threading.current_thread() is not threading.main_thread():
            begun.set()
            go.wait(60)

    def finish():
        go.set()
        kept.keeper._compactor.join()
        assert [each.name for each in kept.path.parent.iterdir()] == ["journal"]

    monkeypatch.setattr(journal, "_begin", slow)
    monkeypatch.setattr(keeper, "COMPACTION_DELAY", 0)
    while not kept.keeper._compactor:
        live = loaded(kept.live, MANY)
        live.config.registry.collect(ref.id for ref in live.config.refs())
        kept.save(live)
    wait_until(begun.is_set, 20)
    yield finish
    go.set()


@pytest.mark.parametrize("tail", [0, 1 << 18])
def test_changes_go_on_during_a_compaction(kept, compacting, monkeypatch, tail):
    monkeypatch.setattr(journal, "_TAIL_BYTES", tail)
    size = kept.path.stat().st_size
    assert kept.holds(kept.save(added(kept.live, "bans", "192.0.2.1")))
    compacting()
    assert kept.path.stat().st_size < size / 10 and kept.holds(kept.live) and not kept.keeper.overtaken()
    inode = kept.path.stat().st_ino
    assert kept.holds(kept.save(added(kept.live, "bans", "192.0.2.2"))) and kept.path.stat().st_ino == inode


@pytest.mark.parametrize("by", ["another controller", "a rewrite"])
def test_a_compaction_that_was_overtaken_changes_nothing(kept, compacting, by):
    other = loaded(checks.empty(NET), "pass\n")
    (kept.keeper if by == "a rewrite" else Keeper(kept.path)).save(Version.of(other), 2)
    compacting()
    assert kept.holds(other)
