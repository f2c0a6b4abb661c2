"""Small changes overtake large ones, and count in the order in which they were accepted."""

import asyncio
import concurrent.futures
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from pfctl_support import NET

from p4pf.compiler.tables import layout
from p4pf.controller.errors import LinkError, WriteError
from p4pf.controller.rulesets import manager, upkeep
from p4pf.controller.switch.link import Count

RULES = 'table <list> persist\ntable <bad> persist\nblock from <list>\nblock from <bad>\nanchor "users/*"\n'
LIST = [f"11.0.{n >> 8}.{n & 255}" for n in range(7000)]
MANY = "".join(f"pass in proto udp to port {n}\n" for n in range(1, 401))


@contextmanager
def held_up(controller, *arguments, stdin):
    """Runs a command as far as the end of its slow work. It goes on after the block."""
    writer, reached, go = controller.rules.writer, threading.Event(), asyncio.Event()
    real = writer.write_ahead

    async def write_ahead(*given):
        await real(*given)
        writer.write_ahead = real
        reached.set()
        await go.wait()

    writer.write_ahead = write_ahead
    with ThreadPoolExecutor(2) as pool:
        running = pool.submit(controller.run, *arguments, stdin=stdin)
        try:
            assert reached.wait(60), running.result(0)
            yield running, pool
        finally:
            controller.call(go.set)


def accepted(controller, pool, *arguments, stdin):
    """Runs a command beside one that is held up, until it has ended or waits for its turn."""
    running, turns = pool.submit(controller.run, *arguments, stdin=stdin), controller.rules.order._turns
    while len(turns) < 2 and not running.done():
        time.sleep(0.001)
    concurrent.futures.wait([running], 0.2)  # time to overtake, should it try
    return running


def table(controller, name):
    return set(controller.out("-t", name, "-Ts").split())


def assert_in_step(controller):
    """The switch holds what the controller believes, and so does the journal."""
    image = controller.rules.writer._image
    held = {
        (each.table, each.match): each
        for each in controller.link.entries.values()
        if each.table in layout.TABLES
    }
    wanted = {(each.table, each.match): each for each in image.entries()}
    assert held.keys() == wanted.keys()
    for key, each in held.items():
        assert each.params[-1:] == wanted[key].params[-1:] or each.match is None
        assert "_classes" not in each.table or each.params[0] <= image.version.epoch
    shown = [("-a", "*", "-sr"), *(("-t", name, "-Ts") for name in controller.out("-sT").split())]
    before = [controller.out(*each) for each in shown]
    controller.start()
    assert [controller.out(*each) for each in shown] == before


def test_bans_come_into_force_while_a_list_loads_and_count_after_it(controller):
    controller.load(RULES)
    controller.out("-t", "list", "-T", "add", "12.0.0.1", "12.0.0.2")
    with held_up(controller, "-t", "list", "-T", "replace", "-f-", stdin="\n".join(LIST)) as (running, _):
        controller.out("-t", "bad", "-T", "add", "192.0.2.1", LIST[5])
        controller.out("-t", "list", "-T", "add", "192.0.2.2", "12.0.0.2")
        controller.out("-t", "list", "-T", "delete", LIST[7])
        assert table(controller, "list") == {"12.0.0.1", "12.0.0.2", "192.0.2.2"}
    assert running.result()[0] == 0
    assert table(controller, "bad") == {"192.0.2.1", LIST[5]}
    assert table(controller, "list") == {*LIST, "192.0.2.2", "12.0.0.2"} - {LIST[7]}
    assert_in_step(controller)


def test_a_ban_is_replaced_by_a_list_that_comes_after_it(controller):
    controller.load(RULES)
    with held_up(controller, "-f-", stdin=RULES + MANY) as (running, pool):
        controller.out("-t", "list", "-T", "add", "192.0.2.1")
        replacing = pool.submit(controller.run, "-t", "list", "-T", "replace", "-f-", stdin="\n".join(LIST))
        while len(controller.rules.order._turns) < 2:
            assert not replacing.done()
        controller.out("-t", "list", "-T", "add", "192.0.2.2")
    assert (running.result()[0], replacing.result()[0]) == (0, 0)
    assert table(controller, "list") == {*LIST, "192.0.2.2"}
    assert_in_step(controller)


def test_anchors_come_and_go_while_the_main_rules_load(controller):
    controller.load(RULES)
    controller.load("pass proto tcp\n", "users/old")
    with held_up(controller, "-f-", stdin=RULES + MANY) as (running, _):
        controller.load("table <own> { 10.0.0.9 }\npass from <own> tag NEW\n", "users/new")
        controller.out("-a", "users/old", "-F", "rules")
        assert "port" not in controller.out("-sr")
    assert running.result()[0] == 0
    assert controller.out("-sr").count("port") == 400
    assert controller.out("-a", "users", "-sA").split() == ["users/new"]
    assert controller.out("-a", "users/new", "-t", "own", "-Ts").split() == ["10.0.0.9"]
    assert_in_step(controller)


def test_a_load_that_a_later_ban_would_not_fit_in_fails_and_leaves_the_ban(controller):
    controller.load("set limit table-entries 7000\n" + RULES)
    with held_up(controller, "-t", "list", "-T", "replace", "-f-", stdin="\n".join(LIST)) as (running, _):
        controller.out("-t", "bad", "-T", "add", "192.0.2.1")
    assert "table-entries" in running.result()[2] and running.result()[0] != 0
    assert (table(controller, "list"), table(controller, "bad")) == (set(), {"192.0.2.1"})
    assert_in_step(controller)


def test_a_refused_write_of_a_ban_fails_the_list_too_and_loses_nothing(controller):
    controller.load(RULES)
    controller.out("-t", "list", "-T", "add", "12.0.0.1")
    with held_up(controller, "-t", "list", "-T", "replace", "-f-", stdin="\n".join(LIST)) as (running, _):
        controller.link.fault = 1, WriteError("the switch refused a write")
        assert controller.run("-t", "bad", "-T", "add", "192.0.2.1")[0] != 0
    assert "try again" in running.result()[2]
    assert (table(controller, "list"), table(controller, "bad")) == ({"12.0.0.1"}, set())
    assert_in_step(controller)


def test_a_crash_leaves_the_bans_and_nothing_of_an_unfinished_load(controller):
    controller.load(RULES)
    with held_up(controller, "-f-", stdin=RULES + MANY):
        controller.out("-t", "bad", "-T", "add", "192.0.2.1")
        saved = controller.rules.keeper.recall([]).live.config
        assert (
            len(saved.by_id) == saved.registry.count - 3 == 3
        )  # with the first rule of all, and two fixed ids
        assert len(saved.tables["", "bad"].addresses) == 1


def test_past_the_room_of_this_switch_a_list_is_refused_before_any_write(controller):
    controller.link.sizes = layout.SIZES | {"filter_out.src_classes": 10_000}
    controller.start().load(RULES)
    before = controller.link.updates
    code, _, err = controller.run("-t", "list", "-T", "replace", "-f-", stdin="\n".join(LIST))
    assert code != 0 and "more than 5000 prefixes" in err and controller.link.updates == before
    controller.out("-t", "list", "-T", "add", "192.0.2.1")
    assert_in_step(controller)


@pytest.mark.parametrize(
    "edit", ["port 200\n/port 2000\n", "pass in proto udp to port 1\n/block\n", "port 9\n/port 9\nblock\n"]
)
def test_a_reload_writes_the_changed_line_and_the_rules_that_have_counted(controller, edit):
    text = "match in scrub (no-df)\n" + RULES + MANY.replace("pass in", "pass in quick", 100)
    controller.load(text)
    used, zeroed = list(controller.rules.active.config.main.refs())[50:52]
    controller.link.counters["rules"][2 * zeroed.id] = Count(5, 500)
    controller.out("-z")
    controller.link.counters["rules"][2 * used.id] = Count(5, 500)
    before = controller.link.updates
    controller.load(text.replace(*edit.replace("pass in", "pass in quick").split("/")))
    assert 0 < controller.link.updates - before < 50
    now = controller.rules.active.config
    assert used.id not in now.by_id and zeroed.id not in now.by_id
    assert now.registry.rule(used.id) is used
    assert "Packets: 5" not in controller.out("-vsr")
    assert_in_step(controller)


def test_a_failed_reload_gives_the_ids_back(controller):
    controller.load(MANY)
    refs = list(controller.rules.active.config.refs())
    controller.link.fault = 1, WriteError("the switch refused a write")
    assert controller.run("-f-", stdin="block\n" + MANY)[0] == 1
    assert [controller.rules.active.rule_of(ref.id) for ref in refs] == refs
    assert_in_step(controller)


def test_entries_name_their_new_lines_after_a_while(controller):
    def origins():
        entries = controller.link.entries.values()
        return sorted(
            int(each.origin[6:])
            for each in entries
            if each.table == "filter_in.group0.verdicts" and each.origin
        )

    controller.load(MANY)
    assert origins() == list(range(1, 401))
    controller.load("# a comment\n" + MANY)
    controller.wait(upkeep._tidy(controller.rules))
    assert origins() == list(range(2, 402))


def test_a_reload_may_keep_the_id_of_a_rule_whose_table_has_counters(controller):
    text = "table <bad> counters { 192.0.2.1 }\nblock from <bad>\n" + MANY
    controller.load(text)
    for more in ("block from 192.0.2.2\n", "block to <bad>\n"):
        controller.load(text + more)
    assert_in_step(controller)


def test_an_anchor_that_only_declares_a_table_keeps_the_list_from_before_it(controller):
    controller.load(RULES)
    own = "table <own> persist\nblock from <own>\n"
    controller.load(own, "users/a")
    replace = "-a", "users/a", "-t", "own", "-T", "replace", "-f-"
    with held_up(controller, *replace, stdin="\n".join(LIST)) as (running, _):
        controller.load(own + "pass proto tcp\n", "users/a")
    assert running.result()[0] == 0
    assert set(controller.out("-a", "users/a", "-t", "own", "-Ts").split()) == set(LIST)
    assert_in_step(controller)


def test_an_anchor_replaces_the_unnamed_anchors_of_an_earlier_load(controller):
    controller.load(RULES)
    with held_up(controller, "-a", "users/a", "-f-", stdin=f"anchor {{\n{MANY}{MANY}}}\n") as (running, _):
        controller.load("pass proto tcp\n", "users/a")
    assert running.result()[0] == 0
    assert controller.out("-a", "users", "-vsA").split() == ["users/a"]


def test_a_load_of_one_part_keeps_the_other_parts_of_an_earlier_load(controller):
    nat = "nat on wan from 10.0.0.{} to any -> 198.51.100.1\n".format
    controller.load(nat(3) + 'nat-anchor "users/*"\nanchor "users/*"\n')
    with held_up(controller, "-a", "users/a", "-f-", stdin=nat(1) + MANY + MANY) as (running, pool):
        partly = accepted(controller, pool, "-a", "users/a", "-N", "-f-", stdin=nat(2))
    assert (running.result()[0], partly.result()[0]) == (0, 0)
    assert "10.0.0.2" in controller.out("-a", "users/a", "-sn")
    assert controller.out("-a", "users/a", "-sr").count("\n") == 800


def test_a_load_that_is_overtaken_leaves_the_ids_to_the_rules_in_force(controller):
    controller.load(RULES)
    controller.load(MANY, "users/a")
    with held_up(controller, "-a", "users/a", "-f-", stdin=MANY + MANY) as (running, _):
        controller.load(MANY + "block\n", "users/a")
    assert running.result()[0] == 0
    config = controller.rules.active.config
    assert_in_step(controller)
    assert all(config.registry.rule(ref.id) is ref for ref in config.refs())


def test_an_anchor_is_read_with_the_network_from_before_it(controller):
    controller.load(RULES)
    (file := controller.folder / "new.toml").write_text(NET.replace("10.0.0.1/24", "10.9.0.1/24"))
    with held_up(controller, "--net", file, stdin="") as (running, pool):
        later = accepted(controller, pool, "-a", "users/a", "-f-", stdin="pass from lan:network\n")
    assert (running.result()[0], later.result()[0]) == (0, 0)
    assert "10.9.0.0/24" in controller.out("-a", "users/a", "-sr")


def test_an_anchor_that_follows_a_load_on_trial_does_not_go_back_with_it(controller):
    controller.load(RULES)
    text = RULES + "anchor own {\nblock\n}\n"
    with held_up(controller, "--confirm", "600", "-f-", stdin=text) as (running, pool):
        later = accepted(controller, pool, "-a", "own", "-f-", stdin="block from 192.0.2.1\n")
    assert (running.result()[0], later.result()[0]) == (0, 0)
    assert "192.0.2.1" in controller.start().out("-a", "own", "-sr")


@pytest.mark.parametrize("taken", [0, 3000, 14_002])
def test_a_link_that_is_lost_in_mid_list_leaves_the_old_one(controller, taken):
    controller.load(RULES)
    controller.out("-t", "list", "-T", "add", "12.0.0.1")
    controller.link.fault = taken, LinkError("the switch has gone")
    assert controller.run("-t", "list", "-T", "replace", "-f-", stdin="\n".join(LIST))[0] != 0
    controller.start(previous=controller.rules)
    assert table(controller, "list") == {"12.0.0.1"}
    assert_in_step(controller)


def test_many_leftovers_go_after_the_answer_and_before_the_next_large_change(controller, monkeypatch):
    monkeypatch.setattr(manager, "_AWAITED_ENTRIES", 1000)
    controller.load(RULES)
    controller.out("-t", "list", "-T", "replace", "-f-", stdin="\n".join(LIST))
    writer, go = controller.rules.writer, asyncio.Event()
    real = writer.clear

    async def clear(*given):
        await go.wait()
        await real(*given)

    writer.clear = clear
    controller.out("-t", "list", "-T", "replace", "12.0.0.1")
    assert len(controller.link.entries) > 2 * len(LIST)
    controller.out("-t", "bad", "-T", "add", LIST[3])
    controller.call(go.set)
    controller.load(RULES + "pass\n")
    assert (table(controller, "list"), table(controller, "bad")) == ({"12.0.0.1"}, {LIST[3]})
    assert_in_step(controller)
