"""Which addresses have counters, as tables change."""

import random
from dataclasses import replace

from rules_support import configure

from p4pf.compiler.addresses import Family, TableEntry
from p4pf.compiler.tables import tallies
from p4pf.compiler.tables.tallies import Tallies

RULES = "table <a> counters\ntable <b> counters\nblock in from <a> to <b>"


def test_slots_are_kept_shared_by_none_and_never_idle(monkeypatch):
    monkeypatch.setattr(tallies, "TALLIED_ADDRESSES", 12)
    rng, configuration, old, switch = random.Random(1), configure(RULES), Tallies(), set()
    for turn in range(400):
        name, hosts = rng.choice("ab"), [rng.randrange(16) for _ in range(rng.choice([1, 1, 3, 12]))]
        entries, table = [TableEntry(Family.INET, host, 32) for host in hosts], configuration.tables["", name]
        addresses = table.addresses.changed(*rng.choice([(entries, []), ([], entries)]))
        configuration = configuration.with_table("", name, replace(table, addresses=addresses))
        if turn % 50 == 49:
            new = Tallies.found(switch).revised(configuration)
            switch = set(new.entries())
        else:
            new = old.revised(configuration)
            switch = switch - set(old.entries(new)) | set(new.entries(old))
        assert switch == set(new.entries())
        held = {(own, each.prefix) for own in "ab" for each in configuration.tables["", own].addresses}
        before, after = (
            {(own, prefix): slot for own in "ab" for prefix, slot in each.slots_of("", own).items()}
            for each in (old, new)
        )
        assert after.keys() <= held and len(set(after.values())) == len(after) == min(12, len(held))
        assert all(after[key] == slot for key, slot in before.items() if key in held)
        assert sorted(new.slots_since(old)) == sorted(after[key] for key in after.keys() - before.keys())
        old = new
