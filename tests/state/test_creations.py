import asyncio
import random
from collections import Counter
from types import SimpleNamespace

from p4pf.controller.state.allocator import Allocator
from p4pf.controller.state.table import StateTable


def test_an_id_that_may_be_given_out_again_forgets_the_states_it_created():
    loaded, unloaded_with_states, unloaded = 2, 3, 4
    config = SimpleNamespace(refs=lambda: [SimpleNamespace(id=loaded)])
    rules = SimpleNamespace(
        config=config, rule_of=lambda own: object(), former_network=None, network=object()
    )
    table = StateTable(SimpleNamespace(link=None, clock=None), rules, Allocator(random.Random(1)))
    table.catch_up = lambda: asyncio.sleep(0)
    table.store.states[unloaded_with_states] = 1
    table.store.created = Counter(dict.fromkeys((loaded, unloaded_with_states, unloaded), 5))
    assert asyncio.run(table.rule_ids()) == {unloaded_with_states}
    assert table.store.created == {loaded: 5, unloaded_with_states: 5}
