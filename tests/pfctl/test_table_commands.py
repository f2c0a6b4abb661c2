"""Table commands, with their ages, edits and records, against dicts that take one address at a time."""

import json
import random
from dataclasses import replace

import pytest
from language_support import NETWORK

from p4pf.compiler import limits, prefix_maps
from p4pf.compiler.addresses import Family, TableEntry
from p4pf.compiler.diagnostics import ConfigError
from p4pf.compiler.entry_lists import code_of
from p4pf.compiler.inputs import Inputs, Snapshot
from p4pf.controller.rulesets import checks, commands, table_records, tables
from p4pf.controller.rulesets.commands import TableCommand
from p4pf.controller.rulesets.live import Loader, Net
from p4pf.controller.rulesets.sources import Source

KEY = "", "t"
LETTERS = {"add": "A Y", "delete": " DY", "replace": "A C", "zero": " ZZ"}
ONCE = {"add": "A", "delete": "D", "replace": "A C", "zero": ""}


def loaded(live, text, now=0.0, keep_edits=False, rules=""):
    source = Source(rules + 'table <t> persist file "t"')
    ruleset = source.parse(NETWORK, Inputs.replay(Snapshot({"t": text})))
    return checks.loaded(
        live or checks.empty(Net("", "", NETWORK)), source, ruleset, Loader(), now, keep_edits
    )


def random_entries(rng):
    return [
        TableEntry(
            family, rng.randrange(6) << 8, family.bits - rng.choice([0, 8]), rng.random() < 0.2, weight
        )
        for family in rng.choices(list(Family), k=rng.choice([0, 1, 1, 2, 5, 30]))
        for weight in [rng.choice([None] * 5 + [1, 2])]
    ]


def standing(entry):
    return 0 if entry is None else -1 if entry.negated else 1


class Model:
    def __init__(self):
        self.held, self.times, self.defined = {}, {}, {}

    def marks(self, name, entries):
        marks, seen = [], set()
        for entry in entries:
            letter = LETTERS[name][standing(self.held.get(code_of(entry))) * standing(entry)]
            marks.append(("X" if letter in ONCE[name] and code_of(entry) in seen else letter, entry))
            seen |= {code_of(entry)} if letter in ONCE[name] else set()
        others = sorted(self.held.keys() - seen) if name == "replace" else []
        return marks + [("D", self.held[code]) for code in others]

    def expired(self, before):
        listed = sorted(self.held.values(), key=lambda each: (each.family, each.value, -each.length))
        return [("D", each) for each in listed if self.times[code_of(each)] < before]

    def apply(self, marks, now):
        for letter, entry in marks:
            if letter in "ACZ":
                self.times[code_of(entry)] = now
            if letter in "AC":
                self.held[code_of(entry)] = entry
            if letter == "D":
                del self.held[code_of(entry)]

    def edits(self):
        pairs = ((code, standing(self.defined.get(code))) for code in {*self.held, *self.defined})
        return {code: was for code, was in pairs if was != standing(self.held.get(code))}

    def define(self, entries, now, keep_edits):
        edits = self.edits() if keep_edits else {}
        self.defined = {code_of(each): each for each in entries}
        wanted = [each for code, each in self.defined.items() if code not in edits]
        self.apply(self.marks("replace", wanted + [self.held[c] for c in edits if c in self.held]), now)

    def check(self, table, ages, edits):
        assert list(table.addresses) == [self.held[code] for code in sorted(self.held)]
        assert ages.at(table.addresses.keys).tolist() == [self.times[code] for code in sorted(self.held)]
        assert len(ages.others) <= len(self.held)
        assert dict(edits.items()) == self.edits()


def maps(live):
    return dict(zip(table_records.NAMES, (live.config.tables, live.ages, live.edits), strict=True))


@pytest.mark.parametrize("seed", range(4))
def test_random_commands_and_loads(seed, monkeypatch):
    for name, value in {"FEW": 2, "RECENT": 4, "RATIO": 2}.items():
        monkeypatch.setattr(prefix_maps, name, value)
    rng, model, live = random.Random(seed), Model(), loaded(None, "")
    written, replayed = ({name: {} for name in table_records.NAMES} for _ in "wr")
    for now in range(1, 250):
        monkeypatch.setattr(commands.time, "time", lambda now=now: now)
        name, entries = rng.choice([*LETTERS, "add", "add", "expire", "load"]), random_entries(rng)
        if name == "load":
            entries, keep_edits = list({code_of(each): each for each in entries}.values()), rng.random() < 0.7
            lines = (
                f"{'!' * e.negated}{e.prefix} {f'weight {e.weight}' if e.weight else ''}" for e in entries
            )
            live = loaded(live, "\n".join(lines), now, keep_edits)
            model.define(entries, now, keep_edits)
        else:
            live = (command := TableCommand(name, KEY, entries, seconds=5))(live)
            marks = model.expired(now - 5) if name == "expire" else model.marks(name, entries)
            assert [mark[:2] for mark in command.marks] == marks
            model.apply(marks, now)
        model.check(*(each[KEY] for each in maps(live).values()))
        if rng.random() < 0.5:
            for kind, held in maps(live).items():
                record = json.dumps([(KEY, table_records.encode(kind, written[kind], KEY, held[KEY]))])
                replayed[kind][KEY] = table_records.decoded(kind, replayed[kind], json.loads(record))[0][1]
            written = maps(live)
            model.check(*(each[KEY] for each in replayed.values()))


LARGE = "".join(f"10.{n >> 8}.{n & 255}.1\n" for n in range(20_000))
BAN = [TableEntry(Family.INET, 1, 32)]


def test_a_ban_beside_a_large_table_is_a_short_record():
    live = loaded(None, LARGE)
    for host in range(2, 600):
        live, before = TableCommand("add", KEY, [replace(BAN[0], value=host)])(live), maps(live)
        record = [
            table_records.encode(kind, before[kind], KEY, held[KEY]) for kind, held in maps(live).items()
        ]
        assert len(json.dumps(record)) < 200


def test_a_reload_of_the_same_file_keeps_the_set():
    live = loaded(None, LARGE)
    addresses = live.config.tables[KEY].addresses
    assert loaded(live, LARGE + "# again\n10.0.0.1").config.tables[KEY].addresses is addresses
    assert len(loaded(live, LARGE + "::1").config.tables[KEY].addresses.differing(addresses)) == 1


def test_a_command_can_be_repeated_elsewhere():
    command = TableCommand("add", KEY, BAN)
    command(checks.empty(Net("", "", NETWORK)))
    (again := replace(command))(loaded(None, "0.0.0.1"))
    assert [(each.created, each.marks.tally()["added"]) for each in (command, again)] == [
        (True, 1),
        (False, 0),
    ]


def test_the_listing_has_the_longer_prefix_first():
    wanted = ["10.0.0.0", "10.0.0.0/8", "10.0.0.1", "::", "::/64", "::/0", "::1"]
    addresses = loaded(None, " ".join(reversed(wanted))).config.tables[KEY].addresses
    assert [str(each.prefix) for each in tables.listing(addresses)] == wanted


def test_past_a_limit_the_error_says_whether_it_can_be_raised(monkeypatch):
    with pytest.raises(ConfigError, match="with `set limit table-entries 3` or more"):
        TableCommand("add", KEY, BAN)(loaded(None, "::1 ::2", rules="set limit table-entries 2\n"))
    monkeypatch.setattr(limits, "TABLE_ENTRIES", 2)
    with pytest.raises(ConfigError, match="over the limit of 2 entries"):
        TableCommand("add", KEY, BAN)(loaded(None, "::1 ::2"))


@pytest.mark.parametrize(
    "blocks", [{"5": [""]}, {"4": ["AAAA"]}, {"4": ["AAAAACEB"]}, {"4": ["AAAAACAB"] * 2}]
)
def test_rows_that_were_never_written_are_refused(blocks):
    with pytest.raises((LookupError, ValueError)):
        table_records.decoded("edits", {}, [(KEY, blocks)])
