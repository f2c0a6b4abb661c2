"""A pool that a table fills follows that table, and is not worked out again for any other."""

import random
from dataclasses import replace

from rules_support import configure

from p4pf.compiler.addresses import Family, TableEntry
from p4pf.controller.state.allocator import Allocator
from p4pf.controller.state.pools import Pools


def with_host(configuration, name, host):
    table = configuration.tables["", name]
    addresses = table.addresses.changed([TableEntry(Family.INET, host, 32)])
    return configuration.with_table("", name, replace(table, addresses=addresses))


def test_only_a_change_to_its_own_table_counts():
    configuration = configure("table <pool> { 0.0.0.1 }\nblock from <bad>\npass out inet nat-to <pool>")
    pools, (_, ref) = Pools(None, Allocator(random.Random(1))), configuration.refs()

    def members(configuration):
        return pools.members(configuration, ref, "nat", ref.rule.nat, 4)

    assert members(configuration) is members(with_host(configuration, "bad", 2))
    assert [each.value for each in members(with_host(configuration, "pool", 2)).entries] == [1, 2]
