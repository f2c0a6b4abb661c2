"""Address sets, against a dict that is searched from end to end."""

import random

import pytest

from p4pf.compiler import prefix_keys, prefix_maps
from p4pf.compiler.addresses import Family, TableEntry
from p4pf.compiler.entry_lists import EntryList, code_of
from p4pf.compiler.evaluator import AddressSet


def random_entry(rng):
    """Few bits vary, so that prefixes nest and repeat."""
    family = rng.choice(list(Family))
    spare = family.bits - rng.choice([0, 1, 2, 3, 8, 9, family.bits - 1, family.bits, family.bits])
    value = rng.getrandbits(3) << family.bits - 3 | rng.getrandbits(2) << family.bits - 9 | rng.getrandbits(2)
    weight = rng.choice([None] * 8 + [1, 2])
    return TableEntry(family, value >> spare << spare, family.bits - spare, rng.random() < 0.3, weight)


def within(inner, outer):
    return (
        inner.family == outer.family
        and inner.length >= outer.length
        and outer.value <= inner.value <= outer.prefix.last
    )


def longest(model, prefix):
    return max((each for each in model.values() if within(prefix, each)), key=code_of, default=None)


def check(rng, addresses, model):
    assert len(addresses) == len(model)
    assert list(addresses) == [model[code] for code in sorted(model)]
    assert prefix_keys.to_codes(addresses.keys) == sorted(model)
    asked = EntryList.of(random_entry(rng) for _ in range(rng.choice([0, 1, 2, 12]))).distinct()
    matches = [longest(model, each) for each in asked]
    held = [match is not None and not match.negated for match in matches]
    assert addresses.holds(asked.keys).tolist() == [addresses.covers(each.prefix) for each in asked] == held
    assert addresses.has(asked.keys).tolist() == [code_of(each) in model for each in asked]
    inside = [code for code in sorted(model) if any(within(model[code], each) for each in asked)]
    assert prefix_keys.to_codes(addresses.inside(asked.keys)) == inside
    for each, match, holds in zip(asked, matches, held, strict=True):
        assert addresses.get(each) == model.get(code_of(each))
        if each.length == each.family.bits:
            assert addresses.lookup(each.family, each.value) == match
            assert addresses.contains(each.family, each.value) == holds


@pytest.mark.parametrize("seed", range(4))
def test_a_family_of_changed_sets(seed, monkeypatch):
    for name, value in {"FEW": 2, "RECENT": 4, "RATIO": 2}.items():
        monkeypatch.setattr(prefix_maps, name, value)
    rng, family = random.Random(seed), [(AddressSet(), {})]
    for _ in range(200):
        addresses, model = rng.choice(family[-3:])
        add, remove = ([random_entry(rng) for _ in range(rng.choice([0, 0, 1, 1, 2, 3, 30]))] for _ in "ar")
        addresses = addresses.changed(rng.choice([list, EntryList.of])(add), remove)
        gone = set(map(code_of, remove))
        model = {code: each for code, each in model.items() if code not in gone}
        model |= {code_of(each): each for each in add}
        check(rng, addresses, model)
        for old, before in rng.choice(family), rng.choice(family[-4:]):
            signs = {(code, each.negated) for code, each in model.items()}
            signs ^= {(code, each.negated) for code, each in before.items()}
            assert prefix_keys.to_codes(addresses.differing(old)) == sorted({code for code, _ in signs})
            wanted = {(each, True) for code, each in model.items() if before.get(code) != each}
            wanted |= {(each, False) for code, each in before.items() if code not in model}
            assert set(addresses.since(old)) == wanted
            assert list(old.updated(*addresses.changes(old))) == list(addresses)
        family.append((addresses, model))
