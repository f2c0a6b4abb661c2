"""Rehearsals and failed loads take no ids, and reloads give theirs back."""

import pytest

from p4pf.compiler.evaluator import registry
from p4pf.controller.rulesets import upkeep


def tagging(*names):
    return "".join(f"match from 10.0.0.{n} label x tag {name}\n" for n, name in enumerate(names)) + "pass\n"


@pytest.mark.parametrize(
    ("flag", "more", "code"),
    [("-nf-", "", 0), ("-f-", "set limit anchors 1\nanchor a {\npass\n}\nanchor b {\npass\n}\n", 1)],
)
def test_a_load_that_is_never_in_force_takes_no_ids(controller, flag, more, code):
    controller.load(tagging("KEPT"))
    before = controller.rules.active.config.registry.dump()
    assert controller.run(flag, stdin=more + tagging("A", "KEPT", "B"))[0] == code
    assert controller.rules.active.config.registry.dump() == before


def test_reloads_never_run_out_of_tags(controller, monkeypatch):
    monkeypatch.setattr(registry, "_TAGS", 6)
    controller.load("block tagged STAYS\n", "other")
    numbers = controller.rules.active.config.registry
    stays = numbers.tag_id("STAYS")
    for turn in range(10):
        controller.load(tagging(f"A{turn}", f"B{turn}"))
    assert numbers.tag_name(stays) == "STAYS"
    assert controller.start().rules.active.config.registry.dump()["tags"] == numbers.dump()["tags"]


def test_a_tag_stays_while_a_state_carries_it(controller):
    carried = controller.states.carried
    controller.load(tagging("A", "B"))
    numbers = controller.rules.active.config.registry
    carried.add(numbers.tag_id("A"))
    controller.load("block all\n")
    for left in (["A"], []):
        controller.wait(controller.rules.ids.collect())
        assert [name for name, _ in numbers.dump()["tags"]] == left
        carried.clear()


def test_bans_do_not_put_off_the_freeing_of_ids(controller):
    controller.load("block from <bad>\n")
    controller.rules.changed -= 2
    controller.out("-t", "bad", "-T", "add", "192.0.2.1")
    controller.wait(upkeep._tidy(controller.rules))
    config = controller.rules.active.config
    assert config.registry.unneeded(config.by_id) == set()
