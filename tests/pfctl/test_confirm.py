"""`--confirm`: what goes back, what stays, and what a start makes of it."""

import time

import pytest
from pfctl_support import NET, MemoryLink

from p4pf.controller.errors import WriteError
from p4pf.controller.rulesets import upkeep
from p4pf.controller.rulesets.startup import check

GOOD = """set limit states 5000
table <bad> persist { 192.0.2.1 }
table <own> { 192.0.2.2 }
block from <bad>
block from <own>
anchor "f2b/*"
anchor "inline" {
    pass proto tcp to port 22
}
anchor {
    pass proto udp
}
"""
BAD = """set limit states 7
table <bad> persist { 192.0.2.3 192.0.2.4 }
table <new> persist { 192.0.2.5 }
anchor "inline" {
    block
}
anchor "extra" {
    block
}
block all
"""
OTHER = "block in all\n"


def everything(controller):
    tables = controller.out("-a*", "-sT").split()
    listed = {name: controller.out("-t", name, "-Ts").split() for name in tables if "@" not in name}
    return controller.out("-a*", "-sr", "-sm", "-vsA", "-sT"), listed


@pytest.fixture
def earlier(controller):
    return everything(controller.start(GOOD))


def attempt(controller, text=BAD, *flags):
    """As an administrator does it: edit pf.conf, and load it."""
    controller.startup.file.write_text(text)
    code, _, err = controller.run("-f", controller.startup.file, "--confirm", 600, *flags)
    assert code == 0 and "going back in 600 s" in err


def run_out(controller):
    async def end():
        vars(controller.rules.live.trial.timer)["_end"] = time.monotonic()
        await upkeep._end_trial(controller.rules)

    controller.wait(end())


def reboot(controller):
    controller.link = MemoryLink(controller.link.instance + 1)
    check(controller.startup)
    return controller.start()


@pytest.fixture(params=["its time runs out", "the controller dies", "the machine reboots"])
def go_back(request, controller):
    ways = {"its": run_out, "the controller": type(controller).start, "the machine": reboot}
    return lambda: next(way for name, way in ways.items() if request.param.startswith(name))(controller)


def test_the_controller_holds_the_timer(controller, earlier):
    controller.out("-f-", "--confirm", 1, stdin=BAD)
    deadline = time.monotonic() + 60
    while controller.rules.live.trial is not None and time.monotonic() < deadline:
        time.sleep(0.05)
    assert everything(controller) == earlier
    code, _, err = controller.run("--confirmed")
    assert code == 1 and "the earlier rules are back" in err


def test_it_goes_back_and_no_start_loads_the_file(controller, earlier, go_back):
    attempt(controller)
    assert controller.json("-sm")["states"] == 7 and 500 < controller.json("-si")["confirm_seconds"] <= 600
    assert "NOT CONFIRMED: it goes back in " in controller.out("-si")
    go_back()
    assert everything(controller) == earlier and "NOT CONFIRMED" not in controller.out("-si")
    for _ in range(2):
        assert everything(reboot(controller)) == earlier and controller.rules.files_refused
        assert "never confirmed" in controller.rules.notes[0]
    assert controller.start(BAD + OTHER).out("-sr").endswith("block drop in all\n")


def test_a_file_that_went_back_can_be_loaded_by_hand(controller, earlier):
    attempt(controller)
    run_out(controller)
    controller.out("-f", controller.startup.file)
    assert controller.rules.live.unconfirmed == () and reboot(controller).rules.notes == []


def test_a_new_block_list_does_not_make_it_another_file(controller, earlier, tmp_path):
    (listed := tmp_path / "list").write_text("192.0.2.7\n")
    attempt(controller, f'table <list> file "{listed}"\n{BAD}')
    listed.write_text("192.0.2.8\n")
    assert "goes back in" in controller.run("-f", controller.startup.file)[2]
    listed.write_text("192.0.2.9\n")
    assert everything(reboot(controller)) == earlier


def test_a_file_that_has_stood_is_not_held_back(controller, tmp_path):
    (included := tmp_path / "more").write_text("block from wan\n")
    controller.start(text := f'include "{included}"\n')
    attempt(controller, text)
    run_out(controller)
    assert controller.rules.live.unconfirmed == ()
    included.write_text(OTHER)
    attempt(controller, text)
    assert reboot(controller).rules.files_refused
    included.write_text("block from wan\n")
    controller.startup.net.write_text(NET.replace("198.51.100.1", "192.0.2.99"))
    assert reboot(controller).out("-sr") == "block drop inet from 192.0.2.99 to any\n"


def test_a_confirmed_load_stays(controller, earlier):
    attempt(controller)
    tried = everything(controller)
    assert controller.run("--confirmed") == (0, "", "confirmed\n")
    assert controller.json("-si")["confirm_seconds"] is None and controller.run("--confirmed")[0] == 1
    assert everything(controller.start()) == everything(reboot(controller)) == tried
    assert controller.rules.notes == []


def test_what_was_done_meanwhile_is_not_lost(controller, earlier, go_back):
    def bans():
        controller.out("-t", "bad", "-Ta", "203.0.113.7", "192.0.2.3")
        controller.out("-t", "bad", "-Td", "192.0.2.1")
        controller.out("-t", "new", "-Ta", "203.0.113.8")
        controller.out("-t", "free", "-Ta", "203.0.113.9")
        controller.load("block from 203.0.113.10\n", "f2b/ssh")
        controller.call(controller.rules.active.overload, 0, "bad", 4, 0xCB00710B)
        while "203.0.113.11" not in controller.out("-t", "bad", "-Ts"):
            time.sleep(0.01)

    attempt(controller)
    bans()
    go_back()
    after = everything(controller)
    assert after[1] == {
        "bad": ["192.0.2.3", "203.0.113.7", "203.0.113.11"],
        "free": ["203.0.113.9"],
        "new": ["203.0.113.8"],
        "own": ["192.0.2.2"],
    }
    controller.startup.journal.unlink()
    controller.start(GOOD)
    bans()
    assert everything(controller) == after


def test_the_earlier_rules_keep_their_ids_and_stay_used_up(controller, go_back):
    controller.start("pass once tag x\nblock\n")
    once, _ = ids = [ref.id for ref in controller.rules.active.config.refs()]
    controller.call(controller.rules.active.retire, once)
    while not controller.rules.live.config.expired:
        time.sleep(0.01)
    attempt(controller)
    controller.wait(controller.rules.ids.collect())
    go_back()
    assert [ref.id for ref in controller.rules.active.config.refs()] == ids
    assert (
        controller.out("-sr") == "block drop all\n" and controller.rules.active.rule_of(once).rule.tag == "x"
    )


def test_a_second_trial_goes_back_to_the_last_rules_that_stood(controller, earlier, go_back):
    attempt(controller)
    attempt(controller, OTHER)
    go_back()
    assert everything(controller) == earlier


def test_confirming_a_second_trial_does_not_confirm_the_first(controller, earlier):
    attempt(controller)
    controller.out("-f-", "--confirm", 9000, stdin=OTHER)
    assert controller.json("-si")["confirm_seconds"] > 600
    controller.out("--confirmed")
    assert reboot(controller).out("-sr") == "block drop in all\n"


def test_a_plain_load_of_other_rules_stays(controller, earlier):
    attempt(controller)
    assert "will not go back" in controller.run("-f-", stdin=OTHER)[2]
    assert controller.rules.live.trial is None and reboot(controller).out("-sr") == "block drop in all\n"


@pytest.mark.parametrize("flags", [(), ("-O",), ("-Tl",)])
def test_a_reload_confirms_nothing(controller, earlier, go_back, flags):
    attempt(controller)
    assert "goes back in" in controller.run(*flags, "-f", controller.startup.file)[2]
    go_back()
    assert everything(controller) == earlier


def test_neither_does_a_check_a_refused_load_or_a_flush(controller, earlier):
    attempt(controller)
    assert controller.run("-nf-", stdin=OTHER) == (0, "", "")
    assert controller.run("-f-", stdin="set limit tables 0\n")[0] == 1
    controller.out("-n", "--confirmed")
    controller.out("-Fr")
    run_out(controller)
    assert everything(controller) == earlier
    assert (
        controller.run("-nf-", "--confirm", 5, stdin=BAD) == (0, "", "") and not controller.rules.live.trial
    )


def test_an_anchor_goes_back_alone(controller, earlier, tmp_path, go_back):
    (named := tmp_path / "ssh.conf").write_text("pass\n")
    main = f'anchor "ssh"\nload anchor "ssh" from "{named}"\n'
    controller.start(main)
    named.write_text("block\n")
    controller.out("-assh", "-f", named, "--confirm", 600)
    controller.load(OTHER, "other")
    go_back()
    assert reboot(controller).out("-assh", "-sr") == "pass all flags S/SA\n" and controller.out(
        "-aother", "-sr"
    )


def mtu(controller):
    return controller.rules.active.network.interface("wan").mtu


def test_the_network_goes_back_only_if_it_was_on_trial(controller, earlier, go_back):
    attempt(controller)
    controller.startup.net.write_text(NET + "mtu = 1400\n")
    assert controller.run("--net", controller.startup.net) == (0, "", "")
    go_back()
    assert (everything(controller), mtu(controller)) == (earlier, 1400)
    controller.startup.net.write_text(NET + "mtu = 1300\n")
    attempt(controller, GOOD, "--net", controller.startup.net)
    assert mtu(controller) == 1300
    go_back()
    assert mtu(controller) == mtu(reboot(controller)) == 1400


def test_the_next_controller_knows_the_network_that_the_states_are_of(controller, earlier, tmp_path):
    (tmp_path / "net").write_text(NET + "mtu = 1400\n")
    controller.out("--net", tmp_path / "net", "--confirm", 600)
    assert mtu(controller.start()) == 1500 and not controller.rules.live.trial
    assert controller.rules.active.former_network.interface("wan").mtu == 1400


def test_the_timer_outlasts_a_lost_switch(controller, earlier):
    attempt(controller)
    timer = controller.rules.live.trial.timer
    controller.link = MemoryLink(99)
    assert controller.start(previous=controller.rules).rules.live.trial.timer is timer
    run_out(controller)
    assert everything(controller) == earlier


def test_an_anchor_that_does_not_fit_the_earlier_rules_goes_too(controller, earlier, go_back):
    attempt(controller)
    controller.load('anchor "/f2b/*"\n', "f2b/loop")
    go_back()
    assert everything(controller) == earlier


def test_going_back_survives_a_refused_write(controller, earlier):
    attempt(controller)
    controller.link.fault = 0, WriteError("full")
    run_out(controller)
    assert everything(controller) == earlier


def test_a_late_confirmation_is_refused(controller, earlier):
    attempt(controller)
    vars(controller.rules.live.trial.timer)["_end"] = 0
    assert controller.run("--confirmed")[0] == 1
