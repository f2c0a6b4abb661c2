"""Edits to a running firewall: after each, its switch does what that of a fresh load would."""

import random
import tempfile
from pathlib import Path

import pytest
from pfctl_support import Controller, MemoryLink
from rules_support import FULL
from rules_support.changes import ANCHORS, CALLS, obeys
from rules_support.generator import ROUTED_NET, TABLES, Generator
from rules_support.probes import journey
from tiers import seeds

from p4pf.compiler.evaluator import Configuration
from p4pf.compiler.load import load_ruleset
from p4pf.compiler.tables import base, compile_image
from p4pf.controller.rulesets import changes, upkeep
from p4pf.controller.switch.link import Count


class EngineLink(MemoryLink):
    """The rule compiler's tables go to the real pipeline as well."""

    def __init__(self, rig):
        super().__init__()
        self.rig = rig
        self.entries = {(each.table, each.match, each.priority): each for each in rig.held()}

    async def write(self, updates, progress=None):
        await super().write(updates, progress)
        others = ("interfaces", "routes", "own_addresses", "queue_classes", "prio_classes")
        self.rig.write([each for each in updates if each[1].table not in others])


@pytest.fixture
def firewall(rig, monkeypatch):
    for module in (base, changes):
        monkeypatch.setattr(module, "LABELLED_RULES", 0)  # so that even these few rules are patched
    monkeypatch.setattr(upkeep, "UPKEEP_SECONDS", 3600)  # it would bring the entries' lines up to date
    with tempfile.TemporaryDirectory() as folder:
        controller = Controller(Path(folder))
        controller.startup.net.write_text(ROUTED_NET)
        controller.link = EngineLink(rig)
        yield controller
        controller.close()


class Files:
    def __init__(self, generator):
        self.generator, self.anchors = generator, {}
        self.tables = {name: set() for name in TABLES}
        self.lines = [
            *(line for _ in range(25) for line in generator.rules(1, depth=9)),
            *map(generator.call, CALLS),
        ]
        generator.rng.shuffle(self.lines)

    @property
    def main(self):
        return "\n".join(
            ["set reassemble no", *(f"table <{name}> persist" for name in TABLES), *self.lines, ""]
        )

    def edit(self, firewall):
        rng, generator = self.generator.rng, self.generator
        kind, place = (
            rng.choice(["insert", "change", "remove", "move", "anchor", "table"]),
            rng.randrange(len(self.lines)),
        )
        if kind == "anchor":
            path = rng.choice(ANCHORS)
            self.anchors[path] = "\n".join(generator.rules(rng.randrange(4), depth=9))
            return firewall.load(self.anchors[path], path)
        if kind == "table":
            name, words = rng.choice(TABLES), {str(generator.prefix()) for _ in range(3)}
            command = rng.choice(["add", "delete", "replace"])
            own = self.tables[name]
            self.tables[name] = {"add": own | words, "delete": own - words, "replace": words}[command]
            return firewall.out("-t", name, "-T", command, *words)
        line = self.lines.pop(place) if kind != "insert" else None
        if kind != "remove":
            new = line if kind == "move" else generator.rules(1, depth=9)[0]
            self.lines.insert(place if kind == "change" else rng.randrange(len(self.lines)), new)
        return firewall.load(self.main)

    def fresh(self, network):
        text = self.main
        for name, words in self.tables.items():
            text = text.replace(f"<{name}> persist", f"<{name}> persist {{ {' '.join(words)} }}")
        configuration = Configuration(network).load(load_ruleset(text, network))
        for path, rules in self.anchors.items():
            configuration = configuration.load(load_ruleset(rules, network, anchor=path))
        return configuration


def with_tag_names(box, registry):
    facts = {(point, registry.tag_name(what) or what, wanted) for (point, what), wanted in box.context}
    return box._replace(context=facts)


def in_winning_order(image):
    """What each direction's live entries test, and the rule that each stands for. Ids and bits may differ."""
    for classifier in image.classifiers.values():
        own, found = classifier.base, {}
        for shelf, live in zip(own.arrangement.shelves, classifier.live, strict=True):
            found |= {
                (2 * rank + 1, 0): own.atoms[rank] for bit, rank in enumerate(shelf.ranks) if live >> bit & 1
            }
        found |= {(2 * rank, bit): atom for bit, (rank, atom) in classifier.patches.items()}
        refs = (image.configuration.by_id.get(found[key].rule) for key in sorted(found))
        boxes = (with_tag_names(found[key].box, image.configuration.registry) for key in sorted(found))
        yield [(box, ref and (ref.path, ref.number)) for box, ref in zip(boxes, refs, strict=True)]


def decisions(configuration, packet):
    return [
        (each.rule.path, each.rule.number, each.policy._replace(rule=0, matches=0, tag=bool(each.policy.tag)))
        for each in journey(configuration, packet).outcomes
    ]


@pytest.mark.parametrize("seed", seeds(30 if FULL else 3, quick=1))
def test_after_each_edit_the_tables_are_as_good_as_fresh(rig, firewall, seed):
    generator = Generator(random.Random(seed), stateful=True)
    files = Files(generator)
    manager = firewall.start(files.main).rules
    rig.route(network := manager.active.network, firewall.switch.punts.bank)
    bank, banks = manager.writer._image.version.bank, []
    for _ in range(25):
        used = generator.rng.choice(list(manager.active.config.by_id))
        firewall.link.counters["rules"][2 * used] = Count(1, 60)
        files.edit(firewall)
        rig.image, fresh = manager.writer._image, files.fresh(network)
        banks.append(rig.image.version.bank)
        held = {each for each in rig.held() if "_classes" not in each.table and each.match}
        wanted = {each for each in rig.image.entries() if "_classes" not in each.table and each.match}
        assert held == wanted
        assert list(in_winning_order(rig.image)) == list(in_winning_order(compile_image(fresh)))
        for packet in (generator.packet(network) for _ in range(15)):
            assert obeys(rig, packet, rig.image.configuration)
            assert decisions(rig.image.configuration, packet) == decisions(fresh, packet)
    assert set(banks) == {bank}
    listed = firewall.out("-a", "*", "-sr")
    assert firewall.start().out("-a", "*", "-sr") == listed
    rig.route(network)
