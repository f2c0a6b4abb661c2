"""The process's copy of a table, against a dictionary."""

import random

import numpy as np
import pytest

from p4pf.engine.kernel.copies import Copy


@pytest.mark.parametrize("hashes", [7, 1 << 31])
def test_it_finds_what_it_holds_and_reuses_its_room(hashes):
    rng, copy, model = random.Random(hashes), Copy(16, slice(8, 16)), {}

    def rows(pairs):
        entries = np.array([(value, key) for key, value in pairs], np.uint64).reshape(-1, 2).view(np.uint8)
        return entries, copy.hashes(entries) % hashes

    for turn in range(1, 61):
        keys = rng.sample(range(200), rng.choice([1, 10, 200]))
        if rng.random() < 0.6:
            new = {key: turn for key in keys if key not in model}
            copy.add(*rows(new.items()))
            model |= new
        else:
            copy.remove(copy.find(*rows((key, model.pop(key)) for key in keys if key in model)))
        if turn % 10 == 0 and hashes > 7:
            copy.restore(copy.entries(0, 200))
        slots = copy.find(*rows((key, 0) for key in range(200)))
        found = copy.rows[copy.numbers(slots[slots >= 0])].view(np.uint64).tolist()
        assert found == [[model[key], key] for key in sorted(model)]
        assert len(copy) == len(model) == copy.rows.any(axis=1).sum() and len(copy.rows) <= 200
