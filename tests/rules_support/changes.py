"""Random changes to a configuration, and writing them while packets watch."""

from dataclasses import replace
from functools import cache
from ipaddress import ip_network

from p4pf.compiler.addresses import Family, TableEntry
from p4pf.compiler.network_file import parse_network
from rules_support import one_by_one, parse
from rules_support.generator import ROUTED_NET, TABLES
from rules_support.probes import journey
from rules_support.rig import PUNTED, Rig

ROUTED = parse_network(ROUTED_NET)
CALLS = ("first", "users/*")
ANCHORS = ("first", "users/ann", "users/bob", "users/cy")


def entry(text, negated=False):
    prefix = ip_network(text)
    return TableEntry(Family(prefix.version), int(prefix.network_address), prefix.prefixlen, negated)


def with_addresses(configuration, name, add=(), remove=()):
    table = configuration.tables["", name]
    return configuration.with_table("", name, replace(table, addresses=table.addresses.changed(add, remove)))


def random_change(generator, configuration):
    rng = generator.rng
    kind = rng.choice(["table"] * 4 + ["anchor"] * 5 + ["flush", "main"])
    if kind == "table":
        name = rng.choice(TABLES)
        add = [entry(generator.prefix(), rng.random() < 0.3) for _ in range(rng.randrange(4))]
        remove = [each for each in configuration.tables["", name].addresses if rng.random() < 0.4]
        return with_addresses(configuration, name, add, remove)
    if kind == "anchor":
        lines = [generator.table("a")] * (rng.random() < 0.2) + generator.rules(rng.randint(1, 4))
        return configuration.load(parse("\n".join(lines), rng.choice(ANCHORS), ROUTED))
    if kind == "flush":
        return configuration.flush(rng.choice(ANCHORS))
    return configuration.load(parse(generator.ruleset(8, CALLS), network=ROUTED))


def telling_packets(generator, old, new):
    """Mostly packets that the change affects."""
    packets = [generator.packet(ROUTED) for _ in range(60)]

    def policies(configuration, packet):
        return [each.policy for each in journey(configuration, packet).outcomes]

    return [each for each in packets if policies(old, each) != policies(new, each)][:6] + packets[:3]


_second_rig = cache(Rig)


def obeys(rig, packet, configuration):
    """It may leave a packet to the controller only if a switch with a fresh load does."""
    if (found := rig.follows(packet, configuration)) != PUNTED:
        return found == [configuration]
    fresh = _second_rig()
    if fresh.image is None or fresh.image.configuration is not configuration:
        fresh.image = None
        fresh.load(configuration)
    return fresh.follows(packet, configuration) == PUNTED


def write_one_by_one(rig, plan, old, packets, rng, stop=None):
    """Checks the packets after each write, in any order within a step. Returns what is then in force."""
    updates = []
    for step in map(one_by_one, [*plan.steps, plan.leftovers]):
        updates += rng.sample(step, len(step))
    in_force, stride = old, 1 + len(updates) // 60
    for number, update in enumerate(updates[:stop]):
        rig.write([update])
        switched = update[1] == plan.image.switch_entry()
        in_force = plan.image.configuration if switched else in_force
        for packet in packets if switched or number % stride == 0 else ():
            assert obeys(rig, packet, in_force), (update, packet)
    return in_force


def assert_holds_exactly(rig, image):
    def settled(entry):
        """What a class entry gives from now on."""
        if not entry.table.endswith("_classes"):
            return entry
        assert entry.params[0] <= image.version.epoch
        return entry._replace(params=entry.params[2:])

    held, wanted = set(map(settled, rig.held())), set(map(settled, image.entries()))
    assert held == wanted, (held - wanted, wanted - held)
